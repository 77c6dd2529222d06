//! Nothing starts in a scope whose failure budget is exceeded, and a budget keeps nothing else from starting.

use super::{super::strategy::zone, *};

impl RolloutChecker<'_> {
    pub(super) fn check_is_within_budget(&mut self, world: &World, cluster: &Name) -> CheckResult {
        let (name, cgu) = (&self.key.name, self.stored());
        ensure!(!self.is_over_budget(cgu), "budget: {name} started {cluster} over its budget");
        ensure!(!self.is_over_zone_budget(world, cluster), "budget: {name} started {cluster} over its zone's budget");
        if planned(cgu).any(|other| self.is_over_zone_budget(world, other)) {
            self.covered.insert("a site starts while another zone is over budget");
        }
        Ok(())
    }

    pub(super) fn check_refusals_are_due(&mut self, world: &World, history: &History, old: &Cgu) -> CheckResult {
        let (name, cgu) = (&self.key.name, &world.cgus()[&self.key]);
        // A write that is held up may also tell of a recovery since, and a site that is gone changes its zone's size.
        let is_undecidable = world.now() <= history.delays.end(Late::Deadline, cgu)
            || planned(cgu).any(|it| has_label(world, it, "name").is_none());
        let news = cgu.status.clusters.iter().filter(|new| result(old, &new.name).is_none());
        for cluster in news.filter(|new| new.reason.contains("budget")).map(|new| &new.name) {
            ensure!(
                is_undecidable || self.is_over_zone_budget(world, cluster),
                "budget: {name} kept {cluster} back within its budget"
            );
            self.covered.insert("a zone's budget keeps a site from starting");
        }
        let ending = condition::find(&cgu.status.conditions, "Succeeded").filter(|_| succeeded(old).is_none());
        if ending.is_some_and(|ending| ending.message.contains("budget")) {
            ensure!(self.is_over_budget(cgu), "budget: {name} ended within its budget");
            if planned(cgu).any(|cluster| result(cgu, cluster).is_none()) {
                self.covered.insert("the overall budget keeps a site from starting");
            }
        }
        Ok(())
    }

    pub(super) fn is_over_budget(&self, cgu: &Cgu) -> bool {
        let failed = || planned(cgu).filter(|cluster| self.has_failed(cgu, cluster)).count();
        self.rollout.options.budget.is_some_and(|budget| budget.is_exceeded(failed(), planned(cgu).count()))
    }

    /// Zones go by the labels on the hub, so a site whose ManagedCluster is gone counts against none.
    fn is_over_zone_budget(&self, world: &World, cluster: &Name) -> bool {
        let (cgu, exists) = (self.stored(), |cluster: &Name| has_label(world, cluster, "name").is_some());
        let peers = || planned(cgu).filter(|other| zone(other) == zone(cluster));
        let failed = || peers().filter(|other| exists(other) && self.has_failed(cgu, other)).count();
        let budget = self.rollout.options.zone_budget;
        budget.is_some_and(|budget| exists(cluster) && budget.is_exceeded(failed(), peers().count()))
    }

    /// A cluster that its batch's deadline found still waiting has not failed.
    fn has_failed(&self, cgu: &Cgu, cluster: &Name) -> bool {
        match result(cgu, cluster) {
            Some("timedout") => self.started.contains_key(cluster),
            other => other == Some("failed"),
        }
    }
}
