//! Moves the clusters in flight through the steps, and completes those that are past them all.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{FastHash, Key, Name, Time};

use super::{
    catalogs,
    proof::{self, Arrival},
    works,
};
use crate::{
    compliance::{Compliance, Policy},
    hook::{Outcome, Point},
    rollout::{
        context::Context,
        downtime,
        plugins::{
            actions,
            chain::{self, Callees},
            gates::{self, GateDecision},
        },
        reason::{PolicyWait, Wait},
        results,
        state::{
            cluster::{Position, Transition},
            hooks::HookStage,
        },
        steps::{Step, Steps},
        timers::Timer,
    },
    text::stamp,
};

/// How often a cluster goes back to an earlier policy. Two policies that undo each other would have it go for ever.
const MOST_RETURNS: u8 = 3;

/// How often each cluster has done so.
pub type Returns = HashMap<Name, u8, FastHash>;

/// What later passes need to know of the clusters in flight.
#[derive(Default)]
pub struct Evaluation {
    /// Those that could not be judged yet.
    pub undecided: HashSet<Name>,
    /// The policy that keeps each from completing, of those that are past every step.
    pub unmet: HashMap<Name, Name>,
}

/// How a cluster stands with one step.
#[derive(Clone, Copy, PartialEq)]
pub enum StepStatus {
    Met,
    /// The policy is not bound to it, and it has never owed the policy.
    Exempt,
    /// It has yet to show that it meets the policy. If that reads `Proven`, it has yet to be evaluated again.
    Owed(Compliance),
    /// Its work is not complete, or the policy is broken.
    Unfinished,
}

/// Moves each cluster that is being enforced past the steps that it has finished.
pub fn run(cx: &mut Context, steps: &Steps, returns: &mut Returns) -> Evaluation {
    let gates = chain::called_at(cx, Point::FlightGate);
    let (mut evaluation, mut waits) = (Evaluation::default(), vec![]);
    for (cluster, position) in &cx.dirty.in_flight(cx.state) {
        let is_enforced = cx.state.hooks.stage_of(cluster) == HookStage::Idle
            && cx.stored.clusters.is_in_flight(cluster)
            && !cx.state.is_suspended(cluster);
        let mut is_at_work = false;
        if is_enforced && !may_go_on(cx, cluster, &gates) {
            evaluation.undecided.insert(cluster.clone());
        } else if is_enforced {
            is_at_work = advance(cx, steps, cluster, *position, returns, &mut evaluation, &mut waits);
        }
        if !is_at_work || !gates.is_empty() {
            cx.dirty.revisit(cluster);
        }
    }
    cx.waits.extend(Wait::for_policies(waits));
    // The clusters that have ended are forgotten once they outnumber the others.
    if cx.timers.steps.0.len() > 2 * cx.state.clusters.in_flight().len() {
        cx.timers.steps.0.retain(|cluster, _| cx.state.clusters.is_in_flight(cluster));
    }
    evaluation
}

/// Returns whether the cluster is simply at work on a step, so that only a change on the hub can move it.
fn advance(
    cx: &mut Context,
    steps: &Steps,
    cluster: &Name,
    mut position: Position,
    returns: &mut Returns,
    evaluation: &mut Evaluation,
    waits: &mut Vec<((Key, PolicyWait), Name)>,
) -> bool {
    let at_step = walk(cx, steps, cluster, &mut position);
    let stop = at_step.or_else(|| check_again(cx, steps, cluster, &mut position, returns));
    cx.state.clusters.apply(cluster, Transition::Advance(position));
    let Some((index, status)) = stop else {
        cx.state.hooks.enter(Some(cluster.clone()), HookStage::Applying);
        return false;
    };
    let Some(policy) = steps.policy(index) else { return at_step.is_some() && status == StepStatus::Unfinished };
    if matches!(status, StepStatus::Owed(Compliance::Proven | Compliance::ProvenFrom(_))) {
        evaluation.undecided.insert(cluster.clone());
    }
    if matches!(status, StepStatus::Owed(compliance) if compliance.is_owed()) {
        cx.state.owe(index, cluster);
    }
    let wait = match status {
        StepStatus::Owed(compliance) if index == position.step && steps.is_rolled_out(index) => {
            let reached_at = reached_at(cx, cluster, index);
            proof::wait_at(cx, policy, cluster, compliance, reached_at)
        }
        StepStatus::Owed(compliance) => {
            evaluation.unmet.insert(cluster.clone(), policy.key.name.clone());
            proof::wait_for(compliance)
        }
        StepStatus::Exempt => Some(PolicyWait::NotListed),
        StepStatus::Met | StepStatus::Unfinished => None,
    };
    waits.extend(wait.map(|wait| ((policy.key.clone(), wait), cluster.clone())));
    // An overridden policy can be superseded by time alone, when an answer to a later one is confirmed.
    wait.is_none()
        && !steps.overrides_on(cluster).iter().any(|it| it.earlier == index)
        && matches!(at_step, Some((_, StepStatus::Owed(Compliance::NonCompliant))))
}

