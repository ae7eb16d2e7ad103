//! System calls that fail. Only Linux has seccomp, by which a child makes its own calls fail.
//!
//! Errors that state a fact are left out, since they would be lies: that nobody listens, that a
//! file is missing, that an eventfd is full, that a valid argument is not.

#![cfg(target_os = "linux")]

mod exchange;
mod saboteur;

use std::time::Duration;
use std::{io, process, thread};

use libc::*;
use tercet::{Idle, SendError};

use self::saboteur::{Call, Saboteur};
use crate::support::{MIB, Topic, pass_messages, payload, platform, say, skip, wait_until};

/// Runs `body` in a child, unless that cannot filter its calls, as under an emulator.
fn in_child(body: fn(&Topic, ())) {
    let topic = Topic::new();
    let mut child = topic.spawn((), body);
    if child.parse() {
        child.finish();
    } else {
        skip("it needs seccomp");
    }
}

fn sabotage(call: Call) -> &'static Saboteur {
    let saboteur = Saboteur::install(call);
    say(saboteur.is_some());
    saboteur.unwrap_or_else(|| process::exit(0))
}

/// Makes the first call fail in one exchange, the second in the next, and so on. Each error comes
/// once; and the first, unless it is an interruption, also for a while.
fn fail_in_turn(topic: &Topic, call: Call, errors: &[c_int]) {
    const OUTAGE: Duration = Duration::from_millis(20);
    /// Retries with back-off stay far below this, and a loop without a pause far above.
    const MOST_FAILURES: u64 = 200;
    const CONDUCTORS_DESCRIPTORS: usize = 2;

    let (saboteur, pid) = (sabotage(call), process::id());
    let descriptors = platform::descriptor_count(pid) + CONDUCTORS_DESCRIPTORS;
    let lasting = errors.first().filter(|&&error| error != EINTR).map(|&error| (error, OUTAGE));
    for (error, duration) in errors.iter().map(|&error| (error, Duration::ZERO)).chain(lasting) {
        for spared in 0.. {
            let case = Case(format!("{} for {duration:?} after {spared} calls", io::Error::from_raw_os_error(error)));
            saboteur.plan(spared, error, duration);
            exchange::run(topic, error);
            let failures = saboteur.rest();
            assert!(failures < MOST_FAILURES, "it spins: {failures} calls failed");
            wait_until("all to be given back", || {
                platform::descriptor_count(pid) == descriptors && platform::shared_mapped(pid) == 0
            });
            if call.removes_files() {
                drop(topic.publisher().open().unwrap());
            }
            assert!(topic.files().is_empty(), "{:?} were left", topic.files());
            drop(case);
            // A sleeper's calls go on for as long as it is left to sleep.
            if failures == 0 || spared == 100 {
                assert!(spared > 0, "the call is never made");
                break;
            }
        }
    }
}

/// Names the case that fails.
struct Case(String);

impl Drop for Case {
    fn drop(&mut self) {
        if thread::panicking() {
            eprintln!("{}: {}", module_path!(), self.0);
        }
    }
}

macro_rules! each_is_reported_or_retried {
    ($($test:ident: $call:expr => $errors:expr;)*) => {$(
        #[test]
        fn $test() {
            in_child(|topic, ()| fail_in_turn(topic, $call, &$errors));
        }
    )*};
}

