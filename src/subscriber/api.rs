//! The public subscriber, and its hot path.

#![forbid(unsafe_code)]

use std::time::Duration;
use std::{fmt, io};

use super::image::Image;
use super::images::{Images, Pending};
use super::inbox::Inbox;
use super::message::Parcel;
use super::{Message, SubscriberBuilder};
use crate::hint::unlikely;
use crate::notify::{Deadline, Spinner, Wait};
use crate::os::Epoch;
use crate::{Descriptor, Events, OpenError, Peer, PeerId, RecvError, Waitable};

/// What [`Subscriber::poll_controlled`] does after a message.
///
/// ```
/// use tercet::Flow;
///
/// let mut subscriber = tercet::Subscriber::open("controlled")?;
/// tercet::Publisher::open("controlled")?.send(b"not now")?;
/// subscriber.wait()?;
/// assert_eq!(subscriber.poll_controlled(10, |_| Flow::Leave)?, 0);
/// assert_eq!(*subscriber.recv()?, *b"not now");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flow {
    /// The message is dealt with. Go on.
    Continue,
    /// The message is dealt with. Stop here.
    Stop,
    /// Stop, and deliver this message again next time.
    Leave,
}

/// Receives the messages of all publishers on a topic: each one's whole, once and in order.
///
/// It outlives its publishers, and picks up new ones. [`events`](Self::events) tell of them.
///
/// ```
/// let mut subscriber = tercet::Subscriber::open("quotes")?;
/// let mut publisher = tercet::Publisher::open("quotes")?;
/// publisher.send_batch(&[b"1", b"2", b"3"])?;
///
/// assert_eq!(*subscriber.recv()?, *b"1");
/// assert_eq!(subscriber.poll(256, |message| assert_eq!(message.len(), 1))?, 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Subscriber {
    #[cfg(feature = "tokio")]
    pub(super) async_wait: super::asynchronous::AsyncWait,
    images: Images,
    epoch: Epoch,
    pub(super) spinner: Spinner,
}

impl Subscriber {
    /// Opens a lossless subscriber on a topic: any text of 1 to 200 bytes. From then on it gets
    /// each message that is sent.
    pub fn open(topic: &str) -> Result<Self, OpenError> {
        Self::builder(topic).open()
    }

    /// Settings for a subscriber on `topic`.
    pub fn builder(topic: &str) -> SubscriberBuilder {
        SubscriberBuilder::new(topic)
    }

    pub(super) fn with_settings(settings: SubscriberBuilder) -> Result<Self, OpenError> {
        let spinner = Spinner::new(settings.common.idle);
        let inbox = Inbox::new(settings)?;
        let subscriber = Self {
            #[cfg(feature = "tokio")]
            async_wait: Default::default(),
            epoch: inbox.epoch,
            images: Images::new(inbox),
            spinner,
        };
        subscriber.images.inbox.open()?;
        Ok(subscriber)
    }

