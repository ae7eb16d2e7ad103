//! What the tests share. A test makes a [`Topic`], and runs its peers in child processes:
//!
//! ```ignore
//! let topic = Topic::new();
//! let mut subscriber = topic.subscriber().open().unwrap();
//! let mut child = topic.spawn((7_u64, 100_usize), |topic, (sequence, len)| {
//!     topic.publisher().open().unwrap().send(&payload::new(sequence, len)).unwrap();
//!     say("sent");
//!     hear("exit");
//! });
//! child.expect("sent");
//! child.kill();
//! assert_eq!(payload::check(&subscriber.recv_timeout(PATIENCE).unwrap()), 7);
//! ```

#![cfg_attr(not(target_os = "linux"), allow(dead_code, unused_imports, reason = "some parts serve only Linux's tests"))]

mod argument;
mod child;
mod messages;
mod patience;
pub mod payload;
pub mod platform;
#[cfg(target_os = "linux")]
pub mod privileges;
mod remote;
mod runtime;
mod topic;

use std::io::{self, Write};
use std::thread;
use std::time::Duration;

pub use argument::Argument;
pub use child::{Child, Program, hear, linger, listen, say, wait_until_asleep};
pub(crate) use messages::with_publisher;
pub use messages::{
    INLINE, LENS, MAX_POSITION, TERM, assert_drained, pass_messages, receive, send_until_back_pressured,
    wait_until_departed,
};
pub use patience::{PATIENCE, wait_for, wait_for_event, wait_until};
pub use remote::{RemotePublisher, RemoteSubscriber, next, send};
pub use runtime::*;
pub use topic::Topic;

pub const KIB: usize = 1 << 10;
pub const MIB: usize = 1 << 20;
/// The length of a large video frame.
pub const FRAME: usize = 20_000_000;
/// A wait that is meant to run out.
pub const BRIEFLY: Duration = Duration::from_millis(20);
/// A time limit that is meant to be exceeded.
pub const SOON: Duration = Duration::from_millis(100);

/// The value of an environment variable, if it is set.
pub fn setting<T: std::str::FromStr>(name: &str) -> Option<T> {
    let text = std::env::var(name).ok().filter(|text| !text.is_empty())?;
    Some(text.parse().unwrap_or_else(|_| panic!("cannot read {name}={text:?}")))
}

/// `full` with `TERCET_TEST_FULL=1`, and otherwise `quick`.
pub fn scaled<T>(quick: T, full: T) -> T {
    if setting("TERCET_TEST_FULL") == Some(1) { full } else { quick }
}

/// A seed for a test's random choices, which it prints.
pub fn seed() -> u64 {
    let seed = setting("TERCET_TEST_SEED").unwrap_or_else(|| fastrand::u64(..));
    println!("TERCET_TEST_SEED={seed}");
    seed
}

/// Says that this test cannot run here.
pub fn skip(reason: &str) {
    // Not `eprintln`, whose output the test framework would keep back.
    let _ = writeln!(io::stderr(), "skipped {}: {reason}", thread::current().name().unwrap_or("a test"));
}
