//! Finds the values that one schema takes and another refuses, at one field.
//!
//! It errs on the side of complaint: two patterns, or two CEL rules, count as alike only if they are written alike.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps as Schema;
use serde_json::{Value, json};

/// Formats that rule out no value of their type.
const OPEN_FORMATS: [&str; 3] = ["int64", "double", "password"];

/// Each way in which `other` is stricter than `base`, or fills in something else, in words.
pub(super) fn stricter(base: &Schema, other: &Schema) -> Vec<String> {
    let mut found = Vec::from_iter(narrower_type(base, other));
    let is_given = |field: &String| base.required.iter().flatten().any(|required| required == field);
    let is_defaulted = |field: &String| {
        other.properties.as_ref().and_then(|fields| fields.get(field)).is_some_and(|field| field.default.is_some())
    };
    let required = other.required.iter().flatten().filter(|field| !is_given(field) && !is_defaulted(field));
    found.extend(required.map(|field| format!("requires {field}")));

    match (&base.enum_, &other.enum_) {
        (_, None) => {}
        (None, Some(allowed)) => found.push(format!("takes only {}", json!(allowed))),
        (Some(given), Some(allowed)) => {
            found.extend(given.iter().filter(|it| !allowed.contains(it)).map(|it| format!("refuses {}", it.0)));
        }
    }
    if base.nullable == Some(true) && other.nullable != Some(true) {
        found.push("drops null".into());
    }
    if base.default != other.default {
        found.push(format!("has the default {} instead of {}", json!(other.default), json!(base.default)));
    }
    found.extend(tighter_bounds(base, other));
    found.extend(further_keywords(base, other));

    let rules = |schema: &Schema| -> Vec<_> {
        let all = schema.x_kubernetes_validations.iter().flatten();
        all.map(|it| (tokens(&it.rule), it.optional_old_self == Some(true), it.rule.clone())).collect()
    };
    let known = rules(base);
    let new = rules(other).into_iter().filter(|new| !known.iter().any(|old| (&old.0, old.1) == (&new.0, new.1)));
    found.extend(new.map(|(.., rule)| format!("adds the rule {rule}")));
    found
}

fn narrower_type(base: &Schema, other: &Schema) -> Option<String> {
    fn types(schema: &Schema) -> Option<Vec<&str>> {
        match schema.type_.as_deref() {
            _ if schema.x_kubernetes_int_or_string == Some(true) => Some(vec!["integer", "string"]),
            Some("number") => Some(vec!["integer", "number"]),
            one => one.map(|one| vec![one]),
        }
    }
    let allowed = types(other)?;
    let is_covered = types(base).is_some_and(|given| given.iter().all(|it| allowed.contains(it)));
    (!is_covered).then(|| format!("takes only the type {}", allowed.join(" or ")))
}

fn tighter_bounds(base: &Schema, other: &Schema) -> impl Iterator<Item = String> {
    // Each as how much it rules out, so that more is tighter. At the same number, an exclusive bound is.
    let bounds = |it: &Schema| {
        let least = |count: Option<i64>| count.filter(|count| *count > 0).map(|count| (count as f64, false));
        let most = |count: Option<i64>| count.map(|count| (-count as f64, false));
        [
            ("minimum", it.minimum.map(|least| (least, it.exclusive_minimum == Some(true)))),
            ("maximum", it.maximum.map(|most| (-most, it.exclusive_maximum == Some(true)))),
            ("minLength", least(it.min_length)),
            ("maxLength", most(it.max_length)),
            ("minItems", least(it.min_items)),
            ("maxItems", most(it.max_items)),
            ("minProperties", least(it.min_properties)),
            ("maxProperties", most(it.max_properties)),
        ]
    };
    let pairs = bounds(base).into_iter().zip(bounds(other));
    pairs.filter(|((_, base), (_, other))| other > base).map(|((keyword, _), _)| format!("has a tighter {keyword}"))
}

/// The keywords that have no order from loose to tight, so that they must be absent or the same.
fn further_keywords(base: &Schema, other: &Schema) -> impl Iterator<Item = String> {
    let keywords = |it: &Schema| {
        [
            ("pattern", json!(it.pattern)),
            ("format", json!(it.format.as_deref().filter(|format| !OPEN_FORMATS.contains(format)))),
            ("multipleOf", json!(it.multiple_of)),
            ("allOf", json!(it.all_of)),
            // With int-or-string, it only says the same again.
            ("anyOf", json!(it.any_of.as_ref().filter(|_| it.x_kubernetes_int_or_string != Some(true)))),
            ("oneOf", json!(it.one_of)),
            ("not", json!(it.not)),
            ("x-kubernetes-embedded-resource", json!(it.x_kubernetes_embedded_resource.filter(|is| *is))),
            ("x-kubernetes-list-type", json!(it.x_kubernetes_list_type.as_ref().filter(|type_| *type_ != "atomic"))),
            ("x-kubernetes-list-map-keys", json!(it.x_kubernetes_list_map_keys)),
        ]
    };
    let pairs = keywords(base).into_iter().zip(keywords(other));
    let added = pairs.filter(|((_, base), (_, other))| *other != Value::Null && other != base);
    added.map(|(_, (keyword, value))| format!("adds {keyword} {value}"))
}

/// A CEL rule without the spaces that lie outside its strings.
fn tokens(rule: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let kept = rule.chars().filter(|&c| {
        match quote {
            Some(open) if c == open && !is_escaped => quote = None,
            None if c == '\'' || c == '"' => quote = Some(c),
            _ => {}
        }
        is_escaped = c == '\\' && !is_escaped;
        quote.is_some() || !c.is_whitespace()
    });
    kept.collect()
}
