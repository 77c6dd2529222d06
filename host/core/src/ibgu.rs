//! One step of one ImageBasedGroupUpgrade.
//!
//! Each step of the plan becomes a rollout, which finds its clusters by the labels that the steps before have left.
//! So the order of writes is: the clusters' labels, then the status, then the next rollout. That makes the status a
//! record of what has been labelled, and a finished IBGU never touches a label that a later one has set or removed.

mod history;
mod marks;
mod rollouts;
mod templates;

use serde_json::json;
use tranche_api::{
    Kind,
    condition::{self, Condition, MAX_MESSAGE, Truth},
    ibgu::{Action, ClusterActions, Ibgu, ImageBasedGroupUpgradeStatus as Status, PlanRecord},
};

pub use marks::selectors;
pub use rollouts::template_key;

use self::rollouts::{Outcome, Step};
use crate::{
    hub::{Address, Topic},
    text::{clip, some_of, stamp},
    upkeep::{Notice, Situation, Subject, Wants, Write},
};

const PROGRESSING: &str = "Progressing";
/// What the condition's message begins with while a step runs. Its number follows.
const WAITING: &str = "Waiting for plan step ";

/// Decides for one ImageBasedGroupUpgrade.
pub fn step(at: Situation, ibgu: &Ibgu) -> Wants {
    let mut wants = Wants::default();
    let subject = subject(ibgu);
    if ibgu.metadata.deletion_timestamp.is_some() {
        return wants;
    }
    if let Some(fault) = ibgu.fault(None) {
        wants.notice = Some(subject.notice(true, "IbguInvalid", format!("Nothing is done: {fault}")));
        return wants;
    }
    let steps = rollouts::survey(at.hub, ibgu);
    wants.topics.extend(steps.iter().map(|step| Topic::Cgu(step.key.clone())));
    let clusters = history::clusters(&subject.key, &steps, &ibgu.status.clusters);
    let mut status = Status { observed_generation: ibgu.metadata.generation, ..ibgu.status.clone() };

    wants.writes = marks::patches(at.hub, &steps, &ibgu.status.clusters, &clusters);
    if !wants.writes.is_empty() {
        let Some(why) = at.refusal(wants.addresses()) else { return wants };
        let index = steps.iter().position(|step| !step.is_booked).unwrap_or(0);
        show(&mut status, at, Truth::True, "InProgress", format!("{WAITING}{index} to be completed: {why}"));
        wants.notice = Some(subject.notice(true, "IbguWaiting", format!("Cannot go on: {why}")));
        wants.writes.extend(save(ibgu, &status, None));
        return wants;
    }

    let current = steps.iter().position(|step| !step.outcome.has_ended());
    let begun = steps.iter().rposition(|step| step.outcome != Outcome::NotBegun).map_or(0, |last| last + 1);
    let outcomes = steps[..begun].iter().map(|step| step.outcome.name().into());
    status.tranche = PlanRecord { steps: outcomes.collect(), verdict: Default::default() };
    status.clusters = clusters;
    let mut verdict = None;
    match current {
        Some(index) => {
            let held = steps[..index].last().filter(|_| steps[index].cgu.is_none()).and_then(Step::cancellation);
            let trouble = held.or_else(|| steps[index].see_to(at, ibgu, &mut wants));
            let mut message = format!("{WAITING}{index} to be completed");
            if let Some(trouble) = trouble {
                message = format!("{message}: {trouble}");
                wants.notice = Some(subject.notice(true, "IbguWaiting", message.clone()));
            }
            show(&mut status, at, Truth::True, "InProgress", message);
        }
        None => {
            show(&mut status, at, Truth::False, "Completed", "All plan steps are completed".into());
            verdict = Some(judge(&subject, &steps, &mut status)).filter(|_| status.tranche != ibgu.status.tranche);
        }
    }
    if let Some(write) = save(ibgu, &status, verdict) {
        wants.writes = vec![write];
    }
    wants
}

/// The write of a status, if that differs from the stored one.
fn save(ibgu: &Ibgu, status: &Status, notice: Option<Notice>) -> Option<(Address, Write)> {
    (*status != ibgu.status).then(|| {
        let (version, notice) = (ibgu.metadata.resource_version.clone(), notice.map(Box::new));
        let write = Write::Status { version, old: json!(ibgu.status), new: json!(status), notice };
        ((Kind::ImageBasedGroupUpgrade, ibgu.metadata.key()), write)
    })
}

fn subject(ibgu: &Ibgu) -> Subject {
    Subject { kind: Kind::ImageBasedGroupUpgrade, key: ibgu.metadata.key(), uid: ibgu.metadata.uid.clone() }
}

fn show(status: &mut Status, at: Situation, holds: Truth, reason: &str, message: String) {
    let same = condition::find(&status.conditions, PROGRESSING).filter(|old| old.status == holds);
    let last_transition_time = same.map_or(stamp(at.now), |old| old.last_transition_time);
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
fn judge(subject: &Subject, steps: &[Step], status: &mut Status) -> Notice {
    let failed = status.clusters.iter().filter(|cluster| !cluster.failed_actions.is_empty());
    let failed: Vec<_> = failed.map(|cluster| &cluster.name).collect();
    // A label that someone else sets or removes between two steps takes a cluster out of the plan.
    let has_stopped_short = |cluster: &&ClusterActions| {
        let due = steps.iter().flat_map(|step| &step.plan.actions).filter(|action| **action != Action::AbortOnFailure);
        let has_done = |action: &&Action| marks::standing(Some(cluster), **action).is_some();
        !due.skip_while(|action| !has_done(action)).all(|action| has_done(&action))
    };
    let short: Vec<_> = status.clusters.iter().filter(has_stopped_short).map(|cluster| &cluster.name).collect();
    let (verdict, reason, note) = match steps.iter().find(|step| step.outcome == Outcome::Failed) {
        _ if !failed.is_empty() => ("Failed", "IbguFailed", format!("an action failed on {}", some_of(&failed))),
        Some(step) => ("Failed", "IbguFailed", format!("ClusterGroupUpgrade {} did not succeed", step.key.name)),
        None if !short.is_empty() => {
            ("Failed", "IbguFailed", format!("later steps did not select {}", some_of(&short)))
        }
        None if status.clusters.is_empty() => ("NoClusters", "IbguNoClusters", "no step selected a cluster".into()),
        None => ("Succeeded", "IbguSucceeded", "every action completed".into()),
    };
    status.tranche.verdict = verdict.into();
    subject.notice(verdict != "Succeeded", reason, format!("The plan has ended: {note}"))
}
