//! Messages arrive whole, once and in order, and by default none is lost.

use std::time::Duration;
use std::{iter, thread};

use fastrand::Rng;
use tercet::{Position, RecvError, SendError};

use crate::support::*;

#[test]
fn each_of_three_subscribers_gets_every_byte_of_every_size_in_order() {
    fn lengths(seed: u64) -> impl Iterator<Item = (u64, usize)> {
        let mut rng = Rng::with_seed(seed);
        let edges = (0..20).chain(128 * KIB - 16..128 * KIB + 16).chain([FRAME]);
        let random = (0..scaled(20_000, 2_000_000)).map(move |index| match index % 500 {
            0 => rng.usize(..2 * MIB),
            _ => rng.usize(..600),
        });
        (0..).zip(edges.chain(random))
    }
    let (topic, seed) = (Topic::new(), seed());
    let start_subscriber = || {
        topic.spawn(seed, |topic, seed| {
            let mut subscriber = topic.subscriber().open().unwrap();
            for (sequence, len) in lengths(seed) {
                assert!(*subscriber.recv().unwrap() == *payload::new(sequence, len), "message {sequence} differs");
            }
            assert_eq!(subscriber.try_recv().err(), Some(RecvError::Empty));
            assert_eq!(subscriber.missed(), 0);
        })
    };
    let early = start_subscriber();
    wait_until("the first subscriber", || !topic.files().is_empty());
    let mut publisher = topic.publisher().open().unwrap();
    let subscribers = [early, start_subscriber(), start_subscriber()];
    publisher.wait_for_subscribers_timeout(3, PATIENCE).unwrap();
    for (sequence, len) in lengths(seed) {
        publisher.send_timeout(&payload::new(sequence, len), PATIENCE).unwrap();
    }
    subscribers.into_iter().for_each(Child::finish);
}

#[test]
fn a_frozen_subscriber_gets_the_messages_of_publishers_that_exited_or_were_killed() {
    let topic = Topic::new();
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    subscriber.freeze();
    let exits = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        send(&mut publisher, 0..1, 100);
        std::process::exit(0);
    });
    exits.finish();
    let mut closes = RemotePublisher::open(&topic, |settings| settings);
    closes.send(1..2, 100);
    closes.close();
    let mut killed = RemotePublisher::open(&topic, |settings| settings);
    killed.send(2..3, 100);
    killed.send(3..4, FRAME);
    killed.kill();
    subscriber.thaw();
    assert_eq!([(); 4].map(|()| subscriber.recv()), [0, 1, 2, 3]);
}

#[test]
fn what_a_publisher_committed_comes_before_the_messages_of_one_that_opened_later() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    // Each backlog is many times what a publisher may deliver in one turn.
    let _publishers = [0, 1000, 2000].map(|start| {
        let mut publisher = RemotePublisher::open(&topic, |settings| settings);
        publisher.send(start..start + 1000, 500);
        publisher
    });
    (0..3000).for_each(|sequence| assert_eq!(next(&mut subscriber), sequence));
}

#[test]
fn a_newcomer_takes_turns_with_a_publisher_that_the_subscriber_never_catches_up_with() {
    const AHEAD: u64 = 2;
    for len in [64 * KIB, 200 * KIB] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut older = RemotePublisher::open(&topic, |settings| settings);
        older.send(0..AHEAD, len);
        let mut newer = RemotePublisher::open(&topic, |settings| settings);
        newer.send(100..101, len);
        wait_until("both links", || subscriber.publishers().len() == 2);
        let mut waited = 0;
        while next(&mut subscriber) != 100 {
            older.send(AHEAD + waited..AHEAD + waited + 1, len);
            waited += 1;
            assert!(waited <= AHEAD + 1, "the newcomer gets no turn");
        }
        assert!(waited >= AHEAD);
    }
}

#[test]
fn messages_arrive_that_end_at_or_just_before_the_end_of_a_term_or_are_empty() {
    const HEADER_LEN: u64 = 8;
    /// Sends up to 0, 8, 16 and 24 bytes before a term's end, and then each small length.
    fn approach_ends(mut send: impl FnMut(&[u8]) -> Position) {
        let mut sequences = 0..;
        let mut send = |len: u64| {
            let position = send(&payload::new(sequences.next().unwrap(), len as usize));
            say(len);
            position.get()
        };
        for (short, following) in [0, 8, 16, 24].into_iter().flat_map(|short| [0, 1, 8, 9, 100].map(|n| (short, n))) {
            let mut end = send(200);
            let target = end.next_multiple_of(TERM as u64) - short;
            while end < target {
                end = send(if target - end > 8000 { 4000 } else { target - end - HEADER_LEN });
            }
            send(following);
        }
    }
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut publisher = topic.spawn(is_concurrent, |topic, is_concurrent| {
            with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
                approach_ends(|message| publisher.send(message).unwrap());
            });
        });
        for (sequence, len) in (0..).zip(iter::from_fn(|| publisher.line_within(PATIENCE).ok())) {
            let message = subscriber.recv_timeout(PATIENCE).unwrap();
            assert!(*message == *payload::new(sequence, len.parse().unwrap()), "message {sequence} differs");
        }
        publisher.finish();
    }
}

