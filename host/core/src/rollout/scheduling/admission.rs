//! Gives pending clusters their slots. This is the only place where a cluster starts, so whatever must keep one from
//! starting belongs in [`refuse`] or in a gate.

use std::collections::BTreeMap;

use itertools::Itertools;
use tranche_api::Name;

use super::failure_budget::ExceededBudgets;
use crate::{
    hook::{Claim, Outcome, Point},
    hub::Topic,
    rollout::{
        context::Context,
        downgrades::Releases,
        messages::CLUSTER_GONE,
        plugins::{
            chain,
            gates::{self, GateDecision},
        },
        reason::PluginWait,
        results,
        state::{cluster::Transition, hooks::HookStage, phase::Phase},
        status::size,
    },
    text::start_stamp,
};

/// How many clusters beyond the free slots of a sliding window have their gates asked.
const LOOK_AHEAD: usize = 16;

/// An admission that the hub has not taken is decided again, so that it spends no time and a pause stops it.
pub fn revoke_unsaved(cx: &mut Context) {
    let (state, stored) = (&mut *cx.state, cx.stored);
    if cx.input.saving || stored.phase == Phase::Pending {
        return;
    }
    for cluster in state.clusters.admitted_since(&stored.clusters).cloned().collect_vec() {
        state.clusters.apply(&cluster, Transition::Revoke);
        let subject = Some(cluster);
        state.hooks.get_mut(&subject).into_iter().for_each(|progress| progress.claims.clear());
        if state.hooks.stage(&subject) == HookStage::Starting {
            state.hooks.enter(subject, HookStage::Idle);
        }
    }
    if state.batch_index() != stored.batch_index() {
        state.batch = stored.batch;
    }
}

/// Admits the pending clusters of the batch that their gates let in, in order, and no more than there are `free` slots.
/// Returns what keeps the others out.
pub fn admit(cx: &mut Context, mut free: usize, budgets: &ExceededBudgets) -> GateDecision {
    let (gates, releases) = (chain::called_at(cx, Point::ClusterGate), Releases::of(cx));
    let mut claims = if gates.is_empty() { Claims::default() } else { Claims::held(cx) };
    let mut others = GateDecision::Open(vec![]);
    // Gates are asked ahead of the free slots, and further for each cluster that they hold, so that a long held queue is
    // got past in a few rounds of calls.
    let mut ahead = if gates.is_empty() { 0 } else { LOOK_AHEAD };
    let (before, batch) = (cx.state.clusters.clone(), cx.state.batch_index());
    for cluster in batch.into_iter().flat_map(|batch| before.pending_in(batch)) {
        if free == 0 && ahead == 0 {
            break;
        } else if refuse(cx, cluster, free > 0, budgets, &releases) {
            continue;
        }
        let decision = match gates::check(cx, &gates, Point::ClusterGate, &Some(cluster.clone())) {
            GateDecision::Open(wanted) => match claims.find_places(cx, cluster, &wanted) {
                None => GateDecision::Closed,
                Some(_) if free == 0 => GateDecision::Pending,
                Some(keys) if claims.take(cluster, &keys) => {
                    start(cx, cluster, keys);
                    GateDecision::Open(vec![])
                }
                Some(_) => {
                    let message = "the status has no room for more claims until a cluster closes";
                    wait_at_gate(cx, &wanted[0].0, cluster, message.into());
                    GateDecision::Closed
                }
            },
            decision => decision,
        };
        match decision {
            GateDecision::Refused(message) => results::fail(cx, cluster, Outcome::Refused, message),
            GateDecision::Closed => (others, ahead) = (GateDecision::Closed, ahead + 1),
            // A slot is kept for a cluster whose answer is on its way, so that the order holds.
            GateDecision::Open(_) | GateDecision::Pending => {
                *(if free > 0 { &mut free } else { &mut ahead }) -= 1;
                if decision == GateDecision::Pending && others != GateDecision::Closed {
                    others = GateDecision::Pending;
                }
            }
        }
    }
    others
}

