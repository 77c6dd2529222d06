//! A component's settings schema. It is a stranger's input that runs outside the sandbox, so its cost is bounded first.

use std::sync::Arc;

use jsonschema::{PatternOptions, ValidationError, Validator, error::ValidationErrorKind};
use serde_json::{Map, Value};
use tokio::task::{JoinError, spawn_blocking};

use crate::{LoadError, answer::printable};

const MAX_BYTES: usize = 64 << 10;
/// JSON values, and how deep they lie, with each `$ref` written out.
const MAX_VALUES: usize = 4096;
const MAX_DEPTH: usize = 32;
/// What one compiled pattern may take, and how many values it counts as.
const MAX_PATTERN_BYTES: usize = 1 << 20;
const PATTERN_WEIGHT: usize = 64;
/// The most faults that are shown.
const MAX_FAULTS: usize = 16;
/// These change where a reference leads, or take time that is exponential in the depth.
const REFUSED: [&str; 4] = ["$dynamicRef", "$recursiveRef", "unevaluatedItems", "unevaluatedProperties"];

#[derive(Clone)]
pub struct Schema {
    pub json: Arc<Value>,
    validator: Arc<Validator>,
}

impl Schema {
    pub async fn new(text: String) -> Result<Schema, LoadError> {
        spawn_blocking(move || compile(&text)).await?.map_err(|fault| LoadError::Schema(printable(&fault)))
    }

    /// What is wrong with settings, each with the setting and its value. Those in `optional` may be missing.
    pub async fn faults(&self, settings: &Map<String, Value>, optional: &[String]) -> Result<Vec<String>, JoinError> {
        let (validator, settings, optional) = (self.validator.clone(), settings.clone().into(), optional.to_vec());
        spawn_blocking(move || {
            let errors = validator.iter_errors(&settings).filter(|error| !is_lack_of(error, &optional));
            errors.take(MAX_FAULTS).map(|error| fault(&error)).collect()
        })
        .await
    }
}

fn compile(text: &str) -> Result<Schema, String> {
    if text.len() > MAX_BYTES {
        return Err(format!("it is larger than the limit of {} KiB", MAX_BYTES >> 10));
    }
    let json: Value = serde_json::from_str(text).map_err(|error| format!("it is not JSON: {error}"))?;
    weigh(&json, &json, 0)?;
    let patterns = PatternOptions::regex().size_limit(MAX_PATTERN_BYTES).dfa_size_limit(MAX_PATTERN_BYTES);
    let validator = jsonschema::options().offline().with_pattern_options(patterns).build(&json);
    Ok(Schema { validator: validator.map_err(|error| error.to_string())?.into(), json: json.into() })
}

/// Counts the values under one, following references. A cycle of those ends at the limit on depth.
fn weigh(value: &Value, root: &Value, depth: usize) -> Result<usize, String> {
    if depth > MAX_DEPTH {
        return Err(format!("it refers to itself, or is more than {MAX_DEPTH} levels deep"));
    }
    let children = match value {
        Value::Array(items) => items.iter().collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, value)| follow(key, value, root, depth)).collect::<Result<_, _>>()?
        }
        _ => vec![],
    };
    let patterns =
        usize::from(value["pattern"].is_string()) + value["patternProperties"].as_object().map_or(0, Map::len);
    children.into_iter().try_fold(1 + patterns * PATTERN_WEIGHT, |sum, child| {
        match sum + weigh(child, root, depth + 1)? {
            sum @ ..=MAX_VALUES => Ok(sum),
            _ => Err(format!(
                "it has more than {MAX_VALUES} values, with each $ref written out and a pattern as {PATTERN_WEIGHT}"
            )),
        }
    })
}

/// What a field of a schema stands for. In the oldest draft `id` is what `$id` is now.
fn follow<'a>(key: &str, value: &'a Value, root: &'a Value, depth: usize) -> Result<&'a Value, String> {
    match (key, value.as_str()) {
        _ if REFUSED.contains(&key) => Err(format!("it uses {key}, which is not supported")),
        ("$id", Some(_)) if depth > 0 => Err("it uses $id below the top, which is not supported".into()),
        ("$schema", Some(draft)) if draft.contains("draft-04") => Err("it is in draft 4: use a later one".into()),
        ("$ref", Some(reference)) => {
            let pointer = reference.strip_prefix('#').filter(|pointer| !pointer.contains('%'));
            let target = pointer.and_then(|pointer| root.pointer(pointer));
            target.ok_or_else(|| format!("its $ref {reference:?} is no JSON pointer within it, such as #/$defs/site"))
        }
        _ => Ok(value),
    }
}

fn is_lack_of(error: &ValidationError, settings: &[String]) -> bool {
    let ValidationErrorKind::Required { property } = error.kind() else { return false };
    error.instance_path().as_str().is_empty() && settings.iter().any(|setting| property == setting)
}

fn fault(error: &ValidationError) -> String {
    printable(&format!("settings{}: {error}", error.instance_path().as_str().replace('/', ".")))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_that_could_stall_or_crash_the_host_is_refused() {
        let fan = |n: usize| json!({ "allOf": vec![json!({ "$ref": format!("#/$defs/{}", n + 1) }); 8] });
        let mut exploding: Map<_, _> = (0..8).map(|n| (n.to_string(), fan(n))).collect();
        exploding.insert("8".into(), json!({}));
        let cases = [
            (json!({ "$ref": "#" }), "refers to itself"),
            (json!({ "$defs": exploding }), "more than 4096 values"),
            (json!({ "allOf": vec![json!({ "pattern": "a" }); 64] }), "more than 4096 values"),
            (json!({ "$ref": "file:///schema.json" }), "is no JSON pointer within it"),
            (json!({ "not": { "$id": "inner" } }), "$id below the top"),
            (json!({ "$schema": "http://json-schema.org/draft-04/schema#" }), "draft 4"),
            (json!({ "unevaluatedProperties": false }), "not supported"),
            (json!({ "pattern": r"(a+)\1" }), "regex"),
            (json!({ "pattern": "((a{1000}){1000}){1000}" }), "regex"),
            (json!({ "type": "sandwich" }), "sandwich"),
            (json!({ "description": "x".repeat(MAX_BYTES) }), "limit of 64 KiB"),
        ];
        for (schema, cause) in cases {
            let fault = compile(&schema.to_string()).err().unwrap_or_default();
            assert!(fault.contains(cause), "{cause}: {fault}");
        }
    }

    #[test]
    fn the_patterns_that_people_write_fit() {
        for pattern in ["^.{1,253}$", r"^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$", r"^\d{2}:\d{2}$", r"^\S+@\w+$"] {
            assert_eq!(compile(&json!({ "pattern": pattern }).to_string()).err(), None);
        }
    }

    #[tokio::test]
    async fn only_a_missing_setting_is_excused_for_being_optional() -> Result<(), Box<dyn std::error::Error>> {
        let schema = compile(
            r##"{"required": ["zone", "queue"], "$defs": {"site": {"required": ["zone"]}},
                "properties": {"site": {"$ref": "#/$defs/site"}, "urgency": {"pattern": "^(low|high)$"}}}"##,
        )?;
        let settings = serde_json::from_value(json!({ "site": {}, "urgency": "now" }))?;
        let mut faults = schema.faults(&settings, &["zone".into(), "urgency".into()]).await?;
        faults.sort();
        let expected = [
            r#"settings.site: "zone" is a required property"#,
            r#"settings.urgency: "now" does not match "^(low|high)$""#,
            r#"settings: "queue" is a required property"#,
        ];
        assert_eq!(faults, expected);
        Ok(())
    }
}
