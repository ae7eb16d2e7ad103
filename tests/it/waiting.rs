//! Idle strategies.

// Windows has no epoll.
#[cfg(target_os = "linux")]
mod epoll;
mod polling;
mod sets;

use std::time::Instant;

use tercet::{Idle, RecvError, SendError};

use crate::support::{
    BRIEFLY, Child, KIB, TERM, Topic, payload, platform, receive, say, send_until_back_pressured, wait_until,
    wait_until_asleep,
};

const IDLES: [Idle; 5] = [Idle::Adaptive, Idle::Spin, Idle::Yield, Idle::Backoff, Idle::Sleep];

#[track_caller]
fn assert_waits_as(idle: Idle, child: &Child) {
    if matches!(idle, Idle::Spin | Idle::Yield) {
        let before = platform::cpu_time(child.pid());
        wait_until("the child to spin", || platform::cpu_time(child.pid()) - before >= BRIEFLY);
    } else {
        wait_until_asleep(child);
    }
}

#[test]
fn a_subscriber_waits_as_its_strategy_says_until_its_timeout_or_a_message() {
    for (index, idle) in IDLES.into_iter().enumerate() {
        let topic = Topic::new();
        let mut publisher = topic.publisher().open().unwrap();
        let mut child = topic.spawn(index, |topic, index| {
            let (mut subscriber, began) = (topic.subscriber().idle(IDLES[index]).open().unwrap(), Instant::now());
            assert_eq!(subscriber.recv_timeout(BRIEFLY).err(), Some(RecvError::Timeout));
            assert!(began.elapsed() >= BRIEFLY);
            say("waiting");
            assert_eq!(*subscriber.recv().unwrap(), *b"wake up");
        });
        child.expect("waiting");
        assert_waits_as(idle, &child);
        publisher.send(b"wake up").unwrap();
        child.finish();
    }
}

#[test]
fn a_publisher_waits_as_its_strategy_says_until_its_timeout_or_room() {
    const COUNT: u64 = 1_000;
    for (index, idle) in IDLES.into_iter().enumerate() {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(index, |topic, index| {
            let mut publisher = topic.publisher().term_len(TERM).idle(IDLES[index]).open().unwrap();
            let refused = send_until_back_pressured(KIB, |message| publisher.try_send(message));
            let began = Instant::now();
            assert_eq!(publisher.send_timeout(&[0; KIB], BRIEFLY), Err(SendError::Timeout));
            assert!(began.elapsed() >= BRIEFLY);
            say("waiting");
            (refused..COUNT).for_each(|number| _ = publisher.send(&payload::new(number, KIB)).unwrap());
        });
        child.expect("waiting");
        assert_waits_as(idle, &child);
        (0..COUNT).for_each(|number| assert_eq!(payload::check(&receive(&mut subscriber)), number));
        child.finish();
    }
}
