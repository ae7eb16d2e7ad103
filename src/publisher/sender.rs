//! Claiming and sending, for both kinds of publisher.

use std::ops::RangeInclusive;
use std::task::Waker;
use std::time::Duration;

use super::books::{Books, Refusal};
use super::claim::OpenBlock;
use super::copy::copy;
use super::readiness::{Lookout, Need};
use super::shared::{Attempt, Handle, Shared};
use super::store::Block;
use super::warmth::Warmth;
use super::{Buffer, Claim};
use crate::log::{Mode, OpenFrame, Part, Position};
use crate::notify::Wait;
use crate::{BatchError, SendError, Unsent, bulk};

/// How to send, for the methods that end in `_with`. By default: no tag, and wait for ever.
///
/// ```
/// use std::time::Duration;
///
/// let mut subscriber = tercet::Subscriber::open("with options")?;
/// let mut publisher = tercet::Publisher::open("with options")?;
/// let options = tercet::SendOptions::new().tag(7).timeout(Duration::from_secs(1));
/// publisher.send_with(&[b"head", b"body"], options)?;
/// let message = subscriber.recv()?;
/// assert_eq!((message.tag(), &*message), (Some(7), &b"headbody"[..]));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct SendOptions {
    pub(super) tag: Option<u64>,
    pub(super) wait: Wait,
}

impl SendOptions {
    /// No tag, and wait for ever.
    #[inline]
    pub const fn new() -> Self {
        Self { tag: None, wait: Wait::Forever }
    }

    /// Eight bytes that travel beside the payload: a type, a checksum or a time.
    #[inline]
    pub const fn tag(self, tag: u64) -> Self {
        Self { tag: Some(tag), ..self }
    }

    /// Gives [`SendError::Timeout`] after waiting this long.
    #[inline]
    pub const fn timeout(self, timeout: Duration) -> Self {
        Self { wait: Wait::at_most(timeout), ..self }
    }

    /// Gives the reason instead of waiting, like the `try_` methods.
    #[inline]
    pub const fn no_wait(self) -> Self {
        Self { wait: Wait::Never, ..self }
    }
}

/// A frame that was opened under the mutex, and its block if the message is large.
type Room = (OpenFrame, Option<Box<OpenBlock>>);

/// Who writes a claim's bytes. Our own copy takes a block's lines in bulk by itself.
#[derive(Clone, Copy, PartialEq)]
enum Filler {
    Caller,
    Copy,
}

/// The right to send. In exclusive mode it stands for a `&mut` of the publisher, and this module
/// never has two of its claims open.
#[derive(Clone, Copy)]
pub(super) struct Sender<'a> {
    handle: &'a Handle,
    mode: Mode,
}

impl<'a> Sender<'a> {
    /// # Safety
    /// `mode` is the handle's. If it is exclusive, the handle is borrowed mutably for `'a`, and the
    /// caller ends each claim before it makes the next.
    #[inline(always)]
    pub unsafe fn new(handle: &'a Handle, mode: Mode) -> Self {
        Self { handle, mode }
    }

