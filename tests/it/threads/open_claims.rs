//! One thread stays inside a claim while others go on.

use std::ops::Range;
use std::thread;

use tercet::{Claim, ConcurrentPublisher, Delivery, Departure, Event, Subscriber};

use crate::support::{
    INLINE, KIB, MAX_POSITION, MIB, TERM, Topic, assert_drained, hear, linger, payload, receive, say, wait_for_event,
    wait_until_departed,
};

/// One that goes into the log, and one that gets a block.
const CLAIM_LENS: [usize; 2] = [100, 4 * INLINE];

fn filled_claim(publisher: &ConcurrentPublisher, number: u64, len: usize) -> Claim<'_> {
    let mut claim = publisher.claim(len).unwrap();
    payload::fill(&mut claim, number);
    claim
}

fn send_from_another_thread(publisher: &ConcurrentPublisher, numbers: Range<u64>, len: usize) {
    thread::scope(|scope| {
        scope.spawn(|| numbers.for_each(|number| _ = filled_claim(publisher, number, len).commit()));
    });
}

#[track_caller]
fn expect(subscriber: &mut Subscriber, numbers: Range<u64>) {
    for number in numbers {
        assert_eq!(payload::check(&receive(subscriber)), number);
    }
}

#[test]
fn messages_come_in_the_order_of_their_claims_whichever_is_committed_first() {
    for (len, commits) in CLAIM_LENS.into_iter().flat_map(|len| [(len, true), (len, false)]) {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn((len, commits), |topic, (len, commits)| {
            let publisher = topic.publisher().term_len(TERM).open_concurrent().unwrap();
            send_from_another_thread(&publisher, 0..1, KIB);
            let claim = filled_claim(&publisher, 1, len);
            send_from_another_thread(&publisher, 2..100, KIB);
            say("sent");
            hear("end the claim");
            if commits {
                _ = claim.commit()
            } else {
                drop(claim)
            }
            linger()
        });
        child.expect("sent");
        expect(&mut subscriber, 0..1);
        assert_drained(&mut subscriber);
        child.tell("end the claim");
        expect(&mut subscriber, if commits { 1..100 } else { 2..100 });
        assert_eq!(subscriber.missed(), 0);
    }
}

#[test]
fn what_was_committed_behind_an_open_claim_arrives_after_a_kill() {
    // The second start puts the claim and the last messages into different arenas.
    for (len, start) in CLAIM_LENS.into_iter().flat_map(|len| [(len, 0), (len, MAX_POSITION - 1)]) {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let events = subscriber.events();
        let mut child = topic.spawn((len, start), |topic, (len, start): (_, u64)| {
            let publisher = topic.publisher().term_len(TERM).initial_position(start.into()).open_concurrent().unwrap();
            send_from_another_thread(&publisher, 0..1, KIB);
            let _first = filled_claim(&publisher, u64::MAX, len);
            send_from_another_thread(&publisher, 1..100, KIB);
            let _second = filled_claim(&publisher, u64::MAX, len);
            send_from_another_thread(&publisher, 100..102, 2 * INLINE);
            say("sent");
            linger()
        });
        expect(&mut subscriber, 0..1);
        child.expect("sent");
        assert_drained(&mut subscriber);
        child.kill();
        expect(&mut subscriber, 1..102);
        wait_until_departed(&mut subscriber);
        wait_for_event(&events, |event| matches!(event, Event::Left(_, Departure::Crashed)));
        assert_eq!((subscriber.received(), subscriber.missed()), (102, 0));
    }
}

