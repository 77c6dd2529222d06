//! The attempt of a rollout that an operator means.

use tranche_api::cgu::Cgu;

use crate::{
    hook::Outcome,
    rollout::{self, State},
    steering::{Requests, Steering},
};

/// The attempt that runs or is about to. Once a retry has been asked for, that is the next one, even if no controller
/// has begun it yet.
pub(super) struct CurrentAttempt<'a> {
    /// The number of the attempt that the status tells of.
    pub stored: u32,
    /// Whether that one has failed, and another has been asked for.
    pub is_retry_asked: bool,
    /// What the attempt that is meant has been told.
    pub steering: Steering<'a>,
}

/// Whether `spec.retry` has been raised since the stored attempt began.
pub(super) fn spec_asks_for_retry(cgu: &Cgu) -> bool {
    cgu.spec.retry > cgu.status.tranche.retry
}

impl<'a> CurrentAttempt<'a> {
    pub fn of(cgu: &'a Cgu, state: &State, requests: &'a Requests) -> CurrentAttempt<'a> {
        let stored = state.attempt();
        let has_failed = State::verdict_in(&cgu.status.conditions).is_some_and(|it| it != Outcome::Complete);
        let is_asked = spec_asks_for_retry(cgu) || Steering::of(cgu, stored, requests).retry().is_some();
        let is_retry_asked = has_failed && is_asked && !rollout::is_plan_step(cgu);
        let steering = Steering::of(cgu, stored.saturating_add(is_retry_asked.into()), requests);
        CurrentAttempt { stored, is_retry_asked, steering }
    }

    /// The number of the attempt that is meant.
    pub fn number(&self) -> u32 {
        self.stored.saturating_add(self.is_retry_asked.into())
    }
}