    #[inline(always)]
    fn shared(self) -> &'a Shared {
        &self.handle.shared
    }

    pub fn max_inline(self) -> usize {
        self.shared().max_inline
    }

    /// The hot path: a claim within the current term.
    #[inline(always)]
    pub fn claim_at_once(self, len: usize, tag: Option<u64>) -> Option<Claim<'a>> {
        let shared = self.shared();
        if !shared.is_gate_open_for(len) {
            return None;
        }
        // SAFETY: the length is at most an eighth of a term and a prefix. The books keep an arena
        // while a claim in it is open. The rest is the promise of `new`.
        unsafe {
            let frame = shared.writer.open(self.mode, Claim::frame_len(len, tag))?;
            Some(Claim::new(shared, frame, len, tag, None))
        }
    }

    /// A claim for a caller's code to fill.
    #[inline(always)]
    pub fn claim(self, len: usize, options: SendOptions) -> Result<Claim<'a>, SendError> {
        self.claim_for(Filler::Caller, len, options).map(Claim::lend)
    }

    #[inline(always)]
    fn claim_for(self, filler: Filler, len: usize, options: SendOptions) -> Result<Claim<'a>, SendError> {
        if let Some(claim) = self.claim_at_once(len, options.tag) {
            return Ok(claim);
        }
        let (frame, block) = self.wait_for_room(filler, len, options.tag, options.wait)?;
        // SAFETY: the frame was opened for this length and tag.
        Ok(unsafe { Claim::new(self.shared(), frame.in_mode(self.mode), len, options.tag, block) })
    }

    /// Like `claim`, but registers `waker` instead of waiting.
    #[cfg(feature = "tokio")]
    #[inline]
    pub fn poll_claim(
        self,
        len: usize,
        waker: &Waker,
        is_counted: &mut bool,
    ) -> std::task::Poll<Result<Claim<'a>, SendError>> {
        use std::task::Poll;
        if let Some(claim) = self.claim_at_once(len, None) {
            return Poll::Ready(Ok(claim.lend()));
        }
        let Ok(room) = self.shared().try_once(Some(waker), is_counted, &mut |books| self.find_room(books, len, None))
        else {
            return Poll::Pending;
        };
        // SAFETY: `find_room` opened the frame for this length and no tag.
        Poll::Ready(room.map(|(frame, block)| unsafe { Claim::new(self.shared(), frame, len, None, block) }.lend()))
    }

    #[inline(always)]
    pub fn send_at_once(self, payload: &[u8], tag: Option<u64>) -> Option<Position> {
        let mut claim = self.claim_at_once(payload.len(), tag)?;
        copy(&mut claim, payload);
        Some(claim.commit())
    }

    #[inline(always)]
    pub fn send(self, payload: &[u8], options: SendOptions) -> Result<Position, SendError> {
        match self.send_at_once(payload, options.tag) {
            Some(position) => Ok(position),
            None => self.send_slowly(payload, options.tag, options.wait),
        }
    }

    #[cold]
    #[inline(never)]
    fn send_slowly(self, payload: &[u8], tag: Option<u64>, wait: Wait) -> Result<Position, SendError> {
        self.send_parts(&[payload], SendOptions { tag, wait })
    }

    #[inline]
    pub fn send_parts(self, parts: &[&[u8]], options: SendOptions) -> Result<Position, SendError> {
        let mut claim =
            self.claim_for(Filler::Copy, parts.iter().fold(0, |sum, part| part.len().saturating_add(sum)), options)?;
        let mut rest = &mut *claim;
        for part in parts {
            let place;
            (place, rest) = rest.split_at_mut(part.len());
            copy(place, part);
        }
        Ok(claim.commit())
    }

    /// Looks for sleepers once for the whole batch, and before each wait.
    #[inline]
    pub fn send_batch(self, messages: &[impl AsRef<[u8]>], options: SendOptions) -> Result<(), BatchError> {
        struct AnnounceAtEnd<'a>(&'a Shared);
        impl Drop for AnnounceAtEnd<'_> {
            fn drop(&mut self) {
                self.0.announce();
            }
        }
        if self.shared().epoch.is_inherited() {
            return Err(BatchError { sent: 0, cause: SendError::Forked });
        }
        let _also_after_a_panic = AnnounceAtEnd(self.shared());
        for (sent, payload) in messages.iter().map(AsRef::as_ref).enumerate() {
            if let Some(mut claim) = self.claim_at_once(payload.len(), options.tag) {
                copy(&mut claim, payload);
                claim.commit_unannounced(Part::Whole);
            } else {
                self.shared().announce();
                self.send_slowly(payload, options.tag, options.wait).map_err(|cause| BatchError { sent, cause })?;
            }
        }
        Ok(())
    }

    pub fn buffer(self, len: usize, options: SendOptions) -> Result<Buffer, SendError> {
        let block = self.wait(Need::Block(len), options.wait, |books| books.allocate(self.shared(), len))?;
        Ok(Buffer::new(&self.handle.shared, block, len))
    }

    pub fn send_buffer(self, mut buffer: Buffer, options: SendOptions) -> Result<Position, Unsent> {
        let (len, frame_len) = (buffer.len(), Claim::block_frame_len(options.tag));
        let opened = self.wait(Need::Place, options.wait, |books| {
            let Some(block) = buffer.block.as_ref().filter(|_| len > self.shared().max_inline) else { return Ok(None) };
            if books.store.owns(block) {
                books.make_queue_room(self.shared())?;
            }
            self.open_for_block(books, block, frame_len)
        });
        let result = opened.and_then(|frame| match frame {
            Some(frame) => {
                let block = buffer.block.take().map(|block| Box::new(OpenBlock { frame, block }));
                // SAFETY: the frame was opened for this block and tag.
                Ok(unsafe { Claim::new(self.shared(), frame, len, options.tag, block) }.commit())
            }
            // It is small, or in an arena that the subscribers do not read.
            None => self.send_slowly(&buffer, options.tag, options.wait),
        });
        result.map_err(|cause| Unsent { buffer, cause })
    }

    #[cold]
    #[inline(never)]
    fn wait_for_room(self, filler: Filler, len: usize, tag: Option<u64>, wait: Wait) -> Result<Room, SendError> {
        if let Some(frame) = self.open_past_limit(len, tag) {
            return Ok((frame, None));
        }
        let warmth = &self.shared().warmth;
        let fill_time = (len > self.max_inline()).then(|| warmth.flood_of_blocks()).flatten();
        if let Some(fill_time) = fill_time.filter(|_| wait == Wait::Forever) {
            self.keep_in_step(len, fill_time);
        }
        let room = self.wait(Need::Claim(len), wait, |books| self.find_room(books, len, tag))?;
        if let Some(open) = &room.1 {
            let stale = warmth.before_fill(fill_time.is_some() && filler == Filler::Caller);
            // SAFETY: the block has at least `len` reserved bytes, which are ours alone.
            unsafe { bulk::zero(open.block.address(), stale.min(len)) };
        }
        Ok(room)
    }

    /// Gives lossless subscribers the time of one fill to come to the last block of a flood. Two long
    /// blocks in turn stay in the cache, and go a quarter faster than a full queue of them.
    fn keep_in_step(self, len: usize, fill_time: Duration) {
        const LONG_BLOCKS: RangeInclusive<usize> = 2 << 20..=64 << 20;
        if self.mode == Mode::Exclusive && LONG_BLOCKS.contains(&len) && Warmth::is_bound_by_caches(len, fill_time) {
            // The claim itself gives any error that lasts.
            let _ = self.shared().wait_for(Wait::at_most(fill_time), Books::check_in_step);
        }
    }

    /// An exclusive writer that has only come to the end of a step goes on without the mutex.
    fn open_past_limit(self, len: usize, tag: Option<u64>) -> Option<OpenFrame> {
        let may_go_on = self.mode == Mode::Exclusive && self.shared().is_gate_open_for(len);
        may_go_on.then(|| self.open(Claim::frame_len(len, tag)))?
    }

    fn wait<T>(self, need: Need, wait: Wait, look: impl FnMut(&mut Books) -> Attempt<T>) -> Result<T, SendError> {
        let result = self.shared().wait_for(wait, look);
        if result.as_ref().is_err_and(|error| error.may_pass()) {
            self.shared().books.lock().refusals.note(need);
        }
        result
    }

    /// The length of the frame that carries a message, or announces its block.
    fn frame_len(self, len: usize, tag: Option<u64>) -> usize {
        if len > self.shared().max_inline { Claim::block_frame_len(tag) } else { Claim::frame_len(len, tag) }
    }

    fn find_room(self, books: &mut Books, len: usize, tag: Option<u64>) -> Attempt<Room> {
        let frame_len = self.frame_len(len, tag);
        loop {
            let block = self.prepare(books, len, frame_len)?;
            match (self.open(frame_len), block) {
                (Some(frame), block) => {
                    books.open_blocks += usize::from(block.is_some());
                    return Ok((frame, block.map(|block| Box::new(OpenBlock { frame, block }))));
                }
                // Another thread took the room.
                (None, block) => block.iter().for_each(|block| books.release(block)),
            }
        }
    }

    /// Makes room in the log, and for a large message in the queues and the heap.
    fn prepare(self, books: &mut Books, len: usize, frame_len: usize) -> Attempt<Option<Block>> {
        books.check_len(len)?;
        loop {
            books.make_room(self.shared(), frame_len)?;
            if len <= self.shared().max_inline {
                return Ok(None);
            }
            books.make_queue_room(self.shared())?;
            let serial = books.store.arena.serial;
            let block = books.allocate(self.shared(), len)?;
            if block.arena.serial == serial {
                return Ok(Some(block));
            }
            // The arena was renewed for it, and the new log must be made ready first.
            books.release(&block);
        }
    }

    /// Opens a block's frame, unless the block is not in the current arena.
    fn open_for_block(self, books: &mut Books, block: &Block, frame_len: usize) -> Attempt<Option<OpenFrame>> {
        loop {
            books.make_room(self.shared(), frame_len)?;
            if !books.store.owns(block) {
                return Ok(None);
            }
            if let Some(frame) = self.open(frame_len) {
                books.open_blocks += 1;
                return Ok(Some(frame));
            }
        }
    }

    fn open(self, frame_len: usize) -> Option<OpenFrame> {
        if self.mode == Mode::Exclusive {
            // SAFETY: as in `claim_at_once`.
            unsafe { self.shared().writer.advance_limit(frame_len, |tail| self.shared().choose_packing(tail)) };
        }
        // SAFETY: as in `claim_at_once`.
        unsafe { self.shared().writer.open(self.mode, frame_len) }
    }

    /// Whether a call with this need would not be refused. If it would, `waker` is registered.
    fn has_room(self, need: Need, waker: Option<&Waker>) -> bool {
        let (shared, any_tag) = (self.shared(), Some(0));
        let mut look = |books: &mut Books| {
            let block = match need {
                Need::Claim(len) => self.prepare(books, len, self.frame_len(len, any_tag)),
                Need::Block(len) => books.allocate(shared, len).map(Some),
                Need::Place => (books.make_queue_room(shared))
                    .and_then(|()| books.make_room(shared, Claim::block_frame_len(any_tag)))
                    .map(|()| None),
            };
            shared.wake_behind_padding();
            match block {
                // No call waits for these to pass, but they do.
                Err(Refusal::Final(error)) if error.may_pass() => Err(Refusal::ForNow(error)),
                block => block.map(|block| block.iter().for_each(|block| books.store.heap.put_back(block.extent))),
            }
        };
        !matches!(shared.attempt(waker, &mut look), Err(Refusal::ForNow(_)))
    }

    /// Whether a call was refused, and there is room for it now. A lookout reports each refusal once.
    pub fn has_room_again(self, lookout: &Lookout, arm: bool) -> bool {
        let Ok(mut books) = self.shared().own_books() else { return true };
        let waker = arm.then(|| lookout.beacon.arm());
        let (refusal, needs) = books.refusals.due_to(lookout, arm);
        drop(books);
        let has_room = needs.into_iter().any(|need| self.has_room(need, waker.as_ref()));
        if has_room && !arm {
            lookout.report(refusal);
        }
        has_room
    }
}
