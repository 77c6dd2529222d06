//! The state machine of one cluster in one attempt of a rollout. `docs/architecture.md` has its diagram.
//!
//! [`ClusterState::next`] has every transition. The actions that plugins owe a cluster run beside it, in `hooks`.

use std::sync::Arc;

use tranche_api::{Name, Time};

use super::causes::Observation;
use crate::{hook::Outcome, text::start_stamp};

/// Where a selected cluster is.
#[derive(Clone, Debug, Default, PartialEq, strum::EnumCount, strum::IntoStaticStr)]
pub enum ClusterState {
    /// Its turn has not come, or a gate holds it.
    #[default]
    Pending,
    /// It gets no turn.
    Skipped(Skip),
    /// It is admitted, and takes a slot. It is enforced only once the hub has stored that.
    InFlight(Position),
    /// Its deadline fell while it was at a step. Withdrawal does not stop an upgrade, so it may yet complete by itself.
    /// The time is when its soak for that began.
    TimedOut(Arc<EndRecord>, Option<Time>),
    /// It has shown that it holds every step.
    Completed(Arc<EndRecord>),
    /// It has ended in any other way, and no later news of it changes that.
    Failed(Arc<EndRecord>),
}

/// What happens to a cluster.
#[derive(Clone, Debug, strum::EnumCount, strum::IntoStaticStr)]
pub enum Transition {
    Skip(Skip),
    /// It gets a slot at this time.
    Admit(Time),
    /// The hub has not stored its admission, so that is decided again.
    Revoke,
    /// It moves among the steps, or its soak begins or is broken off.
    Advance(Position),
    Complete {
        at: Time,
        text: Option<ProvenText>,
    },
    TimeOut {
        at: Time,
        policy: Option<Name>,
        work: Option<UnfinishedWork>,
    },
    /// The reason must not be empty: that is how the status tells this from [`Transition::TimeOut`].
    Fail {
        at: Time,
        outcome: Outcome,
        reason: String,
        work: Option<UnfinishedWork>,
    },
    /// It has been compliant since this time, or is not.
    Soak(Option<Time>),
    /// A completion gate refuses it, in these words. Its deadline stays the cause.
    RefuseRecovery(String),
    /// It gets another turn in this attempt, and its result is dropped.
    Requeue,
    /// Its closing actions did not go through.
    FailClosing {
        reason: String,
        work: Option<UnfinishedWork>,
    },
}

impl ClusterState {
    /// The state after a transition; `None` if that cannot happen in this one.
    pub fn next(&self, transition: Transition) -> Option<ClusterState> {
        use ClusterState::*;
        Some(match (self, transition) {
            (Pending | Skipped(_), Transition::Skip(skip)) => Skipped(skip),
            (Pending, Transition::Admit(since)) => InFlight(Position { since, ..Position::default() }),
            (InFlight(_), Transition::Revoke) => Pending,
            (InFlight(_), Transition::Advance(position)) => InFlight(position),
            (Skipped(_) | InFlight(_) | TimedOut(..), Transition::Complete { at, text }) => {
                Completed(EndRecord { text, ..self.ending(at, Outcome::Complete) }.into())
            }
            (InFlight(_), Transition::TimeOut { at, policy, work }) => {
                TimedOut(EndRecord { policy, work, ..self.ending(at, Outcome::TimedOut) }.into(), None)
            }
            (Pending | Skipped(_) | InFlight(_), Transition::Fail { at, outcome, reason, work }) => {
                Failed(EndRecord { reason, work, ..self.ending(at, outcome) }.into())
            }
            (TimedOut(record, _), Transition::Soak(since)) => TimedOut(record.clone(), since),
            (TimedOut(record, _), Transition::RefuseRecovery(reason)) => {
                Failed(EndRecord { reason, ..EndRecord::clone(record) }.into())
            }
            (Completed(record), Transition::FailClosing { reason, work }) => {
                Failed(EndRecord { reason, work, ran: record.ran, ..EndRecord::new(Outcome::Failed) }.into())
            }
            (Completed(_) | Failed(_), Transition::Requeue) => Pending,
            _ => return None,
        })
    }

    /// What is recorded of a cluster that ends in this state.
    fn ending(&self, at: Time, outcome: Outcome) -> EndRecord {
        EndRecord {
            ran: self.started_at().map(|since| (since, start_stamp(at).max(since))),
            // A refusal says the same as an outcome.
            skip: self.skip().filter(|skip| skip.status != SiteStatus::Refused).cloned(),
            ..EndRecord::new(outcome)
        }
    }

    pub fn position(&self) -> Option<Position> {
        if let ClusterState::InFlight(position) = self { Some(*position) } else { None }
    }

