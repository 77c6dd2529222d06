//! Enforces and withdraws: decides who may be enforced, and keeps a Placement and a binding for each policy with
//! those clusters in it. All that is said here of a Placement holds for a PlacementRule too.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use tranche_api::{FastHash, Kind, Name, owned::Owned};

use super::{
    Priority, Put, Turn, Write,
    placement::{Pair, is_unpaired},
    state::{Phase, Stage},
};
use crate::{hook::Outcome, hub::Address};

/// How a cluster of the stored batch may be enforced.
#[derive(Clone, Copy, PartialEq)]
enum Seat {
    /// It joins the Placement of the policy that it is at, and stays in those before.
    At(usize),
    /// It joins none. It stays where it is, since only a restart shows a cluster as preparing once it is enforced.
    Preparing,
    /// It stays until the next batch begins, as in TALM. In a sliding window, until the hub has stored that.
    Complete,
}

/// The clusters that may be in a Placement, or have a ManifestWork.
#[derive(Default)]
pub(super) struct Seating(IndexMap<Name, Seat, FastHash>);

impl Seating {
    /// The clusters that are to be enforced with this step now, by name.
    pub fn at(&self, step: usize) -> impl Iterator<Item = &Name> {
        self.0.iter().filter(move |(_, seat)| **seat == Seat::At(step)).map(|(name, _)| name)
    }

    pub fn has(&self, cluster: &Name) -> bool {
        self.0.contains_key(cluster)
    }

    /// Whether no cluster that has a seat has yet to get past this step.
    pub fn is_past(&self, step: usize) -> bool {
        self.0.values().all(|seat| *seat == Seat::Complete || matches!(seat, Seat::At(at) if *at > step))
    }

    fn keeps(&self, cluster: &Name, step: usize) -> bool {
        self.0.get(cluster).is_some_and(|seat| !matches!(seat, Seat::At(at) if *at < step))
    }
}

impl<'a> Turn<'a> {
    pub(super) fn keep_objects(&mut self) {
        self.keep_plugin_views();
        let seating = self.seating();
        let astray = self.astray(&seating);
        if self.state.phase() == Phase::Waiting && (self.undecided || !self.state.is_valid()) {
            // They may well be needed again, so they stay as long as they enforce nothing.
            self.state.placements = self.at.stored.placements.clone();
            self.state.placement_rules = self.at.stored.placement_rules.clone();
            return self.remove_where(Priority::Withdraw, |_, address, _| astray.contains(&address));
        }
        let pairs = self.pairs();
        // Whoever must leave does so before anybody joins, or more than a batch would be enforced at once. Nor does a
        // cluster begin a series of policies that could not all be enforced.
        let may_join = astray.is_empty() && pairs.iter().all(|pair| self.is_made(pair));
        for (step, pair) in pairs.iter().enumerate() {
            self.keep_pair(step, pair, &seating, &astray, may_join);
        }
        self.keep_operators(&seating);
        self.keep_works(&seating, astray.is_empty());
        self.remove_where(pressing_if(&astray), |_, address, _| is_unpaired(address, &pairs));
    }

    /// Deletes all that the rollout made, and has no further use for. Returns whether nothing is left.
    pub(super) fn remove_objects(&mut self) -> bool {
        let astray = self.astray(&Seating::default());
        self.remove_where(pressing_if(&astray), |_, (kind, _), _| *kind != Kind::ManagedClusterView);
        self.remove_views();
        self.owned().next().is_none() && astray.is_empty()
    }

    /// What `deleteObjects: false` asks for: the last batch stays enforced. Returns whether nothing else is.
    pub(super) fn keep_last_batch(&mut self) -> bool {
        let before = self.wants.writes.len();
        let may_stay = |name: &&Name| {
            matches!(self.state.outcome(name), Some(Outcome::Complete | Outcome::TimedOut | Outcome::Cancelled))
        };
        let members: HashSet<Name> = self.state.members().iter().filter(may_stay).cloned().collect();
        let pairs = self.pairs();
        self.remove_where(Priority::Withdraw, |_, address, _| is_unpaired(address, &pairs));
        for pair in &pairs {
            let Some(object) = self.at.hub.owned.get(&pair.address()) else { continue };
            let kept = object.selected().iter().filter(|name| members.contains(*name)).cloned().collect();
            self.put(Priority::Withdraw, pair.selecting(kept));
        }
        self.remove_where(Priority::Withdraw, |turn, (kind, key), _| {
            let is_complete = turn.state.outcome(&key.namespace) == Some(Outcome::Complete);
            *kind == Kind::ManifestWork && !is_complete && !members.contains(&key.namespace)
        });
        self.remove_views();
        self.wants.writes.len() == before
    }

