//! Inspections: findings, remedies and their guards.

use std::sync::{Arc, Mutex};

use tranche_api::plugin::{Finding, GroupKind};
use tranche_core::{
    hook::{Answer, Fix, Notice, Point::*, Read, Remedy, Returned},
    outside::HubQuery,
};
use tranche_sim::outside::{FakeOutside, ObjectChange};

use super::{having_read, kind};
use crate::support::*;

const HOLD: &str = "example.com/hold";

fn hosts() -> GroupKind {
    kind("metal3.io", "BareMetalHost")
}

fn key(name: &str) -> Key {
    Key::new("site", name)
}

fn host(name: &str) -> Value {
    let metadata = json!({ "namespace": "site", "name": name, "finalizers": [HOLD] });
    json!({ "apiVersion": "metal3.io/v1alpha1", "kind": "BareMetalHost", "metadata": metadata, "spec": {} })
}

/// Finds each host that is being deleted, and gives the remedy for it.
fn stuck_hosts(outside: &FakeOutside) -> (Vec<Finding>, Vec<Remedy>) {
    let page = outside.read(&HubQuery { kind: hosts(), limit: 500, ..HubQuery::default() }, 1 << 20).unwrap();
    let stuck = page.objects.iter().map(|host| &host["metadata"]).filter(|meta| meta["deletionTimestamp"].is_string());
    let each = stuck.map(|metadata| {
        let [name, uid, resource_version] =
            ["name", "uid", "resourceVersion"].map(|it| metadata[it].as_str().unwrap().into());
        let (namespace, reason, message) = ("site".into(), "Stuck".into(), "it is held".into());
        let finding = Finding { kind: hosts(), namespace, name, reason, message, since: None };
        let (key, fix) = (key(&finding.name), Fix::RemoveFinalizer(HOLD.into(), 0));
        (finding, Remedy { kind: hosts(), key, uid, resource_version, fix, why: "it is stuck".into() })
    });
    each.unzip()
}

fn inspection(findings: Vec<Finding>, remedies: Vec<Remedy>) -> Returned {
    having_read([Read::Hub(hosts(), Key::default())], returned(Ok(Answer::Inspect(findings, remedies))))
}

fn inspector() -> Script {
    let reads = json!({ "hubReads": [{ "group": "metal3.io", "kind": "BareMetalHost", "namespaces": ["*"] }] });
    script("inspector", &[Inspect]).granted(reads).reaches_out(|_, outside| inspection(stuck_hosts(outside).0, vec![]))
}

fn remediator() -> Script {
    let remedies = json!({ "remedies": [{ "group": "metal3.io", "kind": "BareMetalHost", "finalizers": [HOLD] }] });
    inspector().granted(remedies).reaches_out(|_, outside| {
        let (findings, remedies) = stuck_hosts(outside);
        inspection(findings, remedies)
    })
}

/// The host `a` is deleted at 5:00, and `b` is left alone.
fn site(plugin: Script) -> Hub {
    let mut hub = hub(&[], &[]).plugin(plugin).at("5:00", Edit::Other(hosts(), key("a"), ObjectChange::Delete));
    hub.setup.outside.objects = vec![host("a"), host("b")];
    hub
}

fn findings(run: &Run) -> Vec<String> {
    run.lines(|what| match what {
        TraceEvent::Finding { finding, holds, .. } => {
            Some(format!("{}{}", if *holds { "+" } else { "-" }, finding.name))
        }
        _ => None,
    })
}

fn is_there(run: &Run, name: &str) -> bool {
    run.world.get_other(&hosts(), &key(name)).is_some()
}

#[test]
fn a_finding_follows_the_object_and_keeps_its_first_time_across_a_restart() {
    let free = Edit::Other(hosts(), key("a"), ObjectChange::Merge(json!({ "metadata": { "finalizers": null } })));
    let hub = site(inspector().granted(json!({ "events": true }))).at("7:00", Edit::Restart(time("1:00")));
    let run = hub.at("20:00", free).play_until("10:00");
    assert_eq!(run.plugin("inspector").findings[0].since, Some(moment("5:00")));
    let run = run.play_on();
    assert_eq!(run.calls.lines(), ["0:00 inspect", "5:00 inspect", "8:00 inspect", "20:00 inspect"]);
    assert_eq!(findings(&run), ["5:00 +a", "20:00 -a"]);
    assert_eq!(run.notices(), ["5:00 Warning Stuck: Plugin inspector: it is held"]);
}

#[test]
fn findings_are_capped_and_the_rest_are_counted() {
    let mut hub = site(inspector());
    let deleted = json!({ "metadata": { "deletionTimestamp": "2025-01-01T00:00:00Z" } });
    hub.setup.outside.objects = (0..130).map(|number| merged(host(&format!("h{number}")), deleted.clone())).collect();
    let status = hub.play().plugin("inspector");
    assert_eq!((status.findings.len(), status.findings_omitted), (100, 30));
}

#[test]
fn findings_do_not_outlast_the_inspections_that_made_them() {
    let blind = json!({ "source": source("inspector", "2"), "hookPoints": ["report"] });
    for spec in [json!({ "managementState": "Removed" }), blind] {
        let hub = site(inspector()).component(script("inspector", &[Report]).version("2"));
        assert_eq!(findings(&hub.at("9:00", edit_plugin("inspector", spec)).play()), ["5:00 +a", "9:00 -a"]);
    }
}

