//! Tells what a write to the hub means, for the record.

use std::collections::{BTreeSet, HashMap};

use tranche_api::{
    Key, Kind, Labels, Meta, Name,
    cgu::{ClusterGroupUpgradeStatus as Status, ClusterResult},
    condition::{self, Condition},
    object::Body,
    plugin::{Finding, PluginStatus},
};
use tranche_core::hook::{Change, Field};

use super::{What, server::Write};

/// What happened in a write, which was the engine's or someone else's.
pub fn describe(write: &Write, by_engine: bool) -> Vec<What> {
    let Write { kind, key, old, new, .. } = write;
    match (kind, old, new) {
        (Kind::ClusterGroupUpgrade | Kind::ImageBasedGroupUpgrade | Kind::ManagedCluster, _, None) => {
            vec![What::Gone { kind: *kind, key: key.clone() }]
        }
        (Kind::ManagedCluster, Some(old), Some(new)) => metadata(&old.meta, &new.meta, by_engine),
        (Kind::ManagedClusterAction, None, Some(action))
            if action.json["spec"]["kube"]["resource"] == "installplan" =>
        {
            vec![What::Approved { cluster: key.namespace.clone(), plan: key.name.clone() }]
        }
        (Kind::ClusterGroupUpgrade, None, Some(_)) if by_engine => vec![What::Made { kind: *kind, key: key.clone() }],
        (Kind::Event, _, Some(event)) => {
            let regarding = |field| event.json["regarding"][field].as_str().unwrap_or_default();
            vec![What::Event { cgu: Key::new(regarding("namespace"), regarding("name")), event: event.json.clone() }]
        }
        (_, old, Some(new)) => match (old.as_ref().map(|old| &old.object.body), &new.object.body) {
            (Some(Body::Cgu(old)), Body::Cgu(new)) => status(key, &old.status, &new.status),
            (None, Body::Cgu(new)) => status(key, &Status::default(), &new.status),
            (Some(Body::Plugin(old)), Body::Plugin(new)) => plugin_status(&key.name, &old.status, &new.status),
            _ => vec![],
        },
        _ => vec![],
    }
}

fn metadata(old: &Meta, new: &Meta, by_action: bool) -> Vec<What> {
    let labels = changes(Field::Label, &old.labels, &new.labels);
    let all = labels.chain(changes(Field::Annotation, &old.annotations, &new.annotations));
    all.map(|change| What::Metadata { cluster: new.name.clone(), change, by_action }).collect()
}

fn changes<'a>(field: Field, old: &'a Labels, new: &'a Labels) -> impl Iterator<Item = Change> + 'a {
    let keys: BTreeSet<_> = old.keys().chain(new.keys()).filter(|key| old.get(*key) != new.get(*key)).collect();
    keys.into_iter().map(move |key| Change { field, key: key.clone(), value: new.get(key).cloned() })
}

fn status(cgu: &Key, old: &Status, new: &Status) -> Vec<What> {
    let results = new_results(old, new).map(|result| What::Result { cgu: cgu.clone(), result: result.clone() });
    let conditions = new.conditions.iter().filter(|condition| is_news(condition, &old.conditions));
    let conditions = conditions.map(|condition| What::Condition { cgu: cgu.clone(), condition: condition.clone() });
    let warnings = gained(&old.tranche.warnings, &new.tranche.warnings);
    let waiting = gained(&old.tranche.waiting, &new.tranche.waiting);
    results
        .chain(conditions)
        .chain(warnings.map(|text| What::Warning { cgu: cgu.clone(), text }))
        .chain(new_batch(cgu, old, new))
        .chain(waiting.map(|text| What::Waiting { cgu: cgu.clone(), text }))
        .collect()
}

fn plugin_status(plugin: &Name, old: &PluginStatus, new: &PluginStatus) -> Vec<What> {
    let conditions = new.conditions.iter().filter(|condition| is_news(condition, &old.conditions));
    let conditions = conditions.map(|it| What::PluginCondition { plugin: plugin.clone(), condition: it.clone() });
    let subject = |it: &Finding| (it.kind.clone(), it.namespace.clone(), it.name.clone(), it.reason.clone());
    let lost = old.findings.iter().filter(|old| new.findings.iter().all(|new| subject(new) != subject(old)));
    let found = new.findings.iter().filter(|new| !old.findings.contains(new));
    let findings = lost.map(|finding| (finding, false)).chain(found.map(|finding| (finding, true)));
    let findings = findings.map(|(it, holds)| What::Finding { plugin: plugin.clone(), finding: it.clone(), holds });
    conditions.chain(findings).collect()
}

fn new_results<'a>(old: &'a Status, new: &'a Status) -> impl Iterator<Item = &'a ClusterResult> {
    // Results are nearly always appended, which leaves next to nothing to look up.
    let same = old.clusters.iter().zip(&new.clusters).take_while(|(old, new)| old == new).count();
    let known: HashMap<_, _> = old.clusters[same..].iter().map(|result| (&result.name, result)).collect();
    new.clusters[same..].iter().filter(move |result| known.get(&result.name) != Some(result))
}

fn is_news(new: &Condition, before: &[Condition]) -> bool {
    let old = condition::find(before, &new.type_);
    old.is_none_or(|old| (old.status, &old.reason, &old.message) != (new.status, &new.reason, &new.message))
}

fn new_batch(cgu: &Key, old: &Status, new: &Status) -> Option<What> {
    let current = |status: &Status| usize::try_from(status.status.as_ref()?.current_batch).ok();
    let number = current(new).filter(|number| Some(*number) != current(old))?;
    let clusters = new.remediation_plan.get(number.checked_sub(1)?)?.clone();
    Some(What::Batch { cgu: cgu.clone(), number, of: new.remediation_plan.len(), clusters })
}

fn gained<'a>(old: &'a [String], new: &'a [String]) -> impl Iterator<Item = String> + 'a {
    new.iter().filter(|text| !old.contains(text)).cloned()
}