#[test]
fn a_dropped_claim_sends_nothing_and_disturbs_nothing() {
    for len in [100, MIB] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let publisher = topic.spawn(len, |topic, len| {
            let mut publisher = topic.publisher().open().unwrap();
            send(&mut publisher, 0..1, len);
            publisher.send(&payload::new(1, len)).unwrap();
            payload::fill(&mut publisher.claim(2 * len).unwrap(), 99);
            publisher.send(&payload::new(2, len)).unwrap();
        });
        publisher.finish();
        assert_eq!([(); 3].map(|()| next(&mut subscriber)), [0, 1, 2]);
        assert_eq!(subscriber.try_recv().err(), Some(RecvError::Empty));
        assert_eq!(subscriber.missed(), 0);
    }
}

#[test]
fn what_a_claim_wrote_and_did_not_send_never_passes_for_a_later_message() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut publisher = topic.publisher().open().unwrap();
    for (sequence, ending) in (0..100).step_by(2).zip(["shortened", "dropped", "forgotten"].into_iter().cycle()) {
        send(&mut publisher, sequence..sequence + 1, 8);
        // Each of its words is the header of an empty message.
        let mut claim = publisher.claim(KIB).unwrap();
        claim.as_chunks_mut().0.fill(8u64.to_ne_bytes());
        if ending != "shortened" {
            if ending == "dropped" {
                drop(claim)
            } else {
                std::mem::forget(claim)
            }
            claim = publisher.claim(8).unwrap();
        }
        claim.truncate(8);
        payload::fill(&mut claim, sequence + 1);
        claim.commit();
        assert_eq!([(); 2].map(|()| next(&mut subscriber)), [sequence, sequence + 1]);
        assert_eq!(subscriber.try_recv().err(), Some(RecvError::Empty), "after one was {ending}");
    }
}

#[test]
fn send_waits_and_discards_nothing_between_one_subscriber_and_the_next() {
    let topic = Topic::new();
    let mut first = RemoteSubscriber::open(&topic, |settings| settings);
    let mut publisher = RemotePublisher::open(&topic, |settings| settings);
    publisher.send(0..1, 100);
    assert_eq!(first.recv(), 0);
    first.close();
    wait_until("the subscriber to be gone", || publisher.count_subscribers() == 0);

    publisher.start_sending(1..4, 100);
    assert!(publisher.line_within(Duration::from_secs(1)).is_err(), "it sent to nobody");
    let mut second = topic.subscriber().open().unwrap();
    assert_eq!([(); 3].map(|()| next(&mut second)), [1, 2, 3]);
}

#[test]
fn a_publisher_without_a_subscriber_says_so_when_it_may_not_wait() {
    let topic = Topic::new();
    let mut patient = topic.publisher().open().unwrap();
    assert_eq!(patient.try_send(b"x"), Err(SendError::NotConnected));
    assert_eq!(patient.send_timeout(b"x", Duration::from_millis(10)), Err(SendError::Timeout));
    let mut impatient = topic.publisher().fail_when_unconnected(true).open().unwrap();
    assert_eq!(impatient.send(b"x"), Err(SendError::NotConnected));
}

#[test]
fn a_subscriber_that_does_not_read_holds_the_publisher_back_and_loses_nothing() {
    for len in [1000, MIB] {
        let topic = Topic::new();
        let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
        let mut publisher = topic.publisher().open().unwrap();
        let sent = send_until_back_pressured(len, |message| publisher.try_send(message));
        assert_eq!(publisher.flush_timeout(Duration::from_millis(10)), Err(SendError::Timeout));
        subscriber.follow(3 * sent - 1);
        send(&mut publisher, sent..3 * sent, len);
        publisher.flush_timeout(PATIENCE).unwrap();
        assert_eq!(subscriber.totals(), (3 * sent, 0));
    }
}

#[test]
fn buffers_that_are_finished_out_of_order_arrive_in_the_order_of_sending() {
    const ORDER: [u64; 6] = [4, 1, 5, 0, 3, 2];
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let decoder = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        let mut buffers: Vec<_> = (0..6).map(|sequence| (sequence, publisher.buffer(2 * MIB).unwrap())).collect();
        thread::scope(|scope| {
            for share in buffers.chunks_mut(2) {
                scope.spawn(|| {
                    for (sequence, buffer) in share {
                        buffer.truncate(MIB + *sequence as usize);
                        payload::fill(buffer, *sequence);
                    }
                });
            }
        });
        buffers.sort_by_key(|(sequence, _)| ORDER.iter().position(|next| next == sequence));
        buffers.into_iter().for_each(|(_, buffer)| _ = publisher.send_buffer(buffer).unwrap());
    });
    assert_eq!(ORDER.map(|_| payload::check(&subscriber.recv_timeout(PATIENCE).unwrap())), ORDER);
    decoder.finish();
}
