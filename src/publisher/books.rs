//! What a publisher decides under its mutex: whether there is room, and how to make some.

#![forbid(unsafe_code)]

use std::collections::BTreeSet;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::link::{ArenaEnd, Link, Standing};
use super::links::Awaited;
use super::readiness::Refusals;
use super::shared::Shared;
use super::store::{Block, Store};
use crate::arena::OwnArena;
use crate::control::{Message, Schedule};
use crate::log::{Mode, Position, Terms, Totals};
use crate::notify::Waiters;
use crate::{Delivery, Event, LAYOUT_VERSION, SendError};

/// Why there is no room.
pub enum Refusal {
    /// It will pass when a subscriber does something.
    ForNow(SendError),
    /// It will pass when a subscriber reads on.
    Unread,
    Final(SendError),
    /// The arena needs memory up to here. Getting it is slow, and so is done without the mutex.
    Unreserved(Arc<OwnArena>, usize),
}

impl From<io::Error> for Refusal {
    fn from(error: io::Error) -> Self {
        Self::Final(SendError::OutOfMemory { cause: error.kind() })
    }
}

const BACK_PRESSURED: Refusal = Refusal::ForNow(SendError::BackPressured);

pub struct Books {
    pub store: Store,
    /// Earlier arenas in which a claim is still open.
    pub draining: Vec<Terms>,
    /// The `Terms::correction` of the arenas that have drained.
    pub drained_correction: Totals,
    pub links: Vec<Link>,
    pub awaited: Vec<Awaited>,
    /// Somebody has knocked, and we cannot find out who.
    pub is_blind: bool,
    pub is_survey_due: bool,
    pub incompatible_version: Option<u32>,
    pub schedule: Schedule,
    pub waiters: Waiters,
    pub refusals: Refusals,
    /// Blocks that threads have claimed, each of which will need a slot on every link.
    pub open_blocks: usize,
    heap_full_since: Option<Duration>,
    /// Since when a block of this length has been refused for being outsized.
    pub outsized: Option<(Duration, usize)>,
    /// The furthest that a subscriber had read when it left.
    pub reached_by_departed: Position,
    /// The count of messages when the last subscriber left.
    pub alone_since: Option<u64>,
    /// Messages whose terms retired before their commits.
    pub overtaken: Totals,
    pub dropped: u64,
    pub back_pressured: u64,
}

impl Books {
    /// A new arena is slow to touch, so a subscriber gets this long to make room in the old one.
    const OUTSIZED_WAIT: Duration = Duration::from_secs(1);

    pub fn new(store: Store, schedule: Schedule) -> Self {
        Self {
            store,
            draining: Vec::new(),
            drained_correction: Totals::default(),
            links: Vec::new(),
            awaited: Vec::new(),
            is_blind: false,
            is_survey_due: false,
            incompatible_version: None,
            schedule,
            waiters: Waiters::default(),
            refusals: Refusals::default(),
            open_blocks: 0,
            heap_full_since: None,
            outsized: None,
            reached_by_departed: Position::default(),
            alone_since: Some(0),
            overtaken: Totals::default(),
            dropped: 0,
            back_pressured: 0,
        }
    }

    /// Whether a message may be sent at all.
    pub fn admit(&self, shared: &Shared) -> Result<(), Refusal> {
        if shared.peer.delivery != Delivery::Lossless {
            Ok(())
        } else if self.is_link_owed(shared) {
            Err(BACK_PRESSURED)
        } else if self.current_links().next().is_some() {
            Ok(())
        } else if shared.settings.waits_when_unconnected {
            Err(Refusal::ForNow(SendError::NotConnected))
        } else {
            Err(Refusal::Final(SendError::NotConnected))
        }
    }

    /// Turns a wait for a subscriber into an error, once, if one of another version was seen.
    pub fn explain(&mut self, refusal: Refusal) -> Refusal {
        let (Refusal::ForNow(SendError::NotConnected) | Refusal::Final(SendError::NotConnected)) = refusal else {
            return refusal;
        };
        let theirs = self.incompatible_version.take();
        theirs.map_or(refusal, |theirs| Refusal::Final(SendError::Incompatible { ours: LAYOUT_VERSION, theirs }))
    }

    /// Refuses if a lossless link `blocks`, unless it has done so for the whole `stall_timeout`.
    fn await_lossless(&mut self, shared: &Shared, blocks: impl Fn(&Link, &Store) -> bool) -> Result<(), Refusal> {
        let mut result = Ok(());
        for link in self.links.iter_mut().filter(|link| link.is_lossless()) {
            if !blocks(link, &self.store) {
                // Only its own progress ends a stall, not a check for some other kind of room.
                link.blocking_since = link.blocking_since.filter(|(_, position)| *position == link.position());
                continue;
            }
            let (now, position) = (self.schedule.now(), link.position());
            let (since, _) = *link
                .blocking_since
                .insert(link.blocking_since.filter(|(_, was)| *was == position).unwrap_or((now, position)));
            if shared.settings.stall_timeout.is_some_and(|timeout| now.saturating_sub(since) >= timeout) {
                (link.blocking_since, link.catch_up_to) = (None, Some(self.store.terms.tail(&shared.writer)));
                link.channel.send(&Message::Demoted);
                shared.events.push(Event::Demoted(link.peer.clone()));
            } else {
                result = Err(BACK_PRESSURED);
            }
        }
        result
    }

