//! The steps of a plan, and the plans that are allowed.

use std::{collections::BTreeMap, fmt};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::Action::*;
use super::Stage;
use crate::{
    Name,
    cgu::{IntOrString, PluginUse, default_timeout},
    is_default,
};

/// One step of a plan, which becomes one ClusterGroupUpgrade.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PlanStep {
    /// What each cluster does, in order: Prep, Upgrade, Rollback, Abort, AbortOnFailure, FinalizeUpgrade or
    /// FinalizeRollback.
    #[schemars(with = "Vec<String>", length(max = 4))]
    pub actions: Vec<Action>,
    /// How fast to go, and for how long.
    pub rollout_strategy: RolloutStrategy,
    /// The Plugins that the step uses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugins: Vec<PluginUse>,
}

/// How fast a step goes, and for how long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutStrategy {
    /// The most clusters at once.
    pub max_concurrency: i64,
    /// Minutes that the step may take.
    #[serde(default = "default_timeout")]
    pub timeout: i64,
    /// Clusters that go first, one at a time. If one does not complete, the step ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub canaries: Vec<Name>,
    /// `Batch` (the default) or `Sliding`, as in a ClusterGroupUpgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Name,
    /// Minutes that each cluster may take, from its own start. 0 means no limit of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_timeout: i64,
    /// How many clusters may fail or time out, as a count or as a share such as `2%`. Past that, no other starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<IntOrString>,
    /// The same for each value of a label, by the label's key. Past that, no other cluster with that value starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_failures_per_label: BTreeMap<Name, IntOrString>,
}

/// Something that a cluster is asked to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each is the action of that name")]
pub enum Action {
    Prep,
    Upgrade,
    Rollback,
    Abort,
    AbortOnFailure,
    FinalizeUpgrade,
    FinalizeRollback,
}

impl Action {
    /// The stage that it puts an ImageBasedUpgrade in.
    pub fn stage(self) -> Stage {
        match self {
            Prep => Stage::Prep,
            Upgrade => Stage::Upgrade,
            Rollback => Stage::Rollback,
            Abort | AbortOnFailure | FinalizeUpgrade | FinalizeRollback => Stage::Idle,
        }
    }

    /// Its name as it is spelt in labels and in objects' names.
    pub fn lower(self) -> String {
        self.to_string().to_lowercase()
    }
}

impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// The plans that are allowed, each as the actions of its steps.
pub const SHAPES: [&[&[Action]]; 26] = [
    &[&[Prep]],
    &[&[Prep], &[Upgrade]],
    &[&[Prep, Upgrade]],
    &[&[Prep], &[Upgrade], &[FinalizeUpgrade]],
    &[&[Prep], &[Upgrade, FinalizeUpgrade]],
    &[&[Prep, Upgrade], &[FinalizeUpgrade]],
    &[&[Prep, Upgrade, FinalizeUpgrade]],
    &[&[Rollback]],
    &[&[Rollback], &[FinalizeRollback]],
    &[&[Rollback, FinalizeRollback]],
    &[&[Upgrade]],
    &[&[Upgrade], &[FinalizeUpgrade]],
    &[&[Upgrade, FinalizeUpgrade]],
    &[&[FinalizeUpgrade]],
    &[&[FinalizeRollback]],
    &[&[Abort]],
    &[&[AbortOnFailure]],
    &[&[Prep], &[Abort]],
    &[&[Prep], &[AbortOnFailure]],
    &[&[Prep], &[AbortOnFailure], &[Upgrade]],
    &[&[Prep], &[AbortOnFailure], &[Upgrade], &[AbortOnFailure]],
    &[&[Prep], &[Upgrade], &[AbortOnFailure]],
    &[&[Prep, Upgrade], &[AbortOnFailure]],
    &[&[Prep], &[AbortOnFailure], &[Upgrade], &[AbortOnFailure], &[FinalizeUpgrade]],
    &[&[Prep], &[Upgrade], &[AbortOnFailure], &[FinalizeUpgrade]],
    &[&[Prep, Upgrade], &[AbortOnFailure], &[FinalizeUpgrade]],
];

pub(super) fn has_a_shape(plan: &[PlanStep]) -> bool {
    SHAPES.iter().any(|shape| shape.iter().copied().eq(plan.iter().map(|step| step.actions.as_slice())))
}

/// [`has_a_shape`] in CEL, whose lists are written as JSON's.
pub(super) fn shape_rule() -> String {
    let shapes = serde_json::json!(SHAPES).to_string().replace('"', "'").replace(',', ", ");
    format!("{shapes}.exists(x, x == self.map(y, y.actions))")
}
