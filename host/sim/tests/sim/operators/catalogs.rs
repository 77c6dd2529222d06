//! After its CatalogSource has changed, a Subscription's Compliant counts only once it has been resolved.

use chrono::TimeDelta;

use super::*;

const LATEST: &str = "AtLatestKnown";

fn stamp(at: &str) -> String {
    format!("2026-01-01T00:{at:0>5}Z")
}

/// The CatalogSource with the new image, whose pod was made at 0:30.
fn catalog(state: &str, connected: &str) -> Value {
    let connection = json!({ "lastObservedState": state, "lastConnect": stamp(connected) });
    let status = json!({ "connectionState": connection, "registryService": { "createdAt": stamp("0:30") } });
    olm("CatalogSource", "ran", json!({ "spec": { "image": "index:new" }, "status": status }))
}

fn subscribed(status: Value) -> Value {
    let spec = json!({ "name": "ptp", "channel": "stable", "source": "ran", "sourceNamespace": "ops" });
    olm("Subscription", "ptp", json!({ "spec": spec, "status": status }))
}

fn unchanged() -> Value {
    subscribed(json!({ "state": LATEST, "lastUpdated": "2025-01-01T00:00:00Z" }))
}

fn operator_policy() -> Value {
    let subscription = json!({ "name": "ptp", "namespace": "ops" });
    template("OperatorPolicy", json!({ "subscription": subscription, "upgradeApproval": "Automatic" }))
}

/// The cluster takes a minute to get the catalog `p`, and reads Compliant with the Subscription `q` all along.
fn fleet(rules: impl IntoIterator<Item = SpokeRule>) -> Hub {
    let source = olm("CatalogSource", "ran", json!({ "spec": { "image": "index:new" } }));
    let mut hub = hub(&["a"], &["p", "q"]).amend("p", holding(source));
    hub.setup.outside.spokes = rules.into_iter().collect();
    let hub = hub.amend("q", holding(subscribed(json!({ "state": LATEST }))));
    hub.site("a", |site| site.compliant = Policies::Named(["q".into()].into())).cgu([])
}

/// The catalog is ready at 20:00.
fn slow_catalog() -> Vec<SpokeRule> {
    vec![from("0:00", [catalog("CONNECTING", "0:31"), unchanged()]), from("20:00", [catalog("READY", "20:00")])]
}

/// The minute in which the rollout succeeded.
#[track_caller]
fn succeeded(run: &Run) -> u32 {
    let ending = run.ending();
    assert!(ending.ends_with(COMPLETED), "{ending}");
    ending.split(':').next().unwrap().parse().unwrap()
}

#[test]
fn an_operator_with_no_update_goes_on_a_minute_after_its_catalog_is_ready() {
    for hub in [fleet(slow_catalog()), fleet(slow_catalog()).amend("q", operator_policy())] {
        let run = hub.play_until("19:00");
        run.assert_says(&["CatalogSource ops/ran is not ready (on a)"]);
        let run = run.play_on();
        assert_eq!((succeeded(&run), run.objects()), (21, vec![]));
    }
}

#[test]
fn a_restart_neither_skips_the_wait_nor_prolongs_it_by_more_than_the_minute() {
    for (at, minute) in [("10:00", 21), ("20:50", 22)] {
        let run = fleet(slow_catalog()).at(at, Edit::Restart(TimeDelta::seconds(20))).play();
        assert_eq!(succeeded(&run), minute);
    }
}

#[test]
fn ready_does_not_count_for_an_older_pod_or_another_image() {
    let old_image = merged(catalog("READY", "0:40"), json!({ "spec": { "image": "index:old" } }));
    for stale in [catalog("READY", "0:10"), old_image] {
        let run = fleet([from("0:00", [stale, unchanged()]), from("20:00", [catalog("READY", "20:00")])]).play();
        assert_eq!(succeeded(&run), 21);
    }
}

