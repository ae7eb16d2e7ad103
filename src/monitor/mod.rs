//! Looking at topics from outside, as `tercet ls`, `stat`, `top` and `inspect` do.
//!
//! A monitor is no peer: it takes no messages and holds nobody back. It reads the directory and
//! asks each publisher's conductor, and gives up on those that are frozen after half a second.
//!
//! ```
//! let _subscriber = tercet::Subscriber::builder("watched").name("recorder").open()?;
//! let mut publisher = tercet::Publisher::open("watched")?;
//! publisher.send(b"hello")?;
//!
//! let monitor = tercet::monitor::Monitor::new(tercet::default_dir());
//! assert!(monitor.topics()?.iter().any(|topic| topic.name == "watched"));
//! let status = monitor.status("watched")?;
//! assert_eq!(status.subscribers[0].name(), Some("recorder"));
//! assert_eq!(status.publishers[0].counters.as_ref().unwrap().messages, 1);
//! assert_eq!(monitor.inspect("watched", 10)?[0].1.as_ref().unwrap().frames[0].head, b"hello");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod dump;
pub(crate) mod report;

use std::io;
use std::path::PathBuf;
use std::time::Duration;

pub use dump::{FrameDump, FrameKind, LogDump, TermDump};
use report::Report;
use thiserror::Error;

use crate::control::{Address, Door, Listing, Message, TopicDir, send};
use crate::notify::{Deadline, Wait};
use crate::os::{ConnectError, Reactor, Received};
pub use crate::text::printable;
use crate::text::quoted;
use crate::{OpenError, Peer, PublisherCounters};

/// Why a topic could not be looked at.
#[derive(Debug, Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum MonitorError {
    /// Nobody has the topic open.
    #[error("nobody has the topic {} open in {}; check its spelling, and TERCET_DIR", quoted(.topic), quoted(.dir))]
    UnknownTopic { topic: String, dir: PathBuf },
    /// The topic is not valid, or the directory cannot be used.
    #[error(transparent)]
    Open(#[from] OpenError),
}

/// A topic and its live peers, each with the delivery that it chose.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Topic {
    /// The topic.
    pub name: String,
    /// Its publishers.
    pub publishers: Vec<Peer>,
    /// Its subscribers.
    pub subscribers: Vec<Peer>,
    /// The layout versions of peers that this release cannot talk to.
    pub other_versions: Vec<u32>,
}

/// A topic's peers and their counters.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TopicStatus {
    /// Its publishers, whose counters cover their subscribers.
    pub publishers: Vec<PublisherStatus>,
    /// Its subscribers, linked or not, each with the delivery that it chose.
    pub subscribers: Vec<Peer>,
    /// The layout versions of peers that this release cannot talk to.
    pub other_versions: Vec<u32>,
}

/// One publisher of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PublisherStatus {
    /// The publisher.
    pub peer: Peer,
    /// `None` if it gave no answer.
    pub counters: Option<PublisherCounters>,
}

/// Looks at the topics in one directory. See the [module](self).
#[derive(Clone, Debug)]
pub struct Monitor {
    dir: PathBuf,
}

impl Monitor {
    const ANSWER_TIMEOUT: Duration = Duration::from_millis(500);

    /// A monitor for the directory where peers meet, usually [`default_dir`](crate::default_dir).
    pub fn new(dir: impl Into<PathBuf>) -> Self {
        Self { dir: dir.into() }
    }

