//! The Plugin resource: an administrator's decision to run a component, and on what terms.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Meta, Name,
    condition::Condition,
    is_default,
    object::{Parts, parse_part},
};

/// A WebAssembly component that rollouts may use, and what it may do.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "Plugin",
    doc = "A WebAssembly component that rollouts may use, and what it may do.",
    status = "PluginStatus",
    printcolumn = r#"{"name":"Version","type":"string","jsonPath":".status.version"}"#,
    printcolumn = r#"{"name":"Available","type":"string","jsonPath":".status.conditions[?(@.type==\"Available\")].status"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[?(@.type==\"Available\")].message"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct PluginSpec {
    /// Where the component comes from.
    pub source: Source,
    /// What the plugin may do. Anything else is denied.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grants: Grants,
    /// What one call may use.
    #[serde(default)]
    pub limits: Limits,
    /// The plugin's settings.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::any_object")]
    pub settings: Map<String, Value>,
    /// The settings that a ClusterGroupUpgrade may replace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overridable: Vec<String>,
    /// Plugins run in rising priority before a cluster is enforced, and in reverse after. The default ones have 0.
    #[serde(default, skip_serializing_if = "is_default")]
    pub priority: i32,
}

/// Where a component comes from. Exactly one field is set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    /// The name of a plugin that is built into Tranche.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub builtin: Option<Name>,
    /// The path of a component on the controller's file system.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
}

/// What a plugin may do.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Grants {
    /// Prefixes of the label keys that it may set and remove on its rollout's clusters. `""` covers every key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: Vec<Name>,
    /// Prefixes of the annotation keys that it may set and remove on its rollout's clusters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: Vec<Name>,
    /// Whether it may add clusters to a selection, beside dropping and reordering them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add_clusters: bool,
    /// Whether it may put conditions of its own on a rollout. A built-in plugin always may.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: bool,
}

/// What one call of a plugin may use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Limits {
    /// Wall time in milliseconds, host calls included.
    #[schemars(range(min = 1, max = 60_000))]
    pub time_millis: u32,
    /// Memory in MiB.
    #[serde(rename = "memoryMiB")]
    #[schemars(range(min = 1, max = 1024))]
    pub memory_mib: u32,
    /// The answer and effects together, in KiB.
    #[serde(rename = "outputKiB")]
    #[schemars(range(min = 1, max = 65_536))]
    pub output_kib: u32,
    /// The state kept between actions for one cluster, in bytes.
    #[schemars(range(max = 4096))]
    pub state_bytes: u32,
    /// Calls that run at the same time.
    #[schemars(range(min = 1, max = 64))]
    pub concurrent_calls: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Limits { time_millis: 5000, memory_mib: 64, output_kib: 4096, state_bytes: 256, concurrent_calls: 4 }
    }
}

/// Whether a plugin is in service, and which component serves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PluginStatus {
    /// Available, Progressing and Degraded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// The version that the serving component gives for itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// The digest of the serving component.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Name,
}

/// A Plugin as the hub stores it.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredPlugin {
    /// Its metadata.
    pub metadata: Meta,
    /// Its spec, or why that cannot be read.
    pub spec: Result<PluginSpec, String>,
    /// Its status.
    pub status: PluginStatus,
}

impl StoredPlugin {
    pub(crate) fn read(parts: Parts) -> StoredPlugin {
        let status = parse_part("status", parts.status).unwrap_or_default();
        StoredPlugin { spec: parse_part("spec", parts.spec), status, metadata: parts.metadata }
    }
}
