//! Every way to send, and a record of what was.

use std::io::Write;
use std::time::Duration;

use super::{Origin, Sent};
use crate::testing::choices::Choices;
use crate::testing::stage::{PATIENCE, Stage, TERM_LEN, message_len, payload};
use crate::{
    Buffer, Claim, ConcurrentPublisher, Delivery, PeerId, Publisher, PublisherBuilder, SendError, SendOptions,
};

pub enum AnyPublisher {
    Exclusive(Publisher),
    Concurrent(ConcurrentPublisher),
}

/// Runs the same code on both kinds of publisher.
macro_rules! either {
    ($any:expr, $publisher:ident => $code:expr) => {
        match $any {
            AnyPublisher::Exclusive($publisher) => $code,
            AnyPublisher::Concurrent($publisher) => $code,
        }
    };
}

pub(in crate::testing) use either;

impl AnyPublisher {
    pub fn open(builder: PublisherBuilder, choices: &mut Choices<'_>) -> Self {
        if choices.one_in(2) {
            Self::Concurrent(builder.open_concurrent().unwrap())
        } else {
            Self::Exclusive(builder.open().unwrap())
        }
    }
}

pub struct Sender {
    pub origin: Origin,
    publisher: AnyPublisher,
    buffers: Vec<(Buffer, Sent)>,
    sent: Vec<Sent>,
    refusals: Vec<SendError>,
}

fn draft(number: &mut u64, len: usize, tag: Option<u64>) -> Sent {
    *number += 1;
    Sent { number: *number - 1, len, tag, position: None }
}

impl Sent {
    pub fn bytes(self) -> &'static [u8] {
        payload(self.number, self.len)
    }

    fn options(self) -> SendOptions {
        let options = SendOptions::new().no_wait();
        self.tag.map_or(options, |tag| options.tag(tag))
    }

    /// Fills a claim, and commits it whole, commits it shortened, or abandons it.
    fn conclude(mut self, mut claim: Claim<'_>, may_abandon: bool, choices: &mut Choices<'_>) -> Option<Self> {
        claim.copy_from_slice(self.bytes());
        if choices.one_in(2) {
            self.len = choices.below(self.len + 1);
            claim.truncate(self.len);
        }
        (!(choices.one_in(4) && may_abandon)).then(|| Self { position: Some(claim.commit()), ..self })
    }
}

impl Sender {
    pub fn open(stage: &Stage, choices: &mut Choices<'_>) -> Self {
        let delivery = choices.pick(&[Delivery::Lossless, Delivery::Lossy]);
        let publisher = AnyPublisher::open(stage.publisher(choices).delivery(delivery), choices);
        let origin = Origin { id: either!(&publisher, publisher => publisher.id()), delivery };
        Self { origin, publisher, buffers: Vec::new(), sent: Vec::new(), refusals: Vec::new() }
    }

    pub fn is_linked_to(&self, id: PeerId) -> bool {
        either!(&self.publisher, publisher => publisher.subscribers()).iter().any(|peer| peer.id == id)
    }

    pub fn is_flushed(&self) -> bool {
        either!(&self.publisher, publisher => publisher.flush_timeout(Duration::ZERO)).is_ok()
    }

    /// What was committed since the last call. Checks that each refusal had a cause.
    pub fn take_sent(&mut self, has_subscribers: bool) -> Vec<Sent> {
        let is_lossless = self.origin.delivery == Delivery::Lossless;
        for refusal in self.refusals.drain(..) {
            let has_cause = match refusal {
                SendError::NotConnected => is_lossless && !has_subscribers,
                SendError::BackPressured => is_lossless,
                SendError::HeapFull { .. } => true,
                _ => false,
            };
            assert!(has_cause, "{:?} was refused: {refusal}", self.origin);
        }
        std::mem::take(&mut self.sent)
    }

    pub fn send_somehow(&mut self, choices: &mut Choices<'_>, number: &mut u64) {
        let tag = choices.one_in(4).then(|| choices.word_near(0));
        let message = draft(number, message_len(choices), tag);
        let result = match choices.below(8) {
            0 | 1 => self.send_in_parts(message, choices.below(message.len + 1), message.options()),
            2 | 3 => self.send_batch(message, choices.pick(&[1, 2, 9, 30]), number),
            4 => self.claim(message, choices, number),
            5 if self.buffers.len() < 3 => self.fill_buffer(message),
            5 | 6 => self.send_buffer(choices),
            _ => self.send_fragments(Sent { len: message.len * choices.pick(&[1, 4]), ..message }, choices),
        };
        self.refusals.extend(result.err());
    }

