//! A subscriber's view of one publisher's arena: frames in, messages out.

mod look;
mod plain;

use std::sync::Arc;
use std::time::{Duration, Instant};

pub use look::Look;

use super::assembly::Assembly;
use super::attachment::Attachment;
use super::message::{Backing, Parcel, Source};
use crate::control::Message;
use crate::log::{Corrupt, Memory, Plain, Position, Reader};
use crate::notify::{Pace, Trail, Want};

pub struct Image {
    reader: Reader,
    pub attachment: Arc<Attachment>,
    pub source: Source,
    /// Messages received or missed that this reader does not count: those of earlier arenas, those
    /// between them, and those that were overtaken.
    passed_before: u64,
    /// How many of the last kind are counted so far.
    overtaken: u64,
    assembly: Assembly,
    /// While set, this image is read up to there before any that came later.
    pub owed_until: Option<Position>,
    pub has_predecessor: bool,
    pub has_successor: bool,
    held_up_since: Option<Instant>,
    pace: Pace,
    trail: Trail,
}

impl Image {
    pub fn new(attachment: Arc<Attachment>) -> Result<Self, Corrupt> {
        let attach = &attachment.attach;
        Ok(Self {
            reader: Reader::new(
                &(attachment.arena.clone() as Arc<dyn Memory>),
                attach.term_len,
                attach.mode,
                attach.join,
            )?,
            source: Source { peer: attach.publisher.clone(), missed: attach.missed },
            passed_before: attach.missed,
            overtaken: 0,
            attachment,
            assembly: Assembly::default(),
            owed_until: None,
            has_predecessor: false,
            has_successor: false,
            held_up_since: None,
            pace: Pace::default(),
            trail: Trail::default(),
        })
    }

    /// Carries on where the same publisher's last arena ended.
    pub fn succeed(&mut self, before: Self) {
        self.has_predecessor = false;
        self.passed_before = self.passed_before.wrapping_add(before.passed());
        self.miss(before.source.missed);
        // With a gap between the arenas, fragments may be missing.
        if self.attachment.attach.join.offset == 0
            && before.attachment.arena.metadata().end() == Some(self.attachment.attach.join.term)
        {
            self.assembly = before.assembly;
        }
        self.report();
    }

    fn passed(&self) -> u64 {
        self.passed_before.wrapping_add(self.reader.passed())
    }

    pub fn received(&self) -> u64 {
        self.passed().wrapping_sub(self.source.missed)
    }

    pub fn missed(&self) -> u64 {
        self.source.missed.wrapping_add(self.newly_overtaken())
    }

    fn newly_overtaken(&self) -> u64 {
        self.attachment.mailbox.overtaken().wrapping_sub(self.overtaken)
    }

    fn miss_overtaken(&mut self) {
        let count = self.newly_overtaken();
        self.overtaken = self.overtaken.wrapping_add(count);
        self.passed_before = self.passed_before.wrapping_add(count);
        self.miss(count);
    }

    fn miss(&mut self, count: u64) {
        self.source.missed = self.source.missed.wrapping_add(count);
    }

    /// Notes that all that is committed now comes before any newer publisher's messages.
    pub fn owe_what_is_there(&mut self) {
        // A dead writer's commits may lie behind gaps.
        let is_writer_gone = self.attachment.departure.get().is_some();
        self.owed_until = Some(if is_writer_gone { self.reader.horizon() } else { self.reader.tail() });
    }

    pub fn is_owing(&self) -> bool {
        self.owed_until.is_some_and(|end| self.reader.progress() < end)
    }

    #[inline(always)]
    fn parcel(&self, message: Plain, backing: Option<Box<Backing>>) -> Parcel {
        let data = self.reader.term().address(message.payload_offset);
        // SAFETY: the reader checked that the frame lies in its pinned term, and it leaves that
        // term only in `look`. A `Message` borrows the subscriber, and so ends before that.
        unsafe { Parcel::new(data, message.payload_len, self.reader.position(), message.tag, backing) }
    }

    /// To be called when the reader has caught up. Gives the time for which it should look no more.
    #[inline]
    pub fn caught_up(&mut self) -> Option<Duration> {
        self.pace.caught_up(self.reader.passed(), self.reader.position().get())
    }

    #[inline(never)]
    pub fn report(&self) {
        self.attachment.mailbox.cursor.set_position(self.reader.progress());
        self.attachment.mailbox.report(self.received(), self.source.missed);
        self.attachment.wake_publisher(Want::Reading);
    }

    /// True only if `look` would find nothing. Cheap enough to spin on.
    #[inline(always)]
    pub fn is_surely_idle(&self) -> bool {
        self.reader.is_surely_idle()
    }

    /// Asks the publisher for a wake-up. The flag stays up until the publisher lowers it.
    pub fn lie_down(&self) {
        if self.attachment.mailbox.sleep.lie_down() {
            self.attachment.tell(&Message::Sleeping);
        }
    }
}
