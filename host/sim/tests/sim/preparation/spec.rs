//! What is pre-cached, and what keeps a job from beginning.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering},
};

use tranche_api::plugin::GroupKind;
use tranche_core::outside::HttpReply;
use tranche_sim::outside::{Service, UPDATE_GRAPH};

use super::*;

const CONFIG: Kind = Kind::PreCachingConfig;

fn olm(compliance: &str, kind: &str, spec: Value) -> Value {
    let metadata = json!({ "name": "thing", "namespace": "operators" });
    let object =
        json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": kind, "metadata": metadata, "spec": spec });
    json!({ "complianceType": compliance, "objectDefinition": object })
}

fn holding_all(entries: &[Value]) -> Value {
    template("ConfigurationPolicy", json!({ "object-templates": entries }))
}

fn config(spec: Value) -> Value {
    json!({ "metadata": { "namespace": "default", "name": "config" }, "spec": spec })
}

fn with_config() -> Value {
    json!({ "preCaching": true, "enable": false, "preCachingConfigRef": { "name": "config" } })
}

fn spec(run: &Run) -> &Value {
    &run.json(UP)["precaching"]["spec"]
}

fn by_version() -> Value {
    let update = json!({ "version": "4.18.9" });
    cluster_version(json!({ "upstream": "https://graph.example/v1", "channel": "stable", "desiredUpdate": update }))
}

