//! Running a rollout again on the clusters that did not complete.

use itertools::Itertools;
use tranche_core::hook::Point;

use crate::support::*;

fn retry(number: i64) -> Edit {
    edit_spec(UP, json!({ "retry": number }))
}

/// `b` is away for the first attempt, which ends at 6:00.
fn one_away(hub: Hub, spec: Value) -> Hub {
    hub.site("b", |site| site.offline = vec![time("0:00")..time("20:00")]).cgu([sliding(1, 5), spec])
}

#[test]
fn only_the_clusters_that_did_not_complete_run_again_though_the_selecting_label_is_gone() {
    let spec = json!({
        "clusters": null,
        "clusterSelector": ["due"],
        "remediationStrategy": { "canaries": ["a"] },
        "actions": { "beforeEnable": { "removeClusterLabels": ["due"] } },
    });
    for hub in [hub(&["a", "b"], &["p"]), works_hub(&["a", "b"], &["p"])] {
        let hub = hub.label("a", json!({ "due": "" })).label("b", json!({ "due": "" }));
        let run = one_away(hub, spec.clone()).at("30:00", retry(1)).play();
        assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-6:00 30:00-31:00"]);
        assert_eq!(run.sites(), ["b Complete", "a Complete"]);
        assert!(run.state().starts_with("Succeeded True"));
        let attempt = &run.status().tranche.attempts[0];
        assert_eq!((attempt.number, attempt.reason.as_str()), (1, "TimedOut"));
        assert_eq!(
            attempt.failures.iter().map(|it| it.split(';').next().unwrap()).collect_vec(),
            ["b (TimedOut): it had not got past p at its deadline"]
        );
    }
}

#[test]
fn a_raise_before_the_end_or_after_a_success_does_nothing() {
    let early = one_away(hub(&["a", "b"], &["p"]), json!({ "retry": 3 })).at("2:00", retry(4)).play();
    assert_eq!(early.ending(), format!("6:00 {TIMED_OUT}"));
    assert_eq!(hub(&["a"], &["p"]).cgu([]).at("9:00", retry(1)).play().ending(), format!("1:00 {COMPLETED}"));
}

#[test]
fn a_retry_waits_for_a_cancel_to_be_cleared() {
    let cancel = |on: bool| edit_spec(UP, json!({ "cancel": on }));
    let hub = hub(&["a"], &["p"]).cgu([]).at("0:30", cancel(true)).at("2:00", retry(1)).at("5:00", cancel(false));
    assert_eq!(hub.play().spans(), ["a 0:00-0:30 5:00-6:00"]);
}

#[test]
fn a_completed_cluster_that_relapsed_is_retried_only_on_request() {
    let hub = one_away(hub(&["a", "b"], &["p"]), json!({})).at("9:00", drift("a", "p", false));
    let run = hub.at("30:00", retry(1)).at("40:00", edit_spec(UP, json!({ "retry": 2, "retryRelapsed": true })));
    let run = run.play_until("39:00");
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-6:00 30:00-31:00"]);
    run.assert_says(&["False ClustersRelapsed", ": a.", "retryRelapsed"]);
    let run = run.play_on();
    assert_eq!(run.spans()[0], "a 0:00-1:00 40:00-41:00");
    assert!(run.state().starts_with("Succeeded True"));
}

#[test]
fn a_cluster_that_is_gone_or_no_longer_selected_is_named_and_not_retried() {
    let names = ["a", "b", "c", "d"];
    let away = |hub: Hub, name: &&str| {
        hub.label(name, json!({ "ring": "1", "due": "" }))
            .site(name, |site| site.offline = vec![time("0:00")..time("20:00")])
    };
    let spec = json!({
        "clusters": ["d"],
        "clusterLabelSelectors": [{ "matchLabels": { "ring": "1", "due": "" } }],
        "actions": { "beforeEnable": { "removeClusterLabels": ["due"] } },
    });
    let hub =
        names.iter().fold(hub(&names, &["p"]), away).label("d", json!({ "ring": null })).cgu([sliding(4, 5), spec]);
    let hub =
        hub.at("9:00", relabel("b", json!({ "ring": "2" }))).at("9:00", edit_spec(UP, json!({ "clusters": null })));
    let run = hub.at("9:00", Edit::Delete(Kind::ManagedCluster, Key::global("c"))).at("30:00", retry(1)).play();
    assert_eq!(run.sites(), ["a Complete", "c Removed: its ManagedCluster is gone"]);
    run.assert_says(&["Not retried", "are gone: c"]);
    run.assert_says(&["Not retried", "no longer selects them: d, b"]);
}

