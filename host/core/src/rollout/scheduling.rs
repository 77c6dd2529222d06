//! The pass that decides whose turn it is: it acts on the deadlines, holds or ends the rollout if that is due, and admits.

pub mod admission;
mod canaries;
mod claims;
mod conclusion;
mod conflicts;
pub mod deadlines;
mod failure_budget;
mod hold_causes;
pub mod queue;

use std::collections::HashMap;

use tranche_api::Name;

use self::{canaries::Outdated, failure_budget::ExceededBudgets, queue::Queue};
use super::{
    context::Context,
    edits::Unapplied,
    holds,
    plugins::gates::{self, GateDecision},
    progress,
    reason::{Ending, Wait},
    replanning, requests,
    state::CurrentBatch,
    steps::Steps,
};
use crate::{hook::Point, text::start_stamp};

/// Takes in the timeouts. The last valid one stands while the spec has an invalid one.
pub fn read_timeouts(cx: &mut Context) {
    let (strategy, clock) = (&cx.cgu.spec.remediation_strategy, &mut cx.state.clock);
    if strategy.timeout >= 0 {
        clock.timeout = strategy.timeout;
    }
    if strategy.cluster_timeout >= 0 {
        clock.cluster_timeout = strategy.cluster_timeout;
    }
}

/// Returns the clusters in flight on which nothing may be enforced, or else the rollout's ending. `unmet` has the policy
/// that holds each cluster that is past every step.
pub fn run(
    cx: &mut Context,
    steps: &Steps,
    unmet: &HashMap<Name, Name>,
    edits: &Unapplied,
    queue: &mut Queue,
) -> Result<Vec<Name>, Ending> {
    let overdue = schedule(cx, steps, unmet, edits, queue).map_err(|ending| conclusion::with_cause(cx, ending))?;
    Ok([overdue, canaries::suspended(cx)].concat())
}

/// Returns the clusters whose deadline has passed though they are not yet timed out.
fn schedule(
    cx: &mut Context,
    steps: &Steps,
    unmet: &HashMap<Name, Name>,
    edits: &Unapplied,
    queue: &mut Queue,
) -> Result<Vec<Name>, Ending> {
    let pause = (!cx.cgu.spec.enable).then_some(Wait::Paused).or_else(|| requests::pause(cx));
    // This reconcile's hold depends on the clusters that time out in it, so that of the last one must do.
    let was_stopped = pause.is_some() || cx.state.hold.is_some() || cx.freezes.on_all().is_some();
    let outdated = canaries::review(cx, steps, was_stopped);
    let is_late = deadlines::poll_rollout(cx);
    let expired = deadlines::poll_clusters(cx, is_late, was_stopped);
    let is_catching_up = (is_late || !expired.is_empty()) && deadlines::is_catching_up(cx, &expired);
    if !is_catching_up {
        deadlines::time_out(cx, &expired, unmet);
    }

    let budgets = ExceededBudgets::of(cx, &[]);
    holds::release_if_resumed(cx);
    let cause = hold_causes::find(cx, &budgets, &edits.problems, &outdated.unable);
    let hold = holds::update(cx, cause);
    let is_stopped = pause.is_some() || hold.is_some();
    cx.waits.splice(..0, pause.into_iter().chain(hold));
    if is_catching_up {
        return Ok(expired);
    }
    if !expired.is_empty() && (is_late || expired.iter().any(|name| cx.state.is_canary(name))) {
        return Err(if is_late { Ending::TimedOut } else { Ending::CanaryTimedOut });
    }

    let closing = deadlines::closing_in_slots(cx);
    if conclusion::has_lost_canary(cx) && (is_late || closing == 0) {
        return Err(conclusion::shortfall(cx, cx.state.planned().filter(|name| cx.state.clusters.has_ended(name))));
    }
    let lacks_time = || (!is_stopped).then(|| conclusion::out_of_time(cx, &outdated)).flatten();
    if let Some(ending) = conclusion::early_ending(cx, &budgets).or_else(lacks_time) {
        // A close can still fail a cluster, but not undo a timeout.
        if is_late || (!cx.state.is_any_at_work() && (closing == 0 || ending == Ending::Aborted)) {
            return Err(ending);
        }
        cx.waits.push(Wait::Stopping(Box::new(ending)));
        return Ok(vec![]);
    }
    // An edit that is not obeyed may ask for more than has been done.
    if is_last_batch(cx) && cx.state.is_batch_over() && !cx.state.is_rerunning_canaries() && edits.is_empty() {
        conclusion::conclude(cx, steps, &budgets, is_late).map_or(Ok(()), Err)?;
    } else if is_late {
        return Err(Ending::TimedOut);
    }

    if is_stopped {
        cx.state.set_stopped(!is_busy(cx, closing), cx.now);
    } else if !(edits.is_pending || requests::may_be_unseen(cx)) {
        start_clusters(cx, queue, closing, &budgets, &outdated)?;
    }
    Ok(vec![])
}

