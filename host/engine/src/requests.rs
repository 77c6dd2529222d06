//! The bodies of the requests that the engine sends.

use chrono::SecondsFormat;
use serde::Serialize;
use serde_json::{Map, Value, json};
use tranche_api::{
    FastHash, Key, Kind, Meta,
    cgu::{Cgu, DEFAULT_TIMEOUT, FINALIZER},
    cluster::Cluster,
    labels,
    owned::Content,
};
use tranche_core::{
    hook::{Change, Field},
    rollout::{self, Put, Write},
};

use crate::{Request, Verb, outbox::Posted};

/// The patch that turns one status into another; `None` if they are the same.
pub(crate) fn status<T: Serialize>(read: &Meta, old: &T, new: &T) -> Option<Verb> {
    Some(Verb::PatchStatus(status_patch(read, difference(&json!(old), json!(new))?)))
}

pub(crate) fn status_patch(read: &Meta, change: Value) -> Value {
    let mut patch = json!({ "metadata": { "resourceVersion": read.resource_version } });
    patch["status"] = change;
    patch
}

/// The JSON merge patch (RFC 7386) from `old` to `new`; `None` if they are the same.
pub(crate) fn difference(old: &Value, new: Value) -> Option<Value> {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            let removed = old.keys().filter(|key| !new.contains_key(*key));
            let mut patch: Map<String, Value> = removed.map(|key| (key.clone(), Value::Null)).collect();
            patch.extend(new.into_iter().filter_map(|(key, new)| {
                let change = difference(old.get(&key).unwrap_or(&Value::Null), new)?;
                Some((key, change))
            }));
            (!patch.is_empty()).then_some(Value::Object(patch))
        }
        (old, new) => (*old != new).then_some(new),
    }
}

pub(crate) fn write(cgu: &Cgu, write: &Write) -> Verb {
    let others = cgu.metadata.finalizers.iter().map(|name| name.as_str()).filter(|name| *name != FINALIZER);
    let finalizers =
        |all: Vec<&str>| json!({ "metadata": { "resourceVersion": cgu.metadata.resource_version, "finalizers": all } });
    match write {
        Write::AddFinalizer => {
            let mut patch = finalizers(others.chain([FINALIZER]).collect());
            // Go clients send 0 for "not given", and TALM turns that into the default when it first sees a CGU.
            if cgu.unreadable.is_none()
                && cgu.spec.remediation_strategy.timeout == 0
                && cgu.status.conditions.is_empty()
            {
                patch["spec"] = json!({ "remediationStrategy": { "timeout": DEFAULT_TIMEOUT } });
            }
            Verb::Patch(patch)
        }
        Write::RemoveFinalizer => Verb::Patch(finalizers(others.collect())),
        Write::Put(wanted) => put(&cgu.metadata, wanted),
        Write::Patch(_, _, patch) => Verb::Patch(patch.clone()),
        Write::Delete(_, _, uid) => Verb::Delete(uid.clone()),
    }
}

fn put(cgu: &Meta, put: &Put) -> Verb {
    let Put { key, policy, content, replaces, .. } = put;
    let (kind, owner) = (content.kind(), rollout::owner(cgu));
    let mut marks = json!({ labels::OWNER: owner.name, labels::OWNER_NAMESPACE: owner.namespace });
    if kind.selects_clusters() || kind == Kind::PlacementBinding {
        marks["app"] = json!("openshift-cluster-group-upgrades");
        // A restored backup of the hub must not start enforcing again.
        marks["velero.io/exclude-from-backup"] = json!("true");
    }
    if kind.selects_clusters() {
        marks[labels::FOR_POLICY] = json!(rollout::label_value(policy));
    }
    // An InstallPlan's approval outlives the rollout, so it has no owner. TALM finds it by this label.
    if kind == Kind::ManagedClusterAction && !policy.is_empty() {
        marks = json!({ labels::OWNER: rollout::label_value(&format!("{}-{}", cgu.namespace, cgu.name).into()) });
    }
    let mut object = if replaces.is_some() { content.patch() } else { content.fields() };
    let mut annotations = json!({ labels::DESIRED_NAME: put.full_desired_name() });
    if let Content::Work(template) = content {
        annotations[labels::EXPECTED_VALUES] = json!(template.expected);
    }
    object["metadata"] = json!({ "labels": marks, "annotations": annotations });
    match replaces {
        Some(version) => {
            object["metadata"]["resourceVersion"] = json!(version.to_string());
            Verb::Patch(object)
        }
        None => {
            object["apiVersion"] = json!(kind.resource().api_version());
            object["kind"] = json!(kind.resource().kind);
            object["metadata"]["namespace"] = json!(key.namespace);
            object["metadata"]["name"] = json!(key.name);
            Verb::Create(object)
        }
    }
}

/// A later change of a key wins over an earlier one.
pub(crate) fn effects(changes: &[Change]) -> Verb {
    let mut patch = json!({ "metadata": {} });
    for Change { field, key, value } in changes {
        let map = if *field == Field::Label { "labels" } else { "annotations" };
        patch["metadata"][map][key.as_str()] = json!(value);
    }
    Verb::Patch(patch)
}

/// Whether a cluster is as these changes would leave it.
pub(crate) fn are_made(cluster: &Cluster, changes: &[Change]) -> bool {
    let mut decided = std::collections::HashSet::with_hasher(FastHash::default());
    changes.iter().rev().all(|Change { field, key, value }| {
        let map = if *field == Field::Label { &cluster.labels } else { &cluster.annotations };
        !decided.insert((*field == Field::Label, key)) || map.get(key) == value.as_ref()
    })
}

pub(crate) fn event(Posted { at, kind, about, uid, event, .. }: &Posted, instance: &str) -> Request {
    let reference = |kind: Kind, name: &str| json!({ "apiVersion": kind.resource().api_version(), "kind": kind.resource().kind, "name": name });
    // The API server takes Events about cluster-scoped objects in the default namespace.
    let namespace = if about.namespace.is_empty() { "default" } else { about.namespace.as_str() };
    let mut regarding = reference(*kind, &about.name);
    regarding["namespace"] = json!(about.namespace);
    regarding["uid"] = json!(uid);
    let prefix = format!("{}-", rollout::label_value(&about.name));
    let mut body = json!({
        "apiVersion": Kind::Event.resource().api_version(),
        "kind": "Event",
        "metadata": { "namespace": namespace, "generateName": prefix, "annotations": event.annotations },
        "eventTime": at.to_rfc3339_opts(SecondsFormat::Micros, true),
        "type": if event.warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "action": event.action,
        "note": event.note,
        "regarding": regarding,
        "reportingController": "ClusterGroupUpgrade",
        "reportingInstance": instance,
    });
    if let Some(cluster) = &event.cluster {
        body["related"] = reference(Kind::ManagedCluster, cluster);
    }
    Request { kind: Kind::Event, key: Key::new(namespace, ""), verb: Verb::Create(body) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_holds_only_what_differs() {
        let old = json!({ "same": [1], "list": [1], "gone": 1, "map": { "same": 1, "gone": 2 } });
        let new = json!({ "same": [1], "list": [1, 2], "map": { "same": 1 }, "empty": {} });
        let patch = json!({ "list": [1, 2], "gone": null, "map": { "gone": null }, "empty": {} });
        assert_eq!(difference(&old, new), Some(patch));
        assert_eq!(difference(&old, old.clone()), None);
    }
}
