//! The bodies of a rollout's requests.

use serde_json::{Value, json};
use tranche_api::{
    Kind, Meta,
    cgu::{Cgu, DEFAULT_TIMEOUT, FINALIZER},
    labels,
    owned::Content,
};
use tranche_core::{
    hook::{Change, Field},
    rollout::{self, Put, Write},
};

use crate::io::Verb;

pub(super) fn write(cgu: &Cgu, write: &Write) -> Verb {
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
    let mut object_labels = json!({ labels::OWNER: owner.name, labels::OWNER_NAMESPACE: owner.namespace });
    if kind.selects_clusters() || kind == Kind::PlacementBinding {
        object_labels["app"] = json!("openshift-cluster-group-upgrades");
        // A restored backup of the hub must not start enforcing again.
        object_labels["velero.io/exclude-from-backup"] = json!("true");
    }
    if kind.selects_clusters() {
        object_labels[labels::FOR_POLICY] = json!(rollout::label_value(policy));
    }
    // An InstallPlan's approval outlives the rollout, so it has no owner. TALM finds it by this label.
    if kind == Kind::ManagedClusterAction && !policy.is_empty() {
        object_labels =
            json!({ labels::OWNER: rollout::label_value(&format!("{}-{}", cgu.namespace, cgu.name).into()) });
    }
    let mut object = if replaces.is_some() { content.patch() } else { content.fields() };
    let mut annotations = json!({ labels::DESIRED_NAME: put.full_desired_name() });
    if let Content::Work(template) = content {
        annotations[labels::EXPECTED_VALUES] = json!(template.expected);
    }
    object["metadata"] = Value::from_iter([("labels", object_labels), ("annotations", annotations)]);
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
///
/// The patch names the version that was read, so that it fails if it lands after a later one. That holds only if the
/// later one moves the version on, which a patch that changes nothing does not. So it may have to write an annotation.
pub(super) fn effects(changes: &[Change], version: Option<u64>, must_move_version: bool) -> Verb {
    let mut patch = json!({ "metadata": {} });
    if let Some(version) = version.map(|version| version.to_string()) {
        if must_move_version {
            patch["metadata"]["annotations"][labels::PATCHED_AFTER] = json!(version);
        }
        patch["metadata"]["resourceVersion"] = json!(version);
    }
    for Change { field, key, value } in changes {
        let map = if *field == Field::Label { "labels" } else { "annotations" };
        patch["metadata"][map][key.as_str()] = json!(value);
    }
    Verb::Patch(patch)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_patch_of_a_cluster_names_its_version_and_can_void_one_that_is_on_its_way() {
        let removal = [Change { field: Field::Label, key: "running".into(), value: None }];
        let [plain, voiding] =
            [false, true].map(|must_move_version| match effects(&removal, Some(7), must_move_version) {
                Verb::Patch(mut patch) => patch["metadata"].take(),
                _ => unreachable!(),
            });
        assert_eq!(plain, json!({ "resourceVersion": "7", "labels": { "running": null } }));
        assert_eq!(voiding["annotations"], json!({ "tranche.dev/patched-after": "7" }));
    }
}
