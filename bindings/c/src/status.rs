//! Status codes, each thread's last error, and the wall that stops panics.

use std::any::Any;
use std::cell::RefCell;
use std::ffi::{CString, c_char, c_int};
use std::fmt::{self, Display};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{AssertUnwindSafe, catch_unwind};

use tercet::{OpenError, RecvError, SendError};

pub use self::tercet_status::*;
use crate::arguments::discriminant;

/// How a call ended. `tercet_last_error` has the details of a failure.
#[repr(C)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum tercet_status {
    TERCET_OK = 0,
    /// Nothing is ready, and the call was not to wait.
    TERCET_EMPTY,
    /// The time ran out.
    TERCET_TIMEOUT,
    /// A lossless publisher has no subscriber.
    TERCET_NOT_CONNECTED,
    /// A lossless subscriber is too far behind.
    TERCET_BACK_PRESSURED,
    /// Other messages and buffers leave no room for this one.
    TERCET_HEAP_FULL,
    /// The message is longer than the heap, or too long to assemble.
    TERCET_MESSAGE_TOO_LARGE,
    /// The next message is large, and `max_held` are held. It is not lost.
    TERCET_TOO_MANY_HELD,
    /// A publisher's log holds garbage. Its link is closed, and the others go on.
    TERCET_CORRUPT,
    /// A newer subscriber has taken this one's name.
    TERCET_REPLACED,
    /// The only peer has another layout version.
    TERCET_INCOMPATIBLE,
    /// There will be no more events, since their source is closed.
    TERCET_CLOSED,
    /// The handle was inherited through `fork`.
    TERCET_FORKED,
    /// The directory where peers meet cannot be used.
    TERCET_DIRECTORY,
    /// The topic has as many peers of this kind as it can.
    TERCET_TOO_MANY_PEERS,
    /// The system refused memory, a descriptor or a thread.
    TERCET_SYSTEM,
    /// A pointer is NULL, as a handle is once it has been closed.
    TERCET_NULL_POINTER,
    /// An argument or a setting is out of range.
    TERCET_INVALID_ARGUMENT,
    /// The handle has lent a claim or a message, which must end first.
    TERCET_BUSY,
    /// The claim or message has already ended, or is another handle's.
    TERCET_STALE,
    /// A bug in tercet. Close the handle.
    TERCET_INTERNAL,
}

/// Kept unformatted, since a caller that polls fails often and rarely asks why.
enum Cause {
    Fixed(&'static str),
    Null(&'static str),
    Send(SendError),
    Recv(RecvError),
    Text(String),
}

impl Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Fixed(text) => f.write_str(text),
            Self::Null(name) => write!(f, "`{name}` is NULL; pass a valid pointer, and no handle that was closed"),
            Self::Send(error) => error.fmt(f),
            Self::Recv(error) => error.fmt(f),
            Self::Text(text) => f.write_str(text),
        }
    }
}

thread_local! {
    static LAST_CAUSE: RefCell<Cause> = const { RefCell::new(Cause::Fixed("no call has failed on this thread")) };
    static LAST_TEXT: RefCell<CString> = RefCell::default();
}

/// A status whose cause has been stored as this thread's last error.
pub struct Failure(tercet_status);

pub type Result<T = ()> = std::result::Result<T, Failure>;

impl Failure {
    fn record(status: tercet_status, cause: Cause) -> Self {
        // The storage is gone when a destructor calls us at the thread's end.
        let _ = LAST_CAUSE.try_with(|last| last.replace(cause));
        Self(status)
    }

    #[cold]
    pub fn new(status: tercet_status, text: &'static str) -> Self {
        Self::record(status, Cause::Fixed(text))
    }

    #[cold]
    pub fn null(name: &'static str) -> Self {
        Self::record(TERCET_NULL_POINTER, Cause::Null(name))
    }

    #[cold]
    pub fn invalid(text: impl Display) -> Self {
        Self::record(TERCET_INVALID_ARGUMENT, Cause::Text(text.to_string()))
    }

    #[cold]
    fn panicked(payload: Box<dyn Any + Send>) -> Self {
        let text = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
        Self::record(TERCET_INTERNAL, Cause::Text(format!("a bug in tercet: {}", text.unwrap_or("a panic"))))
    }
}

impl From<SendError> for Failure {
    #[cold]
    fn from(error: SendError) -> Self {
        let status = match error {
            SendError::NotConnected => TERCET_NOT_CONNECTED,
            SendError::BackPressured => TERCET_BACK_PRESSURED,
            SendError::Timeout => TERCET_TIMEOUT,
            SendError::MessageTooLarge { .. } => TERCET_MESSAGE_TOO_LARGE,
            SendError::HeapFull { .. } => TERCET_HEAP_FULL,
            SendError::Incompatible { .. } => TERCET_INCOMPATIBLE,
            SendError::Forked => TERCET_FORKED,
            _ => TERCET_SYSTEM,
        };
        Self::record(status, Cause::Send(error))
    }
}

