//! The pass that moves clusters on by what the hub shows of them: through their steps, to completion, or out of the
//! rollout. It starts nobody, and times nobody out.

pub mod advance;
mod breakage;
mod catalogs;
mod proof;
pub mod recovery;
pub mod relapses;
mod works;

use itertools::Itertools;
use tranche_api::Name;

use self::advance::{Evaluation, Returns};
use super::{
    context::Context, downgrades::Releases, messages::CLUSTER_GONE, plugins::actions, results, state::hooks::HookStage,
    steps::Steps,
};
use crate::{compliance::Compliance, hook::Outcome};

pub fn run(cx: &mut Context, steps: &Steps, returns: &mut Returns) -> Evaluation {
    works::review(cx);
    let evaluation = advance::run(cx, steps, returns);
    advance::complete_applied(cx, steps, returns);
    recovery::run(cx, steps);
    actions::skip_if_unused(cx, HookStage::Closing(Outcome::Complete));
    breakage::run(cx, steps);
    evaluation
}

/// Ends the clusters that must not go on, whatever their policies say.
pub fn end_ineligible(cx: &mut Context, steps: &Steps) {
    // The queue of a sliding window is long, and each cluster in it is looked for when its turn comes.
    let present = match cx.state.is_in_window() || cx.state.is_rerunning_canaries() {
        true => cx.dirty.in_flight(cx.state).into_iter().map(|(name, _)| name).collect(),
        false => cx.dirty.in_batch(cx.state),
    };
    end_removed(cx, &present);
    refuse_downgrades(cx);
    refuse_unprepared(cx, steps);
    relapses::void_failed_proofs(cx);
}

/// Ends those of these clusters whose ManagedClusters are gone.
pub fn end_removed(cx: &mut Context, clusters: &[Name]) {
    for cluster in clusters {
        if cx.hub.fleet.get(cluster).is_none() && !cx.state.clusters.has_ended(cluster) {
            results::fail(cx, cluster, Outcome::Removed, CLUSTER_GONE);
        }
    }
}

/// Ends the clusters in flight that an edit, or an upgrade by other means, has put above what is asked for.
fn refuse_downgrades(cx: &mut Context) {
    let releases = Releases::of(cx);
    for (cluster, position) in &cx.dirty.in_flight(cx.state) {
        if let Some(downgrade) = releases.downgrade(cluster, position.step) {
            results::fail(cx, cluster, Outcome::Refused, downgrade.to_string());
        }
    }
}

/// Keeps a cluster that got no pre-caching or backup from starting if it proves non-compliant after all.
fn refuse_unprepared(cx: &mut Context, steps: &Steps) {
    const CAUSE: &str = "it proved non-compliant once pre-caching and the backup were over";
    let Some(unprepared) = cx.state.start.as_ref().map(|start| &start.unprepared) else { return };
    let unprepared = match cx.dirty.only() {
        Some(dirty) => dirty.iter().filter(|name| unprepared.contains(*name)).collect_vec(),
        None => unprepared.iter().sorted().collect(),
    };
    let fails = |name: &&Name| {
        cx.state.clusters.is_pending(name)
            && steps.policies().any(|(_, policy)| policy.compliance(name, cx.now) == Compliance::NonCompliant)
    };
    for cluster in unprepared.into_iter().filter(fails).cloned().collect_vec() {
        cx.state.never_starts(&cluster, CAUSE);
        results::fail(cx, &cluster, Outcome::Refused, CAUSE);
    }
}
