//! `tercet stat`.

use std::fmt::Display;

use tercet::monitor::{PublisherStatus, TopicStatus, printable};
use tercet::{LinkCounters, Peer};

use super::{NONE, blocking_for, describe_other_version, describe_silence, json, label, monitor, or_none};
use crate::stdio::print;
use crate::table::Column::{Left, Right};
use crate::table::Table;
use crate::text::{self, WARN, paint};

#[derive(clap::Args)]
pub struct Options {
    /// A topic that is open
    topic: String,
    /// Print JSON, with exact figures
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> anyhow::Result<()> {
    let status = monitor().status(&options.topic)?;
    if options.json {
        return json::print(&json::status(&options.topic, &status));
    }
    print(if status.publishers.is_empty() { "No publisher.".into() } else { publishers(&status).to_string() })?;
    print("")?;
    print(if status.subscribers.is_empty() { "No subscriber.".into() } else { subscribers(&status).to_string() })?;
    troubles(&status).iter().try_for_each(|trouble| print(format_args!("\n{}", paint(WARN, printable(trouble)))))
}

fn publishers(status: &TopicStatus) -> impl Display {
    let columns = [
        Left("PUBLISHER"),
        Right("PID"),
        Left("DELIVERY"),
        Right("MESSAGES"),
        Right("BYTES"),
        Right("DROPPED"),
        Right("WAITS"),
        Right("HEAP"),
        Right("POSITION"),
        Right("LIMIT"),
    ];
    let rows = status.publishers.iter().map(|PublisherStatus { peer, counters, .. }| {
        let counters = counters.as_ref();
        row(
            peer,
            counters.map(|counters| {
                [
                    text::count(counters.messages),
                    text::bytes(counters.bytes as f64),
                    text::count(counters.dropped),
                    text::count(counters.back_pressured),
                    text::bytes(counters.heap_used as f64),
                    counters.position.to_string(),
                    or_none(counters.limit),
                ]
            }),
        )
    });
    Table::new(columns, rows)
}

/// A row for each link, and one for each subscriber that no publisher has told of.
fn subscribers(status: &TopicStatus) -> impl Display {
    let columns = [
        Left("SUBSCRIBER"),
        Right("PID"),
        Left("DELIVERY"),
        Right("RECEIVED"),
        Right("MISSED"),
        Right("LAG"),
        Right("QUEUED"),
        Left("HELD"),
        Right("POSITION"),
        Left("FROM"),
    ];
    let linked = links(status).map(|(publisher, link)| {
        let held_for = link.held_for.map(|time| format!(" for {}", text::time(time)));
        let figures = [
            text::count(link.received),
            text::count(link.missed),
            text::bytes(link.lag as f64),
            link.queued_blocks.to_string(),
            format!("{}{}", link.held_blocks, held_for.unwrap_or_default()),
            link.position.to_string(),
            label(publisher),
        ];
        row(&link.peer, Some(figures))
    });
    Table::new(columns, linked.chain(unlinked(status).map(|peer| row(peer, None))))
}

fn row(peer: &Peer, figures: Option<[String; 7]>) -> [String; 10] {
    let identity = [label(peer), peer.pid().to_string(), peer.delivery().to_string()];
    let mut cells = identity.into_iter().chain(figures.into_iter().flatten());
    std::array::from_fn(|_| cells.next().unwrap_or(NONE.into()))
}

fn links(status: &TopicStatus) -> impl Iterator<Item = (&Peer, &LinkCounters)> {
    status.publishers.iter().flat_map(|publisher| {
        let links = publisher.counters.iter().flat_map(|counters| &counters.subscribers);
        links.map(|link| (&publisher.peer, link))
    })
}

pub fn unlinked(status: &TopicStatus) -> impl Iterator<Item = &Peer> {
    status.subscribers.iter().filter(|peer| links(status).all(|(_, link)| link.peer.id() != peer.id()))
}

/// Why the stream may not be moving.
fn troubles(status: &TopicStatus) -> Vec<String> {
    let silent = status.publishers.iter().filter(|publisher| publisher.counters.is_none());
    let blocking = links(status).filter_map(|(publisher, link)| {
        let time = text::time(blocking_for(link)?);
        Some(format!("the subscriber {} has held back the publisher {publisher} for {time}", link.peer))
    });
    let foreign = status.other_versions.iter().copied().map(describe_other_version);
    silent.map(|publisher| describe_silence(&publisher.peer)).chain(blocking).chain(foreign).collect()
}
