//! Messages that show their sequence number, and any change to their bytes or their length.
//!
//! A payload is little-endian 64-bit words, the last one cut to fit. Word 0 is the sequence number,
//! and word `i` is `(sequence * STIR + len + i) * STIR`, wrapping.

const STIR: u64 = 0x9e37_79b9_7f4a_7c15;
const WORD: usize = 8;
/// Stamps are this many words apart: one in each page.
const STAMP_STRIDE: usize = 512;

#[inline(always)]
fn word(sequence: u64, len: usize, index: usize) -> [u8; WORD] {
    let pattern = sequence.wrapping_mul(STIR).wrapping_add((len + index) as u64).wrapping_mul(STIR);
    if index == 0 { sequence } else { pattern }.to_le_bytes()
}

fn write(bytes: &mut [u8], sequence: u64, stride: usize) {
    let len = bytes.len();
    let (words, tail) = bytes.as_chunks_mut::<WORD>();
    let mut index = 0;
    while index < words.len() {
        words[index] = word(sequence, len, index);
        index += stride;
    }
    tail.copy_from_slice(&word(sequence, len, words.len())[..tail.len()]);
}

#[track_caller]
fn verify(bytes: &[u8], sequence: u64, stride: usize) {
    let (len, (words, tail)) = (bytes.len(), bytes.as_chunks::<WORD>());
    let mut index = 0;
    while index < words.len() {
        assert!(words[index] == word(sequence, len, index), "word {index} of message {sequence} ({len} B) is wrong");
        index += stride;
    }
    assert!(word(sequence, len, words.len()).starts_with(tail), "the end of message {sequence} ({len} B) is wrong");
}

/// A payload of any length. One of under 8 bytes has only part of its sequence number.
pub fn new(sequence: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fill(&mut bytes, sequence);
    bytes
}

pub fn fill(bytes: &mut [u8], sequence: u64) {
    write(bytes, sequence, 1);
}

/// The sequence number of a payload of at least 8 bytes, unchecked.
#[track_caller]
pub fn sequence(bytes: &[u8]) -> u64 {
    u64::from_le_bytes(*bytes.first_chunk().expect("the message is too short for a sequence number"))
}

/// Checks each byte of a payload of at least 8 bytes, and gives its sequence number.
#[track_caller]
pub fn check(bytes: &[u8]) -> u64 {
    verify(bytes, sequence(bytes), 1);
    sequence(bytes)
}

/// Like [`fill`], but writes only one word in 512, and the cut one: for many large messages.
pub fn stamp(bytes: &mut [u8], sequence: u64) {
    write(bytes, sequence, STAMP_STRIDE);
}

/// Like [`check`], for the words that [`stamp`] writes.
#[track_caller]
fn check_stamps(bytes: &[u8]) -> u64 {
    verify(bytes, sequence(bytes), STAMP_STRIDE);
    sequence(bytes)
}

/// The longest message that [`mark`] fills.
pub const MAX_FILLED: usize = 64 << 10;

/// Fills a short message, and stamps a long one.
pub fn mark(bytes: &mut [u8], sequence: u64) {
    if bytes.len() <= MAX_FILLED { fill(bytes, sequence) } else { stamp(bytes, sequence) }
}

/// Like [`check`], for the words that [`mark`] writes.
#[track_caller]
pub fn check_marks(bytes: &[u8]) -> u64 {
    if bytes.len() <= MAX_FILLED { check(bytes) } else { check_stamps(bytes) }
}
