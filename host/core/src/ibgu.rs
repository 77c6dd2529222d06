//! Reconciles one ImageBasedGroupUpgrade.
//!
//! Each step of the plan becomes a rollout, which finds its clusters by the labels that the steps before have left.
//! So the order of writes is: the clusters' labels, then the status, then the next rollout. That makes the status a
//! record of what has been labelled, and a finished IBGU never touches a label that a later one has set or removed.

mod history;
mod labels;
mod rollouts;
mod selection;
mod steps;
mod templates;

use std::collections::BTreeSet;

use serde_json::json;
use tranche_api::{
    Kind,
    condition::{self, Condition, MAX_MESSAGE, Truth},
    ibgu::{Action, ClusterActions, Ibgu, ImageBasedGroupUpgradeStatus as Status, PlanRecord},
};

pub use labels::selectors;
pub(crate) use selection::no_cluster;
pub(crate) use steps::step_rollouts;
pub use steps::template_key;

use self::steps::{ObservedStep, PROGRESSING, StepState, WAITING, action_result};
use crate::{
    generator::{GeneratorInput, GeneratorOutput, ObjectEvent, ObjectWrite},
    hub::{Address, Topic},
    text::{clip, some_of, stamp},
};

/// Decides for one ImageBasedGroupUpgrade.
pub fn reconcile(input: GeneratorInput, ibgu: &Ibgu) -> GeneratorOutput {
    let mut output = GeneratorOutput::default();
    let owner = steps::owner(ibgu);
    if ibgu.metadata.deletion_timestamp.is_some() {
        return output;
    }
    if let Some(fault) = ibgu.fault(None) {
        output.event = Some(owner.event(true, "IbguInvalid", format!("Nothing is done: {fault}")));
        return output;
    }
    let steps = steps::observe(input.hub, ibgu);
    output.topics.extend(steps.iter().map(|step| Topic::Cgu(step.key.clone())));
    let clusters = history::clusters(&owner.key, &steps, &ibgu.status.clusters);
    let mut status = Status { observed_generation: ibgu.metadata.generation, ..ibgu.status.clone() };

    output.writes = labels::patches(input.hub, &steps, &ibgu.status.clusters, &clusters);
    if !output.writes.is_empty() {
        let Some(why) = input.refusal(output.addresses()) else { return output };
        let index = steps.iter().position(|step| !step.is_recorded).unwrap_or(0);
        set_progressing(
            &mut status,
            input,
            Truth::True,
            "InProgress",
            format!("{WAITING}{index} to be completed: {why}"),
        );
        output.event = Some(owner.event(true, "IbguWaiting", format!("Cannot go on: {why}")));
        output.writes.extend(save(ibgu, &status, None));
        return output;
    }

    let current = steps.iter().position(|step| !step.state.has_ended());
    let begun = steps.iter().rposition(|step| step.state != StepState::NotStarted).map_or(0, |last| last + 1);
    let outcomes = steps[..begun].iter().map(|step| step.state.name().into());
    status.tranche = PlanRecord { steps: outcomes.collect(), verdict: Default::default() };
    status.clusters = clusters;
    let mut verdict = None;
    match current {
        Some(index) => {
            let held = steps[..index]
                .last()
                .filter(|_| steps[index].cgu.is_none())
                .and_then(|step| step.cancellation(input.hub, &mut output));
            let held = held.or_else(|| rollouts::faults(ibgu).filter(|_| begun == 0));
            let blocker = held.or_else(|| steps[index].ensure_rollout(input, ibgu, &mut output));
            let mut message = format!("{WAITING}{index} to be completed");
            if let Some(blocker) = blocker {
                message = format!("{message}: {blocker}");
                output.event = Some(owner.event(true, "IbguWaiting", message.clone()));
            }
            set_progressing(&mut status, input, Truth::True, "InProgress", message);
        }
        None => {
            set_progressing(&mut status, input, Truth::False, "Completed", "All plan steps are completed".into());
            verdict = Some(set_verdict(ibgu, &steps, &mut status)).filter(|_| status.tranche != ibgu.status.tranche);
        }
    }
    if let Some(write) = save(ibgu, &status, verdict) {
        output.writes = vec![write];
    }
    output
}

