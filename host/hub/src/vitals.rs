//! How the controller is, for probes and scrapes.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use tokio::sync::{mpsc, oneshot};
use tranche_engine::Census;

use crate::lock;

/// A turn of the engine that takes this long will never end.
const STUCK: Duration = Duration::from_secs(60);

/// A scrape's request for a census.
pub(crate) type Inquiry = oneshot::Sender<Census>;

/// Written by the controller, and read by its servers.
#[derive(Default)]
pub struct Vitals {
    is_ready: AtomicBool,
    /// When the engine began the turn that it is in.
    busy_since: Mutex<Option<Instant>>,
    /// The way to the last engine that acted. It is closed once that has gone.
    engine: Mutex<Option<mpsc::Sender<Inquiry>>>,
}

impl Vitals {
    pub(crate) fn set_ready(&self, is_ready: bool) {
        if !self.is_ready.swap(is_ready, Ordering::Relaxed) && is_ready {
            tracing::info!("ready");
        }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.is_ready.load(Ordering::Relaxed)
    }

    /// Runs a turn of the engine.
    pub(crate) fn during<T>(&self, turn: impl FnOnce() -> T) -> T {
        *lock(&self.busy_since) = Some(Instant::now());
        let result = turn();
        *lock(&self.busy_since) = None;
        result
    }

    pub(crate) fn is_stuck(&self, now: Instant) -> bool {
        lock(&self.busy_since).is_some_and(|since| now - since >= STUCK)
    }

    /// Says that an engine acts for as long as it keeps the inquiries that this gives.
    pub(crate) fn lead(&self) -> mpsc::Receiver<Inquiry> {
        let (sender, inquiries) = mpsc::channel(1);
        *lock(&self.engine) = Some(sender);
        inquiries
    }

    /// Asks the engine; `None` if none acts.
    pub(crate) async fn census(&self) -> Option<Census> {
        let (engine, (inquiry, answer)) = (lock(&self.engine).clone()?, oneshot::channel());
        engine.send(inquiry).await.ok()?;
        answer.await.ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_engine_is_stuck_only_in_a_long_turn_and_never_while_it_is_idle() {
        let vitals = Vitals::default();
        let verdicts = || [Duration::ZERO, STUCK].map(|later| vitals.is_stuck(Instant::now() + later));
        assert_eq!(vitals.during(verdicts), [false, true]);
        assert_eq!(verdicts(), [false, false]);
    }
}
