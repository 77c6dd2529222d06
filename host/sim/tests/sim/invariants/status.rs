//! Reads a stored rollout.

use chrono::TimeDelta;
use tranche_api::{
    Name, Time,
    cgu::Cgu,
    condition::{self, Truth},
};
use tranche_sim::world::Setup;

/// How long an engine that meets no fault may take to store its next move.
pub const PROMPT: TimeDelta = TimeDelta::seconds(2);

pub fn succeeded(cgu: &Cgu) -> Option<Truth> {
    condition::find(&cgu.status.conditions, "Succeeded").map(|condition| condition.status)
}

pub fn result<'c>(cgu: &'c Cgu, cluster: &str) -> Option<&'c str> {
    cgu.status.clusters.iter().find(|result| result.name == cluster).map(|result| result.state.as_str())
}

pub fn is_in_progress(cgu: &Cgu, cluster: &str) -> bool {
    let progress = cgu.status.status.as_ref().and_then(|it| it.current_batch_remediation_progress.get(cluster));
    progress.is_some_and(|progress| progress.state == "InProgress")
}

pub fn planned(cgu: &Cgu) -> impl Iterator<Item = &Name> + Clone {
    cgu.status.remediation_plan.iter().flatten()
}

pub fn in_progress(cgu: &Cgu) -> impl Iterator<Item = &Name> {
    planned(cgu).filter(|cluster| is_in_progress(cgu, cluster))
}

/// The planned clusters that have neither started nor ended.
pub fn pending(cgu: &Cgu) -> impl Iterator<Item = &Name> {
    planned(cgu).filter(|cluster| !is_in_progress(cgu, cluster) && result(cgu, cluster).is_none())
}

/// Whether its other clusters wait for the canaries to run an edited policy.
pub fn is_rerunning(cgu: &Cgu) -> bool {
    cgu.status.tranche.clock.canaries_rerun_at.is_some()
}

/// The clusters in progress that are withdrawn meanwhile.
pub fn suspended(cgu: &Cgu) -> impl Iterator<Item = &Name> {
    in_progress(cgu).filter(|cluster| is_rerunning(cgu) && !cgu.spec.remediation_strategy.canaries.contains(cluster))
}

/// The other clusters in progress.
pub fn at_work(cgu: &Cgu) -> impl Iterator<Item = &Name> {
    in_progress(cgu).filter(|cluster| suspended(cgu).all(|other| other != *cluster))
}

/// How many turns a cluster has had in this attempt before its present one.
pub fn turn(cgu: &Cgu, cluster: &str) -> u32 {
    cgu.status.tranche.earlier_turns.get(cluster).copied().unwrap_or(0)
}

pub fn started_at(cgu: &Cgu) -> Option<TimeDelta> {
    cgu.status.status.as_ref()?.started_at.map(since_start)
}

/// The clusters that have yet to get their closing actions.
pub fn closing(cgu: &Cgu) -> impl Iterator<Item = &Name> {
    cgu.status.tranche.actions.iter().filter(|group| group.stage == "Closing").flat_map(|group| &group.clusters)
}

pub fn is_in_last_batch(cgu: &Cgu) -> bool {
    current_batch(cgu) == cgu.status.remediation_plan.len().max(1)
}

/// The open batch, counted from 1; 0 if there is none.
pub fn current_batch(cgu: &Cgu) -> usize {
    cgu.status.status.as_ref().map_or(0, |progress| usize::try_from(progress.current_batch).unwrap())
}

pub fn has_started(cgu: &Cgu) -> bool {
    cgu.status.tranche.start.is_some()
}

/// Whether it has neither ended nor been deleted.
pub fn is_running(cgu: &Cgu) -> bool {
    succeeded(cgu).is_none() && cgu.metadata.deletion_timestamp.is_none()
}

/// Whether it has ended and cleaned up.
pub fn is_done(cgu: &Cgu) -> bool {
    cgu.status.status.as_ref().is_some_and(|progress| progress.completed_at.is_some())
}

/// How many attempts came before this one.
pub fn attempt(cgu: &Cgu) -> u32 {
    cgu.status.tranche.attempts.last().map_or(0, |attempt| attempt.number)
}

pub fn not_after(cgu: &Cgu) -> Option<TimeDelta> {
    cgu.spec.remediation_strategy.not_after.map(since_start)
}

/// A time as the time since zero.
pub fn since_start(time: Time) -> TimeDelta {
    static ZERO: std::sync::LazyLock<Time> = std::sync::LazyLock::new(|| Setup::default().zero);
    time - *ZERO
}
