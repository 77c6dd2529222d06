//! Manifests, and edits to them.

use serde_json::{Value, json};
use tranche_api::{Key, Kind};
use tranche_sim::world::{Binding, Edit};

pub const CGU: Kind = Kind::ClusterGroupUpgrade;
/// The name of the CGU in tests that have only one.
pub const UP: &str = "up";

pub fn cgu_key(name: &str) -> Key {
    Key::new("default", name)
}

pub fn policy_key(name: &str) -> Key {
    Key::new("policies", name)
}

pub fn merged(mut base: Value, patch: Value) -> Value {
    json_patch::merge(&mut base, &patch);
    base
}

pub fn cluster(name: &str) -> Value {
    json!({ "metadata": { "name": name, "labels": { "name": name } } })
}

pub fn policy(name: &str) -> Value {
    let namespace = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
    let policy =
        json!({ "metadata": { "namespace": "policies", "name": name }, "spec": { "remediationAction": "inform" } });
    let mut policy = merged(policy, holding(namespace));
    policy["spec"]["policy-templates"][0]["objectDefinition"]["metadata"]["name"] = name.into();
    policy
}

/// One of a policy's `policy-templates`: a ConfigurationPolicy that asks for a Namespace of its own name, with more
/// fields of its spec.
pub fn configuration(name: &str, spec: Value) -> Value {
    let plain = policy(name)["spec"]["policy-templates"][0].take();
    merged(plain, json!({ "objectDefinition": { "spec": spec } }))
}

/// A patch that gives a policy these `policy-templates`.
pub fn templates(all: impl IntoIterator<Item = Value>) -> Value {
    json!({ "spec": { "policy-templates": Value::from_iter(all) } })
}

/// A patch that gives a policy one ConfigurationPolicy, which asks for this object.
pub fn holding(object: Value) -> Value {
    let spec = json!({ "object-templates": [{ "complianceType": "musthave", "objectDefinition": object }] });
    template("ConfigurationPolicy", spec)
}

/// A patch that gives a policy one template.
pub fn template(kind: &str, spec: Value) -> Value {
    let definition = json!({ "kind": kind, "metadata": { "name": "template" }, "spec": spec });
    json!({ "spec": { "policy-templates": [{ "objectDefinition": definition }] } })
}

/// A patch that gives a policy a soak time.
pub fn soak(seconds: &str) -> Value {
    json!({ "metadata": { "annotations": { "ran.openshift.io/soak-seconds": seconds } } })
}

/// Part of a spec.
pub fn strategy(max_concurrency: i64, timeout: i64) -> Value {
    json!({ "remediationStrategy": { "maxConcurrency": max_concurrency, "timeout": timeout } })
}

/// Part of a spec: these fields of the strategy.
pub fn strategic(fields: Value) -> Value {
    json!({ "remediationStrategy": fields })
}

/// Part of a spec.
pub fn with_canaries(names: &[&str]) -> Value {
    strategic(json!({ "canaries": names }))
}

/// Part of a spec: a sliding window of this size, in which each cluster has this many minutes.
pub fn sliding(size: i64, minutes: i64) -> Value {
    strategic(json!({ "mode": "Sliding", "maxConcurrency": size, "clusterTimeout": minutes }))
}

/// Part of a spec.
pub fn keeping_objects() -> Value {
    json!({ "actions": { "afterCompletion": { "deleteObjects": false } } })
}

/// A ManifestWorkReplicaSet whose work is complete once it reports `ready`.
pub fn work_template(name: &str) -> Value {
    let expected = json!([{ "manifestIndex": 0, "name": "ready", "value": "True" }]).to_string();
    let annotations = json!({ "openshift-cluster-group-upgrades/expectedValues": expected });
    let manifest = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
    json!({
        "metadata": { "namespace": "default", "name": name, "annotations": annotations },
        "spec": { "manifestWorkTemplate": { "workload": { "manifests": [manifest] } } },
    })
}

/// Part of a spec: the label `started` before a cluster is enforced, and `done` once it is complete.
pub fn labelling() -> Value {
    json!({ "actions": {
        "beforeEnable": { "addClusterLabels": { "started": "" } },
        "afterCompletion": { "addClusterLabels": { "done": "" } },
    }})
}

/// A patch that gives a CGU the status of one that TALM is rolling the policy `p` with, one cluster at a time.
pub fn talm_status(plan: &[&str], progress: Value) -> Value {
    json!({ "status": {
        "conditions": [{
            "type": "Progressing", "status": "True", "reason": "InProgress",
            "message": "Remediating non-compliant policies", "lastTransitionTime": "2025-12-31T23:00:00Z",
        }],
        "computedMaxConcurrency": 1,
        "managedPoliciesForUpgrade": [{ "name": "p", "namespace": "policies" }],
        "managedPoliciesNs": { "p": "policies" },
        "remediationPlan": plan.chunks(1).collect::<Vec<_>>(),
        "status": progress,
    }})
}

pub fn edit_spec(cgu: &str, spec: Value) -> Edit {
    Edit::Patch(CGU, cgu_key(cgu), json!({ "spec": spec }))
}

pub fn enable(enable: bool) -> Edit {
    edit_spec(UP, json!({ "enable": enable }))
}

pub fn relabel(cluster: &str, labels: Value) -> Edit {
    Edit::Patch(Kind::ManagedCluster, Key::global(cluster), json!({ "metadata": { "labels": labels } }))
}

pub fn drift(cluster: &str, policy: &str, compliant: bool) -> Edit {
    Edit::Drift { cluster: cluster.into(), policy: policy_key(policy), compliant }
}

/// Gives a policy a text that no site meets.
pub fn revise(policy: &str) -> Edit {
    Edit::Revise(policy_key(policy), None)
}

pub fn edit_policy(policy: &str, patch: Value) -> Edit {
    Edit::Patch(Kind::Policy, policy_key(policy), patch)
}

/// Someone else declares a rollout ended.
pub fn declare_ended(cgu: &str, status: &str, reason: &str) -> Edit {
    let condition = json!({
        "type": "Succeeded", "status": status, "reason": reason, "message": "By hand",
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    Edit::PatchStatus(CGU, cgu_key(cgu), json!({ "status": { "conditions": [condition] } }))
}

pub fn only(clusters: &[&str]) -> Binding {
    Binding::Clusters(clusters.iter().map(|name| (*name).into()).collect())
}

pub fn labelled(key: &str, value: &str) -> Binding {
    Binding::Labels(vec![[(key.to_owned(), value.to_owned())].into_iter().collect()])
}
