//! No site starts without the time that the others needed, and none pays for a time when no controller ran.

use crate::support::*;

fn taking(names: &[&str], takes: &str) -> Hub {
    names.iter().fold(hub(names, &["p"]), |hub, name| hub.takes(name, takes))
}

#[test]
fn the_rollout_ends_once_less_time_is_left_than_completed_sites_needed() {
    let not_after = strategic(json!({ "notAfter": "2026-01-01T01:30:00Z", "timeout": 600 }));
    for spec in [merged(sliding(1, 0), strategy(1, 90)), not_after] {
        let run = taking(&["a", "b", "c"], "40:00").cgu([spec]).play();
        assert_eq!(run.results(), ["a complete", "b complete"]);
        assert_eq!(
            run.ending(),
            format!("80:00 {TIMED_OUT}: less time is left than the 40 minutes that completed clusters needed")
        );
    }
}

#[test]
fn a_batch_gets_what_completed_sites_needed_where_its_share_is_less() {
    let hub = taking(&["a", "b", "c", "d", "e", "f"], "8:00").stuck("b").cgu([strategy(1, 120)]);
    // The outage leaves 20 minutes for five batches. It does not make the first site a slow one.
    let run = hub.at("1:00", Edit::Restart(time("99:00"))).play();
    assert_eq!(run.enforced(), ["0:00 a p", "100:00 b p", "110:01 c p"]);
    assert_eq!(run.results(), ["a complete", "b timedout at p", "c complete"]);
}

#[test]
fn one_straggler_in_twenty_does_not_speak_for_the_fleet() {
    let run = fleet(40).takes("s00", "50:00").cgu([strategy(20, 100)]).at("40:00", edit_spec(UP, strategy(20, 200)));
    let run =
        run.at("50:00", enable(false)).at("60:00", edit_spec(UP, merged(strategy(20, 60), json!({ "enable": true }))));
    assert_eq!(run.play().status().tranche.counts, [("Complete".into(), 40)].into());
}

#[test]
fn a_soak_that_was_sat_out_while_no_controller_ran_counts() {
    let hub = hub(&["a"], &["p"]).amend("p", soak("600")).cgu([strategy(1, 15)]);
    for (outage, ends_at) in [("20:00", "20:30"), ("5:00", "11:01")] {
        let run = hub.clone().at("0:30", Edit::Restart(time(outage))).play();
        assert_eq!(run.ending(), format!("{ends_at} {COMPLETED}"));
    }
}
