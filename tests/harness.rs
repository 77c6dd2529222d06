//! A real control plane, the real binary, and stand-ins for the rest of a hub.
//!
//! Tests never sleep: they wait [`until`] something holds. To show that one thing did not happen before another, they
//! compare `resourceVersion`s from a [`History`], which one etcd puts in a single order.

mod account;
pub mod audit;
mod browser;
pub mod chart;
mod cli;
mod control_plane;
mod controller;
mod fleet;
mod hub;
mod journal;
mod listener;
mod objects;
mod plugin;
mod process;
mod prometheus;
pub mod propagator;
pub mod proxy;
mod registry;
mod replica;
mod rollout;
mod server;
pub mod site_policy;
mod spare;
mod spokes;
mod unique;
mod webhook;
mod work_agent;

use std::{
    thread,
    time::{Duration, Instant},
};

pub use browser::{Browser, Ui};
pub use cli::Cli;
pub use controller::Controller;
pub use fleet::Fleet;
pub use hub::{Hub, our_crds};
pub use objects::{History, Objects, block_on, version};
pub use plugin::Plugin;
pub use process::Folder;
pub use prometheus::Prometheus;
pub use registry::{Registry, Signer};
pub use replica::Replica;
pub use rollout::{Rollout, condition, time};
pub use server::Server;
pub(crate) use unique::unique;
pub use unique::{Unique, UsedByOneTestOnly};
pub use webhook::{Verdict, Webhook};
pub use work_agent::WorkAgent;

/// Far longer than anything takes, so that a loaded machine fails no test.
const TIMEOUT: Duration = Duration::from_secs(120);
const POLL: Duration = Duration::from_millis(50);

/// Waits for `probe` to find something.
#[track_caller]
pub fn until<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(found) = probe() {
            return found;
        }
        assert!(began.elapsed() < TIMEOUT, "gave up waiting until {what}");
        thread::sleep(POLL);
    }
}
