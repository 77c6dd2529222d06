//! Completes the timed-out clusters that finish by themselves, since withdrawal does not stop an upgrade.
//!
//! Nothing is enforced there any more, so nothing has their later policies evaluated anew. Those get the time to object.

use chrono::TimeDelta;
use tranche_api::{Name, Time, policy::Answer};

use super::{
    advance::{self, StepStatus},
    catalogs, proof,
};
use crate::{
    compliance::Compliance,
    hook::{Point, Read},
    hub::Topic,
    rollout::{
        context::Context,
        plugins::{
            chain,
            gates::{self, GateDecision},
        },
        results,
        state::cluster::{ClusterState, Transition},
        steps::{Step, Steps},
    },
};

/// Whether a cluster that has timed out may yet complete. That takes a policy that goes on reporting.
pub fn is_possible(cx: &Context, cluster: &Name) -> bool {
    !cx.state.has_works() && cx.hub.fleet.get(cluster).is_some()
}

pub fn run(cx: &mut Context, steps: &Steps) {
    let gates = chain::called_at(cx, Point::CompletionGate);
    let timed_out = || cx.state.clusters.timed_out().map(|(name, _)| name.clone()).collect();
    for cluster in &cx.dirty.only().cloned().unwrap_or_else(timed_out) {
        let ClusterState::TimedOut(_, mut since) = *cx.state.clusters.get(cluster) else { continue };
        let soak = required_soak(cx, steps, cluster);
        let has_soaked = soak.is_some_and(|soak| advance::has_soaked(cx, &mut since, soak));
        cx.state.clusters.apply(cluster, Transition::Soak(soak.and(since)));
        if has_soaked {
            match gates::check(cx, &gates, Point::CompletionGate, &Some(cluster.clone())) {
                GateDecision::Open(_) => results::complete(cx, cluster),
                GateDecision::Refused(message) => cx.state.clusters.apply(cluster, Transition::RefuseRecovery(message)),
                GateDecision::Pending | GateDecision::Closed => {}
            }
        }
    }
}

/// How long a timed-out cluster must stay as it is to complete; `None` if it does not meet its policies.
fn required_soak(cx: &mut Context, steps: &Steps, cluster: &Name) -> Option<TimeDelta> {
    let stopped_at = cx.state.stopped_at(cluster);
    let unmet = is_possible(cx, cluster).then(|| advance::first_unmet(cx, steps, cluster, stopped_at))?;
    if !matches!(unmet, Some((_, StepStatus::Owed(Compliance::NonCompliant)))) {
        cx.dirty.revisit(cluster);
    }
    let is_met = unmet.is_none()
        // Its first close must be over before its second begins.
        && !cx.state.hooks.contains_key(&Some(cluster.clone()))
        && (stopped_at..cx.state.policies.len()).all(|index| catalogs::is_resolved(cx, cluster, index))
        && has_reported_since_its_start(cx, steps, cluster, stopped_at);
    let lag = is_met.then(|| lag_from(cx, steps, cluster, stopped_at))??;
    Some(steps.all.iter().skip(stopped_at).map(Step::soak).fold(lag, TimeDelta::max))
}

/// A cluster may have timed out at a policy that read Compliant all along, since it never answered enforcement.
fn has_reported_since_its_start(cx: &Context, steps: &Steps, cluster: &Name, stopped_at: usize) -> bool {
    let started_at = cx.state.clusters.record(cluster).and_then(|record| record.ran).map_or(Time::MIN_UTC, |it| it.0);
    let mut prompted = steps.templates(stopped_at, cluster).filter(|it| proof::is_prompted(it));
    stopped_at == 0
        || prompted.all(|template| match template.action_answer {
            Some(Answer::At(time)) => time >= started_at,
            answer => answer.is_some(),
        })
}

/// How long the policies from the one that a cluster timed out at may take to show that an earlier one undid them;
/// `None` if they never would.
fn lag_from(cx: &mut Context, steps: &Steps, cluster: &Name, stopped_at: usize) -> Option<TimeDelta> {
    let silent = steps.templates(stopped_at, cluster).filter(|it| stopped_at > 0 && !proof::is_prompted(it));
    let silent = silent.filter(|it| !proof::is_newer(it, steps.last_entry_before(stopped_at, cluster)));
    let met_at = steps.last_entry_before(stopped_at + 1, cluster);
    let later = (stopped_at + 1..cx.state.policies.len()).flat_map(|index| steps.templates(index, cluster));
    let mut older = later.filter(|template| !proof::is_newer(template, met_at)).chain(silent);
    let lag = older.try_fold(TimeDelta::zero(), |longest, template| Some(longest.max(proof::lag(template)?)))?;
    if lag.is_zero() {
        return Some(lag);
    }
    cx.watch(Topic::Read(Read::Cluster(cluster.clone())));
    cx.hub.is_available(cluster).then_some(lag)
}
