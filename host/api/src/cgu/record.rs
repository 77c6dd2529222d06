//! The status fields that Tranche adds to TALM's.

use std::{collections::BTreeMap, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PluginUse, Reference, StartLabel};
use crate::{Labels, Name, Time, is_default, plugin::GroupKind};

/// What Tranche records beyond TALM's fields.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Record {
    /// What the rollout is waiting for, other than clusters at work.
    #[serde(default, skip_serializing_if = "is_default")]
    pub waiting: Vec<String>,
    /// What an operator should know, though it stops nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub warnings: Vec<String>,
    /// How many of the selected clusters have each result, or are `Waiting` or `InFlight`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: BTreeMap<Name, u32>,
    /// What `status.clusters` does not say of the selected clusters, grouped by result and reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub results: Vec<ResultGroup>,
    /// What the hub showed of the clusters that started and did not complete, at the moment that each ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub causes: Vec<CauseGroup>,
    /// When each of `status.clusters` ran, in order: its start in seconds after the start before it (or after 1970),
    /// `+`, and the seconds that it took.
    #[serde(default, skip_serializing_if = "is_default")]
    pub times: String,
    /// Digests of the policies' text that each of `status.clusters` completed on, in order. An empty entry repeats
    /// the one before it, and `-` stands for none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub texts: String,
    /// The listed policies that are not rolled out, and that every cluster must still meet.
    #[serde(default, skip_serializing_if = "is_default")]
    pub checked_policies: Vec<Reference>,
    /// The last restore from a backup that the rollout has gone on after.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restore: Name,
    /// The ManifestWorkReplicaSets that are rolled out, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub templates: Vec<Name>,
    /// Whether the plan's last batch is a sliding window.
    #[serde(default, skip_serializing_if = "is_default")]
    pub sliding: bool,
    /// The value of `spec.retry` that this attempt answers to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: i64,
    /// The clusters of a retry that has yet to start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retrying: Option<Vec<Name>>,
    /// The last few attempts before this one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempts: Vec<Attempt>,
    /// What was true at the start. Absent before then, and in a rollout that TALM started and still runs.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<Start>,
    /// The labels that each plugin has asked to be recorded, as they were when each cluster started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub start_labels: Arc<BTreeMap<Name, Vec<StartLabel>>>,
    /// The time that counts against the timeouts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clock: Clock,
    /// The actions that plugins still owe, or will.
    #[serde(default, skip_serializing_if = "is_default")]
    pub actions: Vec<OpenActions>,
    /// What plugins kept for the rollout, and for clusters that did not complete, when those closed. A retry gets it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub closed_state: Vec<ClosedState>,
    /// The objects that have been made for plugins, or may have been.
    #[serde(default, skip_serializing_if = "is_default")]
    pub objects: Vec<PluginObject>,
    /// Since when each timed-out cluster that is soaking has been compliant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub recovering: BTreeMap<Name, Time>,
    /// The clusters whose backup is `Starting`, and on which an earlier one's namespace may still exist.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clearing: Vec<Name>,
    /// The latest requests of operators that concern the rollout, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steering: Vec<RequestRecord>,
    /// The RolloutApprovals that count, by stage. Each is written as in an approval's annotation.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approvals: Labels,
    /// Why it starts no other cluster, though nobody has paused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// The plugins that have asked for a hold, with their reasons. These stand until someone resumes the rollout.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugin_holds: BTreeMap<Name, String>,
    /// When someone last released a hold, by its reason, or for a plugin's by `HeldByPlugin/<plugin>`. What had happened by then holds the rollout no more.
    #[serde(default, skip_serializing_if = "is_default")]
    pub released: BTreeMap<Name, Time>,
    /// Since when each completed cluster has been non-compliant or unavailable. It has the 200 earliest.
    #[serde(default, skip_serializing_if = "is_default")]
    pub broken: BTreeMap<Name, Time>,
    /// How many turns each cluster has had in this attempt before its present one, if it has had any.
    #[serde(default, skip_serializing_if = "is_default")]
    pub earlier_turns: BTreeMap<Name, u32>,
}

impl Record {
    /// The objects that a plugin has asked for in its subjects' present turns.
    pub fn present_objects(&self, plugin: &str) -> impl Iterator<Item = &PluginObject> {
        let turn = |cluster| self.earlier_turns.get(cluster).copied().unwrap_or(0);
        self.objects.iter().filter(move |it| it.id.plugin == plugin && it.turn == turn(&it.id.cluster))
    }
}

/// An operator's request.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RequestRecord {
    /// `pause`, `resume`, `cancel`, `retry`, `skip`, `approve`, `freeze` or `unfreeze`.
    pub verb: Name,
    /// The name of its object.
    pub name: Name,
    /// Who asked.
    pub by: Name,
    /// When.
    pub at: Time,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: String,
    /// The first clusters of a skip, the stage of an approval, or the selector of a freeze.
    #[serde(default, skip_serializing_if = "is_default")]
    pub subject: String,
    /// When a freeze expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// A hold: the rollout starts no other cluster, and its clock stands still once none is in flight.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    /// Its cause, as the reason of `Progressing`.
    pub reason: Name,
    /// When it began. A RolloutResume names it by this.
    pub since: Time,
}

/// The spec that a running rollout follows, by which an edit is told.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AppliedSpec {
    /// `managedPolicies`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub policies: Vec<Name>,
    /// `canaries`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub canaries: Vec<Name>,
    /// The planned clusters that `clusters` names, as positions in the plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub named: String,
    /// The clusters that it names and that were not selected, as when a plugin left them out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unselected: Vec<Name>,
    /// A digest of each field that cannot change after the start, unless that is empty.
    #[serde(default, skip_serializing_if = "is_default")]
    pub fixed: Labels,
}

