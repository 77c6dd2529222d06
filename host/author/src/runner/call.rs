//! Makes the calls for one question as the engine does, and has the core check them.

use std::sync::Arc;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, Time};
use tranche_core::{
    answers::{Query, QueryInput},
    hook::{Call, Kept, Outcome, Point, Progress, Question, Read, Returned, Timers},
    plugin::CallConfig,
    spokes::{Spokes, Views},
};
use tranche_sandbox::Sandbox;
use tranche_sim::{
    CallFixture,
    outside::{FakeOutside, SpokeClock},
};

use super::CaseUsage;
use crate::{
    Case,
    transcript::{SentRequest, Transcript},
};

/// How often a call is made again because a spoke read that it began has come back.
const MAX_ROUNDS: usize = 8;
/// About what one plugin has for its state in a small rollout.
const STATE_BYTES: usize = 1 << 20;

pub struct CaseRun<'a> {
    sandbox: &'a Sandbox,
    fixture: &'a CallFixture,
    case: &'a Case,
    plugin: Name,
    config: &'a CallConfig,
    planned: &'a [Name],
    now: Time,
    outside: Arc<FakeOutside>,
    views: Views,
    pub transcript: Transcript,
    pub usage: CaseUsage,
}

impl<'a> CaseRun<'a> {
    pub fn new(
        sandbox: &'a Sandbox,
        fixture: &'a CallFixture,
        case: &'a Case,
        plugin: Name,
        config: &'a CallConfig,
        planned: &'a [Name],
    ) -> Self {
        let (now, outside) =
            (case.now.unwrap_or(fixture.zero), FakeOutside::new(fixture.outside.clone(), fixture.zero));
        outside.set_time(now - fixture.zero);
        let (transcript, usage) = (Transcript::default(), CaseUsage::within(&config.limits));
        CaseRun {
            sandbox,
            fixture,
            case,
            plugin,
            config,
            planned,
            now,
            outside: outside.into(),
            views: Views::new(),
            transcript,
            usage,
        }
    }

    pub async fn execute(&mut self) {
        if self.case.point == Point::Inspect {
            let returned = self.call(Question::Inspect).await;
            return self.transcript.add_inspection(self.config, returned, self.now);
        }
        for queries in self.queries().chunks(self.config.component.batch_size) {
            let returned = self.call(tranche_engine::question(&self.fixture.cgu, &self.progress(), queries)).await;
            self.transcript.add_call(self.config, queries, returned);
        }
    }

    fn queries(&self) -> Vec<(Query, QueryInput)> {
        let point = self.case.point;
        let input = match point {
            Point::Select => QueryInput::Candidates(self.planned.to_vec()),
            Point::Validate | Point::Report => QueryInput::Nothing,
            _ if point.is_about_clusters() => QueryInput::State(self.case.state.clone()),
            _ => QueryInput::State(self.rollout_state()),
        };
        let is_asked = |name: &&Name| point != Point::ClusterGate || !self.case.results.clusters().contains(name);
        let clusters = self.planned.iter().filter(is_asked).cloned().map(Some);
        let subjects = if point.is_about_clusters() { clusters.collect() } else { vec![None] };
        let query = |cluster| Query { plugin: self.plugin.clone(), point, cluster, outcome: self.outcome() };
        subjects.into_iter().map(|cluster| (query(cluster), input.clone())).collect()
    }

    /// At a point that is about the rollout, that is the subject, and either key of a case gives its state.
    fn rollout_state(&self) -> Option<String> {
        let Case { point, state, rollout_state, .. } = self.case;
        rollout_state.clone().or(state.clone().filter(|_| !point.is_about_clusters()))
    }

    fn kept(&self) -> Kept {
        let subjects = self.queries().into_iter().map(|(query, _)| query.cluster);
        let inherited = subjects.filter(|_| self.case.inherited).collect();
        Kept {
            rollout: self.rollout_state(),
            inherited,
            bytes_left: STATE_BYTES,
            released_at: self.case.progress.released_at,
        }
    }

    fn outcome(&self) -> Option<Outcome> {
        self.case.point.is_closing().then(|| self.case.outcome.unwrap_or(Outcome::Complete))
    }

    /// A hub answers a first spoke read with "pending", and calls again when it knows. Only the last call counts here.
    async fn call(&mut self, question: Question) -> Returned {
        let mut rounds = 0;
        loop {
            let (returned, used) =
                self.sandbox.call_measured(self.describe(question.clone()), self.outside.clone()).await;
            let exchanges = self.outside.take_exchanges();
            self.usage.add(used);
            rounds += 1;
            if !self.open_views(&returned.reads) || rounds > MAX_ROUNDS {
                self.transcript
                    .requests
                    .extend(exchanges.into_iter().map(|it| SentRequest::new(it.request, it.status)));
                return returned;
            }
        }
    }

    /// Whether any of these reads was of a spoke object that had no view.
    fn open_views(&mut self, reads: &[Read]) -> bool {
        use Point::*;
        let is_enforced =
            matches!(self.case.point, FlightGate | CompletionGate | ClusterApplied | ClusterClose | RolloutEnd);
        let clock = SpokeClock { now: self.now - self.fixture.zero, enforced: is_enforced.then(TimeDelta::zero) };
        let before = self.views.len();
        for read in reads {
            if let Read::Spoke(cluster, scope) = read {
                self.views.insert((cluster.clone(), scope.clone()), self.fixture.outside.seen(cluster, scope, clock));
            }
        }
        self.views.len() > before
    }

    fn describe(&self, question: Question) -> Call {
        let CallConfig { component, grants, limits, settings, monitor } = self.config.clone();
        Call {
            plugin: self.plugin.clone(),
            digest: component.digest.clone(),
            grants,
            limits,
            settings,
            dry_run: monitor,
            cgu: (question != Question::Inspect).then(|| self.fixture.cgu.clone().into()),
            progress: self.progress(),
            timers: self.timers(),
            kept: self.kept(),
            earlier: Default::default(),
            fleet: self.fixture.fleet.clone(),
            spokes: Spokes::new(Some(self.views.clone()), self.plan().iter().cloned()),
            now: self.now,
            question,
        }
    }

    fn plan(&self) -> &[Name] {
        if self.case.has_plan() { self.planned } else { &[] }
    }

    /// At the completion gate, every cluster has only just arrived.
    fn timers(&self) -> Timers {
        let arrived = self.plan().iter().filter(|_| self.case.point == Point::CompletionGate);
        Timers {
            batch_left: self.case.progress.batch_deadline.map(|deadline| deadline - self.now),
            steady_since: arrived.map(|name| (name.clone(), self.now)).collect(),
        }
    }

    fn progress(&self) -> Progress {
        let Case { point, progress: ref counts, ref results, .. } = *self.case;
        Progress {
            broken: 0,
            released_at: counts.released_at,
            started: !matches!(point, Point::Validate | Point::Select | Point::RolloutGate | Point::Inspect),
            paused: !self.fixture.cgu.spec.enable,
            outcome: self.outcome().filter(|_| point == Point::RolloutEnd),
            planned: self.plan().len() as u32,
            in_flight: counts.in_flight.max(results.in_flight.len() as u32),
            complete: counts.complete.max(results.complete.len() as u32),
            timed_out: counts.timed_out.max(results.timed_out.len() as u32),
            failed: counts.failed.max(results.failed.len() as u32),
            batch: counts.batch,
            batches: counts.batches,
            batch_deadline: counts.batch_deadline,
            deadline: counts.deadline,
        }
    }
}
