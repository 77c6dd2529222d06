//! Judges an operator's command about a campaign: refuses it, or gives the writes that carry it out and their effect.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::json;
use tranche_api::{
    Name, Time,
    campaign::{RingPhase, StoredCampaign},
    cgu::Cgu,
    condition::{self, Truth},
    steering::{RequestSpec, Verb},
};

use super::{
    Command, Decision, HubState, NewRequest, Note, Refused, Requester, SiteSelector, approval, decide,
    steer::check_reason,
};
use crate::{
    campaign::{CampaignHold, CampaignRollout, Member, Standing, Survey, soak_end},
    campaign_steering::CampaignSteering,
    hub::Hub,
    rollout::SUCCEEDED,
    steering::lifting,
};

/// What a command about a campaign comes to. `hub` needs its clusters, its rollouts and the requests.
///
/// There is one decision for the campaign, or for each of its rollouts that the command concerns, or both. A patch is
/// always of the campaign.
pub fn decide_for_campaign(
    command: &Command,
    campaign: &StoredCampaign,
    from: &Requester,
    hub: &Hub,
) -> Result<Vec<Decision>, Refused> {
    check_reason(from)?;
    if campaign.metadata.deletion_timestamp.is_some() {
        return Err(Refused::Deleted);
    }
    let status = &campaign.status;
    let stored = CampaignSteering::of(campaign, status.attempt(), &hub.requests);
    let is_restarting = status.completed_at.is_some()
        && stored.unobserved().any(|it| it.verb == Verb::Retry && it.spec.since == status.completed_at);
    let attempt = status.attempt() + u32::from(is_restarting);
    let survey = Survey::of(campaign, hub, from.now).ok().filter(|_| campaign.spec.hubs.is_none());
    let subject = Subject {
        campaign,
        attempt,
        steering: CampaignSteering::of(campaign, attempt, &hub.requests),
        members: survey.map(|survey| survey.members).unwrap_or_default(),
        running: CampaignRollout::all(hub, campaign).iter().filter_map(CampaignRollout::running).collect(),
        from,
        hub,
    };
    match command {
        Command::Retry { .. } => Ok(vec![subject.retry()?]),
        _ if status.completed_at.is_some() && !is_restarting => Err(Refused::Ended),
        Command::Pause => Ok(vec![subject.pause()]),
        Command::Resume => subject.resume(),
        Command::Cancel => Ok(vec![subject.cancel()]),
        Command::Skip { sites, selector } => Ok(vec![subject.skip(sites, selector.as_ref())?]),
        Command::Approve { stage } => Ok(vec![subject.approve(stage.as_ref())?]),
    }
}

/// The campaign that a command is about.
struct Subject<'a> {
    campaign: &'a StoredCampaign,
    attempt: u32,
    steering: CampaignSteering<'a>,
    /// None if it is invalid, or if other hubs have its clusters.
    members: Vec<Member<'a>>,
    running: Vec<&'a Cgu>,
    from: &'a Requester,
    hub: &'a Hub,
}

