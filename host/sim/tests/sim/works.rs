//! Rollouts of ManifestWorks.

mod orphans;
mod updates;

use tranche_core::hook::Point;

use crate::support::*;

const TEMPLATE: Kind = Kind::ManifestWorkReplicaSet;
const ROLLED_OUT: &str = "True Completed: All manifestworks rolled out successfully on all clusters";
const TOO_LONG: &str = "False TimedOut: Manifestwork rollout took too long";

#[test]
fn each_cluster_has_one_work_at_a_time_in_order() {
    let run = works_hub(&["a", "b"], &["prep", "upgrade"]).cgu([labelling()]).play_until("1:30");
    assert_eq!(run.objects(), ["ManifestWork a/default.upgrade-x"]);
    assert_eq!(run.state(), "Progressing True InProgress: Rolling out manifestworks");
    let progress = &run.json(UP)["status"]["currentBatchRemediationProgress"];
    assert_eq!(*progress, json!({ "a": { "state": "InProgress", "manifestWorkIndex": 1 } }));
    let run = run.play_on();
    assert_eq!(run.enforced(), ["0:00 a prep", "1:00 a upgrade", "2:00 b prep", "3:00 b upgrade"]);
    assert_eq!((run.ending(), run.objects()), (format!("4:00 {ROLLED_OUT}"), vec![]));
}

#[test]
fn the_next_work_waits_until_the_spoke_has_let_the_last_one_go() {
    let hub = works_hub(&["a"], &["prep", "upgrade"]).cgu([]);
    let away = |site: &mut Behaviour| site.offline = vec![time("1:00") + time("0:01") / 10..time("7:00")];
    assert_eq!(hub.site("a", away).play().enforced(), ["0:00 a prep", "7:00 a upgrade"]);
}

#[test]
fn an_early_timeout_withdraws_its_work_and_makes_the_ending_no_success() {
    let run = works_hub(&["a", "b"], &["prep"]).stuck("a").cgu([strategy(1, 20)]).play();
    assert_eq!(run.spans(), ["a 0:00-10:00", "b 10:00-11:00"]);
    assert_eq!(run.ending(), format!("11:00 {TOO_LONG}"));
    let stuck = &run.json(UP)["clusters"][0]["currentManifestWork"];
    assert_eq!((&stuck["name"], &stuck["status"]["manifests"][0]["statusFeedback"]), (&json!("prep"), &json!({})));
}

#[test]
fn an_offline_site_whose_work_cannot_be_deleted_costs_only_that_site() {
    let away = |site: &mut Behaviour| site.offline = vec![time("0:30")..time("900:00")];
    let run = works_hub(&["a", "b"], &["prep"]).site("a", away).cgu([strategy(1, 20)]).play_until("30:00");
    assert_eq!(run.results(), ["a timedout", "b complete"]);
    assert!(run.json(UP)["status"]["completedAt"].is_string());
}

#[test]
fn delete_objects_false_keeps_each_clusters_last_work_until_the_rollout_is_deleted() {
    let hub = works_hub(&["a", "b"], &["prep", "upgrade"]).cgu([keeping_objects()]);
    let run = hub.at("9:00", Edit::Delete(CGU, cgu_key(UP))).play_until("8:00");
    assert_eq!(run.objects(), ["ManifestWork a/default.upgrade-x", "ManifestWork b/default.upgrade-x"]);
    assert_eq!(run.play_on().objects(), NOTHING);
}

#[test]
fn a_missing_template_is_named_and_the_rollout_starts_once_it_is_there() {
    let hub = works_hub(&["a"], &["prep"]).cgu([json!({ "manifestWorkTemplates": ["prep", "late"] })]);
    let run = hub.at("5:00", Edit::Create(TEMPLATE, work_template("late"))).play_until("4:00");
    run.assert_refused(&["NotAllManifestTemplatesExist: Missing manifest templates: [late]"]);
    assert_holds(&run.notes(), &["CguValidationFailure", "(missing templates): late"]);
    assert_eq!(run.play_on().ending(), format!("7:00 {ROLLED_OUT}"));
}

