//! Keeps the cache's record of what each rollout does to each cluster in step with the rollouts' states.

use std::collections::HashMap;

use tranche_api::{FastHash, Key};
use tranche_core::{activity::Source, hub::Topic, rollout::ActivitySnapshot};

use crate::context::Context;

/// What the cache has of each rollout's draft, and of its stored state.
#[derive(Default)]
pub(super) struct ActivityLedger(HashMap<Key, [ActivitySnapshot; 2], FastHash>);

impl ActivityLedger {
    /// Enters a rollout's draft and stored state, or (given `None`) its absence. Enqueues those who wait for a cluster.
    pub fn update(&mut self, cx: &mut Context, key: &Key, present: Option<[ActivitySnapshot; 2]>) {
        let (before, nothing) = (self.0.remove(key).unwrap_or_default(), Default::default());
        let states = present.as_ref().unwrap_or(&nothing).iter().zip(&before);
        for (source, (state, before)) in [Source::Draft, Source::Stored].into_iter().zip(states) {
            for (cluster, activity) in state.changes_since(before) {
                cx.cache.hub.activities.put(cluster, key, source, activity);
                cx.publish(&Topic::Activity(cluster.clone()));
            }
        }
        self.0.extend(present.map(|present| (key.clone(), present)));
    }
}
