//! A rollout holds when it must, and only while it has the cause that it names.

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

    /// Checks that a rollout may start, though its blocker has only ended.
    pub(super) fn check_blocker_is_no_cause(&self, world: &World, history: &History) -> CheckResult {
        let failed_at = self.blocker_failed_at(world).filter(|at| *at + history.lag() <= world.now());
        let is_released = |at| history.last_word.is_resumed_since(self.stored(), at);
        ensure!(failed_at.is_none_or(is_released), "holds: {} started after its blocker failed", self.key.name);
        Ok(())
    }

    /// Checks that a site may start under `Abort`, though others have broken since they completed.
    pub(super) fn check_none_is_long_broken(&self, history: &History, now: TimeDelta) -> CheckResult {
        let (name, since) = (&self.key.name, now - REBOOT - CONFIRMING);
        let is_unedited = !self.rollout.works && !self.case.edits_between(TimeDelta::MIN..now);
        let subjects = || self.rollout.policies.iter().filter(|_| is_unedited).chain([&AVAILABLE]);
        // The time counts from when an engine saw it.
        let seen_from = history.last_crash.map_or(TimeDelta::MIN, |crash| crash + CONFIRMING);
        let counts =
            |at: TimeDelta| at.max(seen_from) < since && !history.last_word.is_resumed_since(self.stored(), at);
        let mut completed = self.durations.completed_at.iter().filter(|(_, at)| self.rollout.abort && counts(**at));
        let broken = completed.find(|(site, _)| subjects().any(|subject| history.owes(site, subject, since)));
        ensure!(broken.is_none(), "holds: {name} started a site, though {broken:?} has long been broken");
        Ok(())
    }

    /// Checks a write of the engine's: after the original timeout, only a person lets sites start again.
    pub(super) fn check_lifting(&self, history: &History, now: TimeDelta, old: &Cgu, new: &Cgu) -> CheckResult {
        let is_lifted =
            new.status.tranche.hold.is_none() && is_running(new) && at_work(new).any(|it| !is_in_progress(old, it));
        let Some((hold, start)) = old.status.tranche.hold.as_ref().zip(started_at(old)).filter(|_| is_lifted) else {
            return Ok(());
        };
        let (said, since, end) = (&history.last_word, since_start(hold.since), start + self.timeout());
        let is_released =
            said.is_resumed_since(new, since.min(end)) || (hold.reason == "Frozen" && said.is_unfrozen_since(since));
        let is_early = now <= end + history.lag() + ROUNDING;
        ensure!(is_early || is_released, "holds: {} lifted {hold:?} by itself after its timeout", self.key.name);
        Ok(())
    }

    /// When a blocker that need only end was cancelled, or failed with no site complete.
    fn blocker_failed_at(&self, world: &World) -> Option<TimeDelta> {
        let blocker = world.cgus().get(self.blocker.as_ref()?)?;
        let ending = condition::find(&blocker.status.conditions, "Succeeded").filter(|it| it.status == Truth::False)?;
        let has_none = blocker.status.clusters.iter().all(|result| result.state != "complete");
        let has_failed = match self.rollout.blocking? {
            Blocking::Whole => false,
            Blocking::Partial => ending.reason == "Cancelled" || has_none,
            // With none complete, its filter leaves it nothing to start.
            Blocking::Filtered => ending.reason == "Cancelled",
        };
        has_failed.then(|| since_start(ending.last_transition_time))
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
            HoldReason::BlockerFailed => self.blocker_failed_at(world).is_some(),
            HoldReason::NeedsResume => started_at(cgu).is_some_and(|start| start + self.timeout() <= since + ROUNDING),
            // These cases have too few sites, no such edit after a start, and no plugin that asks for a hold.
            HoldReason::Failing | HoldReason::HeldByPlugin | HoldReason::InvalidSpec | HoldReason::EditNotApplied => {
                false
            }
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
