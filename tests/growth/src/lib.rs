//! A later Tranche's sandbox: today's, on version 0.1.2 of the WIT, with a new host function and a new hook.
//!
//! `build.rs` makes it from today's sources, so it cannot fall behind them.

include!(concat!(env!("OUT_DIR"), "/src/lib.rs"));
