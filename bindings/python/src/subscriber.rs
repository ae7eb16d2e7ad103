//! The subscriber.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use tercet::monitor::printable;
use tercet::{Fragments, Peer, RecvError, Waitable};

use crate::convert::{self, Seconds, set_given};
use crate::events::Events;
use crate::exclusive::Exclusive;
use crate::message::Message;
use crate::waiting::{asynchronously, in_slices, wake_tasks};
use crate::{errors, os};

/// Receives the messages of all publishers on a topic: each one's whole, once and in order.
///
/// `recv` outlives publishers and picks up new ones. Iteration ends, like a pipe's, when they have
/// come and gone. Threads may share it, and each message goes to one of them.
#[pyclass(frozen, weakref, module = "tercet")]
pub struct Subscriber {
    pub inner: Exclusive<tercet::Subscriber>,
    /// The topic.
    #[pyo3(get)]
    topic: String,
    /// The id by which publishers know it.
    #[pyo3(get)]
    id: u64,
}

impl Subscriber {
    /// Waits until `look` finds something. It is called whenever a message may be ready.
    fn wait_for<T>(
        &self,
        py: Python<'_>,
        timeout: Option<Seconds>,
        mut look: impl FnMut() -> PyResult<Option<T>>,
    ) -> PyResult<Option<T>> {
        in_slices(py, timeout, |slice| {
            if !slice.is_zero() {
                self.inner.wait_with(py, slice, |inner| inner.wait_timeout(slice))?;
            }
            look()
        })
    }

    #[inline(never)]
    fn try_recv_locked<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, Message>>> {
        let taken = self.inner.try_with(py, |inner| inner.try_recv().map(|next| Message::keep(py, next)))?;
        taken.unwrap_or(Err(RecvError::Empty)).map_or_else(unless_empty, |message| message.settle(py).map(Some))
    }

    /// Looks, waits if need be, and raises when the time is over.
    #[inline(always)]
    fn receive<T>(
        &self,
        py: Python<'_>,
        timeout: Option<Seconds>,
        mut look: impl FnMut() -> PyResult<Option<T>>,
    ) -> PyResult<T> {
        match look()? {
            Some(found) => Ok(found),
            None => self.wait_for(py, timeout, look)?.ok_or_else(|| errors::from_recv(RecvError::Timeout)),
        }
    }
}

fn unless_empty<T>(error: RecvError) -> PyResult<Option<T>> {
    if error == RecvError::Empty { Ok(None) } else { Err(errors::from_recv(error)) }
}

fn call_overdue(handler: &Py<PyAny>, origin: &Peer) {
    Python::try_attach(|py| {
        if let Err(error) = convert::peer(py, origin).and_then(|origin| handler.call1(py, (origin,))) {
            error.write_unraisable(py, Some(handler.bind(py)));
        }
    });
}

