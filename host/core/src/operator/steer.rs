//! Judges an operator's command: refuses it, or gives the writes that carry it out and their effect.

use std::collections::HashSet;

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Name,
    cgu::Cgu,
    labels,
    steering::{RequestSpec, Verb},
};

use super::{
    Command, Contents, Decision, HubCommand, HubState, NewRequest, Note, Refused, Requester, RolloutStatus,
    SiteSelector, Summary, approval, attempt::CurrentAttempt, dependants::Dependants, every_site, freeze, is_open,
    refused::check_editable,
};
use crate::{
    rollout::{BlockerEnding, HoldReason, RESTORED, Site, SiteStatus, State},
    steering::{Steering, lifting},
};

/// The most characters in a request's reason, by its schema.
const MAX_REASON: usize = 256;

/// What a command about one rollout comes to.
pub fn decide(command: &Command, cgu: &Cgu, from: &Requester, hub: HubState) -> Result<Decision, Refused> {
    check_reason(from)?;
    match (command, check_editable(cgu)) {
        // What stops sites needs nothing of the spec.
        (Command::Pause | Command::Cancel | Command::Skip { .. }, Err(Refused::Unreadable(_))) => {}
        (_, editable) => editable?,
    }
    let rollout = Rollout {
        cgu,
        attempt: CurrentAttempt::of(cgu, &State::decode(&cgu.status), hub.requests),
        summary: Summary::with_requests(cgu, hub.requests, from.now),
        sites: every_site(cgu),
        from,
        hub,
    };
    match command {
        Command::Retry { relapsed } => rollout.retry(*relapsed),
        _ if rollout.summary.phase.has_ended() && !rollout.attempt.is_retry_asked => Err(Refused::Ended),
        Command::Pause => Ok(rollout.pause()),
        Command::Resume => rollout.resume(),
        Command::Cancel => Ok(rollout.cancel()),
        Command::Skip { sites, selector } => rollout.skip(sites, selector.as_ref()),
        Command::Approve { stage } => rollout.approve(stage.as_ref()),
    }
}

/// What a command about every rollout comes to.
pub fn decide_for_hub(command: &HubCommand, from: &Requester, hub: HubState) -> Result<Decision, Refused> {
    check_reason(from)?;
    match command {
        HubCommand::Freeze { selector, until } => freeze::freeze(selector.as_ref(), *until, from, hub),
        HubCommand::Unfreeze { selector } => freeze::unfreeze(selector.as_ref(), from, hub),
    }
}

pub(super) fn check_reason(from: &Requester) -> Result<(), Refused> {
    if from.reason.chars().count() > MAX_REASON { Err(Refused::LongReason(MAX_REASON)) } else { Ok(()) }
}

/// The rollout that a command is about.
struct Rollout<'a> {
    cgu: &'a Cgu,
    attempt: CurrentAttempt<'a>,
    summary: Summary,
    sites: Vec<Site>,
    from: &'a Requester,
    hub: HubState<'a>,
}

