//! The pass after a rollout's end, or on its deletion: it closes what is open, and takes away what was made.
//!
//! It always finishes. Plugins get a bounded time, after which their closing actions are abandoned with a warning.

use itertools::Itertools;
use tranche_api::Name;

use super::{
    context::Context,
    enforcement,
    io::{Priority, Write},
    objects::removal,
    plugins::{actions, chain, kept, objects, reports},
    preparation::{cleanups::Cleanups, objects::remove_jobs},
    reason::ValidationError,
    results,
    state::{
        cluster::Transition,
        conditions::PROGRESSING,
        hooks::HookStage,
        phase::{Phase, PhaseChange},
    },
    status::publish,
};
use crate::{
    hook::{Outcome, Point},
    plugin::DEFAULTS,
    text::{some_of, stamp},
};

/// Finishes a rollout that has its outcome, once nothing is left to do.
pub fn run(cx: &mut Context, cleanups: &mut Cleanups) {
    cx.waits.clear();
    let is_stored = cx.stored.phase.has_ended();
    if !is_stored {
        cx.timers.closing = None;
    }
    let is_closed = close_all(cx) & objects::remove_closed(cx);
    let is_clean = if removal::is_due_at_end(cx) {
        (is_stored || cx.state.phase.outcome() != Some(Outcome::Complete)) && enforcement::remove_all(cx)
    } else {
        enforcement::keep_last_batch(cx)
    };
    let is_clean = is_stored && remove_jobs(cx, cleanups) && is_clean;
    let is_reported = reports::update(cx) || cx.poll_closing();
    if is_clean && is_closed && is_reported {
        finish(cx);
    }
}

/// Also drops from the status what only a running rollout needs.
fn finish(cx: &mut Context) {
    cx.waits.clear();
    if removal::is_due_at_end(cx) {
        (cx.state.placements, cx.state.placement_rules, cx.state.names) = Default::default();
    }
    let state = &mut *cx.state;
    if state.phase.outcome() == Some(Outcome::Complete) {
        state.closed_state = state.closed_state.clone().into_iter().filter(|(subject, _)| subject.is_none()).collect();
    }
    state.change_phase(PhaseChange::Finish);
    // The start may have been rounded up.
    state.completed_at = Some(stamp(cx.now)).max(state.started_at);
    (state.batch, state.clock.canaries_rerun_at) = (None, None);
    state.clusters.clone().timed_out().for_each(|(name, _)| state.clusters.apply(name, Transition::Soak(None)));
    state.start.iter_mut().for_each(|start| start.not_owed.fill_with(Default::default));
}

/// A finished rollout only sees to it that nothing of its own is left.
pub fn remove_leftovers(cx: &mut Context, cleanups: &mut Cleanups) {
    remove_jobs(cx, cleanups);
    objects::remove_closed(cx);
    if removal::is_due_at_end(cx) && cx.cgu.unreadable.is_none() {
        enforcement::remove_all(cx);
    }
}

/// Deletion waits for closing actions only so long, and for nothing else but its own objects.
pub fn delete(cx: &mut Context, cleanups: &mut Cleanups) {
    if cx.cgu.unreadable.is_some() {
        cx.state.hooks.clear();
    }
    let has_actions = !cx.state.hooks.is_empty();
    if has_actions {
        chain::resolve(cx);
    }
    let is_closed = (!has_actions || close_all(cx)) && objects::remove_closed(cx);
    if (enforcement::remove_all(cx) & remove_jobs(cx, cleanups)) && is_closed && cx.has_finalizer() {
        cx.write(Priority::Action, Write::RemoveFinalizer);
    }
}

/// Nothing can be decided for this CGU, so nothing stays enforced for it, and its clock stands still.
pub fn set_aside(cx: &mut Context, cleanups: &mut Cleanups, error: ValidationError) {
    enforcement::remove_all(cx);
    remove_jobs(cx, cleanups);
    if cx.state.phase == Phase::Progressing && matches!(error, ValidationError::Unreadable(_)) {
        cx.state.conditions.set(PROGRESSING, true, error.reason_and_message(), cx.now);
        cx.state.set_stopped(true, cx.now);
    }
    if !cx.state.phase.has_ended() {
        publish::invalid(cx.state, error, cx.now);
    }
}

