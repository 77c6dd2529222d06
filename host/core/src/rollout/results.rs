//! Ends clusters and rollouts. A cluster that ends is recorded with what it had reached, and has its closing actions
//! made due.

use itertools::Itertools;
use tranche_api::Name;

use super::{
    context::Context,
    downtime,
    objects::works,
    reason::{Ending, Wait},
    state::{
        causes::Observation,
        cluster::{ProvenText, SiteStatus, Skip, Transition, UnfinishedWork},
        conditions::{PROGRESSING, SUCCEEDED},
        hooks::HookStage,
        phase::PhaseChange,
    },
};
use crate::{hook::Outcome, text::clip};

pub fn complete(cx: &mut Context, cluster: &Name) {
    let text = (!cx.state.has_works()).then(|| present_text(cx, cluster));
    close(cx, cluster, Transition::Complete { at: downtime::finished_at(cx, cluster).unwrap_or(cx.now), text });
}

/// Times a cluster out at a step, from which it may yet recover.
pub fn time_out(cx: &mut Context, cluster: &Name, policy: Option<Name>) {
    let work = unfinished_work(cx, cluster);
    close_undone(cx, cluster, policy.clone(), Transition::TimeOut { at: cx.now, policy, work });
}

/// Ends a cluster for good, whether or not it has started.
pub fn fail(cx: &mut Context, cluster: &Name, outcome: Outcome, reason: impl Into<String>) {
    let work = unfinished_work(cx, cluster);
    let position = cx.state.clusters.position(cluster).filter(|_| !cx.state.hooks.is_starting(cluster));
    let policy = position.and_then(|at| cx.state.policies.get(at.step)).map(|policy| policy.name.clone());
    close_undone(cx, cluster, policy, Transition::Fail { at: cx.now, outcome, reason: reason.into(), work });
}

/// Ends a cluster that someone has skipped or taken out of the spec, whether or not it has started.
pub fn take_out(cx: &mut Context, cluster: &Name, status: SiteStatus, reason: String) {
    fail(cx, cluster, Outcome::Cancelled, reason);
    cx.state.clusters.amend(cluster, |record| record.skip = Some(Skip { status, reason: Name::default() }));
}

/// Ends a cluster that had a slot but was never enforced, since the API server refuses a write with this message.
pub fn fail_unenforced(cx: &mut Context, cluster: &Name, refusal: &str) {
    fail(cx, cluster, Outcome::Failed, clip(Wait::WriteRefused(refusal.into()).to_string(), 384));
    let skip = Some(Skip { status: SiteStatus::NeverStarted, reason: Name::default() });
    cx.state
        .clusters
        .amend(cluster, |record| (record.skip, record.ran, record.work, record.cause) = (skip, None, None, None));
}

/// Takes a cluster's completion back, since its closing actions did not go through.
pub fn fail_closing(cx: &mut Context, cluster: &Name, reason: String) {
    let work = cx.state.templates.last().map(|name| UnfinishedWork { name: name.clone(), status: Name::default() });
    cx.state.clusters.apply(cluster, Transition::FailClosing { reason, work });
}

/// A cluster in flight keeps what the hub shows of it now, and of the policy that it is at. Withdrawal will change that.
fn close_undone(cx: &mut Context, cluster: &Name, policy: Option<Name>, transition: Transition) {
    let (hub, is_in_flight) = (cx.hub, cx.state.clusters.is_in_flight(cluster));
    let policies = cx.state.listed_policies().filter(|key| Some(&key.name) == policy.as_ref());
    let cause =
        Observation::of(hub.fleet.get(cluster).map(|it| &**it), policies.filter_map(|it| hub.child(cluster, it)));
    close(cx, cluster, transition);
    if is_in_flight {
        cx.state.clusters.amend(cluster, |record| record.cause = cause);
    }
}

fn close(cx: &mut Context, cluster: &Name, transition: Transition) {
    cx.state.clusters.apply(cluster, transition);
    if let Some(outcome) = cx.state.clusters.outcome(cluster) {
        cx.state.hooks.enter(Some(cluster.clone()), HookStage::Closing(outcome));
    }
}

/// The work that a cluster has not got past, or its last if it has failed after that.
fn unfinished_work(cx: &mut Context, cluster: &Name) -> Option<UnfinishedWork> {
    let position = cx.state.clusters.position(cluster).filter(|_| !cx.state.hooks.is_starting(cluster))?;
    let step = position.step.min(cx.state.templates.len().checked_sub(1)?);
    let work = works::names(cx).swap_remove(step);
    let status = works::find(cx, cluster, &work).map(|work| work.details.clone()).unwrap_or_default();
    Some(UnfinishedWork { name: cx.state.templates[step].clone(), status })
}

/// The text of the listed policies, as a cluster has it now. The sums do not depend on the policies' order.
pub fn present_text(cx: &Context, cluster: &Name) -> ProvenText {
    let mut text = ProvenText::default();
    let add = |sum: u32, digest: u64| sum.wrapping_add(digest as u32);
    for policy in cx.state.listed_policies().filter_map(|key| cx.hub.policy(key)) {
        text.roots = policy.root.digests().fold(text.roots, add);
        if policy.root.has_hub_templates() {
            text.rendered = policy.child(cluster).iter().flat_map(|child| child.digests()).fold(text.rendered, add);
        }
    }
    text
}

/// Gives the rollout its outcome, and skips the clusters that have not started. Finalization ends those in flight.
pub fn end_rollout(cx: &mut Context, ending: Ending) {
    let (state, outcome) = (&mut *cx.state, ending.outcome());
    state.change_phase(PhaseChange::End(outcome));
    // A status that someone has set back may still have the time, and would read as finished.
    state.completed_at = None;
    (state.hold, state.plugin_holds, state.broken) = Default::default();
    let (progressing, succeeded) = ending.reasons_and_messages(state.has_works());
    let cause = clip(format!("the rollout ended first: {}", succeeded.1), 256);
    state.conditions.set(PROGRESSING, false, progressing, cx.now);
    state.conditions.set(SUCCEEDED, outcome == Outcome::Complete, succeeded, cx.now);
    for cluster in state.planned().filter(|name| state.clusters.is_pending(name)).cloned().collect_vec() {
        state.never_starts(&cluster, &cause);
    }
}
