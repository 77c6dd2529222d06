//! Finds misspelt keys in selectors.
//!
//! The API server drops a field that it does not know, and a selector that is left empty matches everything.

use serde_json::{Map, Value, json};
use tranche_api::Kind;

use super::{InputError, Place, schema::Findings};

/// The fields that choose clusters, in any kind.
const FIELDS: [&str; 14] = [
    "bindingExcludedRules",
    "bindingRules",
    "clusterLabelSelectors",
    "clusterSelector",
    "clusterSelectors",
    "clusterSets",
    "clusters",
    "labelSelector",
    "matchExpressions",
    "matchLabels",
    "placement",
    "predicates",
    "requiredClusterSelector",
    "selector",
];

/// The error for an unknown field, if it is in a selector, is one that is out of place, or was `meant` to be one.
pub(super) fn misspelt(field: &Place, meant: Option<&str>) -> Option<InputError> {
    let path = field.field();
    let remedy = meant.map(|meant| format!(": did you mean {meant}?")).unwrap_or_default();
    let is_selector = path.split(['.', '[']).chain(meant).any(|key| FIELDS.contains(&key));
    is_selector.then(|| field.error(format!("unknown field, without which other clusters are selected{remedy}")))
}

/// The errors among the fields of `value` that `schema` lacks.
pub(super) fn check(value: &Value, schema: &Value, place: &Place) -> Vec<InputError> {
    unknown(value, schema, place).filter_map(|(field, meant)| misspelt(&field, meant.as_deref())).collect()
}

/// The same for the spec of one of OCM's kinds.
pub(super) fn check_spec(kind: Kind, spec: &Value, place: &Place) -> Vec<InputError> {
    let selector = label_selector();
    let schema = match kind {
        Kind::Placement => {
            let required = object(&["claimSelector", "celSelector"], [("labelSelector", selector)]);
            let predicate = object(&[], [("requiredClusterSelector", required)]);
            object(&["clusterSets"], [("predicates", json!({ "items": predicate }))])
        }
        Kind::PlacementRule => {
            object(&[], [("clusterSelector", selector), ("clusters", json!({ "items": object(&["name"], []) }))])
        }
        Kind::ManagedClusterSet => {
            object(&[], [("clusterSelector", object(&["selectorType"], [("labelSelector", selector)]))])
        }
        _ => return vec![],
    };
    check(spec, &schema, place)
}

/// The unknown fields of the selectors in a policy's templates, which choose a site's namespaces and objects.
pub(super) fn unknown_in_templates(spec: &Value, place: &Place) -> Vec<(Place, Option<String>)> {
    let within = |key: &str, schema: Value| json!({ "properties": { key: schema }, "x-kubernetes-preserve-unknown-fields": true });
    let namespaces = object(&["include", "exclude", "matchLabels"], [("matchExpressions", expressions())]);
    let mut template = within("namespaceSelector", namespaces);
    template["properties"]["object-templates"] = json!({ "items": within("objectSelector", label_selector()) });
    let schema = within("policy-templates", json!({ "items": within("objectDefinition", within("spec", template)) }));
    unknown(spec, &schema, place).collect()
}

/// The schema of a mapping with the fields `free`, which may hold anything, and the fields `checked`.
pub(super) fn object<const N: usize>(free: &[&str], checked: [(&str, Value); N]) -> Value {
    let fields = free.iter().map(|key| (*key, json!({}))).chain(checked);
    json!({ "properties": fields.map(|(key, schema)| (key.to_owned(), schema)).collect::<Map<_, _>>() })
}

pub(super) fn label_selector() -> Value {
    object(&["matchLabels"], [("matchExpressions", expressions())])
}

fn expressions() -> Value {
    json!({ "items": object(&["key", "operator", "values"], []) })
}

fn unknown(value: &Value, schema: &Value, place: &Place) -> impl Iterator<Item = (Place, Option<String>)> + use<> {
    let mut findings = Findings::default();
    findings.check(&mut value.clone(), schema, place);
    findings.unknown.into_iter()
}
