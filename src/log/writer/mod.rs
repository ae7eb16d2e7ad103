//! Claims and commits within the current term. Nothing here takes a lock.
//!
//! The tail counter lives in the publisher's private memory, since readers poll headers alone.
//!
//! ```text
//!                   63       62          40 39      32 31            0
//!             +------------+---------------+----------+----------------+
//! exclusive   | zero       | messages in this term    | offset in it   |
//!             +------------+---------------+----------+----------------+
//! concurrent  | CONTESTING | term's index  | offset in this term       |
//!             +------------+---------------+---------------------------+
//! ```

mod room;

use crossbeam_utils::CachePadded;

use super::frame::{CONTESTED, Format, Kind, LONG_FRAME_LEN, SPACED, align, open_header, spaced_end};
use super::layout::TERM_COUNT;
use super::position::{Position, TermLen};
use super::term::{word_at, word_ptr};
use crate::hint::{prefetch, unlikely};
use crate::sync::{AtomicPtr, AtomicU64, Ordering, fence};

const MESSAGES_SHIFT: u32 = 32;
/// More than a term needs, since each claim that fails adds to a concurrent offset for a moment.
const OFFSET_BITS: u32 = 40;
const OFFSET_MASK: u64 = (1 << OFFSET_BITS) - 1;
/// Claims from here on can be overtaken, and so are committed by a compare-and-swap.
const CONTESTING: u64 = 1 << 63;
/// A log that shares its writer with others, or with other work, has left the caches by its next lap.
const PREFETCH_AHEAD: usize = 4096;

#[inline(always)]
fn offset_of(counter: u64, mode: Mode) -> usize {
    match mode {
        Mode::Exclusive => counter as u32 as usize,
        Mode::Concurrent => (counter & OFFSET_MASK) as usize,
    }
}

/// A span that no frame has, and that no claim outgrows.
const UNFORESEEN: u64 = u64::MAX;

/// Where a frame lies in its term, as one word.
fn span(offset: usize, len: usize) -> u64 {
    (offset as u64) << 32 | len as u64
}

#[inline(always)]
fn index_of(counter: u64) -> usize {
    ((counter & !CONTESTING) >> OFFSET_BITS) as usize
}

/// How many threads write.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
// A whole word, as is each field of a claim. The bindings keep claims in memory, where a load that
// is wider than the store before it stalls.
#[repr(usize)]
pub enum Mode {
    /// One: plain stores, and each commit zeroes the next header.
    Exclusive,
    /// Any number: a fetch-add for each claim, in terms that were zeroed whole.
    Concurrent,
}

/// How an exclusive writer lays out its next frames.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Packing {
    /// Each on a new cache line, for lone messages.
    Spaced,
    Dense,
    /// Dense, in memory that was just zeroed.
    Zeroed,
}

#[derive(Debug, Default)]
struct Place {
    words: AtomicPtr<AtomicU64>,
    start: AtomicU64,
}

#[derive(Debug, Default)]
struct Tail {
    counter: AtomicU64,
    /// Payload bytes in this term, in exclusive mode.
    bytes: AtomicU64,
    /// The `span` of the next frame if it is as long as the last, while the word behind that is zero.
    foreseen: AtomicU64,
}

/// The end of the log. `Terms` points it at one term after another.
#[derive(Debug)]
pub struct Writer {
    tail: CachePadded<Tail>,
    /// Where frames must end for now. In exclusive mode `advance_limit` moves it in steps.
    limit: AtomicU64,
    /// How far it can go in this term.
    allowed: AtomicU64,
    /// An exclusive writer spaces frames from this length on.
    spaced_from: AtomicU64,
    /// By term index. Exclusive mode uses only the first.
    places: [Place; TERM_COUNT],
    term_len: TermLen,
    mode: Mode,
}

/// A claimed frame. It must be committed or abandoned, once.
#[derive(Clone, Copy, Debug)]
pub struct OpenFrame {
    header: *const AtomicU64,
    /// The tail counter before the claim.
    counter: u64,
    start: Position,
    len: usize,
    mode: Mode,
}

/// A commit came after its term had retired. No reader gets the message, and no term counts it.
#[derive(Clone, Copy, Debug)]
pub struct Overtaken(pub Position);

#[derive(Clone, Copy, Debug)]
pub struct Remains {
    header: *const AtomicU64,
    len: usize,
}

impl OpenFrame {
    /// The word at `offset` from the frame's start.
    ///
    /// # Safety
    /// The frame is still open, and `offset` is a whole word and at most its aligned length.
    #[inline(always)]
    pub unsafe fn word<'a>(self, offset: usize) -> &'a AtomicU64 {
        // SAFETY: a frame ends at least one word before its term, which outlives open frames.
        unsafe { word_at(self.header, offset) }
    }

    /// Where the bytes at `offset` from the frame's start are.
    #[inline(always)]
    pub fn address(self, offset: usize) -> *mut u8 {
        self.header.cast::<u8>().cast_mut().wrapping_add(offset)
    }

