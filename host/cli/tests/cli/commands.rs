//! Operators' commands in scenarios, and their requests among the input.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{CGU, assert_noted, report, results, simulate};

/// The edits are on line 13.
fn with(edits: &str) -> String {
    format!("{CGU}---\nkind: Scenario\nedits: [{edits}]")
}

/// The timeline's entries of these sorts, each as its second and its text.
fn told(report: &Value, events: &[&str]) -> Vec<String> {
    let entries = report["timeline"]
        .as_array()
        .expect("a list")
        .iter()
        .filter(|it| events.iter().any(|sort| it["event"] == *sort));
    entries.map(|entry| format!("{} {}", entry["at"], entry["text"].as_str().expect("text"))).collect()
}

fn request(kind: &str, name: &str, spec: Value) -> String {
    let mut spec = spec;
    (spec["by"], spec["at"]) = (json!("ada"), json!("2025-12-31T23:00:00Z"));
    let object =
        json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": kind, "metadata": { "name": name }, "spec": spec });
    format!("---\n{object}\n")
}

#[test]
fn each_command_has_its_effect() {
    for (edits, west) in [
        ("{at: 30s, pause: up}, {at: 10m, resume: up}", "west complete 600-660"),
        ("{at: 90s, cancel: up}", "west cancelled 60-90"),
        ("{at: 30s, skip: {rollout: up, clusters: [west]}}", "west skipped -30"),
        ("{at: 90s, skip: {rollout: up, selector: name=west}}", "west skipped 60-90"),
        ("{at: 30s, skip: {rollout: up, clusters: [west]}}, {at: 10m, retry: up}", "west complete 600-660"),
        ("{at: 30s, freeze: all}, {at: 10m, unfreeze: all}", "west complete 600-660"),
        ("{at: 30s, freeze: {selector: name=west, until: 10m}}", "west complete 600-660"),
        ("{at: 30s, freeze: {selector: name=east}}", "west complete 60-120"),
    ] {
        let sorted = results(&report(with(edits), "")).into_iter().sorted().collect_vec();
        assert_eq!(sorted, ["east complete 0-60", west], "{edits}");
    }
}

#[test]
fn a_reapply_undoes_an_edit_of_the_spec_and_no_command() {
    let patch = "patch: {kind: ClusterGroupUpgrade, name: up, merge: {spec: {enable: false}}}";
    let play = |edit: &str| report(with(&format!("{{at: 30s, {edit}}}, {{at: 10m, reapply: all}}")), "");
    let (patched, paused) = (play(patch), play("pause: up, reason: alarms"));
    assert_eq!(results(&patched)[1], "west complete 600-660");
    assert_eq!(
        told(&patched, &["reapplied"]),
        ["600 the manifests were applied again, which put back ClusterGroupUpgrade default/up"]
    );
    assert_eq!(results(&paused)[1], "west not-started -");
    assert_eq!(
        told(&paused, &["command", "reapplied"]),
        [
            "30 an operator ran `pause up -n default --reason \"alarms\"`",
            "600 the manifests were applied again, which changed nothing"
        ]
    );
}

#[test]
fn a_hold_and_its_lifting_are_told_and_a_run_that_ends_held_says_why() {
    let lifted = report(with("{at: 30s, freeze: {until: 10m}}"), "");
    assert_eq!(told(&lifted, &["held", "released"]), ["30 held: Frozen", "600 no longer held: Frozen"]);
    let held = &report(with("{at: 30s, freeze: all, reason: storm}"), "")["rollouts"][0];
    assert_eq!((&held["outcome"], &held["reason"]), (&json!("unfinished"), &json!("Frozen")));
    assert!(held["message"].as_str().unwrap().contains("(storm)"), "{held}");
}

