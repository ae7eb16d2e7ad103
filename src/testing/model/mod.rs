//! Sequences of API calls on one topic, against a model: a queue for each link.

mod receiver;
mod sender;

use receiver::Receiver;
use sender::Sender;
pub(super) use sender::{AnyPublisher, either};

use super::choices::Choices;
use super::stage::{Stage, eventually};
use crate::{Delivery, PeerId, Position};

/// A message that was committed.
#[derive(Clone, Copy, Debug)]
struct Sent {
    /// Unique on the topic. It decides the payload.
    number: u64,
    len: usize,
    tag: Option<u64>,
    position: Option<Position>,
}

/// What a subscriber's model knows of a publisher.
#[derive(Clone, Copy, Debug)]
struct Origin {
    id: PeerId,
    delivery: Delivery,
}

struct World {
    senders: Vec<Sender>,
    receivers: Vec<Receiver>,
    next_number: u64,
    stage: Stage,
}

pub fn exercise(bytes: &[u8]) {
    let choices = &mut Choices::new(bytes);
    let mut world = World { senders: Vec::new(), receivers: Vec::new(), next_number: 0, stage: Stage::new() };
    world.open_subscriber(choices);
    world.open_publisher(choices);
    while choices.has_more() {
        world.step(choices);
    }
    world.senders.clear();
    world.drain();
    world.receivers.drain(..).for_each(Receiver::close);
}

impl World {
    fn step(&mut self, choices: &mut Choices<'_>) {
        let mut any_of = |count| (count > 0).then(|| choices.below(count));
        let (sender, receiver) = (any_of(self.senders.len()), any_of(self.receivers.len()));
        match (choices.below(32), sender, receiver) {
            (0..16, Some(sender), _) => self.send(sender, |sender, number| sender.send_somehow(choices, number)),
            (16..26, _, Some(receiver)) => self.receivers[receiver].receive_somehow(choices),
            (26, Some(sender), _) => self.recover(sender, choices),
            (27, Some(sender), _) => drop(self.senders.remove(sender)),
            (28, _, Some(receiver)) => self.receivers.remove(receiver).close(),
            (29, ..) | (0..4, None, _) if self.senders.len() < 2 => self.open_publisher(choices),
            (30.., ..) if self.receivers.len() < 3 => self.open_subscriber(choices),
            _ => {}
        }
    }

    fn open_publisher(&mut self, choices: &mut Choices<'_>) {
        let sender = Sender::open(&self.stage, choices);
        // A subscriber that has left too many arenas unread is linked once it has read them.
        eventually("each subscriber is linked", || {
            let is_linked = self.receivers.iter().all(|receiver| sender.is_linked_to(receiver.id()));
            is_linked.then_some(()).or_else(|| {
                self.drain();
                None
            })
        });
        self.receivers.iter_mut().for_each(|receiver| receiver.link(sender.origin));
        self.senders.push(sender);
    }

    fn open_subscriber(&mut self, choices: &mut Choices<'_>) {
        let mut receiver = Receiver::open(&self.stage, choices);
        for sender in &self.senders {
            assert!(sender.is_linked_to(receiver.id()), "opening returned before the link was made");
            receiver.link(sender.origin);
        }
        self.receivers.push(receiver);
    }

    fn send(&mut self, index: usize, send: impl FnOnce(&mut Sender, &mut u64)) {
        let sender = &mut self.senders[index];
        send(sender, &mut self.next_number);
        for sent in sender.take_sent(!self.receivers.is_empty()) {
            self.receivers.iter_mut().for_each(|receiver| receiver.expect(sender.origin.id, sent));
        }
    }

    fn drain(&mut self) {
        self.receivers.iter_mut().for_each(Receiver::drain);
    }

    /// Once all is read and let go of, nothing may keep a publisher from sending.
    fn recover(&mut self, index: usize, choices: &mut Choices<'_>) {
        if !self.receivers.is_empty() {
            // No ledger counts the fragments of a message that was cut short. They can fill a log
            // whose link is still on its way to the reader.
            eventually("all is read", || {
                self.drain();
                self.senders[index].is_flushed().then_some(())
            });
            self.receivers.iter_mut().for_each(Receiver::let_go);
            self.send(index, |sender, number| sender.send_surely(choices, number));
        }
    }
}
