//! Which policies a rollout takes, and how a cluster moves through them.

use crate::support::*;

fn depending_on(dependency: Value) -> Value {
    json!({ "spec": { "dependencies": [merged(json!({ "kind": "Policy", "compliance": "Compliant" }), dependency)] } })
}

fn complying_with(policy: &str) -> impl Fn(&mut Behaviour) {
    move |site| site.compliant = Policies::Named([policy.into()].into())
}

#[test]
fn a_cluster_skips_policies_that_it_complies_with_or_is_not_bound_to() {
    let hub = hub(&["a", "b"], &["p", "q", "r"]).site("a", complying_with("p")).bind("q", only(&["b"]));
    assert_eq!(hub.cgu([]).play().enforced(), ["0:00 a r", "1:00 b p", "2:00 b q", "3:00 b r"]);
}

#[test]
fn a_policy_that_all_comply_with_is_left_out_unless_it_checks_a_status() {
    let hub = hub(&["a"], &["p", "q"]).site("a", complying_with("p")).cgu([]);
    let run = hub.clone().play();
    assert_eq!(run.json(UP)["managedPoliciesCompliantBeforeUpgrade"], json!(["p"]));
    assert_eq!(run.json(UP)["managedPoliciesForUpgrade"], json!([{ "name": "q", "namespace": "policies" }]));

    let run = hub.amend("p", holding(json!({ "kind": "Node", "status": { "phase": "Ready" } }))).play();
    assert_eq!(run.json(UP)["managedPoliciesNs"], json!({ "p": "policies", "q": "policies" }));
}

#[test]
fn a_policy_that_is_enforced_everywhere_is_skipped() {
    let run = hub(&["a"], &["p", "q"]).amend("p", json!({ "spec": { "remediationAction": "Enforce" } })).cgu([]).play();
    assert_eq!(run.enforced(), ["0:00 a q"]);
}

#[test]
fn a_policy_that_another_rollout_is_enforcing_is_not_skipped() {
    let hub = hub(&["a", "b"], &["p"]).takes("a", "10:00").named_cgu("other", [json!({ "clusters": ["a"] })]);
    let enforce =
        Edit::Patch(Kind::Policy, Key::new("a", "policies.p"), json!({ "spec": { "remediationAction": "enforce" } }));
    let run = hub.cgu([json!({ "enable": false })]).at("0:01", enforce).at("2:00", enable(true)).play();
    assert_eq!(run.spans(), ["a 2:00-10:00", "b 10:00-11:00"]);
}

#[test]
fn the_policies_for_upgrade_are_cleared_when_an_edit_leaves_none() {
    let hub = hub(&["a"], &["p", "q"]).site("a", complying_with("p")).cgu([json!({ "enable": false })]);
    let run = hub.at("1:00", edit_spec(UP, json!({ "managedPolicies": ["p"] }))).play();
    assert_eq!(run.json(UP).get("managedPoliciesForUpgrade"), None);
    assert_eq!([run.plan(), run.objects()], [NOTHING; 2]);
}

#[test]
fn a_soak_holds_a_compliant_cluster_and_a_relapse_starts_it_again() {
    let hub = hub(&["a"], &["p", "q"]).amend("p", soak("300")).cgu([]);
    let run = hub.clone().play_until("2:00");
    assert_eq!(
        run.json(UP)["status"]["currentBatchRemediationProgress"],
        json!({ "a": { "state": "InProgress", "policyIndex": 0, "firstCompliantAt": "2026-01-01T00:01:00Z" } })
    );
    assert_eq!(run.play_on().enforced(), ["0:00 a p", "6:00 a q"]);
    assert_eq!(hub.at("3:00", drift("a", "p", false)).play().enforced(), ["0:00 a p", "9:00 a q"]);
}

#[test]
fn a_timed_out_cluster_must_soak_before_it_counts_as_recovered() {
    let hub = hub(&["a", "b"], &["p"]).stuck("a").amend("p", soak("120")).cgu([strategy(1, 20)]);
    assert_eq!(hub.at("14:00", drift("a", "p", true)).play().ending(), format!("16:00 {COMPLETED}"));
}

#[test]
fn a_soak_that_is_no_number_of_seconds_is_reported() {
    for value in ["5m", "-1"] {
        hub(&["a"], &["p"]).amend("p", soak(value)).cgu([]).play().assert_says(&["soak-seconds", value]);
    }
}

#[test]
fn a_dependency_on_a_later_policy_is_refused_with_or_without_its_namespace() {
    for dependency in [json!({ "name": "q", "namespace": "policies" }), json!({ "name": "q" })] {
        hub(&["a"], &["p", "q"]).amend("p", depending_on(dependency)).cgu([]).play().assert_refused(&[
            "Validated False UnresolvableDenpendency: Managed Policy p depends on q, which is to be remediated later",
        ]);
    }
}

