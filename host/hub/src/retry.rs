//! How a watch waits out a failure: with growing pauses, and saying why only once.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use backon::ExponentialBuilder;
use kube::runtime::{utils::Backoff, watcher::ExponentialBackoff};
use tokio::time::Instant;
use tranche_engine::RequestError;

use crate::lock;

/// The longest pause before jitter. It is short, since rollouts are blind for this long after the hub is back.
const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// The pauses between attempts. They never run out.
pub(crate) fn pauses() -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(LONGEST_PAUSE)
        .with_jitter()
        .without_max_times()
        .into()
}

/// Spaces the attempts of one watch.
pub(crate) struct Pacer {
    pauses: ExponentialBackoff,
    began: Instant,
}

impl Pacer {
    pub fn new() -> Pacer {
        Pacer { pauses: pauses(), began: Instant::now() }
    }

    /// Waits between an attempt that has ended, perhaps in this error, and the next.
    pub async fn pause(&mut self, error: Option<&RequestError>) {
        // Only a watch that lasted shows that all is well: one that ends at once must not be reopened in a spin.
        if self.began.elapsed() > LONGEST_PAUSE {
            self.pauses.reset();
        }
        let asked = error.and_then(|error| error.rest().to_std().ok()).unwrap_or_default();
        tokio::time::sleep(self.pauses.next().unwrap_or(LONGEST_PAUSE).max(asked)).await;
        self.began = Instant::now();
    }
}

/// The reasons that have been logged for a wait. Clones share them, so that one outage is not told by every watch.
#[derive(Clone, Default)]
pub(crate) struct Waiting {
    said_by_any: Arc<Mutex<HashSet<String>>>,
    said_here: Vec<String>,
}

impl Waiting {
    /// Logs a reason, unless it has been given and still stands.
    pub fn because(&mut self, reason: String) {
        if self.standing().insert(reason.clone()) {
            tracing::warn!("waiting: {reason}");
            self.said_here.push(reason);
        }
    }

    /// Takes back the reasons that this clone gave, and tells whether there were any.
    pub fn end(&mut self) -> bool {
        let said = std::mem::take(&mut self.said_here);
        self.standing().retain(|reason| !said.contains(reason));
        !said.is_empty()
    }

    fn standing(&self) -> MutexGuard<'_, HashSet<String>> {
        lock(&self.said_by_any)
    }
}
