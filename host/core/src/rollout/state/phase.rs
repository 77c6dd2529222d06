//! The state machine of a rollout. `docs/architecture.md` has its diagram.

use crate::hook::Outcome;

/// The part of its life that a rollout is in.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, strum::EnumCount, strum::IntoStaticStr)]
pub enum Phase {
    /// It has not started. Every edit applies, and its clock has not begun.
    #[default]
    Pending,
    /// Its plan is fixed, and its clusters take their turns.
    Progressing,
    /// It has its outcome, and is running closing actions and removing its objects.
    Finalizing(Outcome),
    /// Nothing is left to do.
    Finished(Outcome),
}

/// What moves a rollout to another phase.
#[derive(Clone, Copy, Debug, strum::EnumCount, strum::IntoStaticStr)]
pub enum PhaseChange {
    Start,
    End(Outcome),
    Finish,
    Retry,
}

impl Phase {
    /// The phase after a change; `None` if that cannot happen in this one.
    pub fn next(self, change: PhaseChange) -> Option<Phase> {
        match (self, change) {
            (Phase::Pending, PhaseChange::Start) => Some(Phase::Progressing),
            (Phase::Pending | Phase::Progressing, PhaseChange::End(outcome)) => Some(Phase::Finalizing(outcome)),
            (Phase::Finalizing(outcome), PhaseChange::Finish) => Some(Phase::Finished(outcome)),
            (Phase::Finished(outcome), PhaseChange::Retry) if outcome != Outcome::Complete => Some(Phase::Pending),
            _ => None,
        }
    }

    pub fn outcome(self) -> Option<Outcome> {
        match self {
            Phase::Pending | Phase::Progressing => None,
            Phase::Finalizing(outcome) | Phase::Finished(outcome) => Some(outcome),
        }
    }

    pub fn has_ended(self) -> bool {
        self.outcome().is_some()
    }

    pub fn is_finished(self) -> bool {
        matches!(self, Phase::Finished(_))
    }
}
