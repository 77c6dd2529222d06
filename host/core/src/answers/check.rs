//! Holds what a call returned against the plugin's grants, its limits and the contract.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;
use tranche_api::{Name, labels};

use super::{CallResult, Query, QueryInput, QueryResult, Reply, monitor};
use crate::{
    grants::{self, Act, Denial},
    hook::{
        ActionReply, Answer, Change, Failure, GateReply, GateVerdict, Notice, Point, Reported, Returned, Selection,
        WantedObject,
    },
    objects,
    plugin::CallConfig,
};

/// The most conditions that one plugin may put on a rollout.
const MAX_CONDITIONS: usize = 8;
/// The most claims that one gate may put on a cluster, and the longest key.
const MAX_CLAIMS: (usize, usize) = (4, 128);
/// The most labels that one gate may have recorded.
const MAX_RECORDED: usize = 32;
/// The most Events from one call, beside one for each subject.
const MAX_NOTICES: usize = 16;

/// Splits a call's answer by query, and refuses what the configuration does not allow.
pub fn check_call(config: &CallConfig, queries: &[(Query, QueryInput)], returned: Returned) -> CallResult {
    let Returned { answer, effects, objects, hold, record_labels, mut notices, withheld, .. } = returned;
    let each = answer.and_then(|answer| {
        check_notices(config, &notices, queries.len())?;
        let may_hold = queries.iter().all(|(query, _)| query.point.is_gate() && query.point != Point::RolloutGate);
        valid_if(hold.is_none() || may_hold, || "only a gate of a rollout that has started can hold it".into())?;
        record_labels.iter().try_for_each(|keys| check_recorded(queries, keys))?;
        let mut each = split(config, queries, answer, effects)?;
        add_objects(config, queries, objects, &mut each)?;
        Ok(each)
    });
    let (hold, record_labels) = if each.is_ok() { (hold, record_labels) } else { (None, None) };
    notices.retain(|_| each.is_ok());
    let failure = match &each {
        Ok(each) => each.iter().map(|one| one.reply.as_ref().err()).min_by_key(Option::is_some).flatten(),
        Err(failure) => Some(failure),
    };
    let call = CallResult { failure: failure.cloned(), each, hold, record_labels, notices };
    let is_owed = queries.iter().any(|(_, input)| input.is_owed());
    if config.monitor && !is_owed { monitor::neutralize(queries, call, withheld) } else { call }
}

fn split(
    config: &CallConfig,
    queries: &[(Query, QueryInput)],
    answer: Answer,
    effects: Vec<(Name, Change)>,
) -> Result<Vec<QueryResult>, Failure> {
    let mut changes: HashMap<&Name, Vec<Change>> =
        queries.iter().filter_map(|(query, _)| Some((query.cluster.as_ref()?, vec![]))).collect();
    for (cluster, change) in effects {
        let own = changes.get_mut(&cluster).filter(|_| matches!(answer, Answer::Action(_)));
        own.ok_or(Denial::OtherCluster(cluster))?.push(change);
    }
    let reply = match (answer, queries) {
        (Answer::Action(replies), _) if replies.len() == queries.len() => {
            let own = queries.iter().map(|(query, _)| query.cluster.as_ref().and_then(|name| changes.remove(name)));
            return Ok(replies
                .into_iter()
                .zip(own)
                .map(|(r, own)| action(config, r, own.unwrap_or_default()))
                .collect());
        }
        (Answer::Gate(replies), _) if replies.len() == queries.len() => {
            return Ok(replies
                .into_iter()
                .zip(queries)
                .map(|(reply, (query, _))| gate(config, query.point, reply))
                .collect());
        }
        (Answer::Validate(problems), [_]) => Reply::Validate(problems),
        (Answer::Select(selection), [(_, QueryInput::Candidates(candidates))]) => {
            selection.iter().try_for_each(|selection| check_selection(config, candidates, selection))?;
            Reply::Select(selection)
        }
        (Answer::Report(conditions), [_]) => {
            check_report(config, &conditions)?;
            Reply::Report(conditions)
        }
        _ => return Err(Failure::Invalid("it does not fit the question".into())),
    };
    Ok(vec![Ok(reply).into()])
}

