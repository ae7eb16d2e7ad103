//! The most peers on a topic.

use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixDatagram;
use std::{fs, io};

use rustix::fs::{Mode, OFlags};
use tercet::{Delivery, OpenError};

use crate::support::{Topic, wait_until};

const MAX_PEERS: usize = 1024;

/// A datagram socket is of the wrong type for a live listener, and so never disturbs it.
fn is_dead(socket: &OwnedFd) -> bool {
    let connected = UnixDatagram::unbound().unwrap().connect(format!("/proc/self/fd/{}", socket.as_raw_fd()));
    connected.is_err_and(|error| error.kind() == io::ErrorKind::ConnectionRefused)
}

/// Gives one live peer's file many names, each with another id, which is far cheaper than a crowd.
fn fill_topic<P>(open: impl Fn(&Topic) -> Result<P, OpenError>, id: impl Fn(&P) -> String) {
    let topic = Topic::new();
    let first = open(&topic).unwrap();
    let file = topic.files().remove(0);
    let alias = |number: usize| file.to_str().unwrap().replace(&id(&first), &format!("{number:016x}"));
    (2..MAX_PEERS).for_each(|number| fs::hard_link(&file, alias(number)).unwrap());
    let _last = open(&topic).expect("there is room for one more");
    assert!(matches!(open(&topic), Err(OpenError::TooManyPeers { max: MAX_PEERS })));
    assert_eq!(topic.files().len(), MAX_PEERS, "the refused peer left its file");

    // This one keeps the topic full when the first takes its own file away.
    fs::hard_link(&file, alias(MAX_PEERS)).unwrap();
    let socket = rustix::fs::open(&file, OFlags::PATH | OFlags::CLOEXEC, Mode::empty()).unwrap();
    drop(first);
    // Another test's child has a copy of the listener between its fork and its exec.
    wait_until("the listener to close", || is_dead(&socket));
    open(&topic).expect("the dead do not count");
}

#[test]
fn the_1025th_publisher_on_a_topic_is_refused() {
    fill_topic(|topic| topic.publisher().open(), |publisher| publisher.id().to_string());
}

#[test]
fn the_1025th_subscriber_on_a_topic_is_refused() {
    fill_topic(|topic| topic.subscriber().delivery(Delivery::Lossy).open(), |subscriber| subscriber.id().to_string());
}
