//! A message that is being written in place.

use std::mem::ManuallyDrop;
use std::ops::{Deref, DerefMut};
use std::sync::atomic::Ordering;
use std::time::Instant;
use std::{fmt, slice};

use super::shared::Shared;
use super::store::Block;
use crate::log::{Format, Frame, HEADER_LEN, Kind, Mode, OpenFrame, Overtaken, Part, Position, Remains, WORD};

/// A block with the frame that will announce it. Cold code gets the frame from here, so that a
/// small claim's can stay in registers.
pub(super) struct OpenBlock {
    pub frame: OpenFrame,
    pub block: Block,
}

/// Room for one message in shared memory. Fill it, then [`commit`](Self::commit) it; dropping it
/// instead sends nothing.
///
/// Its bytes start out as whatever this publisher sent there before. They are aligned to 8.
///
/// ```
/// let mut subscriber = tercet::Subscriber::open("in place")?;
/// let mut publisher = tercet::Publisher::open("in place")?;
/// let mut claim = publisher.claim(100)?;
/// claim[..5].copy_from_slice(b"hello");
/// claim.truncate(5);
/// claim.commit();
/// assert_eq!(*subscriber.recv()?, *b"hello");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// Nothing can write to a message once it is committed:
///
/// ```compile_fail,E0382
/// # let mut publisher = tercet::Publisher::open("in place").unwrap();
/// let mut claim = publisher.claim(1).unwrap();
/// claim.commit();
/// claim[0] = 1;
/// ```
///
/// And a [`Publisher`](crate::Publisher) has one claim at a time:
///
/// ```compile_fail,E0499
/// # let mut publisher = tercet::Publisher::open("in place").unwrap();
/// let first = publisher.claim(1).unwrap();
/// let second = publisher.claim(1).unwrap();
/// ```
#[must_use = "a claim sends nothing until it is committed"]
pub struct Claim<'a> {
    data: *mut u8,
    len: usize,
    frame: OpenFrame,
    /// The bytes of the frame before its payload.
    prefix_len: usize,
    /// Taken out by hand, so that the hot path has no drop code that needs the claim in memory.
    block: ManuallyDrop<Option<Box<OpenBlock>>>,
    shared: &'a Shared,
}

// SAFETY: a claim owns its frame and its bytes like a `&mut`, and the rest is `Send` and `Sync`.
unsafe impl Send for Claim<'_> {}
// SAFETY: as above.
unsafe impl Sync for Claim<'_> {}

impl<'a> Claim<'a> {
    /// The length of the frame that `new` needs.
    #[inline(always)]
    pub(super) fn frame_len(payload_len: usize, tag: Option<u64>) -> usize {
        Format { is_tagged: tag.is_some(), ..Format::PLAIN }.prefix_len() + payload_len
    }

    pub(super) fn block_frame_len(tag: Option<u64>) -> usize {
        Self::frame_len(Frame::BLOCK_PAYLOAD_LEN, tag)
    }

    /// # Safety
    /// `frame` is newly opened on `shared`'s writer, and is not used otherwise. It has the
    /// `frame_len` of `len`, or the `block_frame_len`. The block is in the frame's arena, has at
    /// least `len` reserved bytes, and is counted in `open_blocks`.
    #[inline(always)]
    pub(super) unsafe fn new(
        shared: &'a Shared,
        frame: OpenFrame,
        len: usize,
        tag: Option<u64>,
        block: Option<Box<OpenBlock>>,
    ) -> Self {
        let prefix_len = Self::frame_len(0, tag);
        if let Some(tag) = tag {
            // Relaxed: the commit publishes it.
            // SAFETY: the frame is open and has room for a tag.
            unsafe { frame.word(HEADER_LEN) }.store(tag, Ordering::Relaxed);
        }
        let data = block.as_ref().map_or(frame.address(prefix_len), |open| open.block.address());
        Self { data, len, frame, prefix_len, block: ManuallyDrop::new(block), shared }
    }

    /// Shows subscribers that the claim is open, since it may stay so for long.
    #[inline(always)]
    pub(super) fn lend(self) -> Self {
        // SAFETY: the frame is open while the claim lives.
        unsafe { self.shared.writer.mark_open(self.frame) };
        self
    }

