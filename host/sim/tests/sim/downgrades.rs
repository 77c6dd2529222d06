//! A rollout enforces no release that is lower than the one that a cluster reports.

use crate::{ibgu::ibgu, preparation::cluster_version, support::*};

const REFUSED: &str =
    "b Refused: it reports 4.18.9, and the rollout asks for 4.17.20, which spec.allowDowngradeTo does not list";

fn release(version: &str) -> Value {
    cluster_version(json!({ "desiredUpdate": { "version": version, "image": "release@sha256:1f", "force": true } }))
}

fn reporting(version: &str) -> Value {
    json!({ "openshiftVersion": version })
}

/// The cluster `b` is past 4.17.20, and `a` is not.
fn mixed(hub: Hub) -> Hub {
    hub.label("a", reporting("4.9.30")).label("b", reporting("4.18.9"))
}

fn fleet() -> Hub {
    mixed(hub(&["a", "b"], &["before", "p"])).amend("p", release("4.17.20"))
}

fn touched(run: &Run) -> Vec<String> {
    run.spans().iter().map(|span| span[..1].into()).collect()
}

#[track_caller]
fn assert_b_is_refused(run: &Run) {
    assert_eq!(run.sites(), ["a Complete", REFUSED]);
    assert!(
        run.ending().ends_with("False ClustersRefused: Clusters did not complete: b (refused)"),
        "{}",
        run.ending()
    );
}

#[test]
fn a_cluster_above_the_release_gets_no_policy_no_job_and_no_action() {
    let hub = fleet().cgu([labelling(), json!({ "preCaching": true, "backup": true, "enable": false })]);
    let run = hub.at("60:00", enable(true)).play_until("59:00");
    assert_eq!(run.sites(), ["a Waiting", REFUSED]);
    run.assert_says(&["Refused, since they report a higher release", ": b"]);

    let run = run.play_on();
    assert_b_is_refused(&run);
    assert_eq!(touched(&run), ["a"]);
    let jobs =
        run.lines(|what| if let TraceEvent::Job { cluster, .. } = what { Some(cluster.to_string()) } else { None });
    assert!(!jobs.is_empty() && jobs.iter().all(|line| line.ends_with(" a")), "{jobs:?}");
    assert!(run.actions().iter().all(|line| line.contains(" a ")), "{:?}", run.actions());
}

#[test]
fn a_refusal_outlasts_a_crash_at_any_write() {
    assert_survives_a_crash_at_every_write(mixed(hub(&["a", "b"], &["p"])).amend("p", release("4.17.20")).cgu([]));
}

#[test]
fn the_claim_wins_over_the_label_and_an_images_tag_tells_the_release() {
    let claim =
        |version| json!({ "status": { "clusterClaims": [{ "name": "version.openshift.io", "value": version }] } });
    let tagged = cluster_version(json!({ "desiredUpdate": { "image": "mirror.example:5000/release:4.17.20-x86_64" } }));
    let hub =
        hub(&["a", "b"], &["p"]).amend("p", tagged).label("a", reporting("4.18.9")).label("b", reporting("4.16.1"));
    assert_b_is_refused(&hub.amend("a", claim("4.16.1")).amend("b", claim("4.18.9")).cgu([]).play());
}

#[test]
fn a_cluster_is_not_refused_if_nothing_lower_would_be_enforced_on_it() {
    let entries = json!([{ "objectDefinition": { "kind": "ClusterVersion", "spec": { "desiredUpdate": { "version": "4.17.20" } } } }]);
    let mut informing =
        template("ConfigurationPolicy", json!({ "remediationAction": "InformOnly", "object-templates": entries }));
    informing["spec"]["policy-templates"][0]["objectDefinition"]["metadata"]["name"] = json!("check");
    for hub in [
        fleet().label("b", reporting("4.17.20")),
        fleet().label("b", reporting("4.17.20-rc.1")),
        fleet().label("b", reporting("unknown")),
        fleet().bind("p", only(&["a"])),
        fleet().amend("p", informing),
    ] {
        assert_eq!(touched(&hub.cgu([]).play()), ["a", "b"]);
    }
}

#[test]
fn a_downgrade_is_made_only_to_a_version_that_the_spec_lists() {
    let allowing = |version| fleet().cgu([json!({ "allowDowngradeTo": [version] })]).play();
    assert_eq!(allowing("4.17.20").results(), ["a complete", "b complete"]);
    assert_b_is_refused(&allowing("4.17.21"));
    allowing("4.17").assert_refused(&["spec.allowDowngradeTo", "\"4.17\" is no version"]);
}

