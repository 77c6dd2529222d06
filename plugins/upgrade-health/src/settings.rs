//! What an administrator can choose.

use serde::Deserialize;

/// The JSON Schema of [`Settings`].
pub const SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "properties": {
    "targetVersion": { "type": "string", "pattern": "^[0-9]+\\.[0-9]+\\.[0-9]+([-+][0-9A-Za-z.+-]+)?$" },
    "gateStart": { "type": "boolean" },
    "gateCompletion": { "type": "boolean" },
    "failEarly": { "type": "boolean" },
    "startWaitMinutes": { "type": "integer", "minimum": 1, "maximum": 10080 },
    "failAfterMinutes": { "type": "integer", "minimum": 1, "maximum": 10080 },
    "slowAfterMinutes": { "type": "integer", "minimum": 1, "maximum": 10080 },
    "degradedGraceMinutes": { "type": "integer", "minimum": 0, "maximum": 10080 },
    "operators": { "type": "array", "maxItems": 2, "items": { "type": "string", "pattern": "^[a-z][a-z0-9-]*$" } }
  }
}"#;

/// The settings. `docs/first-party-plugins.md` gives the reason for each default.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Settings {
    pub target_version: Option<String>,
    pub gate_start: bool,
    pub gate_completion: bool,
    pub fail_early: bool,
    pub start_wait_minutes: u64,
    pub fail_after_minutes: u64,
    pub slow_after_minutes: u64,
    pub degraded_grace_minutes: u64,
    /// The operators to read while no update is under way.
    pub operators: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Settings {
            target_version: None,
            gate_start: true,
            gate_completion: true,
            fail_early: false,
            start_wait_minutes: 10,
            fail_after_minutes: 20,
            slow_after_minutes: 30,
            degraded_grace_minutes: 40,
            operators: vec!["image-registry".into(), "openshift-samples".into()],
        }
    }
}
