//! A message in a busy stream costs no allocation, no lock and no system call.

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod instructions;

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use crate::support::*;

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct CountingAllocator;

#[global_allocator]
static ALLOCATOR: CountingAllocator = CountingAllocator;

// SAFETY: it passes each call on to the system's allocator.
unsafe impl GlobalAlloc for CountingAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promise.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// Counts what this thread does during some work.
trait Meter {
    /// Waits until the process has done what it does only once.
    fn settle() {}
    fn count(work: &mut dyn FnMut()) -> Vec<u64>;
}

struct Allocations;

impl Meter for Allocations {
    fn count(work: &mut dyn FnMut()) -> Vec<u64> {
        let before = ALLOCATIONS.get();
        work();
        let count = ALLOCATIONS.get() - before;
        vec![count]
    }
}

/// These fill more than one short term, so each batch has a rotation in it.
const BATCH: u64 = 300;
const MESSAGE: [u8; 224] = [7; 224];

/// The counts for one batch, of the sending and of the receiving thread. The two take turns, so
/// that neither ever has to wait, however busy the machine is.
fn count_for_a_batch<M: Meter>(is_concurrent: bool) -> [Vec<u64>; 2] {
    /// Enough for the first use of each term, and for the publisher to see that nobody sleeps.
    const WARM_UP: usize = 20;
    fn serve<M: Meter>(mut step: impl FnMut()) {
        say("open");
        let mut batch = || (0..BATCH).for_each(|_| step());
        while listen() == "warm up" {
            batch();
            M::settle();
            say("");
        }
        say(M::count(&mut batch).iter().map(|count| format!("{count} ")).collect::<String>());
        linger();
    }
    let topic = Topic::new();
    let mut subscriber = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        serve::<M>(|| assert_eq!(subscriber.recv().unwrap().len(), MESSAGE.len()));
    });
    subscriber.expect("open");
    let mut publisher = topic.spawn(is_concurrent, |topic, is_concurrent| {
        with_publisher!(is_concurrent, topic.publisher().term_len(TERM), |publisher| {
            serve::<M>(|| _ = publisher.send(&MESSAGE).unwrap());
        });
    });
    publisher.expect("open");
    let mut take_turns = |order| {
        [&mut publisher, &mut subscriber].map(|peer| {
            peer.tell(order);
            // Stepping through instructions is slow, above all in a busy virtual machine.
            peer.line_within(4 * PATIENCE).unwrap().split_whitespace().map(|count| count.parse().unwrap()).collect()
        })
    };
    (0..WARM_UP).for_each(|_| _ = take_turns("warm up"));
    take_turns("count")
}

#[test]
fn a_busy_stream_allocates_nothing() {
    assert_eq!(Allocations::count(&mut || drop(std::hint::black_box(Box::new(1)))), [1]);
    assert_eq!(count_for_a_batch::<Allocations>(false), [[0], [0]]);
    assert_eq!(count_for_a_batch::<Allocations>(true), [[0], [0]]);
}
