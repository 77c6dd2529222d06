//! The plugin's settings. None is required.

use serde::Deserialize;

pub(crate) const SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "normalFailurePercent": { "type": "number", "minimum": 0.1, "maximum": 25 },
    "falseAlarmPercent": { "type": "number", "minimum": 0.001, "maximum": 20 },
    "firstSites": { "type": "integer", "minimum": 1, "maximum": 1000000 },
    "labels": { "type": "array", "maxItems": 24, "items": { "type": "string" } },
    "ignoreLabels": { "type": "array", "maxItems": 500, "items": { "type": "string" } }
  }
}"#;

/// The settings.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    /// The share of sites that may fail with a good release.
    pub normal_failure_percent: f64,
    /// The share of good rollouts in which anything may be held.
    pub false_alarm_percent: f64,
    /// How many sites start before any has proved sound; `None` to go by the size of the plan.
    pub first_sites: Option<u32>,
    /// The keys of the labels to prefer, where there are more than can be followed.
    pub labels: Vec<String>,
    /// The keys of the labels to pass over.
    pub ignore_labels: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            normal_failure_percent: 3.0,
            false_alarm_percent: 1.0,
            first_sites: None,
            labels: vec![],
            ignore_labels: vec![],
        }
    }
}
