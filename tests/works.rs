//! ManifestWork rollouts and operator upgrades, with the test as the spokes' agents.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::*;

fn holds(type_: &str, reason: &str) -> Value {
    let at = "2026-01-01T00:00:00Z";
    json!({ "type": type_, "status": "True", "reason": reason, "message": "", "lastTransitionTime": at })
}

#[test]
fn works_go_in_order_once_their_templates_are_there() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("worked"), 1);
    let rollout = fleet.roll_out("upgrade", json!({ "manifestWorkTemplates": ["prep", "apply"] }));
    rollout.until_reason("Validated", "NotAllManifestTemplatesExist");
    let expected = json!([{ "manifestIndex": 0, "name": "phase", "value": "Active" }]).to_string();
    for name in ["prep", "apply"] {
        let manifest = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
        fleet.objects(Kind::ManifestWorkReplicaSet).create(json!({
            "metadata": { "name": name, "annotations": { "openshift-cluster-group-upgrades/expectedValues": expected } },
            "spec": { "placementRefs": [{ "name": "none" }], "manifestWorkTemplate": { "workload": { "manifests": [manifest] } } },
        }));
    }

    let works = hub.objects(Kind::ManifestWork, "worked-1");
    let conditions = ["Applied", "Available", "StatusFeedbackSynced"].map(|type_| holds(type_, "Done"));
    let feedback = json!({ "values": [{ "name": "phase", "fieldValue": { "type": "String", "string": "Active" } }] });
    let manifest = json!({ "resourceMeta": { "ordinal": 0 }, "conditions": conditions, "statusFeedback": feedback });
    for name in ["prep", "apply"] {
        let is_it = |work: &Value| work["spec"]["workload"]["manifests"][0]["metadata"]["name"] == name;
        let all = until(&format!("the site has {name}"), || Some(works.list()).filter(|all| all.iter().any(is_it)));
        assert_eq!(all.len(), 1);
        let status = json!({ "conditions": conditions, "resourceStatus": { "manifests": [manifest] } });
        works.patch_status(all[0]["metadata"]["name"].as_str().unwrap(), status);
    }
    rollout.until_succeeded(&["worked-1"]);
    assert_eq!(works.list(), [Value::Null; 0]);
}

#[test]
fn a_work_is_orphaned_and_completes_only_once_its_agent_has_answered_the_added_feedback_rule() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("updated"), 1);
    let expected = json!([{ "name": "ReadyReplicas", "value": "1" }]).to_string();
    let identifier = json!({ "group": "apps", "resource": "deployments", "namespace": "default", "name": "app" });
    let template = json!({
        "workload": { "manifests": [{ "apiVersion": "apps/v1", "kind": "Deployment", "metadata": { "name": "app" } }] },
        "manifestConfigs": [{ "resourceIdentifier": identifier, "feedbackRules": [{ "type": "WellKnownStatus" }] }],
    });
    fleet.objects(Kind::ManifestWorkReplicaSet).create(json!({
        "metadata": { "name": "app", "annotations": { "openshift-cluster-group-upgrades/expectedValues": expected } },
        "spec": { "placementRefs": [{ "name": "none" }], "manifestWorkTemplate": template },
    }));
    let rollout = fleet.roll_out("upgrade", json!({ "manifestWorkTemplates": ["app"] }));

    let works = hub.objects(Kind::ManifestWork, "updated-1");
    let report = |work: &Value, names: &[&str]| {
        let mut conditions = ["Applied", "Available", "StatusFeedbackSynced"].map(|type_| holds(type_, "Done"));
        conditions.iter_mut().for_each(|it| it["observedGeneration"] = work["metadata"]["generation"].clone());
        let value = |name| json!({ "name": name, "fieldValue": { "type": "Integer", "integer": 1 } });
        let feedback = json!({ "values": Value::from_iter(names.iter().map(value)) });
        let manifest =
            json!({ "resourceMeta": { "ordinal": 0 }, "conditions": conditions, "statusFeedback": feedback });
        let status = json!({ "conditions": conditions, "resourceStatus": { "manifests": [manifest] } });
        works.patch_status(work["metadata"]["name"].as_str().unwrap(), status);
    };
    let made = until("the site has its work", || works.list().pop());
    assert_eq!(made["spec"]["deleteOption"]["propagationPolicy"], "Orphan");
    report(&made, &["ReadyReplicas"]);
    let has_rule = |work: &Value| work["spec"]["manifestConfigs"][0]["feedbackRules"][1].is_object();
    let patched = until("the work has the added rule", || works.list().pop().filter(has_rule));
    report(&patched, &["ReadyReplicas", "tranche/generation", "tranche/observedGeneration"]);
    rollout.until_succeeded(&["updated-1"]);
}

#[test]
fn an_install_plan_is_approved_and_a_cancel_takes_that_back() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("subscribed"), 1);
    let metadata = json!({ "name": "ptp", "namespace": "ops" });
    let subscription =
        json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": metadata });
    fleet.add_policy_for("operators", subscription);
    fleet.hold("subscribed-1");
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["operators"] }));

    let [views, actions] =
        [Kind::ManagedClusterView, Kind::ManagedClusterAction].map(|kind| hub.objects(kind, "subscribed-1"));
    let show = |name: &str, result: Value| {
        let view = until(name, || views.list().into_iter().find(|view| view["spec"]["scope"]["name"] == name));
        let status = json!({ "conditions": [holds("Processing", "GetResourceProcessing")], "result": result });
        views.patch_status(view["metadata"]["name"].as_str().unwrap(), status);
    };
    let object = |kind, name| json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": kind, "metadata": { "name": name } });
    let (mut subscription, mut plan) = (object("Subscription", "ptp"), object("InstallPlan", "install-1"));
    subscription["status"] = json!({ "state": "UpgradePending", "installplan": { "name": "install-1" } });
    plan["spec"] = json!({ "approval": "Manual", "approved": false });
    show("ptp", subscription);
    show("install-1", plan);
    let action = until("the plan is approved", || actions.get("install-1"));
    assert_eq!(action["spec"]["kube"]["template"]["spec"]["approved"], true);

    rollout.edit(json!({ "cancel": true }));
    assert_eq!(condition(&rollout.until_ended(), "Succeeded")["reason"], "Cancelled");
    assert_eq!([actions.list(), views.list()], [[Value::Null; 0], []]);
}
