//! Tranche's engine on Kubernetes: watches in, requests out.
//!
//! Nothing here decides anything about a rollout, and nothing retries a write. Both are the engine's.

mod connect;
mod console;
mod crds;
mod discovery;
mod feed;
mod granted;
mod http;
mod objects;
mod outside;
mod pump;
mod request;
mod retry;
mod vault;
mod watch;

use std::{convert::Infallible, path::PathBuf, sync::Arc};

use kube::Client;
use tokio::runtime::Handle;
use tranche_core::outside::Outside;
use tranche_sandbox::Sandbox;

use crate::outside::World;

pub use connect::{ConnectError, connect};
pub use console::{Console, Following};
pub use tranche_engine::Config;

/// Runs rollouts on a hub until the future is dropped, which abandons the work in flight. That is safe at any moment,
/// since the stored statuses are the whole state.
///
/// It waits, logging why, while the API server or a CRD is absent, and writes nothing while the hub's CRDs would drop
/// a part of what it writes. Plugins are called on `guests`, and their components are kept in `cache_folder`.
pub async fn run(
    client: Client,
    sandbox: Sandbox,
    guests: Handle,
    config: Config,
    cache_folder: PathBuf,
) -> Infallible {
    let mut crds = crds::Guard::new(&client);
    let world = Arc::new(World::new(&client, cache_folder));
    loop {
        crds.until_fit().await;
        tokio::select! {
            biased;
            () = crds.until_unfit() => {}
            never = pump::run(&client, &sandbox, &guests, &world, config.clone()) => return never,
        }
    }
}

/// What a plugin reaches under [`run`], for a call that is made without the engine. It cannot write to the hub.
pub fn outside(client: &Client, cache_folder: PathBuf) -> Arc<dyn Outside> {
    Arc::new(World::new(client, cache_folder))
}
