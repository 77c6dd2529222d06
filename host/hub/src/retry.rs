//! How a watch waits out a failure: with growing pauses, and saying why only once.

use std::{
    collections::HashSet,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use backon::ExponentialBuilder;
use kube::runtime::watcher::ExponentialBackoff;

use crate::lock;

/// The longest pause before jitter. It is short, since rollouts are blind for this long after the hub is back.
pub(crate) const LONGEST_PAUSE: Duration = Duration::from_secs(3);

/// The pauses between attempts. They never run out.
pub(crate) fn pauses() -> ExponentialBackoff {
    ExponentialBuilder::new()
        .with_min_delay(Duration::from_millis(100))
        .with_max_delay(LONGEST_PAUSE)
        .with_jitter()
        .without_max_times()
        .into()
}

/// The reasons that have been logged for a wait. Clones share them, so that one outage is not told by every watch.
#[derive(Clone, Default)]
pub(crate) struct WaitLog {
    logged_by_any: Arc<Mutex<HashSet<String>>>,
    logged_here: Vec<String>,
}

impl WaitLog {
    /// Logs a reason, unless it has been given and still stands.
    pub fn because(&mut self, reason: String) {
        if self.logged().insert(reason.clone()) {
            tracing::warn!("waiting: {reason}");
            self.logged_here.push(reason);
        }
    }

    /// Takes back the reasons that this clone gave, and tells whether there were any.
    pub fn end(&mut self) -> bool {
        let said = std::mem::take(&mut self.logged_here);
        self.logged().retain(|reason| !said.contains(reason));
        !said.is_empty()
    }

    fn logged(&self) -> MutexGuard<'_, HashSet<String>> {
        lock(&self.logged_by_any)
    }
}
