//! Plays one case under a referee until it rests, and then again with a new engine, which must write nothing.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_engine::Request;
use tranche_sim::world::{Fault, Happening, Step, Stop, World, WorldError};

use super::{
    LEFT_OPEN, NO_PLACE, NOT_AFTER,
    case::FAULTS_END,
    plugin::Journal,
    recorder::Recorder,
    watch::{Verdict, ensure},
};
use crate::support::*;

/// Plays the users of a case, and judges its run.
pub trait Referee {
    /// Plays the next thing.
    fn step(&mut self, world: &mut World) -> Result<Step, WorldError>;
    fn check_step(&mut self, world: &World, step: &Step) -> Verdict;
    /// Checks a world in which nothing more can happen.
    fn check_end(&mut self, world: &World) -> Verdict;
    /// The situations that the checks have come across.
    fn met(&self) -> Vec<String>;
    /// What the checks have let pass.
    fn excuses(&self) -> BTreeSet<&'static str>;
}

/// A case that has been played.
pub struct Trial {
    pub verdict: Verdict,
    pub met: BTreeSet<String>,
    pub excuses: BTreeSet<&'static str>,
    world: World,
    journal: Journal,
    calls: Calls,
    recorder: Recorder,
    /// The engine's requests, as they reached the API server.
    requests: Vec<(TimeDelta, Request)>,
}

impl Trial {
    pub fn play(mut referee: impl Referee, hub: Hub, journal: Journal, recorder: Recorder) -> Trial {
        let (calls, world) = (hub.calls.clone(), hub.world());
        let (met, excuses) = Default::default();
        let mut trial = Trial { verdict: Ok(()), met, excuses, world, journal, calls, recorder, requests: vec![] };
        let verdict = trial.play_out(&mut referee).and_then(|()| trial.restart(&mut referee));
        trial.verdict = verdict.map_err(|fault| format!("at {}: {fault}", clock(trial.world.now())));
        let happened = trial.world.happenings().iter().flat_map(|happening| situations(&happening.what));
        trial.met = happened.chain(referee.met()).collect();
        trial.excuses = referee.excuses();
        if trial.met.contains("InvariantBroken") {
            trial.verdict = trial.verdict.and(Err("the engine's own checks halted a rollout".into()));
        }
        trial
    }

    fn play_out(&mut self, referee: &mut impl Referee) -> Verdict {
        loop {
            let step = referee.step(&mut self.world).map_err(|error| error.to_string())?;
            self.calls.take().iter().for_each(|call| self.recorder.call(self.world.now(), call));
            if let Step::Request(request) = &step {
                self.recorder.request(self.world.now(), request);
            }
            match step {
                Step::Stopped(Stop::Quiet) => return referee.check_end(&self.world),
                Step::Stopped(Stop::Limit) => return Err("7: the engine never comes to rest".into()),
                step => {
                    referee.check_step(&self.world, &step)?;
                    if let Step::Request(request) = step {
                        self.requests.push((self.world.now(), request));
                    }
                }
            }
        }
    }

    fn restart(&mut self, referee: &mut impl Referee) -> Verdict {
        let (writes, requests) = (self.world.writes(), self.requests.len());
        self.world.schedule(self.world.now().max(FAULTS_END), Edit::Restart(TimeDelta::minutes(1)));
        self.play_out(referee)?;
        let sent = &self.requests[requests..];
        ensure!(self.world.writes() == writes, "7: a new engine wrote to a settled hub: {sent:?}");
        Ok(())
    }

    /// Checks that another run of the case made the same requests and calls in the same order, to the same effect.
    pub fn is_like(&self, other: &Trial) -> Verdict {
        same(&self.requests, &other.requests)?;
        same(&self.calls(), &other.calls())?;
        same(self.world.happenings(), other.world.happenings())
    }

    pub fn story(&self) -> String {
        let line = |Happening { at, what }: &Happening| Some(format!("{} {}", clock(*at), tell(what)?));
        self.world.happenings().iter().filter_map(line).chain(self.calls()).join("\n")
    }

    fn calls(&self) -> Vec<String> {
        self.journal.lock().unwrap().iter().map(|entry| format!("{} {entry:?}", clock(entry.at))).collect()
    }
}

fn same<T: PartialEq + std::fmt::Debug>(first: &[T], second: &[T]) -> Verdict {
    let difference = first.iter().zip_longest(second).find(|pair| pair.as_ref().left() != pair.as_ref().right());
    ensure!(difference.is_none(), "trace: two runs of one seed part at {difference:?}");
    Ok(())
}

fn situations(what: &What) -> Vec<String> {
    match what {
        What::Fault(fault) => vec![format!("{fault:?}")],
        What::Result { result, .. } => vec![result.state.to_string()],
        What::Condition { condition, .. } if condition.message.contains(NOT_AFTER) => vec![NOT_AFTER.into()],
        What::Condition { condition, .. } => vec![condition.reason.to_string(), condition.message.clone()],
        What::Waiting { text, .. } | What::Warning { text, .. } => {
            [NO_PLACE, LEFT_OPEN].into_iter().filter(|words| text.contains(words)).map(String::from).collect()
        }
        What::Job { job, news, .. } => vec![format!("{job:?} {news:?}")],
        _ => vec![],
    }
}

fn tell(what: &What) -> Option<String> {
    Some(match what {
        What::Event { .. }
        | What::PluginCondition { .. }
        | What::Fault(Fault::SlowRequest | Fault::SlowHook | Fault::WatchLag | Fault::RepeatedEvent) => return None,
        What::Enforced { cgu, cluster, policy } => format!("{cgu} enforces {policy} on {cluster}"),
        What::Withdrawn { cgu, cluster, policy } => format!("{cgu} withdraws {policy} from {cluster}"),
        What::Compliance { cluster, policy, compliant } => format!("{cluster} complies with {policy}: {compliant}"),
        What::Condition { cgu, condition } => format!("{cgu} {}: {}", condition.type_, condition.message),
        What::Result { cgu, result } => format!("{cgu} records {} as {}", result.name, result.state),
        What::Edited { kind, key, verb, refusal } => format!("a user {verb} {kind} {key}, refusal: {refusal:?}"),
        other => format!("{other:?}"),
    })
}
