//! Which timers are deadlines, and what one does when it falls. [`Timer::expires_at`] says when that is.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tranche_api::{Key, Kind, Name, policy::Child};

use super::admission;
use crate::{
    hook::Outcome,
    hub::Topic,
    rollout::{
        context::Context,
        objects::owned,
        plugins::{chain, failures},
        results,
        state::{
            cluster::{ClusterState, Position},
            hooks::HookStage,
        },
        timers::Timer,
    },
    text::stamp,
};

/// Whether the rollout's time is up.
pub fn poll_rollout(cx: &mut Context) -> bool {
    cx.poll(Timer::RolloutTimeout) || cx.poll_not_after().is_some()
}

/// The clusters whose time is up, in the plan's order. `is_late` is whether the rollout's is, and `is_stopped` whether it
/// is paused or holds.
///
/// A batch's deadline does not fail the clusters that were not allowed to start. Its time begins anew for them, once
/// [`time_out`] has ended the others.
pub fn poll_clusters(cx: &mut Context, is_late: bool, is_stopped: bool) -> Vec<Name> {
    let is_batch_late = cx.poll(Timer::BatchTimeout) || is_late;
    if !cx.state.first_cluster_timeout().is_some_and(|timer| cx.poll(timer)) && !is_batch_late {
        return vec![];
    }
    let has_expired = |name: &&Name| match cx.state.clusters.get(name) {
        ClusterState::InFlight(_) if is_late => true,
        _ if cx.state.is_suspended(name) => false,
        ClusterState::InFlight(Position { since, .. }) => {
            cx.has_expired(Timer::Turn(*since)) || cx.has_expired(Timer::ClusterTimeout(*since))
        }
        // The queue of a sliding window has not had its turn, and nor has a canary that waits for another.
        ClusterState::Pending if cx.state.is_in_window() || cx.state.is_rerunning_canaries() => false,
        ClusterState::Pending => is_late || (is_batch_late && !is_stopped && !admission::is_kept_out(cx, name)),
        _ => false,
    };
    let canaries = cx.state.planned_canaries();
    let outside = canaries.filter(|name| !cx.state.is_in_batch(name) && cx.state.clusters.is_in_flight(name));
    outside.chain(cx.state.batch_members()).filter(has_expired).cloned().collect()
}

/// Has the rollout reconciled at its next deadline, which this reconcile may have moved.
pub fn arm(cx: &mut Context) {
    let own = cx.state.first_at_work().into_iter().flat_map(|since| [Timer::ClusterTimeout(since), Timer::Turn(since)]);
    own.chain([Timer::BatchTimeout, Timer::RolloutTimeout]).for_each(|timer| cx.arm(timer));
}

/// Sees to it that a batch or a cluster that has just started gets the time that completed clusters needed.
pub fn give_time(cx: &mut Context) {
    let state = &mut *cx.state;
    if state.is_rerunning_canaries() {
        state.restart_batch_clock(cx.now);
    }
    let [batch, rollout] = [Timer::BatchTimeout, Timer::RolloutTimeout].map(|timer| state.left(timer, cx.now));
    if batch.is_some()
        && batch < rollout
        && let Some(least) = state.least_time().filter(|least| batch < Some(*least))
    {
        state.clock.least_seconds = state.clock.least_seconds.max(least.num_seconds());
    }
}

/// Whether the hub may yet show that some of the `expired` clusters finished in time. A deadline then withdraws at once
/// but judges later, so that no cluster is timed out for our absence, or the hub's.
pub fn is_catching_up(cx: &mut Context, expired: &[Name]) -> bool {
    let kind = if cx.state.has_works() { Kind::ManifestWork } else { Kind::Policy };
    cx.watch(Topic::Watch(kind));
    let is_back = cx.hub.resumed_at.get(&kind).is_none_or(|since| cx.poll(Timer::CatchUp(*since)));
    if cx.hub.interrupted_at.contains_key(&kind) || !is_back {
        return true;
    }
    // A new process cannot tell whether the hub was away too. A cluster that is there answers its withdrawal.
    let is_unheard = |cluster: &Name| {
        let child =
            cx.state.clusters.position(cluster).and_then(|at| cx.hub.child(cluster, cx.state.policies.get(at.step)?));
        let is_silent = |child: &Child| child.has_report() && child.status_written_at < cx.timers.first_seen.map(stamp);
        cx.hub.is_available(cluster) && child.is_some_and(is_silent)
    };
    let is_applying = cx.state.hooks.values().any(|progress| progress.stage == HookStage::Applying);
    (is_applying || chain::is_awaiting_answers(cx) || expired.iter().any(is_unheard))
        && cx.timers.first_seen.is_some_and(|since| !cx.poll(Timer::CatchUp(since)))
}

