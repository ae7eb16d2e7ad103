//! The two public kinds of publisher, which have the same methods.

use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io};

use zerocopy::{Immutable, IntoBytes};

use super::readiness::Lookout;
use super::sender::Sender;
use super::shared::{Handle, Shared};
use super::{Buffer, Claim, FragmentWriter, PublisherBuilder, PublisherCounters, SendOptions, copy};
use crate::log::Mode;
use crate::notify::Wait;
use crate::{BatchError, Descriptor, Events, OpenError, Peer, PeerId, Position, SendError, Unsent, Waitable};

/// Sends messages of any size to a topic's subscribers, from one thread at a time.
///
/// Like a pipe, a lossless publisher waits for a first subscriber, and while the slowest is too
/// far behind. What it has sent is delivered even if it exits or is killed straight after.
///
/// ```
/// let mut subscriber = tercet::Subscriber::open("orders")?;
/// let mut publisher = tercet::Publisher::open("orders")?;
/// publisher.send(b"buy")?;
/// drop(publisher);
/// assert_eq!(*subscriber.recv()?, *b"buy");
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Publisher {
    handle: Handle,
    lookout: Lookout,
}

/// A publisher that threads share. Its clones write one stream, in the order of their claims.
///
/// A claim that stays open holds back the messages behind it. If a lossy stream laps it and it is
/// then committed, subscribers count it as missed. The last clone closes the publisher.
///
/// ```
/// let mut subscriber = tercet::Subscriber::open("requests")?;
/// let publisher = tercet::ConcurrentPublisher::open("requests")?;
/// std::thread::scope(|scope| {
///     scope.spawn(|| publisher.send(b"one"));
///     scope.spawn(|| publisher.send(b"two"));
/// });
/// assert_eq!(subscriber.recv()?.len() + subscriber.recv()?.len(), 6);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct ConcurrentPublisher {
    handle: Arc<Handle>,
    lookout: Lookout,
}

impl Publisher {
    pub(super) fn new(handle: Handle) -> Self {
        assert_eq!(handle.shared.writer.mode(), Mode::Exclusive);
        Self { handle, lookout: Lookout::default() }
    }

    /// Opens a lossless publisher on a topic: any text of 1 to 200 bytes.
    pub fn open(topic: &str) -> Result<Self, OpenError> {
        Self::builder(topic).open()
    }

    #[inline(always)]
    pub(super) fn sender(&mut self) -> Sender<'_> {
        // SAFETY: the mode was checked in `new`, and each claim keeps this borrow.
        unsafe { Sender::new(&self.handle, Mode::Exclusive) }
    }

    /// For the bindings: the hot path of [`claim`](Self::claim) alone. It calls nothing, so a function
    /// that tries it first needs no stack frame.
    #[doc(hidden)]
    #[inline(always)]
    pub fn claim_at_once(&mut self, len: usize) -> Option<Claim<'_>> {
        self.sender().claim_at_once(len, None).map(Claim::lend)
    }

    /// For the bindings: like `claim_at_once`, for [`send`](Self::send).
    #[doc(hidden)]
    #[inline(always)]
    pub fn send_at_once(&mut self, message: &[u8]) -> Option<Position> {
        (message.len() <= copy::LONGEST_INLINE).then(|| self.sender().send_at_once(message, None))?
    }

    /// Begins a message whose length is not known, or has no bound.
    pub fn writer(&mut self) -> FragmentWriter<'_> {
        self.writer_with(SendOptions::new())
    }

    /// Like [`writer`](Self::writer). The options hold for each fragment.
    pub fn writer_with(&mut self, options: SendOptions) -> FragmentWriter<'_> {
        FragmentWriter::new(self.sender(), options)
    }
}

impl ConcurrentPublisher {
    pub(super) fn new(handle: Handle) -> Self {
        assert_eq!(handle.shared.writer.mode(), Mode::Concurrent);
        Self { handle: Arc::new(handle), lookout: Lookout::default() }
    }

    /// Opens a lossless publisher on a topic: any text of 1 to 200 bytes.
    pub fn open(topic: &str) -> Result<Self, OpenError> {
        Self::builder(topic).open_concurrent()
    }

    #[inline(always)]
    pub(super) fn sender(&self) -> Sender<'_> {
        // SAFETY: the mode was checked in `new`.
        unsafe { Sender::new(&self.handle, Mode::Concurrent) }
    }
}

