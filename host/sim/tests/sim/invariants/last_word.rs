//! What operators have said, and the invariant that no site starts against the last of it.
//!
//! It is kept from the commands themselves. Nothing here reads a request object, or what a status says of one.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use tranche_api::{Name, cgu::Cgu};
use tranche_core::operator::{Command, HubCommand, SiteSelector};
use tranche_sim::world::{Action, Answer, TraceEntry, TraceEvent, World};

use super::{
    case::SITES,
    check::{CheckResult, ensure},
    commands::zone_selector,
    delays::Delays,
    status::*,
    strategy::zone,
};

pub const SITUATIONS: &[&str] = &[
    "pause",
    "resume",
    "cancel",
    "retry",
    "skip",
    "freeze",
    "unfreeze",
    REFUSED,
    REAPPLIED,
    "a pause keeps a site from starting",
    "a skip withdraws a site",
    "a freeze keeps a site from starting",
    "a site starts while another zone is frozen",
    "a site starts once a freeze has expired",
    "a retry takes up a skipped site",
];
const REFUSED: &str = "a command is refused";
const REAPPLIED: &str = "the manifests are applied again while a command stands";

#[derive(Default)]
pub struct LastWord {
    by_rollout: BTreeMap<Name, SaidOfRollout>,
    /// Those that have ended are kept.
    freezes: Vec<Freeze>,
    pub covered: BTreeSet<&'static str>,
}

#[derive(Default)]
struct SaidOfRollout {
    paused_at: Option<TimeDelta>,
    resumed_at: Option<TimeDelta>,
    /// By the number of attempts before.
    by_attempt: BTreeMap<u32, SaidOfAttempt>,
}

/// Each time is that of the first command that said so.
#[derive(Default)]
pub struct SaidOfAttempt {
    pub cancelled_at: Option<TimeDelta>,
    pub skipped: BTreeMap<Name, TimeDelta>,
    /// Whether each retry of it was to take relapsed sites too.
    pub retries: BTreeSet<bool>,
    pub is_approved: bool,
}

static NOTHING_SAID: SaidOfAttempt =
    SaidOfAttempt { cancelled_at: None, skipped: BTreeMap::new(), retries: BTreeSet::new(), is_approved: false };

struct Freeze {
    selector: Option<String>,
    from: TimeDelta,
    until: TimeDelta,
    is_lifted: bool,
}

impl Freeze {
    fn covers(&self, site: &str) -> bool {
        self.selector.as_ref().is_none_or(|selector| *selector == zone_selector(zone(site)))
    }
}

impl LastWord {
    /// Takes in a step's happenings.
    pub fn observe(&mut self, world: &World, news: &[TraceEntry]) {
        for TraceEntry { at, what } in news {
            match what {
                TraceEvent::Steered { answer: Answer::Refused(_), .. } => _ = self.covered.insert(REFUSED),
                TraceEvent::Steered { command, answer } => {
                    self.covered.extend((*answer == Answer::Written).then(|| command.verb().name()));
                    match &command.action {
                        Action::Rollout(key, command) => self.hear(&world.cgus()[key], command, *at),
                        Action::Hub(command) => self.hear_of_hub(command, *at),
                        Action::Campaign(..) => {}
                    }
                }
                TraceEvent::Reapplied { .. } => {
                    let stands = |cgu: &Cgu| self.paused_at(cgu).is_some() || !self.of(cgu).skipped.is_empty();
                    let stands = world.cgus().values().any(|cgu| is_running(cgu) && stands(cgu));
                    self.covered.extend(stands.then_some(REAPPLIED));
                }
                _ => {}
            }
        }
    }

    fn hear(&mut self, cgu: &Cgu, command: &Command, at: TimeDelta) {
        let said = self.by_rollout.entry(cgu.metadata.name.clone()).or_default();
        // A rollout that has ended takes a command only if it is to be retried.
        let is_for_next = succeeded(cgu).is_some() && !matches!(command, Command::Retry { .. });
        let of_attempt = said.by_attempt.entry(attempt(cgu) + u32::from(is_for_next)).or_default();
        match command {
            Command::Pause => _ = said.paused_at.get_or_insert(at),
            Command::Resume => (said.paused_at, said.resumed_at) = (None, Some(at)),
            Command::Cancel => _ = of_attempt.cancelled_at.get_or_insert(at),
            Command::Retry { relapsed } => _ = of_attempt.retries.insert(*relapsed),
            Command::Approve { .. } => of_attempt.is_approved = true,
            Command::Skip { sites, selector } => {
                let selector = selector.as_ref().map(SiteSelector::to_string);
                let is_meant =
                    |site: &&str| sites.iter().any(|it| it == site) || selector == Some(zone_selector(zone(site)));
                // The command tells that it leaves alone what has ended.
                let has_ended = |site: &&str| result(cgu, site).is_some_and(|it| !is_for_next || it == "complete");
                for site in SITES.into_iter().filter(is_meant).filter(|site| !has_ended(site)) {
                    of_attempt.skipped.entry(site.into()).or_insert(at);
                    self.covered.extend(is_in_progress(cgu, site).then_some("a skip withdraws a site"));
                }
            }
        }
    }

