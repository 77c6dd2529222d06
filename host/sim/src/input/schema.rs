//! Checks a value against a CRD's schema, and prunes it, as the API server does.
//!
//! serde would stop at the first fault, and sees no unknown field inside a flattened or Kubernetes type.

use serde_json::{Map, Value};

use super::{InputError, Place};

/// What checking found.
#[derive(Default)]
pub struct Findings {
    /// What the API server would refuse.
    pub faults: Vec<InputError>,
    /// The fields that it would drop, each with the known one that was perhaps meant.
    pub unknown: Vec<(Place, Option<String>)>,
}

impl Findings {
    /// Checks `value`, which was written at `place`, and removes its unknown fields.
    pub fn check(&mut self, value: &mut Value, schema: &Value, place: &Place) {
        if let Some(wanted) = wanted_instead(value, schema) {
            self.faults.push(place.error(format!("{} is not {wanted}{}", show(value), advice(schema))));
        } else if let Value::Array(entries) = value {
            for (index, entry) in entries.iter_mut().enumerate() {
                self.check(entry, &schema["items"], &place.index(index));
            }
        } else if let Value::Object(fields) = value {
            self.check_fields(fields, schema, place);
        }
    }

    fn check_fields(&mut self, fields: &mut Map<String, Value>, schema: &Value, place: &Place) {
        let known = &schema["properties"];
        let is_open = !known.is_object() || schema["x-kubernetes-preserve-unknown-fields"] == true;
        fields.retain(|key, value| {
            match known.get(key).or(schema.get("additionalProperties")) {
                Some(schema) => self.check(value, schema, &place.key(key)),
                None if is_open => {}
                None => {
                    let names = known.as_object().into_iter().flat_map(Map::keys).map(String::as_str);
                    self.unknown.push((place.key(key), crate::text::nearest(key, names).map(str::to_owned)));
                    return false;
                }
            }
            true
        });
        let required = tranche_api::items(&schema["required"]).iter().filter_map(Value::as_str);
        for key in required.filter(|key| !fields.contains_key(*key)) {
            self.faults.push(place.key(key).error(format!("missing: add it{}", advice(&known[key]))));
        }
    }
}

/// What the schema asks for, if the value is not that.
fn wanted_instead(value: &Value, schema: &Value) -> Option<String> {
    let (fits, wanted) = match schema["type"].as_str()? {
        "string" if value.is_number() || value.is_boolean() => (false, "text: put it in quotes"),
        "string" => (value.is_string(), "text"),
        "boolean" => (value.is_boolean(), "a boolean: write true or false, without quotes"),
        "integer" => (value.is_i64(), "a whole number: write digits only, without quotes"),
        "array" => (value.is_array(), "a list: start each entry with \"- \""),
        "object" => (value.is_object(), "a mapping: write \"key: value\" lines"),
        _ => return None,
    };
    match (value.as_f64(), schema["minimum"].as_f64(), schema["maximum"].as_f64()) {
        _ if !fits => Some(wanted.into()),
        (Some(number), Some(min), Some(max)) if !(min..=max).contains(&number) => Some(format!("from {min} to {max}")),
        _ => None,
    }
}

/// The field's own description, which gives its unit and meaning.
fn advice(schema: &Value) -> String {
    schema["description"]
        .as_str()
        .and_then(|text| text.lines().next())
        .map(|text| format!(". {text}"))
        .unwrap_or_default()
}

fn show(value: &Value) -> String {
    const LONGEST: usize = 60;
    let text = value.to_string();
    if text.len() > LONGEST { format!("{}...", &text[..text.floor_char_boundary(LONGEST)]) } else { text }
}

/// Removes every field whose value is null, such as a key with only comments under it.
pub fn drop_nulls(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, value| !value.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        Value::Array(entries) => entries.iter_mut().for_each(drop_nulls),
        _ => {}
    }
}
