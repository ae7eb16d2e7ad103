//! The reader's hot path: whole messages that lie in the log, and need no further thought.

use super::frame::{Format, Frame, HEADER_LEN, SPACED, TAGGED, WORD, align, spaced_end};
use super::layout::load_acquire;
use super::position::Position;
use super::term::word_at;
use crate::hint::unlikely;
use crate::sync::{AtomicU64, Ordering};

/// A plain message, by its offsets in its term.
#[derive(Clone, Copy, Debug)]
pub struct Plain {
    pub payload_offset: usize,
    pub payload_len: usize,
    pub tag: Option<u64>,
    /// Where the next frame starts.
    pub end: usize,
}

/// A place in a term, and how far plain messages may be read from there.
#[derive(Clone, Copy)]
pub(super) struct Stretch<'a> {
    words: &'a [AtomicU64],
    offset: usize,
    limit: usize,
}

impl<'a> Stretch<'a> {
    /// # Safety
    /// `offset` and `limit` are whole words, and each lies at least one word before the end of `words`.
    #[inline(always)]
    pub unsafe fn new(words: &'a [AtomicU64], offset: usize, limit: usize) -> Self {
        Self { words, offset, limit }
    }

    /// Acquire pairs with the writer's commit.
    #[inline(always)]
    pub fn header(self) -> u64 {
        // SAFETY: the promise of `new`.
        load_acquire(unsafe { word_at(self.words.as_ptr(), self.offset) })
    }

    /// Any flag, or the sign, makes a header too large to fit. The limit is a whole word, so the
    /// frame's padding to a word fits as well.
    #[inline(always)]
    fn fits(self, len: u64, prefix_len: usize) -> bool {
        len >= prefix_len as u64 && len.checked_add(self.offset as u64).is_some_and(|end| end <= self.limit as u64)
    }

    #[inline(always)]
    fn bare_message(self, header: u64) -> Option<Plain> {
        self.fits(header, HEADER_LEN).then(|| self.bare(header as usize, align(header as usize)))
    }

    #[inline(always)]
    pub fn first_of_two_bare(self) -> Option<Plain> {
        let first = self.bare_message(self.header())?;
        let rest = Self { offset: first.end, ..self };
        rest.fits(rest.header(), HEADER_LEN).then_some(first)
    }

    /// The message with this header, if it is plain and ends by the limit.
    #[inline(always)]
    pub fn message(self, header: u64) -> Option<Plain> {
        if let Some(message) = self.bare_message(header) {
            return Some(message);
        }
        unlikely();
        let (format, len) = (Format { is_tagged: header & TAGGED != 0, ..Format::PLAIN }, header & !(SPACED | TAGGED));
        if !self.fits(len, format.prefix_len()) {
            return None;
        }
        let frame = Frame::new(self.offset, len as usize, format, header & SPACED != 0);
        if frame.end() > self.limit {
            return None;
        }
        // Relaxed: the load of the header has acquired it.
        // SAFETY: the frame ends by the limit.
        let tag = || unsafe { word_at(self.words.as_ptr(), self.offset + WORD) }.load(Ordering::Relaxed);
        let (payload_offset, payload_len) = (frame.payload_offset(), frame.payload_len());
        Some(Plain { payload_offset, payload_len, tag: format.is_tagged.then(tag), end: frame.end() })
    }

    /// A message with no tag.
    #[inline(always)]
    fn bare(self, len: usize, padded_len: usize) -> Plain {
        let (payload_offset, payload_len) = (self.offset + HEADER_LEN, len - HEADER_LEN);
        Plain { payload_offset, payload_len, tag: None, end: self.offset + padded_len }
    }
}

/// Plain messages in a row, with the state in registers. Dropping it moves its reader past those
/// that it gave.
pub struct Run<'a> {
    stretch: Stretch<'a>,
    start: Position,
    count: usize,
    /// The next frame's header and its length with padding, if it is like the last but has no tag. Where that is
    /// right, a frame's end depends on a branch and not on a load, and the processor reads many at once.
    guess: (u64, usize),
    /// The reader's offset, and its count of messages.
    home: (&'a mut usize, &'a mut u64),
}

impl<'a> Run<'a> {
    #[inline(always)]
    pub(super) fn new(stretch: Stretch<'a>, start: Position, home: (&'a mut usize, &'a mut u64)) -> Self {
        Self { stretch, start, count: 0, guess: (HEADER_LEN as u64, HEADER_LEN), home }
    }

    #[inline(always)]
    pub fn count(&self) -> usize {
        self.count
    }

    /// The next payload's address and length, and its message's position and tag.
    #[inline(always)]
    pub fn next_plain(&mut self) -> Option<(*const u8, usize, Position, Option<u64>)> {
        let (stretch, header, (guess, padded_len)) = (self.stretch, self.stretch.header(), self.guess);
        let message = if header == guess && stretch.offset + padded_len <= stretch.limit {
            stretch.bare(guess as u32 as usize, padded_len)
        } else {
            let message = stretch.message(header)?;
            let len = HEADER_LEN + message.payload_len;
            // Spaced frames of one length all end at one place in a line, and so all but the first are padded alike.
            self.guess = match header == len as u64 | SPACED {
                true => (header, spaced_end(message.end, len) - message.end),
                false => (len as u64, align(len)),
            };
            message
        };
        (self.stretch.offset, self.count) = (message.end, self.count + 1);
        let data = stretch.words.as_ptr().cast::<u8>().wrapping_add(message.payload_offset);
        Some((data, message.payload_len, self.start.plus(message.end), message.tag))
    }
}

impl Drop for Run<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        *self.home.0 = self.stretch.offset;
        *self.home.1 = self.home.1.wrapping_add(self.count as u64);
    }
}
