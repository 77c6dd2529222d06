//! Which clusters the placements among the manifests bind a policy to.

use serde_json::Value;

use crate::{POLICY, assert_noted, cluster, enforced, report, selecting};

const SET_LABEL: &str = "cluster.open-cluster-management.io/clusterset";

fn object(version: &str, kind: &str, metadata: &str, fields: &str) -> String {
    let (group, version) = version.split_once('/').expect("a group and a version");
    let version = format!("{group}.open-cluster-management.io/{version}");
    format!("---\n{{apiVersion: {version}, kind: {kind}, metadata: {{{metadata}}}, {fields}}}\n")
}

/// A Placement or a PlacementRule, and its binding to the policy `ztp/config`.
pub fn placed(kind: &str, spec: &str) -> String {
    let (metadata, version) =
        ("name: where, namespace: ztp", if kind == "Placement" { "cluster/v1beta1" } else { "apps/v1" });
    let binding = format!("placementRef: {{kind: {kind}, name: where}}, subjects: [{{kind: Policy, name: config}}]");
    object(version, kind, metadata, &format!("spec: {spec}"))
        + &object("policy/v1", "PlacementBinding", metadata, &binding)
}

pub fn set_binding(set: &str, namespace: &str) -> String {
    let metadata = format!("name: {set}, namespace: {namespace}");
    object("cluster/v1beta2", "ManagedClusterSetBinding", &metadata, &format!("spec: {{clusterSet: {set}}}"))
}

pub fn cluster_set(name: &str, selector: &str) -> String {
    let spec = format!("spec: {{clusterSelector: {selector}}}");
    object("cluster/v1beta2", "ManagedClusterSet", &format!("name: {name}"), &spec)
}

/// A rollout of `config` to a fleet of three, of which `a` and `b` are in the set `edge` and `b` and `c` are DUs.
fn play(objects: &[&str]) -> Value {
    let in_edge = format!("{SET_LABEL}: edge");
    let fleet = [cluster("a", &in_edge), cluster("b", &format!("{in_edge}, du: x")), cluster("c", "du: x")];
    report([selecting("{}"), fleet.concat(), objects.concat()].concat(), "")
}

const DUS: &str = "predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {du: x}}}}]";

#[test]
fn a_disabled_policy_is_bound_to_no_cluster_whatever_its_status_says() {
    let disabled = POLICY.replace("disabled: false", "disabled: true");
    for status in ["", "status: {status: [{clustername: a, compliant: NonCompliant}]}\n"] {
        let report = play(&[&disabled, status, &placed("Placement", "{}")]);
        assert_eq!(enforced(&report), [""; 0]);
        assert_noted(&report, "bound to no cluster while it is disabled: ztp/config");
    }
}

#[test]
fn the_names_in_a_placement_rule_replace_its_selector() {
    let rule = placed("PlacementRule", "{clusters: [{name: a}], clusterSelector: {matchLabels: {du: x}}}");
    assert_eq!(enforced(&play(&[POLICY, &rule])), ["a"]);
    let made_up = report([&crate::CGU.replace("east", "a"), POLICY, &rule].concat(), "");
    assert_eq!(enforced(&made_up), ["a"]);
}

#[test]
fn a_placement_selects_only_from_the_cluster_sets_that_it_names_and_that_are_bound() {
    let bound = |spec: &str, sets: &[&str]| {
        let bindings: String = sets.iter().map(|set| set_binding(set, "ztp")).collect();
        let radio = cluster_set("radio", "{selectorType: LabelSelector, labelSelector: {matchLabels: {du: x}}}");
        enforced(&play(&[POLICY, &placed("Placement", &format!("{{{spec}}}")), &bindings, &radio])).concat()
    };
    assert_eq!(bound("", &[]), "abc");
    assert_eq!(bound("clusterSets: [edge]", &[]), "ab");
    assert_eq!(bound("", &["global"]), "abc");
    assert_eq!(bound("", &["edge"]), "ab");
    assert_eq!(bound("", &["default"]), "c");
    assert_eq!(bound(DUS, &["edge"]), "b");
    assert_eq!(bound("clusterSets: [radio]", &["edge", "radio"]), "bc");
    assert_eq!(bound("clusterSets: [radio]", &["edge"]), "");
}

#[test]
fn a_binding_reaches_the_policies_of_a_policy_set() {
    let binding = placed("Placement", &format!("{{{DUS}}}")).replace("Policy, name: config", "PolicySet, name: all");
    let set = object("policy/v1beta1", "PolicySet", "name: all, namespace: ztp", "spec: {policies: [config]}");
    assert_eq!(enforced(&play(&[POLICY, &binding, &set])), ["b", "c"]);
    assert_noted(
        &play(&[POLICY, &binding]),
        "PolicySet ztp/all is not given, so what is bound through it was not read",
    );
}

#[test]
fn what_is_not_read_of_a_placement_is_named() {
    let claims = "{matchExpressions: [{key: region, operator: Exists}]}";
    let spec =
        format!("{{numberOfClusters: 1, predicates: [{{requiredClusterSelector: {{claimSelector: {claims}}}}}]}}");
    let report = play(&[POLICY, &placed("Placement", &spec)]);
    assert_noted(&report, "the field numberOfClusters of Placement ztp/where was not read");
    assert_noted(&report, "the field claimSelector of Placement ztp/where was not read");
    let elsewhere = placed("Placement", "{}").replace("Placement, name: where", "Placement, name: other");
    assert_noted(&play(&[POLICY, &elsewhere]), "Placement ztp/other is not given, so what it selects was not read");
}

#[test]
fn a_made_up_cluster_gets_only_one_of_the_policies_of_a_name() {
    let one = [POLICY, &placed("Placement", &format!("{{{DUS}}}"))].concat();
    let report = report([crate::CGU, &one, &one.replace("ztp", "ztp-next")].concat(), "");
    assert_eq!(enforced(&report), ["east", "west"]);
}
