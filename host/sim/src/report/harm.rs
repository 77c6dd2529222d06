//! Which sites a run has left worse than it found them.

use std::collections::BTreeSet;

use tranche_api::Name;

use super::Outcome;
use crate::world::{TraceEntry, TraceEvent};

/// The sites that were started and then did not complete, broke, or are among `harmed_by_metrics`; by name.
pub(super) fn harmed(rollouts: &[Outcome], trace: &[TraceEntry], harmed_by_metrics: &BTreeSet<Name>) -> Vec<Name> {
    let unfinished = rollouts.iter().flat_map(|rollout| rollout.undone(true));
    let others = trace.iter().filter_map(|traced| match &traced.what {
        TraceEvent::Broke { cluster } => Some(cluster),
        TraceEvent::Enforced { cluster, .. } => harmed_by_metrics.get(cluster),
        _ => None,
    });
    unfinished.chain(others).collect::<BTreeSet<_>>().into_iter().cloned().collect()
}
