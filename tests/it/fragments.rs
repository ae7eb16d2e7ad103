//! Messages that are written as fragments, and arrive assembled or in pieces.

use std::io::{ErrorKind, Write};

use tercet::{Delivery, Fragments, Part, Publisher, RecvError, SendOptions, Subscriber};

use crate::support::{
    Child, INLINE, KIB, LENS, MAX_POSITION, MIB, PATIENCE, TERM, Topic, assert_drained, hear, linger, payload, receive,
    say, seed,
};

fn open(topic: &Topic) -> Publisher {
    topic.publisher().term_len(TERM).open().unwrap()
}

fn write_whole(publisher: &mut Publisher, number: u64, len: usize) {
    let mut writer = publisher.writer();
    writer.write_all(&payload::new(number, len)).unwrap();
    writer.finish().unwrap();
}

fn in_pieces(topic: &Topic) -> Subscriber {
    topic.subscriber().fragments(Fragments::Pieces).open().unwrap()
}

/// Joins the pieces of the next message, and checks their flags.
#[track_caller]
fn join_pieces(subscriber: &mut Subscriber) -> Vec<u8> {
    let mut whole = Vec::new();
    for index in 0.. {
        let piece = receive(subscriber);
        assert!(piece.len() <= INLINE);
        assert_eq!(matches!(piece.part(), Part::First | Part::Whole), index == 0, "piece {index}");
        whole.extend_from_slice(&piece);
        if matches!(piece.part(), Part::Last | Part::Whole) {
            break;
        }
    }
    whole
}

/// Writes the first half of a message, and on "finish" the second half and a short message.
fn spawn_halfway(topic: &Topic, number: u64) -> Child {
    let mut child = topic.spawn(number, |topic, number| {
        let (mut publisher, bytes) = (open(topic), payload::new(number, 6 * INLINE));
        let mut writer = publisher.writer();
        writer.write_all(&bytes[..3 * INLINE]).unwrap();
        writer.flush().unwrap();
        say("halfway");
        hear("finish");
        writer.write_all(&bytes[3 * INLINE..]).unwrap();
        writer.finish().unwrap();
        writer.write_all(&payload::new(number + 1, 2 * INLINE)).unwrap();
        writer.finish().unwrap();
    });
    child.expect("halfway");
    child
}

#[test]
fn a_message_of_any_length_written_in_any_steps_arrives_assembled_or_in_pieces() {
    const MORE_LENS: [usize; 3] = [2 * INLINE, TERM, 3 * MIB];
    let topic = Topic::new();
    // The longest messages fit neither into the log nor into the heap.
    let mut publisher = topic.publisher().term_len(TERM).heap_len(TERM).open().unwrap();
    let readers = [false, true].map(|takes_pieces| {
        topic.spawn(takes_pieces, |topic, takes_pieces| {
            let mut subscriber = if takes_pieces { in_pieces(topic) } else { topic.subscriber().open().unwrap() };
            for len in LENS.into_iter().chain(MORE_LENS) {
                let bytes = if takes_pieces { join_pieces(&mut subscriber) } else { receive(&mut subscriber).to_vec() };
                assert!(bytes == payload::new(len as u64, len), "{len} bytes");
                assert_eq!(*receive(&mut subscriber), *b"between");
            }
            assert_eq!((subscriber.received(), subscriber.missed()), (2 * (LENS.len() + MORE_LENS.len()) as u64, 0));
        })
    });
    publisher.wait_for_subscribers(2).unwrap();
    let mut random = fastrand::Rng::with_seed(seed());
    for len in LENS.into_iter().chain(MORE_LENS) {
        let mut writer = publisher.writer_with(SendOptions::new().timeout(PATIENCE));
        for step in payload::new(len as u64, len).chunks(random.usize(1..3 * INLINE)) {
            writer.write_all(step).unwrap();
            (0..random.u8(..3)).for_each(|_| writer.flush().unwrap());
        }
        writer.finish().unwrap();
        drop(writer);
        publisher.send(b"between").unwrap();
    }
    readers.into_iter().for_each(Child::finish);
}

#[test]
fn an_assembled_message_has_its_tag_and_position_and_can_be_held() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut child = topic.spawn((), |topic, ()| {
        let mut publisher = open(topic);
        let mut writer = publisher.writer_with(SendOptions::new().tag(9));
        writer.write_all(&payload::new(1, 5 * INLINE)).unwrap();
        say(writer.finish().unwrap());
        drop(writer);
        write_whole(&mut publisher, 2, MIB);
        assert_eq!(publisher.counters().map(|it| (it.messages, it.bytes)), Ok((2, (5 * INLINE + MIB) as u64)));
    });
    let held = receive(&mut subscriber).hold();
    assert_eq!(payload::check(&receive(&mut subscriber)), 2);
    drop(subscriber);
    assert_eq!((payload::check(&held), held.tag(), held.part()), (1, Some(9), Part::Whole));
    child.expect(held.position());
    child.finish();
}

#[test]
fn a_message_past_the_limit_gives_an_error_and_the_stream_goes_on() {
    const MAX_LEN: usize = 100 * KIB;
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().fragments(Fragments::Assembled { max_len: MAX_LEN }).open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let mut publisher = open(topic);
        (0..)
            .zip([MAX_LEN + 1, MAX_LEN, 2 * MIB, 8])
            .for_each(|(number, len)| write_whole(&mut publisher, number, len));
    });
    for (number, missed) in [(1, 1), (3, 2)] {
        let error = subscriber.recv_timeout(PATIENCE).unwrap_err();
        assert_eq!(error, RecvError::MessageTooLarge { max: MAX_LEN });
        assert!(error.to_string().contains("102400 bytes") && error.to_string().contains("raise the limit"));
        let message = receive(&mut subscriber);
        assert_eq!((payload::check(&message), message.missed()), (number, missed));
    }
    child.finish();
}

