//! Conditions, status fields and Events, in TALM's exact words.

use itertools::Itertools;

use crate::support::*;

/// Each Event as `type reason action: note {annotations}`.
fn events(run: &Run, action: Option<&str>) -> Vec<String> {
    let tell = |event: &Value| {
        let [type_, reason, action, note] =
            ["type", "reason", "action", "note"].map(|field| event[field].as_str().unwrap());
        let annotations = event["metadata"]["annotations"].as_object().unwrap().iter().map(|(key, value)| {
            format!("{}={}", key.strip_prefix("cgu.openshift.io/").unwrap(), value.as_str().unwrap())
        });
        format!("{type_} {reason} {action}: {note} {{{}}}", annotations.sorted().join(" "))
    };
    run.events(UP, action).into_iter().map(tell).collect()
}

#[test]
fn a_rollout_that_succeeds_leaves_talms_conditions_and_status() {
    let run = hub(&["a", "b"], &["p"]).cgu([]).play();
    assert_eq!(
        run.conditions(),
        [
            "ClustersSelected True ClusterSelectionCompleted: All selected clusters are valid",
            "Validated True ValidationCompleted: Completed validation",
            "Progressing False Completed: All clusters are compliant with all the managed policies",
            "Succeeded True Completed: All clusters are compliant with all the managed policies",
        ]
    );
    assert_eq!(
        merged(run.json(UP).clone(), json!({ "conditions": null, "tranche": null })),
        json!({
            "clusters": [{ "name": "a", "state": "complete" }, { "name": "b", "state": "complete" }],
            "computedMaxConcurrency": 1,
            "managedPoliciesForUpgrade": [{ "name": "p", "namespace": "policies" }],
            "managedPoliciesNs": { "p": "policies" },
            "remediationPlan": [["a"], ["b"]],
            "status": { "startedAt": "2026-01-01T00:00:00Z", "completedAt": "2026-01-01T00:02:00Z" },
        })
    );
    assert!(run.status().conditions.iter().all(|condition| condition.observed_generation.is_none()));
}

#[test]
fn a_running_rollout_shows_its_batch_and_has_its_finalizer() {
    let run = hub(&["a", "b", "c", "d"], &["p", "q"]).takes("d", "3:00").cgu([strategy(2, 60)]).play_until("6:00");
    assert_eq!(
        run.json(UP)["status"],
        json!({
            "startedAt": "2026-01-01T00:00:00Z",
            "currentBatch": 2,
            "currentBatchStartedAt": "2026-01-01T00:02:00Z",
            "currentBatchRemediationProgress": { "c": { "state": "Completed" }, "d": { "state": "InProgress", "policyIndex": 1 } },
        })
    );
    assert_eq!(run.world.cgus()[&cgu_key(UP)].metadata.finalizers, ["ran.openshift.io/cleanup-finalizer"]);
}

#[test]
fn an_empty_plan_succeeds_with_a_message_of_its_own() {
    let run = hub(&["a"], &["p"]).compliant("a").cgu([]).play();
    assert_eq!(
        run.conditions()[2..],
        [
            "Progressing False Completed: All clusters are compliant with all the managed policies".into(),
            format!("Succeeded {ALREADY_COMPLIANT}")
        ]
    );
}

#[test]
fn a_timeout_sets_both_conditions() {
    let run = hub(&["a"], &["p"]).stuck("a").cgu([]).play();
    assert_eq!(run.conditions()[2..], [format!("Progressing {TIMED_OUT}"), format!("Succeeded {TIMED_OUT}")]);
    assert_eq!(run.ending(), format!("240:00 {TIMED_OUT}"));
}

#[test]
fn a_condition_whose_status_flips_moves_to_the_end() {
    let hub = hub(&["a"], &["p"]).cgu([json!({ "enable": false })]);
    let run = hub.at("1:00", edit_spec(UP, json!({ "clusters": ["absent"] }))).play();
    let types: Vec<_> = run.status().conditions.iter().map(|condition| &condition.type_).collect();
    assert_eq!(types, ["Validated", "Progressing", "ClustersSelected"]);
    assert_eq!(run.json(UP)["conditions"][2]["lastTransitionTime"], "2026-01-01T00:01:00Z");
    assert_eq!(run.json(UP)["status"], json!({}));
}

