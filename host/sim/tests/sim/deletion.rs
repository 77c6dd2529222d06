//! Cleaning up, at the end and on deletion.

use crate::support::*;

fn delete() -> Edit {
    Edit::Delete(CGU, cgu_key(UP))
}

fn keeping() -> Value {
    json!({ "actions": { "afterCompletion": { "deleteObjects": false } } })
}

#[test]
fn deleting_a_running_or_paused_rollout_withdraws_it_and_leaves_its_labels() {
    for enabled in [true, false] {
        let hub = hub(&["a", "b"], &["p"]).stuck("a").cgu([labelling()]);
        let run = hub.at("1:00", enable(enabled)).at("5:00", delete()).play();
        assert_eq!(run.spans(), ["a 0:00-5:00"]);
        assert_eq!(run.gone(), ["5:00 up"]);
        assert_eq!(run.objects(), NOTHING);
        assert_eq!(run.actions(), ["0:00 a +started", "0:00 b +started"]);
    }
}

/// OCPBUGS-1732 and 16412 among them.
#[test]
fn deleting_a_rollout_that_never_started_finishes() {
    for spec in [
        json!({ "clusterSelector": ["a=b=c"] }),
        json!({ "clusters": ["b"], "blockingCRs": [{ "name": "absent" }] }),
        json!({ "enable": false }),
        json!({ "remediationStrategy": { "timeout": "soon" } }),
        using("nonesuch"),
    ] {
        let run = hub(&["a", "b"], &["p"]).compliant("b").cgu([labelling(), spec]).at("5:00", delete()).play();
        assert_eq!(run.gone(), ["5:00 up"]);
        assert_eq!([run.objects(), run.actions()], [NOTHING; 2]);
    }
}

#[test]
fn without_delete_objects_the_last_batch_stays_enforced_until_deletion() {
    let run = hub(&["a", "b"], &["p"]).cgu([keeping()]).at("60:00", delete()).play_until("59:00");
    assert_eq!(run.ending(), format!("2:00 {COMPLETED}"));
    assert_eq!(run.spans(), ["a 0:00-1:00", "b 1:00-"]);
    assert_eq!(run.json(UP)["placements"], json!(["up-p-placement-x"]));

    let run = run.play_on();
    assert_eq!(run.spans()[1], "b 1:00-60:00");
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn without_delete_objects_only_the_last_deadline_keeps_enforcement() {
    let run = hub(&["a", "b"], &["p"]).stuck("a").stuck("b").cgu([strategy(1, 18), keeping()]).play();
    assert_eq!(run.spans(), ["a 0:00-9:00", "b 9:00-"]);
    assert_eq!(run.ending(), format!("18:00 {TIMED_OUT}"));
}

#[test]
fn a_rollout_made_again_under_the_same_name_runs_afresh() {
    let hub = hub(&["a"], &["p"]).takes("a", "10:00").cgu([]);
    let again = Edit::Create(CGU, hub.manifest(UP, []));
    let run = hub.at("5:00", delete()).at("6:00", again).play();
    assert_eq!(run.spans(), ["a 0:00-5:00 6:00-16:00"]);
    assert_eq!(run.ending(), format!("16:00 {COMPLETED}"));
}

#[test]
fn an_ending_that_someone_else_wrote_is_believed() {
    let run = hub(&["a", "b"], &["p"]).stuck("a").cgu([]).at("5:00", declare_ended(UP, "True", "Completed")).play();
    assert_eq!(run.ending(), "5:00 True Completed: By hand");
    assert_eq!(run.spans(), ["a 0:00-5:00"]);
    assert_eq!(run.json(UP)["status"]["completedAt"], "2026-01-01T00:05:00Z");
}

#[test]
fn no_edit_restarts_a_finished_rollout() {
    let hub = hub(&["a", "b"], &["p"]).cgu([json!({ "clusters": ["a"] })]).at("5:00", drift("a", "p", false));
    let run = hub.at("6:00", edit_spec(UP, json!({ "clusters": ["a", "b"] }))).play();
    assert_eq!(run.spans(), ["a 0:00-1:00"]);
    assert_eq!(run.ending(), format!("1:00 {COMPLETED}"));
}

#[test]
fn objects_whose_rollout_went_while_no_controller_ran_are_removed() {
    let strip = Edit::Patch(CGU, cgu_key(UP), json!({ "metadata": { "finalizers": null } }));
    let hub = hub(&["a"], &["p"]).stuck("a").cgu([]).at("1:00", Edit::Restart(time("5:00")));
    let run = hub.at("2:00", strip).at("3:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(run.spans(), ["a 0:00-6:00"]);
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn deletion_finishes_though_no_status_can_be_stored() {
    // Spec fields that nothing reads after the start fill the object up to a few bytes below etcd's limit.
    let running = hub(&["a"], &["p"]).stuck("a").cgu([]);
    let size = running.clone().play_until("1:00").world.get(CGU, &cgu_key(UP)).unwrap().to_string().len();
    let filler = edit_spec(UP, json!({ "clusterSelector": ["x".repeat(1536 * 1024 - size - 90)] }));
    let run = running.at("1:00", filler).at("2:00", Edit::Delete(CGU, cgu_key(UP))).play();
    assert_eq!(run.spans(), ["a 0:00-2:00"]);
    assert_eq!(run.results(), NOTHING, "the status must have been refused");
    assert_eq!(run.gone().len(), 1);
}