/// Ends the clusters that [`poll_clusters`] gave.
pub fn time_out(cx: &mut Context, expired: &[Name], unmet: &HashMap<Name, Name>) {
    let refusal = cx.input.refused.filter(|_| !expired.is_empty()).map(|message| (message, enforced(cx)));
    if !expired.is_empty() {
        let expired: HashSet<&Name> = expired.iter().collect();
        failures::note(cx, |cluster| expired.contains(cluster));
    }
    for cluster in expired {
        match &refusal {
            Some((message, enforced)) if !enforced.contains(cluster) && is_at_first_step(cx, cluster) => {
                results::fail_unenforced(cx, cluster, message);
            }
            _ => time_out_one(cx, cluster, unmet),
        }
    }
    let state = &*cx.state;
    let batch = state.batch_index().filter(|_| !state.is_in_window() && !state.is_rerunning_canaries());
    if batch.is_some_and(|batch| state.clusters.pending_in(batch).next().is_some())
        && cx.has_expired(Timer::BatchTimeout)
    {
        cx.state.restart_batch_clock(cx.now);
    }
}

/// Whether a cluster is in flight, and has got past no step that it owed.
fn is_at_first_step(cx: &Context, cluster: &Name) -> bool {
    let position = cx.state.clusters.position(cluster);
    position.is_some_and(|at| (0..at.step).all(|step| cx.state.never_owed(step, cluster)))
}

/// The clusters that have one of the rollout's works, or are in one of its Placements that has its binding.
fn enforced<'a>(cx: &Context<'a>) -> HashSet<&'a Name> {
    let is_bound = |key: &Key| owned::find(cx, &(Kind::PlacementBinding, key.clone())).is_some();
    let clusters = owned::list_all(cx).into_iter().flat_map(|((kind, key), object)| match kind {
        Kind::ManifestWork => std::slice::from_ref(&key.namespace),
        _ if kind.selects_clusters() && is_bound(key) => object.selected(),
        _ => &[],
    });
    clusters.collect()
}

/// Only a cluster that was at a step can recover from this.
fn time_out_one(cx: &mut Context, cluster: &Name, unmet: &HashMap<Name, Name>) {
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
    let reason =
        if cx.state.clusters.is_in_flight(cluster) { cx.state.with_wait(cluster, reason) } else { reason.into() };
    results::fail(cx, cluster, Outcome::TimedOut, reason);
}

/// How many clusters of this batch still hold their slots while they close. Each may until shortly after its deadline,
/// and a canary for as long as it takes, since a close can still fail it.
pub fn closing_in_slots(cx: &mut Context) -> usize {
    let state = &*cx.state;
    let started_at = |name: &Name| Some(state.clusters.record(name)?.ran?.0);
    // Only a cluster that started has had one of a window's slots.
    let has_slot = |name: &&Name| match state.is_in_window() {
        _ if state.is_rerunning_canaries() => state.is_canary(name),
        true => started_at(name).is_some(),
        false => state.is_in_batch(name),
    };
    let deadline = |name: &Name| {
        let timers =
            started_at(name).map_or([Timer::BatchTimeout; 2], |it| [Timer::ClusterTimeout(it), Timer::Turn(it)]);
        timers.into_iter().filter_map(|timer| timer.expires_at(state)).min()
    };
    let closing = state.hooks.iter().filter(|(_, progress)| progress.stage.holds_slot()).flat_map(|(name, _)| name);
    let deadlines = closing.filter(has_slot).map(deadline).collect_vec();
    let holds_slot = |deadline: &Option<_>| {
        cx.state.is_in_canaries()
            || cx.state.is_rerunning_canaries()
            || !deadline.is_some_and(|deadline| cx.poll(Timer::CloseOverrun(deadline)))
    };
    deadlines.into_iter().filter(holds_slot).count()
}
