//! Memory is bounded and touched only when needed or asked for, and a lack of it is an error.

use std::collections::VecDeque;
use std::process;
use std::time::Duration;

use tercet::Delivery::Lossy;
use tercet::{Claim, PublisherBuilder, SendError};

use crate::support::*;

/// What a publisher may use beside its large messages.
const OVERHEAD: usize = 16 * MIB;
const QUEUE_DEPTH: usize = 4;

#[test]
fn frames_take_no_more_memory_than_those_held_queued_and_claimed_and_it_stays_flat() {
    const HELD: usize = 3;
    let (topic, count) = (Topic::new(), scaled(200, 10_000));
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut publisher = RemotePublisher::open(&topic, |settings| settings.delivery(Lossy));
    let (pid, mut held) = (publisher.pid(), VecDeque::new());
    let mut stream = |rounds: std::ops::Range<u64>| {
        for round in rounds {
            // More than the queue takes, so that it is always full.
            publisher.send(round * 6..round * 6 + 6, FRAME);
            held.truncate(HELD - 1);
            held.push_front(subscriber.recv_timeout(PATIENCE).unwrap().hold());
        }
        (platform::shared_memory(pid), platform::private_memory(pid))
    };
    let (early, late) = (stream(0..10), stream(10..count / 6));
    assert!((HELD * FRAME..=(HELD + QUEUE_DEPTH + 1) * FRAME + OVERHEAD).contains(&late.0), "{late:?}");
    assert!(late.0 < early.0 + MIB && late.1 < early.1 + MIB, "from {early:?} to {late:?}");
}

#[test]
fn with_random_sizes_no_claim_fails_and_memory_levels_off() {
    let (topic, count) = (Topic::new(), scaled(4000, 100_000));
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    subscriber.follow(count - 1);
    let mut publisher = topic.spawn((count, seed()), |topic, (count, seed)| {
        let (mut publisher, mut rng) = (topic.publisher().open().unwrap(), fastrand::Rng::with_seed(seed));
        for sequence in 0..count {
            // Each order of magnitude is as likely as any other.
            let len = 100.0 * (FRAME as f64 / 100.0).powf(rng.f64());
            send(&mut publisher, sequence..sequence + 1, len as usize);
        }
        say(publisher.counters().unwrap().renewals);
        linger();
    });
    assert_eq!(subscriber.totals(), (count, 0));
    publisher.expect(0);
    // Pages are never given back, so this is the most that it ever used.
    let used = platform::shared_memory(publisher.pid());
    assert!((FRAME / 2..=(1 + QUEUE_DEPTH + 1) * FRAME + OVERHEAD).contains(&used), "{used} bytes");
}

#[test]
fn a_heap_that_the_publishers_own_buffers_fill_is_an_error_and_not_a_wait() {
    let topic = Topic::new();
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    let mut publisher = topic.publisher().heap_len(4 * MIB).open().unwrap();
    let buffer = publisher.buffer(3 * MIB).unwrap();
    assert_eq!(publisher.claim(2 * MIB).err(), Some(SendError::HeapFull { len: 2 * MIB }));
    drop(buffer);
    send(&mut publisher, 0..1, 2 * MIB);
    assert_eq!(subscriber.recv(), 0);
}

#[test]
fn a_first_large_message_takes_only_its_own_memory() {
    let topic = Topic::new();
    let _subscriber = topic.subscriber().open().unwrap();
    let mut publisher = RemotePublisher::open(&topic, |settings| settings);
    let before = platform::shared_memory(publisher.pid());
    publisher.send(0..1, MIB);
    assert!(platform::shared_memory(publisher.pid()) - before < 2 * MIB);
}

#[test]
fn a_stream_that_is_no_flood_stays_within_three_terms() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut publisher = RemotePublisher::open(&topic, |settings| settings);
    let before = platform::shared_memory(publisher.pid());
    for sequence in 0..100 {
        publisher.send(sequence..sequence + 1, 100 * KIB);
        assert_eq!(next(&mut subscriber), sequence);
        // At most a gigabyte a second.
        std::thread::sleep(Duration::from_micros(100));
    }
    assert!(platform::shared_memory(publisher.pid()) - before <= 3 * MIB);
}

