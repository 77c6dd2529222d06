//! The last word on a campaign, and so on the rollouts that it has made.
//!
//! A rollout asks here before it starts a cluster, and does not wait to be told. So a pause, a hold or the end of a grant
//! stops it even if the campaign's reconciler has not run, or cannot write.

use std::sync::Arc;

use itertools::Itertools;
use tranche_api::{
    Name, Time,
    campaign::{Grant, RingPhase, RolloutRecord, StoredCampaign, campaign_of, request_target},
    cgu::Cgu,
    labels,
    steering::{Request, Verb},
};

use crate::{
    steering::{Requests, Steering, attribution, record},
    text::rfc3339,
};

/// The one hold under which clusters that have failed are still tried again.
pub const RING_FAILING: &str = "RingFailing";

/// What one attempt of a campaign has been told.
pub struct CampaignSteering<'a> {
    campaign: &'a StoredCampaign,
    /// The requests about it.
    pub requests: Steering<'a>,
}

/// Whether a campaign's rollout may start clusters.
#[derive(Clone, Debug, PartialEq)]
pub enum Permission {
    /// It may, until this time if there is one.
    Granted(Option<Time>),
    /// The campaign has yet to take something in, which passes in moments.
    Pending,
    /// It may not. The text reads on from "since".
    Denied(String),
}

impl<'a> CampaignSteering<'a> {
    /// For the attempt of this number, counted from 1.
    pub fn of(campaign: &'a StoredCampaign, attempt: u32, requests: &'a Requests) -> CampaignSteering<'a> {
        let target = request_target(&campaign.metadata.key());
        let requests = Steering::about(&target, &campaign.metadata.uid, campaign.spec.cancel, attempt, requests);
        CampaignSteering { campaign, requests }
    }

    /// Why a person's word keeps every cluster from starting. It reads on from "since".
    pub fn pause(&self) -> Option<String> {
        let (spec, name) = (&self.campaign.spec, &self.campaign.metadata.name);
        match self.requests.pauses().last().map(|request| (request.verb, record(request))) {
            _ if self.requests.is_cancelled() => Some(format!("campaign {name} is cancelled")),
            Some((Verb::Pause, pause)) => Some(format!("campaign {name} was paused {}", attribution(&pause))),
            Some((_, request)) => Some(format!(
                "an earlier campaign named {name} got a {} {}. Resume this one if that no longer stands",
                request.verb,
                attribution(&request)
            )),
            None => (!spec.enable).then(|| format!("spec.enable of campaign {name} is false")),
        }
    }

    /// The clusters to leave out. One may come more than once.
    pub fn skipped(&self) -> impl Iterator<Item = &'a Name> {
        let granted = self.campaign.spec.grant.iter().flat_map(|grant| &grant.skipped);
        self.requests.skips().map(|(name, _)| name).chain(granted)
    }

    /// The approval of a ring whose soak lasted from `since` until `until`. An earlier one is of what had not been seen yet.
    pub fn ring_approval(&self, ring: &str, since: Time, until: Time) -> Option<&'a Request> {
        self.requests
            .approvals()
            .find(|it| it.spec.stage == ring && it.spec.since == Some(since) && it.spec.at >= until)
    }

    /// The requests that the campaign must act on once, and whose names its status then keeps.
    pub fn single_acts(&self) -> impl Iterator<Item = &'a Request> {
        let uid = &self.campaign.metadata.uid;
        let own = self.requests.requests().iter().copied().filter(move |it| it.spec.uid == *uid);
        own.filter(|it| matches!(it.verb, Verb::Skip | Verb::Retry))
    }

    /// Those of them that it has yet to act on.
    pub fn unobserved(&self) -> impl Iterator<Item = &'a Request> {
        self.single_acts().filter(|it| !self.campaign.status.observed.requests.contains(&it.key.name))
    }
}

/// Why a grant lets no cluster of any ring start now. It reads on from "since".
pub fn grant_pause(grant: &Grant, now: Time) -> Option<String> {
    match grant.paused.is_empty() {
        false => Some(format!("the top hub says that {}", grant.paused)),
        true => (now >= grant.until).then(|| format!("the top hub's grant ended at {}", rfc3339(grant.until))),
    }
}

