//! The canaries go first again when a policy is edited in mid-rollout.

use tranche_core::hook::{Call, Claim, GateVerdict, Point};

use crate::support::*;

/// The canary `k` completes at 1:00, and the policy is edited while `a` is in flight.
fn edited(mode: Value) -> Hub {
    hub(&["k", "a", "b"], &["p"]).cgu([mode, with_canaries(&["k"])]).at("1:30", revise("p"))
}

#[test]
fn the_others_are_withdrawn_until_the_canary_has_run_the_new_text() {
    for mode in [strategy(1, 60), sliding(1, 2)] {
        let run = edited(mode).play();
        assert_eq!(run.spans(), ["a 1:00-1:30 2:30-3:30", "b 3:30-4:30", "k 0:00-1:00 1:30-2:30"]);
        assert_eq!(run.reasons(), ["0:00 InProgress", "1:30 WaitingForCanaries", "2:30 InProgress", "4:30 Completed"]);
    }
}

#[test]
fn that_survives_a_crash_at_every_write() {
    assert_survives_a_crash_at_every_write(edited(strategy(1, 60)));
}

#[test]
fn a_canary_that_fails_the_new_text_ends_the_rollout() {
    let hub = edited(sliding(1, 5)).offline("k", "1:40", "9999:00");
    let run = hub.play();
    assert_eq!(run.spans(), ["a 1:00-1:30", "k 0:00-1:00 1:30-6:30"]);
    assert_eq!(run.ending(), format!("6:30 {TIMED_OUT} on canary clusters"));
}

#[test]
fn a_canary_that_had_nothing_to_do_runs_it_too() {
    let run = edited(strategy(1, 60)).compliant("k").at("0:30", revise("p")).play_until("1:00");
    assert_eq!((run.plan()[0].as_str(), run.spans()), ("k", vec!["a 0:03-0:30".into(), "k 0:30-".into()]));
    assert!(run.play_on().ending().ends_with(COMPLETED));
}

#[test]
fn a_canary_that_is_down_holds_the_rollout_and_costs_the_others_no_time() {
    let run = edited(sliding(1, 2)).offline("k", "1:10", "100:00").play();
    assert_eq!(run.enforced()[2..], ["100:00 k p", "101:00 a p", "102:00 b p"]);
    assert_eq!(run.ending(), format!("103:00 {COMPLETED}"));
}

#[test]
fn its_actions_run_again_under_new_keys() {
    let hub =
        edited(merged(strategy(1, 60), using("partner"))).partner(&[Point::ClusterStart, Point::ClusterClose], agree);
    let calls = hub.play().calls.all();
    let keys =
        calls.iter().flat_map(subjects).filter(|it| who(it) == "k").map(|it| it.key.split_once("/k/").unwrap().1);
    let expected = ["cluster-start", "cluster-close/complete", "cluster-start/turn-2", "cluster-close/complete/turn-2"];
    assert_eq!(keys.collect::<Vec<_>>(), expected);
}

#[test]
fn the_others_stay_withdrawn_through_a_freeze() {
    let run = edited(strategy(1, 60)).at("2:00", freeze(None, None)).at("30:00", unfreeze()).play();
    assert_eq!(run.spans()[0], "a 1:00-1:30 30:00-31:00");
}

#[test]
fn the_last_batch_does_not_get_an_edit_while_the_rollout_waits_for_a_straggler() {
    let hub = hub(&["k", "a", "b"], &["p"]).stuck("a").cgu([strategy(1, 61), with_canaries(&["k"])]);
    assert_eq!(hub.at("40:00", revise("p")).play().spans()[1], "b 31:00-40:00");
}

#[test]
fn a_canary_borrows_the_place_of_a_withdrawn_site_but_waits_for_a_neighbour_that_may_be_upgrading() {
    for (neighbours, again_at) in [(None, "1:30"), (Some(("mast".into(), "one".into())), "121:30")] {
        let claim = Claim { key: "mast".into(), limit: 1, neighbours };
        let gate = move |call: &Call| rulings(call, |_| GateVerdict::Allow(vec![claim.clone()]));
        let hub = edited(merged(strategy(1, 60), using("partner"))).partner(&[Point::ClusterGate], gate);
        let run = hub.label("k", json!({ "mast": "one" })).label("a", json!({ "mast": "one" })).play();
        assert_eq!(run.enforced()[2], format!("{again_at} k p"));
        assert!(run.ending().ends_with(COMPLETED));
    }
}

#[test]
fn the_others_finish_though_the_canary_has_left_no_time_to_start_more() {
    let hub =
        hub(&["k", "a", "b"], &["p"]).takes("k", "10:00").cgu([sliding(1, 0), strategy(1, 25), with_canaries(&["k"])]);
    let run = hub.at("10:30", revise("p")).play();
    assert_eq!(run.results(), ["k complete", "a complete"]);
    assert!(run.ending().contains("less time is left"), "{}", run.ending());
}
