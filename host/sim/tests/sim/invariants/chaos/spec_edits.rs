//! Edits of a CGU's spec, drawn from its CRD, so that a new field is covered as soon as it exists.

use std::sync::LazyLock;

use chrono::TimeDelta;
use proptest::{
    collection::vec,
    prelude::*,
    sample::{select, subsequence},
};

use super::{FLEET, STEPS};
use crate::support::*;

/// What a text may be: names on the hub, the values that some fields know, and nonsense.
const WORDS: &[&str] =
    &["s0", "s1", "s2", "p0", "p1", UP, "default", "Abort", "Continue", "Sliding", "50%", "Exists", "", "no such!"];
const NUMBERS: &[i64] = &[i64::MIN, -1, 0, 1, 1, 2, 3, 300];

static SPEC: LazyLock<Value> = LazyLock::new(|| {
    let crd = tranche_api::crds().into_iter().find(|crd| crd.spec.names.kind == CGU.resource().kind.as_str());
    json!(crd.unwrap())["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"].clone()
});

/// A value for one field, which is not a mapping. `null` takes the field away.
#[derive(Clone, Debug)]
pub struct SpecEdit {
    path: Vec<String>,
    value: Value,
}

impl SpecEdit {
    /// A merge patch of the whole object.
    pub fn patch(&self) -> Value {
        json!({ "spec": self.path.iter().rfold(self.value.clone(), |value, key| json!({ key: value })) })
    }

    /// Whether it is of one of these fields, or of something within one.
    pub fn is_of(&self, fields: &[&str]) -> bool {
        self.path.iter().any(|key| fields.contains(&key.as_str()))
    }

    /// The edit that gives the field the value that it has in this object.
    pub fn back_to(&self, object: &Value) -> SpecEdit {
        let value = self.path.iter().fold(&object["spec"], |value, key| &value[key]).clone();
        SpecEdit { path: self.path.clone(), value }
    }
}

pub fn any_spec_edit() -> impl Strategy<Value = SpecEdit> {
    prop_oneof![3 => proptest::strategy::Union::new(edits(&SPEC, &[], true)), 2 => any_obeyed_edit()]
}

/// What chance alone seldom gives: an edit that a running rollout obeys.
fn any_obeyed_edit() -> impl Strategy<Value = SpecEdit> {
    let edit = |path: &str, value: Value| SpecEdit { path: path.split('.').map(String::from).collect(), value };
    prop_oneof![
        2 => subsequence(FLEET, 1..FLEET.len()).prop_map(move |sites| edit("clusters", json!(sites))),
        1 => select(STEPS).prop_map(move |step| edit("managedPolicies", json!([step]))),
        1 => (1..=3).prop_map(move |most| edit("remediationStrategy.maxConcurrency", json!(most))),
    ]
}

/// One strategy for each field at or below this path.
fn edits(schema: &Value, path: &[String], is_required: bool) -> Vec<BoxedStrategy<SpecEdit>> {
    let below = |key: &str| [path, &[key.to_owned()]].concat();
    if let Some(fields) = schema["properties"].as_object() {
        return fields.iter().flat_map(|(key, field)| edits(field, &below(key), requires(schema, key))).collect();
    }
    if let Some(entry) = schema.get("additionalProperties") {
        let entries = WORDS.iter().flat_map(|key| edits(entry, &below(key), true));
        return vec![proptest::strategy::Union::new(entries).boxed()];
    }
    let values = if is_required {
        any_value(schema)
    } else {
        prop_oneof![5 => any_value(schema), 1 => Just(Value::Null)].boxed()
    };
    let path = path.to_vec();
    vec![values.prop_map(move |value| SpecEdit { path: path.clone(), value }).boxed()]
}

fn requires(schema: &Value, key: &str) -> bool {
    schema["required"].as_array().is_some_and(|keys| keys.contains(&json!(key)))
}

/// A value that the API server would take.
fn any_value(schema: &Value) -> BoxedStrategy<Value> {
    let (words, numbers) = (select(WORDS).prop_map(Value::from), select(NUMBERS).prop_map(Value::from));
    match (schema["type"].as_str(), schema["properties"].as_object(), schema.get("additionalProperties")) {
        _ if schema["x-kubernetes-int-or-string"] == true => prop_oneof![words, numbers].boxed(),
        _ if schema["format"] == "date-time" => {
            (0..900_i64).prop_map(|seconds| json!(moment("0:00") + TimeDelta::seconds(seconds))).boxed()
        }
        (Some("string"), ..) => words.boxed(),
        (Some("integer"), ..) => numbers.boxed(),
        (Some("boolean"), ..) => any::<bool>().prop_map(Value::from).boxed(),
        (Some("array"), ..) => vec(any_value(&schema["items"]), 0..3).prop_map(Value::from).boxed(),
        (Some("object"), Some(fields), _) => {
            let field = |(key, field): (&String, &Value)| {
                let is_there = if requires(schema, key) { Just(true).boxed() } else { any::<bool>().boxed() };
                (Just(key.clone()), any_value(field), is_there)
            };
            let fields: Vec<_> = fields.iter().map(field).collect();
            fields.prop_map(|all| all.into_iter().filter(|it| it.2).map(|it| (it.0, it.1)).collect()).boxed()
        }
        (Some("object"), None, entry) => {
            let entries = vec((select(WORDS), entry.map_or_else(|| words.boxed(), any_value)), 0..3);
            entries.prop_map(|entries| entries.into_iter().collect()).boxed()
        }
        _ => panic!("no values are made for {schema}"),
    }
}
