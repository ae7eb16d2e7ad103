//! What the queue of events holds, and in which order.

use std::iter;

use tercet::{Departure, Event, RecvError};

use crate::support::*;

#[test]
fn left_comes_after_a_publishers_last_message_and_tells_a_close_from_a_crash() {
    for departure in [Departure::Closed, Departure::Crashed] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut publisher = RemotePublisher::open(&topic, |settings| settings.name("camera"));
        let (events, pid) = (subscriber.events(), publisher.pid());
        publisher.send(0..2, 100);
        if departure == Departure::Closed {
            publisher.close()
        } else {
            drop(publisher)
        }

        let Ok(Event::Joined(peer)) = events.recv_timeout(PATIENCE) else { panic!("nobody joined") };
        assert_eq!((peer.name(), peer.pid()), (Some("camera"), pid));
        assert_eq!(next(&mut subscriber), 0);
        assert_eq!(events.recv_timeout(SOON), Err(RecvError::Timeout));
        assert_eq!(next(&mut subscriber), 1);
        wait_until_departed(&mut subscriber);
        assert_eq!(events.try_recv(), Ok(Event::Left(peer, departure)));
    }
}

#[test]
fn only_the_newest_unread_events_are_kept_and_the_rest_are_counted() {
    let topic = Topic::new();
    let publisher = topic.publisher().open().unwrap();
    topic.spawn((), |topic, ()| (0..150).for_each(|_| drop(topic.subscriber().open().unwrap()))).finish();
    wait_until("all to have left", || publisher.subscribers().is_empty());
    let events = publisher.events();
    drop(publisher);
    assert_eq!(events.recv(), Ok(Event::Lost(300 - 256)));
    assert_eq!(iter::from_fn(|| events.recv().ok()).count(), 256);
}
