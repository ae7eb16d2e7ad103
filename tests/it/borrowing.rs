//! Borrowed bytes never change, and one who keeps them for too long harms nobody else.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tercet::{Departure, Event, RecvError};

use crate::support::*;

#[test]
fn held_messages_outlive_their_killed_publisher_and_their_subscriber() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut publisher = RemotePublisher::open(&topic, |settings| settings);
    publisher.send(0..1, 100);
    publisher.send(1..2, FRAME);
    let held = [(); 2].map(|()| subscriber.recv_timeout(PATIENCE).unwrap().hold());
    drop(subscriber);
    // With its subscriber gone, the publisher would gladly use that memory again.
    let mut successor = RemoteSubscriber::open(&topic, |settings| settings);
    successor.follow(9999);
    publisher.send(2..10, FRAME);
    publisher.send(10..10_000, KIB);
    publisher.kill();
    let sequences = thread::spawn(move || held.map(|message| payload::check_marks(&message)));
    assert_eq!(sequences.join().unwrap(), [0, 1]);
}

#[test]
fn a_subscriber_restarts_under_its_name_while_the_old_one_is_frozen_and_holds_frames() {
    let topic = Topic::new();
    let mut old = RemoteSubscriber::open(&topic, |settings| settings.name("viewer"));
    let mut publisher = topic.publisher().open().unwrap();
    let events = publisher.events();
    send(&mut publisher, 0..2, FRAME);
    send(&mut publisher, 2..3, 100);
    assert_eq!([old.hold(), old.hold(), old.borrow()], [0, 1, 2]);
    old.freeze();

    let mut new = RemoteSubscriber::open(&topic, |settings| settings.name("viewer"));
    wait_for_event(&events, |event| matches!(event, Event::Left(peer, Departure::Replaced) if peer.pid() == old.pid()));
    new.follow(9999);
    send(&mut publisher, 3..20, FRAME);
    send(&mut publisher, 20..10_000, KIB);
    assert_eq!(new.totals(), (9997, 0));

    old.thaw();
    assert_eq!((old.give_back(), old.count_intact()), (2, 2));
    let heap_used = || publisher.counters().unwrap().heap_used as usize;
    assert!(heap_used() >= 2 * FRAME);
    old.kill();
    wait_until("the frames to be freed", || heap_used() < FRAME);
}

#[test]
fn a_replaced_subscriber_gets_an_error_and_no_message_behind_a_gap() {
    // Its reading thread races its conductor after each thaw.
    for _ in 0..20 {
        let topic = Topic::new();
        let mut old = RemoteSubscriber::open(&topic, |settings| settings.name("viewer"));
        let mut publisher = topic.publisher().open().unwrap();
        send(&mut publisher, 0..1, 100);
        assert_eq!(old.recv(), 0);
        old.tell("recv");
        old.freeze();
        send(&mut publisher, 1..2, MIB);
        send(&mut publisher, 2..3, 100);
        let _new = topic.subscriber().name("viewer").open().unwrap();
        old.thaw();
        old.expect("Replaced");
        old.tell("recv");
        old.expect("Replaced");
    }
}

#[test]
fn at_max_held_receiving_waits_for_a_release_or_names_the_cause_and_loses_nothing() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().max_held(2).open().unwrap();
    let mut publisher = RemotePublisher::open(&topic, |settings| settings);
    publisher.send(0..4, MIB);
    let [first, second] = [(); 2].map(|()| subscriber.recv_timeout(PATIENCE).unwrap().hold());
    assert_eq!(subscriber.try_recv().err(), Some(RecvError::Empty));
    let worker = thread::spawn(move || {
        thread::sleep(Duration::from_millis(50));
        drop(first);
    });
    let third = subscriber.recv_timeout(PATIENCE).unwrap().hold();
    worker.join().unwrap();

    assert_eq!(subscriber.recv_timeout(PATIENCE).err(), Some(RecvError::TooManyHeld { max_held: 2 }));
    assert_eq!([second, third].map(|message| payload::check_marks(&message)), [1, 2]);
    assert_eq!((next(&mut subscriber), subscriber.missed()), (3, 0));
}

#[test]
fn a_subscriber_that_borrows_past_max_hold_time_ends_and_frees_its_publisher() {
    for len in [KIB, MIB] {
        let topic = Topic::new();
        let mut hung = RemoteSubscriber::open(&topic, |settings| settings.max_hold_time(Duration::from_millis(100)));
        let mut healthy = RemoteSubscriber::open(&topic, |settings| settings);
        let mut publisher = topic.publisher().term_len(64 * KIB).open().unwrap();
        hung.tell("borrow");
        healthy.follow(999);
        send(&mut publisher, 0..1000, len);
        assert!(!hung.wait().success());
        assert_eq!(healthy.totals(), (1000, 0));
    }
}

#[test]
fn a_handler_is_told_once_of_an_overdue_message_and_its_origin() {
    const LIMIT: Duration = Duration::from_millis(100);
    let (topic, (report, reports)) = (Topic::new(), mpsc::channel());
    let settings = topic.subscriber().max_hold_time(LIMIT).on_overdue(move |origin| _ = report.send(origin.pid()));
    let mut subscriber = settings.open().unwrap();
    let mut publisher = RemotePublisher::open(&topic, |settings| settings);
    publisher.send(0..1, MIB);
    let held = subscriber.recv_timeout(PATIENCE).unwrap().hold();
    assert_eq!(reports.recv_timeout(PATIENCE), Ok(publisher.pid()));
    assert!(reports.recv_timeout(4 * LIMIT).is_err());
    assert_eq!(payload::check_marks(&held), 0);
}

#[test]
fn time_spent_frozen_does_not_count_towards_max_hold_time() {
    const LIMIT: Duration = Duration::from_secs(2);
    let topic = Topic::new();
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings.max_hold_time(LIMIT).stalled_after(SOON));
    let mut publisher = topic.publisher().open().unwrap();
    send(&mut publisher, 0..1, MIB);
    assert_eq!(subscriber.hold(), 0);
    // It looks at what it holds four times in `SOON`: before the pause, and after it.
    thread::sleep(SOON);
    subscriber.freeze();
    thread::sleep(LIMIT);
    subscriber.thaw();
    thread::sleep(SOON);
    assert_eq!(subscriber.count_intact(), 1);
}

#[test]
fn a_message_is_watched_for_max_hold_time_when_the_one_before_is_dropped_after_it_came() {
    let (topic, (report, reports)) = (Topic::new(), mpsc::channel());
    let settings = topic.subscriber().max_hold_time(SOON).on_overdue(move |_| _ = report.send(()));
    let mut subscriber = settings.open().unwrap();
    RemotePublisher::open(&topic, |settings| settings).send(0..2, 100);
    let mut message = subscriber.recv_timeout(PATIENCE).unwrap();
    assert_eq!(payload::check_marks(&message), 0);
    message = subscriber.recv_timeout(PATIENCE).unwrap();
    assert_eq!((reports.recv_timeout(PATIENCE), payload::check_marks(&message)), (Ok(()), 1));
}
