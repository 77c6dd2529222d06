//! A bad rollout is refused in a condition that names the field, the value and the remedy. The others go on.

use crate::support::*;

/// Plays a bad rollout beside a sound one, and asserts that only the bad one is refused.
#[track_caller]
fn refused(spec: Value, words: &[&str]) -> Run {
    let hub = hub(&["a", "b"], &["p"]).named_cgu("sound", [json!({ "clusters": ["b"] })]);
    let run = hub.cgu([json!({ "clusters": ["a"] }), labelling(), spec]).play();
    run.assert_refused(words);
    assert_eq!(run.ending_of("sound"), format!("1:00 {COMPLETED}"));
    run
}

#[test]
fn a_malformed_selector_is_refused() {
    refused(json!({ "clusterSelector": ["a=b=c"] }), &["clusterSelector", "a=b=c", "key=value"]);
    let selector = |term: Value| json!({ "clusterLabelSelectors": [{ "matchExpressions": [term] }] });
    refused(selector(json!({ "key": "zone", "operator": "Near" })), &["clusterLabelSelectors", "Near", "NotIn"]);
    refused(selector(json!({ "key": "zone", "operator": "In" })), &["clusterLabelSelectors", "values"]);
    refused(json!({ "clusterLabelSelectors": [{ "matchLabels": { "a b": "c" } }] }), &["clusterLabelSelectors", "a b"]);
}

#[test]
fn an_illegal_key_or_value_in_an_action_is_refused() {
    for (when, field, changes, value) in [
        ("beforeEnable", "addClusterLabels", json!({ "bad key": "" }), "bad key"),
        ("afterCompletion", "addClusterLabels", json!({ "version": "4.18/1" }), "4.18/1"),
        ("afterCompletion", "addClusterAnnotations", json!({ "a/b/c": "" }), "a/b/c"),
        ("afterCompletion", "removeClusterLabels", json!(["-x"]), "-x"),
    ] {
        let path = format!("spec.actions.{when}.{field}");
        refused(json!({ "actions": { when: { field: changes } } }), &[&path, value, "63"]);
    }
}

#[test]
fn an_action_on_the_name_label_is_refused() {
    let actions = json!({ "actions": { "afterCompletion": { "removeClusterLabels": ["name"] } } });
    refused(actions, &["spec.actions.afterCompletion.removeClusterLabels", "name"]);
}

#[test]
fn an_unknown_batch_timeout_action_is_refused() {
    refused(json!({ "batchTimeoutAction": "Stop" }), &["spec.batchTimeoutAction", "Stop", "Continue", "Abort"]);
}

#[test]
fn negative_numbers_are_refused() {
    refused(strategy(-2, 10), &["spec.remediationStrategy.maxConcurrency", "-2"]);
    refused(strategy(1, -5), &["spec.remediationStrategy.timeout", "-5"]);
}

#[test]
fn the_largest_numbers_do_no_harm() {
    let run =
        hub(&["a", "b"], &["p"]).cgu([strategy(i64::MAX, i64::MAX)]).amend("p", soak(&i64::MAX.to_string())).play();
    assert_eq!(run.history(UP, "Succeeded"), NOTHING);
    assert_eq!(run.conditions()[0], "ClustersSelected True ClusterSelectionCompleted: All selected clusters are valid");
}

#[test]
fn policies_and_templates_together_are_reported() {
    refused(json!({ "manifestWorkTemplates": ["t"] }), &[]).assert_says(&["managedPolicies", "manifestWorkTemplates"]);
}

#[test]
fn a_missing_cluster_is_named_in_talms_words() {
    assert_eq!(
        refused(json!({ "clusters": ["a", "north"] }), &[]).state(),
        "ClustersSelected False ClusterNotFound: Unable to select clusters: cluster north is not a ManagedCluster"
    );
}

#[test]
fn every_missing_cluster_is_named() {
    refused(json!({ "clusters": ["north", "a", "south", "west"] }), &["ClusterNotFound", "north", "south", "west"]);
}

/// BZ 2042502.
#[test]
fn every_canary_that_is_not_selected_is_named() {
    let canaries = |names: &[&str]| json!({ "remediationStrategy": { "canaries": names } });
    assert_eq!(
        refused(canaries(&["b"]), &[]).state(),
        "ClustersSelected False ClusterNotFound: Unable to select clusters: canary cluster b is not in the list of clusters"
    );
    refused(canaries(&["north", "south"]), &["ClusterNotFound", "north", "south"]);
}

#[test]
fn a_rollout_that_names_no_clusters_is_refused() {
    refused(
        json!({ "clusters": null }),
        &["ClusterNotFound: Unable to select clusters: ", "no cluster specified for remediation"],
    );
}

#[test]
fn every_missing_policy_is_named() {
    assert_eq!(
        refused(json!({ "managedPolicies": ["x", "p", "y"] }), &[]).state(),
        "Validated False NotAllManagedPoliciesExist: Missing managed policies: [x y] "
    );
}

#[test]
fn an_unknown_plugin_is_refused() {
    refused(using("nonesuch"), &["spec.plugins", "nonesuch", "Plugin"]);
}

#[test]
fn a_stored_rollout_that_cannot_be_parsed_is_refused() {
    refused(json!({ "remediationStrategy": { "timeout": "soon" } }), &["spec.remediationStrategy.timeout", "soon"]);
}

#[test]
fn a_stored_policy_that_cannot_be_parsed_is_refused() {
    let run = hub(&["a"], &["p"]).amend("p", json!({ "spec": { "dependencies": "q" } })).cgu([]).play();
    run.assert_refused(&["Invalid managed policies: [p] "]);
    run.assert_says(&["spec.dependencies"]);
}

#[test]
fn a_cluster_that_placements_cannot_select_by_name_is_reported() {
    for name in [Value::Null, json!("other")] {
        hub(&["north"], &["p"])
            .label("north", json!({ "name": name }))
            .cgu([])
            .play_until("0:10")
            .assert_says(&["north", "label"]);
    }
}

#[test]
fn thousands_of_missing_clusters_still_fit_in_a_condition_and_an_event() {
    let names: Vec<_> = (0..5000).map(|number| format!("{:x<60}{number}", "site")).collect();
    let run = refused(json!({ "clusters": names }), &["ClusterNotFound", &names[0]]);
    let event = run.events(UP, Some("RemediationOnHoldDueToValidationFailure"))[0];
    assert_eq!(event["metadata"]["annotations"]["cgu.openshift.io/missing-clusters-count"], "5000");
    assert_eq!(event["metadata"]["annotations"]["cgu.openshift.io/truncated"], "cgu.openshift.io/missing-clusters");
}

#[test]
fn a_refused_rollout_starts_once_it_is_put_right() {
    let hub = hub(&["a"], &["p"]).cgu([json!({ "batchTimeoutAction": "Stop" })]);
    let run = hub.at("5:00", edit_spec(UP, json!({ "batchTimeoutAction": "continue" }))).play();
    assert_eq!(run.ending(), format!("6:00 {COMPLETED}"));
}