    #[inline(always)]
    pub fn mode(self) -> Mode {
        self.mode
    }

    /// Restates the frame's mode, so that it stays a constant after a call that was not inlined.
    #[inline(always)]
    pub fn in_mode(self, mode: Mode) -> Self {
        debug_assert_eq!(self.mode, mode);
        Self { mode, ..self }
    }

    #[inline(always)]
    fn can_be_overtaken(self) -> bool {
        self.mode == Mode::Concurrent && self.counter & CONTESTING != 0
    }

    #[inline(always)]
    fn open_header(self) -> u64 {
        open_header(self.len) | if self.can_be_overtaken() { CONTESTED } else { 0 }
    }

    /// Whether its commit will fail. That cannot change while the caller holds the `Terms`.
    ///
    /// # Safety
    /// The frame is open.
    pub unsafe fn is_overtaken(self) -> bool {
        // Relaxed: the lock on the `Terms` orders it.
        // SAFETY: the caller's promise.
        self.can_be_overtaken() && unsafe { self.word(0) }.load(Ordering::Relaxed) != self.open_header()
    }

    /// What `Writer::abandon` needs. It fits into two registers.
    #[inline(always)]
    pub fn remains(self) -> Remains {
        Remains { header: self.header, len: self.len }
    }

    /// Where it ends unless it is shortened.
    #[inline(always)]
    pub fn end(self) -> Position {
        self.start.plus(align(self.len))
    }
}

