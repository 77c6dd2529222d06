//! The built-in plugin `upgrade-health`, with the test in the part of a site's view agent.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, Plugin, unique, until};

const SITE: &str = "judged-1";
const HEALTH: &str = "upgrade-health.tranche.dev/Health";

fn condition(type_: &str, status: &str, message: &str) -> Value {
    json!({ "type": type_, "status": status, "reason": "Given", "message": message, "lastTransitionTime": "2020-01-01T00:00:00Z" })
}

/// Fills in the view of one object, once there is such a view.
fn show(hub: &Hub, name: &str, status: Value) {
    let views = hub.objects(Kind::ManagedClusterView, SITE);
    let is_it = |view: &Value| view["spec"]["scope"]["name"] == name;
    let view = until(&format!("there is a view of {name}"), || views.list().into_iter().find(is_it));
    let result = json!({ "apiVersion": "config.openshift.io/v1", "metadata": { "name": name }, "status": status });
    let status = json!({ "conditions": [condition("Processing", "True", "")], "result": result });
    views.patch_status(view["metadata"]["name"].as_str().unwrap(), status);
}

fn show_version(hub: &Hub, state: &str, version: &str, failing: Value) {
    let update = json!({ "state": state, "version": version, "startedTime": "2020-01-01T00:00:00Z" });
    show(hub, "version", json!({ "history": [update], "conditions": [failing] }));
}

fn show_healthy(hub: &Hub, operator: &str) {
    show(
        hub,
        operator,
        json!({ "conditions": [condition("Available", "True", ""), condition("Degraded", "False", "")] }),
    );
}

#[test]
fn a_compliant_site_is_held_while_it_is_slow_and_completes_at_its_policys_version() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("judged"), 1);
    let available = json!({ "conditions": [condition("ManagedClusterConditionAvailable", "True", "")] });
    hub.objects(Kind::ManagedCluster, "").patch_status(SITE, available);
    fleet.add_policy_for(
        "platform",
        json!({ "kind": "ClusterVersion", "spec": { "desiredUpdate": { "version": "4.16.3" } } }),
    );
    let grants = json!({
        "spokeReads": (["ClusterVersion", "ClusterOperator"].map(|kind| json!({ "group": "config.openshift.io", "kind": kind }))),
        "hubReads": [{ "group": "policy.open-cluster-management.io", "kind": "Policy", "namespaces": [SITE] }],
    });
    let settings = json!({ "operators": ["machine-config"], "gateStart": false });
    Plugin::create(
        hub,
        unique!("upgrade-health"),
        json!({ "source": { "builtin": "upgrade-health" }, "grants": grants, "settings": settings }),
    );
    let rollout = fleet
        .roll_out("upgrade", json!({ "managedPolicies": ["platform"], "plugins": [{ "name": "upgrade-health" }] }));

    rollout.until_reason(HEALTH, "Unknown");
    show_version(hub, "Completed", "4.15.9", condition("Failing", "False", ""));
    show_healthy(hub, "machine-config");
    rollout.until_plugin_says("upgrade-health", "not yet seen healthy at the target version");
    rollout.until_reason(HEALTH, "NotStarted");

    show_version(hub, "Partial", "4.16.3", condition("Failing", "True", "Cluster operator network is still updating"));
    show_healthy(hub, "network");
    let slow = rollout.until_reason(HEALTH, "Slow");
    let message = slow["status"]["conditions"][0]["message"].as_str().unwrap();
    assert!(message.contains("judged-1 is slow: working towards 4.16.3: waiting on network for "), "{message}");

    show_version(hub, "Completed", "4.16.3", condition("Failing", "False", ""));
    rollout.until_succeeded(&[SITE]);
    assert_eq!(hub.objects(Kind::ManagedClusterView, SITE).list(), [Value::Null; 0]);
}
