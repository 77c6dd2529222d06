//! Tranche's web page, and the loopback server behind it.
//!
//! A [`Source`] holds the objects of a hub, of a saved copy or of a simulation. The page asks for one view of them at a
//! time, as JSON. What a view says comes from `tranche_core::operator`, as what the commands say does, and a verb is
//! carried out by the [`Steer`] that the command line gives. So this crate decides nothing.

mod access;
mod files;
mod order;
mod server;
mod source;
mod view;

pub use order::{Action, Effect, Order, Steer};
pub use server::Server;
pub use source::{Live, Objects, Recording, Source};
pub use view::{Baseline, Viewer};
