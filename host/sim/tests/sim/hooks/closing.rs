//! Whatever a plugin was asked to start, it is asked to close.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use chrono::TimeDelta;
use tranche_core::{
    hook::{ActionVerdict, ActionVerdict::*, Call, GateVerdict, Outcome, Point::*},
    outside::{HttpReply, HttpRequest},
};
use tranche_sim::{outside::Service, world::Fault};

use crate::support::*;

/// A plugin that keeps the state `s` from each start, and closes with this verdict.
fn stateful(name: &str, close: fn(&Call) -> ActionVerdict) -> Script {
    script(name, &[RolloutStart, ClusterStart, ClusterClose, RolloutEnd]).answers(move |call| {
        acts(call, |subject| if subject.outcome.is_none() { (Done, Some("s".into())) } else { (close(call), None) })
    })
}

fn never(call: &Call) -> ActionVerdict {
    Again(call.now + time("100:00"), "busy".into())
}

/// `a` is stuck, and `b` comes after it.
fn stuck(close: fn(&Call) -> ActionVerdict) -> Hub {
    hub(&["a", "b"], &["p"]).stuck("a").plugin(stateful("x", close)).cgu([using("x"), strategy(1, 20)])
}

fn closes(run: &Run) -> Vec<String> {
    run.calls.lines().into_iter().filter(|line| line.contains('=')).collect()
}

#[test]
fn a_timeout_closes_the_cluster_and_in_the_end_the_rollout() {
    let expected =
        ["10:00 cluster-close a=timedout[s]", "11:00 cluster-close b=complete[s]", "20:00 rollout-end -=timedout[s]"];
    assert_eq!(closes(&stuck(|_| Done).play()), expected);
}

