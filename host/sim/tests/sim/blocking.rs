//! Rollouts that wait for others.

use crate::support::*;

const MODE: &str = "ran.openshift.io/blocking-cgu-completion-mode";
const FILTER: &str = "ran.openshift.io/blocking-cgu-cluster-filtering";

fn blocked_by(names: &[&str]) -> Value {
    json!({ "blockingCRs": names.iter().map(|name| json!({ "name": name, "namespace": "default" })).collect::<Value>() })
}

fn rolling(policy: &str) -> Value {
    json!({ "managedPolicies": [policy] })
}

/// `first` rolls `p` over all at once, and times out at 10:00 on `failing`. `up` then rolls `q`.
fn after_a_failure(failing: &[&str], annotations: Value, spec: Value) -> Hub {
    let never = |site: &mut Behaviour| site.never = Policies::Named(["p".into()].into());
    let hub = failing.iter().fold(hub(&["c", "b", "a"], &["p", "q"]), |hub, name| hub.site(name, never));
    let hub = hub.named_cgu("first", [rolling("p"), strategy(3, 10)]).cgu([rolling("q"), blocked_by(&["first"]), spec]);
    hub.amend(UP, json!({ "metadata": { "annotations": annotations } }))
}

fn filtering() -> Value {
    json!({ MODE: "partial", FILTER: "true" })
}

#[test]
fn a_blocked_rollout_starts_when_its_blocker_succeeds_and_has_its_whole_timeout() {
    let hub = hub(&["a"], &["p", "q"]).takes("a", "30:00").named_cgu("first", [rolling("p")]);
    let run = hub.cgu([rolling("q"), strategy(1, 10), blocked_by(&["first"])]).play();
    assert_eq!(run.spans(), ["a 30:00-40:00"]);
    assert_eq!(
        run.history(UP, "Progressing")[..2],
        [
            "0:00 False IncompleteBlockingCR: Blocking CRs that are not completed: [first]",
            "30:00 True InProgress: Remediating non-compliant policies"
        ]
    );
    assert_eq!(run.json(UP)["status"]["startedAt"], "2026-01-01T00:30:00Z");
    assert_eq!(run.events(UP, Some("RemediationStarted")).len(), 1);
}

#[test]
fn a_blocked_rollout_runs_no_action_on_a_compliant_cluster_whose_label_is_put_back() {
    let finish = json!({ "actions": { "afterCompletion": { "deleteClusterLabels": { "upgrade-finish": "" } } } });
    let run = hub(&["a"], &["p", "q"])
        .takes("a", "30:00")
        .site("a", |site| site.compliant = Policies::Named(["q".into()].into()))
        .label("a", json!({ "upgrade-finish": "" }))
        .named_cgu("first", [rolling("p")])
        .cgu([rolling("q"), blocked_by(&["first"]), finish])
        .at("5:00", relabel("a", json!({ "upgrade-finish": null })))
        .at("6:00", relabel("a", json!({ "upgrade-finish": "" })))
        .play();
    assert_eq!(run.actions(), ["30:03 a -upgrade-finish"]);
    assert_eq!(run.ending(), format!("30:03 {ALREADY_COMPLIANT}"));
}

#[test]
fn a_rollout_waits_for_the_policies_that_its_blockers_labels_bind() {
    let hub = hub(&["a", "b"], &["p", "q"]).label("b", json!({ "done": "" })).bind("q", labelled("done", ""));
    let hub = hub.named_cgu("first", [rolling("p"), strategy(2, 10), labelling()]);
    let run = hub.cgu([rolling("q"), strategy(2, 10), blocked_by(&["first"])]).play();
    // The label lands at 1:00, the propagator binds at 1:02, and 3 s of quiet follow.
    assert_eq!(run.spans(), ["a 1:05-2:05", "b 1:05-2:05"]);
}

#[test]
fn missing_blockers_are_named_before_incomplete_ones_and_noticed_when_they_come() {
    let hub = hub(&["a"], &["p", "q"]).named_cgu("first", [rolling("p")]);
    let late = hub.manifest("late", [rolling("p")]);
    let run = hub.cgu([rolling("q"), blocked_by(&["first", "late"])]).at("7:07", Edit::Create(CGU, late)).play();
    assert_eq!(run.history(UP, "Progressing")[0], "0:00 False MissingBlockingCR: Missing blocking CRs: [late]");
    assert_eq!(run.spans(), ["a 7:10-8:10"]);
}

#[test]
fn a_blocker_without_a_namespace_is_looked_for_beside_the_rollout() {
    let hub = hub(&["a"], &["p", "q"]).named_cgu("first", [rolling("p")]);
    let run = hub.cgu([rolling("q"), json!({ "blockingCRs": [{ "name": "first" }] })]).play();
    assert_eq!(run.spans(), ["a 1:00-2:00"]);
}

#[test]
fn a_blocker_that_failed_blocks_for_good() {
    let run = after_a_failure(&["b"], json!({}), labelling()).play();
    run.assert_refused(&["IncompleteBlockingCR: Blocking CRs that are not completed: [first]"]);
}

