//! All that takes thought: padding, laps, skipping, fragments and blocks.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Image;
use crate::log::{Corrupt, Frame, Kind, Part, Plain, Reader, Step, TERM_COUNT};
use crate::notify::{Trail, Want};
use crate::subscriber::assembly::Verdict;
use crate::subscriber::attachment::{Borrow, Loan};
use crate::subscriber::message::{Backing, Parcel};
use crate::{Delivery, Fragments, RecvError, SubscriberBuilder};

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

impl Image {
    const HELD_UP_LIMIT: Duration = Duration::from_secs(3);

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
                    self.trail_in_log();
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

    fn trail_in_log(&mut self) {
        let term_len = self.attachment.attach.term_len.bytes();
        if (TERM_COUNT - 1) * term_len >= Trail::LEAD {
            self.trail(term_len, |reader| reader.finished_terms_len() >= Trail::LEAD);
        }
    }

    /// Only on a lossless link, where that cannot cost a message.
    fn trail(&mut self, len: usize, is_writer_ahead: impl Fn(&Reader) -> bool) {
        if self.source.peer.delivery == Delivery::Lossless && !self.attachment.is_demoted.load(Ordering::Relaxed) {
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

    fn parcel_in_log(&self, frame: Frame, backing: Option<Box<Backing>>) -> Parcel {
        let (payload_offset, payload_len) = (frame.payload_offset(), frame.payload_len());
        self.parcel(
            Plain { payload_offset, payload_len, tag: self.reader.term().tag(frame), end: frame.end() },
            backing,
        )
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
