//! Decides when a running rollout is over, and how it ends. Success needs proof, so it is the last thing considered.

use std::collections::HashSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::Name;

use super::{canaries::Outdated, failure_budget::ExceededBudgets};
use crate::{
    hook::Outcome,
    rollout::{
        context::Context,
        messages,
        progress::{
            recovery,
            relapses::{self, Relapses},
        },
        reason::{Ending, Wait},
        spec,
        state::{
            cluster::{ClusterState, EndRecord, SiteStatus},
            hooks::HookStage,
            phase::Phase,
        },
        steps::Steps,
        timers::Timer,
    },
};

/// The ending that keeps any other cluster from starting, and comes once those in flight have ended.
pub fn early_ending(cx: &Context, budgets: &ExceededBudgets) -> Option<Ending> {
    let failures =
        cx.state.clusters.count_planned(|it| matches!(it.outcome, Some(Outcome::TimedOut | Outcome::Failed)));
    if failures > 0 && spec::aborts(cx.cgu) == Some(true) {
        let records = || cx.state.batch_members().iter().filter_map(|name| cx.state.clusters.record(name));
        if records().any(|record| record.outcome == Outcome::TimedOut) {
            return Some(Ending::Aborted);
        }
        // Had the Lifecycle Agent not failed the cluster, it would have run into its timeout.
        if records().any(|record| messages::stage_failure(&record.reason).is_some()) {
            return Some(shortfall(cx, cx.state.clusters.ended()));
        }
    }
    budgets.overall.map(Ending::OverBudget)
}

/// The same if less time is left than completed clusters needed. A cluster that started now would be cut off in
/// mid-upgrade.
pub fn out_of_time(cx: &Context, outdated: &Outdated) -> Option<Ending> {
    let next = cx.state.clusters.pending().next();
    // The clusters that wait for the canaries have started already, and go on once those are through.
    let has_next = match cx.state.is_rerunning_canaries() {
        true => outdated.is_any_ready() || next.is_some_and(|name| cx.state.is_canary(name)),
        false => next.is_some(),
    };
    if !has_next {
        return None;
    }
    let until_not_after = cx.cgu.spec.remediation_strategy.not_after.map(|time| time - cx.now);
    let left = cx.state.left(Timer::RolloutTimeout, cx.now).into_iter().chain(until_not_after).min()?;
    // Once the time is up, that is the ending.
    cx.state.needed_time().filter(|needed| TimeDelta::zero() < left && left < *needed).map(Ending::OutOfTime)
}

/// Names what lies behind an ending that says only that clusters did not complete.
pub fn with_cause(cx: &mut Context, ending: Ending) -> Ending {
    if !matches!(ending, Ending::TimedOut | Ending::CanaryTimedOut | Ending::Incomplete(_)) {
        return ending;
    }
    let is_unenforced = |record: &&EndRecord| {
        record.outcome == Outcome::Failed
            && record.skip.as_ref().is_some_and(|it| it.status == SiteStatus::NeverStarted)
    };
    let unenforced = cx.state.planned().filter_map(|name| cx.state.clusters.record(name)).find(is_unenforced);
    match unenforced.map(|record| record.reason.clone()) {
        Some(cause) => Ending::WriteRefused(cause),
        None => cx.poll_not_after().filter(|_| ending == Ending::TimedOut).map_or(ending, Ending::NotAfter),
    }
}

pub fn has_lost_canary(cx: &Context) -> bool {
    let mut canaries = cx.state.planned_canaries();
    canaries.any(|name| cx.state.clusters.outcome(name).is_some_and(|outcome| outcome != Outcome::Complete))
}

