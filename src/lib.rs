//! Messages between processes on one machine, through shared memory.
//!
//! Small messages go through a lock-free log, large ones are lent with no copy, and one API serves
//! both. There is no daemon, a waiting process sleeps, and any peer may be killed or frozen.
//!
//! ```
//! let mut subscriber = tercet::Subscriber::open("greetings")?;
//! let mut publisher = tercet::Publisher::open("greetings")?;
//! publisher.send(b"hello")?;
//! assert_eq!(*subscriber.recv()?, *b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! Start at [`Publisher`] and [`Subscriber`]. [`ConcurrentPublisher`] serves many threads, a
//! [`WaitSet`] many topics, and [`Events`] tell what becomes of peers.

mod arena;
mod bulk;
mod control;
mod error;
mod events;
mod heap;
mod hint;
mod lock;
mod log;
mod mailbox;
pub mod monitor;
mod notify;
mod os;
mod peer;
mod publisher;
mod settings;
mod subscriber;
mod sync;
#[cfg(any(test, fuzzing))]
#[doc(hidden)]
pub mod testing;
mod text;
mod typed;
mod wait_set;

pub use control::{LAYOUT_VERSION, MAX_PEERS};
pub use error::{BatchError, OpenError, RecvError, SendError, Unsent};
pub use events::{Departure, Event, Events};
pub use log::{Part, Position};
pub use notify::Idle;
pub use os::Descriptor;
pub use peer::{Delivery, Peer, PeerId};
pub use publisher::{
    Buffer, Claim, ConcurrentPublisher, FragmentWriter, LinkCounters, Publisher, PublisherBuilder, PublisherCounters,
    SendOptions,
};
pub use settings::default_dir;
#[cfg(feature = "tokio")]
pub use subscriber::MessageStream;
pub use subscriber::{Flow, Fragments, HeldMessage, Message, Subscriber, SubscriberBuilder};
pub use typed::ViewError;
pub use wait_set::{Key, Member, WaitSet, Waitable};
