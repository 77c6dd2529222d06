//! One rollout.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{campaign::campaign_of, cgu::Cgu};
use tranche_core::operator::{self, Group, Summary, is_setback};

use super::{cells, context::Context, offers, progress, query::Query};

/// How many causes of failure are told apart.
const MOST_CAUSES: usize = 10;

/// A rollout as a list shows it.
pub fn card(cgu: &Cgu, summary: &Summary) -> Value {
    json!({
        "namespace": summary.namespace,
        "name": summary.name,
        "phase": summary.words(),
        "message": summary.message,
        "counts": cells::counts(summary),
        "startedAt": summary.started_at,
        "endedAt": summary.ended_at,
        "deadline": summary.deadline,
        "estimatedEnd": summary.estimated_end,
        "campaign": campaign_of(&cgu.metadata).map(|key| key.name),
    })
}

pub fn view(context: &Context, query: &Query) -> Result<Value, String> {
    let key = query.key();
    let missing = || format!("There is no rollout {key}. It has been deleted, or has yet to be made.");
    let cgu = context.hub.cgus.get(&key).ok_or_else(missing)?;
    let summary = context.summary(cgu);
    let explanation = summary.explain(&context.evidence(&summary, None), context.program);
    let groups = &explanation.diagnosis.groups;
    let is_failed = |group: &&Group| is_setback(group.likeness.result) || cells::is_broken(group);
    let failures = groups.iter().filter(is_failed).collect_vec();
    let like = groups.iter().find(|group| group.sites.contains(&query.like)).map_or(&[][..], |group| &group.sites);
    let mut view = json!({
        "kind": "rollout",
        "card": card(cgu, &summary),
        "batch": summary.batch,
        "batches": summary.batches,
        "obstacles": summary.obstacles(context.program),
        "warnings": summary.warnings,
        "explanation": explanation.causes,
        "failures": failures.iter().take(MOST_CAUSES).map(|group| failure(group)).collect_vec(),
        "otherFailures": failures.iter().skip(MOST_CAUSES).map(|group| group.sites.len()).sum::<usize>(),
        "shared": explanation.diagnosis.shared.as_ref().map_or(&[][..], |shared| &shared.slices),
        "progress": progress::points(&summary, context.reading.now),
        "steering": summary.steering,
        "offers": offers::for_rollout(context, cgu, &summary),
    });
    view["sites"] = cells::view(&summary, &context.hub.fleet, query, like);
    Ok(view)
}

fn failure(group: &Group) -> Value {
    let Group { likeness, sites, shared } = group;
    let (then, now) =
        if likeness.is_now { (None, Some(&likeness.observation)) } else { (Some(&likeness.observation), None) };
    json!({
        "state": if cells::is_broken(group) { cells::BROKEN } else { operator::words(likeness.result) },
        "step": likeness.step,
        "reason": likeness.reason,
        "details": operator::details(then, now, likeness.pre_caching),
        "count": sites.len(),
        "examples": sites.iter().take(3).collect_vec(),
        "shared": shared.as_ref().map_or(&[][..], |shared| &shared.slices),
    })
}
