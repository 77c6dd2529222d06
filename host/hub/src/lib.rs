//! Tranche's engine on Kubernetes: watches in, requests out.
//!
//! Nothing here decides anything about a rollout, and nothing retries a write. Both are the engine's.

mod campaign_client;
mod cgu_client;
mod connect;
mod controller;
mod crds;
mod discovery;
mod event_loop;
mod follow;
mod grant_watch;
mod health;
mod http;
mod kind_watch;
mod lease;
mod lease_guard;
mod list_watch;
mod metrics;
mod objects;
mod other_leases;
mod outside;
mod plugin_call;
mod recorder;
mod records;
mod request;
mod retry;
mod secrets;
pub mod serve;
mod site_client;
mod steering_client;
mod watch;

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kube::Client;
use tranche_core::outside::Outside;

use crate::outside::HubOutside;

pub use cgu_client::{CguClient, CguWatch};
pub use connect::{ConnectError, HubConfig, connect, load_config, pod_namespace};
pub use controller::Controller;
pub use crds::shortfalls;
pub use follow::Change;
pub use health::Health;
pub use lease::Election;
pub use steering_client::SteeringError;
pub use tranche_engine::{Config, RequestError};

/// What a plugin reaches under a [`Controller`], for a call that is made without the engine.
/// It cannot write to the hub.
pub fn outside(client: &Client, cache_folder: PathBuf) -> Arc<dyn Outside> {
    Arc::new(HubOutside::new(client, cache_folder))
}

/// Nothing in this crate is left half-changed under a lock, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A task that panicked would leave the engine waiting for ever. A restart loses nothing, so the panic is passed on.
fn result_of<T>(task: Result<T, tokio::task::JoinError>) -> T {
    task.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}
