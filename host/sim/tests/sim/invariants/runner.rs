//! Plays one case under a checker until nothing more happens, and then again with a new engine, which must write nothing.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_engine::Request;
use tranche_sim::world::{Fault, Step, Stop, TraceEntry, World};

use super::{
    LEFT_OPEN, NO_PLACE, NOT_AFTER,
    case::FAULTS_END,
    check::{CheckResult, Checker, ensure},
    plugin::CallLog,
    recorder::Recorder,
    seeds::Played,
};

use crate::support::*;

/// A case that has been played.
pub struct SeedRun {
    pub result: CheckResult,
    pub covered: BTreeSet<String>,
    pub excuses: BTreeSet<&'static str>,
    world: World,
    call_log: CallLog,
    calls: Calls,
    recorder: Recorder,
    /// The engine's requests, as they reached the API server.
    requests: Vec<(TimeDelta, Request)>,
}

impl SeedRun {
    pub fn play(mut checker: impl Checker, hub: Hub, call_log: CallLog, recorder: Recorder) -> SeedRun {
        let (calls, world) = (hub.calls.clone(), hub.world());
        let (covered, excuses) = Default::default();
        let mut run = SeedRun { result: Ok(()), covered, excuses, world, call_log, calls, recorder, requests: vec![] };
        let checked = run.play_out(&mut checker).and_then(|()| run.restart(&mut checker));
        run.result = checked.map_err(|fault| format!("at {}: {fault}", clock(run.world.now())));
        let happened = run.world.trace().iter().flat_map(|happening| situations(&happening.what));
        run.covered = happened.chain(checker.covered()).collect();
        run.excuses = checker.excuses();
        if run.covered.contains("InvariantBroken") {
            run.result = run.result.and(Err("the engine's own checks halted a rollout".into()));
        }
        run
    }

    fn play_out(&mut self, checker: &mut impl Checker) -> CheckResult {
        loop {
            let step = checker.step(&mut self.world).map_err(|error| error.to_string())?;
            self.calls.take().iter().for_each(|call| self.recorder.call(self.world.now(), call));
            if let Step::Request(request) = &step {
                self.recorder.request(self.world.now(), request);
            }
            match step {
                Step::Stopped(Stop::Quiet) => return checker.check_end(&self.world),
                Step::Stopped(Stop::Limit) => return Err("7: the engine never comes to rest".into()),
                step => {
                    checker.check_step(&self.world, &step)?;
                    if let Step::Request(request) = step {
                        self.requests.push((self.world.now(), request));
                    }
                }
            }
        }
    }

    fn restart(&mut self, checker: &mut impl Checker) -> CheckResult {
        let (writes, requests) = (self.world.writes(), self.requests.len());
        self.world.schedule(self.world.now().max(FAULTS_END), Edit::Restart(TimeDelta::minutes(1)));
        self.play_out(checker)?;
        let sent = &self.requests[requests..];
        ensure!(self.world.writes() == writes, "7: a new engine wrote to a settled hub: {sent:?}");
        Ok(())
    }

    fn calls(&self) -> Vec<String> {
        self.call_log.lock().unwrap().iter().map(|entry| format!("{} {entry:?}", clock(entry.at))).collect()
    }
}

impl Played for SeedRun {
    fn outcome(&self) -> (CheckResult, BTreeSet<String>, BTreeSet<&'static str>) {
        (self.result.clone(), self.covered.clone(), self.excuses.clone())
    }

    /// It must have made the same requests and calls in the same order, to the same effect.
    fn is_same_as(&self, other: &SeedRun) -> CheckResult {
        same(&self.requests, &other.requests)?;
        same(&self.calls(), &other.calls())?;
        same(self.world.trace(), other.world.trace())
    }

    fn timeline(&self) -> String {
        let line = |TraceEntry { at, what }: &TraceEntry| Some(format!("{} {}", clock(*at), describe_happening(what)?));
        self.world.trace().iter().filter_map(line).chain(self.calls()).join("\n")
    }
}

pub fn same<T: PartialEq + std::fmt::Debug>(first: &[T], second: &[T]) -> CheckResult {
    let difference = first.iter().zip_longest(second).find(|pair| pair.as_ref().left() != pair.as_ref().right());
    ensure!(difference.is_none(), "trace: two runs of one seed part at {difference:?}");
    Ok(())
}

fn situations(what: &TraceEvent) -> Vec<String> {
    match what {
        TraceEvent::Fault(fault) => vec![format!("{fault:?}")],
        TraceEvent::Result { result, .. } => vec![result.state.to_string()],
        TraceEvent::Condition { condition, .. } if condition.message.contains(NOT_AFTER) => vec![NOT_AFTER.into()],
        TraceEvent::Condition { condition, .. } => vec![condition.reason.to_string(), condition.message.clone()],
        TraceEvent::Waiting { text, .. } | TraceEvent::Warning { text, .. } => {
            [NO_PLACE, LEFT_OPEN].into_iter().filter(|words| text.contains(words)).map(String::from).collect()
        }
        TraceEvent::Job { job, news, .. } => vec![format!("{job:?} {news:?}")],
        _ => vec![],
    }
}

pub fn describe_happening(what: &TraceEvent) -> Option<String> {
    Some(match what {
        TraceEvent::Event { .. }
        | TraceEvent::PluginCondition { .. }
        | TraceEvent::Fault(Fault::SlowRequest | Fault::SlowHook | Fault::WatchLag | Fault::RepeatedEvent) => {
            return None;
        }
        TraceEvent::Enforced { cgu, cluster, policy } => format!("{cgu} enforces {policy} on {cluster}"),
        TraceEvent::Withdrawn { cgu, cluster, policy } => format!("{cgu} withdraws {policy} from {cluster}"),
        TraceEvent::Compliance { cluster, policy, compliant } => {
            format!("{cluster} complies with {policy}: {compliant}")
        }
        TraceEvent::Condition { cgu, condition } => format!("{cgu} {}: {}", condition.type_, condition.message),
        TraceEvent::Result { cgu, result } => format!("{cgu} records {} as {}", result.name, result.state),
        TraceEvent::Edited { kind, key, verb, refusal } => format!("a user {verb} {kind} {key}, refusal: {refusal:?}"),
        TraceEvent::Steered { command, answer } => format!("an operator ran {command}: {answer:?}"),
        other => format!("{other:?}"),
    })
}
