use serde_json::Value;

use super::*;
use crate::{
    CGU, ROOT,
    bindings::{cluster_set, placed, set_binding},
    cluster, selecting,
};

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
fn a_policy_that_a_placement_binds_needs_a_set_binding_in_its_namespace() {
    let found = |placement: &str, namespace| {
        let manifests = [CGU, crate::POLICY, placement, &set_binding("global", namespace)].concat();
        reasons(&manifests, "").contains(&"NoManagedClusterSetBinding".into())
    };
    assert!(found(&placed("Placement", "{}"), "default"));
    assert!(!found(&placed("Placement", "{}"), "ztp"));
    assert!(!found(&placed("PlacementRule", "{}"), "default"));
}

/// Each finding, with its severity and its place.
fn findings(manifests: &str) -> String {
    let run = tranche("lint in.yaml", manifests);
    assert_eq!(run.code, Some(1), "{}{}", run.stdout, run.stderr);
    run.stdout
}

#[test]
fn a_name_that_matches_none_of_those_given_is_an_error_with_the_nearest() {
    let fleet = [cluster("east", ""), cluster("west", ""), crate::POLICY.into()].concat();
    assert_eq!(reasons(&format!("{CGU}{fleet}"), ""), NONE);
    let by_label = selecting("{matchExpressions: [{key: name, operator: In, values: [east, wets]}]}");
    for (rollout, field, name, nearest, place) in [
        (
            CGU.replace("[config]", "[confgi]"),
            "managedPolicies[0]: no Policy",
            "confgi",
            "config",
            "Policy at in.yaml:6",
        ),
        (
            CGU.replace("[config]", "[config-policy]"),
            "managedPolicies[0]: no Policy",
            "config-policy",
            "config",
            "Policy",
        ),
        (CGU.replace("west", "west-1a"), "clusters[1]: no ManagedCluster", "west-1a", "west", "Cluster at in.yaml:10"),
        (CGU.replace("60", "60\n    canaries: [eats]"), "canaries[0]: no ManagedCluster", "eats", "east", "Cluster"),
        (
            CGU.replace("spec:\n", "spec:\n  clusterSelector: [name=wets]\n"),
            "clusterSelector[0]: no ManagedCluster",
            "wets",
            "west",
            "Cluster",
        ),
        (by_label, "clusterLabelSelectors[0]: no ManagedCluster", "wets", "west", "Cluster"),
    ] {
        let said = findings(&format!("{rollout}{fleet}"));
        assert!(
            said.contains(&format!("{field} is named {name:?}: the nearest is {nearest}\n  Unknown{place}")),
            "{said}"
        );
    }
}

#[test]
fn a_cluster_that_is_yet_to_be_installed_is_no_unknown_name() {
    let sites = "---
{apiVersion: ran.openshift.io/v1, kind: SiteConfig, metadata: {name: a}, spec: {clusters: [{clusterName: east}]}}
---
{apiVersion: siteconfig.open-cluster-management.io/v1alpha1, kind: ClusterInstance, metadata: {name: b}, spec: {clusterName: west}}
";
    assert_eq!(reasons(&[CGU, sites, &cluster("local-cluster", "")].concat(), ""), NONE);
}

#[test]
fn a_name_that_a_template_may_define_is_only_a_warning_unless_it_is_misspelt() {
    let lint = |listed: &str| {
        let rollout = CGU.replace("[config]", listed) + crate::POLICY;
        let files = folder(&[("in.yaml", &*rollout), ("chart.yaml", "kind: Policy\nmetadata:\n  name: {{ .name }}")]);
        binary("lint .").current_dir(files.path()).output().expect("the binary runs")
    };
    let templated = lint("[operators]");
    let said = String::from_utf8_lossy(&templated.stdout);
    assert!(
        templated.status.success() && said.contains("unless it is in what was passed over: ./chart.yaml"),
        "{said}"
    );
    assert!(said.contains("note: ./chart.yaml:3: passed over"), "{said}");
    assert_eq!(lint("[confgi]").status.code(), Some(1));
}

