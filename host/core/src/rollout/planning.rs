//! The pass of a rollout that has not started: it selects, validates and plans, and starts if nothing is in the way.
//!
//! Nothing of an earlier plan is kept, so every edit applies until the start is stored.

pub mod blocking;
mod dependencies;
mod owing;
mod policies;
pub mod selection;
pub mod start;
pub mod validation;
pub mod waiting;

use self::{owing::Unproven, selection::Selected};
use super::{
    context::Context,
    holds, messages,
    plugins::{
        chain,
        gates::{self, GateDecision},
        kept,
    },
    preparation,
    reason::{Ending, PlanError, Wait},
    requests, results, spec,
    state::{
        State,
        cluster::SiteStatus,
        conditions::{SELECTED, VALIDATED},
    },
    status::{publish, sites, size},
    timers::Timer,
};
use crate::hook::Point;

#[derive(Clone, Copy, PartialEq)]
pub enum Planning {
    Decided,
    /// It awaits a plugin's answer or a new process's first settling. That passes in moments, so what the status says
    /// of the wait stays as it is, and so do the rollout's objects.
    Undecided,
}

pub fn run(cx: &mut Context) -> Planning {
    let not_after = cx.poll_not_after().map(Ending::NotAfter);
    let cancelled = cx.steering.is_cancelled().then_some(Ending::Cancelled).or(not_after);
    // A status that someone has set back may hold the remains of an earlier run.
    let fresh = State { jobs: cx.stored.jobs.clone(), ..cx.state.without_plan() };
    let mut before = std::mem::replace(cx.state, fresh);
    cx.state.hooks.inherit_gate_state(&before.hooks);
    kept::keep_returned(cx);
    before.hooks.inherit_gate_state(&cx.state.hooks);

    match (plan(cx), cancelled) {
        (Err(PlanError::Pending), _) => {
            *cx.state = before;
            return Planning::Undecided;
        }
        (Ok((selected, unproven)), None) => {
            if start_if_ready(cx, &selected, &unproven, !before.waiting.is_empty()) == Planning::Undecided {
                cx.state.waiting = before.waiting;
                return Planning::Undecided;
            }
        }
        (Err(PlanError::Invalid(error)), None) => {
            (cx.timers.settling, cx.timers.ready, cx.state.hold) = (None, None, None);
            publish::invalid(cx.state, error, cx.now);
        }
        // It was planned all the same, so that each cluster gets its result.
        (planned, Some(ending)) => {
            let has_no_results = sites::counts(cx.state).keys().all(|status| status == SiteStatus::Deselected.name());
            if planned.is_err() && before.conditions.is_valid() && has_no_results {
                // The error is new and may be a plugin's passing fault, so the last plan says who was selected.
                *cx.state = before;
            }
            results::end_rollout(cx, ending);
            if planned.is_err() {
                selection::end_unplanned(cx);
            }
        }
    }
    Planning::Decided
}

fn plan(cx: &mut Context) -> Result<(Selected, Unproven), PlanError> {
    chain::require_all(cx)?;
    let spec_checked = validation::check_spec(cx);
    let selected = selection::select(cx)?;
    cx.state.sliding = spec::slides(cx.cgu) == Some(true);
    cx.state.conditions.set(SELECTED, true, messages::selected(), cx.now);
    spec_checked?;
    blocking::validate(cx)?;

    let (owing, unproven) = if cx.cgu.spec.manifest_work_templates.is_empty() {
        owing::find(cx, &selected.clusters)?
    } else {
        validation::check_templates(cx)?;
        (selected.clusters.iter().collect(), Unproven::default())
    };
    let owing = owing::without_skipped(cx, owing);
    let owing = owing::without_downgrades(cx, owing);
    start::make_batches(cx, owing);

    if !cx.state.has_works() {
        validation::check_name_labels(cx)?;
    }
    validation::check_budget_labels(cx)?;
    size::check(cx.cgu, cx.state, &selected.clusters)?;
    cx.state.conditions.set(VALIDATED, true, messages::validated(), cx.now);
    Ok((selected, unproven))
}

fn start_if_ready(cx: &mut Context, selected: &Selected, unproven: &Unproven, was_waiting: bool) -> Planning {
    let first_seen = cx.timers.first_seen.unwrap_or(cx.now);
    match first_wait(cx, selected, unproven) {
        // To a new process every cluster has just changed, which is no news for a rollout that was already waiting.
        Some(Wait::Settling) if was_waiting && !cx.poll(Timer::Settle(first_seen, cx.input.timing)) => {
            return Planning::Undecided;
        }
        Some(wait) => cx.waits.push(wait),
        None => match gates::check_rollout(cx, Point::RolloutGate) {
            GateDecision::Open(_) => {
                start::run(cx, &selected.clusters, &unproven.clusters).unwrap_or_else(|it| results::end_rollout(cx, it))
            }
            GateDecision::Refused(message) => results::end_rollout(cx, Ending::Refused(message)),
            GateDecision::Pending => return Planning::Undecided,
            GateDecision::Closed => {}
        },
    }
    Planning::Decided
}

/// Pre-caching goes on while a rollout is disabled, paused, blocked or held. The backup comes last, so that it is fresh.
fn first_wait(cx: &mut Context, selected: &Selected, unproven: &Unproven) -> Option<Wait> {
    let mut wait = preparation::pre_cache(cx, &selected.clusters, &unproven.clusters)
        .or((!cx.cgu.spec.enable).then_some(Wait::NotEnabled))
        .or_else(|| requests::pause(cx))
        .or_else(|| blocking::wait(cx.cgu, cx.hub));
    holds::release_if_resumed(cx);
    let cause = blocking::hold(cx).or_else(|| requests::freeze_hold(cx));
    let hold = holds::update(cx, cause);
    wait = wait.or(hold);
    if wait.is_some() {
        (cx.timers.settling, cx.timers.ready) = (None, None);
    } else if !has_settled(cx, selected, unproven) {
        wait = Some(Wait::Settling);
    }
    let left_out = |cx: &Context| {
        blocking::filtered_out(cx).into_iter().chain(cx.state.skipped_as(SiteStatus::Refused).cloned()).collect()
    };
    let backup = preparation::back_up(cx, wait.is_none(), left_out, &unproven.clusters);
    wait.or(backup)
}

/// A cluster that the propagator has not yet bound to a policy looks as if it owed nothing. So does one whose policy is
/// edited in the same commit that starts the rollout, for as long as that edit has not been seen.
fn has_settled(cx: &mut Context, selected: &Selected, unproven: &Unproven) -> bool {
    let (hub, timing) = (cx.hub, cx.input.timing);
    let ready_since = *cx.timers.ready.get_or_insert(cx.now);
    let changes = selected.clusters.iter().filter_map(|name| hub.changed_at.get(name)).copied();
    let last_change = changes.chain(unproven.is_any_believed.then_some(ready_since)).max();
    let settle = last_change.map(|changed| Timer::Settle(changed, timing));
    if cx.poll_all(unproven.timers.iter().copied().chain(settle)) && selected.fresh {
        // A gate may keep it waiting for hours, and the next change must get its own time to settle.
        cx.timers.settling = None;
        return true;
    }
    let since = *cx.timers.settling.get_or_insert(cx.now);
    cx.poll(Timer::SettleLimit(since, timing))
}
