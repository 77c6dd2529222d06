//! The invariants of one rollout.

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
use tranche_sim::world::{Setup, What, World};

use super::{
    case::{Blocking, Case, POLICIES, Rollout, rollout_name},
    history::{History, has_label},
    plugin::Plugin,
};
use crate::support::{CGU, cgu_key};

pub type Verdict = Result<(), String>;

macro_rules! ensure {
    ($holds:expr, $($complaint:tt)*) => {
        let holds: bool = $holds;
        if !holds {
            return Err(format!($($complaint)*));
        }
    };
}
pub(super) use ensure;

/// Stored times are whole seconds.
const ROUNDING: TimeDelta = TimeDelta::seconds(1);

/// What the oracle remembers of a rollout.
pub struct Watch<'a> {
    case: &'a Case,
    rollout: &'a Rollout,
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
    /// The clusters and policies that it enforces.
    enforced: BTreeSet<(Name, Name)>,
    /// The time that surely counts against its timeout, and what that will read when the open batch times out.
    clock: TimeDelta,
    batch_deadline: TimeDelta,
    may_have_stood: bool,
}

fn succeeded(cgu: &Cgu) -> Option<Truth> {
    condition::find(&cgu.status.conditions, "Succeeded").map(|condition| condition.status)
}

fn result<'c>(cgu: &'c Cgu, cluster: &str) -> Option<&'c str> {
    cgu.status.clusters.iter().find(|result| result.name == cluster).map(|result| result.state.as_str())
}

fn is_in_progress(cgu: &Cgu, cluster: &str) -> bool {
    let progress = cgu.status.status.as_ref().and_then(|it| it.current_batch_remediation_progress.get(cluster));
    progress.is_some_and(|progress| progress.state == "InProgress")
}

fn planned(cgu: &Cgu) -> impl Iterator<Item = &Name> {
    cgu.status.remediation_plan.iter().flatten()
}

