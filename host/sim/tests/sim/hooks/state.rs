//! What plugins keep: over retries, for the whole rollout, and within their shares of the status.

use itertools::Itertools;
use tranche_core::hook::{ActionVerdict::Done, Call, GateVerdict, Point::*, Read};

use super::having_read;
use crate::support::*;

fn retry() -> Edit {
    edit_spec(UP, json!({ "retry": 1 }))
}

/// Keeps the minute in which it first saw each subject.
fn baseline() -> Script {
    script("x", &[RolloutStart, ClusterStart, ClusterClose]).answers(|call| {
        let minute = since_zero(call).num_minutes().to_string();
        acts(call, |subject| (Done, subject.state.is_none().then(|| minute.clone())))
    })
}

#[test]
fn a_retry_gets_the_state_of_the_rollout_and_of_the_clusters_that_did_not_complete() {
    let hub = hub(&["a", "b"], &["p"]).stuck("b").plugin(baseline()).cgu([using("x"), strategy(2, 10)]);
    let hub = hub.at("20:00", Edit::Restart(time("0:10"))).at("30:00", retry());
    let run = hub.play_until("25:00");
    let kept = run.status().tranche.closed_state.iter().map(|it| format!("{}:{}", it.cluster, it.state["x"]));
    assert_eq!(kept.collect_vec(), [":0", "b:0"]);
    run.calls.take();
    let run = run.play_on();
    let tell = |call: &Call| format!("{} inherited={}", describe(call), call.kept.inherited.len());
    let expected = [
        "30:00 rollout-start -[0] inherited=1",
        "30:00 cluster-start b[0] inherited=1",
        "40:00 cluster-close b=timedout[0] inherited=1",
    ];
    assert_eq!(run.calls.tell(tell), expected);
}

#[test]
fn every_hook_reads_the_rollouts_state_and_one_that_waits_on_it_is_asked_again() {
    let ticket = script("x", &[RolloutStart, ClusterGate, ClusterClose, Report]).answers(|call| {
        let answer = match call.question.point() {
            RolloutStart => acts(call, |_| (Done, Some("4711".into()))),
            ClusterGate if call.kept.rollout.is_none() => {
                rulings(call, |_| GateVerdict::Wait("no ticket".into(), None))
            }
            _ => agree(call),
        };
        having_read([Read::RolloutState], answer)
    });
    let run = hub(&["a"], &["p"]).plugin(ticket).cgu([using("x")]).play();
    assert_eq!(run.spans(), ["a 0:00-1:00"]);
    for point in [ClusterGate, ClusterClose, Report] {
        let last = run.calls.all().into_iter().rfind(|call| call.question.point() == point).unwrap();
        assert_eq!(last.kept.rollout.as_deref(), Some("4711"), "{point:?}");
    }
}

/// Keeps so many bytes for each cluster, of which no two are alike.
fn keeper(name: &str, bytes: usize) -> Script {
    let keep = move |call: &Call| acts(call, |subject| (Done, Some(format!("{:x<bytes$}", who(subject)))));
    script(name, &[ClusterStart, ClusterClose])
        .spec(json!({ "limits": { "stateBytes": 4096 } }))
        .answers(move |call| if call.question.point() == ClusterStart { keep(call) } else { agree(call) })
}

#[test]
fn a_plugin_that_fills_its_share_is_told_and_neither_it_nor_another_loses_any_state() {
    let hub = fleet(400).plugin(keeper("greedy", 4096)).plugin(keeper("modest", 8));
    let run = hub.cgu([using_all(&["greedy", "modest"]), strategy(400, 60)]).play_until("0:30");
    run.assert_says(&["Plugin greedy has filled its share of the status"]);
    assert!((100..400).contains(&run.enforced().len()), "{} are enforced", run.enforced().len());
    let run = run.play_on();
    assert_holds(&[run.ending()], &[COMPLETED]);
    let closes = run.calls.all().into_iter().filter(|call| call.question.point() == ClusterClose).collect_vec();
    let with_state = closes.iter().flat_map(subjects).filter(|it| it.state.as_ref().unwrap().starts_with(who(it)));
    assert_eq!(with_state.count(), 800);
    assert!(closes.iter().any(|call| call.plugin == "greedy" && call.kept.bytes_left < 8192));
}

#[test]
fn a_retry_has_room_for_the_state_that_replaces_the_last_attempts() {
    let hub = (0..250).fold(fleet(250), |hub, number| hub.stuck(&site_name(number)));
    let run = hub.plugin(keeper("x", 4096)).cgu([using("x"), strategy(250, 10)]).at("30:00", retry()).play();
    assert_eq!(run.enforced().len(), 500);
}

#[test]
fn a_plugin_in_monitor_mode_holds_no_cluster_up_for_want_of_room() {
    let hub = fleet(20).plugin(keeper("x", 4096).spec(json!({ "monitor": true })));
    let run = hub.cgu([using("x"), strategy(20, 60)]).play();
    assert_eq!(run.ending(), format!("1:00 {COMPLETED}"));
    run.assert_says(&["Plugin x is in monitor mode, and has no room"]);
}
