//! A received message.

use std::ffi::c_int;

use pyo3::exceptions::PyMemoryError;
use pyo3::ffi;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMemoryView, PyString, PyType};
use tercet::{HeldMessage, Peer};

use crate::convert;
use crate::errors::ForkedError;
use crate::fork::Owner;
use crate::payload::{self, LONG_COPY_LEN, Payload};

/// A read-only buffer of bytes that never change. A large one lies in shared memory, and goes back
/// to its publisher with the last reference to it or to a view of it.
// It has no `release`: some libraries keep the object and its address, but not the view.
#[pyclass(frozen, sequence, module = "tercet")]
pub struct Message {
    bytes: Bytes,
    origin: Peer,
    /// The number that was sent beside the payload, if any.
    #[pyo3(get)]
    tag: Option<u64>,
    /// How many of its publisher's messages were missed, from the join up to this one.
    #[pyo3(get)]
    missed: u64,
    /// Its position in its publisher's stream.
    #[pyo3(get)]
    position: u64,
}

/// Aligned like any other message.
#[repr(align(8))]
struct Tiny([u8; 64]);

enum Bytes {
    /// In the object itself, which saves a second allocation.
    Tiny(Tiny, usize),
    Copied(Py<PyBytes>),
    /// Copied or assembled by the library.
    Held(Box<HeldMessage>),
    Shared(Box<(HeldMessage, Owner)>),
    /// Shared, but keeping it could stop the stream.
    Crowding(Box<HeldMessage>),
}

impl Message {
    /// All of receiving, if the message is tiny. Through `keep` it would be moved about in memory.
    #[inline(always)]
    pub fn of_tiny<'py>(py: Python<'py>, message: &tercet::Message<'_>) -> Option<PyResult<Bound<'py, Self>>> {
        let mut tiny = Tiny([0; _]);
        tiny.0.get_mut(..message.len()).filter(|_| message.holds_left().is_none())?.copy_from_slice(message);
        Some(Bound::new(py, Self::envelope(message)(Bytes::Tiny(tiny, message.len()))))
    }

    /// The part of receiving that borrows the subscriber. `settle` does the rest.
    #[inline(always)]
    pub fn keep(py: Python<'_>, message: tercet::Message<'_>) -> Self {
        let envelope = Self::envelope(&message);
        let is_short = message.len() < LONG_COPY_LEN && message.holds_left().is_none();
        envelope(if is_short { Bytes::Copied(PyBytes::new(py, &message).unbind()) } else { Bytes::hold(message) })
    }

    /// All of a message but its bytes.
    #[inline(always)]
    fn envelope(message: &tercet::Message<'_>) -> impl FnOnce(Bytes) -> Self + use<> {
        let (origin, tag) = (message.origin().clone(), message.tag());
        let (missed, position) = (message.missed(), message.position().get());
        move |bytes| Self { bytes, origin, tag, missed, position }
    }

    /// Copies the message out of shared memory if that is due, and makes its Python object.
    #[inline(always)]
    pub fn settle(self, py: Python<'_>) -> PyResult<Bound<'_, Self>> {
        let bytes = match self.bytes {
            Bytes::Crowding(held) => Bytes::Copied(copy(py, &held)?),
            bytes => bytes,
        };
        Bound::new(py, Self { bytes, ..self })
    }

    fn bytes<'a>(&'a self, py: Python<'_>) -> PyResult<&'a [u8]> {
        match &self.bytes {
            Bytes::Shared(shared) if !shared.1.is_this_process() => Err(ForkedError::new_err(
                "this message is lent to the parent process, and may change here; take bytes(message) before the fork",
            )),
            bytes => Ok(bytes.as_slice(py)),
        }
    }
}

impl Bytes {
    fn hold(message: tercet::Message<'_>) -> Self {
        match message.holds_left() {
            Some(_) if message.is_crowding() => Self::Crowding(Box::new(message.hold())),
            Some(_) => Self::Shared(Box::new((message.hold(), Owner::this_process()))),
            None => Self::Held(Box::new(message.hold())),
        }
    }

    #[inline]
    fn as_slice<'a>(&'a self, py: Python<'_>) -> &'a [u8] {
        match self {
            Self::Tiny(tiny, len) => &tiny.0[..*len],
            Self::Copied(bytes) => bytes.as_bytes(py),
            Self::Shared(shared) => &shared.0,
            Self::Held(held) | Self::Crowding(held) => held,
        }
    }
}

#[cold]
fn copy(py: Python<'_>, bytes: &[u8]) -> PyResult<Py<PyBytes>> {
    let copy = PyBytes::new_with(py, bytes.len(), |copy| {
        let mut fill = || copy.copy_from_slice(bytes);
        if bytes.len() < LONG_COPY_LEN {
            fill()
        } else {
            py.detach(fill)
        }
        Ok(())
    });
    let lost = |_| PyMemoryError::new_err("a message was lost for want of memory to copy it to; keep fewer");
    copy.map(Bound::unbind).map_err(lost)
}

#[pymethods]
impl Message {
    /// The publisher that sent it.
    #[getter]
    fn origin<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        convert::peer(py, &self.origin)
    }

    /// Whether its bytes lie in shared memory, and were not copied.
    #[getter]
    fn is_shared(&self) -> bool {
        matches!(self.bytes, Bytes::Shared(..))
    }

    /// Its text, as from `bytes.decode`.
    #[pyo3(signature = (encoding = "utf-8", errors = "strict"))]
    fn decode<'py>(slf: &Bound<'py, Self>, encoding: &str, errors: &str) -> PyResult<Bound<'py, PyAny>> {
        slf.py().get_type::<PyString>().call1((slf, encoding, errors))
    }

    unsafe fn __getbuffer__(slf: Bound<'_, Self>, view: *mut ffi::Py_buffer, flags: c_int) -> PyResult<()> {
        // SAFETY: the object is frozen and does not move, so its bytes stay as long as it does.
        unsafe { payload::export(&slf, slf.get().bytes(slf.py())?, false, view, flags) }
    }

    fn __len__(&self, py: Python<'_>) -> usize {
        self.bytes.as_slice(py).len()
    }

    fn __bytes__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        match &self.bytes {
            Bytes::Copied(bytes) => Ok(bytes.bind(py).clone()),
            _ => Ok(PyBytes::new(py, self.bytes(py)?)),
        }
    }

    fn __getitem__<'py>(slf: &Bound<'py, Self>, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        PyMemoryView::from(slf)?.get_item(index)
    }

    fn __contains__(&self, part: &Bound<'_, PyAny>) -> PyResult<bool> {
        self.__bytes__(part.py())?.contains(part)
    }

    fn __eq__(&self, other: &Bound<'_, PyAny>) -> PyResult<Py<PyAny>> {
        use pyo3::IntoPyObjectExt;
        match Payload::of(other) {
            Ok(payload) => (self.bytes(other.py())? == payload.as_ref()).into_py_any(other.py()),
            Err(_) => Ok(other.py().NotImplemented()),
        }
    }

    /// A message is pickled as its bytes, so that it can be handed to a pool of processes.
    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyBytes>,))> {
        Ok((py.get_type::<PyBytes>(), (self.__bytes__(py)?,)))
    }

    fn __repr__(&self, py: Python<'_>) -> String {
        format!("<tercet.Message of {} bytes from {}>", self.__len__(py), self.origin)
    }
}
