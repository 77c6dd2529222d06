//! Plays the actions of a case, and checks its run.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use tranche_sim::world::{Job, JobEvent, Step, World, WorldError};

use super::{
    ChaosCase, STEPS,
    actions::{AppliedChange, Injector},
    safety::StoredRollout,
};
use crate::{
    invariants::{
        check::{CheckResult, Checker, ensure},
        compliance::ComplianceChecker,
        history::History,
        operator::Operator,
        plugin::CallLog,
        plugin_calls::check_all_is_closed,
        spec_checker::check_request,
    },
    support::*,
};

pub struct ChaosChecker<'a> {
    pub(super) case: &'a ChaosCase,
    pub(super) injector: Injector,
    pub(super) covered: BTreeSet<&'static str>,
    operator: Operator,
    call_log: CallLog,
    pub(super) history: History,
    compliance: ComplianceChecker,
    pub(super) rollouts: BTreeMap<Key, StoredRollout>,
    /// How many happenings have been checked, and up to when.
    checked: (usize, TimeDelta),
}

impl<'a> ChaosChecker<'a> {
    pub fn new(case: &'a ChaosCase, manifests: Vec<(Kind, Value)>, call_log: CallLog) -> ChaosChecker<'a> {
        let (covered, history, compliance, rollouts, checked) = Default::default();
        ChaosChecker {
            case,
            injector: Injector::new(&case.actions, manifests),
            covered,
            operator: Operator::default(),
            call_log,
            history,
            compliance,
            rollouts,
            checked,
        }
    }

    fn check_happening(&mut self, world: &World, what: &TraceEvent, by_engine: bool) -> CheckResult {
        match what {
            TraceEvent::Enforced { cgu, cluster, policy } => {
                let rollout = self.rollouts.entry(cgu.clone()).or_default();
                rollout.enforce(cluster, &policy.name);
                if by_engine {
                    rollout.check_turn(&self.history, cluster, &policy.name)?;
                }
            }
            TraceEvent::Withdrawn { cgu, cluster, policy } => {
                self.rollouts.entry(cgu.clone()).or_default().withdraw(cluster, &policy.name);
            }
            TraceEvent::Compliance { cluster, policy, .. } if policy.namespace == "default" => {
                self.rollouts.values_mut().for_each(|rollout| rollout.finish_work(cluster, &policy.name));
            }
            TraceEvent::Approved { cluster, .. } => {
                let is_due =
                    |rollout: &StoredRollout| rollout.check_turn(&self.history, cluster, &STEPS[1].into()).is_ok();
                ensure!(self.rollouts.values().any(is_due), "3: {cluster} got an approval out of its turn");
                self.covered.insert("an InstallPlan is approved");
            }
            TraceEvent::Job { cluster, job: Job::Backup, news: JobEvent::Began } => {
                let pre_caches =
                    world.cgus().values().filter_map(|cgu| cgu.status.precaching.as_ref()?.status.get(cluster));
                let unready = pre_caches.into_iter().find(|state| *state != "Succeeded");
                // An offline site hears late what was asked of it, and by then the rollout may be another.
                let is_undecidable = self.injector.changes().any(|change| !matches!(change, AppliedChange::Clock(_)));
                ensure!(
                    unready.is_none() || is_undecidable,
                    "jobs: {cluster} is backed up with its pre-caching {unready:?}"
                );
            }
            _ => {}
        }
        Ok(())
    }
}

impl Checker for ChaosChecker<'_> {
    fn step(&mut self, world: &mut World) -> Result<Step, WorldError> {
        let step = self.injector.step(world)?;
        Ok(self.operator.answer(world, step, |_| false))
    }

    fn check_step(&mut self, world: &World, step: &Step) -> CheckResult {
        let (checked, then) = std::mem::replace(&mut self.checked, (world.trace().len(), world.now()));
        let news = &world.trace()[checked..];
        if world.now() - then > TimeDelta::seconds(2) {
            self.rollouts.values().try_for_each(|rollout| rollout.check_is_withdrawn(&self.history, world.now()))?;
        }
        self.history.sample(world, step, news);
        self.compliance.check_step(world, &self.history, step, news)?;
        if let Step::Request(request) = step {
            check_request(request, news)?;
        }
        for (key, cgu) in world.cgus() {
            self.rollouts.entry(key.clone()).or_default().read(world, &self.history, cgu)?;
        }
        news.iter().try_for_each(|news| self.check_happening(world, &news.what, matches!(step, Step::Request(_))))?;
        self.check_no_site_starves(world)?;
        self.rollouts.values().try_for_each(|rollout| rollout.check_concurrency(world, &self.history))
    }

    fn check_end(&mut self, world: &World) -> CheckResult {
        self.check_end_state(world)?;
        check_all_is_closed(&self.call_log.lock().unwrap())
    }

    fn covered(&self) -> Vec<String> {
        let own = self.covered.iter().chain(&self.history.last_word.covered);
        let own = own.chain(self.rollouts.values().flat_map(|rollout| &rollout.covered));
        own.map(|it| it.to_string()).chain(self.injector.covered.iter().cloned()).collect()
    }

    fn excuses(&self) -> BTreeSet<&'static str> {
        self.history.delays.used.take()
    }
}
