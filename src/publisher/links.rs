//! Who is subscribed: making links, and ending them.

#![forbid(unsafe_code)]

use std::sync::Arc;
use std::time::Duration;

use super::books::Books;
use super::link::{Link, Offerer, Standing};
use super::shared::Shared;
use crate::control::{Address, Door, Listing, Message, News, plan};
use crate::os::{ConnectError, barrier};
use crate::{Departure, Event, PeerId};

/// A subscriber that is owed a link: its backlog is full, say, or it has not begun on its last renewal.
pub struct Awaited {
    pub address: Address,
    pub since: Duration,
}

impl Books {
    pub fn current_links(&self) -> impl Iterator<Item = &Link> + Clone {
        self.links.iter().filter(|link| link.standing == Standing::Current)
    }

    /// Links the listed subscribers that have no link, and dismisses those that they replace.
    pub fn follow(&mut self, shared: &Shared, listing: &Listing) {
        let known =
            self.links.iter().map(|link| &link.address).chain(self.awaited.iter().map(|awaited| &awaited.address));
        let plan = plan(shared.peer.delivery, &listing.peers, &known.collect::<Vec<_>>());
        let since = self.schedule.now();
        self.awaited.extend(plan.to_link.into_iter().map(|address| Awaited { address, since }));
        self.is_blind = false;
        for id in plan.replaced {
            self.dismiss(shared, id, Departure::Replaced);
        }
        self.link_awaited(shared);
    }

    pub fn link_awaited(&mut self, shared: &Shared) {
        let mut awaited = std::mem::take(&mut self.awaited);
        awaited.retain(|awaited| match self.link(shared, &awaited.address) {
            Ok(()) | Err(ConnectError::Gone) => false,
            Err(ConnectError::Busy) => {
                self.schedule.retry_later();
                true
            }
            Err(ConnectError::Failed(error)) => {
                self.schedule.fail(&shared.events, &error);
                true
            }
        });
        self.awaited = awaited;
        self.publish_links(shared);
    }

    fn link(&mut self, shared: &Shared, address: &Address) -> Result<(), ConnectError> {
        let last =
            self.links.iter().position(|link| link.peer.id == address.peer.id && link.standing == Standing::Current);
        // Each arena that we queue for a frozen subscriber would stay in memory.
        if last.is_some_and(|last| self.links[last].is_unanswered_renewal()) {
            return Err(ConnectError::Busy);
        }
        let offerer = Offerer {
            publisher: &shared.peer,
            dir: &shared.dir,
            seat: &self.schedule.seat,
            patience: shared.settings.common.patience,
            may_demote: shared.settings.stall_timeout.is_some(),
            store: &self.store,
            writer: &shared.writer,
            streaming: &shared.streaming,
            lines: &shared.lines,
        };
        let (link, sent) = match Link::attach(&offerer, address, last.map(|last| &self.links[last])) {
            // While its link lives so does the subscriber, and it will make its file again.
            Err(ConnectError::Gone) if last.is_some() => return Err(ConnectError::Busy),
            result => result?,
        };
        match last {
            Some(last) => self.links[last].standing = Standing::Superseded,
            None => shared.events.push(Event::Joined(link.peer.clone())),
        }
        self.dropped += self.sent_alone(sent.wrapping_add(self.correction().messages));
        self.alone_since = None;
        self.links.push(link);
        Ok(())
    }

    /// Stops serving a subscriber. What it borrows stays intact until its connection ends.
    fn dismiss(&mut self, shared: &Shared, id: PeerId, departure: Departure) {
        self.awaited.retain(|awaited| awaited.address.peer.id != id);
        let tail = self.store.terms.tail(&shared.writer);
        for link in self.links.iter_mut().filter(|link| link.peer.id == id && link.standing != Standing::Dismissed) {
            if link.standing == Standing::Current {
                shared.events.push(Event::Left(link.peer.clone(), departure));
                let reached = if link.has_unread(&self.store, tail) { link.position().min(tail) } else { tail };
                self.reached_by_departed = self.reached_by_departed.max(reached);
            }
            if departure == Departure::Replaced {
                link.line.mailbox.mark_replaced();
                link.channel.send(&Message::Replaced);
            }
            link.standing = Standing::Dismissed;
            link.trim(&mut self.store, 0);
        }
    }

