//! Tells plugins how far a rollout has come, and shows the conditions that they report.

use tranche_api::{Name, condition::Truth};

use super::{
    Turn,
    state::{Phase, State},
};
use crate::{
    answers::{QueryInput, Reply},
    hook::{Outcome, Point, Progress, Reported},
    plugin::Unavailable,
};

impl Turn<'_> {
    /// Returns whether the conditions speak of the rollout as it is now.
    pub(super) fn report(&mut self) -> bool {
        // A plugin's condition must never be the last one.
        if self.state.own_conditions().next().is_none() {
            return true;
        }
        let given = QueryInput::Progress(self.at.progress.clone());
        let (mut reports, mut is_current) = (vec![], true);
        for (plugin, unavailable) in self.called_at(Point::Report) {
            let before = self.state.reported_by(&plugin);
            let conditions = match unavailable {
                Some(Unavailable::Loading) => {
                    is_current = false;
                    before
                }
                Some(cause) => unknown(before, "PluginUnavailable", format!("Plugin {plugin} {cause}")),
                None => {
                    let answer = self.ask_about_rollout(&plugin, Point::Report, given.clone());
                    is_current &= answer.is_some_and(|answer| answer.given == given);
                    match answer.map(|answer| &answer.reply) {
                        Some(Ok(Reply::Report(conditions))) => conditions.clone(),
                        Some(Err(failure)) => {
                            unknown(or_stand_in(before), "PluginFailed", format!("Plugin {plugin} {failure}"))
                        }
                        _ => before,
                    }
                }
            };
            reports.extend(conditions.into_iter().map(|condition| (plugin.clone(), condition)));
        }
        self.state.show_reports(reports, self.at.now);
        is_current
    }
}

fn unknown(before: Vec<Reported>, reason: &'static str, message: String) -> Vec<Reported> {
    let unknown = |Reported { type_, .. }| Reported {
        type_,
        status: Truth::Unknown,
        reason: reason.into(),
        message: message.clone(),
    };
    before.into_iter().map(unknown).collect()
}

/// A plugin that fails before it has reported anything must still be named.
fn or_stand_in(mut before: Vec<Reported>) -> Vec<Reported> {
    if before.is_empty() {
        before.push(Reported {
            type_: "Reported".into(),
            status: Truth::Unknown,
            reason: Name::default(),
            message: String::new(),
        });
    }
    before
}

/// How far a rollout in this state has come.
pub fn progress(state: &State, disabled: bool) -> Progress {
    let is_running = state.phase() == Phase::Rolling && !state.is_stopped();
    let mut progress = Progress {
        started: state.start.is_some(),
        paused: disabled,
        outcome: state.verdict(),
        planned: state.size() as u32,
        in_flight: state.flight().count() as u32,
        batch: state.batch_index().map_or(0, |index| index as u32 + 1),
        batches: state.plan.len() as u32,
        batch_deadline: state.batch_deadline().filter(|_| is_running),
        deadline: state.deadline().filter(|_| is_running),
        ..Progress::default()
    };
    for (_, ended) in state.results.iter().filter(|(cluster, _)| state.plan.has(cluster)) {
        match ended.outcome {
            Outcome::Complete => progress.complete += 1,
            Outcome::TimedOut => progress.timed_out += 1,
            _ => progress.failed += 1,
        }
    }
    progress
}
