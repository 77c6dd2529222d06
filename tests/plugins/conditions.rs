//! What a Plugin says of itself.

use std::{fs, net::TcpListener};

use serde_json::{Value, json};
use tranche_api::Kind;
use tranche_net::sha256;

use super::{MISBEHAVE, edition, labeller, misbehave, roll_out_with, using, with};
use crate::harness::{Fleet, Folder, Hub, Plugin, condition, unique, version};

const TYPES: [&str; 3] = ["Available", "Progressing", "Degraded"];

/// The status of Available, Progressing and Degraded.
fn statuses(plugin: &Value) -> [&Value; 3] {
    TYPES.map(|type_| &condition(plugin, type_)["status"])
}

/// Requires the conditions of a plugin that is switched off on purpose, which is healthy.
#[track_caller]
fn assert_switched_off(plugin: &Value, reason: &str, message: &str) {
    assert_eq!(statuses(plugin), ["True", "False", "False"]);
    for condition in TYPES.map(|type_| condition(plugin, type_)) {
        assert_eq!([&condition["reason"], &condition["message"]], [reason, message]);
        assert_eq!(condition["observedGeneration"], plugin["metadata"]["generation"]);
    }
}

/// The row that `kubectl get plugins` prints, without its age.
fn row(hub: &Hub, name: &str) -> String {
    let mut columns = hub.columns(&format!("/apis/tranche.dev/v1alpha1/plugins/{name}"));
    assert_eq!(columns.pop().unwrap().0, "Age");
    let cells = columns.iter().map(|(heading, cell)| format!("{heading}={}", cell.as_str().unwrap_or_default()));
    cells.collect::<Vec<_>>().join(" ")
}

#[test]
fn an_unmanaged_plugin_is_healthy_keeps_what_is_loaded_and_follows_no_change() {
    let (hub, folder) = (Hub::shared(), Folder::new());
    let fleet = Fleet::new(hub, unique!("unmanaged"), 1);
    fleet.add_policy("platform");
    let mut plugin = Plugin::create(hub, fleet.id, labeller(json!({ "file": MISBEHAVE })));
    let digest = plugin.until_serving()["status"]["digest"].take();

    fs::write(folder.join("newer.wasm"), edition(2)).unwrap();
    let newer = labeller(json!({ "file": folder.join("newer.wasm") }));
    plugin.replace(with(newer.clone(), "managementState", json!("Unmanaged")));
    plugin.until_reason("Available", "CurrentlyUnmanaged");
    roll_out_with(&fleet, "unmanaged", "unmanaged-1").until_succeeded(&["unmanaged-1"]);
    assert_eq!(fleet.labels("unmanaged-1"), json!({ "misbehaved": "true" }));
    assert_eq!(plugin.get()["status"]["digest"], digest);
    assert_switched_off(
        &plugin.get(),
        "CurrentlyUnmanaged",
        "The plugin's managementState is Unmanaged: version 0.1.0 goes on serving, and changes of source and settings \
         are not followed",
    );

    plugin.replace(newer);
    assert_eq!(plugin.until_serving()["status"]["digest"], sha256(&edition(2)));
}

#[test]
fn a_removed_plugin_is_healthy_and_rollouts_that_need_it_wait_and_say_so() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("removed"), 3);
    fleet.add_policy("platform");
    fleet.hold("removed-1");
    let managed = misbehave("cluster-gate", "behave", "", json!({}));
    let mut plugin = Plugin::create(hub, fleet.id, managed.clone());
    let sites = ["removed-1", "removed-2"];
    let running = fleet.roll_out("running", using("removed", &sites));
    fleet.until_enforced("removed-1", "platform");

    plugin.replace(with(managed.clone(), "managementState", json!("Removed")));
    let removed = plugin.until_reason("Available", "CurrentlyRemoved");
    let message = "The plugin's managementState is Removed: it is unloaded, and rollouts that need it wait";
    assert_switched_off(&removed, "CurrentlyRemoved", message);
    assert_eq!(
        row(hub, "removed"),
        format!(
            "Name=removed Version= Available=True Progressing=False Degraded=False Reason=CurrentlyRemoved \
             Message={message}"
        )
    );
    fleet.release("removed-1");
    let later = roll_out_with(&fleet, "removed", "removed-3");
    for (rollout, type_) in [(&running, "Progressing"), (&later, "Validated")] {
        rollout.until_plugin_says("removed", "is switched off: set its spec.managementState to Managed");
        rollout.until_reason(type_, "PluginUnavailable");
    }

    let waited = version(&later.get()).max(version(&running.get()));
    plugin.replace(managed);
    running.until_succeeded(&sites);
    later.until_succeeded(&["removed-3"]);
    assert!(["removed-2", "removed-3"].iter().all(|site| fleet.until_enforced(site, "platform").version > waited));
}

#[test]
fn a_slow_pull_is_progressing_while_the_old_version_serves_and_a_failed_one_is_degraded() {
    let hub = Hub::shared();
    let mut plugin = Plugin::create(hub, unique!("glance"), json!({ "source": { "builtin": "progress" } }));
    plugin.until_serving();
    let serving = "Name=glance Version=0.1.0 Available=True";
    assert_eq!(
        row(hub, "glance"),
        format!("{serving} Progressing=False Degraded=False Reason=AsExpected Message=Version 0.1.0 is serving")
    );

    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let oci = json!({ "reference": format!("{}/team/plugin:v2", silent.local_addr().unwrap()), "plainHttp": true, "unverified": true });
    plugin.replace(json!({ "source": { "oci": oci }, "grants": { "conditions": true } }));
    assert_eq!(statuses(&plugin.until_reason("Progressing", "Loading")), ["True", "True", "False"]);

    plugin.replace(json!({ "source": { "builtin": "regress" } }));
    plugin.until_degraded("regress");
    let row = row(hub, "glance");
    let degraded = "Progressing=False Degraded=True Reason=LoadFailed Message=The last good version is serving";
    assert!(row.starts_with(&format!("{serving} {degraded}")), "{row}");
    plugin.delete();
}

#[test]
fn a_few_failed_calls_are_not_degraded() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("stumbler"), 1);
    fleet.add_policy("platform");
    let history = hub.objects(Kind::Plugin, "").record();
    let mut plugin = Plugin::create(hub, fleet.id, misbehave("validate", "error", "not now", json!({})));
    let rollout = roll_out_with(&fleet, "stumbler", "stumbler-1");
    rollout.until_plugin_says("stumbler", "not now");
    plugin.replace(misbehave("validate", "behave", "", json!({})));
    rollout.until_succeeded(&["stumbler-1"]);

    let last = plugin.until_serving();
    history.first("stumbler", "is up to date", |plugin| version(plugin) >= version(&last));
    let mut states = history.changes().into_iter().map(|change| change.object);
    assert!(!states.any(|state| state["metadata"]["name"] == "stumbler" && statuses(&state)[2] == "True"));
}
