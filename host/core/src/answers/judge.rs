//! Holds what a call returned against the plugin's terms and the contract.

use std::collections::{HashMap, HashSet};

use tranche_api::{Name, labels};

use super::{Query, QueryInput, Reply, monitor};
use crate::{
    grants::{self, Act, Denial},
    hook::{
        ActionReply, Answer, Change, Failure, GateReply, GateVerdict, Notice, Point, Reported, Returned, Selection,
    },
    plugin::CallConfig,
};

/// The most conditions that one plugin may put on a rollout.
const MAX_CONDITIONS: usize = 8;
/// The most claims that one gate may put on a cluster, and the longest key.
const MAX_CLAIMS: (usize, usize) = (4, 128);
/// The most Events from one call, beside one for each subject.
const MAX_NOTICES: usize = 16;

/// What counts of a call.
#[derive(Clone, Debug)]
pub struct Ruling {
    /// The result for each ask, or why the call as a whole does not count.
    pub each: Result<Vec<Judged>, Failure>,
    /// The Events to record.
    pub notices: Vec<Notice>,
    /// Why, if the plugin failed on every ask. Monitor mode does not hide this.
    pub failure: Option<Failure>,
}

/// A call's result for one ask.
#[derive(Clone, Debug)]
pub struct Judged {
    /// The answer, or why it does not count.
    pub reply: Result<Reply, Failure>,
    /// The changes to make to the ask's cluster before the answer counts.
    pub changes: Vec<Change>,
    /// The state to keep.
    pub state: Option<String>,
}

impl From<Result<Reply, Failure>> for Judged {
    fn from(reply: Result<Reply, Failure>) -> Self {
        Judged { reply, changes: vec![], state: None }
    }
}

/// Splits a call's answer by ask, and refuses what the terms do not allow.
pub fn judge(terms: &CallConfig, asks: &[(Query, QueryInput)], returned: Returned) -> Ruling {
    let Returned { answer, effects, mut notices, withheld, .. } = returned;
    let each = answer.and_then(|answer| {
        check_notices(terms, &notices, asks.len())?;
        split(terms, asks, answer, effects)
    });
    notices.retain(|_| each.is_ok());
    let failure = match &each {
        Ok(each) => each.iter().map(|one| one.reply.as_ref().err()).min_by_key(Option::is_some).flatten(),
        Err(failure) => Some(failure),
    };
    let ruling = Ruling { failure: failure.cloned(), each, notices };
    if terms.monitor { monitor::disarm(asks, ruling, withheld) } else { ruling }
}

fn split(
    terms: &CallConfig,
    asks: &[(Query, QueryInput)],
    answer: Answer,
    effects: Vec<(Name, Change)>,
) -> Result<Vec<Judged>, Failure> {
    let mut changes: HashMap<&Name, Vec<Change>> =
        asks.iter().filter_map(|(ask, _)| Some((ask.cluster.as_ref()?, vec![]))).collect();
    for (cluster, change) in effects {
        let own = changes.get_mut(&cluster).filter(|_| matches!(answer, Answer::Action(_)));
        own.ok_or(Denial::OtherCluster(cluster))?.push(change);
    }
    let reply = match (answer, asks) {
        (Answer::Action(replies), _) if replies.len() == asks.len() => {
            let own = asks.iter().map(|(ask, _)| ask.cluster.as_ref().and_then(|name| changes.remove(name)));
            return Ok(replies
                .into_iter()
                .zip(own)
                .map(|(r, own)| action(terms, r, own.unwrap_or_default()))
                .collect());
        }
        (Answer::Gate(replies), _) if replies.len() == asks.len() => {
            return Ok(replies.into_iter().zip(asks).map(|(reply, (ask, _))| gate(terms, ask.point, reply)).collect());
        }
        (Answer::Validate(problems), [_]) => Reply::Validate(problems),
        (Answer::Select(selection), [(_, QueryInput::Candidates(candidates))]) => {
            selection.iter().try_for_each(|selection| check_selection(terms, candidates, selection))?;
            Reply::Select(selection)
        }
        (Answer::Report(conditions), [_]) => {
            check_report(terms, &conditions)?;
            Reply::Report(conditions)
        }
        _ => return Err(Failure::Invalid("it does not fit the question".into())),
    };
    Ok(vec![Ok(reply).into()])
}

