//! Each cluster pre-caches the release of its own architecture.

use chrono::TimeDelta;
use tranche_core::outside::HttpReply;
use tranche_sim::outside::{Service, SpokeRule, UPDATE_GRAPH};

use super::*;

fn by_version(more: Value) -> Value {
    let update = json!({ "version": "4.18.9" });
    cluster_version(merged(
        json!({ "upstream": "https://graph.example", "channel": "stable", "desiredUpdate": update }),
        more,
    ))
}

fn upgrading(clusters: &[&str]) -> Hub {
    fleet(clusters).amend("p", by_version(json!({}))).cgu([on(Job::PreCaching), disabled()])
}

fn with_status(mut hub: Hub, cluster: &str, status: Value) -> Hub {
    let version = json!({
        "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion", "metadata": { "name": "version" }, "status": status,
    });
    let rule = SpokeRule { clusters: Some([cluster.into()].into()), objects: [version].into(), ..SpokeRule::default() };
    hub.setup.outside.spokes.push(rule);
    hub
}

fn running(hub: Hub, cluster: &str, architecture: &str) -> Hub {
    let message = format!(r#"Payload loaded version="4.17.9" image="release@sha256:1f" architecture="{architecture}""#);
    with_status(
        hub,
        cluster,
        json!({ "conditions": [{ "type": "ReleaseAccepted", "status": "True", "message": message }] }),
    )
}

/// The tag of the release that a cluster's Job has been told to pull.
#[track_caller]
fn pulled(run: &Run, cluster: &str) -> String {
    let sent = run.world.made_on(cluster).find(|object| object["kind"] == "ConfigMap").unwrap();
    sent["data"]["platform.image"].as_str().unwrap().rsplit(':').next().unwrap().into()
}

#[test]
fn each_cluster_of_a_mixed_fleet_pulls_its_own_release() {
    let hub = running(running(upgrading(&["a", "b", "c", "d", "e"]), "a", "amd64"), "b", "arm64");
    let hub = with_status(hub, "c", json!({ "desired": { "architecture": "Multi" } }));
    let run = hub.label("d", json!({ "kubernetes.io/arch": "s390x" })).play_until("5:00");
    let wanted = ["4.18.9", "4.18.9-arm64", "4.18.9-multi", "4.18.9-s390x", "4.18.9"];
    assert_eq!(["a", "b", "c", "d", "e"].map(|cluster| pulled(&run, cluster)), wanted);
    run.assert_says(&["do not tell their architecture", "kubernetes.io/arch", "The first are: e"]);
    let run = run.play_on();
    run.assert_says(&["Precaching is completed for all clusters"]);
    assert_eq!(run.world.list(VIEW).count(), 0);
}

#[test]
fn an_offline_cluster_holds_nobody_up_and_gets_its_release_when_it_is_back() {
    let hub = offline(running(running(upgrading(&["a", "b"]), "a", "amd64"), "b", "arm64"), "b", "0:00", "30:00");
    let run = hub.at("25:00", Edit::Restart(TimeDelta::seconds(5))).play_until("29:00");
    assert_eq!(run.json(UP)["precaching"]["status"], json!({ "a": "Succeeded", "b": "PreparingToStart" }));
    assert_eq!(pulled(&run.play_to("38:00"), "b"), "4.18.9-arm64");
}

#[test]
fn an_architecture_in_the_policy_holds_for_every_cluster() {
    let multi = json!({ "desiredUpdate": { "architecture": "Multi" } });
    for (more, tag) in
        [(multi, "4.18.9-multi"), (json!({ "upstream": "https://graph.example?arch=s390x" }), "4.18.9-s390x")]
    {
        let run = running(upgrading(&["a"]), "a", "arm64").amend("p", by_version(more)).play_until("5:00");
        assert_eq!(pulled(&run, "a"), tag);
    }
}

#[test]
fn an_architecture_that_the_graph_lacks_holds_up_only_its_own_clusters() {
    let mut hub = running(running(upgrading(&["a", "b"]), "a", "amd64"), "b", "arm64");
    let graph = Service::new(|_, request| {
        let nodes = if request.path.contains("arm64") { "" } else { r#"{"version":"4.18.9","payload":"release:1"}"# };
        Ok(HttpReply { status: 200, headers: vec![], body: format!(r#"{{"nodes":[{nodes}]}}"#).into() })
    });
    hub.setup.outside.services.insert(UPDATE_GRAPH.into(), graph);
    let run = hub.play_until("20:00");
    assert_eq!(run.json(UP)["precaching"]["status"], json!({ "a": "Succeeded", "b": "PreparingToStart" }));
    run.assert_says(&["Clusters that are arm64 get no image", "4.18.9"]);
}
