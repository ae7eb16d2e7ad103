//! Vectored, batched and tagged sends, through both kinds of publisher.

mod counters;
mod positions;

use tercet::{BatchError, SendError, SendOptions};

use crate::support::{
    INLINE, KIB, LENS, MIB, TERM, Topic, assert_drained, hear, payload, receive, say, with_publisher,
};

#[test]
fn the_parts_of_a_vectored_send_arrive_as_one_message() {
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let child = topic.spawn(is_concurrent, |topic, is_concurrent| {
            with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
                for len in LENS {
                    let whole = payload::new(len as u64, len);
                    let (head, tail) = whole.split_at(len / 3);
                    publisher.send_vectored(&[&[], head, &[], tail]).unwrap();
                    publisher.send_vectored(&whole.chunks(13).collect::<Vec<_>>()).unwrap();
                }
            });
        });
        for len in LENS.into_iter().flat_map(|len| [len, len]) {
            assert!(*receive(&mut subscriber) == payload::new(len as u64, len), "{len} bytes");
        }
        child.finish();
        assert_drained(&mut subscriber);
    }
}

#[test]
fn a_tag_arrives_beside_its_payload_however_that_was_sent() {
    const TAGS: [Option<u64>; 6] = [Some(0), None, Some(u64::MAX), Some(3), Some(4), Some(5)];
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let child = topic.spawn(is_concurrent, |topic, is_concurrent| {
            with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
                let tagged = |tag| SendOptions::new().tag(tag);
                for len in LENS {
                    let bytes = payload::new(1, len);
                    publisher.send_tagged(0, &bytes).unwrap();
                    publisher.send(&bytes).unwrap();
                    publisher.send_with(&[&bytes], tagged(u64::MAX)).unwrap();
                    publisher.send_batch_with(&[&bytes], tagged(3)).unwrap();

                    let mut claim = publisher.claim_with(len + 20, tagged(4)).unwrap();
                    claim.truncate(len);
                    claim.copy_from_slice(&bytes);
                    claim.commit();

                    let mut buffer = publisher.buffer(len).unwrap();
                    buffer.copy_from_slice(&bytes);
                    publisher.send_buffer_with(buffer, tagged(5)).unwrap();
                }
            });
        });
        for (len, tag) in LENS.into_iter().flat_map(|len| TAGS.map(|tag| (len, tag))) {
            let message = receive(&mut subscriber);
            assert_eq!(message.tag(), tag, "{len} bytes");
            let held = message.hold();
            assert!(held.tag() == tag && *held == payload::new(1, len), "{len} bytes with the tag {tag:?}");
        }
        child.finish();
    }
}

#[test]
fn a_batch_far_longer_than_the_log_arrives_in_order() {
    fn batch() -> Vec<Vec<u8>> {
        (0..3_000).map(|number| payload::new(number, (number as usize * 37) % (INLINE + 500))).collect()
    }
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        // It sleeps whenever it can, so a batch that waits for room without waking it would hang.
        let mut subscriber = topic.subscriber().idle(tercet::Idle::Sleep).open().unwrap();
        let mut child = topic.spawn(is_concurrent, |topic, is_concurrent| {
            with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
                publisher.send_batch(&[b""; 0]).unwrap();
                publisher.send_batch(&batch()).unwrap();
                hear("end");
            });
        });
        for (number, expected) in batch().into_iter().enumerate() {
            assert!(*receive(&mut subscriber) == expected, "message {number}");
        }
        child.tell("end");
        child.finish();
        assert_drained(&mut subscriber);
    }
}

#[test]
fn a_batch_that_is_refused_halfway_tells_where_to_go_on() {
    const COUNT: u64 = 1_000;
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(is_concurrent, |topic, is_concurrent| {
            with_publisher!(is_concurrent, topic.publisher().term_len(TERM).heap_len(MIB), |publisher| {
                let mut batch: Vec<_> = (0..COUNT).map(|number| payload::new(number, KIB)).collect();
                let refused = publisher.send_batch_with(&batch, SendOptions::new().no_wait()).unwrap_err();
                assert_eq!(refused.cause, SendError::BackPressured);
                say(refused.sent);
                hear("go on");

                batch.extend([vec![0; 2 * MIB], payload::new(COUNT, KIB)]);
                let rest = &batch[refused.sent..];
                let cause = SendError::MessageTooLarge { len: 2 * MIB, max: MIB };
                assert_eq!(publisher.send_batch(rest), Err(BatchError { sent: rest.len() - 2, cause }));
            });
        });
        let sent: u64 = child.parse();
        assert!((1..COUNT).contains(&sent));
        for number in 0..COUNT {
            if number == sent {
                assert_drained(&mut subscriber);
                child.tell("go on");
            }
            assert_eq!(payload::check(&receive(&mut subscriber)), number);
        }
        child.finish();
        assert_drained(&mut subscriber);
    }
}
