//! Plugins on a real hub.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, condition};

const MISBEHAVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/tests/fixtures/misbehave.wasm");

fn add_plugin(hub: &Hub, name: &str, spec: Value) {
    hub.objects(Kind::Plugin, "").create(json!({ "metadata": { "name": name }, "spec": spec }));
}

#[test]
fn a_plugin_that_spins_or_traps_is_named_and_holds_up_no_other_rollout() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, "faulty", 3);
    fleet.add_policy("platform");
    let cases = [("spinner", "spin", "faulty-1", "time limit"), ("trapper", "trap", "faulty-2", "crashed")];
    let stuck = cases.map(|(plugin, behaviour, site, fault)| {
        let settings = json!({ "at": "select", "do": behaviour });
        let limits = json!({ "timeMillis": 1000 });
        add_plugin(hub, plugin, json!({ "source": { "file": MISBEHAVE }, "settings": settings, "limits": limits }));
        let spec = json!({ "clusters": [site], "managedPolicies": ["platform"], "plugins": [{ "name": plugin }] });
        (fleet.roll_out(&format!("uses-{site}"), spec), plugin, fault)
    });

    for (rollout, plugin, fault) in &stuck {
        rollout.until("names its plugin and the fault", |cgu| {
            let message = condition(cgu, "ClustersSelected")["message"].as_str().unwrap_or_default();
            message.split_once(plugin).is_some_and(|(_, cause)| cause.contains(fault))
        });
    }
    let sound = fleet.roll_out("sound", json!({ "clusters": ["faulty-3"], "managedPolicies": ["platform"] }));
    sound.until_succeeded(&["faulty-3"]);
    for (rollout, ..) in &stuck {
        rollout.delete();
    }
    assert_eq!(fleet.until_cleaned_up(), ["+faulty-3 platform", "-faulty-3 platform"]);
}

#[test]
fn the_built_in_progress_plugin_reports_ahead_of_the_rollouts_own_conditions() {
    let hub = Hub::shared();
    let plugins = hub.objects(Kind::Plugin, "").record();
    add_plugin(hub, "progress", json!({ "source": { "builtin": "progress" } }));
    plugins.first("progress", "is available", |plugin| condition(plugin, "Available")["status"] == "True");
    let fleet = Fleet::new(hub, "report", 2);
    fleet.add_policy("platform");
    fleet.hold("report-2");
    let rollout =
        fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "plugins": [{ "name": "progress" }] }));
    let until_reported = |text: &str| {
        rollout.until(&format!("reports {text:?}"), |cgu| {
            let message = &condition(cgu, "progress.tranche.dev/Progress")["message"];
            message.as_str().is_some_and(|message| message.starts_with(text))
        })
    };

    let halfway = until_reported("1 of 2 complete; batch 2 of 2 ends ");
    // `kubectl get cgu` prints the last condition.
    assert_eq!(halfway["status"]["conditions"].as_array().unwrap().last().unwrap()["type"], "Progressing");
    fleet.release("report-2");
    rollout.until_succeeded(&["report-1", "report-2"]);
    until_reported("2 of 2 complete");
}
