//! The work that every contender does on a message.
//!
//! It must cost a few cycles, or the fastest rows would measure the harness.

use std::arch::x86_64::{_mm_set1_epi64x, _mm_storeu_si128};
use std::hint::black_box;

use anyhow::{Result, ensure};

use crate::size::{KIB, Lengths, Size};

const CACHE_LINE: usize = 64;

#[inline(always)]
pub fn word(message: &[u8], index: usize) -> u64 {
    u64::from_le_bytes(message.as_chunks().0[index])
}

#[inline(always)]
pub fn set_word(message: &mut [u8], index: usize, value: u64) {
    message.as_chunks_mut().0[index] = value.to_le_bytes();
}

/// Writes every byte of `message`, and leaves `sequence` in its first word.
#[inline(always)]
pub fn fill(message: &mut [u8], sequence: u64) {
    match message.len() {
        ..=16 => fill_ends::<8>(message, sequence),
        17..=32 => fill_ends::<16>(message, sequence),
        33..=64 => fill_ends::<32>(message, sequence),
        len => {
            for line in message.as_chunks_mut::<CACHE_LINE>().0 {
                fill_line(line, sequence);
            }
            if len % CACHE_LINE != 0 {
                fill_words(&mut message[len - CACHE_LINE..], sequence);
                set_word(message, 0, sequence);
            }
        }
    }
}

/// Two blocks that may overlap cover any length from `N` to `2 * N` with no loop and no call.
#[inline(always)]
fn fill_ends<const N: usize>(message: &mut [u8], sequence: u64) {
    let len = message.len();
    fill_words(&mut message[len - N..], sequence);
    fill_words(&mut message[..N], sequence);
}

/// The compiler would store single words, and then large messages would measure this loop.
#[inline(always)]
fn fill_line(line: &mut [u8; CACHE_LINE], sequence: u64) {
    for vector in line.as_chunks_mut::<16>().0 {
        // SAFETY: it writes the chunk's 16 bytes, and every x86-64 has the instructions.
        unsafe { _mm_storeu_si128(vector.as_mut_ptr().cast(), _mm_set1_epi64x(sequence as i64)) };
    }
}

#[inline(always)]
fn fill_words(block: &mut [u8], sequence: u64) {
    block.as_chunks_mut().0.fill(sequence.to_le_bytes());
}

/// Messages that exist before they are sent.
///
/// Small ones rotate, and each is numbered a lap ahead: a wide load that closely follows a narrow
/// store stalls, and that would be charged to the contender's copy.
pub struct Outbox {
    bytes: Vec<u8>,
    stride: usize,
    slots: u64,
    lengths: Lengths,
    sequence: u64,
    /// Where the current slot starts.
    start: usize,
}

impl Outbox {
    pub fn new(size: Size) -> Self {
        let stride = size.max_len().next_multiple_of(CACHE_LINE);
        let slots = if stride > 4 * KIB { 1 } else { 16 };
        let mut bytes = vec![0; stride * slots];
        for (sequence, slot) in (0..).zip(bytes.chunks_mut(stride)) {
            fill(slot, sequence);
        }
        Self { bytes, stride, slots: slots as u64, lengths: size.lengths(), sequence: 0, start: 0 }
    }

    #[inline(always)]
    pub fn current(&mut self) -> &mut [u8] {
        // SAFETY: no message is longer than its slot.
        unsafe { self.bytes.get_unchecked_mut(self.start..self.start + self.lengths.of(self.sequence)) }
    }

    #[inline(always)]
    pub fn advance(&mut self) {
        // SAFETY: a slot is longer than a word.
        let first_word = unsafe { self.bytes.get_unchecked_mut(self.start..self.start + 8) };
        set_word(first_word, 0, self.sequence + self.slots);
        self.sequence += 1;
        self.start = if self.start + self.stride == self.bytes.len() { 0 } else { self.start + self.stride };
    }
}

/// Checks the sequence number and length of each message, and reads each of its cache lines.
pub struct Checker {
    lengths: Lengths,
    first: u64,
    expected: u64,
    /// Every bit that ever differed from what was expected, so that `check` needs no error path.
    mismatch: u64,
    digest: u8,
}

impl Checker {
    pub fn new(size: Size) -> Self {
        Self::starting_at(size, 0)
    }

    pub fn starting_at(size: Size, first: u64) -> Self {
        Self { lengths: size.lengths(), first, expected: first, mismatch: 0, digest: 0 }
    }

    #[inline(always)]
    pub fn check(&mut self, message: &[u8]) {
        let len = message.len();
        let wrong_len = (len ^ self.lengths.of(self.expected)) as u64;
        let mismatch = wrong_len | (word(message, 0) ^ self.expected);
        // The compiler would gather these loads and turn their order round, which halves the rate of
        // every contender now and then.
        // SAFETY: it is a reference.
        let read = |offset: usize| unsafe { std::ptr::read_volatile(&message[offset]) };
        let (mut digest, mut offset) = (0, CACHE_LINE);
        while offset < len {
            digest ^= read(offset);
            offset += CACHE_LINE;
        }
        self.mismatch |= mismatch;
        self.digest ^= digest ^ read(len - 1);
        self.expected += 1;
    }

    #[inline(always)]
    pub fn count(&self) -> u64 {
        self.expected - self.first
    }

    pub fn verdict(&self) -> Result<()> {
        black_box(self.digest);
        ensure!(self.mismatch == 0, "a message was lost, cut or reordered");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fill_writes_every_byte_and_the_sequence_number() {
        const SEQUENCE: u64 = 0x0102_0304_0506_0708;
        for len in 8..300 {
            let mut message = vec![0; len];
            fill(&mut message, SEQUENCE);
            assert!(!message.contains(&0), "{len}");
            assert_eq!(word(&message, 0), SEQUENCE, "{len}");
        }
    }

    #[test]
    fn the_checker_accepts_an_outbox_until_a_message_is_lost() {
        for size in [Size::Mix, Size::Fixed(13), Size::Fixed(64 * KIB)] {
            let (mut outbox, mut checker) = (Outbox::new(size), Checker::new(size));
            for _ in 0..100 {
                checker.check(outbox.current());
                outbox.advance();
            }
            assert!(checker.verdict().is_ok());
            outbox.advance();
            checker.check(outbox.current());
            assert!(checker.verdict().is_err());
        }
    }
}
