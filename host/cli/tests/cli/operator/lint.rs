use serde_json::Value;

use super::*;
use crate::{CGU, ROOT, selecting};

/// The reason of each finding.
fn reasons(manifests: &str, flags: &str) -> Vec<String> {
    let run = tranche(&format!("lint in.yaml -o json {flags}"), manifests);
    let lint: Value = run.stdout.parse().expect(&run.stderr);
    lint["findings"]
        .as_array()
        .expect("a list")
        .iter()
        .map(|it| it["reason"].as_str().expect("a reason").into())
        .collect()
}

const NONE: [&str; 0] = [];
const POLICY: &str = "---
apiVersion: policy.open-cluster-management.io/v1
kind: Policy
metadata: {name: config, namespace: policies, annotations: {ran.openshift.io/soak-seconds: '1500'}}
spec: {remediationAction: inform, disabled: false, policy-templates: []}
";

#[test]
fn what_the_core_and_the_plugins_refuse_is_an_error_at_its_line() {
    let named = |name: &str, more: &str| format!("---\n{}{more}\n", CGU.replace("name: up", &format!("name: {name}")));
    let manifests = [
        named("action", "  batchTimeoutAction: Stop"),
        named("label", "  actions: {beforeEnable: {addClusterLabels: {'a b': c}}}"),
        named("cycle", "  blockingCRs: [{name: cycle}]"),
        named("slip", "  enabled: false").replace("timeout: 60", "timeout: 15"),
    ];
    let run = tranche("lint in.yaml", &manifests.concat());
    assert_eq!(run.code, Some(1));
    insta::assert_snapshot!(run.stdout);
}

#[test]
fn nothing_is_said_of_what_was_simply_not_given() {
    let cluster = "---\n{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: a}}";
    let more = "  blockingCRs: [{name: first}]\n  plugins: [{name: tickets}]\n";
    let manifests = format!("{}{more}{cluster}", selecting("{matchLabels: {zone: east}}"));
    insta::assert_snapshot!(tranche("lint in.yaml --strict", &manifests).output());
}

#[test]
fn a_pre_caching_config_that_was_not_given_is_no_fault() {
    assert_eq!(reasons(&format!("{CGU}  preCaching: true\n  preCachingConfigRef: {{name: images}}"), ""), NONE);
}

#[test]
fn a_timeout_must_cover_every_batch_with_its_soaks() {
    assert_eq!(reasons(CGU, "--takes 30m"), NONE);
    assert_eq!(reasons(CGU, "--takes 31m"), ["TimeoutTooShort"]);
    assert_eq!(reasons(&format!("{CGU}{POLICY}"), ""), ["TimeoutTooShort"]);
    assert_eq!(reasons(&selecting("{matchLabels: {a: b}}"), "--clusters 7"), ["TimeoutTooShort"]);
    let codes = ["", "--strict"].map(|flag| tranche(&format!("lint in.yaml --takes 1h {flag}"), CGU).code);
    assert_eq!(codes, [Some(0), Some(1)]);
}

#[test]
fn a_set_binding_must_be_in_the_policies_namespace() {
    let bound_in = |namespace| {
        let kind = "apiVersion: cluster.open-cluster-management.io/v1beta2, kind: ManagedClusterSetBinding";
        reasons(
            &format!("{CGU}{POLICY}---\n{{{kind}, metadata: {{name: default, namespace: {namespace}}}}}"),
            "--takes 1m",
        )
    };
    assert_eq!(bound_in("policies"), NONE);
    assert_eq!(bound_in("default"), ["NoManagedClusterSetBinding"]);
}

#[test]
fn two_rollouts_may_share_a_site_only_if_one_waits_for_the_other() {
    let second = CGU.replace("name: up", "name: second").replace("east", "north");
    let between = CGU.replace("name: up", "name: between").replace("east, west", "south");
    assert_eq!(reasons(&format!("{CGU}---\n{second}"), ""), ["SharedSites"]);
    let chain =
        format!("{CGU}---\n{between}  blockingCRs: [{{name: up}}]\n---\n{second}  blockingCRs: [{{name: between}}]");
    assert_eq!(reasons(&chain, ""), NONE);
}

#[test]
fn what_makes_rollouts_of_its_own_is_no_fault() {
    let cluster =
        "---\n{apiVersion: cluster.open-cluster-management.io/v1, kind: ManagedCluster, metadata: {name: east}}";
    let with_wave = POLICY.replace("soak-seconds: '1500'", "ztp-deploy-wave: '1'");
    assert_eq!(reasons(&format!("{CGU}{with_wave}{cluster}"), ""), NONE);
    let run = tranche(&format!("lint {ROOT}/examples/image-based-upgrade"), "");
    assert!(run.output().contains("are not checked: simulate plays them"));
}

#[test]
fn an_example_is_clean() {
    let run = tranche(&format!("lint --strict {ROOT}/examples/canary-then-batches"), "");
    assert!(run.output().ends_with("1 rollout: 0 errors, 0 warnings\n"));
}

#[test]
fn an_approval_that_gitops_adds_is_no_fault() {
    let example =
        std::fs::read_to_string(format!("{ROOT}/examples/approve-then-spread/rollout.yaml")).expect("the example");
    let approved =
        "kind: ClusterGroupUpgrade\nmetadata:\n  annotations: {approval.tranche.dev/canaries: a 2026-01-01T00:00:00Z}";
    let manifests = example.replace("kind: ClusterGroupUpgrade\nmetadata:", approved);
    assert_ne!(manifests, example);
    assert_eq!(reasons(&manifests, ""), reasons(&example, ""));
}
