//! No reconcile is known to break an invariant, so each violation is made by hand here.

use chrono::TimeDelta;
use serde_json::json;
use tranche_api::{Key, Time, cgu::Cgu};

use super::*;
use crate::{
    answers::{Query, QueryInput},
    hook::Point,
    rollout::{
        io::{Input, Priority},
        reason::Ending,
        results,
        state::{State, cluster::Transition},
        timers::{TimerStarts, Timing},
    },
};

const NOW: Time = Time::UNIX_EPOCH;

/// The canary `a` is in flight. Then come `b` and `c`, two at a time.
fn running() -> State {
    let status = json!({
        "conditions": [{ "type": "Progressing", "status": "True", "reason": "InProgress", "message": "", "lastTransitionTime": NOW }],
        "computedMaxConcurrency": 2,
        "remediationPlan": [["a"], ["b", "c"]],
        "status": { "currentBatch": 1, "currentBatchRemediationProgress": { "a": { "state": "InProgress" } } },
        "tranche": { "start": { "canaries": 1 } },
    });
    State::decode(&serde_json::from_value(status).unwrap())
}

fn audit(stored: State, decide: impl FnOnce(&mut Context)) -> Result<(), Violation> {
    let input = Input {
        now: NOW,
        cgu: &Cgu::default(),
        stored: &stored,
        progress: &Default::default(),
        saving: false,
        creating: &Default::default(),
        refused: None,
        forbidden: None,
        hub: &Default::default(),
        changes: &Default::default(),
        answers: &Default::default(),
        timing: Timing { settle: TimeDelta::zero(), settle_limit: TimeDelta::zero() },
    };
    let (mut state, mut timers) = (stored.clone(), TimerStarts::default());
    let mut cx = Context::new(input, &mut state, &mut timers);
    decide(&mut cx);
    check(&cx)
}

fn admit(cx: &mut Context, canary: Outcome, clusters: &[&str]) {
    match canary {
        Outcome::Complete => results::complete(cx, &"a".into()),
        outcome => results::fail(cx, &"a".into(), outcome, "why"),
    }
    cx.state.batch.as_mut().unwrap().index = 1;
    clusters.iter().for_each(|name| cx.state.clusters.apply(&(*name).into(), Transition::Admit(NOW)));
}

#[test]
fn an_admission_needs_a_free_slot_and_complete_canaries() {
    let admitting = |canary, clusters| audit(running(), |cx| admit(cx, canary, clusters));
    assert_eq!(admitting(Outcome::Complete, &["b", "c"]), Ok(()));
    assert_eq!(admitting(Outcome::Complete, &["b", "c", "d"]), Err(Violation::Concurrency { in_flight: 3, most: 2 }));
    assert_eq!(
        admitting(Outcome::TimedOut, &["b"]),
        Err(Violation::Canary { canary: "a".into(), started: "b".into() })
    );
}

#[test]
fn only_a_cluster_that_is_stored_as_in_flight_may_be_enforced() {
    let enforcing = |content| {
        let put = Put { key: Key::default(), desired_name: "".into(), policy: "".into(), content, replaces: None };
        audit(running(), |cx| cx.write(Priority::Enforce, Write::Put(put)))
    };
    for selecting in [Content::Placement, Content::Rule] {
        let results = ["a", "b"].map(|cluster| enforcing(selecting(vec![cluster.into()])));
        assert_eq!(results, [Ok(()), Err(Violation::Unadmitted("b".into()))]);
    }
}

#[test]
fn no_action_comes_before_the_start_is_stored() {
    let query = Query { plugin: "drain".into(), point: Point::RolloutStart, cluster: None, outcome: None };
    let acting = |stored| audit(stored, |cx| cx.output.queries.push((query.clone(), QueryInput::Nothing)));
    assert_eq!([acting(running()), acting(State::default())], [Ok(()), Err(Violation::EarlyAction("drain".into()))]);
}

#[test]
fn success_needs_every_planned_cluster_complete() {
    let succeeding = |complete: &[&str]| {
        audit(running(), |cx| {
            admit(cx, Outcome::Complete, complete);
            complete.iter().for_each(|name| results::complete(cx, &(*name).into()));
            results::end_rollout(cx, Ending::Complete);
        })
    };
    assert_eq!([succeeding(&["b", "c"]), succeeding(&["b"])], [Ok(()), Err(Violation::FalseSuccess("c".into()))]);
}
