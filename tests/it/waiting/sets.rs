//! One thread that waits on many subscribers, publishers and events.

use std::collections::HashMap;
use std::ops::Range;
use std::time::Duration;
use std::{io, thread};

use tercet::{Departure, Descriptor, Event, Idle, Key, Member, SendError, SendOptions, Subscriber, WaitSet, Waitable};

use crate::support::{
    BRIEFLY, Child, KIB, MIB, PATIENCE, RemoteSubscriber, TERM, Topic, hear, linger, listen, payload, receive, say,
    send_until_back_pressured, wait_for, wait_until, wait_until_asleep,
};

#[track_caller]
fn ready(set: &mut WaitSet) -> Key {
    set.wait_timeout(PATIENCE).expect("no member became ready")
}

#[test]
fn a_quiet_topic_is_served_within_a_few_turns_of_a_flooded_one() {
    let (flooded, mut set) = (Topic::new(), WaitSet::new().unwrap());
    let quiet = flooded.sibling("quiet");
    let [flood, trickle] = [&flooded, &quiet].map(|topic| set.insert(topic.subscriber().open().unwrap()).unwrap());
    let _flooder = flooded.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        while publisher.send(b"flood").is_ok() {}
    });
    let mut child = quiet.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        say("open");
        loop {
            publisher.send(listen().as_bytes()).unwrap();
            say("sent");
        }
    });
    child.expect("open");
    wait_until("the quiet topic's link", || set.subscriber(trickle).unwrap().publishers().len() == 1);

    // So slow that the flooded topic always has more.
    let serve = |set: &mut WaitSet| {
        let key = ready(set);
        thread::sleep(Duration::from_micros(100));
        (key, set.subscriber(key).unwrap().try_recv().unwrap().to_vec())
    };
    for word in ["one", "two", "three"] {
        (0..50).for_each(|_| assert_eq!(serve(&mut set).0, flood));
        child.tell(word);
        child.expect("sent");
        assert_eq!((0..20).map(|_| serve(&mut set)).find(|(key, _)| *key != flood), Some((trickle, word.into())));
    }
}

#[test]
fn a_set_names_the_topic_that_has_a_message_and_never_one_that_was_removed() {
    const TOPICS: usize = 30;
    let (topic, mut set) = (Topic::new(), WaitSet::new().unwrap());
    let open = |index: usize| topic.sibling(&index.to_string()).subscriber().open().unwrap();
    let keys: Vec<_> = (0..TOPICS).map(|index| set.insert(open(index)).unwrap()).collect();
    let mut child = topic.spawn((), |topic, ()| {
        loop {
            let name = listen();
            topic.sibling(&name).publisher().open().unwrap().send(name.as_bytes()).unwrap();
        }
    });
    assert_eq!(set.wait_timeout(BRIEFLY), None);
    for index in (0..TOPICS).map(|step| step * 7 % TOPICS) {
        child.tell(index);
        assert_eq!(ready(&mut set), keys[index]);
        assert_eq!(*set.subscriber(keys[index]).unwrap().try_recv().unwrap(), *index.to_string().as_bytes());
    }

    let Some(Member::Subscriber(mut removed)) = set.remove(keys[3]) else { panic!("the subscriber is gone") };
    child.tell(3);
    removed.wait_timeout(PATIENCE).unwrap();
    assert_eq!((set.wait_timeout(BRIEFLY), set.len()), (None, TOPICS - 1));
    let key = set.insert(removed).unwrap();
    assert!(!keys.contains(&key) && set.wait_timeout(Duration::ZERO) == Some(key));
}

#[test]
fn a_publishers_death_is_named_after_its_last_message() {
    let (topic, mut set) = (Topic::new(), WaitSet::new().unwrap());
    let subscriber = topic.subscriber().unresponsive_after(PATIENCE).open().unwrap();
    let (events, messages) = (set.insert(subscriber.events()).unwrap(), set.insert(subscriber).unwrap());
    let mut child = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        hear("send");
        publisher.send(b"last words").unwrap();
        say("sent");
        linger()
    });
    assert_eq!(ready(&mut set), events);
    assert!(matches!(set.events(events).unwrap().try_recv(), Ok(Event::Joined(_))));
    child.tell("send");
    child.expect("sent");
    child.kill();

    // It stays ready for as long as its message is not taken.
    (0..3).for_each(|_| assert_eq!(ready(&mut set), messages));
    assert_eq!(*set.subscriber(messages).unwrap().try_recv().unwrap(), *b"last words");
    assert_eq!(ready(&mut set), events);
    assert!(matches!(set.events(events).unwrap().try_recv(), Ok(Event::Left(_, Departure::Crashed))));
}

