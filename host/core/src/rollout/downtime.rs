//! Dates what a cluster did while no controller ran, so that our absence does not count against it.
//!
//! The hub records when a child policy's status was last written. The child has read as it does now since then, at least.

use chrono::TimeDelta;
use tranche_api::{Key, Name, Time};

use super::{contents, context::Context};

/// Since when a cluster that started at `started_at` has stood as it does with a policy, if this process came later.
pub fn unchanged_since(cx: &Context, cluster: &Name, policy: &Key, started_at: Time) -> Option<Time> {
    // The hub rounds down to the second.
    let written_at = cx.hub.child(cluster, policy)?.status_written_at? + TimeDelta::seconds(1);
    (started_at < written_at && Some(written_at) < cx.timers.first_seen).then_some(written_at)
}

/// When a cluster that completes now was through its policies and their soaks, if that was before this process came.
pub fn finished_at(cx: &Context, cluster: &Name) -> Option<Time> {
    let started_at = cx.state.clusters.get(cluster).started_at().filter(|time| Some(*time) < cx.timers.first_seen)?;
    let bound = cx.state.policies.iter().filter(|policy| cx.hub.child(cluster, policy).is_some());
    let mut times = bound.map(|policy| {
        let soak = contents::soak(policy, cx.hub.roots.get(policy)?).ok()?;
        Some(unchanged_since(cx, cluster, policy, started_at)? + soak)
    });
    times
        .try_fold(None, |latest, time| Some(latest.max(Some(time?))))?
        .filter(|time| Some(*time) < cx.timers.first_seen)
}
