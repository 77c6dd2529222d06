//! Records plugins' calls that fail or refuse, and replays them.
//!
//! A plugin learns only what its `Call` holds and what its `Outside` replies. [`call`] notes both, and gives a
//! [`Capture`] if the call has a [`Fault`]. [`retention`] says which of those to keep. A kept one becomes a
//! [`Recording`], which a `PluginCall` stores and [`replay`] repeats. Nothing here reaches a hub or a network.

mod capture;
mod exchange;
mod fault;
mod input;
mod recording;
mod redact;
mod replay;
pub mod retention;
mod tape;
#[cfg(test)]
mod tests;
pub mod transcript;

pub use capture::{Capture, call};
pub use fault::Fault;
pub use recording::{ComponentId, FORMAT, ReadError, Recording};
pub use replay::{ReplayError, Replayed, replay};

/// Nothing in this crate is left half-changed under a lock, so poison means nothing.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}
