//! The publisher's private list of the blocks that one subscriber may be reading.

use std::time::Instant;

use super::allocator::Extent;
use super::slots::{Slots, State};
use crate::log::Position;

#[derive(Debug)]
struct Offer {
    slot: usize,
    message: Position,
    block: Extent,
    made: Instant,
    is_taken: bool,
}

/// Each entry holds a reference to its block. Methods that end one hand the block to `free`.
#[derive(Debug, Default)]
pub struct Offers {
    /// In the order of their messages.
    list: Vec<Offer>,
    /// Slots that were used and are free. All from `list.len() + unused.len()` on are free too.
    unused: Vec<usize>,
}

impl Offers {
    pub fn free_slots<const COUNT: usize>(&self, _slots: &Slots<COUNT>) -> usize {
        COUNT - self.list.len()
    }

    /// Offers that were not taken, as of the last `collect`.
    pub fn queued(&self) -> usize {
        self.list.iter().filter(|offer| !offer.is_taken).count()
    }

    /// The bytes of their blocks.
    pub fn queued_len(&self) -> usize {
        self.list.iter().filter(|offer| !offer.is_taken).map(|offer| offer.block.len).sum()
    }

    /// When each block that is held was sent, as of the last `collect`.
    pub fn held(&self) -> impl Iterator<Item = Instant> {
        self.list.iter().filter(|offer| offer.is_taken).map(|offer| offer.made)
    }

    pub fn blocks(&self) -> impl Iterator<Item = Extent> {
        self.list.iter().map(|offer| offer.block)
    }

    /// Offers a block, before its frame is committed. Returns false if no slot is free.
    pub fn offer<const COUNT: usize>(
        &mut self,
        slots: &Slots<COUNT>,
        message: Position,
        block: Extent,
        now: Instant,
    ) -> bool {
        if self.list.len() == COUNT {
            return false;
        }
        let slot = self.unused.pop().unwrap_or(self.list.len());
        slots.offer(slot, message);
        let index = self.list.partition_point(|offer| offer.message < message);
        self.list.insert(index, Offer { slot, message, block, made: now, is_taken: false });
        true
    }

    /// Notes what the subscriber has taken, and ends what it has released.
    pub fn collect<const COUNT: usize>(&mut self, slots: &Slots<COUNT>, free: impl FnMut(Extent)) {
        self.end_where(free, |offer| {
            let state = slots.state(offer.slot, offer.message);
            offer.is_taken |= state != State::Offered;
            state == State::Released
        });
    }

    /// Revokes the oldest offers until at most `keep` are queued.
    pub fn trim<const COUNT: usize>(&mut self, slots: &Slots<COUNT>, keep: usize, free: impl FnMut(Extent)) {
        let mut excess = self.queued().saturating_sub(keep);
        self.end_where(free, |offer| {
            let is_excess = excess > 0 && !offer.is_taken;
            excess -= usize::from(is_excess);
            is_excess && Self::revoke(slots, offer)
        });
    }

    /// Revokes the offers of messages up to `end`, which the subscriber may never come to.
    pub fn revoke_until<const COUNT: usize>(&mut self, slots: &Slots<COUNT>, end: Position, free: impl FnMut(Extent)) {
        self.end_where(free, |offer| offer.message <= end && !offer.is_taken && Self::revoke(slots, offer));
    }

    fn revoke<const COUNT: usize>(slots: &Slots<COUNT>, offer: &mut Offer) -> bool {
        offer.is_taken = !slots.revoke(offer.slot, offer.message);
        !offer.is_taken
    }

    fn end_where(&mut self, mut free: impl FnMut(Extent), mut has_ended: impl FnMut(&mut Offer) -> bool) {
        self.list.retain_mut(|offer| {
            let has_ended = has_ended(offer);
            if has_ended {
                self.unused.push(offer.slot);
                free(offer.block);
            }
            !has_ended
        });
    }
}
