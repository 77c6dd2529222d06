//! What Tranche reads of ManifestWorks, and of the ManifestWorkReplicaSets that serve as their templates.

mod feedback;

use serde::Deserialize;
use serde_json::{Map, Value, json};

pub use feedback::{Feedback, Freshness};

use crate::{
    Name, Time, items, labels,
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

/// A ManifestWork.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Work {
    /// How far it has come.
    pub progress: Progress,
    /// Its `resourceStatus`, trimmed to what explains a delay, as JSON.
    pub details: Name,
    /// What keeps it from being deleted without harm.
    pub orphaning: Option<Orphaning>,
    /// Its `manifestConfigs` with Tranche's feedback rules, if those are due to be added. TALM's suite pins the spec
    /// that a work is made with, so they are added only once its agent has reported.
    wanted_configs: Option<Value>,
}

/// How far a ManifestWork has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Progress {
    /// It is not applied and available, or lacks an expected value.
    Pending,
    /// It is applied and available, and reports every expected value. The least fresh of those is this fresh.
    Reported(Freshness),
    /// The Lifecycle Agent has given up the stage that it asks for, with this message.
    Failed(String),
}

/// Where a work that was applied without a `deleteOption` is on its way to leaving its objects behind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Orphaning {
    /// It has yet to be given the option.
    Needed,
    /// It was given the option at this time. That takes effect only once the agent has applied the work again.
    Requested(Time),
}

/// Annotation on a ManifestWork: when it was given the `deleteOption` that it lacked.
const ORPHANED_AT: &str = "tranche.dev/orphaned-at";

fn orphan() -> Value {
    json!({ "propagationPolicy": "Orphan" })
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
    /// The objects that its works apply.
    pub fn manifests(&self) -> &[Value] {
        items(&self.spec["workload"]["manifests"])
    }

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
        // A rollout deletes each work that is complete, which by default would take its objects from the spoke.
        if spec.is_object() && spec["deleteOption"].is_null() {
            spec["deleteOption"] = orphan();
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
        let meta = &parts.metadata;
        let spec: Value = parse_part("spec", parts.spec).unwrap_or_default();
        let mut status: Value = parse_part("status", parts.status).unwrap_or_default();
        let expected = expectations(meta.annotation(labels::EXPECTED_VALUES).unwrap_or_default());

        let condition = |type_| items(&status["conditions"]).iter().find(|condition| condition["type"] == type_);
        let observed = |type_| condition(type_)?["observedGeneration"].as_i64();
        let is_behind = |type_| observed(type_).is_some_and(|observed| observed < meta.generation);
        // An agent names the generation that it applied. Whoever else writes a status will not answer a new rule.
        let has_agent = observed("Applied") == Some(meta.generation);
        let names: Vec<&str> = expected.iter().flatten().map(|expected| expected.name.as_str()).collect();
        let wanted_configs =
            (has_agent && !names.is_empty()).then(|| feedback::with_added_rules(&spec, &names)).flatten();
        // The agent writes the feedback together with `Available`.
        let is_answered = wanted_configs.is_none() && !is_behind("Applied") && !is_behind("Available");
        let progress = match &expected {
            Ok(expected) if is_answered => progress(&status, expected),
            _ => Progress::Pending,
        };
        let orphaning = match meta.annotation(ORPHANED_AT).and_then(|time| time.parse().ok()) {
            _ if spec["deleteOption"].is_null() => condition("Applied").map(|_| Orphaning::Needed),
            time => time.filter(|_| is_behind("Applied")).map(Orphaning::Requested),
        };

        let manifests = status.pointer_mut("/resourceStatus/manifests").and_then(Value::as_array_mut);
        manifests.into_iter().flatten().for_each(trim);
        Work { progress, details: status["resourceStatus"].to_string().into(), orphaning, wanted_configs }
    }

    /// Whether it reports all that is expected, from no status that is known to be stale.
    pub fn meets_expectations(&self) -> bool {
        matches!(self.progress, Progress::Reported(Freshness::Current | Freshness::Unknown))
    }

    /// The merge patch that gives it the feedback rules and the `deleteOption` that it lacks, if it lacks any.
    pub fn patch(&self, now: Time) -> Option<Value> {
        let mut patch = Value::Null;
        if let Some(configs) = &self.wanted_configs {
            patch["spec"]["manifestConfigs"] = configs.clone();
        }
        if self.orphaning == Some(Orphaning::Needed) {
            patch["spec"]["deleteOption"] = orphan();
            patch["metadata"]["annotations"][ORPHANED_AT] = json!(now);
        }
        patch.is_object().then_some(patch)
    }
}

fn progress(status: &Value, expected: &[Expected]) -> Progress {
    let synced = || items(&status["resourceStatus"]["manifests"]).iter().filter(|manifest| is_synced(manifest));
    if let Some(failed) = synced().map(Feedback).find(|feedback| feedback.has_stage_failed()) {
        return Progress::Failed(failed.stage_message());
    }
    let freshness = |Expected { manifest_index, name, value }: &Expected| {
        let ordinal = |manifest: &Value| manifest["resourceMeta"]["ordinal"].as_u64().unwrap_or(0);
        let feedback = Feedback(synced().find(|manifest| ordinal(manifest) == *manifest_index as u64)?);
        (feedback.text(name) == *value).then(|| feedback.freshness(name))
    };
    let least = expected.iter().try_fold(Freshness::Current, |least, expected| Some(least.max(freshness(expected)?)));
    least.filter(|_| holds(status, &["Applied", "Available"])).map_or(Progress::Pending, Progress::Reported)
}

