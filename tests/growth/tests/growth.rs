//! The WIT can grow without breaking the components that were built before.

#![allow(clippy::unwrap_used, reason = "helpers of tests fail by panicking")]

#[allow(dead_code, reason = "the sandbox's own tests use the rest")]
#[path = "../../../host/sandbox/tests/sandbox/support.rs"]
mod support;
#[allow(dead_code, reason = "the sandbox's own tests use the rest")]
#[path = "../../../host/sandbox/tests/sandbox/world.rs"]
mod world;

use serde_json::json;
use tranche_core::hook::{Call, Point, Question};
use tranche_growth::Sandbox as Grown;

use crate::support::*;

/// Makes a call on today's host and on the grown one, and expects the same of both.
async fn assert_same(grown: &Grown, call: Call) {
    let (today, later) = (run(call.clone()).await, grown.call(call, world()).await);
    assert!(later.answer.is_ok(), "{later:?}");
    assert_eq!(format!("{later:?}"), format!("{today:?}"));
}

#[tokio::test]
async fn the_builtins_of_today_run_on_the_grown_host() {
    let grown = Grown::new().unwrap();
    let spec = json!({
        "clusterSelector": ["zone=east"],
        "actions": { "beforeEnable": { "addClusterLabels": { "running": "" } } },
    });
    let questions = [
        ("cluster-selector", Question::Select(vec![])),
        ("cluster-metadata", action(Point::BeforeEnable, "a")),
        ("progress", Question::Report),
    ];
    for (name, question) in questions {
        let component = grown.load(&builtin(name), None, &*world()).await.unwrap();
        assert_eq!(component, loaded(builtin(name)).await);
        assert_same(&grown, call(&component, question, spec.clone())).await;
    }
}

#[tokio::test]
async fn every_hook_of_today_runs_on_the_grown_host_and_the_new_one_is_not_missed() {
    let grown = Grown::new().unwrap();
    let component = grown.load(&file(MISBEHAVE), None, &*world()).await.unwrap();
    let questions = [
        (Question::Validate, "refuse"),
        (Question::Select(names("a b")), "refuse"),
        (Question::Gate(Point::ClusterGate, subjects("a")), "again"),
        (action(Point::ClusterStart, "a"), "event"),
        (Question::Report, "conditions"),
        (Question::Inspect, "ask-again"),
    ];
    for (question, behaviour) in questions {
        assert_same(&grown, misbehaving(question, behaviour, "Why").await).await;
    }
    assert_eq!(grown.roll_back(call(&component, Question::Report, json!({}))).await.unwrap(), None);
}

#[tokio::test]
async fn only_the_grown_host_runs_a_component_that_uses_the_growth() {
    let bytes = wat::parse_str(include_str!("later.wat")).unwrap();
    let refusal = SANDBOX.describe(bytes.clone()).await.unwrap_err().to_string();
    assert!(refusal.contains("does not offer") && refusal.contains("fleet-size"), "{refusal}");

    let grown = Grown::new().unwrap();
    let component = grown.describe(bytes).await.unwrap();
    assert_eq!(grown.roll_back(call(&component, Question::Report, json!({}))).await.unwrap(), Some(3));
}
