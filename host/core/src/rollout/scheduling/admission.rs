//! Gives pending clusters their slots. This is the only place where a cluster starts, so whatever must keep one from
//! starting belongs in [`admit`] or in a gate.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use tranche_api::{FastHash, Key, Name, steering::Request};

use super::{claims::Claims, conflicts, failure_budget::ExceededBudgets};
use crate::{
    hook::{Claim, Outcome, Point},
    hub::Topic,
    rollout::{
        context::Context,
        downgrades::Releases,
        messages::CLUSTER_GONE,
        plugins::{
            chain::{self, Callees},
            gates::{self, GateDecision},
            start_labels,
        },
        reason::{PluginWait, Wait},
        requests, results,
        state::{cluster::Transition, hooks::HookStage, phase::Phase},
    },
    steering,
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
    // A canary that has joined the plan moves every batch on by one.
    if state.batch_index() != stored.batch_index() && state.canary_batches() == stored.canary_batches() {
        state.batch = stored.batch;
    }
}

/// Whether a freeze or another rollout keeps a cluster from starting for now, whatever its gates say.
pub fn is_kept_out(cx: &Context, cluster: &Name) -> bool {
    requests::freeze_of(cx, cluster).is_some() || conflicts::find(cx, cluster).is_some()
}

/// Admits those of these pending clusters that nothing keeps out, in order, and no more than there are `free` slots.
/// Returns what keeps the others out.
pub fn admit<'n>(
    cx: &mut Context,
    queue: impl Iterator<Item = &'n Name>,
    mut free: usize,
    budgets: &ExceededBudgets,
) -> GateDecision {
    let (gates, releases) = (chain::called_at(cx, Point::ClusterGate), Releases::of(cx));
    let mut claims = if gates.is_empty() { Claims::default() } else { Claims::held(cx) };
    let (mut others, mut kept_out) = (GateDecision::Open(vec![]), KeptOut::default());
    // Gates are asked ahead of the free slots, and further for each cluster that they hold, so that a long held queue is
    // got past in a few rounds of calls.
    let mut ahead = if gates.is_empty() { 0 } else { LOOK_AHEAD };
    let repeats = cx.output.repeats.len();
    for cluster in queue {
        if free == 0 && ahead == 0 {
            break;
        } else if refuse(cx, cluster, free > 0, budgets, &releases) {
            continue;
        } else if let Some(freeze) = requests::freeze_of(cx, cluster) {
            kept_out.frozen.entry(&freeze.key).or_insert((freeze, vec![])).1.push(cluster.clone());
            others = GateDecision::Closed;
            continue;
        }
        let decision = match gates::latest(cx, &gates, Point::ClusterGate, &Some(cluster.clone())) {
            // This comes after the gates since it costs more, and a gate may hold thousands.
            GateDecision::Open(_) if let Some(rollout) = conflicts::find(cx, cluster) => {
                kept_out.taken.entry(rollout).or_default().push(cluster.clone());
                GateDecision::Closed
            }
            GateDecision::Open(wanted) => start_with_claims(cx, &gates, cluster, &wanted, &mut claims, free > 0),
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
    kept_out.publish(cx);
    // A cluster whose gates are asked again is about to start, so the clock must not stop for the others.
    if cx.output.repeats.len() > repeats { GateDecision::Pending } else { others }
}

/// The clusters that each freeze, and each other rollout, keeps out.
#[derive(Default)]
struct KeptOut<'a> {
    frozen: IndexMap<&'a Key, (&'a Request, Vec<Name>), FastHash>,
    taken: IndexMap<Key, Vec<Name>, FastHash>,
}

impl KeptOut<'_> {
    fn publish(self, cx: &mut Context) {
        for (freeze, clusters) in self.frozen.into_values() {
            requests::wait_for_freeze(cx, freeze);
            cx.waits.push(Wait::Frozen(steering::record(freeze).into(), clusters));
        }
        for (rollout, clusters) in self.taken {
            cx.output.topics.extend(clusters.iter().cloned().map(Topic::Activity));
            cx.waits.push(Wait::OtherRollout(rollout, clusters));
        }
    }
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

/// Starts a cluster that its gates let in, if their claims have places, it is its turn, and they still do.
fn start_with_claims(
    cx: &mut Context,
    gates: &Callees,
    cluster: &Name,
    wanted: &[(Name, Claim)],
    claims: &mut Claims,
    is_its_turn: bool,
) -> GateDecision {
    let (plugin, message) = match claims.find_places(cx, cluster, wanted, is_its_turn) {
        Ok(_) if !is_its_turn => return GateDecision::Pending,
        Ok(keys) if claims.take(cluster, &keys) => {
            // Its places stay taken for this reconcile, so that the order holds.
            if !gates::confirm(cx, gates, Point::ClusterGate, &Some(cluster.clone())) {
                return GateDecision::Pending;
            }
            start(cx, cluster, keys);
            return GateDecision::Open(vec![]);
        }
        Ok(_) => (&wanted[0].0, "the status has no room for more claims until a cluster closes".into()),
        Err(refusal) => refusal,
    };
    chain::add_wait(&mut cx.waits, plugin, Point::ClusterGate, PluginWait::Closed(message), &Some(cluster.clone()));
    GateDecision::Closed
}

fn start(cx: &mut Context, cluster: &Name, claims: Vec<Name>) {
    cx.state.clusters.apply(cluster, Transition::Admit(start_stamp(cx.now)));
    start_labels::record(cx, cluster);
    let is_down = cx.hub.fleet.get(cluster).is_some_and(|cluster| cluster.is_down);
    if let Some(start) = cx.state.start.as_mut().filter(|start| start.offline.contains(cluster) != is_down) {
        let offline = Arc::make_mut(&mut start.offline);
        _ = if is_down { offline.insert(cluster.clone()) } else { offline.remove(cluster) };
    }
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
