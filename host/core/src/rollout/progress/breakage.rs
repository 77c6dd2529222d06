//! Notices the clusters that completed, and have since become non-compliant or unavailable.

use itertools::Itertools;
use tranche_api::Name;

use crate::{
    compliance::Compliance,
    hub::Topic,
    rollout::{context::Context, downgrades::Releases, reason::Wait, results::present_text, steps::Steps},
    text::stamp,
};

/// How many of them the status keeps. After a restart, the time of any other begins anew.
const KEPT: usize = 200;

pub fn run(cx: &mut Context, steps: &Steps) {
    let (clusters, canaries) = (cx.stored.clusters.clone(), cx.state.canaries().to_vec());
    let mut broken = cx.timers.broken.take().unwrap_or_else(|| cx.state.broken.clone());
    let unplanned = canaries.iter().filter(|name| !cx.state.plan().has(name));
    cx.output.topics.extend(unplanned.cloned().map(Topic::Site));

    let releases = Releases::of(cx);
    let dirty = cx.dirty.only().map_or_else(|| clusters.ended().collect_vec(), |dirty| dirty.iter().collect());
    // The next batch can follow a canary at once. Any other cluster is dirty until its result is stored.
    let stored = dirty.into_iter().filter(|name| cx.state.plan().has(name) && clusters.is_complete(name));
    for cluster in stored.chain(&canaries) {
        if is_broken(cx, steps, &releases, cluster) {
            broken.entry(cluster.clone()).or_insert(stamp(cx.now));
        } else if !broken.is_empty() {
            broken.remove(cluster);
        }
    }
    broken.retain(|name, _| {
        cx.state.clusters.is_complete(name) && (cx.state.plan().has(name) || canaries.contains(name))
    });

    let earliest = broken.iter().k_smallest_by_key(KEPT, |(name, since)| (*since, *name));
    cx.state.broken = earliest.map(|(name, since)| (name.clone(), *since)).collect();
    cx.waits.extend((!broken.is_empty()).then(|| Wait::Broken(broken.keys().cloned().collect())));
    cx.timers.broken = Some(broken);
}

fn is_broken(cx: &Context, steps: &Steps, releases: &Releases, cluster: &Name) -> bool {
    // TALM records no times, but plans only the clusters that it upgrades.
    let record = cx
        .state
        .clusters
        .record(cluster)
        .filter(|it| cx.state.clusters.is_complete(cluster) && (it.ran.is_some() || cx.state.plan().has(cluster)));
    let (Some(record), Some(managed)) = (record, cx.hub.fleet.get(cluster)) else { return false };
    let fails = steps.policies().any(|(index, policy)| {
        let is_failing =
            |excused: &[usize]| policy.compliance_without(cluster, cx.now, excused) == Compliance::NonCompliant;
        is_failing(&[]) && is_failing(&steps.overridden_templates(cluster, index))
    });
    // Neither an edit of a policy nor an upgrade to a later release is a breakage.
    managed.is_down
        || (fails && record.text.is_none_or(|text| text == present_text(cx, cluster)) && !releases.is_past(cluster))
}
