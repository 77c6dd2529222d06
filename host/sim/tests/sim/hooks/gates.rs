//! Each gate point with each answer, and the clock while a gate holds.

use chrono::TimeDelta;
use tranche_core::{
    hook::{Call, GateVerdict::*, Point, Point::*, Read},
    outside::HubQuery,
};
use tranche_sim::{outside::ObjectChange, world::Fault};

use super::{having_read, kind, shut_until};
use crate::support::*;

const GATES: [Point; 5] = [RolloutGate, BatchGate, ClusterGate, FlightGate, CompletionGate];

fn two_sites() -> Hub {
    hub(&["a", "b"], &["p", "q"]).cgu([using("partner"), strategy(1, 60)])
}

#[test]
fn a_gate_that_says_wait_is_asked_again_at_its_time_and_not_before() {
    let held_back = ["5:00 a p", "6:00 a q", "7:00 b p", "8:00 b q"];
    for (point, enforced, asked) in [
        (RolloutGate, held_back, &["0:00 -", "5:00 -"][..]),
        (BatchGate, held_back, &["0:00 -", "5:00 -", "7:00 -"]),
        (ClusterGate, held_back, &["0:00 a", "5:00 a", "7:00 b"]),
        (FlightGate, ["0:00 a p", "5:00 a q", "6:00 b p", "7:00 b q"], &["0:00 a", "5:00 a", "6:00 b"]),
        (CompletionGate, ["0:00 a p", "1:00 a q", "5:00 b p", "6:00 b q"], &["2:00 a", "5:00 a", "7:00 b"]),
    ] {
        let hub = two_sites().partner(&[point], |call| rulings(call, |_| shut_until(call, "5:00")));
        let run = hub.play_until("4:00");
        run.assert_says(&["Plugin partner is waiting: not yet", point.name()]);
        let run = run.play_on();
        assert_eq!(run.enforced(), enforced, "{point:?}");
        assert_eq!(run.calls.tell(|call| who(&subjects(call)[0]).into()), asked, "{point:?}");
        assert!(run.ending().ends_with(COMPLETED));
    }
}

/// A gate that allows without naming a time, as one does that asks a service, but says wait from 0:30 to 30:00.
fn change_freeze(point: Point) -> Script {
    let verdict = |call: &Call| if call.now < moment("0:30") { ALLOW } else { shut_until(call, "30:00") };
    script("freeze", &[point]).answers(move |call| rulings(call, |_| verdict(call)))
}

#[test]
fn a_cluster_that_was_allowed_ahead_of_its_turn_is_asked_about_again_at_its_turn() {
    let sliding = json!({ "remediationStrategy": { "mode": "Sliding" } });
    let hub = hub(&["a", "b"], &["p"]).plugin(change_freeze(ClusterGate));
    let run = hub.cgu([using("freeze"), strategy(1, 60), sliding]).play();
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 30:00-31:00"]);
    assert_eq!(run.calls.lines(), ["0:00 cluster-gate a b", "1:00 cluster-gate b", "30:00 cluster-gate b"]);
}

#[test]
fn an_allow_is_not_kept_for_when_another_gate_opens() {
    for point in [RolloutGate, BatchGate, ClusterGate] {
        let window = script("window", &[point]).answers(|call| rulings(call, |_| shut_until(call, "5:00")));
        let hub = hub(&["a"], &["p"]).plugin(change_freeze(point)).plugin(window);
        assert_eq!(hub.cgu([using_all(&["freeze", "window"])]).play().spans(), ["a 30:00-31:00"], "{point:?}");
    }
}

#[test]
fn gates_whose_calls_take_longer_than_an_allow_lasts_still_open_together() {
    let names = ["p1", "p2", "p3", "p4", "p5", "p6"];
    let mut hub = names.iter().fold(hub(&["a"], &["p"]), |hub, name| hub.plugin(script(name, &[ClusterGate])));
    hub.setup.faults.chances.insert(Fault::SlowHook, 1.0);
    (hub.setup.faults.delay, hub.setup.faults.until) = (time("2:00"), LIMIT);
    let run = hub.cgu([using_all(&names)]).play();
    assert!(run.ending().ends_with(COMPLETED), "{}", run.ending());
    let calls = run.calls.at(ClusterGate).len();
    assert!((names.len() + 1..2 * names.len()).contains(&calls), "{calls} calls");
}

