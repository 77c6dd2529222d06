//! Components that were built against `tranche:plugin@0.1.0` load and answer. They are never rebuilt.

mod contract;

use serde_json::{Value, json};
use tranche_api::condition::Truth;
use tranche_core::hook::{ActionVerdict, Answer, Call, GateVerdict, Point, Progress, Question};

use crate::support::*;

const FROZEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../tests/frozen/0.1.0");

async fn asking(hook: &str, question: Question, spec: Value) -> Call {
    let component = loaded(file(format!("{FROZEN}/components/{hook}.wasm"))).await;
    assert!(component.points.contains(&question.point()), "{component:?}");
    call(&component, question, spec)
}

#[tokio::test]
async fn a_frozen_validator_names_a_problem() {
    let spec = json!({ "actions": { "beforeEnable": { "addClusterLabels": { "fine": "", "bad": "a b" } } } });
    let answer = run(asking("validate", Question::Validate, spec).await).await.answer;
    let Ok(Answer::Validate(problems)) = answer else { panic!("{answer:?}") };
    let found: Vec<_> = problems.iter().map(|it| (it.field.as_str(), it.message.contains("a b"))).collect();
    assert_eq!(found, [("spec.actions.beforeEnable.addClusterLabels", true)]);
}

#[tokio::test]
async fn a_frozen_selector_finds_clusters_by_label() {
    let spec = json!({ "clusters": ["c"], "clusterSelector": ["zone=east"] });
    let mut call = asking("select", Question::Select(vec![]), spec).await;
    call.grants.fleet = true;
    let answer = run(call).await.answer;
    let Ok(Answer::Select(Ok(selection))) = answer else { panic!("{answer:?}") };
    assert_eq!(selection.clusters, names("c b"));
}

#[tokio::test]
async fn a_frozen_gate_allows_waits_and_refuses() {
    let mut subjects = subjects("a gone late");
    subjects[2].state = Some((time("14:00").timestamp() / 60).to_string());
    let answer = run(asking("gate", Question::Gate(Point::ClusterGate, subjects), json!({})).await).await.answer;
    let Ok(Answer::Gate(replies)) = answer else { panic!("{answer:?}") };
    let expected = [
        GateVerdict::Allow(vec![]),
        GateVerdict::Wait("offline, and refused at 2030-01-01 14:30 UTC unless it is back".into(), Some(time("14:30"))),
        GateVerdict::Refuse("it has been offline for 30 min".into()),
    ];
    assert_eq!(replies[1].state, Some((time("14:30").timestamp() / 60).to_string()));
    assert_eq!(replies.into_iter().map(|reply| reply.verdict).collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn a_frozen_action_sends_a_request_and_asks_for_more_time_if_that_fails() {
    for (url, is_done) in [("https://up.test", true), ("https://down.test", false)] {
        let (mut call, world) = (asking("action", action(Point::ClusterStart, "a"), json!({})).await, world());
        call.grants.http[0].url = url.into();
        let answer = SANDBOX.call(call, world.clone()).await.answer;
        let Ok(Answer::Action(replies)) = answer else { panic!("{answer:?}") };
        assert!(world.asked()[0].starts_with(&format!("POST {url}")), "{:?}", world.asked());
        match &replies[0].verdict {
            ActionVerdict::Again(_, why) if !is_done => assert_eq!(why, "cannot notify: connection refused"),
            verdict => assert_eq!((verdict, is_done), (&ActionVerdict::Done, true)),
        }
    }
}

#[tokio::test]
async fn a_frozen_reporter_tells_of_progress() {
    let progress = Progress { started: true, planned: 9, complete: 4, timed_out: 1, ..Progress::default() };
    let answer = run(Call { progress, ..asking("report", Question::Report, json!({})).await }).await.answer;
    let Ok(Answer::Report(conditions)) = answer else { panic!("{answer:?}") };
    assert_eq!((conditions[0].type_.as_str(), conditions[0].status), ("Progress", Truth::True));
    assert!(conditions[0].message.starts_with("4 of 9 complete, 1 timed out"), "{conditions:?}");
}