    /// The topics that have a live peer, by name. Nobody is asked anything.
    pub fn topics(&self) -> Result<Vec<Topic>, MonitorError> {
        let mut topics = Vec::new();
        for name in TopicDir::topics_in(&self.dir)? {
            match self.survey(&name) {
                Ok((_, listing)) => {
                    let (publishers, subscribers) =
                        (peers_at(&listing, Door::Publisher), peers_at(&listing, Door::Lossy));
                    topics.push(Topic { name, publishers, subscribers, other_versions: listing.other_versions() });
                }
                Err(MonitorError::UnknownTopic { .. }) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(topics)
    }

    /// One topic's peers and counters.
    pub fn status(&self, topic: &str) -> Result<TopicStatus, MonitorError> {
        let (dir, listing) = self.survey(topic)?;
        let answers = ask(&dir, &listing, |report| Some(report.counters))?;
        Ok(TopicStatus {
            publishers: answers.into_iter().map(|(peer, counters)| PublisherStatus { peer, counters }).collect(),
            subscribers: peers_at(&listing, Door::Lossy),
            other_versions: listing.other_versions(),
        })
    }

    /// Each publisher's log with its newest `max_frames` frames, or `None` if it gave no answer.
    pub fn inspect(&self, topic: &str, max_frames: usize) -> Result<Vec<(Peer, Option<LogDump>)>, MonitorError> {
        let (dir, listing) = self.survey(topic)?;
        ask(&dir, &listing, |report| LogDump::read(&report, max_frames))
    }

    fn survey(&self, topic: &str) -> Result<(TopicDir, Listing), MonitorError> {
        let dir = TopicDir::new(&self.dir, topic)?;
        if self.dir.exists() {
            dir.check_root()?;
        }
        let mut listing = dir.list_patiently()?;
        dir.sweep(&mut listing, usize::MAX);
        listing.peers.sort_by_key(|Address { peer, .. }| (peer.name.clone(), peer.pid, peer.id));
        if listing.peers.is_empty() && listing.other_versions().is_empty() {
            return Err(MonitorError::UnknownTopic { topic: topic.to_owned(), dir: self.dir.clone() });
        }
        Ok((dir, listing))
    }
}

fn peers_at(listing: &Listing, door: Door) -> Vec<Peer> {
    listing.at(door).map(|address| address.peer.clone()).collect()
}

/// Asks all publishers at once, so that frozen ones share one timeout.
fn ask<T>(
    dir: &TopicDir,
    listing: &Listing,
    read: impl Fn(Report) -> Option<T>,
) -> Result<Vec<(Peer, Option<T>)>, MonitorError> {
    let failed = |cause: io::Error| OpenError::System { action: "ask a publisher", cause };
    let reactor = Reactor::new().map_err(failed)?;
    let (mut answers, mut connections) = (Vec::new(), Vec::new());
    for address in listing.at(Door::Publisher) {
        let connection = match dir.connect(address) {
            Ok(connection) => {
                Some(connection).filter(|connection| send(connection, &Message::StatusRequest, &[]).is_ok())
            }
            Err(ConnectError::Gone) => continue,
            Err(ConnectError::Busy) => None,
            Err(ConnectError::Failed(cause)) => return Err(failed(cause).into()),
        };
        connection
            .iter()
            .try_for_each(|connection| reactor.watch(connection.source(), answers.len() as u64))
            .map_err(failed)?;
        connections.push(connection);
        answers.push((address.peer.clone(), None));
    }
    let (deadline, mut buffer) = (Deadline::after(Wait::at_most(Monitor::ANSWER_TIMEOUT)), [0; Message::BUFFER_LEN]);
    while connections.iter().any(Option::is_some) && !deadline.has_passed() {
        let mut ready = Vec::new();
        reactor.wait(deadline.remaining(), |token| ready.push(token as usize));
        for index in ready {
            let Some(connection) = &connections[index] else { continue };
            match connection.receive_with_handles(&mut buffer) {
                Ok(Received::Nothing) => continue,
                Ok(Received::Message { len, handles }) => {
                    answers[index].1 = Report::receive(&buffer[..len], handles).and_then(&read)
                }
                Ok(Received::End) | Err(_) => {}
            }
            reactor.unwatch(connection.source());
            connections[index] = None;
        }
    }
    connections.iter().flatten().for_each(|connection| reactor.unwatch(connection.source()));
    Ok(answers)
}
