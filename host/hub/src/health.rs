//! How the controller is, for probes and scrapes.

use std::sync::{
    Mutex,
    atomic::{AtomicBool, Ordering},
};

use tokio::sync::{mpsc, oneshot};
use tranche_engine::RolloutCounts;

use crate::lock;

/// A scrape's request for the engine's counts.
pub(crate) type ScrapeRequest = oneshot::Sender<RolloutCounts>;

/// Written by the controller, and read by its servers.
#[derive(Default)]
pub struct Health {
    is_ready: AtomicBool,
    /// The way to the last engine that acted. It is closed once that has gone.
    engine: Mutex<Option<mpsc::Sender<ScrapeRequest>>>,
}

impl Health {
    pub(crate) fn set_ready(&self, is_ready: bool) {
        if !self.is_ready.swap(is_ready, Ordering::Relaxed) && is_ready {
            tracing::info!("ready");
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }

    /// Says that an engine acts for as long as it keeps the receiver that this gives.
    pub(crate) fn lead(&self) -> mpsc::Receiver<ScrapeRequest> {
        let (sender, requests) = mpsc::channel(1);
        *lock(&self.engine) = Some(sender);
        requests
    }

    /// Asks the engine; `None` if none acts.
    pub(crate) async fn rollout_counts(&self) -> Option<RolloutCounts> {
        let (engine, (request, answer)) = (lock(&self.engine).clone()?, oneshot::channel());
        engine.send(request).await.ok()?;
        answer.await.ok()
    }
}
