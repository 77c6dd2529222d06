//! No step is known to break an invariant, so each breach is made by hand here.

use chrono::TimeDelta;
use serde_json::json;
use tranche_api::{Key, Time, cgu::Cgu};

use super::*;
use crate::{
    answers::{Query, QueryInput},
    hook::Point,
    rollout::{
        Input, Memory, Priority, State, Timing,
        state::{Ended, Position},
    },
};

const NOW: Time = Time::UNIX_EPOCH;

/// The canary `a` is in flight. Then come `b` and `c`, two at a time.
fn running() -> State {
    let status = json!({
        "computedMaxConcurrency": 2,
        "remediationPlan": [["a"], ["b", "c"]],
        "status": { "currentBatch": 1, "currentBatchRemediationProgress": { "a": { "state": "InProgress" } } },
        "tranche": { "start": { "canaries": 1 } },
    });
    let mut state = State::decode(&serde_json::from_value(status).unwrap());
    state.show_started(NOW);
    state
}

fn audit(stored: State, step: impl FnOnce(&mut Turn)) -> Result<(), Breach> {
    let situation = Input {
        now: NOW,
        cgu: &Cgu::default(),
        stored: &stored,
        progress: &Default::default(),
        saving: false,
        creating: &Default::default(),
        refused: None,
        forbidden: None,
        hub: &Default::default(),
        answers: &Default::default(),
        timing: Timing { settle: TimeDelta::zero(), settle_limit: TimeDelta::zero() },
    };
    let (mut state, mut memory) = (stored.clone(), Memory::default());
    let mut turn = Turn::new(situation, &mut state, &mut memory);
    step(&mut turn);
    turn.audit()
}

fn admit(state: &mut State, canary: Outcome, clusters: &[&str]) {
    state.end(&"a".into(), Ended::new(canary), NOW);
    state.batch.as_mut().unwrap().index = 1;
    clusters.iter().for_each(|name| state.place(&(*name).into(), Some(Position::default())));
}

#[test]
fn an_admission_needs_a_free_slot_and_complete_canaries() {
    let admitting = |canary, clusters| audit(running(), |turn| admit(turn.state, canary, clusters));
    assert_eq!(admitting(Outcome::Complete, &["b", "c"]), Ok(()));
    assert_eq!(admitting(Outcome::Complete, &["b", "c", "d"]), Err(Breach::Concurrency { in_flight: 3, most: 2 }));
    assert_eq!(admitting(Outcome::TimedOut, &["b"]), Err(Breach::Canary { canary: "a".into(), started: "b".into() }));
}

#[test]
fn only_a_cluster_that_is_stored_as_in_flight_may_be_enforced() {
    let enforcing = |content| {
        let put = Put { key: Key::default(), desired_name: "".into(), policy: "".into(), content, replaces: None };
        audit(running(), |turn| turn.write(Priority::Enforce, Write::Put(put)))
    };
    for selecting in [Content::Placement, Content::Rule] {
        let results = ["a", "b"].map(|cluster| enforcing(selecting(vec![cluster.into()])));
        assert_eq!(results, [Ok(()), Err(Breach::Unadmitted("b".into()))]);
    }
}

#[test]
fn no_action_comes_before_the_start_is_stored() {
    let ask = Query { plugin: "drain".into(), point: Point::RolloutStart, cluster: None, outcome: None };
    let acting = |stored| audit(stored, |turn| turn.wants.queries.push((ask.clone(), QueryInput::Nothing)));
    assert_eq!([acting(running()), acting(State::default())], [Ok(()), Err(Breach::EarlyAction("drain".into()))]);
}

#[test]
fn success_needs_every_planned_cluster_complete() {
    let succeeding = |complete: &[&str]| {
        audit(running(), |turn| {
            complete.iter().for_each(|name| turn.state.end(&(*name).into(), Ended::new(Outcome::Complete), NOW));
            turn.end_with(Ending::Complete);
        })
    };
    assert_eq!(
        [succeeding(&["a", "b", "c"]), succeeding(&["a", "b"])],
        [Ok(()), Err(Breach::FalseSuccess("c".into()))]
    );
}