#[test]
fn a_cluster_that_has_gone_bad_while_another_gate_soaked_it_does_not_complete() {
    let verdict = |call: &Call| if call.now < moment("2:00") { ALLOW } else { Refuse("calls drop".into()) };
    let health = script("health", &[CompletionGate]).answers(move |call| rulings(call, |_| verdict(call)));
    let soak = script("soak", &[CompletionGate]).answers(|call| rulings(call, |_| shut_until(call, "5:00")));
    let run = hub(&["a"], &["p"]).plugin(health).plugin(soak).cgu([using_all(&["health", "soak"])]).play();
    assert_eq!(run.ending(), "5:00 False ClustersFailed: Clusters did not complete: a (failed)");
}

#[test]
fn a_refusal_ends_what_the_gate_is_about() {
    let refused = |point: Point| format!("0:00 False Refused: Plugin partner refused at {}: never", point.name());
    let incomplete = |at, reason, state| format!("{at} False {reason}: Clusters did not complete: a ({state})");
    for (point, spans, ending) in [
        (RolloutGate, &[][..], refused(RolloutGate)),
        (BatchGate, &[], refused(BatchGate)),
        (ClusterGate, &["b 0:00-2:00"], incomplete("2:00", "ClustersRefused", "refused")),
        (FlightGate, &["a 0:00-0:00", "b 0:00-2:00"], incomplete("2:00", "ClustersFailed", "failed")),
        (CompletionGate, &["a 0:00-2:00", "b 2:00-4:00"], incomplete("4:00", "ClustersFailed", "failed")),
    ] {
        let refuse =
            |call: &_| rulings(call, |subject| if who(subject) == "b" { ALLOW } else { Refuse("never".into()) });
        let run = two_sites().partner(&[point], refuse).play();
        // A cluster that a flight gate refuses at once may or may not have been enforced for an instant.
        let lasting = |spans: Vec<String>| spans.into_iter().filter(|span| span != "a 0:00-0:00").collect::<Vec<_>>();
        assert_eq!(lasting(run.spans()), lasting(spans.iter().map(|span| span.to_string()).collect()), "{point:?}");
        assert_eq!(run.ending(), ending);
        assert_eq!(run.objects(), NOTHING);
    }
}

#[test]
fn a_gate_that_fails_stays_shut_and_is_named() {
    for (point, enforced) in GATES.into_iter().zip([0, 0, 0, 1, 2]) {
        let run = two_sites().partner(&[point], |_| crash()).play_until("20:00");
        assert_eq!((run.enforced().len(), run.results().len()), (enforced, 0), "{point:?}");
        assert_holds(&[run.state()], &["PluginFailed: Plugin partner crashed: unreachable", point.name()]);
    }
}

#[test]
fn a_refused_canary_lets_nobody_else_start() {
    let hub = hub(&["a", "b"], &["p"]).partner(&[ClusterGate], |call| rulings(call, |_| Refuse("no".into())));
    let run = hub.cgu([using("partner"), json!({ "remediationStrategy": { "canaries": ["a"] } })]).play();
    assert_eq!(run.ending(), "0:00 False ClustersRefused: Clusters did not complete: a (refused)");
    assert_eq!(run.calls.lines(), ["0:00 cluster-gate a"]);
}

#[test]
fn a_gate_is_asked_again_when_a_cluster_that_it_read_changes_and_for_no_other() {
    let hub = hub(&["a", "other"], &["p"]).partner(&[ClusterGate], |call| {
        let is_ready = call.fleet.get("a").unwrap().labels.contains_key("ready");
        having_read(
            [Read::Cluster("a".into())],
            rulings(call, |_| if is_ready { ALLOW } else { Wait("".into(), None) }),
        )
    });
    let hub = hub.at("2:00", relabel("other", json!({ "ready": "" }))).at("7:00", relabel("a", json!({ "ready": "" })));
    let run = hub.cgu([using("partner"), json!({ "clusters": ["a"] })]).play();
    assert_eq!(run.calls.lines(), ["0:00 cluster-gate a", "7:00 cluster-gate a"]);
    assert_eq!(run.spans(), ["a 7:00-8:00"]);
}

#[test]
fn a_gate_is_asked_again_when_a_hub_object_that_it_read_comes_or_goes() {
    let (maps, key) = (|| kind("", "ConfigMap"), |name| Key::new("ops", name));
    let map =
        |name| json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "namespace": "ops", "name": name } });
    let gate =
        script("freeze", &[BatchGate]).granted(json!({ "hubReads": [{ "kind": "ConfigMap", "namespaces": ["ops"] }] }));
    let gate = gate.reaches_out(move |call, outside| {
        let query =
            HubQuery { kind: maps(), namespace: "ops".into(), name: Some("freeze".into()), ..HubQuery::default() };
        let is_free = outside.read(&query, 4096).unwrap().objects.is_empty();
        let verdicts = rulings(call, |_| if is_free { ALLOW } else { Wait("frozen".into(), None) });
        having_read([Read::Hub(maps(), key("freeze"))], verdicts)
    });
    let run = (hub(&["a", "b"], &["p"]).plugin(gate).cgu([using("freeze")]))
        .at("0:30", Edit::Other(maps(), key("freeze"), ObjectChange::Apply(map("freeze"))))
        .at("4:00", Edit::Other(maps(), key("other"), ObjectChange::Apply(map("other"))))
        .at("9:00", Edit::Other(maps(), key("freeze"), ObjectChange::Delete))
        .play();
    assert_eq!(run.calls.lines(), ["0:00 batch-gate -", "1:00 batch-gate -", "9:00 batch-gate -"]);
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 9:00-10:00"]);
}