#[test]
fn deletion_closes_what_was_started_and_nothing_else() {
    let run = stuck(|_| Done).at("5:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(closes(&run), ["5:00 cluster-close a=cancelled[s]", "5:00 rollout-end -=cancelled[s]"]);
    assert_eq!(run.gone(), ["5:00 up"]);
}

#[test]
fn a_deletion_while_the_engine_is_down_is_closed_when_it_is_back() {
    let run = stuck(|_| Done).at("4:00", Edit::Restart(time("3:00"))).at("5:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(closes(&run), ["7:00 cluster-close a=cancelled[s]", "7:00 rollout-end -=cancelled[s]"]);
}

#[test]
fn a_rollout_whose_finalizer_was_taken_off_is_closed_all_the_same() {
    let strip = Edit::Patch(CGU, cgu_key(UP), json!({ "metadata": { "finalizers": null } }));
    let run = stuck(|_| Done).at("5:00", Edit::Delete(CGU, cgu_key(UP))).at("5:00", strip).play();
    assert_eq!(closes(&run), ["5:00 cluster-close a=cancelled[s]", "5:00 rollout-end -=cancelled[s]"]);
}

#[test]
fn an_ending_by_hand_closes_what_was_started() {
    let run = stuck(|_| Done).at("5:00", declare_ended(UP, "False", "Failed")).play();
    assert_eq!(closes(&run), ["5:00 cluster-close a=cancelled[s]", "5:00 rollout-end -=failed[s]"]);
}

#[test]
fn taking_the_plugin_out_of_the_spec_does_not_skip_its_close() {
    let run = stuck(|_| Done).at("5:00", edit_spec(UP, json!({ "plugins": null }))).play();
    assert_eq!(closes(&run)[0], "10:00 cluster-close a=timedout[s]");
}

#[test]
fn a_removed_site_is_closed_and_its_slot_does_not_wait_for_that() {
    let run = stuck(never).at("5:00", Edit::Delete(Kind::ManagedCluster, Key::global("a"))).play();
    assert_eq!(closes(&run)[0], "5:00 cluster-close a=removed[s]");
    assert_eq!(run.enforced(), ["0:00 a p", "5:00 b p"]);
}

#[test]
fn a_start_that_failed_or_never_finished_is_closed_with_its_state() {
    let hub = hub(&["a", "b"], &["p"]).partner(&[ClusterStart, ClusterClose], |call| {
        acts(call, |subject| match (subject.outcome, who(subject)) {
            (None, "a") => (Failed("no".into()), Some("half".into())),
            (None, _) => (never(call), Some("most".into())),
            _ => (Done, None),
        })
    });
    let run = hub.cgu([using("partner"), strategy(2, 10)]).play();
    assert_eq!(closes(&run), ["0:00 cluster-close a=failed[half]", "10:00 cluster-close b=timedout[most]"]);
}

#[test]
fn a_cluster_that_recovers_closes_a_second_time_with_another_key_and_no_state() {
    let hub = hub(&["a", "b"], &["p"]).takes("a", "12:00").site("a", |site| site.finishes_after_withdrawal = true);
    let run = hub.plugin(stateful("x", |_| Done)).cgu([using("x"), strategy(1, 20)]).play();
    let expected =
        ["10:00 cluster-close a=timedout[s]", "11:00 cluster-close b=complete[s]", "12:00 cluster-close a=complete"];
    assert_eq!(run.calls.at(ClusterClose), expected);
    let calls = run.calls.all();
    let keys = calls.iter().flat_map(subjects).filter(|it| who(it) == "a" && it.outcome.is_some()).map(|it| &it.key);
    assert_eq!(keys.collect::<BTreeSet<_>>().len(), 2);
}

#[test]
fn a_close_keeps_its_slot_for_30_seconds_past_the_deadline_and_never_delays_the_withdrawal() {
    let run = stuck(never).play();
    assert_eq!(run.spans()[0], "a 0:00-10:00");
    assert_eq!(run.enforced()[1], "10:30 b p");
}

#[test]
fn deletion_waits_30_seconds_from_the_last_close_that_finished_and_then_an_event_names_what_was_left_open() {
    let run = stuck(never).amend(UP, json!({ "spec": labelling() })).at("5:00", Edit::Delete(CGU, cgu_key(UP))).play();
    // After 15 seconds the default plugin stops waiting for its turn, and closes.
    assert_eq!([run.spans(), run.gone()], [["a 0:00-5:00"], ["5:45 up"]]);
    assert_holds(&run.notes(), &["5:45", "Closing actions did not finish for the rollout itself, a", "busy"]);
}

#[test]
fn a_plugin_that_never_closes_does_not_keep_another_from_closing() {
    for broken in [
        stateful("y", never),
        stateful("y", never).answers(|call| match subjects(call)[0].outcome {
            Some(_) => crash(),
            None => agree(call),
        }),
    ] {
        let hub = hub(&["a"], &["p"]).stuck("a").plugin(stateful("x", |_| Done)).plugin(broken);
        let run = hub.cgu([using_all(&["x", "y"])]).at("5:00", Edit::Delete(CGU, cgu_key(UP))).play();
        let of_x = run.calls.all().into_iter().filter(|call| call.plugin == "x").skip(2).map(|call| describe(&call));
        assert_eq!(
            of_x.collect::<BTreeSet<_>>(),
            ["cluster-close a=cancelled[s]", "rollout-end -=cancelled[s]"].map(String::from).into()
        );
    }
}

#[test]
fn a_compliant_cluster_whose_close_fails_or_never_ends_is_no_success() {
    let play = |close| hub(&["a"], &["p"]).plugin(stateful("x", close)).cgu([using("x"), strategy(1, 10)]).play();
    let failed = play(|_| Failed("still silenced".into()));
    assert_eq!(failed.ending(), "1:00 False ClustersFailed: Clusters did not complete: a (failed)");
    let endless = play(never);
    assert_holds(&[endless.ending()], &[TIMED_OUT]);
    assert_eq!(endless.results(), ["a failed"]);
}

#[test]
fn no_silence_is_left_at_an_alarm_service_whichever_write_the_engine_dies_at() {
    let play = |crash_at: Option<usize>| {
        let silences = Arc::new(Mutex::new((BTreeSet::new(), 0)));
        let kept = silences.clone();
        let alarms = Service::new(move |_, request| {
            let (open, made) = &mut *kept.lock().unwrap();
            match request.method.as_str() {
                "PUT" => *made += usize::from(open.insert(request.path.clone())),
                _ => _ = open.remove(&request.path),
            }
            Ok(HttpReply { status: 200, ..HttpReply::default() })
        });
        let silencer = script("silence", &[ClusterStart, ClusterClose]).reaches_out(|call, outside| {
            verdicts(call, |subject| {
                let (method, path) =
                    (if subject.outcome.is_none() { "PUT" } else { "DELETE" }.into(), who(subject).into());
                outside
                    .reply(HttpRequest { endpoint: "alarms".into(), method, path, ..Default::default() }, 0)
                    .unwrap();
                Done
            })
        });
        let hub = hub(&["done", "late", "lost", "cut"], &["p"]).stuck("late").stuck("lost").stuck("cut");
        let mut hub = (hub.plugin(silencer).cgu([using("silence"), strategy(3, 20)]))
            .at("4:00", Edit::Delete(Kind::ManagedCluster, Key::global("lost")))
            .at("15:00", Edit::Delete(CGU, cgu_key(UP)));
        hub.setup.outside.services.insert("alarms".into(), alarms);
        hub.setup.faults.at_write = crash_at.map(|write| (write, Fault::CrashBeforeWrite));
        let writes = hub.play().world.writes();
        assert_eq!(*silences.lock().unwrap(), (BTreeSet::new(), 4), "a crash at write {crash_at:?}");
        writes
    };
    (0..play(None)).for_each(|write| _ = play(Some(write)));
}

#[test]
fn a_slow_close_gets_the_time_that_is_left_though_another_cluster_is_lost() {
    let closes_at_ten = |call: &Call| {
        verdicts(call, |subject| match subject.outcome {
            Some(Outcome::Complete) if since_zero(call).num_minutes() < 10 => {
                Again(call.now + TimeDelta::minutes(1), "busy".into())
            }
            _ => Done,
        })
    };
    let hub = hub(&["a", "b"], &["p"]).partner(&[ClusterClose], closes_at_ten).cgu([strategy(2, 60), using("partner")]);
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
            Done
        })
    };
    let hub = hub(&["a", "b"], &["p"]).stuck("a").partner(&[BeforeEnable, ClusterClose], records);
    let run = hub.cgu([strategy(1, 10), json!({ "batchTimeoutAction": "Abort" }), using("partner")]).play();
    assert_eq!(*closed.lock().unwrap(), [("a".into(), Outcome::TimedOut), ("b".into(), Outcome::Cancelled)]);
    assert_eq!(run.results(), ["a timedout at p"]);
}

#[test]
fn a_deletion_before_the_start_closes_each_of_two_gates_once() {
    let gate = |name| {
        script(name, &[RolloutGate, RolloutEnd]).answers(|call| match call.question.point() {
            RolloutGate => rules(call, |_| (GateVerdict::Wait("shut".into(), None), Some("kept".into()))),
            _ => agree(call),
        })
    };
    let hub = hub(&["a"], &["p"]).plugin(gate("x")).plugin(gate("y")).cgu([using_all(&["x", "y"])]);
    let run = hub.at("1:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(run.calls.at(RolloutEnd), ["1:00 rollout-end -=cancelled[kept]"; 2]);
    assert_eq!(run.gone(), ["1:00 up"]);
}