#[test]
fn a_publisher_is_named_once_when_the_subscriber_that_blocked_it_reads_or_dies() {
    for dies in [false, true] {
        let (topic, mut set) = (Topic::new(), WaitSet::new().unwrap());
        let _bystander = topic.subscriber().delivery(tercet::Delivery::Lossy).open().unwrap();
        let publisher = topic.publisher().term_len(TERM).open_concurrent().unwrap();
        let key = set.insert(publisher.clone()).unwrap();
        let mut child = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().open().unwrap();
            say("open");
            hear("read");
            while subscriber.recv().is_ok() {}
        });
        child.expect("open");
        assert_eq!(set.wait_timeout(BRIEFLY), None);

        // The set is not told: this is a clone outside it.
        send_until_back_pressured(KIB, |message| publisher.try_send(message));
        assert_eq!(set.wait_timeout(BRIEFLY), None);
        if dies {
            _ = child.kill()
        } else {
            child.tell("read")
        }
        assert_eq!(ready(&mut set), key);
        publisher.try_send(&[0; KIB]).unwrap();
        assert_eq!(set.wait_timeout(BRIEFLY), None);
    }
}

#[test]
fn each_clone_of_a_publisher_is_named_in_its_own_set() {
    let topic = Topic::new();
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    let publisher = topic.publisher().term_len(TERM).open_concurrent().unwrap();
    let mut sets = [(); 2].map(|()| WaitSet::new().unwrap());
    let keys = sets.each_mut().map(|set| set.insert(publisher.clone()).unwrap());
    let sent = send_until_back_pressured(KIB, |message| publisher.try_send(message));
    sets.iter_mut().for_each(|set| assert_eq!(set.wait_timeout(BRIEFLY), None));
    subscriber.follow(sent - 1);
    assert_eq!(sets.each_mut().map(ready), keys);
}

#[test]
fn a_refusal_that_lasts_does_not_hide_the_room_for_an_earlier_one() {
    let (topic, mut set) = (Topic::new(), WaitSet::new().unwrap());
    let mut subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    let publisher = topic.publisher().term_len(TERM).heap_len(4 * MIB).open_concurrent().unwrap();
    let (key, _most_of_the_heap) = (set.insert(publisher.clone()).unwrap(), publisher.buffer(3 * MIB).unwrap());
    let sent = send_until_back_pressured(KIB, |message| publisher.try_send(message));
    assert!(publisher.buffer(2 * MIB).is_err() && set.wait_timeout(BRIEFLY).is_none());
    subscriber.follow(sent - 1);
    assert_eq!(ready(&mut set), key);
}

#[test]
fn a_publisher_that_gives_an_error_instead_of_waiting_is_named_only_when_its_cause_has_passed() {
    let (topic, mut set) = (Topic::new(), WaitSet::new().unwrap());
    let publisher = topic.publisher().heap_len(4 * MIB).fail_when_unconnected(true).open_concurrent().unwrap();
    let key = set.insert(publisher.clone()).unwrap();
    assert_eq!(publisher.try_send(b"unheard"), Err(SendError::NotConnected));
    assert_eq!(set.wait_timeout(BRIEFLY), None);
    let _subscriber = RemoteSubscriber::open(&topic, |settings| settings);
    assert_eq!(ready(&mut set), key);

    let buffer = publisher.buffer(3 * MIB).unwrap();
    assert_eq!(publisher.try_claim(2 * MIB).err(), Some(SendError::HeapFull { len: 2 * MIB }));
    assert_eq!(set.wait_timeout(BRIEFLY), None);
    drop(buffer);
    assert_eq!(ready(&mut set), key);
}

#[test]
fn a_refused_buffer_needs_room_in_the_queue_and_no_more_of_the_heap() {
    let (topic, mut set) = (Topic::new(), WaitSet::new().unwrap());
    let mut subscriber = topic.subscriber().open().unwrap();
    let publisher = topic.publisher().heap_len(7 * MIB).queue_depth(1).open_concurrent().unwrap();
    let key = set.insert(publisher.clone()).unwrap();
    let [first, second] = [4 * MIB, 3 * MIB].map(|len| publisher.buffer(len).unwrap());
    publisher.send_buffer(first).unwrap();
    let unsent = publisher.send_buffer_with(second, SendOptions::new().no_wait()).unwrap_err();
    assert_eq!(set.wait_timeout(BRIEFLY), None);
    let _held = receive(&mut subscriber).hold();
    assert_eq!(ready(&mut set), key);
    publisher.send_buffer_with(unsent.buffer, SendOptions::new().no_wait()).unwrap();
}

