//! Judges a run by the hub's objects, the record and what the sites hold. Each complaint begins with the number of its invariant,
//! or the name of the promise.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use tranche_api::Kind;
use tranche_engine::{Request, Verb};
use tranche_sim::world::{Happening, Step, What, World, WorldError};

use super::{
    builtins::Approver,
    case::Case,
    dealings::Dealings,
    history::History,
    plugin::Journal,
    trial::Referee,
    truth::Auditor,
    watch::{Verdict, Watch, ensure},
};
use crate::support::LIMIT;

pub struct Oracle<'a> {
    case: &'a Case,
    history: History,
    auditor: Auditor,
    watches: Vec<Watch<'a>>,
    dealings: Dealings<'a>,
    approver: Approver,
    /// How many happenings have been judged.
    judged: usize,
    now: TimeDelta,
}

impl<'a> Oracle<'a> {
    pub fn new(case: &'a Case, journal: Journal) -> Oracle<'a> {
        let watches = (0..case.rollouts.len()).map(|number| Watch::new(case, number)).collect();
        Oracle {
            case,
            history: History::default(),
            auditor: Auditor::default(),
            watches,
            dealings: Dealings::new(case, journal),
            approver: Approver::default(),
            judged: 0,
            now: TimeDelta::zero(),
        }
    }
}

impl Referee for Oracle<'_> {
    fn step(&mut self, world: &mut World) -> Result<Step, WorldError> {
        let step = world.step(LIMIT)?;
        if matches!(step, Step::Request(_)) {
            self.approver.answer(world);
        }
        Ok(step)
    }

    fn check_step(&mut self, world: &World, step: &Step) -> Verdict {
        let passed = world.now() - std::mem::replace(&mut self.now, world.now());
        let news = &world.happenings()[std::mem::replace(&mut self.judged, world.happenings().len())..];
        let outage = self.case.outage_end(self.now);
        self.history.last_fault = self.history.last_fault.max(outage);
        self.history.last_crash = self.history.last_crash.max(outage);
        outage.into_iter().for_each(|end| self.history.delays.engine_is_down(end));
        self.history.sample(world, step, news);
        self.auditor.check_step(world, &self.history, step, news)?;
        let calls = self.dealings.check_calls(world, &self.history)?;
        news.iter().try_for_each(|news| self.dealings.check_happening(world, &news.what))?;
        if let Step::Request(request) = step {
            check_request(request, news)?;
            self.dealings.read_statuses(world, &self.history)?;
        }
        for watch in &mut self.watches {
            watch.pass_time(&self.history, self.now, passed)?;
            if !passed.is_zero() {
                watch.check_nothing_is_overdue(&self.history, self.now)?;
                watch.check_sites_finish(world, &self.history)?;
                watch.check_nothing_idles(&self.history, self.dealings.is_full(), self.now - passed..self.now)?;
            }
            watch.read_status(world, &self.history, matches!(step, Step::Request(_)))?;
            calls.iter().try_for_each(|call| watch.check_call(call))?;
            news.iter().try_for_each(|news| watch.check_happening(world, &self.history, &news.what))?;
            watch.check_concurrency(world, &self.history)?;
        }
        Ok(())
    }

    fn check_end(&mut self, world: &World) -> Verdict {
        self.watches.iter().try_for_each(|watch| watch.check_end(world, &self.history))?;
        self.watches.iter().filter(|_| self.case.is_hopeful).try_for_each(Watch::check_has_succeeded)?;
        self.dealings.check_end()
    }

    fn met(&self) -> Vec<String> {
        self.watches
            .iter()
            .flat_map(|watch| &watch.met)
            .chain(&self.auditor.met)
            .map(|situation| situation.to_string())
            .collect()
    }

    fn excuses(&self) -> BTreeSet<&'static str> {
        self.history.delays.used.take()
    }
}

/// Checks a request, which brought these happenings.
pub fn check_request(request: &Request, news: &[Happening]) -> Verdict {
    let enforced = news.iter().any(|news| matches!(news.what, What::Enforced { .. }));
    let guarded = match (&request.verb, request.kind) {
        (Verb::Save(save), Kind::ClusterGroupUpgrade) => save.patch()["metadata"]["resourceVersion"].is_string(),
        (Verb::Patch(patch), _) if enforced => patch["metadata"]["resourceVersion"].is_string(),
        _ => true,
    };
    ensure!(guarded, "6: a write names no resourceVersion: {request:?}");
    Ok(())
}
