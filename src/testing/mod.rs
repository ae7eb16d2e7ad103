//! Exercises for the internals, shared by the property tests and the fuzz targets.
//!
//! Each takes its choices from any string of bytes, and panics if a promise is broken.

mod choices;
mod control;
mod mailbox;
mod model;
mod reader;
mod stage;
#[cfg(test)]
mod tests;

pub use control::exercise as control;
pub use mailbox::exercise as mailbox;
pub use model::exercise as api;
pub use reader::exercise as reader;
#[cfg(test)]
pub(crate) use stage::Stage;