#[pymethods]
impl Subscriber {
    #[new]
    #[pyo3(signature = (
        topic, *, name = None, dir = None, delivery = "lossless", idle = "adaptive", max_held = None,
        max_hold_time = None, on_overdue = None, max_assembled_len = None, attach_timeout = None,
        unresponsive_after = None, stalled_after = None, pretouch = false,
    ))]
    #[expect(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
    fn new(
        py: Python<'_>,
        topic: String,
        name: Option<String>,
        dir: Option<PathBuf>,
        delivery: &str,
        idle: &str,
        max_held: Option<usize>,
        max_hold_time: Option<Seconds>,
        on_overdue: Option<Py<PyAny>>,
        max_assembled_len: Option<usize>,
        attach_timeout: Option<Seconds>,
        unresponsive_after: Option<Seconds>,
        stalled_after: Option<Seconds>,
        pretouch: bool,
    ) -> PyResult<Self> {
        let mut builder = tercet::Subscriber::builder(&topic)
            // Python changes the environment under the GIL, so it is read under the GIL.
            .dir(dir.unwrap_or_else(tercet::default_dir))
            .delivery(convert::delivery(delivery)?)
            .idle(convert::idle(idle)?)
            .pretouch(pretouch);
        let fragments = max_assembled_len.map(|max_len| Fragments::Assembled { max_len });
        let on_overdue = on_overdue.map(|handler| move |origin: &Peer| call_overdue(&handler, origin));
        set_given!(builder: name, max_held, fragments, on_overdue; max_hold_time, attach_timeout, unresponsive_after, stalled_after);
        let subscriber = py.detach(|| builder.open()).map_err(errors::from_open)?;
        let id = subscriber.id().get();
        Ok(Self { inner: Exclusive::new("subscriber", subscriber), topic, id })
    }

    /// Waits for the next message. Raises `TimeoutError` after `timeout` seconds.
    #[pyo3(signature = (timeout = None))]
    fn recv<'py>(&self, py: Python<'py>, timeout: Option<Seconds>) -> PyResult<Bound<'py, Message>> {
        self.receive(py, timeout, || self.try_recv(py))
    }

    /// The next message, or None if none is ready.
    fn try_recv<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, Message>>> {
        let Some(mut loan) = self.inner.lend(py) else { return self.try_recv_locked(py) };
        // Returned from a closure, the message would be copied through memory three times.
        let message = match loan.get().try_recv() {
            Ok(message) => match Message::of_tiny(py, &message) {
                Some(tiny) => return tiny.map(Some),
                None => Message::keep(py, message),
            },
            Err(error) => return unless_empty(error),
        };
        drop(loan);
        message.settle(py).map(Some)
    }

    /// Like `recv`, for asyncio. If it is cancelled, no message is lost.
    fn recv_async<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        asynchronously(slf.py(), "recv", (slf,))
    }

    /// Waits like `recv`, and gives the messages that are ready then, up to `limit`.
    #[pyo3(signature = (limit = 256, timeout = None))]
    fn recv_batch<'py>(
        &self,
        py: Python<'py>,
        limit: usize,
        timeout: Option<Seconds>,
    ) -> PyResult<Vec<Bound<'py, Message>>> {
        if limit == 0 {
            return Err(PyValueError::new_err("limit is 0; it must be at least 1"));
        }
        let batch = self.receive(py, timeout, || {
            let mut batch = Vec::new();
            let polled =
                self.inner.try_with(py, |inner| inner.poll(limit, |next| batch.push(Message::keep(py, next))))?;
            polled.transpose().map_err(errors::from_recv)?;
            Ok((!batch.is_empty()).then_some(batch))
        });
        batch?.into_iter().map(|message| message.settle(py)).collect()
    }

    /// Waits until a message is ready, and takes nothing. Gives False after `timeout` seconds.
    #[pyo3(signature = (timeout = None))]
    fn wait(&self, py: Python<'_>, timeout: Option<Seconds>) -> PyResult<bool> {
        let look = || Ok(self.inner.try_with(py, |inner| inner.is_ready())?.filter(|is_ready| *is_ready));
        Ok(look()?.is_some() || self.wait_for(py, timeout, look)?.is_some())
    }

    /// How many messages were received, from all publishers.
    #[getter]
    fn received(&self, py: Python<'_>) -> PyResult<u64> {
        self.inner.with(py, |inner| inner.received())
    }

    /// How many messages were missed, from all publishers.
    #[getter]
    fn missed(&self, py: Python<'_>) -> PyResult<u64> {
        self.inner.with(py, |inner| inner.missed())
    }

    /// The publishers that are linked, or have left messages to read.
    fn publishers<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        convert::peers(py, &self.inner.with(py, |inner| inner.publishers())?)
    }

    /// What becomes of the publishers. One has left when a receiving call finds its end.
    fn events(&self, py: Python<'_>) -> PyResult<Events> {
        self.inner.with(py, |inner| inner.events()).map(Events::new)
    }

    /// A descriptor that becomes readable, after `arm`, when a message may be ready.
    fn fileno(&self, py: Python<'_>) -> PyResult<isize> {
        Ok(self.inner.with(py, |inner| inner.descriptor().map(os::number))??)
    }

    /// To be called before each sleep on `fileno()`. True means that a message is ready: do not sleep.
    fn arm(&self, py: Python<'_>) -> PyResult<bool> {
        self.inner.with(py, |inner| inner.arm())
    }

    /// Whether it was closed.
    #[getter]
    fn closed(&self) -> bool {
        self.inner.is_closed()
    }

    /// Leaves the topic. Its messages stay valid. Calls that are waiting raise, and iterations end.
    fn close(slf: &Bound<'_, Self>) -> PyResult<()> {
        slf.get().inner.close(slf.py()).map_or(Ok(()), |inner| {
            slf.py().detach(|| drop(inner));
            wake_tasks(slf)
        })
    }

    /// Whether publishers have come, all have gone, and all their messages were received.
    #[getter]
    fn at_end(&self, py: Python<'_>) -> PyResult<bool> {
        let is_at_end = |inner: &mut tercet::Subscriber| {
            !inner.is_ready() && inner.departures() > 0 && inner.publishers().is_empty()
        };
        Ok(self.inner.try_with(py, is_at_end)? == Some(true))
    }

    fn __iter__(slf: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        Self::__enter__(slf)
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, Message>>> {
        let next = self.receive(py, None, || match self.try_recv(py)? {
            None => Ok(self.at_end(py)?.then_some(None)),
            message => Ok(Some(message)),
        });
        errors::ending_at_close(py, next)
    }

    fn __aiter__<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        asynchronously(slf.py(), "iterate", (Self::__enter__(slf.clone())?,))
    }

    fn __enter__(slf: Bound<'_, Self>) -> PyResult<Bound<'_, Self>> {
        slf.get().inner.try_with(slf.py(), |_| ()).map(|_| slf)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(slf: &Bound<'_, Self>, _exception: &Bound<'_, PyTuple>) -> PyResult<()> {
        Self::close(slf)
    }

    fn __repr__(&self) -> String {
        format!("<tercet.Subscriber on \"{}\">", printable(&self.topic))
    }
}
