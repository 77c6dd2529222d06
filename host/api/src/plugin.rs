//! The Plugin resource: an administrator's decision to run a component, with its grants, limits and settings.

mod controls;
mod grants;
mod source;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use wildmatch::WildMatch;

pub use controls::*;
pub use grants::*;
pub use source::*;

use crate::{
    Meta, Name, Time,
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
    printcolumn = r#"{"name":"Progressing","type":"string","jsonPath":".status.conditions[?(@.type==\"Progressing\")].status"}"#,
    printcolumn = r#"{"name":"Degraded","type":"string","jsonPath":".status.conditions[?(@.type==\"Degraded\")].status"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".status.conditions[-1:].reason"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".status.conditions[-1:].message"}"#,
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
    /// The namespaces whose ClusterGroupUpgrades may use it. None means all. `*` stands for any characters.
    #[schemars(inner(pattern(NAMESPACE_PATTERN)))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_namespaces: Vec<Name>,
    /// The namespaces whose ClusterGroupUpgrades use it whether they name it or not. `*` stands for any characters.
    #[schemars(inner(pattern(NAMESPACE_PATTERN)))]
    #[serde(default, skip_serializing_if = "is_default")]
    pub required_namespaces: Vec<Name>,
    /// The hook points that its component may use. None means those of the version that serves, or any at first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hook_points: Vec<Name>,
    /// Whether only to record, in Events, what it would do. It then holds nothing up, and only its GETs go out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub monitor: bool,
    /// Managed follows the spec. Unmanaged keeps the component and settings that are loaded. Removed unloads it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub management_state: ManagementState,
}

/// Anything else, such as a regular expression, would match no namespace, and so require nothing.
const NAMESPACE_PATTERN: &str = "^[a-z0-9*-]+$";

/// Whether an entry of `allowedNamespaces` or `requiredNamespaces` covers a namespace.
pub fn covers(entry: &str, namespace: &str) -> bool {
    WildMatch::new(entry).matches(namespace)
}

/// Whether Tranche looks after a plugin.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would turn the schema's plain enum into a oneOf")]
pub enum ManagementState {
    #[default]
    Managed,
    Unmanaged,
    Removed,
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
    /// HTTP requests and hub reads in one call.
    #[schemars(range(max = 10_000))]
    pub requests: u32,
    /// The body of one HTTP reply, or one page of a hub read, in KiB.
    #[serde(rename = "replyKiB")]
    #[schemars(range(min = 1, max = 16_384))]
    pub reply_kib: u32,
}

impl Default for Limits {
    fn default() -> Self {
        Limits {
            time_millis: 5000,
            memory_mib: 64,
            output_kib: 4096,
            state_bytes: 256,
            concurrent_calls: 4,
            requests: 200,
            reply_kib: 1024,
        }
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
    /// The points at which the serving component is called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hook_points: Vec<Name>,
    /// The settings that each component in use was last checked against. It keeps them while the spec does not load.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked_settings: Vec<CheckedSettings>,
    /// For an OCI source: the artifact that the reference stood for, as `registry/repository@sha256:<hex>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub resolved: String,
    /// What its inspect hook found last.
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings: Vec<Finding>,
    /// How many more findings there are than are kept here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub findings_omitted: u32,
}

/// Settings that are known to fit a component.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CheckedSettings {
    /// The component's digest.
    pub digest: Name,
    /// The settings.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::any_object")]
    pub settings: Map<String, Value>,
}

/// Something that an inspect hook found.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finding {
    /// The kind of the object that it is about.
    #[serde(flatten)]
    pub kind: GroupKind,
    /// The object's namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Name,
    /// The object's name.
    pub name: Name,
    /// What was found, in CamelCase.
    pub reason: Name,
    /// What was found and what to do, for people.
    pub message: String,
    /// When it was first found. The host sets this.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
}

/// A Plugin as the hub stores it.
#[derive(Clone, Debug, PartialEq)]
pub struct StoredPlugin {
    /// Its metadata.
    pub metadata: Meta,
    /// Its spec, or why that cannot be read.
    pub spec: Result<PluginSpec, String>,
    /// Its `requiredNamespaces`, which count even if the rest of the spec cannot be read.
    pub required_namespaces: Vec<Name>,
    /// Its status.
    pub status: PluginStatus,
}

impl StoredPlugin {
    pub(crate) fn read(parts: Parts) -> StoredPlugin {
        let status = parse_part("status", parts.status).unwrap_or_default();
        let spec: Result<PluginSpec, _> = parse_part("spec", parts.spec);
        let required_namespaces = spec.as_ref().map(|spec| spec.required_namespaces.clone()).unwrap_or_else(|_| {
            let spec: Value = parse_part("spec", parts.spec).unwrap_or_default();
            crate::items(&spec["requiredNamespaces"]).iter().filter_map(Value::as_str).map(Name::new).collect()
        });
        StoredPlugin { spec, required_namespaces, status, metadata: parts.metadata }
    }
}