/// The claim is the `before`th message, and the other threads lap it many times.
fn lap_an_open_claim(before: u64, len: usize, commits: bool) {
    const AFTER: u64 = 5_000;
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((before, len, commits), |topic, (before, len, commits): (_, _, bool)| {
        let publisher = topic.publisher().term_len(TERM).delivery(Delivery::Lossy).open_concurrent().unwrap();
        send_from_another_thread(&publisher, 0..before, KIB);
        let mut claim = filled_claim(&publisher, before, len);
        send_from_another_thread(&publisher, before + 1..before + 1 + AFTER, KIB);
        assert_eq!(payload::check(&claim), before, "the claim was overwritten");

        // This would show in the other messages, if one of them lay here.
        claim.fill(0xff);
        payload::fill(&mut claim, before);
        if commits {
            _ = claim.commit()
        } else {
            drop(claim)
        }
        assert_eq!(publisher.counters().unwrap().messages, before + u64::from(commits) + AFTER);
    });
    child.finish();
    let mut numbers = Vec::new();
    while numbers.last() != Some(&(before + AFTER)) {
        numbers.push(payload::check(&receive(&mut subscriber)));
    }
    assert!(numbers.is_sorted_by(|a, b| a < b) && (commits || !numbers.contains(&before)));
    assert_eq!(numbers.len() as u64 + subscriber.missed(), before + u64::from(commits) + AFTER);
}

#[test]
fn a_term_is_not_reused_under_an_open_claim() {
    // In the term that the subscriber has pinned, and in one that only the claim keeps.
    for before in [0, 300] {
        CLAIM_LENS.into_iter().for_each(|len| lap_an_open_claim(before, len, true));
    }
}

#[test]
fn a_claim_that_is_lapped_and_then_dropped_is_not_missed() {
    for before in [0, 300] {
        CLAIM_LENS.into_iter().for_each(|len| lap_an_open_claim(before, len, false));
    }
}

#[test]
fn a_claim_that_is_lapped_is_missed_from_its_commit_on_by_those_who_joined_before_it() {
    let topic = Topic::new();
    let mut early = topic.subscriber().open().unwrap();
    let mut child = topic.spawn((), |topic, ()| {
        let publisher = topic.publisher().term_len(TERM).delivery(Delivery::Lossy).open_concurrent().unwrap();
        let claim = filled_claim(&publisher, 0, KIB);
        send_from_another_thread(&publisher, 1..1_000, KIB);
        say("lapped");
        hear("commit");
        claim.commit();
        send_from_another_thread(&publisher, 1_000..1_001, KIB);
        say("committed");
        linger()
    });
    child.expect("lapped");
    let mut late = topic.subscriber().open().unwrap();
    while payload::check(&receive(&mut early)) < 999 {}
    assert_eq!(early.received() + early.missed(), 999);
    child.tell("commit");
    child.expect("committed");
    assert_eq!(early.received() + early.missed(), 1_000);
    let missed = early.missed();
    assert_eq!(receive(&mut early).missed(), missed, "the next message does not tell of it");
    expect(&mut late, 1_000..1_001);
    assert_eq!(late.missed(), 0);
}

#[test]
fn what_was_committed_behind_an_open_claim_comes_before_the_messages_of_a_restart() {
    for _ in 0..3 {
        let topic = Topic::new();
        let mut reader = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().idle(tercet::Idle::Spin).open().unwrap();
            let _distraction = topic.sibling("other").subscriber().pretouch(true).open().unwrap();
            say("open");
            expect(&mut subscriber, 0..2);
        });
        reader.expect("open");
        reader.freeze();
        let mut first = topic.spawn((), |topic, ()| {
            let publisher = topic.publisher().open_concurrent().unwrap();
            let _open = filled_claim(&publisher, u64::MAX, KIB);
            send_from_another_thread(&publisher, 0..1, KIB);
            say("sent");
            linger()
        });
        first.expect("sent");
        first.kill();
        let mut restart = topic.publisher().open().unwrap();
        restart.send(&payload::new(1, KIB)).unwrap();
        // These keep the reader's conductor busy between the handovers and the first one's end.
        let _others = [(); 16].map(|()| topic.sibling("other").publisher().open().unwrap());
        reader.thaw();
        reader.finish();
    }
}

