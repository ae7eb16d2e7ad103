//! The library as its users meet it: through the public interface, across real processes.
//!
//! | variable | effect |
//! | --- | --- |
//! | `TERCET_TEST_FULL=1` | Runs the slow tests at their full size. |
//! | `TERCET_TEST_SEED=N` | Repeats the random choices of a run that printed this seed. |
//! | `TERCET_TEST_RUNNER=PROGRAM ARGS` | Starts child processes through an emulator. |

mod support;

mod asynchronous;
mod bad_input;
mod borrowing;
mod chaos;
mod cost;
mod crowd;
mod deaths;
mod delivery;
mod events;
mod faulty;
mod fragments;
mod hangs;
mod idle;
mod injection;
mod limits;
#[cfg(target_os = "linux")]
mod linux;
mod loss;
mod meeting;
mod memory;
mod renewal;
mod sending;
mod threads;
mod typed;
mod waiting;
