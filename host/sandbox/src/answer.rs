//! Turns what a guest returned into the host's types, and refuses what breaks the contract.
//!
//! Grants, the size of a state, and the number and spelling of conditions and claims are the core's to judge.

use std::collections::HashSet;

use tranche_api::{
    Key, Name, Time,
    condition::Truth,
    plugin::{Finding, GroupKind},
};
use tranche_core::hook::{
    ActionReply, ActionVerdict, Answer, Claim, Failure, Fix, GateReply, GateVerdict, Problem, Question, Remedy,
    Reported, Selection,
};

use crate::{
    bindings::{action, gate, inspect, report, select, validate},
    host::Host,
};

/// The most bytes of a guest's text that reach a status or a log.
const MAX_TEXT: usize = 2048;
/// The end of the year 9999, which is the last that RFC 3339 can write.
const LAST_MILLI: i64 = 253_402_300_799_999;

/// What a hook returned.
pub enum Raw {
    Validate(Result<Vec<validate::Problem>, String>),
    Select(Result<select::Selection, String>),
    Gate(Result<Vec<gate::Reply>, String>),
    Action(Result<Vec<action::Reply>, String>),
    Report(Result<Vec<report::Condition>, String>),
    Inspect(Result<inspect::Inspection, String>),
}

/// Checks an answer, and counts it against what the call's effects have left of the output limit.
pub fn accept(raw: Raw, host: &mut Host) -> Result<Answer, Failure> {
    match raw {
        Raw::Validate(Ok(problems)) => each(problems, host, problem).map(Answer::Validate),
        Raw::Select(Ok(chosen)) => Ok(Answer::Select(Ok(selection(chosen, host)?))),
        Raw::Select(Err(why)) => Ok(Answer::Select(Err(text(why, host)?))),
        Raw::Gate(Ok(given)) => replies(given, host, gate_reply).map(Answer::Gate),
        Raw::Action(Ok(given)) => replies(given, host, action_reply).map(Answer::Action),
        Raw::Report(Ok(given)) => conditions(given, host).map(Answer::Report),
        Raw::Inspect(Ok(given)) => {
            Ok(Answer::Inspect(each(given.findings, host, finding)?, each(given.remedies, host, remedy)?))
        }
        Raw::Validate(Err(why))
        | Raw::Gate(Err(why))
        | Raw::Action(Err(why))
        | Raw::Report(Err(why))
        | Raw::Inspect(Err(why)) => Err(Failure::Error(printable(&why))),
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

fn replies<A, B>(
    given: Vec<A>,
    host: &mut Host,
    reply: fn(A, &mut Host) -> Result<B, Failure>,
) -> Result<Vec<B>, Failure> {
    match &host.call.question {
        Question::Gate(_, subjects) | Question::Action(_, subjects) if subjects.len() != given.len() => {
            Err(invalid(format!("{} replies for {} subjects", given.len(), subjects.len())))
        }
        _ => each(given, host, reply),
    }
}

fn gate_reply(gate::Reply { verdict, state }: gate::Reply, host: &mut Host) -> Result<GateReply, Failure> {
    host.budget.spend_output(state.as_deref().unwrap_or_default())?;
    let claim = |gate::Claim { key, limit }, host: &mut Host| {
        let neighbours = host.neighbours.get(&key).cloned();
        Ok(Claim { key: text(key, host)?.into(), limit, neighbours })
    };
    let verdict = match verdict {
        gate::Verdict::Allow(claims) => GateVerdict::Allow(each(claims, host, claim)?),
        gate::Verdict::Wait(hold) => GateVerdict::Wait(text(hold.reason, host)?, hold.until.map(time).transpose()?),
        gate::Verdict::Refuse(why) => GateVerdict::Refuse(text(why, host)?),
    };
    Ok(GateReply { verdict, state })
}

fn action_reply(action::Reply { verdict, state }: action::Reply, host: &mut Host) -> Result<ActionReply, Failure> {
    host.budget.spend_output(state.as_deref().unwrap_or_default())?;
    let verdict = match verdict {
        action::Verdict::Done => ActionVerdict::Done,
        action::Verdict::Failed(why) => ActionVerdict::Failed(text(why, host)?),
        action::Verdict::Again(pending) => ActionVerdict::Again(time(pending.at)?, text(pending.reason, host)?),
    };
    Ok(ActionReply { verdict, state })
}

fn conditions(given: Vec<report::Condition>, host: &mut Host) -> Result<Vec<Reported>, Failure> {
    match repeated(given.iter().map(|condition| &condition.type_)) {
        Some(twice) => Err(invalid(format!("the condition {twice:?} is reported twice"))),
        None => each(given, host, condition),
    }
}

fn condition(given: report::Condition, host: &mut Host) -> Result<Reported, Failure> {
    Ok(Reported {
        type_: text(given.type_, host)?.into(),
        status: given.status.map_or(Truth::Unknown, Truth::from),
        reason: text(given.reason, host)?.into(),
        message: text(given.message, host)?,
    })
}

fn finding(given: inspect::Finding, host: &mut Host) -> Result<Finding, Failure> {
    Ok(Finding {
        kind: group_kind(&text(given.kind, host)?),
        namespace: text(given.namespace, host)?.into(),
        name: text(given.name, host)?.into(),
        reason: text(given.reason, host)?.into(),
        message: text(given.message, host)?,
        since: None,
    })
}

fn remedy(given: inspect::Remedy, host: &mut Host) -> Result<Remedy, Failure> {
    let fix = match given.fix {
        inspect::Fix::Set(inspect::Assignment { field, value }) => {
            host.budget.spend_output(&value)?;
            let value = serde_json::from_str(&value).map_err(|e| invalid(format!("a remedy's value is not JSON: {e}")));
            Fix::Set(text(field, host)?, value?)
        }
        inspect::Fix::RemoveFinalizer(at) => Fix::RemoveFinalizer(text(at.name, host)?.into(), at.index as usize),
    };
    Ok(Remedy {
        kind: group_kind(&text(given.kind, host)?),
        key: Key::new(text(given.namespace, host)?, text(given.name, host)?),
        uid: text(given.uid, host)?.into(),
        resource_version: text(given.resource_version, host)?.into(),
        fix,
        why: text(given.why, host)?,
    })
}

/// Reads `Kind` or `Kind.group`. A denial may quote it.
pub fn group_kind(text: &str) -> GroupKind {
    let text = printable(text);
    let (kind, group) = text.split_once('.').unwrap_or((&text, ""));
    GroupKind { group: group.into(), kind: kind.into() }
}

pub fn time(millis: u64) -> Result<Time, Failure> {
    let time = i64::try_from(millis).ok().filter(|millis| *millis <= LAST_MILLI).and_then(Time::from_timestamp_millis);
    time.ok_or_else(|| invalid(format!("the time {millis} is past the year 9999: give milliseconds since 1970")))
}

fn name(given: String, host: &mut Host) -> Result<Name, Failure> {
    text(given, host).map(Name::from)
}

pub fn text(given: String, host: &mut Host) -> Result<String, Failure> {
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

pub fn invalid(why: String) -> Failure {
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
