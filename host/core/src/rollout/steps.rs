//! Moves clusters through the steps, by what their policies or ManifestWorks show.

use std::collections::HashMap;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{FastHash, Name, Time, policy::Template};

use super::{
    Turn,
    overrides::Override,
    policies,
    proof::Arrival,
    reason::{Lack, Wait},
    state::{Position, Stage},
};
use crate::{
    compliance::{Compliance, Policy},
    hook::Point,
    hub::Topic,
    text::stamp,
};

/// How often a cluster goes back to an earlier policy. Two policies that undo each other would have it go for ever.
const MOST_RETURNS: u8 = 3;

/// A step as it is on the hub now.
pub(super) enum Step<'a> {
    /// A policy, with its soak.
    Policy(Policy<'a>, TimeDelta),
    /// A policy that is gone, or whose soak cannot be read. Nobody gets past it.
    Broken,
    /// The ManifestWork of this name in each cluster's namespace.
    Work(Name),
}

impl Step<'_> {
    fn soak(&self) -> TimeDelta {
        if let Step::Policy(_, soak) = self { *soak } else { TimeDelta::zero() }
    }
}

/// All that a cluster must meet.
pub(super) struct Steps<'a> {
    /// The steps that are rolled out, in order, and then the listed policies that are only checked.
    all: Vec<Step<'a>>,
    /// How many are rolled out.
    rolled_out: usize,
    pub overrides: Vec<Override>,
}

impl<'a> Steps<'a> {
    pub fn is_rolled_out(&self, index: usize) -> bool {
        index < self.rolled_out
    }

    pub fn policy(&self, index: usize) -> Option<Policy<'a>> {
        if let Step::Policy(policy, _) = self.all.get(index)? { Some(*policy) } else { None }
    }

    /// The policies that are there, each with its place.
    pub fn policies(&self) -> impl Iterator<Item = (usize, Policy<'a>)> {
        (0..self.all.len()).filter_map(|index| Some((index, self.policy(index)?)))
    }

    pub fn longest_soak_from(&self, index: usize) -> TimeDelta {
        self.all.iter().skip(index).map(Step::soak).max().unwrap_or_default()
    }

    /// The templates of a cluster's child of the policy at a step, if that policy's children report.
    pub fn templates(&self, index: usize, cluster: &Name) -> impl Iterator<Item = &'a Template> + use<'a> {
        let child = self.policy(index).filter(|policy| policy.has_reports).and_then(|policy| policy.child(cluster));
        child.into_iter().flat_map(|child| &child.templates)
    }

    /// When a cluster last reported on a policy before this step, on its own clock.
    pub fn last_entry_before(&self, index: usize, cluster: &Name) -> Option<Time> {
        (0..index).flat_map(|index| self.templates(index, cluster)).filter_map(|template| template.latest?.at).max()
    }
}

/// How a cluster stands with one step.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Met,
    /// The policy is not bound to it, and it has never owed the policy.
    Exempt,
    /// It has yet to show that it meets the policy. If that reads `Proven`, it has yet to be evaluated again.
    Owing(Compliance),
    /// Its work is not complete, or the policy is broken.
    Unfinished,
}

