//! Reading a log that another process writes. Nothing in it is believed without a check.

use std::sync::Arc;

use super::frame::{Format, Frame, Kind, Slot, WORD, align};
use super::layout::{Cursor, Metadata};
use super::plain::{Plain, Run, Stretch};
use super::position::{Position, TermId, TermLen};
use super::term::{Memory, Term};
use super::writer::Mode;
use crate::sync::{Ordering, fence};

/// Where a reader starts. The publisher has pinned this term for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Join {
    pub term: TermId,
    pub buffer_offset: usize,
    /// The term's length, if the term was full already.
    pub offset: usize,
}

impl Join {
    pub fn position(self, term_len: TermLen) -> Position {
        term_len.start_of(self.term).plus(self.offset)
    }
}

/// The log holds something that no publisher writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Corrupt;

/// What a reader came to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// A frame other than padding. It is next until it is consumed.
    Frame(Frame),
    /// The next term, and so the publisher may have room again.
    Entered,
    /// The oldest term, since those before it were reused, with this many messages.
    Lapped(u64),
    /// The end of what is committed.
    Nothing,
}

pub struct Reader {
    term: Term,
    /// A whole word, at most the term's capacity.
    offset: usize,
    /// `next_plain` gives frames that end by here. At most the capacity; zero turns it off.
    limit: usize,
    start: Position,
    /// Messages since the join, read or lapped.
    passed: u64,
    id: TermId,
    /// The term is read to its end, and may no longer be pinned.
    is_between_terms: bool,
    term_len: TermLen,
    mode: Mode,
}

impl Reader {
    pub fn new(memory: &Arc<dyn Memory>, term_len: TermLen, mode: Mode, join: Join) -> Result<Self, Corrupt> {
        let term = Term::at(memory, join.buffer_offset, term_len).ok_or(Corrupt)?;
        if join.offset > term_len.bytes() || !join.offset.is_multiple_of(WORD) {
            return Err(Corrupt);
        }
        let (offset, is_between_terms) = (join.offset.min(term_len.capacity()), join.offset == term_len.bytes());
        let start = term_len.start_of(join.term);
        Ok(Self { term, offset, limit: 0, start, passed: 0, id: join.term, is_between_terms, term_len, mode })
    }

    #[inline(always)]
    pub fn term(&self) -> &Term {
        &self.term
    }

    fn metadata(&self) -> &Metadata {
        self.term.memory().metadata()
    }

    #[inline(always)]
    pub fn position(&self) -> Position {
        self.start.plus(self.offset)
    }

    /// Like `position`, but past the padding of a term that was read to its end.
    pub fn progress(&self) -> Position {
        self.start.plus(if self.is_between_terms { self.term_len.bytes() } else { self.offset })
    }

    #[inline(always)]
    pub fn passed(&self) -> u64 {
        self.passed
    }

    /// A position past all that is committed now.
    pub fn horizon(&self) -> Position {
        self.term_len.start_of(self.metadata().newest().next())
    }

    /// The bytes of the terms that the writer has left, from ours on.
    pub fn finished_terms_len(&self) -> usize {
        (self.metadata().newest().0.saturating_sub(self.id.0) as usize).saturating_mul(self.term_len.bytes())
    }

    /// False only if the frames that can be read now are few, and carry fewer than `bytes`.
    pub fn may_have_ahead(&self, mut bytes: usize) -> bool {
        const FEW: usize = 32;
        let mut offset = self.offset;
        for _ in 0..FEW {
            match self.term.slot(offset) {
                _ if bytes == 0 => break,
                Slot::Committed(frame) => {
                    let len =
                        if frame.format.kind == Kind::Block { self.term.block(frame).1 as usize } else { frame.len };
                    (bytes, offset) = (bytes.saturating_sub(len), frame.end());
                }
                slot => return slot == Slot::Garbage,
            }
        }
        true
    }

