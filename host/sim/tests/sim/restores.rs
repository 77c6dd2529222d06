//! A rollout that has come back from a backup.

use crate::support::*;

const LABEL: &str = "velero.io/restore-name";

fn labelled_as(restore: Value) -> Value {
    json!({ "metadata": { "labels": { LABEL: restore } } })
}

fn release() -> Edit {
    Edit::Patch(CGU, cgu_key(UP), labelled_as(Value::Null))
}

/// A hub that has got `up` back as it was at 1:30, with `a` complete and `b` in flight, and has only the cluster `a`.
fn before_its_clusters() -> Hub {
    let spec = [strategy(1, 30), json!({ "clusters": ["a", "b", "c"] })];
    let status = hub(&["a", "b", "c"], &["p"]).cgu(spec.clone()).play_until("1:30").json(UP).clone();
    let hub = hub(&["a"], &["p"]).compliant("a").cgu(spec);
    hub.amend(UP, json!({ "status": status })).amend(UP, labelled_as("first".into()))
}

fn returning(hub: Hub, at: &str, name: &str) -> Hub {
    hub.at(at, Edit::Create(Kind::ManagedCluster, cluster(name)))
}

#[test]
fn one_without_its_status_does_nothing_until_a_person_releases_it() {
    let hub = hub(&["a"], &["p"]).cgu([labelling()]).amend(UP, labelled_as("first".into()));
    let run = hub.at("5:00", Edit::Restart(time("0:01"))).at("300:00", release()).play_until("299:00");
    run.assert_refused(&["Restored", "without its status", LABEL]);
    assert_eq!(run.objects(), NOTHING);
    assert_eq!(run.play_on().ending(), format!("301:00 {COMPLETED}"));
}

#[test]
fn one_that_is_disabled_runs_when_it_is_enabled_and_one_that_is_held_can_be_cancelled() {
    let restored = |spec| hub(&["a"], &["p"]).cgu([spec]).amend(UP, labelled_as("first".into()));
    assert_eq!(restored(json!({ "enable": false })).at("5:00", enable(true)).play().spans(), ["a 5:00-6:00"]);
    let cancelled = restored(json!({})).at("5:00", edit_spec(UP, json!({ "cancel": true }))).play();
    assert_eq!(
        (cancelled.ending(), cancelled.spans()),
        ("5:00 False Cancelled: The rollout was cancelled".into(), vec![])
    );
}

#[test]
fn one_that_came_before_its_clusters_waits_for_them_with_its_clock_stopped() {
    let run = returning(returning(before_its_clusters(), "50:00", "b"), "60:00", "c").play_until("59:00");
    run.assert_says(&["True Restored", "ManagedClusters c"]);
    assert_eq!((run.results(), run.spans()), (vec!["a complete".into()], vec![]));
    let run = run.play_on();
    assert!(run.ending().ends_with(COMPLETED), "{}", run.ending());
}

#[test]
fn a_cluster_is_written_off_once_a_person_says_so_or_it_has_been_back() {
    let with_b = returning(before_its_clusters(), "5:00", "b");
    let deleted =
        returning(with_b.clone(), "6:00", "c").at("6:30", Edit::Delete(Kind::ManagedCluster, Key::global("c")));
    for hub in [with_b.at("9:00", release()), deleted] {
        assert_eq!(hub.play().results(), ["a complete", "b complete", "c removed"]);
    }
}

#[test]
fn an_image_based_upgrade_that_would_begin_again_waits_at_its_first_step() {
    let plan = merged(crate::ibgu::ibgu(UP, "Prep/Upgrade"), labelled_as("first".into()));
    let release = Edit::Patch(CGU, cgu_key("up-prep-0"), labelled_as(Value::Null));
    let run = hub(&["a"], &[]).with(Kind::ImageBasedGroupUpgrade, plan).at("30:00", release).play_until("29:00");
    assert_eq!(run.enforced(), NOTHING);
    assert_eq!(run.play_on().results_of("up-upgrade-1"), ["a complete"]);
}
