use super::*;
use tranche_core::hook::*;

fn dump(name: &str, hub: Hub, until: &str, kinds: &[Kind]) {
    let run = hub.play_until(until);
    let items = kinds
        .iter()
        .flat_map(|kind| {
            run.world.list(*kind).map(move |it| {
                merged(it.clone(), json!({ "apiVersion": kind.resource().api_version(), "kind": kind.to_string() }))
            })
        })
        .collect_vec();
    fs::write(
        format!("{STORED}/{name}.json"),
        json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string(),
    )
    .unwrap();
}

fn component(name: &str, hook: &str, spec: Value) -> Value {
    let source = json!({ "file": format!("../../tests/frozen/0.1.0/components/{hook}.wasm") });
    json!({ "metadata": { "name": name }, "spec": merged(json!({ "source": source }), spec) })
}

#[test]
#[ignore]
fn make() {
    let cgu = |name: &str, hub: Hub, until: &str| dump(&format!("cgu-{name}"), hub, until, &[CGU]);
    let slow = |point: Point| {
        fleet().partner(&[Point::ClusterStart, Point::ClusterClose, Point::RolloutEnd], move |call| {
            acts(call, |subject| match call.question.point() {
                Point::ClusterStart => (ActionVerdict::Done, Some(format!("ticket-{}", who(subject)))),
                at if at == point => (ActionVerdict::Again(moment("60:00"), "the ticket is being closed".into()), None),
                _ => (ActionVerdict::Done, None),
            })
        })
    };
    cgu("invalid", fleet().cgu([json!({ "batchTimeoutAction": "Stop" })]), "1:00");
    cgu("disabled", fleet().cgu([json!({ "enable": false }), labelling()]), "1:00");
    cgu("blocked", fleet().cgu([json!({ "blockingCRs": [{ "name": "first", "namespace": "default" }] })]), "1:00");
    cgu("pre-caching", fleet().cgu([json!({ "preCaching": true, "enable": false })]), "0:45");
    cgu(
        "backing-up",
        fleet().site("c", |s| s.offline = vec![time("0:00")..time("9:00")]).cgu([json!({ "backup": true })]),
        "0:45",
    );
    cgu("in-batch", fleet().cgu([strategy(2, 240), strategic(json!({ "canaries": ["a"] })), labelling()]), "2:30");
    cgu("sliding", fleet().takes("b", "9:00").cgu([sliding(2, 60), strategic(json!({ "maxFailures": 1 }))]), "2:30");
    cgu("soaking", fleet().amend("p", soak("300")).cgu([]), "1:30");
    cgu("paused", fleet().cgu([]).at("0:30", enable(false)), "3:00");
    cgu("works", fleet().cgu([json!({ "managedPolicies": null, "manifestWorkTemplates": ["t", "u"] })]), "3:30");
    let gate =
        component("ready", "gate", json!({ "settings": { "holdMinutes": 0 }, "overridable": ["refuseAfterMinutes"] }));
    let uses = json!({ "plugins": [{ "name": "ready", "settings": { "refuseAfterMinutes": 45 } }] });
    dump(
        "cgu-gated",
        fleet().site("b", |s| s.offline = vec![time("0:00")..time("90:00")]).with(Kind::Plugin, gate).cgu([uses]),
        "4:00",
        &[CGU, Kind::Plugin],
    );
    cgu("closing", slow(Point::ClusterClose).cgu([using("partner")]), "2:10");
    cgu("recovering", fleet().stuck("b").cgu([strategy(1, 240), strategic(json!({ "clusterTimeout": 3 }))]), "8:00");
    cgu("ending", slow(Point::RolloutEnd).cgu([using("partner")]), "6:10");
    cgu(
        "retrying",
        fleet().stuck("b").cgu([strategy(3, 5)]).at("6:00", edit_spec(UP, json!({ "retry": 1, "enable": false }))),
        "7:00",
    );
    cgu(
        "deleting",
        slow(Point::ClusterClose).cgu([using("partner")]).at("0:30", Edit::Delete(CGU, cgu_key(UP))),
        "0:40",
    );
    cgu("succeeded", fleet().compliant("c").cgu([json!({ "preCaching": true })]), "9:00");
    cgu("timed-out", fleet().stuck("b").cgu([strategy(1, 9), json!({ "batchTimeoutAction": "Abort" })]), "9:59");
    cgu("cancelled", fleet().cgu([]).at("2:30", edit_spec(UP, json!({ "cancel": true }))), "9:00");

    let plugin = |name: &str, hub: Hub| dump(&format!("plugin-{name}"), hub, "5:00", &[Kind::Plugin]);
    let with = |name, hook, spec| fleet().with(Kind::Plugin, component(name, hook, spec));
    let http = json!([{ "name": "webhook", "url": "https://tickets.example.com", "methods": ["POST"], "credentials": { "type": "Header", "secret": { "namespace": "tranche", "name": "token" } } }]);
    plugin(
        "available",
        with(
            "tickets",
            "action",
            json!({ "grants": { "events": true, "http": http }, "priority": 5, "requiredNamespaces": ["fleet"], "settings": { "timeoutSeconds": 2 } }),
        ),
    );
    plugin("load-failed", with("ready", "gate", json!({ "settings": { "holdMinutes": "long" } })));
    plugin("grant-missing", with("tally", "report", json!({})));
    plugin("calls-failing", with("ready", "gate", json!({ "limits": { "memoryMiB": 1 } })).cgu([using("ready")]));
    plugin(
        "unmanaged",
        with("ready", "gate", json!({})).at("1:00", edit_plugin("ready", json!({ "managementState": "Unmanaged" }))),
    );
    plugin(
        "removed",
        with("ready", "gate", json!({})).at("1:00", edit_plugin("ready", json!({ "managementState": "Removed" }))),
    );
    let docs = serde_saphyr::from_multiple::<Value>;
    let dir = concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples/stuck-teardown-is-mended");
    let teardown =
        docs(Box::leak(fs::read_to_string(format!("{dir}/plugin.yaml")).unwrap().into_boxed_str())).unwrap().remove(0);
    let mut hub = fleet().with(Kind::Plugin, merged(teardown, json!({ "spec": { "monitor": true } })));
    hub.setup.outside.objects =
        docs(Box::leak(fs::read_to_string(format!("{dir}/sites.yaml")).unwrap().into_boxed_str())).unwrap();
    let scenario = fs::read_to_string(format!("{dir}/scenario.yaml")).unwrap();
    hub.setup.zero = serde_saphyr::from_str::<Value>(&scenario).unwrap()["start"].as_str().unwrap().parse().unwrap();
    plugin("with-findings", hub);

    let step = |action: &str| json!({ "actions": [action], "rolloutStrategy": { "maxConcurrency": 2, "timeout": 60 } });
    let selector = json!({ "matchExpressions": [{ "key": "name", "operator": "Exists" }] });
    let seed = json!({ "seedImageRef": { "image": "registry.example.com/seed:1", "version": "1" } });
    let spec = json!({ "clusterLabelSelectors": [selector], "ibuSpec": seed, "plan": (["Prep", "Upgrade", "FinalizeUpgrade"].map(step)) });
    let hub = fleet().with(IBGU, json!({ "metadata": { "namespace": "default", "name": UP }, "spec": spec }));
    dump("ibgu-under-way", hub, "3:30", &[IBGU, CGU, Kind::ManagedCluster]);
}
