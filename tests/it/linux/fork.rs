//! A forked child neither disturbs its parent's streams nor hides its death.

use std::panic::{self, AssertUnwindSafe};

use rustix::process::{Pid, WaitOptions, waitpid};
use tercet::{Departure, Event, Flow, RecvError, SendError};

use crate::support::*;

/// Runs `body` in a forked child, which then exits.
fn fork(body: impl FnOnce()) -> Pid {
    // SAFETY: the other threads are the conductor, which is under test, and one that only waits.
    match unsafe { libc::fork() } {
        // SAFETY: `_exit` only ends the process.
        0 => unsafe { libc::_exit(panic::catch_unwind(AssertUnwindSafe(body)).is_err().into()) },
        pid => Pid::from_raw(pid).unwrap(),
    }
}

fn finish(child: Pid) {
    assert_eq!(waitpid(Some(child), WaitOptions::empty()).unwrap().unwrap().1.exit_status(), Some(0));
}

#[test]
fn a_child_gets_an_error_from_an_inherited_publisher_and_drops_it_without_harm() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let parent = topic.spawn((), |topic, ()| {
        let mut publisher = Some(topic.publisher().open().unwrap());
        send(publisher.as_mut().unwrap(), 0..1, MIB);
        let files = topic.files();
        finish(fork(|| {
            let mut inherited = publisher.take().unwrap();
            assert_eq!(inherited.send(b"small"), Err(SendError::Forked));
            assert_eq!(inherited.claim(MIB).err(), Some(SendError::Forked));
        }));
        assert_eq!(topic.files(), files);
        send(publisher.as_mut().unwrap(), 1..3, MIB);
    });
    assert_eq!([(); 3].map(|()| next(&mut subscriber)), [0, 1, 2]);
    parent.finish();
}

#[test]
fn a_child_releases_nothing_of_its_parents_and_can_open_its_own() {
    let topic = Topic::new();
    let mut publisher = topic.publisher().open().unwrap();
    let mut parent = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        let held = subscriber.recv().unwrap().hold();
        let mut inherited = Some((subscriber, held));
        finish(fork(|| {
            assert_eq!(inherited.take().unwrap().0.try_recv().err(), Some(RecvError::Forked));
            let mut own = topic.subscriber().open().unwrap();
            say("forked");
            assert_eq!(next(&mut own), 1);
        }));
        let (mut subscriber, held) = inherited.unwrap();
        (1..20).for_each(|sequence| assert_eq!(next(&mut subscriber), sequence));
        assert_eq!(payload::check_marks(&held), 0);
    });
    send(&mut publisher, 0..1, MIB);
    parent.expect("forked");
    send(&mut publisher, 1..20, MIB);
    parent.finish();
}

#[test]
fn a_child_that_is_forked_inside_a_poll_gets_out_of_it() {
    let topic = Topic::new();
    let mut publisher = topic.publisher().open().unwrap();
    let parent = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        for is_controlled in [false, true] {
            subscriber.wait().unwrap();
            let mut pid = -1;
            // SAFETY: as in `fork`.
            let mut handler = || pid = unsafe { libc::fork() };
            let polled = match is_controlled {
                false => subscriber.poll(1, |_| handler()),
                true => subscriber.poll_controlled(1, |_| (handler(), Flow::Continue).1),
            };
            // SAFETY: as in `fork`.
            finish(Pid::from_raw(pid).unwrap_or_else(|| unsafe { libc::_exit((polled != Ok(1)).into()) }));
        }
    });
    send(&mut publisher, 0..2, 100);
    parent.finish();
}

#[test]
fn a_process_can_fork_while_it_exits() {
    extern "C" fn fork_and_wait() {
        finish(fork(|| {}));
    }
    let topic = Topic::new();
    let parent = topic.spawn((), |topic, ()| {
        let _publisher = topic.publisher().open().unwrap();
        fork_and_wait();
        // SAFETY: the handler is a plain function.
        unsafe { libc::atexit(fork_and_wait) };
        std::process::exit(0);
    });
    parent.finish();
}

#[test]
fn a_death_is_noticed_while_a_forked_child_lives_on() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let mut parent = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        send(&mut publisher, 0..1, 100);
        fork(|| {
            say("forked");
            // It ends with its input, which the test keeps open until its own end.
            std::io::stdin().lines().for_each(|line| say(line.unwrap()));
        });
        linger();
    });
    parent.expect("forked");
    parent.kill();
    assert_eq!(next(&mut subscriber), 0);
    wait_until_departed(&mut subscriber);
    wait_for_event(&subscriber.events(), |event| matches!(event, Event::Left(_, Departure::Crashed)));
    parent.tell("still here");
    parent.expect("still here");
}
