//! The records of calls that failed, and their replay.

use std::{fs, process::Command};

use serde_json::{Value, json};
use tranche_api::plugin_call::PluginCall;
use tranche_record::{Recording, retention::PER_PLUGIN};

use super::{MISBEHAVE, altered, misbehave, roll_out_with};
use crate::harness::{Fleet, Hub, Objects, Plugin, Server, unique, until};

fn records(hub: &Hub) -> Objects {
    hub.resource("tranche.dev", "v1alpha1", "PluginCall", "plugincalls", "")
}

fn records_of(hub: &Hub, plugin: &str) -> Vec<Value> {
    records(hub).list().into_iter().filter(|it| it["metadata"]["labels"]["tranche.dev/plugin"] == plugin).collect()
}

#[test]
fn a_call_that_failed_on_a_hub_replays_to_the_same_answer_with_no_hub_and_no_network() {
    let (hub, server) = (Hub::shared(), Server::answering(503, "the change calendar is down"));
    let fleet = Fleet::new(hub, unique!("replayed"), 1);
    fleet.add_policy("platform");
    hub.core("Secret", "replayed")
        .create(json!({ "metadata": { "name": "token" }, "stringData": { "value": "Bearer hunter2" } }));
    let credentials = json!({ "type": "Header", "secret": { "namespace": "replayed", "name": "token" } });
    let url = format!("{}/hunter2", server.url());
    let grants =
        json!({ "http": [{ "name": "calendar", "url": url, "methods": ["GET"], "credentials": credentials }] });
    Plugin::create(hub, fleet.id, misbehave("cluster-gate", "http", "GET calendar /freezes", grants)).until_serving();
    let rollout = roll_out_with(&fleet, "replayed", "replayed-1");

    let record = until("the call is recorded", || records_of(hub, "replayed").pop());
    let name = record["metadata"]["name"].as_str().unwrap();
    let error = "the plugin returned an error: 503 the change calendar is down";
    let columns = hub.columns(&format!("/apis/tranche.dev/v1alpha1/plugincalls/{name}"));
    let cells: Vec<_> = columns.iter().filter(|(heading, _)| heading != "Age").map(|(_, cell)| cell).collect();
    assert_eq!(cells[..7], [name, "replayed", "replayed/replayed", "cluster-gate", "replayed-1", "error", error]);
    assert_eq!(record["metadata"]["labels"]["tranche.dev/rollout"], "replayed");
    let object: PluginCall = serde_json::from_value(record.clone()).unwrap();
    let whole = json!([record, Recording::unpack(&object.spec).unwrap()]).to_string();
    assert!(!whole.contains("hunter2") && !whole.contains(&server.host), "{whole}");

    // The plugin is called again and again, and the error gets no other record.
    until("the call has been retried twice", || (server.lines().len() >= 3).then_some(()));
    rollout.delete();
    assert_eq!(records_of(hub, "replayed").len(), 1);
    let by_name = format!("plugin replay {name} --component {MISBEHAVE}");
    fleet.cli().says(&by_name, 0, "The answer is the same");
    fleet.cli_as("replayed-owner").says(&by_name, 2, r#"cannot get resource "plugincalls""#);

    drop(server);
    let laptop = tempfile::tempdir().unwrap();
    fs::write(laptop.path().join("call.yaml"), serde_saphyr::to_string(&record).unwrap()).unwrap();
    fs::write(laptop.path().join("new.wasm"), altered("misbehaved", "edition-02")).unwrap();
    let replay = |component: &str| {
        let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
        command.args(["plugin", "replay", "-f", "call.yaml", "-o", "json", "--component", component]);
        let output = command.env_clear().current_dir(&laptop).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        serde_json::from_slice::<Value>(&output.stdout).unwrap()
    };
    for (component, is_the_recorded_one) in [(MISBEHAVE, true), ("new.wasm", false)] {
        let replayed = replay(component);
        assert_eq!(replayed["same"], true);
        assert_eq!(replayed["answers"], json!([{ "cluster": "replayed-1", "verdict": "error", "reason": error }]));
        assert_eq!(replayed["component"]["digest"] == record["spec"]["digest"], is_the_recorded_one);
    }
}

#[test]
fn a_built_in_plugins_call_replays_without_a_component() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("misselected"), 1);
    let selectors = json!([{ "matchExpressions": [{ "key": "zone", "operator": "Near", "values": ["misselected"] }] }]);
    let rollout = fleet.roll_out("upgrade", json!({ "clusters": [], "clusterLabelSelectors": selectors }));
    let record = until("the call is recorded", || {
        records_of(hub, "cluster-selector").into_iter().find(|it| it["spec"]["rollout"] == "misselected/upgrade")
    });
    rollout.delete();
    let said = fleet.cli().says(&format!("plugin replay {}", record["metadata"]["name"].as_str().unwrap()), 0, "Near");
    assert!(said.contains("replayed with: the same component") && said.contains("The answer is the same"), "{said}");
}

#[test]
fn a_controller_prunes_the_records_that_earlier_ones_left() {
    let hub = Hub::spare();
    let add = |name: &str, plugin: &str, fault: &str, expires: &str| {
        let labels = json!({ "tranche.dev/plugin": plugin, "tranche.dev/fault": fault });
        let metadata = json!({ "name": name, "labels": labels, "annotations": { "tranche.dev/expires": expires } });
        records(&hub).create(json!({ "metadata": metadata, "spec": { "format": 1 } }));
    };
    add("expired", "long-gone", "a", "2020-01-01T00:00:00Z");
    for number in 0..PER_PLUGIN {
        // The last two are of one error.
        add(&format!("old-{number}"), "pruned", &number.min(PER_PLUGIN - 2).to_string(), "2999-01-01T00:00:00Z");
    }
    let mut controller = hub.start_controller();
    let plugin = Plugin::create(&hub, unique!("pruned"), misbehave("inspect", "error", "new", json!({})));

    until("the new error is recorded", || {
        records_of(&hub, "pruned").into_iter().find(|it| it["spec"]["data"].is_string())
    });
    until("the expired record is gone", || records(&hub).get("expired").is_none().then_some(()));
    controller.until_logged("recorded the call as PluginCall pruned-");
    plugin.delete();
    assert_eq!(records_of(&hub, "pruned").len(), PER_PLUGIN);
    assert_eq!(records(&hub).get(&format!("old-{}", PER_PLUGIN - 2)), None);
}
