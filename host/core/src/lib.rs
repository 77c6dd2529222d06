//! Tranche's decisions, as pure functions of state and time.
//!
//! Nothing here does I/O or reads a clock.

pub mod fleet;
pub mod grants;
pub mod hook;
