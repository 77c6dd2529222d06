//! What a deadline does when it falls: a cluster's own, its batch's, the rollout's, or `notAfter`.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, Time};

use super::{
    Turn,
    actions::CLOSE_GRACE,
    state::{Ended, Stage},
};
use crate::hook::Outcome;

impl Turn<'_> {
    /// Whether the clock has reached `deadline`. While it runs, the rollout is woken then.
    pub(super) fn is_past(&mut self, deadline: Option<Time>) -> bool {
        deadline.is_some_and(|deadline| match self.state.clock.stopped_at {
            Some(stopped_at) => deadline <= stopped_at,
            None => self.reached(deadline),
        })
    }

    /// The rollout's `notAfter`, once it has come. It is on the wall clock, which nothing stops.
    pub(super) fn past_not_after(&mut self) -> Option<Time> {
        self.at.cgu.spec.remediation_strategy.not_after.filter(|time| self.reached(*time))
    }

    /// The clusters whose time is up, in the plan's order.
    pub(super) fn expired(&mut self) -> Vec<Name> {
        let is_over = self.is_past(self.state.batch_deadline()) || self.past_not_after().is_some();
        let first = self.state.first_own_deadline();
        if !self.is_past(first) && !is_over {
            return vec![];
        }
        let has_expired = |name: &&Name| match self.state.position(name) {
            Some(at) => is_over || self.state.own_deadline(at.since).is_some_and(|time| time <= self.at.now),
            // The queue of a sliding window has not had its turn.
            None => is_over && !self.state.is_in_window() && self.state.outcome(name).is_none(),
        };
        self.state.members().iter().filter(has_expired).cloned().collect()
    }

    /// Has the rollout woken at its next deadline, which a step may have moved.
    pub(super) fn await_deadlines(&mut self) {
        let own = self.state.first_own_deadline();
        for deadline in [own, self.state.batch_deadline(), self.state.deadline()] {
            self.is_past(deadline);
        }
    }

    /// Whether this process has only just met the rollout, and has yet to hear from its plugins. A deadline then
    /// withdraws at once but judges later, so that a cluster which finished while no controller ran is not timed out.
    pub(super) fn is_catching_up(&mut self) -> bool {
        const LONGEST: TimeDelta = TimeDelta::seconds(15);
        let is_applying = self.state.open.values().any(|open| open.stage == Stage::Applying);
        let until = self.memory.met_at.map(|met_at| met_at + LONGEST);
        (is_applying || self.awaits_plugins()) && until.is_some_and(|until| !self.reached(until))
    }

    /// Times a cluster out. Returns whether it may yet recover, which takes a policy that goes on reporting.
    pub(super) fn time_out(&mut self, cluster: &Name) -> bool {
        let because = |reason: &str| Ended::because(Outcome::TimedOut, reason.into());
        let ended = match self.state.position(cluster) {
            None => {
                self.state.never_starts(cluster, "its batch ran out of time");
                because("it was never started")
            }
            Some(_) if self.state.is_preparing(cluster) => {
                because("the actions before its first policy did not finish")
            }
            Some(_) if self.state.stage(&Some(cluster.clone())) == Stage::Applying => {
                because("the actions after its last policy did not finish")
            }
            Some(at) => {
                let policy = self.state.policies.get(at.step).map(|key| &key.name).or(self.unmet.get(cluster));
                Ended { policy: policy.cloned(), ..because("") }
            }
        };
        let may_recover = ended.reason.is_empty() && !self.state.has_works();
        self.end(cluster, ended);
        may_recover
    }

    /// How many clusters of this batch still hold their slots while they close. Each may until shortly after its
    /// deadline, and a canary for as long as it takes, since a close can still fail it.
    pub(super) fn closing_in_slots(&mut self) -> usize {
        let state = &*self.state;
        let deadline = |name: &Name| {
            let own = state.results.get(name).and_then(|ended| state.own_deadline(ended.ran?.0));
            own.into_iter().chain(state.batch_deadline()).min().map(|deadline| deadline + CLOSE_GRACE)
        };
        let is_closing = |name: &&Name| state.stage(&Some((*name).clone())).holds_slot();
        let deadlines = if state.is_in_window() {
            // Only a cluster that started has had one of the window's slots.
            let closing = state.open.keys().flatten().filter(is_closing);
            closing
                .filter(|name| state.results.get(*name).is_some_and(|ended| ended.ran.is_some()))
                .map(deadline)
                .collect_vec()
        } else {
            state.members().iter().filter(is_closing).map(deadline).collect_vec()
        };
        deadlines.into_iter().filter(|deadline| self.state.is_in_canaries() || !self.is_past(*deadline)).count()
    }
}
