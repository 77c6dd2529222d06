//! At the end, every selected site has exactly one result, and it is true.

use tranche_core::rollout::{Site, SiteStatus, sites};

use super::*;

impl RolloutChecker<'_> {
    pub(super) fn check_results(&mut self, world: &World, history: &History) -> CheckResult {
        let (name, cgu) = (&self.key.name, &world.cgus()[&self.key]);
        let sites = sites(cgu);
        let holds = |type_| condition::find(&cgu.status.conditions, type_).is_some_and(|it| it.status == Truth::True);
        // One that was cancelled while it was invalid has no plan, and so no sites.
        let has_selected = has_started(cgu) || (holds("ClustersSelected") && holds("Validated"));
        for cluster in &self.rollout.clusters {
            let results = sites.iter().filter(|site| site.name == *cluster).count();
            let is_known = self.started.contains_key(*cluster) || has_label(world, cluster, "name").is_some();
            ensure!(
                results == 1 || (results == 0 && !(has_selected && is_known)),
                "results: {name} has {results} for {cluster}"
            );
        }
        let counts = sites.iter().map(|site| site.status.name()).counts();
        let stored = cgu.status.tranche.counts.iter().map(|(result, count)| (result.as_str(), *count as usize));
        ensure!(counts == stored.collect(), "results: the counts of {name} are not {counts:?}");
        for site in &sites {
            ensure!(self.is_true(world, history, site), "results: {name} says {site:?}");
            self.covered.insert(site.status.name());
        }
        if attempt(cgu) > 0 && succeeded(cgu) == Some(Truth::True) && !self.started.is_empty() {
            self.covered.insert("a retry succeeds");
        }
        Ok(())
    }

    fn is_true(&self, world: &World, history: &History, site: &Site) -> bool {
        let (cluster, policies) = (&site.name, &self.rollout.policies);
        if self.attempt.skips(cluster) {
            return matches!(site.status, SiteStatus::Complete | SiteStatus::AlreadyCompliant);
        }
        let (started, has_reason) = (self.started.contains_key(cluster), !site.reason.is_empty());
        let showed = |policy: &str, value| history.first(cluster, policy, value, self.attempt.began_at).is_some();
        let had_nothing_to_do = !started
            && !self.rollout.works
            && policies.iter().all(|policy| showed(policy, None) || showed(policy, Some(true)));
        let ending = condition::find(&self.stored().status.conditions, "Succeeded").unwrap();
        let was_stopped =
            ending.reason == "Cancelled" || ending.message == "By hand" || self.reruns.cut_short.contains(cluster);
        match site.status {
            SiteStatus::Waiting | SiteStatus::InFlight => false,
            SiteStatus::Complete => started && self.is_finished(world, history, cluster),
            SiteStatus::AlreadyCompliant => had_nothing_to_do && policies.iter().any(|it| showed(it, Some(true))),
            SiteStatus::NotBound => {
                let is_untouched = result(self.stored(), cluster).is_none();
                is_untouched && had_nothing_to_do && policies.iter().all(|policy| showed(policy, None))
            }
            SiteStatus::TimedOut => has_reason && started,
            // An action can also be abandoned, if faults hold it up for long enough.
            SiteStatus::Failed => {
                has_reason && (self.case.has_gates() || (started && was_stopped) || self.left_something_open())
            }
            SiteStatus::Refused => has_reason && !started && self.case.has_gates(),
            SiteStatus::Removed => has_reason && has_label(world, cluster, "name").is_none(),
            SiteStatus::NeverStarted => has_reason && !started,
            SiteStatus::Skipped => has_reason && history.last_word.of(self.stored()).skipped.contains_key(cluster),
            // No site is taken out of these specs.
            SiteStatus::Deselected => false,
        }
    }

    fn left_something_open(&self) -> bool {
        self.stored().status.tranche.warnings.iter().any(|warning| warning.contains(super::super::LEFT_OPEN))
    }
}
