//! Subjects that Windows does not have: signals, `fork`, namespaces, `/proc` and the kernel's refusals.

mod footprint;
mod fork;
mod main_thread;
mod namespaces;
mod refusal;
mod signals;
