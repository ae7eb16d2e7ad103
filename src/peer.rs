//! Who is at the other end.

#![forbid(unsafe_code)]

use std::fmt;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;

use crate::text::quoted;

/// What happens when a subscriber cannot keep up. A link is lossy if either side chose that.
///
/// ```
/// let builder = tercet::Subscriber::builder("camera").delivery(tercet::Delivery::Latest);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Delivery {
    /// The publisher waits.
    #[default]
    Lossless,
    /// The subscriber misses the oldest messages, and is told how many.
    Lossy,
    /// Lossy, and the subscriber skips to each publisher's newest message. For subscribers only.
    Latest,
}

impl Delivery {
    pub(crate) const ALL: [Self; 3] = [Self::Lossless, Self::Lossy, Self::Latest];

    /// What a link gets between this subscriber and a publisher.
    pub(crate) fn with_publisher(self, publisher: Self) -> Self {
        if self == Self::Lossless { publisher } else { self }
    }
}

impl fmt::Display for Delivery {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Lossless => "lossless",
            Self::Lossy => "lossy",
            Self::Latest => "latest",
        })
    }
}

/// A random number that each publisher and subscriber draws when it opens.
///
/// ```
/// let publisher = tercet::Publisher::open("ids")?;
/// assert_eq!(publisher.id().to_string().len(), 16);
/// # Ok::<(), tercet::OpenError>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct PeerId(pub(crate) u64);

impl PeerId {
    pub(crate) fn random() -> Self {
        // A forked child inherits the hasher's keys, so they alone are not enough.
        Self(RandomState::new().hash_one((std::process::id(), crate::os::uptime())))
    }

    /// The number.
    pub const fn get(self) -> u64 {
        self.0
    }
}

impl fmt::Display for PeerId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:016x}", self.0)
    }
}

/// A publisher or a subscriber, as the other side sees it. Displayed, its name is escaped.
///
/// ```
/// let mut subscriber = tercet::Subscriber::open("origins")?;
/// tercet::Publisher::builder("origins").name("left camera").open()?.send(b"frame")?;
/// assert_eq!(subscriber.recv()?.origin().name(), Some("left camera"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Peer {
    pub(crate) id: PeerId,
    pub(crate) name: Option<Arc<str>>,
    pub(crate) pid: u32,
    pub(crate) delivery: Delivery,
}

impl Peer {
    /// The longest name, in bytes.
    pub const MAX_NAME_LEN: usize = 64;

    /// An id that changes with each restart.
    pub fn id(&self) -> PeerId {
        self.id
    }

    /// The name that it chose, if any.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// Its process id, in its own PID namespace.
    pub fn pid(&self) -> u32 {
        self.pid
    }

    /// The delivery that the link to it got.
    pub fn delivery(&self) -> Delivery {
        self.delivery
    }

    /// Reads a name that a peer sent. Empty bytes are no name.
    pub(crate) fn parse_name(bytes: &[u8]) -> Option<Option<Arc<str>>> {
        let name = str::from_utf8(bytes).ok().filter(|name| name.len() <= Self::MAX_NAME_LEN)?;
        Some((!name.is_empty()).then(|| name.into()))
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.name {
            Some(name) => write!(f, "{} (pid {})", quoted(&**name), self.pid),
            None => write!(f, "{} (pid {})", self.id, self.pid),
        }
    }
}
