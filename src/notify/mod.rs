//! Waiting: a short spin, then a sleep from which no wake-up is lost.

#![forbid(unsafe_code)]

mod doorbell;
mod flags;
mod idle;
mod pace;
mod trail;
mod waiters;

pub use doorbell::Doorbell;
pub use flags::{SleepFlag, Streaming, Want, WantFlag};
pub use idle::{Deadline, Idle, Spinner, Wait};
pub use pace::Pace;
pub use trail::Trail;
pub use waiters::{Beacon, Beacons, Waiters, block_on};