#[test]
fn a_template_that_goes_in_mid_rollout_is_waited_for() {
    let hub = works_hub(&["a"], &["prep", "upgrade"]).cgu([]).at("0:30", Edit::Delete(TEMPLATE, cgu_key("upgrade")));
    let run = hub.at("5:00", Edit::Create(TEMPLATE, work_template("upgrade"))).play_until("4:00");
    run.assert_says(&["WaitingForTemplate", "upgrade is gone"]);
    assert_eq!(run.play_on().ending(), format!("6:00 {ROLLED_OUT}"));
}

#[test]
fn a_template_that_could_never_complete_or_is_listed_twice_is_refused() {
    let annotations = json!({ "openshift-cluster-group-upgrades/expectedValues": "ready=True" });
    let hub = works_hub(&["a"], &["prep"]).amend("prep", json!({ "metadata": { "annotations": annotations } }));
    hub.cgu([]).play().assert_refused(&["ManifestWorkReplicaSet prep", "expectedValues"]);
    let twice = json!({ "manifestWorkTemplates": ["prep", "prep"] });
    works_hub(&["a"], &["prep"]).cgu([twice]).play().assert_refused(&["listed twice"]);
}

#[test]
fn works_meet_the_same_hooks_as_policies() {
    let points =
        [Point::ClusterGate, Point::ClusterStart, Point::ClusterApplied, Point::CompletionGate, Point::ClusterClose];
    let calls = |hub: Hub| hub.partner(&points, agree).cgu([using("partner")]).play().calls.lines();
    assert_eq!(calls(works_hub(&["a"], &["prep", "upgrade"])), calls(hub(&["a"], &["p", "q"])));
}

#[test]
fn a_crash_at_any_write_applies_no_work_twice() {
    let hub = works_hub(&["a", "b", "c"], &["prep", "upgrade"]).stuck("b");
    assert_survives_a_crash_at_every_write(hub.cgu([strategy(2, 20), labelling()]));
}

#[test]
fn a_rollout_that_talm_started_is_carried_on_with_talms_work() {
    let progress = json!({
        "startedAt": "2025-12-31T23:50:00Z",
        "currentBatch": 1,
        "currentBatchStartedAt": "2025-12-31T23:50:00Z",
        "currentBatchRemediationProgress": { "a": { "state": "InProgress", "manifestWorkIndex": 1 } },
    });
    let names = json!({ "/default.upgrade": "default.upgrade-talm" });
    let own = json!({ "managedPoliciesForUpgrade": null, "managedPoliciesNs": null, "safeResourceNames": names });
    let status = merged(talm_status(&["a", "b"], progress), json!({ "status": own }));
    let labels = json!({
        "openshift-cluster-group-upgrades/clusterGroupUpgrade": UP,
        "openshift-cluster-group-upgrades/clusterGroupUpgradeNamespace": "default",
    });
    let work = json!({ "metadata": { "namespace": "a", "name": "default.upgrade-talm", "labels": labels } });
    let hub = works_hub(&["a", "b"], &["prep", "upgrade"]).cgu([]).amend(UP, status);
    let run = hub.at("0:00", Edit::Create(Kind::ManifestWork, work)).play();
    assert_eq!(run.enforced(), ["0:00 a upgrade", "1:00 b prep", "2:00 b upgrade"]);
    assert_eq!((run.ending(), run.objects()), (format!("3:00 {ROLLED_OUT}"), vec![]));
}

#[test]
fn a_work_that_finished_while_no_controller_ran_is_not_withdrawn_at_its_deadline() {
    let hub = works_hub(&["a"], &["t"]).partner(&[Point::ClusterApplied], agree);
    let hub = hub.cgu([sliding(1, 5), keeping_objects(), using("partner")]);
    let run = hub.at("0:30", Edit::Restart(time("10:00"))).play();
    assert_eq!([run.sites(), run.spans()], [["a Complete"], ["a 0:00-"]]);
}
