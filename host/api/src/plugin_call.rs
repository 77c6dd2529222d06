//! The PluginCall resource: a call that failed or refused, kept so that it can be replayed.
//!
//! It is cluster-scoped, since it holds what a plugin was granted to read, which a rollout's owner may not be.

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Time, is_default};

/// Label: the Plugin that was called.
pub const PLUGIN_LABEL: &str = "tranche.dev/plugin";
/// Label: the name of the CGU that the call was about.
pub const ROLLOUT_LABEL: &str = "tranche.dev/rollout";
/// Label: that CGU's namespace.
pub const ROLLOUT_NAMESPACE_LABEL: &str = "tranche.dev/rollout-namespace";
/// Label: a hash that the records of one error share.
pub const FAULT_LABEL: &str = "tranche.dev/fault";
/// Annotation: when the controller deletes the record, in RFC 3339. Without it, only newer records displace it.
pub const EXPIRES_ANNOTATION: &str = "tranche.dev/expires";

/// A plugin's call that failed or refused. Only `data` is replayed: the other fields are there to find it by.
// Every field but `format` has a default, so that a record of another format is read far enough to be told so.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "PluginCall",
    doc = "A plugin's call that failed or refused, which `tranche plugin replay` repeats.",
    printcolumn = r#"{"name":"Plugin","type":"string","jsonPath":".spec.plugin"}"#,
    printcolumn = r#"{"name":"Rollout","type":"string","jsonPath":".spec.rollout"}"#,
    printcolumn = r#"{"name":"Point","type":"string","jsonPath":".spec.point"}"#,
    printcolumn = r#"{"name":"Cluster","type":"string","jsonPath":".spec.clusters[0]"}"#,
    printcolumn = r#"{"name":"Verdict","type":"string","jsonPath":".spec.verdict"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Message","type":"string","jsonPath":".spec.message"}"#,
    printcolumn = r#"{"name":"Digest","type":"string","priority":1,"jsonPath":".spec.digest"}"#
)]
pub struct PluginCallSpec {
    /// The version of the format of `data`.
    pub format: u32,
    /// The name of the Plugin.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugin: Name,
    /// The digest of the component that was called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub digest: Name,
    /// The ClusterGroupUpgrade, as `namespace/name`. An inspection has none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: String,
    /// The point at which it was called.
    #[serde(default, skip_serializing_if = "is_default")]
    pub point: Name,
    /// When it was called.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub time: Option<Time>,
    /// Why it is kept: `error`, `denied`, `refuse` or `failed`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Name,
    /// The error, or the plugin's reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
    /// The first of the clusters that got this verdict.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<Name>,
    /// The parts that were left out of `data` to make it fit: `status`, `clusters`, `views`, `replies` or `all`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cut: Vec<Name>,
    /// The call's input, the replies that it got and its answer, as JSON in gzip in base64.
    #[serde(default, skip_serializing_if = "is_default")]
    pub data: String,
}
