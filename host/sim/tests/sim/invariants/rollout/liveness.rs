//! Once nothing disturbs it any more, a site that can finish does so in the time that its work takes.

use super::*;
use crate::{invariants::seeds::UNCHECKED, support::policy_key};

/// What a gate's hold, a plugin's backoff and the writes may add to a site's work.
const SLACK: TimeDelta = TimeDelta::minutes(3);

impl RolloutChecker<'_> {
    /// Checks a state that has lasted until now.
    pub fn check_sites_finish(&self, world: &World, history: &History) -> CheckResult {
        let Some(cgu) = self.cgu.as_ref().filter(|cgu| is_running(cgu)) else { return Ok(()) };
        for cluster in at_work(cgu) {
            let is_listed = |policy: &&str| world.compliance(&policy_key(policy), cluster).is_some();
            // A policy that has let go of a site is silent about it for ever.
            let is_heard = self.rollout.works || !self.case.rebinds() || self.rollout.policies.iter().all(is_listed);
            // Nothing gives a site back a policy that is not rolled out.
            let mut checked = cgu.status.managed_policies_compliant_before_upgrade.iter();
            let can_finish = is_heard && checked.all(|policy| world.holds(&policy_key(policy), cluster));
            let Some(work) = self.case.work(cluster, self.rollout) else { continue };
            let free_since =
                self.case.disturbed_until(cluster, world.now()).max(history.delays.end(Late::Progress, cgu));
            if world.now()
                > free_since.max(self.reruns.ended_at.unwrap_or_default()).max(self.started[cluster]) + work + SLACK
            {
                ensure!(!can_finish, "liveness: {cluster} can finish, and {} still has it in flight", self.key.name);
                history.delays.used.borrow_mut().insert(UNCHECKED);
            }
        }
        Ok(())
    }

    /// Checks the end of a case in which nothing lasting stands in any site's way.
    pub fn check_has_succeeded(&self) -> CheckResult {
        ensure!(succeeded(self.stored()) == Some(Truth::True), "liveness: {} did not succeed", self.key.name);
        Ok(())
    }
}
