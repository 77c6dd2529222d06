//! The sliding window, and each cluster's own deadline.

use tranche_core::hook::{ActionVerdict, GateVerdict, Point};

use crate::support::*;

const FLEET: [&str; 4] = ["a", "b", "c", "d"];

#[test]
fn a_finished_site_leaves_and_its_slot_is_refilled_at_once() {
    for hub in [hub(&FLEET, &["p"]), works_hub(&FLEET, &["w"])] {
        let run = hub.takes("a", "10:00").cgu([sliding(2, 30)]).play();
        assert_eq!(run.spans(), ["a 0:00-10:00", "b 0:00-1:00", "c 1:00-2:00", "d 2:00-3:00"]);
        assert!(run.ending().starts_with("10:00 True Completed"));
    }
}

#[test]
fn canaries_go_first_and_one_that_times_out_ends_the_rollout() {
    let hub = hub(&FLEET, &["p"]).cgu([sliding(2, 30), strategic(json!({ "canaries": ["d"] }))]);
    assert_eq!(hub.clone().play().spans(), ["a 1:00-2:00", "b 1:00-2:00", "c 2:00-3:00", "d 0:00-1:00"]);
    let run = hub.stuck("d").play();
    assert_eq!(
        (run.spans(), run.ending()),
        (vec!["d 0:00-30:00".into()], format!("30:00 {TIMED_OUT} on canary clusters"))
    );
}

#[test]
fn each_site_has_its_own_deadline_even_across_a_restart_and_nobody_waits_for_stragglers() {
    let hub = hub(&FLEET, &["p"]).stuck("a").stuck("c").cgu([sliding(2, 10)]);
    let run = hub.at("5:00", Edit::Restart(time("1:00"))).play();
    assert_eq!(run.spans(), ["a 0:00-10:00", "b 0:00-1:00", "c 1:00-11:00", "d 10:00-11:00"]);
    assert_eq!(run.ending(), format!("11:00 {TIMED_OUT}"));
}

#[test]
fn the_overall_timeout_leaves_the_queue_never_started() {
    let run = hub(&["a", "b"], &["p"]).stuck("a").cgu([sliding(1, 0), strategic(json!({ "timeout": 5 }))]).play();
    assert_eq!(run.results(), ["a timedout at p"]);
    assert_eq!(run.sites()[1], "b NeverStarted: the rollout ended first: Policy remediation took too long");
}

#[test]
fn a_timed_out_site_that_recovers_before_the_end_is_complete() {
    let hub = hub(&["a", "b"], &["p"]).stuck("a").takes("b", "5:00").cgu([sliding(1, 10)]);
    assert_eq!(hub.at("12:00", drift("a", "p", true)).play().ending(), format!("15:00 {COMPLETED}"));
}

#[test]
fn any_completed_site_that_relapses_keeps_the_rollout_from_succeeding() {
    let hub = hub(&["a", "b"], &["p"]).cgu([sliding(1, 10)]).at("1:30", drift("a", "p", false));
    assert_eq!(hub.at("9:00", drift("a", "p", true)).play().ending(), format!("9:00 {COMPLETED}"));
}

#[test]
fn under_abort_a_timeout_lets_those_in_flight_finish_and_starts_no_other() {
    let hub = hub(&FLEET, &["p"]).stuck("a").takes("b", "8:00").takes("c", "8:00");
    let run = hub.cgu([sliding(2, 10), json!({ "batchTimeoutAction": "Abort" })]).play();
    assert_eq!(run.spans(), ["a 0:00-10:00", "b 0:00-8:00", "c 8:00-16:00"]);
    assert_eq!(run.ending(), format!("16:00 {TIMED_OUT} on some clusters"));
}

#[test]
fn a_site_that_a_gate_holds_keeps_no_ready_site_waiting_and_spends_none_of_its_deadline() {
    let names: Vec<String> = (0..100).map(|n| format!("s{n:02}")).collect();
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    let hub = hub(&names, &["p"]).stuck("s00").partner(&[Point::ClusterGate], |call| {
        rulings(call, |subject| match who(subject) < "s98" && since_zero(call) < time("30:00") {
            true => GateVerdict::Wait("it is day".into(), Some(moment("30:00"))),
            false => ALLOW,
        })
    });
    let run = hub.cgu([sliding(1, 10), using("partner")]).play_until("10:00");
    assert_eq!(run.spans(), ["s98 0:00-1:00", "s99 1:00-2:00"]);
    assert_eq!(run.sites()[97], "s97 Waiting: Plugin partner is waiting: it is day (at cluster-gate)");
    assert_eq!(run.play_to("41:00").spans()[..2], ["s00 30:00-40:00", "s01 40:00-41:00"]);
}

#[test]
fn a_slot_is_held_while_its_site_closes_but_not_for_ever() {
    let closing_until = |until: &'static str| {
        let hub = hub(&["a", "b"], &["p"]).partner(&[Point::ClusterClose], move |call| {
            verdicts(call, |_| match since_zero(call) < time(until) {
                true => ActionVerdict::Again(moment(until), "draining".into()),
                false => ActionVerdict::Done,
            })
        });
        hub.cgu([sliding(1, 10), using("partner")]).play().enforced()
    };
    assert_eq!(closing_until("3:00"), ["0:00 a p", "3:00 b p"]);
    assert_eq!(closing_until("60:00"), ["0:00 a p", "10:30 b p"]);
}

#[test]
fn a_cluster_timeout_also_cuts_a_batch_short() {
    let run = hub(&["a", "b"], &["p"]).stuck("a").cgu([strategic(json!({ "clusterTimeout": 5 }))]).play();
    assert_eq!(run.spans(), ["a 0:00-5:00", "b 5:00-240:00"]);
}

#[test]
fn an_unknown_mode_or_a_negative_time_is_refused() {
    let refused = |fields| hub(&["a"], &["p"]).cgu([strategic(fields)]).play();
    refused(json!({ "mode": "rolling" })).assert_refused(&["mode", "use Batch or Sliding"]);
    refused(json!({ "clusterTimeout": -1 })).assert_refused(&["clusterTimeout", "negative"]);
}

#[test]
fn a_crash_at_any_write_changes_nothing() {
    assert_survives_a_crash_at_every_write(hub(&FLEET, &["p"]).stuck("a").cgu([sliding(2, 10), labelling()]));
}
