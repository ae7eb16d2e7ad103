//! A subscriber's view of one publisher's arena: frames in, messages out.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::assembly::{Assembly, Verdict};
use super::attachment::{Attachment, Borrow, Loan};
use super::message::{Backing, Parcel, Source};
use super::{Fragments, SubscriberBuilder};
use crate::control::Message;
use crate::hint::unlikely;
use crate::log::{Corrupt, Frame, Kind, Memory, Part, Plain, Position, Reader, Step};
use crate::notify::{Pace, Trail, Want};
use crate::{Delivery, RecvError};

/// What an image has to give.
pub enum Look {
    /// A frame for `take`.
    Ready(Frame),
    Nothing,
    /// The next message is large, and too many are held.
    HeldUp,
    /// It skipped all that was there when it began, and there is more.
    Busy,
    /// It is read to its end.
    Finished,
}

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
    /// How much one publisher may deliver before the others get a turn.
    const QUANTUM: usize = 16 << 10;
    /// A publisher that is alone may deliver 16 frames like its next, up to this much. News waits meanwhile.
    const LONE_QUANTUM: usize = 128 << 10;
    const HELD_UP_LIMIT: Duration = Duration::from_secs(3);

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

    /// Opens the hot path, if it can. That serves plain messages that need no further thought.
    pub fn allow_plain(&mut self, is_alone: bool) {
        if self.has_predecessor || self.assembly.is_under_way() {
            return self.shut_plain();
        }
        let most = if is_alone { Self::LONE_QUANTUM } else { Self::QUANTUM };
        self.reader.allow(self.reader.next_len().saturating_mul(16).clamp(Self::QUANTUM, most));
    }

    pub fn shut_plain(&mut self) {
        self.reader.allow(0);
    }

    #[inline(always)]
    pub fn has_plain(&self) -> bool {
        self.reader.peek_plain().is_some()
    }

    #[inline(always)]
    pub fn is_plain_allowed(&self) -> bool {
        self.reader.allowance() > 0
    }

    #[inline(always)]
    pub fn is_late_in_its_turn(&self) -> bool {
        (1..Self::QUANTUM / 2).contains(&self.reader.allowance())
    }

    /// Whether the next frame is committed, whatever it is.
    #[inline(always)]
    pub fn has_committed(&self) -> bool {
        self.reader.has_committed()
    }

    /// Spins for about a microsecond, or until the next frame is committed. Returns whether it is.
    #[inline(always)]
    pub fn glance(&self) -> bool {
        const LOOKS: u32 = 64;
        for _ in 0..LOOKS {
            if self.has_committed() {
                return true;
            }
            std::hint::spin_loop();
        }
        false
    }

    /// The hot path. The parcel must not be read after the next call on this image.
    #[inline(always)]
    pub fn next_plain(&mut self) -> Option<Parcel> {
        self.reader.next_plain().map(|message| self.plain_parcel(message))
    }

    /// Like `next_plain` and `confirm`, in the case that needs least.
    #[inline(always)]
    pub fn next_of_two_bare(&mut self) -> Option<Parcel> {
        let parcel = self.reader.next_of_two_bare().map(|message| self.plain_parcel(message))?;
        self.attachment.mailbox.cursor.set_position(parcel.position);
        Some(parcel)
    }

    #[inline(always)]
    fn plain_parcel(&self, message: Plain) -> Parcel {
        let data = self.reader.term().address(message.payload_offset);
        // SAFETY: as in `parcel_in_log`.
        unsafe { Parcel::new(data, message.payload_len, self.reader.position(), message.tag, None) }
    }

    /// Hands `handler` up to `limit` messages of the hot path, and confirms them together, also
    /// if it panics. Gives their count.
    #[inline(always)]
    pub fn poll_plain(&mut self, limit: usize, handler: &mut impl FnMut(super::Message<'_>)) -> usize {
        struct ConfirmAtEnd<'a>(&'a mut Image);
        impl Drop for ConfirmAtEnd<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                self.0.confirm_unless_forked();
            }
        }
        let image = ConfirmAtEnd(self);
        let mut run = image.0.reader.run();
        while run.count() < limit
            && let Some((data, len, position, tag)) = run.next_plain()
        {
            // SAFETY: as in `parcel_in_log`.
            let parcel = unsafe { Parcel::new(data, len, position, tag, None) };
            handler(super::Message { parcel, source: &image.0.source });
        }
        run.count()
    }

    fn parcel_in_log(&self, frame: Frame, backing: Option<Box<Backing>>) -> Parcel {
        let data = self.reader.term().address(frame.payload_offset());
        // SAFETY: the reader checked that the frame lies in its pinned term, and it leaves that
        // term only in `look`. A `Message` borrows the subscriber, and so ends before that.
        unsafe {
            Parcel::new(data, frame.payload_len(), self.reader.position(), self.reader.term().tag(frame), backing)
        }
    }

    /// Tells the publisher that the last message was taken. The fence that waking it needs is
    /// spent only when no plain message follows.
    #[inline(always)]
    pub fn confirm(&self) {
        if self.has_plain() {
            self.attachment.mailbox.cursor.set_position(self.reader.position());
        } else {
            unlikely();
            self.report();
        }
    }

    /// Like `confirm`, after a caller's code has run. A forked child has no mailbox.
    #[inline(always)]
    pub fn confirm_unless_forked(&self) {
        if !self.attachment.epoch.is_inherited() {
            self.confirm();
        }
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

    /// Moves past all that is not to be delivered.
    pub fn look(&mut self, settings: &SubscriberBuilder) -> Result<Look, RecvError> {
        let (start, mut has_skipped) = (self.reader.progress(), false);
        let look = self.advance(settings, &mut has_skipped);
        // After the log, where padding follows each of them.
        self.miss_overtaken();
        if has_skipped {
            self.report();
        } else if self.reader.progress() != start {
            // Nobody waits for padding to be read, and a fence here would delay the next look.
            self.attachment.mailbox.cursor.set_position(self.reader.progress());
        }
        look
    }

    fn advance(&mut self, settings: &SubscriberBuilder, has_skipped: &mut bool) -> Result<Look, RecvError> {
        // Before the log is read, so that nothing can be committed after we find it empty.
        let is_writer_gone = self.attachment.departure.get().is_some();
        let mut horizon = None;
        loop {
            let frame = match self
                .reader
                .step(&self.attachment.mailbox.cursor, is_writer_gone)
                .map_err(|Corrupt| self.corrupt())?
            {
                Step::Frame(frame) => frame,
                Step::Entered => {
                    // The pin has moved, even if the position has not.
                    self.attachment.wake_publisher(Want::Room);
                    self.trail(self.attachment.attach.term_len.bytes(), |reader| {
                        reader.finished_terms_len() >= Trail::LEAD
                    });
                    continue;
                }
                Step::Lapped(count) => {
                    *has_skipped = true;
                    self.miss(count);
                    self.assembly.reset();
                    self.check_not_replaced()?;
                    continue;
                }
                Step::Nothing if is_writer_gone || self.has_successor && self.reader.is_at_end_of_arena() => {
                    return Ok(Look::Finished);
                }
                Step::Nothing => return Ok(Look::Nothing),
            };
            // A fast publisher must not keep us skipping for ever.
            let mut may_skip = |reader: &Reader| reader.position() < *horizon.get_or_insert_with(|| reader.horizon());
            let is_skippable = frame.format.part == Part::Whole
                || frame.format.part == Part::Last && settings.fragments != Fragments::Pieces;
            if settings.common.delivery == Delivery::Latest
                && is_skippable
                && may_skip(&self.reader)
                && self.reader.is_outdated(frame)
            {
                self.skip_outdated(frame);
                *has_skipped = true;
                continue;
            }
            let verdict =
                self.assembly.consider(settings.fragments, frame.format.part, self.parcel_in_log(frame, None).bytes());
            if verdict == Verdict::Deliver {
                return self.check_holds(frame, settings);
            }
            self.pass(frame);
            *has_skipped = true;
            match verdict {
                Verdict::TooLarge(max) => return Err(RecvError::MessageTooLarge { max }),
                _ if !may_skip(&self.reader) => return Ok(Look::Busy),
                _ => {}
            }
        }
    }

    /// Only on a lossless link, where that cannot cost a message.
    fn trail(&mut self, len: usize, is_writer_ahead: impl Fn(&Reader) -> bool) {
        if self.source.peer.delivery == Delivery::Lossless {
            self.trail.keep_behind(len, || is_writer_ahead(&self.reader));
        }
    }

    /// A replaced subscriber must not read on behind a gap.
    fn check_not_replaced(&self) -> Result<(), RecvError> {
        if self.attachment.mailbox.is_replaced() { Err(RecvError::Replaced) } else { Ok(()) }
    }

    fn corrupt(&self) -> RecvError {
        RecvError::Corrupt { pid: self.source.peer.pid }
    }

    fn pass(&mut self, frame: Frame) {
        self.reader.consume(frame);
        self.miss(frame.format.is_counted().into());
    }

    fn skip_outdated(&mut self, frame: Frame) {
        self.assembly.reset();
        let count = self.reader.skip_outdated_equals(frame);
        self.miss(count);
        if count == 0 {
            self.pass(frame);
            if frame.format.kind == Kind::Block {
                drop(Loan::take(&self.attachment, self.reader.position(), 0));
            }
        }
    }

    fn check_holds(&mut self, frame: Frame, settings: &SubscriberBuilder) -> Result<Look, RecvError> {
        if frame.format.kind != Kind::Block || self.attachment.holds_left() > 0 {
            self.held_up_since = None;
            return Ok(Look::Ready(frame));
        }
        if self.held_up_since.get_or_insert_with(Instant::now).elapsed() < Self::HELD_UP_LIMIT {
            return Ok(Look::HeldUp);
        }
        self.held_up_since = None;
        Err(RecvError::TooManyHeld { max_held: settings.max_held })
    }

    /// Takes the frame that `look` gave. There is no message if its block was revoked.
    pub fn take(&mut self, frame: Frame, settings: &SubscriberBuilder) -> Result<Option<Parcel>, RecvError> {
        if frame.format.kind == Kind::Block {
            self.take_block(frame)
        } else {
            Ok(Some(self.take_inline(frame, settings)))
        }
    }

    fn take_inline(&mut self, frame: Frame, settings: &SubscriberBuilder) -> Parcel {
        self.reader.consume(frame);
        let watch = || Box::new(Backing::Watched { _borrow: Borrow::new(&self.attachment, self.reader.position()) });
        let mut parcel = self.parcel_in_log(frame, settings.max_hold_time.is_some().then(watch));
        match self.assembly.deliver(settings.fragments, frame.format.part, parcel.bytes()) {
            Some(whole) => parcel.own(whole),
            None => parcel.part = frame.format.part,
        }
        parcel
    }

    fn take_block(&mut self, frame: Frame) -> Result<Option<Parcel>, RecvError> {
        let (offset, len) = self.reader.term().block(frame);
        let range = (|| Some(usize::try_from(offset).ok()?..usize::try_from(offset.checked_add(len)?).ok()?))();
        let data = range.and_then(|range| self.attachment.arena.locate(range)).ok_or_else(|| self.corrupt())?;
        self.reader.consume(frame);
        let Some(loan) = Loan::take(&self.attachment, self.reader.position(), len as usize) else {
            self.miss(1);
            self.report();
            return self.check_not_replaced().map(|()| None);
        };
        // The queue has room now.
        self.attachment.wake_publisher(Want::Room);
        self.trail(len as usize, |reader| reader.may_have_ahead(Trail::LEAD.saturating_sub(len as usize)));
        let (tag, backing) = (self.reader.term().tag(frame), Some(Box::new(Backing::Block(loan))));
        // SAFETY: the range is readable, the loan keeps the arena mapped, and the publisher does
        // not reuse a block that is taken.
        Ok(Some(unsafe { Parcel::new(data, len as usize, self.reader.position(), tag, backing) }))
    }
}
