//! How far a campaign has come. With its rollouts and the fleet, this is its whole state.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::HubStatus;
use crate::{
    Name, Time,
    cgu::{Hold, RequestRecord},
    condition::Condition,
    is_default,
};

/// How far a campaign has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CampaignStatus {
    /// The generation of the spec that the campaign and its rollouts follow.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed_generation: i64,
    /// `Validated`, `Progressing` and, once it has ended, `Succeeded`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
    /// When its first ring was opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// When it ended.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub completed_at: Option<Time>,
    /// How many times it has gone on after an ending.
    #[serde(default, skip_serializing_if = "is_default")]
    pub restarts: u32,
    /// Why it starts no other cluster, though nobody has paused it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hold: Option<Hold>,
    /// The sums over its rings.
    #[serde(default)]
    pub counts: Counts,
    /// Each ring, in the order of the spec.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rings: Vec<RingStatus>,
    /// Each hub, if it spans hubs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hubs: Vec<HubStatus>,
    /// The clusters that it has given up on or cannot take, grouped by cause.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stragglers: Vec<Straggling>,
    /// Every rollout that it has made, oldest first, with the results of those that have ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollouts: Vec<Arc<RolloutRecord>>,
    /// The latest requests of operators, oldest first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub steering: Vec<RequestRecord>,
    /// What it has taken in of its spec, its hops and operators' requests.
    #[serde(default, skip_serializing_if = "is_default")]
    pub observed: Observed,
}

impl CampaignStatus {
    /// The attempt that a cancel or a skip names, counted from 1.
    pub fn attempt(&self) -> u32 {
        self.restarts.saturating_add(1)
    }

    /// The ring of that name.
    pub fn ring(&self, name: &str) -> Option<&RingStatus> {
        self.rings.iter().find(|ring| ring.name == name)
    }
}

/// How many clusters of a ring, a hub or a campaign stand how. Every field is always written, since a top hub reads them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Counts {
    /// The clusters that count towards promotion: those from `succeeded` to `stragglers`.
    pub total: u32,
    /// They have completed the last hop, and report its version.
    pub succeeded: u32,
    /// A rollout is at work on them.
    pub in_flight: u32,
    /// They wait for their turn, or have completed a hop and have yet to report its version.
    pub waiting: u32,
    /// They did not complete a hop, and will be tried again.
    pub retrying: u32,
    /// They have had all their tries.
    pub stragglers: u32,
    /// Of `succeeded`, those that are unavailable or no longer compliant.
    pub unsound: u32,
    /// Of `unsound`, those that are no longer compliant.
    pub relapsed: u32,
    /// Those that count against the failure budget: the stragglers, and those whose last try began and failed.
    pub failed: u32,
    /// An operator has skipped them.
    pub skipped: u32,
    /// They are past the last hop's version, or have it with nothing to check.
    pub ahead: u32,
    /// No hop fits their version, or they report none.
    pub unfit: u32,
    /// Those that have a slot, or could use one now.
    pub due: u32,
    /// The clusters among which a ring by count or share is chosen.
    pub candidates: u32,
    /// The rollouts that hold.
    pub held_rollouts: u32,
    /// The rollouts that wait for an approval.
    pub unapproved_rollouts: u32,
}

impl Counts {
    /// The name of each field in the status, with its value.
    pub fn fields(&mut self) -> [(&'static str, &mut u32); 16] {
        [
            ("total", &mut self.total),
            ("succeeded", &mut self.succeeded),
            ("inFlight", &mut self.in_flight),
            ("waiting", &mut self.waiting),
            ("retrying", &mut self.retrying),
            ("stragglers", &mut self.stragglers),
            ("unsound", &mut self.unsound),
            ("relapsed", &mut self.relapsed),
            ("failed", &mut self.failed),
            ("skipped", &mut self.skipped),
            ("ahead", &mut self.ahead),
            ("unfit", &mut self.unfit),
            ("due", &mut self.due),
            ("candidates", &mut self.candidates),
            ("heldRollouts", &mut self.held_rollouts),
            ("unapprovedRollouts", &mut self.unapproved_rollouts),
        ]
    }

    /// Those that have succeeded, and are available and compliant.
    pub fn sound(&self) -> u32 {
        self.succeeded.saturating_sub(self.unsound)
    }

    /// Those of `total` that may yet succeed without an operator.
    pub fn open(&self) -> u32 {
        self.total.saturating_sub(self.succeeded).saturating_sub(self.stragglers)
    }
}

impl std::iter::Sum for Counts {
    fn sum<I: Iterator<Item = Counts>>(all: I) -> Counts {
        all.fold(Counts::default(), |mut sum, mut next| {
            let pairs = sum.fields().into_iter().zip(next.fields());
            pairs.for_each(|((_, sum), (_, next))| *sum = sum.saturating_add(*next));
            sum
        })
    }
}

/// How far a ring has come.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RingStatus {
    /// Its name.
    pub name: Name,
    /// `Pending`, `Progressing`, `Failing`, `Soaking`, `WaitingForApproval` or `Passed`.
    #[serde(default)]
    pub phase: RingPhase,
    /// Its clusters, over all hubs.
    #[serde(default)]
    pub counts: Counts,
    /// When it was first opened.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub started_at: Option<Time>,
    /// Since when enough of its clusters have been sound.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sound_since: Option<Time>,
    /// When it let the next ring start.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub passed_at: Option<Time>,
    /// Who approved that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub approved_by: Name,
    /// How many failed or unsound clusters an operator has accepted with a resume. They count for nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accepted_failures: u32,
    /// Whether an operator has let it pass with no clusters.
    #[serde(default, skip_serializing_if = "is_default")]
    pub accepted_empty: bool,
    /// The clusters that were chosen for its count or share.
    #[serde(default, skip_serializing_if = "is_default")]
    pub chosen: Vec<Name>,
}

