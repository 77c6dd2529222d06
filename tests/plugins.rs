//! Plugins on a real hub.

mod conditions;
mod containment;
mod controls;
mod http;
mod hub_reads;
mod life_cycle;
mod objects;
mod records;
mod sources;
mod spoke_reads;

use std::fs;

use serde_json::{Value, json};

use crate::harness::{Fleet, Hub, Plugin, Rollout, condition, unique};

/// A plugin that does what its settings say. `plugins/misbehave` lists what it can be told.
const MISBEHAVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/tests/fixtures/misbehave.wasm");

/// The spec of a Plugin that does one thing at one point. Its time limit is one that no loaded machine reaches.
pub fn misbehave(at: &str, behaviour: &str, text: &str, grants: Value) -> Value {
    let settings = json!({ "at": at, "do": behaviour, "text": text });
    json!({ "source": { "file": MISBEHAVE }, "settings": settings, "grants": grants, "limits": { "timeMillis": 30_000 } })
}

/// The spec of a Plugin that labels each cluster as it starts, so that a test can see which component ran.
fn labeller(source: Value) -> Value {
    with(misbehave("cluster-start", "label", "", json!({ "labels": [""] })), "source", source)
}

fn with(mut spec: Value, field: &str, value: Value) -> Value {
    spec[field] = value;
    spec
}

/// Another release of the labeller, which sets the label `edition-<number>` in place of `misbehaved`.
fn edition(number: u8) -> Vec<u8> {
    altered("misbehaved", &format!("edition-{number:02}"))
}

/// The fixture with one text replaced by another of the same length, which leaves it well formed.
fn altered(from: &str, to: &str) -> Vec<u8> {
    let mut bytes = fs::read(MISBEHAVE).unwrap();
    let places: Vec<usize> = (0..bytes.len()).filter(|&at| bytes[at..].starts_with(from.as_bytes())).collect();
    assert!(!places.is_empty(), "the fixture does not hold {from:?}");
    for at in places {
        bytes[at..at + from.len()].copy_from_slice(to.as_bytes());
    }
    bytes
}

/// The spec of a rollout of the policy `platform` to these sites, with one plugin.
pub fn using(plugin: &str, sites: &[&str]) -> Value {
    json!({ "clusters": sites, "managedPolicies": ["platform"], "plugins": [{ "name": plugin }] })
}

/// Starts such a rollout for one site, under the plugin's name.
fn roll_out_with(fleet: &Fleet, plugin: &str, site: &str) -> Rollout {
    fleet.roll_out(plugin, using(plugin, &[site]))
}

#[test]
fn the_built_in_progress_plugin_reports_ahead_of_the_rollouts_own_conditions() {
    let hub = Hub::shared();
    Plugin::create(hub, unique!("progress"), json!({ "source": { "builtin": "progress" } })).until_serving();
    let fleet = Fleet::new(hub, unique!("report"), 2);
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
