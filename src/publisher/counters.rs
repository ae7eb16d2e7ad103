//! What a stream is doing. All of it is worked out when asked for, and costs a send nothing.

#![forbid(unsafe_code)]

use std::time::Duration;

use super::books::Books;
use super::link::Link;
use super::shared::Shared;
use crate::log::{Overtaken, Totals};
use crate::{Delivery, Peer, Position};

/// A publisher's counters at one moment.
///
/// ```
/// let _subscriber = tercet::Subscriber::open("counted")?;
/// let mut publisher = tercet::Publisher::open("counted")?;
/// publisher.send(b"hello")?;
/// let counters = publisher.counters()?;
/// assert_eq!((counters.messages, counters.bytes), (1, 5));
/// assert_eq!(counters.subscribers[0].lag, counters.position.get());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PublisherCounters {
    /// Where the next message starts.
    pub position: Position,
    /// Where the publisher has to wait for its slowest lossless subscriber, if it has one.
    pub limit: Option<Position>,
    /// Messages sent.
    pub messages: u64,
    /// The bytes of their payloads.
    pub bytes: u64,
    /// Messages that were sent while there was no subscriber.
    pub dropped: u64,
    /// Calls that found a lossless subscriber too far behind.
    pub back_pressured: u64,
    /// Bytes of the heap in use.
    pub heap_used: u64,
    /// The size of the heap, and so of the largest message.
    pub heap_len: u64,
    /// How often the publisher has moved to a new arena.
    pub renewals: u64,
    /// One entry for each subscriber.
    pub subscribers: Vec<LinkCounters>,
}

/// How one subscriber is getting on. See [`PublisherCounters`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct LinkCounters {
    /// The subscriber. A link that is demoted shows as lossy.
    pub peer: Peer,
    /// The position of the last message that it took.
    pub position: Position,
    /// The bytes of log that it has yet to read.
    pub lag: u64,
    /// Messages that it received from this publisher. A busy one reports every 16 to 128 KiB.
    pub received: u64,
    /// Messages of this publisher that it knows to have missed.
    pub missed: u64,
    /// Large messages that wait for it.
    pub queued_blocks: u64,
    /// Large messages that it has taken and not released.
    pub held_blocks: u64,
    /// How long ago the oldest of those was sent.
    pub held_for: Option<Duration>,
    /// How long it has held the publisher back without moving.
    pub blocking_for: Option<Duration>,
}

impl Books {
    pub fn limit(&self) -> Option<Position> {
        let lossless = self.links.iter().filter(|link| link.is_lossless() && link.arena_end.is_none());
        lossless.map(|link| self.store.terms.limit_for(&link.line.mailbox.cursor)).min()
    }

    /// Counts a message as sent, and as missed by those who joined before its claim.
    pub fn count_overtaken(&mut self, shared: &Shared, Overtaken(position): Overtaken, len: usize) -> Position {
        self.overtaken = self.overtaken + Totals { messages: 1, bytes: len as u64 };
        let due = self.current_links().filter(|link| link.joined_at < position);
        self.dropped += u64::from(due.inspect(|link| link.line.mailbox.count_overtaken()).count() == 0);
        self.store.terms.interrupt_readers(&shared.writer);
        position
    }

    /// All that went through the log, by how each claim has ended.
    pub fn logged(&self, shared: &Shared) -> Totals {
        self.store.terms.totals(&shared.writer) + self.correction()
    }

    pub fn correction(&self) -> Totals {
        let arenas = self.draining.iter().chain([&self.store.terms]);
        arenas.fold(self.drained_correction, |sum, terms| sum + terms.correction())
    }

    /// What was sent since the last subscriber left, unless another has come.
    pub fn sent_alone(&self, logged: u64) -> u64 {
        self.alone_since.map_or(0, |since| logged.saturating_sub(since))
    }

    pub fn counters(&mut self, shared: &Shared) -> PublisherCounters {
        self.collect();
        let (position, sent) = (self.store.terms.tail(&shared.writer), self.logged(shared));
        let all = sent + self.overtaken;
        PublisherCounters {
            position,
            limit: self.limit(),
            messages: all.messages,
            bytes: all.bytes,
            dropped: self.dropped + self.sent_alone(sent.messages),
            back_pressured: self.back_pressured,
            heap_used: self.store.heap.used() as u64,
            heap_len: self.store.heap.capacity() as u64,
            renewals: self.store.arena.serial,
            subscribers: self.current_links().map(|link| self.link_counters(link, position)).collect(),
        }
    }

    fn link_counters(&self, link: &Link, tail: Position) -> LinkCounters {
        let (mailbox, position) = (&link.line.mailbox, link.position());
        let delivery = if link.catch_up_to.is_some() { Delivery::Lossy } else { link.peer.delivery };
        let blocking = link.blocking_since.filter(|(_, at)| *at == position);
        LinkCounters {
            peer: Peer { delivery, ..link.peer.clone() },
            position,
            lag: tail.get().saturating_sub(position.get()),
            received: mailbox.received(),
            missed: mailbox.missed(),
            queued_blocks: link.offers.queued() as u64,
            held_blocks: link.offers.held().count() as u64,
            held_for: link.offers.held().min().map(|sent| sent.elapsed()),
            blocking_for: blocking.map(|(since, _)| self.schedule.now().saturating_sub(since)),
        }
    }
}
