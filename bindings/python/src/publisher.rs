//! The publisher, which Python's threads share.

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{PoisonError, RwLock};

use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyTuple};
use tercet::monitor::printable;
use tercet::{Buffer, ConcurrentPublisher, Delivery, SendError, SendOptions, Waitable};

use crate::claim::Claim;
use crate::convert::{self, Seconds, set_given};
use crate::events::Events;
use crate::fork::Owner;
use crate::gil::GilCell;
use crate::payload::{LONG_COPY_LEN, Payload};
use crate::waiting::{asynchronously, in_slices, wake_tasks};
use crate::{errors, os};

/// Sends messages of any size to a topic's subscribers. Threads may share it.
///
/// Like a pipe, a lossless publisher waits for a first subscriber, and while the slowest is too far
/// behind. What it has sent is delivered even if it exits or is killed straight after.
#[pyclass(frozen, weakref, module = "tercet")]
pub struct Publisher {
    /// Written only by `close`, after it has set `is_closed`.
    inner: RwLock<Option<ConcurrentPublisher>>,
    /// A clone for short sends, which need no lock.
    at_hand: GilCell<ConcurrentPublisher>,
    /// Relaxed: the lock orders all else.
    is_closed: AtomicBool,
    owner: Owner,
    /// The topic.
    #[pyo3(get)]
    topic: String,
    /// The id that subscribers see as the origin of its messages.
    #[pyo3(get)]
    id: u64,
}

/// How long a call may wait. `Never` gives nothing where the other raises `TimeoutError`.
#[derive(Clone, Copy)]
enum Patience {
    Never,
    Until(Option<Seconds>),
}

/// A call to the library, which can be repeated after a refusal.
trait Step<T>: FnMut(&ConcurrentPublisher, SendOptions) -> Result<T, SendError> + Send {}
impl<T, F: FnMut(&ConcurrentPublisher, SendOptions) -> Result<T, SendError> + Send> Step<T> for F {}

impl Publisher {
    #[inline(always)]
    pub fn with<R>(&self, action: impl FnOnce(&ConcurrentPublisher) -> R) -> PyResult<R> {
        self.owner.check("publisher")?;
        let inner = self.inner.try_read().ok().filter(|_| !self.closed());
        inner.as_deref().and_then(Option::as_ref).map(action).ok_or_else(|| errors::closed("publisher"))
    }

    /// Tries `step`, which copies `len` bytes, and if it is refused goes on as `patience` says.
    #[inline(always)]
    fn run<T: Send>(
        &self,
        py: Python<'_>,
        len: usize,
        tag: Option<u64>,
        patience: Patience,
        mut step: impl Step<T>,
    ) -> PyResult<Option<T>> {
        let options = tag.map_or(SendOptions::new(), |tag| SendOptions::new().tag(tag));
        let mut at_once = || self.with(|inner| step(inner, options.no_wait()));
        let tried = if len < LONG_COPY_LEN { at_once() } else { py.detach(at_once) }?;
        self.go_on(py, tried, options, patience, step)
    }

    #[inline(always)]
    fn go_on<T: Send>(
        &self,
        py: Python<'_>,
        tried: Result<T, SendError>,
        options: SendOptions,
        patience: Patience,
        mut step: impl Step<T>,
    ) -> PyResult<Option<T>> {
        match (tried, patience) {
            (Ok(done), _) => Ok(Some(done)),
            (Err(error), _) if error.may_pass() => match patience {
                Patience::Never => Ok(None),
                Patience::Until(timeout) => {
                    self.wait(py, timeout, |inner, slice| step(inner, options.timeout(slice))).map(Some)
                }
            },
            (Err(error), _) => Err(errors::from_send(error)),
        }
    }

    #[cold]
    fn wait<T: Send>(
        &self,
        py: Python<'_>,
        timeout: Option<Seconds>,
        mut wait: impl FnMut(&ConcurrentPublisher, std::time::Duration) -> Result<T, SendError> + Send,
    ) -> PyResult<T> {
        let done = in_slices(py, timeout, |slice| match py.detach(|| self.with(|inner| wait(inner, slice)))? {
            Err(SendError::Timeout) => Ok(None),
            result => result.map(Some).map_err(errors::from_send),
        });
        done?.ok_or_else(|| errors::from_send(SendError::Timeout))
    }

    #[inline(always)]
    fn send_any(&self, message: &Bound<'_, PyAny>, tag: Option<u64>, patience: Patience) -> PyResult<bool> {
        let bytes = message.cast_exact::<PyBytes>().ok().map(|bytes| bytes.as_bytes());
        if let Some(bytes) = bytes.filter(|bytes| tag.is_none() && bytes.len() < LONG_COPY_LEN)
            && let Some(tried) = self.at_hand.lend(message.py()).map(|mut inner| inner.get().try_send(bytes))
        {
            let step = |inner: &ConcurrentPublisher, options| inner.send_with(&[bytes], options);
            return Ok(self.go_on(message.py(), tried, SendOptions::new(), patience, step)?.is_some());
        }
        self.send_slowly(message, tag, patience)
    }

