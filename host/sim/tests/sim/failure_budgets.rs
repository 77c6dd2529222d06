//! Failure budgets.

use tranche_core::hook::{ActionVerdict, Point};

use crate::support::*;

const FLEET: [&str; 5] = ["a", "b", "c", "d", "e"];

fn budget(most: Value) -> Value {
    strategic(json!({ "maxFailures": most }))
}

#[test]
fn nothing_starts_once_more_have_failed_than_a_count_or_a_share_allows() {
    for most in [json!(1), json!("1"), json!("39%")] {
        let run = hub(&FLEET, &["p"]).stuck("a").stuck("c").cgu([sliding(1, 10), budget(most)]).play();
        assert_eq!(run.spans(), ["a 0:00-10:00", "b 10:00-11:00", "c 11:00-21:00"]);
        assert_eq!(
            run.ending(),
            "21:00 False TimedOut: The failure budget is exceeded: 2 failed or timed out, and maxFailures allows 1"
        );
    }
}

#[test]
fn clusters_in_flight_finish_and_no_later_batch_opens() {
    let hub = hub(&FLEET, &["p"]).takes("b", "5:00").partner(&[Point::ClusterApplied], |call| {
        verdicts(
            call,
            |subject| if who(subject) == "a" { ActionVerdict::Failed("no".into()) } else { ActionVerdict::Done },
        )
    });
    let run = hub.cgu([strategy(2, 60), budget(json!(0)), using("partner")]).play_until("3:00");
    run.assert_says(&["Stopping", "Clusters in flight finish"]);
    let run = run.play_on();
    assert_eq!(run.results(), ["a failed", "b complete"]);
    assert!(run.ending().starts_with("5:00 False FailureBudgetExceeded"));
}

#[test]
fn a_budget_for_a_label_stops_only_the_clusters_with_that_value() {
    let regions = FLEET.into_iter().zip(["east", "west", "east", "west", "east"]);
    let hub = regions.fold(hub(&FLEET, &["p"]), |hub, (name, region)| hub.label(name, json!({ "region": region })));
    let per_region = strategic(json!({ "maxFailuresPerLabel": { "region": 0 }, "clusterTimeout": 10 }));
    for mode in [sliding(1, 10), strategy(1, 240)] {
        let run = hub.clone().stuck("a").cgu([mode, per_region.clone()]).play();
        assert_eq!(run.enforced(), ["0:00 a p", "10:00 b p", "11:00 d p"]);
        assert_eq!(run.sites()[2], "c NeverStarted: the failure budget of 0 for region=east was exceeded");
        assert_eq!(run.ending(), format!("12:00 {TIMED_OUT}"));
    }
}

#[test]
fn a_budget_that_makes_no_sense_or_a_cluster_without_its_label_is_refused() {
    let refused = |spec| hub(&["a"], &["p"]).cgu([spec]).play();
    for most in [json!("150%"), json!(-1), json!("2.5%"), json!("some"), json!("")] {
        refused(budget(most)).assert_refused(&["maxFailures", "is no budget"]);
    }
    let per_label = |key: &str| strategic(json!({ "maxFailuresPerLabel": { key: "10%" } }));
    refused(per_label("region")).assert_refused(&["maxFailuresPerLabel[region]", "missing on a"]);
    refused(per_label("a b")).assert_refused(&["not a legal key"]);
}

#[test]
fn a_budget_that_is_made_invalid_in_mid_rollout_starts_nothing_until_it_is_mended() {
    let hub = hub(&["a", "b"], &["p"]).cgu([sliding(1, 10)]).at("0:30", edit_spec(UP, budget(json!("150%"))));
    assert_eq!(hub.at("5:00", edit_spec(UP, budget(json!("15%")))).play().enforced(), ["0:00 a p", "5:00 b p"]);
}