/// The ending of a rollout in which every cluster has had its turn; `None` while it still waits.
pub fn conclude(cx: &mut Context, steps: &Steps, budgets: &ExceededBudgets, is_late: bool) -> Option<Ending> {
    let (state, ends_early) = (&*cx.state, cx.cgu.spec.remediation_strategy.end_early);
    if state.clusters.timed_out().next().is_some() && !ends_early && !state.sliding && budgets.is_empty() {
        let timed_out =
            state.clusters.ended().filter(|name| matches!(state.clusters.get(name), ClusterState::TimedOut(..)));
        let recoverable = timed_out.filter(|name| recovery::is_possible(cx, name)).cloned().collect_vec();
        if !recoverable.is_empty() {
            cx.waits.push(Wait::Recovery(recoverable));
            return is_late.then_some(Ending::TimedOut);
        }
    }
    let everyone = || state.planned().chain(state.clusters.ended());
    // A rollout from which every cluster was taken has shown nothing.
    let has_completed_any = everyone().any(|name| state.clusters.is_complete(name));
    let is_excused = |name: &Name| {
        let is_skipped = state.clusters.get(name).skip().is_some_and(|skip| skip.status == SiteStatus::Skipped);
        is_skipped || (has_completed_any && state.clusters.is_out_of_scope(name))
    };
    let failure = match everyone().all(|name| state.clusters.is_complete(name) || is_excused(name)) {
        true => omission(cx),
        false => Some(shortfall(cx, everyone().unique().filter(|name| !is_excused(name)))),
    };
    if failure.is_some() {
        // While there is time, closing actions get all of it. A removed cluster's holds nothing up.
        return failure.filter(|_| is_late || !state.hooks.values().any(|progress| progress.stage.holds_slot()));
    }
    // The next check looks at every cluster, so it is not made again for each closing action that finishes.
    let has_actions = state.hooks.values().any(|progress| progress.stage != HookStage::Idle);
    if has_actions && !is_late {
        return None;
    }
    let Relapses { clusters: relapsed, is_final, is_confirming, .. } = relapses::find(cx, steps);
    if !relapsed.is_empty() && (ends_early || is_final) {
        return Some(Ending::Relapsed(relapsed));
    }
    if !relapsed.is_empty() {
        let wait = Wait::Relapse(relapsed);
        cx.state.warn(wait.to_string());
        cx.waits.push(wait);
        return is_late.then_some(Ending::TimedOut);
    }
    if is_confirming {
        return is_late.then_some(Ending::TimedOut);
    }
    // Success says that every cluster got its actions. Those that are under way may overrun a little.
    if has_actions || cx.stored.phase == Phase::Pending {
        let deadline = Timer::RolloutTimeout.expires_at(cx.state)?;
        return (cx.poll(Timer::CloseOverrun(deadline)) && cx.poll_closing()).then_some(Ending::TimedOut);
    }
    Some(if cx.state.plan().is_empty() { Ending::AlreadyCompliant } else { Ending::Complete })
}

/// The ending of a rollout that has passed over clusters which it was meant for.
fn omission(cx: &Context) -> Option<Ending> {
    let left_out = cx.state.skipped_as(SiteStatus::NeverStarted).cloned().collect_vec();
    if !left_out.is_empty() {
        return Some(Ending::LeftOut(left_out));
    }
    let with_skip = |status| cx.state.clusters.skips().filter(move |(_, it)| it.status == status).map(|(name, _)| name);
    // A selector may well take in more than the policies bind.
    let named: HashSet<&Name> = cx.cgu.spec.clusters.iter().collect();
    let is_meant = |name: &&Name| named.contains(name) || cx.state.clusters.ended().len() == 0;
    let unbound = with_skip(SiteStatus::NotBound).filter(is_meant).cloned().collect_vec();
    if !unbound.is_empty() {
        return Some(Ending::NotBound(unbound));
    }
    let skipped = with_skip(SiteStatus::Skipped).cloned().collect_vec();
    (!skipped.is_empty()).then_some(Ending::Skipped(skipped))
}

/// The ending that names those of `clusters` that did not complete.
pub fn shortfall<'n>(cx: &Context, clusters: impl Iterator<Item = &'n Name>) -> Ending {
    let outcomes = clusters.map(|name| (name.clone(), cx.state.clusters.outcome(name).unwrap_or(Outcome::Failed)));
    let incomplete = outcomes.filter(|(_, outcome)| *outcome != Outcome::Complete).collect_vec();
    if incomplete.iter().any(|(_, outcome)| *outcome == Outcome::TimedOut) {
        Ending::TimedOut
    } else {
        Ending::Incomplete(incomplete)
    }
}
