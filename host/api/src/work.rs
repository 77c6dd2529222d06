//! What Tranche reads of ManifestWorks, and of the ManifestWorkReplicaSets that serve as their templates.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::{
    Name, items, labels,
    object::{Parts, parse_part},
};

/// A ManifestWorkReplicaSet.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Template {
    /// The spec of the works that are made from it.
    pub spec: Value,
    /// Its expected-values annotation, as written; empty if it has none.
    pub expected: Name,
    /// Why no work that is made from it could complete.
    pub fault: Option<String>,
    /// The uid of the object that manages it.
    pub owner: Option<Name>,
}

/// How far a ManifestWork has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Work {
    /// Whether it is applied and available, and reports every expected value.
    pub is_complete: bool,
    /// Its `resourceStatus`, trimmed to what explains a delay, as JSON.
    pub details: Name,
}

/// One entry of the expected-values annotation.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Expected {
    #[serde(default)]
    manifest_index: usize,
    name: String,
    #[serde(default)]
    value: String,
}

fn expectations(annotation: &str) -> serde_json::Result<Vec<Expected>> {
    if annotation.is_empty() { Ok(vec![]) } else { serde_json::from_str(annotation) }
}

impl Template {
    pub(crate) fn read(parts: &Parts) -> Template {
        let mut spec: Map<String, Value> = parse_part("spec", parts.spec).unwrap_or_default();
        let mut spec = spec.remove("manifestWorkTemplate").unwrap_or_default();
        // TALM's works spell these out even when they are empty.
        let configs = spec.get_mut("manifestConfigs").and_then(Value::as_array_mut).into_iter().flatten();
        for identifier in configs.filter_map(|config| config.get_mut("resourceIdentifier")?.as_object_mut()) {
            for field in ["group", "namespace"] {
                identifier.entry(field).or_insert("".into());
            }
        }
        let expected = parts.metadata.annotations.get(labels::EXPECTED_VALUES).cloned().unwrap_or_default();
        let manifests = items(&spec["workload"]["manifests"]).len();
        let annotation = labels::EXPECTED_VALUES;
        let fault = match expectations(&expected) {
            _ if manifests == 0 => Some("spec.manifestWorkTemplate.workload.manifests is empty".into()),
            Err(error) => {
                Some(format!("annotation {annotation} is not a list of manifestIndex, name and value: {error}"))
            }
            Ok(all) => {
                all.iter().map(|expected| expected.manifest_index).find(|index| *index >= manifests).map(|index| {
                    format!("annotation {annotation} names manifest {index}, but the last is {}", manifests - 1)
                })
            }
        };
        Template { spec, expected, fault, owner: parts.metadata.owner().cloned() }
    }
}

impl Work {
    pub(crate) fn read(parts: &Parts) -> Work {
        let mut status: Value = parse_part("status", parts.status).unwrap_or_default();
        let manifests = items(&status["resourceStatus"]["manifests"]);
        let is_reported = |expected: &Expected| {
            let ordinal = |manifest: &Value| manifest["resourceMeta"]["ordinal"].as_u64().unwrap_or(0);
            let manifest = manifests.iter().find(|manifest| ordinal(manifest) == expected.manifest_index as u64);
            manifest.is_some_and(|found| is_synced(found) && feedback(found, &expected.name) == expected.value)
        };
        let expected = expectations(parts.metadata.annotation(labels::EXPECTED_VALUES).unwrap_or_default());
        let is_complete =
            holds(&status, &["Applied", "Available"]) && expected.is_ok_and(|all| all.iter().all(is_reported));

        let manifests = status.pointer_mut("/resourceStatus/manifests").and_then(Value::as_array_mut);
        manifests.into_iter().flatten().for_each(trim);
        Work { is_complete, details: status["resourceStatus"].to_string().into() }
    }
}

fn holds(status: &Value, types: &[&str]) -> bool {
    let is_true =
        |type_: &&str| items(&status["conditions"]).iter().any(|c| c["type"] == *type_ && c["status"] == "True");
    types.iter().all(is_true)
}

fn is_synced(manifest: &Value) -> bool {
    holds(manifest, &["Applied", "Available", "StatusFeedbackSynced"])
}

