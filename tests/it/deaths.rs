//! Any process may be killed. The others go on, a restart works at once, and memory comes back.

use tercet::Delivery::Lossy;
use tercet::{Departure, Event, RecvError};

use crate::support::*;

#[test]
fn after_every_process_is_killed_a_restart_works_and_stale_files_go() {
    let topic = Topic::new();
    let mut files_of_one_pair = None;
    for sequence in 0..10 {
        let start_subscriber = || RemoteSubscriber::open(&topic, |settings| settings.name("viewer"));
        let early = (sequence % 2 == 0).then(start_subscriber);
        let mut publisher = RemotePublisher::open(&topic, |settings| settings.name("camera"));
        let mut subscriber = early.unwrap_or_else(start_subscriber);
        publisher.send(sequence..sequence + 1, MIB);
        assert_eq!(subscriber.hold(), sequence);
        assert_eq!(topic.files().len(), *files_of_one_pair.get_or_insert(topic.files().len()));
        // Neither gets to clean up after the other.
        subscriber.freeze();
        publisher.kill();
        subscriber.kill();
    }
    drop(topic.publisher().open().unwrap());
    assert_eq!(topic.files().len(), 0);
}

#[test]
fn killing_the_subscriber_that_blocks_a_publisher_frees_it_and_the_others_lose_nothing() {
    for (len, count) in [(KIB, 10_000), (MIB, 50)] {
        let topic = Topic::new();
        let [mut blocker, mut healthy] = [(); 2].map(|()| RemoteSubscriber::open(&topic, |settings| settings));
        let mut publisher = topic.publisher().open().unwrap();
        let (events, pid) = (publisher.events(), blocker.pid());
        healthy.follow(count - 1);
        let sent = send_until_back_pressured(len, |message| publisher.try_send(message));
        std::thread::scope(|scope| {
            scope.spawn(|| send(&mut publisher, sent..count, len));
            assert!(healthy.line_within(std::time::Duration::from_millis(100)).is_err());
            blocker.kill();
        });
        assert_eq!(healthy.totals(), (count, 0));
        wait_for_event(&events, |event| matches!(event, Event::Left(peer, Departure::Crashed) if peer.pid() == pid));
    }
}

#[test]
fn all_that_a_killed_subscriber_held_comes_back() {
    let topic = Topic::new();
    let mut publisher = topic.publisher().open().unwrap();
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    send(&mut publisher, 0..3, MIB);
    assert_eq!([subscriber.hold(), subscriber.borrow()], [0, 1]);
    assert_eq!(publisher.counters().unwrap().heap_used, 3 << 20);
    subscriber.kill();
    wait_until("the heap to be free", || publisher.counters().unwrap().heap_used == 0);
    wait_until("its files to be removed", || topic.files().len() == 1);
}

#[test]
fn a_claim_in_which_its_publisher_is_killed_never_arrives_but_all_before_and_after_does() {
    for len in [100, FRAME] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut killed = RemotePublisher::open(&topic, |settings| settings.name("camera"));
        killed.send(0..2, len);
        killed.claim(2, len);
        killed.kill();
        let mut restarted = RemotePublisher::open(&topic, |settings| settings.name("camera"));
        restarted.send(3..5, len);

        let [first, second, third, fourth] = [0, 1, 3, 4].map(|sequence| {
            let message = subscriber.recv_timeout(PATIENCE).unwrap();
            assert_eq!((payload::check_marks(&message), message.origin().name()), (sequence, Some("camera")));
            message.origin().id()
        });
        assert!(first == second && second != third && third == fourth);
        wait_until("the dead one's end", || {
            assert_eq!(subscriber.try_recv().err(), Some(RecvError::Empty));
            subscriber.publishers().len() == 1
        });
        assert_eq!(subscriber.missed(), 0);
    }
}

#[test]
fn a_publisher_in_a_crash_loop_leaves_only_a_few_arenas_to_a_frozen_subscriber() {
    let (topic, restarts) = (Topic::new(), scaled(30, 100));
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    subscriber.freeze();
    let start = || RemotePublisher::open(&topic, |settings| settings.delivery(Lossy));
    // An arena outlives its publisher only if that has handed it over.
    let handed_over = (0..restarts).map(|sequence| {
        let mut publisher = start();
        publisher.send(sequence..sequence + 1, FRAME);
        publisher.count_subscribers()
    });
    let handed_over: usize = handed_over.sum();
    assert!((1..=8).contains(&handed_over), "{handed_over} arenas wait for it");

    let mut live = start();
    let one_arena = platform::shared_mapped(live.pid());
    subscriber.thaw();
    subscriber.follow(restarts);
    wait_until("the live publisher to link", || live.count_subscribers() == 1);
    live.send(restarts..restarts + 1, FRAME);
    assert_eq!(subscriber.totals(), (handed_over as u64 + 1, 0));
    subscriber.follow(u64::MAX);
    wait_until("the old arenas to go", || platform::shared_mapped(subscriber.pid()) < one_arena + MIB);
}
