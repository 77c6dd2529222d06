//! Runs a rollout that did not succeed again, on the clusters that did not complete.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{
    Name,
    cgu::{Attempt, Cgu},
    labels,
};

use super::{
    Turn,
    chain::Halt,
    reason::Refusal,
    relapses::Relapses,
    schedule::GONE,
    selection::Selected,
    sites::SiteStatus,
    state::{Phase, State},
};
use crate::{
    hook::Outcome,
    hub::Topic,
    text::{clip, some_of},
};

/// How many earlier attempts are kept, and how many failures of each.
const ATTEMPTS: usize = 5;
const FAILURES: usize = 10;

/// Why a step of a plan is not retried.
pub const NO_RETRY: &str = "A step of an ImageBasedGroupUpgrade cannot be retried, since its plan has moved on: make \
                            a new ImageBasedGroupUpgrade for the clusters that failed";

/// Whether a rollout is a step of an image-based upgrade. A retry would put its works beside those of later steps.
pub fn is_plan_step(cgu: &Cgu) -> bool {
    cgu.metadata.labels.contains_key(labels::IBGU) && cgu.metadata.owner().is_some()
}

impl State {
    /// What earlier attempts have left to this one, and nothing else.
    pub(super) fn past(&self) -> State {
        let mut past = State {
            retry: self.retry,
            attempts: self.attempts.clone(),
            restore: self.restore.clone(),
            ..State::default()
        };
        past.warnings.extend(self.warnings.iter().filter(|warning| State::is_of_leftovers(warning)).cloned());
        if self.retrying.is_some() {
            past.retrying = self.retrying.clone();
            past.results = self.results.clone();
            past.remarks = self.remarks.clone();
            past.remarks.retain(|cluster, _| self.results.contains_key(cluster));
        }
        past
    }
}

impl Turn<'_> {
    /// A cancel that still stands would end the retry as it began, so the retry waits for it to be cleared.
    pub(super) fn retry_if_asked(&mut self) {
        let spec = &self.at.cgu.spec;
        let is_over = self.at.stored.phase() == Phase::Done && self.state.phase() == Phase::Done;
        let Some((reason, message)) = self.state.failure().filter(|_| is_over) else { return };
        if spec.retry <= self.state.retry || spec.cancel || self.at.cgu.unreadable.is_some() {
            return;
        }
        if is_plan_step(self.at.cgu) {
            return self.state.warn(NO_RETRY.into());
        }
        let sites = self.state.sites(None);
        let failed = sites.iter().filter(|site| matches!(site.status, SiteStatus::TimedOut | SiteStatus::Failed));
        let failures = failed.map(|site| clip(format!("{} ({}): {}", site.name, site.status.name(), site.reason), 256));
        let attempt = Attempt {
            number: self.state.attempts.last().map_or(0, |last| last.number).saturating_add(1),
            started_at: self.state.started_at,
            completed_at: self.state.completed_at,
            reason,
            message: clip(message, 512),
            counts: self.state.counts(),
            failures: failures.take(FAILURES).collect(),
        };
        // An attempt that never started changed nothing, so the next has the same to do.
        if self.state.started_at.is_some() {
            let relapsed = if spec.retry_relapsed { self.relapsed_since_the_end() } else { HashSet::new() };
            let is_unfinished =
                |name: &Name| self.state.outcome(name) != Some(Outcome::Complete) || relapsed.contains(name);
            let again = sites.into_iter().map(|site| site.name).filter(is_unfinished).collect_vec();
            let results = &mut self.state.results;
            let unfinished: HashSet<&Name> = again.iter().collect();
            results.retain(|cluster, _| !unfinished.contains(cluster));
            self.state.retrying = Some(again);
        }
        let (conditions, names) = (self.state.conditions.clone(), self.state.names.clone());
        let preparation = self.state.preparation.for_retry(spec.pre_caching);
        *self.state = State { conditions, names, preparation, retry: spec.retry, ..self.state.past() };
        self.state.attempts.push(attempt);
        self.state.attempts.drain(..self.state.attempts.len().saturating_sub(ATTEMPTS));
        self.state.show_retrying(self.at.now);
        self.memory.reset();
    }

    /// The completed clusters that no longer hold the policies. Every listed policy counts, also one that has been added
    /// since.
    fn relapsed_since_the_end(&mut self) -> HashSet<Name> {
        self.state.checked = self.bound_but_not_rolled_out(&self.state.results.keys().cloned().collect_vec());
        let steps = self.steps();
        let Relapses { clusters, drifted, .. } = self.relapses(&steps);
        let releases = self.releases();
        clusters
            .into_iter()
            .chain(drifted)
            .filter(|cluster| releases.downgrade(cluster, usize::MAX).is_none())
            .collect()
    }

    /// Those of an earlier attempt's clusters that exist, and that the spec still selects.
    pub(super) fn select_again(&mut self, clusters: Vec<Name>) -> Result<Selected, Halt> {
        let Selected { clusters: selected, fresh } = self.run_selectors()?;
        let (selected, fleet): (HashSet<Name>, _) = (selected.into_iter().collect(), &self.at.hub.fleet);
        self.wants.topics.extend(clusters.iter().cloned().map(Topic::Site));
        let (clusters, gone): (Vec<_>, Vec<_>) = clusters.into_iter().partition(|name| fleet.get(name).is_some());
        let (clusters, dropped): (Vec<_>, Vec<_>) = clusters.into_iter().partition(|name| {
            selected.contains(name)
                || fleet.get(name).is_some_and(|it| self.at.cgu.spec.selected_before_enable(&it.labels))
        });
        // The others would go ahead though no canary has shown the way.
        let canaries = &self.at.cgu.spec.remediation_strategy.canaries;
        let lost = gone.iter().chain(&dropped).filter(|name| canaries.contains(name)).cloned().collect_vec();
        if !lost.is_empty() {
            return Err(Refusal::Clusters { missing: vec![], canaries: lost }.into());
        }
        if !gone.is_empty() {
            self.state.warn(format!("Not retried, since their ManagedClusters are gone: {}", some_of(&gone)));
        }
        if !dropped.is_empty() {
            self.state.warn(format!("Not retried, since the spec no longer selects them: {}", some_of(&dropped)));
        }
        self.state.remarks.extend(gone.into_iter().map(|name| (name, (SiteStatus::Removed, GONE.into()))));
        self.set_concurrency(clusters.len());
        Ok(Selected { clusters, fresh })
    }
}