/// The methods of both publishers. They differ only in whether sending takes `&mut self`.
macro_rules! publisher_methods {
    ($publisher:ident $(, $mut:tt)?) => {
        impl $publisher {
            /// Settings for a publisher on `topic`.
            pub fn builder(topic: &str) -> PublisherBuilder {
                PublisherBuilder::new(topic)
            }

            pub(super) fn shared(&self) -> &Shared {
                &self.handle.shared
            }

            /// Sends a copy of `message`, waiting for room if need be, and gives its position.
            #[inline(always)]
            pub fn send(&$($mut)? self, message: &[u8]) -> Result<Position, SendError> {
                self.sender().send(message, SendOptions::new())
            }

            /// Like [`send`](Self::send), but gives the reason instead of waiting.
            #[inline(always)]
            pub fn try_send(&$($mut)? self, message: &[u8]) -> Result<Position, SendError> {
                self.sender().send(message, SendOptions::new().no_wait())
            }

            /// Like [`send`](Self::send), but waits for at most `timeout`.
            #[inline]
            pub fn send_timeout(&$($mut)? self, message: &[u8], timeout: Duration) -> Result<Position, SendError> {
                self.sender().send(message, SendOptions::new().timeout(timeout))
            }

            /// Like [`send`](Self::send), with a tag that travels beside the payload.
            #[inline]
            pub fn send_tagged(&$($mut)? self, tag: u64, message: &[u8]) -> Result<Position, SendError> {
                self.sender().send(message, SendOptions::new().tag(tag))
            }

            /// Like [`send`](Self::send), for the bytes of a value. [`Message::view`](crate::Message::view) reads it.
            #[inline]
            pub fn send_value<T: IntoBytes + Immutable + ?Sized>(&$($mut)? self, value: &T) -> Result<Position, SendError> {
                self.send(value.as_bytes())
            }

            /// Sends `parts`, one after another, as one message.
            #[inline]
            pub fn send_vectored(&$($mut)? self, parts: &[&[u8]]) -> Result<Position, SendError> {
                self.send_with(parts, SendOptions::new())
            }

            /// Like [`send_vectored`](Self::send_vectored), with any options.
            #[inline]
            pub fn send_with(&$($mut)? self, parts: &[&[u8]], options: SendOptions) -> Result<Position, SendError> {
                self.sender().send_parts(parts, options)
            }

            /// Sends each of `messages`, and wakes subscribers once for all of them.
            #[inline]
            pub fn send_batch(&$($mut)? self, messages: &[impl AsRef<[u8]>]) -> Result<(), BatchError> {
                self.send_batch_with(messages, SendOptions::new())
            }

            /// Like [`send_batch`](Self::send_batch). The options hold for each message.
            #[inline]
            pub fn send_batch_with(&$($mut)? self, messages: &[impl AsRef<[u8]>], options: SendOptions) -> Result<(), BatchError> {
                self.sender().send_batch(messages, options)
            }

            /// Takes room for a message of `len` bytes in shared memory, waiting if need be.
            #[inline(always)]
            pub fn claim(&$($mut)? self, len: usize) -> Result<Claim<'_>, SendError> {
                self.claim_with(len, SendOptions::new())
            }

            /// Like [`claim`](Self::claim), but gives the reason instead of waiting.
            #[inline(always)]
            pub fn try_claim(&$($mut)? self, len: usize) -> Result<Claim<'_>, SendError> {
                self.claim_with(len, SendOptions::new().no_wait())
            }

            /// Like [`claim`](Self::claim), but waits for at most `timeout`.
            #[inline]
            pub fn claim_timeout(&$($mut)? self, len: usize, timeout: Duration) -> Result<Claim<'_>, SendError> {
                self.claim_with(len, SendOptions::new().timeout(timeout))
            }

            /// Like [`claim`](Self::claim), with any options.
            #[inline(always)]
            pub fn claim_with(&$($mut)? self, len: usize, options: SendOptions) -> Result<Claim<'_>, SendError> {
                self.sender().claim(len, options)
            }

            /// Takes a buffer of `len` bytes that does not borrow the publisher. It waits only
            /// while lossless subscribers keep the heap full.
            pub fn buffer(&$($mut)? self, len: usize) -> Result<Buffer, SendError> {
                self.buffer_with(len, SendOptions::new())
            }

            /// Like [`buffer`](Self::buffer), waiting as `options` say.
            pub fn buffer_with(&$($mut)? self, len: usize, options: SendOptions) -> Result<Buffer, SendError> {
                self.sender().buffer(len, options)
            }

            /// Sends a buffer, waiting for room if need be. It is copied only if it is small, is
            /// another publisher's, or the arena was renewed since it was taken.
            pub fn send_buffer(&$($mut)? self, buffer: Buffer) -> Result<Position, Unsent> {
                self.send_buffer_with(buffer, SendOptions::new())
            }

            /// Like [`send_buffer`](Self::send_buffer), with any options.
            pub fn send_buffer_with(&$($mut)? self, buffer: Buffer, options: SendOptions) -> Result<Position, Unsent> {
                self.sender().send_buffer(buffer, options)
            }

            /// Waits until the lossless subscribers have taken all that was sent before the call.
            /// Gives `NotConnected` if the last one left, and none had.
            pub fn flush(&self) -> Result<(), SendError> {
                self.flush_within(Wait::Forever)
            }

            /// Like [`flush`](Self::flush), but waits for at most `timeout`.
            pub fn flush_timeout(&self, timeout: Duration) -> Result<(), SendError> {
                self.flush_within(Wait::at_most(timeout))
            }

            fn flush_within(&self, wait: Wait) -> Result<(), SendError> {
                let target = self.position()?;
                self.shared().wait_for(wait, |books| books.check_flushed(self.shared(), target))
            }

            /// Waits until at least `count` subscribers are linked.
            pub fn wait_for_subscribers(&self, count: usize) -> Result<(), SendError> {
                self.shared().wait_for(Wait::Forever, |books| books.check_subscribers(count))
            }

            /// Like [`wait_for_subscribers`](Self::wait_for_subscribers), for at most `timeout`.
            pub fn wait_for_subscribers_timeout(&self, count: usize, timeout: Duration) -> Result<(), SendError> {
                self.shared().wait_for(Wait::at_most(timeout), |books| books.check_subscribers(count))
            }

            /// The subscribers that are linked now. After a fork there are none.
            pub fn subscribers(&self) -> Vec<Peer> {
                let books = self.shared().own_books();
                books.map(|books| books.current_links().map(|link| link.peer.clone()).collect()).unwrap_or_default()
            }

            /// What becomes of the subscribers.
            pub fn events(&self) -> Events {
                Events::new(&self.shared().events, self.shared().epoch)
            }

            /// Where the next message starts.
            pub fn position(&self) -> Result<Position, SendError> {
                Ok(self.shared().own_books()?.store.terms.tail(&self.shared().writer))
            }

            /// Where this publisher has to wait for its slowest lossless subscriber, if it has one.
            pub fn limit(&self) -> Result<Option<Position>, SendError> {
                Ok(self.shared().own_books()?.limit())
            }

            /// Counts of what was sent, and how each subscriber is getting on.
            pub fn counters(&self) -> Result<PublisherCounters, SendError> {
                Ok(self.shared().own_books()?.counters(self.shared()))
            }

            /// The id that subscribers see as the origin of this publisher's messages.
            pub fn id(&self) -> PeerId {
                self.shared().peer.id
            }

            /// The topic.
            pub fn topic(&self) -> &str {
                &self.shared().settings.common.topic
            }
        }

        impl fmt::Debug for $publisher {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct(stringify!($publisher)).field("topic", &self.topic()).field("id", &self.id()).finish()
            }
        }
    };
}

