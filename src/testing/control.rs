//! The control protocol over arbitrary input: messages, file names, sessions and the roster.

use std::time::Duration;

use super::choices::Choices;
use super::stage::peer;
use crate::control::address::Entry;
use crate::control::session::{Health, Input, Session};
use crate::control::{Address, Attach, Door, LAYOUT_VERSION, Malformed, Message, News, Patience, plan};
use crate::log::{Join, Mode, TermId, TermLen};
use crate::{Delivery, Peer};

pub fn exercise(bytes: &[u8]) {
    check_decoding(bytes);
    check_file_name(&String::from_utf8_lossy(bytes));
    let choices = &mut Choices::new(bytes);
    match choices.below(4) {
        0 => damage_messages(choices),
        1 => damage_file_names(choices),
        2 => run_session(choices),
        _ => check_roster(choices),
    }
}

fn any_peer(choices: &mut Choices<'_>) -> Peer {
    let len = choices.pick(&[0, 1, 5, Peer::MAX_NAME_LEN]);
    let mut name = String::from_utf8_lossy(choices.bytes(len)).into_owned();
    while name.len() > Peer::MAX_NAME_LEN {
        name.pop();
    }
    let peer = peer(choices.word_near(0), Some(&*name).filter(|name| !name.is_empty()), choices.pick(&Delivery::ALL));
    Peer { pid: choices.word_near(0) as u32, ..peer }
}

fn any_message(choices: &mut Choices<'_>) -> Message {
    use Message::*;
    if choices.one_in(16) {
        return if choices.one_in(2) { StatusRequest } else { Status { report_len: choices.word() } };
    }
    if !choices.one_in(4) {
        return choices.pick(&[PingAck, Ping, AttachRequest, Detach, Sleeping, Progress, Replaced, Demoted, Restored]);
    }
    let [term, buffer_offset, offset, arena_len, missed, made_at] = [(); 6].map(|()| choices.word_near(0));
    let attach = Box::new(Attach {
        publisher: any_peer(choices),
        mode: choices.pick(&[Mode::Exclusive, Mode::Concurrent]),
        term_len: TermLen::new(16 << choices.below(21)).unwrap(),
        arena_len: arena_len as usize,
        join: Join { term: TermId(term), buffer_offset: buffer_offset as usize, offset: offset as usize },
        missed,
        is_demoted: choices.one_in(2),
        made_at,
    });
    if choices.one_in(2) { Reattach(attach) } else { AttachAck(attach) }
}

fn encode(message: &Message) -> Vec<u8> {
    message.encode(&mut [0; Message::BUFFER_LEN]).to_vec()
}

fn damage(bytes: &mut Vec<u8>, choices: &mut Choices<'_>) {
    for _ in 0..=choices.below(3) {
        let (at, new_len) = (choices.below(bytes.len() + 1), choices.below(3));
        let old_len = choices.pick(&[new_len, new_len, 0, 1, usize::MAX]).min(bytes.len() - at);
        bytes.splice(at..at + old_len, choices.bytes(new_len).iter().copied());
    }
}

fn check_decoding(bytes: &[u8]) {
    match Message::decode(bytes) {
        Ok(message) => {
            let again = encode(&message);
            assert_eq!(
                (again.len(), &again[..16]),
                (bytes.len(), &bytes[..16]),
                "{message:?} was read from other bytes"
            );
            assert_eq!(Message::decode(&again), Ok(message));
        }
        Err(Malformed::Version(version)) => {
            assert!(version != LAYOUT_VERSION && bytes.starts_with(b"tercet") && bytes[8..12] == version.to_ne_bytes());
        }
        Err(Malformed::Garbage) => {}
    }
}

fn damage_messages(choices: &mut Choices<'_>) {
    while choices.has_more() {
        let message = any_message(choices);
        let mut bytes = encode(&message);
        assert_eq!(Message::decode(&bytes), Ok(message));
        assert_eq!(Message::decode(&bytes[..choices.below(bytes.len())]), Err(Malformed::Garbage));
        damage(&mut bytes, choices);
        check_decoding(&bytes);
    }
}

