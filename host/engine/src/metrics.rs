//! What the engine counts and times for its driver's metrics. No decision depends on any of it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use tranche_api::{
    Name, Time,
    cgu::{Cgu, ClusterGroupUpgradeStatus as Status},
    condition::{self, Truth},
};
use tranche_core::{
    hook::{Outcome, Progress},
    operator,
    rollout::{HoldReason, PROGRESSING, SUCCEEDED},
};

/// The hub's rollouts at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RolloutCounts {
    /// The rollouts that have not started.
    pub pending: u32,
    /// Those that have started and are not paused.
    pub running: u32,
    /// Those that have started and are paused.
    pub paused: u32,
    /// Those that succeeded.
    pub succeeded: u32,
    /// Those that ended in any other way.
    pub failed: u32,
    /// The enabled, unfinished rollouts that are held, by the reason of the condition that says why.
    pub waiting: BTreeMap<Name, u32>,
    /// The longest that an enabled, unfinished rollout has been seen with the same status, unless it stands still on
    /// purpose.
    pub stalled: TimeDelta,
    /// When the latest of the failed ones ended. A cancel is no failure to be told of.
    pub last_failure: Option<Time>,
    /// The planned clusters of unfinished rollouts.
    pub clusters: ClusterCounts,
}

/// Planned clusters, by state.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[allow(missing_docs, reason = "each is the count of that name in `Progress`")]
pub struct ClusterCounts {
    /// Those that have not started.
    pub waiting: u32,
    pub in_flight: u32,
    pub complete: u32,
    pub timed_out: u32,
    pub failed: u32,
}

/// The calls of one plugin at one point that failed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CallFailures {
    /// All of them.
    pub all: u64,
    /// Those in which it tried what it is not granted.
    pub denied: u64,
}

impl RolloutCounts {
    /// Counts a rollout by its stored state.
    pub(crate) fn add(&mut self, cgu: &Cgu, progress: &Progress, unchanged_for: TimeDelta) {
        *match progress.outcome {
            Some(Outcome::Complete) => &mut self.succeeded,
            Some(_) => &mut self.failed,
            None if !progress.started => &mut self.pending,
            None if !progress.paused => &mut self.running,
            None => &mut self.paused,
        } += 1;
        if let Some(outcome) = progress.outcome {
            let verdict = condition::find(&cgu.status.conditions, SUCCEEDED);
            let failure = verdict.filter(|_| !matches!(outcome, Outcome::Complete | Outcome::Cancelled));
            self.last_failure = self.last_failure.max(failure.map(|verdict| verdict.last_transition_time));
            return;
        }
        self.clusters.add(progress);
        if !progress.paused {
            let reason = held_by(&cgu.status);
            if reason.is_none_or(|reason| !is_on_purpose(reason)) {
                self.stalled = self.stalled.max(unchanged_for);
            }
            if let Some(reason) = reason {
                *self.waiting.entry(reason.clone()).or_default() += 1;
            }
        }
    }
}

impl ClusterCounts {
    fn add(&mut self, progress: &Progress) {
        let Progress { planned, in_flight, complete, timed_out, failed, .. } = progress;
        self.waiting += planned.saturating_sub(in_flight + complete + timed_out + failed);
        self.in_flight += in_flight;
        self.complete += complete;
        self.timed_out += timed_out;
        self.failed += failed;
    }
}

/// Whether a rollout with this reason is meant to stand still.
fn is_on_purpose(reason: &str) -> bool {
    ["IncompleteBlockingCR", "WaitingForGate", "WaitingForOtherRollout", "WaitingForWindow"].contains(&reason)
        || reason.parse::<HoldReason>().is_ok()
}

/// The reason of the condition that says why a rollout is refused or waits.
fn held_by(status: &Status) -> Option<&Name> {
    let progressing = condition::find(&status.conditions, PROGRESSING);
    let held = progressing.filter(|it| it.status == Truth::False || !status.tranche.waiting.is_empty());
    operator::refusal(&status.conditions).or(held).map(|condition| &condition.reason)
}

/// What a write is the first answer to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Causes {
    /// When the engine got the watch event.
    pub event: Option<Time>,
    /// When a cluster's, the batch's or the rollout's deadline fell.
    pub deadline: Option<Time>,
}

/// When things happened to one rollout.
#[derive(Default)]
pub(crate) struct LatencyTracker {
    /// When the stored status or `enable` was last seen to change.
    pub changed_at: Option<Time>,
    /// What has happened that no write has answered yet.
    pub unanswered: Causes,
    /// The latest deadline to have passed.
    passed: Option<Time>,
}

impl LatencyTracker {
    pub fn unchanged_for(&self, now: Time) -> TimeDelta {
        self.changed_at.map_or(TimeDelta::zero(), |since| now - since)
    }

    /// Notes a reconcile, given the watch event behind it, the stored progress and the first deadline of a single
    /// cluster. If it asks for no write and waits for no plugin, whatever happened needed no answer.
    pub fn reconciled(
        &mut self,
        now: Time,
        event: Option<Time>,
        progress: &Progress,
        own_deadline: Option<Time>,
        has_work: bool,
    ) {
        self.changed_at.get_or_insert(now);
        self.unanswered.event = self.unanswered.event.or(event);
        let deadlines = [own_deadline, progress.batch_deadline.filter(|_| progress.in_flight > 0), progress.deadline];
        let passed = deadlines.into_iter().flatten().filter(|deadline| *deadline <= now).max();
        if passed > self.passed {
            (self.passed, self.unanswered.deadline) = (passed, passed);
        }
        if !has_work {
            self.unanswered = Causes::default();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn at(seconds: i64) -> Time {
        Time::UNIX_EPOCH + TimeDelta::seconds(seconds)
    }

    #[test]
    fn a_write_answers_the_earliest_event_since_the_last_reconcile_that_asked_for_nothing() {
        let mut latency = LatencyTracker::default();
        for (event, has_work) in [(Some(1), false), (Some(2), true), (None, true), (Some(3), true)] {
            latency.reconciled(at(3), event.map(at), &Progress::default(), None, has_work);
        }
        assert_eq!(latency.unanswered, Causes { event: Some(at(2)), deadline: None });
    }

    #[test]
    fn each_deadline_is_a_cause_once() {
        let progress =
            Progress { in_flight: 1, batch_deadline: Some(at(10)), deadline: Some(at(20)), ..Progress::default() };
        let mut latency = LatencyTracker::default();
        let causes = [4, 9, 11, 12, 20, 21].map(|now| {
            latency.reconciled(at(now), None, &progress, Some(at(5)), true);
            latency.unanswered.deadline.take()
        });
        assert_eq!(causes, [None, Some(at(5)), Some(at(10)), None, Some(at(20)), None]);
    }
}
