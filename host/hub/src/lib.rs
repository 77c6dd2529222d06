//! Tranche's engine on Kubernetes: watches in, requests out.
//!
//! Nothing here decides anything about a rollout, and nothing retries a write. Both are the engine's.

mod connect;
mod console;
mod controller;
mod crds;
mod discovery;
mod fence;
mod grant_watch;
mod http;
mod kind_watch;
mod lease;
mod list_watch;
mod metrics;
mod objects;
mod outside;
mod pump;
mod request;
mod retry;
mod rivals;
pub mod serve;
mod vault;
mod vitals;
mod watch;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kube::Client;
use tranche_core::outside::Outside;

use crate::outside::World;

pub use connect::{ConnectError, Whereabouts, connect, find, pod_namespace};
pub use console::{Console, Following};
pub use controller::Controller;
pub use crds::shortfalls;
pub use lease::Election;
pub use tranche_engine::Config;
pub use vitals::Vitals;

/// What a plugin reaches under a [`Controller`], for a call that is made without the engine.
/// It cannot write to the hub.
pub fn outside(client: &Client, cache_folder: PathBuf) -> Arc<dyn Outside> {
    Arc::new(World::new(client, cache_folder))
}

/// Nothing in this crate is left half-changed under a lock, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A task that panicked would leave the engine waiting for ever. A restart loses nothing, so the panic is passed on.
fn result_of<T>(task: Result<T, tokio::task::JoinError>) -> T {
    task.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
