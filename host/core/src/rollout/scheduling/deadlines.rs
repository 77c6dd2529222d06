//! Which timers are deadlines, and what one does when it falls. [`Timer::expires_at`] says when that is.

use std::collections::HashMap;

use itertools::Itertools;
use tranche_api::Name;

use crate::{
    hook::Outcome,
    rollout::{
        context::Context,
        plugins::chain,
        results,
        state::{cluster::ClusterState, hooks::HookStage},
        timers::Timer,
    },
};

/// Whether the rollout's time is up.
pub fn poll_rollout(cx: &mut Context) -> bool {
    cx.poll(Timer::RolloutTimeout) || cx.poll_not_after().is_some()
}

/// The clusters whose time is up, in the plan's order.
pub fn poll_clusters(cx: &mut Context) -> Vec<Name> {
    let is_batch_late = cx.poll(Timer::BatchTimeout) || cx.poll_not_after().is_some();
    if !cx.state.first_cluster_timeout().is_some_and(|timer| cx.poll(timer)) && !is_batch_late {
        return vec![];
    }
    let has_expired = |name: &&Name| match cx.state.clusters.get(name) {
        ClusterState::InFlight(position) => is_batch_late || cx.has_expired(Timer::ClusterTimeout(position.since)),
        // The queue of a sliding window has not had its turn.
        ClusterState::Pending => is_batch_late && !cx.state.is_in_window(),
        _ => false,
    };
    cx.state.batch_members().iter().filter(has_expired).cloned().collect()
}

/// Has the rollout reconciled at its next deadline, which this reconcile may have moved.
pub fn arm(cx: &mut Context) {
    let timers = cx.state.first_cluster_timeout().into_iter().chain([Timer::BatchTimeout, Timer::RolloutTimeout]);
    timers.for_each(|timer| cx.arm(timer));
}

/// Whether this process has only just met the rollout, and has yet to hear from its plugins. A deadline then withdraws
/// at once but judges later, so that a cluster which finished while no controller ran is not timed out.
pub fn is_catching_up(cx: &mut Context) -> bool {
    let is_applying = cx.state.hooks.values().any(|progress| progress.stage == HookStage::Applying);
    (is_applying || chain::is_awaiting_answers(cx))
        && cx.timers.first_seen.is_some_and(|since| !cx.poll(Timer::CatchUp(since)))
}

/// Only a cluster that was at a step can recover from this.
pub fn time_out(cx: &mut Context, cluster: &Name, unmet: &HashMap<Name, Name>) {
    let reason = match cx.state.clusters.position(cluster) {
        None => {
            cx.state.never_starts(cluster, "its batch ran out of time");
            "it was never started"
        }
        Some(_) if cx.state.hooks.is_starting(cluster) => "the actions before its first policy did not finish",
        Some(_) if cx.state.hooks.stage_of(cluster) == HookStage::Applying => {
            "the actions after its last policy did not finish"
        }
        Some(position) => {
            let policy = cx.state.policies.get(position.step).map(|key| &key.name).or(unmet.get(cluster));
            return results::time_out(cx, cluster, policy.cloned());
        }
    };
    results::fail(cx, cluster, Outcome::TimedOut, reason);
}

/// How many clusters of this batch still hold their slots while they close. Each may until shortly after its deadline,
/// and a canary for as long as it takes, since a close can still fail it.
pub fn closing_in_slots(cx: &mut Context) -> usize {
    let state = &*cx.state;
    let started_at = |name: &Name| Some(state.clusters.record(name)?.ran?.0);
    // Only a cluster that started has had one of a window's slots.
    let has_slot = |name: &&Name| match state.is_in_window() {
        true => started_at(name).is_some(),
        false => state.is_in_batch(name),
    };
    let deadline = |name: &Name| {
        let timers = started_at(name).map(Timer::ClusterTimeout).into_iter().chain([Timer::BatchTimeout]);
        timers.filter_map(|timer| timer.expires_at(state)).min()
    };
    let closing = state.hooks.iter().filter(|(_, progress)| progress.stage.holds_slot()).flat_map(|(name, _)| name);
    let deadlines = closing.filter(has_slot).map(deadline).collect_vec();
    let holds_slot = |deadline: &Option<_>| {
        cx.state.is_in_canaries() || !deadline.is_some_and(|deadline| cx.poll(Timer::CloseOverrun(deadline)))
    };
    deadlines.into_iter().filter(holds_slot).count()
}