fn check_file_name(name: &str) {
    let Some(Entry::Peer(address)) = Entry::parse(name) else { return };
    let again = address.file_name();
    assert!(again.len() <= 255 && again.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.' | b'-')));
    assert_eq!(Entry::parse(&address.draft_name()), Some(Entry::Draft));
    assert_eq!(Entry::parse(&again), Some(Entry::Peer(address)));
}

fn damage_file_names(choices: &mut Choices<'_>) {
    while choices.has_more() {
        let door = choices.pick(&[Door::Publisher, Door::Lossless, Door::Lossy]);
        let address = Address { door, peer: any_peer(choices), generation: choices.word_near(0) };
        let name = address.file_name();
        assert_eq!(Entry::parse(&name), Some(Entry::Peer(address)));
        check_file_name(&name);
        let mut bytes = name.into_bytes();
        damage(&mut bytes, choices);
        check_file_name(&String::from_utf8_lossy(&bytes));
    }
}

/// Holds each action against the history of inputs that justifies it.
fn run_session(choices: &mut Choices<'_>) {
    let [unresponsive_after, stalled_after] = [(); 2].map(|()| Duration::from_secs(choices.below(5) as u64));
    let mut session = Session::new(Patience { unresponsive_after, stalled_after });
    let (mut now, mut reported, mut pinged_at, mut ticks) = (Duration::ZERO, Health::Well, None, Vec::new());
    while choices.has_more() {
        if choices.one_in(2) {
            let mut bytes = encode(&if choices.one_in(2) { any_message(choices) } else { Message::PingAck });
            if choices.one_in(8) {
                damage(&mut bytes, choices);
            }
            let received = Message::decode(&bytes);
            pinged_at = pinged_at.filter(|_| received != Ok(Message::PingAck));
            let actions = session.handle(Input::Received(received.clone()));
            assert_eq!(actions.send, (received == Ok(Message::Ping)).then_some(Message::PingAck));
            match actions.news {
                None => assert!(matches!(received, Ok(Message::Ping | Message::PingAck))),
                Some(News::Message(message)) => assert_eq!(Ok(message), received),
                Some(news) => assert_eq!(news, News::Faulty, "only the end of the stream is a death"),
            }
            continue;
        }
        now += Duration::from_secs(choices.below(3) as u64);
        let stuck_at = choices.pick(&[None, Some(8), Some(8), Some(8), Some(16)]).map(Into::into);
        ticks.push((now, stuck_at));
        let actions = session.handle(Input::Tick { now, stuck_at });
        assert_eq!(actions.send, pinged_at.is_none().then_some(Message::Ping), "one ping at a time");
        if let Some(news) = actions.news {
            let News::Health(health) = news else { panic!("time alone brought {news:?}") };
            assert_ne!(std::mem::replace(&mut reported, health), health, "it was reported twice");
        }
        let mut stuck = ticks.iter().rev().take_while(|(_, at)| at.is_some() && *at == stuck_at);
        match pinged_at {
            Some(at) => assert_eq!(reported == Health::Unresponsive, now - at >= unresponsive_after),
            None if stuck.any(|(at, _)| now - *at >= stalled_after) => assert_eq!(reported, Health::Stalled),
            None => assert_eq!(reported, Health::Well),
        }
        pinged_at.get_or_insert(now);
    }
    assert_eq!(session.handle(Input::End).news, Some(News::Gone));
}

/// Holds the plan against one that compares every pair.
fn check_roster(choices: &mut Choices<'_>) {
    let publisher = choices.pick(&[Delivery::Lossless, Delivery::Lossy]);
    let (mut listed, mut known, mut subscribers) = (Vec::new(), Vec::new(), Vec::new());
    for id in 0..choices.below(12) as u64 {
        let peer = peer(id, choices.pick(&[None, Some("a"), Some("b")]), choices.pick(&Delivery::ALL));
        let is_lossless = (publisher, peer.delivery) == (Delivery::Lossless, Delivery::Lossless);
        let (door, other) = if is_lossless { (Door::Lossless, Door::Lossy) } else { (Door::Lossy, Door::Lossless) };
        let address = Address { door, peer, generation: choices.below(3) as u64 };
        if choices.one_in(6) {
            listed.push(Address { door: Door::Publisher, ..address });
            continue;
        }
        let (is_listed, is_known) = choices.pick(&[(true, false), (true, true), (false, true)]);
        if is_listed {
            listed.insert(choices.below(listed.len() + 1), address.clone());
            listed.insert(choices.below(listed.len() + 1), Address { door: other, ..address.clone() });
        }
        known.extend(is_known.then(|| address.clone()));
        subscribers.push(address);
    }
    let is_outranked = |one: &&Address| {
        let rank = |address: &Address| (address.generation, address.peer.id);
        let mut namesakes =
            subscribers.iter().filter(|other| one.peer.name.is_some() && other.peer.name == one.peer.name);
        namesakes.any(|other| rank(other) > rank(one))
    };
    let mut plan = plan(publisher, &listed, &known.iter().collect::<Vec<_>>());
    plan.to_link.sort_by_key(|address| address.peer.id);
    let due = subscribers.iter().filter(|address| !is_outranked(address) && !known.contains(address));
    assert_eq!(plan.to_link, due.cloned().collect::<Vec<_>>());
    assert_eq!(plan.replaced, known.iter().filter(is_outranked).map(|address| address.peer.id).collect::<Vec<_>>());
}
