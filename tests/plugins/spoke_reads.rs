//! The ManagedClusterViews through which plugins read their rollouts' clusters.

use serde_json::{Value, json};
use tranche_api::Kind;

use super::{misbehave, roll_out_with};
use crate::harness::{Fleet, Hub, Plugin, unique, until};

/// A gate that stays shut, and says what it sees of a site's ClusterVersion.
fn viewer(behaviour: &str, site: &str) -> Value {
    let grants = json!({ "spokeReads": [{ "group": "config.openshift.io", "kind": "ClusterVersion" }] });
    misbehave("cluster-gate", behaviour, &format!("{site} ClusterVersion.config.openshift.io version"), grants)
}

#[test]
fn two_plugins_share_one_view_which_goes_when_neither_reads_it() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("viewed"), 1);
    fleet.add_policy("platform");
    fleet.hold("viewed-1");
    let views = hub.objects(Kind::ManagedClusterView, "viewed-1");
    let history = views.record();
    let names = [unique!("viewer-a"), unique!("viewer-b")];
    let mut plugins = names.map(|name| Plugin::create(hub, name, viewer("spoke-read", "viewed-1")));
    let used = names.map(|name| json!({ "name": name.as_str() }));
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "plugins": used }));

    let view = until("there is a view", || views.list().pop());
    assert_eq!(view["spec"]["scope"], json!({ "resource": "ClusterVersion.config.openshift.io", "name": "version" }));
    let processing = json!({
        "type": "Processing", "status": "True", "reason": "GetResourceProcessing",
        "message": "Watching resources successfully", "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    let result = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
        "metadata": { "name": "version" }, "spec": { "channel": "stable-4.16" },
    });
    let status = json!({ "conditions": [processing], "result": result });
    views.patch_status(view["metadata"]["name"].as_str().unwrap(), status);
    for name in names {
        rollout.until_plugin_says(&name, "stable-4.16");
    }

    plugins.iter_mut().for_each(|plugin| plugin.replace(viewer("behave", "viewed-1")));
    fleet.until_enforced("viewed-1", "platform");
    until("the view is gone", || views.list().is_empty().then_some(()));
    assert!(history.changes().iter().all(|change| change.object["metadata"]["uid"] == view["metadata"]["uid"]));
    fleet.release("viewed-1");
    rollout.until_succeeded(&["viewed-1"]);
}

#[test]
fn a_deleted_rollout_leaves_no_view() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("glimpsed"), 1);
    fleet.add_policy("platform");
    let views = hub.objects(Kind::ManagedClusterView, "glimpsed-1");
    Plugin::create(hub, unique!("glimpser"), viewer("spoke-read", "glimpsed-1"));
    let rollout = roll_out_with(&fleet, "glimpser", "glimpsed-1");
    until("there is a view", || views.list().pop());
    rollout.delete();
    assert_eq!(views.list(), [Value::Null; 0]);
}
