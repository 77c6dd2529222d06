//! The `approval` component, on stored rollouts that an edit or a request has changed.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_core::hook::{Answer, Call, GateVerdict, Point, Progress, Question};

use crate::support::*;

const BY: &str = "ada 2030-01-01T13:00:00Z";

/// A call about a running rollout of ten sites, which waits at half of them, with this in `status.tranche`.
async fn running(question: Question, complete: u32, tranche: Value) -> Call {
    let mut call = call(&loaded(builtin("approval")).await, question, json!({}));
    call.settings.insert("percentages".into(), json!([50]));
    call.progress = Progress { started: true, planned: 10, complete, batch: 1, batches: 1, ..Progress::default() };
    let cgu = Arc::make_mut(call.cgu.as_mut().unwrap());
    Arc::make_mut(&mut cgu.status).tranche = serde_json::from_value(tranche).unwrap();
    call
}

fn annotated(mut call: Call) -> Call {
    let annotations = &mut Arc::make_mut(call.cgu.as_mut().unwrap()).metadata.annotations;
    annotations.insert("approval.tranche.dev/percent-50".into(), BY.into());
    call
}

async fn reported(call: Call) -> String {
    let answer = run(call).await.answer;
    let Ok(Answer::Report(conditions)) = answer else { panic!("{answer:?}") };
    format!("{}: {}", conditions[0].reason, conditions[0].message)
}

async fn verdict(call: Call) -> GateVerdict {
    let answer = run(call).await.answer;
    let Ok(Answer::Gate(mut replies)) = answer else { panic!("{answer:?}") };
    replies.remove(0).verdict
}

#[tokio::test]
async fn a_request_approves_its_stage_even_if_added_sites_have_put_that_ahead_again() {
    let (gate, request) =
        (Question::Gate(Point::ClusterGate, subjects("a")), json!({ "approvals": { "percent-50": BY } }));
    for complete in [5, 3] {
        assert_eq!(verdict(running(gate.clone(), complete, request.clone()).await).await, GateVerdict::Allow(vec![]));
        assert_eq!(
            reported(running(Question::Report, complete, request.clone()).await).await,
            "NothingWaiting: No stage is waiting. percent-50 was approved by ada at 2030-01-01T13:00:00Z"
        );
    }
    let early = reported(annotated(running(Question::Report, 3, json!({})).await)).await;
    assert!(early.starts_with("ApprovedTooEarly"), "{early}");
}

#[tokio::test]
async fn broken_sites_are_named_only_while_a_stage_waits() {
    let broken = json!({ "broken": { "a": "2030-01-01T13:30:00Z", "b": "2030-01-01T13:20:00Z" } });
    assert_eq!(
        reported(running(Question::Report, 5, broken.clone()).await).await,
        "WaitingForApproval: Stage percent-50 is waiting for approval: 5 of 10 complete, 0 in flight, 0 unsuccessful. \
         2 completed sites are now non-compliant or unavailable: b, a"
    );
    assert_eq!(reported(running(Question::Report, 3, broken).await).await, "NothingWaiting: No stage is waiting");
}

#[tokio::test]
async fn a_running_rollout_is_valid_with_its_approvals_and_with_canaries_that_the_spec_has_lost() {
    let mut call = annotated(running(Question::Validate, 5, json!({ "start": { "canaries": 1 } })).await);
    call.settings.insert("afterCanaries".into(), true.into());
    assert_eq!(run(call).await.answer, Ok(Answer::Validate(vec![])));
}
