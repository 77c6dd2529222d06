//! What other rollouts are told of a rollout's clusters.

use imbl::OrdMap;
use tranche_api::Name;

use super::{State, cluster::ClusterState, clusters};
use crate::{activity::Activity, hook::Outcome};

/// A state's clusters at one moment. It shares their memory, and a comparison costs only the difference.
#[derive(Clone, Debug, Default)]
pub struct ActivitySnapshot(OrdMap<Name, ClusterState>);

impl ActivitySnapshot {
    /// The clusters of this state.
    pub fn of(state: &State) -> ActivitySnapshot {
        ActivitySnapshot(state.clusters.states().clone())
    }

    /// The clusters whose activity differs in `earlier`, each with its present one.
    pub fn changes_since<'s>(&'s self, earlier: &'s Self) -> impl Iterator<Item = (&'s Name, Option<Activity>)> {
        let changes = clusters::diff(&earlier.0, &self.0).map(|(name, old, new)| (name, activity(old), activity(new)));
        changes.filter(|(_, old, new)| old != new).map(|(name, _, new)| (name, new))
    }
}

fn activity(state: &ClusterState) -> Option<Activity> {
    let Some(record) = state.record() else { return state.position().map(|_| Activity::InFlight) };
    let (_, at) = record.ran?;
    Some(match record.outcome {
        Outcome::TimedOut | Outcome::Cancelled => Activity::Unfinished { at, policy: record.policy.clone() },
        _ => Activity::Ended,
    })
}
