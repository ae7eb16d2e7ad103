//! Threads that share a `ConcurrentPublisher`.

mod open_claims;

use std::thread;

use tercet::{ConcurrentPublisher, Delivery, Departure, Event, Message, Subscriber};

use crate::support::{
    INLINE, KIB, MAX_POSITION, MIB, TERM, Topic, assert_drained, hear, payload, receive, say, scaled, seed,
    wait_for_event, wait_until_departed,
};

const THREADS: u64 = 3;

fn sequence(thread: u64, number: u64) -> u64 {
    thread << 32 | number
}

fn on_each_thread(work: impl Fn(u64) + Sync) {
    let work = &work;
    thread::scope(|scope| (0..THREADS).for_each(|thread| _ = scope.spawn(move || work(thread))));
}

/// Follows each thread's numbers, which must grow.
#[derive(Default)]
struct Order {
    due: [u64; THREADS as usize],
}

impl Order {
    /// Checks a message, and gives how many of its thread's were skipped before it.
    fn skipped_before(&mut self, message: &Message<'_>) -> u64 {
        let sequence = payload::check(message);
        let (due, number) = (&mut self.due[(sequence >> 32) as usize], sequence & u64::from(u32::MAX));
        number.checked_sub(std::mem::replace(due, number + 1)).expect("a message came twice, or out of order")
    }
}

/// Checks messages up to an empty one, which is the last of `sent`.
fn read_to_end(subscriber: &mut Subscriber, sent: u64) {
    let mut order = Order::default();
    loop {
        let message = receive(subscriber);
        if message.is_empty() {
            break;
        }
        let skipped = order.skipped_before(&message);
        assert!(skipped == 0 || message.origin().delivery() != Delivery::Lossless, "{skipped} messages are lost");
    }
    assert_drained(subscriber);
    assert_eq!(subscriber.received() + subscriber.missed(), sent);
}

/// Sends `count` messages from each thread, of all sizes and in all ways, and then an empty one.
fn send_medley(publisher: &ConcurrentPublisher, count: u64, seed: u64) {
    on_each_thread(|thread| {
        let mut random = fastrand::Rng::with_seed(seed.wrapping_add(thread));
        for number in 0..count {
            let len = match random.u8(..100) {
                0 => random.usize(INLINE..200 * KIB),
                1..10 => random.usize(INLINE - 16..INLINE + 16),
                _ => random.usize(8..300),
            };
            let bytes = payload::new(sequence(thread, number), len);
            match random.u8(..6) {
                0 => {
                    let mut claim = publisher.claim(len + random.usize(..INLINE / 4)).unwrap();
                    claim.fill(0xff);
                    claim.truncate(len);
                    claim.copy_from_slice(&bytes);
                    claim.commit();
                }
                1 => {
                    publisher.claim(len).unwrap().fill(0xff);
                    publisher.send_tagged(number, &bytes).unwrap();
                }
                2 => {
                    let mut buffer = publisher.buffer(len).unwrap();
                    buffer.copy_from_slice(&bytes);
                    publisher.send_buffer(buffer).unwrap();
                }
                3 => publisher.send_batch(&[bytes]).unwrap(),
                _ => _ = publisher.send(&bytes).unwrap(),
            }
        }
    });
    publisher.send(&[]).unwrap();
}

#[test]
fn each_threads_messages_arrive_once_and_in_order_through_short_terms() {
    let (topic, count) = (Topic::new(), scaled(5_000, 50_000));
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn(count, |topic, count| {
        let publisher = topic.publisher().term_len(TERM).open_concurrent().unwrap();
        on_each_thread(|thread| {
            for number in 0..count {
                publisher.send(&payload::new(sequence(thread, number), INLINE - number as usize % 200)).unwrap();
            }
        });
        publisher.send(&[]).unwrap();
    });
    read_to_end(&mut subscriber, THREADS * count + 1);
    assert_eq!(subscriber.missed(), 0);
    child.finish();
}

