//! Checks a run whose specs are known beforehand, against the hub's objects, the happenings and what the sites hold.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use tranche_api::Kind;
use tranche_engine::{Request, Verb};
use tranche_sim::world::{Step, TraceEntry, TraceEvent, World, WorldError};

use super::{
    case::Case,
    check::{CheckResult, Checker, ensure},
    compliance::ComplianceChecker,
    history::History,
    operator::Operator,
    plugin::CallLog,
    plugin_calls::PluginCallChecker,
    plugin_objects::ObjectChecker,
    rollout::RolloutChecker,
};
use crate::support::LIMIT;

pub struct SpecChecker<'a> {
    case: &'a Case,
    history: History,
    compliance: ComplianceChecker,
    rollouts: Vec<RolloutChecker<'a>>,
    plugin_calls: PluginCallChecker<'a>,
    objects: ObjectChecker,
    operator: Operator,
    /// How many happenings have been checked.
    checked: usize,
    now: TimeDelta,
}

impl<'a> SpecChecker<'a> {
    pub fn new(case: &'a Case, call_log: CallLog) -> SpecChecker<'a> {
        let rollouts = (0..case.rollouts.len()).map(|number| RolloutChecker::new(case, number)).collect();
        SpecChecker {
            case,
            history: History::default(),
            compliance: ComplianceChecker::default(),
            rollouts,
            plugin_calls: PluginCallChecker::new(case, call_log),
            objects: ObjectChecker::default(),
            operator: Operator::new(case.approves_by_annotation()),
            checked: 0,
            now: TimeDelta::zero(),
        }
    }
}

impl Checker for SpecChecker<'_> {
    fn step(&mut self, world: &mut World) -> Result<Step, WorldError> {
        let step = world.step(LIMIT)?;
        Ok(self.operator.answer(world, step, |cgu| self.history.last_word.paused_at(cgu).is_some()))
    }

    fn check_step(&mut self, world: &World, step: &Step) -> CheckResult {
        let passed = world.now() - std::mem::replace(&mut self.now, world.now());
        let news = &world.trace()[std::mem::replace(&mut self.checked, world.trace().len())..];
        let outage = self.case.outage_end(self.now);
        self.history.last_fault = self.history.last_fault.max(outage);
        self.history.last_crash = self.history.last_crash.max(outage);
        outage.into_iter().for_each(|end| self.history.delays.engine_is_down(end));
        self.history.sample(world, step, news);
        self.compliance.check_step(world, &self.history, step, news)?;
        let calls = self.plugin_calls.check_calls(world, &self.history)?;
        news.iter().try_for_each(|news| self.plugin_calls.check_happening(world, &news.what))?;
        self.objects.check_step(world, news)?;
        if let Step::Request(request) = step {
            check_request(request, news)?;
            self.plugin_calls.read_statuses(world, &self.history)?;
        }
        for rollout in &mut self.rollouts {
            rollout.pass_time(&self.history, self.now, passed)?;
            if !passed.is_zero() {
                rollout.check_nothing_is_overdue(&self.history, self.now)?;
                rollout.check_hold_has_cause(world, &self.history, self.now - passed)?;
                rollout.check_sites_finish(world, &self.history)?;
                rollout.check_nothing_idles(&self.history, self.plugin_calls.is_full(), self.now - passed..self.now)?;
            }
            rollout.read_status(world, &self.history, matches!(step, Step::Request(_)))?;
            calls.iter().try_for_each(|call| rollout.check_call(call))?;
            news.iter().try_for_each(|news| rollout.check_happening(world, &self.history, &news.what))?;
            rollout.check_concurrency(world, &self.history)?;
        }
        Ok(())
    }

    fn check_end(&mut self, world: &World) -> CheckResult {
        self.rollouts.iter().try_for_each(|rollout| rollout.check_end(world, &self.history))?;
        self.rollouts.iter().filter(|_| self.case.is_transient).try_for_each(RolloutChecker::check_has_succeeded)?;
        self.objects.check_end()?;
        self.plugin_calls.check_end()
    }

    fn covered(&self) -> Vec<String> {
        self.rollouts
            .iter()
            .flat_map(|rollout| &rollout.covered)
            .chain(&self.compliance.covered)
            .chain(&self.objects.covered)
            .chain(&self.history.last_word.covered)
            .map(|situation| situation.to_string())
            .collect()
    }

    fn excuses(&self) -> BTreeSet<&'static str> {
        self.history.delays.used.take()
    }
}

/// Checks a request, which brought these happenings.
pub fn check_request(request: &Request, news: &[TraceEntry]) -> CheckResult {
    let enforced = news.iter().any(|news| matches!(news.what, TraceEvent::Enforced { .. }));
    let guarded = match (&request.verb, request.kind) {
        (Verb::Save(save), Kind::ClusterGroupUpgrade) => save.patch()["metadata"]["resourceVersion"].is_string(),
        (Verb::Patch(patch), _) if enforced => patch["metadata"]["resourceVersion"].is_string(),
        _ => true,
    };
    ensure!(guarded, "6: a write names no resourceVersion: {request:?}");
    Ok(())
}
