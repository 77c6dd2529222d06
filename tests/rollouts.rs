//! Policy rollouts from start to end.

use chrono::TimeDelta;
use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Hub, condition, time, unique, until, version};

#[test]
fn a_rollout_labels_enforces_reports_and_cleans_up() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("whole"), 3);
    fleet.add_policy("platform");
    let metadata = json!({ "name": "ptp", "namespace": "openshift-ptp" });
    fleet.add_policy_for(
        "operators",
        json!({ "apiVersion": "operators.coreos.com/v1alpha1", "kind": "Subscription", "metadata": metadata }),
    );
    // The canary has only the second policy to go, and stays there until it is released.
    fleet.comply("whole-3", "platform");
    fleet.hold("whole-3");
    let rollout = fleet.roll_out(
        "upgrade",
        json!({
            "managedPolicies": ["platform", "operators"],
            "remediationStrategy": { "maxConcurrency": 2, "canaries": ["whole-3"] },
            "actions": {
                "beforeEnable": { "addClusterLabels": { "upgrading": "" } },
                "afterCompletion": { "addClusterLabels": { "done": "yes" }, "removeClusterLabels": ["upgrading"] },
            },
        }),
    );

    fleet.until_enforced("whole-3", "operators");
    let views = hub.objects(Kind::ManagedClusterView, "whole-3");
    let scope = until("the canary has a view", || views.list().pop())["spec"]["scope"].take();
    assert_eq!(
        scope,
        json!({ "resource": "Subscription.operators.coreos.com", "name": "ptp", "namespace": "openshift-ptp" })
    );
    assert_eq!(fleet.enforcement_log(), ["+whole-3 operators"]);
    fleet.release("whole-3");

    let cgu = rollout.until_succeeded(&["whole-1", "whole-2", "whole-3"]);
    assert_eq!(cgu["status"]["remediationPlan"], json!([["whole-3"], ["whole-1", "whole-2"]]));
    let types: Vec<_> = cgu["status"]["conditions"].as_array().unwrap().iter().map(|c| &c["type"]).collect();
    assert_eq!(types, ["ClustersSelected", "Validated", "Progressing", "Succeeded"]);
    let canary_done = rollout.until("has a result", |cgu| cgu["status"]["clusters"][0]["name"] == "whole-3");
    for site in ["whole-1", "whole-2"] {
        let labelled = fleet.clusters.first(site, "is labelled", |site| site["metadata"]["labels"]["upgrading"] == "");
        let [first, second] = ["platform", "operators"].map(|policy| fleet.until_enforced(site, policy).version);
        assert!(version(&labelled) < first && version(&canary_done) < first && first < second);
    }
    fleet.until_cleaned_up();
    for site in ["whole-1", "whole-2", "whole-3"] {
        assert_eq!(fleet.labels(site), json!({ "done": "yes" }));
        let views = hub.objects(Kind::ManagedClusterView, site);
        until("the site's view is gone", || views.list().is_empty().then_some(()));
    }
    assert_events(
        &fleet,
        &[
            ("BuildingRemediationPlan", 1),
            ("RemediationStarted", 1),
            ("RemediationInBatchStarted", 2),
            ("RemediationInClusterStarted", 3),
            ("RemediationInClusterCompleted", 3),
            ("RemediationInBatchCompleted", 2),
            ("RemediationCompleted", 1),
        ],
    );
}

/// Requires exactly so many Events with each action.
#[track_caller]
fn assert_events(fleet: &Fleet, counts: &[(&str, usize)]) {
    let mut expected: Vec<_> = counts.iter().flat_map(|&(action, count)| vec![json!(action); count]).collect();
    let events = until("the Events have come", || {
        Some(fleet.objects(Kind::Event).list()).filter(|events| events.len() >= expected.len())
    });
    let mut actions: Vec<_> = events.iter().map(|event| event["action"].clone()).collect();
    actions.sort_by_key(Value::to_string);
    expected.sort_by_key(Value::to_string);
    assert_eq!(actions, expected);
}

/// BZ 2117038, with one minute for its eighteen.
#[test]
fn a_batch_that_times_out_leaves_the_next_its_half_of_the_time() {
    let fleet = Fleet::new(Hub::shared(), unique!("stuck"), 2);
    fleet.add_policy("platform");
    fleet.hold("stuck-1");
    fleet.hold("stuck-2");
    let strategy = json!({ "maxConcurrency": 1, "timeout": 1 });
    let rollout =
        fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));

    let second_batch = rollout.until("is in its second batch", |cgu| cgu["status"]["status"]["currentBatch"] == 2);
    let cgu = rollout.until_ended();
    assert_eq!(condition(&cgu, "Succeeded")["reason"], "TimedOut");
    let states: Vec<_> = cgu["status"]["clusters"].as_array().unwrap().iter().map(|site| &site["state"]).collect();
    assert_eq!(states, ["timedout", "timedout"]);
    assert_eq!(
        fleet.until_cleaned_up(),
        ["+stuck-1 platform", "-stuck-1 platform", "+stuck-2 platform", "-stuck-2 platform"]
    );

    // Never early. The simulator's tests hold deadlines to the instant; here a loaded machine is allowed its delay.
    let started = time(&cgu["status"]["status"]["startedAt"]);
    let seconds_to = |timestamp| (time(timestamp) - started).num_seconds();
    let handed_over = seconds_to(&second_batch["status"]["status"]["currentBatchStartedAt"]);
    let ended = seconds_to(&condition(&cgu, "Succeeded")["lastTransitionTime"]);
    assert!((30..45).contains(&handed_over), "the second batch began after {handed_over} s");
    assert!((60..75).contains(&ended), "the rollout ended after {ended} s");
    assert!(fleet.until_enforced("stuck-2", "platform").seen >= started + TimeDelta::seconds(30));
}