    /// Where what is committed now ends. Unlike `horizon`, it takes a walk through the newest term.
    pub fn tail(&self) -> Position {
        let newest = self.metadata().newest();
        let offset = if newest == self.id {
            Some(self.term.tail_from(self.offset, self.mode))
        } else {
            self.unpinned_term(newest).map(|term| term.tail_from(0, self.mode))
        };
        // The walk means nothing if its buffer was reused meanwhile.
        let offset = offset.filter(|_| self.metadata().oldest() <= newest);
        offset.map_or_else(|| self.horizon(), |offset| self.term_len.start_of(newest).plus(offset))
    }

    /// A live term, whose buffer may be reused at any time.
    fn unpinned_term(&self, id: TermId) -> Option<Term> {
        Term::at(self.term.memory(), self.metadata().buffer_of(id)?, self.term_len)
    }

    /// Whether the publisher has moved to a new arena, and all of this one is read.
    pub fn is_at_end_of_arena(&self) -> bool {
        self.is_between_terms && self.metadata().end().is_some_and(|end| self.id.next() >= end)
    }

    /// Lets `next_plain` read up to `bytes` further, within this term.
    pub fn allow(&mut self, bytes: usize) {
        let is_allowed = bytes > 0 && !self.is_between_terms;
        self.limit = if is_allowed { (self.offset + align(bytes)).min(self.term_len.capacity()) } else { 0 };
    }

