//! Descriptors in the user's own epoll.

use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::thread;
use std::time::Duration;

use rustix::event::epoll::{self, CreateFlags, EventData, EventFlags};
use tercet::{Departure, Event, Idle, SendError, Waitable};

use crate::support::{
    BRIEFLY, INLINE, KIB, PATIENCE, TERM, Topic, begin_and_cancel, hear, linger, new_runtime, payload, receive, say,
    scaled, seed, wait_until,
};

/// Level-triggered, and edge-triggered.
const TRIGGERS: [EventFlags; 2] = [EventFlags::empty(), EventFlags::ET];

struct Epoll(OwnedFd);

impl Epoll {
    fn watching(member: &impl Waitable, trigger: EventFlags) -> Self {
        let epoll = epoll::create(CreateFlags::CLOEXEC).unwrap();
        epoll::add(&epoll, member.descriptor().unwrap(), EventData::new_u64(0), EventFlags::IN | trigger).unwrap();
        Self(epoll)
    }

    fn wakes_within(&self, timeout: Duration) -> bool {
        let mut events = [MaybeUninit::uninit()];
        let wait =
            || epoll::wait(&self.0, &mut events, Some(&timeout.try_into().unwrap())).map(|(ready, _)| ready.len());
        rustix::io::retry_on_intr(wait).unwrap() == 1
    }

    /// Sleeps until the member is ready.
    #[track_caller]
    fn wait_for(&self, member: &mut impl Waitable) {
        while !(member.arm() && member.is_ready()) {
            assert!(self.wakes_within(PATIENCE), "a wake-up was lost");
        }
    }

    /// A wake-up with nothing to do is allowed, but they must come to an end.
    #[track_caller]
    fn settle(&self, member: &mut impl Waitable) {
        wait_until("the descriptor to be quiet", || {
            assert!(!member.arm(), "it is ready for no reason");
            !self.wakes_within(BRIEFLY)
        });
    }
}

#[test]
fn a_subscribers_descriptor_wakes_for_each_burst_from_publishers_that_come_later() {
    let count = scaled(200, 20_000);
    for trigger in TRIGGERS {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let epoll = Epoll::watching(&subscriber, trigger);
        for _ in 0..2 {
            epoll.settle(&mut subscriber);
            let mut child = topic.spawn((count, seed()), |topic, (count, seed): (u32, _)| {
                let (mut publisher, mut random) = (topic.publisher().open().unwrap(), fastrand::Rng::with_seed(seed));
                for _ in 0..count {
                    // The long ones let the publisher stop looking for sleepers.
                    (0..random.choice([0, 1, 5_000]).unwrap()).for_each(|_| _ = publisher.send(b"more").unwrap());
                    publisher.send(b"").unwrap();
                    hear("next");
                }
            });
            for _ in 0..count {
                let mut is_over = false;
                while !is_over {
                    epoll.wait_for(&mut subscriber);
                    assert_ne!(subscriber.poll(256, |message| is_over = message.is_empty()), Ok(0));
                }
                child.tell("next");
            }
            child.finish();
        }
    }
}

#[test]
fn a_publishers_descriptor_wakes_for_a_first_subscriber_and_whenever_there_is_room_again() {
    const COUNT: u64 = 500;
    for (trigger, len) in TRIGGERS.into_iter().flat_map(|trigger| [(trigger, 4 * KIB), (trigger, 2 * INLINE)]) {
        let topic = Topic::new();
        let mut publisher = topic.publisher().term_len(TERM).open().unwrap();
        let epoll = Epoll::watching(&publisher, trigger);
        assert_eq!(publisher.try_send(b""), Err(SendError::NotConnected));
        epoll.settle(&mut publisher);

        let mut child = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().open().unwrap();
            hear("read");
            (0..COUNT).for_each(|number| assert_eq!(payload::check(&receive(&mut subscriber)), number));
        });
        epoll.wait_for(&mut publisher);
        let mut was_refused = false;
        for message in (0..COUNT).map(|number| payload::new(number, len)) {
            if let Err(error) = publisher.try_send(&message) {
                assert_eq!(error, SendError::BackPressured);
                if !std::mem::replace(&mut was_refused, true) {
                    epoll.settle(&mut publisher);
                    child.tell("read");
                }
                epoll.wait_for(&mut publisher);
                publisher.try_send(&message).unwrap();
            }
        }
        child.finish();
    }
}

#[test]
fn the_descriptor_of_events_wakes_when_a_peer_comes_and_when_it_dies() {
    for trigger in TRIGGERS {
        let topic = Topic::new();
        let publisher = topic.publisher().unresponsive_after(PATIENCE).open().unwrap();
        let mut events = publisher.events();
        let epoll = Epoll::watching(&events, trigger);
        epoll.settle(&mut events);

        let mut child = topic.spawn((), |topic, ()| {
            let _subscriber = topic.subscriber().open().unwrap();
            say("open");
            linger()
        });
        assert!(epoll.wakes_within(PATIENCE));
        assert!(matches!(events.try_recv(), Ok(Event::Joined(peer)) if peer.pid() == child.pid()));
        child.expect("open");

        epoll.settle(&mut events);
        child.kill();
        assert!(epoll.wakes_within(PATIENCE));
        assert!(matches!(events.try_recv(), Ok(Event::Left(_, Departure::Crashed))));
    }
}

/// An `await` would not show a lost wake-up here, since the conductor rings by the clock too.
#[test]
fn an_async_receive_asks_for_a_wake_up_again_after_a_blocking_one_took_it() {
    let topic = Topic::new();
    let runtime = new_runtime();
    let _context = runtime.enter();
    let mut publisher = topic.publisher().open().unwrap();
    let mut subscriber = topic.subscriber().idle(Idle::Sleep).attach_timeout(PATIENCE).open().unwrap();
    let epoll = Epoll::watching(&subscriber, EventFlags::empty());
    begin_and_cancel(&mut subscriber);
    thread::scope(|scope| {
        scope.spawn(|| drop(receive(&mut subscriber)));
        thread::sleep(BRIEFLY);
        publisher.send(b"for the blocking one").unwrap();
    });
    begin_and_cancel(&mut subscriber);
    publisher.send(b"for the async one").unwrap();
    assert!(epoll.wakes_within(Duration::ZERO));
}
