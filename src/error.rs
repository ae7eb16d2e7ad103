//! What can go wrong, and what to do about it.

#![forbid(unsafe_code)]

use std::io::{self, ErrorKind};
use std::path::PathBuf;

use thiserror::Error;

use crate::Buffer;
use crate::text::quoted;

/// Why a publisher or a subscriber could not be opened.
///
/// ```
/// assert!(matches!(tercet::Publisher::open(""), Err(tercet::OpenError::InvalidTopic { len: 0 })));
/// ```
#[derive(Debug, Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum OpenError {
    /// The topic is empty or too long.
    #[error("the topic has {len} bytes; choose one of 1 to 200")]
    InvalidTopic { len: usize },
    /// A setting of the builder is out of range.
    #[error("{setting} is {value}; it must be {allowed}")]
    InvalidSetting { setting: &'static str, value: String, allowed: &'static str },
    /// The directory where peers meet cannot be made or written.
    #[error("cannot use the directory {}: {cause}; set TERCET_DIR to one that you can write to", quoted(.path))]
    Directory { path: PathBuf, cause: io::Error },
    /// The directory where peers meet is another user's, and not shared.
    #[error(
        "the directory {} belongs to {owner}; set TERCET_DIR to one of your own, or to one that a group of yours can write to",
        quoted(.path)
    )]
    ForeignDirectory { path: PathBuf, owner: String },
    /// The topic has as many publishers, or subscribers, as it can.
    #[error("the topic already has {max} peers of this kind; close some, or spread them over more topics")]
    TooManyPeers { max: usize },
    /// The system refused memory, a descriptor or a thread.
    #[error("cannot {action}: {cause}; check this process's limits")]
    System { action: &'static str, cause: io::Error },
}

impl OpenError {
    pub(crate) fn system(action: &'static str) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::System { action, cause }
    }
}

/// Why a message was not sent. Nothing of it was, and the publisher stays usable.
///
/// ```
/// let mut publisher = tercet::Publisher::open("nobody listens")?;
/// assert_eq!(publisher.try_send(b"hello"), Err(tercet::SendError::NotConnected));
/// # Ok::<(), tercet::OpenError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum SendError {
    /// A lossless publisher has no subscriber.
    #[error("the topic has no subscriber; wait for one, or choose lossy delivery")]
    NotConnected,
    /// A lossless subscriber is too far behind.
    #[error("a lossless subscriber is too far behind; try again when it has caught up")]
    BackPressured,
    /// The time ran out.
    #[error("timed out waiting for subscribers")]
    Timeout,
    /// The message would not fit even into an empty heap.
    #[error("a message of {len} bytes is larger than the limit of {max}; raise heap_len, or send it in fragments")]
    MessageTooLarge { len: usize, max: usize },
    /// Other messages and buffers leave no room for this one.
    #[error("the heap has no room for {len} bytes; let go of some buffers or messages, or raise heap_len")]
    HeapFull { len: usize },
    /// The system refused memory, or a descriptor for it.
    #[error("the system refused shared memory ({cause}); free some, or raise this process's limits")]
    OutOfMemory { cause: ErrorKind },
    /// There is no subscriber but one of another layout version. This is reported once.
    #[error("a subscriber has layout version {theirs} and this publisher {ours}; use matching releases of tercet")]
    Incompatible { ours: u32, theirs: u32 },
    /// The publisher was inherited through `fork`.
    #[error("this publisher belongs to the parent process; open a new one after a fork")]
    Forked,
}

impl SendError {
    /// Whether the same call can succeed once there is a subscriber, or room.
    pub fn may_pass(self) -> bool {
        matches!(self, Self::NotConnected | Self::BackPressured | Self::HeapFull { .. } | Self::Timeout)
    }
}

/// Why no message, or no event, was received.
///
/// ```
/// let mut subscriber = tercet::Subscriber::open("nobody speaks")?;
/// assert_eq!(subscriber.try_recv().err(), Some(tercet::RecvError::Empty));
/// # Ok::<(), tercet::OpenError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum RecvError {
    /// Nothing is ready.
    #[error("nothing is ready")]
    Empty,
    /// The time ran out.
    #[error("timed out waiting to receive")]
    Timeout,
    /// The next message is large, and for seconds none of those held was released. It is not lost.
    #[error("{max_held} large messages of one publisher are held, and the next waits; drop some, or raise max_held")]
    TooManyHeld { max_held: usize },
    /// A fragmented message was too long to assemble. It counts as missed, and the stream goes on.
    #[error(
        "a fragmented message is longer than {max} bytes and was skipped; raise the limit, or take it piece by piece"
    )]
    MessageTooLarge { max: usize },
    /// A publisher's log holds garbage. Its link is closed, and the others go on.
    #[error("the log of the publisher with pid {pid} is corrupt, and was let go; restart that process")]
    Corrupt { pid: u32 },
    /// A newer subscriber has taken this one's name. It gets no more messages.
    #[error("a newer subscriber has taken this one's name; give each its own name, or none")]
    Replaced,
    /// There is no publisher but one of another layout version. This is reported once.
    #[error("a publisher has layout version {theirs} and this subscriber {ours}; use matching releases of tercet")]
    Incompatible { ours: u32, theirs: u32 },
    /// From [`Events`](crate::Events) only: their publisher or subscriber is closed.
    #[error("there will be no more events, since their source is closed")]
    Closed,
    /// The system refused to wait for us in an async runtime.
    #[error("cannot register with the async runtime ({cause}); check this process's limits")]
    System { cause: ErrorKind },
    /// The handle was inherited through `fork`.
    #[error("this handle belongs to the parent process; open a new one after a fork")]
    Forked,
}

/// A buffer that could not be sent, handed back so that it can be sent later.
///
/// ```
/// let mut publisher = tercet::Publisher::open("nobody takes buffers")?;
/// let buffer = publisher.buffer(1 << 20)?;
/// let unsent = publisher.send_buffer_with(buffer, tercet::SendOptions::new().no_wait()).unwrap_err();
/// assert_eq!(unsent.buffer.len(), 1 << 20);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Error)]
#[error("{cause}")]
pub struct Unsent {
    /// The buffer, unchanged.
    pub buffer: Buffer,
    /// Why it was not sent.
    pub cause: SendError,
}

/// A batch that was sent only in part.
///
/// ```
/// let mut publisher = tercet::Publisher::open("nobody takes batches")?;
/// let error = publisher.send_batch_with(&[b"a", b"b"], tercet::SendOptions::new().no_wait()).unwrap_err();
/// assert_eq!(error.sent, 0);
/// # Ok::<(), tercet::OpenError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Error)]
#[error("after {sent} messages of the batch: {cause}")]
pub struct BatchError {
    /// How many messages, from the first on, were sent.
    pub sent: usize,
    /// Why the next was not.
    pub cause: SendError,
}

impl From<SendError> for io::Error {
    fn from(error: SendError) -> Self {
        let kind = match error {
            SendError::NotConnected => ErrorKind::BrokenPipe,
            SendError::BackPressured => ErrorKind::WouldBlock,
            SendError::Timeout => ErrorKind::TimedOut,
            SendError::MessageTooLarge { .. } => ErrorKind::InvalidInput,
            SendError::HeapFull { .. } | SendError::OutOfMemory { .. } => ErrorKind::OutOfMemory,
            SendError::Incompatible { .. } | SendError::Forked => ErrorKind::Other,
        };
        Self::new(kind, error)
    }
}