    /// When it was admitted, if that is known.
    pub fn started_at(&self) -> Option<Time> {
        self.position().map(|position| position.since).or_else(|| Some(self.record()?.ran?.0))
    }

    /// How it ended, if it has.
    pub fn record(&self) -> Option<&EndRecord> {
        match self {
            ClusterState::TimedOut(record, _) | ClusterState::Completed(record) | ClusterState::Failed(record) => {
                Some(record)
            }
            ClusterState::Pending | ClusterState::Skipped(_) | ClusterState::InFlight(_) => None,
        }
    }

    /// The same, to change its details. The outcome must stay, and so must whether there is a reason.
    pub fn record_mut(&mut self) -> Option<&mut EndRecord> {
        match self {
            ClusterState::TimedOut(record, _) | ClusterState::Completed(record) | ClusterState::Failed(record) => {
                Some(Arc::make_mut(record))
            }
            ClusterState::Pending | ClusterState::Skipped(_) | ClusterState::InFlight(_) => None,
        }
    }

    pub fn outcome(&self) -> Option<Outcome> {
        self.record().map(|record| record.outcome)
    }

    /// Why it got no turn, whether or not it has an outcome as well.
    pub fn skip(&self) -> Option<&Skip> {
        if let ClusterState::Skipped(skip) = self { Some(skip) } else { self.record()?.skip.as_ref() }
    }
}

/// Where a cluster in flight is in the steps.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Position {
    /// When it was admitted.
    pub since: Time,
    /// The policy or template that it is at; past the last once it is through them all.
    pub step: usize,
    pub soaking_since: Option<Time>,
}

/// Why a cluster gets no turn. TALM's outcomes have no words for this.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Skip {
    pub status: SiteStatus,
    /// Empty if the status says it all.
    pub reason: Name,
}

/// How a cluster ended.
#[derive(Clone, Debug, PartialEq)]
pub struct EndRecord {
    pub outcome: Outcome,
    /// The policy that it had not got past.
    pub policy: Option<Name>,
    /// The ManifestWork that it had not got past.
    pub work: Option<UnfinishedWork>,
    /// Why, if the outcome and the policy do not say.
    pub reason: String,
    /// When it started and ended, if that is known.
    pub ran: Option<(Time, Time)>,
    /// The text that it completed on, if that is known.
    pub text: Option<ProvenText>,
    /// Why it never had a turn.
    pub skip: Option<Skip>,
    /// What the hub showed of it as it ended, if it had started and did not complete.
    pub cause: Option<Observation>,
}

impl EndRecord {
    pub fn new(outcome: Outcome) -> EndRecord {
        EndRecord {
            outcome,
            policy: None,
            work: None,
            reason: String::new(),
            ran: None,
            text: None,
            skip: None,
            cause: None,
        }
    }

    /// The policy or template that it had not got past.
    pub fn step(&self) -> Option<&Name> {
        self.policy.as_ref().or(self.work.as_ref().map(|work| &work.name))
    }
}

/// Digests of the text of a rollout's policies.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ProvenText {
    /// Of the roots, and so the same for every cluster.
    pub roots: u32,
    /// Of one cluster's children, where hub templates make them its own.
    pub rendered: u32,
}

/// The ManifestWork that a cluster had not got past.
#[derive(Clone, Debug, PartialEq)]
pub struct UnfinishedWork {
    /// Its template's name.
    pub name: Name,
    /// The state of its manifests, as JSON, which is cheap to copy and to measure; empty if it is not known.
    pub status: Name,
}

/// What users are told of a selected cluster. All but the first two are results.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    serde::Serialize,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
pub enum SiteStatus {
    /// Its turn has not come, or a gate holds it.
    Waiting,
    /// It has started and not ended.
    InFlight,
    /// It finished.
    Complete,
    /// It complied with every policy that binds it before the start.
    AlreadyCompliant,
    /// No listed policy binds it.
    NotBound,
    /// A deadline fell while it was in flight.
    TimedOut,
    /// An action or a gate failed it, or the rollout was ended while it was in flight.
    Failed,
    /// A gate would not let it start.
    Refused,
    /// Its ManagedCluster is gone.
    Removed,
    /// It was left out, or the rollout or its batch ended first.
    NeverStarted,
    /// An operator has skipped it. A retry takes it up.
    Skipped,
    /// It was taken out of the spec after the start, or a plugin's selector dropped it. The rollout can succeed without it.
    Deselected,
}

impl SiteStatus {
    /// The name by which the status and users know it.
    pub fn name(self) -> &'static str {
        self.into()
    }
}