#[test]
fn by_default_a_lossless_queue_takes_four_blocks_or_as_many_bytes_as_the_log() {
    let queued = |settings: fn(PublisherBuilder) -> PublisherBuilder, len| {
        let topic = Topic::new();
        let _subscriber = topic.subscriber().open().unwrap();
        let mut publisher = settings(topic.publisher()).open().unwrap();
        let refusal = (0..100).find_map(|_| publisher.try_claim(len).map(Claim::commit).err());
        (publisher.counters().unwrap().subscribers[0].queued_blocks, refusal)
    };
    let full_at = |count| (count, Some(SendError::BackPressured));
    assert_eq!(queued(|settings| settings, 128 * KIB + 1), full_at(24));
    assert_eq!(queued(|settings| settings, 256 * KIB), full_at(12));
    assert_eq!(queued(|settings| settings, 2 * MIB), full_at(4));
    assert_eq!(queued(|settings| settings.heap_len(12 * MIB), 256 * KIB), full_at(6));
    assert_eq!(queued(|settings| settings.queue_depth(4), 256 * KIB), full_at(4));
    assert_eq!(queued(|settings| settings.delivery(Lossy), 256 * KIB), (4, None));
}

/// Wine tells a process only which of its own pages it has touched.
fn say_touched() {
    say(platform::shared_memory(process::id()));
}

/// The child has touched the whole log if `pretouch` is set, and otherwise next to none of it.
#[track_caller]
fn assert_touched(child: &mut Child, pretouch: bool) {
    let touched: usize = child.parse();
    assert!(if pretouch { touched >= 6 * MIB } else { touched < 3 * MIB / 2 }, "{touched} bytes, pretouch: {pretouch}");
}

#[test]
fn a_publisher_touches_its_whole_log_at_the_start_only_if_asked() {
    for arguments in [(false, false), (false, true), (true, false), (true, true)] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(arguments, |topic, (is_concurrent, pretouch)| {
            with_publisher!(is_concurrent, topic.publisher().pretouch(pretouch), |publisher| {
                say_touched();
                hear("send");
                publisher.send(b"as ever").unwrap();
            });
        });
        assert_touched(&mut child, arguments.1);
        child.tell("send");
        assert_eq!(*receive(&mut subscriber), *b"as ever");
    }
}

#[test]
fn a_subscriber_touches_its_publishers_whole_log_at_the_start_only_if_asked() {
    for pretouch in [false, true] {
        let topic = Topic::new();
        let mut publisher = topic.publisher().pretouch(true).open().unwrap();
        let mut child = topic.spawn(pretouch, |topic, pretouch| {
            let mut subscriber = topic.subscriber().pretouch(pretouch).open().unwrap();
            assert_eq!(*receive(&mut subscriber), *b"as ever");
            say_touched();
            linger()
        });
        publisher.send(b"as ever").unwrap();
        assert_touched(&mut child, pretouch);
    }
}

#[test]
fn an_idle_publisher_touches_under_a_mebibyte_and_a_half() {
    // What a process needs once is spread over many. Wine touches the whole stack of each thread,
    // whenever that starts.
    const COUNT: usize = 32;
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let _subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(is_concurrent, |topic, is_concurrent| {
            let touched = || platform::private_memory(process::id()) + platform::shared_memory(process::id());
            let before = touched();
            let _exclusive = [(); COUNT].map(|()| (!is_concurrent).then(|| topic.publisher().open().unwrap()));
            let _concurrent = [(); COUNT].map(|()| is_concurrent.then(|| topic.publisher().open_concurrent().unwrap()));
            say((touched() - before) / COUNT);
        });
        let touched: usize = child.parse();
        assert!((1..3 * MIB / 2).contains(&touched), "{touched} bytes");
    }
}
