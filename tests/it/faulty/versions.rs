//! Peers of another layout version.

use tercet::{Event, LAYOUT_VERSION, RecvError, SendError};

use super::impostor::{Socket, request};
use crate::support::{Child, PATIENCE, Topic, pass_messages, say, wait_for_event};

const THEIRS: u32 = LAYOUT_VERSION + 76;
const MISMATCH: Event = Event::Incompatible { ours: LAYOUT_VERSION, theirs: THEIRS };

/// Says the version of each peer that greets it.
fn start_foreigner(topic: &Topic) -> Child {
    let mut foreigner = topic.spawn((), |topic, ()| {
        let listener = Socket::listen(topic, &format!("v{THEIRS}.in-a-form-unknown-today"));
        say("listening");
        loop {
            say(u32::from_ne_bytes(listener.accept().receive().0[8..12].try_into().unwrap()));
        }
    });
    foreigner.expect("listening");
    foreigner
}

#[track_caller]
fn assert_names_both(text: String) {
    let words: Vec<_> = text.split([' ', ';']).filter_map(|word| word.parse::<u32>().ok()).collect();
    assert_eq!(words, [THEIRS, LAYOUT_VERSION], "{text}");
}

#[test]
fn a_publisher_that_finds_only_another_version_names_both_and_tells_its_own() {
    let topic = Topic::new();
    let mut foreigner = start_foreigner(&topic);
    let mut publisher = topic.publisher().open().unwrap();
    let error = publisher.send_timeout(b"hello", PATIENCE).unwrap_err();
    assert_eq!(error, SendError::Incompatible { ours: LAYOUT_VERSION, theirs: THEIRS });
    assert_names_both(error.to_string());
    foreigner.expect(LAYOUT_VERSION);
}

#[test]
fn a_subscriber_that_finds_only_another_version_names_both_and_tells_its_own() {
    let topic = Topic::new();
    let mut foreigner = start_foreigner(&topic);
    let error = topic.subscriber().open().unwrap().recv_timeout(PATIENCE).unwrap_err();
    assert_eq!(error, RecvError::Incompatible { ours: LAYOUT_VERSION, theirs: THEIRS });
    assert_names_both(error.to_string());
    foreigner.expect(LAYOUT_VERSION);
}

#[test]
fn a_newcomer_of_another_version_is_reported_and_other_links_go_on() {
    let topic = Topic::new();
    let (mut subscriber, mut publisher) = (topic.subscriber().open().unwrap(), topic.publisher().open().unwrap());
    pass_messages(&mut publisher, &mut subscriber);
    let newcomer = topic.spawn((), |topic, ()| {
        topic.files().iter().for_each(|door| Socket::connect(door).send(&request(THEIRS), &[]));
    });
    newcomer.finish();
    for events in [publisher.events(), subscriber.events()] {
        assert_names_both(wait_for_event(&events, |event| *event == MISMATCH).to_string());
    }
    pass_messages(&mut publisher, &mut subscriber);
}

#[test]
fn the_file_of_a_dead_peer_of_another_version_is_swept_without_a_word() {
    let topic = Topic::new();
    start_foreigner(&topic).kill();
    assert_eq!(topic.publisher().open().unwrap().try_send(b"hello"), Err(SendError::NotConnected));
    assert!(topic.files().is_empty());
}