    /// Waits for the next message.
    #[inline(always)]
    pub fn recv(&mut self) -> Result<Message<'_>, RecvError> {
        self.receive(Wait::Forever)
    }

    /// The next message, if one is ready. A publisher that has only just opened may not be seen
    /// for some microseconds more.
    #[inline(always)]
    pub fn try_recv(&mut self) -> Result<Message<'_>, RecvError> {
        self.receive(Wait::Never)
    }

    /// Waits for the next message, for at most `timeout`.
    #[inline(always)]
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Message<'_>, RecvError> {
        self.receive(Wait::at_most(timeout))
    }

    /// For the bindings: the next message, if it has no flags and nor has the one behind it. This calls nothing,
    /// so a function that tries it first needs no stack frame.
    #[doc(hidden)]
    #[inline(always)]
    pub fn recv_at_once(&mut self) -> Option<Message<'_>> {
        let image = self.images.list.get_mut(self.images.current).filter(|_| !self.epoch.is_inherited())?;
        let parcel = image.next_of_two_bare()?;
        Some(Message { parcel, source: &image.source })
    }

    /// Hands `handler` the messages that are ready, up to `limit`, and gives their count. It never
    /// waits for one, though it may spin for some microseconds in a flood. An error that comes after
    /// some messages is kept for the next call.
    #[inline(always)]
    pub fn poll(&mut self, limit: usize, mut handler: impl FnMut(Message<'_>)) -> Result<usize, RecvError> {
        let mut count = 0;
        while count < limit {
            if let Err(error) = self.stage(Wait::Never) {
                return self.end_poll(count, error);
            }
            let pending = self.images.take_pending_message();
            let image = &mut self.images.list[self.images.current];
            count += match pending {
                None => image.poll_plain(limit - count, &mut handler),
                Some(parcel) => {
                    image.confirm();
                    handler(Message { parcel, source: &image.source });
                    1
                }
            };
        }
        Ok(count)
    }

    /// Like [`poll`](Self::poll), but `handler` can stop it, or leave a message for next time.
    /// That one is not counted.
    #[inline]
    pub fn poll_controlled(
        &mut self,
        limit: usize,
        mut handler: impl FnMut(&Message<'_>) -> Flow,
    ) -> Result<usize, RecvError> {
        /// Confirms a message also if its handler panics.
        struct Confirm<'a>(&'a Image);
        impl Drop for Confirm<'_> {
            fn drop(&mut self) {
                self.0.confirm_unless_forked();
            }
        }
        for count in 0..limit {
            let parcel = match self.next(Wait::Never, |_, _| {}) {
                Ok(parcel) => parcel,
                Err(error) => return self.end_poll(count, error),
            };
            let image = &self.images.list[self.images.current];
            let (message, confirm) = (Message { parcel, source: &image.source }, Confirm(image));
            match handler(&message) {
                Flow::Continue => {}
                Flow::Stop => return Ok(count + 1),
                Flow::Leave => {
                    std::mem::forget(confirm);
                    self.keep(Pending::Message(message.parcel));
                    return Ok(count);
                }
            }
        }
        Ok(limit)
    }

    /// Waits until a message or an error is ready, and takes nothing. A lossy subscriber may still
    /// find that message gone.
    pub fn wait(&mut self) -> Result<(), RecvError> {
        self.wait_until(Deadline::after(Wait::Forever))
    }

    /// Like [`wait`](Self::wait), for at most `timeout`.
    pub fn wait_timeout(&mut self, timeout: Duration) -> Result<(), RecvError> {
        self.wait_until(Deadline::after(Wait::at_most(timeout)))
    }

    #[inline(always)]
    fn receive(&mut self, wait: Wait) -> Result<Message<'_>, RecvError> {
        let parcel = self.next(
            wait,
            #[inline(always)]
            |image, is_lone| if is_lone { image.report() } else { image.confirm() },
        )?;
        Ok(Message { parcel, source: &self.images.list[self.images.current].source })
    }

    /// The next message. `confirm` gets its image, which is the current one, and whether it was not
    /// there at once. To look behind such a message would most likely be a cache miss in vain.
    #[inline(always)]
    fn next(&mut self, wait: Wait, confirm: impl Fn(&Image, bool)) -> Result<Parcel, RecvError> {
        let mut is_lone = false;
        loop {
            if !self.epoch.is_inherited()
                && let Some(image) = self.images.list.get_mut(self.images.current)
                && let Some(parcel) = image.next_plain()
            {
                confirm(image, is_lone);
                return Ok(parcel);
            }
            unlikely();
            is_lone = true;
            // A round trip is some 30 ns shorter this way than through `stage`, and 15 more for being inlined.
            let mut is_first_glance = true;
            while wait != Wait::Never
                && let Some(image) = self.image_to_glance_at(is_first_glance, wait == Wait::Forever)
            {
                if image.glance()
                    && let Some(parcel) = image.next_plain()
                {
                    confirm(image, is_lone);
                    return Ok(parcel);
                }
                is_first_glance = false;
            }
            self.stage(wait)?;
            if let Some(parcel) = self.images.take_pending_message() {
                confirm(&self.images.list[self.images.current], is_lone);
                return Ok(parcel);
            }
        }
    }

    /// The image whose next header alone is worth spinning on for a moment, if there is one.
    #[inline(never)]
    fn image_to_glance_at(&mut self, is_first_glance: bool, waits_for_ever: bool) -> Option<&mut Image> {
        let may_spin = !self.epoch.is_inherited()
            && match is_first_glance {
                true => self.spinner.is_paying_off(),
                false => waits_for_ever && self.spinner.never_stops() && self.images.is_surely_idle(),
            };
        may_spin.then(|| self.images.only_one_caught_up())?
    }

    /// Sees to it that a message is pending, or that the hot path has one.
    #[inline(never)]
    pub(super) fn stage(&mut self, wait: Wait) -> Result<(), RecvError> {
        if self.epoch.is_inherited() {
            return Err(RecvError::Forked);
        }
        let mut deadline = None;
        loop {
            if self.images.is_ready() && self.images.fetch()? {
                return Ok(());
            }
            self.images.note_caught_up();
            if wait == Wait::Never {
                return Err(RecvError::Empty);
            }
            if deadline.is_some_and(Deadline::has_passed) {
                return Err(RecvError::Timeout);
            }
            self.wait_until(*deadline.get_or_insert_with(|| Deadline::after(wait)))?;
        }
    }

    #[inline(never)]
    fn end_poll(&mut self, count: usize, error: RecvError) -> Result<usize, RecvError> {
        match error {
            RecvError::Empty => Ok(count),
            _ if count == 0 => Err(error),
            _ => {
                self.keep(Pending::Error(error));
                Ok(count)
            }
        }
    }

    fn keep(&mut self, pending: Pending) {
        self.images.pending = Some(pending);
        self.images.allow_plain();
    }

    /// Returns whether something is ready. It looks first, so that a rest in a flood wakes nobody.
    pub(super) fn ask_for_wake_up(&mut self, is_doorbell_clear: bool) -> bool {
        self.is_ready() || {
            if !is_doorbell_clear {
                self.images.inbox.doorbell.clear();
            }
            self.images.lie_down()
        }
    }

    fn wait_until(&mut self, deadline: Deadline) -> Result<(), RecvError> {
        if self.epoch.is_inherited() {
            return Err(RecvError::Forked);
        }
        let images = &mut self.images;
        if images.is_ready() || self.spinner.spin(deadline, || images.is_ready().then_some(())).is_some() {
            return Ok(());
        }
        while !deadline.has_passed() {
            if images.lie_down() {
                return Ok(());
            }
            images.inbox.doorbell.sleep(deadline.remaining());
            if images.is_ready() {
                return Ok(());
            }
        }
        Err(RecvError::Timeout)
    }

    /// How many messages were received, from all publishers.
    pub fn received(&self) -> u64 {
        let left = matches!(self.images.pending, Some(Pending::Message(ref parcel)) if parcel.part.is_end());
        self.images
            .list
            .iter()
            .map(Image::received)
            .fold(self.images.departed.0, u64::wrapping_add)
            .wrapping_sub(left.into())
    }

    /// How many messages were missed, from all publishers. Once all that is ready was received,
    /// this and [`received`](Self::received) add up to what was sent since each joined.
    pub fn missed(&self) -> u64 {
        self.images.list.iter().map(Image::missed).fold(self.images.departed.1, u64::wrapping_add)
    }

    /// How many publishers have left and were read to their end.
    pub fn departures(&self) -> u64 {
        self.images.departures
    }

    /// The publishers that are linked, or have left messages to read, with each link's delivery.
    pub fn publishers(&self) -> Vec<Peer> {
        self.images.inbox.publishers()
    }

    /// What becomes of the publishers. [`Left`](crate::Event::Left) comes when a call that
    /// receives or waits finds that publisher's end.
    pub fn events(&self) -> Events {
        Events::new(&self.images.inbox.events, self.epoch)
    }

    /// The id by which publishers know this subscriber.
    pub fn id(&self) -> PeerId {
        self.images.inbox.peer.id
    }

    /// The topic.
    pub fn topic(&self) -> &str {
        &self.images.inbox.settings.common.topic
    }
}

/// A subscriber is ready while a message or an error is.
impl Waitable for Subscriber {
    #[inline]
    fn is_ready(&mut self) -> bool {
        self.epoch.is_inherited() || self.images.is_ready()
    }

    fn arm(&mut self) -> bool {
        self.ask_for_wake_up(false)
    }

    fn descriptor(&self) -> io::Result<Descriptor<'_>> {
        if self.epoch.is_inherited() {
            Err(io::Error::other(RecvError::Forked))
        } else {
            Ok(self.images.inbox.doorbell.descriptor())
        }
    }
}

impl Drop for Subscriber {
    fn drop(&mut self) {
        if self.epoch.is_inherited() {
            // Its files, its peers and its locks are the parent's.
            std::mem::forget(self.images.inbox.clone());
            #[cfg(feature = "tokio")]
            std::mem::forget(std::mem::take(&mut self.async_wait));
        } else {
            self.images.pending = None;
            self.images.inbox.close();
        }
    }
}

impl fmt::Debug for Subscriber {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Subscriber").field("topic", &self.topic()).field("id", &self.id()).finish()
    }
}
