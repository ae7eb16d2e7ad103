//! Sending and receiving in a tokio runtime.

use std::future::{poll_fn, ready};
use std::pin::Pin;
use std::time::Duration;

use futures_core::Stream;
use tercet::{Departure, Event, RecvError, Subscriber};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use crate::support::{
    BRIEFLY, Child, INLINE, KIB, PATIENCE, TERM, Topic, assert_drained, hear, linger, new_runtime, payload, receive,
    say, scaled, send, send_until_back_pressured, wait_until_asleep, with_publisher,
};

fn run<T>(future: impl Future<Output = T>) -> T {
    run_in(&new_runtime(), future)
}

/// Waking for the deadline does not count as the future's wake-up.
fn run_in<T>(runtime: &Runtime, future: impl Future<Output = T>) -> T {
    runtime.block_on(async {
        tokio::select! {
            biased;
            () = tokio::time::sleep(PATIENCE) => panic!("the future was not woken"),
            output = future => output,
        }
    })
}

fn len_of(number: u64) -> usize {
    if number.is_multiple_of(20) { 2 * INLINE } else { KIB }
}

/// Sends numbered messages, small and large, with pauses in which a subscriber falls asleep.
fn spawn_source(topic: &Topic, count: u64) -> Child {
    topic.spawn(count, |topic, count| {
        let mut publisher = topic.publisher().term_len(TERM).open().unwrap();
        for number in 0..count {
            publisher.send(&payload::new(number, len_of(number))).unwrap();
            if number % 100 < 2 {
                std::thread::sleep(Duration::from_micros(number % 1_300));
            }
        }
    })
}

async fn next_item<S: Stream + Unpin>(stream: &mut S) -> Option<S::Item> {
    poll_fn(|context| Pin::new(&mut *stream).poll_next(context)).await
}

#[test]
fn a_receive_that_loses_a_select_a_million_times_loses_no_message() {
    let (topic, count) = (Topic::new(), scaled(10_000, 200_000));
    let mut subscriber = topic.subscriber().open().unwrap();
    let source = spawn_source(&topic, count);
    run(async {
        let (mut due, mut losses) = (0, 0_u64);
        while due < count || losses < 1_000_000 {
            // The rival wins before the receive is polled, just after, or a turn of the runtime later.
            // Under Wine a turn can take milliseconds, so none is spent once no message can come in it.
            let takes_a_turn = due < count && losses % 64 == 0;
            let rival = async { if takes_a_turn { tokio::task::yield_now().await } else { ready(()).await } };
            tokio::select! {
                message = subscriber.recv_async() => {
                    assert_eq!(payload::check(&message.unwrap()), due);
                    due += 1;
                }
                () = rival => losses += 1,
            }
        }
        let latecomer = topic.spawn(count, |topic, n| send(&mut topic.publisher().open().unwrap(), n..n + 1, KIB));
        assert_eq!(payload::check(&subscriber.recv_async().await.unwrap()), count);
        latecomer.finish();
    });
    source.finish();
    assert_eq!((subscriber.received(), subscriber.missed()), (count + 1, 0));
}

#[test]
fn a_stream_yields_each_message_and_gives_its_subscriber_back() {
    const COUNT: u64 = 3_000;
    let topic = Topic::new();
    let mut stream = topic.subscriber().open().unwrap().into_stream();
    let source = spawn_source(&topic, COUNT);
    let task = async move {
        let first = next_item(&mut stream).await.unwrap().unwrap();
        for number in 1..COUNT - 1 {
            assert_eq!(payload::check(&next_item(&mut stream).await.unwrap().unwrap()), number);
        }
        assert_eq!(payload::check(&first), 0);
        stream.into_inner()
    };
    let mut subscriber = run(async { tokio::spawn(task).await.unwrap() });
    assert_eq!(payload::check(&receive(&mut subscriber)), COUNT - 1);
    source.finish();
}

#[test]
fn a_stream_ends_when_its_subscriber_is_replaced() {
    let topic = Topic::new();
    let _publisher = topic.publisher().open().unwrap();
    let mut stream = topic.subscriber().name("twin").open().unwrap().into_stream();
    let _twin = topic.spawn((), |topic, ()| {
        let _subscriber = topic.subscriber().name("twin").open().unwrap();
        linger()
    });
    run(async {
        assert_eq!(next_item(&mut stream).await.unwrap().err(), Some(RecvError::Replaced));
        assert!(next_item(&mut stream).await.is_none());
    });
}