    #[inline(never)]
    fn send_slowly(&self, message: &Bound<'_, PyAny>, tag: Option<u64>, patience: Patience) -> PyResult<bool> {
        if let Ok(claim) = message.cast_exact::<Claim>() {
            return self.send_claim(claim, tag, patience);
        }
        let payload = Payload::of(message)?;
        let bytes = payload.as_ref();
        let sent = self.run(message.py(), bytes.len(), tag, patience, |inner: &ConcurrentPublisher, options| {
            inner.send_with(&[bytes], options)
        });
        Ok(sent?.is_some())
    }

    fn send_claim(&self, claim: &Bound<'_, Claim>, tag: Option<u64>, patience: Patience) -> PyResult<bool> {
        let (py, claim) = (claim.py(), claim.get());
        let sent = claim.hand_over(py, |buffer: &mut Option<Buffer>| {
            self.run(py, 0, tag.or(claim.tag), patience, |inner: &ConcurrentPublisher, options| {
                let taken = buffer.take().expect("a refused buffer is put back");
                inner.send_buffer_with(taken, options).map_err(|unsent| {
                    *buffer = Some(unsent.buffer);
                    unsent.cause
                })
            })
        });
        Ok(sent?.is_some())
    }
}

fn slices<'a>(payloads: &'a [Payload<'_>]) -> (Vec<&'a [u8]>, usize) {
    let slices: Vec<_> = payloads.iter().map(AsRef::as_ref).collect();
    let len = slices.iter().fold(0, |sum, slice| slice.len().saturating_add(sum));
    (slices, len)
}

#[pymethods]
impl Publisher {
    #[new]
    #[pyo3(signature = (
        topic, *, name = None, dir = None, delivery = "lossless", idle = "adaptive", term_len = None, heap_len = None,
        queue_depth = None, stall_timeout = None, renew_after = None, unresponsive_after = None, stalled_after = None,
        fail_when_unconnected = false, pretouch = false,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
    fn new(
        py: Python<'_>,
        topic: String,
        name: Option<String>,
        dir: Option<PathBuf>,
        delivery: &str,
        idle: &str,
        term_len: Option<usize>,
        heap_len: Option<usize>,
        queue_depth: Option<usize>,
        stall_timeout: Option<Seconds>,
        renew_after: Option<Seconds>,
        unresponsive_after: Option<Seconds>,
        stalled_after: Option<Seconds>,
        fail_when_unconnected: bool,
        pretouch: bool,
    ) -> PyResult<Self> {
        let mut builder = ConcurrentPublisher::builder(&topic)
            // Python changes the environment under the GIL, so it is read under the GIL.
            .dir(dir.unwrap_or_else(tercet::default_dir))
            .delivery(convert::delivery(delivery)?)
            .idle(convert::idle(idle)?)
            .fail_when_unconnected(fail_when_unconnected)
            .pretouch(pretouch);
        set_given!(builder: name, term_len, heap_len, queue_depth; stall_timeout, renew_after, unresponsive_after, stalled_after);
        let inner = py.detach(|| builder.open_concurrent()).map_err(errors::from_open)?;
        let (id, owner) = (inner.id().get(), Owner::this_process());
        let at_hand = GilCell::new(Some(Box::new(inner.clone())));
        Ok(Self { inner: RwLock::new(Some(inner)), at_hand, is_closed: AtomicBool::new(false), owner, topic, id })
    }

    /// Sends a copy of any buffer, or commits a claim, waiting for room if need be.
    #[pyo3(signature = (message, /, *, tag = None, timeout = None))]
    pub fn send(&self, message: &Bound<'_, PyAny>, tag: Option<u64>, timeout: Option<Seconds>) -> PyResult<()> {
        self.send_any(message, tag, Patience::Until(timeout)).map(drop)
    }

    /// Like `send`, but gives False instead of waiting.
    #[pyo3(signature = (message, /, *, tag = None))]
    fn try_send(&self, message: &Bound<'_, PyAny>, tag: Option<u64>) -> PyResult<bool> {
        self.send_any(message, tag, Patience::Never)
    }

