//! A write that fails lets no site start out of turn, and is reported only once the failure has lasted.

use tranche_sim::world::{Fault, Faults};

use crate::support::*;

#[test]
fn a_site_whose_withdrawal_fails_keeps_its_slot_until_it_is_out() {
    for mode in [strategy(1, 10), sliding(1, 5)] {
        let hub = hub(&["a", "b"], &["p", "q"]).site("a", |site| site.never = Policies::Named(["q".into()].into()));
        let hub = hub.cgu([mode]);
        for write in 0..hub.clone().play().world.writes() {
            let mut hub = hub.clone();
            hub.setup.faults.at_write = Some((write, Fault::Throttled));
            let run = hub.play();
            let first = run.world.trace().iter().find_map(|happening| match &happening.what {
                TraceEvent::Withdrawn { cluster, policy, .. } if cluster == "a" && policy.name == "q" => {
                    Some("a is out")
                }
                TraceEvent::Enforced { cluster, .. } if cluster == "b" => Some("b is in"),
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
fn a_server_error_on_a_placement_is_shown_only_once_it_lasts() {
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

#[test]
fn server_errors_on_all_requests_are_reported_only_once_they_last() {
    let told_after = |outage| {
        let mut hub = hub(&["a"], &["p"]).cgu([strategy(1, 60)]);
        hub.setup.faults =
            Faults { chances: [(Fault::ServerError, 0.9)].into(), until: time(outage), ..Faults::default() };
        let run = hub.play();
        assert!(run.ending().ends_with(COMPLETED));
        [run.history(UP, "Progressing"), run.notes()].concat().iter().any(|line| line.contains("leader changed"))
    };
    assert_eq!([told_after("0:10"), told_after("30:00")], [false, true]);
}

#[test]
fn a_site_that_a_refused_write_kept_from_being_enforced_is_not_timed_out() {
    for (spec, ends_at) in [(strategy(1, 10), "10:00"), (sliding(1, 3), "6:00"), (with_canaries(&["a"]), "120:00")] {
        let mut run = Run { world: hub(&["a", "b"], &["p"]).cgu([spec]).world(), calls: Calls::default() };
        run.world.fail_writes(Kind::PlacementBinding, 403, LIMIT);
        let run = run.play_on();
        let cause = "The API server refuses a write";
        assert_eq!(run.status().tranche.counts, [("NeverStarted".into(), 2)].into());
        assert_holds(&run.sites()[..1], &["a NeverStarted", cause]);
        assert_holds(&[run.ending()], &[&format!("{ends_at} False WriteRefused"), cause]);
    }
}
