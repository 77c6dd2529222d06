//! The plan, and the state of each cluster.
//!
//! A state changes only by [`Clusters::apply`]. The collections are persistent, so the draft and the stored state share
//! all but what differs: a clone is free, and a comparison costs only the difference.

use imbl::{OrdMap, Vector, ordmap::DiffItem};
use itertools::Itertools;
use tranche_api::{Name, Time};

use super::{
    cluster::{ClusterState, EndRecord, Position, Skip, Transition},
    plan::Plan,
};
use crate::hook::Outcome;

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    plan: Plan,
    /// A cluster that is `Pending` has no entry.
    states: OrdMap<Name, ClusterState>,

    // The rest follows from `states`, and is kept by `set`.
    in_flight: OrdMap<Name, Position>,
    /// The clusters in the order that they ended, which the status keeps.
    ended: Vector<Name>,
    /// The same for skips. It may name a cluster that has lost its skip since.
    skipped: Vector<Name>,
}

impl PartialEq for Clusters {
    fn eq(&self, other: &Clusters) -> bool {
        self.plan == other.plan && self.changes_since(other).next().is_none()
    }
}

impl Clusters {
    /// Clusters that are in these states already. They ended, and were skipped, in the orders given.
    pub fn restore(plan: Plan, states: impl IntoIterator<Item = (Name, ClusterState)>, skipped: Vec<Name>) -> Clusters {
        let mut clusters = Clusters { plan, ..Clusters::default() };
        states.into_iter().for_each(|(name, state)| clusters.set(&name, state));
        Clusters { skipped: skipped.into(), ..clusters }
    }

    /// What a retry begins with: no plan, and the results of the clusters that it is not for.
    pub fn results_of(&self, is_kept: impl Fn(&Name) -> bool) -> Clusters {
        let kept = self.ended.iter().filter(|name| is_kept(name)).map(|name| (name.clone(), self.get(name).clone()));
        let skipped = self.skips().filter(|(name, _)| self.has_ended(name) && is_kept(name));
        Clusters::restore(Plan::default(), kept, skipped.map(|(name, _)| name.clone()).collect())
    }

    pub fn plan(&self) -> &Plan {
        &self.plan
    }

    pub fn set_plan(&mut self, plan: Plan) {
        self.plan = plan;
    }

    pub fn get(&self, cluster: &Name) -> &ClusterState {
        self.states.get(cluster).unwrap_or(&ClusterState::Pending)
    }

    /// Moves a cluster on. A transition that its state does not allow is ignored, since only a status that someone has
    /// edited can lead to one.
    pub fn apply(&mut self, cluster: &Name, transition: Transition) {
        if let Some(next) = self.get(cluster).next(transition) {
            self.set(cluster, next);
        }
    }

    /// Changes the details of how a cluster ended, if it has.
    pub fn amend(&mut self, cluster: &Name, change: impl FnOnce(&mut EndRecord)) {
        let mut state = self.get(cluster).clone();
        state.record_mut().map(change);
        self.set(cluster, state);
    }

    fn set(&mut self, cluster: &Name, new: ClusterState) {
        let old = self.get(cluster).clone();
        if old == new {
            return;
        }
        if old.record().is_none() && new.record().is_some() {
            self.ended.push_back(cluster.clone());
        }
        if old.skip().is_none() && new.skip().is_some() {
            self.skipped.push_back(cluster.clone());
        }
        match new.position() {
            Some(position) => self.in_flight.insert(cluster.clone(), position),
            None => old.position().and_then(|_| self.in_flight.remove(cluster)),
        };
        match new {
            ClusterState::Pending => self.states.remove(cluster),
            new => self.states.insert(cluster.clone(), new),
        };
    }

