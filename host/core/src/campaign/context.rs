//! What every pass of a campaign's reconcile is given: the input, the next status, and the output so far.

use serde_json::Value;
use tranche_api::{
    Address, Kind, Time,
    campaign::{CampaignStatus, StoredCampaign},
};

use crate::{
    campaign_steering::CampaignSteering,
    generator::{GeneratorOutput, ObjectWrite},
    hub::{Hub, Topic},
};

pub struct Context<'a> {
    pub now: Time,
    pub hub: &'a Hub,
    pub campaign: &'a StoredCampaign,
    /// What the present attempt has been told.
    pub steering: CampaignSteering<'a>,
    /// The next status.
    pub status: CampaignStatus,
    pub output: GeneratorOutput,
    /// The writes that rest on the next status, and so are made only if it is the stored one.
    pub once_stored: Vec<(Address, ObjectWrite)>,
    /// Whether some rollout has yet to be patched to follow the spec and the requests.
    pub is_patching: bool,
}

impl Context<'_> {
    /// Whether `time` has come. If it has not, the campaign is reconciled again then.
    pub fn is_due_or_requeue(&mut self, time: Time) -> bool {
        if self.now < time {
            self.output.deadline = Some(self.output.deadline.map_or(time, |earlier| earlier.min(time)));
        }
        self.now >= time
    }

    /// Whether a watch is down, so that what is known of the clusters may be old. No ring passes then, and nothing ends.
    pub fn may_be_stale(&mut self) -> bool {
        let kinds = [Kind::ManagedCluster, Kind::Policy, Kind::ClusterGroupUpgrade, Kind::HubWork];
        let down = kinds.into_iter().filter(|kind| self.hub.interrupted_at.contains_key(kind));
        self.output.topics.extend(down.clone().map(Topic::Watch));
        down.count() > 0
    }

    /// Patches a rollout at once. The patch names the version that was read, so it cannot land late.
    pub fn patch_rollout(&mut self, address: Address, version: &str, spec: Value) {
        let patch = serde_json::json!({ "metadata": { "resourceVersion": version }, "spec": spec });
        self.output.writes.push((address, ObjectWrite::Patch { patch, event: None }));
        self.is_patching = true;
    }
}