#[test]
fn every_batch_is_put_to_the_gate_under_a_key_of_its_own_even_if_the_last_one_had_nobody_left() {
    let hub = hub(&["a", "b", "c"], &["p"]).partner(&[BatchGate], agree).cgu([using("partner")]);
    let run = hub.at("0:30", Edit::Delete(Kind::ManagedCluster, Key::global("b"))).play();
    let keys = run.calls.tell(|call| subjects(call)[0].key.split_once('/').unwrap().1.into());
    assert_eq!(keys, ["0:00 partner/-/batch-gate/1", "1:00 partner/-/batch-gate/2", "1:00 partner/-/batch-gate/3"]);
}

#[test]
fn a_gate_gets_back_the_state_that_it_asked_to_keep_even_across_a_restart() {
    for point in GATES {
        let hub = hub(&["a"], &["p"]).partner(&[point], |call| {
            rules(call, |subject| (shut_until(call, "9:00"), subject.state.is_none().then(|| "ticket".into())))
        });
        let run = hub.cgu([using("partner")]).at("4:00", Edit::Restart(time("1:00"))).play();
        let states =
            run.calls.all().iter().map(|call| subjects(call)[0].state.clone().unwrap_or_default()).collect::<Vec<_>>();
        assert_eq!(states, ["", "ticket", "ticket"], "{point:?}");
    }
}

#[test]
fn a_rollout_that_never_got_past_its_gate_is_closed_only_if_the_gate_kept_something() {
    for (state, closes) in [(None, &[][..]), (Some("ticket"), &["5:00 rollout-end -=cancelled[ticket]"])] {
        let hub = hub(&["a"], &["p"]).partner(&[RolloutGate, RolloutEnd], move |call| match call.question.point() {
            RolloutGate => rules(call, |_| (Wait("no".into(), None), state.map(String::from))),
            _ => agree(call),
        });
        let run = hub.cgu([using("partner")]).at("5:00", Edit::Delete(CGU, cgu_key(UP))).play();
        assert_eq!(run.calls.at(RolloutEnd), closes);
        assert_eq!(run.gone(), ["5:00 up"]);
    }
}

#[test]
fn a_restart_writes_nothing_to_a_rollout_that_its_gate_holds() {
    let hub = hub(&["a"], &["p"]).partner(&[RolloutGate], |call| rulings(call, |_| shut_until(call, "90:00")));
    let run = hub.cgu([using("partner")]).at("30:00", Edit::Restart(time("5:00"))).play_until("29:00");
    let writes = run.world.writes();
    let run = run.play_to("89:00");
    assert_eq!(run.world.writes(), writes, "{:#?}", run.history(UP, "Progressing"));
    assert_eq!(run.play_on().spans(), ["a 90:00-91:00"]);
}

#[test]
fn the_clock_stands_still_while_a_gate_holds_with_nothing_in_flight() {
    for point in [RolloutGate, BatchGate, ClusterGate] {
        let hub = hub(&["a"], &["p"]).stuck("a").partner(&[point], |call| rulings(call, |_| shut_until(call, "90:00")));
        let run = hub.cgu([using("partner"), strategy(1, 10)]).at("30:00", Edit::Restart(time("5:00"))).play();
        assert_eq!(run.spans(), ["a 90:00-100:00"], "{point:?}");
        assert_eq!(run.ending(), format!("100:00 {TIMED_OUT}"));
    }
}

#[test]
fn the_clock_runs_while_a_gate_holds_one_cluster_and_another_is_in_flight() {
    let hub = hub(&["a", "b"], &["p"]).takes("a", "4:00").stuck("b").partner(&[ClusterGate], |call| {
        rulings(call, |subject| if who(subject) == "a" { ALLOW } else { shut_until(call, "30:00") })
    });
    let hub = hub.cgu([using("partner"), strategy(2, 10)]);
    assert_eq!(hub.clone().play().spans(), ["a 0:00-4:00", "b 30:00-36:00"]);

    let run = hub.stuck("a").play();
    assert_eq!(run.spans(), ["a 0:00-10:00"]);
    assert_eq!(run.status().clusters[1].reason, "it was never started");
    assert_eq!(run.ending(), format!("10:00 {TIMED_OUT}"));
}

