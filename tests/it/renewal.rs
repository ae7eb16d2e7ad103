//! A publisher whose heap is held moves to a new arena, and the old one stays with its holders.

use std::time::{Duration, Instant};

use tercet::Delivery::Lossy;
use tercet::{Publisher, SendError};

use crate::support::*;

/// Makes a frozen subscriber that holds two new frames.
fn freeze_a_holder(topic: &Topic, publisher: &mut Publisher, first: u64) -> RemoteSubscriber {
    let mut holder = RemoteSubscriber::open(topic, |settings| settings.delivery(Lossy));
    send(publisher, first..first + 2, FRAME);
    assert_eq!([holder.hold(), holder.hold()], [first, first + 1]);
    holder.freeze();
    holder
}

#[test]
fn a_heap_that_frozen_subscribers_fill_is_left_to_them_and_the_healthy_lose_nothing() {
    const HEAP_LEN: usize = 90_000_000;
    let topic = Topic::new();
    let mut healthy = RemoteSubscriber::open(&topic, |settings| settings);
    let mut publisher = RemotePublisher::open(&topic, |settings| settings.delivery(Lossy).heap_len(HEAP_LEN));
    let one_arena = platform::shared_mapped(publisher.pid());
    let mut pass_on = |sequence| {
        publisher.send(sequence..sequence + 1, FRAME);
        assert_eq!(healthy.recv(), sequence);
    };
    let mut holders = [0, 2].map(|first| {
        let mut holder = RemoteSubscriber::open(&topic, |settings| settings);
        for sequence in [first, first + 1] {
            pass_on(sequence);
            assert_eq!(holder.hold(), sequence);
        }
        holder.freeze();
        holder
    });
    (4..30).for_each(pass_on);

    // The old arena now lives in its holders alone.
    for pid in [publisher.pid(), healthy.pid()] {
        wait_until("the old arena to be let go", || platform::shared_mapped(pid) < one_arena + HEAP_LEN / 2);
    }
    for holder in &mut holders {
        holder.thaw();
        assert_eq!(holder.count_intact(), 2);
        holder.release();
        holder.follow(u64::MAX);
        let pid = holder.pid();
        wait_until("a holder to let go", || platform::shared_mapped(pid) < one_arena + HEAP_LEN / 2);
    }
}

#[test]
fn a_full_heap_is_an_error_until_renew_after_has_passed() {
    const RENEW_AFTER: Duration = Duration::from_millis(300);
    let topic = Topic::new();
    let settings = topic.publisher().delivery(Lossy).heap_len(50_000_000).renew_after(RENEW_AFTER);
    let mut publisher = settings.open().unwrap();
    let mut holder = freeze_a_holder(&topic, &mut publisher, 0);
    let start = Instant::now();
    assert_eq!(publisher.try_claim(FRAME).err(), Some(SendError::HeapFull { len: FRAME }));
    send(&mut publisher, 2..3, 100);
    wait_until("a new arena", || publisher.try_claim(FRAME).is_ok());
    assert!(start.elapsed() >= RENEW_AFTER);
    assert_eq!(publisher.counters().unwrap().renewals, 1);
    send(&mut publisher, 3..4, FRAME);
    holder.thaw();
    assert_eq!([holder.recv(), holder.recv()], [2, 3]);
    assert_eq!(holder.count_intact(), 2);
}

#[test]
fn a_buffer_that_is_open_while_the_arena_is_renewed_arrives_whole() {
    let topic = Topic::new();
    let mut publisher = topic.publisher().delivery(Lossy).heap_len(50_000_000).open().unwrap();
    let mut buffer = publisher.buffer(MIB).unwrap();
    let _holder = freeze_a_holder(&topic, &mut publisher, 0);
    let mut healthy = RemoteSubscriber::open(&topic, |settings| settings);
    send(&mut publisher, 2..3, FRAME);
    assert_eq!(publisher.counters().unwrap().renewals, 1);
    payload::fill(&mut buffer, 3);
    publisher.send_buffer(buffer).unwrap();
    assert_eq!([healthy.recv(), healthy.recv()], [2, 3]);
}

#[test]
fn a_message_that_does_not_fit_beside_the_little_that_a_subscriber_keeps_gets_a_new_arena() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().heap_len(10 * MIB).open().unwrap();
        publisher.send(&payload::new(0, 3 * MIB)).unwrap();
        // Smaller blocks still fit meanwhile.
        wait_until("room", || publisher.buffer(MIB).is_ok() && publisher.try_send(&payload::new(1, 8 * MIB)).is_ok());
        // To hold over half the heap is back pressure.
        let wait = Duration::from_secs(2);
        assert_eq!(publisher.claim_timeout(3 * MIB, wait).err(), Some(SendError::Timeout));
        assert_eq!(publisher.counters().unwrap().renewals, 1);
    });
    let kept = [7, 6].map(|holds_left| {
        let message = subscriber.recv_timeout(PATIENCE).unwrap();
        assert_eq!(message.holds_left(), Some(holds_left), "`max_held` counts over both arenas");
        message.hold()
    });
    child.finish();
    assert_eq!(kept.map(|message| payload::check(&message)), [0, 1]);
}

#[test]
fn a_demoted_link_that_has_not_caught_up_is_still_lossy_in_the_next_arena() {
    let topic = Topic::new();
    let subscriber = topic.subscriber().open().unwrap();
    let start = MAX_POSITION - 5 * TERM as u64;
    let settings = topic.publisher().term_len(TERM).initial_position(start.into()).stall_timeout(BRIEFLY);
    let mut publisher = settings.open().unwrap();
    wait_until("the link", || subscriber.publishers().len() == 1);
    while publisher.counters().unwrap().renewals == 0 {
        publisher.send(&[0; INLINE]).unwrap();
    }
    // The conductor takes this link in after the renewed one.
    let _later = topic.publisher().open().unwrap();
    wait_until("the later link", || subscriber.publishers().len() == 2);
    // For several ticks, at each of which it could be restored.
    std::thread::sleep(10 * BRIEFLY);
    assert_eq!(subscriber.publishers()[0].delivery(), Lossy);
}