    fn hear_of_hub(&mut self, command: &HubCommand, at: TimeDelta) {
        match command {
            HubCommand::Freeze { selector, until } => self.freezes.push(Freeze {
                selector: selector.as_ref().map(SiteSelector::to_string),
                from: at,
                until: until.map_or(TimeDelta::MAX, since_start),
                is_lifted: false,
            }),
            HubCommand::Unfreeze { selector } => {
                let selector = selector.as_ref().map(SiteSelector::to_string);
                let lifted = self.freezes.iter_mut().filter(|it| selector.is_none() || it.selector == selector);
                lifted.filter(|it| at < it.until).for_each(|it| (it.until, it.is_lifted) = (at, true));
            }
        }
    }

    /// What has been said of a rollout's present attempt.
    pub fn of(&self, cgu: &Cgu) -> &SaidOfAttempt {
        let said = self.by_rollout.get(&cgu.metadata.name);
        said.and_then(|said| said.by_attempt.get(&attempt(cgu))).unwrap_or(&NOTHING_SAID)
    }

    /// How many of a rollout's attempts an operator has asked to retry.
    pub fn retries(&self, cgu: &Cgu) -> usize {
        let attempts = self.by_rollout.get(&cgu.metadata.name).into_iter().flat_map(|said| said.by_attempt.values());
        attempts.filter(|said| !said.retries.is_empty()).count()
    }

    pub fn paused_at(&self, cgu: &Cgu) -> Option<TimeDelta> {
        self.by_rollout.get(&cgu.metadata.name)?.paused_at
    }

    /// Whether a rollout has been resumed at this time or later.
    pub fn is_resumed_since(&self, cgu: &Cgu, since: TimeDelta) -> bool {
        self.by_rollout.get(&cgu.metadata.name).is_some_and(|said| said.resumed_at >= Some(since))
    }

    /// Whether a freeze has been lifted at this time or later.
    pub fn is_unfrozen_since(&self, since: TimeDelta) -> bool {
        self.freezes.iter().any(|freeze| freeze.is_lifted && freeze.until >= since)
    }

    /// When the last freeze of a site so far has ended, or will.
    pub fn frozen_until(&self, site: &str) -> TimeDelta {
        self.freezes.iter().filter(|it| it.covers(site)).map(|it| it.until).max().unwrap_or(TimeDelta::MIN)
    }

    /// Whether a freeze has ever been about only some sites.
    pub fn has_frozen_a_zone(&self) -> bool {
        self.freezes.iter().any(|freeze| freeze.selector.is_some())
    }

    /// Checks that a site may be stored as in progress now. Returns the situations that this shows.
    pub fn check_start(
        &self,
        delays: &Delays,
        cgu: &Cgu,
        site: &Name,
        now: TimeDelta,
    ) -> Result<Vec<&'static str>, String> {
        self.check_goes_on(delays, cgu, site, now)?;
        let name = &cgu.metadata.name;
        let pause = self.paused_at(cgu).filter(|at| now > delays.obeyed_by(*at));
        ensure!(pause.is_none(), "9: {name} started {site}, though it has been paused since {pause:?}");
        let in_force = || self.freezes.iter().filter(|it| now > delays.obeyed_by(it.from) && now < it.until);
        let freeze = in_force().find(|it| it.covers(site)).map(|it| it.from);
        ensure!(freeze.is_none(), "9: {name} started {site}, though that has been frozen since {freeze:?}");

        let mut earlier = self.by_rollout.get(name).into_iter().flat_map(|said| said.by_attempt.range(..attempt(cgu)));
        let has_expired = |it: &Freeze| it.covers(site) && !it.is_lifted && (now - PROMPT..=now).contains(&it.until);
        let situations = [
            (in_force().next().is_some(), "a site starts while another zone is frozen"),
            (self.freezes.iter().any(has_expired), "a site starts once a freeze has expired"),
            (earlier.any(|(_, said)| said.skipped.contains_key(site)), "a retry takes up a skipped site"),
        ];
        Ok(situations.into_iter().filter_map(|(is_so, situation)| is_so.then_some(situation)).collect())
    }

    /// Checks that a site may be started, or be given a policy or a work, now.
    pub fn check_goes_on(&self, delays: &Delays, cgu: &Cgu, site: &Name, now: TimeDelta) -> CheckResult {
        let (name, said) = (&cgu.metadata.name, self.of(cgu));
        for (verb, at) in [("cancel", said.cancelled_at), ("skip", said.skipped.get(site).copied())] {
            let at = at.filter(|at| now > delays.obeyed_by(*at));
            ensure!(at.is_none(), "9: {name} went on with {site}, after the {verb} at {at:?}");
        }
        Ok(())
    }

    /// The situations of a rollout that has stood like this until now, with room for a site and no hold of its own.
    pub fn keeps_out(&self, cgu: &Cgu, now: TimeDelta) -> Option<&'static str> {
        let mut waiting = pending(cgu).filter(|_| is_running(cgu) && in_progress(cgu).next().is_none()).peekable();
        waiting.peek()?;
        match self.paused_at(cgu) {
            Some(_) => Some("a pause keeps a site from starting"),
            None => waiting.any(|it| now <= self.frozen_until(it)).then_some("a freeze keeps a site from starting"),
        }
    }
}
