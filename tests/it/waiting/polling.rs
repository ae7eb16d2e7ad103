//! Polls that stop, leave a message, or panic.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};

use tercet::{Flow, Fragments, RecvError, SendError, Subscriber};

use crate::support::{
    BRIEFLY, Child, INLINE, PATIENCE, TERM, Topic, assert_drained, hear, payload, receive, say, seed,
};

const COUNT: u64 = 3_000;

/// Sends `COUNT` numbered messages: small, tagged, large and fragmented ones.
fn spawn_source(topic: &Topic) -> Child {
    topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().term_len(TERM).open().unwrap();
        for number in 0..COUNT {
            match number % 11 {
                0 => publisher.send(&payload::new(number, 2 * INLINE)),
                1 => publisher.send_tagged(number, &payload::new(number, 50)),
                2 => {
                    let mut writer = publisher.writer();
                    writer.write_all(&payload::new(number, 2 * INLINE)).unwrap();
                    writer.finish()
                }
                _ => publisher.send(&payload::new(number, 500)),
            }
            .unwrap();
        }
    })
}

#[track_caller]
fn assert_all_received(mut subscriber: Subscriber, source: Child) {
    source.finish();
    assert_drained(&mut subscriber);
    assert_eq!((subscriber.received(), subscriber.missed()), (COUNT, 0));
}

#[test]
fn a_controlled_poll_repeats_only_the_message_that_was_left() {
    let (topic, mut random) = (Topic::new(), fastrand::Rng::with_seed(seed()));
    let mut subscriber = topic.subscriber().open().unwrap();
    let (source, mut due) = (spawn_source(&topic), 0);
    while due < COUNT {
        subscriber.wait_timeout(PATIENCE).unwrap();
        let (limit, first, mut flow) = (random.usize(..8), due, Flow::Continue);
        let count = subscriber.poll_controlled(limit, |message| {
            assert_eq!((flow, payload::check(message)), (Flow::Continue, due));
            flow = random.choice([Flow::Continue, Flow::Continue, Flow::Stop, Flow::Leave]).unwrap();
            due += u64::from(flow != Flow::Leave);
            flow
        });
        assert!(count == Ok((due - first) as usize) && due - first <= limit as u64);
        assert_eq!(subscriber.received(), due);
        if flow == Flow::Leave && random.bool() {
            assert_eq!(payload::check(&subscriber.try_recv().unwrap()), due);
            due += 1;
        }
    }
    assert_all_received(subscriber, source);
}

#[test]
fn a_handler_that_panics_neither_loses_nor_repeats_a_message() {
    let (topic, mut random) = (Topic::new(), fastrand::Rng::with_seed(seed()));
    let mut subscriber = topic.subscriber().open().unwrap();
    let (source, mut due) = (spawn_source(&topic), 0);
    while due < COUNT {
        subscriber.wait_timeout(PATIENCE).unwrap();
        let (is_controlled, fatal) = (random.bool(), due + random.u64(..4));
        let mut handle = |message: &[u8]| {
            assert_eq!(payload::check(message), due);
            due += 1;
            if due > fatal {
                resume_unwind(Box::new(Flow::Stop));
            }
            Flow::Continue
        };
        let polled = catch_unwind(AssertUnwindSafe(|| match is_controlled {
            true => subscriber.poll_controlled(10, |message| handle(message)).unwrap(),
            false => subscriber.poll(10, |message| _ = handle(&message)).unwrap(),
        }));
        assert!(polled.err().is_none_or(|panic| panic.is::<Flow>()), "a check in the handler failed");
    }
    assert_all_received(subscriber, source);
}

#[test]
fn a_message_that_was_left_is_not_flushed() {
    for len in [8, 2 * INLINE] {
        let topic = Topic::new();
        let mut publisher = topic.publisher().term_len(TERM).open().unwrap();
        let mut child = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().open().unwrap();
            subscriber.wait().unwrap();
            assert_eq!(subscriber.poll_controlled(1, |_| Flow::Leave), Ok(0));
            say("left");
            hear("take it");
            assert_eq!(payload::check(&receive(&mut subscriber)), 1);
            hear("end");
        });
        publisher.send(&payload::new(1, len)).unwrap();
        child.expect("left");
        assert_eq!(publisher.flush_timeout(BRIEFLY), Err(SendError::Timeout), "{len} bytes");
        child.tell("take it");
        assert_eq!(publisher.flush_timeout(PATIENCE), Ok(()));
        child.tell("end");
        child.finish();
    }
}

#[test]
fn an_error_after_some_messages_is_kept_for_the_next_poll() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().fragments(Fragments::Assembled { max_len: INLINE }).open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().term_len(TERM).open().unwrap();
        let mut writer = publisher.writer();
        for len in [1, 2, 2 * INLINE, 3] {
            writer.write_all(&vec![0; len]).unwrap();
            writer.finish().unwrap();
        }
    });
    child.finish();
    subscriber.wait_timeout(PATIENCE).unwrap();
    let mut lens = Vec::new();
    let results = [(); 3].map(|()| subscriber.poll(10, |message| lens.push(message.len())));
    assert_eq!((results, lens), ([Ok(2), Err(RecvError::MessageTooLarge { max: INLINE }), Ok(1)], vec![1, 2, 3]));
}
