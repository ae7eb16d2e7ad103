//! Counts instructions by stepping through them. That sees even a lock that nobody contends, and
//! needs the trap flag of x86-64.

use std::arch::asm;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::{fs, mem, ptr};

use tercet::Idle;

use super::{BATCH, Meter, count_for_a_batch};
use crate::support::*;

static SYSTEM_CALLS: AtomicU64 = AtomicU64::new(0);
static LOCKED: AtomicU64 = AtomicU64::new(0);

extern "C" fn note_next_instruction(_: i32, _: *mut libc::siginfo_t, context: *mut libc::ucontext_t) {
    // SAFETY: the kernel passes a context, whose instruction pointer is at readable code. Each
    // byte below is read only if those before it show that it is part of the instruction.
    let byte = |index| unsafe { *((*context).uc_mcontext.gregs[libc::REG_RIP as usize] as *const u8).add(index) };
    let start = (0..).find(|&index| !matches!(byte(index), 0x40..=0x4f | 0x64 | 0x66)).unwrap_or(0);
    let counter = match byte(start) {
        0x0f if byte(start + 1) == 0x05 => &SYSTEM_CALLS,
        // The lock prefix, an exchange with memory, and a full fence.
        0xf0 => &LOCKED,
        0x86 | 0x87 if byte(start + 1) < 0xc0 => &LOCKED,
        0x0f if byte(start + 1) == 0xae && byte(start + 2) == 0xf0 => &LOCKED,
        _ => return,
    };
    counter.fetch_add(1, Ordering::Relaxed);
}

/// Counts system calls, and the instructions of which each lock needs one. Once in a process.
struct Instructions;

impl Meter for Instructions {
    fn settle() {
        // The test framework's two, and the conductor. One more asks the kernel for barriers.
        wait_until("only three threads", || fs::read_dir("/proc/self/task").unwrap().count() <= 3);
    }

    fn count(work: &mut dyn FnMut()) -> Vec<u64> {
        // SAFETY: the handler only counts, and the trap flag does nothing but call it.
        unsafe {
            let handler = note_next_instruction as *const () as usize;
            let action = libc::sigaction { sa_sigaction: handler, sa_flags: libc::SA_SIGINFO, ..mem::zeroed() };
            assert_eq!(libc::sigaction(libc::SIGTRAP, &action, ptr::null_mut()), 0);
            asm!("pushfq", "or qword ptr [rsp], 0x100", "popfq");
            work();
            asm!("pushfq", "and qword ptr [rsp], ~0x100", "popfq");
        }
        vec![SYSTEM_CALLS.load(Ordering::Relaxed), LOCKED.load(Ordering::Relaxed)]
    }
}

#[test]
fn stepping_sees_a_system_call_and_an_uncontended_lock() {
    let topic = Topic::new();
    let child = topic.spawn((), |_, ()| {
        static MUTEX: Mutex<u32> = Mutex::new(0);
        assert_eq!(Instructions::count(&mut || *MUTEX.lock().unwrap() = std::process::id()), [1, 2]);
    });
    child.finish();
}

#[test]
fn a_busy_stream_makes_no_system_call_and_takes_no_lock_for_a_message() {
    /// For the rotation, and for the subscriber's report after each 16 KiB.
    const RARE: u64 = BATCH / 10;
    // Threads that share a publisher claim with one fetch-add.
    for (is_concurrent, atomics) in [(false, 0), (true, BATCH)] {
        let [sending, receiving] = count_for_a_batch::<Instructions>(is_concurrent);
        // The rotation's mutex may meet the conductor's tick: one call to wait, and one to wake.
        assert!(sending[0] <= 2 && receiving[0] == 0, "{sending:?} and {receiving:?}");
        assert!(
            (atomics..atomics + RARE).contains(&sending[1]) && receiving[1] < RARE,
            "{sending:?} and {receiving:?}"
        );
    }
}

#[test]
fn an_async_receive_that_keeps_losing_a_select_makes_no_system_call() {
    let topic = Topic::new();
    let _publisher = topic.publisher().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let runtime = new_runtime();
        let _context = runtime.enter();
        let mut subscriber = topic.subscriber().idle(Idle::Sleep).open().unwrap();
        begin_and_cancel(&mut subscriber);
        assert_eq!(Instructions::count(&mut || (0..3).for_each(|_| begin_and_cancel(&mut subscriber)))[0], 0);
    });
    child.finish();
}
