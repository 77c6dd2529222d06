//! Manifests as users keep them, and what is made up beside them.

use serde_json::{Value, json};

use crate::{CGU, POLICY, assert_noted, cluster, folder, report, results, selecting, simulate, simulate_in};

const IN_TURN: [&str; 2] = ["east complete 0-60", "west complete 60-120"];

#[test]
fn a_rollout_alone_is_enough_and_what_is_made_up_is_said() {
    let report = report(CGU, "");
    assert_eq!(results(&report), IN_TURN);
    assert_eq!(report["rollouts"][0]["namespace"], "default");
    assert_noted(&report, "made up 2 clusters that the input names: east, west");
    assert_noted(&report, "made up 1 policy, bound to every cluster: config");
}

#[test]
fn every_way_to_save_a_rollout_reads_the_same() {
    let object: Value = serde_saphyr::from_str(CGU).unwrap();
    let bare = json!({ "metadata": object["metadata"], "spec": object["spec"] });
    let comments = "  # - done-last-night\n".repeat(1000);
    let listed = format!("\n{comments}  -\n{comments}    east\n{comments}  - west");
    let forms: [Vec<u8>; 14] = [
        format!("\u{feff}{}", CGU.replace('\n', "\r\n")).into(),
        format!("\u{feff}{CGU}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("---\n# nothing\n---\n{CGU}---\n{CGU}---\n").into(),
        format!("{CGU}  actions:\n  blockingCRs: null\nstatus:\n").into(),
        CGU.replace(
            "name: up",
            "name: up\n  uid: u\n  resourceVersion: '9'\n  deletionTimestamp: 2024-01-01T00:00:00Z",
        )
        .into(),
        CGU.replace("spec:\n", &format!("spec:\n{comments}")).replace(" [east, west]", &listed).into(),
        CGU.replace("60", "074").replace("Concurrency: 1", "Concurrency: 1.0").into(),
        [b"# caf\xe9\n", CGU.as_bytes()].concat(),
        format!("\u{feff}{CGU}---\n\u{feff}{CGU}").into(),
        format!("{object:#}\n{object:#}\n").into(),
        format!("{object}{object} {object}").into(),
        format!("{object:#}").replace("  ", "\t").into(),
        json!({ "apiVersion": "v1", "kind": "List", "items": [object] }).to_string().into(),
        json!({ "apiVersion": object["apiVersion"], "kind": "ClusterGroupUpgradeList", "items": [bare] })
            .to_string()
            .into(),
    ];
    let clean = report(CGU, "");
    for form in forms {
        assert_eq!(report(&form, ""), clean, "{}", String::from_utf8_lossy(&form));
    }
    assert_eq!(simulate_in(".".as_ref(), "- -o json", CGU).json(), clean);
}

#[test]
fn a_folder_is_searched_for_manifests_and_other_kinds_are_counted() {
    let files = folder(&[
        ("a/b/cgu.YML", CGU),
        ("map.json", r#"{"apiVersion": "v1", "kind": "ConfigMap"}"#),
        ("other.yaml", "apiVersion: kyverno.io/v1\nkind: Policy\n---\nname: no-kind"),
        ("README.md", "a: ["),
        (".git/x.yaml", "a: ["),
    ]);
    let report = simulate_in(files.path(), ". -o json", "").json();
    assert_eq!(results(&report), IN_TURN);
    assert_noted(&report, "ignored 2 objects that no rollout reads: 1 ConfigMap, 1 Policy");
    let skipped = "./other.yaml:4: skipped: it has no kind";
    assert_eq!(report["warnings"], json!([skipped]));
}

#[test]
fn the_last_of_two_values_of_a_key_counts_with_a_warning() {
    let report = report(format!("{CGU}  clusters: [north]"), "");
    assert_eq!(results(&report), ["north complete 0-60"]);
    assert_eq!(report["warnings"], json!(["in.yaml:11: clusters is written twice, and the last counts"]));
    assert!(simulate(format!("{CGU}  clusters: [7]"), "").refusal().starts_with("error: in.yaml:11: spec.clusters[0]"));
}

#[test]
fn a_fault_in_a_row_of_json_objects_is_at_its_own_line() {
    let rollout: Value = serde_saphyr::from_str(&CGU.replace("west", "7")).unwrap();
    let run = simulate(format!("{{\n\"kind\": \"A\"\n}}\n\n{rollout}\n"), "");
    assert!(run.refusal().starts_with("error: in.yaml:5: spec.clusters[1]"), "{}", run.stderr);
}

const HELM: &str = "{{- if .Values.on }}\nkind: ConfigMap\nmetadata:\n  name: {{ .Values.name }}\n{{- end }}\n";

#[test]
fn a_file_of_a_folder_that_is_no_manifest_is_named_and_passed_over() {
    let files = folder(&[
        ("broken.yaml", "a: b\nc: d: e"),
        ("cgu.yaml", CGU),
        ("helm.yaml", &format!("# Not kind: ClusterGroupUpgrade\n{HELM}")),
        ("jinja.yml", "{% for site in sites %}\n- {{ site }}\n{% endfor %}"),
        ("kinds.yaml", "- {kind: Policy, plural: policies}"),
        ("play.yml", "- hosts: all\n- hosts: hub"),
        ("site.yaml", &cluster("'{{ site }}'", "")),
        ("values.yaml", "name: x"),
    ]);
    std::os::unix::fs::symlink("../nowhere", files.path().join("source-crs")).unwrap();
    std::os::unix::fs::symlink(".", files.path().join("again")).unwrap();
    let report = simulate_in(files.path(), ". -o json", "").json();
    assert_eq!(results(&report), IN_TURN);
    for place in ["helm.yaml:2", "jinja.yml:1", "site.yaml:2"] {
        assert_noted(&report, &format!("./{place}: passed over, since it seems to be a template"));
    }
    assert_noted(&report, "passed over 3 files with no manifest: ./kinds.yaml, ./play.yml, ./values.yaml");
    let [warning] = &report["warnings"].as_array().unwrap()[..] else { panic!("{}", report["warnings"]) };
    assert!(warning.as_str().unwrap().starts_with("./broken.yaml:2: passed over, since it cannot be read as YAML"));
}

#[test]
fn a_sample_in_a_folder_that_no_hub_would_take_is_passed_over_with_a_warning() {
    let files = folder(&[("cgu.yaml", CGU), ("sample.yaml", &POLICY.replace("ztp", "ztp-4-Y"))]);
    let warning = "./sample.yaml:2: a Policy is passed over, since \"ztp-4-Y\" is not a legal name or namespace";
    assert_eq!(simulate_in(files.path(), ". -o json", "").json()["warnings"], json!([warning]));
}

#[test]
fn a_pre_caching_config_needs_no_spec() {
    let config = "---\napiVersion: ran.openshift.io/v1alpha1\nkind: PreCachingConfig\nmetadata: {name: a}\nspec:\n";
    assert_eq!(results(&report([CGU, config].concat(), "")), IN_TURN);
}

#[test]
fn a_file_is_not_passed_over_if_it_is_named_or_past_a_limit_or_seems_to_hold_a_rollout() {
    let refusal = |text: &str, paths: &str| {
        let files = folder(&[("cgu.yaml", CGU), ("other.yaml", text)]);
        assert!(simulate_in(files.path(), paths, "").refusal().contains("other.yaml:"), "{text}");
    };
    refusal(HELM, "cgu.yaml other.yaml");
    refusal(&"- ".repeat(100), ".");
    for line in
        ["kind: ClusterGroupUpgrade", "\"kind\": \"ImageBasedGroupUpgrade\"", "apiVersion: tranche.dev/v1alpha1"]
    {
        refusal(&HELM.replace("kind: ConfigMap", line), ".");
    }
    refusal(&CGU.replace("name: up", "name: '{{ name }}'"), ".");
}

#[test]
fn a_name_that_is_close_to_one_that_is_given_is_made_up_with_a_warning() {
    let rollout = CGU.replace("[config]", "[confgi]").replace("east, west", "site-1, site-2");
    let report = report([&rollout, POLICY, &cluster("site-1", "")].concat(), "");
    let warning = "in.yaml:6: spec.managedPolicies[0]: no Policy is named \"confgi\": did you mean config?";
    assert_eq!(report["warnings"], json!([warning]));
}

#[test]
fn a_disabled_rollout_with_an_old_status_is_played_from_its_start() {
    let report = report(format!("{CGU}  enable: false\nstatus:\n  conditions: [{{type: Ready}}]\n  status: 7"), "");
    assert_eq!(results(&report), IN_TURN);
    assert_noted(&report, "playing from the start, whatever its status says: default/up");
    assert_noted(&report, "enabled at 0:00, though its manifest says enable: false: default/up");
}

#[test]
fn dropped_and_unknown_fields_and_replaced_objects_get_warnings() {
    let extra = "  deleteObjectsOnCompletion: false\n  actions:\n    afterCompletion:\n      addClusterLabel: {a: b}\n";
    let report = report(format!("{}---\n{CGU}{extra}", CGU.replace("west", "north")), "");
    assert_eq!(results(&report), IN_TURN);
    let warnings = [
        "in.yaml:25: spec.actions.afterCompletion.addClusterLabel: unknown field, ignored: did you mean addClusterLabels?",
        "in.yaml:22: spec.deleteObjectsOnCompletion: TALM has dropped this field, so it does nothing: \
         use spec.actions.afterCompletion.deleteObjects",
        "in.yaml:12: ClusterGroupUpgrade default/up replaces the different one at in.yaml:1",
    ];
    assert_eq!(report["warnings"], json!(warnings));
}

#[test]
fn every_wrong_type_is_refused_with_its_line_field_value_and_remedy() {
    let item =
        CGU.replace("60", "5m").replace("west", "7").replace("    maxConcurrency: 1\n", "").replace('\n', "\n  ");
    assert_eq!(
        simulate(format!("---\n---\nkind: List\nitems:\n- {item}"), "").refusal(),
        "error: in.yaml:13: spec.clusters[1]: 7 is not text: put it in quotes\n\
         error: in.yaml:12: spec.remediationStrategy.timeout: \"5m\" is not a whole number: write digits only, without \
         quotes. Minutes from the first batch's start to the end of the rollout.\n\
         error: in.yaml:11: spec.remediationStrategy.maxConcurrency: missing: add it. The most clusters at once. 0 \
         means all of them."
    );
}

#[test]
fn what_cannot_be_read_is_refused_with_the_cause() {
    let laughs: String = (0..9).map(|n| format!("a{}: &a{0} [{}]\n", n + 1, format!("*a{n},").repeat(9))).collect();
    let cases: [(Vec<u8>, &str); 8] = [
        (CGU.replace("kind: ", "kind:\u{a0}").into(), "line 2 has a no-break space"),
        (
            CGU.replace("name: up", "name: up\n  annotations: {a b: c}").into(),
            "error: in.yaml:1: the API server would refuse",
        ),
        ("kind: PreCachingConfig".into(), "error: in.yaml:1: apiVersion: missing"),
        ("kind: ConfigMap".into(), "error: nothing to simulate: the input has no ClusterGroupUpgrade"),
        (CGU.replace("v1alpha1", "v1").into(), "error: in.yaml:1: apiVersion: \"ran.openshift.io/v1\" is not served"),
        (format!("{CGU}  a: b: c").into(), "error: in.yaml:11: cannot be read as YAML or JSON"),
        (("[".repeat(65) + &"]".repeat(65)).into(), "error: in.yaml:1: nested deeper than the limit of 64 levels"),
        (format!("a0: &a0 x\n{laughs}").into(), "more values in one object than the limit"),
    ];
    for (input, expected) in cases {
        let run = simulate(input, "");
        assert!(run.refusal().contains(expected), "{}", run.stderr);
    }
    assert_eq!(simulate(CGU, "gone.yaml").refusal(), "error: gone.yaml: No such file or directory (os error 2)");
}

#[test]
fn a_made_up_fleet_satisfies_every_selector() {
    let selectors = "{matchLabels: {du: ''}}, {matchExpressions: [{key: zone, operator: In, values: [a, b]}, \
                     {key: zone, operator: NotIn, values: [a]}, {key: sno, operator: Exists}]}";
    let expected = ["site-1 complete 0-60", "site-2 complete 60-120", "site-3 complete 120-180"];
    assert_eq!(results(&report(selecting(selectors), "--clusters 3")), expected);
    let by_name = selecting("{matchExpressions: [{key: name, operator: In, values: [east, west]}]}");
    assert_eq!(results(&report(by_name, "")), IN_TURN);
}

#[test]
fn given_clusters_are_the_fleet_and_a_policys_status_is_their_compliance() {
    let status =
        "status: {status: [{clustername: a, compliant: Compliant}, {clustername: b, compliant: NonCompliant}]}\n";
    let fleet = [cluster("a", "du: x"), cluster("b", "du: x"), cluster("c", "du: z")].concat();
    let report = report([&selecting("{matchLabels: {du: x}}"), POLICY, status, &fleet].concat(), "");
    assert_eq!(results(&report), ["b complete 0-60", "a nothing-to-do -0"]);
}

#[test]
fn only_a_site_that_was_compliant_from_the_start_has_nothing_to_do() {
    let entry = |name, verdict| format!("{{clustername: {name}, compliant: {verdict}}}");
    let listed = [entry("early", "NonCompliant"), entry("late", "NonCompliant"), entry("ready", "Compliant")];
    let status = format!("status: {{status: [{}]}}\n", listed.join(", "));
    let fleet = ["early", "late", "ready", "unbound"].map(|name| cluster(name, "du: x")).concat();
    let retry = "---\n{apiVersion: tranche.dev/v1alpha1, kind: Scenario, sites: [{clusters: [late], offline: 0s-70m}], \
                 edits: [{at: 80m, patch: {kind: ClusterGroupUpgrade, name: up, merge: {spec: {retry: 1}}}}]}";
    let report = report([&selecting("{matchLabels: {du: x}}"), POLICY, &status, &fleet, retry].concat(), "");
    let expected = ["late complete 60-4860", "ready nothing-to-do -0", "early complete 0-60", "unbound not-started -"];
    assert_eq!(results(&report), expected);
}

#[test]
fn a_placement_binds_a_policy_that_has_no_status() {
    let placement = "---
apiVersion: apps.open-cluster-management.io/v1
kind: PlacementRule
metadata: {name: du, namespace: ztp}
spec: {clusterSelector: {matchLabels: {du: x}}}
---
apiVersion: policy.open-cluster-management.io/v1
kind: PlacementBinding
metadata: {name: du, namespace: ztp}
placementRef: {kind: PlacementRule, name: du}
subjects: [{kind: Policy, name: config}]
";
    let report = report([CGU, POLICY, placement, &cluster("east", ""), &cluster("west", "du: x")].concat(), "");
    assert_eq!(results(&report), ["west complete 0-60", "east not-started -"]);
    assert_eq!(report["rollouts"][0]["reason"], "ClustersNotBound");
}

#[test]
fn a_plugins_file_is_found_beside_its_manifest() {
    let plugin = "apiVersion: tranche.dev/v1alpha1\nkind: Plugin\nmetadata: {name: mine}\n\
                  spec: {source: {file: mine.wasm}, grants: {conditions: true}}\n";
    let files = folder(&[("cgu.yaml", format!("{CGU}  plugins: [{{name: mine}}]")), ("p/plugin.yaml", plugin.into())]);
    let component = format!("{}/host/sandbox/components/progress.wasm", crate::ROOT);
    std::fs::copy(component, files.path().join("p/mine.wasm")).unwrap();
    let report = simulate_in(files.path(), ". -o json", "").json();
    assert_eq!(results(&report), IN_TURN);
    assert_eq!(report["rollouts"][0]["pluginConditions"][0]["message"], "2 of 2 complete");
}

#[test]
fn a_mistyped_kind_is_refused_with_its_line() {
    let beside = |group, kind| format!("{CGU}---\napiVersion: {group}/v1alpha1\nkind: {kind}\nmetadata: {{name: x}}");
    for (group, kind, remedy) in [
        ("tranche.dev", "scenario", "did you mean Scenario?"),
        ("tranche.dev", "Simulation", "write Campaign, Plugin or Scenario"),
        ("ran.openshift.io", "Scenario", "did you mean Scenario, with apiVersion tranche.dev/v1alpha1?"),
        ("ran.openshift.io", "ClusterGroupUpgrades", "did you mean ClusterGroupUpgrade?"),
    ] {
        let expected = format!("error: in.yaml:13: kind: {group} has no kind {kind:?}: {remedy}");
        assert_eq!(simulate(beside(group, kind), "").refusal(), expected);
    }
    for kind in ["PolicyGenTemplate", "SiteConfig"] {
        assert_eq!(results(&report(beside("ran.openshift.io", kind), "")), IN_TURN);
    }
}

#[test]
fn a_refused_rollout_is_shown_with_the_line_of_its_field_or_else_of_its_manifest() {
    let run = simulate(format!("{CGU}  batchTimeoutAction: Stop"), "");
    assert!(run.stdout.contains("\n  at in.yaml:11\n"), "{}", run.stdout);
    let no_such_plugin = report(format!("# tonight\n{CGU}  plugins: [{{name: absent}}]"), "");
    assert_eq!(no_such_plugin["rollouts"][0]["source"], "in.yaml:2", "{no_such_plugin}");
    assert_eq!(report(CGU, "--never all")["rollouts"][0]["source"], Value::Null);
}

#[test]
fn a_hubs_policy_with_neither_a_status_nor_a_placement_is_bound_to_no_cluster() {
    assert_eq!(results(&report([CGU, POLICY].concat(), "")), IN_TURN);
    let report = report([CGU, &POLICY.replace("namespace: ztp", "namespace: ztp, uid: u")].concat(), "");
    assert_noted(&report, "bound to no cluster, since its hub lists none: ztp/config");
    let timeline = report["timeline"].as_array().unwrap();
    assert!(timeline.iter().all(|entry| entry["event"] != "enforced"), "{report}");
}