    /// A cluster is enforced only while both the stored state and the draft have it in flight.
    fn seating(&mut self) -> Seating {
        let stored = self.at.stored;
        if stored.phase() != Phase::Rolling || self.past_not_after().is_some() {
            return Seating::default();
        }
        let (is_stored, preparing) = (self.state.shares_flight_with(stored), self.state.flight_at(Stage::is_preparing));
        let mut seats = IndexMap::with_capacity_and_hasher(stored.flight().count(), FastHash::default());
        for (name, position) in self.state.flight() {
            if !self.overdue.contains(name) && (is_stored || stored.position(name).is_some()) {
                let is_preparing = preparing.binary_search(name).is_ok();
                seats.insert(name.clone(), if is_preparing { Seat::Preparing } else { Seat::At(position.step) });
            }
        }
        let staying = match stored.sliding {
            true => self
                .state
                .results_since(stored)
                .map(|(name, _)| name)
                .filter(|name| stored.position(name).is_some())
                .collect(),
            false => stored.members().iter().collect_vec(),
        };
        let releases = self.releases();
        let may_stay = |name: &&Name| {
            self.state.outcome(name) == Some(Outcome::Complete) && releases.downgrade(name, usize::MAX).is_none()
        };
        if !self.state.is_stopped() {
            seats.extend(staying.into_iter().filter(may_stay).map(|name| (name.clone(), Seat::Complete)));
        }
        Seating(seats)
    }

    /// The Placements and ManifestWorks that enforce, or may, on an unfinished cluster that has no seat.
    fn astray(&self, seating: &Seating) -> Vec<&'a Address> {
        let belongs = |name: &Name| seating.0.contains_key(name) || self.state.outcome(name) == Some(Outcome::Complete);
        let is_astray = |address: &Address, object: &Owned| {
            let offered = self.at.hub.offered.get(address).into_iter().flatten();
            object.content.is_none() || !object.selected().iter().chain(offered).all(belongs)
        };
        let is_stray_work = |(kind, key): &Address| *kind == Kind::ManifestWork && !belongs(&key.namespace);
        let made = self.owned().filter(|(address, object)| {
            is_stray_work(address) || (address.0.selects_clusters() && is_astray(address, object))
        });
        let on_their_way = self.at.creating.iter().filter(|address| is_stray_work(address));
        made.map(|(address, _)| address).chain(on_their_way).collect()
    }

    fn is_made(&self, pair: &Pair) -> bool {
        let both = pair.addresses().map(|address| self.at.hub.owned.get(&address));
        both.iter().all(|object| object.is_some_and(|object| !object.deleting && self.owns(object)))
    }

    fn keep_pair(&mut self, step: usize, pair: &Pair, seating: &Seating, astray: &[&Address], may_join: bool) {
        let object = self.at.hub.owned.get(&pair.address());
        let staying = object
            .map_or(&[][..], Owned::selected)
            .iter()
            .filter(|name| seating.keeps(name, step) || (seating.has(name) && self.unjudged.contains(*name)));
        let joining = seating.at(step).filter(|_| may_join);
        let wanted = staying
            .chain(joining)
            .filter(|&name| !self.withheld.contains(&(step, name.clone())))
            .sorted()
            .dedup()
            .cloned()
            .collect_vec();

        let in_use = self.state.phase() == Phase::Rolling;
        let priority = match object {
            Some(_) if in_use && !wanted.is_empty() => Priority::Enforce,
            None if in_use => Priority::Admit,
            _ => Priority::Background,
        };
        let placement = pair.selecting(wanted);
        let is_ours = !self.is_name_taken(&placement);
        match object.filter(|_| astray.contains(&&pair.address())) {
            // Even if it reads right, a write that is unaccounted for may have changed it.
            Some(object) => {
                self.write(Priority::Withdraw, Write::Put(Put { replaces: Some(object.version), ..placement }))
            }
            None => self.put(priority, placement),
        }
        if astray.is_empty() && is_ours {
            self.put(if in_use { Priority::Admit } else { Priority::Background }, pair.binding());
        }
        if in_use {
            self.explain_placement(pair);
        }
    }
}

fn pressing_if(astray: &[&Address]) -> Priority {
    if astray.is_empty() { Priority::Background } else { Priority::Withdraw }
}
