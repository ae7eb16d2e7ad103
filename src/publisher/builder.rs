//! A publisher's settings.

#![forbid(unsafe_code)]

use std::time::Duration;

use super::shared::Handle;
use super::{ConcurrentPublisher, Publisher};
use crate::heap::{MAX_QUEUE_DEPTH, Offers};
use crate::log::{Mode, Position, TERM_COUNT, TermLen};
use crate::os::GRANULE;
use crate::settings::{Common, common_setters, require};
use crate::{Delivery, OpenError};

/// Settings for a [`Publisher`] or a [`ConcurrentPublisher`].
///
/// ```
/// use tercet::{Delivery, Publisher};
///
/// let camera = Publisher::builder("frames").name("left").delivery(Delivery::Lossy).open()?;
/// # Ok::<(), tercet::OpenError>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct PublisherBuilder {
    pub(super) common: Common,
    term_len: usize,
    pub(super) heap_len: usize,
    queue_depth: Option<usize>,
    pub(super) stall_timeout: Option<Duration>,
    pub(super) renew_after: Option<Duration>,
    pub(super) waits_when_unconnected: bool,
    pub(super) pretouch: bool,
    pub(super) initial_position: Position,
}

impl PublisherBuilder {
    const MAX_HEAP_LEN: u64 = 16 << 30;

    pub(super) fn new(topic: &str) -> Self {
        Self {
            common: Common::new(topic),
            term_len: 1 << 20,
            heap_len: 1 << 30,
            queue_depth: None,
            stall_timeout: None,
            renew_after: None,
            waits_when_unconnected: true,
            pretouch: false,
            initial_position: Position::default(),
        }
    }

    common_setters!();

    /// The length of each of the log's three terms: a power of two from 64 KiB to 16 MiB.
    /// Messages of up to an eighth of it go through the log. Default: 1 MiB.
    pub fn term_len(mut self, bytes: usize) -> Self {
        self.term_len = bytes;
        self
    }

    /// The address space for large messages, from one term to 16 GiB. It costs memory only as far
    /// as it is used. Default: 1 GiB.
    pub fn heap_len(mut self, bytes: usize) -> Self {
        self.heap_len = bytes;
        self
    }

    /// How many large messages may wait for each subscriber, from 1 to 64. Beyond that, a lossless
    /// link holds the publisher back and a lossy one loses its oldest. Default: 4. Unless it is
    /// set, a lossless link takes more, until they are as long as the log or an eighth of the heap.
    pub fn queue_depth(mut self, messages: usize) -> Self {
        self.queue_depth = Some(messages);
        self
    }

    /// Treats a lossless subscriber that blocks this long without reading as lossy, until it has caught up.
    /// Both sides get [`Demoted`](crate::Event::Demoted). Default: never.
    pub fn stall_timeout(mut self, timeout: Duration) -> Self {
        self.stall_timeout = Some(timeout);
        self
    }

    /// How long lossy subscribers may keep the heap full before the publisher leaves it to them
    /// and makes a new arena. Default: not at all.
    pub fn renew_after(mut self, time: Duration) -> Self {
        self.renew_after = Some(time);
        self
    }

    /// Makes a lossless publisher with no subscriber give
    /// [`NotConnected`](crate::SendError::NotConnected) instead of waiting for one.
    pub fn fail_when_unconnected(mut self, fail: bool) -> Self {
        self.waits_when_unconnected = !fail;
        self
    }

    /// Touches all pages of the log and its spares at once, so that no send waits for a page fault.
    pub fn pretouch(mut self, pretouch: bool) -> Self {
        self.pretouch = pretouch;
        self
    }

    /// Starts the stream at the term that holds this position, which is below 2<sup>63</sup>.
    pub fn initial_position(mut self, position: Position) -> Self {
        self.initial_position = position;
        self
    }

    /// Opens a publisher for one thread at a time, and links it to the subscribers there are.
    pub fn open(self) -> Result<Publisher, OpenError> {
        Handle::open(self, Mode::Exclusive).map(Publisher::new)
    }

    /// Opens a publisher that threads can share.
    pub fn open_concurrent(self) -> Result<ConcurrentPublisher, OpenError> {
        Handle::open(self, Mode::Concurrent).map(ConcurrentPublisher::new)
    }

    pub(super) fn depth(&self) -> usize {
        self.queue_depth.unwrap_or(4)
    }

    /// By default a subscriber may be as far behind in blocks as in the log. That is at most 24 of them.
    pub(super) fn is_lossless_queue_full(&self, offers: &Offers) -> bool {
        let least_len =
            if self.queue_depth.is_some() { 0 } else { (TERM_COUNT * self.term_len).min(self.heap_len / 8) };
        offers.queued() >= self.depth() && offers.queued_len() >= least_len
    }

    /// Checks the settings that are a publisher's own.
    pub(super) fn validate(&self) -> Result<TermLen, OpenError> {
        let term_len = TermLen::new(self.term_len).filter(|len| len.bytes() >= GRANULE);
        require(term_len.is_some(), "term_len", self.term_len, "a power of two from 64 KiB to 16 MiB")?;
        let is_heap_valid = self.heap_len >= self.term_len && self.heap_len as u64 <= Self::MAX_HEAP_LEN;
        require(is_heap_valid, "heap_len", self.heap_len, "from one term to 16 GiB")?;
        require((1..=MAX_QUEUE_DEPTH).contains(&self.depth()), "queue_depth", self.depth(), "from 1 to 64")?;
        require(self.initial_position.get() < 1 << 63, "initial_position", self.initial_position, "below 2^63")?;
        let delivery = self.common.delivery;
        require(delivery != Delivery::Latest, "a publisher's delivery", delivery, "lossless or lossy")?;
        Ok(term_len.expect("it was checked"))
    }
}