    /// The clusters whose state differs in `earlier`, by name; each with its state there and here.
    pub fn changes_since<'s>(
        &'s self,
        earlier: &'s Clusters,
    ) -> impl Iterator<Item = (&'s Name, &'s ClusterState, &'s ClusterState)> {
        earlier.states.diff(&self.states).map(|change| match change {
            DiffItem::Add(name, new) => (name, &ClusterState::Pending, new),
            DiffItem::Update { old: (name, old), new: (_, new) } => (name, old, new),
            DiffItem::Remove(name, old) => (name, old, &ClusterState::Pending),
        })
    }

    /// The clusters that are in flight, and are not in `earlier`; by name.
    pub fn admitted_since<'s>(&'s self, earlier: &'s Clusters) -> impl Iterator<Item = &'s Name> {
        let changes = earlier.in_flight.diff(&self.in_flight);
        changes.filter_map(|change| if let DiffItem::Add(name, _) = change { Some(name) } else { None })
    }

    /// The results whose outcome `earlier` does not have, in order.
    pub fn results_since<'s>(&'s self, earlier: &'s Clusters) -> Vec<(&'s Name, &'s EndRecord)> {
        let outcome = |state: &ClusterState| state.record().map(|record| record.outcome);
        let is_new = |old, new| outcome(new).is_some() && outcome(old) != outcome(new);
        let names = self.changes_since(earlier).filter(|(_, old, new)| is_new(old, new)).map(|(name, ..)| name);
        let names = names.collect_vec();
        // Results are nearly always appended, so the search from the end is short.
        let found = self.ended.iter().rev().filter(|name| names.binary_search(name).is_ok()).take(names.len());
        found.collect_vec().into_iter().rev().filter_map(|name| Some((name, self.record(name)?))).collect()
    }

    /// The clusters in flight, by name.
    pub fn in_flight(&self) -> impl ExactSizeIterator<Item = (&Name, &Position)> {
        self.in_flight.iter()
    }

    pub fn is_any_in_flight(&self) -> bool {
        !self.in_flight.is_empty()
    }

    pub fn position(&self, cluster: &Name) -> Option<Position> {
        self.in_flight.get(cluster).copied()
    }

    pub fn is_in_flight(&self, cluster: &Name) -> bool {
        self.in_flight.contains_key(cluster)
    }

    pub fn is_pending(&self, cluster: &Name) -> bool {
        !self.states.contains_key(cluster)
    }

    pub fn record(&self, cluster: &Name) -> Option<&EndRecord> {
        self.get(cluster).record()
    }

    pub fn outcome(&self, cluster: &Name) -> Option<Outcome> {
        self.record(cluster).map(|record| record.outcome)
    }

    pub fn has_ended(&self, cluster: &Name) -> bool {
        self.record(cluster).is_some()
    }

    pub fn is_complete(&self, cluster: &Name) -> bool {
        matches!(self.get(cluster), ClusterState::Completed(_))
    }

    /// The clusters that have ended, in the order that they did.
    pub fn ended(&self) -> impl ExactSizeIterator<Item = &Name> + Clone {
        self.ended.iter()
    }

    /// The same, each with how it did.
    pub fn results(&self) -> impl Iterator<Item = (&Name, &EndRecord)> {
        self.ended.iter().filter_map(|name| Some((name, self.record(name)?)))
    }

    /// Those of them that may yet recover, each with when its soak began.
    pub fn timed_out(&self) -> impl Iterator<Item = (&Name, Option<Time>)> {
        self.ended.iter().filter_map(|name| match self.get(name) {
            ClusterState::TimedOut(_, since) => Some((name, *since)),
            _ => None,
        })
    }

    /// The clusters of a batch that are pending, in order.
    pub fn pending_in(&self, batch: usize) -> impl Iterator<Item = &Name> {
        self.plan.get(batch).into_iter().flatten().filter(|name| self.is_pending(name))
    }

    /// The clusters that get no turn, in the order that this was decided.
    pub fn skips(&self) -> impl Iterator<Item = (&Name, &Skip)> {
        self.skipped.iter().unique().filter_map(|name| Some((name, self.get(name).skip()?)))
    }
}
