//! Decides which clusters may be enforced, and with which step.
//!
//! A cluster is enforced only while both the stored state and the draft have it in flight. So enforcement waits for the
//! status write, and withdrawal waits for nothing.

use std::collections::HashSet;

use indexmap::IndexMap;
use itertools::Itertools;
use tranche_api::{FastHash, Name};

use crate::rollout::{
    context::Context,
    downgrades::Releases,
    reason::{PolicyWait, Wait},
    results::present_text,
    state::phase::Phase,
    steps::{Override, Steps},
};

/// What earlier passes have found that keeps a cluster in flight from being enforced as its position says.
#[derive(Default)]
pub struct Restrictions {
    /// The clusters on which nothing is enforced.
    pub withdrawn: HashSet<Name>,
    /// The clusters that could not be judged yet. A restart may have set them back to a stored step, so they stay in the
    /// later Placements that they are in.
    pub undecided: HashSet<Name>,
    /// The clusters that must stay out of one step's Placement, each after that step.
    pub withheld: HashSet<(usize, Name)>,
}

impl Restrictions {
    pub fn new(cx: &mut Context, steps: &Steps, overdue: Vec<Name>, undecided: HashSet<Name>) -> Restrictions {
        let (mut withheld, mut waits) = (HashSet::new(), vec![]);
        for (cluster, position) in &cx.dirty.in_flight(cx.state) {
            // A policy that does not bind the cluster would enforce nothing, and its root would list the cluster as owing.
            if steps.policy(position.step).is_some_and(|policy| !policy.reaches(cluster)) {
                withheld.insert((position.step, cluster.clone()));
            }
            // The cluster leaves an overridden policy, and joins the overriding one once that has taken effect. Both
            // follow the stored state, or a restart would take it back to the first.
            for Override { earlier, later, .. } in steps.overrides_on(cluster) {
                let Some(policy) = steps.policy(earlier).filter(|_| steps.is_rolled_out(earlier)) else { continue };
                let is_stored = cx.stored.clusters.position(cluster).map_or(0, |stored| stored.step) >= later;
                if is_stored {
                    withheld.insert((earlier, cluster.clone()));
                }
                if position.step == later && (!is_stored || policy.child(cluster).is_some_and(|child| child.enforced)) {
                    withheld.insert((later, cluster.clone()));
                    waits.push(((policy.key.clone(), PolicyWait::Withdrawing), cluster.clone()));
                }
            }
        }
        cx.waits.extend(Wait::for_policies(waits.into_iter().unique()));
        for cluster in withheld.iter().map(|(_, cluster)| cluster).chain(&overdue) {
            cx.dirty.mark_and_revisit(cluster);
        }
        Restrictions { withdrawn: HashSet::from_iter(overdue), undecided, withheld }
    }
}

/// How a cluster of the stored batch may be enforced.
#[derive(Clone, Copy, PartialEq)]
enum Target {
    /// It joins the Placement of the policy that it is at, and stays in those before.
    At(usize),
    /// It joins none. It stays where it is, since only a restart shows a cluster as starting once it is enforced.
    Starting,
    /// It stays until the next batch begins, as in TALM. In a sliding window, or while no batch is at work, it stays until
    /// the hub has stored that.
    Complete,
}

/// The clusters that may be in a Placement, or have a ManifestWork. It knows only of the dirty ones.
#[derive(Default)]
pub struct Targets(IndexMap<Name, Target, FastHash>);

impl Targets {
    pub fn of(cx: &mut Context, restrictions: &Restrictions) -> Targets {
        let stored = cx.stored;
        if stored.phase != Phase::Progressing || cx.poll_not_after().is_some() {
            return Targets::default();
        }
        let (state, mut targets) = (&*cx.state, IndexMap::default());
        for (name, position) in &cx.dirty.in_flight(state) {
            if !restrictions.withdrawn.contains(name) && stored.clusters.is_in_flight(name) {
                let is_starting = state.hooks.is_starting(name);
                targets.insert(name.clone(), if is_starting { Target::Starting } else { Target::At(position.step) });
            }
        }
        let ended = state.clusters.changes_since(&stored.clusters).filter(|(_, old, _)| old.position().is_some());
        let staying = match stored.sliding || stored.is_rerunning_canaries() || state.clock.stopped_at.is_some() {
            true => ended.map(|(name, ..)| name.clone()).collect(),
            false => cx.dirty.in_batch(stored),
        };
        let releases = Releases::of(cx);
        // It must not get an edit that no canary has run.
        let is_edited = |name: &Name| {
            let proven = state.clusters.record(name).and_then(|it| it.text).filter(|_| !state.canaries().is_empty());
            proven.is_some_and(|text| text != present_text(cx, name))
        };
        let staying = staying.into_iter().filter(|name| state.clusters.is_complete(name));
        let staying = staying.filter(|name| !releases.is_past(name) && !is_edited(name));
        targets.extend(staying.map(|name| (name, Target::Complete)));
        Targets(targets)
    }

    /// The clusters that are to be enforced with this step now, by name.
    pub fn at(&self, step: usize) -> impl Iterator<Item = &Name> {
        self.0.iter().filter(move |(_, target)| **target == Target::At(step)).map(|(name, _)| name)
    }

    pub fn clusters(&self) -> impl Iterator<Item = &Name> {
        self.0.keys()
    }

    pub fn has(&self, cluster: &Name) -> bool {
        self.0.contains_key(cluster)
    }

    /// Whether none of them has yet to get past this step.
    pub fn are_past(&self, step: usize) -> bool {
        self.0.values().all(|target| *target == Target::Complete || matches!(target, Target::At(at) if *at > step))
    }

    /// Whether a cluster that is in this step's Placement stays there.
    pub fn keeps(&self, cluster: &Name, step: usize) -> bool {
        self.0.get(cluster).is_some_and(|target| !matches!(target, Target::At(at) if *at < step))
    }
}
