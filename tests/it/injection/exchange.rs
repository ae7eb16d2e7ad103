//! A short life of a topic that makes each kind of system call, and must lose nothing.

use std::fmt::Display;
use std::time::Duration;
use std::{io, thread};

use rustix::event::{PollFd, PollFlags, poll};
use tercet::{OpenError, SendError, Subscriber, Waitable};

use crate::support::{KIB, MIB, PATIENCE, Topic, payload, wait_for, wait_until_departed};

/// The second and third go through the heap.
const LENS: [usize; 3] = [100, 20 * KIB, 100 * KIB];

/// Tries again, as a user would, after each error that `is_explained`.
#[track_caller]
fn persist<T, E: Display>(is_explained: impl Fn(&E) -> bool, mut attempt: impl FnMut() -> Result<T, E>) -> T {
    wait_for("a call to succeed", || {
        let result = attempt().inspect_err(|error| {
            assert!(is_explained(error), "this error is not the one that was injected: {error}");
            thread::sleep(Duration::from_millis(2));
        });
        result.ok()
    })
}

/// Goes to sleep on a descriptor, which `cause` must then make ready.
#[track_caller]
pub fn assert_wakes(sleeper: &mut impl Waitable, cause: impl FnOnce()) {
    assert!(!sleeper.arm(), "it was ready too early");
    cause();
    loop {
        let descriptor = sleeper.descriptor().unwrap();
        let ready = poll(&mut [PollFd::new(&descriptor, PollFlags::IN)], Some(&PATIENCE.try_into().unwrap()));
        assert_eq!(ready, Ok(1), "a wake-up was lost");
        if sleeper.arm() {
            return;
        }
    }
}

#[track_caller]
fn expect(subscriber: &mut Subscriber, sequence: usize) {
    let message = subscriber.recv_timeout(PATIENCE).expect("a message was lost");
    assert_eq!((payload::check(&message), message.len()), (sequence as u64, LENS[sequence]));
}

pub fn run(topic: &Topic, injected: i32) {
    // That is how populating says that there is no memory.
    let injected = if injected == libc::EFAULT { libc::ENOMEM } else { injected };
    let names_it = |error: &io::Error| error.to_string().contains(&format!("(os error {injected})"));
    let explains_opening = |error: &OpenError| match error {
        OpenError::System { cause, .. } | OpenError::Directory { cause, .. } => names_it(cause),
        _ => false,
    };
    let refusal = SendError::OutOfMemory { cause: io::Error::from_raw_os_error(injected).kind() };
    // A short patience brings the next tick sooner, at which a failed wake-up is repeated.
    let subscribe = || {
        persist(explains_opening, || topic.subscriber().pretouch(true).stalled_after(Duration::from_millis(200)).open())
    };

    let mut early = subscribe();
    let settings = topic.publisher().term_len(64 * KIB).heap_len(MIB).queue_depth(1);
    // Each refusal halves the heap, so an outage that ends during an opening can leave too little.
    let mut publisher = wait_for("a heap that holds both large messages", || {
        let publisher = persist(explains_opening, || settings.clone().open());
        (publisher.counters().unwrap().heap_len >= 256 * KIB as u64).then_some(publisher)
    });
    let mut late = subscribe();
    persist(names_it, || publisher.descriptor().map(drop));
    let send = |publisher: &mut tercet::Publisher, sequence: usize| {
        let message = payload::new(sequence as u64, LENS[sequence]);
        persist(|error| *error == refusal, || publisher.send_timeout(&message, PATIENCE));
    };

    send(&mut publisher, 0);
    send(&mut publisher, 1);
    assert_eq!(publisher.try_claim(LENS[2]).err(), Some(SendError::BackPressured));
    assert_wakes(&mut publisher, || {
        for subscriber in [&mut early, &mut late] {
            expect(subscriber, 0);
            expect(subscriber, 1);
        }
    });
    drop(early);
    send(&mut publisher, 2);
    drop(publisher);
    expect(&mut late, 2);
    wait_until_departed(&mut late);
}
