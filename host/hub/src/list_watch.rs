//! The list-and-watch loop behind every watch that informs the engine, after client-go's reflector.
//!
//! It lists once, watches from that `resourceVersion`, and resumes from the last event's. It lists again only when it
//! may have missed something. It never gives up, and it pauses between attempts.

use std::{convert::Infallible, time::Duration};

use kube::runtime::utils::Backoff;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep};
use tranche_engine::RequestError;

use crate::{
    http::{self, GONE},
    retry::{self, LONGEST_PAUSE},
    watch::{self, EventKind, Events},
};

/// A watch that outlives this has lost its connection without a word.
const DEADLINE: Duration = Duration::from_secs(watch::SECONDS as u64 + 10);

/// What is listed and watched, and what is done with the results.
pub(crate) trait ListWatch {
    /// Lists, and gives the `resourceVersion` to watch from.
    async fn list(&mut self) -> Result<String, RequestError>;

    /// Opens a watch from this `resourceVersion`.
    async fn watch(&mut self, version: &str) -> Result<Events, RequestError>;

    /// Passes an event on, and gives its `resourceVersion`, if that can be read.
    async fn on_event(&mut self, change: EventKind, object: &RawValue) -> Result<Option<String>, RequestError>;

    /// Reports a failure, and tells whether a new list must follow. One always follows a 410.
    async fn on_error(&mut self, error: &RequestError) -> bool;
}

/// Keeps `source` up to date, whatever fails.
pub(crate) async fn run(mut source: impl ListWatch) -> Infallible {
    let (mut version, mut pauses) = (None, retry::pauses());
    loop {
        let began = Instant::now();
        let error = attempt(&mut source, &mut version).await.err();
        if let Some(error) = &error
            && (source.on_error(error).await || error.code == Some(GONE))
        {
            version = None;
        }
        // Only a watch that lasted shows that all is well: one that ends at once must not be reopened in a spin.
        if began.elapsed() > LONGEST_PAUSE {
            pauses.reset();
        }
        let retry_after = error.and_then(|error| error.retry_delay().to_std().ok()).unwrap_or_default();
        sleep(pauses.next().unwrap_or(LONGEST_PAUSE).max(retry_after)).await;
    }
}

/// Lists if there is no `version`, then watches until the watch ends. `version` follows what has been passed on.
async fn attempt(source: &mut impl ListWatch, version: &mut Option<String>) -> Result<(), RequestError> {
    let version = match version {
        Some(version) => version,
        None => version.insert(source.list().await?),
    };
    let watch = async {
        let mut events = source.watch(version).await?;
        while let Some((change, object)) = events.next().await? {
            if let Some(latest) = source.on_event(change, object).await? {
                *version = latest;
            }
        }
        Ok(())
    };
    http::within(DEADLINE, watch).await
}