/// An object outside the grant fails only its own subject, and none of that subject's objects is made.
fn add_objects(
    config: &CallConfig,
    queries: &[(Query, QueryInput)],
    objects: Vec<WantedObject>,
    each: &mut [QueryResult],
) -> Result<(), Failure> {
    for (cluster, own) in objects.into_iter().into_group_map_by(|object| object.id.cluster.clone()) {
        let is_subject = |query: &Query| query.cluster.as_deref().unwrap_or_default() == cluster;
        let Some(index) = queries.iter().position(|(query, _)| query.point.is_action() && is_subject(query)) else {
            return Err(Failure::Invalid("only an action can ask for objects, and only for its own subjects".into()));
        };
        let checked = own.iter().try_for_each(|WantedObject { id, .. }| {
            valid_if(!id.on_spoke || !cluster.is_empty(), || "an object on a spoke must be for a cluster".into())?;
            Ok(grants::check(&config.grants, Act::Apply(id))?)
        });
        let checked = checked.and_then(|()| match own.iter().map(|object| &object.id).duplicates().next() {
            Some(id) => Err(Failure::Invalid(format!("it asked for {} twice", objects::describe(id)))),
            None => Ok(()),
        });
        match checked {
            Ok(()) if each[index].reply.is_ok() => each[index].objects = own,
            Ok(()) => {}
            Err(failure) => (each[index].reply, each[index].changes) = (Err(failure), vec![]),
        }
    }
    Ok(())
}

fn action(config: &CallConfig, ActionReply { verdict, state }: ActionReply, changes: Vec<Change>) -> QueryResult {
    if let Err(failure) = check_state(config, &state) {
        return Err(failure).into();
    }
    match changes.iter().try_for_each(|change| grants::check(&config.grants, Act::Change(change))) {
        Ok(()) => QueryResult { changes, state, ..Ok(Reply::Action(verdict)).into() },
        // What it did outside the hub has happened all the same, so its closing action still needs the state.
        Err(denial) => QueryResult { state, ..Err(denial.into()).into() },
    }
}

fn gate(config: &CallConfig, point: Point, GateReply { verdict, state }: GateReply) -> QueryResult {
    let claims = if let GateVerdict::Allow(claims) = &verdict { claims.as_slice() } else { &[] };
    let (count, length) = MAX_CLAIMS;
    let checked = check_state(config, &state)
        .and(valid_if(claims.is_empty() || point == Point::ClusterGate, || "only cluster-gate takes claims".into()))
        .and(valid_if(claims.len() <= count && claims.iter().all(|claim| claim.key.len() <= length), || {
            format!("a cluster may have {count} claims, with keys of up to {length} bytes")
        }));
    match checked {
        Ok(()) => QueryResult { state, ..Ok(Reply::Gate(verdict)).into() },
        Err(failure) => Err(failure).into(),
    }
}

fn check_recorded(queries: &[(Query, QueryInput)], keys: &[Name]) -> Result<(), Failure> {
    let is_cluster_gate = queries.iter().all(|(query, _)| query.point == Point::ClusterGate);
    valid_if(is_cluster_gate, || "only cluster-gate can have labels recorded".into())?;
    valid_if(keys.len() <= MAX_RECORDED, || format!("at most {MAX_RECORDED} labels can be recorded"))?;
    let checked = keys.iter().try_for_each(|key| labels::check_key(key));
    checked.map_err(|error| Failure::Invalid(format!("a label to record: {error}")))
}

fn valid_if(holds: bool, fault: impl FnOnce() -> String) -> Result<(), Failure> {
    if holds { Ok(()) } else { Err(Failure::Invalid(fault())) }
}

fn check_state(config: &CallConfig, state: &Option<String>) -> Result<(), Failure> {
    let (size, limit) = (state.as_ref().map_or(0, String::len), config.limits.state_bytes as usize);
    valid_if(size <= limit, || format!("its state of {size} bytes is past spec.limits.stateBytes, {limit}"))
}

fn check_selection(config: &CallConfig, candidates: &[Name], selection: &Selection) -> Result<(), Denial> {
    let candidates: HashSet<_> = candidates.iter().collect();
    let added = selection.clusters.iter().find(|name| !candidates.contains(name));
    added.map_or(Ok(()), |name| grants::check(&config.grants, Act::AddCluster(name)))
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
fn check_report(config: &CallConfig, conditions: &[Reported]) -> Result<(), Failure> {
    if !conditions.is_empty() {
        grants::check(&config.grants, Act::Report)?;
    }
    let count = conditions.len();
    valid_if(count <= MAX_CONDITIONS, || format!("it reported {count} conditions, and {MAX_CONDITIONS} is the most"))?;
    conditions.iter().flat_map(|condition| [&condition.type_, &condition.reason]).try_for_each(|word| check_word(word))
}

pub(crate) fn check_notices(config: &CallConfig, notices: &[Notice], subjects: usize) -> Result<(), Failure> {
    if !notices.is_empty() {
        grants::check(&config.grants, Act::Notify)?;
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