impl From<RecvError> for Failure {
    #[cold]
    fn from(error: RecvError) -> Self {
        let status = match error {
            RecvError::Empty => TERCET_EMPTY,
            RecvError::Timeout => TERCET_TIMEOUT,
            RecvError::TooManyHeld { .. } => TERCET_TOO_MANY_HELD,
            RecvError::MessageTooLarge { .. } => TERCET_MESSAGE_TOO_LARGE,
            RecvError::Corrupt { .. } => TERCET_CORRUPT,
            RecvError::Replaced => TERCET_REPLACED,
            RecvError::Incompatible { .. } => TERCET_INCOMPATIBLE,
            RecvError::Closed => TERCET_CLOSED,
            RecvError::Forked => TERCET_FORKED,
            _ => TERCET_SYSTEM,
        };
        Self::record(status, Cause::Recv(error))
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        let status = match error {
            OpenError::InvalidTopic { .. } | OpenError::InvalidSetting { .. } => TERCET_INVALID_ARGUMENT,
            OpenError::Directory { .. } | OpenError::ForeignDirectory { .. } => TERCET_DIRECTORY,
            OpenError::TooManyPeers { .. } => TERCET_TOO_MANY_PEERS,
            _ => TERCET_SYSTEM,
        };
        Self::record(status, Cause::Text(error.to_string()))
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        let error = match error.downcast::<RecvError>().map_err(io::Error::downcast::<SendError>) {
            Ok(error) => return error.into(),
            Err(Ok(error)) => return error.into(),
            Err(Err(error)) => error,
        };
        Self::record(TERCET_SYSTEM, Cause::Text(format!("{error}; check this process's limits")))
    }
}

/// Runs the body of an exported function. It costs nothing until something panics.
#[inline(always)]
pub fn guard(body: impl FnOnce() -> Result) -> tercet_status {
    catch(|| body().map_or_else(|failure| failure.0, |()| TERCET_OK))
}

/// Like `guard`, for a hot path that may give up. The function then jumps to one of its own signature
/// that does it all, and so the hot path saves no registers.
#[inline(always)]
pub fn guard_at_once(body: impl FnOnce() -> Option<()>) -> Option<tercet_status> {
    catch(|| body().map(|()| TERCET_OK))
}

#[inline(always)]
fn catch<T: From<tercet_status>>(body: impl FnOnce() -> T) -> T {
    catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|payload| Failure::panicked(payload).0.into())
}

/// The cause and remedy of the last failure on this thread. Never NULL, and valid until the thread
/// calls this function again.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_last_error() -> *const c_char {
    let text = LAST_CAUSE.try_with(|cause| cause.borrow().to_string().replace('\0', "\\0")).and_then(|text| {
        LAST_TEXT.try_with(|kept| {
            kept.replace(CString::new(text).unwrap_or_default());
            kept.borrow().as_ptr()
        })
    });
    text.unwrap_or(c"the thread is ending, and keeps no errors".as_ptr())
}

/// A few words for a status, which stay valid. Never NULL.
#[unsafe(no_mangle)]
pub extern "C" fn tercet_status_text(status: MaybeUninit<tercet_status>) -> *const c_char {
    let texts = [
        (TERCET_OK, c"success"),
        (TERCET_EMPTY, c"nothing is ready"),
        (TERCET_TIMEOUT, c"timed out"),
        (TERCET_NOT_CONNECTED, c"no subscriber"),
        (TERCET_BACK_PRESSURED, c"a subscriber is too far behind"),
        (TERCET_HEAP_FULL, c"the heap is full"),
        (TERCET_MESSAGE_TOO_LARGE, c"the message is too large"),
        (TERCET_TOO_MANY_HELD, c"too many messages are held"),
        (TERCET_CORRUPT, c"a publisher's log is corrupt"),
        (TERCET_REPLACED, c"replaced by a newer subscriber"),
        (TERCET_INCOMPATIBLE, c"a peer has another layout version"),
        (TERCET_CLOSED, c"the source of the events is closed"),
        (TERCET_FORKED, c"inherited through a fork"),
        (TERCET_DIRECTORY, c"the directory cannot be used"),
        (TERCET_TOO_MANY_PEERS, c"too many peers"),
        (TERCET_SYSTEM, c"the system refused a resource"),
        (TERCET_NULL_POINTER, c"a null pointer or a closed handle"),
        (TERCET_INVALID_ARGUMENT, c"an invalid argument"),
        (TERCET_BUSY, c"a claim or a message is still open"),
        (TERCET_STALE, c"the claim or message has ended"),
        (TERCET_INTERNAL, c"a bug in tercet"),
    ];
    let found = texts.iter().find(|(known, _)| *known as c_int == discriminant(status));
    found.map_or(c"an unknown status", |(_, text)| text).as_ptr()
}

#[cfg(test)]
mod tests {
    use std::ffi::CStr;

    use super::*;

    #[test]
    fn a_panic_becomes_a_status_with_its_message() {
        assert!(guard(|| panic!("index {} is out of range", std::hint::black_box(7))) == TERCET_INTERNAL);
        // SAFETY: the text ends with a NUL, and is read before the next call.
        assert_eq!(unsafe { CStr::from_ptr(tercet_last_error()) }, c"a bug in tercet: index 7 is out of range");
    }
}