#[test]
fn a_claim_stays_valid_and_keeps_its_place_when_the_maximum_position_is_passed() {
    for len in CLAIM_LENS {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut child = topic.spawn(len, |topic, len| {
            let builder = topic.publisher().term_len(TERM).initial_position((MAX_POSITION - 1).into());
            let publisher = builder.open_concurrent().unwrap();
            send_from_another_thread(&publisher, 0..1, KIB);
            let mut claim = publisher.claim(len).unwrap();
            send_from_another_thread(&publisher, 2..150, KIB);
            say(publisher.counters().unwrap().renewals);
            hear("commit");
            payload::fill(&mut claim, 1);
            assert!(claim.commit().get() < MAX_POSITION);
            linger()
        });
        expect(&mut subscriber, 0..1);
        child.expect(1);
        assert_drained(&mut subscriber);
        child.tell("commit");
        expect(&mut subscriber, 1..150);
        assert_eq!(subscriber.missed(), 0);
    }
}

#[test]
fn a_claim_stays_valid_when_a_holder_forces_a_new_arena() {
    for len in CLAIM_LENS {
        let topic = Topic::new();
        let publisher = topic.publisher().term_len(TERM).heap_len(4 * MIB + 8 * INLINE).open_concurrent().unwrap();
        let mut holder = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().delivery(Delivery::Lossy).open().unwrap();
            let held: Vec<_> = (0..4).map(|_| receive(&mut subscriber).hold()).collect();
            say("holding");
            hear("check");
            assert!(held.iter().map(|message| payload::check(message)).eq(0..4));
        });
        let mut healthy = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().open().unwrap();
            expect(&mut subscriber, 0..4);
            say("caught up");
            expect(&mut subscriber, 4..8);
        });
        publisher.wait_for_subscribers(2).unwrap();
        send_from_another_thread(&publisher, 0..4, MIB);
        holder.expect("holding");
        healthy.expect("caught up");

        let mut claim = publisher.claim(len).unwrap();
        send_from_another_thread(&publisher, 5..8, MIB);
        assert_eq!(publisher.counters().unwrap().renewals, 1);
        payload::fill(&mut claim, 4);
        claim.commit();
        healthy.finish();
        holder.tell("check");
        holder.finish();
    }
}

#[test]
fn a_large_claim_is_not_shut_out_by_large_messages_that_queue_behind_it() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let publisher = topic.publisher().queue_depth(2).open_concurrent().unwrap();
        let claim = filled_claim(&publisher, 0, MIB);
        let mut behind = 0;
        while let Ok(mut later) = publisher.try_claim(MIB) {
            behind += 1;
            payload::fill(&mut later, behind);
            later.commit();
        }
        assert_eq!(behind, 2);
        claim.commit();
    });
    expect(&mut subscriber, 0..3);
    child.finish();
}

#[test]
fn the_counters_follow_how_a_claim_ends_that_outlasts_its_term_or_its_arena() {
    const LEN: usize = 100;
    let starts = [0, MAX_POSITION - 2 * TERM as u64, MAX_POSITION - 5 * TERM as u64];
    for (start, commits) in starts.into_iter().flat_map(|start| [(start, true), (start, false)]) {
        let topic = Topic::new();
        let builder = topic.publisher().delivery(Delivery::Lossy).term_len(TERM).initial_position(start.into());
        let publisher = builder.open_concurrent().unwrap();
        let (claim, count) = (filled_claim(&publisher, 0, LEN), (8 * TERM / LEN) as u64);
        send_from_another_thread(&publisher, 0..count, LEN);
        if commits {
            _ = claim.commit()
        } else {
            drop(claim)
        }
        // Again once the claim's buffer is reused, or its arena has gone.
        for sent in [count, 2 * count].map(|count| count + u64::from(commits)) {
            let counters = publisher.counters().unwrap();
            assert_eq!((counters.messages, counters.bytes, counters.dropped), (sent, sent * LEN as u64, sent));
            assert_eq!(counters.renewals, u64::from(start > 0));
            send_from_another_thread(&publisher, 0..count, LEN);
        }
        let _subscriber = topic.subscriber().open().unwrap();
        publisher.wait_for_subscribers(1).unwrap();
        let counters = publisher.counters().unwrap();
        assert_eq!([counters.messages, counters.dropped], [3 * count + u64::from(commits); 2]);
    }
}
