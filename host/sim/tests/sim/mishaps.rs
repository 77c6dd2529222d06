//! Retries, cancels, deletions and ManifestWorks at awkward moments.

use tranche_core::hook::{GateVerdict, Point};
use tranche_sim::world::Fault;

use crate::support::*;

fn retry() -> Edit {
    edit_spec(UP, json!({ "retry": 1 }))
}

#[test]
fn a_retry_gives_no_work_while_a_later_one_is_still_on_the_spoke() {
    let hub = works_hub(&["a"], &["t1", "t2"]).site("a", |site| site.offline = vec![time("1:30")..time("20:00")]);
    let run = hub.cgu([strategy(1, 15)]).at("16:00", retry()).play();
    assert_eq!(run.enforced(), ["0:00 a t1", "1:00 a t2", "20:00 a t1", "21:00 a t2"]);
}

#[test]
fn a_work_that_finished_while_no_controller_ran_is_not_withdrawn_at_its_deadline() {
    let hub = works_hub(&["a"], &["t"]).partner(&[Point::ClusterApplied], agree);
    let hub = hub.cgu([sliding(1, 5), keeping_objects(), using("partner")]);
    let run = hub.at("0:30", Edit::Restart(time("10:00"))).play();
    assert_eq!([run.sites(), run.spans()], [["a Complete"], ["a 0:00-"]]);
}

#[test]
fn a_site_whose_withdrawal_fails_keeps_its_slot_until_it_is_out() {
    for mode in [strategy(1, 10), sliding(1, 5)] {
        let hub = hub(&["a", "b"], &["p", "q"]).site("a", |site| site.never = Policies::Named(["q".into()].into()));
        let hub = hub.cgu([mode]);
        for write in 0..hub.clone().play().world.writes() {
            let mut hub = hub.clone();
            hub.setup.faults.at_write = Some((write, Fault::Throttled));
            let run = hub.play();
            let first = run.world.happenings().iter().find_map(|happening| match &happening.what {
                What::Withdrawn { cluster, policy, .. } if cluster == "a" && policy.name == "q" => Some("a is out"),
                What::Enforced { cluster, .. } if cluster == "b" => Some("b is in"),
                _ => None,
            });
            assert_eq!(first, Some("a is out"), "write {write}");
        }
    }
}

#[test]
fn no_site_is_enforced_until_every_policy_has_its_placement_and_binding() {
    let hub = hub(&["a"], &["p", "q"]).stuck("a").cgu([]);
    for write in 0..hub.clone().play_until("0:10").world.writes() {
        let mut hub = hub.clone();
        hub.setup.faults.at_write = Some((write, Fault::Throttled));
        let mut run = hub.play_until("0:00");
        for second in 1..=10 {
            assert!(run.enforced().is_empty() || run.objects().len() == 4, "write {write}: {:?}", run.objects());
            run = run.play_to(&format!("0:{second}"));
        }
        assert_eq!(run.enforced().len(), 1, "write {write}");
    }
}

#[test]
fn a_cancelled_rollout_withdraws_even_if_the_cancel_has_been_lifted() {
    let hub = hub(&["a"], &["p"]).stuck("a").cgu([keeping_objects()]);
    assert_eq!(hub.at("0:30", declare_ended(UP, "False", "Cancelled")).play().spans(), ["a 0:00-0:30"]);
}

#[test]
fn a_retry_takes_up_on_request_a_site_that_owes_a_policy_which_the_first_attempt_did_not_need() {
    let has_q = |site: &mut Behaviour| site.compliant = Policies::Named(["q".into()].into());
    let hub = hub(&["a", "b"], &["q", "p"]).site("a", has_q).site("b", has_q).stuck("b");
    let hub = hub.cgu([sliding(2, 5), json!({ "retryRelapsed": true })]);
    let run = hub.at("7:00", drift("b", "p", true)).at("8:00", drift("a", "q", false)).at("10:00", retry()).play();
    assert_eq!(run.enforced(), ["0:00 a p", "0:00 b p", "10:03 a q", "11:03 a p"]);
}

#[test]
fn a_retry_does_not_go_ahead_without_a_canary_that_is_gone() {
    let hub = hub(&["a", "b"], &["p"]).cgu([strategic(json!({ "canaries": ["a"] }))]);
    let run = hub.at("0:30", Edit::Delete(Kind::ManagedCluster, Key::global("a"))).at("5:00", retry());
    let run = run.at("9:00", edit_spec(UP, strategic(json!({ "canaries": ["b"] })))).play_until("8:00");
    run.assert_says(&["ClustersSelected False", "canary cluster a"]);
    assert_eq!(run.play_on().enforced(), ["0:00 a p", "9:00 b p"]);
}

#[test]
fn a_site_that_two_gates_hold_is_listed_once() {
    let gate = |name| {
        script(name, &[Point::ClusterGate]).answers(|call| rulings(call, |_| GateVerdict::Wait("shut".into(), None)))
    };
    let run = hub(&["a"], &["p"]).plugin(gate("x")).plugin(gate("y")).cgu([using_all(&["x", "y"])]).play_until("1:00");
    let held =
        json!([{ "result": "Waiting", "reason": "Plugin x is waiting: shut (at cluster-gate)", "clusters": ["a"] }]);
    assert_eq!(run.json(UP)["tranche"]["results"], held);
}

#[test]
fn a_deletion_before_the_start_closes_each_of_two_gates_once() {
    let gate = |name| {
        script(name, &[Point::RolloutGate, Point::RolloutEnd]).answers(|call| match call.question.point() {
            Point::RolloutGate => rules(call, |_| (GateVerdict::Wait("shut".into(), None), Some("kept".into()))),
            _ => agree(call),
        })
    };
    let hub = hub(&["a"], &["p"]).plugin(gate("x")).plugin(gate("y")).cgu([using_all(&["x", "y"])]);
    let run = hub.at("1:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(run.calls.at(Point::RolloutEnd), ["1:00 rollout-end -=cancelled[kept]"; 2]);
    assert_eq!(run.gone(), ["1:00 up"]);
}

#[test]
fn a_server_error_is_shown_only_once_it_lasts() {
    for (until, is_shown) in [("1:20", false), ("3:00", true)] {
        let mut run = hub(&["a"], &["p"]).cgu([json!({ "enable": false })]).at("1:00", enable(true)).play_until("0:59");
        run.world.fail_writes(Kind::Placement, 500, time(until));
        let run = run.play_on();
        assert_eq!(
            run.history(UP, "Progressing").iter().any(|line| line.contains("WriteRefused")),
            is_shown,
            "{until}"
        );
        assert!(run.ending().ends_with(COMPLETED));
    }
}