/// These calls, and on x86-64 also their older forms.
macro_rules! calls {
    ($($number:ident),* $(; $($older:ident),*)?) => {
        Call::any(&[$($number,)* $($(#[cfg(target_arch = "x86_64")] $older,)*)?])
    };
}

const POPULATE: Call = calls!(SYS_madvise).with(2, MADV_POPULATE_WRITE);

each_is_reported_or_retried! {
    making_memory_may_fail: calls!(SYS_memfd_create) => [EMFILE, ENFILE, ENOMEM, EPERM];
    sizing_memory_may_fail: calls!(SYS_ftruncate) => [EFBIG, EINTR, EIO, EPERM];
    sealing_memory_may_fail: calls!(SYS_fcntl).with(1, F_ADD_SEALS) => [EBUSY, EINVAL, EPERM];
    mapping_memory_may_fail: calls!(SYS_mmap).with(3, MAP_SHARED) => [ENOMEM, EAGAIN, ENFILE];
    keeping_memory_from_children_may_fail: calls!(SYS_madvise).with(2, MADV_DONTFORK) => [EAGAIN, ENOMEM];
    reserving_memory_may_fail: POPULATE => [ENOMEM, EFAULT, EINTR, EINVAL];
    prefaulting_memory_may_fail: calls!(SYS_madvise).with(2, MADV_POPULATE_READ) => [ENOMEM, EINTR, EINVAL];
    asking_for_a_file_system_may_fail: calls!(SYS_fstatfs) => [ENOMEM, EINTR, EIO];
    asking_about_a_file_may_fail: calls!(SYS_fstat, SYS_newfstatat, SYS_statx) => [ENOMEM];
    making_a_signal_may_fail: calls!(SYS_eventfd2) => [EMFILE, ENFILE, ENOMEM, ENODEV];
    making_a_selector_may_fail: calls!(SYS_epoll_create1) => [EMFILE, ENFILE, ENOMEM];
    watching_a_descriptor_may_fail: calls!(SYS_epoll_ctl).with(1, EPOLL_CTL_ADD) => [ENOMEM, ENOSPC];
    sleeping_may_be_interrupted: calls!(SYS_epoll_pwait, SYS_epoll_pwait2; SYS_epoll_wait) => [EINTR];
    making_a_socket_may_fail: calls!(SYS_socket) => [EMFILE, ENFILE, ENOBUFS, ENOMEM, EACCES];
    binding_may_fail: calls!(SYS_bind) => [ENOMEM, EACCES, EROFS, EADDRINUSE];
    listening_may_fail: calls!(SYS_listen) => [EADDRINUSE];
    connecting_may_fail: calls!(SYS_connect) => [EAGAIN, EACCES, EINTR];
    accepting_may_fail: calls!(SYS_accept4) => [EMFILE, ENFILE, ENOBUFS, ENOMEM, ECONNABORTED, EINTR];
    sending_may_fail: calls!(SYS_sendmsg) => [ENOBUFS, ENOMEM, EAGAIN, EINTR];
    peeking_may_fail: calls!(SYS_recvmsg) => [ENOMEM, EINTR];
    receiving_may_fail: calls!(SYS_recvfrom) => [ENOMEM, EINTR];
    opening_a_file_may_fail: calls!(SYS_openat; SYS_open) => [EMFILE, ENFILE, ENOMEM, EACCES, EINTR];
    listing_a_directory_may_fail: calls!(SYS_getdents64) => [EIO];
    making_a_directory_may_fail: calls!(SYS_mkdirat; SYS_mkdir) => [ENOSPC, EDQUOT, ENOMEM, EROFS, EACCES];
    setting_a_mode_may_fail: calls!(SYS_fchmodat; SYS_chmod) => [ENOMEM, EIO, EPERM, EROFS];
    renaming_may_fail: calls!(SYS_renameat2; SYS_renameat) => [ENOSPC, EDQUOT, ENOMEM, EROFS];
    removing_a_file_may_fail: calls!(SYS_unlinkat; SYS_unlink, SYS_rmdir) => [EIO, ENOMEM, EROFS];
}

#[test]
fn without_a_thread_for_the_conductor_opening_says_so_and_works_later() {
    in_child(|topic, ()| {
        let saboteur = sabotage(calls!(SYS_clone, SYS_clone3));
        let descriptors = platform::descriptor_count(process::id());
        for error in [EAGAIN, ENOMEM] {
            saboteur.plan(0, error, Duration::MAX);
            let text = topic.subscriber().open().unwrap_err().to_string();
            assert!(text.contains("start the conductor"), "{text}");
            assert_eq!(platform::descriptor_count(process::id()), descriptors);
        }
        saboteur.rest();
        exchange::run(topic, 0);
    });
}

#[test]
fn a_kernel_that_cannot_populate_reserves_by_fallocate_and_a_refusal_there_is_an_error() {
    in_child(|topic, ()| {
        saboteur::refuse_for_good(POPULATE, EINVAL);
        let saboteur = sabotage(calls!(SYS_fallocate));
        let (mut subscriber, mut publisher) = (topic.subscriber().open().unwrap(), topic.publisher().open().unwrap());
        for error in [ENOSPC, ENOMEM] {
            saboteur.plan(0, error, Duration::MAX);
            let cause = io::Error::from_raw_os_error(error).kind();
            assert_eq!(publisher.try_claim(MIB).err(), Some(SendError::OutOfMemory { cause }));
        }
        saboteur.plan(0, EINTR, Duration::ZERO);
        pass_messages(&mut publisher, &mut subscriber);
        assert_eq!(saboteur.rest(), 1);
    });
}

/// Sends bursts that are long enough for streaming, with a sleeper to wake after each.
fn wake_after_bursts(topic: &Topic, is_done: impl Fn() -> bool) {
    let mut subscriber = topic.subscriber().idle(Idle::Sleep).open().unwrap();
    let mut publisher = topic.publisher().open().unwrap();
    wait_until("the barrier to be refused", || {
        let was_done = is_done();
        (0..3000).for_each(|sequence| _ = publisher.send(&payload::new(sequence, 8)).unwrap());
        (0..3000).for_each(|sequence| assert_eq!(payload::check(&subscriber.recv().unwrap()), sequence));
        exchange::assert_wakes(&mut subscriber, || _ = publisher.send(b"wake up").unwrap());
        assert_eq!(*subscriber.recv().unwrap(), *b"wake up");
        was_done
    });
}

#[test]
fn no_wake_up_is_lost_where_membarrier_is_missing() {
    in_child(|topic, ()| {
        let saboteur = sabotage(calls!(SYS_membarrier));
        saboteur.plan(0, ENOSYS, Duration::MAX);
        wake_after_bursts(topic, || saboteur.failures() > 0);
    });
}

#[test]
fn no_wake_up_is_lost_when_membarrier_is_refused_in_the_middle_of_a_stream() {
    in_child(|topic, ()| {
        let (saboteur, registration_and_trial) = (sabotage(calls!(SYS_membarrier)), 2);
        saboteur.plan(registration_and_trial, EPERM, Duration::MAX);
        wake_after_bursts(topic, || saboteur.failures() > 0);
    });
}