/// The write of a status, if that differs from the stored one.
fn save(ibgu: &Ibgu, status: &Status, event: Option<ObjectEvent>) -> Option<(Address, ObjectWrite)> {
    (*status != ibgu.status).then(|| {
        let (version, event) = (ibgu.metadata.resource_version.clone(), event.map(Box::new));
        let write = ObjectWrite::Status { version, old: json!(ibgu.status), new: json!(status), event };
        ((Kind::ImageBasedGroupUpgrade, ibgu.metadata.key()), write)
    })
}

fn set_progressing(status: &mut Status, input: GeneratorInput, holds: Truth, reason: &str, message: String) {
    let same = condition::find(&status.conditions, PROGRESSING).filter(|old| old.status == holds);
    let last_transition_time = same.map_or(stamp(input.now), |old| old.last_transition_time);
    status.conditions.retain(|condition| condition.type_ != PROGRESSING);
    status.conditions.push(Condition {
        type_: PROGRESSING.into(),
        status: holds,
        reason: reason.into(),
        message: clip(message, MAX_MESSAGE),
        last_transition_time,
        observed_generation: None,
    });
}

/// TALM's condition says only that the plan is over, and its suite allows no second one.
fn set_verdict(ibgu: &Ibgu, steps: &[ObservedStep], status: &mut Status) -> ObjectEvent {
    let failed = status.clusters.iter().filter(|cluster| !cluster.failed_actions.is_empty());
    let failed: Vec<_> = failed.map(|cluster| &cluster.name).collect();
    // A label that someone else sets or removes between two steps takes a cluster out of the plan.
    let due = || steps.iter().flat_map(|step| &step.plan.actions).filter(|action| **action != Action::AbortOnFailure);
    let has_stopped_short = |cluster: &&ClusterActions| {
        let has_done = |action: &&Action| action_result(Some(cluster), **action).is_some();
        !due().skip_while(|action| !has_done(action)).all(|action| has_done(&action))
    };
    let mut short: Vec<_> = status.clusters.iter().filter(has_stopped_short).map(|cluster| &cluster.name).collect();
    let mut named: BTreeSet<_> = ibgu.spec.clusters.iter().flatten().collect();
    // So does an edit of `clusters`, which is no failure unless it leaves none that has shown anything.
    if ibgu.spec.clusters.is_some() && short.len() < status.clusters.len() {
        short.retain(|name| named.contains(name));
    }
    status.clusters.iter().for_each(|cluster| _ = named.remove(&cluster.name));
    let missed: Vec<_> = named.into_iter().take_while(|_| due().next().is_some()).collect();
    let (verdict, reason, note) = match steps.iter().find(|step| step.state == StepState::Failed) {
        _ if !failed.is_empty() => ("Failed", "IbguFailed", format!("an action failed on {}", some_of(&failed))),
        Some(step) => ("Failed", "IbguFailed", format!("ClusterGroupUpgrade {} did not succeed", step.key.name)),
        None if !short.is_empty() => {
            ("Failed", "IbguFailed", format!("later steps did not select {}", some_of(&short)))
        }
        None if status.clusters.is_empty() => ("NoClusters", "IbguNoClusters", "no step selected a cluster".into()),
        None if !missed.is_empty() => ("Failed", "IbguFailed", format!("no step selected {}", some_of(&missed))),
        None => ("Succeeded", "IbguSucceeded", "every action completed".into()),
    };
    status.tranche.verdict = verdict.into();
    steps::owner(ibgu).event(verdict != "Succeeded", reason, format!("The plan has ended: {note}"))
}
