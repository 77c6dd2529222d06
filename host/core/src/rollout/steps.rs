//! Moves clusters through the steps, by what the root policies or the ManifestWorks say of them.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, Time, policy::Root};

use super::{
    Turn, policies,
    reason::Wait,
    state::{Ended, Position, Stage},
};
use crate::{
    hook::{Outcome, Point},
    hub::{Compliance, Topic},
    text::stamp,
};

/// A step as it is on the hub now.
pub(super) enum Step<'a> {
    /// A policy, with its soak.
    Policy(&'a Root, TimeDelta),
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

/// How a cluster stands with one step.
#[derive(Clone, Copy, PartialEq)]
enum Standing {
    Compliant,
    /// The policy does not list it, and it has never owed the policy.
    Exempt,
    Owing,
    /// The policy does not list it, though it owes the policy. Silence is never compliance.
    Silent,
}

impl<'a> Turn<'a> {
    pub(super) fn steps(&mut self) -> Vec<Step<'a>> {
        let mut steps = self.work_names().into_iter().map(Step::Work).collect_vec();
        for key in &self.state.policies {
            self.wants.topics.push(Topic::Policy(key.name.clone()));
            let root = self.at.hub.roots.get(key).ok_or_else(|| Wait::MissingPolicy(key.clone()));
            match root.and_then(|root| Ok((root, policies::soak(key, root).map_err(Wait::InvalidSoak)?))) {
                Ok((root, soak)) => steps.push(Step::Policy(root, soak)),
                Err(wait) => {
                    self.waits.push(wait);
                    steps.push(Step::Broken);
                }
            }
        }
        steps
    }

    fn standing(&self, steps: &[Step], index: usize, cluster: &Name) -> Standing {
        let is_exempt = || self.state.start.as_ref().is_some_and(|start| start.not_owed[index].contains(cluster));
        match &steps[index] {
            Step::Policy(root, _) => match Compliance::of(root, cluster) {
                Compliance::Compliant => Standing::Compliant,
                Compliance::Unlisted if is_exempt() => Standing::Exempt,
                Compliance::Unlisted => Standing::Silent,
                Compliance::NonCompliant => Standing::Owing,
            },
            Step::Work(name) if self.is_work_complete(cluster, name) => Standing::Compliant,
            Step::Work(_) | Step::Broken => Standing::Owing,
        }
    }

    /// Moves each cluster that is being enforced past the steps that it has finished.
    pub(super) fn advance(&mut self, steps: &[Step]) {
        let gates = self.called_at(Point::FlightGate);
        let mut silent: BTreeMap<usize, Vec<Name>> = BTreeMap::new();
        let Some(flight) = self.state.batch.as_ref().map(|batch| batch.flight.clone()) else { return };
        let is_stored = self.state.shares_flight_with(self.at.stored);
        let (busy, stored) = (self.state.flight_at(|stage| stage != Stage::Idle), self.at.stored);
        for (cluster, was) in flight.iter() {
            let is_enforced = busy.binary_search(cluster).is_err() && (is_stored || stored.position(cluster).is_some());
            if !is_enforced || !self.may_go_on(cluster, &gates) {
                continue;
            }
            let mut position = *was;
            match self.walk(steps, cluster, &mut position) {
                None => self.state.enter(Some(cluster.clone()), Stage::Applying),
                Some(Standing::Silent) => silent.entry(position.step).or_default().push(cluster.clone()),
                Some(Standing::Owing) if matches!(steps[position.step], Step::Policy(..)) => {
                    let not_owed = self.state.start.as_mut().map(|start| &mut start.not_owed[position.step]);
                    if let Some(clusters) = not_owed.filter(|clusters| clusters.contains(cluster)) {
                        clusters.remove(cluster);
                    }
                }
                Some(_) => {}
            }
            if position != *was {
                self.state.place(cluster, Some(position));
            }
        }
        let silent =
            silent.into_iter().map(|(index, clusters)| Wait::Silent(self.state.policies[index].clone(), clusters));
        self.waits.extend(silent);
    }

    /// Returns how the cluster stands with the step that it stops at; `None` if it is past them all.
    fn walk(&mut self, steps: &[Step], cluster: &Name, position: &mut Position) -> Option<Standing> {
        loop {
            let soak = steps.get(position.step)?.soak();
            match self.standing(steps, position.step, cluster) {
                Standing::Compliant if !self.has_soaked(&mut position.soaking_since, soak) => {
                    return Some(Standing::Compliant);
                }
                Standing::Compliant | Standing::Exempt => {
                    *position = Position { step: position.step + 1, soaking_since: None, ..*position }
                }
                standing => {
                    position.soaking_since = None;
                    return Some(standing);
                }
            }
        }
    }

    fn has_soaked(&mut self, since: &mut Option<Time>, soak: TimeDelta) -> bool {
        // The start is rounded up to the second, so that no soak is cut short.
        let next_second = stamp(self.at.now + TimeDelta::seconds(1) - TimeDelta::nanoseconds(1));
        soak.is_zero() || self.reached(*since.get_or_insert(next_second) + soak)
    }

    /// The first step that a cluster must go on meeting once it is past it. Of its works, only the last is kept.
    fn first_lasting(&self) -> usize {
        self.state.templates.len().saturating_sub(1)
    }

    fn meets_all(&self, steps: &[Step], cluster: &Name) -> bool {
        (self.first_lasting()..steps.len())
            .all(|index| matches!(self.standing(steps, index, cluster), Standing::Compliant | Standing::Exempt))
    }

    /// Records as complete the clusters that are past every step, their actions and the completion gates.
    pub(super) fn complete_applied(&mut self, steps: &[Step]) {
        self.pass_unwanted(Stage::Applying);
        let gates = self.called_at(Point::CompletionGate);
        for cluster in self.state.flight_at(|stage| stage == Stage::Applied) {
            // A gate may hold a cluster for hours, so what it lets through must still be compliant.
            if gates.is_empty() || self.meets_all(steps, &cluster) {
                self.try_to_complete(&cluster, &gates);
            } else {
                let position = self.state.position(&cluster).map(|at| Position { step: self.first_lasting(), ..at });
                self.state.place(&cluster, position);
                self.state.enter(Some(cluster), Stage::Idle);
            }
        }
    }

    /// Withdrawal does not stop an upgrade that is under way, so a timed-out cluster may finish by itself.
    /// Returns those that still might.
    pub(super) fn recover(&mut self, steps: &[Step]) -> Vec<Name> {
        if self.state.has_works() {
            return vec![];
        }
        let can_recover = |(name, ended): &(&Name, &Ended)| {
            ended.outcome == Outcome::TimedOut && ended.reason.is_empty() && self.at.hub.fleet.get(name).is_some()
        };
        let hopeful = self.state.results.iter().filter(can_recover);
        let hopeful = hopeful.map(|(name, _)| (name.clone(), self.state.stopped_at(name))).collect_vec();

        let mut soaking = std::mem::take(&mut self.state.recovering);
        let gates = self.called_at(Point::CompletionGate);
        let mut left = vec![];
        for (cluster, stopped_at) in hopeful {
            // Its first close must be over before its second begins.
            if self.meets_all(steps, &cluster) && !self.state.open.contains_key(&Some(cluster.clone())) {
                let soak = steps[stopped_at..].iter().map(Step::soak).max().unwrap_or_default();
                let mut since = soaking.remove(&cluster);
                if self.has_soaked(&mut since, soak) && self.try_to_complete(&cluster, &gates) {
                    continue;
                }
                self.state.recovering.extend(since.map(|since| (cluster.clone(), since)));
            }
            left.push(cluster);
        }
        left
    }

    /// The completed clusters that are no longer enforced and read non-compliant again.
    pub(super) fn relapsed(&self, steps: &[Step]) -> Vec<Name> {
        let earlier = self
            .state
            .plan
            .iter()
            .take(self.state.batch_index().unwrap_or(0) + usize::from(self.state.sliding))
            .flatten();
        let roots =
            || steps.iter().filter_map(|step| if let Step::Policy(root, _) = step { Some(*root) } else { None });
        earlier
            .filter(|name| self.state.outcome(name) == Some(Outcome::Complete) && self.at.hub.fleet.get(name).is_some())
            .filter(|name| roots().any(|root| Compliance::of(root, name) == Compliance::NonCompliant))
            .cloned()
            .collect()
    }
}
