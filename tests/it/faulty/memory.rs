//! Peers that misuse the memory which they were given.

use std::fs::{File, OpenOptions};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::FileExt;
use std::time::Duration;
use std::{ptr, thread};

use rustix::fs::{FallocateFlags, MemfdFlags, SealFlags, fallocate, fcntl_add_seals, memfd_create};
use rustix::mm::{Advice, MapFlags, MprotectFlags, ProtFlags, madvise, mmap, mprotect};
use tercet::{Delivery, Event, Idle};

use super::impostor::{Handover, Socket};
use crate::support::{KIB, MIB, PATIENCE, Topic, hear, pass_messages, payload, say, scaled, seed, wait_for_event};

const PAGE: usize = 4096;

fn assert_size_is_fixed(file: &File) {
    let len = file.metadata().unwrap().len();
    assert!(file.set_len(0).is_err() && file.set_len(2 * len).is_err(), "it was resized");
    assert!(fcntl_add_seals(file, SealFlags::FUTURE_WRITE).is_err(), "it took another seal");
}

fn assert_is_read_only(arena: &File) {
    assert!(arena.write_at(&[0xff; PAGE], 0).is_err(), "it was written");
    assert!(fallocate(arena, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, 0, 1 << 30).is_err());
    // SAFETY: the mappings are new, and nothing reads or writes them.
    unsafe {
        let map = |access| mmap(ptr::null_mut(), MIB, access, MapFlags::SHARED, arena, 0);
        assert!(map(ProtFlags::READ | ProtFlags::WRITE).is_err(), "it was mapped writable");
        let view = map(ProtFlags::READ).unwrap();
        assert!(mprotect(view, MIB, MprotectFlags::WRITE).is_err(), "its mapping was made writable");
        assert!(madvise(view, MIB, Advice::LinuxRemove).is_err(), "its pages were removed");
    }
}

#[test]
fn a_subscriber_can_neither_write_to_the_arena_nor_resize_anything() {
    let topic = Topic::new();
    let mut healthy = topic.subscriber().open().unwrap();
    let mut faulty = topic.spawn((), |topic, ()| {
        let listener = Socket::subscriber(topic, Delivery::Lossy);
        say("listening");
        let Handover { arena, mailbox, link: _link, .. } = listener.accept_handover();
        hear("sent");
        let reopened = OpenOptions::new().read(true).write(true).open(format!("/proc/self/fd/{}", arena.as_raw_fd()));
        for arena in [arena, reopened.unwrap()] {
            assert_is_read_only(&arena);
            assert_size_is_fixed(&arena);
        }
        assert_size_is_fixed(&mailbox);
    });
    faulty.expect("listening");
    let mut publisher = topic.publisher().open().unwrap();
    publisher.send_batch(&[payload::new(0, 100), payload::new(1, MIB)]).unwrap();
    faulty.tell("sent");
    faulty.finish();
    for sequence in 0..2 {
        assert_eq!(payload::check(&healthy.recv_timeout(PATIENCE).unwrap()), sequence);
    }
    pass_messages(&mut publisher, &mut healthy);
}

/// Fills each mailbox that it gets with random bytes, zeros, ones and earlier contents.
fn scribble(topic: &Topic, seed: u64) {
    let listener = Socket::subscriber(topic, Delivery::Lossy);
    say("listening");
    let Handover { mut mailbox, link, .. } = listener.accept_handover();
    let (mut random, mut links) = (fastrand::Rng::with_seed(seed), vec![link]);
    let (mut page, mut earlier) = ([0; PAGE], [0; PAGE]);
    let (arrived, later) = std::sync::mpsc::channel();
    thread::spawn(move || while arrived.send(listener.accept_handover()).is_ok() {});
    say("scribbling");
    loop {
        for next in later.try_iter() {
            mailbox = next.mailbox;
            links.push(next.link);
        }
        if random.u8(..16) == 0 {
            mailbox.read_exact_at(&mut earlier, 0).unwrap();
        }
        match random.u8(..4) {
            0 => random.fill(&mut page),
            1 => page.fill(0),
            2 => page.fill(0xff),
            _ => page = earlier,
        }
        mailbox.write_all_at(&page, 0).unwrap();
        thread::sleep(Duration::from_micros(20));
    }
}

#[test]
fn a_lossy_subscriber_that_scribbles_on_its_mailbox_costs_the_others_nothing() {
    // Long enough for the publisher to start streaming, where a wake-up takes the most steps.
    const BURST: u64 = 1500;
    let (topic, total) = (Topic::new(), BURST * scaled(60, 3000));
    let mut scribbler = topic.spawn(seed(), scribble);
    scribbler.expect("listening");
    let mut publisher = topic.publisher().term_len(64 * KIB).heap_len(MIB).open().unwrap();
    scribbler.expect("scribbling");
    let mut healthy = topic.spawn(total, |topic, total| {
        let mut subscriber = topic.subscriber().idle(Idle::Sleep).open().unwrap();
        say("open");
        (0..total).for_each(|sequence| assert_eq!(payload::check(&subscriber.recv().unwrap()), sequence));
    });
    healthy.expect("open");
    for sequence in 0..total {
        let len = if sequence % 100 == 0 { 20 * KIB } else { 8 + sequence as usize % 200 };
        publisher.send_timeout(&payload::new(sequence, len), PATIENCE).unwrap();
        if sequence % BURST == 0 {
            publisher.flush_timeout(PATIENCE).expect("the healthy subscriber was not woken");
            assert_eq!(publisher.counters().unwrap().messages, sequence + 1);
        }
    }
    healthy.finish();
    assert_eq!(scribbler.status(), None, "it stopped scribbling");
}

#[test]
fn a_handover_of_memory_that_could_vanish_is_refused() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().delivery(Delivery::Lossy).open().unwrap();
    let (door, events, elsewhere) = (topic.files().remove(0), subscriber.events(), topic.sibling("elsewhere"));
    let listener = Socket::subscriber(&elsewhere, Delivery::Lossy);
    let _publisher = elsewhere.publisher().open().unwrap();
    let Handover { bytes, arena, mailbox, signal, .. } = listener.accept_handover();
    let [unsealed_arena, unsealed_mailbox] = [&arena, &mailbox].map(|sealed| {
        let file = File::from(memfd_create("unsealed", MemfdFlags::CLOEXEC).unwrap());
        file.set_len(sealed.metadata().unwrap().len()).unwrap();
        file
    });
    let handovers: [&[&File]; 7] = [
        &[&unsealed_arena, &mailbox, &signal],
        &[&arena, &unsealed_mailbox, &signal],
        &[&mailbox, &mailbox, &signal],
        &[&signal, &mailbox, &signal],
        &[&arena, &mailbox, &mailbox],
        &[&arena, &mailbox],
        &[&arena; 20],
    ];
    for files in handovers {
        let link = Socket::connect(&door);
        link.send(&bytes, &files.iter().map(AsFd::as_fd).collect::<Vec<_>>());
        link.expect_hang_up();
        wait_for_event(&events, |event| matches!(event, Event::AttachDelayed(why) if why.contains("refused")));
    }
    assert_eq!(subscriber.publishers(), []);
    pass_messages(&mut topic.publisher().open().unwrap(), &mut subscriber);
}
