//! Taking messages: one by one, or through a handler.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use tercet::{Flow, Subscriber};

use super::message::tercet_message;
use super::{for_receiving, tercet_subscriber};
use crate::arguments::{TERCET_FOREVER, TERCET_NO_WAIT, choose, duration, give, required};
use crate::status::{Result, guard, guard_at_once, tercet_status};

/// What a controlled poll does after a message.
#[repr(C)]
#[allow(dead_code, reason = "only C makes these")]
pub enum tercet_flow {
    /// The message is dealt with. Go on.
    TERCET_FLOW_CONTINUE,
    /// The message is dealt with. Stop here.
    TERCET_FLOW_STOP,
    /// Stop, and deliver this message again next time.
    TERCET_FLOW_LEAVE,
}

/// Borrows the next message. A subscriber lends one at a time: if `message` is still the previous one,
/// that is released first, and if another is still borrowed, the result is TERCET_BUSY. After a failure
/// the fields of `message` are zero.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_subscriber_recv(
    subscriber: Option<&tercet_subscriber>,
    timeout_ns: i64,
    mut message: Option<&mut MaybeUninit<tercet_message>>,
) -> tercet_status {
    let at_once = || {
        let (handle, message) = (subscriber.filter(|handle| !handle.waitable.is_in_set())?, message.as_mut()?);
        message.write(handle.lender.receive_at_once(|| ticket_of(message))?);
        Some(())
    };
    guard_at_once(at_once).unwrap_or_else(|| recv_in_full(subscriber, timeout_ns, message))
}

#[inline(always)]
fn ticket_of(message: &MaybeUninit<tercet_message>) -> u64 {
    // SAFETY: the memory is C's, where any bytes are a number.
    unsafe { (&raw const (*message.as_ptr()).ticket).read() }
}

#[inline(never)]
extern "C" fn recv_in_full(
    subscriber: Option<&tercet_subscriber>,
    timeout_ns: i64,
    message: Option<&mut MaybeUninit<tercet_message>>,
) -> tercet_status {
    guard(|| {
        let message = required(message, "message")?;
        let received = for_receiving(subscriber).and_then(|lender| {
            lender.release_if(|| ticket_of(message));
            match timeout_ns {
                TERCET_FOREVER => lender.receive(Subscriber::recv),
                ..=TERCET_NO_WAIT => lender.receive(Subscriber::try_recv),
                _ => lender.receive(|subscriber| subscriber.recv_timeout(duration(timeout_ns))),
            }
        });
        match received {
            Ok(received) => message.write(received),
            Err(failure) => {
                message.write(tercet_message::ENDED);
                return Err(failure);
            }
        };
        Ok(())
    })
}

/// Stores how many messages a poll has handled, which is none if it failed.
#[inline(always)]
fn counted(count: Option<&mut MaybeUninit<usize>>, poll: impl FnOnce() -> Result<usize>) -> tercet_status {
    let mut handled = 0;
    let status = guard(|| poll().map(|count| handled = count));
    give(count, handled);
    status
}

/// Hands `handler` the messages that are ready, up to `limit`, and waits for none. The optional `count`
/// receives how many. Each is released when the handler returns, unless it was held. The handler may
/// call only the `tercet_message_` functions on this subscriber.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_subscriber_poll(
    subscriber: Option<&tercet_subscriber>,
    limit: usize,
    handler: Option<extern "C" fn(context: *mut c_void, message: &tercet_message)>,
    context: *mut c_void,
    count: Option<&mut MaybeUninit<usize>>,
) -> tercet_status {
    counted(count, || {
        let handler = required(handler, "handler")?;
        for_receiving(subscriber)?.poll(limit, |message| handler(context, message))
    })
}

/// Like `tercet_subscriber_poll`, but `handler` can stop it, or leave a message for next time, which is
/// not counted. It cannot hold or release a message. An unknown result leaves the message, and is an error.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_subscriber_poll_controlled(
    subscriber: Option<&tercet_subscriber>,
    limit: usize,
    handler: Option<extern "C" fn(context: *mut c_void, message: &tercet_message) -> MaybeUninit<tercet_flow>>,
    context: *mut c_void,
    count: Option<&mut MaybeUninit<usize>>,
) -> tercet_status {
    counted(count, || {
        let (handler, mut misuse) = (required(handler, "handler")?, None);
        let handled = for_receiving(subscriber)?.poll_controlled(limit, |message| {
            let flows = [Flow::Continue, Flow::Stop, Flow::Leave];
            choose(handler(context, message), &flows, "the handler's result").unwrap_or_else(|failure| {
                misuse = Some(failure);
                Flow::Leave
            })
        })?;
        misuse.map_or(Ok(handled), Err)
    })
}
