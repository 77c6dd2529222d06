//! What admission last found of the pending clusters of a batch, so that thousands which only wait cost it next to nothing.
//!
//! A cluster *stands* once every gate has a fresh answer for it, and it is held or it is not its turn. Admission then passes
//! it over, and the engine keeps its queries, until the cluster is dirty or one of those answers changes. No cluster starts
//! on what is noted here: one that is allowed is looked at anew when its turn comes.

use std::collections::BTreeMap;

use tranche_api::Name;

use crate::{
    hook::{Claim, Point},
    plugin::Unavailable,
    rollout::{
        context::Context,
        io::StandingQueries,
        plugins::{chain, gates::Holds},
        reason::Wait,
        state::plan::Plan,
    },
};

/// How a cluster stood when it was last looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Standing {
    /// It must be looked at.
    #[default]
    Unknown,
    NotPending,
    /// A gate holds it. What refuses a cluster only at its turn has been checked if `at_turn`.
    Held {
        at_turn: bool,
    },
    /// Its gates allow it.
    Allowed,
    /// The same, on claims. Their places change with other clusters, so they are counted in each reconcile.
    Claiming,
}

impl Standing {
    fn keeps_queries(self) -> bool {
        !matches!(self, Standing::Unknown | Standing::NotPending)
    }
}

/// All of it goes by a cluster's place in the batch.
#[derive(Clone, Debug, Default)]
pub struct Queue {
    plan: Plan,
    batch: usize,
    gates: Vec<(Name, Option<Unavailable>)>,
    standings: Vec<Standing>,
    claims: BTreeMap<usize, Vec<(Name, Claim)>>,
    holds: BTreeMap<usize, Holds>,
    /// The holds as waits; `None` if one has changed since.
    waits: Option<Vec<Wait>>,
    changes: StandingQueries,
}

impl Queue {
    /// Forgets what may no longer be true.
    pub fn refresh(&mut self, cx: &Context, batch: usize) {
        let (plan, gates) = (cx.state.plan(), chain::called_at(cx, Point::ClusterGate));
        let is_same = (&self.plan, self.batch, &self.gates) == (plan, batch, &gates);
        let dirty = cx.dirty.only().filter(|_| is_same);
        if dirty.is_none() {
            self.end_at(0, self.plan.clone().get(self.batch).map_or(&[][..], Vec::as_slice));
        }
        (self.plan, self.batch, self.gates) = (plan.clone(), batch, gates);
        let moved = cx.state.clusters.changes_since(&cx.stored.clusters).map(|(cluster, ..)| cluster);
        for cluster in dirty.into_iter().flatten().chain(moved).chain(&cx.input.answers.changed) {
            if let Some((_, place)) = plan.place(cluster).filter(|(of, _)| *of == batch) {
                self.forget(place, cluster);
            }
        }
    }

    pub fn standing(&self, place: usize) -> Standing {
        self.standings.get(place).copied().unwrap_or_default()
    }

    /// The claims of a cluster that is [`Standing::Claiming`].
    pub fn claims(&self, place: usize) -> &[(Name, Claim)] {
        self.claims.get(&place).map_or(&[], Vec::as_slice)
    }

    pub fn forget(&mut self, place: usize, cluster: &Name) {
        if self.standings.get_mut(place).is_some_and(|standing| std::mem::take(standing).keeps_queries()) {
            self.claims.remove(&place);
            self.changes.dropped.push(cluster.clone());
        }
    }

    /// Notes how a cluster stands that was [`Standing::Unknown`].
    pub fn set(&mut self, place: usize, cluster: &Name, standing: Standing, claims: Vec<(Name, Claim)>) {
        self.standings.resize(self.standings.len().max(place + 1), Standing::Unknown);
        self.standings[place] = standing;
        self.claims.extend((standing == Standing::Claiming).then_some((place, claims)));
        self.changes.added.extend(standing.keeps_queries().then(|| cluster.clone()));
    }

    pub fn set_holds(&mut self, place: usize, holds: Holds) {
        if self.holds.get(&place).map_or(&[][..], Vec::as_slice) != holds {
            self.waits = None;
            _ = if holds.is_empty() { self.holds.remove(&place) } else { self.holds.insert(place, holds) };
        }
    }

    /// Forgets the clusters from this place on.
    pub fn end_at(&mut self, end: usize, members: &[Name]) {
        (end..self.standings.len()).for_each(|place| self.forget(place, &members[place]));
        self.standings.truncate(end);
        if !self.holds.split_off(&end).is_empty() {
            self.waits = None;
        }
    }

    /// What the clusters from the place `first` on wait for. Those before it are no longer pending.
    pub fn waits(&mut self, first: usize, members: &[Name]) -> &[Wait] {
        while let Some((&place, _)) = self.holds.range(..first).next() {
            self.set_holds(place, vec![]);
        }
        self.waits.get_or_insert_with(|| {
            let mut waits = vec![];
            for (place, holds) in &self.holds {
                let subject = Some(members[*place].clone());
                holds.iter().for_each(|(by, it)| chain::add_wait(&mut waits, by, Point::ClusterGate, it, &subject));
            }
            waits
        })
    }

    /// What the engine has yet to be told.
    pub fn take_changes(&mut self) -> StandingQueries {
        std::mem::take(&mut self.changes)
    }
}
