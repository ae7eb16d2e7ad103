//! Peers that break the rules.
//!
//! The submodules are about memfds, their seals and Unix sockets, which only Linux has.

#[cfg(target_os = "linux")]
mod impostor;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod sockets;
#[cfg(target_os = "linux")]
mod versions;

use tercet::RecvError;

use crate::support::{MIB, PATIENCE, Topic, linger, pass_messages, payload, say};

#[test]
fn a_subscriber_that_writes_to_a_message_fails_alone() {
    for len in [100, MIB] {
        let topic = Topic::new();
        let mut healthy = topic.subscriber().open().unwrap();
        let mut writer = topic.spawn((), |topic, ()| {
            let mut subscriber = topic.subscriber().open().unwrap();
            say("open");
            let message = subscriber.recv().unwrap();
            say("writing");
            // SAFETY: none. This process is to die of it.
            unsafe { message.as_ptr().cast_mut().write_volatile(0xff) };
        });
        writer.expect("open");
        let mut publisher = topic.publisher().open().unwrap();
        publisher.send(&payload::new(1, len)).unwrap();
        writer.expect("writing");
        assert!(!writer.wait().success(), "it could write to a message of {len} bytes");
        assert_eq!(payload::check(&healthy.recv_timeout(PATIENCE).unwrap()), 1);
        pass_messages(&mut publisher, &mut healthy);
    }
}

#[test]
fn garbage_in_a_log_is_an_error_that_names_its_publisher_and_the_others_go_on() {
    let (too_short, too_long, unknown_kind, block_outside) = (7_u64, 1 << 30, 3 << 32 | 24, 2 << 32 | 24);
    for header in [too_short, too_long, unknown_kind, block_outside] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let mut healthy = topic.publisher().open().unwrap();
        let mut corrupt = topic.spawn(header, |topic, header| {
            let mut publisher = topic.publisher().open().unwrap();
            publisher.send(b"still sound").unwrap();
            let mut claim = publisher.claim(16).unwrap();
            claim.fill(0x7f);
            // SAFETY: a frame's header is the word before its payload.
            unsafe { claim.as_mut_ptr().cast::<u64>().sub(1).write_volatile(header) };
            say("corrupt");
            linger();
        });
        corrupt.expect("corrupt");
        assert_eq!(*subscriber.recv_timeout(PATIENCE).unwrap(), *b"still sound");
        assert_eq!(subscriber.recv_timeout(PATIENCE).err(), Some(RecvError::Corrupt { pid: corrupt.pid() }));
        pass_messages(&mut healthy, &mut subscriber);
        assert_eq!(subscriber.publishers().iter().map(|peer| peer.id()).collect::<Vec<_>>(), [healthy.id()]);
    }
}
