//! Receiving in a tokio runtime.

#![forbid(unsafe_code)]

use std::future::poll_fn;
use std::io;
use std::pin::Pin;
use std::task::{Context, Poll, ready};
use std::time::{Duration, Instant};

use tokio::task::coop;

use super::{HeldMessage, Message, Subscriber};
use crate::notify::Wait;
use crate::os::Readiness;
use crate::{RecvError, Waitable};

#[derive(Clone, Copy, Default)]
enum Phase {
    #[default]
    Receiving,
    /// The task asks to be polled again at once, so other tasks run between its looks.
    Spinning {
        began: Instant,
        budget: Duration,
    },
    Sleeping,
}

/// Where a wait stands. No message is ever kept here, so a future can be dropped at any time.
#[derive(Default)]
pub(super) struct AsyncWait {
    readiness: Option<Box<Readiness>>,
    /// Whether the doorbell was cleared and `readiness` has been pending since, so that it will
    /// report the next ring. Clearing takes a system call, and a `select!` may poll at any rate.
    is_listening: bool,
    phase: Phase,
}

impl Subscriber {
    /// Like [`recv`](Self::recv), in a tokio runtime with I/O enabled. If the future is dropped,
    /// no message is lost.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let mut subscriber = tercet::Subscriber::open("awaited")?;
    /// tercet::Publisher::open("awaited")?.send_async(b"hello").await?;
    /// assert_eq!(*subscriber.recv_async().await?, *b"hello");
    /// # Ok(()) }
    /// ```
    #[inline]
    pub async fn recv_async(&mut self) -> Result<Message<'_>, RecvError> {
        poll_fn(|context| self.poll_next(context)).await?;
        self.try_recv()
    }

    /// Makes the subscriber a `Stream` of held messages.
    pub fn into_stream(self) -> MessageStream {
        MessageStream { subscriber: self, has_ended: false }
    }

    /// Ready when `try_recv` is sure to give a message.
    #[inline]
    fn poll_next(&mut self, context: &mut Context<'_>) -> Poll<Result<(), RecvError>> {
        // A busy stream must not starve the runtime's other tasks.
        let budget = ready!(coop::poll_proceed(context));
        loop {
            match self.stage(Wait::Never) {
                Err(RecvError::Empty) => {}
                result => {
                    if let Phase::Spinning { .. } = std::mem::take(&mut self.async_wait.phase) {
                        self.spinner.learn(true);
                    }
                    budget.made_progress();
                    return Poll::Ready(result);
                }
            }
            ready!(self.poll_idle(context)).map_err(|error| RecvError::System { cause: error.kind() })?;
        }
    }

    /// Ready when it is worth looking again.
    fn poll_idle(&mut self, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.async_wait.phase = match self.async_wait.phase {
            Phase::Receiving => match self.spinner.budget() {
                Duration::ZERO => Phase::Sleeping,
                budget => Phase::Spinning { began: Instant::now(), budget },
            },
            Phase::Spinning { began, budget } if began.elapsed() >= budget => {
                self.spinner.learn(false);
                Phase::Sleeping
            }
            phase => phase,
        };
        if matches!(self.async_wait.phase, Phase::Spinning { .. }) || self.ask_for_wake_up(self.async_wait.is_listening)
        {
            context.waker().wake_by_ref();
            return Poll::Pending;
        }
        let mut readiness = match self.async_wait.readiness.take() {
            Some(readiness) => readiness,
            None => Box::new(Readiness::new(self.descriptor()?)?),
        };
        let poll = readiness.poll(context);
        self.async_wait.is_listening = poll.is_pending();
        match poll {
            // It was made in another runtime, which may have ended. The next look makes it in this one.
            Poll::Ready(Err(_)) => {
                context.waker().wake_by_ref();
                Poll::Pending
            }
            poll => {
                self.async_wait.readiness = Some(readiness);
                poll
            }
        }
    }
}

/// A subscriber as a `Stream`. It ends only after an error that will not pass.
///
/// ```
/// # #[tokio::main(flavor = "current_thread")]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// use futures_core::Stream;
///
/// let mut stream = std::pin::pin!(tercet::Subscriber::open("streamed")?.into_stream());
/// tercet::Publisher::open("streamed")?.send(b"hello")?;
/// let next = std::future::poll_fn(|context| stream.as_mut().poll_next(context)).await;
/// assert_eq!(*next.unwrap()?, *b"hello");
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct MessageStream {
    subscriber: Subscriber,
    has_ended: bool,
}

impl MessageStream {
    /// The subscriber, for its counters and events.
    pub fn subscriber(&self) -> &Subscriber {
        &self.subscriber
    }

    /// Gives the subscriber back. No message is lost.
    pub fn into_inner(self) -> Subscriber {
        self.subscriber
    }
}

impl futures_core::Stream for MessageStream {
    type Item = Result<HeldMessage, RecvError>;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let next =
            ready!(self.subscriber.poll_next(context)).and_then(|()| self.subscriber.try_recv().map(Message::hold));
        self.has_ended = matches!(next, Err(RecvError::Replaced | RecvError::Forked));
        Poll::Ready(Some(next))
    }
}