    /// Like `send`, for asyncio. If it is cancelled, nothing was sent.
    #[pyo3(signature = (message, /, *, tag = None))]
    fn send_async<'py>(
        slf: &Bound<'py, Self>,
        message: &Bound<'py, PyAny>,
        tag: Option<u64>,
    ) -> PyResult<Bound<'py, PyAny>> {
        asynchronously(slf.py(), "send", (slf, message, tag))
    }

    /// Sends `parts`, one after another, as one message.
    #[pyo3(signature = (parts, /, *, tag = None, timeout = None))]
    fn send_vectored(&self, parts: &Bound<'_, PyAny>, tag: Option<u64>, timeout: Option<Seconds>) -> PyResult<()> {
        let payloads = Payload::each_of(parts)?;
        let (slices, len) = slices(&payloads);
        let step = |inner: &ConcurrentPublisher, options| inner.send_with(&slices, options);
        self.run(parts.py(), len, tag, Patience::Until(timeout), step).map(drop)
    }

    /// Sends each of `messages`. An exception on the way tells in `sent` how many were.
    #[pyo3(signature = (messages, /, *, tag = None, timeout = None))]
    fn send_batch(&self, messages: &Bound<'_, PyAny>, tag: Option<u64>, timeout: Option<Seconds>) -> PyResult<()> {
        let (py, payloads, mut sent) = (messages.py(), Payload::each_of(messages)?, 0);
        let (slices, len) = slices(&payloads);
        // The library's timeout is for each message, so only one message in a slice may wait.
        let step = |inner: &ConcurrentPublisher, options: SendOptions| {
            while let Err(error) = inner.send_batch_with(&slices[sent..], options.no_wait()) {
                sent += error.sent;
                inner.send_with(&[slices[sent]], options)?;
                sent += 1;
                if sent < slices.len() && options != options.no_wait() {
                    return Err(SendError::Timeout);
                }
            }
            Ok(())
        };
        match self.run(py, len, tag, Patience::Until(timeout), step) {
            Ok(_) => Ok(()),
            Err(error) => error.value(py).setattr("sent", sent).and(Err(error)),
        }
    }

    /// Takes `size` bytes of shared memory for a message. `timeout` holds for its commit too.
    #[pyo3(signature = (size, *, tag = None, timeout = None))]
    fn claim(slf: &Bound<'_, Self>, size: usize, tag: Option<u64>, timeout: Option<Seconds>) -> PyResult<Claim> {
        let step = |inner: &ConcurrentPublisher, options| inner.buffer_with(size, options);
        let buffer = slf.get().run(slf.py(), 0, None, Patience::Until(timeout), step)?;
        Claim::new(slf, buffer.expect("a call that waits succeeds or raises"), tag, timeout)
    }

    /// Waits until the lossless subscribers have taken all that was sent before the call.
    #[pyo3(signature = (timeout = None))]
    fn flush(&self, py: Python<'_>, timeout: Option<Seconds>) -> PyResult<()> {
        let target = self.with(ConcurrentPublisher::position)?.map_err(errors::from_send)?;
        self.wait(py, timeout, |inner, slice| match inner.flush_timeout(slice) {
            // Each slice aims at the end of the stream, which other threads may have moved.
            Err(SendError::Timeout) => {
                let links = inner.counters()?.subscribers;
                let lossless = links.iter().filter(|link| link.peer.delivery() == Delivery::Lossless);
                lossless.map(|link| link.position).min().filter(|at| *at >= target).map(drop).ok_or(SendError::Timeout)
            }
            result => result,
        })
    }

    /// Waits until at least `count` subscribers are linked.
    #[pyo3(signature = (count = 1, timeout = None))]
    fn wait_for_subscribers(&self, py: Python<'_>, count: usize, timeout: Option<Seconds>) -> PyResult<()> {
        self.wait(py, timeout, |inner, slice| inner.wait_for_subscribers_timeout(count, slice))
    }

    /// The subscribers that are linked now.
    fn subscribers<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        convert::peers(py, &self.with(ConcurrentPublisher::subscribers)?)
    }

    /// Counts of what was sent, and how each subscriber is getting on.
    fn counters<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::counters(py, &self.with(ConcurrentPublisher::counters)?.map_err(errors::from_send)?)
    }

    /// What becomes of the subscribers.
    fn events(&self) -> PyResult<Events> {
        self.with(ConcurrentPublisher::events).map(Events::new)
    }

    /// A descriptor that becomes readable, after `arm`, when a refused message may have room.
    fn fileno(&self) -> PyResult<isize> {
        Ok(self.with(|inner| inner.descriptor().map(os::number))??)
    }

    /// To be called before each sleep on `fileno()`. True means that there is room: do not sleep.
    fn arm(&self) -> PyResult<bool> {
        // The descriptor is made on demand, and only one that exists can be armed.
        self.fileno()?;
        self.with(|mut inner| {
            // `is_ready` forgets the refusal, so that it is reported once. If another thread has taken
            // the room by then, nothing is armed yet.
            while inner.arm() {
                if inner.is_ready() {
                    return true;
                }
            }
            false
        })
    }

    /// Whether it was closed.
    #[getter]
    pub fn closed(&self) -> bool {
        self.is_closed.load(Ordering::Relaxed)
    }

    /// Leaves the topic. What was sent is still delivered. Calls that are waiting raise.
    fn close(slf: &Bound<'_, Self>) -> PyResult<()> {
        let this = slf.get();
        this.is_closed.store(true, Ordering::Relaxed);
        if this.owner.is_this_process() {
            this.at_hand.replace(slf.py(), None);
            slf.py().detach(|| *this.inner.write().unwrap_or_else(PoisonError::into_inner) = None);
            wake_tasks(slf)?;
        }
        Ok(())
    }

    fn __enter__(slf: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        slf.get().with(|_| ()).map(|()| slf)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(slf: &Bound<'_, Self>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        Self::close(slf)
    }

    fn __repr__(&self) -> String {
        format!("<tercet.Publisher on \"{}\">", printable(&self.topic))
    }
}
