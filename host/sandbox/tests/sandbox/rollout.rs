//! What a plugin sees of its rollout and of the fleet, and what it can ask for beside its answer.

use std::sync::Arc;

use serde_json::json;
use tranche_core::hook::{Answer, Call, Failure, Kept, Point::*, Question, Read};

use crate::support::*;

/// A call about `a`, in a rollout of `a` and `b`. The fleet also has `c`.
async fn about_a(behaviour: &str, text: &str) -> Call {
    misbehaving(action(ClusterStart, "a"), behaviour, text).await
}

/// What the plugin saw, or why it was denied.
async fn said(call: Call) -> String {
    match run(call).await.answer.unwrap_err() {
        Failure::Error(text) => text,
        other => other.to_string(),
    }
}

#[tokio::test]
async fn without_the_grant_a_plugin_sees_only_its_rollouts_clusters() {
    let selecting = run(misbehaving(Question::Select(names("b a")), "list", "").await).await;
    assert_eq!(selecting.answer, Ok(Answer::Select(Err("a b".into()))));
    assert!(said(about_a("lookup", "b").await).await.contains("east"));
    for (behaviour, text) in [("lookup", "a c"), ("lookup", "absent"), ("list", "zone"), ("list", "")] {
        let denial = said(about_a(behaviour, text).await).await;
        assert!(denial.starts_with("was denied") && denial.contains("spec.grants.fleet"), "{denial}");
    }
}

#[tokio::test]
async fn with_the_grant_it_sees_the_fleet() {
    for (text, expected) in [("", "a b c"), ("zone", "b c a")] {
        let mut call = about_a("list", text).await;
        call.grants.fleet = true;
        assert_eq!(said(call).await, expected);
    }
}

#[tokio::test]
async fn results_come_with_the_labels_that_were_asked_for_and_follow_the_progress() {
    let mut call = about_a("results", "").await;
    let status = json!({ "remediationPlan": [["a", "b"]], "clusters": [{ "name": "b", "state": "timedout" }] });
    Arc::make_mut(call.cgu.as_mut().unwrap()).status = serde_json::from_value(status).unwrap();
    assert!(run(call.clone()).await.reads.contains(&Read::Progress));
    let seen = said(call).await;
    for words in [r#"name: "a", status: "Waiting""#, r#"name: "b", status: "TimedOut""#, r#"{"zone": "east"}"#] {
        assert!(seen.contains(words), "{seen}");
    }
    assert!(!seen.contains(r#""c""#), "{seen}");
}

#[tokio::test]
async fn a_plugin_reads_what_it_has_kept() {
    let kept =
        Kept { rollout: Some("4711".into()), inherited: [Some("a".into())].into(), bytes_left: 9, released_at: None };
    assert_eq!(said(Call { kept, ..about_a("state", "").await }).await, r#"Some("4711") true 9"#);
}

#[tokio::test]
async fn a_gate_asks_for_a_hold_and_is_told_of_its_release() {
    let mut call = misbehaving(Question::Gate(ClusterGate, subjects("a")), "hold", "calls drop").await;
    assert_eq!(run(call.clone()).await.hold.as_deref(), Some("calls drop"));
    call.kept.released_at = Some(time("13:00"));
    assert_eq!(run(call).await.hold, None);
}

#[tokio::test]
async fn an_object_comes_back_with_its_subject_and_a_bad_manifest_fails_the_call() {
    let job = |metadata| json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata }).to_string();
    let returned = run(about_a("apply", &job(json!({ "namespace": "ops", "name": "drain" }))).await).await;
    let id = &returned.objects[0].id;
    assert_eq!((&*id.cluster, &*id.kind.to_string(), &*id.name, id.on_spoke), ("a", "Job.batch", "drain", false));
    let refusal = said(about_a("apply", &job(json!({ "name": "drain", "finalizers": ["mine"] }))).await).await;
    assert!(refusal.contains("an object cannot be made: it sets metadata.finalizers"), "{refusal}");
}

#[tokio::test]
async fn what_policies_have_reported_is_kept_from_a_plugin() {
    let mut call = about_a("echo", "/status").await;
    let causes = json!([{ "violation": "hunter2", "clusters": ["b"] }]);
    let attempts = json!([{ "number": 0, "reason": "TimedOut", "message": "too long", "failures": ["hunter2"] }]);
    let status = json!({ "tranche": { "causes": causes, "attempts": attempts } });
    Arc::make_mut(call.cgu.as_mut().unwrap()).status = serde_json::from_value(status).unwrap();
    let seen = said(call).await;
    assert!(seen.contains("too long") && !seen.contains("hunter2"), "{seen}");
}
