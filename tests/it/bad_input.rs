//! Bad input gets an error that names the cause and the remedy.

use std::error::Error;
use std::fs;

use tercet::monitor::Monitor;
use tercet::{Delivery, OpenError};

use crate::support::*;

#[track_caller]
fn assert_refused<T>(result: Result<T, impl Error>, words: &[&str]) {
    let error = result.err().expect("it opened").to_string();
    assert!(words.iter().all(|word| error.contains(word)), "{error:?} lacks one of {words:?}");
}

#[test]
fn a_topic_may_have_1_to_200_bytes() {
    let topic = Topic::new();
    for name in [String::new(), "x".repeat(201), "é".repeat(101), "/".repeat(400)] {
        let words = ["topic", &format!("{} bytes", name.len()), "1 to 200"];
        assert_refused(topic.sibling(&name).publisher().open(), &words);
        assert_refused(topic.sibling(&name).subscriber().open(), &words);
    }
    assert_eq!(fs::read_dir(topic.dir()).unwrap().count(), 0);
    for len in [1, 200] {
        topic.sibling(&"/".repeat(len)).subscriber().open().unwrap();
    }
    assert!(topic.files().is_empty());
}

#[test]
fn each_setting_works_at_its_limits_and_is_refused_past_them_with_its_name_its_value_and_its_range() {
    type Open = fn(&Topic, usize) -> Result<(), OpenError>;
    #[track_caller]
    fn check(name: &str, range: &str, [least, most]: [usize; 2], also_bad: &[usize], open: Open) {
        let topic = Topic::new();
        for &value in [0, least / 2, least - 1, most + 1, most * 2].iter().chain(also_bad) {
            assert_refused(open(&topic, value), &[name, &value.to_string(), range]);
        }
        assert_eq!(fs::read_dir(topic.dir()).unwrap().count(), 0);
        for value in [least, most] {
            open(&topic, value).unwrap_or_else(|error| panic!("{name} of {value}: {error}"));
        }
        assert!(topic.files().is_empty());
    }
    let names: [Open; 2] = [
        |topic, len| topic.publisher().name("n".repeat(len)).open().map(drop),
        |topic, len| topic.subscriber().name("n".repeat(len)).open().map(drop),
    ];
    let heaps: [Open; 2] = [
        |topic, len| topic.publisher().heap_len(len).open().map(drop),
        |topic, len| topic.publisher().heap_len(len).open_concurrent().map(drop),
    ];
    names.into_iter().for_each(|open| check("name", "1 to 64 bytes", [1, 64], &[], open));
    heaps.into_iter().for_each(|open| check("heap_len", "16 GiB", [MIB, 16 << 30], &[KIB, usize::MAX], open));
    check("max_held", "1 to 128", [1, 128], &[], |topic, count| topic.subscriber().max_held(count).open().map(drop));
    check("queue_depth", "1 to 64", [1, 64], &[129], |topic, count| {
        topic.publisher().queue_depth(count).open().map(drop)
    });
    check("term_len", "power of two", [64 * KIB, 16 * MIB], &[4096, 100_000, usize::MAX], |topic, len| {
        topic.publisher().term_len(len).open().map(drop)
    });
}

#[test]
fn a_publisher_of_only_the_latest_is_refused() {
    let topic = Topic::new();
    assert_refused(topic.publisher().delivery(Delivery::Latest).open(), &["latest", "lossless or lossy"]);
    assert_eq!(fs::read_dir(topic.dir()).unwrap().count(), 0);
}

#[test]
fn a_directory_that_cannot_be_made_is_refused_with_its_path_and_the_remedy() {
    let topic = Topic::new();
    fs::write(topic.dir().join("a file"), "untouched").unwrap();
    for blocked in [topic.below("a file"), topic.below("a file").below("inside")] {
        assert_refused(blocked.publisher().open(), &["a file", "TERCET_DIR"]);
        assert_refused(blocked.subscriber().open(), &["a file", "TERCET_DIR"]);
        assert_refused(blocked.subscriber().name("named").open(), &["a file", "TERCET_DIR"]);
    }
    assert_eq!(fs::read_to_string(topic.dir().join("a file")).unwrap(), "untouched");
}

#[test]
fn a_directory_that_no_shell_has_expanded_is_refused() {
    let topic = Topic::new();
    for dir in ["~", "~/topics", "\"/tmp/topics\"", "'/tmp/topics'"] {
        assert_refused(topic.publisher().dir(dir).open(), &["TERCET_DIR", "`~`", "quotes"]);
        assert_refused(topic.subscriber().dir(dir).open(), &["TERCET_DIR", "`~`", "quotes"]);
    }
}

#[test]
fn topics_names_and_paths_stay_readable_in_messages_and_cannot_steer_a_terminal() {
    const READABLE: &str = "l'été हिन्दी น้ำ";
    let (typed, shown) = (format!("{READABLE}\x1b"), format!(r"{READABLE}\u{{1b}}"));
    let topic = Topic::new();
    let monitor = Monitor::new(topic.dir());
    let _subscriber = topic.subscriber().name(&typed).open().unwrap();
    let peer = monitor.topics().unwrap()[0].subscribers[0].to_string();
    assert_eq!(peer, format!("\"{shown}\" (pid {})", std::process::id()));
    assert_refused(monitor.status(&typed), &[&shown, topic.dir().to_str().unwrap()]);
    assert_refused(topic.publisher().dir(format!("~/{typed}")).open(), &[&shown]);
    fs::write(topic.dir().join(READABLE), "").unwrap();
    assert_refused(topic.below(READABLE).publisher().open(), &[READABLE]);
}

#[test]
fn the_longest_timeouts_mean_for_ever() {
    use std::time::Duration;
    let topic = Topic::new();
    let publisher = topic.publisher().stall_timeout(Duration::MAX).renew_after(Duration::MAX);
    let mut publisher = publisher.stalled_after(Duration::MAX).unresponsive_after(Duration::MAX).open().unwrap();
    let mut subscriber = topic.subscriber().attach_timeout(Duration::MAX).max_hold_time(Duration::MAX).open().unwrap();
    publisher.send_timeout(b"hello", Duration::MAX).unwrap();
    assert_eq!(*subscriber.recv_timeout(Duration::MAX).unwrap(), *b"hello");
    publisher.flush_timeout(Duration::MAX).unwrap();
}
