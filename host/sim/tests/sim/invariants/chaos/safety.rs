//! The invariants of a rollout that can be told from what the hub stores, whoever made it and whatever its spec says.

use std::{collections::BTreeSet, sync::Arc};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, cgu::Cgu, condition::Truth};
use tranche_sim::world::World;

use crate::invariants::{
    check::{CheckResult, ensure},
    delays::Late,
    history::{History, has_label},
    status::*,
};

/// What is remembered of the rollouts of one name.
#[derive(Default)]
pub struct StoredRollout {
    cgu: Option<Arc<Cgu>>,
    attempt: StartedAttempt,
    /// The clusters and steps that are enforced.
    enforced: BTreeSet<(Name, Name)>,
    /// The clusters and templates whose works have finished.
    finished_works: BTreeSet<(Name, Name)>,
}

/// A retry, or another rollout of the same name, begins a new one.
#[derive(Default)]
struct StartedAttempt {
    /// The rollout as its start was stored, and when.
    start: Option<(Arc<Cgu>, TimeDelta)>,
    /// The clusters and steps that were owed then.
    owed: BTreeSet<(Name, Name)>,
    admitted: BTreeSet<Name>,
}

fn steps(start: &Cgu) -> impl Iterator<Item = &Name> {
    let policies = start.status.managed_policies_for_upgrade.iter().map(|policy| &policy.name);
    policies.chain(&start.spec.manifest_work_templates)
}

impl StoredRollout {
    /// Takes in the stored rollout, and checks what has changed in its status.
    pub fn read(&mut self, world: &World, history: &History, new: &Arc<Cgu>) -> CheckResult {
        let Some(old) = self.cgu.replace(new.clone()).filter(|old| !Arc::ptr_eq(old, new)) else { return Ok(()) };
        let name = &new.metadata.name;
        if (&old.metadata.uid, attempt(&old)) != (&new.metadata.uid, attempt(new)) {
            self.attempt = StartedAttempt::default();
            return Ok(());
        }
        ensure!(succeeded(&old).is_none_or(|it| succeeded(new) == Some(it)), "6: {name}'s ending was overwritten");
        if has_started(new) && self.attempt.start.is_none() {
            self.begin(world, history, new)?;
        }
        let Some((start, _)) = &self.attempt.start else { return Ok(()) };
        ensure!(start.status.remediation_plan == new.status.remediation_plan, "6: {name} was planned again");
        ensure!(in_progress(new).count() <= self.limit(), "1: {name} has admitted too many");
        for cluster in in_progress(new).filter(|cluster| !is_in_progress(&old, cluster)) {
            ensure!(new.spec.enable && !new.spec.cancel, "2: {name} started {cluster} while paused or cancelled");
            ensure!(self.attempt.admitted.insert(cluster.clone()), "6: {name} started {cluster} twice");
            let canaries = &start.spec.remediation_strategy.canaries;
            let canary = planned(new).find(|it| canaries.contains(it) && result(new, it) != Some("complete"));
            ensure!(canaries.contains(cluster) || canary.is_none(), "3: {name} started {cluster} before {canary:?}");
        }
        for cluster in
            planned(new).filter(|it| result(new, it) == Some("complete") && result(&old, it) != Some("complete"))
        {
            let owing = steps(start).find(|step| !self.has_passed(history, cluster, step));
            ensure!(owing.is_none(), "5: {name} calls {cluster} complete, which owes {owing:?}");
        }
        let missed = planned(new).find(|cluster| result(new, cluster) != Some("complete"));
        ensure!(succeeded(new) != Some(Truth::True) || missed.is_none(), "5: {name} succeeded without {missed:?}");
        Ok(())
    }

