//! One campaign.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tranche_api::{
    Key, Name, Time,
    campaign::{Counts, HopResult, RolloutRecord, StoredCampaign},
};
use tranche_core::{campaign::soak_end, operator::CampaignSummary};

use super::{context::Context, offers, query::Query};

/// What a campaign is compared with: the part of `tranche plan -o json` that the page draws.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Baseline {
    namespace: Name,
    name: Name,
    likely_end: Option<Time>,
    late_end: Option<Time>,
    rings: Vec<PlannedRing>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct PlannedRing {
    name: Name,
    opens_at: Option<Time>,
    passes_at: Option<Time>,
}

/// A campaign as a list shows it.
pub fn card(summary: &CampaignSummary) -> Value {
    let StoredCampaign { metadata, spec, status, .. } = summary.campaign;
    let rings = status.rings.iter().map(|ring| {
        json!({
            "name": ring.name,
            "phase": ring.phase,
            "counts": counts(ring.counts),
            "startedAt": ring.started_at,
            "passedAt": ring.passed_at,
            "soakEnd": soak_end(summary.campaign, &ring.name),
            "approvedBy": ring.approved_by,
        })
    });
    json!({
        "namespace": metadata.namespace,
        "name": metadata.name,
        "phase": summary.phase(),
        "message": summary.condition().map_or("", |it| &it.message),
        "hops": spec.hops.iter().map(|hop| &hop.version).collect_vec(),
        "counts": counts(status.counts),
        "rings": rings.collect_vec(),
        "startedAt": status.started_at,
        "endedAt": status.completed_at,
    })
}

fn counts(counts: Counts) -> Value {
    let Counts { unsound, in_flight, waiting, retrying, stragglers, unfit, skipped, .. } = counts;
    json!({
        "succeeded": counts.sound(), "broken": unsound, "in flight": in_flight, "waiting": waiting,
        "retrying": retrying, "straggler": stragglers, "unfit": unfit, "skipped": skipped,
    })
}

pub fn view(context: &Context, query: &Query, baselines: &[Baseline]) -> Result<Value, String> {
    let key = query.key();
    let missing = || format!("There is no campaign {key}. It has been deleted, or has yet to be made.");
    let campaign = context.hub.campaigns.get(&key).ok_or_else(missing)?;
    let (summary, status) = (CampaignSummary::of(campaign, &context.hub, context.reading.now), &campaign.status);
    let hops = campaign.spec.hops.iter().enumerate().map(|(place, hop)| {
        let members = summary.survey.iter().flat_map(|survey| &survey.members);
        let at_it = members.filter(|member| member.standing.hop() == Some(place));
        let counts = summary.survey.is_some().then(|| at_it.map(|member| member.standing.words()).counts());
        let images = hop.image_based.iter().map(|_| Name::from("image-based upgrade"));
        let steps = hop.managed_policies.iter().chain(&hop.manifest_work_templates).cloned().chain(images);
        json!({ "version": hop.version, "steps": steps.collect_vec(), "counts": counts })
    });
    let hubs = status.hubs.iter().map(|hub| {
        let counts = counts(hub.rings.iter().map(|ring| ring.counts).sum());
        json!({ "name": hub.name, "state": hub.state, "message": hub.message, "isHeld": hub.is_held, "counts": counts })
    });
    let rollouts = status.rollouts.iter().map(|it| {
        let is_kept = context.hub.cgus.contains_key(&Key::new(key.namespace.clone(), it.name.clone()));
        record(it, is_kept)
    });
    Ok(json!({
        "kind": "campaign",
        "card": card(&summary),
        "causes": summary.explain(context.program).causes,
        "hops": hops.collect_vec(),
        "hubs": hubs.collect_vec(),
        "rollouts": rollouts.collect_vec(),
        "plan": baselines.iter().find(|plan| plan.namespace == key.namespace && plan.name == key.name),
        "steering": status.steering,
        "offers": offers::for_campaign(context, campaign),
    }))
}

fn record(rollout: &RolloutRecord, is_kept: bool) -> Value {
    let with =
        |result| rollout.results.iter().filter(|it| it.result == result).map(|it| it.clusters.len()).sum::<usize>();
    json!({
        "name": rollout.name,
        "ring": rollout.ring,
        "version": rollout.version,
        "createdAt": rollout.created_at,
        "endedAt": rollout.ended_at,
        "completed": with(HopResult::Completed),
        "failed": with(HopResult::Failed),
        "isKept": is_kept,
    })
}
