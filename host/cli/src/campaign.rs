//! What the operator's commands print of a campaign.

pub mod report;
pub mod status;

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::campaign::StoredCampaign;
use tranche_core::{campaign::Member, operator::CampaignSummary};

use crate::show;

/// A campaign as `-o json` has it, without its record.
pub fn data(summary: &CampaignSummary) -> Value {
    let (StoredCampaign { metadata, spec, status, .. }, condition) = (summary.campaign, summary.condition());
    let rings = status
        .rings
        .iter()
        .map(|ring| json!(ring))
        .update(|ring| _ = ring.as_object_mut().map(|it| it.remove("chosen")));
    json!({
        "namespace": metadata.namespace,
        "name": metadata.name,
        "phase": summary.phase().replace(' ', "-"),
        "reason": condition.map(|it| &it.reason),
        "message": condition.map(|it| &it.message),
        "hops": spec.hops.iter().map(|hop| &hop.version).collect_vec(),
        "startedAt": status.started_at,
        "endedAt": status.completed_at,
        "hold": status.hold,
        "counts": status.counts,
        "rings": rings.collect_vec(),
        "hubs": status.hubs,
        "stragglers": status.stragglers,
        "steering": status.steering,
        "running": summary.running.iter().map(|it| show::rollout_data(it, |_| false)).collect_vec(),
    })
}

/// One of its sites.
pub fn site_data(campaign: &StoredCampaign, member: &Member) -> Value {
    json!({
        "name": member.cluster.name,
        "version": member.cluster.version,
        "ring": campaign.spec.rings[member.ring].name,
        "standing": member.standing.words().replace(' ', "-"),
        "hop": member.standing.hop().map(|hop| &campaign.spec.hops[hop].version),
        "cause": member.standing.cause(),
    })
}
