//! The policies that PolicyGenTemplates and PolicyGenerators make.

use serde_json::Value;

use crate::{POLICY, assert_noted, cluster, enforced, folder, report, selecting, simulate_in};

fn template(spec: &str) -> String {
    format!(
        "---\napiVersion: ran.openshift.io/v1\nkind: PolicyGenTemplate\nmetadata: {{name: du, namespace: ztp}}\n\
         spec: {{{spec}}}\n"
    )
}

fn generator(fields: &str) -> String {
    format!("---\n{{apiVersion: policy.open-cluster-management.io/v1, kind: PolicyGenerator, {fields}}}\n")
}

fn fleet() -> String {
    let labels = [("a", "zone: east, du: 'true'"), ("b", "zone: west, du: 'true', held: x"), ("c", "zone: north")];
    labels.map(|(name, labels)| cluster(name, &format!("{labels}, ztp-done: ''"))).concat()
}

/// A rollout of `du-config` to the whole fleet.
fn rollout() -> String {
    selecting("{}").replace("[config]", "[du-config]") + &fleet()
}

fn bound_by(objects: &str) -> String {
    enforced(&report(rollout() + objects, "")).concat()
}

/// The policies that day 0 enforces, in its order.
fn day_0(report: &Value) -> Vec<&str> {
    let steps = report["timeline"].as_array().expect("a timeline").iter().filter(|step| step["event"] == "enforced");
    let words = steps.flat_map(|step| step["text"].as_str().expect("a text").split([' ', '/']));
    words.filter(|word| word.starts_with("du-")).collect()
}

const CONFIG: &str = "sourceFiles: [{fileName: A.yaml, policyName: config}]";

#[test]
fn a_template_binds_its_policies_by_its_rules() {
    for (rules, bound) in [
        ("mcp: master", "abc"),
        ("bindingRules: {du: true}", "ab"),
        ("bindingRules: {zone: 'east,north'}", "ac"),
        ("bindingRules: {held: ''}", "b"),
        ("bindingRules: {held: null}", "b"),
        ("bindingRules: {du: 'true'}, bindingExcludedRules: {held: ''}", "a"),
        ("bindingExcludedRules: {zone: 'east,west'}", "c"),
    ] {
        assert_eq!(bound_by(&template(&format!("{rules}, {CONFIG}"))), bound, "{rules}");
    }
}

#[test]
fn a_template_makes_no_policy_of_files_that_it_does_not_wrap() {
    for spec in [&format!("wrapInPolicy: false, {CONFIG}"), "sourceFiles: [{fileName: A.yaml}]"] {
        assert_noted(&report(rollout() + &template(spec), ""), "made up 1 policy, bound to every cluster: du-config");
    }
}

#[test]
fn a_templates_policy_has_the_wave_of_its_entry_or_else_of_its_source_cr() {
    let in_wave = |wave| format!("metadata: {{annotations: {{ran.openshift.io/ztp-deploy-wave: {wave}}}}}");
    let files = format!(
        "sourceFiles: [{{fileName: A.yaml, policyName: last, {}}}, {{fileName: A.yaml, policyName: first}}, \
         {{fileName: InImage.yaml, policyName: unknown}}]",
        in_wave("100")
    );
    let files = folder(&[
        ("groups/du.yaml", template(&files) + &cluster("new", "")),
        ("source-crs/A.yaml", format!("kind: Namespace\n{}", in_wave("'2'"))),
    ]);
    let report = simulate_in(files.path(), "groups -o json", "").json();
    assert_eq!(day_0(&report), ["du-first", "du-last"]);
    assert_noted(&report, "no part of day 0, since its wave is not in the template or in source-crs: ztp/du-unknown");
}

#[test]
fn a_policy_that_is_given_stands_in_for_the_one_that_a_generator_makes() {
    let given =
        POLICY.replace("config", "du-config") + "status: {status: [{clustername: c, compliant: NonCompliant}]}\n";
    assert_eq!(bound_by(&(given + &template(&format!("bindingRules: {{du: 'true'}}, {CONFIG}")))), "c");
}

#[test]
fn a_generator_binds_a_policy_by_its_own_placement_or_the_default_or_its_sets() {
    let east = "placement: {labelSelector: {zone: east}}";
    let west = "placement: {labelSelector: {matchExpressions: [{key: zone, operator: In, values: [west]}]}}";
    let in_set = format!("policySets: [{{name: all, policies: [du-config], {west}}}]");
    for (defaults, own, more, bound) in [
        ("a: b", "a: b", "", "abc"),
        (east, "a: b", "", "a"),
        (east, west, "", "b"),
        (east, "placement: {clusterSelectors: {du: ''}}", "", "ab"),
        (east, "disabled: true", "", ""),
        (east, "a: b", &in_set, "b"),
        (east, "generatePlacementWhenInSet: true", &in_set, "ab"),
        (east, "policySets: [all]", &format!("policySetDefaults: {{{west}}}"), "b"),
    ] {
        let fields =
            format!("policyDefaults: {{namespace: ztp, {defaults}}}, policies: [{{name: du-config, {own}}}], {more}");
        assert_eq!(bound_by(&generator(&fields)), bound, "{fields}");
    }
}

#[test]
fn a_generator_takes_a_placement_by_its_name_or_from_its_file() {
    let placement = "---\n{apiVersion: cluster.open-cluster-management.io/v1beta1, kind: Placement, \
                     metadata: {name: held, namespace: ztp}, \
                     spec: {predicates: [{requiredClusterSelector: {labelSelector: {matchLabels: {held: x}}}}]}}\n";
    let using = |field: &str| {
        generator(&format!(
            "policyDefaults: {{namespace: ztp, placement: {{{field}}}}}, policies: [{{name: du-config}}]"
        ))
    };
    assert_eq!(bound_by(&(using("placementName: held") + placement)), "b");
    let files =
        folder(&[("ztp/in.yaml", rollout() + &using("placementPath: p.yaml")), ("ztp/p.yaml", placement.into())]);
    assert_eq!(enforced(&simulate_in(files.path(), "ztp/in.yaml -o json", "").json()), ["b"]);
}

#[test]
fn a_generators_policies_have_their_waves_and_their_order() {
    let in_wave = |wave| format!("policyAnnotations: {{ran.openshift.io/ztp-deploy-wave: '{wave}'}}");
    let (default, own) = (in_wave(10), in_wave(2));
    let policies = format!("policies: [{{name: du-last}}, {{name: du-first, {own}}}]");
    let waved = generator(&format!("policyDefaults: {{namespace: ztp, {default}}}, {policies}"));
    assert_eq!(day_0(&report(waved + &cluster("new", ""), "")), ["du-first", "du-last"]);

    for fields in [
        "policyDefaults: {namespace: ztp, orderPolicies: true}, policies: [{name: p}, {name: q}]",
        "policyDefaults: {namespace: ztp}, policies: [{name: p}, {name: q, extraDependencies: [{name: p}]}]",
    ] {
        let played = |listed| report(rollout().replace("[du-config]", listed) + &generator(fields), "");
        assert_eq!(played("[p, q]")["succeeded"], true);
        assert!(played("[q, p]")["rollouts"][0]["message"].as_str().unwrap().contains("depend"));
    }
}
