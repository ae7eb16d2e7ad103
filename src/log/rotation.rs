//! Which buffer holds which term: retiring the oldest term, and beginning the next.
//!
//! The publisher's mutex guards all of this. In exclusive mode only the sending thread rotates.

use std::collections::VecDeque;
use std::sync::Arc;

use super::frame::{HEADER_LEN, Kind, Slot};
use super::layout::{Cursor, Metadata, TERM_COUNT};
use super::position::{Position, TermId, TermLen};
use super::reader::Join;
use super::term::{Memory, Term, Totals};
use super::writer::{Mode, Writer};
use crate::sync::{Ordering, fence};

struct Used {
    id: TermId,
    term: Term,
    /// Fixed once an exclusive writer has left the term, the term retires, or its arena ends.
    totals: Option<Totals>,
    /// Whether a claim was open then.
    may_be_miscounted: bool,
    may_have_open_claim: bool,
}

impl Used {
    fn has_open_claim(&mut self) -> bool {
        self.may_have_open_claim = self.may_have_open_claim && self.term.walk(usize::MAX).1;
        self.may_have_open_claim
    }

    fn fix_totals(&mut self, walk: impl FnOnce(&Term) -> (Totals, bool)) -> Totals {
        let (totals, has_open) = self.totals.map_or_else(|| walk(&self.term), |totals| (totals, false));
        (self.totals, self.may_be_miscounted, self.may_have_open_claim) = (Some(totals), has_open, has_open);
        totals
    }

    fn correction(&self) -> Totals {
        let fixed = self.totals.filter(|_| self.may_be_miscounted);
        fixed.map_or_else(Totals::default, |fixed| self.term.walk(usize::MAX).0 - fixed)
    }
}

/// The terms of one arena.
pub struct Terms {
    memory: Arc<dyn Memory>,
    term_len: TermLen,
    /// Oldest first. The writer is in the last.
    live: VecDeque<Used>,
    /// Shut to new readers, but perhaps still pinned or claimed in. Oldest first.
    retired: Vec<Used>,
    /// Buffers that were never written, and so are zero. The last is used first.
    fresh: Vec<Term>,
    /// All that was sent before the oldest live term.
    before: Totals,
    /// That of the terms whose buffers were reused.
    correction: Totals,
    is_writer_admitted: bool,
}

impl Terms {
    /// Begins term `first` in the first of some zeroed buffers. Readers can join at its start
    /// until `admit_writer`.
    pub fn begin(writer: &Writer, mut fresh: Vec<Term>, first: TermId, before: Totals) -> Self {
        fresh.reverse();
        let term = fresh.pop().expect("a log has a buffer");
        let (memory, term_len) = (term.memory().clone(), writer.term_len());
        let live = VecDeque::with_capacity(TERM_COUNT);
        let mut terms = Self {
            memory,
            term_len,
            live,
            retired: Vec::with_capacity(TERM_COUNT + 1),
            fresh,
            before,
            correction: Totals::default(),
            is_writer_admitted: false,
        };
        terms.metadata().retire_before(first, before.messages);
        terms.enter(writer, first, term);
        terms
    }

    /// Points the writer at the newest term, unless it is there.
    pub fn admit_writer(&mut self, writer: &Writer) {
        if !std::mem::replace(&mut self.is_writer_admitted, true) {
            writer.begin_term(self.active_id(), &self.active().term);
        }
    }

    fn writer_tail(&self, writer: &Writer) -> (usize, Totals) {
        if self.is_writer_admitted { writer.tail() } else { Default::default() }
    }

    fn metadata(&self) -> &Metadata {
        self.memory.metadata()
    }

    fn active(&self) -> &Used {
        self.live.back().expect("the writer's term is live")
    }

    pub fn active_id(&self) -> TermId {
        self.active().id
    }

    pub fn oldest_id(&self) -> TermId {
        self.live.front().unwrap_or(self.active()).id
    }

