//! Who may enter a directory. Only root can act as other users, so for anyone else these skip.

use std::ffi::CString;
use std::os::unix::fs::{chown, lchown, symlink};
use std::path::Path;
use std::{env, fs, io, ptr};

use rustix::process::geteuid;
use tercet::{OpenError, Publisher, Subscriber};

use crate::support::privileges::{STRANGER, become_user, open_to_all, set_mode};
use crate::support::{PATIENCE, Topic, hear, say, skip};

// None of these needs an account.
const OWNER: u32 = 61_001;
const COLLEAGUE: u32 = 61_002;
const TEAM: u32 = 61_100;

fn topic_if_root() -> Option<Topic> {
    if !geteuid().is_root() {
        skip("it needs root");
    }
    geteuid().is_root().then(|| open_to_all(Topic::new()))
}

#[track_caller]
fn assert_refused_naming(owner: u32, errors: [Option<OpenError>; 2]) {
    for error in errors.map(|error| error.expect("it was let in")) {
        assert!(matches!(error, OpenError::ForeignDirectory { .. }), "{error}");
        assert!(error.to_string().contains(&format!("uid {owner}")), "{error}");
    }
}

fn open_both(topic: &Topic) -> [Option<OpenError>; 2] {
    [topic.publisher().open().err(), topic.subscriber().open().err()]
}

#[test]
fn another_users_directory_is_refused_naming_its_owner() {
    let Some(topic) = topic_if_root().map(|topic| topic.below("private")) else { return };
    let mut owner = topic.spawn((), |topic, ()| {
        become_user(OWNER, &[]);
        let _subscriber = topic.subscriber().open().unwrap();
        say("open");
        hear("exit");
    });
    owner.expect("open");
    let stranger = topic.spawn((), |topic, ()| {
        become_user(STRANGER, &[]);
        assert_refused_naming(OWNER, open_both(topic));
        assert_eq!(fs::read_dir(topic.dir()).unwrap_err().kind(), io::ErrorKind::PermissionDenied);
    });
    stranger.finish();
    assert_refused_naming(OWNER, open_both(&topic));
}

/// Puts `dir` in the place of `/dev/shm`, for this thread and those that it starts.
fn replace_shared_memory_dir(dir: &Path) -> bool {
    let dir = CString::new(dir.to_str().unwrap()).unwrap();
    // SAFETY: the strings end in a zero, and null stands for what is not needed.
    unsafe {
        libc::unshare(libc::CLONE_NEWNS) == 0
            && libc::mount(ptr::null(), c"/".as_ptr(), ptr::null(), libc::MS_REC | libc::MS_PRIVATE, ptr::null()) == 0
            && libc::mount(dir.as_ptr(), c"/dev/shm".as_ptr(), ptr::null(), libc::MS_BIND, ptr::null()) == 0
    }
}

#[test]
fn a_default_directory_that_another_user_made_first_is_refused_however_open_it_is() {
    for is_link in [false, true] {
        let Some(topic) = topic_if_root() else { return };
        let (default, trap) = (topic.dir().join(format!("tercet-{OWNER}")), topic.dir().join("trap"));
        fs::create_dir(&trap).unwrap();
        set_mode(&trap, 0o777);
        chown(&trap, Some(OWNER), None).unwrap();
        if is_link { symlink("trap", &default) } else { fs::rename(&trap, &default) }.unwrap();
        lchown(&default, Some(STRANGER), None).unwrap();
        let mut child = topic.spawn((), |topic, ()| {
            // SAFETY: no other thread of this child reads the environment.
            unsafe { env::remove_var("TERCET_DIR") };
            let is_replaced = replace_shared_memory_dir(topic.dir());
            say(is_replaced);
            if is_replaced {
                become_user(OWNER, &[]);
                assert_refused_naming(STRANGER, [Publisher::open("test").err(), Subscriber::open("test").err()]);
            }
        });
        if !child.parse::<bool>() {
            return skip("it needs a mount namespace");
        }
        child.finish();
        assert_eq!(fs::read_dir(default).unwrap().count(), 0);
    }
}

#[test]
fn two_users_share_their_groups_directory_and_a_third_is_kept_out() {
    let Some(topic) = topic_if_root() else { return };
    chown(topic.dir(), None, Some(TEAM)).unwrap();
    set_mode(topic.dir(), 0o775);
    let [mut owner, mut colleague] = [OWNER, COLLEAGUE].map(|user| {
        let mut member = topic.spawn(user, |topic, user| {
            become_user(user, &[TEAM]);
            let (mut subscriber, mut publisher) =
                (topic.subscriber().open().unwrap(), topic.publisher().open().unwrap());
            say("open");
            hear("send");
            publisher.send(&user.to_ne_bytes()).unwrap();
            let mut senders = [(); 2]
                .map(|()| u32::from_ne_bytes(subscriber.recv_timeout(PATIENCE).unwrap()[..].try_into().unwrap()));
            senders.sort_unstable();
            assert_eq!(senders, [OWNER, COLLEAGUE]);
        });
        member.expect("open");
        member
    });
    let stranger = topic.spawn((), |topic, ()| {
        become_user(STRANGER, &[]);
        for error in open_both(topic).map(|error| error.expect("it was let in").to_string()) {
            assert!(error.contains("Permission denied") && error.contains("TERCET_DIR"), "{error}");
        }
    });
    stranger.finish();
    owner.tell("send");
    colleague.tell("send");
    owner.finish();
    colleague.finish();
    assert!(topic.files().is_empty());
}
