//! What a publisher can tell of its stream.

use std::time::{Duration, Instant};

use tercet::{Delivery, SendError};

use crate::support::{
    KIB, LENS, MIB, TERM, Topic, assert_drained, hear, linger, receive, say, wait_until, with_publisher,
};

#[test]
fn only_committed_messages_and_their_final_lengths_are_counted() {
    const ROUNDS: u64 = 30;
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        with_publisher!(is_concurrent, topic.publisher().term_len(TERM).delivery(Delivery::Lossy), |publisher| {
            for len in LENS.repeat(ROUNDS as usize) {
                drop(publisher.claim(len).unwrap());
                let mut claim = publisher.claim(len + 9).unwrap();
                claim.truncate(len);
                claim.commit();
            }
            let (unheard, bytes) = (ROUNDS * LENS.len() as u64, ROUNDS * LENS.iter().sum::<usize>() as u64);
            let counters = publisher.counters().unwrap();
            assert_eq!((counters.messages, counters.bytes, counters.dropped), (unheard, bytes, unheard));
            assert_eq!((counters.heap_used, counters.back_pressured, counters.limit), (0, 0, None));

            let child =
                topic.spawn((), |topic, ()| assert_eq!(*receive(&mut topic.subscriber().open().unwrap()), *b"heard"));
            publisher.wait_for_subscribers(1).unwrap();
            publisher.send(b"heard").unwrap();
            child.finish();
            wait_until("the subscriber to be gone", || publisher.subscribers().is_empty());
            publisher.send(b"not").unwrap();
            let counters = publisher.counters().unwrap();
            assert_eq!((counters.messages, counters.bytes, counters.dropped), (unheard + 2, bytes + 8, unheard + 1));
        });
    }
}

#[test]
fn counters_show_who_lags_who_blocks_and_who_has_missed_how_much() {
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
            let mut children = [Delivery::Lossless, Delivery::Latest].map(|delivery| {
                topic.spawn(delivery, |topic, delivery| {
                    let mut subscriber =
                        topic.subscriber().name(delivery.to_string()).delivery(delivery).open().unwrap();
                    say("open");
                    hear("read");
                    subscriber.poll(usize::MAX, |_| {}).unwrap();
                    assert_drained(&mut subscriber);
                    say("read");
                    linger()
                })
            });
            children.iter_mut().for_each(|child| child.expect("open"));
            let sent = std::iter::from_fn(|| publisher.try_send(&[0; KIB]).ok()).count() as u64;
            assert_eq!(publisher.send_timeout(&[0; KIB], Duration::from_millis(20)), Err(SendError::Timeout));

            let links = || {
                let mut links = publisher.counters().unwrap().subscribers;
                links.sort_by_key(|link| link.peer.delivery() == Delivery::Latest);
                <[_; 2]>::try_from(links).unwrap()
            };
            let (counters, [lossless, latest]) = (publisher.counters().unwrap(), links());
            assert_eq!((counters.messages, counters.back_pressured), (sent, 2));
            assert_eq!((lossless.peer.name(), lossless.peer.pid()), (Some("lossless"), children[0].pid()));
            assert_eq!((lossless.lag, lossless.received), (counters.position.get(), 0));
            assert!(lossless.blocking_for.is_some_and(|time| !time.is_zero()) && latest.blocking_for.is_none());

            for child in &mut children {
                child.tell("read");
                child.expect("read");
            }
            let [lossless, latest] = links();
            assert_eq!((lossless.received, lossless.missed, lossless.lag, lossless.blocking_for), (sent, 0, 0, None));
            assert_eq!((latest.received, latest.missed, latest.lag), (1, sent - 1, 0));
        });
    }
}

#[test]
fn counters_show_large_messages_that_wait_or_are_held_until_their_holder_dies() {
    let topic = Topic::new();
    let mut publisher = topic.publisher().open().unwrap();
    let mut child = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        let _held = [receive(&mut subscriber).hold(), receive(&mut subscriber).hold()];
        say("holding");
        linger()
    });
    let before_first = Instant::now();
    publisher.claim(MIB).unwrap().commit();
    let after_first = Instant::now();
    (0..4).for_each(|_| _ = publisher.claim(MIB).unwrap().commit());
    child.expect("holding");

    let (least, counters) = (after_first.elapsed(), publisher.counters().unwrap());
    let link = &counters.subscribers[0];
    assert_eq!((link.held_blocks, link.queued_blocks, counters.heap_used), (2, 3, 5 * MIB as u64));
    assert!((least..=before_first.elapsed()).contains(&link.held_for.unwrap()));

    child.kill();
    wait_until("the heap to be empty", || publisher.counters().unwrap().heap_used == 0);
}
