//! Plays the upsets of a case, and judges its run.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use tranche_sim::world::{Job, JobNews, Step, World, WorldError};

use super::{
    Case, STEPS,
    safety::Record,
    upsets::{Change, Vandal},
};
use crate::{
    invariants::{
        dealings::check_all_is_closed,
        history::History,
        oracle::check_request,
        plugin::Journal,
        trial::Referee,
        truth::Auditor,
        watch::{Verdict, ensure},
    },
    support::*,
};

pub struct Judge<'a> {
    pub(super) case: &'a Case,
    pub(super) vandal: Vandal,
    pub(super) met: BTreeSet<&'static str>,
    journal: Journal,
    pub(super) history: History,
    auditor: Auditor,
    pub(super) records: BTreeMap<Key, Record>,
    /// How many happenings have been judged, and up to when.
    judged: (usize, TimeDelta),
}

impl<'a> Judge<'a> {
    pub fn new(case: &'a Case, manifests: Vec<(Kind, Value)>, journal: Journal) -> Judge<'a> {
        let (met, history, auditor, records, judged) = Default::default();
        Judge { case, vandal: Vandal::new(&case.upsets, manifests), met, journal, history, auditor, records, judged }
    }

    fn check_happening(&mut self, world: &World, what: &What, by_engine: bool) -> Verdict {
        match what {
            What::Enforced { cgu, cluster, policy } => {
                let record = self.records.entry(cgu.clone()).or_default();
                record.enforce(cluster, &policy.name);
                if by_engine {
                    record.check_turn(&self.history, cluster, &policy.name)?;
                }
            }
            What::Withdrawn { cgu, cluster, policy } => {
                self.records.entry(cgu.clone()).or_default().withdraw(cluster, &policy.name);
            }
            What::Compliance { cluster, policy, .. } if policy.namespace == "default" => {
                self.records.values_mut().for_each(|record| record.finish_work(cluster, &policy.name));
            }
            What::Approved { cluster, .. } => {
                let is_due = |record: &Record| record.check_turn(&self.history, cluster, &STEPS[1].into()).is_ok();
                ensure!(self.records.values().any(is_due), "3: {cluster} got an approval out of its turn");
                self.met.insert("an InstallPlan is approved");
            }
            What::Job { cluster, job: Job::Backup, news: JobNews::Began } => {
                let pre_caches =
                    world.cgus().values().filter_map(|cgu| cgu.status.precaching.as_ref()?.status.get(cluster));
                let unready = pre_caches.into_iter().find(|state| *state != "Succeeded");
                // An offline site hears late what was asked of it, and by then the rollout may be another.
                let is_moot = self.vandal.changes().any(|change| !matches!(change, Change::Clock(_)));
                ensure!(unready.is_none() || is_moot, "jobs: {cluster} is backed up with its pre-caching {unready:?}");
            }
            _ => {}
        }
        Ok(())
    }
}

impl Referee for Judge<'_> {
    fn step(&mut self, world: &mut World) -> Result<Step, WorldError> {
        self.vandal.step(world)
    }

    fn check_step(&mut self, world: &World, step: &Step) -> Verdict {
        let (judged, then) = std::mem::replace(&mut self.judged, (world.happenings().len(), world.now()));
        let news = &world.happenings()[judged..];
        if world.now() - then > TimeDelta::seconds(2) {
            self.records.values().try_for_each(|record| record.check_is_withdrawn(&self.history, world.now()))?;
        }
        self.history.sample(world, step, news);
        self.auditor.check_step(world, &self.history, step, news)?;
        if let Step::Request(request) = step {
            check_request(request, news)?;
        }
        for (key, cgu) in world.cgus() {
            self.records.entry(key.clone()).or_default().read(world, &self.history, cgu)?;
        }
        news.iter().try_for_each(|news| self.check_happening(world, &news.what, matches!(step, Step::Request(_))))?;
        self.check_nothing_lingers(world)?;
        self.records.values().try_for_each(|record| record.check_concurrency(world, &self.history))
    }

    fn check_end(&mut self, world: &World) -> Verdict {
        self.check_end_state(world)?;
        check_all_is_closed(&self.journal.lock().unwrap())
    }

    fn met(&self) -> Vec<String> {
        self.met.iter().map(|it| it.to_string()).chain(self.vandal.met.iter().cloned()).collect()
    }

    fn excuses(&self) -> BTreeSet<&'static str> {
        self.history.delays.used.take()
    }
}