impl Subject<'_> {
    fn pause(&self) -> Decision {
        if self.steering.requests.pauses().any(|it| it.verb == Verb::Pause && self.from.repeats(it)) {
            return Decision::default();
        }
        Decision { sites: self.unstarted(), ..self.asking(Verb::Pause, RequestSpec::default()) }
    }

    fn resume(&self) -> Result<Vec<Decision>, Refused> {
        let (requests, is_disabled) = (&self.steering.requests, !self.campaign.spec.enable);
        let hold = self.campaign.status.hold.as_ref().filter(|hold| !requests.releases(hold.since));
        let hold = hold.and_then(|hold| Some((hold.reason.parse::<CampaignHold>().ok()?, hold.since)));
        let is_for_top_hub = |reason| reason == CampaignHold::HopEdited && self.campaign.spec.grant.is_some();
        let (released, lasting) = match hold {
            Some((reason, _)) if !reason.yields_to_resume() || is_for_top_hub(reason) => (None, Some(reason)),
            hold => (hold, None),
        };
        let held = self.running.iter().filter(|cgu| cgu.status.tranche.hold.is_some());
        let of_rollouts = held.filter_map(|cgu| self.decide_for(cgu, &Command::Resume).ok());
        let mut decisions =
            of_rollouts.filter(|it| it.request.is_some()).map(|it| Decision { patch: None, ..it }).collect_vec();
        if requests.pauses().next().is_some() || released.is_some() || is_disabled {
            let details = RequestSpec { since: released.map(|(_, since)| since), ..lifting(requests.pauses()) };
            let notes =
                released.map(|(reason, _)| Note::ReleasesCampaign(reason)).or(lasting.map(Note::CampaignStillHeld));
            let own = Decision {
                patch: is_disabled.then(|| json!({ "spec": { "enable": true } })),
                sites: if lasting.is_none() { self.unstarted() } else { vec![] },
                notes: notes.into_iter().collect(),
                ..self.asking(Verb::Resume, details)
            };
            decisions.insert(0, own);
        }
        match lasting {
            _ if !decisions.is_empty() => Ok(decisions),
            Some(reason) => Err(Refused::CampaignHeld(reason)),
            None => Ok(vec![Decision::default()]),
        }
    }

    fn cancel(&self) -> Decision {
        if self.steering.requests.cancel().is_some() {
            return Decision::default();
        }
        let (sites, withdrawn) = (self.names(is_open), self.names(is_in_flight));
        Decision { sites, withdrawn, ..self.asking(Verb::Cancel, self.this_attempt()) }
    }

    fn retry(&self) -> Result<Decision, Refused> {
        let (status, is_cancelled_in_spec) = (&self.campaign.status, self.campaign.spec.cancel);
        let has_ended = status.completed_at.is_some();
        if condition::find(&status.conditions, SUCCEEDED).is_some_and(|it| it.status == Truth::True) {
            return Err(Refused::Succeeded);
        } else if self.steering.unobserved().any(|it| it.verb == Verb::Retry) && !is_cancelled_in_spec {
            return Ok(Decision::default());
        } else if !has_ended && self.steering.requests.is_cancelled() {
            return Err(Refused::NotEnded);
        } else if !has_ended && status.counts.stragglers + status.counts.retrying == 0 {
            return Err(Refused::NothingToRetry);
        }
        let sites = self.names(|member| match member.standing {
            Standing::Straggler(..) | Standing::Retrying { .. } => true,
            Standing::Waiting(_) | Standing::Skipped => has_ended,
            _ => false,
        });
        let details = RequestSpec { attempt: status.attempt(), since: status.completed_at, ..self.this_attempt() };
        let patch = is_cancelled_in_spec.then(|| json!({ "spec": { "cancel": null } }));
        Ok(Decision { patch, sites, ..self.asking(Verb::Retry, details) })
    }

    fn skip(&self, named: &[Name], selector: Option<&SiteSelector>) -> Result<Decision, Refused> {
        let skipping = |sites: Vec<Name>| Decision {
            sites: sites.clone(),
            ..self.asking(Verb::Skip, RequestSpec { clusters: sites, ..self.this_attempt() })
        };
        if self.campaign.spec.hubs.is_some() {
            return if selector.is_some() {
                Err(Refused::SelectorOnTopHub)
            } else {
                Ok(Decision { notes: vec![Note::NamesUnchecked], ..skipping(named.to_vec()) })
            };
        }
        let members: HashSet<&Name> = self.members.iter().map(|member| &member.cluster.name).collect();
        let strangers = named.iter().filter(|name| !members.contains(name)).unique().cloned().collect_vec();
        if !strangers.is_empty() {
            return Err(Refused::NoSuchSites(strangers));
        }
        let matches = |member: &Member| selector.is_some_and(|selector| selector.matches(&member.cluster.labels));
        if let Some(selector) = selector.filter(|_| !self.members.iter().any(matches)) {
            return Err(Refused::NoSiteMatches(selector.to_string()));
        }
        let is_named = |member: &Member| named.contains(&member.cluster.name);
        let is_left = |member: &Member| member.standing.hop().is_some() || member.is_unsound();
        let is_touched = |member: &Member| is_left(member) && (is_named(member) || matches(member));
        let (sites, untouched) = (self.names(is_touched), self.names(|member| is_named(member) && !is_left(member)));
        let notes = (!untouched.is_empty()).then_some(Note::Untouched(untouched)).into_iter().collect();
        let withdrawn = self.names(|member| is_touched(member) && is_in_flight(member));
        Ok(Decision { withdrawn, notes, ..if sites.is_empty() { Decision::default() } else { skipping(sites) } })
    }

    fn approve(&self, asked: Option<&Name>) -> Result<Decision, Refused> {
        let rings = self.campaign.status.rings.iter().filter(|ring| ring.phase == RingPhase::WaitingForApproval);
        let rings = rings.filter_map(|ring| Some((ring.name.clone(), ring.sound_since?, None)));
        let stages = |cgu| approval::awaited(cgu).into_iter().map(move |(stage, since)| (stage, since, Some(cgu)));
        let awaited: Vec<(Name, Time, Option<&Cgu>)> =
            rings.chain(self.running.iter().copied().flat_map(stages)).collect();
        let (stage, since, rollout) = approval::pick(&awaited, |(stage, ..)| stage, asked)?.clone();
        if let Some(cgu) = rollout {
            return self.decide_for(cgu, &Command::Approve { stage: Some(stage) });
        }
        // It counts only if it is no older than the soak's end, and the approver's clock may be behind the controller's.
        let (uid, at) = (self.campaign.metadata.uid.clone(), soak_end(self.campaign, &stage).unwrap_or(since));
        if self.steering.ring_approval(&stage, since, at).is_some() {
            return Ok(Decision::default());
        }
        let details = RequestSpec { uid, stage, at, since: Some(since), ..RequestSpec::default() };
        let next = self.campaign.status.rings.iter().position(|ring| ring.phase == RingPhase::Pending);
        let sites = self.names(|member| Some(member.ring) == next && is_open(member));
        Ok(Decision { sites, ..self.asking(Verb::Approve, details) })
    }

    fn decide_for(&self, cgu: &Cgu, command: &Command) -> Result<Decision, Refused> {
        decide(command, cgu, self.from, HubState { cgus: &[], requests: &self.hub.requests, fleet: &self.hub.fleet })
    }

    fn asking(&self, verb: Verb, details: RequestSpec) -> Decision {
        let mut request = NewRequest::new(verb, self.campaign.metadata.key(), self.from, details);
        request.spec.campaign = std::mem::take(&mut request.spec.rollout);
        Decision { request: Some(request), ..Decision::default() }
    }

    fn this_attempt(&self) -> RequestSpec {
        RequestSpec { uid: self.campaign.metadata.uid.clone(), attempt: self.attempt, ..RequestSpec::default() }
    }

    fn unstarted(&self) -> Vec<Name> {
        self.names(|member| is_open(member) && !is_in_flight(member))
    }

    fn names(&self, is_wanted: impl Fn(&Member) -> bool) -> Vec<Name> {
        self.members.iter().filter(|member| is_wanted(member)).map(|member| member.cluster.name.clone()).collect()
    }
}

fn is_open(member: &Member) -> bool {
    member.standing.hop().is_some() && !matches!(member.standing, Standing::Straggler(..))
}

fn is_in_flight(member: &Member) -> bool {
    matches!(member.standing, Standing::InFlight(_))
}
