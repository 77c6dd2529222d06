//! The plan, and the state of each cluster.
//!
//! A state changes only by [`Clusters::apply`], and the details of its result by [`Clusters::amend`].
//!
//! The collections are persistent, so the draft and the stored state share all but what differs: a clone is cheap, and a
//! comparison costs only the difference.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use imbl::{OrdMap, OrdSet, Vector, ordmap::DiffItem};
use itertools::Itertools;
use tranche_api::{Name, Time};

use super::{
    causes::Causes,
    cluster::{ClusterState, EndRecord, Position, SiteStatus, Skip, Transition},
    plan::{Place, Plan},
};
use crate::hook::Outcome;

#[derive(Clone, Debug, Default)]
pub struct Clusters {
    plan: Plan,
    /// A cluster that is `Pending` has no entry.
    states: OrdMap<Name, ClusterState>,

    // The rest follows from those two, and is kept so that no reconcile need go through every cluster.
    pending: OrdSet<Place>,
    in_flight: OrdMap<Name, Position>,
    admissions: OrdSet<(Time, Name)>,
    /// The same for the clusters that have ended.
    starts: OrdSet<(Time, Name)>,
    /// How long each completed cluster took.
    durations: OrdSet<(TimeDelta, Name)>,
    /// Each with when its soak began.
    timed_out: OrdMap<Name, Option<Time>>,
    totals: BTreeMap<Category, Total>,
    causes: Causes,
    /// The clusters in the order that they ended, which the status keeps.
    ended: Vector<Name>,
    /// The same for skips. It may name a cluster that has lost its skip since.
    skipped: Vector<Name>,
}

/// Clusters that are counted together, of those that have ended or are skipped.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Category {
    pub is_planned: bool,
    pub skip: Option<SiteStatus>,
    pub outcome: Option<Outcome>,
    pub has_run: bool,
}