impl Writer {
    pub fn new(mode: Mode, term_len: TermLen) -> Self {
        let tail = Tail { counter: AtomicU64::new(term_len.bytes() as u64), ..Tail::default() };
        let [limit, allowed] = [(); 2].map(|()| AtomicU64::new(term_len.capacity() as u64));
        Self {
            tail: CachePadded::new(tail),
            limit,
            allowed,
            spaced_from: AtomicU64::new(LONG_FRAME_LEN as u64),
            places: Default::default(),
            term_len,
            mode,
        }
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    pub fn term_len(&self) -> TermLen {
        self.term_len
    }

    /// Claims `len` bytes, header included, if the term has room. `mode` is passed in so that it
    /// is a constant in the caller's code.
    ///
    /// # Safety
    /// `mode` is this writer's, `len` is between a header's and a term's, and the `Terms` that
    /// feed this writer outlive the frame. In exclusive mode, no other thread opens a frame or
    /// rotates, and no earlier frame is used again.
    #[inline(always)]
    pub unsafe fn open(&self, mode: Mode, len: usize) -> Option<OpenFrame> {
        let (counter, place) = match mode {
            // Relaxed, as below: only this thread writes these.
            Mode::Exclusive => (self.tail.counter.load(Ordering::Relaxed), &self.places[0]),
            Mode::Concurrent => {
                // Acquire pairs with `begin_term`, for the place and the zeroed buffer.
                let counter = self.tail.counter.fetch_add(align(len) as u64, Ordering::Acquire);
                (counter, &self.places[index_of(counter)])
            }
        };
        let offset = offset_of(counter, mode);
        if offset + align(len) > self.limit.load(Ordering::Relaxed) as usize {
            unlikely();
            if mode == Mode::Concurrent {
                // SAFETY: our fetch-add gave us what was left of the term.
                unsafe { self.pad_to_end(place, offset) };
            }
            return None;
        }
        // The place cannot change yet: a term retires only when it has no zero header.
        // SAFETY: the frame ends by the limit, and so in the term.
        let header = unsafe { word_ptr(place.words.load(Ordering::Relaxed), offset) };
        let start = Position::from(place.start.load(Ordering::Relaxed)).plus(offset);
        let frame = OpenFrame { header, counter, start, len, mode };
        if mode == Mode::Concurrent {
            // Release pairs with `Term::walk`: we are done with the place.
            // SAFETY: the frame is open.
            unsafe { frame.word(0) }.store(frame.open_header(), Ordering::Release);
            // Pairs with the reader's acquire after our death: no payload without its length.
            fence(Ordering::Release);
        }
        Some(frame)
    }

    /// Shows readers that a frame is open, before a caller's code gets to fill it. Any other frame
    /// must be committed whole.
    ///
    /// # Safety
    /// The frame is open.
    #[inline(always)]
    pub unsafe fn mark_open(&self, frame: OpenFrame) {
        if frame.mode == Mode::Exclusive {
            // Not when it ends, since a claim can be forgotten. Relaxed: only this thread uses it.
            if frame.len > self.tail.foreseen.load(Ordering::Relaxed) as u32 as usize {
                unlikely();
                self.tail.foreseen.store(UNFORESEEN, Ordering::Relaxed);
            }
            // Relaxed: it publishes nothing.
            // SAFETY: the caller's promise.
            unsafe { frame.word(0) }.store(frame.open_header(), Ordering::Relaxed);
        }
    }

    /// Publishes the first `len` bytes of a frame, which carry `bytes` of a message.
    ///
    /// # Safety
    /// The frame is open and ours, and `len` is between its prefix and its claimed length.
    #[inline(always)]
    pub unsafe fn commit(
        &self,
        frame: OpenFrame,
        format: Format,
        len: usize,
        bytes: usize,
    ) -> Result<Position, Overtaken> {
        // SAFETY: the caller's promise.
        let (header, next) = unsafe { (frame.word(0), frame.word(align(len))) };
        let (committed, end) = (format.committed_header(len), frame.start.plus(align(len)));
        let counted = frame.counter + (u64::from(format.is_counted()) << MESSAGES_SHIFT);
        // `next` is relaxed, since the header publishes it. Release pairs with the reader's load of that.
        match frame.mode {
            Mode::Exclusive
                if format.kind == Kind::Inline && len as u64 >= self.spaced_from.load(Ordering::Relaxed) =>
            {
                unlikely();
                // SAFETY: the caller's promise.
                return Ok(unsafe { self.commit_spaced(frame.header, counted, committed, bytes) });
            }
            Mode::Exclusive => {
                next.store(0, Ordering::Relaxed);
                header.store(committed, Ordering::Release);
                prefetch(frame.address(PREFETCH_AHEAD));
                self.advance_tail(counted, align(len), bytes);
            }
            Mode::Concurrent => {
                if align(len) < align(frame.len) {
                    next.store(Format::PADDING.committed_header(align(frame.len) - align(len)), Ordering::Relaxed);
                }
                if !frame.can_be_overtaken() {
                    header.store(committed, Ordering::Release);
                } else if header
                    .compare_exchange(frame.open_header(), committed, Ordering::Release, Ordering::Relaxed)
                    .is_err()
                {
                    // SAFETY: the frame is still ours.
                    unsafe { self.abandon(frame.remains()) };
                    return Err(Overtaken(end));
                }
            }
        }
        Ok(end)
    }

    #[inline(always)]
    fn advance_tail(&self, counter: u64, len: usize, bytes: usize) {
        self.tail.bytes.store(self.tail.bytes.load(Ordering::Relaxed) + bytes as u64, Ordering::Relaxed);
        // Release pairs with `tail`: a reader that joins here finds a zeroed header.
        self.tail.counter.store(counter + len as u64, Ordering::Release);
    }

    /// Commits an exclusive frame, and pads it to the end of its cache line. A lone message that
    /// fits one line then crosses to its reader in one transfer, and not in two or three.
    ///
    /// # Safety
    /// As for `commit`, which has worked out the header, and the counter with this message in it.
    #[inline(never)]
    unsafe fn commit_spaced(&self, header: *const AtomicU64, counter: u64, committed: u64, bytes: usize) -> Position {
        let (offset, len) = (offset_of(counter, Mode::Exclusive), committed as u32 as usize);
        let room = self.allowed.load(Ordering::Relaxed) as usize - offset;
        let to_line_end = spaced_end(offset, len) - offset;
        let (padded, flag) = if to_line_end <= room { (to_line_end, SPACED) } else { (align(len), 0) };
        // SAFETY: we go no further than `room`, past which the term has one more word.
        let word = |at: usize| unsafe { word_at(header, at) };
        // Where the guess below was right, we touch no second line. Even a load would wait for the
        // reader, which has fetched it ahead. Relaxed, as in `commit`.
        if self.tail.foreseen.load(Ordering::Relaxed) != span(offset, padded) {
            word(padded).store(0, Ordering::Relaxed);
        }
        // Release pairs with the reader's load of the header.
        word(0).store(committed | flag, Ordering::Release);
        self.advance_tail(counter, padded, bytes);
        // The next message is likely as long as this one. Nobody reads this far.
        if len < LONG_FRAME_LEN && 2 * padded <= room {
            word(2 * padded).store(0, Ordering::Relaxed);
            self.tail.foreseen.store(span(offset + padded, padded), Ordering::Relaxed);
        }
        Position::from(self.places[0].start.load(Ordering::Relaxed)).plus(offset + padded)
    }

    /// Gives a frame up. Others may lie behind a concurrent one, so that becomes padding.
    ///
    /// # Safety
    /// The frame is open and ours.
    pub unsafe fn abandon(&self, frame: Remains) {
        let header = match self.mode {
            Mode::Exclusive => 0,
            Mode::Concurrent => Format::PADDING.committed_header(frame.len),
        };
        // Release pairs with `Term::walk`: our writes come before the buffer's reuse.
        // SAFETY: the caller's promise.
        unsafe { &*frame.header }.store(header, Ordering::Release);
    }

    /// # Safety
    /// The caller owns the place's term from `offset` on.
    #[cold]
    unsafe fn pad_to_end(&self, place: &Place, offset: usize) {
        if offset <= self.term_len.capacity() {
            let padding = Format::PADDING.committed_header(self.term_len.bytes() - offset);
            // Release pairs with `Term::walk`: we are done with the place.
            // SAFETY: it is inside the term, which cannot retire while this header is zero.
            unsafe { word_at(place.words.load(Ordering::Relaxed), offset) }.store(padding, Ordering::Release);
        }
    }
}
