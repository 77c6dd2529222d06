//! A rollout holds only while it has the cause that it names, and starts no site meanwhile.

use tranche_core::rollout::HoldReason;

use super::{super::history::AVAILABLE, *};
use crate::support::policy_key;

/// How long a completed site may be broken before that counts.
const REBOOT: TimeDelta = TimeDelta::minutes(20);
/// The least time after which a site in flight is overdue.
const OVERDUE: TimeDelta = TimeDelta::hours(1);

impl RolloutChecker<'_> {
    /// Checks a state that has lasted until now.
    pub fn check_hold_has_cause(&mut self, world: &World, history: &History, since: TimeDelta) -> CheckResult {
        let Some(cgu) = self.cgu.clone().filter(|cgu| is_running(cgu)) else { return Ok(()) };
        self.covered.extend(history.last_word.keeps_out(&cgu, world.now()));
        let Some(hold) = &cgu.status.tranche.hold else {
            self.causeless_since = None;
            return Ok(());
        };
        let reason: HoldReason = hold.reason.parse().map_err(|_| format!("holds: {} is no reason", hold.reason))?;
        self.covered.insert(reason.name());
        let has_cause = self.has_cause(world, history, reason, since);
        self.causeless_since = self.causeless_since.or(Some(since)).filter(|_| !has_cause);
        // A verdict that has come right may have to stand for a while before it counts.
        let at = world.now() - CONFIRMING;
        if self.causeless_since.is_none_or(|since| at <= since) {
            return Ok(());
        }
        let message = format!("holds: {} has no cause for {reason:?}", self.key.name);
        history.delays.excuse(Late::Deadline, &cgu, at, Err(message))
    }

    /// Whether the cause was there from `since` until now.
    fn has_cause(&self, world: &World, history: &History, reason: HoldReason, since: TimeDelta) -> bool {
        let (cgu, options) = (self.stored(), &self.rollout.options);
        let has_budget = options.budget.is_some() || options.zone_budget.is_some();
        let complete = || self.rollout.clusters.iter().filter(|site| result(cgu, site) == Some("complete"));
        match reason {
            HoldReason::Frozen => pending(cgu).all(|site| world.now() <= history.last_word.frozen_until(site)),
            HoldReason::CanaryBroken => complete().filter(|site| self.rollout.canaries().contains(site)).any(|site| {
                self.is_broken(history, site, since, since)
                    || (is_rerunning(cgu) && self.has_left(world, history, site, since))
            }),
            HoldReason::ClustersBroken => {
                let is_old = |site: &&str| self.is_broken(history, site, since - REBOOT + CONFIRMING, since);
                (has_budget || self.rollout.abort) && complete().any(is_old)
            }
            HoldReason::ClustersOverdue => {
                let is_overdue = |site: &Name| self.started[site] + OVERDUE <= since + history.lag() + ROUNDING;
                options.sliding && has_budget && options.cluster_minutes.is_none() && in_progress(cgu).any(is_overdue)
            }
            HoldReason::BlockerFailed => {
                self.blocker.as_ref().and_then(|key| world.cgus().get(key)).is_some_and(|blocker| {
                    let ending = condition::find(&blocker.status.conditions, "Succeeded");
                    let has_failed = ending.is_some_and(|ending| ending.status == Truth::False);
                    let is_cancelled = ending.is_some_and(|ending| ending.reason == "Cancelled");
                    let has_upgraded = planned(blocker).any(|site| result(blocker, site) == Some("complete"));
                    self.rollout.blocking != Some(Blocking::Whole) && has_failed && (is_cancelled || !has_upgraded)
                })
            }
            HoldReason::NeedsResume => started_at(cgu).is_some_and(|start| start + self.timeout() <= since + ROUNDING),
            // These cases have too few sites, and no such edit after a start.
            HoldReason::Failing | HoldReason::InvalidSpec | HoldReason::EditNotApplied => false,
        }
    }

    /// Whether the hub showed a site as unavailable or non-compliant at both of these times.
    fn is_broken(&self, history: &History, site: &str, first: TimeDelta, last: TimeDelta) -> bool {
        let policies = if self.rollout.works { &[][..] } else { &self.rollout.policies };
        let showed = |subject: &str, at| history.first(site, subject, Some(false), at).is_some_and(|from| from <= at);
        [first, last].into_iter().all(|at| policies.iter().chain([&AVAILABLE]).any(|subject| showed(subject, at)))
    }

    /// Whether a site is gone, or out of a policy's reach.
    fn has_left(&self, world: &World, history: &History, site: &str, since: TimeDelta) -> bool {
        let is_out = |policy: &&str| {
            history.first(site, policy, None, since).is_some() || !world.has_child(&policy_key(policy), site)
        };
        self.rollout.policies.iter().any(is_out)
    }
}
