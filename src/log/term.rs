//! A term's buffer, as words with checked bounds.

use std::ops::{Add, Range, Sub};
use std::ptr::NonNull;
use std::sync::Arc;

use super::frame::{CONTESTED, Format, Frame, Kind, SPACED, Slot, WORD, spaced_end};
use super::layout::{Metadata, load_acquire};
use super::position::TermLen;
use super::writer::Mode;
use crate::sync::{AtomicU64, Ordering, yield_now};

/// What a log lies in: an arena, or plain memory under a model or a fuzzer.
pub trait Memory: Send + Sync {
    fn metadata(&self) -> &Metadata;

    /// The words of a range of bytes, if all of it is there to read.
    fn words(&self, range: Range<usize>) -> Option<&[AtomicU64]>;
}

/// A count of messages, and of their payloads' bytes. Both wrap, so a difference may be negative.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Totals {
    pub messages: u64,
    pub bytes: u64,
}

impl Add for Totals {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { messages: self.messages.wrapping_add(other.messages), bytes: self.bytes.wrapping_add(other.bytes) }
    }
}

impl Sub for Totals {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { messages: self.messages.wrapping_sub(other.messages), bytes: self.bytes.wrapping_sub(other.bytes) }
    }
}

/// Where the word is that lies `offset` bytes past `start`.
///
/// # Safety
/// `offset` is a whole word, and that word is in the same term.
#[inline(always)]
pub(super) unsafe fn word_ptr(start: *const AtomicU64, offset: usize) -> *const AtomicU64 {
    // Loom's words are larger. To divide the offset would cost the hot paths an instruction.
    const { assert!(size_of::<AtomicU64>().is_multiple_of(WORD)) };
    // SAFETY: the caller's promise.
    unsafe { start.byte_add(offset * (size_of::<AtomicU64>() / WORD)) }
}

/// # Safety
/// As for `word_ptr`, and the term outlives `'a`.
#[inline(always)]
pub(super) unsafe fn word_at<'a>(start: *const AtomicU64, offset: usize) -> &'a AtomicU64 {
    // SAFETY: the caller's promise.
    unsafe { &*word_ptr(start, offset) }
}

/// The buffer that holds a term. It keeps its memory alive.
#[derive(Clone)]
pub struct Term {
    words: NonNull<[AtomicU64]>,
    offset: usize,
    memory: Arc<dyn Memory>,
}

// SAFETY: `words` is a shared borrow of atomics in `memory`, which is `Send` and `Sync`.
unsafe impl Send for Term {}
// SAFETY: as above.
unsafe impl Sync for Term {}

impl Term {
    pub fn at(memory: &Arc<dyn Memory>, offset: usize, len: TermLen) -> Option<Self> {
        let words = memory.words(offset..offset.checked_add(len.bytes())?)?;
        (words.len() * WORD == len.bytes()).then(|| Self { words: words.into(), offset, memory: memory.clone() })
    }

    pub fn memory(&self) -> &Arc<dyn Memory> {
        &self.memory
    }

    /// Where the buffer starts in its arena.
    pub fn offset(&self) -> usize {
        self.offset
    }

    #[inline(always)]
    pub fn words(&self) -> &[AtomicU64] {
        // SAFETY: borrowed from `memory`, which the `Arc` keeps in place and only ever shares.
        unsafe { self.words.as_ref() }
    }

    #[inline(always)]
    fn len(&self) -> usize {
        self.words.len() * WORD
    }

    /// Reads the header at `offset`, once. Acquire pairs with the writer's commit.
    pub fn slot(&self, offset: usize) -> Slot {
        match self.words().get(offset / WORD) {
            Some(header) if offset.is_multiple_of(WORD) => Slot::decode(load_acquire(header), offset, self.len()),
            _ => Slot::Garbage,
        }
    }

    /// A word of a committed frame. Relaxed: `slot` has acquired it.
    fn word(&self, offset: usize) -> u64 {
        self.words()[offset / WORD].load(Ordering::Relaxed)
    }

    pub fn tag(&self, frame: Frame) -> Option<u64> {
        frame.format.is_tagged.then(|| self.word(frame.offset + WORD))
    }