/// Whether the flight gates let a cluster move on to later policies. A refusal fails it.
fn may_go_on(cx: &mut Context, cluster: &Name, gates: &Callees) -> bool {
    let decision = gates::latest(cx, gates, Point::FlightGate, &Some(cluster.clone()));
    if let GateDecision::Refused(message) = &decision {
        results::fail(cx, cluster, Outcome::Failed, message);
    }
    matches!(decision, GateDecision::Open(_))
}

/// When this process first saw a cluster at the step that it is at.
fn reached_at(cx: &mut Context, cluster: &Name, step: usize) -> Time {
    cx.timers.steps.observe(cluster.clone(), step, cx.now)
}

/// Returns the step at which the cluster stops, and how it stands with that; `None` if it gets past them all.
fn walk(cx: &mut Context, steps: &Steps, cluster: &Name, position: &mut Position) -> Option<(usize, StepStatus)> {
    while steps.is_rolled_out(position.step) {
        let index = position.step;
        let status = status_in_turn(cx, steps, index, cluster, position.since);
        if status == StepStatus::Met && !steps.all[index].soak().is_zero() {
            position.soaking_since = position.soaking_since.or_else(|| soaking_unseen_since(cx, steps, cluster, index));
        }
        match status {
            StepStatus::Met
                if !catalogs::is_resolved(cx, cluster, index)
                    || !has_soaked(cx, &mut position.soaking_since, steps.all[index].soak()) =>
            {
                return Some((index, StepStatus::Met));
            }
            StepStatus::Met | StepStatus::Exempt => (position.step, position.soaking_since) = (index + 1, None),
            status => {
                position.soaking_since = None;
                return Some((index, status));
            }
        }
    }
    None
}

/// Since when a cluster has met the step that it is stored at, if that began while no controller ran.
fn soaking_unseen_since(cx: &Context, steps: &Steps, cluster: &Name, index: usize) -> Option<Time> {
    let stored = cx.stored.clusters.position(cluster).filter(|stored| stored.step == index)?;
    downtime::unchanged_since(cx, cluster, steps.policy(index)?.key, stored.since)
}

/// How a cluster stands with a step, but for the policy's templates at the places `overridden`.
fn status(cx: &mut Context, steps: &Steps, index: usize, cluster: &Name, overridden: &[usize]) -> StepStatus {
    match &steps.all[index] {
        Step::Policy(policy, _) => match proof::prove(cx, *policy, cluster, overridden) {
            Compliance::Proven => StepStatus::Met,
            Compliance::Unbound if cx.state.never_owed(index, cluster) => StepStatus::Exempt,
            compliance => StepStatus::Owed(compliance),
        },
        Step::Work(name) if works::is_complete(cx, cluster, name) => StepStatus::Met,
        Step::Work(_) | Step::Broken => StepStatus::Unfinished,
    }
}

/// The same for the step whose turn it is. A policy that follows one that the cluster owed must answer anew.
fn status_in_turn(cx: &mut Context, steps: &Steps, index: usize, cluster: &Name, started_at: Time) -> StepStatus {
    let superseded = steps.superseded_templates(cluster, index);
    let status = status(cx, steps, index, cluster, &superseded);
    let is_judged = |policy: &Policy| status == StepStatus::Met && policy.has_reports && superseded.is_empty();
    let has_run = |earlier| {
        let child = steps.policy(earlier).and_then(|policy| policy.child(cluster));
        child.is_some_and(|child| child.enforced) || !cx.state.never_owed(earlier, cluster)
    };
    let child = steps.policy(index).filter(is_judged).and_then(|policy| policy.child(cluster));
    let Some(child) = child.filter(|_| (0..index).any(has_run)) else { return status };
    let (reached_at, last_entry) = (reached_at(cx, cluster, index), steps.last_entry_before(index, cluster));
    match proof::has_answered_enforcement(cx, cluster, child, Arrival { started_at, reached_at, last_entry }) {
        true => status,
        false => StepStatus::Owed(Compliance::Proven),
    }
}

