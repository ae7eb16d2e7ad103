//! Runs the comparison's unit tests without building the peers.

#![cfg(test)]
#![allow(dead_code, reason = "the comparison uses the rest")]

#[path = "../src/payload.rs"]
mod payload;
#[path = "../src/row.rs"]
mod row;
#[path = "../src/size.rs"]
mod size;
