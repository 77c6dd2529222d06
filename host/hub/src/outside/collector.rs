//! Keeps the hub's copies in step with what its statuses name: it removes those that are unused, and makes again from
//! the cache those that are missing.
//!
//! A load stores its copy before any status names it, and the last leader's write of a status may land late. So a
//! copy goes only once this leader has seen it unused, and no load has asked for it, for a whole grace period. Nothing
//! of that is stored: after a crash the period begins again.

use std::{collections::BTreeMap, convert::Infallible, time::Duration};

use backon::{BackoffBuilder, ExponentialBuilder};
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tranche_engine::RequestError;
use tranche_net::Sources;

use super::{
    copies::{HubCopies, Stored},
    in_use::InUse,
};
use crate::{lock, retry::WaitLog};

/// The longest pause after a failure.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// The collector of one term as leader.
pub(super) struct Collector<'a> {
    pub copies: &'a HubCopies,
    pub sources: &'a Sources,
    pub in_use: watch::Receiver<InUse>,
    pub grace: Duration,
    /// Since when each copy has been seen unused.
    pub unused_since: BTreeMap<String, Instant>,
}

impl Collector<'_> {
    /// Looks at the copies when what is named changes, after a load, at the end of a grace period, and after a failure.
    pub async fn run(mut self) -> Infallible {
        let backoff = ExponentialBuilder::new().with_max_delay(LONGEST_PAUSE).without_max_times();
        let (mut pauses, mut waiting) = (backoff.build(), WaitLog::default());
        loop {
            self.in_use.mark_unchanged();
            let outcome = self.reconcile().await;
            match &outcome {
                Ok(_) => _ = waiting.end(),
                Err(error) => {
                    self.copies.back_off(error);
                    waiting.because(format!("cannot look after the hub's copies of components: {error}"));
                }
            }
            let due = self.unused_since.values().min().filter(|_| outcome.is_ok()).map(|since| *since + self.grace);
            let retry = if outcome.unwrap_or(false) {
                pauses = backoff.build();
                None
            } else {
                pauses.next().map(|pause| Instant::now() + pause)
            };
            let wake = due.into_iter().chain(retry).min();
            tokio::select! {
                Ok(()) = self.in_use.changed() => {}
                () = self.copies.kept.notified() => {}
                () = sleep_until(wake.unwrap_or_else(Instant::now)), if wake.is_some() => {}
            }
        }
    }

    /// Returns whether every copy that is needed, and that the cache can give, is stored.
    async fn reconcile(&mut self) -> Result<bool, RequestError> {
        let stored = self.remove_unused().await?;
        let named: Vec<_> = self.in_use.borrow().digests().cloned().collect();
        let mut is_complete = true;
        for digest in named {
            let is_stored = stored.get(digest.as_str()).is_some_and(Stored::is_whole)
                && !lock(&self.copies.failed).contains_key(digest.as_str());
            // The cache has no built-in component.
            if !is_stored && let Some(copy) = self.sources.cached(&digest).await {
                is_complete &= self.copies.store(&copy).await;
            }
        }
        Ok(is_complete)
    }

    /// Removes the copies whose grace period has ended, and gives the others.
    async fn remove_unused(&mut self) -> Result<BTreeMap<String, Stored>, RequestError> {
        let _writing = self.copies.writing.lock().await;
        let (mut left, mut unused_since) = (BTreeMap::new(), BTreeMap::new());
        for (digest, stored) in self.copies.list().await? {
            if self.in_use.borrow().is_unused(&digest) {
                let first_seen = self.unused_since.get(&digest).copied().unwrap_or_else(Instant::now);
                let since = lock(&self.copies.last_kept).get(&digest).map_or(first_seen, |kept| first_seen.max(*kept));
                if since.elapsed() >= self.grace {
                    self.copies.remove(&digest, &stored).await?;
                    tracing::info!(%digest, "removed the hub's copy of a component that nothing uses");
                    continue;
                }
                unused_since.insert(digest.clone(), since);
            }
            left.insert(digest, stored);
        }
        self.unused_since = unused_since;
        let mut last_kept = lock(&self.copies.last_kept);
        last_kept.retain(|_, kept| kept.elapsed() < self.grace);
        lock(&self.copies.failed)
            .retain(|digest, _| last_kept.contains_key(digest) || !self.in_use.borrow().is_unused(digest));
        Ok(left)
    }
}
