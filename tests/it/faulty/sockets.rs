//! Callers that send garbage, half a message or nothing.

use std::fs::File;
use std::os::fd::AsFd;

use tercet::{Delivery, Departure, Event, LAYOUT_VERSION, SendError};

use super::impostor::{Socket, request};
use crate::support::{
    Child, KIB, PATIENCE, Topic, hear, pass_messages, platform, say, seed, wait_for_event, wait_until,
};

/// Has a publisher and a subscriber. Each time it is told to, it links a new peer to each of them.
fn start_host(topic: &Topic) -> Child {
    let mut host = topic.spawn((), |topic, ()| {
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut publisher = topic.publisher().open().unwrap();
        loop {
            pass_messages(&mut publisher, &mut subscriber);
            say("well");
            hear("link");
            pass_messages(&mut topic.publisher().open().unwrap(), &mut subscriber);
            pass_messages(&mut publisher, &mut topic.subscriber().open().unwrap());
            assert_eq!(subscriber.poll(usize::MAX, |_| {}), Ok(2));
        }
    });
    host.expect("well");
    host
}

fn assert_links_newcomers(host: &mut Child) {
    host.tell("link");
    host.expect("well");
}

#[test]
fn a_caller_that_sends_garbage_or_half_a_message_is_dropped() {
    let (topic, mut random) = (Topic::new(), fastrand::Rng::with_seed(seed()));
    let mut host = start_host(&topic);
    let (descriptors, luggage) = (platform::descriptor_count(host.pid()), File::open("/dev/null").unwrap());
    let mut noise = vec![0; 64 * KIB];
    random.fill(&mut noise);
    let request = request(LAYOUT_VERSION);
    let (overlong, unknown) = ([&request, &noise[..999]].concat(), [&request[..12], &[0xee; 4]].concat());
    for door in topic.files() {
        for bytes in [&[], &noise[..1], &noise[..16], &noise, &request[..8], &request[..15], &overlong, &unknown] {
            for count in [0, 1, 4, 30] {
                let caller = Socket::connect(&door);
                caller.send(bytes, &vec![luggage.as_fd(); count]);
                caller.expect_hang_up();
            }
        }
    }
    wait_until("the callers' descriptors to be closed", || platform::descriptor_count(host.pid()) <= descriptors);
    assert_links_newcomers(&mut host);
}

#[test]
fn callers_that_say_nothing_delay_nobody_and_are_dropped() {
    const KEPT_FOR_EACH_PEER: usize = 64;
    let topic = Topic::new();
    let mut host = start_host(&topic);
    let descriptors = platform::descriptor_count(host.pid());
    let callers: Vec<_> = topic.files().iter().flat_map(|door| (0..80).map(|_| Socket::connect(door))).collect();
    wait_until("the surplus to be dropped", || {
        platform::descriptor_count(host.pid()) <= descriptors + 2 * KEPT_FOR_EACH_PEER
    });
    assert_links_newcomers(&mut host);
    callers.iter().for_each(Socket::expect_hang_up);
}

#[test]
fn a_linked_subscriber_that_sends_garbage_holds_nobody_back_any_more() {
    let topic = Topic::new();
    let mut faulty = topic.spawn((), |topic, ()| {
        let listener = Socket::subscriber(topic, Delivery::Lossless);
        say("listening");
        let handover = listener.accept_handover();
        hear("go wrong");
        handover.link.send(b"garbage", &[]);
        hear("exit");
    });
    faulty.expect("listening");
    let mut healthy = topic.subscriber().open().unwrap();
    let mut publisher = topic.publisher().queue_depth(1).open().unwrap();
    pass_messages(&mut publisher, &mut healthy);
    assert_eq!(publisher.try_claim(256 * KIB).err(), Some(SendError::BackPressured));

    faulty.tell("go wrong");
    wait_for_event(&publisher.events(), |event| matches!(event, Event::Left(_, Departure::Crashed)));
    pass_messages(&mut publisher, &mut healthy);
    publisher.flush_timeout(PATIENCE).unwrap();
    faulty.tell("exit");
    faulty.finish();
}
