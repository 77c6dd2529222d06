//! How far an image-based upgrade has come.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{Name, Time, condition::Condition, is_default};

/// How far an image-based upgrade has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageBasedGroupUpgradeStatus {
    /// The generation of the spec that this speaks of.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// Never written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// Never written.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// `Progressing`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// What each cluster has done, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<ClusterActions>,
    /// What Tranche records beyond TALM's fields.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tranche: PlanRecord,
}

/// What a cluster has done.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClusterActions {
    /// The cluster's name.
    pub name: Name,
    /// What it is doing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub current_action: Option<ActionMessage>,
    /// What it has completed, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub completed_actions: Vec<ActionMessage>,
    /// What it has failed at, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failed_actions: Vec<ActionMessage>,
}

/// An action of one cluster.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ActionMessage {
    /// The action's name.
    pub action: Name,
    /// Why it failed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub message: String,
}

/// How the plan has gone.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PlanRecord {
    /// For each step that has begun: `InProgress`, `Succeeded`, `Failed`, or `Ended` if its ClusterGroupUpgrade was
    /// deleted before Tranche saw it. A step that has ended is never run again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steps: Vec<Name>,
    /// Once every step has ended: `Succeeded`, `Failed` if a step or any cluster's action did, or `NoClusters`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub verdict: Name,
}
