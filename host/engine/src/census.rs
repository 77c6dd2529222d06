//! Counts rollouts and clusters by their stored state, and plugins' failures. No decision rests on any of it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use tranche_api::{
    Name, Time,
    cgu::ClusterGroupUpgradeStatus as Status,
    condition::{self, Truth},
};
use tranche_core::{
    hook::{Failure, Outcome, Point, Progress},
    operator,
    rollout::{PROGRESSING, SUCCEEDED},
};

use crate::Engine;

/// The hub's rollouts at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Census {
    /// The rollouts that have not started.
    pub pending: u32,
    /// Those that have started and are enabled.
    pub running: u32,
    /// Those that have started and are not enabled.
    pub paused: u32,
    /// Those that succeeded.
    pub succeeded: u32,
    /// Those that ended in any other way.
    pub failed: u32,
    /// The enabled, unfinished rollouts that are held, by the reason of the condition that says why.
    pub waiting: BTreeMap<Name, u32>,
    /// The longest that an enabled, unfinished rollout has been seen with the same status, unless a blocker or a gate
    /// holds it on purpose.
    pub stalled: TimeDelta,
    /// When the latest of the failed ones ended. A cancel is no failure to be told of.
    pub last_failure: Option<Time>,
    /// The planned clusters of unfinished rollouts.
    pub clusters: Clusters,
}

/// Planned clusters, by state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the count of that name in `Progress`")]
pub struct Clusters {
    /// Those that have not started.
    pub waiting: u32,
    pub in_flight: u32,
    pub complete: u32,
    pub timed_out: u32,
    pub failed: u32,
}

/// The calls of one plugin at one point that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Failures {
    /// All of them.
    pub all: u64,
    /// Those in which it tried what it is not granted.
    pub denied: u64,
}

impl Engine {
    /// Counts the rollouts, in a time that does not grow with their size.
    pub fn census(&self, now: Time) -> Census {
        let mut census = Census::default();
        for rollout in self.rollouts.values().filter(|rollout| rollout.cgu.metadata.deletion_timestamp.is_none()) {
            let (progress, is_enabled) = (&rollout.hooks.progress, rollout.cgu.spec.enable);
            *match progress.outcome {
                Some(Outcome::Complete) => &mut census.succeeded,
                Some(_) => &mut census.failed,
                None if !progress.started => &mut census.pending,
                None if is_enabled => &mut census.running,
                None => &mut census.paused,
            } += 1;
            if let Some(outcome) = progress.outcome {
                let verdict = condition::find(&rollout.cgu.status.conditions, SUCCEEDED);
                let failed_at = verdict.filter(|_| !matches!(outcome, Outcome::Complete | Outcome::Cancelled));
                census.last_failure = census.last_failure.max(failed_at.map(|verdict| verdict.last_transition_time));
                continue;
            }
            census.clusters.add(progress);
            if is_enabled {
                let reason = held_by(&rollout.cgu.status);
                if reason.is_none_or(|reason| !["IncompleteBlockingCR", "WaitingForGate"].contains(&reason.as_str())) {
                    census.stalled = census.stalled.max(rollout.marks.unchanged_for(now));
                }
                if let Some(reason) = reason {
                    *census.waiting.entry(reason.clone()).or_default() += 1;
                }
            }
        }
        census
    }

    /// The calls that have failed since this was last asked, by plugin and point.
    pub fn take_failures(&mut self) -> BTreeMap<(Name, Point), Failures> {
        std::mem::take(&mut self.failures)
    }

    pub(crate) fn count_failure(&mut self, plugin: &Name, point: Point, failure: &Failure) {
        let failures = self.failures.entry((plugin.clone(), point)).or_default();
        failures.all += 1;
        failures.denied += u64::from(matches!(failure, Failure::Denied(_)));
    }
}

impl Clusters {
    fn add(&mut self, progress: &Progress) {
        let Progress { planned, in_flight, complete, timed_out, failed, .. } = progress;
        self.waiting += planned.saturating_sub(in_flight + complete + timed_out + failed);
        self.in_flight += in_flight;
        self.complete += complete;
        self.timed_out += timed_out;
        self.failed += failed;
    }
}

/// The reason of the condition that says why a rollout is refused or waits.
fn held_by(status: &Status) -> Option<&Name> {
    let progressing = condition::find(&status.conditions, PROGRESSING);
    let held = progressing.filter(|it| it.status == Truth::False || !status.tranche.waiting.is_empty());
    operator::refusal(&status.conditions).or(held).map(|condition| &condition.reason)
}
