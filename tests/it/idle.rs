//! A waiting process sleeps, and no wake-up is lost.

use std::time::{Duration, Instant};
use std::{hint, thread};

use crate::support::*;

#[test]
fn each_message_wakes_the_sleeper_whenever_it_comes() {
    let (topic, rounds, mut rng) = (Topic::new(), scaled(5000, 1_000_000), fastrand::Rng::with_seed(seed()));
    let mut answers = topic.sibling("answers").subscriber().open().unwrap();
    let _echo = topic.spawn((), |topic, ()| {
        let mut answers = topic.sibling("answers").publisher().open().unwrap();
        let mut questions = topic.subscriber().open().unwrap();
        loop {
            let question = questions.recv().unwrap();
            if !question.is_empty() {
                answers.send(&question).unwrap();
            }
        }
    });
    let mut questions = topic.publisher().open().unwrap();
    let mut after_bursts = Vec::new();
    for round in 0..rounds {
        // After a burst the publisher no longer looks for sleepers, and has to be told of them.
        let has_burst = round % 50 == 0;
        for _ in 0..if has_burst { rng.u32(1000..5000) } else { 0 } {
            questions.send(b"").unwrap();
        }
        // A subscriber spins for up to 50 µs.
        let start = Instant::now() + Duration::from_nanos(rng.u64(..120_000));
        while Instant::now() < start {
            hint::spin_loop();
        }
        send(&mut questions, round..round + 1, 8);
        assert_eq!(next(&mut answers), round);
        after_bursts.extend(has_burst.then(|| start.elapsed()));
    }
    // For the case of a frozen publisher, such a sleeper also looks by itself every half second.
    let late = after_bursts.iter().filter(|time| **time > Duration::from_millis(200)).count();
    assert!(late <= after_bursts.len() / 20, "{late} of {} woke only by the clock", after_bursts.len());
}

#[test]
fn a_waiting_subscriber_and_waiting_publishers_each_use_under_a_thousandth_of_a_core() {
    const WINDOW: Duration = Duration::from_secs(2);
    let topic = Topic::new();
    let mut waiting = RemoteSubscriber::open(&topic, |settings| settings);
    let mut silent = RemotePublisher::open(&topic, |settings| settings);
    waiting.follow(u64::MAX);
    silent.send(0..10_000, 8);

    let blocked = topic.sibling("blocked");
    let _blocker = RemoteSubscriber::open(&blocked, |settings| settings);
    let mut back_pressured = RemotePublisher::open(&blocked, |settings| settings);
    back_pressured.start_sending(0..u64::MAX, KIB);
    let mut lonely = RemotePublisher::open(&topic.sibling("lonely"), |settings| settings);
    lonely.start_sending(0..1, KIB);

    let mut restless = vec![waiting.pid(), silent.pid(), back_pressured.pid(), lonely.pid()];
    wait_until("each to come to rest", || {
        let mut before = restless.iter().map(|&pid| platform::cpu_time(pid)).collect::<Vec<_>>().into_iter();
        thread::sleep(WINDOW);
        restless.retain(|&pid| platform::cpu_time(pid) - before.next().unwrap() >= WINDOW / 1000);
        restless.is_empty()
    });
    assert_eq!([waiting.status(), silent.status(), back_pressured.status(), lonely.status()], [None; 4]);
}
