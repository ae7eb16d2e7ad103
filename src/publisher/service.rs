//! A publisher's life on its topic: entering, answering visitors, and leaving.

#![forbid(unsafe_code)]

use std::io;

use super::shared::Shared;
use crate::OpenError;
use crate::control::{Address, Cue, Door, Lobby, Malformed, Message, Service, TopicDir, Visitor};
use crate::log::Mode;
use crate::monitor::report::Report;

impl Shared {
    /// So that a flood of visitors delays nobody else.
    const VISITORS_PER_TURN: usize = 64;

    pub fn enter_topic(&self) -> Result<(), OpenError> {
        let mut lobby = self.lobby.lock();
        let address = Address { door: Door::Publisher, peer: self.peer.clone(), generation: 0 };
        let listing = lobby.as_mut().expect("a new publisher is open").open(&[address])?;
        TopicDir::greet_foreigners(&listing).into_iter().for_each(|theirs| self.note_incompatible(theirs));
        let mut books = self.books.lock();
        books.follow(self, &listing);
        books.schedule.tick();
        Ok(())
    }

    pub fn leave_topic(&self) {
        self.lobby.lock().take().into_iter().for_each(|mut lobby| lobby.close());
        let mut books = self.books.lock();
        books.link_awaited(self);
        books.awaited.clear();
        let sent = books.store.terms.totals(&self.writer).messages;
        for link in books.current_links() {
            link.line.mailbox.set_sent_later(link.arena_end.map_or(0, |end| sent.saturating_sub(end.messages)));
        }
        books.links.drain(..).for_each(|link| link.channel.send(&Message::Detach));
        books.publish_links(self);
        self.events.close();
    }

    fn note_incompatible(&self, theirs: u32) {
        self.events.push_incompatible(theirs);
        let mut books = self.books.lock();
        books.incompatible_version = Some(theirs);
        books.waiters.wake_all();
    }

    /// Answers visitors, and lists the directory if one asked for a link or `must_survey`.
    fn receive(&self, lobby: &mut Lobby, must_survey: bool) {
        // Their connections close at the end, which tells them that they are linked.
        let mut requests = Vec::new();
        let received = self.take_visitors(lobby, &mut requests);
        let surveyed = if must_survey || !requests.is_empty() { self.survey() } else { Ok(()) };
        if let Err(error) = received.and(surveyed) {
            let mut books = self.books.lock();
            books.is_blind = true;
            books.schedule.fail(&self.events, &error);
            books.publish_links(self);
        }
    }

    fn take_visitors(&self, lobby: &mut Lobby, requests: &mut Vec<Visitor>) -> io::Result<()> {
        for _ in 0..Self::VISITORS_PER_TURN {
            let Some(visitor) = lobby.next_visitor()? else { break };
            match visitor.message {
                Ok(Message::AttachRequest) => requests.push(visitor),
                Ok(Message::StatusRequest) => self.report_to(&visitor),
                Err(Malformed::Version(theirs)) => self.note_incompatible(theirs),
                _ => {}
            }
        }
        Ok(())
    }

    fn report_to(&self, monitor: &Visitor) {
        let mut books = self.books.lock();
        let (counters, arena) = (books.counters(self), books.store.arena.clone());
        drop(books);
        // A monitor that gets no answer says so.
        let _ = Report::send(&monitor.connection, &counters, &self.writer, &arena);
    }

    fn survey(&self) -> io::Result<()> {
        let listing = self.dir.list()?;
        self.books.lock().follow(self, &listing);
        Ok(())
    }

    fn tick(&self, lobby: &mut Lobby) {
        let mut books = self.books.lock();
        let now = books.schedule.tick();
        books.check_links(self, now);
        books.forget_drained();
        if self.settings.stall_timeout.or(self.settings.renew_after).is_some() {
            self.set_gate(books.admit(self).is_ok());
            books.waiters.wake_all();
        } else if self.writer.mode() == Mode::Concurrent || books.outsized.is_some() {
            // Nobody tells of a subscriber that stops between a flush's target and later messages, or
            // that an outsized message has waited for long enough.
            books.waiters.wake_all();
        }
        let has_lost_subscriber = std::mem::take(&mut books.is_survey_due);
        drop(books);
        lobby.tick(now);
        if has_lost_subscriber {
            self.dir.sweep_all();
        }
        let is_relisted = !lobby.is_listed() && lobby.relist().is_ok();
        if has_lost_subscriber || is_relisted {
            self.receive(lobby, true);
        }
    }
}

impl Service for Shared {
    fn serve(&self, cue: Cue) {
        if let Cue::Ready(token) = cue
            && self.books.lock().hear(self, token)
        {
            return;
        }
        let mut lobby = self.lobby.lock();
        let Some(lobby) = lobby.as_mut() else { return };
        match cue {
            Cue::Ready(_) => self.receive(lobby, false),
            Cue::Tick => self.tick(lobby),
            Cue::Retry => {
                let mut books = self.books.lock();
                books.schedule.begin_retry();
                books.link_awaited(self);
                if books.is_blind {
                    drop(books);
                    self.receive(lobby, true);
                    books = self.books.lock();
                }
                books.schedule.end_retry();
            }
        }
    }
}