/// The same for one ring. Clusters that have failed before may start though the ring is failing.
pub fn ring_pause(grant: &Grant, ring: &str, is_retry: bool) -> Option<String> {
    let lack = match grant.ring(ring).filter(|granted| granted.open) {
        None => "has not opened",
        Some(granted) if granted.max_failures.is_none() && !is_retry => "has stopped, for failures over all hubs,",
        Some(granted) if granted.max_concurrency == 0 => "has given this hub no slot of",
        Some(_) => return None,
    };
    Some(format!("the top hub {lack} ring {ring}"))
}

/// Whether a campaign's ClusterGroupUpgrade upgrades clusters, as against preparing, aborting or finalizing an image-based
/// upgrade. Only those are given a failure budget, and so the ring's limits.
pub fn is_upgrading_step(cgu: &Cgu) -> bool {
    cgu.spec.remediation_strategy.max_failures.is_some()
}

/// Whether a rollout may start clusters, as far as its campaign goes. `campaign` is the one that its label names.
pub fn permission(cgu: &Cgu, campaign: Option<&StoredCampaign>, requests: &Requests, now: Time) -> Permission {
    // One that the campaign has emptied has nothing to start, and must be free to end.
    let Some(key) = campaign_of(&cgu.metadata).filter(|_| !cgu.spec.clusters.is_empty()) else {
        return Permission::Granted(None);
    };
    let Some(campaign) = campaign.filter(|campaign| campaign.metadata.deletion_timestamp.is_none()) else {
        let (name, label) = (key.name, labels::CAMPAIGN);
        return Permission::Denied(format!("its campaign {name} is gone. To let it go on, remove its label {label}"));
    };
    let (status, grant, own) = (&campaign.status, campaign.spec.grant.as_ref(), &cgu.metadata.labels);
    let (ring, is_retry) = (own.get(labels::RING).map_or("", Name::as_str), own.contains_key(labels::RETRY));
    let steering = CampaignSteering::of(campaign, status.attempt(), requests);
    // The other steps take no slot of a grant, and tidy up even in a failing ring.
    let of_ring = grant.filter(|_| is_upgrading_step(cgu));
    let goes_on_while_failing = is_retry || !is_upgrading_step(cgu);
    let hold = status.hold.as_ref().filter(|hold| !(goes_on_while_failing && hold.reason == RING_FAILING));
    let record = status.rollouts.iter().rfind(|it| it.name == *own.get(labels::IBGU).unwrap_or(&cgu.metadata.name));
    let denial = (steering.pause())
        .or_else(|| hold.map(|hold| format!("campaign {} holds with the reason {}", key.name, hold.reason)))
        .or_else(|| grant_pause(grant?, now))
        .or_else(|| ring_pause(of_ring?, ring, is_retry))
        .or_else(|| record?.ended_at.map(|_| format!("campaign {} has recorded its end", key.name)));
    if let Some(why) = denial {
        return Permission::Denied(why);
    }
    let is_open = status.ring(ring).is_some_and(|ring| ring.phase != RingPhase::Pending);
    let has_its_limits = |record: &Arc<RolloutRecord>| {
        !is_upgrading_step(cgu)
            || (is_open && cgu.spec.remediation_strategy.max_concurrency <= record.max_concurrency.into())
    };
    let is_behind = !record.is_some_and(has_its_limits)
        || status.observed.is_catching_up
        || status.observed_generation != campaign.metadata.generation
        || steering.unobserved().next().is_some();
    if is_behind { Permission::Pending } else { Permission::Granted(grant.map(|grant| grant.until)) }
}

/// Whether a change of a campaign may deny its rollouts what they had. Any other change they need not hear of at once.
pub fn may_deny(old: Option<&StoredCampaign>, new: Option<&StoredCampaign>) -> bool {
    fn terms(campaign: &StoredCampaign) -> impl PartialEq {
        let (spec, is_deleted) = (&campaign.spec, campaign.metadata.deletion_timestamp.is_some());
        let rings = spec.grant.iter().flat_map(|grant| &grant.rings);
        let rings = rings.map(|ring| (ring.open, ring.max_concurrency == 0, ring.max_failures.is_none())).collect_vec();
        let paused = spec.grant.as_ref().map(|grant| &grant.paused);
        (spec.enable, spec.cancel, is_deleted, &campaign.status.hold, paused, rings)
    }
    old.map(terms) != new.map(terms)
}
