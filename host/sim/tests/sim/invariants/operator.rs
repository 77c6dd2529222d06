//! An operator who answers what rollouts wait for, so that every case comes to an end.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use tranche_api::{Name, Time, cgu::Cgu, condition};
use tranche_core::operator::Command;
use tranche_sim::world::{Step, Stop, World};

use super::{commands::command, status::*};
use crate::support::*;

/// How long an approval takes, and the resume of a hold.
const APPROVES_AFTER: TimeDelta = TimeDelta::minutes(1);
const RESUMES_AFTER: TimeDelta = TimeDelta::minutes(3);

#[derive(Default)]
pub struct Operator {
    /// Whether an approval is written as Git would write it, and not given by the command.
    annotates: bool,
    /// The waits that have been answered: each with its rollout's uid and attempt, and what tells it from others.
    answered: BTreeSet<(Name, u32, String, Option<Time>)>,
}

impl Operator {
    pub fn new(annotates: bool) -> Operator {
        Operator { annotates, ..Operator::default() }
    }

    /// Answers what a step has brought. Once nothing more would happen, a rollout that is still paused or held gets a
    /// resume, and if that is of no use a cancel. The run then goes on.
    pub fn answer(&mut self, world: &mut World, step: Step, is_paused: impl Fn(&Cgu) -> bool) -> Step {
        let is_quiet = step == Step::Stopped(Stop::Quiet);
        if !is_quiet && !matches!(step, Step::Request(_)) {
            return step;
        }
        let mut edits = vec![];
        for (key, cgu) in world.cgus().iter().filter(|(key, cgu)| is_running(cgu) && world.get(CGU, key).is_some()) {
            let mut is_new = |wait: &str, since| {
                self.answered.insert((cgu.metadata.uid.clone(), attempt(cgu), wait.to_owned(), since))
            };
            let hold = cgu.status.tranche.hold.as_ref();
            if let Some((stage, since)) = awaited(cgu).filter(|(stage, since)| is_new(stage, Some(*since))) {
                edits.push((APPROVES_AFTER, approval(key, stage, since, self.annotates)));
            } else if hold.is_some_and(|hold| is_new(&hold.reason, Some(hold.since))) || (is_quiet && is_paused(cgu)) {
                edits.push((RESUMES_AFTER, command(key.clone(), Command::Resume)));
            } else if is_quiet && hold.is_some() && is_new("cancel", None) {
                edits.push((RESUMES_AFTER, command(key.clone(), Command::Cancel)));
                // That is what its message advises. Sites may have completed without a policy that is listed now.
                let retry =
                    hold.filter(|hold| hold.reason == "EditNotApplied").map(|_| Command::Retry { relapsed: true });
                edits.extend(retry.map(|retry| (RESUMES_AFTER * 2, command(key.clone(), retry))));
            }
        }
        let step = if is_quiet && !edits.is_empty() { Step::Other } else { step };
        edits.into_iter().for_each(|(after, edit)| world.schedule(world.now() + after, edit));
        step
    }
}

/// The stage that a rollout says it is waiting at, and since when.
fn awaited(cgu: &Cgu) -> Option<(&str, Time)> {
    let approved = condition::find(&cgu.status.conditions, "approval.tranche.dev/Approved")?;
    let stage = approved.message.strip_prefix("Stage ")?.split_once(" is waiting for approval")?.0;
    Some((stage, approved.last_transition_time))
}

fn approval(key: &Key, stage: &str, since: Time, annotates: bool) -> Edit {
    if !annotates {
        return command(key.clone(), Command::Approve { stage: Some(stage.into()) });
    }
    let annotations = json!({ format!("approval.tranche.dev/{stage}"): format!("board {}", since.to_rfc3339()) });
    Edit::Patch(CGU, key.clone(), json!({ "metadata": { "annotations": annotations } }))
}