fn holds(status: &Value, types: &[&str]) -> bool {
    let is_true =
        |type_: &&str| items(&status["conditions"]).iter().any(|c| c["type"] == *type_ && c["status"] == "True");
    types.iter().all(is_true)
}

fn is_synced(manifest: &Value) -> bool {
    holds(manifest, &["Applied", "Available", "StatusFeedbackSynced"])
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
        parts(work, Work::read).meets_expectations()
    }

    /// A work of one object, which expects `ready`. Its agent has reported these values beside that one.
    fn reporting(group: &str, resource: &str, object: Value, values: Value) -> Value {
        let yes = |type_| json!({ "type": type_, "status": "True", "observedGeneration": 1 });
        let conditions = ["Applied", "Available", "StatusFeedbackSynced"].map(yes);
        let value = |name: &str, value: &Value| json!({ "name": name, "fieldValue": { "string": value } });
        let added = values.as_object().unwrap().iter().map(|(name, it)| value(&format!("tranche/{name}"), it));
        let values: Vec<_> = added.chain([value("ready", &json!("True"))]).collect();
        let ready = json!({ "name": "ready", "path": r#".status.conditions[?(@.type=="Ready")].status"# });
        let config = json!({
            "resourceIdentifier": { "group": group, "resource": resource },
            "feedbackRules": [{ "type": "JSONPaths", "jsonPaths": [ready] }],
        });
        let manifest = json!({ "conditions": conditions, "statusFeedback": { "values": values } });
        json!({
            "metadata": { "generation": 1, "annotations": { labels::EXPECTED_VALUES: r#"[{"name":"ready","value":"True"}]"# } },
            "spec": { "workload": { "manifests": [object] }, "manifestConfigs": [config], "deleteOption": orphan() },
            "status": { "conditions": conditions, "resourceStatus": { "manifests": [manifest] } },
        })
    }

    fn with_rules(mut work: Value) -> Value {
        let patch = parts(work.clone(), Work::read).patch(Time::UNIX_EPOCH).unwrap();
        work["spec"]["manifestConfigs"] = patch["spec"]["manifestConfigs"].clone();
        work
    }

    #[test]
    fn a_value_is_as_fresh_as_the_generation_that_its_status_names() {
        use Freshness::*;
        for (values, freshness) in [
            (json!({}), Current),
            (json!({ "generation": 1 }), Current),
            (json!({ "generation": 2 }), Unknown),
            (json!({ "generation": 2, "observedGeneration": "a-hash" }), Unknown),
            (json!({ "generation": 2, "observedGeneration": 1 }), Stale),
            (json!({ "generation": 2, "observedGeneration": 2 }), Current),
            (json!({ "generation": 2, "observedGeneration/ready": 1 }), Stale),
            (json!({ "generation": 2, "observedGeneration/ready": 2 }), Current),
            (json!({ "generation": 2, "observedGeneration": 2, "observedGeneration/ready": 1 }), Current),
            (json!({ "replicas": 2, "updatedReplicas": 1 }), Stale),
            (json!({ "replicas": 1, "progressing": "NewReplicaSetCreated" }), Stale),
            (json!({ "replicas": 1, "updatedReplicas": 1, "progressing": "NewReplicaSetAvailable" }), Current),
        ] {
            let work = with_rules(reporting("apps", "deployments", json!({}), values.clone()));
            assert_eq!(parts(work, Work::read).progress, Progress::Reported(freshness), "{values}");
        }
    }

    #[test]
    fn a_work_is_pending_until_its_agent_has_answered_the_added_rules() {
        let first = reporting("example.com", "things", json!({}), json!({}));
        assert_eq!(parts(first.clone(), Work::read).progress, Progress::Pending);
        let mut work = with_rules(first);
        let added = &work["spec"]["manifestConfigs"][0]["feedbackRules"][1]["jsonPaths"];
        assert_eq!(added[2]["path"], r#".status.conditions[?(@.type=="Ready")].observedGeneration"#);
        work["metadata"]["generation"] = json!(2);
        for condition in 0..2 {
            let read = parts(work.clone(), Work::read);
            assert_eq!((read.patch(Time::UNIX_EPOCH), read.progress), (None, Progress::Pending));
            work["status"]["conditions"][condition]["observedGeneration"] = json!(2);
        }
        assert!(parts(work, Work::read).meets_expectations());
    }

    #[test]
    fn a_stage_has_failed_only_for_a_final_reason_about_the_present_spec() {
        let progress = |stage: &str, reason: &str, observed: i64| {
            let upgrade = json!({ "kind": "ImageBasedUpgrade", "spec": { "stage": stage } });
            let values = json!({ "generation": 2, "observedGeneration": observed, "stageReason": reason, "stageMessage": "why" });
            parts(with_rules(reporting("lca.openshift.io", "imagebasedupgrades", upgrade, values)), Work::read).progress
        };
        let failed = Progress::Failed("why".into());
        assert_eq!(progress("Prep", "Failed", 2), failed);
        assert_eq!(progress("Idle", "AbortFailed", 2), failed);
        assert_ne!(progress("Prep", "Failed", 1), failed);
        assert_ne!(progress("Upgrade", "Blocked", 2), failed);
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
