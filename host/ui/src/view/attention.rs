//! What needs a person now.

use std::collections::HashSet;

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Key,
    campaign::{HubState, RingPhase, campaign_of},
    cgu::Cgu,
};
use tranche_core::operator::{CampaignSummary, Overview, RolloutStatus, Summary};
use tranche_sim::text::{count, some};

use super::context::Context;
use crate::order::{Subject, SubjectKind};

/// The most pressing comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
enum Need {
    Approval,
    Hold,
    Failure,
    Invalid,
}

#[derive(Serialize)]
pub struct Item {
    need: Need,
    subject: Subject,
    text: String,
}

pub fn items(
    context: &Context,
    rollouts: &[(&Cgu, &Summary)],
    campaigns: &[CampaignSummary],
    overview: &Overview,
) -> Vec<Item> {
    let undone = overview.stragglers.iter().filter_map(|it| it.undone.as_ref());
    let undone: HashSet<Key> = undone.map(|it| Key::new(it.namespace.clone(), it.rollout.clone())).collect();
    let of_rollouts = rollouts.iter().flat_map(|(cgu, summary)| {
        // A failure is dealt with once later rollouts have its sites, or a campaign sees to them.
        let has_campaign = campaign_of(&cgu.metadata).is_some_and(|key| context.hub.campaigns.contains_key(&key));
        let is_unknown = overview.total.sites == 0 || summary.sites.is_empty();
        let is_left = !has_campaign && (is_unknown || undone.contains(&summary.key()));
        about(Subject::new(SubjectKind::Rollout, summary.key()), of_rollout(summary, is_left))
    });
    let of_campaigns = campaigns.iter().flat_map(|summary| {
        about(Subject::new(SubjectKind::Campaign, summary.campaign.metadata.key()), of_campaign(summary))
    });
    of_campaigns.chain(of_rollouts).sorted_by_key(|item| item.need).collect()
}

fn about(subject: Subject, needs: Vec<(Need, String)>) -> impl Iterator<Item = Item> {
    needs.into_iter().map(move |(need, text)| Item { need, subject: subject.clone(), text })
}

fn of_rollout(summary: &Summary, is_left: bool) -> Vec<(Need, String)> {
    let approvals = summary.awaiting_approval.iter();
    let mut needs = approvals.map(|it| (Need::Approval, format!("Stage {it} is waiting for approval"))).collect_vec();
    let need = match summary.phase {
        _ if summary.is_held() => Some(Need::Hold),
        RolloutStatus::Invalid => Some(Need::Invalid),
        RolloutStatus::Failed if is_left => Some(Need::Failure),
        _ => None,
    };
    needs.extend(need.map(|need| (need, summary.message.clone())));
    if !summary.phase.has_ended() {
        let failed = summary.sites.iter().filter(|site| site.is_failure).map(|site| &site.name).collect_vec();
        let broken = summary.broken.iter().map(|site| &site.name).collect_vec();
        for (sites, what) in [(failed, "failed or timed out"), (broken, "broke after completing")] {
            let text = || format!("{} {what}: {}", count(sites.len(), "site"), some(&sites));
            needs.extend((!sites.is_empty()).then(|| (Need::Failure, text())));
        }
    }
    needs
}

fn of_campaign(summary: &CampaignSummary) -> Vec<(Need, String)> {
    let status = &summary.campaign.status;
    let is_open = status.completed_at.is_none();
    let need = match summary.phase() {
        // A rollout that holds has an item of its own.
        "held" if status.hold.is_some() => Some(Need::Hold),
        "invalid" => Some(Need::Invalid),
        "failed" => Some(Need::Failure),
        _ => None,
    };
    let own = need.zip(summary.condition().map(|it| it.message.clone()));
    let rings = status.rings.iter().filter(|ring| is_open && ring.phase == RingPhase::WaitingForApproval);
    let rings = rings.map(|ring| (Need::Approval, format!("Ring {} is waiting for approval", ring.name)));
    let hubs = status.hubs.iter().filter(|_| is_open).filter_map(|hub| match hub.state {
        HubState::Reporting if hub.is_held => Some((Need::Hold, format!("Hub {} holds: {}", hub.name, hub.message))),
        HubState::Reporting => {
            let is_waiting = hub.rings.iter().any(|ring| ring.counts.unapproved_rollouts > 0);
            is_waiting.then(|| (Need::Approval, format!("A rollout on hub {} is waiting for approval", hub.name)))
        }
        _ => Some((Need::Failure, format!("Hub {} does not report: {}", hub.name, hub.message))),
    });
    let given_up = status.counts.stragglers as usize;
    let left =
        (is_open && given_up > 0).then(|| (Need::Failure, format!("It has given up on {}", count(given_up, "site"))));
    own.into_iter().chain(rings).chain(hubs).chain(left).collect()
}
