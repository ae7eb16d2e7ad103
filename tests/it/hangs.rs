//! Slow is not dead: a peer that hangs is reported, and nothing else changes.

use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use tercet::{Event, Events, HeldMessage, RecvError};

use crate::support::*;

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
