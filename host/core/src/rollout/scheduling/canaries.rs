//! Has the canaries go first again once a listed policy is edited, so that no other cluster gets a text that they have
//! not run.
//!
//! The other clusters in flight keep their slots meanwhile, but are withdrawn, and get that time back. The canaries take
//! their turns one at a time, outside their batches.

use itertools::Itertools;
use tranche_api::Name;

use crate::{
    compliance::Compliance,
    rollout::{
        context::Context,
        reason::Wait,
        replanning,
        results::present_text,
        steps::{Step, Steps},
    },
    text::stamp,
};

/// The canaries that completed on another text than the present one.
#[derive(Default)]
pub struct Outdated {
    ready: Vec<Name>,
    /// Those that are down, that a policy no longer binds, or that got no pre-caching or backup.
    pub unable: Vec<Name>,
}

impl Outdated {
    pub fn is_any_ready(&self) -> bool {
        !self.ready.is_empty()
    }
}

/// Begins or ends the rerun. `is_stopped` is whether the rollout is paused or holds, in which case no cluster that is
/// withdrawn may be enforced again.
pub fn review(cx: &mut Context, steps: &Steps, is_stopped: bool) -> Outdated {
    let state = &*cx.state;
    let is_rerun = state.is_rerunning_canaries();
    // Nothing is known of the text of a policy that is gone, and nobody gets past it.
    let is_known = !steps.all.iter().any(|step| matches!(step, Step::Broken));
    let is_due = is_rerun || state.planned_canaries().all(|name| state.clusters.is_complete(name));
    let outdated = if is_due && is_known && has_others(cx) { outdated(cx, steps) } else { Outdated::default() };
    // Its closing actions can still fail a canary.
    let unfinished = state.planned_canaries().filter(|name| is_rerun && !replanning::has_closed(cx, name));
    let awaited = unfinished.chain(&outdated.ready).chain(&outdated.unable).unique().cloned().collect_vec();

    if !awaited.is_empty() || (is_rerun && (!is_known || (is_stopped && cx.state.clusters.is_any_in_flight()))) {
        cx.state.clock.canaries_rerun_at.get_or_insert(stamp(cx.now));
        cx.waits.extend((!awaited.is_empty()).then_some(Wait::CanariesRerun(awaited)));
        cx.dirty.mark_all();
    } else if let Some(since) = cx.state.clock.canaries_rerun_at.take() {
        cx.state.give_back(since, cx.now);
        cx.state.restart_batch_clock(cx.now);
        cx.timers.steps.0.clear();
        cx.dirty.mark_all();
        let (clusters, dirty) = (&cx.state.clusters, &mut cx.dirty);
        clusters.in_flight().for_each(|(cluster, _)| dirty.revisit(cluster));
    }
    outdated
}

/// Whether some cluster that is no canary has yet to end.
fn has_others(cx: &Context) -> bool {
    let clusters = &cx.state.clusters;
    clusters.pending().chain(clusters.in_flight().map(|(name, _)| name)).any(|name| !cx.state.is_canary(name))
}

fn outdated(cx: &Context, steps: &Steps) -> Outdated {
    let (state, mut outdated) = (&*cx.state, Outdated::default());
    for canary in state.canaries().iter().filter(|name| state.is_canary(name) || !state.plan().has(name)) {
        let proven =
            state.clusters.record(canary).filter(|_| state.clusters.is_complete(canary)).and_then(|it| it.text);
        let Some((proven, present)) = proven.map(|text| (text, present_text(cx, canary))) else { continue };
        if proven == present {
        } else if can_run(cx, steps, canary) {
            outdated.ready.push(canary.clone());
        } else if proven.roots != present.roots {
            // Its own part of the text goes with its child policies, which is no edit.
            outdated.unable.push(canary.clone());
        }
    }
    outdated
}

fn can_run(cx: &Context, steps: &Steps, canary: &Name) -> bool {
    let found = steps.policies().map(|(index, policy)| (index, policy.compliance(canary, cx.now))).collect_vec();
    let has_left = |(index, compliance): &(usize, Compliance)| match compliance {
        Compliance::Unbound => cx.state.plan().has(canary) && !cx.state.never_owed(*index, canary),
        compliance => matches!(compliance, Compliance::NoChild | Compliance::Tainted),
    };
    cx.hub.fleet.get(canary).is_some_and(|cluster| !cluster.is_down)
        && (cx.state.plan().has(canary) || !(cx.cgu.spec.pre_caching || cx.cgu.spec.backup))
        && !found.iter().any(has_left)
        && found.iter().any(|(_, compliance)| *compliance != Compliance::Unbound)
}

/// The canary whose turn it is, unless another is still at work.
pub fn next(cx: &mut Context, outdated: &Outdated) -> Option<Name> {
    if let Some(pending) = cx.state.clusters.pending().next().filter(|name| cx.state.is_canary(name)) {
        return Some(pending.clone());
    }
    let is_quiet = cx.state.planned_canaries().all(|name| replanning::has_closed(cx, name))
        && cx.state.clusters.admitted_since(&cx.stored.clusters).next().is_none();
    let canary = outdated.ready.first().filter(|canary| is_quiet && replanning::has_closed(cx, canary))?;
    replanning::requeue(cx, canary);
    if !cx.state.plan().has(canary) {
        replanning::add_canary(cx, canary);
    }
    Some(canary.clone())
}

/// The clusters in flight that are withdrawn until the canaries are through.
pub fn suspended(cx: &Context) -> Vec<Name> {
    let in_flight = cx.state.clusters.in_flight().take_while(|_| cx.state.is_rerunning_canaries());
    in_flight.map(|(name, _)| name).filter(|name| cx.state.is_suspended(name)).cloned().collect()
}
