//! Tranche's engine on an in-memory hub and virtual time.

pub mod world;
