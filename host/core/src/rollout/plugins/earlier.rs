//! What plugins are told of earlier rollouts.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, HashSet},
};

use itertools::Itertools;
use tranche_api::{FastHash, Name, cgu::Cgu};

use crate::{
    hook::{Earlier, EarlierResults, Outcome},
    hub::Hub,
    rollout::{
        state::{State, cluster::SiteStatus},
        status::sites,
    },
};

/// How a started rollout's clusters fared in the latest 16 of its namespace that had ended by then.
///
/// A cancelled rollout is left out: it failed the clusters in flight, and was often cancelled for a bad release.
pub fn earlier(hub: &Hub, cgu: &Cgu) -> Earlier {
    let planned: HashSet<&Name, FastHash> = cgu.status.remediation_plan.iter().flatten().collect();
    let started_at = cgu.status.status.as_ref().and_then(|progress| progress.started_at);
    let ended_at = |other: &Cgu| other.status.status.as_ref()?.completed_at;
    let is_before = |other: &Cgu| ended_at(other).is_some_and(|at| Some(at) <= started_at);
    let others = (hub.cgus.iter())
        .filter(|(key, other)| {
            key.namespace == cgu.metadata.namespace && key.name != cgu.metadata.name && is_before(other)
        })
        .filter(|(_, other)| other.status.clusters.iter().any(|result| planned.contains(&result.name)))
        .sorted_by_key(|(key, other)| (Reverse(ended_at(other)), &key.name))
        .map(|(_, other)| State::decode(&other.status))
        .filter(|state| state.phase.outcome() != Some(Outcome::Cancelled));

    let mut results = BTreeMap::<Name, EarlierResults>::new();
    for (bit, state) in (0..u16::BITS).zip(others) {
        for site in sites::list(&state, None).into_iter().filter(|it| planned.contains(&it.name)) {
            match site.status {
                SiteStatus::Complete => results.entry(site.name).or_default().complete |= 1 << bit,
                SiteStatus::TimedOut | SiteStatus::Failed => results.entry(site.name).or_default().failed |= 1 << bit,
                _ => {}
            }
        }
    }
    results.into()
}
