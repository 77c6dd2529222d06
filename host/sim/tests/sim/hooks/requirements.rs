//! A requirement outlives its Plugin.

use tranche_core::hook::Point::*;

use super::shut_until;
use crate::support::*;

const COPY: &str = "plugin.freeze";
const MISSING: &str = "Plugin freeze is required in this namespace, and does not exist";

fn freeze() -> Script {
    let gate = script("freeze", &[ClusterGate]).spec(json!({ "requiredNamespaces": ["def*"] }));
    gate.answers(|call| rulings(call, |_| shut_until(call, "20:00")))
}

/// The hub gets the rollout at 5:00.
fn rolling(hub: Hub) -> Hub {
    let cgu = hub.manifest(UP, []);
    hub.at("5:00", Edit::Create(CGU, cgu))
}

fn guarded() -> Hub {
    rolling(hub(&["a"], &["p"]).plugin(freeze()))
}

fn delete(kind: Kind, name: &str) -> Edit {
    Edit::Delete(kind, Key::global(name))
}

fn requirement(name: &str, namespace: &str) -> Value {
    json!({ "metadata": { "name": name }, "spec": { "plugin": "freeze", "namespaces": [namespace] } })
}

#[test]
fn a_deleted_plugin_holds_new_rollouts_until_its_requirement_is_lifted() {
    let hub = guarded().at("1:00", delete(Kind::Plugin, "freeze")).at("2:00", Edit::Restart(time("0:10")));
    let run = hub.at("10:00", delete(Kind::PluginRequirement, COPY)).play_until("9:00");
    run.assert_refused(&[MISSING, "pluginrequirements"]);
    assert_eq!(run.play_on().spans(), ["a 10:00-11:00"]);
}

#[test]
fn a_restore_that_brings_only_the_requirement_holds_rollouts_until_the_plugin_is_back() {
    let plugin = json!({ "metadata": { "name": "freeze" }, "spec": {
        "source": source("freeze", "1"), "requiredNamespaces": ["default"],
    }});
    let hub = hub(&["a"], &["p"]).component(freeze()).with(Kind::PluginRequirement, requirement(COPY, "default"));
    let run = rolling(hub).at("10:00", Edit::Create(Kind::Plugin, plugin)).play_until("9:00");
    run.assert_refused(&[MISSING]);
    assert_eq!(run.play_on().spans(), ["a 20:00-21:00"]);
}

#[test]
fn a_spec_that_cannot_be_read_lifts_nothing() {
    let run = guarded().at("1:00", edit_plugin("freeze", json!({ "requiredNamespaces": null, "priority": "first" })));
    run.play_until("60:00").assert_refused(&["PluginUnavailable: Plugin freeze"]);
}

#[test]
fn an_edit_of_the_plugin_lifts_its_requirement_for_good() {
    for edit in [json!({ "requiredNamespaces": null }), json!({ "monitor": true })] {
        let run = guarded().at("1:00", edit_plugin("freeze", edit)).at("2:00", delete(Kind::Plugin, "freeze")).play();
        assert_eq!(run.spans(), ["a 5:00-6:00"]);
        assert_eq!(run.world.list(Kind::PluginRequirement).count(), 0);
    }
}

#[test]
fn the_controllers_copy_is_made_again_while_its_plugin_stands() {
    let hub = guarded().at("1:00", delete(Kind::PluginRequirement, COPY)).at("2:00", delete(Kind::Plugin, "freeze"));
    hub.play_until("60:00").assert_refused(&[MISSING]);
}

#[test]
fn an_administrators_requirement_counts_whatever_the_plugin_says_but_only_in_its_namespaces() {
    for (namespace, spans) in [("*", "a 20:00-21:00"), ("other", "a 5:00-6:00")] {
        let hub = hub(&["a"], &["p"]).plugin(freeze().spec(json!({ "requiredNamespaces": null })));
        assert_eq!(rolling(hub.with(Kind::PluginRequirement, requirement("own", namespace))).play().spans(), [spans]);
    }
}
