//! Takes each subject, a cluster or the rollout itself, through the actions that are due for it.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::Name;

use super::{
    Turn, budget,
    chain::{Callees, MAX_WORDS, note_hold},
    reason::{Ending, Hold},
    state::{Ended, Phase, Stage},
};
use crate::{
    answers::{Query, Reply},
    hook::{ActionVerdict, Outcome, Point},
    plugin::Unavailable,
    text::clip,
};

/// How long a deadline, an ending or a deletion waits for closing actions.
pub(super) const CLOSE_GRACE: TimeDelta = TimeDelta::seconds(30);

/// What came of a stage in this step.
enum Went {
    Done,
    Waiting,
    /// A plugin failed the subject, in these words.
    Failed(String),
}

fn point_of(subject: &Option<Name>, stage: Stage) -> Option<Point> {
    match (subject, stage) {
        (_, Stage::Idle | Stage::Applied) => None,
        (None, Stage::Closing(_)) => Some(Point::RolloutEnd),
        (None, _) => Some(Point::RolloutStart),
        (Some(_), Stage::BeforeEnable) => Some(Point::BeforeEnable),
        (Some(_), Stage::Starting) => Some(Point::ClusterStart),
        (Some(_), Stage::Applying) => Some(Point::ClusterApplied),
        (Some(_), Stage::Closing(_)) => Some(Point::ClusterClose),
    }
}

