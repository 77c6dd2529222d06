//! The status feedback that Tranche adds to a ManifestWork, and what it concludes from it.
//!
//! The work agent reads an object's status straight after it applies the object, so the values that a template expects
//! may be from before the update. The added values tell whether they are.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::{ibgu::Stage, items};

const GENERATION: &str = "tranche/generation";
/// With `/<name>` appended, it is that of the condition which the expected value `<name>` is read from.
const OBSERVED_GENERATION: &str = "tranche/observedGeneration";
const REPLICAS: &str = "tranche/replicas";
const UPDATED_REPLICAS: &str = "tranche/updatedReplicas";
const PROGRESSING: &str = "tranche/progressing";
const STAGE_REASON: &str = "tranche/stageReason";
const STAGE_MESSAGE: &str = "tranche/stageMessage";

/// The reasons with which the Lifecycle Agent gives a stage up. It does not try again by itself.
const FINAL_REASONS: [&str; 3] = ["Failed", "AbortFailed", "FinalizeFailed"];

/// Whether an object's status is about its present spec.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Freshness {
    /// It is.
    Current,
    /// The object has been updated, and its status does not say which generation it is about.
    Unknown,
    /// It is about an earlier generation, or counts the pods of one.
    Stale,
}

/// A work's `manifestConfigs` with Tranche's rule added to each that has feedback rules; `None` if none lacks it.
pub(super) fn with_added_rules(spec: &Value, expected_names: &[&str]) -> Option<Value> {
    let lacks_rule = |config: &Value| {
        !items(&config["feedbackRules"]).is_empty() && json_paths(config).all(|path| path["name"] != GENERATION)
    };
    let mut configs = items(&spec["manifestConfigs"]).to_vec();
    let mut lacking = configs.iter_mut().filter(|config| lacks_rule(config)).peekable();
    lacking.peek()?;
    for config in lacking {
        let rule = rule(spec, config, expected_names);
        config["feedbackRules"].as_array_mut()?.push(rule);
    }
    Some(configs.into())
}

fn json_paths(config: &Value) -> impl Iterator<Item = &Value> {
    items(&config["feedbackRules"]).iter().flat_map(|rule| items(&rule["jsonPaths"]))
}

fn rule(spec: &Value, config: &Value, expected_names: &[&str]) -> Value {
    let path = |name: &str, path: &str| json!({ "name": name, "path": path });
    let condition = |type_: &str, field: &str| format!(r#".status.conditions[?(@.type=="{type_}")].{field}"#);
    let mut paths =
        vec![path(GENERATION, ".metadata.generation"), path(OBSERVED_GENERATION, ".status.observedGeneration")];
    paths.extend(json_paths(config).filter_map(|given| {
        let name = given["name"].as_str().filter(|name| expected_names.contains(name))?;
        let (filter, _) = given["path"].as_str()?.strip_prefix(".status.conditions[")?.split_once(']')?;
        Some(path(
            &format!("{OBSERVED_GENERATION}/{name}"),
            &format!(".status.conditions[{filter}].observedGeneration"),
        ))
    }));
    let identifier = |field: &str| config["resourceIdentifier"][field].as_str().unwrap_or_default();
    let is_it = |manifest: &&Value| {
        let kind = manifest["kind"].as_str().unwrap_or_default();
        manifest["metadata"]["name"] == identifier("name")
            && identifier("resource").eq_ignore_ascii_case(&format!("{kind}s"))
    };
    let manifest = items(&spec["workload"]["manifests"]).iter().find(is_it).unwrap_or(&Value::Null);
    match (identifier("group"), identifier("resource")) {
        ("apps", "deployments") => paths.extend([
            path(REPLICAS, ".status.replicas"),
            path(UPDATED_REPLICAS, ".status.updatedReplicas"),
            path(PROGRESSING, &condition("Progressing", "reason")),
        ]),
        ("apps", "statefulsets") if replaces_all_pods(manifest) => paths.extend([
            path(REPLICAS, ".status.replicas"),
            path(UPDATED_REPLICAS, ".status.updatedReplicas"),
            path(PROGRESSING, ".status.observedGeneration"),
        ]),
        ("apps", "daemonsets") if replaces_all_pods(manifest) => paths.extend([
            path(REPLICAS, ".status.desiredNumberScheduled"),
            path(UPDATED_REPLICAS, ".status.updatedNumberScheduled"),
            path(PROGRESSING, ".status.observedGeneration"),
        ]),
        // Its operator leaves `observedGeneration` behind after a change that needs no update, such as of the channel.
        ("config.openshift.io", "clusterversions") if manifest["spec"].get("desiredUpdate").is_none() => {
            paths.truncate(1)
        }
        ("lca.openshift.io", "imagebasedupgrades") if let Some(type_) = stage_condition(spec) => paths.extend([
            path(STAGE_REASON, &condition(&type_, "reason")),
            path(STAGE_MESSAGE, &condition(&type_, "message")),
        ]),
        _ => {}
    }
    json!({ "type": "JSONPaths", "jsonPaths": paths })
}

/// Whether a StatefulSet or a DaemonSet updates every pod by itself.
fn replaces_all_pods(manifest: &Value) -> bool {
    let strategy = &manifest["spec"]["updateStrategy"];
    strategy["type"] != "OnDelete" && strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0) == 0
}

