//! What the rollouts that a hub still has have done to one site.

use std::sync::Arc;

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Name, Time,
    campaign::{HopResult, StoredCampaign},
    cgu::Cgu,
    labels,
};

use super::{Summary, site::not_in_status, tries};
use crate::rollout::{Observation, Site, SiteStatus, earlier_failure};

/// A site's part in one attempt of a rollout.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct HistoryEntry {
    /// The rollout's namespace.
    pub namespace: Name,
    /// Its name.
    pub rollout: Name,
    /// The attempt, counted from 1.
    pub attempt: u32,
    /// When the site started, or else the attempt did, or else the rollout was made.
    pub at: Option<Time>,
    /// How the site stands, or ended.
    pub result: SiteStatus,
    /// The policy or template that it is at, or had not got past.
    pub step: Option<Name>,
    /// Why. In an attempt that was retried, this is all that is kept of the cause.
    pub reason: Option<String>,
    /// When it started.
    pub started_at: Option<Time>,
    /// When it ended.
    pub ended_at: Option<Time>,
    /// What the hub showed of it then.
    pub cause: Option<Observation>,
    /// The state of its pre-caching.
    pub pre_caching: Option<&'static str>,
}

/// A site's entries in these rollouts, and in those that the campaigns have on record and have deleted; oldest first.
pub fn history(site: &str, rollouts: &[(&Cgu, &Summary)], campaigns: &[Arc<StoredCampaign>]) -> Vec<HistoryEntry> {
    let is_kept = |entry: &HistoryEntry| {
        let mut nearby = rollouts.iter().map(|(cgu, _)| &cgu.metadata).filter(|it| it.namespace == entry.namespace);
        nearby.any(|it| *it.labels.get(labels::IBGU).unwrap_or(&it.name) == entry.rollout)
    };
    let recorded = campaigns.iter().flat_map(|campaign| recorded(site, campaign)).filter(|entry| !is_kept(entry));
    let entries = rollouts.iter().flat_map(|(cgu, summary)| entries(site, cgu, summary)).chain(recorded);
    let order = |it: &HistoryEntry| (it.at.is_none(), it.at, it.namespace.clone(), it.rollout.clone(), it.attempt);
    entries.sorted_by_key(order).collect()
}

fn recorded<'a>(site: &'a str, campaign: &'a StoredCampaign) -> impl Iterator<Item = HistoryEntry> {
    tries(&campaign.status).filter(move |turn| turn.site == site).map(|turn| HistoryEntry {
        namespace: campaign.metadata.namespace.clone(),
        rollout: turn.rollout.name.clone(),
        attempt: 1,
        at: Some(turn.rollout.created_at),
        result: match turn.result {
            HopResult::Completed => SiteStatus::Complete,
            HopResult::Failed => SiteStatus::Failed,
            HopResult::NotStarted => SiteStatus::NeverStarted,
            HopResult::NotBound => SiteStatus::NotBound,
            HopResult::Skipped => SiteStatus::Skipped,
        },
        step: None,
        reason: (!turn.cause.is_empty()).then(|| turn.cause.into()),
        started_at: None,
        ended_at: None,
        cause: None,
        pre_caching: None,
    })
}

/// The time by which a site's part in a rollout is put in order with its others.
pub(super) fn time_of(site: &Site, cgu: &Cgu, summary: &Summary) -> Option<Time> {
    site.started_at.or(summary.started_at).or(summary.ended_at).or(cgu.metadata.creation_timestamp)
}

fn entries(name: &str, cgu: &Cgu, summary: &Summary) -> Vec<HistoryEntry> {
    let attempts = &cgu.status.tranche.attempts;
    let entry = |attempt, at, result, reason: &str| HistoryEntry {
        namespace: summary.namespace.clone(),
        rollout: summary.name.clone(),
        attempt,
        at,
        result,
        step: None,
        reason: (!reason.is_empty()).then(|| reason.into()),
        started_at: None,
        ended_at: None,
        cause: None,
        pre_caching: None,
    };
    let earlier = attempts.iter().filter_map(|attempt| {
        let (result, reason) = earlier_failure(attempt, name)?;
        Some(entry(attempt.number, attempt.started_at, result, reason))
    });
    let own = summary.sites.iter().find(|site| site.name == name).cloned();
    let own = own.or_else(|| not_in_status(cgu, &summary.sites).into_iter().find(|site| site.name == name));
    let latest = own.map(|site| {
        // A retry keeps the results of the sites that had completed.
        let is_kept = site.status == SiteStatus::Complete && site.batch.is_none() && site.ended_at.is_some();
        let kept_from = attempts.iter().find(|attempt| is_kept && site.ended_at <= attempt.completed_at);
        let present = attempts.last().map_or(1, |attempt| attempt.number.saturating_add(1));
        let at = time_of(&site, cgu, summary).max(attempts.last().filter(|_| !is_kept).and_then(|it| it.completed_at));
        let rest = entry(kept_from.map_or(present, |attempt| attempt.number), at, site.status, &site.reason);
        let Site { step, started_at, ended_at, cause, pre_caching, .. } = site;
        HistoryEntry { step, started_at, ended_at, cause, pre_caching, ..rest }
    });
    earlier.chain(latest).collect()
}