#[test]
fn a_blocked_rollout_runs_no_action_and_keeps_its_whole_timeout() {
    let fleet = Fleet::new(Hub::shared(), unique!("blocked"), 2);
    fleet.add_policy("platform");
    fleet.add_policy("operators");
    fleet.comply("blocked-1", "operators");
    fleet.label("blocked-1", json!({ "pending": "" }));
    fleet.hold("blocked-2");
    let blocked = fleet.roll_out(
        "second",
        json!({
            "managedPolicies": ["operators"],
            "blockingCRs": [{ "name": "first", "namespace": "blocked" }],
            "actions": {
                "beforeEnable": { "addClusterLabels": { "upgrading": "" } },
                "afterCompletion": { "removeClusterLabels": ["pending"] },
            },
        }),
    );
    blocked.until_reason("Progressing", "MissingBlockingCR");
    assert_eq!(fleet.labels("blocked-1"), json!({ "pending": "" }));
    fleet.label("blocked-1", json!({ "pending": null }));
    let put_back = version(&fleet.label("blocked-1", json!({ "pending": "" })));

    let blocker = fleet.roll_out("first", json!({ "managedPolicies": ["platform"] }));
    blocked.until_reason("Progressing", "IncompleteBlockingCR");
    fleet.until_enforced("blocked-2", "platform");
    fleet.release("blocked-2");
    let unblocked = blocker.until_reason("Succeeded", "Completed");
    let cgu = blocked.until_succeeded(&["blocked-1", "blocked-2"]);

    let first_writes = [
        version(&fleet.clusters.first("blocked-1", "is written to", |site| version(site) > put_back)),
        version(
            &fleet.clusters.first("blocked-2", "is labelled", |site| site["metadata"]["labels"]["upgrading"] == ""),
        ),
        version(&blocked.until("has a running clock", |cgu| cgu["status"]["status"]["startedAt"].is_string())),
        fleet.until_enforced("blocked-2", "operators").version,
    ];
    assert!(first_writes.iter().all(|write| *write > version(&unblocked)));
    let unblocked_at = time(&condition(&unblocked, "Succeeded")["lastTransitionTime"]);
    assert!(time(&cgu["status"]["status"]["startedAt"]) >= unblocked_at);
    assert_eq!(fleet.labels("blocked-1"), json!({}));
}

#[test]
fn a_pause_lets_the_site_in_flight_finish_and_starts_no_other() {
    let fleet = Fleet::new(Hub::shared(), unique!("pause"), 2);
    fleet.add_policy("platform");
    fleet.hold("pause-1");
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"] }));
    fleet.until_enforced("pause-1", "platform");

    rollout.edit(json!({ "enable": false }));
    fleet.release("pause-1");
    let paused =
        rollout.until("has stopped its clock", |cgu| cgu["status"]["tranche"]["clock"]["stoppedAt"].is_string());
    assert_eq!(paused["status"]["clusters"], json!([{ "name": "pause-1", "state": "complete" }]));
    assert_eq!(condition(&paused, "Progressing")["status"], "True");

    let resumed = rollout.edit(json!({ "enable": true }));
    rollout.until_succeeded(&["pause-1", "pause-2"]);
    assert!(fleet.until_enforced("pause-2", "platform").version > version(&resumed));
}

#[test]
fn deleting_a_running_rollout_withdraws_it_and_leaves_nothing() {
    let fleet = Fleet::new(Hub::shared(), unique!("deleted"), 2);
    fleet.add_policy("platform");
    fleet.hold("deleted-1");
    let actions = json!({ "afterCompletion": { "addClusterLabels": { "done": "" } } });
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "actions": actions }));
    fleet.until_enforced("deleted-1", "platform");

    rollout.delete();
    // The finalizer is dropped last, so there is nothing more to wait for.
    assert!(fleet.objects(Kind::Placement).list().is_empty());
    assert!(fleet.objects(Kind::PlacementBinding).list().is_empty());
    assert_eq!(fleet.until_cleaned_up(), ["+deleted-1 platform", "-deleted-1 platform"]);
    assert_eq!(fleet.labels("deleted-1"), json!({}));
}