    /// Where the writer's buffer starts in the arena.
    pub fn active_offset(&self) -> usize {
        self.active().term.offset()
    }

    /// Where the next claim starts.
    pub fn tail(&self, writer: &Writer) -> Position {
        self.term_len.start_of(self.active_id()).plus(self.writer_tail(writer).0)
    }

    /// Starts a reader at the tail, with its term pinned. Also gives all that was sent before it.
    pub fn join(&self, writer: &Writer, cursor: &Cursor) -> (Join, Totals) {
        let (offset, sent) = self.snapshot(writer);
        let join = Join { term: self.active_id(), buffer_offset: self.active_offset(), offset };
        cursor.pin(join.term);
        cursor.set_position(join.position(self.term_len));
        (join, sent)
    }

    /// All that was sent so far.
    pub fn totals(&self, writer: &Writer) -> Totals {
        self.snapshot(writer).1
    }

    /// What `totals` lacks for claims that have ended since they were counted, each as a message of no bytes.
    /// Readers number messages by `totals`, so those must stay as they are.
    pub fn correction(&self) -> Totals {
        self.live.iter().chain(&self.retired).fold(self.correction, |sum, used| sum + used.correction())
    }

    fn snapshot(&self, writer: &Writer) -> (usize, Totals) {
        let (offset, counted) = self.writer_tail(writer);
        let totals = self.live.iter().map(|used| match (used.totals, writer.mode()) {
            (Some(totals), _) => totals,
            (None, Mode::Exclusive) => counted,
            (None, Mode::Concurrent) => used.term.walk(if used.id == self.active_id() { offset } else { usize::MAX }).0,
        });
        (offset, totals.fold(self.before, |sum, totals| sum + totals))
    }

    /// Whether anything but padding lies between two positions. `from` may be any value.
    pub fn has_frames(&self, mut from: Position, to: Position) -> bool {
        while from < to {
            match self.slot_at(from) {
                Slot::Committed(frame) if frame.format.kind == Kind::Padding => {
                    from = from.plus(frame.end() - frame.offset);
                }
                _ => return true,
            }
        }
        false
    }

    /// The end of the last frame before `to` that is not padding, for a reader that has come to
    /// `from`. It is `to` if that reader was lapped.
    pub fn end_of_frames(&self, mut from: Position, to: Position) -> Position {
        let mut end = from.min(to);
        while from < to {
            let offset = self.term_len.offset_of(from);
            let (frame_end, is_padding) = match self.slot_at(from) {
                Slot::Committed(frame) => (frame.end(), frame.format.kind == Kind::Padding),
                Slot::Open { end } => (end, false),
                Slot::Empty | Slot::Garbage => return to,
            };
            from = from.plus(frame_end - offset);
            end = if is_padding { end } else { from };
        }
        end
    }

    fn slot_at(&self, position: Position) -> Slot {
        let used = self.live.iter().find(|used| used.id == self.term_len.term_of(position));
        used.map_or(Slot::Garbage, |used| used.term.slot(self.term_len.offset_of(position)))
    }

    /// Makes readers look at their mailboxes before they take any later message.
    pub fn interrupt_readers(&self, writer: &Writer) {
        writer.write_gap();
    }

    /// The term that must retire before the next can begin.
    pub fn next_to_retire(&self) -> Option<TermId> {
        self.live.front().filter(|_| self.live.len() == TERM_COUNT).map(|used| used.id)
    }

    /// Whether this reader, if it is to lose nothing, keeps the next term from beginning.
    pub fn is_held_back_by(&self, cursor: &Cursor) -> bool {
        self.next_to_retire().is_some_and(|oldest| cursor.pinned() <= oldest)
    }

    /// How far the writer can go before it needs a reader that is to lose nothing to move on.
    pub fn limit_for(&self, cursor: &Cursor) -> Position {
        self.term_len.start_of(cursor.pinned().min(self.active_id()).plus(TERM_COUNT))
    }

