//! Waiting for a descriptor in a tokio runtime.

use std::io;
use std::os::fd::{AsFd, AsRawFd, RawFd};
use std::task::{Context, Poll};

use tokio::io::Interest;
use tokio::io::unix::AsyncFd;
use tokio::runtime;

use super::{Descriptor, Handle};

/// A descriptor's place in the current runtime.
#[derive(Debug)]
pub struct Readiness {
    watched: AsyncFd<Duplicate>,
    runtime: runtime::Id,
}

#[derive(Debug)]
struct Duplicate(Handle);

impl AsRawFd for Duplicate {
    fn as_raw_fd(&self) -> RawFd {
        self.0.as_fd().as_raw_fd()
    }
}

impl Readiness {
    pub fn new(descriptor: Descriptor<'_>) -> io::Result<Self> {
        let duplicate = Duplicate(Handle::open(|| rustix::io::fcntl_dupfd_cloexec(descriptor, 0))?);
        // SAFETY: the duplicate is ours, and stays open until it is dropped.
        let watched = unsafe { AsyncFd::register_with_interest(duplicate, Interest::READABLE) }?;
        Ok(Self { watched, runtime: runtime::Handle::current().id() })
    }

    /// Ready once for each time that the descriptor has become ready, and perhaps more often. It fails
    /// once its runtime has ended, and in another runtime, since nothing may be driving its own.
    pub fn poll(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        if runtime::Handle::try_current().is_ok_and(|current| current.id() != self.runtime) {
            return Poll::Ready(Err(io::ErrorKind::NotConnected.into()));
        }
        self.watched.poll_read_ready(context).map_ok(|mut ready| ready.clear_ready())
    }
}
