//! Tells plugins how far a rollout has come, and shows the conditions that they report.

use tranche_api::{Name, condition::Truth};

use super::chain;
use crate::{
    answers::{QueryInput, Reply},
    hook::{Point, Reported},
    plugin::Unavailable,
    rollout::context::Context,
};

/// Returns whether the conditions speak of the rollout as it is now.
pub fn update(cx: &mut Context) -> bool {
    // A plugin's condition must never be the last one.
    if cx.state.conditions.own().next().is_none() {
        return true;
    }
    let input = QueryInput::Progress(cx.input.progress.clone());
    let (mut reports, mut is_current) = (vec![], true);
    for (plugin, unavailable) in chain::called_at(cx, Point::Report) {
        let before = cx.state.conditions.reported_by(&plugin);
        let conditions = match unavailable {
            Some(Unavailable::Loading) => {
                is_current = false;
                before
            }
            Some(cause) => unknown(before, "PluginUnavailable", format!("Plugin {plugin} {cause}")),
            None => {
                let answer = chain::query_rollout(cx, &plugin, Point::Report, input.clone());
                is_current &= answer.is_some_and(|answer| answer.given == input);
                match answer.map(|answer| &answer.reply) {
                    Some(Ok(Reply::Report(conditions))) => conditions.clone(),
                    Some(Err(failure)) => {
                        unknown(or_placeholder(before), "PluginFailed", format!("Plugin {plugin} {failure}"))
                    }
                    _ => before,
                }
            }
        };
        reports.extend(conditions.into_iter().map(|condition| (plugin.clone(), condition)));
    }
    cx.state.conditions.set_reported(reports, cx.now);
    is_current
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
fn or_placeholder(mut before: Vec<Reported>) -> Vec<Reported> {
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