#[test]
fn in_partial_mode_a_blocker_need_only_have_ended() {
    let run = after_a_failure(&["b"], json!({ MODE: "partial" }), json!({})).play();
    assert_eq!(run.spans(), ["a 12:00-13:00", "b 11:00-12:00", "c 10:00-11:00"]);
}

#[test]
fn the_cluster_filter_keeps_those_that_the_blocker_completed_in_their_order() {
    let run = after_a_failure(&["b"], filtering(), labelling()).play();
    assert_eq!(run.plan(), ["c", "a"]);
    assert_eq!(run.results(), ["c complete", "a complete"]);
    assert_holds(&[run.ending()], &["12:00 False ClustersLeftOut", "out: b"]);
    assert!(!run.actions().iter().any(|action| action.contains(" b ")), "{:?}", run.actions());
    assert_eq!(run.status().tranche.warnings.len(), 1);
}

#[test]
fn a_filter_that_leaves_nobody_fails_the_rollout_without_a_timeout_event() {
    let run = after_a_failure(&["a", "b", "c"], filtering(), json!({})).play();
    let message = "No clusters available for remediation after filtering out non-completed clusters from blocking CGUs";
    assert_eq!(
        run.conditions()[2..],
        [format!("Progressing False Completed: {message}"), format!("Succeeded False Failed: {message}")]
    );
    assert!(run.events(UP, None).iter().all(|event| event["reason"] != "CguTimedout"));
}

#[test]
fn a_filtered_rollout_whose_clusters_are_all_compliant_succeeds() {
    let compliant = |site: &mut Behaviour| site.compliant = Policies::Named(["q".into()].into());
    let hub = after_a_failure(&["b"], filtering(), json!({}));
    let run = hub.site("a", compliant).site("b", compliant).site("c", compliant).play();
    assert_eq!(run.ending(), format!("10:03 {ALREADY_COMPLIANT}"));
}

#[test]
fn a_canary_that_the_filter_drops_stops_the_rollout_and_is_not_called_complete() {
    let spec = merged(labelling(), json!({ "remediationStrategy": { "canaries": ["b"] } }));
    let run = after_a_failure(&["b"], filtering(), spec).play();
    assert_eq!([run.spans(), run.actions()], [NOTHING; 2]);
    assert!(!run.results().contains(&"b complete".into()));
    assert!(run.ending().starts_with("10:00 False "), "{}", run.ending());
}

#[test]
fn a_cycle_of_blockers_is_named_and_breaking_it_lets_them_run() {
    let hub = hub(&["a"], &["p", "q"]).named_cgu("other", [rolling("p"), blocked_by(&[UP])]);
    let hub = hub.cgu([rolling("q"), blocked_by(&["other"])]);
    let run = hub.at("5:00", edit_spec("other", json!({ "blockingCRs": null }))).play_until("4:00");
    run.assert_refused(&["spec.blockingCRs", "other", UP]);
    assert_eq!(run.play_on().spans(), ["a 6:00-7:00"]);
}

#[test]
fn a_rollout_that_blocks_itself_is_refused() {
    hub(&["a"], &["p"]).cgu([blocked_by(&[UP])]).play().assert_refused(&["spec.blockingCRs", UP]);
}

#[test]
fn a_rollout_that_turns_invalid_stops_naming_its_blocker() {
    let hub = hub(&["a"], &["p"]).cgu([json!({ "blockingCRs": [{ "name": "absent" }] })]);
    let run = hub.at("1:00", edit_spec(UP, json!({ "managedPolicies": ["nonesuch"] }))).play();
    assert_eq!(run.conditions()[1], "Progressing False NotStarted: Waiting for the condition Validated to be true");
    run.assert_refused(&["Missing managed policies: [nonesuch]"]);
}

#[test]
fn a_cluster_that_talms_filter_dropped_keeps_the_rollout_from_succeeding() {
    let started = talm_status(&["a"], json!({ "startedAt": "2025-12-31T23:59:00Z" }));
    let hub = hub(&["a", "b"], &["p"]).cgu([]).amend(UP, json!({ "metadata": { "annotations": filtering() } }));
    assert_holds(&[hub.amend(UP, started).play().ending()], &["False ClustersLeftOut", "out: b"]);
}

#[test]
fn a_blocker_that_completed_no_site_or_was_cancelled_holds_its_dependant_until_it_is_resumed() {
    let failed = after_a_failure(&["a", "b", "c"], json!({ MODE: "partial" }), json!({}));
    let cancelled = after_a_failure(&["a"], json!({ MODE: "partial" }), json!({}));
    for hub in [failed, cancelled.at("5:00", steer("first", Say::Cancel))] {
        let run = hub.at("30:00", Edit::Restart(time("0:01"))).at("600:00", resume()).play_until("599:00");
        run.assert_refused(&["BlockerFailed", "[first]"]);
        assert_eq!(run.play_on().ending(), format!("603:00 {COMPLETED}"));
    }
}

#[test]
fn a_rollout_that_cleans_up_goes_on_however_its_blocker_ended() {
    let annotations = json!({ MODE: "partial", "tranche.dev/cleans-up": "true" });
    let run = after_a_failure(&["a", "b", "c"], annotations, json!({})).play();
    assert_eq!(run.ending(), format!("13:00 {COMPLETED}"));
}
