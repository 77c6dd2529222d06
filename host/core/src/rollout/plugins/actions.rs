//! Takes each subject, a cluster or the rollout itself, through the actions that are due for it.
//!
//! An action is called only once the hub has stored what makes it due. Otherwise a restart would not know to close it.

use std::collections::BTreeMap;

use itertools::Itertools;
use tranche_api::Name;

use super::{
    chain::{self, Callees, MAX_MESSAGE},
    kept::{self, Shares},
    objects,
};
use crate::{
    answers::{Query, Reply},
    hook::{ActionVerdict, Outcome, Point},
    plugin::Unavailable,
    rollout::{
        context::Context,
        reason::{Ending, PluginWait, Wait},
        results,
        state::{
            hooks::{HookStage, HookSubject},
            phase::Phase,
        },
    },
    text::clip,
};

/// What came of a stage in this reconcile.
enum StageResult {
    Done,
    Waiting,
    /// A plugin failed the subject, in these words.
    Failed(String),
}

/// Takes in what actions have answered, and asks for those that are due. A later call in the same reconcile replaces
/// what an earlier one asked for. Returns what the actions wait for, or a plugin's verdict on the whole rollout.
pub fn run(cx: &mut Context) -> Result<Vec<Wait>, Ending> {
    kept::keep_returned(cx);
    cancel_queries(cx);
    let (mut callees, mut waits, mut shares) = (BTreeMap::new(), vec![], None);
    let due = cx.state.hooks.iter().filter(|(subject, progress)| progress.stage.point(subject).is_some());
    // The thousands of clusters that wait for their batch must not keep those of this one waiting.
    let is_queued = |subject: &HookSubject, stage| {
        stage == HookStage::BeforeEnable && subject.as_ref().is_some_and(|name| !cx.state.clusters.is_in_flight(name))
    };
    let (later, first): (Vec<_>, Vec<_>) = due.partition(|(subject, progress)| is_queued(subject, progress.stage));
    for subject in first.into_iter().chain(later).map(|(subject, _)| subject.clone()).collect_vec() {
        while let Some(point) = cx.state.hooks.stage(&subject).point(&subject) {
            let callees = callees.entry(point).or_insert_with(|| callees_in_order(cx, point));
            match run_stage(cx, &subject, point, callees, &mut waits, &mut shares) {
                StageResult::Waiting => break,
                StageResult::Done => leave_stage(cx, &subject),
                StageResult::Failed(message) => fail(cx, &subject, message)?,
            }
        }
    }
    Ok(waits)
}

/// Takes back all that this reconcile has asked of actions.
pub fn cancel_queries(cx: &mut Context) {
    cx.output.queries.retain(|(query, _)| !query.point.is_action());
    cx.output.objects.clear();
}

/// Plugins run in priority order before enforcement, and in reverse after it.
fn callees_in_order(cx: &Context, point: Point) -> Vec<(Name, Option<Unavailable>)> {
    let mut callees = chain::called_at(cx, point);
    if matches!(point, Point::ClusterApplied | Point::ClusterClose | Point::RolloutEnd) {
        callees.reverse();
    }
    callees
}

/// Moves on the subjects at `stage` if no plugin wants to be called there.
pub fn skip_if_unused(cx: &mut Context, stage: HookStage) {
    let at_stage = cx.state.hooks.iter().filter(|(_, progress)| progress.stage == stage);
    let by_point = at_stage.filter_map(|(subject, _)| Some((stage.point(subject)?, subject.clone())));
    for (point, subjects) in by_point.into_group_map() {
        if chain::called_at(cx, point).is_empty() {
            for subject in subjects {
                if !gives_up_claims(cx, &subject) {
                    leave_stage(cx, &subject);
                }
            }
        }
    }
}

/// Gates count the clusters that have ended by the stored state, so one keeps its places until that shows it.
fn gives_up_claims(cx: &Context, subject: &HookSubject) -> bool {
    cx.state.hooks.get(subject).is_some_and(|it| matches!(it.stage, HookStage::Closing(_)) && !it.claims.is_empty())
}

/// Whether the hub has stored what makes this action due.
fn is_stored(cx: &Context, subject: &HookSubject, stage: HookStage) -> bool {
    let stored = cx.stored;
    match (subject, stage) {
        // Before the start, only a gate that kept something has anything to close.
        (None, HookStage::Closing(_)) if cx.is_deleted() && stored.hooks.contains_key(&None) => true,
        _ if stored.phase == Phase::Pending => false,
        (_, HookStage::Closing(_)) => cx.is_deleted() || stored.hooks.stage(subject) == stage,
        (None, _) => true,
        (Some(_), _) if cx.state.hooks.stage(&None) == HookStage::Starting => false,
        (Some(cluster), HookStage::Starting) => stored.clusters.is_in_flight(cluster),
        // It may have joined the plan since the start, or be back for another turn.
        (Some(cluster), HookStage::BeforeEnable) => stored.plan().has(cluster) && !stored.clusters.has_ended(cluster),
        (Some(_), _) => true,
    }
}

