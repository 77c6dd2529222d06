use serde_json::{Value, json};

use super::*;

/// What is missing from our CGU CRD once the properties at `pointer` in its status schema have been edited.
fn missing_after(pointer: &str, edit: impl FnOnce(&mut Value)) -> Vec<String> {
    let ours = tranche_api::crds().remove(0);
    let mut theirs = json!(ours);
    let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status";
    edit(theirs.pointer_mut(&format!("{status}{pointer}")).unwrap());
    missing_fields(&ours, &serde_json::from_value(theirs).unwrap())
}

fn without(field: &str) -> impl FnOnce(&mut Value) {
    move |schema| drop(schema["properties"].as_object_mut().unwrap().remove(field).unwrap())
}

#[test]
fn a_field_is_missed_inside_lists_and_maps() {
    assert_eq!(missing_after("/properties/clusters/items", without("reason")), [".status.clusters[*].reason"]);
    let progress = "/properties/status/properties/currentBatchRemediationProgress/additionalProperties";
    assert_eq!(missing_after(progress, without("state")), [".status.status.currentBatchRemediationProgress[*].state"]);
}

#[test]
fn a_wider_schema_misses_nothing() {
    assert_eq!(missing_after("", |status| status["properties"]["later"] = json!({ "type": "string" })), [""; 0]);
    let open = json!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true });
    assert_eq!(missing_after("", |status| *status = open), [""; 0]);
}

/// A CRD whose spec has this schema.
fn crd(spec: &Value) -> Value {
    let schema = json!({ "openAPIV3Schema": { "type": "object", "properties": { "spec": spec } } });
    let version =
        json!({ "name": "v1", "served": true, "storage": true, "schema": schema, "subresources": { "status": {} } });
    let names = json!({ "kind": "Thing", "plural": "things", "shortNames": ["th"] });
    json!({ "spec": { "group": "example.com", "names": names, "scope": "Namespaced", "versions": [version] } })
}

fn between(base: Value, other: Value) -> Vec<String> {
    shortfalls(&serde_json::from_value(base).unwrap(), &serde_json::from_value(other).unwrap())
}

#[test]
fn each_stricter_schema_is_found_and_its_looser_twin_is_not() {
    let rule = |rule| json!({ "x-kubernetes-validations": [{ "rule": rule }] });
    let open = json!({ "x-kubernetes-preserve-unknown-fields": true });
    for (loose, strict, words) in [
        (json!({ "type": "number" }), json!({ "type": "integer" }), " takes only the type integer"),
        (json!({ "x-kubernetes-int-or-string": true }), json!({ "type": "string" }), " takes only the type string"),
        (json!({}), json!({ "required": ["a"] }), " requires a"),
        (json!({}), json!({ "enum": ["a"] }), r#" takes only ["a"]"#),
        (json!({ "enum": ["a", "b"] }), json!({ "enum": ["a"] }), r#" refuses "b""#),
        (json!({ "nullable": true }), json!({}), " drops null"),
        (json!({}), json!({ "pattern": "^a" }), r#" adds pattern "^a""#),
        (json!({ "format": "int64" }), json!({ "format": "int32" }), r#" adds format "int32""#),
        (json!({ "minimum": -1 }), json!({ "minimum": 0 }), " has a tighter minimum"),
        (json!({ "maximum": 5 }), json!({ "maximum": 5, "exclusiveMaximum": true }), " has a tighter maximum"),
        (json!({ "minLength": 0 }), json!({ "minLength": 1 }), " has a tighter minLength"),
        (json!({ "maxItems": 7 }), json!({ "maxItems": 6 }), " has a tighter maxItems"),
        (json!({}), json!({ "x-kubernetes-list-type": "set" }), r#" adds x-kubernetes-list-type "set""#),
        (json!({}), rule("self > 0"), " adds the rule self > 0"),
        (json!({ "items": {} }), json!({ "items": { "maxLength": 1 } }), "[*] has a tighter maxLength"),
        (json!({ "properties": { "a": {} } }), json!({}), ".a is dropped"),
        (open, json!({}), ".* is dropped"),
    ] {
        assert_eq!(between(crd(&loose), crd(&strict)), [format!(".spec{words}")]);
        assert_eq!(between(crd(&strict), crd(&loose)), [""; 0], "{words}");
    }
    assert_eq!(between(crd(&rule("a=='b c'")), crd(&rule("a == 'b c'"))), [""; 0]);
    assert_eq!(between(crd(&rule("a == 'b c'")), crd(&rule("a == 'bc'"))).len(), 1);
}

#[test]
fn a_default_must_be_the_same_and_a_new_field_must_not_narrow_an_open_object() {
    let found = between(crd(&json!({ "default": 240 })), crd(&json!({})));
    assert_eq!(found, [".spec has the default null instead of 240"]);
    let open = json!({ "x-kubernetes-preserve-unknown-fields": true });
    let typed = json!({ "x-kubernetes-preserve-unknown-fields": true, "properties": { "a": { "type": "string" } } });
    assert!(between(crd(&open), crd(&typed)).contains(&".spec.a takes only the type string".into()));
}

#[test]
fn names_versions_and_subresources_must_be_kept() {
    for (pointer, value, words) in [
        ("/spec/names/shortNames", json!([]), "the short name th is missing"),
        ("/spec/names/kind", json!("THING"), "the kind Thing is missing"),
        ("/spec/scope", json!("Cluster"), "the scope Namespaced is missing"),
        ("/spec/versions/0/served", json!(false), "all of v1 is dropped"),
        ("/spec/versions/0/subresources", json!({}), "v1 has other subresources"),
    ] {
        let mut other = crd(&json!({}));
        *other.pointer_mut(pointer).unwrap() = value;
        assert_eq!(between(crd(&json!({})), other).first().map(String::as_str), Some(words));
    }
}