    /// Sees to it that a frame can be opened. In exclusive mode, only for the sending thread.
    pub fn make_room(&mut self, shared: &Shared, frame_len: usize) -> Result<(), Refusal> {
        loop {
            shared.writer.take_back_failed_claims();
            self.admit(shared)?;
            // Not before now, or a thread that passed the gate before a renewal could send into
            // the new arena ahead of a link that is owed.
            self.store.terms.admit_writer(&shared.writer);
            if self.store.extend_term(&shared.writer, frame_len)? {
                return Ok(());
            }
            self.rotate(shared)?;
        }
    }

    fn rotate(&mut self, shared: &Shared) -> Result<(), Refusal> {
        let (writer, serial) = (&shared.writer, self.store.arena.serial);
        self.await_lossless(shared, |link, store| {
            link.arena_serial == serial && store.terms.is_held_back_by(&link.line.mailbox.cursor)
        })?;
        if self.store.terms.active_id().is_last_of_arena() {
            return self.renew(shared);
        }
        if let Some(retiring) = self.store.terms.next_to_retire() {
            let end = writer.term_len().start_of(retiring.next());
            let here = self.links.iter_mut().filter(|link| link.arena_serial == serial);
            here.for_each(|link| link.revoke_until(&mut self.store, end));
        }
        if shared.warmth.is_term_a_flood(writer.term_len().bytes()) {
            // Without the memory for it, the flood is only slower.
            let _ = self.store.add_own_spare(writer);
        }
        self.store.reserve_fresh_term(writer)?;
        let readers = self.links.iter().filter(|link| link.arena_serial == serial);
        match self.store.terms.vacate(readers.map(|link| (link.join, &link.line.mailbox.cursor))) {
            Some(vacant) => {
                self.store.terms.rotate(writer, vacant);
                self.store.allow_reserved(writer);
                shared.warmth.begin_term();
            }
            None if self.store.add_spare(writer)? => {}
            None => self.renew(shared)?,
        }
        Ok(())
    }

    /// Moves to a new arena. The old one goes with its last user.
    fn renew(&mut self, shared: &Shared) -> Result<(), Refusal> {
        let (writer, settings) = (&shared.writer, &shared.settings);
        let arena = Store::prepare(writer, settings.heap_len, settings.pretouch, self.store.arena.serial + 1)?;
        let (first, sent) = self.store.terms.end(writer);
        // Not before the end, up to which other threads go on claiming.
        let tail = self.store.terms.tail(writer);
        let since = self.schedule.now();
        for link in self.links.iter_mut().filter(|link| link.arena_end.is_none()) {
            let position = self.store.terms.end_of_frames(link.position(), tail);
            link.arena_end = Some(ArenaEnd { position, messages: sent.messages });
            if link.standing == Standing::Current {
                self.awaited.push(Awaited { address: link.address.clone(), since });
            }
        }
        self.draining.push(std::mem::replace(&mut self.store, Store::begin(arena, writer, first, sent)).terms);
        self.forget_drained();
        (self.heap_full_since, self.outsized) = (None, None);
        self.link_awaited(shared);
        Ok(())
    }

    pub fn forget_drained(&mut self) {
        for terms in self.draining.extract_if(.., |terms| !terms.has_open_claim()) {
            self.drained_correction = self.drained_correction + terms.correction();
        }
    }

    /// Sees to it that every lossless link can take one more block.
    pub fn make_queue_room(&mut self, shared: &Shared) -> Result<(), Refusal> {
        self.collect();
        let open_blocks = if shared.writer.mode() == Mode::Concurrent { self.open_blocks } else { 0 };
        self.await_lossless(shared, |link, _| {
            link.arena_end.is_none()
                && (shared.settings.is_lossless_queue_full(&link.offers)
                    || link.offers.free_slots(&link.line.mailbox.slots) <= open_blocks)
        })
    }

    /// Whether each lossless subscriber has taken every block that it was offered, or has none but the last.
    pub fn check_in_step(&mut self) -> Result<(), Refusal> {
        self.collect();
        let is_behind =
            |link: &Link| link.is_lossless() && link.offers.queued() > 0 && link.offers.blocks().count() > 1;
        if self.links.iter().any(is_behind) { Err(Refusal::Unread) } else { Ok(()) }
    }

    pub fn collect(&mut self) {
        self.links.iter_mut().for_each(|link| link.collect(&mut self.store));
    }

    pub fn check_len(&self, len: usize) -> Result<(), Refusal> {
        let max = self.store.heap.capacity();
        if len > max { Err(Refusal::Final(SendError::MessageTooLarge { len, max })) } else { Ok(()) }
    }

