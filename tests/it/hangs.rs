//! Slow is not dead: a peer that hangs is reported, and nothing else changes.

use std::sync::mpsc;
use std::time::Duration;
use std::{iter, thread};

use tercet::{Departure, Event, Events, HeldMessage, RecvError};

use crate::support::*;

const SOON: Duration = Duration::from_millis(100);

/// Waits for an event of this kind about this process, before which nobody may have left.
#[track_caller]
fn await_report(events: &Events, kind: fn(tercet::Peer) -> Event, pid: u32) {
    wait_for_event(events, |event| match event {
        Event::Left(..) => panic!("{event}"),
        Event::Joined(peer) | Event::Unresponsive(peer) | Event::Stalled(peer) | Event::Recovered(peer) => {
            peer.pid() == pid && *event == kind(peer.clone())
        }
        _ => false,
    });
}

#[test]
fn a_publisher_that_is_frozen_inside_a_claim_is_reported_and_its_message_arrives_whole() {
    for len in [100, FRAME] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().unresponsive_after(SOON).stalled_after(SOON).open().unwrap();
        let mut publisher = RemotePublisher::open(&topic, |settings| settings);
        let events = subscriber.events();
        publisher.claim(7, len);
        await_report(&events, Event::Stalled, publisher.pid());
        publisher.freeze();
        await_report(&events, Event::Unresponsive, publisher.pid());
        let pause = scaled(3 * SOON, Duration::from_secs(30));
        assert_eq!(subscriber.recv_timeout(pause).err(), Some(RecvError::Timeout));
        publisher.thaw();
        publisher.commit();
        assert_eq!(next(&mut subscriber), 7);
        await_report(&events, Event::Recovered, publisher.pid());
    }
}

#[test]
fn a_subscriber_whose_reading_thread_hangs_is_reported_as_stalled_and_loses_nothing() {
    let topic = Topic::new();
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    let mut publisher = topic.publisher().stalled_after(SOON).unresponsive_after(PATIENCE).open().unwrap();
    let events = publisher.events();
    let sent = send_until_back_pressured(MIB, |message| publisher.try_send(message));
    assert_eq!(subscriber.borrow(), 0);
    await_report(&events, Event::Stalled, subscriber.pid());
    assert_eq!(subscriber.give_back(), 0);
    subscriber.follow(sent - 1);
    assert_eq!(subscriber.totals(), (sent, 0));
    await_report(&events, Event::Recovered, subscriber.pid());
}

#[test]
fn a_frozen_subscriber_is_reported_as_unresponsive_and_is_still_waited_for() {
    let topic = Topic::new();
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    let mut publisher = topic.publisher().unresponsive_after(SOON).open().unwrap();
    let events = publisher.events();
    subscriber.freeze();
    let sent = send_until_back_pressured(KIB, |message| publisher.try_send(message));
    await_report(&events, Event::Unresponsive, subscriber.pid());
    assert!(publisher.claim_timeout(KIB, 3 * SOON).is_err());
    subscriber.thaw();
    subscriber.follow(sent - 1);
    assert_eq!(subscriber.totals(), (sent, 0));
    await_report(&events, Event::Recovered, subscriber.pid());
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
    let (topic, (report, reports)) = (Topic::new(), std::sync::mpsc::channel());
    let settings = topic.subscriber().max_hold_time(SOON).on_overdue(move |_| _ = report.send(()));
    let mut subscriber = settings.open().unwrap();
    RemotePublisher::open(&topic, |settings| settings).send(0..2, 100);
    let mut message = subscriber.recv_timeout(PATIENCE).unwrap();
    assert_eq!(payload::check_marks(&message), 0);
    message = subscriber.recv_timeout(PATIENCE).unwrap();
    assert_eq!((reports.recv_timeout(PATIENCE), payload::check_marks(&message)), (Ok(()), 1));
}

#[test]
fn frames_of_three_publishers_go_to_four_workers_and_the_one_that_hangs_is_named() {
    const NAMES: [&str; 3] = ["left", "middle", "right"];
    const COUNT: u64 = 100;
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().stalled_after(SOON).unresponsive_after(PATIENCE).open().unwrap();
    let events = subscriber.events();
    let mut left = RemotePublisher::open(&topic, |settings| settings.name(NAMES[0]));
    let mut middle = RemotePublisher::open(&topic, |settings| settings.name(NAMES[1]));
    let mut right = RemotePublisher::open(&topic, |settings| settings.name(NAMES[2]));
    middle.send(COUNT..COUNT + 2, MIB);
    middle.claim(COUNT + 2, MIB);
    left.start_sending(0..COUNT, MIB);
    right.start_sending(2 * COUNT..3 * COUNT, MIB);

    let workers = [(); 4].map(|()| {
        let (queue, frames) = mpsc::channel::<HeldMessage>();
        let check = |frame: HeldMessage| {
            assert_eq!(frame.origin().name(), Some(NAMES[(payload::check_marks(&frame) / COUNT) as usize]));
        };
        (queue, thread::spawn(move || frames.into_iter().map(check).count()))
    });
    for (queue, _) in workers.iter().cycle().take(2 * COUNT as usize + 2) {
        queue.send(subscriber.recv_timeout(PATIENCE).unwrap().hold()).unwrap();
    }
    let checked: usize = workers.map(|(_, worker)| worker).into_iter().map(|worker| worker.join().unwrap()).sum();
    assert_eq!(checked, 2 * COUNT as usize + 2);
    wait_for_event(&events, |event| matches!(event, Event::Stalled(peer) if peer.name() == Some("middle")));
}

#[test]
fn left_comes_after_a_publishers_last_message_and_tells_a_close_from_a_crash() {
    for departure in [Departure::Closed, Departure::Crashed] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut publisher = RemotePublisher::open(&topic, |settings| settings.name("camera"));
        let (events, pid) = (subscriber.events(), publisher.pid());
        publisher.send(0..2, 100);
        if departure == Departure::Closed {
            publisher.close()
        } else {
            drop(publisher)
        }

        let Ok(Event::Joined(peer)) = events.recv_timeout(PATIENCE) else { panic!("nobody joined") };
        assert_eq!((peer.name(), peer.pid()), (Some("camera"), pid));
        assert_eq!(next(&mut subscriber), 0);
        assert_eq!(events.recv_timeout(SOON), Err(RecvError::Timeout));
        assert_eq!(next(&mut subscriber), 1);
        wait_until_departed(&mut subscriber);
        assert_eq!(events.try_recv(), Ok(Event::Left(peer, departure)));
    }
}

#[test]
fn only_the_newest_unread_events_are_kept_and_the_rest_are_counted() {
    let topic = Topic::new();
    let publisher = topic.publisher().open().unwrap();
    topic.spawn((), |topic, ()| (0..150).for_each(|_| drop(topic.subscriber().open().unwrap()))).finish();
    wait_until("all to have left", || publisher.subscribers().is_empty());
    let events = publisher.events();
    drop(publisher);
    assert_eq!(events.recv(), Ok(Event::Lost(300 - 256)));
    assert_eq!(iter::from_fn(|| events.recv().ok()).count(), 256);
}
