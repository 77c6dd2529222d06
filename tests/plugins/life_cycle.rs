//! Plugins that change, for better or worse, under running rollouts.

use std::fs;

use serde_json::{Value, json};
use tranche_net::sha256;

use super::{MISBEHAVE, altered, edition, labeller, roll_out_with, sources::delete_copies, using, with};
use crate::harness::{Fleet, Folder, Hub, Plugin, Server, condition, unique, version};

/// Saves a component, and gives its source.
fn save(folder: &Folder, name: &str, bytes: &[u8]) -> Value {
    fs::write(folder.join(name), bytes).unwrap();
    json!({ "file": folder.join(name) })
}

#[test]
fn a_revoked_grant_applies_at_once_to_a_running_rollout() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("revoked"), 2);
    fleet.add_policy("platform");
    fleet.hold("revoked-1");
    let granted = labeller(json!({ "file": MISBEHAVE }));
    let mut plugin = Plugin::create(hub, fleet.id, granted.clone());
    let rollout = fleet.roll_out("upgrade", using("revoked", &["revoked-1", "revoked-2"]));
    fleet.until_enforced("revoked-1", "platform");
    assert_eq!(fleet.labels("revoked-1"), json!({ "misbehaved": "true" }));

    plugin.replace(with(granted.clone(), "grants", json!({ "labels": ["example.com/"] })));
    plugin.until_serving();
    fleet.release("revoked-1");
    rollout.until_plugin_says("revoked", "the label \"misbehaved\" is not granted");
    assert_eq!(fleet.labels("revoked-2"), json!({}));

    plugin.replace(granted);
    rollout.until_succeeded(&["revoked-1", "revoked-2"]);
    assert_eq!(fleet.labels("revoked-2"), json!({ "misbehaved": "true" }));
}

/// Specs that cannot serve, each with a name and the cause that must be shown.
fn bad_specs(folder: &Folder, failing_registry: &Server) -> Vec<(&'static str, Value, &'static str)> {
    let file = |name, bytes: &[u8], cause| (name, labeller(save(folder, name, bytes)), cause);
    let wrong_digest = json!({ "file": MISBEHAVE, "digest": sha256(b"another") });
    let tag = json!({ "reference": format!("{}/team/plugin:v1", failing_registry.host), "plainHttp": true });
    let oci = with(tag.clone(), "unverified", json!(true));
    vec![
        file("text", b"#!/bin/sh\n", "not WebAssembly"),
        file("module", b"\0asm\x01\0\0\0", "a core WebAssembly module"),
        file("version", &altered("@0.1.", "@0.9."), "@0.9."),
        file("import", &altered("tranche:plugin/log", "tranche:plugin/fog"), "tranche:plugin/fog"),
        file("grant", include_bytes!("../../host/sandbox/components/progress.wasm"), "spec.grants.conditions"),
        ("digest", labeller(wrong_digest), "digest is sha256:"),
        ("registry", labeller(json!({ "oci": oci })), "the registry is unavailable"),
        ("tag", labeller(json!({ "oci": tag })), "or set source.oci.unverified to true"),
        ("settings", with(labeller(json!({ "file": MISBEHAVE })), "settings", json!({ "at": 7 })), "is not of type"),
    ]
}

#[test]
fn bad_input_is_named_on_the_plugin_and_on_a_rollout_that_waits_until_it_is_mended() {
    let (hub, folder, registry) = (Hub::shared(), Folder::new(), Server::answering(503, ""));
    let cases = bad_specs(&folder, &registry);
    let fleet = Fleet::new(hub, unique!("unfit"), cases.len());
    fleet.add_policy("platform");
    let mut waiting = Vec::new();
    for (number, (kind, spec, cause)) in (1..).zip(cases) {
        let (name, site) = (fleet.id.and(kind), format!("unfit-{number}"));
        let plugin = Plugin::create(hub, name, spec);
        assert_eq!(condition(&plugin.until_degraded(cause), "Available")["status"], "False", "{kind}");
        let rollout = roll_out_with(&fleet, &name, &site);
        rollout.until_plugin_says(&name, cause);
        waiting.push((plugin, rollout, site));
    }

    assert_eq!(fleet.enforcement_log(), [""; 0]);
    // The component that only lacked a grant has fewer hook points than the labeller.
    let mut points = json!([]);
    for (plugin, rollout, site) in &mut waiting {
        plugin.replace(with(labeller(json!({ "file": MISBEHAVE })), "hookPoints", points));
        rollout.until_succeeded(&[site]);
        points = plugin.until_serving()["status"]["hookPoints"].take();
    }
}