    /// A block of `len` bytes. It may be in a new arena.
    pub fn allocate(&mut self, shared: &Shared, len: usize) -> Result<Block, Refusal> {
        self.check_len(len)?;
        self.collect();
        let extent = self.store.heap.allocate(len).or_else(|| {
            // A lossy subscriber that is behind loses those messages before anyone gets more memory.
            self.links.iter_mut().filter(|link| !link.is_lossless()).for_each(|link| link.trim(&mut self.store, 1));
            self.store.heap.allocate(len)
        });
        let Some(extent) = extent else {
            self.leave_full_heap(shared, len)?;
            return self.allocate(shared, len);
        };
        (self.heap_full_since, self.outsized) = (None, self.outsized.filter(|(_, refused)| len < *refused));
        let arena = self.store.arena.clone();
        if arena.reserved_of(extent.offset..extent.end()) < extent.len {
            self.store.heap.put_back(extent);
            return Err(Refusal::Unreserved(arena, extent.end()));
        }
        Ok(Block { arena, extent })
    }

    /// Renews the arena if `len` fits beside what we must keep or wait for, or is outsized.
    fn leave_full_heap(&mut self, shared: &Shared, len: usize) -> Result<(), Refusal> {
        let (full, serial, now) = (SendError::HeapFull { len }, self.store.arena.serial, self.schedule.now());
        let blocks_of = |is_lossless| -> BTreeSet<_> {
            let links =
                self.links.iter().filter(|link| link.arena_serial == serial && link.is_lossless() == is_lossless);
            links.flat_map(|link| link.offers.blocks()).collect()
        };
        let (awaited, lossy) = (blocks_of(true), blocks_of(false));
        let dispensable: usize = lossy.difference(&awaited).map(|block| block.len).sum();
        let kept = self.store.heap.used() - dispensable - self.store.spare_bytes;
        let fits_beside_kept = kept + len <= self.store.heap.capacity();
        if !awaited.is_empty() && (dispensable == 0 || !fits_beside_kept) {
            if self.is_outsized(len, awaited.iter().map(|block| block.len).sum(), kept)
                && now.saturating_sub(self.outsized.get_or_insert((now, len)).0) >= Self::OUTSIZED_WAIT
            {
                return self.renew(shared);
            }
            let holds = |link: &Link, _: &Store| link.arena_serial == serial && link.offers.blocks().next().is_some();
            return self.await_lossless(shared, holds).map_err(|_| Refusal::ForNow(full));
        }
        if !fits_beside_kept {
            // Our own buffers and claims fill it, and this may be the thread that has them.
            return Err(Refusal::Final(full));
        }
        let lasted = now.saturating_sub(*self.heap_full_since.get_or_insert(now));
        match shared.settings.renew_after {
            Some(delay) if lasted < delay && shared.peer.delivery == Delivery::Lossless => Err(Refusal::ForNow(full)),
            Some(delay) if lasted < delay => Err(Refusal::Final(full)),
            _ => self.renew(shared),
        }
    }

    /// Whether lossless subscribers have taken all, and are in the way only because `len` is so large.
    /// They hold at most half the heap, and may well keep that until they get this message.
    fn is_outsized(&self, len: usize, held: usize, kept: usize) -> bool {
        let capacity = self.store.heap.capacity();
        held <= capacity / 2
            && kept - held + len <= capacity
            && self.links.iter().all(|link| !link.is_lossless() || link.offers.queued() == 0)
    }

    /// Offers a block to all that joined before its frame, which ends at `position`.
    pub fn offer(&mut self, shared: &Shared, block: &Block, position: Position, now: Instant) {
        let term_len = shared.writer.term_len();
        let is_due = |link: &&mut Link| {
            link.standing != Standing::Dismissed
                && link.arena_serial == block.arena.serial
                && link.join.position(term_len) < position
        };
        for link in self.links.iter_mut().filter(is_due) {
            link.offer(&mut self.store, block, position, shared.settings.depth(), now);
        }
    }

    /// Drops the publisher's own reference to a block.
    pub fn release(&mut self, block: &Block) {
        self.store.release(block.arena.serial, block.extent);
        self.waiters.wake_all();
    }

    pub fn check_subscribers(&self, count: usize) -> Result<(), Refusal> {
        if self.current_links().count() >= count { Ok(()) } else { Err(Refusal::ForNow(SendError::NotConnected)) }
    }

    /// Whether the lossless subscribers have taken all before `target`.
    pub fn check_flushed(&mut self, shared: &Shared, target: Position) -> Result<(), Refusal> {
        self.await_lossless(shared, |link, store| link.has_unread(store, target)).map_err(|_| Refusal::Unread)?;
        let is_unheard = shared.peer.delivery == Delivery::Lossless
            && self.current_links().next().is_none()
            && self.store.terms.has_frames(self.reached_by_departed.max(self.store.start), target);
        if is_unheard { Err(Refusal::Final(SendError::NotConnected)) } else { Ok(()) }
    }
}
