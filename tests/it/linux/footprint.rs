//! The library leaves a process as it found it, but for one thread.

use std::fs::{self, File};
use std::os::unix::fs::FileTypeExt;

use crate::support::*;

#[test]
fn a_peer_starts_one_thread_and_no_process_handles_no_signal_and_prints_nothing() {
    fn signal_settings() -> Vec<String> {
        let status = fs::read_to_string("/proc/thread-self/status").unwrap();
        let is_setting = |line: &&str| ["SigBlk", "SigIgn", "SigCgt"].iter().any(|field| line.starts_with(field));
        status.lines().filter(is_setting).map(str::to_owned).collect()
    }
    let outer = Topic::new();
    let (topic, errors) = (outer.below("topics"), outer.dir().join("errors"));
    let mut program = Program::new(&topic, (), |topic, ()| {
        let threads = || fs::read_dir("/proc/self/task").unwrap().count();
        let before = (signal_settings(), threads() + 1);
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut publisher = topic.sibling("other").publisher().delivery(tercet::Delivery::Lossy).open().unwrap();
        send(&mut publisher, 0..2, MIB);
        say("open");
        assert_eq!(next(&mut subscriber), 0);
        wait_until_departed(&mut subscriber);
        assert_eq!((signal_settings(), threads()), before);
        let children = rustix::process::wait(rustix::process::WaitOptions::NOHANG);
        assert_eq!(children.err(), Some(rustix::io::Errno::CHILD));
    });
    program.command.stderr(File::create(&errors).unwrap());
    let mut child = program.spawn();
    child.expect("open");
    let mut publisher = RemotePublisher::open(&topic, |settings| settings);
    assert!(topic.files().iter().all(|file| file.metadata().unwrap().file_type().is_socket()));
    publisher.send(0..1, MIB);
    publisher.kill();

    assert_eq!(child.line_within(PATIENCE).ok(), None);
    assert_eq!(fs::read_to_string(errors).unwrap(), "");
    child.finish();
}
