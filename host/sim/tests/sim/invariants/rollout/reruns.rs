//! Only a canary gets a second turn, and only after an edit. The other sites are withdrawn meanwhile, and lose no time.

use super::*;

/// The reruns of one attempt's canaries.
#[derive(Default)]
pub(super) struct Reruns {
    /// Since when the present one has been stored.
    since: Option<TimeDelta>,
    /// When the last one ended.
    pub ended_at: Option<TimeDelta>,
    /// The sites that were still withdrawn when the rollout ended, with a canary that had not run the edit.
    pub cut_short: BTreeSet<Name>,
    /// For how long each site has been withdrawn.
    pub suspended_for: BTreeMap<Name, TimeDelta>,
}

impl RolloutChecker<'_> {
    /// Takes in a write of the engine's.
    pub(super) fn read_rerun(&mut self, world: &World, old: &Cgu, new: &Cgu) -> CheckResult {
        let (name, now) = (self.key.name.clone(), world.now());
        let is_edited = self.case.edits_between(TimeDelta::MIN..now);
        ensure!(is_edited || !is_rerunning(new), "3: {name} runs its canaries again, though no policy was edited");
        for site in old.status.clusters.iter().map(|result| &result.name).filter(|site| result(new, site).is_none()) {
            let is_due = is_rerunning(new) && self.is_canary(site) && result(old, site) == Some("complete");
            ensure!(is_due, "6: {name} took back the result of {site}");
            self.started.remove(site);
            self.attempt.take_up(site);
            self.admitted.insert(site.clone(), now);
            self.owed.iter_mut().for_each(|owed| owed.retain(|(owing, _)| owing != site));
            self.covered.insert("a canary runs again");
        }
        if is_running(old) && !is_running(new) {
            let has_run = |site: &&str| {
                let is_stale = |at: &TimeDelta| self.case.edits_between(*at..now);
                result(new, site) == Some("complete")
                    && self.durations.completed_at.get(*site).is_some_and(|at| !is_stale(at))
            };
            let is_through = self.rollout.canaries().iter().all(has_run);
            self.reruns.cut_short.extend(suspended(old).filter(|_| !is_through).cloned());
        }
        if is_rerunning(new) {
            self.reruns.since.get_or_insert(now);
        } else if let Some(since) = self.reruns.since.take() {
            for site in suspended(old) {
                *self.reruns.suspended_for.entry(site.clone()).or_default() += now - since;
                self.covered.insert("a site is withdrawn while the canaries run again");
            }
            self.reruns.ended_at = Some(now);
        }
        Ok(())
    }

    pub(super) fn is_canary(&self, site: &str) -> bool {
        self.rollout.canaries().contains(&site)
    }
}