    pub fn send_surely(&mut self, choices: &mut Choices<'_>, number: &mut u64) {
        self.buffers.clear();
        let message = draft(number, choices.pick(&[0, TERM_LEN / 8, TERM_LEN]), None);
        self.send_in_parts(message, 0, SendOptions::new().timeout(PATIENCE)).expect("nothing holds the publisher back");
    }

    fn send_in_parts(&mut self, message: Sent, cut: usize, options: SendOptions) -> Result<(), SendError> {
        let parts: [_; 2] = message.bytes().split_at(cut).into();
        let position = either!(&mut self.publisher, publisher => publisher.send_with(&parts, options))?;
        self.sent.push(Sent { position: Some(position), ..message });
        Ok(())
    }

    fn send_batch(&mut self, like: Sent, count: usize, number: &mut u64) -> Result<(), SendError> {
        let batch: Vec<_> = (0..count).map(|_| draft(number, like.len, like.tag)).collect();
        let payloads: Vec<_> = batch.iter().map(|message| message.bytes()).collect();
        let result = either!(&mut self.publisher, publisher => publisher.send_batch_with(&payloads, like.options()));
        self.sent.extend(&batch[..result.map_or_else(|error| error.sent, |()| count)]);
        result.map_err(|error| error.cause)
    }

    /// A concurrent publisher has several claims open, and ends them last first.
    fn claim(&mut self, first: Sent, choices: &mut Choices<'_>, number: &mut u64) -> Result<(), SendError> {
        let (mut open, mut may_abandon) = (Vec::new(), true);
        match &mut self.publisher {
            AnyPublisher::Exclusive(publisher) => open.push((first, publisher.claim_with(first.len, first.options())?)),
            AnyPublisher::Concurrent(publisher) => {
                let later = (0..choices.below(4)).map(|_| draft(number, message_len(choices), None));
                for message in [first].into_iter().chain(later) {
                    match publisher.claim_with(message.len, message.options()) {
                        Ok(claim) => open.push((message, claim)),
                        Err(refusal) => self.refusals.push(refusal),
                    }
                }
                // A lossy link that skips an arena counts the claims that are open in it as missed.
                may_abandon = publisher.counters()?.renewals == 0
                    || publisher.subscribers().iter().all(|peer| peer.delivery == Delivery::Lossless);
            }
        }
        self.sent.extend(
            open.into_iter().rev().filter_map(|(message, claim)| message.conclude(claim, may_abandon, choices)),
        );
        self.sent.reverse();
        Ok(())
    }

    fn fill_buffer(&mut self, message: Sent) -> Result<(), SendError> {
        let mut buffer =
            either!(&mut self.publisher, publisher => publisher.buffer_with(message.len, message.options()))?;
        buffer.copy_from_slice(message.bytes());
        self.buffers.push((buffer, message));
        Ok(())
    }

    fn send_buffer(&mut self, choices: &mut Choices<'_>) -> Result<(), SendError> {
        if self.buffers.is_empty() {
            return Ok(());
        }
        let (buffer, message) = self.buffers.swap_remove(choices.below(self.buffers.len()));
        match either!(&mut self.publisher, publisher => publisher.send_buffer_with(buffer, message.options())) {
            Ok(position) => self.sent.push(Sent { position: Some(position), ..message }),
            Err(unsent) => {
                self.buffers.push((unsent.buffer, message));
                self.refusals.push(unsent.cause);
            }
        }
        Ok(())
    }

    /// A refusal, or a choice, cuts the message short.
    fn send_fragments(&mut self, message: Sent, choices: &mut Choices<'_>) -> Result<(), SendError> {
        let AnyPublisher::Exclusive(publisher) = &mut self.publisher else { return Ok(()) };
        let (mut writer, mut rest) = (publisher.writer_with(message.options()), message.bytes());
        while !rest.is_empty() {
            let most = choices.pick(&[usize::MAX, usize::MAX, 3000, 1]).min(rest.len());
            rest = &rest[writer.push(&rest[..most])?..];
            if choices.one_in(4) {
                writer.flush().unwrap();
            }
        }
        if !choices.one_in(4) {
            self.sent.push(Sent { position: Some(writer.finish()?), ..message });
        }
        Ok(())
    }
}
