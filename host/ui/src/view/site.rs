//! One site, in the rollout that the address names or else in its latest.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Key, Name, cgu::Cgu, steering::Verb};
use tranche_core::{
    operator::{self, Contents, HistoryEntry, Summary, is_open},
    rollout::SiteStatus,
};

use super::{cells, context::Context, offers, query::Query};

pub fn view(context: &Context, query: &Query) -> Result<Value, String> {
    let (name, all) = (&query.site, context.rollouts());
    let rollouts = all.iter().map(|(cgu, summary)| (*cgu, summary)).collect_vec();
    let history = operator::history(name, &rollouts, &context.hub.campaigns.values().cloned().collect_vec());
    let cluster = context.hub.fleet.get(name);
    if cluster.is_none() && history.is_empty() {
        return Err(format!("There is no ManagedCluster {name}, and no rollout that has it."));
    }
    let key = |entry: &HistoryEntry| Key::new(entry.namespace.clone(), entry.rollout.clone());
    let keys = if query.name.is_empty() { history.iter().rev().map(key).collect() } else { vec![query.key()] };
    let turn = keys.into_iter().find_map(|key| {
        let (cgu, summary) = rollouts.iter().find(|(_, summary)| summary.key() == key)?;
        turn(context, cgu, summary, name)
    });
    if turn.is_none() && !query.name.is_empty() {
        return Err(format!("There is no rollout {} that has {name}.", query.key()));
    }
    let entries = history.iter().rev().map(|entry| {
        let mut data = json!(entry);
        data["state"] = json!(operator::words(entry.result));
        data["details"] = json!(operator::details(entry.cause.as_ref(), None, entry.pre_caching));
        data["isKept"] = json!(context.hub.cgus.contains_key(&key(entry)));
        data
    });
    Ok(json!({
        "kind": "site",
        "name": name,
        "version": cluster.and_then(|it| it.version.as_ref()),
        "available": cluster.and_then(|it| it.availability()),
        "labels": cluster.map(|it| &it.labels),
        "turn": turn,
        "history": entries.collect_vec(),
    }))
}

fn turn(context: &Context, cgu: &Cgu, summary: &Summary, name: &Name) -> Option<Value> {
    let (site, state) = cells::states(summary).find(|(site, _)| site.name == *name)?;
    let explanation = summary.explain_site(name, &context.evidence(summary, Some(name)), context.program).ok()?;
    let steps =
        summary.policies.iter().map(|policy| policy.name.clone()).chain(Contents::of(cgu).templates).collect_vec();
    let passed = match site.status {
        SiteStatus::Complete | SiteStatus::AlreadyCompliant => steps.len(),
        _ => steps.iter().position(|step| Some(step) == site.step.as_ref()).unwrap_or(0),
    };
    let mut offers = if is_open(site) { offers::for_rollout(context, cgu, summary) } else { vec![] };
    offers.retain(|offer| offer.verb == Verb::Skip);
    Some(json!({
        "namespace": summary.namespace,
        "name": summary.name,
        "site": cells::row(site, state),
        "steps": steps,
        "passed": passed,
        "causes": explanation.causes,
        "offers": offers,
    }))
}
