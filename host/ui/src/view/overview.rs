//! The first view: what needs a person, the campaigns and rollouts, and the fleet.

use std::cmp::Reverse;

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_core::{
    operator::{CampaignSummary, Overview, RolloutStatus},
    steering,
};

use super::{attention, campaign, context::Context, offers, query::Query, rollout};

/// Day 0 makes a rollout for each site, so thousands can fail at once.
const MOST_NEEDS: usize = 50;

pub fn view(context: &Context, query: &Query) -> Value {
    let (hub, now, all) = (&context.hub, context.reading.now, context.rollouts());
    let rollouts = all.iter().map(|(cgu, summary)| (*cgu, summary)).collect_vec();
    let campaigns = hub.campaigns.values().map(|it| CampaignSummary::of(it, hub, now)).collect_vec();
    let overview = Overview::of(&context.clusters(), &rollouts, None);
    let needs = attention::items(context, &rollouts, &campaigns, &overview);
    let found = rollouts.iter().filter(|(_, it)| it.key().to_string().contains(&query.search.trim().to_lowercase()));
    let found = found.sorted_by_key(|(_, it)| {
        let is_under_way = matches!(it.phase, RolloutStatus::Running | RolloutStatus::Paused);
        (!is_under_way, it.phase.has_ended(), Reverse(it.ended_at), Reverse(it.sites.len()))
    });
    let (found, freezes) = (found.collect_vec(), hub.requests.freezes(now).0);
    let rows = query.rows(found.len());
    json!({
        "kind": "overview",
        "needs": needs.iter().take(MOST_NEEDS).collect_vec(),
        "needCount": needs.len(),
        "isPartial": !context.reading.gaps.is_empty() || context.reading.outage.is_some(),
        "freezes": freezes.into_iter().map(steering::record).collect_vec(),
        "campaigns": campaigns.iter().map(campaign::card).collect_vec(),
        "rollouts": {
            "offset": rows.start,
            "total": found.len(),
            "rows": found[rows].iter().map(|(cgu, summary)| rollout::card(cgu, summary)).collect_vec(),
        },
        "fleet": overview.total,
        "offers": offers::for_hub(context),
    })
}
