//! The invariants of one attempt at one rollout.

mod budgets;
mod durations;
mod holds;
mod liveness;
mod reruns;
mod results;
mod retries;
mod timing;
mod works;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name,
    cgu::Cgu,
    condition::{self, Truth},
    labels,
};
use tranche_sim::world::{TraceEvent, World};

use super::{
    case::{Blocking, Case, POLICIES, Rollout, rollout_name},
    check::{CheckResult, ensure},
    delays::Late,
    history::{History, has_label},
    plugin::Plugin,
    status::*,
};
use crate::support::{CGU, cgu_key};

/// Stored times are whole seconds.
const ROUNDING: TimeDelta = TimeDelta::seconds(1);
/// How long a site's answer may not count yet, after an edit or once it has changed.
const CONFIRMING: TimeDelta = TimeDelta::seconds(20);

/// Checks one rollout. A retry starts it afresh.
pub struct RolloutChecker<'a> {
    case: &'a Case,
    rollout: &'a Rollout,
    number: usize,
    key: Key,
    blocker: Option<Key>,
    /// The rollout as it was last stored.
    cgu: Option<Arc<Cgu>>,
    /// Since when it has been free to start: enabled, valid and not blocked.
    free_since: Option<TimeDelta>,
    /// The clusters and policies that read NonCompliant at the start.
    owed: Option<BTreeSet<(Name, Name)>>,
    /// When each cluster's batch was stored as open.
    admitted: BTreeMap<Name, TimeDelta>,
    /// When each cluster was stored as in progress.
    started: BTreeMap<Name, TimeDelta>,
    /// The clusters and policies that it enforces.
    enforced: BTreeSet<(Name, Name)>,
    /// The time that surely counts against its timeout, and what that read when the open batch's time began.
    clock: TimeDelta,
    batch_began: TimeDelta,
    may_have_stood: bool,
    /// When it was last paused or held.
    last_stopped: Option<TimeDelta>,
    cancelled_since: Option<TimeDelta>,
    /// Since when its hold has had no cause.
    causeless_since: Option<TimeDelta>,
    reruns: reruns::Reruns,
    durations: durations::Durations,
    /// Since when it has had something to do, and not done it.
    idle_since: Option<TimeDelta>,
    works: works::Works,
    attempt: retries::RetryState,
    /// The situations that it has been in.
    pub covered: BTreeSet<&'static str>,
}

