//! Tells what a write to the hub means, for the record.

use std::collections::{BTreeSet, HashMap, HashSet};

use tranche_api::{
    Key, Kind, Labels, Meta, Name,
    cgu::{ClusterGroupUpgradeStatus as Status, ClusterResult},
    condition::{self, Condition},
    object::Body,
    plugin::{Finding, PluginStatus},
};
use tranche_core::{
    hook::{Change, Field},
    rollout::{SUCCEEDED, SiteStatus},
};

use super::{TraceEvent, campaigns, jobs::Order, server::Write, versions};

/// For each rollout, where in `status.clusters` the results other than `complete` are.
pub type Incomplete = HashMap<Key, Vec<usize>>;

/// What happened in a write, which was the engine's or someone else's.
pub fn describe(write: &Write, by_engine: bool, incomplete: &mut Incomplete) -> Vec<TraceEvent> {
    let Write { kind, key, old, new, .. } = write;
    if *kind == Kind::ClusterGroupUpgrade && new.is_none() {
        incomplete.remove(key);
    }
    match (kind, old, new) {
        (Kind::ClusterGroupUpgrade | Kind::ImageBasedGroupUpgrade | Kind::Campaign | Kind::ManagedCluster, _, None) => {
            vec![TraceEvent::Gone { kind: *kind, key: key.clone() }]
        }
        (Kind::ManagedCluster, Some(old), Some(new)) if versions::is_copy_of_claim(old, new) => vec![],
        (Kind::ManagedCluster, Some(old), Some(new)) => metadata(&old.meta, &new.meta, by_engine),
        (Kind::ManagedClusterAction, None, Some(action))
            if Order::of(action).is_some_and(|order| order.kube.resource == "installplan") =>
        {
            vec![TraceEvent::Approved { cluster: key.namespace.clone(), plan: key.name.clone() }]
        }
        (Kind::ClusterGroupUpgrade | Kind::ImageBasedGroupUpgrade, None, Some(_)) if by_engine => {
            vec![TraceEvent::Made { kind: *kind, key: key.clone() }]
        }
        (Kind::Event, _, Some(event)) => {
            let event = event.to_json();
            let regarding = |field| event["regarding"][field].as_str().unwrap_or_default();
            vec![TraceEvent::Event { cgu: Key::new(regarding("namespace"), regarding("name")), event }]
        }
        (_, old, Some(new)) => match (old.as_ref().map(|old| &old.object.body), &new.object.body) {
            (Some(Body::Cgu(old)), Body::Cgu(new)) => status(key, &old.status, &new.status, by_engine, incomplete),
            (None, Body::Cgu(new)) => status(key, &Status::default(), &new.status, false, incomplete),
            (Some(Body::Campaign(old)), Body::Campaign(new)) => campaigns::describe(key, &old.status, &new.status),
            (None, Body::Campaign(new)) => campaigns::describe(key, &Default::default(), &new.status),
            (Some(Body::Plugin(old)), Body::Plugin(new)) => plugin_status(&key.name, &old.status, &new.status),
            _ => vec![],
        },
        _ => vec![],
    }
}

fn metadata(old: &Meta, new: &Meta, by_action: bool) -> Vec<TraceEvent> {
    let labels = changes(Field::Label, &old.labels, &new.labels);
    let all = labels.chain(changes(Field::Annotation, &old.annotations, &new.annotations));
    all.map(|change| TraceEvent::Metadata { cluster: new.name.clone(), change, by_action }).collect()
}

fn changes<'a>(field: Field, old: &'a Labels, new: &'a Labels) -> impl Iterator<Item = Change> + 'a {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
    keys.into_iter().map(move |key| Change { field, key: key.clone(), value: new.get(key).cloned() })
}

fn status(cgu: &Key, old: &Status, new: &Status, by_engine: bool, incomplete: &mut Incomplete) -> Vec<TraceEvent> {
    let incomplete = incomplete.entry(cgu.clone()).or_default();
    let results = if by_engine && is_appended(old, new) {
        let changed = incomplete.iter().copied().filter(|index| old.clusters[*index] != new.clusters[*index]);
        let results: Vec<_> =
            changed.chain(old.clusters.len()..new.clusters.len()).map(|it| &*new.clusters[it]).collect();
        debug_assert_eq!(results, new_results(old, new));
        incomplete.extend(incomplete_from(old.clusters.len(), new));
        results
    } else {
        *incomplete = incomplete_from(0, new).collect();
        new_results(old, new)
    };
    let results = results.into_iter().map(|result| TraceEvent::Result { cgu: cgu.clone(), result: result.clone() });
    let conditions = new.conditions.iter().filter(|condition| is_changed(condition, &old.conditions));
    let conditions =
        conditions.map(|condition| TraceEvent::Condition { cgu: cgu.clone(), condition: condition.clone() });
    let warnings = gained(&old.tranche.warnings, &new.tranche.warnings);
    let waiting = gained(&old.tranche.waiting, &new.tranche.waiting);
    results
        .chain(holds(cgu, old, new))
        .chain(conditions)
        .chain(warnings.map(|text| TraceEvent::Warning { cgu: cgu.clone(), text }))
        .chain(new_batch(cgu, old, new))
        .chain(waiting.map(|text| TraceEvent::Waiting { cgu: cgu.clone(), text }))
        .collect()
}

