//! Giving up what a process may do: root's rights, and resources.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rustix::process::{Resource, Rlimit, Signal, geteuid, getrlimit, set_parent_process_death_signal, setrlimit};
use rustix::thread::{Gid, Uid, set_thread_gid, set_thread_groups, set_thread_uid};

use super::Topic;

/// A user who needs no account.
pub const STRANGER: u32 = 61_003;

/// For this thread and those that it starts. glibc's `setuid` would signal the main thread, which may then
/// still be on its signal stack when `process::exit` unmaps that.
pub fn become_user(user: u32, groups: &[u32]) {
    set_thread_groups(&groups.iter().copied().map(Gid::from_raw).collect::<Vec<_>>()).unwrap();
    set_thread_gid(Gid::from_raw(user)).unwrap();
    set_thread_uid(Uid::from_raw(user)).unwrap();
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