macro_rules! waitable {
    ($($publisher:ty: $mode:ident),*) => {$(
        /// A publisher is ready, once, when there is room for a call that was refused since it last was.
        /// That call may have been a clone's.
        impl Waitable for $publisher {
            fn is_ready(&mut self) -> bool {
                // SAFETY: as in `sender`, which would borrow the lookout too.
                unsafe { Sender::new(&self.handle, Mode::$mode) }.has_room_again(&self.lookout, false)
            }

            fn arm(&mut self) -> bool {
                // SAFETY: as above.
                unsafe { Sender::new(&self.handle, Mode::$mode) }.has_room_again(&self.lookout, true)
            }

            fn descriptor(&self) -> io::Result<Descriptor<'_>> {
                if self.shared().epoch.is_inherited() { Err(SendError::Forked.into()) } else { self.lookout.beacon.descriptor() }
            }
        }
    )*};
}

publisher_methods!(Publisher, mut);
publisher_methods!(ConcurrentPublisher);
waitable!(Publisher: Exclusive, ConcurrentPublisher: Concurrent, &ConcurrentPublisher: Concurrent);

#[cfg(test)]
mod tests {
    use crate::Publisher;
    use crate::testing::Stage;

    #[test]
    fn a_subscriber_is_in_step_while_it_has_at_most_the_last_block_or_has_taken_all() {
        let stage = Stage::new();
        let mut subscriber = stage.subscriber().open().unwrap();
        let mut publisher = Publisher::builder(subscriber.topic()).dir(&stage.0).open().unwrap();
        let is_in_step = |publisher: &Publisher| publisher.handle.shared.books.lock().check_in_step().is_ok();
        for is_only_block in [true, false] {
            publisher.try_claim(2 << 20).unwrap().commit();
            assert_eq!(is_in_step(&publisher), is_only_block);
        }
        let _first = subscriber.recv().unwrap().hold();
        assert!(!is_in_step(&publisher));
        let _second = subscriber.recv().unwrap().hold();
        assert!(is_in_step(&publisher));
    }
}