#[test]
fn a_granted_remedy_is_applied_and_recorded() {
    let run = site(remediator()).play();
    assert_eq!((is_there(&run, "a"), is_there(&run, "b")), (false, true));
    let act = "acted to remove the finalizer example.com/hold from BareMetalHost.metal3.io site/a: it is stuck";
    assert_eq!(run.notices(), [format!("5:00 Normal RemedyApplied: Plugin inspector: {act}")]);
    assert_eq!(findings(&run), ["5:00 +a", "5:05 -a"]);
}

#[test]
fn a_remedy_that_is_not_granted_is_not_applied_and_the_plugin_says_why() {
    let elsewhere = json!([{ "group": "metal3.io", "kind": "BareMetalHost", "namespaces": ["other"] }]);
    let other_finalizer = json!([{ "group": "metal3.io", "kind": "BareMetalHost", "finalizers": ["other"] }]);
    for (grant, value) in [("remedies", Value::Null), ("remedies", other_finalizer), ("hubReads", elsewhere)] {
        let hub = site(remediator().granted(json!({ grant: value }))).at("6:00", Edit::Restart(time("0:01")));
        let run = hub.play_until("10:00");
        assert!(is_there(&run, "a"));
        assert_holds(&[run.plugin("inspector").conditions[2].message.clone()], &[&format!("spec.grants.{grant}")]);
    }
}

#[test]
fn a_remedy_for_an_object_that_has_changed_or_been_replaced_since_it_was_read_is_not_applied() {
    let spoil: [fn(&mut Remedy); 3] = [
        |remedy| remedy.resource_version = "1".into(),
        |remedy| remedy.uid = "an-earlier-one".into(),
        |remedy| remedy.fix = Fix::RemoveFinalizer(HOLD.into(), 1),
    ];
    for spoil in spoil {
        let stale = remediator().reaches_out(move |_, outside| {
            let (findings, mut remedies) = stuck_hosts(outside);
            remedies.iter_mut().for_each(spoil);
            inspection(findings, remedies)
        });
        let mut hub = site(stale);
        hub.setup.outside.objects[0]["metadata"]["finalizers"] = json!([HOLD, "someone-elses"]);
        let run = hub.play_until("10:00");
        assert_eq!(
            run.world.get_other(&hosts(), &key("a")).unwrap()["metadata"]["finalizers"],
            json!([HOLD, "someone-elses"])
        );
        assert_eq!(run.notices().len(), 1);
        assert_holds(&run.notices(), &["5:00 Warning RemedyFailed", "could not remove the finalizer"]);
    }
}

#[test]
fn a_remedy_sets_a_granted_field_of_a_kind_that_rollouts_read_too() {
    let clusters = || kind("cluster.open-cluster-management.io", "ManagedCluster");
    let grants = json!({
        "hubReads": [merged(json!(clusters()), json!({ "namespaces": ["*"] }))],
        "remedies": [merged(json!(clusters()), json!({ "fields": ["/spec/hubAcceptsClient"] }))],
    });
    let seen = Arc::new(Mutex::new(vec![]));
    let log = seen.clone();
    let accepter = script("x", &[Inspect]).granted(grants).reaches_out(move |_, outside| {
        let query = HubQuery { kind: clusters(), labels: "name in (b)".into(), limit: 9, ..HubQuery::default() };
        let [cluster] = &outside.read(&query, 4096).unwrap().objects[..] else { panic!("not just b") };
        log.lock().unwrap().push(cluster["spec"].to_string());
        let [uid, resource_version] =
            ["uid", "resourceVersion"].map(|it| cluster["metadata"][it].as_str().unwrap().into());
        let fix = Fix::Set("/spec/hubAcceptsClient".into(), true.into());
        let remedy = Remedy { kind: clusters(), key: Key::global("b"), uid, resource_version, fix, why: "".into() };
        let remedies = (cluster["spec"] == json!({})).then_some(remedy).into_iter().collect();
        having_read([Read::Hub(clusters(), Key::default())], returned(Ok(Answer::Inspect(vec![], remedies))))
    });
    hub(&["a", "b"], &[]).amend("b", json!({ "spec": {} })).plugin(accepter).play();
    assert_eq!(*seen.lock().unwrap(), ["{}", r#"{"hubAcceptsClient":true}"#]);
}

#[test]
fn in_monitor_mode_an_inspection_only_records_what_it_would_do() {
    let talker =
        remediator().spec(json!({ "monitor": true })).granted(json!({ "events": true })).reaches_out(|_, outside| {
            let remedies = stuck_hosts(outside).1;
            let notice = Notice { warning: true, reason: "Freed".into(), note: "a".into(), cluster: None };
            let (notices, withheld) = remedies.iter().map(|_| (notice.clone(), "POST tickets /".to_owned())).unzip();
            Returned { notices, withheld, ..inspection(vec![], remedies) }
        });
    let run = site(talker).play();
    assert!(is_there(&run, "a"));
    let expected = [
        "5:00 would remove the finalizer example.com/hold from BareMetalHost.metal3.io site/a: it is stuck",
        "5:00 would send POST tickets /",
        "5:00 would record the Event Freed: a",
    ];
    let records = run.notices().into_iter().map(|line| line.replace("Normal PluginMonitored: Plugin inspector: ", ""));
    assert_eq!(records.collect::<Vec<_>>(), expected);
}

#[test]
fn an_inspection_comes_again_at_the_time_that_it_names() {
    let patient = inspector()
        .answers(|call| Returned { ask_again: Some(moment("30:00")).filter(|it| *it > call.now), ..agree(call) });
    assert_eq!(site(patient).play().calls.lines(), ["0:00 inspect", "30:00 inspect"]);
}