impl Category {
    /// Whether they started, and failed or timed out. No other result says anything of the release.
    pub fn is_failure(&self) -> bool {
        matches!(self.outcome, Some(Outcome::TimedOut | Outcome::Failed)) && self.skip != Some(SiteStatus::NeverStarted)
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Total {
    pub clusters: usize,
    pub name_bytes: usize,
    /// The length of their reasons, and of what they had not got past.
    pub detail_bytes: usize,
}

impl PartialEq for Clusters {
    fn eq(&self, other: &Clusters) -> bool {
        self.plan == other.plan && self.changes_since(other).next().is_none()
    }
}

impl Clusters {
    /// Clusters that are in these states already. They ended, and were skipped, in the orders given.
    pub fn restore(plan: Plan, states: impl IntoIterator<Item = (Name, ClusterState)>, skipped: Vec<Name>) -> Clusters {
        let mut clusters = Clusters::default();
        states.into_iter().for_each(|(name, state)| clusters.set(&name, state));
        clusters.set_plan(plan);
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
        self.pending = plan.clusters().filter(|name| self.is_pending(name)).filter_map(|it| plan.place(it)).collect();
        (self.plan, self.totals) = (plan, BTreeMap::new());
        self.states.clone().iter().for_each(|(name, state)| self.count(name, state, usize::wrapping_add));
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
        if old.record().is_some() && new.record().is_none() {
            self.ended.retain(|name| name != cluster);
        }
        if let Some((from, to)) = old.record().and_then(|record| record.ran) {
            self.starts.remove(&(from, cluster.clone()));
            self.durations.remove(&(to - from, cluster.clone()));
        }
        if let Some((from, to)) = new.record().and_then(|record| record.ran) {
            self.starts.insert((from, cluster.clone()));
            self.durations.extend(matches!(new, ClusterState::Completed(_)).then(|| (to - from, cluster.clone())));
        }
        if let Some(cause) = old.record().and_then(|record| record.cause.as_ref()) {
            self.causes.remove(cluster, cause);
        }
        if let Some(cause) = new.record().and_then(|record| record.cause.as_ref()) {
            self.causes.insert(cluster, cause);
        }
        if old.skip().is_none() && new.skip().is_some() {
            self.skipped.push_back(cluster.clone());
        }
        self.count(cluster, &old, usize::wrapping_sub);
        self.count(cluster, &new, usize::wrapping_add);
        let place = self.plan.place(cluster);
        match old {
            ClusterState::Pending => _ = place.map(|place| self.pending.remove(&place)),
            ClusterState::InFlight(position) => {
                self.in_flight.remove(cluster);
                self.admissions.remove(&(position.since, cluster.clone()));
            }
            ClusterState::TimedOut(..) => _ = self.timed_out.remove(cluster),
            _ => {}
        }
        match new {
            ClusterState::Pending => self.pending.extend(place),
            ClusterState::InFlight(position) => {
                self.in_flight.insert(cluster.clone(), position);
                self.admissions.insert((position.since, cluster.clone()));
            }
            ClusterState::TimedOut(_, since) => _ = self.timed_out.insert(cluster.clone(), since),
            _ => {}
        }
        match new {
            ClusterState::Pending => self.states.remove(cluster),
            new => self.states.insert(cluster.clone(), new),
        };
    }

    /// Adds a cluster in this state to the totals, or takes it off.
    fn count(&mut self, cluster: &Name, state: &ClusterState, change: fn(usize, usize) -> usize) {
        let Some(category) = self.category(cluster, state) else { return };
        let (record, total) = (state.record(), self.totals.entry(category).or_default());
        let work = record.and_then(|it| it.work.as_ref()).map(|work| &*work.status);
        let details = [
            record.map(|it| &*it.reason),
            record.and_then(EndRecord::step).map(Name::as_str),
            work,
            state.skip().map(|it| &*it.reason),
        ];
        total.clusters = change(total.clusters, 1);
        total.name_bytes = change(total.name_bytes, cluster.len());
        total.detail_bytes = change(total.detail_bytes, details.into_iter().flatten().map(str::len).sum());
    }

    /// `None` for a cluster that is pending or in flight.
    pub fn category(&self, cluster: &Name, state: &ClusterState) -> Option<Category> {
        let (record, skip) = (state.record(), state.skip().map(|skip| skip.status));
        let (outcome, has_run) = (state.outcome(), record.is_some_and(|it| it.ran.is_some()));
        (record.is_some() || skip.is_some()).then(|| Category {
            is_planned: self.plan.has(cluster),
            skip,
            outcome,
            has_run,
        })
    }

    pub fn totals(&self) -> impl Iterator<Item = (Category, Total)> {
        self.totals.iter().filter(|(_, total)| total.clusters > 0).map(|(category, total)| (*category, *total))
    }

    pub fn causes(&self) -> &Causes {
        &self.causes
    }

    /// How many of the planned clusters are in the categories that `is_counted` picks.
    pub fn count_planned(&self, is_counted: impl Fn(&Category) -> bool) -> usize {
        self.totals().filter(|(it, _)| it.is_planned && is_counted(it)).map(|(_, total)| total.clusters).sum()
    }

    /// The clusters whose state differs in `earlier`, by name; each with its state there and here.
    pub fn changes_since<'s>(
        &'s self,
        earlier: &'s Clusters,
    ) -> impl Iterator<Item = (&'s Name, &'s ClusterState, &'s ClusterState)> {
        diff(&earlier.states, &self.states)
    }

    /// The state of each cluster that is not pending.
    pub fn states(&self) -> &OrdMap<Name, ClusterState> {
        &self.states
    }

    /// The clusters that are in flight, and are not in `earlier`; by name.
    pub fn admitted_since<'s>(&'s self, earlier: &'s Clusters) -> impl Iterator<Item = &'s Name> {
        let changes = earlier.in_flight.diff(&self.in_flight);
        changes.filter_map(|change| if let DiffItem::Add(name, _) = change { Some(name) } else { None })
    }

    /// The results whose outcome `earlier` does not have, in order.
    pub fn results_since<'s>(&'s self, earlier: &'s Clusters) -> Vec<(&'s Name, &'s EndRecord)> {
        let is_new = |old: &ClusterState, new: &ClusterState| new.outcome().is_some() && old.outcome() != new.outcome();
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
        self.get(cluster).outcome()
    }

