//! Monitor mode: says what a plugin would do, and puts in its place an answer that does nothing.

use itertools::Itertools;

use super::{CallResult, Query, QueryInput, QueryResult, Reply};
use crate::{
    hook::{ActionVerdict, Change, Field, GateVerdict, Notice, Point, Selection},
    objects,
    text::some_of,
};

impl Notice {
    /// The record of something that monitor mode kept a plugin from doing.
    fn would(what: String) -> Notice {
        Notice { warning: false, reason: "PluginMonitored".into(), note: format!("would {what}"), cluster: None }
    }

    /// The records of a call's effects, of the requests that were kept back, and of the Events that it asked for.
    pub(crate) fn monitored(
        effects: impl Iterator<Item = String>,
        withheld: &[String],
        asked: &[Notice],
    ) -> Vec<Notice> {
        let requests = (!withheld.is_empty()).then(|| format!("send {}", some_of(withheld)));
        let events = asked.iter().map(|notice| format!("record the Event {}: {}", notice.reason, notice.note));
        // These need no grant, so one call gets only a few.
        const MOST: usize = 32;
        effects.take(MOST).chain(requests).chain(events.take(MOST)).map(Notice::would).collect()
    }
}

pub(super) fn neutralize(queries: &[(Query, QueryInput)], call: CallResult, withheld: Vec<String>) -> CallResult {
    let each = call.each.unwrap_or_else(|failure| vec![Err(failure).into(); queries.len()]);
    let effects = queries
        .iter()
        .zip(&each)
        .flat_map(|((query, input), result)| effects(input, result).into_iter().map(move |effect| (effect, query)));
    // Clusters that it treats alike share an Event.
    let by_effect = effects.into_group_map().into_iter().sorted().map(|(effect, queries)| {
        let clusters = queries.iter().filter_map(|query| query.cluster.as_ref()).collect_vec();
        let whom = if clusters.is_empty() { String::new() } else { format!(", for {}", some_of(&clusters)) };
        format!("{effect} (at {}{whom})", queries[0].point.name())
    });
    let hold = call.hold.map(|reason| format!("hold the rollout: {reason}"));
    let notices = Notice::monitored(hold.into_iter().chain(by_effect), &withheld, &call.notices);
    let no_op = queries
        .iter()
        .zip(each)
        .map(|((query, input), result)| QueryResult { state: result.state, ..Ok(no_op(query.point, input)).into() });
    CallResult {
        each: Ok(no_op.collect()),
        hold: None,
        record_labels: call.record_labels,
        notices,
        failure: call.failure,
    }
}

fn no_op(point: Point, input: &QueryInput) -> Reply {
    match (point, input) {
        (_, QueryInput::Candidates(all)) => Reply::Select(Ok(Selection { clusters: all.clone(), dropped: vec![] })),
        (Point::Validate, _) => Reply::Validate(vec![]),
        (Point::Report, _) => Reply::Report(vec![]),
        _ if point.is_gate() => Reply::Gate(GateVerdict::Allow(vec![])),
        _ => Reply::Action(ActionVerdict::Done),
    }
}

/// What an answer would have brought about, in words that read on from "would".
fn effects(input: &QueryInput, result: &QueryResult) -> Vec<String> {
    let verdicts = match &result.reply {
        Err(failure) => vec![format!("hold things up, since it {failure}")],
        Ok(Reply::Validate(problems)) => {
            problems.iter().map(|p| format!("refuse {}: {}", p.field, p.message)).collect()
        }
        Ok(Reply::Select(Ok(Selection { clusters, .. }))) if !matches!(input, QueryInput::Candidates(all) if all == clusters) =>
        {
            vec![format!("select {}", if clusters.is_empty() { "no cluster".into() } else { some_of(clusters) })]
        }
        Ok(Reply::Select(Err(why)) | Reply::Gate(GateVerdict::Refuse(why))) => vec![format!("refuse: {why}")],
        Ok(Reply::Action(ActionVerdict::Failed(why))) => vec![format!("fail: {why}")],
        Ok(Reply::Action(ActionVerdict::Again(_, why)) | Reply::Gate(GateVerdict::Wait(why, _))) => {
            vec![format!("wait: {why}")]
        }
        Ok(Reply::Gate(GateVerdict::Allow(claims))) => {
            claims.iter().map(|c| format!("claim 1 of {} places of {}", c.limit, c.key)).collect()
        }
        Ok(Reply::Report(conditions)) => {
            conditions.iter().map(|c| format!("report {}={:?} ({})", c.type_, c.status, c.reason)).collect()
        }
        Ok(Reply::Select(Ok(_)) | Reply::Action(ActionVerdict::Done)) => vec![],
    };
    let changes = result.changes.iter().map(|Change { field, key, value }| {
        let field = if *field == Field::Label { "label" } else { "annotation" };
        value
            .as_ref()
            .map_or_else(|| format!("remove the {field} {key}"), |value| format!("set the {field} {key}={value}"))
    });
    let objects = result.objects.iter().map(|object| format!("apply {}", objects::describe(&object.id)));
    verdicts.into_iter().chain(changes).chain(objects).collect()
}