#[test]
fn a_refused_command_is_told_and_changes_nothing() {
    for (edit, refusal) in [
        (
            "retry: up",
            "`retry up -n default` was refused: default/up has not ended: wait for its end, or cancel it first",
        ),
        ("approve: up", "`approve up -n default` was refused: default/up is not waiting for any approval"),
        (
            "freeze: {selector: area=moon}",
            "`freeze -l \"area=moon\"` was refused: the hub has no ManagedCluster that matches \"area=moon\"",
        ),
    ] {
        let report = report(with(&format!("{{at: 30s, {edit}}}")), "");
        assert_eq!(told(&report, &["refused"]), [format!("30 {refusal}")]);
        assert_eq!(report["warnings"], json!([format!("at 0:30, {refusal}")]));
        assert_eq!(results(&report), ["east complete 0-60", "west complete 60-120"]);
    }
}

#[test]
fn a_mistake_in_a_command_is_refused_with_its_line() {
    for (edit, expected) in [
        ("skip: up", "skip: names no site: write a mapping with rollout, and clusters or selector"),
        (
            "skip: {rollout: up, clusters: [wset]}",
            "skip.clusters[0]: no ManagedCluster is named \"wset\": did you mean west?",
        ),
        ("retry: {rollout: upp}", "retry.rollout: no ClusterGroupUpgrade is named \"upp\": did you mean up?"),
        ("freeze: {selector: ''}", "freeze.selector: a selector cannot be empty"),
        ("reapply: up", "reapply: \"up\" is not a choice: write all"),
        ("enable: up, reason: now", "reason: only a command, such as pause, takes a reason"),
    ] {
        let refusal = simulate(with(&format!("{{at: 1m, {edit}}}")), "").refusal().to_owned();
        assert_eq!(refusal, format!("error: in.yaml:13: edits[0].{expected}"));
    }
}

#[test]
fn a_saved_hub_is_played_with_its_requests() {
    let edits = "{at: 10s, skip: {rollout: up, clusters: [west]}}, {at: 20s, pause: up}, {at: 30s, resume: up}";
    let saved = simulate(with(edits), "--stop-at 40s").stdout;
    let kinds = saved.lines().filter_map(|line| line.strip_prefix("  kind: ")).collect_vec();
    assert_eq!(kinds, ["ClusterGroupUpgrade", "RolloutPause", "RolloutResume", "RolloutSkip"]);
    let again = report(&saved, "");
    assert_eq!(results(&again), ["east complete 0-60", "west skipped -"]);
    assert_eq!(again["rollouts"][0]["reason"], "ClustersSkipped");
}

#[test]
fn a_request_for_another_attempt_is_left_out_and_one_for_another_uid_pauses() {
    let cgu = CGU.replace("name: up", "name: up\n  uid: u");
    let of = |uid: &str| json!({ "rollout": "up", "uid": uid, "attempt": 1 });
    let play = |requests: &[String]| report(format!("{cgu}{}", requests.concat()), "");
    let reason = |report: &Value| report["rollouts"][0]["reason"].clone();

    assert_eq!(reason(&play(&[request("RolloutCancel", "stop", of("u"))])), "Cancelled");
    assert_eq!(reason(&play(&[request("RolloutCancel", "stop", of("earlier"))])), "Paused");
    let retried = play(&[request("RolloutCancel", "stop", of("u")), request("RolloutRetry", "again", of("u"))]);
    assert_eq!(reason(&retried), "Completed");
    assert_noted(
        &retried,
        "left out, since the attempt or the wait that it answers is not played: RolloutCancel default/stop, \
         RolloutRetry default/again",
    );
}

#[test]
fn a_request_that_a_hub_would_refuse_is_an_error() {
    let refusal = |request: String| simulate(format!("{CGU}{request}"), "").refusal().to_owned();
    assert!(refusal(request("RolloutPause", "p", json!({}))).starts_with("error: in.yaml:12: spec.rollout: missing"));
    assert!(refusal(request("Freeze", "f", json!({ "until": "soon" }))).starts_with("error: in.yaml:12: spec.until: "));
    assert!(refusal(request("RolloutPuase", "p", json!({}))).ends_with("did you mean RolloutPause?"));
}
