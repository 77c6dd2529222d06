//! Finds the cause for which a running rollout must hold. [`crate::rollout::holds`] keeps the hold itself.

use std::collections::HashSet;

use itertools::Itertools;
use tranche_api::{FastHash, Name, Time};

use super::failure_budget::ExceededBudgets;
use crate::{
    hook::{Outcome, Problem},
    rollout::{context::Context, holds, reason::Hold, requests, spec, state::holds::HoldReason, timers::Timer},
};

/// How many clusters must have been judged before most of them can be said to fail.
const FEWEST_JUDGED: usize = 20;
/// How many must have completed before another can be said to take far longer.
const FEWEST_COMPLETED: usize = 5;

/// The most telling cause. `edits` are those that cannot be obeyed, and `unable` the canaries that cannot run again.
pub fn find(cx: &mut Context, budgets: &ExceededBudgets, edits: &[Problem], unable: &[Name]) -> Option<Hold> {
    let invalid = spec::live_problems(cx.cgu);
    if !invalid.is_empty() {
        return Some(Hold::InvalidSpec(invalid));
    } else if !edits.is_empty() {
        return Some(Hold::EditNotApplied(edits.to_vec()));
    } else if !cx.state.has_clusters_to_start() {
        return None;
    } else if !cx.state.plugin_holds.is_empty() {
        return Some(Hold::ByPlugin(cx.state.plugin_holds.clone().into_iter().collect()));
    }
    let is_broken = |name: &&Name| cx.timers.broken.as_ref().is_some_and(|broken| broken.contains_key(*name));
    let canaries = cx.state.canaries().iter().filter(is_broken).cloned().collect_vec();
    if !canaries.is_empty() {
        return Some(Hold::CanaryBroken(canaries));
    } else if !unable.is_empty() {
        return Some(Hold::CanaryCannotRerun(unable.to_vec()));
    }
    let (broken, overdue) = (broken(cx), overdue(cx));
    failing(cx, &broken, &overdue)
        .or_else(|| over_budget(cx, budgets, &broken, &overdue))
        .or_else(|| requests::freeze_hold(cx))
}

/// Clusters that count as failed though they have no such result, each with since when they do.
type Suspects = Vec<(Name, Time)>;

/// The completed clusters that have been broken for longer than a reboot takes.
fn broken(cx: &mut Context) -> Suspects {
    let all =
        cx.timers.broken.iter().flatten().map(|(name, since)| (name.clone(), Timer::Reboot(*since))).collect_vec();
    all.into_iter().filter_map(|(name, timer)| cx.poll(timer).then_some(name).zip(timer.expires_at(cx.state))).collect()
}

/// The clusters that have taken far longer than the others, in a sliding window that would never time them out.
fn overdue(cx: &mut Context) -> Suspects {
    let state = &*cx.state;
    let is_unlimited = state.is_in_window() && state.clock.cluster_timeout <= 0 && !state.is_rerunning_canaries();
    let is_known = state.clusters.durations().len() >= FEWEST_COMPLETED.min(state.concurrency);
    let Some(needed) = (is_unlimited && is_known).then(|| state.needed_time()).flatten() else { return vec![] };
    let timers = state.clusters.admissions().map(|(since, name)| (name.clone(), Timer::Overdue(*since, needed)));
    let (expired, next): (Vec<_>, Vec<_>) =
        timers.take_while_inclusive(|(_, timer)| cx.has_expired(*timer)).partition(|(_, timer)| cx.has_expired(*timer));
    next.into_iter().for_each(|(_, timer)| cx.arm(timer));
    expired.into_iter().filter_map(|(name, timer)| Some((name, timer.expires_at(cx.state)?))).collect()
}

/// Whether over half of the clusters have failed, where the user has set no budget.
///
/// Timeouts land after the successes that started with them, and a later cluster's quick failure lands before both. So
/// only the clusters are judged that started before the first that is still at work, and a batch only as a whole.
/// An overdue cluster is passed over: it may only be slow, and by keeping its slot it lets no other start in its place.
fn failing(cx: &Context, broken: &Suspects, overdue: &Suspects) -> Option<Hold> {
    let (state, clusters) = (&*cx.state, &cx.state.clusters);
    let at_most = clusters.count_planned(|it| it.is_failure()) + broken.len();
    if cx.cgu.spec.remediation_strategy.max_failures.is_some() || 2 * at_most <= FEWEST_JUDGED {
        return None;
    }
    let [broken, overdue] = [broken, overdue].map(|all| HashSet::<_, FastHash>::from_iter(all.iter().map(|it| &it.0)));
    let released_at = holds::released_at(cx, HoldReason::Failing);
    let counts =
        |since: &Time, name: &Name| Some(*since) >= released_at && state.plan().has(name) && !state.was_offline(name);
    let mut at_work = clusters.admissions().filter(|(since, name)| counts(since, name) && !overdue.contains(name));
    let first_at_work = at_work.next().map(|(since, _)| *since);
    let is_batch_open = !state.is_in_window() && !state.is_batch_over();

    let (mut failed, mut sound) = (0, 0);
    let ended = clusters.starts().take_while(|(since, _)| first_at_work.is_none_or(|first| *since < first));
    for (_, name) in ended.filter(|(since, name)| counts(since, name) && !(is_batch_open && state.is_in_batch(name))) {
        let Some(category) = clusters.category(name, clusters.get(name)) else { continue };
        if category.is_failure() || broken.contains(name) {
            failed += 1;
        } else if category.outcome == Some(Outcome::Complete) {
            sound += 1;
        }
        if sound >= at_most {
            return None;
        }
    }
    (failed > sound && failed + sound >= FEWEST_JUDGED).then_some(Hold::Failing { failed, judged: failed + sound })
}

/// Whether broken or overdue clusters tip a budget or `Abort`. They may yet come right, so they do not end the rollout.
fn over_budget(cx: &Context, budgets: &ExceededBudgets, broken: &Suspects, overdue: &Suspects) -> Option<Hold> {
    let released_at = [HoldReason::ClustersBroken, HoldReason::ClustersOverdue].map(|it| holds::released_at(cx, it));
    let is_new = |since: &Time| released_at.iter().all(|released_at| Some(*since) > *released_at);
    let [broken, overdue] =
        [broken, overdue].map(|all| all.iter().filter(|it| is_new(&it.1)).map(|it| it.0.clone()).collect_vec());
    let suspects = [&broken[..], &overdue].concat();
    let tips_budget = !suspects.is_empty() && ExceededBudgets::of(cx, &suspects).len() > budgets.len();
    if !broken.is_empty() && (tips_budget || spec::aborts(cx.cgu) == Some(true)) {
        return Some(Hold::ClustersBroken(broken));
    }
    tips_budget.then_some(Hold::ClustersOverdue(overdue))
}
