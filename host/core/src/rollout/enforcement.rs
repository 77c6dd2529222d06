//! The pass that enforces and withdraws. It keeps a Placement and a binding for each policy, or a ManifestWork for each
//! cluster, to match the state. All that is said here of a Placement holds for a PlacementRule too.
//!
//! Whoever must leave does so before anybody joins, or more than a batch would be enforced at once.

mod install_plans;
mod pins;
mod placements;
pub mod targets;
mod works;

use std::collections::{BTreeSet, HashSet};

use itertools::Itertools;
use tranche_api::{Kind, Name, owned::Owned};

use self::{
    placements::{PolicyPlacement, is_unpaired},
    targets::{Restrictions, Targets},
};
use super::{
    context::Context,
    io::{Priority, Put, Write},
    objects::{owned, removal::remove_where, views},
    state::phase::Phase,
    timers::Timer,
};
use crate::{hook::Outcome, hub::Address};

/// What the last reconcile found of the things that decide on every cluster at once.
#[derive(Clone, Debug, Default)]
pub struct LastEnforced {
    /// The stored batch, and whether the clock stood still and `notAfter` had come.
    limits: (Option<usize>, bool, bool),
    /// Each Placement in use, with its version and what it selected.
    placements: Vec<(Address, Option<u64>, Vec<Name>)>,
}

impl LastEnforced {
    /// Marks the clusters as dirty that a change of those things concerns.
    fn mark_dirty(&mut self, cx: &mut Context, pairs: &[PolicyPlacement]) {
        let not_after = cx.cgu.spec.remediation_strategy.not_after;
        let limits = (
            cx.stored.batch_index(),
            cx.state.clock.stopped_at.is_some(),
            not_after.is_some_and(|time| cx.has_expired(Timer::NotAfter(time))),
        );
        let has_same_placements = self.placements.iter().map(|it| it.0.clone()).eq(pairs.iter().map(|it| it.address()));
        if std::mem::replace(&mut self.limits, limits) != limits || !has_same_placements {
            self.placements = pairs.iter().map(|pair| (pair.address(), None, vec![])).collect();
            cx.dirty.mark_all();
        }
        for (address, version, before) in &mut self.placements {
            let object = cx.hub.owned.get(address);
            if std::mem::replace(version, object.map(|it| it.version)) != *version {
                let selected = object.map_or(&[][..], Owned::selected);
                let changed = itertools::merge_join_by(&*before, selected, Ord::cmp).filter(|it| !it.is_both());
                changed.for_each(|it| cx.dirty.mark(it.into_left()));
                *before = selected.to_vec();
                // Someone else has written it.
                if !before.is_sorted_by(|a, b| a < b) {
                    *version = None;
                    cx.dirty.mark_all();
                }
            }
        }
        cx.input.creating.iter().for_each(|(_, key)| cx.dirty.mark(&key.namespace));
    }
}

/// `is_undecided` is whether planning has nothing new to say.
pub fn run(cx: &mut Context, restrictions: &Restrictions, last: &mut LastEnforced, is_undecided: bool) {
    views::keep_for_plugins(cx, is_undecided);
    if cx.state.phase == Phase::Pending && (is_undecided || !cx.state.conditions.is_valid()) {
        // They may well be needed again, so they stay as long as they enforce nothing.
        cx.state.placements = cx.stored.placements.clone();
        cx.state.placement_rules = cx.stored.placement_rules.clone();
        let to_withdraw = to_withdraw(cx, &Targets::default());
        return remove_where(cx, Priority::Withdraw, |_, address, _| to_withdraw.contains(&address));
    }
    let pairs = placements::pairs(cx);
    last.mark_dirty(cx, &pairs);
    if owned::list(cx).iter().any(|(address, _)| is_unpaired(address, &pairs)) {
        cx.dirty.mark_all();
    }
    let targets = Targets::of(cx, restrictions);
    let to_withdraw = to_withdraw(cx, &targets);
    // No cluster begins a series of policies that could not all be enforced.
    let is_made = |pair: &PolicyPlacement| pair.addresses().iter().all(|address| owned::find(cx, address).is_some());
    let may_join = to_withdraw.is_empty() && pairs.iter().all(is_made);
    for (step, pair) in pairs.iter().enumerate() {
        let selected = cx.hub.owned.get(&pair.address()).map_or(&[][..], Owned::selected);
        let is_withheld = |name: &Name| restrictions.withheld.contains(&(step, name.clone()));
        let is_undecided = |name: &Name| targets.has(name) && restrictions.undecided.contains(name);
        let stays = |name: &Name| (targets.keeps(name, step) || is_undecided(name)) && !is_withheld(name);
        let leaving: BTreeSet<Name> = cx.dirty.among(selected).filter(|name| !stays(name)).cloned().collect();
        let joining =
            targets.at(step).filter(|name| selected.binary_search(name).is_err() && !is_withheld(name)).collect_vec();
        leaving.iter().chain(joining.iter().copied()).for_each(|cluster| cx.dirty.revisit(cluster));

        let mut wanted = selected.to_vec();
        if !leaving.is_empty() || !joining.is_empty() || cx.dirty.only().is_none() {
            wanted.retain(|name| !leaving.contains(name));
            wanted.extend(joining.into_iter().filter(|_| may_join).cloned());
            wanted.sort();
            wanted.dedup();
        }
        keep_pair(cx, pair, wanted, &to_withdraw);
    }
    install_plans::approve_pending(cx, &targets);
    works::keep(cx, &targets, to_withdraw.is_empty());
    remove_where(cx, removal_priority(&to_withdraw), |_, address, _| is_unpaired(address, &pairs));
}