const REPLY_LEN: usize = 4 * KIB;

/// Answers each numbered request on the topic of its origin's name, and never waits for one.
/// Says a name when that one's reply stream is full for the first time.
fn agent(topic: &Topic, (): ()) {
    let mut set = WaitSet::new().unwrap();
    let requests = set.insert(topic.subscriber().open().unwrap()).unwrap();
    let mut keys = HashMap::new();
    let mut owed = HashMap::<Key, (Range<u64>, Option<String>)>::new();
    loop {
        let mut key = set.wait();
        if key == requests {
            let request = set.subscriber(key).unwrap().try_recv().unwrap().hold();
            let name = request.origin().name().unwrap();
            let open = || set.insert(topic.sibling(name).publisher().term_len(TERM).open().unwrap()).unwrap();
            key = *keys.entry(name.to_owned()).or_insert_with(open);
            owed.entry(key).or_insert((0..0, Some(name.to_owned()))).0.end = payload::check(&request) + 1;
        }
        let (numbers, name) = owed.get_mut(&key).unwrap();
        while numbers.start < numbers.end {
            if let Err(error) = set.publisher(key).unwrap().try_send(&payload::new(numbers.start, REPLY_LEN)) {
                assert_eq!(error, SendError::BackPressured);
                name.take().into_iter().for_each(say);
                break;
            }
            numbers.start += 1;
        }
    }
}

/// Sends some requests ahead, and on "go" takes their replies and makes some round trips.
fn application(topic: &Topic, (name, ahead): (String, u64)) {
    let mut replies = topic.sibling(&name).subscriber().open().unwrap();
    let mut requests = topic.publisher().name(name).term_len(TERM).open().unwrap();
    let mut ask = |number| _ = requests.send(&payload::new(number, 8)).unwrap();
    (0..ahead).for_each(&mut ask);
    hear("go");
    for number in 0..ahead + 100 {
        if number >= ahead {
            ask(number);
        }
        assert_eq!(payload::check(&receive(&mut replies)), number);
    }
}

#[test]
fn an_agent_serves_fifty_applications_and_sleeps_while_a_frozen_one_has_no_room() {
    let topic = Topic::new();
    let mut agent = topic.spawn((), agent);
    let mut frozen = topic.spawn(("frozen".to_owned(), (10 * TERM / REPLY_LEN) as u64), application);
    agent.expect("frozen");
    frozen.freeze();

    let mut others: Vec<_> = (1..50).map(|index| topic.spawn((format!("app {index}"), 0), application)).collect();
    others.iter_mut().for_each(|other| other.tell("go"));
    others.into_iter().for_each(Child::finish);
    wait_until_asleep(&agent);

    frozen.thaw();
    frozen.tell("go");
    frozen.finish();
    assert_eq!(agent.status(), None);
}

#[test]
fn a_busy_set_looks_at_a_member_many_times_before_it_puts_that_to_sleep() {
    /// Ready for so many looks. It borrows a subscriber's descriptor.
    struct Probe {
        subscriber: Subscriber,
        ready_looks: u64,
        looks: u64,
        armed_at: Option<u64>,
    }
    impl Waitable for Probe {
        fn is_ready(&mut self) -> bool {
            self.looks += 1;
            self.looks <= self.ready_looks
        }

        fn arm(&mut self) -> bool {
            self.armed_at.get_or_insert(self.looks);
            self.subscriber.arm() || self.looks < self.ready_looks
        }

        fn descriptor(&self) -> io::Result<Descriptor<'_>> {
            self.subscriber.descriptor()
        }
    }
    let (topic, mut set) = (Topic::new(), WaitSet::<Probe>::with_idle(Idle::default()).unwrap());
    let [_busy, quiet] = [u64::MAX, 1].map(|ready_looks| {
        let subscriber = topic.subscriber().open().unwrap();
        set.insert(Probe { subscriber, ready_looks, looks: 0, armed_at: None }).unwrap()
    });
    let armed_at = wait_for("its sleep", || {
        (0..1000).for_each(|_| _ = set.wait());
        set.get(quiet).unwrap().armed_at
    });
    assert!(armed_at > 2048, "after {armed_at} looks");
}