impl Turn<'_> {
    /// Takes in what actions have answered, and asks for those that are due. A later call in the same step replaces
    /// what an earlier one asked for. An error is a plugin's verdict on the whole rollout.
    pub(super) fn act(&mut self) -> Result<(), Ending> {
        self.keep_states();
        self.wants.queries.retain(|(ask, _)| !ask.point.is_action());
        self.holds.clear();
        let mut callees = BTreeMap::new();
        let due = self.state.open.iter().filter(|(subject, open)| point_of(subject, open.stage).is_some());
        // The thousands of clusters that wait for their batch must not keep those of this one waiting.
        let is_queued = |subject: &Option<Name>, stage| {
            stage == Stage::BeforeEnable && subject.as_ref().is_some_and(|name| self.state.position(name).is_none())
        };
        let (later, first): (Vec<_>, Vec<_>) = due.partition(|(subject, open)| is_queued(subject, open.stage));
        for subject in first.into_iter().chain(later).map(|(subject, _)| subject.clone()).collect_vec() {
            while let Some(point) = point_of(&subject, self.state.stage(&subject)) {
                let callees = callees.entry(point).or_insert_with(|| self.callees(point));
                match self.run_stage(&subject, point, callees) {
                    Went::Waiting => break,
                    Went::Done => self.leave_stage(&subject),
                    Went::Failed(words) => self.fail(&subject, words)?,
                }
            }
        }
        Ok(())
    }

    /// Plugins run in priority order before enforcement, and in reverse after it.
    fn callees(&self, point: Point) -> Vec<(Name, Option<Unavailable>)> {
        let mut callees = self.called_at(point);
        if matches!(point, Point::ClusterApplied | Point::ClusterClose | Point::RolloutEnd) {
            callees.reverse();
        }
        callees
    }

    /// Moves on the clusters at `stage` if no plugin wants to be called there.
    pub(super) fn pass_unwanted(&mut self, stage: Stage) {
        let at_stage = self.state.open.iter().filter(|(_, open)| open.stage == stage);
        let by_point = at_stage.filter_map(|(subject, _)| Some((point_of(subject, stage)?, subject.clone())));
        for (point, subjects) in by_point.into_group_map() {
            if self.called_at(point).is_empty() {
                for subject in subjects {
                    if !self.gives_up_claims(&subject, stage) {
                        self.leave_stage(&subject);
                    }
                }
            }
        }
    }

    /// Gates count the clusters that have ended by the stored state, so one keeps its places until that shows it.
    fn gives_up_claims(&self, subject: &Option<Name>, stage: Stage) -> bool {
        matches!(stage, Stage::Closing(_)) && self.state.open.get(subject).is_some_and(|open| !open.claims.is_empty())
    }

    /// Takes in the state that actions and gates have returned.
    pub(super) fn keep_states(&mut self) {
        let states = &self.at.answers.states;
        if states.is_empty() {
            return;
        }
        let mut room = budget::room(self.at.cgu, self.state);
        for (Query { plugin, cluster, .. }, kept) in states {
            // State is kept only until its subject has closed.
            let has_ended = cluster
                .as_ref()
                .map_or(self.state.phase() != Phase::Waiting, |name| self.state.outcome(name).is_some());
            if has_ended && !self.state.open.contains_key(cluster) {
                continue;
            }
            let Some(left) = room.checked_sub(budget::state_weight(cluster, plugin, kept)) else {
                self.state.warn(format!("State of plugin {plugin} was dropped, to stay within etcd's size limit"));
                continue;
            };
            room = left;
            self.state.open.entry(cluster.clone()).or_default().state.insert(plugin.clone(), kept.clone());
        }
    }

    /// Whether the hub has stored what makes this action due, so that a restart would know of it.
    fn is_stored(&self, subject: &Option<Name>, stage: Stage) -> bool {
        let stored = self.at.stored;
        match (subject, stage) {
            // Before the start, only a gate that kept something has anything to close.
            (None, Stage::Closing(_)) if self.is_deleted() && stored.open.contains_key(&None) => true,
            _ if stored.phase() == Phase::Waiting => false,
            (_, Stage::Closing(_)) => self.is_deleted() || stored.stage(subject) == stage,
            (None, _) => true,
            (Some(_), _) if self.state.stage(&None) == Stage::Starting => false,
            (Some(cluster), Stage::Starting) => stored.position(cluster).is_some(),
            (Some(_), _) => true,
        }
    }

    fn run_stage(&mut self, subject: &Option<Name>, point: Point, callees: &Callees) -> Went {
        let stage = self.state.stage(subject);
        let outcome = if let Stage::Closing(outcome) = stage { Some(outcome) } else { None };
        let must_wait = stage == Stage::Starting || !callees.is_empty() || self.gives_up_claims(subject, stage);
        if must_wait && !self.is_stored(subject, stage) {
            return Went::Waiting;
        }
        let mut went = Went::Done;
        for (plugin, unavailable) in callees {
            if self.state.open.get(subject).is_none_or(|open| open.done.contains(plugin)) {
                continue;
            }
            let ask = Query { plugin: plugin.clone(), point, cluster: subject.clone(), outcome };
            let hold = match self.consult(ask, unavailable) {
                Ok(Some((Reply::Action(ActionVerdict::Done), _))) => {
                    self.finish(subject, plugin);
                    continue;
                }
                Ok(Some((Reply::Action(ActionVerdict::Failed(words)), _))) => {
                    self.finish(subject, plugin);
                    return Went::Failed(clip(
                        format!("plugin {plugin} failed at {}: {words}", point.name()),
                        MAX_WORDS,
                    ));
                }
                Ok(Some((Reply::Action(ActionVerdict::Again(_, words)), _))) => {
                    Some(Hold::Busy(clip(words.clone(), MAX_WORDS)))
                }
                Ok(_) => None,
                Err(hold) => Some(hold),
            };
            went = Went::Waiting;
            // One broken plugin must not keep the others from undoing their work.
            let is_broken = matches!(hold, Some(Hold::Unavailable(_) | Hold::Failed(_)));
            hold.into_iter().for_each(|hold| note_hold(&mut self.holds, plugin, point, hold, subject));
            match outcome {
                Some(outcome) if (is_broken && outcome != Outcome::Complete) || self.is_last_call() => {}
                _ => break,
            }
        }
        went
    }

    /// Records that a plugin has answered for good. Its ask, the last one made, is of no further interest.
    fn finish(&mut self, subject: &Option<Name>, plugin: &Name) {
        self.wants.queries.pop();
        if let Some(open) = self.state.open.get_mut(subject) {
            open.done.push(plugin.clone());
        }
    }

    fn leave_stage(&mut self, subject: &Option<Name>) {
        let is_admitted = subject.as_ref().is_some_and(|cluster| self.state.position(cluster).is_some());
        let next = match self.state.stage(subject) {
            Stage::Closing(_) => {
                self.state.open.remove(subject);
                return;
            }
            Stage::BeforeEnable if is_admitted => Stage::Starting,
            Stage::Applying => Stage::Applied,
            _ => Stage::Idle,
        };
        self.state.enter(subject.clone(), next);
    }

    fn fail(&mut self, subject: &Option<Name>, words: String) -> Result<(), Ending> {
        match (subject, self.state.stage(subject)) {
            (Some(cluster), Stage::Closing(Outcome::Complete)) => {
                // The plugins that have closed it already are not asked again.
                self.state.fail_close(cluster, words);
                self.state.open.entry(subject.clone()).or_default().stage = Stage::Closing(Outcome::Failed);
            }
            (Some(cluster), Stage::Closing(_)) => self.state.warn(format!("Cluster {cluster}: {words}")),
            (None, Stage::Closing(_)) => self.state.warn(format!("At the end, {words}")),
            (Some(cluster), _) => self.end(cluster, Ended::because(Outcome::Failed, words)),
            (None, _) => return Err(Ending::Failed(format!("The rollout did not get under way: {words}"))),
        }
        Ok(())
    }

    /// Adds what the last [`Turn::act`] found to what the rollout is waiting for.
    pub(super) fn note_holds(&mut self) {
        self.waits.append(&mut self.holds);
    }
}
