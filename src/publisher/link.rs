//! One subscriber's link to one arena.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::store::{Block, Store};
use crate::control::{Address, Attach, Channel, Message, Patience, Seat, TopicDir, send};
use crate::heap::Offers;
use crate::log::{Join, Position, Writer};
use crate::mailbox::SharedMailbox;
use crate::notify::Streaming;
use crate::os::{self, ConnectError, Signal};
use crate::{Delivery, Peer};

/// The part of a link that a commit needs, and reaches without the mutex.
#[derive(Debug)]
pub struct Line {
    pub mailbox: SharedMailbox,
    signal: Signal,
}

impl Line {
    /// Wakes the subscriber if it sleeps, and returns whether it did.
    #[inline]
    pub fn wake(&self) -> bool {
        let was_asleep = self.mailbox.sleep.get_up();
        if was_asleep {
            self.signal.raise();
        }
        was_asleep
    }
}

/// Whatever its standing, a link keeps its pin and its taken blocks until its connection ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// The subscriber's newest link.
    Current,
    /// The subscriber has a link to a newer arena, and reads this one to its end.
    Superseded,
    /// The subscriber closed, or was replaced. It gets no offers and holds nobody back.
    Dismissed,
}

/// Where a link's arena ended.
#[derive(Clone, Copy, Debug)]
pub struct ArenaEnd {
    pub position: Position,
    pub messages: u64,
}

pub struct Link {
    pub address: Address,
    /// With the link's delivery.
    pub peer: Peer,
    pub line: Arc<Line>,
    pub channel: Channel,
    pub offers: Offers,
    pub join: Join,
    /// Where the subscriber's first link began.
    pub joined_at: Position,
    pub arena_serial: u64,
    pub arena_end: Option<ArenaEnd>,
    is_renewal: bool,
    pub standing: Standing,
    /// Since when the subscriber has held the publisher back without moving, and where.
    pub blocking_since: Option<(Duration, Position)>,
    /// While the link is demoted: the position that the subscriber has to reach.
    pub catch_up_to: Option<Position>,
}

/// What it takes to make a link.
pub struct Offerer<'a> {
    pub publisher: &'a Peer,
    pub dir: &'a TopicDir,
    pub seat: &'a Seat,
    pub patience: Patience,
    pub may_demote: bool,
    pub store: &'a Store,
    pub writer: &'a Writer,
    pub streaming: &'a Streaming,
    pub lines: &'a ArcSwap<Vec<Arc<Line>>>,
}

impl Link {
    /// Hands the arena over without waiting for an answer. `last` is the subscriber's link to an earlier
    /// arena. Also gives the count of messages before the join.
    pub fn attach(from: &Offerer<'_>, address: &Address, last: Option<&Self>) -> Result<(Self, u64), ConnectError> {
        let (before, catch_up_to) = (last.and_then(|last| last.arena_end), last.and_then(|last| last.catch_up_to));
        // All that can fail comes first, since a connection takes a place in the backlog for good.
        let (segment, mailbox) = SharedMailbox::create()?;
        let line = Arc::new(Line { mailbox, signal: Signal::new()? });
        let connection = from.seat.watch(Arc::new(from.dir.connect(address)?))?;

        from.streaming.admit(&line.mailbox.sleep);
        // Commits must look at the line from before the subscriber can lie down on it.
        from.lines.store(Arc::new(from.lines.load().iter().chain([&line]).cloned().collect()));
        let delivery = address.peer.delivery.with_publisher(from.publisher.delivery);
        if delivery != Delivery::Lossless || from.may_demote {
            from.writer.allow_overtaking();
        }
        let (join, sent) = from.store.terms.join(from.writer, &line.mailbox.cursor);
        let attach = Box::new(Attach {
            publisher: Peer { delivery, ..from.publisher.clone() },
            mode: from.writer.mode(),
            term_len: from.writer.term_len(),
            arena_len: from.store.arena.view.len(),
            join,
            missed: before.map_or(0, |end| sent.messages.saturating_sub(end.messages)),
            is_demoted: catch_up_to.is_some(),
            made_at: os::uptime().as_nanos() as u64,
        });
        let message = if before.is_some() { Message::Reattach(attach) } else { Message::AttachAck(attach) };
        send(&connection, &message, &[from.store.arena.lend(), segment.lend(), line.signal.lend()])?;
        let link = Self {
            address: address.clone(),
            peer: Peer { delivery, ..address.peer.clone() },
            line,
            channel: Channel::new(connection, from.patience),
            offers: Offers::default(),
            join,
            joined_at: last.map_or(join.position(from.writer.term_len()), |last| last.joined_at),
            arena_serial: from.store.arena.serial,
            arena_end: None,
            is_renewal: before.is_some(),
            standing: Standing::Current,
            blocking_since: None,
            catch_up_to,
        };
        Ok((link, sent.messages))
    }

    /// Whether the publisher must wait for this subscriber.
    pub fn is_lossless(&self) -> bool {
        self.peer.delivery == Delivery::Lossless && self.standing != Standing::Dismissed && self.catch_up_to.is_none()
    }

    pub fn is_unanswered_renewal(&self) -> bool {
        self.is_renewal && !self.line.mailbox.has_begun()
    }

    pub fn position(&self) -> Position {
        self.line.mailbox.cursor.position()
    }

    /// Whether a message before `target` is still to be taken.
    pub fn has_unread(&self, store: &Store, target: Position) -> bool {
        match self.arena_end {
            Some(end) => self.position() < end.position.min(target),
            None => store.terms.has_frames(self.position(), target),
        }
    }

    /// Frees what the subscriber has released.
    pub fn collect(&mut self, store: &mut Store) {
        self.offers.collect(&self.line.mailbox.slots, |extent| store.release(self.arena_serial, extent));
    }

    /// Revokes the oldest offers until at most `keep` are queued.
    pub fn trim(&mut self, store: &mut Store, keep: usize) {
        self.offers.trim(&self.line.mailbox.slots, keep, |extent| store.release(self.arena_serial, extent));
    }

    pub fn revoke_until(&mut self, store: &mut Store, end: Position) {
        self.offers.revoke_until(&self.line.mailbox.slots, end, |extent| store.release(self.arena_serial, extent));
    }

    /// Offers the block of the message at `position`. On a lossy link the oldest makes way.
    pub fn offer(&mut self, store: &mut Store, block: &Block, position: Position, queue_depth: usize, now: Instant) {
        if !self.is_lossless() {
            self.collect(store);
            self.trim(store, queue_depth - 1);
        }
        if self.offers.offer(&self.line.mailbox.slots, position, block.extent, now) && store.owns(block) {
            store.heap.retain(block.extent);
        }
    }
}
