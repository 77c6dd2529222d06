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
    /// The situations that it has been in.
    pub covered: BTreeSet<&'static str>,
}

/// A retry, or another rollout of the same name, begins a new one.
#[derive(Default)]
struct StartedAttempt {
    /// The rollout as its start was stored, and when.
    start: Option<(Arc<Cgu>, TimeDelta)>,
    /// The clusters and steps that were owed then.
    owed: BTreeSet<(Name, Name)>,
    /// The clusters that have been planned, and those that have been admitted, each with its turn.
    planned: BTreeSet<(Name, u32)>,
    admitted: BTreeSet<(Name, u32)>,
    /// The clusters and the policies that have been taken out of its spec.
    unnamed: BTreeSet<Name>,
    unlisted: BTreeSet<Name>,
    /// The policies that its status has given up since.
    dropped: BTreeSet<Name>,
    /// The most clusters that its spec has allowed at once.
    most: usize,
}

/// How many clusters a spec allows at once.
fn limit(cgu: &Cgu) -> usize {
    usize::try_from(cgu.spec.remediation_strategy.max_concurrency).ok().filter(|limit| *limit > 0).unwrap_or(usize::MAX)
}

/// Whether the status says that a cluster was taken out of the spec.
pub fn is_deselected(cgu: &Cgu, cluster: &str) -> bool {
    let mut groups = cgu.status.tranche.results.iter();
    groups.any(|group| group.result == "Deselected" && group.clusters.iter().any(|it| it == cluster))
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
            self.begin(world, new)?;
        }
        let Some((start, _)) = self.attempt.start.clone() else { return Ok(()) };
        let start = &*start;
        self.read_edits(world, history, start, &old, new)?;
        for cluster in in_progress(new).filter(|cluster| !is_in_progress(&old, cluster)) {
            ensure!(new.spec.enable && !new.spec.cancel, "2: {name} started {cluster} while paused or cancelled");
            ensure!(new.status.tranche.hold.is_none(), "9: {name} started {cluster} while it holds");
            history.last_word.check_start(&history.delays, new, cluster, world.now())?;
            let at_work = in_progress(new).filter(|it| !is_rerunning(new) || *it == cluster);
            ensure!(at_work.count() <= limit(new), "1: {name} has admitted too many");
            let is_dropped = start.spec.clusters.contains(cluster) && !new.spec.clusters.contains(cluster);
            let has_selector = !new.spec.cluster_selector.is_empty() || !new.spec.cluster_label_selectors.is_empty();
            ensure!(!is_dropped || has_selector, "9: {name} started {cluster}, which its spec no longer names");
            let is_first = self.attempt.admitted.insert((cluster.clone(), turn(new, cluster)));
            ensure!(is_first, "6: {name} started {cluster} twice");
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
        let missed = planned(new).find(|it| result(new, it) != Some("complete") && !is_deselected(new, it));
        ensure!(succeeded(new) != Some(Truth::True) || missed.is_none(), "5: {name} succeeded without {missed:?}");
        Ok(())
    }

    /// Checks that the plan, the steps and the hold change only with the spec, and follows them.
    fn read_edits(&mut self, world: &World, history: &History, start: &Cgu, old: &Cgu, new: &Cgu) -> CheckResult {
        let (name, attempt) = (&new.metadata.name, &mut self.attempt);
        attempt.most = attempt.most.max(limit(new));
        attempt.unnamed.extend(old.spec.clusters.iter().filter(|it| !new.spec.clusters.contains(it)).cloned());
        let unlisted = start.spec.managed_policies.iter().filter(|it| !new.spec.managed_policies.contains(it));
        attempt.unlisted.extend(unlisted.cloned());
        let is_edited = new.metadata.generation != start.metadata.generation;
        let is_same = !has_started(old) || old.status.remediation_plan == new.status.remediation_plan;
        ensure!(is_same || is_edited || is_rerunning(new), "6: {name} was planned again");
        let lost = planned(old).find(|it| has_started(old) && !planned(new).contains(it));
        ensure!(lost.is_none(), "6: the plan of {name} has lost {lost:?}");
        for cluster in planned(new).filter(|it| attempt.planned.insert(((*it).clone(), turn(new, it)))) {
            let is_asked_for = !has_started(old) || new.spec.clusters.contains(cluster) || is_rerunning(new);
            ensure!(is_asked_for, "6: {name} planned {cluster}, which its spec does not name");
            self.covered.extend((has_started(old) && !is_rerunning(new)).then_some("a site joins in mid-rollout"));
            let owes = |step: &&Name| {
                start.spec.manifest_work_templates.contains(step) || history.owes(cluster, step, world.now())
            };
            attempt.owed.retain(|(owing, _)| owing != cluster);
            attempt.owed.extend(steps(start).filter(owes).map(|step| (cluster.clone(), step.clone())));
        }
        let mut deselected = planned(new).filter(|it| is_deselected(new, it) && !is_deselected(old, it));
        self.covered.extend(deselected.clone().next().map(|_| "a site is taken out in mid-rollout"));
        let unasked = deselected.find(|cluster| !attempt.unnamed.contains(*cluster));
        ensure!(unasked.is_none(), "results: {name} calls {unasked:?} deselected, which its spec has always named");
        for step in steps(start).filter(|step| !steps(new).contains(step) && start.spec.managed_policies.contains(step))
        {
            attempt.dropped.insert(step.clone());
            ensure!(attempt.unlisted.contains(step), "5: {name} has dropped {step} unasked");
            self.covered.insert("a policy is taken out in mid-rollout");
        }
        let hold = new.status.tranche.hold.as_ref().filter(|hold| old.status.tranche.hold.as_ref() != Some(hold));
        let blames_spec = hold.is_some_and(|hold| ["EditNotApplied", "InvalidSpec"].contains(&hold.reason.as_str()));
        ensure!(!blames_spec || is_edited, "holds: {name} has {hold:?}, though its spec is as it was");
        Ok(())
    }

    fn begin(&mut self, world: &World, cgu: &Arc<Cgu>) -> CheckResult {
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
        self.attempt.start = Some((cgu.clone(), world.now()));
        Ok(())
    }

    /// The rollout as the start of its last attempt was stored, and when.
    pub fn start(&self) -> Option<(&Cgu, TimeDelta)> {
        self.attempt.start.as_ref().map(|(cgu, at)| (&**cgu, *at))
    }

    /// Whether a policy was taken out of its spec after the start.
    pub fn has_dropped_a_step(&self) -> bool {
        !self.attempt.dropped.is_empty()
    }

    fn has_passed(&self, history: &History, cluster: &Name, step: &Name) -> bool {
        let (task, since) = ((cluster.clone(), step.clone()), self.attempt.start.as_ref().map(|(_, at)| *at));
        !self.attempt.owed.contains(&task)
            || self.attempt.dropped.contains(step)
            || self.finished_works.contains(&task)
            || since.is_some_and(|since| history.first(cluster, step, Some(true), since).is_some())
    }

    /// Checks that the engine may move a cluster on with a step: by enforcing it, or by approving its InstallPlan.
    pub fn check_turn(&self, history: &History, cluster: &Name, step: &Name) -> CheckResult {
        let is_admitted = self.attempt.admitted.iter().any(|(admitted, _)| admitted == cluster);
        let Some((start, _)) = self.attempt.start.as_ref().filter(|_| is_admitted) else {
            return Err(format!("6: {cluster} got {step} before a status admitted it"));
        };
        let mut earlier = steps(start).take_while(|it| *it != step).filter(|it| !self.attempt.unlisted.contains(*it));
        let owing = earlier.find(|it| !self.has_passed(history, cluster, it));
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
        ensure!(
            self.attempt.start.is_none() || clusters.len() <= self.attempt.most,
            "1: {clusters:?} are enforced at once"
        );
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