#[test]
fn a_dependency_on_an_earlier_policy_is_accepted() {
    let run = hub(&["a"], &["p", "q"]).amend("q", depending_on(json!({ "name": "p" }))).cgu([]).play();
    assert_eq!(run.ending(), format!("2:00 {COMPLETED}"));
}

#[test]
fn a_policy_that_is_deleted_in_mid_rollout_is_named_and_is_no_success() {
    let hub = hub(&["a"], &["first", "second"]).cgu([strategy(1, 10)]);
    let run = hub.at("0:30", Edit::Delete(Kind::Policy, policy_key("second"))).play_until("5:00");
    run.assert_says(&["second"]);
    assert_eq!(run.play_on().ending(), format!("10:00 {TIMED_OUT}"));
}

#[test]
fn only_a_listed_policy_is_refused_for_being_in_two_namespaces() {
    let twin = merged(policy("q"), json!({ "metadata": { "namespace": "elsewhere" } }));
    let hub = hub(&["a"], &["p", "q"]).with(Kind::Policy, twin);
    assert_eq!(hub.clone().cgu([json!({ "managedPolicies": ["p"] })]).play().ending(), format!("1:00 {COMPLETED}"));
    assert_eq!(
        hub.cgu([]).play().state(),
        "Validated False AmbiguousManagedPoliciesNames: Managed policy name should be unique, but was found in \
         multiple namespaces: {\"q\":[\"elsewhere\",\"policies\"]} "
    );
}

/// OCPBUGS-22973 and 60024 among them.
#[test]
fn templates_that_acm_accepts_are_accepted() {
    let raw = "{{hub range $k, $v := (lookup \"v1\" \"ConfigMap\" \"\" \"x\").data hub}}\n\
               - complianceType: musthave\n  objectDefinition: {{hub $v hub}}\n{{hub end hub}}\n";
    let version = |spec| holding(json!({ "kind": "ClusterVersion", "metadata": { "name": "version" }, "spec": spec }));
    for templates in [
        template("ConfigurationPolicy", json!({ "object-templates-raw": raw })),
        template("OperatorPolicy", json!({ "subscription": { "name": "ptp" } })),
        template("CertificatePolicy", json!({ "minimumDuration": "300h" })),
        version(json!({ "channel": "stable-4.18" })),
        version(json!({ "channel": "stable-4.18", "desiredUpdate": { "version": "4.18.1" } })),
    ] {
        assert_eq!(hub(&["a"], &["p"]).amend("p", templates).cgu([]).play().ending(), format!("1:00 {COMPLETED}"));
    }
}

#[test]
fn an_invalid_policy_is_refused_before_a_missing_one_and_the_cause_is_given() {
    let hub = hub(&["a"], &["p"]).amend("p", template("ConfigurationPolicy", json!({})));
    let run = hub.cgu([json!({ "managedPolicies": ["p", "absent"] })]).play();
    assert_eq!(run.state(), "Validated False NotAllManagedPoliciesExist: Invalid managed policies: [p] ");
    run.assert_says(&["neither object-templates nor object-templates-raw"]);
}

/// A patch that gives a policy a hub template, and this annotation on the template that holds it.
fn templated(annotation: &str, value: &str) -> Value {
    let mut patch = holding(json!({ "data": "{{hub .x hub}}" }));
    let annotations = json!({ format!("policy.open-cluster-management.io/{annotation}"): value });
    patch["spec"]["policy-templates"][0]["objectDefinition"]["metadata"]["annotations"] = annotations;
    patch
}

#[test]
fn a_hub_template_that_is_switched_off_is_no_error() {
    let run = hub(&["a"], &["p"]).amend("p", templated("disable-templates", "true")).cgu([]).play();
    assert!(run.world.get(Kind::Policy, &Key::new("a", "policies.p")).unwrap().to_string().contains("{{hub"));
    assert_eq!(run.results(), ["a complete"]);
}

#[test]
fn a_policy_whose_hub_templates_failed_to_render_is_invalid() {
    let unrendered = Edit::Patch(Kind::Policy, Key::new("a", "policies.p"), templated("hub-templates-error", "no .x"));
    let run =
        hub(&["a"], &["p"]).cgu([json!({ "enable": false })]).at("1:00", unrendered).at("2:00", enable(true)).play();
    run.assert_refused(&["Validated False NotAllManagedPoliciesExist: Invalid managed policies: [p] "]);
}
