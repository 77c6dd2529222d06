//! What an administrator may set.

use chrono::TimeDelta;
use serde::Deserialize;

pub const SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "graceSeconds": {
      "description": "How long a teardown must stand still before it counts as stuck.",
      "type": "integer", "minimum": 1, "maximum": 31536000, "default": 3600
    },
    "stepSeconds": {
      "description": "How long a change to a host has to work before the next remedy.",
      "type": "integer", "minimum": 1, "maximum": 31536000, "default": 1800
    },
    "site": {
      "description": "The one namespace to look at.",
      "type": "string", "pattern": "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$", "maxLength": 63
    },
    "reportEarly": {
      "description": "Whether to report the sites that are still within the grace period too.",
      "type": "boolean", "default": false
    }
  }
}"#;

#[derive(Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    grace_seconds: u32,
    step_seconds: u32,
    pub site: Option<String>,
    pub report_early: bool,
}

impl Default for Settings {
    /// A host that is being cleaned writes no status meanwhile, so the grace has to outlast a slow cleaning.
    fn default() -> Self {
        Settings { grace_seconds: 3600, step_seconds: 1800, site: None, report_early: false }
    }
}

impl Settings {
    pub fn grace(&self) -> TimeDelta {
        TimeDelta::seconds(self.grace_seconds.into())
    }

    pub fn step(&self) -> TimeDelta {
        TimeDelta::seconds(self.step_seconds.into())
    }
}
