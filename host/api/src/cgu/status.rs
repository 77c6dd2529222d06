//! The status fields that Tranche shares with TALM. Empty values are left out, as TALM leaves them out.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Record, Reference};
use crate::{Labels, Name, Time, condition::Condition, is_default};

/// How far a rollout has come. This is its whole state.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGroupUpgradeStatus {
    /// Plugins' conditions, then the rollout's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// The size of a batch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub computed_max_concurrency: i64,
    /// The clusters of each batch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remediation_plan: Arc<Vec<Vec<Name>>>,
    /// The policies that are rolled out, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_policies_for_upgrade: Vec<Reference>,
    /// The namespace of each policy that is rolled out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_policies_ns: Labels,
    /// The policies that every selected cluster complied with already.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_policies_compliant_before_upgrade: Vec<Name>,
    /// The operator subscriptions in each policy, as JSON.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_policies_content: BTreeMap<Name, String>,
    /// The rollout's Placements.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placements: Vec<Name>,
    /// The rollout's PlacementBindings.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement_bindings: Vec<Name>,
    /// The rollout's PlacementRules, which stand in for Placements that could not select its clusters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub placement_rules: Vec<Name>,
    /// The enforced copies of policies that an older TALM made.
    #[serde(default, skip_serializing_if = "is_default")]
    pub copied_policies: Vec<Name>,
    /// The name that each of the rollout's objects was given.
    #[serde(default, skip_serializing_if = "is_default")]
    pub safe_resource_names: Labels,
    /// How each cluster ended, in the order that they did.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<ClusterResult>")]
    // Each status shares these with the one before it. The `Arc` lets two that share all compare at once. A vector
    // allocates room for 64 entries at a time, so those are pointers, for the sake of thousands of one-site rollouts.
    pub clusters: Arc<imbl::Vector<Arc<ClusterResult>>>,
    /// The clock and the current batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub status: Option<Progress>,
    /// The state of pre-caching.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub precaching: Option<Precaching>,
    /// The state of the backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub backup: Option<Backup>,
    /// What Tranche records beyond TALM's fields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tranche: Record,
}

/// How a cluster ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterResult {
    /// The cluster's name.
    pub name: Name,
    /// `complete`, `timedout`, `failed`, `refused`, `removed` or `cancelled`.
    pub state: Name,
    /// Why it did not complete, where the state does not say.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The policy that it had not got past.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_policy: Option<CurrentPolicy>,
    /// The ManifestWork that it had not got past.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_manifest_work: Option<CurrentManifestWork>,
}

/// The policy that a cluster had not got past.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CurrentPolicy {
    /// The policy's name.
    pub name: Name,
    /// The cluster's compliance with it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Name,
}

/// The ManifestWork that a cluster had not got past.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CurrentManifestWork {
    /// The template's name.
    pub name: Name,
    /// The state of the work's manifests.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::any_object")]
    pub status: Map<String, Value>,
}

/// The clock and the current batch.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// When the first batch started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When the rollout had ended and cleaned up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// The current batch, counted from 1.
    #[serde(default, skip_serializing_if = "is_default")]
    pub current_batch: i64,
    /// When the current batch started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_batch_started_at: Option<Time>,
    /// Where each cluster of the current batch is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub current_batch_remediation_progress: BTreeMap<Name, ClusterProgress>,
}

/// Where a cluster of the current batch is.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterProgress {
    /// `NotStarted`, `InProgress`, `Completed`, or `Stopped` if it ended in any other way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: Name,
    /// The policy that it is at, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy_index: Option<i64>,
    /// The ManifestWork that it is at, counted from 0.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub manifest_work_index: Option<i64>,
    /// When it started, if that was not with its batch.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When its soak began.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_compliant_at: Option<Time>,
    /// When its soak began, as TALM 4.12 spelt it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub first_complaint_at: Option<Time>,
}

/// The state of pre-caching.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Precaching {
    /// What is pulled.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<PrecachingSpec>,
    /// The state of each cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Arc<Labels>,
    /// Deprecated, and never filled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<Name>,
}

/// What pre-caching pulls.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PrecachingSpec {
    /// The OpenShift release image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub platform_image: String,
    /// The release image of each architecture that the clusters have reported, if the update graph names the image.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform_images: Option<BTreeMap<Name, String>>,
    /// Operator catalog images.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operators_indexes: Vec<String>,
    /// Operators, each as `<package>:<channel>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operators_packages_and_channels: Vec<String>,
    /// Patterns of images to leave out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclude_precache_patterns: Vec<String>,
    /// The free disk space needed, in whole GiB.
    #[serde(default, skip_serializing_if = "is_default")]
    pub space_required: String,
    /// Further images.
    #[serde(default, skip_serializing_if = "is_default")]
    pub additional_images: Vec<String>,
}

/// The state of the backup.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Backup {
    /// When it started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// The state of each cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub status: Arc<Labels>,
    /// Deprecated, and never filled.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<Name>,
}
