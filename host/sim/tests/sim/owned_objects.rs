//! The Placements and bindings that a rollout makes.

use crate::support::*;

const PLACEMENT: &str = "up-p-placement-x";

#[test]
fn the_placement_and_binding_are_talms() {
    let run = hub(&["a", "b"], &["p"]).cgu([strategy(2, 10)]).play_until("0:30");
    let placement = run.world.get(Kind::Placement, &policy_key(PLACEMENT)).unwrap();
    let binding = run.world.get(Kind::PlacementBinding, &policy_key(PLACEMENT)).unwrap();
    let labels = json!({
        "app": "openshift-cluster-group-upgrades",
        "openshift-cluster-group-upgrades/clusterGroupUpgrade": "up",
        "openshift-cluster-group-upgrades/clusterGroupUpgradeNamespace": "default",
        "velero.io/exclude-from-backup": "true",
    });
    assert_eq!(binding["metadata"]["labels"], labels);
    assert_eq!(
        placement["metadata"]["labels"],
        merged(labels, json!({ "openshift-cluster-group-upgrades/forPolicy": "p" }))
    );
    assert_eq!(
        placement["metadata"]["annotations"],
        json!({ "cluster-group-upgrades-operator/rname": "policies/up-p-placement" })
    );
    assert_eq!(
        placement["spec"]["predicates"][0]["requiredClusterSelector"]["labelSelector"]["matchExpressions"],
        json!([{ "key": "name", "operator": "In", "values": ["a", "b"] }])
    );
    assert_eq!(binding["subFilter"], "restricted");
    assert_eq!(binding["bindingOverrides"], json!({ "remediationAction": "enforce" }));
    assert_eq!(run.json(UP)["safeResourceNames"], json!({ "policies/up-p-placement": PLACEMENT }));
}

#[test]
fn a_placement_or_binding_that_is_deleted_or_edited_is_restored_at_once() {
    let key = policy_key(PLACEMENT);
    for edit in [
        Edit::Delete(Kind::Placement, key.clone()),
        Edit::Delete(Kind::PlacementBinding, key.clone()),
        Edit::Patch(Kind::Placement, key.clone(), json!({ "spec": { "predicates": [] } })),
        Edit::Patch(Kind::PlacementBinding, key.clone(), json!({ "subFilter": null })),
        Edit::Patch(
            Kind::Placement,
            key.clone(),
            json!({ "metadata": { "labels": null }, "spec": { "predicates": [] } }),
        ),
    ] {
        let run = hub(&["a"], &["p"]).stuck("a").cgu([strategy(1, 10)]).at("5:00", edit.clone()).play();
        assert_eq!(run.spans(), ["a 0:00-5:00 5:00-10:00"], "{edit:?}");
        assert_eq!(run.objects(), NOTHING, "{edit:?}");
    }
}

#[test]
fn a_placement_that_can_select_nothing_is_reported_and_cleared_in_the_only_batch() {
    let satisfied = |status, reason| {
        let condition =
            json!({ "type": "PlacementSatisfied", "status": status, "reason": reason, "message": "None found" });
        Edit::PatchStatus(Kind::Placement, policy_key(PLACEMENT), json!({ "status": { "conditions": [condition] } }))
    };
    let hub = hub(&["a"], &["p"]).without_rules().cgu([]).at("0:01", satisfied("False", "NoManagedClusterSetBindings"));
    let run = hub.at("5:00", satisfied("True", "AllDecisionsScheduled")).play();
    assert_eq!(
        run.history(UP, "Progressing")[1..3],
        [
            "0:01 True WaitingForPlacement: Placement \"up-p-placement-x\" in namespace \"policies\" cannot select \
             clusters: None found. Create a ManagedClusterSetBinding for the \"default\" ManagedClusterSet in the \
             policy namespace.",
            "5:00 True InProgress: Remediating non-compliant policies"
        ]
    );
}

#[test]
fn rollouts_and_policies_with_names_too_long_for_a_label_run_and_stay_apart() {
    let [one, two, policy] = ["one", "two", "policy"].map(|end| format!("{}-{end}", "x".repeat(220)));
    let hub = hub(&["a", "b"], &[&policy]).takes("b", "5:00");
    let run =
        hub.named_cgu(&one, [json!({ "clusters": ["a"] })]).named_cgu(&two, [json!({ "clusters": ["b"] })]).play();
    assert_eq!([run.spans_of(&one), run.spans_of(&two)], [["a 0:00-1:00"], ["b 0:00-5:00"]]);
    assert_eq!(run.objects(), NOTHING);
}

#[test]
fn rollouts_of_one_name_in_two_namespaces_stay_apart() {
    let unsuffixed = json!({ "metadata": { "annotations": null } });
    let hub =
        hub(&["a", "b"], &["p"]).takes("b", "5:00").cgu([json!({ "clusters": ["a"] })]).amend(UP, unsuffixed.clone());
    let twin =
        merged(hub.manifest(UP, [json!({ "clusters": ["b"] })]), json!({ "metadata": { "namespace": "other" } }));
    assert_eq!(hub.with(CGU, merged(twin, unsuffixed)).play().spans(), ["a 0:00-1:00", "b 0:00-5:00"]);
}
