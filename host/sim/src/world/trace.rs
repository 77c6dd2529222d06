//! The trace of a run: all that happened in it, in order. Reports and tests are made from it.

use chrono::TimeDelta;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Name,
    cgu::ClusterResult,
    condition::Condition,
    plugin::{Finding, GroupKind},
    version::Version,
};
use tranche_core::hook::{Change, Failure, Point};

use super::{Answer, CampaignEvent, Command, Fault, Job, JobEvent};
use crate::outside::Exchange;

/// Something that happened, and when.
#[derive(Clone, Debug, PartialEq)]
pub struct TraceEntry {
    /// The time since zero.
    pub at: TimeDelta,
    /// What happened.
    pub what: TraceEvent,
}

/// What happened. `cgu` is a ClusterGroupUpgrade, or the default key for an inspection, and `policy` a root policy
/// or a template.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum TraceEvent {
    /// A rollout began to enforce a policy on a cluster, or gave it a ManifestWork.
    Enforced { cgu: Key, cluster: Name, policy: Key },
    /// It stopped, whether or not the cluster had complied.
    Withdrawn { cgu: Key, cluster: Name, policy: Key },
    /// A site was sent the approval of an InstallPlan.
    Approved { cluster: Name, plan: Name },
    /// A site reported that it complies with a policy, or that it no longer does.
    Compliance { cluster: Name, policy: Key, compliant: bool },
    /// A site really came to have another version. It reports that a little later.
    Version { cluster: Name, from: Version, to: Version },
    /// A campaign's status changed in this way.
    Campaign { campaign: Key, news: CampaignEvent },
    /// A site went offline or came back.
    Connection { cluster: Name, online: bool },
    /// A site that had completed lost its policies or its connection, for good.
    Broke { cluster: Name },
    /// Something became of a pre-caching or backup Job on a site.
    Job { cluster: Name, job: Job, news: JobEvent },
    /// One of a cluster's labels or annotations changed, by an action or else by a user.
    Metadata { cluster: Name, change: Change, by_action: bool },
    /// A rollout got a condition, or its status, reason or message changed.
    Condition { cgu: Key, condition: Condition },
    /// A batch, counted from 1, was opened.
    Batch { cgu: Key, number: usize, of: usize, clusters: Vec<Name> },
    /// A cluster's result was recorded or changed.
    Result { cgu: Key, result: ClusterResult },
    /// A rollout's status gained this in `tranche.waiting`.
    Waiting { cgu: Key, text: String },
    /// A rollout's status gained this in `tranche.warnings`.
    Warning { cgu: Key, text: String },
    /// An Event was created about a rollout or, if `cgu` has no namespace, a Plugin. This is the whole object.
    Event { cgu: Key, event: Value },
    /// A plugin's call gave no answer.
    PluginFailed { cgu: Key, plugin: Name, point: Point, failure: Failure },
    /// A plugin made an HTTP request.
    Requested { cgu: Key, plugin: Name, exchange: Exchange },
    /// A Plugin got a condition, or its status, reason or message changed.
    PluginCondition { plugin: Name, condition: Condition },
    /// A Plugin's status gained a finding or a new message for one, or lost one.
    Finding { plugin: Name, finding: Finding, holds: bool },
    /// An object of a kind that only plugins read is gone from the hub.
    OtherGone { kind: GroupKind, key: Key },
    /// The engine applied an object that a plugin had asked for, or deleted it.
    PluginObject { kind: GroupKind, key: Key, is_applied: bool },
    /// A user created, patched or deleted an object. If the API server refused, this is why.
    Edited { kind: Name, key: Key, verb: &'static str, refusal: Option<String> },
    /// An operator ran a command.
    Steered { command: Command, answer: Answer },
    /// The manifests were applied again, which changed these objects or made them again.
    Reapplied { restored: Vec<(Kind, Key)> },
    /// A rollout began to hold for this reason, or its hold was lifted.
    Hold { cgu: Key, reason: Name, holds: bool },
    /// The engine made a CGU or an IBGU, or made or changed a ConfigMap.
    Made { kind: Kind, key: Key },
    /// A CGU, an IBGU, a Campaign or a ManagedCluster is gone from the hub.
    Gone { kind: Kind, key: Key },
    /// A fault was injected.
    Fault(Fault),
}
