//! Turns what a guest returned into the host's types, and refuses what breaks the contract.

use std::collections::HashSet;

use tranche_api::{Name, Time, condition::Truth, labels};
use tranche_core::hook::{ActionReply, ActionVerdict, Answer, Failure, Problem, Question, Reported, Selection};

use crate::{
    bindings::{action, report, select, validate},
    host::Host,
};

/// The most bytes of a guest's text that reach a status or a log.
const MAX_TEXT: usize = 2048;
const MAX_CONDITIONS: usize = 8;
/// The end of the year 9999, which is the last that RFC 3339 can write.
const LAST_MILLI: i64 = 253_402_300_799_999;

/// What a hook returned.
pub enum Raw {
    Validate(Result<Vec<validate::Problem>, String>),
    Select(Result<select::Selection, String>),
    Action(Result<Vec<action::Reply>, String>),
    Report(Result<Vec<report::Condition>, String>),
}

/// Checks an answer, and counts it against what the call's effects have left of the output limit.
pub fn accept(raw: Raw, host: &mut Host) -> Result<Answer, Failure> {
    match raw {
        Raw::Validate(Ok(problems)) => each(problems, host, problem).map(Answer::Validate),
        Raw::Select(Ok(chosen)) => Ok(Answer::Select(Ok(selection(chosen, host)?))),
        Raw::Select(Err(why)) => Ok(Answer::Select(Err(text(why, host)?))),
        Raw::Action(Ok(given)) => replies(given, host).map(Answer::Action),
        Raw::Report(Ok(given)) => conditions(given, host).map(Answer::Report),
        Raw::Validate(Err(why)) | Raw::Action(Err(why)) | Raw::Report(Err(why)) => Err(Failure::Error(printable(&why))),
    }
}

fn problem(given: validate::Problem, host: &mut Host) -> Result<Problem, Failure> {
    Ok(Problem { field: text(given.field, host)?, message: text(given.message, host)? })
}

fn selection(given: select::Selection, host: &mut Host) -> Result<Selection, Failure> {
    let clusters = each(given.clusters, host, name)?;
    if let Some(twice) = repeated(clusters.iter()) {
        return Err(invalid(format!("cluster {twice:?} is selected twice")));
    }
    let dropped =
        each(given.dropped, host, |dropped, host| Ok((name(dropped.name, host)?, text(dropped.reason, host)?)))?;
    Ok(Selection { clusters, dropped })
}

fn replies(given: Vec<action::Reply>, host: &mut Host) -> Result<Vec<ActionReply>, Failure> {
    match &host.call.question {
        Question::Action(_, subjects) if subjects.len() != given.len() => {
            Err(invalid(format!("{} replies for {} subjects", given.len(), subjects.len())))
        }
        _ => each(given, host, reply),
    }
}

fn reply(action::Reply { verdict, state }: action::Reply, host: &mut Host) -> Result<ActionReply, Failure> {
    let (kept, limit) = (state.as_deref().unwrap_or_default(), host.call.limits.state_bytes);
    if kept.len() > limit as usize {
        return Err(invalid(format!(
            "a state of {} bytes is past spec.limits.stateBytes, which is {limit}",
            kept.len()
        )));
    }
    host.budget.spend_output(kept)?;
    let verdict = match verdict {
        action::Verdict::Done => ActionVerdict::Done,
        action::Verdict::Failed(why) => ActionVerdict::Failed(text(why, host)?),
        action::Verdict::Again(pending) => ActionVerdict::Again(time(pending.at)?, text(pending.reason, host)?),
    };
    Ok(ActionReply { verdict, state })
}

fn conditions(given: Vec<report::Condition>, host: &mut Host) -> Result<Vec<Reported>, Failure> {
    if given.len() > MAX_CONDITIONS {
        return Err(invalid(format!("{} conditions are past the limit of {MAX_CONDITIONS}", given.len())));
    }
    if let Some(twice) = repeated(given.iter().map(|condition| &condition.type_)) {
        return Err(invalid(format!("the condition {twice:?} is reported twice")));
    }
    each(given, host, |given, host| {
        Ok(Reported {
            type_: camel_case("type", given.type_)?,
            status: given.status.map_or(Truth::Unknown, Truth::from),
            reason: camel_case("reason", given.reason)?,
            message: text(given.message, host)?,
        })
    })
}

/// A word that Kubernetes takes both as a condition's reason and as the last part of its type.
fn camel_case(what: &str, word: String) -> Result<Name, Failure> {
    let plain = word.starts_with(|c: char| c.is_ascii_alphabetic()) && word.chars().all(|c| c.is_ascii_alphanumeric());
    if plain && word.len() <= labels::MAX_VALUE {
        return Ok(word.into());
    }
    Err(invalid(format!(
        "a condition's {what} must be CamelCase of up to {} characters, not {word:?}",
        labels::MAX_VALUE
    )))
}

pub fn time(millis: u64) -> Result<Time, Failure> {
    let time = i64::try_from(millis).ok().filter(|millis| *millis <= LAST_MILLI).and_then(Time::from_timestamp_millis);
    time.ok_or_else(|| invalid(format!("the time {millis} is past the year 9999: give milliseconds since 1970")))
}

fn name(given: String, host: &mut Host) -> Result<Name, Failure> {
    host.budget.spend_output(&given)?;
    Ok(given.into())
}

fn text(given: String, host: &mut Host) -> Result<String, Failure> {
    host.budget.spend_output(&given)?;
    Ok(printable(&given))
}

fn each<A, B>(
    items: Vec<A>,
    host: &mut Host,
    convert: impl Fn(A, &mut Host) -> Result<B, Failure>,
) -> Result<Vec<B>, Failure> {
    items.into_iter().map(|item| convert(item, host)).collect()
}

fn repeated<T: Copy + Eq + std::hash::Hash>(mut items: impl Iterator<Item = T>) -> Option<T> {
    let mut seen = HashSet::new();
    items.find(|item| !seen.insert(*item))
}

fn invalid(why: String) -> Failure {
    Failure::Invalid(printable(&why))
}

/// A guest's text as one line of bounded length, which can neither forge a log line nor steer a terminal.
pub fn printable(text: &str) -> String {
    let (kept, rest) = text.split_at(text.floor_char_boundary(MAX_TEXT));
    kept.replace(char::is_control, " ") + if rest.is_empty() { "" } else { "..." }
}

/// An error and its causes, which may quote a component.
pub fn describe_error(error: &wasmtime::Error) -> String {
    printable(&format!("{error:#}"))
}
