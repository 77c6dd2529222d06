//! The pass that decides whose turn it is: it acts on the deadlines, ends the rollout if that is due, and admits.

pub mod admission;
mod conclusion;
pub mod deadlines;
mod failure_budget;

use std::collections::HashMap;

use tranche_api::Name;

use self::failure_budget::ExceededBudgets;
use super::{
    context::Context,
    plugins::gates::{self, GateDecision},
    progress,
    reason::{Ending, Wait},
    spec,
    state::CurrentBatch,
    steps::Steps,
};
use crate::{hook::Point, text::start_stamp};

/// Takes in the fields that apply all through a rollout. Returns whether they keep new clusters from starting.
pub fn read_spec(cx: &mut Context) -> bool {
    let (strategy, clock) = (&cx.cgu.spec.remediation_strategy, &mut cx.state.clock);
    if strategy.timeout >= 0 {
        clock.timeout = strategy.timeout;
    }
    if strategy.cluster_timeout >= 0 {
        clock.cluster_timeout = strategy.cluster_timeout;
    }
    let problems = spec::live_problems(cx.cgu);
    let is_invalid = !problems.is_empty();
    cx.waits.extend(is_invalid.then_some(Wait::InvalidEdit(problems)));
    cx.waits.extend((!cx.cgu.spec.enable).then_some(Wait::Paused));
    is_invalid || !cx.cgu.spec.enable
}

/// Returns the clusters whose deadline has passed though they are not yet timed out, or else the rollout's ending.
/// `unmet` has the policy that holds each cluster that is past every step.
pub fn run(cx: &mut Context, steps: &Steps, unmet: &HashMap<Name, Name>, is_paused: bool) -> Result<Vec<Name>, Ending> {
    schedule(cx, steps, unmet, is_paused).map_err(|ending| match ending {
        Ending::TimedOut => cx.poll_not_after().map_or(Ending::TimedOut, Ending::NotAfter),
        ending => ending,
    })
}

fn schedule(
    cx: &mut Context,
    steps: &Steps,
    unmet: &HashMap<Name, Name>,
    is_paused: bool,
) -> Result<Vec<Name>, Ending> {
    let (is_late, expired) = (deadlines::poll_rollout(cx), deadlines::poll_clusters(cx));
    if (is_late || !expired.is_empty()) && deadlines::is_catching_up(cx) {
        return Ok(expired);
    }
    expired.iter().for_each(|cluster| deadlines::time_out(cx, cluster, unmet));
    if !expired.is_empty() && (is_late || cx.state.is_in_canaries()) {
        return Err(if is_late { Ending::TimedOut } else { Ending::CanaryTimedOut });
    }

    let closing = deadlines::closing_in_slots(cx);
    if conclusion::has_lost_canary(cx) && (is_late || closing == 0) {
        return Err(conclusion::shortfall(cx, cx.state.planned().filter(|name| cx.state.clusters.has_ended(name))));
    }
    let budgets = ExceededBudgets::of(cx);
    if let Some(ending) = conclusion::early_ending(cx, &budgets) {
        // A close can still fail a cluster, but not undo a timeout.
        if is_late || (!cx.state.clusters.is_any_in_flight() && (closing == 0 || ending == Ending::Aborted)) {
            return Err(ending);
        }
        cx.waits.push(Wait::Stopping(Box::new(ending)));
        return Ok(vec![]);
    }
    if is_last_batch(cx) && is_batch_over(cx) {
        conclusion::conclude(cx, steps, &budgets, is_late).map_or(Ok(()), Err)?;
    } else if is_late {
        return Err(Ending::TimedOut);
    }

    if is_paused {
        cx.state.set_stopped(!is_busy(cx, closing), cx.now);
    } else {
        start_clusters(cx, closing, &budgets)?;
    }
    Ok(vec![])
}

/// Opens the next batch if that is due, and admits its clusters. The clock stands still while gates hold everyone.
fn start_clusters(cx: &mut Context, closing: usize, budgets: &ExceededBudgets) -> Result<(), Ending> {
    let mut decision = GateDecision::Open(vec![]);
    // One batch to a write, so that the stored states tell the whole story.
    let is_stored = cx.state.batch_index() == cx.stored.batch_index();
    if !is_last_batch(cx) && !is_busy(cx, closing) && is_batch_over(cx) && is_stored {
        decision = gates::check_rollout(cx, Point::BatchGate);
        if let GateDecision::Open(_) = decision {
            open_next_batch(cx);
        }
    }
    if let GateDecision::Open(_) = decision {
        let taken = cx.state.clusters.in_flight().len() + closing;
        let free = if cx.state.is_in_window() { cx.state.concurrency.saturating_sub(taken) } else { usize::MAX };
        decision = admission::admit(cx, free, budgets);
    }
    match decision {
        GateDecision::Refused(message) => return Err(Ending::Refused(message)),
        GateDecision::Pending if !is_busy(cx, closing) => {}
        decision => cx.state.set_stopped(decision == GateDecision::Closed && !is_busy(cx, closing), cx.now),
    }
    Ok(())
}

/// Whether some cluster holds a slot.
fn is_busy(cx: &Context, closing: usize) -> bool {
    cx.state.clusters.is_any_in_flight() || closing > 0
}

fn next_batch(cx: &Context) -> usize {
    cx.state.batch_index().map_or(0, |index| index + 1)
}

fn is_last_batch(cx: &Context) -> bool {
    next_batch(cx) == cx.state.plan().len()
}

fn is_batch_over(cx: &Context) -> bool {
    let clusters = &cx.state.clusters;
    !clusters.is_any_in_flight()
        && cx.state.batch_index().is_none_or(|batch| clusters.pending_in(batch).next().is_none())
}

fn open_next_batch(cx: &mut Context) {
    cx.state.set_stopped(false, cx.now);
    let index = next_batch(cx);
    cx.state.batch = Some(CurrentBatch { index, started_at: Some(start_stamp(cx.now)) });
    cx.state.clock.batch_stopped_seconds = 0;
    if !cx.state.is_in_window() {
        progress::end_removed(cx, &cx.state.plan().clone()[index]);
    }
}
