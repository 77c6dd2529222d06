//! The pass that enforces and withdraws. It keeps a Placement and a binding for each policy, or a ManifestWork for each
//! cluster, to match the state. All that is said here of a Placement holds for a PlacementRule too.
//!
//! Whoever must leave does so before anybody joins, or more than a batch would be enforced at once.

mod install_plans;
mod pins;
mod placements;
pub mod targets;
mod works;

use std::collections::HashSet;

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
};
use crate::{hook::Outcome, hub::Address};

/// `is_undecided` is whether planning has nothing new to say.
pub fn run(cx: &mut Context, restrictions: &Restrictions, is_undecided: bool) {
    views::keep_for_plugins(cx, is_undecided);
    let targets = Targets::of(cx, restrictions);
    let to_withdraw = to_withdraw(cx, &targets);
    if cx.state.phase == Phase::Pending && (is_undecided || !cx.state.conditions.is_valid()) {
        // They may well be needed again, so they stay as long as they enforce nothing.
        cx.state.placements = cx.stored.placements.clone();
        cx.state.placement_rules = cx.stored.placement_rules.clone();
        return remove_where(cx, Priority::Withdraw, |_, address, _| to_withdraw.contains(&address));
    }
    let pairs = placements::pairs(cx);
    // No cluster begins a series of policies that could not all be enforced.
    let is_made = |pair: &PolicyPlacement| pair.addresses().iter().all(|address| owned::find(cx, address).is_some());
    let may_join = to_withdraw.is_empty() && pairs.iter().all(is_made);
    for (step, pair) in pairs.iter().enumerate() {
        let selected = cx.hub.owned.get(&pair.address()).map_or(&[][..], Owned::selected);
        let is_undecided = |name: &Name| targets.has(name) && restrictions.undecided.contains(name);
        let staying = selected.iter().filter(|name| targets.keeps(name, step) || is_undecided(name));
        let wanted = staying.chain(targets.at(step).filter(|_| may_join)).sorted().dedup().cloned();
        let wanted = wanted.filter(|name| !restrictions.withheld.contains(&(step, name.clone())));
        keep_pair(cx, pair, wanted.collect(), &to_withdraw);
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
        matches!(cx.state.clusters.outcome(name), Some(Outcome::Complete | Outcome::TimedOut | Outcome::Cancelled))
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
fn to_withdraw<'a>(cx: &Context<'a>, targets: &Targets) -> Vec<&'a Address> {
    let belongs = |name: &Name| targets.has(name) || cx.state.clusters.is_complete(name);
    let selects_others = |address: &Address, object: &Owned| {
        let offered = cx.hub.offered.get(address).into_iter().flatten();
        object.content.is_none() || !object.selected().iter().chain(offered).all(belongs)
    };
    let is_stray_work = |(kind, key): &Address| *kind == Kind::ManifestWork && !belongs(&key.namespace);
    let made = owned::list(cx).into_iter().filter(|(address, object)| {
        is_stray_work(address) || (address.0.selects_clusters() && selects_others(address, object))
    });
    let on_their_way = cx.input.creating.iter().filter(|address| is_stray_work(address));
    made.map(|(address, _)| address).chain(on_their_way).collect()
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
