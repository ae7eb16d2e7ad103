//! Positions, the limit, and the move to a new arena at the maximum position.

use std::collections::VecDeque;

use tercet::{Delivery, Event, Message, Position, SendError, SendOptions};

use crate::support::{
    INLINE, KIB, LENS, MAX_POSITION, PATIENCE, TERM, Topic, assert_drained, hear, linger, listen, pass_messages,
    payload, receive, say, seed, with_publisher,
};

#[test]
fn both_sides_see_the_same_growing_position_for_each_message() {
    const ROUNDS: usize = 20;
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(is_concurrent, |topic, is_concurrent| {
            with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
                assert_eq!(publisher.position(), Ok(Position::from(0)));
                for len in LENS.repeat(ROUNDS) {
                    let position = publisher.claim(len).unwrap().commit();
                    assert_eq!(publisher.position(), Ok(position));
                    say(position);
                }
            });
        });
        let mut before = 0;
        for len in LENS.repeat(ROUNDS) {
            let position = receive(&mut subscriber).position().get();
            child.expect(position);
            let least = 8 + if len <= INLINE { len as u64 } else { 0 };
            assert!(
                position >= before + least && position.is_multiple_of(8),
                "{len} bytes from {before} to {position}"
            );
            before = position;
        }
        child.finish();
    }
}

#[test]
fn a_publisher_is_refused_at_its_limit_which_moves_with_the_lossless_subscriber() {
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
            let _lossy = topic.subscriber().delivery(Delivery::Lossy).open().unwrap();
            assert_eq!(publisher.limit(), Ok(None));

            let mut child = topic.spawn((), |topic, ()| {
                let mut subscriber = topic.subscriber().open().unwrap();
                loop {
                    say("waiting");
                    (0..listen().parse().unwrap()).for_each(|_: u32| drop(receive(&mut subscriber)));
                }
            });
            for _ in 0..3 {
                child.expect("waiting");
                let (start, limit) = (publisher.position().unwrap().get(), publisher.limit().unwrap().unwrap().get());
                assert!((2 * TERM as u64..=3 * TERM as u64).contains(&(limit - start)), "from {start} to {limit}");

                let sent: Vec<_> = std::iter::from_fn(|| publisher.try_send(&[0; KIB]).ok()).collect();
                assert_eq!(publisher.try_send(&[0; KIB]), Err(SendError::BackPressured));
                let last = sent.last().unwrap().get();
                assert!(last <= limit && limit - last <= KIB as u64 + 16, "refused at {last}, with the limit {limit}");
                child.tell(sent.len());
            }
        });
    }
}

#[test]
fn a_stream_goes_on_past_the_maximum_position_as_if_there_were_none() {
    const COUNT: u64 = 400;
    let len_of = |number: u64| LENS[3 + number as usize % 7];
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let mut child = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().open().unwrap();
            let events = subscriber.events();
            for number in 0..COUNT {
                let message = receive(&mut subscriber);
                assert_eq!((payload::check(&message), message.missed()), (number, 0));
                say(format_args!("{} {} {}", message.position(), message.len(), message.origin().id()));
            }
            assert_drained(&mut subscriber);
            assert_eq!((subscriber.received(), subscriber.publishers().len()), (COUNT, 1));
            assert!(matches!(events.try_recv(), Ok(Event::Joined(_))));
            let is_coming_or_going = |event| matches!(event, Event::Joined(_) | Event::Left(..));
            assert!(!std::iter::from_fn(|| events.try_recv().ok()).any(is_coming_or_going));
        });
        let builder = topic.publisher().term_len(TERM).initial_position((MAX_POSITION - 2 * TERM as u64).into());
        with_publisher!(is_concurrent, builder, |publisher| {
            let send = |number| publisher.send_timeout(&payload::new(number, len_of(number)), PATIENCE).unwrap();
            let positions: Vec<_> = (0..COUNT).map(send).collect();
            assert!(positions.is_sorted());
            assert!(positions[0].get() < MAX_POSITION && MAX_POSITION < positions[positions.len() - 1].get());

            let counters = publisher.counters().unwrap();
            assert_eq!((counters.renewals, counters.messages), (1, COUNT));
            for (number, position) in (0..).zip(positions) {
                child.expect(format_args!("{position} {} {}", len_of(number), publisher.id()));
            }
            child.finish();
        });
    }
}

#[test]
fn a_subscriber_that_was_frozen_across_the_maximum_position_accounts_for_each_message() {
    // The lossless one is within its limit, and the others are lapped in both arenas.
    let cases = [(Delivery::Lossless, 1, 120), (Delivery::Lossy, 5, 700), (Delivery::Latest, 5, 700)];
    for (is_concurrent, (delivery, terms_left, count)) in cases.into_iter().flat_map(|it| [(false, it), (true, it)]) {
        let topic = Topic::new();
        let mut reader = topic.spawn((delivery, count), |topic, (delivery, count): (_, u64)| {
            let mut subscriber = topic.subscriber().delivery(delivery).open().unwrap();
            assert_eq!(payload::check(&receive(&mut subscriber)), 0);
            say("reading");
            hear("read on");
            for received in 1.. {
                let message = receive(&mut subscriber);
                assert_eq!(payload::check(&message), received + message.missed());
                if received + message.missed() == count - 1 {
                    break;
                }
            }
            assert_eq!(subscriber.received() + subscriber.missed(), count);
            assert_eq!(subscriber.missed() == 0, delivery == Delivery::Lossless);
        });
        let mut writer =
            topic.spawn((is_concurrent, terms_left, count), |topic, (is_concurrent, terms, count): (_, usize, _)| {
                let start = MAX_POSITION - (terms * TERM) as u64;
                with_publisher!(
                    is_concurrent,
                    topic.publisher().term_len(TERM).initial_position(start.into()),
                    |publisher| {
                        publisher.send(&payload::new(0, KIB)).unwrap();
                        hear("go on");
                        (1..count).for_each(|number| _ = publisher.send(&payload::new(number, KIB)).unwrap());
                        say(publisher.counters().unwrap().renewals);
                        linger()
                    }
                )
            });
        reader.expect("reading");
        reader.freeze();
        writer.tell("go on");
        writer.expect(1);
        writer.kill();
        reader.thaw();
        reader.tell("read on");
        reader.finish();
    }
}

#[test]
fn runs_of_equal_messages_are_polled_whole_wherever_they_start_in_a_line() {
    let (topic, mut random) = (Topic::new(), fastrand::Rng::with_seed(seed()));
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut publisher = topic.publisher().open().unwrap();
    pass_messages(&mut publisher, &mut subscriber);
    for _ in 0..300 {
        let mut sent = VecDeque::new();
        for _ in 0..3 {
            // Either side of the length from which a payload starts a line.
            let len = random.choice([16, 2000, 2032, 4000]).unwrap() + random.usize(..72);
            let tag = (random.u8(..4) == 0).then_some(7);
            let options = tag.map_or(SendOptions::new(), |tag| SendOptions::new().tag(tag));
            for sequence in 0..random.u64(1..6) {
                let position = publisher.send_with(&[&payload::new(sequence, len)], options).unwrap();
                sent.push_back((sequence, len, tag, position));
            }
        }
        let check = |message: Message<'_>| {
            let got = (payload::check(&message), message.len(), message.tag(), message.position());
            assert_eq!(Some(got), sent.pop_front());
        };
        subscriber.poll(usize::MAX, check).unwrap();
        assert_eq!(sent, []);
    }
}
