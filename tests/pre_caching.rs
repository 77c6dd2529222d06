//! Pre-caching, with the test as the spoke.

use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, Server, unique, until};

#[test]
fn a_release_from_the_graph_is_pre_cached_with_the_overrides_before_the_rollout_starts() {
    let (hub, site) = (Hub::shared(), "precache-1");
    let fleet = Fleet::new(hub, unique!("precache"), 1);
    let graph = Server::answering(200, r#"{"nodes":[{"version":"4.18.9","payload":"release@sha256:9"}]}"#);
    let spec = json!({ "upstream": graph.url(), "channel": "stable", "desiredUpdate": { "version": "4.18.9" } });
    fleet.add_policy_for(
        "platform",
        json!({ "kind": "ClusterVersion", "metadata": { "name": "version" }, "spec": spec }),
    );
    let config_maps = hub.core("ConfigMap", "precache");
    for (name, pattern) in [("cluster-group-upgrade-overrides", "aws"), ("unrelated", "gcp")] {
        config_maps.create(json!({ "metadata": { "name": name }, "data": { "excludePrecachePatterns": pattern } }));
    }
    let spec = json!({
        "enable": false, "preCaching": true, "preCachingConfigRef": { "name": "disks" }, "managedPolicies": ["platform"],
    });
    let rollout = fleet.roll_out("upgrade", spec);
    rollout.until_reason("PrecacheSpecValid", "PrecacheSpecIncomplete");
    fleet
        .objects(Kind::PreCachingConfig)
        .create(json!({ "metadata": { "name": "disks" }, "spec": { "spaceRequired": "40Gi" } }));

    let (views, actions) = (hub.objects(Kind::ManagedClusterView, site), hub.objects(Kind::ManagedClusterAction, site));
    let answer = |name: &str, found: Option<Value>| {
        let (status, message) = if found.is_some() { ("True", "found") } else { ("False", "not found") };
        let condition = json!({
            "type": "Processing", "status": status, "reason": "Read", "message": message,
            "lastTransitionTime": "2026-01-01T00:00:00Z",
        });
        views.patch_status(name, json!({ "conditions": [condition], "result": found }));
    };
    let show = |view: &str, found: Option<Value>| {
        let name = format!("view-precache-{view}");
        until(&format!("{name} exists"), || views.get(&name));
        answer(&name, found);
    };

    let is_of_version = |view: &Value| view["spec"]["scope"]["resource"] == "ClusterVersion";
    let view = until("the ClusterVersion is viewed", || views.list().into_iter().find(is_of_version));
    let version = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": { "name": "version" },
        "status": { "desired": { "image": "release:4.17.9-aarch64" } },
    });
    answer(view["metadata"]["name"].as_str().unwrap(), Some(version));
    let wanted = json!({
        "platformImage": "release@sha256:9", "platformImages": { "arm64": "release@sha256:9" },
        "excludePrecachePatterns": ["aws"], "spaceRequired": "40",
    });
    rollout.until("has its spec", |cgu| cgu["status"]["precaching"]["spec"] == wanted);

    let object = |status| {
        Some(json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": { "name": "x" }, "status": status }))
    };
    show("namespace", None);
    for view in ["spec-configmap", "service-acct", "cluster-role-binding"] {
        show(view, object(json!({})));
    }
    let launch = until("the Job is ordered", || actions.get("precache-job-create"));
    let pod = &launch["spec"]["kube"]["template"]["spec"]["template"]["spec"];
    assert_eq!(pod["containers"][0]["image"], "registry.example/precache");
    show("job", object(json!({ "succeeded": 1 })));
    rollout.until_reason("PrecachingSuceeded", "PrecachingCompleted");

    rollout.edit(json!({ "enable": true }));
    rollout.until_succeeded(&[site]);
    let left = [views.list(), actions.list()].concat().into_iter().map(|object| object["metadata"]["name"].clone());
    assert_eq!(left.collect::<Vec<_>>(), ["precache-crb-delete", "precache-ns-delete"]);
    assert_eq!(graph.lines(), ["GET /?channel=stable&arch=arm64"]);
}
