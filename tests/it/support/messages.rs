//! Common steps of sending and receiving, and the lengths at a short log's edges.

use tercet::{Message, Position, Publisher, RecvError, SendError, Subscriber};

use super::{KIB, MIB, PATIENCE, payload, wait_until};

/// The shortest term, so that a test comes to the log's edges soon.
pub const TERM: usize = 64 * KIB;
/// The longest message that goes into such a log.
pub const INLINE: usize = TERM / 8;
/// With such terms, a publisher moves to a new arena here.
pub const MAX_POSITION: u64 = (TERM as u64) << 32;
/// Lengths at the edges of words, of the log and of the heap.
pub const LENS: [usize; 10] = [0, 1, 7, 8, 9, 100, INLINE - 1, INLINE, INLINE + 1, MIB + 3];

/// Runs `$body` with a `ConcurrentPublisher` or a `Publisher`, which share no trait.
macro_rules! with_publisher {
    ($is_concurrent:expr, $builder:expr, |$publisher:ident| $body:expr) => {
        if $is_concurrent {
            let $publisher = &$builder.open_concurrent().unwrap();
            $body
        } else {
            let $publisher = &mut $builder.open().unwrap();
            $body
        }
    };
}
pub(crate) use with_publisher;

#[track_caller]
pub fn receive(subscriber: &mut Subscriber) -> Message<'_> {
    subscriber.recv_timeout(PATIENCE).unwrap()
}

#[track_caller]
pub fn assert_drained(subscriber: &mut Subscriber) {
    assert_eq!(subscriber.try_recv().err(), Some(RecvError::Empty));
}

/// Reads on to the end of each publisher that has linked. No message and no error may come first.
#[track_caller]
pub fn wait_until_departed(subscriber: &mut Subscriber) {
    wait_until("the publisher's end", || {
        assert_drained(subscriber);
        subscriber.publishers().is_empty()
    });
}

/// Sends a small and a large message, and checks that they arrive.
#[track_caller]
pub fn pass_messages(publisher: &mut Publisher, subscriber: &mut Subscriber) {
    for len in [100, MIB / 4] {
        publisher.send_timeout(&payload::new(7, len), PATIENCE).unwrap();
        let message = subscriber.recv_timeout(PATIENCE).unwrap();
        assert_eq!((payload::check(&message), message.len()), (7, len));
    }
}

/// Sends until a subscriber that does not read holds the publisher back, and gives the count.
#[track_caller]
pub fn send_until_back_pressured(len: usize, mut try_send: impl FnMut(&[u8]) -> Result<Position, SendError>) -> u64 {
    let refusal = (0..100_000).find_map(|sequence| match try_send(&payload::new(sequence, len)) {
        Ok(_) => None,
        Err(error) => Some((sequence, error)),
    });
    let (sent, error) = refusal.expect("nothing holds the publisher back");
    assert_eq!(error, SendError::BackPressured);
    sent
}