impl Rollout<'_> {
    fn pause(&self) -> Decision {
        if self.attempt.steering.pauses().any(|it| it.verb == Verb::Pause && self.from.repeats(it)) {
            return Decision::default();
        }
        Decision { sites: self.unstarted(), ..self.asking(Verb::Pause, RequestSpec::default()) }
    }

    fn resume(&self) -> Result<Decision, Refused> {
        let steering = &self.attempt.steering;
        let hold = self.summary.hold.as_ref().filter(|hold| !steering.releases(hold.since));
        let hold = hold.and_then(|hold| Some((hold.reason.parse::<HoldReason>().ok()?, hold.since)));
        let since = hold.filter(|(reason, _)| reason.yields_to_resume()).map(|(_, since)| since);
        let lasting = hold.map(|(reason, _)| reason).filter(|reason| !reason.yields_to_resume());

        let mut patch = Value::Null;
        if !self.cgu.spec.enable {
            patch["spec"]["enable"] = json!(true);
        }
        if self.summary.reason == RESTORED && self.cgu.metadata.labels.contains_key(labels::RESTORE_NAME) {
            patch["metadata"]["labels"][labels::RESTORE_NAME] = Value::Null;
        }
        if steering.pauses().next().is_none() && since.is_none() && patch.is_null() {
            return lasting.map_or(Ok(Decision::default()), |reason| Err(Refused::Held(reason)));
        }
        let details = RequestSpec { since, ..lifting(steering.pauses()) };
        let asking = self.asking(Verb::Resume, details);
        let asking = Decision { patch: Some(patch).filter(|patch| !patch.is_null()), ..asking };
        Ok(match lasting {
            Some(reason) => Decision { notes: vec![Note::StillHeld(reason)], ..asking },
            None => Decision {
                sites: self.unstarted(),
                released: vec![self.summary.key()],
                notes: hold.map(|(reason, _)| Note::Releases(reason)).into_iter().collect(),
                ..asking
            },
        })
    }

    fn cancel(&self) -> Decision {
        if self.attempt.steering.cancel().is_some() {
            return Decision::default();
        }
        let Dependants { released, held } = Dependants::of(self.cgu, BlockerEnding::Cancelled, self.hub);
        Decision {
            sites: self.names(|site| self.is_to_do(site)),
            withdrawn: self.names(|site| site.status == SiteStatus::InFlight),
            released,
            held,
            ..self.asking(Verb::Cancel, self.this_attempt())
        }
    }

    fn retry(&self, relapsed: bool) -> Result<Decision, Refused> {
        let CurrentAttempt { stored, is_retry_asked, steering: next } = &self.attempt;
        match is_retry_asked {
            // The retry that was asked for has been cancelled, and has to end before it is retried in turn.
            true if next.cancel().is_some() => {
                return Err(if self.cgu.spec.cancel { Refused::CancelledInSpec } else { Refused::NotEnded });
            }
            true => {}
            false => self.summary.can_retry.clone()?,
        }
        let patch = self.cgu.spec.cancel.then(|| json!({ "spec": { "cancel": null } }));
        let earlier = Steering::of(self.cgu, *stored, self.hub.requests).retry();
        if patch.is_none() && earlier.is_some_and(|it| it.spec.relapsed == relapsed) {
            return Ok(Decision::default());
        }
        let is_broken = |site: &Site| self.summary.broken.iter().any(|broken| broken.name == site.name);
        let sites = self.names(|site| is_retried(site) || (relapsed && is_broken(site)));
        let details = RequestSpec { attempt: *stored, relapsed, ..self.this_attempt() };
        Ok(self.releasing(Decision { patch, sites, ..self.asking(Verb::Retry, details) }))
    }

    fn skip(&self, named: &[Name], selector: Option<&SiteSelector>) -> Result<Decision, Refused> {
        let members: HashSet<&Name> = self.sites.iter().map(|site| &site.name).collect();
        let strangers = named.iter().filter(|name| !members.contains(name)).unique().cloned().collect_vec();
        if !strangers.is_empty() {
            return Err(Refused::NoSuchSites(strangers));
        }
        let mut meant: HashSet<&Name> = named.iter().collect();
        if let Some(selector) = selector {
            let matches = |name: &&Name| self.hub.fleet.get(name).is_some_and(|site| selector.matches(&site.labels));
            let matching = members.iter().copied().filter(matches).collect_vec();
            if matching.is_empty() {
                return Err(Refused::NoSiteMatches(selector.to_string()));
            }
            meant.extend(matching);
        }

        let skipped: HashSet<&Name> = self.attempt.steering.skips().map(|(name, _)| name).collect();
        // Until the start, an edit can yet give work to a site that has none.
        let is_unstarted = matches!(self.summary.phase, RolloutStatus::NotStarted | RolloutStatus::Invalid);
        let may_join = |site: &Site| {
            is_unstarted
                && matches!(site.status, SiteStatus::AlreadyCompliant | SiteStatus::NotBound | SiteStatus::Deselected)
        };
        let is_left = |site: &Site| (self.is_to_do(site) || may_join(site)) && !skipped.contains(&site.name);
        let is_touched = |site: &Site| meant.contains(&site.name) && is_left(site);
        let sites = self.names(is_touched);
        // The spec may be unreadable, or have an edit that does not apply.
        let stored = if self.attempt.is_retry_asked { vec![] } else { Contents::of(self.cgu).canaries };
        let canaries =
            self.cgu.spec.remediation_strategy.canaries.iter().chain(&stored).filter(|name| sites.contains(name));
        let canaries = canaries.unique().cloned().collect_vec();
        if !canaries.is_empty() {
            return Err(Refused::Canaries(canaries));
        }
        let untouched = self.names(|site| !is_left(site) && named.contains(&site.name));
        let notes = (!untouched.is_empty()).then_some(Note::Untouched(untouched)).into_iter().collect();
        if sites.is_empty() {
            return Ok(Decision { notes, ..Decision::default() });
        }

        let is_the_end = self.sites.iter().filter(|site| is_left(site)).all(is_touched);
        let ending =
            if self.sites.iter().any(is_complete) { BlockerEnding::SomeComplete } else { BlockerEnding::NoneComplete };
        let Dependants { released, held } =
            if is_the_end { Dependants::of(self.cgu, ending, self.hub) } else { Dependants::default() };
        let withdrawn = self.names(|site| site.status == SiteStatus::InFlight && is_touched(site));
        let asking = self.asking(Verb::Skip, RequestSpec { clusters: sites.clone(), ..self.this_attempt() });
        Ok(Decision { sites, withdrawn, released, held, notes, ..asking })
    }

    fn approve(&self, asked: Option<&Name>) -> Result<Decision, Refused> {
        let awaited = if self.attempt.is_retry_asked { vec![] } else { approval::awaited(self.cgu) };
        let (stage, since) = approval::pick(&awaited, |(stage, _)| stage, asked)?.clone();
        if self.attempt.steering.approvals().any(|it| it.spec.stage == stage && it.spec.since == Some(since)) {
            return Ok(Decision::default());
        }
        let uid = self.cgu.metadata.uid.clone();
        let details = RequestSpec { uid, stage, since: Some(since), ..RequestSpec::default() };
        Ok(self.releasing(Decision { sites: self.unstarted(), ..self.asking(Verb::Approve, details) }))
    }

    fn asking(&self, verb: Verb, details: RequestSpec) -> Decision {
        Decision { request: Some(NewRequest::new(verb, self.summary.key(), self.from, details)), ..Decision::default() }
    }

    fn this_attempt(&self) -> RequestSpec {
        RequestSpec { uid: self.cgu.metadata.uid.clone(), attempt: self.attempt.number(), ..RequestSpec::default() }
    }

    /// Adds that the rollout goes on, unless a pause or a hold keeps it from that.
    fn releasing(&self, decision: Decision) -> Decision {
        match self.summary.hold.as_ref().and_then(|hold| hold.reason.parse().ok()) {
            _ if self.summary.is_paused => Decision { notes: vec![Note::StillPaused], ..decision },
            Some(reason) => Decision { notes: vec![Note::StillHeld(reason)], ..decision },
            None => Decision { released: vec![self.summary.key()], ..decision },
        }
    }

    /// Whether the attempt that is meant has yet to finish with a site.
    fn is_to_do(&self, site: &Site) -> bool {
        if !self.attempt.is_retry_asked {
            return is_open(site);
        }
        // Only the controller can tell which completed sites have relapsed.
        let retry = Steering::of(self.cgu, self.attempt.stored, self.hub.requests).retry();
        is_retried(site) || retry.map_or(self.cgu.spec.retry_relapsed, |it| it.spec.relapsed)
    }

    fn unstarted(&self) -> Vec<Name> {
        self.names(|site| site.status != SiteStatus::InFlight && self.is_to_do(site))
    }

    fn names(&self, is_wanted: impl Fn(&Site) -> bool) -> Vec<Name> {
        self.sites.iter().filter(|site| is_wanted(site)).map(|site| site.name.clone()).collect()
    }
}

fn is_complete(site: &Site) -> bool {
    matches!(site.status, SiteStatus::Complete | SiteStatus::AlreadyCompliant)
}

fn is_retried(site: &Site) -> bool {
    !is_complete(site) && site.status != SiteStatus::Deselected
}

#[cfg(test)]
mod tests;