/// The condition in which the Lifecycle Agent says how the stage that a work asks for is going, and why it failed.
fn stage_condition(spec: &Value) -> Option<String> {
    let upgrade =
        items(&spec["workload"]["manifests"]).iter().find(|manifest| manifest["kind"] == "ImageBasedUpgrade")?;
    Some(match Stage::deserialize(&upgrade["spec"]["stage"]).ok()? {
        Stage::Idle => "Idle".into(),
        stage => format!("{stage:?}InProgress"),
    })
}

/// The feedback in one entry of a work's `status.resourceStatus.manifests`.
#[derive(Clone, Copy)]
pub struct Feedback<'a>(pub &'a Value);

impl Feedback<'_> {
    /// A value as text; empty if there is none of that name.
    pub(super) fn text(self, name: &str) -> String {
        let found = items(&self.0["statusFeedback"]["values"]).iter().find(|value| value["name"] == name);
        let fields = ["string", "integer", "boolean", "jsonRaw"];
        match found.and_then(|found| fields.iter().find_map(|field| found["fieldValue"].get(field))) {
            Some(Value::String(text)) => text.clone(),
            Some(other) => other.to_string(),
            None => String::new(),
        }
    }

    fn number(self, name: &str) -> Option<i64> {
        self.text(name).parse().ok()
    }

    /// How fresh the value of this name is.
    pub(super) fn freshness(self, name: &str) -> Freshness {
        // Many controllers leave a condition's own generation behind while the condition does not change.
        let observed =
            self.number(OBSERVED_GENERATION).or_else(|| self.number(&format!("{OBSERVED_GENERATION}/{name}")));
        match (self.number(GENERATION), observed) {
            _ if self.has_old_pods() => Freshness::Stale,
            (Some(generation), Some(observed)) if observed < generation => Freshness::Stale,
            (Some(2..), None) => Freshness::Unknown,
            _ => Freshness::Current,
        }
    }

    /// During a rolling update, a workload counts the old pods among those that are ready.
    fn has_old_pods(self) -> bool {
        // Its controller leaves a count of zero out, and writes the other value with the counts.
        let none_updated = (!self.text(PROGRESSING).is_empty()).then_some(0);
        let counts = self.number(UPDATED_REPLICAS).or(none_updated).zip(self.number(REPLICAS));
        counts.is_some_and(|(updated, all)| updated < all)
    }

    /// What the Lifecycle Agent last said of the stage that the work asks for; empty if nothing.
    pub fn stage_message(self) -> String {
        self.text(STAGE_MESSAGE)
    }

    /// Whether it has given that stage up.
    pub(super) fn has_stage_failed(self) -> bool {
        FINAL_REASONS.contains(&self.text(STAGE_REASON).as_str()) && self.freshness(STAGE_REASON) != Freshness::Stale
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The paths that are added for an object of this kind and spec.
    fn added(group: &str, kind: &str, spec: Value) -> Vec<Value> {
        let resource = format!("{}s", kind.to_lowercase());
        let config = json!({ "resourceIdentifier": { "group": group, "resource": resource, "name": "x" } });
        let work =
            json!({ "workload": { "manifests": [{ "kind": kind, "metadata": { "name": "x" }, "spec": spec }] } });
        items(&rule(&work, &config, &[])["jsonPaths"]).iter().map(|path| path["name"].clone()).collect()
    }

    #[test]
    fn old_pods_are_counted_unless_the_strategy_keeps_them() {
        for kind in ["StatefulSet", "DaemonSet"] {
            let counts = |strategy| {
                added("apps", kind, json!({ "updateStrategy": strategy })).contains(&UPDATED_REPLICAS.into())
            };
            let strategies = [json!({}), json!({ "type": "OnDelete" }), json!({ "rollingUpdate": { "partition": 2 } })];
            assert_eq!(strategies.map(counts), [true, false, false], "{kind}");
        }
    }

    #[test]
    fn a_cluster_version_must_observe_its_generation_only_for_an_update() {
        let observes =
            |spec| added("config.openshift.io", "ClusterVersion", spec).contains(&OBSERVED_GENERATION.into());
        assert_eq!([json!({ "channel": "stable-4.18" }), json!({ "desiredUpdate": {} })].map(observes), [false, true]);
    }
}