/// Deletes all that the rollout made, and has no further use for. Returns whether nothing is left.
pub fn remove_all(cx: &mut Context) -> bool {
    let to_withdraw = to_withdraw(cx, &Targets::default());
    remove_where(cx, removal_priority(&to_withdraw), |_, (kind, _), _| *kind != Kind::ManagedClusterView);
    views::remove_all(cx);
    owned::list(cx).is_empty() && to_withdraw.is_empty()
}

/// What `deleteObjects: false` asks for: the last batch stays enforced. Returns whether nothing else is.
pub fn keep_last_batch(cx: &mut Context) -> bool {
    let before = cx.output.writes.len();
    let may_stay = |name: &&Name| {
        let record = cx.state.clusters.record(name);
        // One that someone took out has a skip, and is withdrawn for good.
        record.is_some_and(|it| {
            matches!((it.outcome, &it.skip), (Outcome::Complete | Outcome::TimedOut, _) | (Outcome::Cancelled, None))
        })
    };
    let members: HashSet<Name> = cx.state.batch_members().iter().filter(may_stay).cloned().collect();
    let pairs = placements::pairs(cx);
    remove_where(cx, Priority::Withdraw, |_, address, _| is_unpaired(address, &pairs));
    for pair in &pairs {
        let Some(object) = cx.hub.owned.get(&pair.address()) else { continue };
        let kept = object.selected().iter().filter(|name| members.contains(*name)).cloned().collect();
        owned::put(cx, Priority::Withdraw, pair.selecting(kept));
    }
    remove_where(cx, Priority::Withdraw, |cx, (kind, key), _| {
        *kind == Kind::ManifestWork
            && !cx.state.clusters.is_complete(&key.namespace)
            && !members.contains(&key.namespace)
    });
    views::remove_all(cx);
    cx.output.writes.len() == before
}

/// The Placements and ManifestWorks that enforce, or may, on an unfinished cluster that is no target.
fn to_withdraw<'a>(cx: &mut Context<'a>, targets: &Targets) -> Vec<&'a Address> {
    let mut found = vec![];
    let made = owned::list(cx).into_iter().map(|(address, object)| (address, Some(object)));
    for (address @ (kind, key), object) in made.chain(cx.input.creating.iter().map(|address| (address, None))) {
        let mut enforced = vec![];
        if *kind == Kind::ManifestWork {
            enforced.push(&key.namespace);
        } else if let Some(object) = object.filter(|_| kind.selects_clusters()) {
            let offered = cx.hub.offered.get(address).map_or(&[][..], Vec::as_slice);
            enforced.extend(cx.dirty.among(object.selected()).chain(cx.dirty.among(offered)));
        }
        let strays = enforced.into_iter().filter(|name| !targets.has(name) && !cx.state.clusters.is_complete(name));
        let strays = strays.cloned().collect_vec();
        strays.iter().for_each(|cluster| cx.dirty.revisit(cluster));
        let is_unreadable = kind.selects_clusters() && object.is_some_and(|object| object.content.is_none());
        found.extend((is_unreadable || !strays.is_empty()).then_some(address));
    }
    found
}

fn removal_priority(to_withdraw: &[&Address]) -> Priority {
    if to_withdraw.is_empty() { Priority::Background } else { Priority::Withdraw }
}

fn keep_pair(cx: &mut Context, pair: &PolicyPlacement, wanted: Vec<Name>, to_withdraw: &[&Address]) {
    let (object, in_use) = (cx.hub.owned.get(&pair.address()), cx.state.phase == Phase::Progressing);
    let priority = match object {
        Some(_) if in_use && !wanted.is_empty() => Priority::Enforce,
        None if in_use => Priority::Admit,
        _ => Priority::Background,
    };
    let placement = pair.selecting(wanted);
    let is_ours = !owned::is_name_taken(cx, &placement);
    match object.filter(|_| to_withdraw.contains(&&pair.address())) {
        // Even if it reads right, a write that is unaccounted for may have changed it.
        Some(object) => cx.write(Priority::Withdraw, Write::Put(Put { replaces: Some(object.version), ..placement })),
        None => owned::put(cx, priority, placement),
    }
    if to_withdraw.is_empty() && is_ours {
        owned::put(cx, if in_use { Priority::Admit } else { Priority::Background }, pair.binding());
    }
    if in_use {
        placements::explain(cx, pair);
    }
}