/// Clusters that have the same result, for the same reason.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ResultGroup {
    /// `AlreadyCompliant`, `NotBound`, `NeverStarted`, `Removed`, `Skipped` or `Deselected`; or, if something holds them, `Waiting`.
    pub result: Name,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Name,
    /// The clusters.
    pub clusters: Vec<Name>,
}

/// Clusters of which the hub showed the same when they ended.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct CauseGroup {
    /// The policy that they were at, if it reported a violation.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub policy: Option<Name>,
    /// What it reported, cut short. Where texts would take too much room they are masked, or replaced by `...`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub violation: Option<Name>,
    /// Whether they were available, if their ManagedClusters said.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub available: Option<bool>,
    /// The clusters.
    pub clusters: Vec<Name>,
}

/// A run of a rollout that was later retried.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Attempt {
    /// Which attempt it was, counted from 1.
    pub number: u32,
    /// When it started, if it did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it had ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// The reason of its `Succeeded` condition.
    pub reason: Name,
    /// The message of that condition.
    pub message: String,
    /// How many clusters had each result.
    #[serde(default, skip_serializing_if = "is_default")]
    pub counts: BTreeMap<Name, u32>,
    /// The first few clusters that started and did not complete, each with its result and reason.
    #[serde(default, skip_serializing_if = "is_default")]
    pub failures: Vec<String>,
}

/// What was true when a rollout started.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Start {
    /// How many of the plan's first batches are canaries.
    #[serde(default)]
    pub canaries: u32,
    /// For each policy, the planned clusters that did not owe it, as positions in the plan from 0: `2,5-9`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_owed: BTreeMap<Name, String>,
    /// The planned clusters that got no pre-caching or backup, since they read Compliant. They are written the same way.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unprepared: String,
    /// The plugins in use, each with the digest of its component. A built-in one has none: it follows Tranche.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugins: Labels,
    /// Those of them that act for real. One that stops, as in monitor mode, still owes its closing actions.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acting: Vec<Name>,
    /// Those that have been called at `before-enable`, and so may have acted on clusters that have not started.
    #[serde(default, skip_serializing_if = "is_default")]
    pub acting_early: Vec<Name>,
    /// Whether they need the grant `fleet` to see other clusters. They do not in a rollout that is older than that grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub needs_fleet_grant: bool,
    /// The settings that the spec gave them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub settings: Vec<PluginUse>,
    /// The planned clusters that were unavailable when they started, as positions in the plan.
    #[serde(default, skip_serializing_if = "is_default")]
    pub offline: String,
    /// The spec that the rollout follows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub spec: Option<AppliedSpec>,
}

/// The time that counts against a rollout's timeouts.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Clock {
    /// The last valid `timeout`, which holds while the spec has an invalid one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: i64,
    /// The same for `clusterTimeout`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_timeout: i64,
    /// Since when the clock has stood still.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stopped_at: Option<Time>,
    /// For how many seconds it stood still before that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped_seconds: i64,
    /// How many of those seconds fell in the current batch.
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch_stopped_seconds: i64,
    /// The seconds that each cluster of the current batch gets at least, if the batch's share is less.
    #[serde(default, skip_serializing_if = "is_default")]
    pub least_seconds: i64,
    /// Since when the other clusters have waited for the canaries to run an edited policy.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub canaries_rerun_at: Option<Time>,
}

/// Clusters that are at the same place in their actions.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct OpenActions {
    /// The clusters. An entry with none is about the rollout itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<Name>,
    /// `BeforeEnable`, `Starting`, `Idle`, `Applying`, `Applied` or `Closing`.
    pub stage: Name,
    /// The outcome that they are closing with.
    #[serde(default, skip_serializing_if = "is_default")]
    pub outcome: Name,
    /// The plugins that have finished this stage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub done: Vec<Name>,
    /// What each plugin asked to keep for its next action.
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: BTreeMap<Name, String>,
    /// The places that they hold under gates' claims, each as `<plugin>/<key>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub claims: Vec<Name>,
    /// The plugins that may have acted on them before they stopped acting for real.
    #[serde(default, skip_serializing_if = "is_default")]
    pub owing: Vec<Name>,
}

/// What plugins kept for a cluster, or for the rollout, that has closed.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ClosedState {
    /// The cluster; none for the rollout itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: Name,
    /// The attempt in which it closed, counted from 1.
    pub attempt: u32,
    /// How many turns it had had in that attempt before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: u32,
    /// What each plugin asked to keep.
    pub state: BTreeMap<Name, String>,
}

/// Names an object that a plugin asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ObjectId {
    /// The cluster that it is for; none if it is for the rollout itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster: Name,
    /// The plugin.
    pub plugin: Name,
    /// Whether it is on that cluster, and not on the hub.
    #[serde(default, skip_serializing_if = "is_default")]
    pub on_spoke: bool,
    /// Its kind.
    #[serde(flatten)]
    pub kind: GroupKind,
    /// Its namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Name,
    /// Its name.
    pub name: Name,
}

/// An object that has been made for a plugin, or may have been. It is listed before it is made.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PluginObject {
    /// Which object.
    #[serde(flatten)]
    pub id: ObjectId,
    /// The value of its label `tranche.dev/plugin-owner`.
    pub owner: Name,
    /// How many attempts there had been before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub attempt: u32,
    /// How many turns its cluster had had in this attempt before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub turn: u32,
    /// Whether it stays when its cluster or rollout has closed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep: bool,
}
