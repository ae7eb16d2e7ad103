//! Processes of an ordinary user that run out of descriptors, address space or file size.

use std::fs::{self, File};
use std::io::IoSlice;
use std::mem::MaybeUninit;
use std::os::fd::AsFd;
use std::os::unix::net::UnixDatagram;
use std::time::Duration;
use std::{iter, process, thread};

use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg};
use rustix::process::Resource;
use tercet::{Event, Events, SendError};

use crate::support::privileges::{limit, open_to_all, stop_being_root};
use crate::support::{KIB, MIB, PATIENCE, Topic, hear, pass_messages, payload, platform, say, wait_for_event};

const DESCRIPTOR_LIMIT: usize = 64;

/// Takes all of this process's descriptors but `spare`.
fn hoard(spare: usize) -> Vec<File> {
    limit(Resource::Nofile, DESCRIPTOR_LIMIT);
    let mut hoard: Vec<_> = iter::from_fn(|| File::open("/dev/null").ok()).collect();
    hoard.truncate(hoard.len() - spare);
    hoard
}

/// Waits for the report of a shortage, and checks that this process then sleeps.
fn expect_quiet_delay(events: &Events, cause: &str) {
    const WATCHED: Duration = Duration::from_millis(400);
    wait_for_event(events, |event| matches!(event, Event::AttachDelayed(why) if why.contains(cause)));
    let before = platform::cpu_time(process::id());
    thread::sleep(WATCHED);
    let used = platform::cpu_time(process::id()) - before;
    assert!(used < WATCHED / 10, "it spins: {used:?} of processor time");
}

/// Runs a case for each count of spare descriptors, side by side.
fn for_each_spare(counts: std::ops::Range<usize>, case: fn(&Topic, usize)) {
    thread::scope(|scope| counts.for_each(|spare| _ = scope.spawn(move || case(&open_to_all(Topic::new()), spare))));
}

#[test]
fn opening_without_enough_descriptors_says_so_and_leaves_nothing() {
    let topic = open_to_all(Topic::new());
    let _publisher = topic.publisher().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        stop_being_root();
        for open in
            [|topic: &Topic| topic.publisher().open().map(drop), |topic: &Topic| topic.subscriber().open().map(drop)]
        {
            let enough = (0..DESCRIPTOR_LIMIT / 2).find(|&spare| {
                let _hoard = hoard(spare);
                open(topic).inspect_err(|error| assert!(error.to_string().contains("Too many open files"))).is_ok()
            });
            assert!(enough.is_some_and(|enough| enough > 0), "{enough:?}");
            assert_eq!(topic.files().len(), 1);
        }
    });
    child.finish();
}

#[test]
fn a_subscriber_without_descriptors_gets_all_of_a_departed_publisher_once_it_has_some() {
    for_each_spare(0..4, |topic, spare| {
        let mut child = topic.spawn(spare, |topic, spare| {
            stop_being_root();
            let mut subscriber = topic.subscriber().open().unwrap();
            let (events, hoard) = (subscriber.events(), hoard(spare));
            say("short");
            hear("sent");
            expect_quiet_delay(&events, "Too many open files");
            drop(hoard);
            (0..2)
                .for_each(|sequence| assert_eq!(payload::check(&subscriber.recv_timeout(PATIENCE).unwrap()), sequence));
        });
        child.expect("short");
        topic.publisher().open().unwrap().send_batch(&[payload::new(0, 100), payload::new(1, MIB)]).unwrap();
        child.tell("sent");
        child.finish();
    });
}

#[test]
fn a_publisher_without_descriptors_sends_nothing_past_a_newcomer_and_links_once_it_has_some() {
    for_each_spare(0..4, |topic, spare| {
        let _first = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(spare, |topic, spare| {
            stop_being_root();
            let mut publisher = topic.publisher().open().unwrap();
            let (events, hoard) = (publisher.events(), hoard(spare));
            say("short");
            expect_quiet_delay(&events, "Too many open files");
            assert_eq!(publisher.try_send(b"too early"), Err(SendError::BackPressured));
            drop(hoard);
            publisher.send_timeout(b"for both", PATIENCE).unwrap();
        });
        child.expect("short");
        let mut newcomer = topic.subscriber().open().unwrap();
        child.finish();
        assert_eq!(*newcomer.recv_timeout(PATIENCE).unwrap(), *b"for both");
    });
}

