//! Which clusters a reconcile must look at, so that an event costs what it changed and not the size of the rollout.
//!
//! Most clusters in flight are simply at work: they are enforced, and not compliant yet. Nothing changes for such a
//! cluster until the hub shows a change of it. Any pass that has more to do with a cluster than that (it waits for a
//! timer, a plugin or a write, or is listed in a wait) must call [`DirtyClusters::revisit`], or the next reconcile leaves
//! it out. Debug builds run each reconcile on every cluster as well, and panic if that gives another result.

use std::collections::BTreeSet;

use itertools::Either;
use tranche_api::{Kind, Name};

use super::{
    io::HubChanges,
    state::{State, cluster::Position},
};
use crate::hub::Topic;

#[derive(Default)]
pub struct DirtyClusters {
    /// Those of this reconcile; `None` if all are.
    current: Option<BTreeSet<Name>>,
    /// Those of the next, whatever changes until then.
    next: BTreeSet<Name>,
}

impl DirtyClusters {
    /// `carried` is what [`DirtyClusters::take_next`] gave in the last reconcile, if that got so far.
    pub fn new(carried: Option<BTreeSet<Name>>, changes: &HubChanges) -> DirtyClusters {
        let mut dirty = DirtyClusters { current: carried.filter(|_| !changes.is_edited), ..DirtyClusters::default() };
        for topic in &changes.topics {
            match topic {
                Topic::Site(cluster) => dirty.mark(cluster),
                Topic::Object(Kind::ManagedClusterAction, key) => dirty.mark(&key.namespace),
                // Clusters that wait for these are revisited or pending.
                Topic::Read(_) | Topic::Claim(_) | Topic::Activity(_) | Topic::Cgu(_) => {}
                _ => dirty.mark_all(),
            }
        }
        dirty
    }

    pub fn mark(&mut self, cluster: &Name) {
        self.current.iter_mut().for_each(|clusters| _ = clusters.insert(cluster.clone()));
    }

    pub fn mark_all(&mut self) {
        self.current = None;
    }

    /// Has the next reconcile look at a cluster.
    pub fn revisit(&mut self, cluster: &Name) {
        self.next.insert(cluster.clone());
    }

    pub fn mark_and_revisit(&mut self, cluster: &Name) {
        self.mark(cluster);
        self.revisit(cluster);
    }

    /// Has this reconcile and the next look at the clusters whose state the hub has yet to store.
    pub fn mark_unsaved(&mut self, draft: &State, stored: &State) {
        for (cluster, ..) in draft.clusters.changes_since(&stored.clusters) {
            self.mark_and_revisit(cluster);
        }
    }

    pub fn take_next(&mut self) -> BTreeSet<Name> {
        std::mem::take(&mut self.next)
    }

    /// The dirty clusters, by name; `None` if all are.
    pub fn only(&self) -> Option<&BTreeSet<Name>> {
        self.current.as_ref()
    }

    /// The dirty ones of a list, which must be sorted unless all are dirty.
    pub fn among<'s>(&'s self, sorted: &'s [Name]) -> impl Iterator<Item = &'s Name> {
        match &self.current {
            None => Either::Left(sorted.iter()),
            Some(dirty) => Either::Right(dirty.iter().filter(|name| sorted.binary_search(name).is_ok())),
        }
    }

    /// The dirty clusters in flight, by name.
    pub fn in_flight(&self, state: &State) -> Vec<(Name, Position)> {
        match &self.current {
            None => state.clusters.in_flight().map(|(name, position)| (name.clone(), *position)).collect(),
            Some(dirty) => dirty.iter().filter_map(|it| Some((it.clone(), state.clusters.position(it)?))).collect(),
        }
    }

    /// The dirty clusters of the current batch, in the plan's order.
    pub fn in_batch(&self, state: &State) -> Vec<Name> {
        let dirty =
            self.current.as_ref().map_or(Either::Left(state.batch_members().iter()), |it| Either::Right(it.iter()));
        let mut members = Vec::from_iter(dirty.filter(|name| state.is_in_batch(name)).cloned());
        members.sort_by_cached_key(|name| state.plan().place(name));
        members
    }
}