    /// For the bindings: whether it is like those of `claim_at_once`. The compiler makes a shorter
    /// commit where it knows that.
    #[doc(hidden)]
    #[inline(always)]
    pub fn is_bare(&self) -> bool {
        self.frame.mode() == Mode::Exclusive && self.prefix_len == HEADER_LEN && self.block.is_none()
    }

    /// Shortens the message to `len` bytes. A greater length has no effect.
    #[inline]
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
    }

    /// Sends the message, and gives its position. This never waits and cannot fail.
    #[inline(always)]
    pub fn commit(self) -> Position {
        self.commit_as(Part::Whole)
    }

    /// Only a claim in the log can be a fragment.
    #[inline(always)]
    pub(super) fn commit_as(self, part: Part) -> Position {
        let shared = self.shared;
        let position = self.commit_unannounced(part);
        shared.announce();
        position
    }

    #[inline(always)]
    pub(super) fn commit_unannounced(self, part: Part) -> Position {
        debug_assert!(part == Part::Whole || self.block.is_none(), "a block is no fragment");
        let mut claim = ManuallyDrop::new(self);
        let (shared, frame, prefix_len, len) = (claim.shared, claim.frame, claim.prefix_len, claim.len);
        let format = Format { kind: Kind::Inline, part, is_tagged: prefix_len > HEADER_LEN };
        match claim.block.take() {
            // SAFETY: the frame is ours and open, and `len` has only shrunk.
            None => unsafe { shared.writer.commit(frame, format, prefix_len + len, len) }
                .unwrap_or_else(|overtaken| count_overtaken(shared, overtaken, len)),
            // SAFETY: the frame is ours and open, and was made for this block.
            Some(block) => unsafe { commit_block(shared, &block, format.is_tagged, len) },
        }
    }
}

#[cold]
#[inline(never)]
fn count_overtaken(shared: &Shared, overtaken: Overtaken, len: usize) -> Position {
    shared.books.lock().count_overtaken(shared, overtaken, len)
}

/// # Safety
/// As for `Claim::new`.
#[cold]
#[inline(never)]
unsafe fn commit_block(shared: &Shared, open: &OpenBlock, is_tagged: bool, len: usize) -> Position {
    let OpenBlock { frame, ref block } = *open;
    let (format, now) = (Format { kind: Kind::Block, part: Part::Whole, is_tagged }, Instant::now());
    shared.warmth.after_fill(len, now);
    let at = format.prefix_len();
    // Under the mutex, so that a newcomer either joins after the frame or gets the offer.
    let mut books = shared.books.lock();
    // SAFETY: the frame is ours and open.
    if !unsafe { frame.is_overtaken() } {
        books.offer(shared, block, frame.end(), now);
    }
    // Relaxed: the commit publishes the two words.
    // SAFETY: the frame is ours and open, and has room for them.
    let committed = unsafe {
        frame.word(at).store(block.extent.offset as u64, Ordering::Relaxed);
        frame.word(at + WORD).store(len as u64, Ordering::Relaxed);
        shared.writer.commit(frame, format, at + Frame::BLOCK_PAYLOAD_LEN, len)
    };
    books.open_blocks -= 1;
    books.release(block);
    committed.unwrap_or_else(|overtaken| books.count_overtaken(shared, overtaken, len))
}

/// # Safety
/// As for `Claim::new`.
#[cold]
unsafe fn abandon(shared: &Shared, frame: Remains, block: Option<Box<OpenBlock>>) {
    if shared.epoch.is_inherited() {
        return;
    }
    // SAFETY: the frame is ours and open.
    unsafe { shared.writer.abandon(frame) };
    if let Some(open) = block {
        let mut books = shared.books.lock();
        books.open_blocks -= 1;
        books.release(&open.block);
    }
    shared.announce();
}

impl Drop for Claim<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        // SAFETY: a commit does not drop the claim, so the frame is still open.
        unsafe { abandon(self.shared, self.frame.remains(), self.block.take()) };
    }
}

impl Deref for Claim<'_> {
    type Target = [u8];

    #[inline(always)]
    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are mapped, initialised and ours alone until the commit.
        unsafe { slice::from_raw_parts(self.data, self.len) }
    }
}

impl DerefMut for Claim<'_> {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`.
        unsafe { slice::from_raw_parts_mut(self.data, self.len) }
    }
}

impl fmt::Debug for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claim").field("len", &self.len).finish_non_exhaustive()
    }
}