/// A feedback value as text; empty if the manifest has none of that name.
fn feedback(manifest: &Value, name: &str) -> String {
    let found = items(&manifest["statusFeedback"]["values"]).iter().find(|value| value["name"] == name);
    let fields = ["string", "integer", "boolean", "jsonRaw"];
    match found.and_then(|found| fields.iter().find_map(|field| found["fieldValue"].get(field))) {
        Some(Value::String(text)) => text.clone(),
        Some(other) => other.to_string(),
        None => String::new(),
    }
}

/// What holds a synced manifest up is in its feedback. What holds any other up is in its conditions.
fn trim(manifest: &mut Value) {
    if is_synced(manifest) {
        manifest["conditions"].as_array_mut().into_iter().for_each(|conditions| conditions.truncate(1));
    } else if let Some(fields) = manifest.as_object_mut() {
        fields.insert("statusFeedback".into(), Map::new().into());
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn parts<T>(object: Value, read: impl Fn(&Parts) -> T) -> T {
        read(&serde_json::from_str(&object.to_string()).unwrap())
    }

    fn is_complete(expected: &str, synced: &str, value: Value) -> bool {
        let yes = |type_| json!({ "type": type_, "status": "True" });
        let manifest = json!({
            "resourceMeta": { "ordinal": 1 },
            "conditions": [yes("Applied"), yes("Available"), { "type": "StatusFeedbackSynced", "status": synced }],
            "statusFeedback": { "values": [{ "name": "ready", "fieldValue": value }] },
        });
        let work = json!({
            "metadata": { "annotations": { labels::EXPECTED_VALUES: expected } },
            "status": { "conditions": [yes("Applied"), yes("Available")], "resourceStatus": { "manifests": [manifest] } },
        });
        parts(work, Work::read).is_complete
    }

    #[test]
    fn a_work_is_complete_only_with_every_expected_value_synced() {
        let expecting = |index, value| json!([{ "manifestIndex": index, "name": "ready", "value": value }]).to_string();
        assert!(is_complete(&expecting(1, "3"), "True", json!({ "integer": 3 })));
        assert!(is_complete(&expecting(1, "true"), "True", json!({ "boolean": true })));
        assert!(is_complete("", "False", json!({})));
        assert!(!is_complete(&expecting(1, "True"), "True", json!({ "string": "False" })));
        assert!(!is_complete(&expecting(1, "True"), "False", json!({ "string": "True" })));
        assert!(!is_complete(&expecting(0, "True"), "True", json!({ "string": "True" })));
        assert!(!is_complete("not json", "True", json!({ "string": "True" })));
    }

    #[test]
    fn a_manifest_that_is_not_synced_has_empty_feedback_even_if_it_had_none() {
        let work = json!({ "metadata": {}, "status": { "resourceStatus": { "manifests": [{}] } } });
        assert_eq!(parts(work, Work::read).details, r#"{"manifests":[{"statusFeedback":{}}]}"#);
    }

    #[test]
    fn an_identifier_has_its_group_and_namespace_even_if_they_are_empty() {
        let configs = json!({ "manifestConfigs": [{ "resourceIdentifier": { "group": "apps" } }] });
        let template = parts(json!({ "metadata": {}, "spec": { "manifestWorkTemplate": configs } }), Template::read);
        assert_eq!(
            template.spec["manifestConfigs"][0]["resourceIdentifier"],
            json!({ "group": "apps", "namespace": "" })
        );
    }

    #[test]
    fn a_template_that_could_never_complete_says_why() {
        let fault = |expected: &str, manifests: Value| {
            let template = json!({
                "metadata": { "annotations": { labels::EXPECTED_VALUES: expected } },
                "spec": { "manifestWorkTemplate": { "workload": { "manifests": manifests } } },
            });
            parts(template, Template::read).fault
        };
        assert_eq!(fault(r#"[{"name":"a","value":"b"}]"#, json!([{}])), None);
        assert!(fault(r#"[{"manifestIndex":1,"name":"a"}]"#, json!([{}])).unwrap().ends_with("the last is 0"));
        assert!(fault("{", json!([{}])).unwrap().contains("is not a list"));
        assert!(fault("", json!([])).unwrap().ends_with("is empty"));
    }
}