    fn begin(&mut self, world: &World, history: &History, cgu: &Arc<Cgu>) -> CheckResult {
        let (name, spec, status) = (&cgu.metadata.name, &cgu.spec, &cgu.status);
        ensure!(spec.enable && !spec.cancel, "2: {name} started while disabled or cancelled");
        let jobs = [
            (spec.pre_caching, status.precaching.as_ref().map(|job| &job.status)),
            (spec.backup, status.backup.as_ref().map(|job| &job.status)),
        ];
        for ((_, states), cluster) in
            jobs.iter().filter(|(is_on, _)| *is_on).cartesian_product(planned(cgu).collect_vec())
        {
            let state = states.and_then(|states| states.get(cluster));
            ensure!(state.is_some_and(|state| state == "Succeeded"), "jobs: {name} planned {cluster} at {state:?}");
        }
        let owes = |(cluster, step): &(&Name, &Name)| {
            spec.manifest_work_templates.contains(step) || history.owes(cluster, step, world.now())
        };
        let owed = planned(cgu).cartesian_product(steps(cgu).collect_vec()).filter(owes);
        self.attempt.owed = owed.map(|(cluster, step)| (cluster.clone(), step.clone())).collect();
        self.attempt.start = Some((cgu.clone(), world.now()));
        Ok(())
    }

    /// The rollout as the start of its last attempt was stored, and when.
    pub fn start(&self) -> Option<(&Cgu, TimeDelta)> {
        self.attempt.start.as_ref().map(|(cgu, at)| (&**cgu, *at))
    }

    /// The most clusters that the spec allowed at the start.
    fn limit(&self) -> usize {
        let limit = self.attempt.start.as_ref().map(|(start, _)| start.spec.remediation_strategy.max_concurrency);
        limit.and_then(|limit| usize::try_from(limit).ok()).filter(|limit| *limit > 0).unwrap_or(usize::MAX)
    }

    fn has_passed(&self, history: &History, cluster: &Name, step: &Name) -> bool {
        let (task, since) = ((cluster.clone(), step.clone()), self.attempt.start.as_ref().map(|(_, at)| *at));
        !self.attempt.owed.contains(&task)
            || self.finished_works.contains(&task)
            || since.is_some_and(|since| history.first(cluster, step, Some(true), since).is_some())
    }

    /// Checks that the engine may move a cluster on with a step: by enforcing it, or by approving its InstallPlan.
    pub fn check_turn(&self, history: &History, cluster: &Name, step: &Name) -> CheckResult {
        let Some((start, _)) = self.attempt.start.as_ref().filter(|_| self.attempt.admitted.contains(cluster)) else {
            return Err(format!("6: {cluster} got {step} before a status admitted it"));
        };
        let owing = steps(start).take_while(|it| *it != step).find(|it| !self.has_passed(history, cluster, it));
        ensure!(owing.is_none(), "3: {cluster} got {step} before {owing:?}");
        Ok(())
    }

    pub fn enforce(&mut self, cluster: &Name, step: &Name) {
        self.enforced.insert((cluster.clone(), step.clone()));
    }

    pub fn withdraw(&mut self, cluster: &Name, step: &Name) {
        self.enforced.remove(&(cluster.clone(), step.clone()));
    }

    pub fn finish_work(&mut self, cluster: &Name, template: &Name) {
        self.finished_works.insert((cluster.clone(), template.clone()));
    }

    pub fn check_concurrency(&self, world: &World, history: &History) -> CheckResult {
        let is_unfinished = |(cluster, step): &&(Name, Name)| {
            has_label(world, cluster, "name").is_some() && !self.has_passed(history, cluster, step)
        };
        let clusters = self.enforced.iter().filter(is_unfinished).map(|(cluster, _)| cluster).dedup().collect_vec();
        ensure!(clusters.len() <= self.limit(), "1: {clusters:?} are enforced at once");
        Ok(())
    }

    /// Checks a state that has lasted for a while, until now.
    pub fn check_is_withdrawn(&self, history: &History, now: TimeDelta) -> CheckResult {
        let Some(cgu) = self.cgu.as_ref().filter(|cgu| cgu.spec.actions.after_completion.delete_objects) else {
            return Ok(());
        };
        let is_over = succeeded(cgu).is_some() || cgu.metadata.deletion_timestamp.is_some();
        let late = self.enforced.iter().find(|(cluster, _)| is_over || result(cgu, cluster) == Some("timedout"));
        let checked = late.map_or(Ok(()), |late| Err(format!("4: {} still enforces {late:?}", cgu.metadata.name)));
        history.delays.excuse(Late::Withdrawal, cgu, now, checked)
    }
}
