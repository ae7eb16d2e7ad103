//! What the tests of async calls share.

use std::pin::pin;
use std::task::{Context, Waker};

use tercet::Subscriber;
use tokio::runtime::{Builder, Runtime};

pub fn new_runtime() -> Runtime {
    Builder::new_current_thread().enable_all().build().unwrap()
}

/// Polls a receive once and drops it, as a `select!` does that it loses.
#[track_caller]
pub fn begin_and_cancel(subscriber: &mut Subscriber) {
    let mut context = Context::from_waker(Waker::noop());
    assert!(pin!(subscriber.recv_async()).poll(&mut context).is_pending());
}
