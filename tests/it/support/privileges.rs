//! Giving up what a process may do: root's rights, and resources.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Resource, Rlimit, Signal, geteuid, getrlimit, set_parent_process_death_signal, setrlimit};

use super::Topic;

/// A user who needs no account.
pub const STRANGER: u32 = 61_003;

pub fn become_user(user: u32, groups: &[u32]) {
    // SAFETY: `groups` has the stated length, and the other calls take only numbers.
    let results = unsafe { [libc::setgroups(groups.len(), groups.as_ptr()), libc::setgid(user), libc::setuid(user)] };
    assert_eq!(results, [0; 3], "{}", io::Error::last_os_error());
    // A change of user clears it.
    set_parent_process_death_signal(Some(Signal::KILL)).unwrap();
}

/// For a child that is to meet the limits from which root is exempt.
pub fn stop_being_root() {
    if geteuid().is_root() {
        become_user(STRANGER, &[]);
    }
}

pub fn set_mode(path: &Path, mode: u32) {
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

pub fn open_to_all(topic: Topic) -> Topic {
    set_mode(topic.dir(), 0o777);
    topic
}

pub fn limit(resource: Resource, value: usize) {
    setrlimit(resource, Rlimit { current: Some(value as u64), ..getrlimit(resource) }).unwrap();
}