    /// Retires the oldest term if all are live, and finds a buffer for `rotate`. There is none if
    /// readers and open claims keep them all; `add_fresh` helps then.
    pub fn vacate<'a>(&mut self, readers: impl Iterator<Item = (Join, &'a Cursor)> + Clone) -> Option<Vacant> {
        if self.next_to_retire().is_some() {
            self.retire(readers.clone());
        }
        // Pairs with the fence in `Reader::enter`: we see its pin, or it sees the retirement.
        fence(Ordering::SeqCst);
        let is_pinned = |id| readers.clone().any(|(_, cursor)| cursor.pinned() == id);
        self.fresh.pop().map(|term| Vacant { term, is_zero: true }).or_else(|| {
            let index = self.retired.iter_mut().position(|used| !is_pinned(used.id) && !used.has_open_claim())?;
            let used = self.retired.remove(index);
            self.correction = self.correction + used.correction();
            Some(Vacant { term: used.term, is_zero: false })
        })
    }

    fn retire<'a>(&mut self, readers: impl Iterator<Item = (Join, &'a Cursor)>) {
        let Some(mut used) = self.live.pop_front() else { return };
        let totals = used.fix_totals(Term::overtake);
        for (join, cursor) in readers.filter(|(join, _)| join.term == used.id) {
            // Not by a count up to the join, where a claim that was not overtaken may be dropped meanwhile.
            cursor.set_first_number((self.before + totals).messages.saturating_sub(used.term.count_from(join.offset)));
        }
        self.before = self.before + totals;
        self.metadata().retire_before(used.id.next(), self.before.messages);
        self.retired.push(used);
    }

    /// The buffer that `vacate` gives next, unless that is a retired one.
    pub fn next_fresh(&self) -> Option<&Term> {
        self.fresh.last()
    }

    /// Adds a buffer that is zero.
    pub fn add_fresh(&mut self, term: Term) {
        self.fresh.push(term);
    }

    /// Adds a buffer with any contents.
    pub fn add_used(&mut self, term: Term) {
        term.clean(self.term_len.bytes());
        self.add_fresh(term);
    }

    /// Pads the writer's term to its end, and begins the next.
    pub fn rotate(&mut self, writer: &Writer, vacant: Vacant) {
        if !vacant.is_zero {
            vacant.term.clean(if writer.mode() == Mode::Exclusive { HEADER_LEN } else { self.term_len.bytes() });
        }
        self.leave(writer);
        self.enter(writer, self.active_id().next(), vacant.term);
        self.admit_writer(writer);
    }

    /// Ends the arena's log. Gives the term and the totals with which the next arena begins.
    pub fn end(&mut self, writer: &Writer) -> (TermId, Totals) {
        self.leave(writer);
        let next = self.active_id().next();
        self.metadata().end_before(next);
        // The walk also waits until no thread needs the writer's places for these terms.
        self.live.iter_mut().for_each(|used| _ = used.fix_totals(|term| term.walk(usize::MAX)));
        (next, self.totals(writer))
    }

    /// After `end`: whether a thread still writes to the arena.
    pub fn has_open_claim(&mut self) -> bool {
        self.live.iter_mut().chain(&mut self.retired).any(Used::has_open_claim)
    }

    fn leave(&mut self, writer: &Writer) {
        self.admit_writer(writer);
        let totals = (writer.mode() == Mode::Exclusive).then(|| writer.tail().1);
        self.live.back_mut().expect("the writer's term is live").totals = totals;
        writer.end_term();
    }

    fn enter(&mut self, writer: &Writer, id: TermId, term: Term) {
        self.metadata().publish(id, term.offset());
        self.is_writer_admitted = false;
        let may_have_open_claim = writer.mode() == Mode::Concurrent;
        self.live.push_back(Used { id, term, totals: None, may_be_miscounted: false, may_have_open_claim });
    }
}

/// A buffer that nobody reads or writes.
pub struct Vacant {
    term: Term,
    is_zero: bool,
}
