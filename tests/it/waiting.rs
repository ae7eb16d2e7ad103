//! Idle strategies, and pages that are touched at the start.

// Windows has no epoll.
#[cfg(target_os = "linux")]
mod epoll;
mod polling;
mod sets;

use std::time::Instant;

use tercet::{Idle, RecvError, SendError};

use crate::support::{
    BRIEFLY, Child, KIB, MIB, TERM, Topic, hear, linger, payload, platform, receive, say, send_until_back_pressured,
    wait_until, wait_until_asleep, with_publisher,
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

/// Wine tells a process only which of its own pages it has touched.
fn say_touched() {
    say(platform::shared_memory(std::process::id()));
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