    /// The offset and the length that a block's frame states. They are not checked.
    pub fn block(&self, frame: Frame) -> (u64, u64) {
        (self.word(frame.payload_offset()), self.word(frame.payload_offset() + WORD))
    }

    /// Where the bytes at `offset` are.
    #[inline(always)]
    pub fn address(&self, offset: usize) -> *const u8 {
        self.words.as_ptr().cast::<u8>().wrapping_add(offset)
    }

    /// Counts our own frames before `end`, and tells whether a thread still writes to one. Open
    /// claims count as sent.
    pub(super) fn walk(&self, end: usize) -> (Totals, bool) {
        self.walk_with(0..end, |_, _| false)
    }

    /// Like `walk`, for the frames from `start` on.
    pub(super) fn count_from(&self, start: usize) -> u64 {
        self.walk_with(start..usize::MAX, |_, _| false).0.messages
    }

    /// Like `walk`, but turns each open claim that allows it into padding. Its commit then fails, and
    /// so the count does not depend on how it ends.
    pub(super) fn overtake(&self) -> (Totals, bool) {
        self.walk_with(0..usize::MAX, |header, open| {
            let padding = Format::PADDING.committed_header((open as i32).unsigned_abs() as usize) | CONTESTED;
            // Relaxed: it publishes nothing, and the walk loads the header again.
            let _ = header.compare_exchange(open, padding, Ordering::Relaxed, Ordering::Relaxed);
            true
        })
    }

    /// `rewrite` gets each open header and its value, and says whether to look at it again.
    fn walk_with(&self, range: Range<usize>, rewrite: impl Fn(&AtomicU64, u64) -> bool) -> (Totals, bool) {
        let (mut totals, mut has_open) = (Totals::default(), false);
        let Range { start: mut offset, end } = range;
        while offset < end.min(self.len()) {
            let word = &self.words()[offset / WORD];
            // Acquire pairs with the store that ends a claim.
            let header = load_acquire(word);
            match Slot::decode(header, offset, self.len()) {
                // A thread is between its fetch-add and its next store. No caller's code runs there.
                Slot::Empty => yield_now(),
                Slot::Open { .. } if header & CONTESTED != 0 && rewrite(word, header) => {}
                Slot::Open { end } => {
                    (has_open, offset) = (true, end);
                    totals.messages += 1;
                }
                Slot::Committed(frame) => {
                    has_open |= header & CONTESTED != 0;
                    let bytes = match frame.format.kind {
                        Kind::Inline => frame.payload_len() as u64,
                        Kind::Block => self.block(frame).1,
                        Kind::Padding => 0,
                    };
                    let count = self.run_of_equals(frame, end);
                    offset += count * (frame.end() - frame.offset);
                    let messages = if frame.format.is_counted() { count as u64 } else { 0 };
                    totals = totals + Totals { messages, bytes: bytes * count as u64 };
                }
                Slot::Garbage => unreachable!("only the publisher writes to its log"),
            }
        }
        (totals, has_open)
    }

    /// Where the frames from `offset` on end for now. An exclusive writer's open frame ends them.
    pub(super) fn tail_from(&self, mut offset: usize, mode: Mode) -> usize {
        loop {
            offset = match self.slot(offset) {
                Slot::Committed(frame) => offset + self.run_of_equals(frame, usize::MAX) * (frame.end() - offset),
                Slot::Open { end } if mode == Mode::Concurrent => end,
                _ => return offset,
            };
        }
    }

    /// How many frames in a row, from `first` and starting before `end`, have the same header.
    /// Guessing where the next one is lets the processor overlap the loads.
    pub(super) fn run_of_equals(&self, first: Frame, end: usize) -> usize {
        // Relaxed: `slot` has acquired it.
        let (header, stride) = (self.word(first.offset), first.end() - first.offset);
        if first.format.kind != Kind::Inline
            || header & SPACED != 0 && spaced_end(first.end(), first.len) != first.end() + stride
        {
            return 1;
        }
        let later = (first.end()..end.min(self.len() - stride)).step_by(stride);
        1 + later.take_while(|offset| load_acquire(&self.words()[offset / WORD]) == header).count()
    }

    /// Zeroes the first `len` bytes of a buffer that nobody else uses.
    pub(super) fn clean(&self, len: usize) {
        crate::sync::zero(&self.words()[..len / WORD]);
    }
}
