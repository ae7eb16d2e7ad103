//! Containers that share nothing but the directory.

use std::process::{self, Command};

use tercet::{Departure, Event};

use crate::support::*;

/// Runs its arguments as PID 1, with no network, and with a `/dev/shm` of one megabyte.
const CONTAINER: [&str; 13] = [
    "unshare",
    "--map-root-user",
    "--pid",
    "--net",
    "--ipc",
    "--mount",
    "--mount-proc",
    "--fork",
    "--kill-child",
    "sh",
    "-c",
    "mount -t tmpfs -o size=1m tmpfs /dev/shm && exec \"$@\"",
    "sh",
];

#[test]
fn peers_that_are_both_pid_1_pass_frames_beside_a_tiny_dev_shm_and_notice_deaths() {
    if !Command::new(CONTAINER[0]).args(&CONTAINER[1..]).arg("true").output().is_ok_and(|run| run.status.success()) {
        return skip("this user cannot make namespaces with unshare");
    }
    let topic = Topic::new();
    let contain = |body: fn(&Topic, ())| Program::wrapped(&CONTAINER, &topic, (), body).spawn();
    let start_publisher = || {
        contain(|topic, ()| {
            let mut publisher = topic.publisher().open().unwrap();
            (0..3).for_each(|sequence| _ = publisher.send(&payload::new(sequence, FRAME)).unwrap());
            say(wait_for_event(&publisher.events(), |event| matches!(event, Event::Left(..))));
        })
    };
    let mut subscriber = contain(|topic, ()| {
        let mut subscriber = topic.subscriber().name("viewer").open().unwrap();
        loop {
            for sequence in 0..3 {
                let frame = subscriber.recv().unwrap();
                assert_eq!((payload::check(&frame), frame.origin().pid(), process::id()), (sequence, 1, 1));
            }
            say("received");
            wait_until_departed(&mut subscriber);
            wait_for_event(&subscriber.events(), |event| matches!(event, Event::Left(_, Departure::Crashed)));
            say("noticed");
        }
    });
    let mut first = start_publisher();
    subscriber.expect("received");
    first.kill();
    subscriber.expect("noticed");
    let mut second = start_publisher();
    subscriber.expect("received");
    subscriber.kill();
    second.expect("\"viewer\" (pid 1) crashed");
}