/// Admits the clusters whose turn it is. The clock stands still while something keeps them all out.
fn start_clusters(
    cx: &mut Context,
    queue: &mut Queue,
    closing: usize,
    budgets: &ExceededBudgets,
    outdated: &Outdated,
) -> Result<(), Ending> {
    let before = (cx.state.batch_index(), cx.state.clusters.in_flight().len());
    let decision = if cx.state.is_rerunning_canaries() {
        let canary = canaries::next(cx, outdated);
        admission::admit(cx, &mut Queue::default(), (canary.as_slice(), 0), 1, budgets)
    } else {
        start_batch(cx, queue, closing, budgets)
    };
    match decision {
        GateDecision::Refused(message) => return Err(Ending::Refused(message)),
        GateDecision::Pending if !is_busy(cx, closing) => {}
        decision => cx.state.set_stopped(decision == GateDecision::Closed && !is_busy(cx, closing), cx.now),
    }
    if before != (cx.state.batch_index(), cx.state.clusters.in_flight().len()) {
        deadlines::give_time(cx);
    }
    Ok(())
}

/// Opens the next batch if that is due, and admits its clusters.
fn start_batch(cx: &mut Context, queue: &mut Queue, closing: usize, budgets: &ExceededBudgets) -> GateDecision {
    // One batch to a write, so that the stored states tell the whole story.
    if !is_busy(cx, closing) && cx.state.batch_index() == cx.stored.batch_index() {
        pass_over_frozen(cx);
        if !is_last_batch(cx) && cx.state.is_batch_over() {
            match gates::check_rollout(cx, Point::BatchGate) {
                GateDecision::Open(_) => open_next_batch(cx),
                decision => return decision,
            }
        }
    }
    let taken = cx.state.clusters.in_flight().len() + closing;
    let free = if cx.state.is_in_window() { cx.state.concurrency.saturating_sub(taken) } else { usize::MAX };
    let (plan, first) =
        (cx.state.plan().clone(), cx.state.batch_index().and_then(|it| cx.state.clusters.pending_in(it).next()));
    let Some((batch, first)) = first.and_then(|cluster| plan.place(cluster)) else { return GateDecision::Open(vec![]) };
    queue.refresh(cx, batch);
    let decision = admission::admit(cx, queue, (&plan[batch], first), free, budgets);
    cx.output.standing = Some(queue.take_changes());
    decision
}

/// Moves the frozen clusters behind the others once they are all that is left of their batch.
fn pass_over_frozen(cx: &mut Context) {
    let batch = cx.state.batch_index().filter(|_| !cx.state.sliding && !cx.state.is_in_canaries());
    if batch.and_then(|batch| requests::freeze_of_all(cx, cx.state.clusters.pending_in(batch))).is_some() {
        let is_frozen = |name: &Name| requests::freeze_of(cx, name).is_some();
        let (frozen, free): (Vec<_>, Vec<_>) = replanning::queue(cx).into_iter().partition(is_frozen);
        replanning::rebatch(cx, [free, frozen].concat());
    }
}

/// Whether some cluster is using a slot.
fn is_busy(cx: &Context, closing: usize) -> bool {
    cx.state.is_any_at_work() || closing > 0
}

fn next_batch(cx: &Context) -> usize {
    cx.state.batch_index().map_or(0, |index| index + 1)
}

fn is_last_batch(cx: &Context) -> bool {
    next_batch(cx) == cx.state.plan().len()
}

fn open_next_batch(cx: &mut Context) {
    cx.state.set_stopped(false, cx.now);
    let index = next_batch(cx);
    cx.state.batch = Some(CurrentBatch { index, started_at: Some(start_stamp(cx.now)) });
    (cx.state.clock.batch_stopped_seconds, cx.state.clock.least_seconds) = (0, 0);
    if !cx.state.is_in_window() {
        progress::end_removed(cx, &cx.state.plan().clone()[index]);
    }
}
