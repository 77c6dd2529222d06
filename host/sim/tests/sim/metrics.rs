//! What the metrics count.

use tranche_engine::{ClusterCounts, RolloutCounts};

use crate::support::*;

fn rollout_counts(run: &Run) -> RolloutCounts {
    run.world.rollout_counts().expect("the controller is up")
}

#[test]
fn rollouts_are_counted_by_state_and_clusters_only_while_theirs_is_unfinished() {
    let on = |clusters: &[&str]| json!({ "clusters": clusters });
    let run = hub(&["a", "b", "c", "d", "e", "f", "g", "h", "i", "j"], &["p"])
        .stuck("b")
        .stuck("c")
        .stuck("f")
        .stuck("g")
        .cgu([on(&["a", "b", "c", "d"]), strategy(1, 40)])
        .named_cgu("done", [on(&["e"])])
        .named_cgu("late", [on(&["f"]), strategy(1, 5)])
        .named_cgu("paused", [on(&["g", "h"]), strategy(1, 100)])
        .named_cgu("off", [on(&["i", "j"]), json!({ "enable": false })])
        .at("1:00", edit_spec("paused", json!({ "enable": false })))
        .play_until("20:00");
    let clusters = ClusterCounts { waiting: 4, in_flight: 2, complete: 1, timed_out: 1, failed: 0 };
    let counts = RolloutCounts {
        pending: 1,
        running: 1,
        paused: 1,
        succeeded: 1,
        failed: 1,
        clusters,
        ..RolloutCounts::default()
    };
    let found = rollout_counts(&run);
    // The third batch of `up` began at 14:00. The two rollouts that are not enabled have been still for longer.
    assert_eq!(found.stalled.num_seconds(), time("6:00").num_seconds());
    assert_eq!(found, RolloutCounts { stalled: found.stalled, last_failure: Some(moment("5:00")), ..counts });
}

#[test]
fn a_held_rollout_is_counted_by_its_reason_and_stalls_from_when_it_was_enabled() {
    let blocked = json!({ "blockingCRs": [{ "name": "absent", "namespace": cgu_key("absent").namespace.as_str() }] });
    let run = hub(&["a"], &["p"])
        .cgu([json!({ "clusters": ["nowhere"], "enable": false })])
        .named_cgu("blocked", [blocked, json!({ "enable": false })])
        .at("10:00", enable(true))
        .at("12:00", edit_spec("blocked", json!({ "enable": true })))
        .at("30:00", relabel("a", json!({ "unrelated": "" })))
        .play_until("30:00");
    let RolloutCounts { waiting, stalled, .. } = rollout_counts(&run);
    assert_eq!(waiting, [("ClusterNotFound".into(), 1), ("MissingBlockingCR".into(), 1)].into());
    assert_eq!(stalled, time("20:00"));
}

#[test]
fn a_rollout_that_waits_for_its_blocker_is_not_stalled() {
    let hub = hub(&["a"], &["p"]).named_cgu("first", [json!({ "enable": false })]);
    let hub = hub.cgu([json!({ "blockingCRs": [{ "name": "first" }] })]);
    let RolloutCounts { waiting, stalled, .. } =
        rollout_counts(&hub.at("30:00", relabel("a", json!({ "x": "" }))).play());
    assert_eq!((waiting, stalled), ([("IncompleteBlockingCR".into(), 1)].into(), time("0:00")));
}

#[test]
fn a_rollout_with_nothing_to_pre_cache_is_counted_as_refused() {
    let run = hub(&["a"], &["p"]).cgu([json!({ "preCaching": true })]).play();
    assert_eq!(rollout_counts(&run).waiting, [("PrecacheSpecIncomplete".into(), 1)].into());
}

#[test]
fn the_check_that_failed_last_is_the_one_that_is_named() {
    let hub = hub(&["a"], &["p"]).cgu([json!({ "managedPolicies": ["absent"] })]);
    let run = hub.at("1:00", edit_spec(UP, json!({ "clusters": ["nowhere"] }))).play();
    let leading = tranche_core::operator::leading_condition(&run.status().conditions).unwrap();
    assert_eq!(leading.reason, "ClusterNotFound");
    assert_eq!(rollout_counts(&run).waiting, [(leading.reason.clone(), 1)].into());
}