impl<'a> Watch<'a> {
    pub fn new(case: &'a Case, number: usize) -> Watch<'a> {
        let rollout = &case.rollouts[number];
        Watch {
            case,
            rollout,
            key: cgu_key(&rollout_name(number)),
            blocker: rollout.blocking.and(number.checked_sub(1)).map(|blocker| cgu_key(&rollout_name(blocker))),
            cgu: None,
            free_since: None,
            owed: None,
            admitted: BTreeMap::new(),
            enforced: BTreeSet::new(),
            clock: TimeDelta::zero(),
            batch_deadline: TimeDelta::zero(),
            may_have_stood: false,
        }
    }

    /// Checks the state that has just lasted for `passed`.
    pub fn pass_time(&mut self, history: &History, now: TimeDelta, passed: TimeDelta) -> Verdict {
        let Some(cgu) = self.cgu.as_ref().filter(|_| !passed.is_zero() && !self.admitted.is_empty()) else {
            return Ok(());
        };
        let (name, ended) = (&self.key.name, succeeded(cgu).is_some());
        let has_gates = !self.case.plugins.is_empty();
        let mut unended = self.admitted.keys().filter(|cluster| result(cgu, cluster).is_none());
        let in_flight = unended.any(|cluster| !has_gates || is_in_progress(cgu, cluster));
        self.may_have_stood |= !cgu.spec.enable || has_gates;
        // After a fault, the engine may notice late that a pause is over.
        if ((cgu.spec.enable && !has_gates) || in_flight) && (!self.may_have_stood || history.is_calm(now - passed)) {
            self.clock += passed;
        }
        if !history.is_calm(now - ROUNDING) {
            return Ok(());
        }
        if cgu.metadata.deletion_timestamp.is_some() || (ended && !self.rollout.keeps_objects) {
            ensure!(self.enforced.is_empty(), "4: {name} is over, yet enforces {:?}", self.enforced);
        } else if !ended {
            let slack = if self.may_have_stood { ROUNDING * 5 } else { ROUNDING };
            ensure!(self.clock <= self.timeout() + slack, "4: {name} has run past its timeout");
            ensure!(
                !in_flight || self.clock <= self.batch_deadline + slack,
                "4: a batch of {name} has run past its deadline"
            );
            let late = self.enforced.iter().find(|(cluster, _)| result(cgu, cluster) == Some("timedout"));
            ensure!(late.is_none(), "4: {name} enforces {late:?}, which has timed out");
        }
        Ok(())
    }

    /// Takes in the stored rollout, and checks what the engine has changed in it.
    pub fn read_status(&mut self, world: &World, by_engine: bool) -> Verdict {
        let Some(new) = world.cgus().get(&self.key) else { return Ok(()) };
        if self.free_since.is_none() && new.spec.enable && self.is_valid_and_unblocked(world, new) {
            self.free_since = Some(world.now());
        }
        let Some(old) = self.cgu.replace(new.clone()).filter(|old| by_engine && !Arc::ptr_eq(old, new)) else {
            return Ok(());
        };
        let name = &self.key.name;
        ensure!(
            succeeded(&old).is_none_or(|ending| succeeded(new) == Some(ending)),
            "6: the ending of {name} was overwritten"
        );
        ensure!(
            self.admitted.is_empty() || old.status.remediation_plan == new.status.remediation_plan,
            "6: {name} was planned again"
        );
        self.check_timeouts_are_due(world, &old, new)
    }

    pub fn check_happening(&mut self, world: &World, history: &History, what: &What) -> Verdict {
        let name = self.key.name.clone();
        match what {
            What::Batch { cgu, number, of, .. } if *cgu == self.key => self.admit(world, *number, *of),
            What::Condition { cgu, condition }
                if *cgu == self.key && condition.type_ == "Progressing" && condition.status == Truth::True =>
            {
                let all = self.rollout.clusters.iter().cartesian_product(&self.rollout.policies);
                let owed = all.filter(|(cluster, policy)| history.owes(cluster, policy, world.now()));
                self.owed.get_or_insert_with(|| {
                    owed.map(|(cluster, policy)| ((*cluster).into(), (*policy).into())).collect()
                });
                Ok(())
            }
            What::Enforced { cgu, cluster, policy } if *cgu == self.key => {
                self.enforced.insert((cluster.clone(), policy.name.clone()));
                self.check_enforcement(world, history, cluster, &policy.name)
            }
            What::Withdrawn { cgu, cluster, policy } if *cgu == self.key => {
                self.enforced.remove(&(cluster.clone(), policy.name.clone()));
                Ok(())
            }
            What::Metadata { cluster, change, .. } if change.key.ends_with(name.as_str()) => {
                ensure!(self.free_since.is_some(), "2: {name} acted on {cluster} while disabled, invalid or blocked");
                let early = change.key.starts_with("after-") && !self.is_finished(world, history, cluster);
                ensure!(!early, "2: {name} ran afterCompletion on {cluster}, which is not complete");
                Ok(())
            }
            What::Result { cgu, result } if *cgu == self.key && result.state == "complete" => {
                ensure!(self.is_finished(world, history, &result.name), "5: {name} calls {} complete", result.name);
                Ok(())
            }
            What::Condition { cgu, condition } if *cgu == self.key && condition.type_ == "Succeeded" => {
                if condition.status == Truth::True { self.check_success(world) } else { Ok(()) }
            }
            _ => Ok(()),
        }
    }

    pub fn check_concurrency(&self, world: &World, history: &History) -> Verdict {
        let clusters = self.enforced.iter().map(|(cluster, _)| cluster).dedup().collect_vec();
        if clusters.len() > self.rollout.concurrency {
            let exists = |cluster: &Name| has_label(world, cluster, "name").is_some();
            let unfinished =
                clusters.iter().filter(|cluster| exists(cluster) && !self.is_finished(world, history, cluster));
            ensure!(unfinished.count() <= self.rollout.concurrency, "1: {} enforces {clusters:?}", self.key.name);
        }
        Ok(())
    }

    pub fn check_end(&self, world: &World, history: &History) -> Verdict {
        let (name, cgu) = (&self.key.name, self.stored());
        let (deleted, ended) = (cgu.metadata.deletion_timestamp.is_some(), succeeded(cgu).is_some());
        let gone = world.get(CGU, &self.key).is_none();
        ensure!(gone || !deleted, "7: the deletion of {name} never finished");
        ensure!(gone || ended || self.owed.is_none(), "4: {name} started and never ended");
        let mut objects = world.list(Kind::Placement).chain(world.list(Kind::PlacementBinding));
        let left = objects.any(|object| object["metadata"]["labels"][labels::OWNER] == name.as_str());
        ensure!(!left || !(gone || (ended && !self.rollout.keeps_objects)), "7: {name} left objects behind");

        let ending = condition::find(&cgu.status.conditions, "Succeeded").map(|condition| condition.message.as_str());
        if ending == Some("Policy remediation took too long")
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

    fn admit(&mut self, world: &World, number: usize, of: usize) -> Verdict {
        let (name, now, cgu) = (&self.key.name, world.now(), world.cgus()[&self.key].clone());
        ensure!(
            self.free_since.is_some() && cgu.spec.enable,
            "2: {name} opened a batch while disabled, invalid or blocked"
        );
        for cluster in cgu.status.remediation_plan[..number].iter().flatten() {
            self.admitted.entry(cluster.clone()).or_insert(now);
        }
        self.batch_deadline = self.clock + (self.timeout() - self.clock) / i32::try_from(of - number + 1).unwrap();
        Ok(())
    }

    fn check_enforcement(&self, world: &World, history: &History, cluster: &Name, policy: &Name) -> Verdict {
        let (name, cgu, canaries) = (&self.key.name, self.stored(), self.rollout.canaries());
        ensure!(self.admitted.contains_key(cluster), "6: {name} enforced {cluster} before its status admitted it");
        let prepared = has_label(world, cluster, &format!("before-{name}"));
        ensure!(prepared != Some(false), "2: {name} enforced {cluster} before its beforeEnable");

        let is_canary = |cluster: &Name| canaries.contains(&cluster.as_str());
        let canary = planned(cgu).find(|other| is_canary(other) && result(cgu, other) != Some("complete"));
        ensure!(
            is_canary(cluster) || canary.is_none(),
            "3: {name} enforced {cluster} before the canary {canary:?} completed"
        );
        let mut earlier = self.rollout.policies.iter().take_while(|earlier| *earlier != policy);
        let owing = earlier.find(|earlier| !self.has_passed(world, history, cluster, earlier));
        ensure!(owing.is_none(), "3: {name} enforced {policy} on {cluster} before {owing:?}");
        Ok(())
    }

    /// No cluster times out before the deadline that the stored times give. A pause only puts that off.
    fn check_timeouts_are_due(&self, world: &World, old: &Cgu, new: &Cgu) -> Verdict {
        let Some(progress) = &old.status.status else { return Ok(()) };
        let Some((start, batch_start)) = progress.started_at.zip(progress.current_batch_started_at) else {
            return Ok(());
        };
        let batches_left = old.status.remediation_plan.len() as i64 - progress.current_batch + 1;
        let deadline = batch_start + (self.timeout() - (batch_start - start)) / i32::try_from(batches_left).unwrap();
        let timed_out =
            planned(new).find(|cluster| result(old, cluster).is_none() && result(new, cluster) == Some("timedout"));
        let is_due = Setup::default().zero + world.now() + ROUNDING >= deadline;
        ensure!(is_due || timed_out.is_none(), "4: {} timed {timed_out:?} out before {deadline}", self.key.name);
        Ok(())
    }

    fn check_success(&self, world: &World) -> Verdict {
        let (name, cgu) = (&self.key.name, self.stored());
        let filtered = self.blocker.is_some() && self.rollout.blocking == Some(Blocking::Filtered);
        for cluster in &self.rollout.clusters {
            let is_planned = planned(cgu).any(|planned| planned == cluster);
            let done = has_label(world, cluster, &format!("after-{name}"));
            if is_planned || (done.is_some() && !filtered) {
                ensure!(result(cgu, cluster) == Some("complete"), "5: {name} succeeded without {cluster}");
                ensure!(done != Some(false), "5: {name} succeeded before afterCompletion ran on {cluster}");
            }
        }
        Ok(())
    }

    fn is_finished(&self, world: &World, history: &History, cluster: &Name) -> bool {
        self.rollout.policies.iter().all(|policy| self.has_passed(world, history, cluster, policy))
    }

    /// Whether the hub has given the engine grounds to move the cluster past the policy.
    fn has_passed(&self, world: &World, history: &History, cluster: &Name, policy: &str) -> bool {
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