    /// Serves the link that has this token. Returns false if there is none.
    pub fn hear(&mut self, shared: &Shared, token: u64) -> bool {
        let Some(index) = self.links.iter().position(|link| link.channel.token() == token) else { return false };
        let id = self.links[index].peer.id;
        match self.links[index].channel.read() {
            Some(News::Message(Message::Sleeping)) => self.end_streaming(shared),
            Some(News::Message(Message::Progress)) => self.waiters.wake_all(),
            Some(News::Message(Message::Detach)) => {
                self.dismiss(shared, id, Departure::Closed);
                self.publish_links(shared);
                self.links[index].channel.send(&Message::Detach);
            }
            Some(News::Message(_) | News::Faulty) => {
                self.dismiss(shared, id, Departure::Crashed);
                self.publish_links(shared);
            }
            Some(News::Gone) => {
                if self.links[index].standing == Standing::Current {
                    self.dismiss(shared, id, Departure::Crashed);
                    // Its file is to be swept, or if it only dropped us, it is to be linked again.
                    self.is_survey_due = true;
                }
                let link = self.links.remove(index);
                link.offers.blocks().for_each(|extent| self.store.release(link.arena_serial, extent));
                self.publish_links(shared);
            }
            Some(News::Health(_)) | None => {}
        }
        true
    }

    fn end_streaming(&self, shared: &Shared) {
        if shared.streaming.end(self.links.iter().map(|link| &link.line.mailbox.sleep), barrier::run) {
            let tail = self.store.terms.tail(&shared.writer);
            self.links.iter().filter(|link| link.position() < tail).for_each(|link| _ = link.line.wake());
        }
    }

    /// Whether a subscriber that is to lose nothing may be there without a link.
    pub fn is_link_owed(&self, shared: &Shared) -> bool {
        let is_in_time = |awaited: &Awaited| {
            shared
                .settings
                .stall_timeout
                .is_none_or(|timeout| self.schedule.now().saturating_sub(awaited.since) < timeout)
        };
        self.is_blind
            || self.awaited.iter().any(|awaited| awaited.address.door == Door::Lossless && is_in_time(awaited))
    }

    /// Shows a change of links to the senders, and to those that wait.
    pub fn publish_links(&mut self, shared: &Shared) {
        let served = self.links.iter().filter(|link| link.standing != Standing::Dismissed);
        shared.lines.store(Arc::new(served.map(|link| link.line.clone()).collect()));
        if self.alone_since.is_none() && self.current_links().next().is_none() {
            self.alone_since = Some(self.logged(shared).messages);
        }
        shared.set_gate(self.admit(shared).is_ok());
        self.waiters.wake_all();
    }

    /// Looks at each subscriber's health.
    pub fn check_links(&mut self, shared: &Shared, now: Duration) {
        let tail = self.store.terms.tail(&shared.writer);
        for link in self.links.iter_mut().filter(|link| link.standing == Standing::Current) {
            if let Some(target) = link.catch_up_to {
                let is_lapped = link.line.mailbox.cursor.pinned() < self.store.terms.oldest_id();
                let is_behind = is_lapped || link.is_unanswered_renewal() || link.has_unread(&self.store, target);
                link.catch_up_to = is_behind.then_some(tail);
                if link.catch_up_to.is_none() {
                    link.channel.send(&Message::Restored);
                    shared.events.push(Event::Restored(link.peer.clone()));
                }
            }
            if shared.events.is_watched() {
                let stuck_at = link.has_unread(&self.store, tail).then(|| link.position());
                if let Some(News::Health(health)) = link.channel.tick(now, stuck_at) {
                    shared.events.push(health.event(link.peer.clone()));
                }
            }
        }
    }
}