/// A medley, to one subscriber of each delivery.
fn check_medley(settings: impl Fn(tercet::PublisherBuilder) -> tercet::PublisherBuilder) -> tercet::PublisherCounters {
    let (topic, count) = (Topic::new(), scaled(10_000, 300_000));
    let publisher = settings(topic.publisher().term_len(TERM)).open_concurrent().unwrap();
    let readers = [Delivery::Lossless, Delivery::Lossy, Delivery::Latest].map(|delivery| {
        topic.spawn((delivery, THREADS * count + 1), |topic, (delivery, sent)| {
            read_to_end(&mut topic.subscriber().delivery(delivery).open().unwrap(), sent);
        })
    });
    publisher.wait_for_subscribers(readers.len()).unwrap();
    send_medley(&publisher, count, seed());
    readers.into_iter().for_each(|reader| reader.finish());
    let counters = publisher.counters().unwrap();
    assert_eq!(counters.messages, THREADS * count + 1);
    counters
}

#[test]
fn messages_of_all_sizes_among_shortened_and_dropped_claims_are_received_or_counted_as_missed() {
    check_medley(|builder| builder);
}

#[test]
fn the_threads_of_a_lossy_publisher_lose_only_what_is_counted_as_missed() {
    assert_eq!(check_medley(|builder| builder.delivery(Delivery::Lossy)).back_pressured, 0);
}

#[test]
fn threads_take_turns_at_a_queue_of_one_large_message() {
    assert!(check_medley(|builder| builder.queue_depth(1).heap_len(2 * MIB)).back_pressured > 0);
}

#[test]
fn threads_that_race_past_the_maximum_position_lose_nothing() {
    let counters = check_medley(|builder| builder.initial_position((MAX_POSITION - 20 * TERM as u64).into()));
    assert_eq!(counters.renewals, 1);
}

#[test]
fn a_subscriber_that_joins_late_and_is_lapped_misses_only_what_was_sent_since() {
    let topic = Topic::new();
    let mut child = topic.spawn(seed(), |topic, seed| {
        let publisher = topic.publisher().term_len(TERM).delivery(Delivery::Lossy).open_concurrent().unwrap();
        send_medley(&publisher, 700, seed);
        say("paused");
        hear("go on");
        send_medley(&publisher, 2_000, seed);
    });
    child.expect("paused");
    let mut subscriber = topic.subscriber().open().unwrap();
    child.tell("go on");
    child.finish();
    read_to_end(&mut subscriber, THREADS * 2_000 + 1);
    assert!(subscriber.missed() > 0);
}

#[test]
fn subscribers_that_join_while_threads_send_see_no_gap() {
    let topic = Topic::new();
    // It keeps the threads going between the others.
    let _bystander = topic.subscriber().delivery(Delivery::Lossy).open().unwrap();
    let mut child = topic.spawn((), |topic, ()| {
        let publisher = topic.publisher().term_len(TERM).open_concurrent().unwrap();
        on_each_thread(|thread| {
            for number in 0.. {
                let len = if number % 50 == 0 { INLINE + 1 } else { 200 };
                publisher.send(&payload::new(sequence(thread, number), len)).unwrap();
            }
        });
    });
    for _ in 0..scaled(40, 1_000) {
        let (mut subscriber, mut order) = (topic.subscriber().open().unwrap(), Order::default());
        let mut has_begun = [false; THREADS as usize];
        for _ in 0..1_000 {
            let message = receive(&mut subscriber);
            let is_first = !std::mem::replace(&mut has_begun[(payload::sequence(&message) >> 32) as usize], true);
            assert!((order.skipped_before(&message) == 0 || is_first) && message.missed() == 0);
        }
    }
    assert_eq!(child.status(), None);
}

#[test]
fn the_last_clone_closes_the_publisher() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let events = subscriber.events();
    let mut child = topic.spawn((), |topic, ()| {
        let first = topic.publisher().open_concurrent().unwrap();
        let clone = first.clone();
        assert_eq!(clone.id(), first.id());
        drop(first);
        thread::spawn(move || clone.send(b"from the clone").unwrap()).join().unwrap();
        hear("end");
    });
    assert_eq!(*receive(&mut subscriber), *b"from the clone");
    wait_until_departed(&mut subscriber);
    assert!(matches!(
        wait_for_event(&events, |event| matches!(event, Event::Left(..))),
        Event::Left(_, Departure::Closed)
    ));
    child.tell("end");
    child.finish();
}
