//! Tells the texts of a policy's templates apart without keeping them.

use chrono::TimeDelta;
use serde_json::Value;
use sha2::{Digest, Sha256};

use crate::Name;

/// One entry of `spec.policy-templates`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text {
    /// The kind of the object that it makes on a cluster, such as `ConfigurationPolicy`.
    pub kind: Name,
    /// That object's name, by which a child policy's status refers to it.
    pub name: Name,
    /// Changes whenever what it asks of a cluster does.
    pub digest: u64,
    /// Whether it holds a hub template, so that each cluster may get a text of its own.
    pub has_hub_template: bool,
    /// Whether it is never enforced.
    pub is_inform_only: bool,
    /// How long it may go on reading Compliant once that is no longer so; `None` if it is never evaluated again.
    pub evaluation_interval: Option<TimeDelta>,
}

impl Text {
    /// Reads a template's `objectDefinition`, or the object that a cluster has made from one.
    pub fn read(object: &Value) -> Text {
        let text = |value: &Value| Name::new(value.as_str().unwrap_or_default());
        let (kind, name, spec) = (text(&object["kind"]), text(&object["metadata"]["name"]), &object["spec"]);
        let demands = demands(spec).to_string();
        let evaluation_interval = match spec["evaluationInterval"]["compliant"].as_str().unwrap_or_default() {
            "never" => None,
            // Anything else that is no duration means that the objects are watched.
            interval => {
                let duration = humantime::parse_duration(interval).ok().and_then(|it| TimeDelta::from_std(it).ok());
                Some(duration.unwrap_or_default().min(TimeDelta::days(365)))
            }
        };
        Text {
            digest: digest([kind.as_str(), &name, &demands]),
            has_hub_template: demands.contains("{{hub") || name.contains("{{hub"),
            is_inform_only: text(&spec["remediationAction"]).eq_ignore_ascii_case("InformOnly"),
            evaluation_interval,
            kind,
            name,
        }
    }

    /// Whether it adds to its history when its policy is switched to `enforce`, even if it was compliant.
    pub fn answers_enforcement(&self) -> bool {
        self.kind == "ConfigurationPolicy" && !self.is_inform_only
    }
}

/// A spec without its action, which enforcement switches, and without what a cluster's API server fills in.
fn demands(spec: &Value) -> Value {
    let mut spec = spec.clone();
    if let Some(fields) = spec.as_object_mut() {
        fields.remove("remediationAction");
        fields.retain(|field, value| match (field.as_str(), value.as_object_mut()) {
            ("complianceConfig" | "removalBehavior", Some(inner)) => {
                inner.retain(|field, value| !is_default(field, value));
                !inner.is_empty()
            }
            _ => !is_default(field, value),
        });
    }
    let entries = spec.get_mut("object-templates").and_then(Value::as_array_mut).into_iter().flatten();
    for entry in entries.filter_map(Value::as_object_mut) {
        entry.retain(|field, value| !is_default(field, value));
    }
    spec.sort_all_objects();
    spec
}

/// Whether a field holds the default of the ConfigurationPolicy or OperatorPolicy CRD.
fn is_default(field: &str, value: &Value) -> bool {
    let default = match field {
        "pruneObjectBehavior" | "recreateOption" => "None",
        "deploymentsUnavailable" => "NonCompliant",
        "catalogSourceUnhealthy" | "upgradesAvailable" | "deprecationsPresent" | "minorChannelUpgradeAvailable" => {
            "Compliant"
        }
        "operatorGroups" => "DeleteIfUnused",
        "subscriptions" | "clusterServiceVersions" => "Delete",
        "customResourceDefinitions" => "Keep",
        _ => return false,
    };
    value == default
}

/// A digest of some texts. Statuses store it, so it must be the same in every release.
pub fn digest<T: AsRef<[u8]>>(parts: impl IntoIterator<Item = T>) -> u64 {
    let hash = parts.into_iter().fold(Sha256::new(), |hash, part| hash.chain_update(part).chain_update([0])).finalize();
    hash.iter().take(8).fold(0, |number, byte| number << 8 | u64::from(*byte))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn text(spec: Value) -> Text {
        Text::read(&json!({ "kind": "ConfigurationPolicy", "metadata": { "name": "t" }, "spec": spec }))
    }

    #[test]
    fn the_action_and_a_clusters_defaults_are_no_part_of_the_text() {
        let written = text(json!({ "remediationAction": "inform", "object-templates": [{ "a": 1 }] }));
        let on_cluster = text(json!({
            "remediationAction": "enforce",
            "pruneObjectBehavior": "None",
            "object-templates": [{ "a": 1, "recreateOption": "None" }],
        }));
        assert_eq!(written.digest, on_cluster.digest);
        assert_ne!(written.digest, text(json!({ "object-templates": [{ "a": 2 }] })).digest);
        let upgrades = |verdict| text(json!({ "complianceConfig": { "upgradesAvailable": verdict } })).digest;
        assert_eq!(["Compliant", "NonCompliant"].map(|it| upgrades(it) == text(json!({})).digest), [true, false]);
    }

    #[test]
    fn an_evaluation_interval_is_a_duration_or_a_word() {
        let interval = |value| text(json!({ "evaluationInterval": { "compliant": value } })).evaluation_interval;
        assert_eq!(
            ["1h30m", "watch", "never"].map(interval),
            [Some(TimeDelta::minutes(90)), Some(TimeDelta::zero()), None]
        );
    }
}
