//! Pre-caching and backup: a Job that runs on every planned cluster before the rollout starts.
//!
//! The hub cannot reach a spoke. It makes and deletes things there with ManagedClusterActions, which are carried out
//! once and collected a minute later, and learns what came of them from ManagedClusterViews. So an action is wanted
//! until a view shows its effect. Planning moves the clusters through a job's stages, with the functions here, and
//! [`objects`] then keeps the views and actions. Those follow the stored stage of a cluster, never the draft's.

mod architecture;
pub mod cleanups;
mod cluster_job;
mod contention;
mod manifests;
pub mod objects;
pub mod queue;
pub mod settings;
mod spec;
pub mod stages;
pub mod turns;

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{Name, cgu::PrecachingSpec};

use self::settings::{is_on, needs_job};
use super::{
    context::Context,
    reason::{JobError, JobSummary, JobWait, Wait},
    state::{
        conditions::{PROGRESSING, SPEC_VALID},
        jobs::{JobKind, JobStage},
    },
    status::jobs::condition_type,
};

/// Pre-caches the planned clusters. Returns what the start must wait for.
pub fn pre_cache(cx: &mut Context, selected: &[Name], unproven: &HashSet<Name>) -> Option<Wait> {
    let (job, stored) = (JobKind::Precache, &cx.stored.jobs);
    let planned = cx.state.planned().take_while(|_| is_on(cx, job));
    let clusters = planned.filter(|name| needs_job(cx, job, name, unproven)).cloned().collect_vec();
    let is_switched_on_again = stored.spec.is_none() && stored.failures(job).any(|name| cx.state.plan().has(name));
    if clusters.is_empty() || is_switched_on_again {
        cx.state.jobs.spec = None;
        cx.state.conditions.remove(SPEC_VALID);
        stages::forget(cx, job);
        // Its failures are tried again once the hub has forgotten them.
        return (is_on(cx, job) && is_switched_on_again).then_some(Wait::Job(JobWait::UnderWay(job)));
    }
    // What one cluster has been sent, all get.
    let is_frozen = cx.state.jobs.precache.values().any(|stage| *stage > JobStage::Clearing);
    let spec = spec::work_out(cx, selected, &clusters, cx.state.jobs.spec.clone().filter(|_| is_frozen));
    let wait = match spec.and_then(|spec| check_hub(cx, job, &clusters).map(|()| spec)) {
        Ok(None) => return Some(Wait::Job(JobWait::Graph)),
        Ok(Some(spec)) => {
            cx.state.jobs.spec = Some(spec);
            let message = "Precaching spec is valid and consistent";
            cx.state.conditions.set(SPEC_VALID, true, ("PrecacheSpecIsWellFormed", message.into()), cx.now);
            let summary = stages::follow(cx, job, &clusters);
            queue::warn(cx, &clusters);
            match summary {
                JobSummary::UnderWay(_) => JobWait::UnderWay(job),
                // Until it is enabled, its user may yet change the clusters or do without.
                JobSummary::AllFailed if !cx.cgu.spec.enable => JobWait::AllFailed(job),
                _ => return None,
            }
        }
        Err(error) => {
            if !is_frozen {
                cx.state.jobs.spec = Some(PrecachingSpec::default());
                stages::forget(cx, job);
            }
            let wait = JobWait::Error(job, error);
            cx.state.conditions.set(SPEC_VALID, false, ("PrecacheSpecIncomplete", wait.to_string()), cx.now);
            wait
        }
    };
    // While pre-caching holds a rollout up, nothing else that it may wait for is looked at.
    if !cx.waits.contains(&Wait::Job(JobWait::Window)) {
        cx.state.conditions.remove(PROGRESSING);
    }
    Some(Wait::Job(wait))
}

/// Backs up the clusters that are to be started, which those `left_out` are not. None begins unless `is_due`, but those
/// that have are followed. Returns what the start must wait for.
pub fn back_up(
    cx: &mut Context,
    is_due: bool,
    left_out: impl Fn(&Context) -> HashSet<Name>,
    unproven: &HashSet<Name>,
) -> Option<Wait> {
    let job = JobKind::Backup;
    if !is_on(cx, job) {
        cx.state.jobs.backup_started_at = None;
        stages::forget(cx, job);
        return None;
    }
    let mut left_out = left_out(cx);
    left_out.extend(failed_at(cx, JobKind::Precache));
    // Without one of its canaries, the rollout ends as it starts.
    let may_begin = is_due && !cx.cgu.spec.remediation_strategy.canaries.iter().any(|it| left_out.contains(it));
    let is_wanted = |name: &&Name| {
        !left_out.contains(*name)
            && needs_job(cx, job, name, unproven)
            && (may_begin || cx.state.jobs.stage(job, name) > JobStage::Queued)
    };
    let clusters = cx.state.planned().filter(is_wanted).cloned().collect_vec();
    if clusters.is_empty() {
        stages::set(cx, job, cx.state.jobs.successes(job));
        cx.state.conditions.remove(condition_type(job));
        return None;
    }
    if let Err(error) = check_hub(cx, job, &clusters) {
        return Some(Wait::Job(JobWait::Error(job, error)));
    }
    match stages::follow(cx, job, &clusters) {
        JobSummary::Done { .. } => return None,
        JobSummary::UnderWay(_) => {}
        // TALM's suite requires that this goes on saying "in progress".
        JobSummary::AllFailed => cx.waits.push(Wait::Job(JobWait::AllFailed(job))),
    }
    Some(Wait::Job(JobWait::UnderWay(job)))
}

/// The planned clusters that must be left out, since a job failed on them.
pub fn failed_at(cx: &Context, job: JobKind) -> Vec<Name> {
    let has_failed = |name: &&Name| settings::keeps_failures(cx, job) && cx.state.jobs.stage(job, name).is_failure();
    cx.state.planned().filter(has_failed).cloned().collect()
}

/// Whether the hub has what it takes to start a job on those of the clusters that still lack it.
fn check_hub(cx: &Context, job: JobKind, clusters: &[Name]) -> Result<(), JobError> {
    match settings::unserved(cx) {
        _ if clusters.iter().all(|name| cx.state.jobs.stage(job, name) >= JobStage::Running) => Ok(()),
        Some(kind) => Err(JobError::Unserved(kind)),
        None if settings::image(cx, job).is_empty() => Err(JobError::NoImage(job)),
        None => Ok(()),
    }
}
