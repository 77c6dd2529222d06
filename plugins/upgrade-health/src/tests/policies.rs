use super::*;
use crate::policy::{Policy, Wish};

fn policy(spec: Value, status: Value) -> Policy {
    let templates = json!([{ "objectDefinition": { "kind": "ConfigurationPolicy", "spec": spec } }]);
    from_value(json!({ "spec": { "policy-templates": templates }, "status": status })).expect("a policy")
}

fn asking(compliance: &str, update: Value) -> Value {
    let object = json!({ "kind": "ClusterVersion", "spec": { "desiredUpdate": update } });
    json!({ "object-templates": [{ "complianceType": compliance, "objectDefinition": object }] })
}

fn wish(spec: Value) -> Wish {
    policy(spec, json!({})).wish
}

fn raw(version: &str) -> Value {
    let text = format!(
        "- objectDefinition:\n    kind: ClusterVersion\n    spec:\n      desiredUpdate:\n        version: {version}\n"
    );
    json!({ "object-templates-raw": text })
}

#[test]
fn the_version_is_found_in_a_list_and_in_raw_text() {
    assert_eq!(wish(asking("musthave", json!({ "version": NEW }))), Wish::Release(release(NEW)));
    assert_eq!(wish(raw(NEW)), Wish::Release(release(NEW)));
}

#[test]
fn a_forbidden_or_empty_update_is_no_target() {
    assert_eq!(wish(asking("MustNotHave", json!({ "version": NEW }))), Wish::Nothing);
    assert_eq!(wish(asking("musthave", json!({ "force": false }))), Wish::Nothing);
    assert_eq!(wish(asking("musthave", Value::Null)), Wish::Nothing);
}

#[test]
fn a_template_is_never_taken_for_a_version() {
    let template = "{{hub .ManagedClusterLabels.target hub}}";
    for spec in [asking("musthave", json!({ "version": template })), raw(template), raw(&format!("'{template}'"))] {
        assert_eq!(wish(spec), Wish::Templated);
    }
}

#[test]
fn a_root_asks_nothing_of_a_site_that_it_is_not_bound_to() {
    let root = policy(raw(NEW), json!({ "status": [{ "clustername": "a" }] }));
    assert_eq!([root.wish_for("a"), root.wish_for("b")], [Wish::Release(release(NEW)), Wish::Nothing]);
}
