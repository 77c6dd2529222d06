//! What every rollout on the hub is doing, or has done, to each cluster. It is made from the rollouts' states, so a
//! restart rebuilds it.

use std::collections::HashMap;

use tranche_api::{FastHash, Key, Name, Time};

/// What one rollout has to do with a cluster that it has started.
#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    /// The cluster has a slot.
    InFlight,
    /// It was withdrawn before it had finished. That does not stop an upgrade.
    Unfinished {
        /// When.
        at: Time,
        /// The policy that it was at, if that is known.
        policy: Option<Name>,
    },
    /// It has ended in any other way. It may still be enforced.
    Ended,
}

/// One of a rollout's two states. The stored one counts too, since a restart goes back to it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Source {
    /// The draft.
    Draft,
    /// The state that the hub stores.
    Stored,
}

/// The activities on each cluster.
#[derive(Debug, Default)]
pub struct Activities(HashMap<Name, Vec<(Key, Source, Activity)>, FastHash>);

impl Activities {
    /// Replaces or (given `None`) removes what one state of a rollout says of a cluster.
    pub fn put(&mut self, cluster: &Name, rollout: &Key, source: Source, activity: Option<Activity>) {
        let all = self.0.entry(cluster.clone()).or_default();
        all.retain(|(by, from, _)| (by, *from) != (rollout, source));
        // Of the stored state, only what the draft has already given up is news.
        let activity = activity.filter(|it| source == Source::Draft || *it == Activity::InFlight);
        all.extend(activity.map(|activity| (rollout.clone(), source, activity)));
        if all.is_empty() {
            self.0.remove(cluster);
        }
    }

    /// The rollouts that have started a cluster. One may come twice.
    pub fn on(&self, cluster: &Name) -> impl Iterator<Item = (&Key, &Activity)> + use<'_> {
        self.0.get(cluster).into_iter().flatten().map(|(rollout, _, activity)| (rollout, activity))
    }
}