    #[inline(always)]
    fn stretch(&self) -> Stretch<'_> {
        // SAFETY: both are whole words and at most the capacity, which is one word short of the term.
        unsafe { Stretch::new(self.term.words(), self.offset, self.limit) }
    }

    #[inline(always)]
    fn header(&self) -> u64 {
        self.stretch().header()
    }

    /// The next message, if it is whole, in the log and within the allowance. This is the hot path.
    #[inline(always)]
    pub fn peek_plain(&self) -> Option<Plain> {
        let stretch = self.stretch();
        stretch.message(stretch.header())
    }

    /// Like `next_plain` many times over.
    #[inline(always)]
    pub fn run(&mut self) -> Run<'_> {
        // SAFETY: as in `stretch`, which would borrow all of `self`.
        let stretch = unsafe { Stretch::new(self.term.words(), self.offset, self.limit) };
        Run::new(stretch, self.start, (&mut self.offset, &mut self.passed))
    }

    /// Consumes what `peek_plain` gives.
    #[inline(always)]
    pub fn next_plain(&mut self) -> Option<Plain> {
        self.peek_plain().map(|message| self.pass(message))
    }

    /// Like `next_plain`, if the next two frames have no flags.
    #[inline(always)]
    pub fn next_of_two_bare(&mut self) -> Option<Plain> {
        self.stretch().first_of_two_bare().map(|message| self.pass(message))
    }

    #[inline(always)]
    fn pass(&mut self, message: Plain) -> Plain {
        self.offset = message.end;
        self.passed = self.passed.wrapping_add(1);
        message
    }

    #[inline(always)]
    pub fn allowance(&self) -> usize {
        self.limit.saturating_sub(self.offset)
    }

    /// The length of the next frame if it is committed, and otherwise zero. It is not checked.
    pub fn next_len(&self) -> usize {
        (self.header() as i32).max(0) as usize
    }

    /// Whether the next header has a positive length.
    #[inline(always)]
    pub fn has_committed(&self) -> bool {
        self.header() as i32 > 0
    }

    /// True only if `step` would find nothing in a live publisher's log. Cheap enough to spin on.
    #[inline(always)]
    pub fn is_surely_idle(&self) -> bool {
        self.header() == 0 && !self.is_between_terms
    }

    /// Moves past padding to whatever is next. `is_writer_gone` must have been learnt with
    /// acquire ordering: then open claims will never close, and what is behind them is delivered.
    pub fn step(&mut self, cursor: &Cursor, is_writer_gone: bool) -> Result<Step, Corrupt> {
        self.limit = 0;
        while !self.is_between_terms {
            let end = match self.term.slot(self.offset) {
                Slot::Committed(frame) if frame.format.kind == Kind::Padding => frame.end(),
                Slot::Committed(frame) => return Ok(Step::Frame(frame)),
                Slot::Garbage => return Err(Corrupt),
                // What lies behind an exclusive writer's open frame is old.
                _ if self.mode == Mode::Exclusive => return Ok(Step::Nothing),
                Slot::Open { end } if is_writer_gone => end,
                Slot::Empty if is_writer_gone => self.offset + WORD,
                _ => return Ok(Step::Nothing),
            };
            self.is_between_terms = end > self.term_len.capacity();
            self.offset = end.min(self.term_len.capacity());
        }
        self.enter(cursor)
    }

    /// Moves past the frame that `step` gave.
    pub fn consume(&mut self, frame: Frame) {
        self.offset = frame.end().min(self.term_len.capacity());
        self.passed = self.passed.wrapping_add(frame.format.is_counted().into());
    }

    /// Pins the next term, or the oldest if that is gone, as with a hazard pointer.
    fn enter(&mut self, cursor: &Cursor) -> Result<Step, Corrupt> {
        let (mut id, mut is_lapped) = (self.id.next(), false);
        let metadata = self.term.memory().metadata();
        if metadata.buffer_of(id).is_none() && metadata.oldest() <= id {
            return Ok(Step::Nothing);
        }
        let (buffer_offset, messages_before) = loop {
            let oldest = metadata.oldest();
            if oldest > id {
                (id, is_lapped) = (oldest, true);
            }
            cursor.pin(id);
            // Pairs with the fence in `Terms::vacate`: it sees our pin, or we see the retirement.
            fence(Ordering::SeqCst);
            let found = (metadata.buffer_of(id), metadata.messages_before(id));
            if metadata.oldest() <= id {
                break found;
            }
        };
        // Ids that cannot grow would have us read one term for ever.
        let buffer_offset = buffer_offset.filter(|_| id > self.id).ok_or(Corrupt)?;
        self.term = Term::at(self.term.memory(), buffer_offset, self.term_len).ok_or(Corrupt)?;
        (self.id, self.start, self.offset, self.is_between_terms) = (id, self.term_len.start_of(id), 0, false);
        if !is_lapped {
            return Ok(Step::Entered);
        }
        let missed = messages_before.saturating_sub(cursor.first_number()).saturating_sub(self.passed);
        self.passed += missed;
        Ok(Step::Lapped(missed))
    }

    /// Whether a whole message is committed after `frame`, which `step` gave.
    pub fn is_outdated(&self, frame: Frame) -> bool {
        let (mut term, mut id, mut offset) = (None, self.id, frame.end());
        loop {
            match term.as_ref().unwrap_or(&self.term).slot(offset) {
                Slot::Committed(later) if later.format.is_counted() => return true,
                Slot::Committed(later) if later.end() < self.term_len.bytes() => offset = later.end(),
                Slot::Committed(_) if id < self.id.plus(super::TERM_COUNT) => {
                    // Without a pin we may read a reused buffer. Then there are newer messages too.
                    (id, offset) = (id.next(), 0);
                    term = self.unpinned_term(id);
                    if term.is_none() {
                        return self.metadata().oldest() > id;
                    }
                }
                _ => return self.metadata().oldest() > id,
            }
        }
    }

    /// Passes over plain messages that an equal one follows, from `frame` on. Gives their count.
    pub fn skip_outdated_equals(&mut self, frame: Frame) -> u64 {
        let count = if frame.format == Format::PLAIN { self.term.run_of_equals(frame, usize::MAX) - 1 } else { 0 };
        self.offset = (frame.offset + count * (frame.end() - frame.offset)).min(self.term_len.capacity());
        self.passed = self.passed.wrapping_add(count as u64);
        count as u64
    }
}
