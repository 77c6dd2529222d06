//! Checks, before a rollout succeeds, that the clusters which completed still hold its policies.
//!
//! Their proof stands while they are offline, and across our own switch back to `inform`. After a restart that switch
//! cannot be told from an edit, so each result stores digests of the text that it was about.

use tranche_api::Name;

use super::proof;
use crate::{
    compliance::{CONFIRMATION, Compliance},
    hook::Outcome,
    hub::Topic,
    rollout::{
        context::Context,
        downgrades::Releases,
        results::present_text,
        state::cluster::{EndRecord, ProvenText},
        steps::Steps,
        timers::Timer,
    },
};

/// Stands for a text that no policies have. It is stored, so it cannot change.
const VOID: ProvenText = ProvenText { roots: 0, rendered: u32::MAX };

/// What has become of the completed clusters.
#[derive(Default)]
pub struct Relapses {
    /// Those that keep the rollout from succeeding: they are non-compliant, or have not answered an edit.
    pub clusters: Vec<Name>,
    /// Whether one of them is non-compliant and outside the plan, so that this attempt will never enforce it.
    pub is_final: bool,
    /// Those that have become non-compliant though the rollout never touched them. They do not stand in its way.
    pub drifted: Vec<Name>,
    /// Whether some cluster's answer has yet to stand for long enough.
    pub is_confirming: bool,
}

/// Voids the proof of a completed cluster that was non-compliant when a taint took its child away, as one that the
/// change has broken may be. The hub shows nothing of that afterwards.
pub fn void_failed_proofs(cx: &mut Context) {
    for (cluster, policy) in &cx.hub.tainted_while_failing {
        if cx.state.plan().has(cluster)
            && cx.state.clusters.is_complete(cluster)
            && cx.state.listed_policies().any(|listed| listed == policy)
        {
            cx.state.clusters.amend(cluster, |record| record.text = Some(VOID));
        }
    }
}

pub fn find(cx: &mut Context, steps: &Steps) -> Relapses {
    let (mut relapses, clusters) = (Relapses::default(), cx.state.clusters.clone());
    let releases = Releases::of(cx);
    for (cluster, record) in clusters.results().filter(|(_, record)| record.outcome == Outcome::Complete) {
        let is_planned = cx.state.plan().has(cluster);
        // One that completed earlier and has gone on to a higher release is past these policies.
        let has_moved_on = !is_planned && !cx.state.attempts.is_empty() && releases.is_past(cluster);
        if has_moved_on || cx.hub.fleet.get(cluster).is_none() {
            continue;
        }
        for (index, policy) in steps.policies() {
            let overridden = steps.overridden_templates(cluster, index);
            let compliance = proof::prove(cx, policy, cluster, &overridden);
            if matches!(compliance, Compliance::ProvenFrom(_)) || may_be_bound_again(cx, cluster, record, compliance) {
                relapses.is_confirming = true;
            } else if !still_holds(cx, cluster, record, compliance) {
                relapses.clusters.push(cluster.clone());
                relapses.is_final |= compliance == Compliance::NonCompliant && !is_planned;
                cx.output.topics.extend((!is_planned).then(|| Topic::Site(cluster.clone())));
                break;
            } else if compliance == Compliance::NonCompliant {
                relapses.drifted.push(cluster.clone());
            }
        }
    }
    relapses
}

/// A cluster that has just lost a taint looks unbound until its children are back. That matters after an edit.
fn may_be_bound_again(cx: &mut Context, cluster: &Name, record: &EndRecord, compliance: Compliance) -> bool {
    let changed_at = cx.hub.changed_at.get(cluster);
    matches!(compliance, Compliance::Unbound | Compliance::NoChild)
        && record.text.is_some_and(|text| text.roots != present_text(cx, cluster).roots)
        && changed_at.is_some_and(|time| !cx.poll(Timer::SettleLimit(*time, cx.input.timing)))
}

fn still_holds(cx: &Context, cluster: &Name, record: &EndRecord, compliance: Compliance) -> bool {
    // A result that has no digests stands.
    let is_unedited = || record.text.is_none_or(|text| text == present_text(cx, cluster));
    match compliance {
        // It has been unbound since, as `afterCompletion` may do. Our own binding can keep it in the root's list.
        Compliance::Proven | Compliance::Unbound | Compliance::NoChild => true,
        Compliance::ProvenFrom(_) => false,
        Compliance::Unproven => is_unedited(),
        // A view was its proof, which takes longer than this after an edit.
        Compliance::Stale(edited_at) => {
            record.ran.is_some_and(|(_, completed_at)| edited_at + CONFIRMATION / 2 <= completed_at) && is_unedited()
        }
        Compliance::Tainted => record.text.is_none_or(|text| text.roots == present_text(cx, cluster).roots),
        // Drift on a cluster that the rollout never touched is not its business.
        Compliance::NonCompliant => record.ran.is_none() && !cx.state.plan().has(cluster) && is_unedited(),
    }
}
