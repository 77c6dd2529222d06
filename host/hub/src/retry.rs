//! How a watch waits out a failure: with growing pauses, and saying why only once.

use std::{collections::HashSet, time::Duration};

use backon::ExponentialBuilder;
use kube::runtime::watcher::ExponentialBackoff;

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

/// The reasons that have been logged for one wait.
#[derive(Default)]
pub(crate) struct Waiting {
    said: HashSet<String>,
}

impl Waiting {
    /// Logs a reason, unless this wait has given it before.
    pub fn because(&mut self, reason: String) {
        if !self.said.contains(&reason) {
            tracing::warn!("waiting: {reason}");
            self.said.insert(reason);
        }
    }

    /// Ends the wait, and tells whether there was one.
    pub fn end(&mut self) -> bool {
        !std::mem::take(&mut self.said).is_empty()
    }
}
