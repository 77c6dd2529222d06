//! Runs a rollout that did not succeed again, on the clusters that did not complete.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{
    Name,
    cgu::{Attempt, Cgu},
    condition::Truth,
    labels,
};

use super::{
    contents,
    context::Context,
    downgrades::Releases,
    edits,
    progress::relapses::{self, Relapses},
    state::{
        State,
        cluster::SiteStatus,
        conditions::{PROGRESSING, SELECTED, SUCCEEDED, VALIDATED},
        phase::PhaseChange,
    },
    status::sites::{self, Site},
    steps::Steps,
};
use crate::text::clip;

/// How many earlier attempts are kept, and how many failures of each.
const ATTEMPTS: usize = 5;
const FAILURES: usize = 10;

/// Why a step of a plan is not retried.
pub const NO_RETRY: &str = "A step of an ImageBasedGroupUpgrade cannot be retried, since its plan has moved on: make \
                            a new ImageBasedGroupUpgrade for the clusters that failed";

/// Whether a rollout is a step of an image-based upgrade. A retry would put its works beside those of later steps.
pub fn is_plan_step(cgu: &Cgu) -> bool {
    cgu.metadata.labels.contains_key(labels::IBGU) && cgu.metadata.owner().is_some()
}

/// Begins a new attempt of a finished rollout if `spec.retry` has been raised or a request asks, and returns whether it did.
pub fn begin_if_asked(cx: &mut Context) -> bool {
    let spec = &cx.cgu.spec;
    let is_finished = cx.stored.phase.is_finished() && cx.state.phase.is_finished();
    // A `spec.cancel` that still stands would end the retry as it began, so the retry waits for it to be cleared.
    let request = cx.steering.retry();
    let is_asked = (spec.retry > cx.state.retry || request.is_some()) && !spec.cancel && cx.cgu.unreadable.is_none();
    // TALM 4.11 gives no such condition, and so its rollouts get no retry.
    let failure = cx.state.conditions.find(SUCCEEDED).filter(|succeeded| succeeded.status != Truth::True);
    let Some(failure) = failure.filter(|_| is_finished && is_asked) else { return false };
    if is_plan_step(cx.cgu) {
        cx.state.warn(NO_RETRY.into());
        return false;
    }
    let sites = sites::list(cx.state, None);
    let failed = sites.iter().filter(|site| matches!(site.status, SiteStatus::TimedOut | SiteStatus::Failed));
    let failures = failed.map(describe_failure);
    let attempt = Attempt {
        number: cx.state.attempt(),
        started_at: cx.state.started_at,
        completed_at: cx.state.completed_at,
        reason: failure.reason.clone(),
        message: clip(failure.message.clone(), 512),
        counts: sites::counts(cx.state),
        failures: failures.take(FAILURES).collect(),
    };
    // An attempt that never started changed nothing, so the next has the same to do.
    if cx.state.started_at.is_some() {
        let takes_relapsed = request.map_or(spec.retry_relapsed, |request| request.spec.relapsed);
        let relapsed = if takes_relapsed { relapsed_since_the_end(cx) } else { HashSet::new() };
        let clusters = &cx.state.clusters;
        let is_unfinished =
            |name: &Name| !(clusters.is_complete(name) || clusters.is_dropped(name)) || relapsed.contains(name);
        let unfinished = sites.into_iter().map(|site| site.name).filter(is_unfinished);
        cx.state.retry_selection = Some(unfinished.chain(edits::added_clusters(cx)).collect());
    }
    let state = &mut *cx.state;
    let again: HashSet<&Name> = state.retry_selection.iter().flatten().collect();
    state.clusters = state.clusters.results_of(|cluster| !again.contains(cluster));
    *state = State { jobs: state.jobs.for_retry(spec.pre_caching), retry: spec.retry, ..state.without_plan() };
    state.approvals.clear();
    state.released.retain(|key, _| !key.starts_with(super::state::PLUGIN_RELEASE));
    state.attempts.push(attempt);
    state.attempts.drain(..state.attempts.len().saturating_sub(ATTEMPTS));
    state.change_phase(PhaseChange::Retry);
    state.conditions.0.retain(|condition| [SELECTED, VALIDATED].contains(&condition.type_.as_str()));
    let message = "Retrying the clusters that did not complete";
    state.conditions.set(PROGRESSING, false, ("NotStarted", message.into()), cx.now);
    true
}

/// An entry of an attempt's `failures`, which [`earlier_failure`] reads.
fn describe_failure(site: &Site) -> String {
    clip(format!("{} ({}): {}", site.name, site.status.name(), site.reason_and_violation()), 256)
}

/// How a cluster failed in an earlier attempt, and why, if the attempt has kept that.
pub fn earlier_failure<'a>(attempt: &'a Attempt, cluster: &str) -> Option<(SiteStatus, &'a str)> {
    let own = attempt.failures.iter().find_map(|it| it.strip_prefix(cluster)?.strip_prefix(" ("));
    let (status, reason) = own?.split_once("): ")?;
    Some((status.parse().ok()?, reason))
}

/// The completed clusters that no longer hold the policies. Every listed policy counts, also one that has been added
/// since.
fn relapsed_since_the_end(cx: &mut Context) -> HashSet<Name> {
    cx.state.checked = contents::bound_but_not_rolled_out(cx, &cx.state.clusters.ended().cloned().collect_vec());
    let (steps, releases) = (Steps::load(cx), Releases::of(cx));
    let Relapses { clusters, drifted, .. } = relapses::find(cx, &steps);
    clusters.into_iter().chain(drifted).filter(|cluster| !releases.is_past(cluster)).collect()
}
