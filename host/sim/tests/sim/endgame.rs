//! What must still hold when a rollout ends badly, is taken over, or outlives its controller.

use std::sync::{Arc, Mutex};

use chrono::TimeDelta;
use tranche_core::hook::{
    ActionVerdict, Answer, Call, Change, Field, GateReply, GateVerdict, Outcome, Point, Question, Read, Returned,
};

use crate::support::*;

fn minutes_in(call: &Call) -> i64 {
    call.now.timestamp() % 86_400 / 60
}

fn gate(verdict: GateVerdict, state: Option<&str>) -> Returned {
    Ok(Answer::Gate(vec![GateReply { verdict, state: state.map(String::from) }])).into()
}

#[test]
fn a_relabel_just_as_a_gate_opens_still_gets_its_time_to_settle() {
    let opens_at_ten = |call: &Call| match 10 - minutes_in(call) {
        ..=0 => gate(GateVerdict::Allow(vec![]), None),
        left => gate(GateVerdict::Wait("closed".into(), Some(call.now + TimeDelta::minutes(left))), None),
    };
    let hub = hub(&["a"], &["p"]).partner(&[Point::RolloutGate], opens_at_ten).cgu([using("partner")]);
    let run = hub.at("9:59", relabel("a", json!({ "new": "" }))).play();
    assert_eq!(run.spans(), ["a 10:02-11:02"]);
}

#[test]
fn a_rollout_gate_gets_its_state_back() {
    let asks_twice = |call: &Call| match &call.question {
        Question::Gate(_, subjects) if subjects[0].state.as_deref() == Some("ticket") => {
            gate(GateVerdict::Allow(vec![]), None)
        }
        _ => gate(GateVerdict::Wait("filed".into(), Some(call.now + TimeDelta::minutes(5))), Some("ticket")),
    };
    let hub = hub(&["a"], &["p"]).partner(&[Point::RolloutGate], asks_twice).cgu([using("partner")]);
    assert_eq!(hub.play().spans(), ["a 5:00-6:00"]);
}

#[test]
fn a_slow_close_gets_the_time_that_is_left_though_another_cluster_is_lost() {
    let closes_at_ten = |call: &Call| {
        verdicts(call, |subject| match subject.outcome {
            Some(Outcome::Complete) if minutes_in(call) < 10 => {
                ActionVerdict::Again(call.now + TimeDelta::minutes(1), "busy".into())
            }
            _ => ActionVerdict::Done,
        })
    };
    let hub = hub(&["a", "b"], &["p"])
        .partner(&[Point::ClusterClose], closes_at_ten)
        .cgu([strategy(2, 60), using("partner")]);
    let run = hub.at("0:30", Edit::Delete(Kind::ManagedCluster, Key::global("a"))).play();
    assert_eq!(run.results(), ["a removed", "b complete"]);
    assert_eq!(run.ending(), "10:00 False ClustersRemoved: Clusters did not complete: a (removed)");
}

#[test]
fn a_cluster_that_got_only_before_enable_is_closed_too() {
    let closed = Arc::new(Mutex::new(vec![]));
    let log = closed.clone();
    let records = move |call: &Call| {
        verdicts(call, |subject| {
            log.lock().unwrap().extend(subject.cluster.clone().zip(subject.outcome));
            ActionVerdict::Done
        })
    };
    let hub = hub(&["a", "b"], &["p"]).stuck("a").partner(&[Point::BeforeEnable, Point::ClusterClose], records);
    let run = hub.cgu([strategy(1, 10), json!({ "batchTimeoutAction": "Abort" }), using("partner")]).play();
    assert_eq!(*closed.lock().unwrap(), [("a".into(), Outcome::TimedOut), ("b".into(), Outcome::Cancelled)]);
    assert_eq!(run.results(), ["a timedout at p"]);
}

#[test]
fn a_canary_that_finished_while_no_controller_ran_is_not_timed_out() {
    let spec = json!({ "remediationStrategy": { "canaries": ["a"] } });
    let hub = hub(&["a", "b"], &["p"]).cgu([strategy(1, 10), spec]);
    let run = hub.at("0:30", Edit::Restart(time("5:30"))).play();
    assert_eq!(run.ending(), format!("7:00 {COMPLETED}"));
}

#[test]
fn objects_whose_rollout_went_while_no_controller_ran_are_removed() {
    let strip = Edit::Patch(CGU, cgu_key(UP), json!({ "metadata": { "finalizers": null } }));
    let hub = hub(&["a"], &["p"]).stuck("a").cgu([]).at("1:00", Edit::Restart(time("5:00")));
    let run = hub.at("2:00", strip).at("3:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(run.spans(), ["a 0:00-6:00"]);
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn deletion_finishes_though_no_status_can_be_stored() {
    // Spec fields that nothing reads after the start fill the object up to a few bytes below etcd's limit.
    let running = hub(&["a"], &["p"]).stuck("a").cgu([]);
    let size = running.clone().play_until("1:00").world.get(CGU, &cgu_key(UP)).unwrap().to_string().len();
    let filler = edit_spec(UP, json!({ "clusterSelector": ["x".repeat(1536 * 1024 - size - 90)] }));
    let run = running.at("1:00", filler).at("2:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(run.spans(), ["a 0:00-2:00"]);
    assert_eq!(run.results(), NOTHING, "the status must have been refused");
    assert_eq!(run.gone().len(), 1);
}

#[test]
fn a_plugins_settings_stay_as_they_were_at_the_start() {
    let obeys = |call: &Call| {
        verdicts(call, |_| {
            if call.settings["ok"] == true { ActionVerdict::Done } else { ActionVerdict::Failed("edited".into()) }
        })
    };
    let with = |ok: bool| json!({ "plugins": [{ "name": "partner", "settings": { "ok": ok } }] });
    let hub = hub(&["a", "b"], &["p"]).partner(&[Point::ClusterStart], obeys);
    let hub = hub.amend("partner", json!({ "spec": { "overridable": ["ok"] } })).cgu([with(true)]);
    assert_eq!(hub.at("0:30", edit_spec(UP, with(false))).play().ending(), format!("2:00 {COMPLETED}"));
}

#[test]
fn an_action_that_changes_what_it_reads_is_slowed_down() {
    let calls = Arc::new(Mutex::new(0));
    let count = calls.clone();
    let restless = move |call: &Call| {
        let mut count = count.lock().unwrap();
        *count += 1;
        let change = Change { field: Field::Annotation, key: "n".into(), value: Some(count.to_string().into()) };
        let again = verdicts(call, |_| ActionVerdict::Again(call.now + TimeDelta::hours(1), "busy".into()));
        Returned { effects: vec![("a".into(), change)], reads: vec![Read::Cluster("a".into())], ..again }
    };
    let hub = hub(&["a"], &["p"]).partner(&[Point::ClusterStart], restless);
    hub.amend("partner", json!({ "spec": { "grants": { "annotations": ["n"] } } }))
        .cgu([using("partner")])
        .play_until("1:00");
    // Twenty-one at once, and then one a second.
    assert_eq!(*calls.lock().unwrap(), 81);
}