#[test]
fn a_disabled_policy_is_an_error() {
    let said = findings(&format!("{CGU}{}", crate::POLICY.replace("disabled: false", "disabled: true")));
    assert!(said.contains("ztp/config is disabled, so no cluster has it"), "{said}");
}

#[test]
fn a_misspelt_selector_key_is_an_error_in_every_kind() {
    let beside = |object: String| format!("{CGU}{object}");
    let generator = |placement: &str| {
        beside(format!(
            "---\n{{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, \
             policyDefaults: {{namespace: ztp}}, policies: [{{name: config, {placement}}}]}}"
        ))
    };
    let upgrade =
        std::fs::read_to_string(format!("{ROOT}/examples/image-based-upgrade/upgrade.yaml")).expect("the example");
    let predicate = |selector| format!("{{predicates: [{{requiredClusterSelector: {selector}}}]}}");
    let template = "---\n{apiVersion: ran.openshift.io/v1, kind: PolicyGenTemplate, spec: {bindingRule: {a: b}}}";
    for (manifests, meant) in [
        (selecting("{matchLabel: {a: b}}"), "matchLabels"),
        (selecting("{matchExpressions: [{key: a, operator: Exists, value: [b]}]}"), "values"),
        (format!("{CGU}  clusterLabelSelector: []"), "clusterLabelSelectors"),
        (upgrade.replace("matchExpressions", "matchexpressions"), "matchExpressions"),
        (beside(placed("Placement", &predicate("{labelSelector: {matchExpression: []}}"))), "matchExpressions"),
        (beside(placed("Placement", &predicate("{labelSelectors: {}}"))), "labelSelector"),
        (beside(placed("Placement", "{predicate: []}")), "predicates"),
        (beside(placed("PlacementRule", "{clusterSelector: {matchLabel: {a: b}}}")), "matchLabels"),
        (beside(placed("PlacementRule", "{clusterselector: {}}")), "clusterSelector"),
        (beside(cluster_set("edge", "{labelSelector: {matchLabel: {a: b}}}")), "matchLabels"),
        (beside(template.into()), "bindingRules"),
        (generator("placement: {labelSelector: {matchLabel: {a: b}}}"), "matchLabels"),
        (generator("placement: {labelSelectors: {a: b}}"), "labelSelector"),
        (generator("placment: {}"), "placement"),
    ] {
        let words = format!("unknown field, without which other clusters are selected: did you mean {meant}?");
        assert!(findings(&manifests).contains(&format!("{words}\n  InvalidSelector")), "{manifests}");
        assert!(simulate(&manifests, "").refusal().ends_with(&words), "{manifests}");
    }
    assert_eq!(reasons(&selecting("{zone: east}"), ""), ["InvalidSelector"]);
    assert_eq!(
        reasons(&beside(placed("Placement", "{clusterSelector: {}, tolerations: []}")), ""),
        ["InvalidSelector"]
    );
}

#[test]
fn a_misspelt_key_in_the_selector_of_a_policys_template_gets_a_warning() {
    let template = "[{objectDefinition: {metadata: {name: a}, spec: {namespaceSelector: {includes: [a]}, \
                    object-templates: [{objectDefinition: {}, objectSelector: {matchLabel: {a: b}}}]}}}]";
    assert_eq!(reasons(&format!("{CGU}{}", crate::POLICY.replace("[]", template)), ""), ["Manifest"; 2]);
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
    let cluster = cluster("east", "") + &cluster("west", "");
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

#[test]
fn requests_among_the_manifests_change_no_finding() {
    let scenario = "---\n{apiVersion: tranche.dev/v1alpha1, kind: Scenario, edits: [{at: 10s, cancel: up}]}";
    let file = saved(&format!("{ROLLOUT}{scenario}"), "--stop-at 1m");
    assert!(file.contains("kind: RolloutCancel"), "{file}");
    assert_eq!(tranche("lint in.yaml -o json", &file).output(), tranche("lint in.yaml -o json", ROLLOUT).output());
}