fn plugin_status(plugin: &Name, old: &PluginStatus, new: &PluginStatus) -> Vec<TraceEvent> {
    let conditions = new.conditions.iter().filter(|condition| is_changed(condition, &old.conditions));
    let conditions = conditions.map(|it| TraceEvent::PluginCondition { plugin: plugin.clone(), condition: it.clone() });
    let subject = |it: &Finding| (it.kind.clone(), it.namespace.clone(), it.name.clone(), it.reason.clone());
    let lost = old.findings.iter().filter(|old| new.findings.iter().all(|new| subject(new) != subject(old)));
    let found = new.findings.iter().filter(|new| !old.findings.contains(new));
    let findings = lost.map(|finding| (finding, false)).chain(found.map(|finding| (finding, true)));
    let findings =
        findings.map(|(it, holds)| TraceEvent::Finding { plugin: plugin.clone(), finding: it.clone(), holds });
    conditions.chain(findings).collect()
}

/// Whether the engine's write has left every `complete` result as it was, so that those need not be read. It takes one
/// back only when a closing action fails or a cluster gets another turn, and moves them only for a retry.
fn is_appended(old: &Status, new: &Status) -> bool {
    let summary = |status: &Status| {
        let last = old.clusters.len().checked_sub(1).and_then(|index| status.clusters.get(index));
        let failed = status.tranche.counts.get(SiteStatus::Failed.name()).copied();
        let attempt = status.tranche.attempts.last().map(|attempt| attempt.number);
        let turns: u64 = status.tranche.earlier_turns.values().copied().map(u64::from).sum();
        (last.map(|result| result.name.clone()), failed, status.tranche.retry, attempt, turns)
    };
    summary(old) == summary(new)
}

fn incomplete_from(start: usize, status: &Status) -> impl Iterator<Item = usize> {
    (start..status.clusters.len()).filter(|index| status.clusters[*index].state != "complete")
}

fn new_results<'a>(old: &Status, new: &'a Status) -> Vec<&'a ClusterResult> {
    let same = old.clusters.iter().zip(new.clusters.iter()).take_while(|(old, new)| old == new).count();
    let known: HashMap<_, _> = old.clusters.iter().skip(same).map(|result| (&result.name, result)).collect();
    new.clusters.iter().skip(same).filter(|result| known.get(&result.name) != Some(result)).map(|it| &**it).collect()
}

pub fn is_changed(new: &Condition, before: &[Condition]) -> bool {
    let old = condition::find(before, &new.type_);
    old.is_none_or(|old| (old.status, &old.reason, &old.message) != (new.status, &new.reason, &new.message))
}

/// A hold that the rollout's ending removes was not lifted.
fn holds(cgu: &Key, old: &Status, new: &Status) -> Option<TraceEvent> {
    let [before, now] = [old, new].map(|status| status.tranche.hold.as_ref().map(|hold| &hold.reason));
    let has_ended = condition::find(&new.conditions, SUCCEEDED).is_some();
    let reason = now.or(before).filter(|_| before != now && !has_ended)?.clone();
    Some(TraceEvent::Hold { cgu: cgu.clone(), reason, holds: now.is_some() })
}

fn new_batch(cgu: &Key, old: &Status, new: &Status) -> Option<TraceEvent> {
    let ((number, clusters), before) = (open_batch(new)?, open_batch(old));
    // Its number alone does not tell: a canary that joins the plan raises that, and a batch whose clusters are all
    // frozen is filled with others.
    let is_new = before.is_none_or(|(_, before)| before.first() != clusters.first() && !overlap(before, clusters));
    let is_empty_and_same = clusters.is_empty() && before.is_some_and(|(before, _)| before == number);
    let of = new.remediation_plan.len();
    (is_new && !is_empty_and_same).then(|| TraceEvent::Batch {
        cgu: cgu.clone(),
        number,
        of,
        clusters: clusters.to_vec(),
    })
}

fn open_batch(status: &Status) -> Option<(usize, &[Name])> {
    let number = usize::try_from(status.status.as_ref()?.current_batch).ok()?;
    Some((number, status.remediation_plan.get(number.checked_sub(1)?)?))
}

fn overlap(first: &[Name], second: &[Name]) -> bool {
    let first: HashSet<&Name> = first.iter().collect();
    second.iter().any(|name| first.contains(name))
}

fn gained<'a>(old: &'a [String], new: &'a [String]) -> impl Iterator<Item = String> + 'a {
    new.iter().filter(|text| !old.contains(text)).cloned()
}
