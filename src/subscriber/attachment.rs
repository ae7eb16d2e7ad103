//! A link to one arena, as the reader, the conductor and held messages share it.

#![forbid(unsafe_code)]

use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use crate::Departure;
use crate::arena::{Arena, heap_start};
use crate::control::{Attach, Message, send};
use crate::heap::Taken;
use crate::log::{Memory, Position, Slot, Term};
use crate::mailbox::SharedMailbox;
use crate::notify::{Doorbell, Want};
use crate::os::{Connection, Epoch, Handle};

/// The publisher keeps our pin and our blocks until the connection closes, which is when the last
/// of these is dropped.
pub struct Attachment {
    pub attach: Attach,
    pub arena: Arc<Arena>,
    pub mailbox: SharedMailbox,
    /// Set, with release ordering, once the publisher writes no more.
    pub departure: OnceLock<Departure>,
    /// Relaxed, like `borrowed`: it is only a report, and advice.
    pub is_demoted: AtomicBool,
    /// The position of the small message that is borrowed, or zero. Kept for `max_hold_time` only.
    pub borrowed: AtomicU64,
    /// Blocks that are taken, in any of this publisher's arenas. Relaxed: the doorbell orders a
    /// release before the look that it causes.
    held: Arc<AtomicUsize>,
    /// The bytes of those in this arena. Relaxed: it is only advice.
    held_len: AtomicUsize,
    /// The publisher waits, and could not be told of our progress. Relaxed: it publishes nothing.
    is_progress_untold: AtomicBool,
    max_held: usize,
    connection: Arc<Connection>,
    doorbell: Arc<Doorbell>,
    pub epoch: Epoch,
}

impl Attachment {
    /// `ErrorKind::InvalidData` means that the publisher sent nonsense. Other errors may pass.
    pub fn new(
        attach: Attach,
        handles: [&Handle; 2],
        connection: Arc<Connection>,
        doorbell: Arc<Doorbell>,
        max_held: usize,
        predecessor: Option<&Self>,
    ) -> io::Result<Self> {
        Ok(Self {
            arena: Arc::new(Arena::open(handles[0], attach.arena_len)?),
            mailbox: SharedMailbox::open(handles[1])?,
            is_demoted: AtomicBool::new(attach.is_demoted),
            attach,
            departure: OnceLock::new(),
            borrowed: AtomicU64::new(0),
            held: predecessor.map(|earlier| earlier.held.clone()).unwrap_or_default(),
            held_len: AtomicUsize::new(0),
            is_progress_untold: AtomicBool::new(false),
            max_held,
            connection,
            doorbell,
            epoch: Epoch::now(),
        })
    }

    /// A failure means that the publisher has gone, which the conductor finds out.
    pub fn tell(&self, message: &Message) {
        let _ = send(&self.connection, message, &[]);
    }

    /// To be called after progress was stored in the mailbox.
    #[inline]
    pub fn wake_publisher(&self, done: Want) {
        if self.mailbox.want.answer(done) {
            self.tell_progress();
        }
    }

    fn tell_progress(&self) {
        if send(&self.connection, &Message::Progress, &[]).is_err() {
            self.is_progress_untold.store(true, Ordering::Relaxed);
        }
    }

    /// Repeats a wake-up for which the kernel had no memory.
    pub fn retell_progress(&self) {
        if self.is_progress_untold.swap(false, Ordering::Relaxed) {
            self.tell_progress();
        }
    }

    /// How many more blocks may be taken.
    pub fn holds_left(&self) -> usize {
        self.max_held.saturating_sub(self.held.load(Ordering::Relaxed))
    }

    /// What lies at the reader's position, for a thread other than the reader. It has no pin of
    /// its own, so this is only a hint.
    pub fn peek(&self) -> (Position, Slot) {
        let (memory, term_len) = (self.arena.clone() as Arc<dyn Memory>, self.attach.term_len);
        let position = self.mailbox.cursor.position();
        let term =
            memory.metadata().buffer_of(term_len.term_of(position)).and_then(|at| Term::at(&memory, at, term_len));
        (position, term.map_or(Slot::Garbage, |term| term.slot(term_len.offset_of(position))))
    }
}

/// A block that was taken. Dropping it releases the block.
pub struct Loan {
    attachment: Arc<Attachment>,
    taken: Taken,
    len: usize,
}

impl Loan {
    pub fn take(attachment: &Arc<Attachment>, message: Position, len: usize) -> Option<Self> {
        let taken = attachment.mailbox.slots.take(message)?;
        attachment.held.fetch_add(1, Ordering::Relaxed);
        attachment.held_len.fetch_add(len, Ordering::Relaxed);
        Some(Self { attachment: attachment.clone(), taken, len })
    }

    pub fn holds_left(&self) -> usize {
        self.attachment.holds_left()
    }

    pub fn is_crowding(&self) -> bool {
        let Attachment { attach, held_len, .. } = &*self.attachment;
        let heap_len = attach.arena_len.saturating_sub(heap_start(attach.term_len));
        self.holds_left() == 0 || held_len.load(Ordering::Relaxed) > heap_len / 5 * 2
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let attachment = &self.attachment;
        if attachment.epoch.is_inherited() {
            return;
        }
        attachment.held_len.fetch_sub(self.len, Ordering::Relaxed);
        attachment.mailbox.slots.release(&self.taken);
        attachment.wake_publisher(Want::Room);
        if attachment.held.fetch_sub(1, Ordering::Relaxed) >= attachment.max_held {
            attachment.doorbell.ring();
        }
    }
}

/// Tells the watchdog that a small message is borrowed, for as long as it lives.
pub struct Borrow(Arc<Attachment>, Position);

impl Borrow {
    pub fn new(attachment: &Arc<Attachment>, message: Position) -> Self {
        attachment.borrowed.store(message.get(), Ordering::Relaxed);
        Self(attachment.clone(), message)
    }
}

impl Drop for Borrow {
    fn drop(&mut self) {
        // In `message = subscriber.recv()?`, the next one is borrowed before this one is dropped.
        let _ = self.0.borrowed.compare_exchange(self.1.get(), 0, Ordering::Relaxed, Ordering::Relaxed);
    }
}