/// Ends a cluster that must never start, and returns whether it did. What may yet change counts only at its turn.
fn refuse(cx: &mut Context, cluster: &Name, is_its_turn: bool, budgets: &ExceededBudgets, releases: &Releases) -> bool {
    if cx.hub.fleet.get(cluster).is_none() {
        results::fail(cx, cluster, Outcome::Removed, CLUSTER_GONE);
    } else if is_its_turn && let Some(cause) = budgets.cause_for(cx, cluster) {
        cx.state.never_starts(cluster, &cause);
        results::fail(cx, cluster, Outcome::Refused, "its failure budget was exceeded");
    } else if is_its_turn && let Some(downgrade) = releases.downgrade(cluster, 0) {
        results::fail(cx, cluster, Outcome::Refused, downgrade.to_string());
    } else {
        return false;
    }
    true
}

fn start(cx: &mut Context, cluster: &Name, claims: Vec<Name>) {
    cx.state.clusters.apply(cluster, Transition::Admit(start_stamp(cx.now)));
    // A stage at which nothing is done would only cost a write to leave.
    let has_actions =
        cx.state.hooks.stage(&None) == HookStage::Starting || !chain::called_at(cx, Point::ClusterStart).is_empty();
    if has_actions && !cx.state.hooks.is_starting(cluster) {
        cx.state.hooks.enter(Some(cluster.clone()), HookStage::Starting);
    }
    if !claims.is_empty() {
        cx.state.hooks.entry(Some(cluster.clone())).or_default().claims = claims;
    }
}

fn wait_at_gate(cx: &mut Context, plugin: &Name, cluster: &Name, message: String) {
    chain::add_wait(&mut cx.waits, plugin, Point::ClusterGate, PluginWait::Closed(message), &Some(cluster.clone()));
}

/// The places that this rollout holds under each claim, and the bytes that its status has left for more.
#[derive(Default)]
struct Claims {
    places: BTreeMap<Name, u32>,
    room: usize,
}

impl Claims {
    fn held(cx: &Context) -> Claims {
        let mut places = cx.state.claims();
        // Gates judge by the stored state, so a removed cluster keeps its places until that shows it.
        let removed = cx.state.hooks.iter().filter(|(subject, progress)| {
            progress.stage == HookStage::Closing(Outcome::Removed)
                && subject.as_ref().is_some_and(|name| !cx.stored.clusters.has_ended(name))
        });
        removed.flat_map(|(_, progress)| &progress.claims).for_each(|key| *places.entry(key.clone()).or_default() += 1);
        Claims { places, room: size::room(cx.cgu, cx.state) }
    }

    /// The keys of the claims that a cluster's gates have made, if each has a place left on the whole hub.
    fn find_places(&self, cx: &mut Context, cluster: &Name, wanted: &[(Name, Claim)]) -> Option<Vec<Name>> {
        let mut keys = vec![];
        for (plugin, Claim { key: short, limit, .. }) in wanted {
            let (key, this) = (Name::from(format!("{plugin}/{short}")), cx.cgu.metadata.key());
            let others = cx.hub.claims.get(&key).into_iter().flatten().filter(|(holder, _)| **holder != this);
            if others.map(|(_, places)| places).chain(self.places.get(&key)).sum::<u32>() >= *limit {
                cx.watch(Topic::Claim(key));
                wait_at_gate(cx, plugin, cluster, format!("{short} has no place free: its limit is {limit}"));
                return None;
            }
            keys.push(key);
        }
        Some(keys.into_iter().unique().collect())
    }

    /// Takes a place under each, unless the status has no room for that.
    fn take(&mut self, cluster: &Name, keys: &[Name]) -> bool {
        let Some(room) = self.room.checked_sub(size::claims_bytes(&Some(cluster.clone()), keys)) else { return false };
        keys.iter().for_each(|key| *self.places.entry(key.clone()).or_default() += 1);
        self.room = room;
        true
    }
}
