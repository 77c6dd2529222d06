//! A requirement that outlives its Plugin, and `tranche plugin revoke`.

use std::fs;

use serde_json::json;
use tranche_api::Kind;

use super::{altered, labeller, misbehave, using, with};
use crate::harness::{Fleet, Hub, Plugin, unique, until};

#[test]
fn a_required_plugin_that_is_deleted_holds_rollouts_until_the_requirement_is_lifted() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("outlived"), 1);
    fleet.add_policy("platform");
    let spec = with(misbehave("cluster-gate", "wait", "frozen", json!({})), "requiredNamespaces", json!(["outlived"]));
    let plugin = Plugin::create(hub, fleet.id, spec);
    let requirements = hub.objects(Kind::PluginRequirement, "");
    until("the requirement is stored", || requirements.get("plugin.outlived"));
    plugin.delete();

    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"] }));
    rollout.until_plugin_says("outlived", "is required in this namespace, and does not exist");
    assert!(fleet.enforcement_log().is_empty());
    requirements.delete("plugin.outlived");
    rollout.until_succeeded(&["outlived-1"]);
}

#[test]
fn a_revoked_component_stops_and_its_rollout_goes_on_without_it_only_when_told_to() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("withdrawn"), 2);
    fleet.add_policy("platform");
    fleet.hold("withdrawn-1");
    // No other test has these bytes.
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("plugin.wasm");
    fs::write(&file, altered("misbehaved", "to-revoke0")).unwrap();
    let plugin = Plugin::create(hub, fleet.id, labeller(json!({ "file": file })));
    let revoke = format!("plugin revoke {}", plugin.until_serving()["status"]["digest"].as_str().unwrap());
    let rollout = fleet.roll_out("upgrade", using("withdrawn", &["withdrawn-1", "withdrawn-2"]));
    fleet.until_enforced("withdrawn-1", "platform");

    fleet.cli_as("withdrawn-owner").says(&revoke, 2, "tranche-plugin-admin");
    fleet.cli().says(&format!("{revoke} --dry-run"), 0, "would be revoked");
    fleet.cli().says(&revoke, 0, "withdrawn has not closed the rollout withdrawn/upgrade, and withdrawn-1");
    plugin.until_reason("Available", "Revoked");
    fleet.release("withdrawn-1");
    rollout.until_plugin_says("withdrawn", "has a component that is revoked");

    assert_eq!(fleet.cli().json(&format!("{revoke} --continue"))["continueRollouts"], true);
    rollout.until_succeeded(&["withdrawn-1", "withdrawn-2"]);
    let has_run = |site| fleet.labels(site).get("to-revoke0").is_some();
    assert_eq!(["withdrawn-1", "withdrawn-2"].map(has_run), [true, false]);
}