#[test]
fn a_retry_takes_a_refused_cluster_once_the_downgrade_is_allowed() {
    let retry = edit_spec(UP, json!({ "retry": 1, "allowDowngradeTo": ["4.17.20"] }));
    assert_eq!(fleet().cgu([]).at("30:00", retry).play().results(), ["a complete", "b complete"]);
}

#[test]
fn a_refused_canary_lets_nobody_start() {
    let run = fleet().cgu([strategic(json!({ "canaries": ["b"] }))]).play();
    assert_eq!(run.spans(), NOTHING);
    assert!(run.ending().contains("False Refused: The canary b is refused: it reports 4.18.9"), "{}", run.ending());
}

#[test]
fn a_rollout_whose_clusters_are_all_refused_does_not_succeed() {
    let run = fleet().cgu([json!({ "clusters": ["b"] })]).play();
    assert_eq!(run.sites(), [REFUSED]);
    assert!(run.ending().contains("False ClustersRefused"), "{}", run.ending());
}

#[test]
fn a_cluster_that_moves_on_while_it_is_queued_is_refused_in_its_turn() {
    for mode in [json!({}), sliding(1, 0)] {
        let hub = fleet().label("b", reporting("4.16.30")).cgu([mode]);
        let run = hub.at("0:30", relabel("b", reporting("4.18.9"))).play();
        assert_b_is_refused(&run);
        assert_eq!(touched(&run), ["a"]);
    }
}

#[test]
fn an_edit_to_a_lower_release_withdraws_enforcement_from_the_clusters_above_it() {
    let hub = mixed(hub(&["a", "b", "c"], &["p"])).label("c", reporting("4.18.9")).amend("p", release("4.18.10"));
    let lowered = Edit::Patch(Kind::Policy, policy_key("p"), release("4.17.20"));
    let run = hub.stuck("a").stuck("b").cgu([strategy(3, 60)]).at("5:00", lowered).play_until("6:00");
    assert!(run.sites().contains(&REFUSED.into()), "{:?}", run.sites());
    // `c` was complete, and would otherwise stay enforced until its batch is over.
    assert_eq!(run.spans(), ["a 0:00-", "b 0:00-5:00", "c 0:00-5:00"]);
}

#[test]
fn a_version_from_a_hub_template_is_read_from_each_child() {
    let hub = mixed(hub(&["a", "b"], &["p"])).label("a", reporting("4.18.9")).amend("p", release("{{hub .v hub}}"));
    let hub =
        hub.site("a", |site| site.hub_value = "4.18.10".into()).site("b", |site| site.hub_value = "4.17.20".into());
    assert_b_is_refused(&hub.cgu([]).play());
}

#[test]
fn a_manifest_work_that_holds_a_lower_release_is_not_made() {
    let version = json!({ "kind": "ClusterVersion", "spec": { "desiredUpdate": { "version": "4.17.20" } } });
    let workload = json!({ "spec": { "manifestWorkTemplate": { "workload": { "manifests": [version] } } } });
    let run = mixed(works_hub(&["a", "b"], &["before", "w"])).amend("w", workload).cgu([]).play();
    assert_b_is_refused(&run);
    assert_eq!(touched(&run), ["a"]);
}

#[test]
fn a_lower_seed_is_refused_and_a_rollback_is_not() {
    let play = |plan| {
        let seed = json!({ "spec": { "ibuSpec": { "seedImageRef": { "version": "4.17.20" } } } });
        let upgraded = || json!({ "lcm.openshift.io/ibgu-upgrade-completed": (plan == "Rollback").then_some("") });
        mixed(hub(&["a", "b"], &[]))
            .label("a", upgraded())
            .label("b", upgraded())
            .with(Kind::ImageBasedGroupUpgrade, merged(ibgu(UP, plan), seed))
            .play()
    };
    assert_eq!(play("Prep+Upgrade").results_of("up-prep-upgrade-0"), ["b refused", "a complete"]);
    assert_eq!(play("Rollback").results_of("up-rollback-0"), ["a complete", "b complete"]);
}

#[test]
fn a_canary_that_one_retry_refuses_is_judged_again_by_the_next() {
    let retry = |number: i64, allowed: Value| edit_spec(UP, json!({ "retry": number, "allowDowngradeTo": allowed }));
    let spec = [strategy(1, 10), strategic(json!({ "canaries": ["b"] })), json!({ "allowDowngradeTo": ["4.17.20"] })];
    let hub = fleet().site("b", |site| site.offline = vec![time("0:00")..time("20:00")]).cgu(spec);
    let run = hub.at("30:00", retry(1, Value::Null)).at("40:00", retry(2, json!(["4.17.20"]))).play_until("39:00");
    run.assert_says(&["The canary b is refused"]);
    assert_eq!(run.play_on().sites(), ["b Complete", "a Complete"]);
}