/// Where a ring is on its way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would turn the schema's plain enum into a oneOf")]
pub enum RingPhase {
    #[default]
    Pending,
    Progressing,
    Failing,
    Soaking,
    WaitingForApproval,
    Passed,
}

/// Clusters that a campaign leaves behind, for one cause.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Straggling {
    /// The cause, with names and times masked.
    pub cause: String,
    /// How many they are.
    pub count: u32,
    /// The first 100 of them.
    pub clusters: Vec<Name>,
}

/// A ClusterGroupUpgrade or an ImageBasedGroupUpgrade that a campaign has made. The record outlasts it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RolloutRecord {
    /// Its name.
    pub name: Name,
    /// Whether it is an ImageBasedGroupUpgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    pub image_based: bool,
    /// Its ring.
    pub ring: Name,
    /// The version of its hop.
    pub version: Name,
    /// A digest of that hop and of what it rolls out. The results count only while the hop has it.
    pub digest: Name,
    /// Whether its clusters had all failed this hop before.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_retry: bool,
    /// The attempt of the campaign that made it.
    pub attempt: u32,
    /// The most clusters that it may upgrade at once, while it runs.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_concurrency: u32,
    /// Its clusters, while it runs, unless its hop is of policies. If it vanishes, any of them may have been upgraded.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<Name>,
    /// When the campaign first saw it.
    pub created_at: Time,
    /// When the campaign saw it end.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ended_at: Option<Time>,
    /// The reason that it ended with, or `Deleted`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub reason: Name,
    /// Why the campaign holds over it, until someone resumes it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stopped: String,
    /// Whether its failures use up no try, since someone has asked for a retry after it ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub tries_reset: bool,
    /// How its clusters ended. Those that had no turn are left out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub results: Vec<HopResults>,
}

/// Clusters that ended a hop in the same way.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct HopResults {
    /// `Completed`; `Failed`; `NotStarted` if a gate, pre-caching or Prep kept them from the upgrade; `NotBound`; or `Skipped`.
    pub result: HopResult,
    /// Why, with names and times masked.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cause: String,
    /// The clusters.
    pub clusters: Vec<Name>,
}

/// How a cluster ended a hop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would turn the schema's plain enum into a oneOf")]
pub enum HopResult {
    Completed,
    Failed,
    NotStarted,
    NotBound,
    Skipped,
}

/// What a campaign has taken in, so that it acts on each thing once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Observed {
    /// The digest of each hop, as the rings have been judged on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hops: Vec<Name>,
    /// How many edits of hops that had begun someone has accepted.
    #[serde(default, skip_serializing_if = "is_default")]
    pub revision: u32,
    /// The value of `spec.retry`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: u32,
    /// How many times the stragglers have been given their tries again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retries: u32,
    /// The names of the RolloutSkips and RolloutRetries.
    #[serde(default, skip_serializing_if = "is_default")]
    pub requests: Vec<Name>,
    /// Whether a hold has ended, and the rollouts have yet to be patched for what changed during it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub is_catching_up: bool,
    /// The serial number of the grant.
    #[serde(default, skip_serializing_if = "is_default")]
    pub grant: u32,
    /// Whether it was found without the status that it must have had, and nobody has resumed it since.
    #[serde(default, skip_serializing_if = "is_default")]
    pub has_lost_status: bool,
}
