//! `beforeEnable` and `afterCompletion`.

use crate::support::*;

#[test]
fn before_enable_goes_to_every_batch_at_the_start_and_after_completion_to_each_completed_cluster() {
    let run = hub(&["a", "b", "c"], &["p"]).compliant("a").stuck("c").cgu([strategy(1, 10), labelling()]).play();
    let mut actions = run.actions();
    actions.sort();
    assert_eq!(actions, ["0:03 a +done", "0:03 b +started", "0:03 c +started", "1:03 b +done"]);
}

#[test]
fn additions_come_before_removals_and_deletion_ignores_values() {
    let changes = json!({
        "addClusterLabels": { "kept": "1", "both": "1" },
        "removeClusterLabels": ["both", "old", "absent"],
        "deleteClusterLabels": { "older": "another value" },
        "addClusterAnnotations": { "note": "any text, at all" },
        "removeClusterAnnotations": ["stale"],
    });
    let metadata = json!({ "metadata": { "labels": { "old": "", "older": "x" }, "annotations": { "stale": "x" } } });
    let run =
        hub(&["a"], &["p"]).amend("a", metadata).cgu([json!({ "actions": { "afterCompletion": changes } })]).play();
    assert_eq!(
        run.actions(),
        ["1:00 a +kept=1", "1:00 a -old", "1:00 a -older", "1:00 a +@note=any text, at all", "1:00 a -@stale"]
    );
}

#[test]
fn an_action_that_removes_the_selecting_label_loses_and_delays_nobody() {
    let spec = json!({
        "clusters": null,
        "clusterSelector": ["due"],
        "actions": { "beforeEnable": { "removeClusterLabels": ["due"] } },
    });
    let hub = hub(&["a", "b"], &["p", "q"]).label("a", json!({ "due": "" })).label("b", json!({ "due": "" }));
    let run = hub.cgu([spec]).play();
    assert_eq!(run.enforced(), ["0:00 a p", "1:00 a q", "2:00 b p", "3:00 b q"]);
    assert_eq!(run.ending(), format!("4:00 {COMPLETED}"));
}

#[test]
fn after_completion_is_read_when_the_cluster_completes() {
    let edit = edit_spec(UP, json!({ "actions": { "afterCompletion": { "addClusterLabels": { "done": "late" } } } }));
    let run = hub(&["a", "b"], &["p"]).cgu([labelling()]).at("1:30", edit).play();
    assert_eq!(run.actions()[2..], ["1:00 a +done", "2:00 b +done=late"]);
}

#[test]
fn an_action_is_not_repeated_when_a_user_undoes_it() {
    let hub = hub(&["a", "b"], &["p"]).takes("b", "10:00").cgu([labelling()]);
    let hub = hub.at("3:00", relabel("a", json!({ "started": null, "done": null })));
    let run = hub.at("4:00", Edit::Restart(time("0:10"))).play();
    assert_eq!(run.actions(), ["0:00 a +started", "0:00 b +started", "1:00 a +done", "11:00 b +done"]);
}