fn action(terms: &CallConfig, ActionReply { verdict, state }: ActionReply, changes: Vec<Change>) -> Judged {
    if let Err(failure) = check_state(terms, &state) {
        return Err(failure).into();
    }
    match changes.iter().try_for_each(|change| grants::check(&terms.grants, Act::Change(change))) {
        Ok(()) => Judged { reply: Ok(Reply::Action(verdict)), changes, state },
        // What it did outside the hub has happened all the same, so its closing action still needs the state.
        Err(denial) => Judged { reply: Err(denial.into()), changes: vec![], state },
    }
}

fn gate(terms: &CallConfig, point: Point, GateReply { verdict, state }: GateReply) -> Judged {
    let claims = if let GateVerdict::Allow(claims) = &verdict { claims.as_slice() } else { &[] };
    let (count, length) = MAX_CLAIMS;
    let checked = check_state(terms, &state)
        .and(valid_if(claims.is_empty() || point == Point::ClusterGate, || "only cluster-gate takes claims".into()))
        .and(valid_if(claims.len() <= count && claims.iter().all(|claim| claim.key.len() <= length), || {
            format!("a cluster may have {count} claims, with keys of up to {length} bytes")
        }));
    match checked {
        Ok(()) => Judged { reply: Ok(Reply::Gate(verdict)), changes: vec![], state },
        Err(failure) => Err(failure).into(),
    }
}

fn valid_if(holds: bool, fault: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Invalid(fault())) }
}

fn check_state(terms: &CallConfig, state: &Option<String>) -> Result<(), Failure> {
    let (size, limit) = (state.as_ref().map_or(0, String::len), terms.limits.state_bytes as usize);
    valid_if(size <= limit, || format!("its state of {size} bytes is past spec.limits.stateBytes, {limit}"))
}

fn check_selection(terms: &CallConfig, candidates: &[Name], selection: &Selection) -> Result<(), Denial> {
    let candidates: HashSet<_> = candidates.iter().collect();
    let added = selection.clusters.iter().find(|name| !candidates.contains(name));
    added.map_or(Ok(()), |name| grants::check(&terms.grants, Act::AddCluster(name)))
}

/// Checks a type or a reason.
pub(crate) fn check_word(word: &str) -> Result<(), Failure> {
    let is_word = word.len() <= labels::MAX_VALUE
        && word.starts_with(|c: char| c.is_ascii_alphabetic())
        && word.chars().all(|c| c.is_ascii_alphanumeric());
    valid_if(is_word, || {
        format!("a type or reason must be a CamelCase word, and {:?} is not", crate::text::clip(word.into(), 80))
    })
}

/// A condition that the API server refused would block every write of the status, so none gets that far.
fn check_report(terms: &CallConfig, conditions: &[Reported]) -> Result<(), Failure> {
    if !conditions.is_empty() {
        grants::check(&terms.grants, Act::Report)?;
    }
    let count = conditions.len();
    valid_if(count <= MAX_CONDITIONS, || format!("it reported {count} conditions, and {MAX_CONDITIONS} is the most"))?;
    conditions.iter().flat_map(|condition| [&condition.type_, &condition.reason]).try_for_each(|word| check_word(word))
}

pub(crate) fn check_notices(terms: &CallConfig, notices: &[Notice], subjects: usize) -> Result<(), Failure> {
    if !notices.is_empty() {
        grants::check(&terms.grants, Act::Notify)?;
    }
    let most = MAX_NOTICES + subjects;
    valid_if(notices.len() <= most, || format!("it asked for {} Events, and {most} is the most", notices.len()))?;
    for Notice { reason, cluster, .. } in notices {
        check_word(reason)?;
        valid_if(!reason.starts_with("Cgu"), || "Event reasons that begin with Cgu are the host's".into())?;
        valid_if(cluster.as_deref().is_none_or(labels::is_subdomain), || "an Event's cluster is no legal name".into())?;
    }
    Ok(())
}
