//! The log: frames in three terms that are used in rotation.
//!
//! This module does no I/O and knows memory only as atomics, so loom runs it as it is.
//! `docs/ordering.md` argues its correctness.

mod frame;
mod layout;
mod plain;
mod position;
mod reader;
mod rotation;
mod term;
mod writer;

pub use frame::{Format, Frame, HEADER_LEN, Kind, Part, Slot, WORD};
pub use layout::{Cursor, Metadata, TERM_COUNT};
pub use plain::Plain;
pub use position::{Position, TermId, TermLen};
pub use reader::{Corrupt, Join, Reader, Step};
pub use rotation::Terms;
pub use term::{Memory, Term, Totals};
pub use writer::{Mode, OpenFrame, Overtaken, Packing, Remains, Writer};