#[test]
fn a_rollout_that_succeeds_emits_each_of_talms_events_once() {
    let run = hub(&["b", "a", "c"], &["p"]).takes("a", "2:00").compliant("c").cgu([strategy(2, 10)]).play();
    let batch = "{batch-clusters-count=2 batch-clusters=a,b event-type=batch total-clusters-count=2}";
    let cluster = |reason, action, name, what| {
        format!(
            "Normal {reason} RemediationInCluster{action}: ClusterGroupUpgrade up: cluster {name} upgrade {what} \
             {{cluster-name={name} event-type=cluster}}"
        )
    };
    let expected = [
        "Normal CguCreated BuildingRemediationPlan: New ClusterGroupUpgrade found: up {event-type=global}".into(),
        "Normal CguStarted RemediationStarted: ClusterGroupUpgrade up started remediating policies \
         {event-type=global total-batches-count=1 total-clusters-count=2}"
            .into(),
        format!(
            "Normal CguStarted RemediationInBatchStarted: ClusterGroupUpgrade up: batch index 1 upgrade started {batch}"
        ),
        cluster("CguStarted", "Started", "b", "started"),
        cluster("CguStarted", "Started", "a", "started"),
        cluster("CguSuccess", "Completed", "b", "finished successfully"),
        cluster("CguSuccess", "Completed", "a", "finished successfully"),
        format!(
            "Normal CguSuccess RemediationInBatchCompleted: ClusterGroupUpgrade up: all clusters in the batch index 1 \
             are compliant with managed policies {batch}"
        ),
        "Normal CguSuccess RemediationCompleted: ClusterGroupUpgrade up succeeded remediating policies \
         {event-type=global total-clusters-count=2}"
            .into(),
    ];
    assert_eq!(events(&run, None).iter().sorted().collect_vec(), expected.iter().sorted().collect_vec());
}

#[test]
fn an_event_names_its_rollout_and_its_cluster() {
    let run = hub(&["a"], &["p"]).cgu([]).play();
    let event = run.events(UP, Some("RemediationInClusterStarted"))[0];
    assert_eq!(event["metadata"]["generateName"], "up-");
    assert_eq!(event["reportingController"], "ClusterGroupUpgrade");
    assert_eq!(event["regarding"]["uid"], run.world.cgus()[&cgu_key(UP)].metadata.uid.as_str());
    let related = ["apiVersion", "kind", "name"].map(|field| event["related"][field].as_str().unwrap());
    assert_eq!(related, ["cluster.open-cluster-management.io/v1", "ManagedCluster", "a"]);
}

#[test]
fn timeouts_emit_warnings_that_list_the_clusters() {
    let run = hub(&["b", "a", "c"], &["p"]).stuck("a").stuck("b").cgu([strategy(2, 20)]).play();
    assert_eq!(
        events(&run, Some("RemediationInBatchTimeout")),
        ["Warning CguTimedout RemediationInBatchTimeout: ClusterGroupUpgrade up: some clusters in the batch index 1 \
          timed out remediating policies {batch-clusters-count=2 event-type=batch timedout-clusters-count=2 \
          timedout-clusters=a,b total-clusters-count=3}"]
    );
    let ending = run.events(UP, Some("RemediationTimeout"));
    assert_eq!(ending.len(), 1);
    assert_eq!(ending[0]["note"], "ClusterGroupUpgrade up timed-out remediating policies");
    assert_eq!(ending[0]["metadata"]["annotations"]["cgu.openshift.io/timedout-clusters-count"], "2");
    assert_eq!(run.events(UP, Some("RemediationInBatchCompleted")).len(), 1);
}

#[test]
fn a_validation_failure_emits_an_event_only_when_its_message_changes() {
    let hub = hub(&["a"], &["p"]).cgu([json!({ "clusters": ["x", "y"] })]).at("1:00", edit_spec(UP, strategy(2, 10)));
    let run = hub.at("2:00", edit_spec(UP, json!({ "clusters": ["a"], "managedPolicies": ["q"] }))).play();
    let start = "Warning CguValidationFailure RemediationOnHoldDueToValidationFailure: ClusterGroupUpgrade up: validation failure";
    assert_eq!(
        events(&run, Some("RemediationOnHoldDueToValidationFailure")),
        [
            format!("{start} (missing clusters): x,y {{missing-clusters-count=2 missing-clusters=x,y}}"),
            format!("{start} (missing policies): q {{missing-policies=q}}"),
        ]
    );
}