#[test]
fn the_last_good_version_serves_through_each_kind_of_bad_input() {
    let (hub, folder, registry) = (Hub::shared(), Folder::new(), Server::answering(503, ""));
    let cases = bad_specs(&folder, &registry);
    let fleet = Fleet::new(hub, unique!("steady"), cases.len());
    fleet.add_policy("platform");
    let mut plugin = Plugin::create(hub, fleet.id, labeller(save(&folder, "good", &edition(1))));
    plugin.until_serving();

    for (number, (kind, spec, cause)) in (1..).zip(cases) {
        plugin.replace(spec);
        let degraded = plugin.until_degraded(cause);
        assert_eq!(condition(&degraded, "Available")["status"], "True", "{kind}");
        assert_eq!(degraded["status"]["digest"], sha256(&edition(1)), "{kind}");
        let site = format!("steady-{number}");
        fleet.roll_out(kind, using("steady", &[&site])).until_succeeded(&[&site]);
        assert_eq!(fleet.labels(&site), json!({ "edition-01": "true" }), "{kind}");
    }
    plugin.delete();
}

#[test]
fn a_restart_brings_back_the_component_that_served_a_broken_or_unmanaged_plugin() {
    let (hub, folder) = (Hub::new(), Folder::new());
    let fleet = Fleet::new(&hub, unique!("restored"), 2);
    fleet.add_policy("platform");
    let controller = hub.start_controller();
    let edits = [
        (unique!("broken"), labeller(save(&folder, "broken", b"text")), "LoadFailed"),
        (
            unique!("left-alone"),
            with(labeller(json!({ "file": MISBEHAVE })), "managementState", json!("Unmanaged")),
            "CurrentlyUnmanaged",
        ),
    ];
    for (name, spec, reason) in edits {
        let mut plugin = Plugin::create(&hub, name, labeller(save(&folder, "good", &edition(1))));
        plugin.until_serving();
        plugin.replace(spec);
        plugin.until_reason("Degraded", reason);
    }

    drop(controller);
    let _controller = hub.start_controller();
    for (name, site) in [("broken", "restored-1"), ("left-alone", "restored-2")] {
        roll_out_with(&fleet, name, site).until_succeeded(&[site]);
        assert_eq!(fleet.labels(site), json!({ "edition-01": "true" }), "{name}");
    }
}

#[test]
fn a_running_rollout_keeps_its_component_across_a_restart_and_when_that_is_gone_waits_to_be_repinned() {
    let (hub, folder) = (Hub::new(), Folder::new());
    let fleet = Fleet::new(&hub, unique!("pinned"), 5);
    fleet.add_policy("platform");
    let sites = ["pinned-1", "pinned-2", "pinned-3", "pinned-4"];
    sites.iter().for_each(|site| fleet.hold(site));
    let label_when_enforced = |site| {
        fleet.until_enforced(site, "platform");
        fleet.labels(site).as_object().unwrap().keys().cloned().collect::<String>()
    };
    let release = |number| {
        labeller(with(save(&folder, "plugin.wasm", &edition(number)), "digest", json!(sha256(&edition(number)))))
    };
    let controller = hub.start_controller();
    let mut plugin = Plugin::create(&hub, fleet.id, release(1));
    let rollout = fleet.roll_out("upgrade", using("pinned", &sites));
    assert_eq!(label_when_enforced("pinned-1"), "edition-01");

    // A new release serves new rollouts, with no restart.
    plugin.replace(release(2));
    let newer = plugin.until_serving()["status"]["digest"].take();
    roll_out_with(&fleet, "pinned", "pinned-5").until_succeeded(&["pinned-5"]);
    assert_eq!(label_when_enforced("pinned-5"), "edition-02");
    fleet.release("pinned-1");
    assert_eq!(label_when_enforced("pinned-2"), "edition-01");

    drop(controller);
    hub.clear_cache();
    let controller = hub.start_controller();
    fleet.release("pinned-2");
    assert_eq!(label_when_enforced("pinned-3"), "edition-01");

    drop(controller);
    hub.clear_cache();
    delete_copies(&hub);
    let _controller = hub.start_controller();
    fleet.release("pinned-3");
    let told = rollout.until_plugin_says("pinned", &format!("this rollout started with, {}", sha256(&edition(1))));
    assert!(told.contains("tranche.dev/repin"), "{told}");

    let repinned = rollout.annotate("tranche.dev/repin", &newer);
    assert_eq!(label_when_enforced("pinned-4"), "edition-02");
    assert!(fleet.until_enforced("pinned-4", "platform").version > version(&repinned));
    fleet.release("pinned-4");
    rollout.until_succeeded(&sites);
}
