//! Takes in what operators have said once: a retry, the release of a hold, and the acceptance of an edited hop.

use std::sync::Arc;

use itertools::Itertools;
use tranche_api::{
    Name,
    campaign::{CampaignStatus, StoredCampaign},
    condition, labels,
    steering::Verb,
};

use super::{
    context::Context,
    reason::{CANCELLED, CampaignHold, HoldCause},
};
use crate::{campaign_steering::CampaignSteering, rollout::SUCCEEDED, steering};

/// How many requests a status keeps.
const KEPT: usize = 16;

/// Adds the latest requests to the status's record of them.
pub fn record(cx: &mut Context) {
    let requests = cx.steering.requests.requests().iter().copied().map(steering::record);
    let all = std::mem::take(&mut cx.status.steering).into_iter().chain(requests);
    cx.status.steering = all.unique_by(|it| it.name.clone()).sorted_by_key(|it| it.at).tail(KEPT).collect();
}

/// Gives the stragglers their tries again if that is asked for, and lets a campaign that has ended go on.
pub fn retry(cx: &mut Context) {
    let (spec, status) = (&cx.campaign.spec, &mut cx.status);
    let retries = cx.steering.unobserved().filter(|it| it.verb == Verb::Retry).collect_vec();
    let is_raised = spec.retry > status.observed.retry;
    let is_edited = status.observed_generation != cx.campaign.metadata.generation;
    let was_cancelled = condition::find(&status.conditions, SUCCEEDED).is_some_and(|it| it.reason == CANCELLED);
    if spec.cancel {
        return;
    }
    // What the hubs had confirmed of an ending was of the campaign as it was.
    if let Some(last) = status.rings.last_mut().filter(|_| is_edited || !retries.is_empty()) {
        last.sound_since = None;
    }
    status.observed.retry = spec.retry;
    if is_raised || !retries.is_empty() {
        status.observed.retries += 1;
        let ended = status.rollouts.iter_mut().filter(|record| record.ended_at.is_some());
        ended.for_each(|record| Arc::make_mut(record).tries_reset = true);
    }
    // One that was made before the ending does not take up the clusters that were skipped.
    let answers_ending = is_raised || retries.iter().any(|it| it.spec.since == status.completed_at);
    if status.completed_at.is_some() && answers_ending {
        status.restarts += 1;
        status.completed_at = None;
        forget_stops(status);
        cx.steering = CampaignSteering::of(cx.campaign, status.attempt(), &cx.hub.requests);
    } else if (is_edited || !retries.is_empty()) && !was_cancelled {
        // An edit may ask for more than has been done. If it does not, the campaign ends again at once.
        status.completed_at = None;
    }
}

/// The names of the requests that have been acted on. A skip has not while some rollout is still to be patched.
pub fn observed(cx: &Context) -> Vec<Name> {
    let is_done = |verb| if verb == Verb::Skip { !cx.is_patching } else { !cx.campaign.spec.cancel };
    let before = &cx.campaign.status.observed.requests;
    let done = cx.steering.single_acts().filter(|it| is_done(it.verb) || before.contains(&it.key.name));
    done.map(|it| it.key.name.clone()).collect()
}

/// The stored hold, if someone has released it.
pub fn released(cx: &Context) -> Option<CampaignHold> {
    let hold = cx.campaign.status.hold.as_ref().filter(|hold| cx.steering.requests.releases(hold.since))?;
    hold.reason.parse().ok()
}

pub fn forget_stops(status: &mut CampaignStatus) {
    let stopped = status.rollouts.iter_mut().filter(|record| !record.stopped.is_empty());
    stopped.for_each(|record| Arc::make_mut(record).stopped.clear());
}

/// The hold of a campaign that knows nothing of what it did before: it has come back from a backup, or a work agent has
/// made it again.
pub fn restore_hold(cx: &mut Context) -> Option<HoldCause> {
    let StoredCampaign { metadata, spec, status, .. } = cx.campaign;
    let may_have_run =
        metadata.labels.contains_key(labels::RESTORE_NAME) || spec.grant.as_ref().is_some_and(|it| it.has_reported);
    let has_lost_status = (may_have_run && status.conditions.is_empty()) || status.observed.has_lost_status;
    cx.status.observed.has_lost_status = has_lost_status && released(cx) != Some(CampaignHold::Restored);
    cx.status.observed.has_lost_status.then_some(HoldCause::Restored)
}

/// Takes in the present digests of the hops, unless one that has begun was edited and nobody has accepted that.
pub fn follow_hops(cx: &mut Context, digests: Vec<Name>) -> Option<HoldCause> {
    let is_resumed = released(cx) == Some(CampaignHold::HopEdited);
    let (status, grant) = (&mut cx.status, cx.campaign.spec.grant.as_ref());
    let revision = grant.map_or(status.observed.revision + u32::from(is_resumed), |grant| grant.revision);
    let is_accepted = std::mem::replace(&mut status.observed.revision, revision) != revision;
    let is_lost = |digest: &Name| status.observed.hops.contains(digest) && !digests.contains(digest);
    if let Some(begun) = status.rollouts.iter().find(|record| !is_accepted && is_lost(&record.digest)) {
        return Some(HoldCause::HopEdited(format!("the one to {}", begun.version)));
    }
    // What the rings have shown is of other hops.
    if is_accepted || status.observed.hops != digests {
        for ring in &mut status.rings {
            (ring.sound_since, ring.passed_at, ring.approved_by) = Default::default();
        }
    }
    status.observed.hops = digests;
    None
}
