//! Upgrades that TALM has left.

use super::*;

/// A patch that gives an IBGU the status that TALM writes.
fn talm_ibgu_status(message: &str, clusters: Value) -> Value {
    let (status, reason) = if message.starts_with("Waiting") { ("True", "InProgress") } else { ("False", "Completed") };
    let condition = json!({
        "type": "Progressing", "status": status, "reason": reason, "message": message,
        "lastTransitionTime": "2025-12-31T23:00:00Z",
    });
    json!({ "status": { "observedGeneration": 1, "conditions": [condition], "clusters": clusters } })
}

/// Adds the rollout of a step that has timed out, with these results.
fn with_ended_step(hub: Hub, name: &str, results: Value) -> Hub {
    let ending = json!({
        "type": "Succeeded", "status": "False", "reason": "TimedOut", "message": "Manifestwork rollout took too long",
        "lastTransitionTime": "2025-12-31T23:00:00Z",
    });
    let plan = [results.as_array().unwrap().iter().map(|result| &result["name"]).collect_vec()];
    let status = json!({ "conditions": [ending], "clusters": results, "remediationPlan": plan });
    let uid = hub.clone().play_until("0:00").world.get(IBGU, &cgu_key(UP)).unwrap()["metadata"]["uid"].clone();
    let owner = json!({ "kind": "ImageBasedGroupUpgrade", "name": UP, "uid": uid, "controller": true });
    hub.named_cgu(name, []).amend(name, json!({ "metadata": { "ownerReferences": [owner] }, "status": status }))
}

#[test]
fn clusters_that_talm_had_not_labelled_yet_are_handed_to_the_next_step() {
    let words = json!({ "name": "prepInProgressConditionMessage", "fieldValue": { "string": "Pulling the seed" } });
    let unapplied = json!({ "type": "Applied", "status": "False", "message": "Denied" });
    let manifest = json!({ "statusFeedback": { "values": [words] }, "conditions": [unapplied] });
    let work = json!({ "name": "up-prep", "status": { "manifests": [manifest] } });
    let results = json!([{ "name": "a", "state": "complete" }, { "name": "b", "state": "timedout", "currentManifestWork": work }]);
    let hub = upgrading(&["a", "b"], WHOLE_PLAN)
        .amend(UP, talm_ibgu_status("Waiting for plan step 0 to be completed", json!([])));
    let run = with_ended_step(hub, "up-prep-0", results).play();
    assert_eq!(cluster_actions(&run), MIXED_DEEDS[..2]);
    assert_eq!(status(&run).clusters[1].failed_actions[0].message, "Pulling the seed\nDenied");
}

#[test]
fn a_status_without_our_record_is_taken_over_at_any_step() {
    let undisturbed = mixed_fleet().play();
    let forget = Edit::PatchStatus(IBGU, cgu_key(UP), json!({ "status": { "tranche": null } }));
    for at in ["0:30", "5:00", "10:30", "11:30", "15:00", "21:30", "22:30", "40:00"] {
        let run = mixed_fleet().at(at, Edit::Restart(time("0:05"))).at(at, forget.clone()).play();
        assert_eq!(
            (cluster_actions(&run), made(&run), cluster_metadata(&run)),
            (cluster_actions(&undisturbed), made(&undisturbed), vec![]),
            "{at}"
        );
    }
}

#[test]
fn an_upgrade_that_talm_finished_gets_a_verdict_and_touches_no_cluster() {
    let stored = json!([{ "name": "a", "failedActions": [{ "action": "Upgrade" }] }]);
    let busy =
        json!({ "metadata": { "annotations": { "import.open-cluster-management.io/disable-auto-import": "true" } } });
    let hub = upgrading(&["a"], "Prep+Upgrade")
        .amend(UP, talm_ibgu_status("All plan steps are completed", stored))
        .amend("a", busy);
    let results = json!([{ "name": "a", "state": "timedout", "currentManifestWork": { "name": "up-upgrade" } }]);
    let with_its_rollout = with_ended_step(hub.clone(), "up-prep-upgrade-0", results);
    for (hub, expected) in [(with_its_rollout, "a Prep !Upgrade"), (hub, "a !Upgrade")] {
        let run = hub.play();
        assert_eq!((made(&run).len(), run.actions().len()), (0, 0));
        assert_eq!((cluster_actions(&run), status(&run).tranche.verdict.as_str()), (vec![expected.into()], "Failed"));
    }
}

#[test]
fn a_rollout_that_an_earlier_upgrade_of_the_same_name_has_orphaned_is_not_taken_for_a_step() {
    let hub = with_ended_step(upgrading(&["a"], "Prep"), "up-prep-0", json!([{ "name": "a", "state": "complete" }]));
    let run = hub.amend("up-prep-0", json!({ "metadata": { "ownerReferences": null } })).play();
    assert_eq!(cluster_actions(&run), NOTHING);
    assert_holds(&run.notices(), &["up-prep-0 belongs to another object"]);
}
