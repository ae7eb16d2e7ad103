//! Each mistake gets an error that names its cause and its remedy.

use std::fs::File;

use tercet::Event;

use crate::support::*;

#[test]
fn a_topic_must_have_1_to_200_bytes() {
    let place = Place::new();
    for command in ["pub", "sub", "stat", "inspect"] {
        place.run(&[command, ""]).assert_fails(1, &["has 0 bytes", "1 to 200"]);
        place.run(&[command, &"é".repeat(101)]).assert_fails(1, &["has 202 bytes", "1 to 200"]);
    }
}

#[test]
fn a_name_must_have_1_to_64_bytes() {
    for (command, name) in [("pub", String::new()), ("sub", "n".repeat(65))] {
        Place::new().run(&[command, "t", "--name", &name]).assert_fails(1, &["name", "1 to 64 bytes"]);
    }
}

#[test]
fn a_directory_that_cannot_be_made_is_named() {
    let mut place = Place::new();
    place.write("a file", b"");
    place.dir = place.scratch.path().join("a file").join("below");
    for command in ["pub", "sub"] {
        place.run(&[command, "t"]).assert_fails(1, &["a file", "set TERCET_DIR"]);
    }
}

#[test]
fn a_bad_file_is_reported_before_anything_is_sent() {
    let place = Place::new();
    let mut subscriber = place.subscriber().open().unwrap();
    place.write("good", b"good");
    File::create(place.scratch.path().join("huge")).unwrap().set_len((1 << 30) + 1).unwrap();
    for (file, cause) in [("missing", "os error 2"), (".", "is a directory"), ("huge", "pipe it in with --raw")] {
        place.run(&["pub", "t", "--file", "good", "--file", file]).assert_fails(1, &[&format!("\"{file}\""), cause]);
    }
    // Whatever came earlier would be ahead of this one.
    let mut own = place.publisher().open().unwrap();
    own.send_timeout(b"first", PATIENCE).unwrap();
    let event = subscriber.events().recv_timeout(PATIENCE).unwrap();
    assert!(matches!(&event, Event::Joined(peer) if peer.id() == own.id()), "{event}");
    assert_eq!(receive(&mut subscriber), b"first");
}

#[test]
fn a_rate_must_be_a_positive_number() {
    for rate in ["fast", "0", "-5", "nan", "inf", "1e-300", "1,5", ""] {
        Place::new().run(&["pub", "t", "--rate", rate]).assert_fails(2, &["--rate", "such as 150"]);
    }
}

#[test]
fn a_count_must_be_a_whole_number() {
    let place = Place::new();
    for [command, option] in
        [["sub", "--count"], ["pub", "--repeat"], ["pub", "--subscribers"], ["inspect", "--frames"]]
    {
        for count in ["-1", "1,000", "1.5", "10k", "", "99999999999999999999"] {
            place.run(&[command, "t", option, count]).assert_fails(2, &[option, "give a whole number"]);
        }
    }
}

#[test]
fn more_subscribers_than_a_topic_can_have_are_not_waited_for() {
    let arguments = ["pub", "t", "--subscribers", "1025", "--file", "missing"];
    Place::new().run(&arguments).assert_fails(2, &["--subscribers", "from 1 to 1024"]);
}

#[test]
fn a_size_must_be_whole_bytes() {
    for size in ["-1", "1.5", "1.000", "1.000 B", "1,5MB"] {
        Place::new().run(&["bench", "--seconds", "0.01", "--size", size]).assert_fails(2, &["--size", "such as 256"]);
    }
}

