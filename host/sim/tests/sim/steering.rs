//! What an operator says at night, in requests that Git does not hold.

use tranche_api::steering::Verb;
use tranche_core::hook::{Answer, Call, GateVerdict, Point, Reported};

use crate::support::*;

fn three() -> Hub {
    hub(&["a", "b", "c"], &["p"]).label("b", json!({ "zone": "east" }))
}

#[test]
fn a_pause_says_who_and_why_and_stops_the_clock_until_a_resume() {
    let hub = three().cgu([strategy(1, 10)]).at("0:30", steer(UP, Say::Pause)).at("5:00", enable(true));
    let run = hub.at("20:00", Edit::Restart(time("1:00"))).at("60:00", resume()).play_until("59:00");
    run.assert_says(&["Paused by operator at 2026-01-01T00:00:30Z", REASON]);
    let run = run.play_on();
    assert_eq!(run.enforced(), ["0:00 a p", "60:00 b p", "61:00 c p"]);
    assert_eq!(run.status().tranche.steering.iter().map(|it| &it.verb).collect::<Vec<_>>(), ["pause", "resume"]);
}

#[test]
fn a_cancel_ends_one_attempt_and_a_retry_begins_one() {
    let hub = three().stuck("c").cgu([strategy(1, 10)]).at("1:30", steer(UP, Say::Cancel));
    let run = hub.at("5:00", steer(UP, Say::Retry { relapsed: false })).play();
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-1:30 5:00-6:00", "c 6:00-15:00"]);
    assert_eq!(run.status().tranche.attempts.len(), 1);
}

#[test]
fn skipped_sites_are_withdrawn_or_never_start_count_against_no_budget_and_are_retried() {
    for mode in [strategy(1, 60), sliding(1, 10)] {
        let hub =
            three().cgu([mode, strategic(json!({ "maxFailures": 0 })), labelling()]).at("0:30", skip(&["a", "c"]));
        let run = hub.at("9:00", steer(UP, Say::Retry { relapsed: false })).play_until("8:00");
        assert_eq!(run.spans(), ["a 0:00-0:30", "b 0:30-1:30"]);
        assert_eq!(run.sites()[2], format!("c Skipped: it was skipped by operator at 2026-01-01T00:00:30Z ({REASON})"));
        assert_eq!(run.ending(), "1:30 False ClustersSkipped: Only skipped clusters remain: a, c");
        assert_eq!(run.play_on().status().tranche.counts, [("Complete".into(), 3)].into());
    }
}

#[test]
fn a_site_that_is_skipped_before_the_start_is_not_touched() {
    let hub = three().cgu([labelling(), json!({ "enable": false })]).at("1:00", skip(&["b"])).at("2:00", enable(true));
    let run = hub.play();
    assert!(run.actions().iter().all(|line| !line.contains(" b ")), "{:?}", run.actions());
    assert_eq!(run.ending(), "4:00 False ClustersSkipped: Only skipped clusters remain: b");
}

#[test]
fn a_skip_survives_a_crash_at_every_write() {
    assert_survives_a_crash_at_every_write(three().cgu([labelling()]).at("0:30", skip(&["a", "c"])));
}

#[test]
fn a_rollout_that_is_made_again_after_a_cancel_or_a_pause_waits_for_a_resume() {
    for (command, words) in [(Say::Cancel, "made again after a cancel"), (Say::Pause, "Paused by")] {
        let again = Edit::Create(CGU, three().manifest(UP, []));
        let hub = three().cgu([]).at("0:30", steer(UP, command)).at("0:40", Edit::Delete(CGU, cgu_key(UP)));
        let run = hub.at("2:00", again).at("9:00", resume()).play_until("8:00");
        run.assert_says(&["False Paused", words]);
        assert_eq!(run.play_on().enforced()[1], "9:00 a p");
    }
}

#[test]
fn a_freeze_holds_rollouts_that_run_and_those_that_are_yet_to_start() {
    let later = Edit::Create(CGU, three().manifest("later", [json!({ "clusters": ["c"] }), labelling()]));
    let hub = three().cgu([json!({ "clusters": ["a", "b"] }), strategy(1, 10)]).at("0:30", freeze(None, None));
    let run = hub.at("2:00", later).at("600:00", unfreeze()).play_until("599:00");
    run.assert_says(&["Frozen by operator", REASON]);
    assert_eq!((run.enforced().len(), run.actions()), (1, vec![]));
    let run = run.play_on();
    assert_eq!([run.ending(), run.ending_of("later")], [0, 1].map(|_| format!("601:00 {COMPLETED}")));
    assert_eq!(run.status().tranche.steering.iter().map(|it| &it.verb).collect::<Vec<_>>(), ["freeze", "unfreeze"]);
}