/// Gives the hub a graph that answers so until 10:00, and then knows the release. Also gives how often it is asked.
fn graph(mut hub: Hub, at_first: Result<(u16, &'static str), &'static str>) -> (Hub, Arc<AtomicUsize>) {
    let asked = Arc::new(AtomicUsize::new(0));
    let count = asked.clone();
    let service = Service::new(move |now, request| {
        assert_eq!(request.path, "/v1?channel=stable");
        count.fetch_add(1, Ordering::Relaxed);
        let good = (200, r#"{"nodes":[{"version":"4.18.9","payload":"release@sha256:9"}]}"#);
        let (status, body) = if now < time("10:00") { at_first? } else { good };
        Ok(HttpReply { status, headers: vec![], body: body.into() })
    });
    hub.setup.outside.services.insert(UPDATE_GRAPH.into(), service);
    (hub, asked)
}

#[test]
fn a_policy_that_is_complied_with_is_pre_cached_and_a_subscription_that_must_go_is_not() {
    let subscription = |compliance, name| olm(compliance, "Subscription", json!({ "name": name, "channel": "stable" }));
    let operators =
        [subscription("musthave", "ptp"), subscription("mustnothave", "old"), subscription("musthave", "{{ .x }}")];
    let hub = hub(&["a"], &["catalog", "operators"])
        .amend("catalog", holding_all(&[olm("musthave", "CatalogSource", json!({ "image": "index:v2" }))]))
        .amend("operators", holding_all(&operators))
        .site("a", |site| site.compliant = Policies::Named(["catalog".into()].into()));
    let run = hub.cgu([on(Job::PreCaching), disabled()]).play();
    let wanted = json!({ "operatorsIndexes": ["index:v2"], "operatorsPackagesAndChannels": ["ptp:stable"], "spaceRequired": "35" });
    assert_eq!(spec(&run), &wanted);
    run.assert_says(&["passes over", "Subscription thing"]);
}

#[test]
fn the_package_of_an_operator_policy_is_pre_cached_unless_it_must_go_or_has_no_channel() {
    let asking = |compliance, subscription| {
        template("OperatorPolicy", json!({ "complianceType": compliance, "subscription": subscription }))
    };
    let hub = hub(&["a"], &["catalog", "ptp", "old", "default"])
        .amend("catalog", holding_all(&[olm("musthave", "CatalogSource", json!({ "image": "index:v2" }))]))
        .amend("ptp", asking("musthave", json!({ "name": "ptp", "channel": "stable" })))
        .amend("old", asking("mustnothave", json!({ "name": "old", "channel": "stable" })))
        .amend("default", asking("musthave", json!({ "name": "sriov" })));
    let run = hub.cgu([on(Job::PreCaching), disabled()]).play();
    assert_eq!(spec(&run)["operatorsPackagesAndChannels"], json!(["ptp:stable"]));
    run.assert_says(&["passes over", "OperatorPolicy template"]);
}

#[test]
fn a_release_from_a_hub_template_is_pre_cached_if_it_is_the_same_on_every_cluster() {
    let play = |on_b: &str| {
        let templated = cluster_version(json!({ "desiredUpdate": { "image": "release:{{hub .tag hub}}" } }));
        let hub = hub(&["a", "b"], &["p"]).amend("p", templated).site("a", |site| site.hub_value = "one".into());
        hub.site("b", |site| site.hub_value = on_b.into()).cgu([on(Job::PreCaching), disabled()]).play()
    };
    assert_eq!(spec(&play("one"))["platformImage"], "release:one");
    play("two").assert_refused(&["templatized ClusterVersion"]);
}

#[test]
fn the_release_that_the_clusters_are_leaving_is_not_pre_cached() {
    let hub = hub(&["a"], &["old", "p"]).amend("p", by_version());
    let hub = hub.amend("old", cluster_version(json!({ "desiredUpdate": { "image": "old-release" } })));
    let hub = hub.site("a", |site| site.compliant = Policies::Named(["old".into()].into()));
    assert_eq!(spec(&hub.cgu([on(Job::PreCaching)]).play())["platformImage"], "registry.example/release:4.18.9");
}

#[test]
fn the_config_wins_over_the_overrides_and_what_a_cluster_was_sent_no_longer_changes() {
    let data = json!({ "excludePrecachePatterns": " aws\n\nazure\n", "precache.spaceRequired": "1 GiB" });
    let overrides =
        json!({ "metadata": { "namespace": "default", "name": "cluster-group-upgrade-overrides" }, "data": data });
    let hub = fleet(&["a"]).with(Kind::Overrides, overrides).cgu([with_config()]);
    let hub = hub.with(CONFIG, config(json!({ "spaceRequired": "40GB", "additionalImages": ["x", "y"] })));
    let run = hub.at("2:00", Edit::Delete(CONFIG, cgu_key("config"))).play_until("5:00");
    let sent = run.world.made_on("a").find(|object| object["kind"] == "ConfigMap").unwrap();
    let wanted = json!({
        "platform.image": "release", "operators.indexes": "", "operators.packagesAndChannels": "",
        "excludePrecachePatterns": "aws\nazure", "additionalImages": "x\ny", "spaceRequired": "38",
    });
    assert_eq!(sent["data"], wanted);
    assert_eq!(spec(&run)["spaceRequired"], "38");
}

#[test]
fn a_missing_or_bad_config_is_named_and_pre_caching_begins_once_it_is_mended() {
    let mend = Edit::Patch(CONFIG, cgu_key("config"), json!({ "spec": { "spaceRequired": "40 GiB" } }));
    let hub = fleet(&["a"]).cgu([with_config()]).at("20:00", mend);
    let run = hub.at("10:00", Edit::Create(CONFIG, config(json!({ "spaceRequired": "plenty" })))).play_until("9:00");
    run.assert_refused(&["PrecacheSpecIncomplete", "PreCachingConfig.ran.openshift.io \"config\" not found"]);
    let run = run.play_to("19:00");
    run.assert_refused(&["PreCachingConfig default/config", "spaceRequired \"plenty\" is not a size"]);
    assert_eq!(job_events(&run.play_on(), "a")[0], "20 PreCaching Began");
}

#[test]
fn policies_that_give_nothing_to_pre_cache_are_refused_with_the_cause() {
    let catalog = holding_all(&[olm("musthave", "CatalogSource", json!({ "image": "index" }))]);
    for (policy, words) in [
        (json!({}), "no software spec provided"),
        (cluster_version(json!({ "channel": "stable" })), "no software spec provided"),
        (catalog, "olm index provided, but no packages"),
        (cluster_version(json!({ "desiredUpdate": { "version": "4.18.9" } })), "must have upstream, channel, and"),
        (cluster_version(json!({ "desiredUpdate": { "version": "{{ .v }}" } })), "templatized ClusterVersion"),
    ] {
        let run = hub(&["a"], &["p"]).amend("p", policy).cgu([on(Job::PreCaching)]).play();
        run.assert_refused(&["PrecacheSpecValid False", words]);
    }
}

#[test]
fn lists_that_would_not_fit_into_the_status_are_refused() {
    let images = (0..15_000).map(|n| format!("{n:0>97}")).collect_vec();
    let run = fleet(&["a"]).with(CONFIG, config(json!({ "additionalImages": images }))).cgu([with_config()]).play();
    run.assert_refused(&["would not fit"]);
}

#[test]
fn an_unset_image_or_a_hub_without_actions_is_named() {
    for (job, variable) in [(Job::PreCaching, "PRECACHE_IMG"), (Job::Backup, "RECOVERY_IMG")] {
        let mut unset = fleet(&["a"]).cgu([on(job)]);
        let mut plain = unset.clone();
        unset.setup.job_images = Default::default();
        unset.play().assert_refused(&[variable, "is not set"]);

        let resource = ACTION.resource();
        plain.setup.outside.unserved.insert(GroupKind { group: resource.group, kind: resource.kind });
        plain.play().assert_refused(&["does not serve ManagedClusterAction"]);
    }
}

#[test]
fn a_graph_that_is_down_or_sends_nonsense_is_named_and_asked_again_ever_more_slowly() {
    for (at_first, words) in [
        (Err("connection refused"), "unable to request update graph on url https://graph.example/v1?channel=stable"),
        (Ok((503, "")), "error response from update graph url"),
        (Ok((200, "<html>")), "unable to unmarshal body"),
        (Ok((200, r#"{"nodes":[]}"#)), "unable to find version 4.18.9"),
    ] {
        let (hub, asked) = graph(hub(&["a"], &["p"]).amend("p", by_version()).cgu([on(Job::PreCaching)]), at_first);
        let run = hub.play_until("9:00");
        run.assert_refused(&[words]);
        let run = run.play_on();
        assert_eq!(spec(&run)["platformImage"], "release@sha256:9");
        assert!(run.ending().ends_with(COMPLETED));
        assert!((8..=10).contains(&asked.load(Ordering::Relaxed)), "{asked:?}");
    }
}

#[test]
fn the_graph_is_not_asked_without_pre_caching() {
    let (hub, asked) = graph(hub(&["a"], &["p"]).amend("p", by_version()).cgu([on(Job::Backup)]), Err("down"));
    assert!(hub.play().ending().ends_with(COMPLETED));
    assert_eq!(asked.load(Ordering::Relaxed), 0);
}