#[test]
fn the_clock_runs_while_a_gate_holds_a_cluster_that_is_in_flight() {
    for point in [FlightGate, CompletionGate] {
        let hub = hub(&["a"], &["p"]).partner(&[point], |call| rulings(call, |_| Wait("unhealthy".into(), None)));
        let run = hub.cgu([using("partner"), strategy(1, 10)]).play();
        assert_eq!(run.ending(), format!("10:00 {TIMED_OUT}"), "{point:?}");
        assert_eq!(run.status().clusters[0].state, "timedout");
    }
}

#[test]
fn a_timed_out_cluster_recovers_only_through_the_completion_gates() {
    let late = |verdict: fn(&_) -> _| {
        let hub = hub(&["a", "b"], &["p"]).takes("a", "12:00").site("a", |site| site.finishes_after_withdrawal = true);
        let hub = hub.partner(&[CompletionGate], move |call| {
            rulings(call, |it| if who(it) == "a" { verdict(call) } else { ALLOW })
        });
        hub.cgu([using("partner"), strategy(1, 20)]).play()
    };
    assert_eq!(late(|call| shut_until(call, "15:00")).ending(), format!("15:00 {COMPLETED}"));
    let refused = late(|_| Refuse("broken".into()));
    assert_eq!(refused.ending(), format!("12:00 {TIMED_OUT}"));
    assert_eq!(refused.status().clusters[0].reason, "Plugin partner refused at completion-gate: broken");
}

#[test]
fn a_cluster_that_relapses_while_a_completion_gate_holds_it_is_enforced_again() {
    let hub = hub(&["a"], &["p"]).takes("a", "3:00");
    let hub = hub.partner(&[CompletionGate], |call| rulings(call, |_| shut_until(call, "5:00")));
    let run = hub.cgu([using("partner")]).at("4:00", drift("a", "p", false)).play();
    assert_eq!(run.ending(), format!("7:00 {COMPLETED}"));
}

#[test]
fn a_compliant_cluster_is_planned_only_for_a_completion_gate_whose_answer_counts() {
    for (point, monitor, planned) in [(CompletionGate, false, 2), (CompletionGate, true, 1), (ClusterGate, false, 1)] {
        let gate = script("x", &[point]).answers(|call| rulings(call, |_| Allow(vec![])));
        let hub = hub(&["a", "b"], &["p"]).compliant("a").plugin(gate.spec(json!({ "monitor": monitor })));
        let run = hub.cgu([using("x"), strategy(2, 10)]).play();
        assert_eq!(run.status().remediation_plan.concat().len(), planned, "{point:?} {monitor}");
        assert_eq!(run.enforced(), ["0:03 b p"]);
    }
}

#[test]
fn a_relabel_just_as_a_gate_opens_still_gets_its_time_to_settle() {
    let opens_at_ten = |call: &Call| match 10 - since_zero(call).num_minutes() {
        ..=0 => rulings(call, |_| ALLOW),
        left => rulings(call, |_| Wait("closed".into(), Some(call.now + TimeDelta::minutes(left)))),
    };
    let hub = hub(&["a"], &["p"]).partner(&[RolloutGate], opens_at_ten).cgu([using("partner")]);
    let run = hub.at("9:59", relabel("a", json!({ "new": "" }))).play();
    assert_eq!(run.spans(), ["a 10:02-11:02"]);
}

#[test]
fn a_rollout_gate_gets_its_state_back() {
    let asks_twice = |call: &Call| {
        rules(call, |subject| match subject.state.as_deref() {
            Some("ticket") => (ALLOW, None),
            _ => (Wait("filed".into(), Some(call.now + TimeDelta::minutes(5))), Some("ticket".into())),
        })
    };
    let hub = hub(&["a"], &["p"]).partner(&[RolloutGate], asks_twice).cgu([using("partner")]);
    assert_eq!(hub.play().spans(), ["a 5:00-6:00"]);
}

#[test]
fn a_site_that_two_gates_hold_is_listed_once() {
    let gate = |name| script(name, &[ClusterGate]).answers(|call| rulings(call, |_| Wait("shut".into(), None)));
    let run = hub(&["a"], &["p"]).plugin(gate("x")).plugin(gate("y")).cgu([using_all(&["x", "y"])]).play_until("1:00");
    let held =
        json!([{ "result": "Waiting", "reason": "Plugin x is waiting: shut (at cluster-gate)", "clusters": ["a"] }]);
    assert_eq!(run.json(UP)["tranche"]["results"], held);
}
