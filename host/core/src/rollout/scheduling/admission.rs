//! Gives pending clusters their slots. This is the only place where a cluster starts, so whatever must keep one from
//! starting belongs in [`admit`] or in a gate.

use std::sync::Arc;

use indexmap::IndexMap;
use itertools::Itertools;
use tranche_api::{FastHash, Key, Name, steering::Request};

use super::{
    claims::Claims,
    conflicts,
    failure_budget::ExceededBudgets,
    queue::{Queue, Standing},
};
use crate::{
    hook::{Claim, Outcome, Point},
    hub::Topic,
    plugin::Unavailable,
    rollout::{
        context::Context,
        downgrades::Releases,
        messages::CLUSTER_GONE,
        plugins::{
            chain,
            gates::{self, GateDecision, Holds},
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

/// Admits those of the pending `members` that nothing keeps out, in order from the place `first`, and no more than there are
/// `free` slots. Returns what keeps the others out.
pub fn admit(
    cx: &mut Context,
    queue: &mut Queue,
    (members, first): (&[Name], usize),
    mut free: usize,
    budgets: &ExceededBudgets,
) -> GateDecision {
    let (gates, releases) = (chain::called_at(cx, Point::ClusterGate), Releases::of(cx));
    // Gates are asked ahead of the free slots, and further for each cluster that they hold, so that a long held queue is
    // got past in a few rounds of calls.
    let mut ahead = if gates.is_empty() { 0 } else { LOOK_AHEAD };
    let claims = if gates.is_empty() { Claims::default() } else { Claims::held(cx) };
    let mut checks = Checks { gates, releases, budgets, claims, kept_out: KeptOut::default() };
    let (mut is_any_held, mut is_any_waiting, repeats) = (false, false, cx.output.repeats.len());
    let mut place = first;
    while place < members.len() && (free > 0 || ahead > 0) {
        let turn = match queue.standing(place) {
            Standing::NotPending => Turn::Over,
            Standing::Held { at_turn } if free == 0 || (at_turn && !budgets.is_any_by_label()) => Turn::Held,
            Standing::Allowed if free == 0 => Turn::Waiting,
            Standing::Claiming if free == 0 => {
                let mut holds = vec![];
                let turn = checks.start_with_claims(cx, &members[place], queue.claims(place), false, &mut holds);
                queue.set_holds(place, holds);
                turn
            }
            _ => checks.look_at(cx, queue, place, &members[place], free > 0),
        };
        match turn {
            Turn::Over => {}
            Turn::Frozen => is_any_held = true,
            Turn::Held => (is_any_held, ahead) = (true, ahead + 1),
            // A slot is kept for a cluster whose answer is on its way, so that the order holds.
            Turn::Started | Turn::Waiting => {
                *(if free > 0 { &mut free } else { &mut ahead }) -= 1;
                is_any_waiting |= turn == Turn::Waiting;
            }
        }
        place += 1;
    }
    queue.end_at(place, members);
    cx.waits.extend_from_slice(queue.waits(first, members));
    checks.kept_out.publish(cx);
    // A cluster whose gates are asked again is about to start, so the clock must not stop for the others.
    match (cx.output.repeats.len() > repeats, is_any_held, is_any_waiting) {
        (true, ..) | (_, false, true) => GateDecision::Pending,
        (_, true, _) => GateDecision::Closed,
        _ => GateDecision::Open(vec![]),
    }
}

/// What comes of a cluster in the queue.
#[derive(Clone, Copy, PartialEq)]
enum Turn {
    /// It is no longer pending.
    Over,
    Frozen,
    /// A gate, a claim or another rollout keeps it out.
    Held,
    /// Only an answer or a slot is lacking.
    Waiting,
    Started,
}

/// All that can keep a cluster from starting.
struct Checks<'s, 'a> {
    gates: Vec<(Name, Option<Unavailable>)>,
    releases: Releases<'a>,
    budgets: &'s ExceededBudgets,
    claims: Claims,
    kept_out: KeptOut<'a>,
}

impl<'a> Checks<'_, 'a> {
    /// Starts a cluster if it may, and notes how it stands. What may yet change counts only at its turn.
    fn look_at(
        &mut self,
        cx: &mut Context<'a>,
        queue: &mut Queue,
        place: usize,
        cluster: &Name,
        at_turn: bool,
    ) -> Turn {
        queue.forget(place, cluster);
        let (mut holds, mut standing, mut wanted) = (vec![], Standing::Unknown, vec![]);
        let is_listed_twice = cx.state.plan().place(cluster).is_some_and(|(_, first)| first < place);
        let turn = if !cx.state.clusters.is_pending(cluster) || is_listed_twice {
            standing = Standing::NotPending;
            Turn::Over
        } else if self.refuse(cx, cluster, at_turn) {
            Turn::Over
        } else if let Some(freeze) = requests::freeze_of(cx, cluster) {
            self.kept_out.frozen.entry(&freeze.key).or_insert((freeze, vec![])).1.push(cluster.clone());
            Turn::Frozen
        } else {
            let (decision, is_fresh) =
                gates::ask(cx, &self.gates, Point::ClusterGate, &Some(cluster.clone()), &mut holds);
            match decision {
                GateDecision::Refused(message) => {
                    results::fail(cx, cluster, Outcome::Refused, message);
                    Turn::Over
                }
                GateDecision::Closed => {
                    standing = if is_fresh { Standing::Held { at_turn } } else { standing };
                    Turn::Held
                }
                GateDecision::Pending => Turn::Waiting,
                // This comes after the gates since it costs more.
                GateDecision::Open(_) if at_turn && let Some(rollout) = conflicts::find(cx, cluster) => {
                    self.kept_out.taken.entry(rollout).or_default().push(cluster.clone());
                    Turn::Held
                }
                GateDecision::Open(claims) => {
                    if !at_turn && !self.gates.is_empty() {
                        standing = if claims.is_empty() { Standing::Allowed } else { Standing::Claiming };
                    }
                    wanted = claims;
                    self.start_with_claims(cx, cluster, &wanted, at_turn, &mut holds)
                }
            }
        };
        queue.set(place, cluster, standing, wanted);
        queue.set_holds(place, holds);
        turn
    }

    /// Ends a cluster that must never start, and returns whether it did.
    fn refuse(&self, cx: &mut Context, cluster: &Name, at_turn: bool) -> bool {
        if cx.hub.fleet.get(cluster).is_none() {
            results::fail(cx, cluster, Outcome::Removed, CLUSTER_GONE);
        } else if at_turn && let Some(cause) = self.budgets.cause_for(cx, cluster) {
            cx.state.never_starts(cluster, &cause);
            results::fail(cx, cluster, Outcome::Refused, "its failure budget was exceeded");
        } else if at_turn && let Some(downgrade) = self.releases.downgrade(cluster, 0) {
            results::fail(cx, cluster, Outcome::Refused, downgrade.to_string());
        } else {
            return false;
        }
        true
    }

    /// Starts a cluster that its gates let in, if their claims have places, it is its turn, and they still do.
    fn start_with_claims(
        &mut self,
        cx: &mut Context,
        cluster: &Name,
        wanted: &[(Name, Claim)],
        at_turn: bool,
        holds: &mut Holds,
    ) -> Turn {
        let (plugin, message) = match self.claims.find_places(cx, cluster, wanted, at_turn) {
            Ok(_) if !at_turn => return Turn::Waiting,
            Ok(keys) if self.claims.take(cluster, &keys) => {
                // Its places stay taken for this reconcile, so that the order holds.
                if !gates::confirm(cx, &self.gates, Point::ClusterGate, &Some(cluster.clone())) {
                    return Turn::Waiting;
                }
                start(cx, cluster, keys);
                return Turn::Started;
            }
            Ok(_) => (&wanted[0].0, "the status has no room for more claims until a cluster closes".into()),
            Err(refusal) => refusal,
        };
        holds.push((plugin.clone(), PluginWait::Closed(message)));
        Turn::Held
    }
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
