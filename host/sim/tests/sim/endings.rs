//! The endings that a user asks for: `notAfter`, a cancel, and an early end.

use tranche_core::hook::Point;

use crate::support::*;

const PAST: &str = "False TimedOut: Policy remediation took too long: notAfter, 2026-01-01T00:10:00Z, has passed";

fn not_after_ten() -> Value {
    strategic(json!({ "notAfter": "2026-01-01T00:10:00Z" }))
}

fn cancel() -> Edit {
    edit_spec(UP, json!({ "cancel": true }))
}

#[test]
fn nothing_is_enforced_past_not_after_whatever_delete_objects_says() {
    let run = hub(&["a", "b"], &["p"]).stuck("a").cgu([not_after_ten(), keeping_objects()]).play();
    assert_eq!((run.spans(), run.ending()), (vec!["a 0:00-10:00".into()], format!("10:00 {PAST}")));
    let finished = hub(&["a"], &["p"]).cgu([not_after_ten(), keeping_objects()]).play();
    assert_eq!((finished.spans(), finished.ending()), (vec!["a 0:00-10:00".into()], format!("1:00 {COMPLETED}")));
}

#[test]
fn no_pause_or_blocker_moves_not_after() {
    let paused = hub(&["a", "b"], &["p"]).cgu([not_after_ten()]).at("0:30", enable(false));
    let blocked = hub(&["a", "b"], &["p"]).cgu([not_after_ten(), json!({ "blockingCRs": [{ "name": "absent" }] })]);
    for hub in [paused, blocked] {
        let run = hub.play();
        assert_eq!(run.ending(), format!("10:00 {PAST}"));
        assert!(run.sites()[1].starts_with("b NeverStarted: the rollout ended first"));
    }
}

#[test]
fn a_cancel_withdraws_at_once_and_closes_what_was_started() {
    for hub in [hub(&["a", "b"], &["p"]), works_hub(&["a", "b"], &["w"])] {
        let hub = hub.stuck("a").partner(&[Point::ClusterStart, Point::ClusterClose], agree);
        let run = hub.cgu([using("partner"), keeping_objects()]).at("2:00", cancel()).play();
        assert_eq!((run.spans(), run.objects()), (vec!["a 0:00-2:00".into()], vec![]));
        assert_eq!(run.ending(), "2:00 False Cancelled: The rollout was cancelled");
        assert_eq!((run.results(), run.calls.at(Point::ClusterClose).len()), (vec!["a cancelled".into()], 1));
    }
}

#[test]
fn a_cancel_before_the_start_runs_no_action() {
    let run = hub(&["a"], &["p"]).cgu([labelling(), json!({ "enable": false })]).at("2:00", cancel()).play();
    assert_eq!([run.actions(), run.spans(), run.objects()], [NOTHING; 3]);
    assert_eq!(run.sites(), ["a NeverStarted: the rollout ended first: The rollout was cancelled"]);
}

#[test]
fn an_early_end_waits_neither_for_a_recovery_nor_for_a_relapse() {
    let hub = hub(&["a", "b"], &["p"]).cgu([strategy(1, 20), strategic(json!({ "endEarly": true }))]);
    assert_eq!(hub.clone().stuck("a").play().ending(), format!("11:00 {TIMED_OUT}"));
    assert_eq!(
        hub.at("1:30", drift("a", "p", false)).play().ending(),
        "2:00 False ClustersRelapsed: Completed clusters are non-compliant again, or have not answered an edit: a. A retry \
         takes them only with spec.retryRelapsed"
    );
}

#[test]
fn a_cancelled_rollout_withdraws_even_if_the_cancel_has_been_lifted() {
    let hub = hub(&["a"], &["p"]).stuck("a").cgu([keeping_objects()]);
    assert_eq!(hub.at("0:30", declare_ended(UP, "False", "Cancelled")).play().spans(), ["a 0:00-0:30"]);
}
