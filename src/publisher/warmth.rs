//! Timing a stream, to tell a flood from lone messages. What speeds a flood up would only add
//! microseconds here and there to any other stream.

#![forbid(unsafe_code)]

use std::time::{Duration, Instant};

use super::contest::{Contest, Hint};
use crate::Position;
use crate::log::Packing;

#[derive(Debug)]
pub struct Warmth {
    origin: Instant,
    log: Contest,
    term_began_ns: Hint,
    step_began_ns: Hint,
    step_began_at: Hint,
    blocks: Contest,
    /// When the last block was claimed and committed, and how much of it.
    block_began_ns: Hint,
    block_ended_ns: Hint,
    block_len: Hint,
    /// Whether the open block takes part in the contest.
    is_block_timed: Hint,
}

impl Warmth {
    /// A step that is contested, or zeroed for a stream that could not bear a longer delay.
    const STEP: usize = 64 << 10;
    /// The clock then delays under one message in a thousand, and zeroing is a tenth faster.
    const LONG_STEP: usize = 4 * Self::STEP;
    /// A stream is fast above a byte a nanosecond, and slow below this, which is 50 MB a second.
    const SLOW_NS_PER_BYTE: u64 = 20;

    pub fn new() -> Self {
        let [term_began_ns, step_began_ns, step_began_at, block_began_ns, block_ended_ns, block_len, is_block_timed] =
            Default::default();
        Self {
            origin: Instant::now(),
            log: Contest::new(),
            term_began_ns,
            step_began_ns,
            step_began_at,
            blocks: Contest::new(),
            block_began_ns,
            block_ended_ns,
            block_len,
            is_block_timed,
        }
    }

    /// Whether these bytes came so fast that their writer did little but wait for cache lines.
    pub fn is_bound_by_caches(bytes: usize, time: Duration) -> bool {
        time < Duration::from_nanos(bytes as u64 / 8)
    }

    fn ns_at(&self, time: Instant) -> u64 {
        (time - self.origin).as_nanos() as u64
    }

    pub fn begin_term(&self) {
        self.term_began_ns.set(self.ns_at(Instant::now()));
    }

    /// Whether the term that is now full was bound by the caches.
    pub fn is_term_a_flood(&self, len: usize) -> bool {
        let ns = self.ns_at(Instant::now()).saturating_sub(self.term_began_ns.get());
        Self::is_bound_by_caches(len, Duration::from_nanos(ns))
    }

    /// How to write the log from `tail` on, and how far. A stream that would be fast but for its cache misses
    /// shows in that no subscriber has the last message yet.
    pub fn next_step(&self, tail: Position, are_all_behind: impl FnOnce() -> bool) -> (Packing, usize) {
        let now = self.ns_at(Instant::now());
        let bytes = tail.get().saturating_sub(self.step_began_at.replace(tail.get())).min(u32::MAX.into());
        let ns = now.saturating_sub(self.step_began_ns.replace(now));
        if !(ns < bytes || ns < bytes * Self::SLOW_NS_PER_BYTE && are_all_behind()) {
            return (Packing::Spaced, Self::LONG_STEP);
        }
        self.log.note(bytes, ns);
        let packing = if self.log.is_zeroing() { Packing::Zeroed } else { Packing::Dense };
        let may_be_long =
            packing == Packing::Dense || Self::is_bound_by_caches(bytes as usize, Duration::from_nanos(ns));
        (packing, if may_be_long && !self.log.is_in_bout() { Self::LONG_STEP } else { Self::STEP })
    }

    /// If blocks are being filled fast and one after another: how long the last one took.
    pub fn flood_of_blocks(&self) -> Option<Duration> {
        let ended = self.block_ended_ns.get();
        let fill = ended.saturating_sub(self.block_began_ns.get());
        let is_flood = fill < self.block_len.get() && self.ns_at(Instant::now()).saturating_sub(ended) < fill;
        is_flood.then(|| Duration::from_nanos(fill))
    }

    /// Gives how much to zero of a new block: at most what was written of the last one.
    pub fn before_fill(&self, may_zero: bool) -> usize {
        self.block_began_ns.set(self.ns_at(Instant::now()));
        self.is_block_timed.set(may_zero.into());
        if may_zero && self.blocks.is_zeroing() { self.block_len.get() as usize } else { 0 }
    }

    /// Notes that a block of `len` bytes is committed at `now`.
    pub fn after_fill(&self, len: usize, now: Instant) {
        let now = self.ns_at(now);
        self.block_len.set(len as u64);
        self.block_ended_ns.set(now);
        if self.is_block_timed.replace(0) == 1 {
            self.blocks.note(len as u64, now.saturating_sub(self.block_began_ns.get()));
        }
    }
}