/// Closes every cluster that was started, and then the rollout. Returns whether that is over.
fn close_all(cx: &mut Context) -> bool {
    cx.timers.observe_closing(cx.state, cx.now);
    for (cluster, _) in cx.state.clusters.clone().in_flight() {
        results::fail(cx, cluster, Outcome::Cancelled, "the rollout ended first");
    }
    if cx.state.hooks.get(&None).is_some_and(|rollout| matches!(rollout.stage, HookStage::Starting | HookStage::Idle)) {
        // Until a plugin has loaded, there is no telling which clusters it may have acted on.
        if chain::is_loading(cx) && !cx.poll_last_call() {
            return false;
        }
        close_unstarted(cx);
        cx.state.hooks.enter(None, HookStage::Applied);
    }
    let unstarted = cx.state.hooks.iter().filter(|(it, at)| it.is_some() && !matches!(at.stage, HookStage::Closing(_)));
    unstarted.map(|(subject, _)| subject.clone()).collect_vec().iter().for_each(|subject| kept::close(cx, subject));
    // Nothing is left that a plugin could fail.
    let mut waits = actions::run(cx).unwrap_or_default();
    let is_rollouts_turn = cx.state.hooks.len() == 1 || cx.poll_last_call();
    if is_rollouts_turn && cx.state.hooks.stage(&None) == HookStage::Applied {
        cx.state.hooks.enter(None, HookStage::Closing(cx.state.phase.outcome().unwrap_or(Outcome::Cancelled)));
        waits = actions::run(cx).unwrap_or_default();
    }
    cx.waits.extend(waits);
    if !cx.state.hooks.is_empty() && cx.poll_closing() {
        abandon(cx);
    }
    cx.state.hooks.is_empty()
}

/// A cluster that never started is closed only by the plugins that may have acted on it, or kept state for it.
fn close_unstarted(cx: &mut Context) {
    let plugins = |point| chain::called_at(cx, point).into_iter().map(|(plugin, _)| plugin).collect_vec();
    let (mut began, closers) = (plugins(Point::BeforeEnable), plugins(Point::ClusterClose));
    let state = &mut *cx.state;
    began.retain(|plugin| !DEFAULTS.contains(&plugin.as_str()) && state.start.is_some());
    for subject in state.planned().filter(|name| !state.clusters.has_ended(name)).cloned().map(Some).collect_vec() {
        let has_state = |plugin: &Name| state.hooks.get(&subject).is_some_and(|it| it.state.contains_key(plugin));
        let spared = closers.iter().filter(|it| !began.contains(it) && !has_state(it)).cloned().collect_vec();
        if spared.len() < closers.len() {
            state.hooks.enter(subject.clone(), HookStage::Closing(Outcome::Cancelled));
            state.hooks.entry(subject).or_default().done = spared;
        }
    }
}

fn abandon(cx: &mut Context) {
    let open = cx.state.hooks.0.clone();
    actions::cancel_queries(cx);
    let names = open.keys().map(|subject| subject.clone().unwrap_or_else(|| Name::from("the rollout itself")));
    let causes = cx.waits.iter().map(|wait| format!(". {wait}")).join("");
    cx.state.warn(format!("Closing actions did not finish for {}{causes}", some_of(&names.collect_vec())));
    for (subject, progress) in open {
        if let (Some(cluster), HookStage::Closing(Outcome::Complete)) = (&subject, progress.stage) {
            results::fail_closing(cx, cluster, "it is compliant, but its closing actions did not finish".into());
            cx.state.hooks.enter(subject.clone(), HookStage::Closing(Outcome::Failed));
        }
        kept::close(cx, &subject);
    }
}