/// Finds a step that a cluster has got past and no longer meets, and takes the cluster back to it if it may go.
fn check_again(
    cx: &mut Context,
    steps: &Steps,
    cluster: &Name,
    position: &mut Position,
    returns: &mut Returns,
) -> Option<(usize, StepStatus)> {
    let (index, status) = first_unmet(cx, steps, cluster, steps.rolled_out)?;
    if cx.state.has_works() {
        position.step = index;
    }
    let may_go_back = steps.is_rolled_out(index)
        && !matches!(status, StepStatus::Exempt | StepStatus::Owed(Compliance::ProvenFrom(_)))
        // An overridden policy is never enforced again.
        && !steps.overrides_on(cluster).iter().any(|it| (index..steps.rolled_out).contains(&it.earlier));
    if may_go_back && position.step != index {
        // Its time at the earlier step begins anew.
        reached_at(cx, cluster, position.step);
        let returns = returns.entry(cluster.clone()).or_default();
        if *returns < MOST_RETURNS {
            (*returns, position.step) = (*returns + 1, index);
        }
    }
    Some((index, status))
}

/// Begins a soak unless it has begun, and returns whether it is over.
pub fn has_soaked(cx: &mut Context, since: &mut Option<Time>, soak: TimeDelta) -> bool {
    // The start is rounded up to the second, so that no soak is cut short.
    let next_second = stamp(cx.now + TimeDelta::seconds(1) - TimeDelta::nanoseconds(1));
    soak.is_zero() || cx.poll(Timer::Soak(*since.get_or_insert(next_second), soak))
}

/// The first thing that a cluster must meet to be complete, and does not. Of its works only the last is kept, and of
/// the policies before the step `passed`, only what no later one overrides. One that no policy binds any more has shown
/// nothing.
pub fn first_unmet(cx: &mut Context, steps: &Steps, cluster: &Name, passed: usize) -> Option<(usize, StepStatus)> {
    let (first, mut has_met_any) = (cx.state.templates.len().saturating_sub(1), false);
    for index in first..steps.all.len() {
        let is_passed = index < passed || !steps.is_rolled_out(index);
        let overridden = if is_passed { steps.overridden_templates(cluster, index) } else { vec![] };
        match status(cx, steps, index, cluster, &overridden) {
            StepStatus::Met => has_met_any = true,
            StepStatus::Exempt => {}
            status => return Some((index, status)),
        }
    }
    (!has_met_any && !steps.all.is_empty()).then_some((first, StepStatus::Exempt))
}

/// Completes the clusters that are past every step, their actions and the completion gates.
pub fn complete_applied(cx: &mut Context, steps: &Steps, returns: &mut Returns) {
    actions::skip_if_unused(cx, HookStage::Applying);
    let gates = chain::called_at(cx, Point::CompletionGate);
    let applied = cx.state.hooks.iter().filter(|(_, progress)| progress.stage == HookStage::Applied);
    for cluster in applied.flat_map(|(subject, _)| subject.clone()).collect_vec() {
        let Some(mut position) = cx.state.clusters.position(&cluster) else { continue };
        // An action or a gate may hold a cluster for hours, so what it lets through must still be compliant.
        if check_again(cx, steps, &cluster, &mut position, returns).is_some() {
            cx.state.clusters.apply(&cluster, Transition::Advance(position));
            cx.state.hooks.enter(Some(cluster), HookStage::Idle);
            continue;
        }
        match gates::check(cx, &gates, Point::CompletionGate, &Some(cluster.clone())) {
            GateDecision::Open(_) => results::complete(cx, &cluster),
            GateDecision::Refused(message) => results::fail(cx, &cluster, Outcome::Failed, message),
            GateDecision::Pending | GateDecision::Closed => {}
        }
    }
}
