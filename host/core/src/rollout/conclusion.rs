//! Decides when a running rollout is over, and how it ends.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::Name;

use super::{
    Turn,
    actions::CLOSE_GRACE,
    failures::Spent,
    reason::{Ending, Wait},
    relapses::Relapses,
    sites::SiteStatus,
    state::{Phase, Stage},
    steps::Steps,
    validation,
};
use crate::hook::Outcome;

impl Turn<'_> {
    /// The ending that keeps any other cluster from starting, and comes once those in flight have ended.
    pub(super) fn halt(&self, spent: &Spent) -> Option<Ending> {
        let has_timed_out = |name: &Name| self.state.outcome(name) == Some(Outcome::TimedOut);
        let aborts = validation::aborts(self.at.cgu) == Some(true);
        if aborts && self.state.members().iter().any(has_timed_out) {
            return Some(Ending::Aborted);
        }
        if aborts && self.state.members().iter().any(|name| self.has_failed_stage(name)) {
            return Some(self.shortfall(self.state.results.keys()));
        }
        spent.overall.map(Ending::OverBudget)
    }

    pub(super) fn has_lost_canary(&self) -> bool {
        let mut canaries = self.state.plan.iter().take(self.state.canary_batches()).flatten();
        canaries.any(|name| self.state.outcome(name).is_some_and(|outcome| outcome != Outcome::Complete))
    }

    /// The ending of a rollout in which every cluster has had its turn; `None` while it still waits. `hopeful` are the
    /// timed-out clusters that are worth waiting for.
    pub(super) fn conclude(&mut self, steps: &Steps, hopeful: Vec<Name>, is_late: bool) -> Option<Ending> {
        let ends_early = self.at.cgu.spec.remediation_strategy.end_early;
        if !hopeful.is_empty() && !ends_early && !self.state.sliding {
            self.waits.push(Wait::Recovery(hopeful));
            return is_late.then_some(Ending::TimedOut);
        }
        let is_open = self.state.open.values().any(|open| open.stage != Stage::Idle);
        let everyone = || self.state.planned().chain(self.state.results.keys());
        let failure = match everyone().any(|name| self.state.outcome(name) != Some(Outcome::Complete)) {
            true => Some(self.shortfall(everyone().unique())),
            false => self.omission(),
        };
        if failure.is_some() {
            // While there is time, closing actions get all of it. A removed cluster's holds nothing up.
            return failure.filter(|_| is_late || !self.state.open.values().any(|open| open.stage.holds_slot()));
        }
        // The next check looks at every cluster, so it is not made again for each closing action that finishes.
        if is_open && !is_late {
            return None;
        }
        let Relapses { clusters: relapsed, is_final, is_confirming, .. } = self.relapses(steps);
        if !relapsed.is_empty() && (ends_early || is_final) {
            return Some(Ending::Relapsed(relapsed));
        }
        if !relapsed.is_empty() {
            let wait = Wait::Relapse(relapsed);
            self.state.warn(wait.to_string());
            self.waits.push(wait);
            return is_late.then_some(Ending::TimedOut);
        }
        if is_confirming {
            return is_late.then_some(Ending::TimedOut);
        }
        // Success says that every cluster got its actions. Those that are under way may overrun a little.
        if is_open || self.at.stored.phase() == Phase::Waiting {
            let overrun = self.is_past(self.state.deadline().map(|deadline| deadline + CLOSE_GRACE));
            return (overrun && self.grace_is_over()).then_some(Ending::TimedOut);
        }
        Some(if self.state.plan.is_empty() { Ending::AlreadyCompliant } else { Ending::Complete })
    }

    /// The ending of a rollout that has passed over clusters which it was meant for.
    fn omission(&self) -> Option<Ending> {
        let without_result = |wanted: SiteStatus| {
            let remarked = self.state.remarks.iter().filter(move |(_, (standing, _))| *standing == wanted);
            remarked.map(|(name, _)| name).filter(|name| self.state.outcome(name).is_none()).cloned()
        };
        let left_out = without_result(SiteStatus::NeverStarted).collect_vec();
        if !left_out.is_empty() {
            return Some(Ending::LeftOut(left_out));
        }
        // A selector may well take in more than the policies bind.
        let named: HashSet<&Name> = self.at.cgu.spec.clusters.iter().collect();
        let is_meant = |name: &Name| named.contains(name) || self.state.results.is_empty();
        let unbound = without_result(SiteStatus::NotBound).filter(is_meant).collect_vec();
        (!unbound.is_empty()).then_some(Ending::NotBound(unbound))
    }

    /// The ending that names those of `clusters` that did not complete.
    pub(super) fn shortfall<'n>(&self, clusters: impl Iterator<Item = &'n Name>) -> Ending {
        let outcomes = clusters.map(|name| (name.clone(), self.state.outcome(name).unwrap_or(Outcome::Failed)));
        let incomplete = outcomes.filter(|(_, outcome)| *outcome != Outcome::Complete).collect_vec();
        if incomplete.iter().any(|(_, outcome)| *outcome == Outcome::TimedOut) {
            Ending::TimedOut
        } else {
            Ending::Incomplete(incomplete)
        }
    }
}