#[test]
fn a_label_that_before_enable_set_and_a_person_changed_deselects_a_cluster() {
    let spec = json!({
        "clusters": null,
        "clusterLabelSelectors": [{ "matchLabels": { "stage": "ready" } }],
        "actions": { "beforeEnable": { "addClusterLabels": { "stage": "upgrading" } } },
    });
    let ready = json!({ "stage": "ready" });
    let hub =
        one_away(hub(&["a", "b"], &["p"]).label("a", ready.clone()).label("b", ready), spec).at("30:00", retry(1));
    assert_eq!(hub.clone().play().enforced().len(), 3);
    assert_eq!(hub.at("9:00", relabel("b", json!({ "stage": "hold" }))).play().enforced().len(), 2);
}

#[test]
fn a_completed_cluster_that_has_gone_on_to_a_higher_release_is_left_alone_and_fails_no_retry() {
    let release = crate::preparation::cluster_version(json!({ "desiredUpdate": { "version": "4.17.20" } }));
    let hub = one_away(hub(&["a", "b"], &["p"]).amend("p", release), json!({ "retryRelapsed": true }));
    let hub = hub.at("9:00", relabel("a", json!({ "openshiftVersion": "4.18.9" }))).at("9:00", drift("a", "p", false));
    let run = hub.at("30:00", retry(1)).play();
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-6:00 30:00-31:00"]);
    assert!(run.state().starts_with("Succeeded True"));
}

#[test]
fn each_attempts_actions_have_keys_of_their_own() {
    let hub = hub(&["a", "b"], &["p"]).partner(&[Point::ClusterStart], agree);
    let calls = one_away(hub, using("partner")).at("30:00", retry(1)).play().calls.all();
    let keys = calls.iter().flat_map(subjects).map(|subject| &subject.key).collect_vec();
    assert_eq!((keys.len(), keys.iter().unique().count()), (3, 3));
}

#[test]
fn only_the_last_five_attempts_are_kept() {
    let hub = hub(&["a"], &["p"]).stuck("a").cgu([sliding(1, 1)]);
    let run = (1..=7).fold(hub, |hub, number| hub.at(&format!("{}:00", number * 2), retry(number))).play();
    assert_eq!(run.status().tranche.attempts.iter().map(|attempt| attempt.number).collect_vec(), [3, 4, 5, 6, 7]);
}

#[test]
fn a_crash_at_any_write_of_a_retry_changes_nothing() {
    assert_survives_a_crash_at_every_write(one_away(hub(&["a", "b"], &["p"]), labelling()).at("30:00", retry(1)));
}

#[test]
fn a_cluster_at_the_last_of_two_releases_has_not_moved_on() {
    let release = |version| crate::preparation::cluster_version(json!({ "desiredUpdate": { "version": version } }));
    let awaited = json!({ "kind": "ClusterVersion", "metadata": { "name": "version" }, "spec": { "desiredUpdate": { "image": "release:4.18.9" } } });
    let hub = hub(&["a", "b"], &["p", "q", "r"]).amend("p", release("4.17.20")).amend("q", holding(awaited));
    let hub = one_away(hub, json!({})).at("9:00", relabel("a", json!({ "openshiftVersion": "4.18.9" })));
    let run = hub.at("9:00", drift("a", "r", false)).at("30:00", retry(1)).play();
    run.assert_says(&["False ClustersRelapsed", ": a."]);
}

#[test]
fn a_retry_gives_no_work_while_a_later_one_is_still_on_the_spoke() {
    let hub = works_hub(&["a"], &["t1", "t2"]).site("a", |site| site.offline = vec![time("1:30")..time("20:00")]);
    let run = hub.cgu([strategy(1, 15)]).at("16:00", retry(1)).play();
    assert_eq!(run.enforced(), ["0:00 a t1", "1:00 a t2", "20:00 a t1", "21:00 a t2"]);
}

#[test]
fn a_retry_takes_up_on_request_a_site_that_owes_a_policy_which_the_first_attempt_did_not_need() {
    let has_q = |site: &mut Behaviour| site.compliant = Policies::Named(["q".into()].into());
    let hub = hub(&["a", "b"], &["q", "p"]).site("a", has_q).site("b", has_q).stuck("b");
    let hub = hub.cgu([sliding(2, 5), json!({ "retryRelapsed": true })]);
    let run = hub.at("7:00", drift("b", "p", true)).at("8:00", drift("a", "q", false)).at("10:00", retry(1)).play();
    assert_eq!(run.enforced(), ["0:00 a p", "0:00 b p", "10:03 a q", "11:03 a p"]);
}

#[test]
fn a_retry_does_not_go_ahead_without_a_canary_that_is_gone() {
    let hub = hub(&["a", "b"], &["p"]).cgu([strategic(json!({ "canaries": ["a"] }))]);
    let run = hub.at("0:30", Edit::Delete(Kind::ManagedCluster, Key::global("a"))).at("5:00", retry(1));
    let run = run.at("9:00", edit_spec(UP, strategic(json!({ "canaries": ["b"] })))).play_until("8:00");
    run.assert_says(&["ClustersSelected False", "canary cluster a"]);
    assert_eq!(run.play_on().enforced(), ["0:00 a p", "9:00 b p"]);
}
