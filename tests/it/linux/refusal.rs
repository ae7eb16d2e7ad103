//! What the kernel refuses is an error, never a signal, and the stream stays usable.

use std::fs;

use rustix::process::{Resource, getrlimit, setrlimit};
use tercet::{Delivery, OpenError, SendError};

use crate::support::privileges::{limit, open_to_all, set_mode, stop_being_root};
use crate::support::*;

#[test]
fn a_new_arena_that_is_refused_fails_one_claim_and_the_stream_goes_on() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut publisher = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().delivery(Delivery::Lossy).heap_len(4 * MIB).open().unwrap();
        send(&mut publisher, 0..1, 3 * MIB);
        hear("held");
        let before = getrlimit(Resource::Fsize);
        // Shared memory counts as a file, and going past this limit raises `SIGXFSZ`.
        limit(Resource::Fsize, MIB);
        let refused = publisher.claim(3 * MIB).err();
        send(&mut publisher, 1..2, 100);
        setrlimit(Resource::Fsize, before).unwrap();
        assert!(matches!(refused, Some(SendError::OutOfMemory { .. })), "{refused:?}");
        send(&mut publisher, 2..3, 3 * MIB);
    });
    let held = subscriber.recv_timeout(PATIENCE).unwrap().hold();
    publisher.tell("held");
    publisher.finish();
    assert_eq!([payload::check_marks(&held), next(&mut subscriber), next(&mut subscriber)], [0, 1, 2]);
}

#[test]
fn a_directory_that_cannot_be_written_is_refused_with_the_remedy() {
    let topic = open_to_all(Topic::new());
    let child = topic.below("read-only").spawn((), |topic, ()| {
        stop_being_root();
        fs::create_dir(topic.dir()).unwrap();
        set_mode(topic.dir(), 0o500);
        for error in [topic.publisher().open().unwrap_err(), topic.subscriber().open().unwrap_err()] {
            assert!(matches!(&error, OpenError::Directory { path, .. } if path == topic.dir()), "{error}");
            assert!(error.to_string().contains("TERCET_DIR"));
        }
    });
    child.finish();
}