#[test]
fn a_freeze_that_expires_lifts_itself_only_within_the_timeout() {
    let frozen =
        |until| three().cgu([strategy(1, 30)]).at("0:30", freeze(None, Some(until))).at("90:00", resume()).play();
    assert_eq!(frozen("20:00").enforced()[1], "20:00 b p");
    assert_eq!(frozen("40:00").reasons()[1..4], ["0:30 Frozen", "40:00 NeedsResume", "90:00 InProgress"]);
}

#[test]
fn the_other_sites_go_past_those_that_are_frozen() {
    for mode in [strategy(1, 30), sliding(1, 5)] {
        let run = three().cgu([mode]).at("0:30", freeze(Some("zone=east"), None)).at("60:00", unfreeze()).play();
        assert_eq!(run.enforced(), ["0:00 a p", "1:00 c p", "60:00 b p"]);
        assert_eq!(run.ending(), format!("61:00 {COMPLETED}"));
    }
}

#[test]
fn the_deadline_of_a_batch_does_not_fail_a_site_that_is_frozen() {
    let hub = three().stuck("a").cgu([strategy(2, 20), json!({ "enable": false })]);
    let hub = hub.at("0:10", freeze(Some("zone=east"), None)).at("1:00", enable(true)).at("60:00", unfreeze());
    assert_eq!(hub.play().results(), ["a timedout at p", "c complete", "b complete"]);
}

#[test]
fn a_skipped_site_is_not_kept_enforced_with_the_last_batch() {
    let run = three().takes("c", "9:00").cgu([strategy(3, 60), keeping_objects()]).at("5:00", skip(&["c"])).play();
    assert_eq!(run.spans(), ["a 0:00-", "b 0:00-", "c 0:00-5:00"]);
}

#[test]
fn a_large_rollout_follows_its_sites_in_flight_through_a_pause_or_a_freeze() {
    for command in [steer(UP, Say::Pause), freeze(None, None)] {
        let run = fleet(120).cgu([strategy(1, 600)]).at("0:30", command).play_until("1:01");
        assert_eq!(run.results(), ["s00 complete"]);
    }
}

#[test]
fn a_skip_stands_for_a_site_that_had_nothing_to_do_when_it_was_said() {
    let hub = three().compliant("b").cgu([json!({ "enable": false })]).at("1:00", skip(&["b"]));
    let run = hub.at("2:00", revise("p")).at("3:00", enable(true)).play();
    assert_eq!(run.spans(), ["a 3:00-4:00", "c 4:00-5:00"]);
}

#[test]
fn an_unfreeze_does_not_lift_a_later_freeze_of_the_same_name() {
    let storm = |at| {
        let spec = json!({ "by": "operator", "at": moment(at) });
        Edit::Create(Kind::Request(Verb::Freeze), json!({ "metadata": { "name": "storm" }, "spec": spec }))
    };
    let hub = three().cgu([]).at("0:10", storm("0:10")).at("0:20", unfreeze());
    let run = hub
        .at("0:30", Edit::Delete(Kind::Request(Verb::Freeze), Key::global("storm")))
        .at("0:40", storm("0:40"))
        .play();
    assert_eq!(run.spans().len(), 1);
}

#[test]
fn a_gate_before_the_start_can_ask_for_an_approval() {
    let is_approved = |call: &Call| call.cgu.as_ref().unwrap().status.tranche.approvals.contains_key("go");
    let gate = script("board", &[Point::RolloutGate, Point::Report]).granted(json!({ "conditions": true }));
    let gate = gate.answers(move |call| {
        let message = "Stage go is waiting for approval".to_owned();
        let asking =
            Reported { type_: "Approved".into(), status: false.into(), reason: "WaitingForApproval".into(), message };
        match (call.question.point(), is_approved(call)) {
            (_, true) => agree(call),
            (Point::Report, _) => returned(Ok(Answer::Report(vec![asking]))),
            _ => rulings(call, |_| GateVerdict::Wait("not approved".into(), None)),
        }
    });
    let hub = three().plugin(gate).cgu([using("board")]).at("5:00", steer(UP, Say::Approve { stage: None }));
    assert_eq!(hub.play().enforced()[0], "5:00 a p");
}
