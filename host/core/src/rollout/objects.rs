//! The objects that a rollout makes on the hub: how they are named, found, written and removed.

pub mod names;
pub mod owned;
pub mod removal;
pub mod views;
pub mod works;
