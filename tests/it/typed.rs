//! Messages as values of a type.

#![forbid(unsafe_code)]

use tercet::{SendOptions, ViewError};
use zerocopy::{FromBytes, Immutable, IntoBytes, KnownLayout};

use crate::support::{MIB, Topic, receive, with_publisher};

#[derive(Clone, Copy, Debug, PartialEq, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C)]
struct Quote {
    price: f64,
    size: u32,
    venue: [u8; 4],
}

fn quote(size: u32) -> Quote {
    Quote { price: f64::from(size) / 4.0, size, venue: *b"XPAR" }
}

#[derive(Debug, FromBytes, IntoBytes, Immutable, KnownLayout)]
#[repr(C, align(16))]
struct Wide([u8; 16]);

#[test]
fn values_and_slices_arrive_as_their_type_after_messages_of_odd_lengths() {
    const MANY: u32 = 100_000;
    for is_concurrent in [false, true] {
        let topic = Topic::new();
        let mut subscriber = topic.subscriber().open().unwrap();
        let child = topic.spawn(is_concurrent, |topic, is_concurrent| {
            with_publisher!(is_concurrent, topic.publisher(), |publisher| {
                for odd_len in 0..17 {
                    publisher.send(&vec![0; odd_len as usize]).unwrap();
                    publisher.send_value(&quote(odd_len)).unwrap();
                    let mut claim = publisher.claim_with(size_of::<Quote>(), SendOptions::new().tag(1)).unwrap();
                    *claim.view_mut().unwrap() = quote(odd_len);
                    claim.commit();
                }
                publisher.send_value(&(0..MANY).map(quote).collect::<Vec<_>>()[..]).unwrap();
                let mut buffer = publisher.buffer(MANY as usize * size_of::<Quote>()).unwrap();
                buffer.view_mut::<[Quote]>().unwrap().iter_mut().zip(0..).for_each(|(it, size)| *it = quote(size));
                publisher.send_buffer(buffer).unwrap();
            });
        });
        for odd_len in 0..17 {
            assert_eq!(receive(&mut subscriber).len(), odd_len as usize);
            assert_eq!(receive(&mut subscriber).view(), Ok(&quote(odd_len)));
            assert_eq!(receive(&mut subscriber).hold().view(), Ok(&quote(odd_len)));
        }
        for _ in 0..2 {
            assert!(receive(&mut subscriber).view::<[Quote]>().unwrap().iter().copied().eq((0..MANY).map(quote)));
        }
        child.finish();
    }
}

#[test]
fn an_empty_message_is_an_empty_slice_also_when_it_is_held() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    topic.spawn((), |topic, ()| _ = topic.publisher().open().unwrap().send_value::<[Quote]>(&[]).unwrap()).finish();
    let message = receive(&mut subscriber);
    assert_eq!(message.view::<[Quote]>(), Ok(&[][..]));
    assert_eq!(message.hold().view::<[Quote]>(), Ok(&[][..]));
}

#[test]
fn a_wrong_size_is_an_error_that_names_the_type_and_leaves_the_bytes() {
    const LENS: [usize; 4] = [1, 15, 17, MIB + 1];
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        for len in LENS {
            let mut claim = publisher.claim(len).unwrap();
            assert!(matches!(claim.view_mut::<Quote>(), Err(ViewError::Size { .. })));
            claim.fill(7);
            claim.commit();
        }
    });
    for len in LENS {
        let message = receive(&mut subscriber);
        let complaint = message.view::<Quote>().unwrap_err().to_string();
        assert!(complaint.starts_with(&format!("{len} bytes")) && complaint.contains("Quote"), "{complaint}");
        assert!(matches!(message.view::<[Quote]>(), Err(ViewError::Size { len: seen, .. }) if seen == len));
        assert!(*message == vec![7; len]);
    }
    child.finish();
}

#[test]
fn a_type_that_needs_more_alignment_than_a_message_has_is_an_error() {
    let topic = Topic::new();
    let mut subscriber = topic.subscriber().open().unwrap();
    let child = topic.spawn((), |topic, ()| {
        let mut publisher = topic.publisher().open().unwrap();
        // In the log, and on a page of the heap, where it would be aligned.
        publisher.send_value(&Wide([3; 16])).unwrap();
        publisher.send(&vec![3; MIB]).unwrap();
    });
    for _ in 0..2 {
        assert!(matches!(receive(&mut subscriber).view::<[Wide]>(), Err(ViewError::Alignment { .. })));
    }
    child.finish();
}
