//! The ManifestWorkReplicaSet of each action.

use itertools::Itertools;
use serde_json::{Map, Value, json};
use tranche_api::{
    Key, Kind,
    ibgu::{Action, Ibgu, IbuSpec, Stage},
    labels,
};

use super::steps::owner;
use crate::{
    generator::{GeneratorInput, GeneratorOutput},
    hub::Address,
    text::some_of,
};

const AGENT_GROUP: &str = "lca.openshift.io";
const AGENT_NAMESPACE: &str = "openshift-lifecycle-agent";
/// The key of a pull secret, and the only one that the lifecycle agent reads.
const PULL_SECRET_KEY: &str = ".dockerconfigjson";

/// Reads what an action's template must hold, and then makes it. Returns what the hub lacks for that.
pub(super) fn create(
    input: GeneratorInput,
    ibgu: &Ibgu,
    action: Action,
    key: Key,
    output: &mut GeneratorOutput,
) -> Option<String> {
    let sources = if action == Action::Prep { sources(ibgu) } else { vec![] };
    // No hub has an object of an illegal name, and asking for one would read some other URL.
    let is_legal = |(_, key): &Address| labels::is_subdomain(&key.namespace) && labels::is_subdomain(&key.name);
    let may_be_there = |source: &Address| match input.fetched.get(source) {
        Some(Some(secret)) if source.0 == Kind::Secret => secret["data"].get(PULL_SECRET_KEY).is_some(),
        Some(object) => object.is_some(),
        None => true,
    };
    let (found, missing): (Vec<_>, Vec<_>) = sources.into_iter().partition(|it| is_legal(it) && may_be_there(it));
    let asked = missing.iter().filter(|source| is_legal(source)).cloned();
    output.reads.extend(asked.clone());
    if !missing.is_empty() && ibgu.metadata.annotation(labels::SKIP_MISSING) != Some("true") {
        // The others are read again afterwards, so that no Secret is held, or goes stale, during the wait.
        output.missing.extend(asked);
        return Some(format!(
            "the hub lacks {}. Add what is missing or, if the clusters have their own, set the annotation {} to true",
            some_of(&missing.iter().map(describe).collect_vec()),
            labels::SKIP_MISSING,
        ));
    }
    output.reads.extend(found.iter().cloned());
    let address = (Kind::ManifestWorkReplicaSet, key);
    let copies = found.iter().map(|source| Some(copy(&source.0, input.fetched.get(source)?.as_ref()?)));
    if let Some(copies) = copies.collect() {
        output.writes.push(owner(ibgu).create(address.0, address.1.clone(), template(ibgu, action.stage(), copies)));
    }
    input.refusal([&address])
}

/// The objects that Prep copies from the hub.
fn sources(ibgu: &Ibgu) -> Vec<Address> {
    let IbuSpec { oadp_content, seed_image_ref, .. } = &ibgu.spec.ibu_spec;
    let maps = oadp_content.iter().map(|it| (Kind::ConfigMap, Key::new(it.namespace.clone(), it.name.clone())));
    let secret = seed_image_ref.pull_secret_ref.iter().map(|it| it.name.clone());
    maps.chain(secret.map(|name| (Kind::Secret, Key::new(ibgu.metadata.namespace.clone(), name)))).unique().collect()
}

fn describe((kind, key): &Address) -> String {
    if *kind == Kind::Secret { format!("{kind} {key} with the key {PULL_SECRET_KEY}") } else { format!("{kind} {key}") }
}

/// An object without what ties it to the hub. With an owner that is not there, a cluster would delete it at once.
fn copy(kind: &Kind, object: &Value) -> Value {
    let keep = |from: &Value, fields: &[&str]| -> Value {
        fields.iter().filter_map(|field| Some((*field, from.get(field)?.clone()))).collect()
    };
    let mut copy = keep(object, &["apiVersion", "kind", "type", "immutable", "data", "binaryData"]);
    if *kind == Kind::Secret {
        // kubectl's last-applied annotation repeats every key, and another type would demand other keys.
        copy["metadata"] = keep(&object["metadata"], &["name", "labels"]);
        copy["metadata"]["namespace"] = json!(AGENT_NAMESPACE);
        copy["data"] = keep(&object["data"], &[PULL_SECRET_KEY]);
        if object["type"] != "kubernetes.io/dockerconfigjson" {
            copy["type"] = json!("Opaque");
        }
    } else {
        copy["metadata"] = keep(&object["metadata"], &["name", "namespace", "labels", "annotations"]);
    }
    copy
}

fn template(ibgu: &Ibgu, stage: Stage, mut manifests: Vec<Value>) -> Value {
    let annotations = ibgu.metadata.annotations.iter().filter(|(key, _)| key.contains(AGENT_GROUP));
    let annotations: Map<_, _> = annotations.map(|(key, value)| (key.to_string(), json!(value))).collect();
    manifests.push(json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRole",
        "metadata": {
            "name": "open-cluster-management:klusterlet-work:ibu-role",
            "labels": { "open-cluster-management.io/aggregate-to-work": "true" },
        },
        "rules": [{
            "apiGroups": [AGENT_GROUP],
            "resources": ["imagebasedupgrades"],
            "verbs": ["get", "list", "watch", "create", "update", "patch", "delete"],
        }],
    }));
    let feedback = feedback(stage);
    let expected = json!([{ "manifestIndex": manifests.len(), "name": feedback[0]["name"], "value": "True" }]);
    manifests.push(json!({
        "apiVersion": format!("{AGENT_GROUP}/v1"),
        "kind": "ImageBasedUpgrade",
        "metadata": { "name": "upgrade", "annotations": annotations },
        "spec": IbuSpec { stage: Some(stage), ..ibgu.spec.ibu_spec.clone() },
    }));
    let upgrade = json!({ "group": AGENT_GROUP, "resource": "imagebasedupgrades", "namespace": "", "name": "upgrade" });
    json!({
        "metadata": { "annotations": { labels::EXPECTED_VALUES: expected.to_string() } },
        "spec": {
            // It is only a template, so it names a Placement that is not there.
            "placementRefs": [{ "name": "dummy" }],
            "manifestWorkTemplate": {
                "workload": { "manifests": manifests },
                "deleteOption": { "propagationPolicy": "Orphan" },
                "manifestConfigs": [{
                    "resourceIdentifier": upgrade,
                    "feedbackRules": [{ "type": "JSONPaths", "jsonPaths": feedback }],
                }],
            },
        },
    })
}

/// What a cluster reports of a stage: first whether it is there, then why not. TALM's suite pins the stray quotes.
fn feedback(stage: Stage) -> [Value; 3] {
    let path = |name: &str, condition: &str, field: &str| json!({ "name": name, "path": format!(r#".status.conditions[?(@.type=="{condition}")].{field}"#) });
    if stage == Stage::Idle {
        let rows = [("isIdle", "status"), ("idleConditionReason", "reason'"), ("idleConditionMessages", "message")];
        return rows.map(|(name, field)| path(name, "Idle", field));
    }
    let (completed, lower) = (format!("{stage:?}Completed"), format!("{stage:?}").to_lowercase());
    [
        path(&format!("is{completed}"), &completed, "status"),
        path(&format!("{lower}InProgressConditionMessage"), &format!("{stage:?}InProgress"), "message'"),
        path(&format!("{lower}CompletedConditionMessages"), &completed, "message"),
    ]
}
