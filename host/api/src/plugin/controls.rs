//! What an administrator says of plugins that must outlast any Plugin: that one is required, and that a component
//! must not run.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::NAMESPACE_PATTERN;
use crate::{Name, is_default};

/// Says that rollouts must use a plugin. They wait while it is missing.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "PluginRequirement",
    doc = "Says that rollouts must use a plugin. They wait while it is missing.",
    printcolumn = r#"{"name":"Plugin","type":"string","jsonPath":".spec.plugin"}"#,
    printcolumn = r#"{"name":"Namespaces","type":"string","jsonPath":".spec.namespaces"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
pub struct RequirementSpec {
    /// The name of the Plugin.
    pub plugin: Name,
    /// The namespaces whose ClusterGroupUpgrades use it whether they name it or not. `*` stands for any characters.
    #[schemars(inner(pattern(NAMESPACE_PATTERN)))]
    pub namespaces: Vec<Name>,
}

/// Stops a component from running, under any Plugin and in any rollout.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "PluginRevocation",
    doc = "Stops a component from running, under any Plugin and in any rollout.",
    printcolumn = r#"{"name":"Continue","type":"boolean","jsonPath":".spec.continueRollouts"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RevocationSpec {
    /// The digest of the component's bytes, as `sha256:<hex>`.
    #[schemars(regex(pattern = r"^sha256:[0-9a-f]{64}$"))]
    pub digest: Name,
    /// Whether the rollouts that need it go on without it. Otherwise they wait.
    #[serde(default, skip_serializing_if = "is_default")]
    pub continue_rollouts: bool,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 256))]
    pub reason: String,
}