    pub fn has_ended(&self, cluster: &Name) -> bool {
        self.record(cluster).is_some()
    }

    pub fn is_complete(&self, cluster: &Name) -> bool {
        matches!(self.get(cluster), ClusterState::Completed(_))
    }

    /// Whether a cluster of the plan was taken out of the spec before it had ended.
    pub fn is_deselected(&self, cluster: &Name) -> bool {
        self.has_ended(cluster) && self.get(cluster).skip().is_some_and(|skip| skip.status == SiteStatus::Deselected)
    }

    /// Whether a plugin's selector kept a cluster out of the plan.
    pub fn is_dropped(&self, cluster: &Name) -> bool {
        matches!(self.get(cluster), ClusterState::Skipped(skip) if skip.status == SiteStatus::Deselected)
    }

    /// Whether the spec is no longer meant for a cluster: it was taken out, or the policies that bind it were.
    pub fn is_out_of_scope(&self, cluster: &Name) -> bool {
        self.get(cluster)
            .skip()
            .is_some_and(|skip| matches!(skip.status, SiteStatus::Deselected | SiteStatus::NotBound))
    }

    /// The clusters that have ended, in the order that they did.
    pub fn ended(&self) -> impl ExactSizeIterator<Item = &Name> + Clone {
        self.ended.iter()
    }

    /// The same, each with how it did.
    pub fn results(&self) -> impl Iterator<Item = (&Name, &EndRecord)> {
        self.results_from(0)
    }

    /// The same, from the one at this place on.
    pub fn results_from(&self, first: usize) -> impl Iterator<Item = (&Name, &EndRecord)> {
        (first..self.ended.len()).filter_map(|index| Some((&self.ended[index], self.record(&self.ended[index])?)))
    }

    /// The clusters that may yet recover, by name; each with when its soak began.
    pub fn timed_out(&self) -> impl Iterator<Item = (&Name, Option<Time>)> {
        self.timed_out.iter().map(|(name, since)| (name, *since))
    }

    /// The clusters of a batch that are pending, in order.
    pub fn pending_in(&self, batch: usize) -> impl Iterator<Item = &Name> {
        self.pending.range((batch, 0)..(batch + 1, 0)).map(|(batch, place)| &self.plan[*batch][*place])
    }

    /// The same for the whole plan.
    pub fn pending(&self) -> impl Iterator<Item = &Name> {
        self.pending.iter().map(|(batch, place)| &self.plan[*batch][*place])
    }

    /// The clusters in flight, each after its admission; the earliest first.
    pub fn admissions(&self) -> impl Iterator<Item = &(Time, Name)> {
        self.admissions.iter()
    }

    /// The same for those that have ended.
    pub fn starts(&self) -> impl Iterator<Item = &(Time, Name)> {
        self.starts.iter()
    }

    /// The completed clusters, each after the time that it took; the quickest first.
    pub fn durations(&self) -> &OrdSet<(TimeDelta, Name)> {
        &self.durations
    }

    /// The clusters that get no turn, in the order that this was decided.
    pub fn skips(&self) -> impl Iterator<Item = (&Name, &Skip)> {
        self.skipped.iter().unique().filter_map(|name| Some((name, self.get(name).skip()?)))
    }
}

/// The clusters whose states differ, by name; each with its earlier and its later state.
pub fn diff<'s>(
    earlier: &'s OrdMap<Name, ClusterState>,
    later: &'s OrdMap<Name, ClusterState>,
) -> impl Iterator<Item = (&'s Name, &'s ClusterState, &'s ClusterState)> {
    earlier.diff(later).map(|change| match change {
        DiffItem::Add(name, new) => (name, &ClusterState::Pending, new),
        DiffItem::Update { old: (name, old), new: (_, new) } => (name, old, new),
        DiffItem::Remove(name, old) => (name, old, &ClusterState::Pending),
    })
}