#[test]
fn a_waiting_receive_sleeps_and_is_woken_in_one_runtime_after_another() {
    let topic = Topic::new();
    let mut publisher = topic.publisher().open().unwrap();
    let mut child = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut receive_in = |runtime: &Runtime, number| {
            run_in(runtime, async {
                assert!(timeout(BRIEFLY, subscriber.recv_async()).await.is_err());
                say("waiting");
                assert_eq!(payload::check(&subscriber.recv_async().await.unwrap()), number);
            });
        };
        // The first runtime ends. The second lives on, but nothing drives it during the third.
        receive_in(&new_runtime(), 0);
        let lasting = new_runtime();
        receive_in(&lasting, 1);
        receive_in(&new_runtime(), 2);
        // Twice in one runtime, where the second wait must forget the first one's wake-up.
        (3..5).for_each(|number| receive_in(&lasting, number));
    });
    for number in 0..5 {
        child.expect("waiting");
        wait_until_asleep(&child);
        publisher.send(&payload::new(number, 8)).unwrap();
    }
    child.finish();
}

#[test]
fn a_back_pressured_send_sleeps_and_sends_nothing_if_it_is_cancelled() {
    const COUNT: u64 = 600;
    for arguments in [(false, KIB), (false, 2 * INLINE), (true, KIB), (true, 2 * INLINE)] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(arguments, |topic, (is_concurrent, len)| {
            with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| run(async {
                let refused = send_until_back_pressured(len, |message| publisher.try_send(message));
                assert!(timeout(BRIEFLY, publisher.send_async(&vec![0xff; len])).await.is_err());
                assert!(timeout(BRIEFLY, publisher.claim_async(len)).await.is_err());
                say("waiting");
                for number in refused..COUNT - 1 {
                    publisher.send_async(&payload::new(number, len)).await.unwrap();
                }
                let mut claim = publisher.claim_async(len).await.unwrap();
                payload::fill(&mut claim, COUNT - 1);
                claim.commit();
            }));
        });
        child.expect("waiting");
        wait_until_asleep(&child);
        (0..COUNT).for_each(|number| assert_eq!(payload::check(&receive(&mut subscriber)), number));
        child.finish();
        assert_drained(&mut subscriber);
    }
}

#[test]
fn all_tasks_that_wait_for_room_on_one_publisher_are_woken() {
    const TASKS: u64 = 8;
    const COUNT: u64 = 500;
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let publisher = topic.publisher().term_len(TERM).open_concurrent().unwrap();
        run(async {
            let tasks = (0..TASKS).map(|task| (task, publisher.clone())).map(|(task, publisher)| async move {
                for number in 0..COUNT {
                    publisher.send_async(&payload::new(task * COUNT + number, len_of(number))).await.unwrap();
                }
            });
            tasks.collect::<tokio::task::JoinSet<_>>().join_all().await;
        });
    });
    let mut due = [0; TASKS as usize];
    for _ in 0..TASKS * COUNT {
        let sequence = payload::check(&receive(&mut subscriber));
        let due = &mut due[(sequence / COUNT) as usize];
        assert_eq!(sequence % COUNT, std::mem::replace(due, *due + 1));
    }
    child.finish();
}

#[test]
fn a_task_can_await_a_subscriber_its_reading_and_its_death() {
    let topic = Topic::new();
    let mut publisher = topic.publisher().unresponsive_after(PATIENCE).stalled_after(PATIENCE).open().unwrap();
    let events = publisher.events();
    run(async {
        assert!(timeout(BRIEFLY, publisher.wait_for_subscribers_async(1)).await.is_err());
        assert!(timeout(BRIEFLY, events.recv_async()).await.is_err());
        let mut child = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().open().unwrap();
            hear("read");
            drop(receive(&mut subscriber));
            linger()
        });
        publisher.wait_for_subscribers_async(1).await.unwrap();
        assert!(matches!(events.recv_async().await, Ok(Event::Joined(_))));

        publisher.send_async(b"read me").await.unwrap();
        assert!(timeout(BRIEFLY, publisher.flush_async()).await.is_err());
        tokio::join!(biased; publisher.flush_async(), async { child.tell("read") }).0.unwrap();

        let (event, _) = tokio::join!(biased; events.recv_async(), async { child.kill() });
        assert!(matches!(event, Ok(Event::Left(_, Departure::Crashed))));
    });
}

#[test]
fn calls_that_never_have_to_wait_let_other_tasks_run() {
    const COUNT: usize = 10_000;
    async fn receive_all(subscriber: &mut Subscriber) {
        for _ in 0..COUNT {
            subscriber.recv_async().await.unwrap();
        }
    }
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        run(async {
            let other = tokio::spawn(async {});
            for _ in 0..COUNT {
                publisher.send_async(b"there is room").await.unwrap();
            }
            assert!(other.is_finished());
        });
    });
    child.finish();
    subscriber.wait_timeout(PATIENCE).unwrap();
    run(async {
        let other = tokio::spawn(async {});
        receive_all(&mut subscriber).await;
        assert!(other.is_finished());
    });
}
