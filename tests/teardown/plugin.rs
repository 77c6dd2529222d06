//! `site-teardown` under the controller, installed from the manifests in its manual.

use std::collections::BTreeMap;

use super::*;
use crate::harness::{Plugin, time, unique};

const STEP_SECONDS: i64 = 8;

/// The manual's Plugin, with or without the manual's remedies.
fn spec(with_remedies: bool, settings: Value) -> Value {
    let blocks = include_str!("../../docs/teardown.md").split("```yaml").skip(1);
    let mut manifests =
        blocks.map(|block| serde_saphyr::from_str::<Value>(block.split("```").next().unwrap()).unwrap());
    let mut spec = manifests.nth(with_remedies.into()).unwrap()["spec"].take();
    spec["settings"] = settings;
    spec["limits"] = json!({ "timeMillis": 60_000 });
    spec
}

/// Each finding's reason and message, by its site.
fn findings(plugin: &Value) -> BTreeMap<&str, (&str, &str)> {
    let findings = plugin["status"]["findings"].as_array().into_iter().flatten();
    findings.map(|it| (text(&it["name"]), (text(&it["reason"]), text(&it["message"])))).collect()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

#[track_caller]
fn until_found(plugin: &Plugin, reasons: &[(&str, &str)]) -> Value {
    plugin.until(&format!("finds {reasons:?}"), |plugin| {
        let found = findings(plugin);
        reasons.iter().all(|(site, reason)| found.get(site).is_some_and(|(found, _)| found == reason))
    })
}

/// Waits for this many Events with a reason and about a site, and gives them oldest first.
#[track_caller]
fn until_events(reason: &str, site: &str, count: usize) -> Vec<Value> {
    until(&format!("there are {count} {reason} Events about {site:?}"), || {
        let mut events = hub().resource("events.k8s.io", "v1", "Event", "events", "").list();
        events.retain(|event| event["reason"] == reason && text(&event["note"]).contains(site));
        events.sort_by_key(|event| time(&event["eventTime"]));
        (events.len() >= count).then_some(events)
    })
}

/// Sites that are being deleted, and that no grant may touch.
fn protected_sites(hub: &Hub) -> [Site<'_>; 5] {
    let paused = json!({ "metadata": { "annotations": { "baremetalhost.metal3.io/paused": "" } } });
    [
        Site::new(hub, "moving").host(json!({ "lastUpdated": "2999-01-01T00:00:00Z" })),
        Site::new(hub, "paused").host(json!({})).edit_host(paused),
        Site::new(hub, "future").host(json!({ "provisioning": { "state": "shredding" } })),
        Site::new(hub, "lender"),
        Site::with_labels(hub, "no-site", json!({})),
    ]
    .map(Site::delete)
}

#[test]
fn a_stuck_site_is_diagnosed_and_left_alone_until_the_remedies_are_granted_and_no_other_is_touched() {
    let hub = hub();
    let stuck = [("bad-hint", failed_install()), ("bad-login", bad_credentials())]
        .map(|(name, status)| Site::new(hub, name).host(status).delete());
    let others = protected_sites(hub);
    let borrowing = json!({ "spec": { "userData": { "namespace": "lender", "name": "bmc" } } });
    let living = Site::new(hub, "living").host(bad_credentials()).edit_host(borrowing);
    living.hosts().delete("node");
    let stuck_before = stuck.each_ref().map(Site::until_held);
    let others_before = (others.each_ref().map(Site::until_held), living.content());

    let settings = json!({ "graceSeconds": 1, "stepSeconds": STEP_SECONDS });
    let mut plugin = Plugin::create(hub, unique!("site-teardown"), spec(false, settings.clone()));
    let kept = [("future", "Unknown"), ("lender", "SharedSecret"), ("moving", "InProgress"), ("paused", "HostHeld")];
    let found = until_found(&plugin, &[("bad-hint", "FailedInstall"), ("bad-login", "BadCredentials"), kept[1]]);
    for (site, error) in [("bad-hint", "no disk matches the hints"), ("bad-login", "HTTP 401")] {
        let (reason, message) = findings(&found)[site];
        let holders = format!("Held by: BareMetalHost node ({HOST_FINALIZER}); Secret bmc ({SECRET_FINALIZER}).");
        assert!(message.contains(error) && message.ends_with(&holders), "{message}");
        assert!(text(&until_events(reason, site, 1)[0]["note"]).ends_with(message));
    }

    // The old settings go on serving, and must not be given the new grants.
    plugin.replace(spec(true, json!({ "graceSeconds": "long" })));
    plugin.until_degraded("graceSeconds");
    plugin.until("would act", |plugin| findings(plugin).get("bad-hint").is_some_and(|it| it.1.contains("due now")));
    plugin.replace(spec(true, json!({ "reportEarly": true })));
    until_found(&plugin, &[("bad-hint", "InProgress"), ("bad-login", "InProgress")]);
    assert_eq!(stuck.each_ref().map(Site::content), stuck_before, "nothing is touched yet");

    let hosts = stuck.each_ref().map(|site| site.hosts().record());
    plugin.replace(spec(true, settings));
    for (Site { name, .. }, host) in stuck.iter().zip(hosts) {
        let acts = until_events("RemedyApplied", &format!(" {name}/"), 3);
        let deeds = [
            format!("set /spec/automatedCleaningMode to \"disabled\" on BareMetalHost.metal3.io {name}/node"),
            format!("remove the finalizer {HOST_FINALIZER} from BareMetalHost.metal3.io {name}/node"),
            format!("remove the finalizer {SECRET_FINALIZER} from Secret {name}/bmc"),
        ];
        assert!(acts.iter().zip(deeds).all(|(act, deed)| text(&act["note"]).contains(&deed)), "{acts:#?}");
        let uncleaned =
            host.first("node", "is not cleaned", |host| host["spec"]["automatedCleaningMode"] == "disabled");
        let mut writes = uncleaned["metadata"]["managedFields"].as_array().unwrap().iter();
        let ours = writes.find(|write| write["manager"] == "tranche").unwrap();
        assert!((time(&acts[1]["eventTime"]) - time(&ours["time"])).num_seconds() >= STEP_SECONDS);
    }
    until("the stuck sites are gone", || stuck.iter().all(|site| site.namespace().is_none()).then_some(()));
    plugin.until("finds only the rest", |plugin| findings(plugin).iter().map(|(site, it)| (*site, it.0)).eq(kept));
    assert_eq!((others.each_ref().map(Site::content), living.content()), others_before);
    assert_eq!(until_events("RemedyApplied", "", 6).len(), 6);
}

#[test]
fn a_hub_without_metal3_gives_one_condition_and_nothing_is_touched() {
    let hub = Hub::shared();
    Site::new(hub, "no-metal").delete();
    let secrets = hub.core("Secret", "no-metal");
    secrets.delete("bmc");
    let plugin = Plugin::create(hub, unique!("no-metal"), spec(true, json!({ "graceSeconds": 1 })));

    let found = until_found(&plugin, &[("no-metal", "Unknown")]);
    assert!(findings(&found)["no-metal"].1.contains("the hub does not serve BareMetalHost.metal3.io"));
    let degraded = plugin.until_degraded("the hub does not serve BareMetalHost.metal3.io");
    let reasons = ["Available", "Progressing", "Degraded"].map(|type_| text(&condition(&degraded, type_)["reason"]));
    assert_eq!(reasons, ["AsExpected", "AsExpected", "KindUnavailable"]);
    assert!(secrets.get("bmc").is_some());
    plugin.delete();
}