#[test]
fn a_publisher_whose_user_has_too_many_descriptors_in_flight_links_once_they_have_landed() {
    let topic = open_to_all(Topic::new());
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        stop_being_root();
        let (sender, unread) = UnixDatagram::pair().unwrap();
        let luggage = File::open("/dev/null").unwrap();
        let luggage = [luggage.as_fd(); 2 * DESCRIPTOR_LIMIT];
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(2 * DESCRIPTOR_LIMIT))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        assert!(control.push(SendAncillaryMessage::ScmRights(&luggage)));
        sendmsg(&sender, &[IoSlice::new(b"x")], &mut control, SendFlags::empty()).unwrap();
        limit(Resource::Nofile, DESCRIPTOR_LIMIT);

        let mut publisher = topic.publisher().open().unwrap();
        expect_quiet_delay(&publisher.events(), "Too many references");
        assert_eq!(publisher.try_send(b"too early"), Err(SendError::BackPressured));
        // Other tests of the same user have descriptors in flight too.
        limit(Resource::Nofile, 16 * DESCRIPTOR_LIMIT);
        drop(unread);
        publisher.send_timeout(b"landed", PATIENCE).unwrap();
    });
    child.finish();
    assert_eq!(*subscriber.recv_timeout(PATIENCE).unwrap(), *b"landed");
}

fn assert_heap_shrinks_to(topic: &Topic, most: usize) {
    let (mut subscriber, mut publisher) = (topic.subscriber().open().unwrap(), topic.publisher().open().unwrap());
    let max = publisher.counters().unwrap().heap_len as usize;
    assert!(max <= most, "the heap has {max} bytes");
    assert_eq!(publisher.try_claim(most + 1).err(), Some(SendError::MessageTooLarge { len: most + 1, max }));
    pass_messages(&mut publisher, &mut subscriber);
}

#[test]
fn a_limit_on_file_size_gives_a_smaller_heap_or_an_error_and_never_a_signal() {
    let topic = Topic::new();
    let child = topic.spawn((), |topic, ()| {
        limit(Resource::Fsize, 64 * MIB);
        assert_heap_shrinks_to(topic, 64 * MIB);
        limit(Resource::Fsize, 64 * KIB);
        let error = topic.publisher().open().unwrap_err().to_string();
        assert!(error.contains("ulimit -f"), "{error}");
    });
    child.finish();
}

/// Leaves this process so much more address space.
fn limit_address_space(room: usize) {
    let pages: usize = fs::read_to_string("/proc/self/statm").unwrap().split(' ').next().unwrap().parse().unwrap();
    limit(Resource::As, pages * rustix::param::page_size() + room);
}

#[test]
fn a_limit_on_address_space_gives_a_smaller_heap() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        limit_address_space(480 * MIB);
        let mut publisher = topic.publisher().open().unwrap();
        assert!(publisher.counters().unwrap().heap_len < 480 * MIB as u64);
        publisher.send(&payload::new(1, MIB)).unwrap();
    });
    child.finish();
    assert_eq!(payload::check(&subscriber.recv_timeout(PATIENCE).unwrap()), 1);
}

#[test]
fn a_subscriber_without_address_space_for_an_arena_says_so_and_loses_nothing() {
    let topic = Topic::new();
    let mut child = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        limit_address_space(480 * MIB);
        say("short");
        expect_quiet_delay(&subscriber.events(), "Cannot allocate memory");
        limit_address_space(4096 * MIB);
        assert_eq!(*subscriber.recv_timeout(PATIENCE).unwrap(), *b"kept");
    });
    child.expect("short");
    topic.publisher().open().unwrap().send(b"kept").unwrap();
    child.finish();
}