impl<'a> Turn<'a> {
    pub(super) fn steps(&mut self) -> Steps<'a> {
        let mut all = self.work_names().into_iter().map(Step::Work).collect_vec();
        let rolled_out = all.len() + self.state.policies.len();
        for key in self.state.listed_policies() {
            self.wants.topics.push(Topic::Policy(key.name.clone()));
            let policy = self.at.hub.policy(key).ok_or_else(|| Wait::MissingPolicy(key.clone()));
            let step = policy.and_then(|policy| match all.len() < rolled_out {
                true => Ok(Step::Policy(policy, policies::soak(key, policy.root).map_err(Wait::InvalidSoak)?)),
                false => Ok(Step::Policy(policy, TimeDelta::zero())),
            });
            all.push(step.unwrap_or_else(|wait| {
                self.waits.push(wait);
                Step::Broken
            }));
        }
        let steps = Steps { all, rolled_out, overrides: vec![] };
        Steps { overrides: self.find_overrides(&steps), ..steps }
    }

    /// How a cluster stands with a step, but for the policy's templates at the places `overridden`.
    fn standing(&mut self, steps: &Steps, index: usize, cluster: &Name, overridden: &[usize]) -> Standing {
        match &steps.all[index] {
            Step::Policy(policy, _) => match self.prove(*policy, cluster, overridden) {
                Compliance::Proven => Standing::Met,
                Compliance::Unbound if self.state.never_owed(index, cluster) => Standing::Exempt,
                compliance => Standing::Owing(compliance),
            },
            Step::Work(name) if self.is_work_complete(cluster, name) => Standing::Met,
            Step::Work(_) | Step::Broken => Standing::Unfinished,
        }
    }

    /// How a cluster stands with the step whose turn it is. A policy that follows one that it owed must answer anew.
    fn standing_in_turn(&mut self, steps: &Steps, index: usize, cluster: &Name, started_at: Time) -> Standing {
        let superseded = self.superseded_templates(steps, cluster, index);
        let standing = self.standing(steps, index, cluster, &superseded);
        let is_judged = |policy: &Policy| standing == Standing::Met && policy.has_reports && superseded.is_empty();
        let Some(child) = steps.policy(index).filter(is_judged).and_then(|it| it.child(cluster)) else {
            return standing;
        };
        let has_run = |earlier| {
            let child = steps.policy(earlier).and_then(|policy| policy.child(cluster));
            child.is_some_and(|child| child.enforced) || !self.state.never_owed(earlier, cluster)
        };
        if !(0..index).any(has_run) {
            return standing;
        }
        let reached_at = self.memory.progress.of(cluster, index, self.at.now).since;
        let arrival = Arrival { started_at, reached_at, last_entry: steps.last_entry_before(index, cluster) };
        if self.has_answered_enforcement(cluster, child, arrival) {
            standing
        } else {
            Standing::Owing(Compliance::Proven)
        }
    }

    /// Moves each cluster that is being enforced past the steps that it has finished.
    pub(super) fn advance(&mut self, steps: &Steps) {
        let gates = self.called_at(Point::FlightGate);
        let Some(flight) = self.state.batch.as_ref().map(|batch| batch.flight.clone()) else { return };
        let is_stored = self.state.shares_flight_with(self.at.stored);
        let (busy, stored) = (self.state.flight_at(|stage| stage != Stage::Idle), self.at.stored);
        let mut lacking = vec![];
        for (cluster, was) in flight.iter() {
            let is_enforced = busy.binary_search(cluster).is_err() && (is_stored || stored.position(cluster).is_some());
            if !is_enforced || !self.may_go_on(cluster, &gates) {
                self.unjudged.extend(is_enforced.then(|| cluster.clone()));
                continue;
            }
            let mut position = *was;
            let stop = self.walk(steps, cluster, &mut position);
            if position != *was {
                self.state.place(cluster, Some(position));
            }
            let Some((index, standing)) = stop else {
                self.state.enter(Some(cluster.clone()), Stage::Applying);
                continue;
            };
            let Some(policy) = steps.policy(index) else { continue };
            if matches!(standing, Standing::Owing(Compliance::Proven | Compliance::ProvenFrom(_))) {
                self.unjudged.insert(cluster.clone());
            }
            if matches!(standing, Standing::Owing(compliance) if compliance.is_owed()) {
                self.state.owe(index, cluster);
            }
            let lack = match standing {
                Standing::Owing(compliance) if index == position.step && steps.is_rolled_out(index) => {
                    let reached_at = self.memory.progress.of(cluster, index, self.at.now).since;
                    self.lack(policy, cluster, compliance, reached_at)
                }
                Standing::Owing(compliance) => {
                    self.unmet.insert(cluster.clone(), policy.key.name.clone());
                    Lack::at_the_end(compliance)
                }
                Standing::Exempt => Some(Lack::Unlisted),
                Standing::Met | Standing::Unfinished => None,
            };
            lacking.extend(lack.map(|lack| ((policy.key.clone(), lack), cluster.clone())));
        }
        self.memory.progress.keep_only(flight.len(), |cluster| flight.contains_key(cluster));
        self.waits.extend(Wait::for_policies(lacking));
    }

    /// Returns the step that keeps the cluster from completing, and how it stands with it; `None` if none does.
    fn walk(&mut self, steps: &Steps, cluster: &Name, position: &mut Position) -> Option<(usize, Standing)> {
        while steps.is_rolled_out(position.step) {
            let index = position.step;
            match self.standing_in_turn(steps, index, cluster, position.since) {
                Standing::Met if !self.is_resolved(cluster, index) => return Some((index, Standing::Met)),
                Standing::Met if !self.has_soaked(&mut position.soaking_since, steps.all[index].soak()) => {
                    return Some((index, Standing::Met));
                }
                Standing::Met | Standing::Exempt => {
                    *position = Position { step: index + 1, soaking_since: None, ..*position }
                }
                standing => {
                    position.soaking_since = None;
                    return Some((index, standing));
                }
            }
        }
        self.check_again(steps, cluster, position)
    }

    /// Finds a step that a cluster has got past and no longer meets, and takes the cluster back to it if it may go.
    fn check_again(&mut self, steps: &Steps, cluster: &Name, position: &mut Position) -> Option<(usize, Standing)> {
        let (index, standing) = self.first_unmet(steps, cluster, steps.rolled_out)?;
        let repeats_overridden = |it: &Override| (index..steps.rolled_out).contains(&it.earlier);
        if self.state.has_works() {
            position.step = index;
        }
        let may_go_back = steps.is_rolled_out(index)
            && !matches!(standing, Standing::Exempt | Standing::Owing(Compliance::ProvenFrom(_)))
            && !self.overrides_on(steps, cluster).iter().any(repeats_overridden);
        if may_go_back && position.step != index {
            let seen = self.memory.progress.of(cluster, position.step, self.at.now);
            if seen.returns < MOST_RETURNS {
                (seen.returns, position.step) = (seen.returns + 1, index);
            }
        }
        Some((index, standing))
    }

    pub(super) fn has_soaked(&mut self, since: &mut Option<Time>, soak: TimeDelta) -> bool {
        // The start is rounded up to the second, so that no soak is cut short.
        let next_second = stamp(self.at.now + TimeDelta::seconds(1) - TimeDelta::nanoseconds(1));
        soak.is_zero() || self.reached(*since.get_or_insert(next_second) + soak)
    }

    /// The first thing that a cluster must meet to be complete, and does not. Of its works only the last is kept, and
    /// of the policies before the step `passed`, only what no later one overrides. One that no policy binds any more
    /// has shown nothing.
    fn first_unmet(&mut self, steps: &Steps, cluster: &Name, passed: usize) -> Option<(usize, Standing)> {
        let (first, mut has_met_any) = (self.state.templates.len().saturating_sub(1), false);
        for index in first..steps.all.len() {
            let is_passed = index < passed || !steps.is_rolled_out(index);
            let overridden = if is_passed { self.overridden_templates(steps, cluster, index) } else { vec![] };
            match self.standing(steps, index, cluster, &overridden) {
                Standing::Met => has_met_any = true,
                Standing::Exempt => {}
                standing => return Some((index, standing)),
            }
        }
        (!has_met_any && !steps.all.is_empty()).then_some((first, Standing::Exempt))
    }

    /// Whether a cluster meets all that it must, if it has got past the steps before `passed`.
    pub(super) fn meets_all(&mut self, steps: &Steps, cluster: &Name, passed: usize) -> bool {
        self.first_unmet(steps, cluster, passed).is_none()
    }

    /// Records as complete the clusters that are past every step, their actions and the completion gates.
    pub(super) fn complete_applied(&mut self, steps: &Steps) {
        self.pass_unwanted(Stage::Applying);
        let gates = self.called_at(Point::CompletionGate);
        for cluster in self.state.flight_at(|stage| stage == Stage::Applied) {
            let Some(mut position) = self.state.position(&cluster) else { continue };
            // An action or a gate may hold a cluster for hours, so what it lets through must still be compliant.
            if self.check_again(steps, &cluster, &mut position).is_none() {
                self.try_to_complete(&cluster, &gates);
            } else {
                self.state.place(&cluster, Some(position));
                self.state.enter(Some(cluster), Stage::Idle);
            }
        }
    }
}

/// What this process has seen of each cluster in flight.
#[derive(Clone, Debug, Default)]
pub(super) struct Progress(HashMap<Name, Seen, FastHash>);

#[derive(Clone, Copy, Debug)]
struct Seen {
    /// The policy that it is at, and since when.
    step: usize,
    since: Time,
    /// How often it has gone back to an earlier one.
    returns: u8,
}

impl Progress {
    fn of(&mut self, cluster: &Name, step: usize, now: Time) -> &mut Seen {
        let seen = self.0.entry(cluster.clone()).or_insert(Seen { step, since: now, returns: 0 });
        if seen.step != step {
            (seen.step, seen.since) = (step, now);
        }
        seen
    }

    /// Forgets the clusters that have ended, once they outnumber the `in_flight` others.
    fn keep_only(&mut self, in_flight: usize, is_in_flight: impl Fn(&Name) -> bool) {
        if self.0.len() > 2 * in_flight {
            self.0.retain(|cluster, _| is_in_flight(cluster));
        }
    }
}