#[test]
fn a_message_that_was_not_finished_is_never_delivered_as_whole() {
    let topic = Topic::new();
    let (mut assembling, mut piecewise) = (topic.subscriber().open().unwrap(), in_pieces(&topic));
    let child = topic.spawn((), |topic, ()| {
        let mut publisher = open(topic);
        publisher.writer().write_all(&[0xff; 2 * INLINE + 1]).unwrap();
        write_whole(&mut publisher, 1, 2 * INLINE);
        publisher.writer().write_all(&[0xff; 2 * INLINE + 1]).unwrap();
        publisher.send(&payload::new(2, 8)).unwrap();
        publisher.writer().write_all(&[0xff; 10]).unwrap();
    });
    child.finish();
    for number in [1, 2] {
        assert_eq!(payload::check(&receive(&mut assembling)), number);
        assert_eq!([receive(&mut piecewise).part(), receive(&mut piecewise).part()], [Part::First, Part::Middle]);
        assert_eq!(payload::check(&join_pieces(&mut piecewise)), number);
    }
    for subscriber in [&mut assembling, &mut piecewise] {
        assert_drained(subscriber);
        assert_eq!((subscriber.received(), subscriber.missed()), (2, 0));
    }
}

#[test]
fn only_whole_messages_come_when_a_writer_dies_and_a_subscriber_joins_halfway() {
    let topic = Topic::new();
    let mut early = topic.subscriber().open().unwrap();
    let (mut doomed, mut survivor) = (spawn_halfway(&topic, 10), spawn_halfway(&topic, 20));
    assert_drained(&mut early);
    let (mut late, mut late_piecewise) = (topic.subscriber().open().unwrap(), in_pieces(&topic));
    doomed.kill();
    survivor.tell("finish");
    survivor.finish();

    assert_eq!([payload::check(&receive(&mut early)), payload::check(&receive(&mut early))], [20, 21]);
    assert_eq!(payload::check(&receive(&mut late)), 21);
    assert_eq!(payload::check(&join_pieces(&mut late_piecewise)), 21);
    for subscriber in [&mut early, &mut late, &mut late_piecewise] {
        assert_drained(subscriber);
        assert_eq!(subscriber.received() + subscriber.missed(), 2);
    }
}

#[test]
fn the_fragments_of_two_publishers_are_kept_apart() {
    const COUNT: u64 = 30;
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    // Each message is longer than the log, so neither can be read in one go.
    let children = [0, COUNT].map(|first| {
        topic.spawn(first, |topic, first| {
            let mut publisher = open(topic);
            (first..first + COUNT).for_each(|number| write_whole(&mut publisher, number, 5 * TERM + number as usize));
        })
    });
    let mut due = [0, COUNT];
    for _ in 0..2 * COUNT {
        let message = receive(&mut subscriber);
        let due = &mut due[children.iter().position(|child| child.pid() == message.origin().pid()).unwrap()];
        assert_eq!(payload::check(&message), *due);
        *due += 1;
    }
    children.into_iter().for_each(Child::finish);
}

#[test]
fn a_message_is_assembled_across_the_maximum_position() {
    for takes_pieces in [false, true] {
        let topic = Topic::new();
        let mut subscriber = if takes_pieces { in_pieces(&topic) } else { topic.subscriber().open().unwrap() };
        let child = topic.spawn((), |topic, ()| {
            let builder = topic.publisher().term_len(TERM).initial_position((MAX_POSITION - 1).into());
            let mut publisher = builder.open().unwrap();
            write_whole(&mut publisher, 1, MIB);
            assert_eq!(publisher.counters().unwrap().renewals, 1);
        });
        let bytes = if takes_pieces { join_pieces(&mut subscriber) } else { receive(&mut subscriber).to_vec() };
        assert_eq!((payload::check(&bytes), subscriber.received(), subscriber.missed()), (1, 1, 0));
        child.finish();
    }
}

#[test]
fn a_subscriber_that_is_lapped_inside_a_message_counts_it_as_missed() {
    const COUNT: u64 = 40;
    for delivery in [Delivery::Lossy, Delivery::Latest] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().delivery(delivery).open().unwrap();
        let child = topic.spawn((), |topic, ()| {
            let mut publisher = open(topic);
            (0..COUNT).for_each(|number| write_whole(&mut publisher, number, 5 * INLINE + 5));
        });
        child.finish();
        let mut numbers = Vec::new();
        while numbers.last() != Some(&(COUNT - 1)) {
            let message = receive(&mut subscriber);
            assert_eq!(payload::check(&message), numbers.len() as u64 + message.missed());
            numbers.push(payload::sequence(&message));
        }
        assert!(if delivery == Delivery::Latest { numbers.len() == 1 } else { (2..10).contains(&numbers.len()) });
    }
}

#[test]
fn a_writer_that_may_not_wait_goes_on_where_it_was_refused() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut child = topic.spawn((), |topic, ()| {
        let (mut publisher, bytes) = (open(topic), payload::new(1, MIB));
        let (mut writer, mut rest) = (publisher.writer_with(SendOptions::new().no_wait()), &bytes[..]);
        let mut was_refused = false;
        while !rest.is_empty() {
            match writer.write(rest) {
                Ok(count) => rest = &rest[count..],
                Err(error) => {
                    assert_eq!(error.kind(), ErrorKind::WouldBlock);
                    if !std::mem::replace(&mut was_refused, true) {
                        say("refused");
                    }
                    std::thread::yield_now();
                }
            }
        }
        writer.finish().unwrap();
        linger()
    });
    child.expect("refused");
    assert_eq!(payload::check(&receive(&mut subscriber)), 1);
}