fn run_stage(
    cx: &mut Context,
    subject: &HookSubject,
    point: Point,
    callees: &Callees,
    waits: &mut Vec<Wait>,
    shares: &mut Option<Shares>,
) -> StageResult {
    let stage = cx.state.hooks.stage(subject);
    let outcome = if let HookStage::Closing(outcome) = stage { Some(outcome) } else { None };
    let must_wait = stage == HookStage::Starting || !callees.is_empty() || gives_up_claims(cx, subject);
    if must_wait && !is_stored(cx, subject, stage) {
        return StageResult::Waiting;
    }
    let mut result = StageResult::Done;
    for (plugin, unavailable) in callees {
        if cx.state.hooks.get(subject).is_none_or(|progress| progress.done.contains(plugin)) {
            continue;
        }
        let query = Query { plugin: plugin.clone(), point, cluster: subject.clone(), outcome };
        let cause = match verdict(cx, query, unavailable, shares) {
            Ok(Some(ActionVerdict::Done)) => {
                mark_done(cx, subject, plugin);
                continue;
            }
            Ok(Some(ActionVerdict::Failed(message))) => {
                mark_done(cx, subject, plugin);
                let message = format!("plugin {plugin} failed at {}: {message}", point.name());
                return StageResult::Failed(clip(message, MAX_MESSAGE));
            }
            Ok(Some(ActionVerdict::Again(_, message))) => Some(PluginWait::Busy(clip(message.clone(), MAX_MESSAGE))),
            Ok(None) => None,
            Err(cause) => Some(cause),
        };
        result = StageResult::Waiting;
        // One broken plugin must not keep the others from undoing their work.
        let is_broken =
            matches!(cause, Some(PluginWait::Unavailable(_) | PluginWait::Failed(_) | PluginWait::Object(..)));
        cause.iter().for_each(|cause| chain::add_wait(waits, plugin, point, cause, subject));
        match outcome {
            Some(outcome) if (is_broken && outcome != Outcome::Complete) || cx.poll_last_call() => {}
            _ => break,
        }
    }
    result
}

/// An action's verdict, once the objects that it asks for are applied.
fn verdict<'a>(
    cx: &mut Context<'a>,
    query: Query,
    unavailable: &Option<Unavailable>,
    shares: &mut Option<Shares>,
) -> Result<Option<&'a ActionVerdict>, PluginWait> {
    let Some((Reply::Action(verdict), answer)) = chain::consult(cx, query, unavailable)? else { return Ok(None) };
    let counts = matches!(verdict, ActionVerdict::Failed(_)) || objects::apply(cx, &answer.objects, shares)?;
    Ok(counts.then_some(verdict))
}

/// Records that a plugin has answered for good. Its query, the last one made, is of no further interest.
fn mark_done(cx: &mut Context, subject: &HookSubject, plugin: &Name) {
    cx.output.queries.pop();
    if let Some(progress) = cx.state.hooks.get_mut(subject) {
        progress.done.push(plugin.clone());
    }
}

fn leave_stage(cx: &mut Context, subject: &HookSubject) {
    let is_admitted = subject.as_ref().is_some_and(|cluster| cx.state.clusters.is_in_flight(cluster));
    let hooks = &mut cx.state.hooks;
    match hooks.stage(subject) {
        HookStage::Closing(_) => kept::close(cx, subject),
        HookStage::BeforeEnable if is_admitted => hooks.enter(subject.clone(), HookStage::Starting),
        HookStage::Applying => hooks.enter(subject.clone(), HookStage::Applied),
        _ => hooks.enter(subject.clone(), HookStage::Idle),
    }
}

fn fail(cx: &mut Context, subject: &HookSubject, message: String) -> Result<(), Ending> {
    match (subject, cx.state.hooks.stage(subject)) {
        (Some(cluster), HookStage::Closing(Outcome::Complete)) => {
            // The plugins that have closed it already are not asked again.
            results::fail_closing(cx, cluster, message);
            cx.state.hooks.entry(subject.clone()).or_default().stage = HookStage::Closing(Outcome::Failed);
        }
        (Some(cluster), HookStage::Closing(_)) => cx.state.warn(format!("Cluster {cluster}: {message}")),
        (None, HookStage::Closing(_)) => cx.state.warn(format!("At the end, {message}")),
        (Some(cluster), _) => results::fail(cx, cluster, Outcome::Failed, message),
        (None, _) => return Err(Ending::Failed(format!("The rollout did not get under way: {message}"))),
    }
    Ok(())
}