/// As a script with CRLF line ends gives them, or a `wc -l` that pads.
#[test]
fn white_space_around_a_number_is_ignored() {
    let place = Place::new();
    place.write("f", b"x");
    for [one, two, rate] in [["1\r", "2\r", "500\r"], ["   1 ", "\t2\n", "\u{a0}500 "]] {
        let subscriber = place.start(&["sub", "t", "--count", two]);
        place.run(&["pub", "t", "--file", "f", "--repeat", two, "--rate", rate, "--subscribers", one]).bytes();
        assert_eq!(subscriber.finish().text(), "x\nx\n");
        place.run(&["inspect", "t", "--frames", two]).assert_fails(1, &["nobody has the topic"]);
        place.run(&["top", "--interval", two]).assert_fails(1, &["needs a terminal"]);
    }
    assert_contains(&place.run(&["bench", "--size", " 1.5kB\r", "--seconds", "0.01\r"]).text(), &["1.50 kB"]);
}

#[test]
fn white_space_around_a_topic_or_the_directory_is_kept_and_pointed_out() {
    for arguments in [&["pub", "--lossy"][..], &["sub", "--count=0"]] {
        let mut place = Place::new();
        for (topic, shown) in [("t\r", r#""t\r""#), (" t", r#"" t""#)] {
            place.run(&[arguments, &[topic]].concat()).assert_fails(0, &["the topic", shown, "white space"]);
        }
        // Windows has no file names that end in a CR or a plain space.
        place.dir = place.scratch.path().join("topics\u{a0}");
        place.run(&[arguments, &["t"]].concat()).assert_fails(0, &["TERCET_DIR", r"topics\u{a0}", "white space"]);
    }
}

#[test]
fn a_refused_argument_is_shown_as_text() {
    let (place, option) = (Place::new(), format!("--{HOSTILE}"));
    for arguments in [
        &[HOSTILE][..],
        &["pub", "t", HOSTILE],
        &["pub", "t", &option],
        &["pub", "t", "--rate", HOSTILE],
        &["completions", HOSTILE],
    ] {
        let mut command = place.command(arguments);
        command.env("CLICOLOR_FORCE", "1").env_remove("NO_COLOR");
        let outcome = Process::start(command).finish();
        outcome.assert_fails(2, &[HOSTILE_SHOWN]);
        assert!(!outcome.stderr.contains(['\x07', '\u{9b}']), "{:?}", outcome.stderr);
    }
}

#[test]
fn options_that_make_no_sense_are_refused() {
    let place = Place::new();
    for (arguments, cause) in [
        (&["pub", "t", "--repeat", "2"][..], "--file"),
        (&["pub", "t", "--raw", "--repeat", "2"], "cannot be used with"),
        (&["pub", "t", "--raw", "--file", "f"], "cannot be used with"),
        (&["pub", "t", "--subscribers", "0"], "--subscribers"),
        (&["sub", "t", "--lossy", "--latest"], "cannot be used with"),
        (&["sub", "t", "--count", "many"], "--count"),
        (&["bench", "--size", "0"], "from 1 byte to 128 MiB"),
        (&["bench", "--seconds", "-1"], "from 0.01 to 3600"),
        (&["top", "--interval", "0"], "from 0.01 to 3600"),
    ] {
        place.run(arguments).assert_fails(2, &[cause]);
    }
}

#[test]
fn an_unknown_topic_is_named_with_its_directory() {
    let place = Place::new();
    for arguments in [&["stat", "typo"][..], &["stat", "typo", "--json"], &["inspect", "typo"]] {
        place.run(arguments).assert_fails(1, &["\"typo\"", "topics", "check its spelling"]);
    }
}

#[test]
fn top_without_a_terminal_points_to_stat() {
    let outcome = Place::new().run(&["top"]);
    outcome.assert_fails(1, &["needs a terminal", "stat"]);
    assert!(outcome.stdout.is_empty());
}

/// Windows has no device that is always full.
#[cfg(target_os = "linux")]
#[test]
fn output_that_cannot_be_written_is_an_error() {
    let place = Place::new();
    let mut command = place.command(&["sub", "t", "--count", "1"]);
    command.stdout(File::create("/dev/full").unwrap());
    let subscriber = Process::start(command);
    place.publisher().open().unwrap().send_timeout(b"a", PATIENCE).unwrap();
    subscriber.finish().assert_fails(1, &["cannot write to standard output", "No space left"]);
}