#[test]
fn a_subscription_that_olm_is_not_done_with_holds_its_cluster_until_it_is_updated() {
    let condition =
        |kind| json!({ "state": LATEST, "conditions": [{ "type": kind, "status": "True", "message": "why" }] });
    let health = json!([{ "catalogSourceRef": { "namespace": "ops", "name": "ran" }, "healthy": false }]);
    for (status, cause) in [
        (condition("BundleUnpacking"), "BundleUnpacking why"),
        (condition("ResolutionFailed"), "ResolutionFailed why"),
        (json!({ "state": LATEST, "catalogHealth": health }), "it has CatalogSource ops/ran as unhealthy"),
        (json!({ "state": "UpgradePending" }), "its state is \"UpgradePending\""),
    ] {
        let updated = subscribed(json!({ "state": LATEST, "lastUpdated": stamp("30:00") }));
        let hub = fleet([from("0:00", [catalog("READY", "0:50"), subscribed(status)]), from("30:00", [updated])]);
        let run = hub.play_until("29:00");
        run.assert_says(&["Subscription ops/ptp is not resolved", cause]);
        assert_eq!(succeeded(&run.play_on()), 30);
    }
}

#[test]
fn an_update_that_the_policy_does_not_ask_for_holds_nothing() {
    let pending = subscribed(json!({ "state": "UpgradePending" }));
    let hub = fleet([from("0:00", [catalog("READY", "0:50"), pending])]);
    assert_eq!(succeeded(&hub.amend("q", holding(subscribed(json!({ "installedCSV": "ptp.v1" })))).play()), 2);
}

#[test]
fn a_cluster_that_timed_out_does_not_recover_before_its_catalog_is_ready() {
    let hub = fleet(slow_catalog()).amend(UP, json!({ "spec": strategic(json!({ "clusterTimeout": 5 })) }));
    let run = hub.play_until("19:00");
    assert_eq!(run.results(), ["a timedout at q"]);
    assert_eq!(succeeded(&run.play_on()), 21);
}

#[test]
fn a_retry_waits_for_the_catalog_that_the_attempt_before_changed() {
    let hub = fleet(slow_catalog()).amend(UP, json!({ "spec": strategy(1, 10) }));
    let run = hub.at("15:00", edit_spec(UP, json!({ "retry": 1 }))).play_until("19:00");
    assert_holds(&run.sites(), &["a InFlight", "is not ready"]);
    assert_eq!(run.play_on().results(), ["a complete"]);
}

#[test]
fn a_catalog_that_the_rollout_does_not_change_or_the_operator_does_not_use_is_not_waited_for() {
    let elsewhere = merged(subscribed(json!({ "state": LATEST })), json!({ "spec": { "source": "other" } }));
    let has_catalog = fleet(slow_catalog()).site("a", |site| site.compliant = Policies::Named(["p".into()].into()));
    for hub in [has_catalog, fleet(slow_catalog()).amend("q", holding(elsewhere))] {
        assert_eq!(succeeded(&hub.play()), 1);
    }
}

#[test]
fn where_views_find_nothing_a_cluster_goes_on_once_it_has_turned_compliant_or_after_ten_minutes() {
    assert_eq!(succeeded(&fleet([]).at("3:00", drift("a", "q", false)).play()), 4);
    let run = fleet([]).play();
    assert_eq!(succeeded(&run), 11);
    run.assert_says(&["no view showed that the operators of Policy policies/q had seen their new catalog"]);
}

#[test]
fn a_cluster_that_falls_silent_before_a_view_has_answered_does_not_go_on() {
    let run = fleet(slow_catalog()).cut_off("a", "1:05", None).play();
    assert_eq!(run.results(), ["a timedout at q"]);
}

#[test]
fn an_update_that_the_new_catalog_brings_is_approved_before_the_policy_has_noticed_it() {
    let pending = subscribed(json!({ "state": "UpgradePending", "installplan": { "name": "install-x" } }));
    let spec = json!({ "approval": "Manual", "clusterServiceVersionNames": ["ptp.v2"] });
    let plan = olm("InstallPlan", "install-x", json!({ "spec": spec }));
    let approvals = |wanted: Value| {
        let hub = fleet([from("0:00", [catalog("READY", "0:50"), pending.clone(), plan.clone()])]);
        hub.amend("q", holding(subscribed(wanted))).play_until("1:09").world.list(Kind::ManagedClusterAction).count()
    };
    assert_eq!([approvals(json!({ "state": LATEST })), approvals(json!({}))], [1, 0]);
}
