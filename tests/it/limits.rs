//! Tight limits, and other users.
//!
//! The submodules are about resource limits, user ids and socket files, which only Linux has.

#[cfg(target_os = "linux")]
mod peers;
#[cfg(target_os = "linux")]
mod resources;
#[cfg(target_os = "linux")]
mod users;

use tercet::{Delivery, SendError, SendOptions};

use crate::support::{KIB, MIB, PATIENCE, Topic, payload, receive, say, wait_until};

#[test]
fn a_message_as_large_as_the_heap_is_sent_and_a_larger_one_is_refused_without_waiting() {
    const MAX: usize = 4 * MIB;
    let refusals = [MAX + 1, isize::MAX as usize, usize::MAX - 7, usize::MAX]
        .map(|len| (len, Some(SendError::MessageTooLarge { len, max: MAX })));
    let topic = Topic::new();
    let mut publisher = topic.publisher().heap_len(MAX).open().unwrap();
    // With no subscriber, any call that was not refused would wait.
    let options = SendOptions::new().timeout(PATIENCE);
    for (len, refusal) in refusals {
        assert_eq!(publisher.claim_with(len, options).err(), refusal);
        assert_eq!(publisher.buffer_with(len, options).err(), refusal);
    }

    let mut subscriber = topic.subscriber().open().unwrap();
    for (len, refusal) in refusals {
        assert_eq!(publisher.claim(len).err(), refusal);
        assert_eq!(publisher.buffer(len).err(), refusal);
    }
    let error = publisher.send(&vec![0; MAX + 1]).unwrap_err().to_string();
    assert!(["4194305", "4194304", "heap_len"].iter().all(|part| error.contains(part)), "{error}");
    for sequence in 0..2 {
        publisher.send(&payload::new(sequence, MAX)).unwrap();
        assert_eq!(payload::check(&receive(&mut subscriber)), sequence);
    }
    assert_eq!(subscriber.missed(), 0);
}

/// Opens one publisher after another for a frozen subscriber. Each that is linked sends its number.
fn count_links_to_a_frozen_subscriber(delivery: Delivery) -> u64 {
    let topic = Topic::new();
    let mut frozen = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        say("open");
        while let Ok(message) = subscriber.recv() {
            say(payload::check(&message));
        }
    });
    frozen.expect("open");
    frozen.freeze();
    let mut linked = 0;
    let mut publisher = loop {
        let mut publisher = topic.publisher().delivery(delivery).open().unwrap();
        if publisher.subscribers().is_empty() {
            break publisher;
        }
        publisher.try_send(&payload::new(linked, 8)).unwrap();
        linked += 1;
        assert!(linked < 1000, "there is no cap");
    };
    let refusal = (delivery == Delivery::Lossless).then_some(SendError::BackPressured);
    assert_eq!(publisher.try_send(b"past the cap").err(), refusal);

    frozen.thaw();
    publisher.wait_for_subscribers_timeout(1, PATIENCE).unwrap();
    publisher.send(&payload::new(linked, 8)).unwrap();
    (0..=linked).for_each(|sequence| frozen.expect(sequence));
    linked
}

#[test]
fn the_33rd_lossless_publisher_of_a_frozen_subscriber_is_held_back_until_it_thaws() {
    assert_eq!(count_links_to_a_frozen_subscriber(Delivery::Lossless), 32);
}

#[test]
fn the_5th_lossy_publisher_of_a_frozen_subscriber_goes_on_and_links_when_it_thaws() {
    assert_eq!(count_links_to_a_frozen_subscriber(Delivery::Lossy), 4);
}

#[test]
fn what_a_publisher_sends_while_the_cap_keeps_a_subscriber_from_its_new_arena_counts_as_missed() {
    const SENT: u64 = 20;
    let topic = Topic::new();
    let mut frozen = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        say("open");
        wait_until("each message to be received or missed", || {
            subscriber.poll(usize::MAX, |_| {}).unwrap();
            subscriber.received() + subscriber.missed() >= SENT
        });
        assert!(subscriber.missed() > 0 && subscriber.received() + subscriber.missed() == SENT);
    });
    frozen.expect("open");
    frozen.freeze();
    let last_term_of_arena = u64::from(u32::MAX) * 64 * KIB as u64;
    let settings = topic.publisher().delivery(Delivery::Lossy).term_len(64 * KIB);
    let mut crowd = [(); 4].map(|()| settings.clone().initial_position(last_term_of_arena.into()).open().unwrap());
    crowd[0].send_batch(&[[0; 8 * KIB]; SENT as usize]).unwrap();
    assert_eq!(crowd[0].counters().unwrap().renewals, 1);
    drop(crowd);
    frozen.thaw();
    frozen.finish();
}