impl<'a> RolloutChecker<'a> {
    pub fn new(case: &'a Case, number: usize) -> RolloutChecker<'a> {
        let rollout = &case.rollouts[number];
        RolloutChecker {
            case,
            rollout,
            number,
            key: cgu_key(&rollout_name(number)),
            blocker: rollout.blocking.and(number.checked_sub(1)).map(|blocker| cgu_key(&rollout_name(blocker))),
            cgu: None,
            free_since: None,
            owed: None,
            admitted: BTreeMap::new(),
            enforced: BTreeSet::new(),
            clock: TimeDelta::zero(),
            batch_began: TimeDelta::zero(),
            may_have_stood: false,
            last_stopped: None,
            started: BTreeMap::new(),
            cancelled_since: None,
            causeless_since: None,
            reruns: Default::default(),
            durations: Default::default(),
            idle_since: None,
            works: Default::default(),
            attempt: Default::default(),
            covered: BTreeSet::new(),
        }
    }

    /// Takes in the stored rollout, and checks what the engine has changed in it.
    pub fn read_status(&mut self, world: &World, history: &History, by_engine: bool) -> CheckResult {
        let Some(new) = world.cgus().get(&self.key) else { return Ok(()) };
        if self.cgu.as_ref().is_some_and(|old| attempt(old) != attempt(new)) {
            self.begin_retry(world, history, new)?;
        }
        let is_paused = history.last_word.paused_at(new).is_some_and(|at| world.now() > history.delays.obeyed_by(at));
        if self.free_since.is_none() && new.spec.enable && !is_paused && self.is_valid_and_unblocked(world, new) {
            self.free_since = Some(world.now());
        }
        let by_spec = self.cancelled_since.or(Some(world.now())).filter(|_| new.spec.cancel);
        self.cancelled_since = by_spec.or(history.last_word.of(new).cancelled_at);
        let Some(old) = self.cgu.replace(new.clone()).filter(|old| !Arc::ptr_eq(old, new)) else { return Ok(()) };
        self.attempt.read(world, new);
        if !by_engine {
            return Ok(());
        }
        let name = &self.key.name;
        ensure!(
            succeeded(&old).is_none_or(|ending| succeeded(new) == Some(ending)),
            "6: the ending of {name} was overwritten"
        );
        let flight = at_work(new).collect_vec();
        ensure!(flight.len() <= self.rollout.concurrency, "1: {name} has admitted {flight:?}");
        self.read_plan(world, history, &old, new)?;
        self.check_lifting(history, world.now(), &old, new)?;
        if has_started(new) && !has_started(&old) {
            self.check_blocker_is_no_cause(world, history)?;
        }
        self.read_rerun(world, &old, new)?;
        self.read_durations(world, history, new)?;
        self.read_batch_clock(history, world.now(), &old, new)?;
        for cluster in in_progress(new).filter(|cluster| !is_in_progress(&old, cluster)) {
            self.start(world, history, cluster)?;
        }
        self.check_timeouts_are_due(world, history, &old, new)?;
        self.check_refusals_are_due(world, history, &old)?;
        if is_done(new) && !is_done(&old) { self.check_results(world, history) } else { Ok(()) }
    }

    /// A plan changes only so that a canary can run again, or so that frozen clusters go last.
    fn read_plan(&mut self, world: &World, history: &History, old: &Cgu, new: &Cgu) -> CheckResult {
        if self.admitted.is_empty() || old.status.remediation_plan == new.status.remediation_plan {
            return Ok(());
        }
        let name = &self.key.name;
        let joined = planned(new).take_while(|cluster| !planned(old).contains(cluster)).collect_vec();
        let may_join = |cluster: &&Name| is_rerunning(new) && self.is_canary(cluster);
        let kept = &new.status.remediation_plan[joined.len()..];
        let is_reordered = !self.rollout.options.sliding
            && history.last_word.has_frozen_a_zone()
            && kept.iter().flatten().sorted().eq(planned(old).sorted())
            && kept.iter().zip(old.status.remediation_plan.iter()).all(|(new, old)| {
                old.iter().all(|cluster| new.contains(cluster) || !self.started.contains_key(cluster))
            });
        let is_kept = kept == &old.status.remediation_plan[..];
        ensure!(joined.iter().all(may_join) && (is_kept || is_reordered), "6: {name} was planned again");
        self.covered.extend((!is_kept).then_some("frozen sites go last"));
        let opened = new.status.remediation_plan[..current_batch(new)].concat();
        self.admitted.retain(|cluster, _| opened.contains(cluster));
        opened.into_iter().for_each(|cluster| _ = self.admitted.entry(cluster).or_insert(world.now()));
        Ok(())
    }

    /// Takes in that a cluster is stored as in progress.
    fn start(&mut self, world: &World, history: &History, cluster: &Name) -> CheckResult {
        let (name, cgu) = (&self.key.name, &world.cgus()[&self.key]);
        ensure!(cgu.spec.enable && !cgu.spec.cancel, "2: {name} started {cluster} while paused or cancelled");
        let hold = &cgu.status.tranche.hold;
        ensure!(hold.is_none(), "9: {name} started {cluster} in spite of {hold:?}");
        self.covered.extend(history.last_word.check_start(&history.delays, cgu, cluster, world.now())?);
        ensure!(self.started.insert(cluster.clone(), world.now()).is_none(), "6: {name} started {cluster} twice");
        if self.rollout.options.sliding
            && in_progress(cgu).any(|other| self.started.get(other).is_some_and(|at| *at < world.now()))
        {
            self.covered.insert("a slot is refilled");
        }
        if let Some(builtins) = &self.case.builtins
            && builtins.check_start(self.case, world, history, cgu, cluster, self.started.len())?
        {
            self.covered.insert("a site starts on an approval");
        }
        self.check_is_not_skipped(cluster)?;
        self.check_none_is_long_broken(history, world.now())?;
        self.check_has_time(history, world.now(), cluster)?;
        self.check_is_not_stopped(history, world.now(), cluster)?;
        self.check_is_within_budget(world, cluster)
    }

    pub fn check_happening(&mut self, world: &World, history: &History, what: &TraceEvent) -> CheckResult {
        let name = self.key.name.clone();
        match what {
            TraceEvent::Batch { cgu, number, .. } if *cgu == self.key => self.admit(world, *number),
            TraceEvent::Condition { cgu, condition }
                if *cgu == self.key && condition.type_ == "Progressing" && condition.status == Truth::True =>
            {
                let all = self.rollout.clusters.iter().cartesian_product(&self.rollout.policies);
                let owed = all.filter(|(cluster, policy)| history.owes(cluster, policy, world.now()));
                self.owed.get_or_insert_with(|| {
                    owed.map(|(cluster, policy)| ((*cluster).into(), (*policy).into())).collect()
                });
                Ok(())
            }
            TraceEvent::Enforced { cgu, cluster, policy } if *cgu == self.key => {
                self.enforced.insert((cluster.clone(), policy.name.clone()));
                self.check_is_not_stopped(history, world.now(), cluster)?;
                history.last_word.check_goes_on(&history.delays, self.stored(), cluster, world.now())?;
                if self.rollout.works {
                    self.check_work(world, history, cluster, &policy.name)?;
                }
                self.check_enforcement(world, history, cluster, &policy.name)
            }
            TraceEvent::Connection { cluster, .. } if self.case.flaps(cluster) && self.is_in_flight(cluster) => {
                self.covered.insert("a site flaps in flight");
                Ok(())
            }
            TraceEvent::Compliance { cluster, policy, .. } if self.rollout.works => {
                self.read_work(world, cluster, &policy.name);
                Ok(())
            }
            TraceEvent::Withdrawn { cgu, cluster, policy } if *cgu == self.key => {
                self.enforced.remove(&(cluster.clone(), policy.name.clone()));
                Ok(())
            }
            TraceEvent::Metadata { cluster, change, .. } if change.key.ends_with(name.as_str()) => {
                ensure!(self.free_since.is_some(), "2: {name} acted on {cluster} while disabled, invalid or blocked");
                let early = change.key.starts_with("after-") && !self.is_finished(world, history, cluster);
                ensure!(!early, "2: {name} ran afterCompletion on {cluster}, which is not complete");
                Ok(())
            }
            TraceEvent::Result { cgu, result } if *cgu == self.key && result.state == "complete" => {
                ensure!(self.is_finished(world, history, &result.name), "5: {name} calls {} complete", result.name);
                Ok(())
            }
            TraceEvent::Condition { cgu, condition } if *cgu == self.key && condition.type_ == "Succeeded" => {
                if condition.status == Truth::True {
                    self.check_success(world, history)
                } else {
                    Ok(())
                }
            }
            _ => Ok(()),
        }
    }

    pub fn check_concurrency(&self, world: &World, history: &History) -> CheckResult {
        let clusters = self.enforced.iter().map(|(cluster, _)| cluster).dedup().collect_vec();
        if clusters.len() > self.rollout.concurrency {
            let exists = |cluster: &Name| has_label(world, cluster, "name").is_some();
            let unfinished =
                clusters.iter().filter(|cluster| exists(cluster) && !self.is_finished(world, history, cluster));
            ensure!(unfinished.count() <= self.rollout.concurrency, "1: {} enforces {clusters:?}", self.key.name);
        }
        Ok(())
    }

    pub fn check_end(&self, world: &World, history: &History) -> CheckResult {
        let (name, cgu) = (&self.key.name, self.stored());
        let (deleted, ended) = (cgu.metadata.deletion_timestamp.is_some(), succeeded(cgu).is_some());
        let gone = world.get(CGU, &self.key).is_none();
        ensure!(gone || !deleted, "7: the deletion of {name} never finished");
        ensure!(gone || ended || self.owed.is_none(), "4: {name} started and never ended");
        let kinds = [Kind::Placement, Kind::PlacementRule, Kind::PlacementBinding, Kind::ManifestWork];
        // A deleted work stays for as long as its site's agent does not answer.
        let mut objects = kinds
            .into_iter()
            .flat_map(|kind| world.list(kind))
            .filter(|it| it["metadata"]["deletionTimestamp"].is_null());
        let left = objects.any(|object| object["metadata"]["labels"][labels::OWNER] == name.as_str());
        let may_keep = self.rollout.keeps_objects && self.stopped_at().is_none();
        ensure!(!left || !(gone || (ended && !may_keep)), "7: {name} left objects behind");
        ensure!(gone || !self.is_retry_due(history), "retry: {name} was never retried");

        let ending = condition::find(&cgu.status.conditions, "Succeeded").map(|condition| condition.message.as_str());
        // The canaries of a sliding window may take all the time that there is.
        if ending.is_some_and(|ending| ending.ends_with("took too long"))
            && !self.rollout.options.sliding
            && history.last_fault.is_none()
            && !self.case.plugins.iter().any(Plugin::closes_slowly)
        {
            let skipped = planned(cgu).find(|cluster| !self.admitted.contains_key(*cluster));
            ensure!(skipped.is_none(), "4: {name} timed out before {skipped:?} had its turn");
        }
        Ok(())
    }

    fn stored(&self) -> &Cgu {
        self.cgu.as_ref().unwrap()
    }

    fn is_in_flight(&self, cluster: &str) -> bool {
        self.cgu.as_ref().is_some_and(|cgu| is_in_progress(cgu, cluster))
    }

    fn timeout(&self) -> TimeDelta {
        TimeDelta::minutes(self.rollout.minutes)
    }

    fn is_valid_and_unblocked(&self, world: &World, cgu: &Cgu) -> bool {
        let lets_pass = |blocker: &Key| match world.cgus().get(blocker).and_then(|blocker| succeeded(blocker)) {
            Some(ending) => ending == Truth::True || self.rollout.blocking != Some(Blocking::Whole),
            None => false,
        };
        cgu.spec.batch_timeout_action != "Unknown" && self.blocker.as_ref().is_none_or(lets_pass)
    }

    fn admit(&mut self, world: &World, number: usize) -> CheckResult {
        let (name, now, cgu) = (&self.key.name, world.now(), world.cgus()[&self.key].clone());
        ensure!(
            self.free_since.is_some() && cgu.spec.enable,
            "2: {name} opened a batch while disabled, invalid or blocked"
        );
        for cluster in cgu.status.remediation_plan[..number].iter().flatten() {
            self.admitted.entry(cluster.clone()).or_insert(now);
        }
        self.batch_began = self.clock;
        Ok(())
    }

    fn check_enforcement(&self, world: &World, history: &History, cluster: &Name, policy: &Name) -> CheckResult {
        let (name, cgu) = (&self.key.name, self.stored());
        ensure!(self.started.contains_key(cluster), "6: {name} enforced {cluster} before its status admitted it");
        let prepared = has_label(world, cluster, &format!("before-{name}"));
        ensure!(prepared != Some(false), "2: {name} enforced {cluster} before its beforeEnable");

        let canary = planned(cgu).find(|other| self.is_canary(other) && result(cgu, other) != Some("complete"));
        ensure!(
            self.is_canary(cluster) || canary.is_none(),
            "3: {name} enforced {cluster} before the canary {canary:?} completed"
        );
        let mut earlier = self.rollout.policies.iter().take_while(|earlier| *earlier != policy);
        let owing = earlier.find(|earlier| !self.has_passed(world, history, cluster, earlier));
        ensure!(owing.is_none(), "3: {name} enforced {policy} on {cluster} before {owing:?}");
        Ok(())
    }

    fn check_success(&self, world: &World, history: &History) -> CheckResult {
        let (name, cgu) = (&self.key.name, self.stored());
        for cluster in &self.rollout.clusters {
            let is_planned = planned(cgu).any(|planned| planned == cluster);
            let done = has_label(world, cluster, &format!("after-{name}"));
            // A selector may take in more than the policies bind.
            let was_unbound = |policy: &&str| history.first(cluster, policy, None, self.attempt.began_at).is_some();
            let is_passed_over = self.rollout.by_label
                && !self.rollout.works
                && result(cgu, cluster).is_none()
                && self.rollout.policies.iter().all(was_unbound);
            if is_planned || (done.is_some() && !is_passed_over) {
                ensure!(result(cgu, cluster) == Some("complete"), "5: {name} succeeded without {cluster}");
                let owes_action = self.rollout.labels_at_close && done == Some(false);
                ensure!(!owes_action, "5: {name} succeeded before afterCompletion ran on {cluster}");
            }
        }
        Ok(())
    }

    fn is_finished(&self, world: &World, history: &History, cluster: &Name) -> bool {
        self.attempt.skips(cluster)
            || self.rollout.policies.iter().all(|policy| self.has_passed(world, history, cluster, policy))
    }

    /// Whether the hub has given the engine grounds to move the cluster past the policy.
    fn has_passed(&self, world: &World, history: &History, cluster: &Name, policy: &str) -> bool {
        if self.rollout.works {
            return self.works.is_finished(cluster, policy);
        }
        let Some(free_since) = self.free_since else { return false };
        let cgu = self.stored();
        let rolled_out = cgu.status.managed_policies_for_upgrade.iter().any(|listed| listed.name == policy);
        let owed = self.owed.as_ref().is_some_and(|owed| owed.contains(&(cluster.clone(), policy.into())));
        match self.admitted.get(cluster) {
            Some(admitted) if owed => {
                let soak = self.case.soaks[POLICIES.iter().position(|name| *name == policy).unwrap()].unwrap_or(0);
                let compliant = history.first(cluster, policy, Some(true), *admitted);
                compliant.is_some_and(|since| since + TimeDelta::seconds(soak) <= world.now() + ROUNDING)
            }
            Some(admitted) if rolled_out => !history.owes(cluster, policy, *admitted),
            _ => !owed && !history.owes(cluster, policy, free_since),
        }
    }
}
