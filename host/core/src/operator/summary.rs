//! Where a rollout stands, at a glance.

use itertools::Itertools;
use serde::Serialize;
use tranche_api::{
    Key, Name, Time,
    campaign::campaign_of,
    cgu::{Cgu, Hold, RequestRecord},
    condition::{self, Condition, Truth},
};

use super::{
    Refused, approval,
    attempt::{CurrentAttempt, spec_asks_for_retry},
    estimate, is_open,
    refused::check_editable,
};
use crate::{
    hook::Outcome,
    rollout::{
        self, PROGRESSING, SELECTED, SPEC_VALID, SUCCEEDED, Site, SiteStatus, State, UNREADABLE, VALIDATED, reporter,
    },
    steering::{self, Requests, Steering},
    text::stamp,
};

/// Where a rollout stands.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Summary {
    /// Its namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// The part of its life that it is in.
    pub phase: RolloutStatus,
    /// The reason of the condition that explains that.
    pub reason: Name,
    /// That condition's message.
    pub message: String,
    /// The current batch, from 1, while it runs in batches.
    pub batch: Option<usize>,
    /// How many batches it has; none if it is a sliding window.
    pub batches: Option<usize>,
    /// When its clock started.
    pub started_at: Option<Time>,
    /// When it got its verdict.
    pub ended_at: Option<Time>,
    /// The first deadline to fall, of any kind.
    pub next_deadline: Option<Time>,
    /// When it ends at the latest, unless its clock is stopped before then.
    pub deadline: Option<Time>,
    /// When its last site is likely to end.
    pub estimated_end: Option<Time>,
    /// What it is waiting for, other than sites at work.
    pub waiting: Vec<String>,
    /// The stages that need an approver.
    pub awaiting_approval: Vec<Name>,
    /// Why it starts no other site, though nobody has paused it.
    pub hold: Option<Hold>,
    /// The completed sites that are now non-compliant or unavailable, the longest first.
    pub broken: Vec<BrokenSite>,
    /// What operators have asked of it, oldest first.
    pub steering: Vec<RequestRecord>,
    /// Whether a request or `enable` pauses it, even before its start.
    #[serde(skip)]
    pub is_paused: bool,
    /// Its warnings.
    pub warnings: Vec<String>,
    /// Its plugins' conditions.
    pub plugin_conditions: Vec<Condition>,
    /// Its sites, in rollout order.
    #[serde(skip)]
    pub sites: Vec<Site>,
    /// The policies that it rolls out, in order, and then those that it only checks.
    #[serde(skip)]
    pub policies: Vec<Key>,
    /// The keys of the labels that its actions set or remove.
    #[serde(skip)]
    pub own_labels: Vec<Name>,
    /// Whether its `notAfter` leaves less time than a completed site took, so that a retry would get nowhere.
    #[serde(skip)]
    pub is_near_not_after: bool,
    /// Why it would not take a retry now. `retry` and the advice of `explain` both go by this.
    #[serde(skip)]
    pub can_retry: Result<(), Refused>,
}

/// A site that completed, and is now non-compliant or unavailable.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct BrokenSite {
    /// Its name.
    pub name: Name,
    /// Since when.
    pub since: Time,
}

/// The part of its life that a rollout is in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum RolloutStatus {
    /// Validation refuses it.
    Invalid,
    /// It has not started.
    NotStarted,
    /// It is under way.
    Running,
    /// It has started, and a request or `enable` pauses it.
    Paused,
    /// It ended with `Succeeded=True`.
    Succeeded,
    /// It ended in any other way.
    Failed,
}

impl RolloutStatus {
    /// Whether it has its verdict.
    pub fn has_ended(self) -> bool {
        matches!(self, RolloutStatus::Succeeded | RolloutStatus::Failed)
    }

    /// The phase in words.
    pub fn words(self) -> &'static str {
        match self {
            RolloutStatus::Invalid => "invalid",
            RolloutStatus::NotStarted => "not started",
            RolloutStatus::Running => "running",
            RolloutStatus::Paused => "paused",
            RolloutStatus::Succeeded => "succeeded",
            RolloutStatus::Failed => "failed",
        }
    }
}

impl Summary {
    /// Where a rollout stands at `now`, by its own spec and status.
    pub fn of(cgu: &Cgu, now: Time) -> Summary {
        Summary::with_requests(cgu, &Requests::default(), now)
    }

    /// The same, with the hub's requests, of which its status may not tell yet.
    pub fn with_requests(cgu: &Cgu, requests: &Requests, now: Time) -> Summary {
        let (status, strategy) = (&cgu.status, &cgu.spec.remediation_strategy);
        let state = State::decode(status);
        let attempt = CurrentAttempt::of(cgu, &state, requests);
        let is_disabled = !cgu.spec.enable && cgu.unreadable.is_none();
        let progress = rollout::progress(&state, is_disabled);
        let is_paused = progress.paused || attempt.steering.pauses().next().is_some();
        let (mut sites, leading) = (rollout::sites(cgu), leading_condition(&status.conditions));
        for site in sites.iter_mut().filter(|site| site.status == SiteStatus::Complete) {
            if let Some(since) = status.tranche.broken.get(&site.name) {
                site.reason = format!("it has been non-compliant or unavailable since {since}");
            }
        }
        let broken = status.tranche.broken.iter().map(|(name, since)| BrokenSite { name: name.clone(), since: *since });
        let started_at = status.status.as_ref().and_then(|progress| progress.started_at);
        let progressing = condition::find(&status.conditions, PROGRESSING);
        let phase = match progress.outcome {
            Some(Outcome::Complete) => RolloutStatus::Succeeded,
            Some(_) if attempt.is_retry_asked && !cgu.spec.cancel => RolloutStatus::NotStarted,
            Some(_) => RolloutStatus::Failed,
            None if leading.is_some_and(is_refusal) => RolloutStatus::Invalid,
            None if progressing.is_none_or(|it| it.status != Truth::True) => RolloutStatus::NotStarted,
            None if is_paused => RolloutStatus::Paused,
            None => RolloutStatus::Running,
        };
        let completed = sites.iter().filter(|site| site.status == SiteStatus::Complete);
        let longest = completed.filter_map(|site| Some(site.ended_at? - site.started_at?)).max().unwrap_or_default();
        let is_sliding = status.tranche.sliding;
        let deadline = progress.deadline.into_iter().chain(strategy.not_after).min().filter(|_| !phase.has_ended());
        let in_flight = sites.iter().filter(|site| site.status == SiteStatus::InFlight);
        // There is no telling when a clock that stands still will run again.
        let estimate = match phase == RolloutStatus::Running && progress.deadline.is_some() && sites.iter().any(is_open)
        {
            true if is_sliding => estimate::sliding(&sites, status.computed_max_concurrency as usize, now),
            true => estimate::in_batches(&sites, now),
            false => None,
        };
        Summary {
            namespace: cgu.metadata.namespace.clone(),
            name: cgu.metadata.name.clone(),
            phase,
            reason: leading.map(|it| it.reason.clone()).unwrap_or_default(),
            message: leading.map(|it| it.message.trim_end().to_owned()).unwrap_or_default(),
            batch: Some(progress.batch as usize).filter(|batch| *batch > 0 && !is_sliding && !phase.has_ended()),
            batches: (!is_sliding).then_some(progress.batches as usize),
            started_at,
            ended_at: leading.filter(|_| phase.has_ended()).map(|verdict| verdict.last_transition_time),
            next_deadline: in_flight
                .filter_map(|site| site.deadline)
                .chain(progress.batch_deadline)
                .chain(deadline)
                .min(),
            deadline,
            estimated_end: estimate.map(|end| deadline.map_or(end, |deadline| end.min(deadline))),
            waiting: if phase.has_ended() { vec![] } else { status.tranche.waiting.clone() },
            awaiting_approval: approval::awaited(cgu)
                .into_iter()
                .map(|(stage, _)| stage)
                .filter(|_| !phase.has_ended())
                .collect(),
            hold: status.tranche.hold.clone().filter(|_| progress.outcome.is_none()),
            broken: broken.sorted_by_key(|site| site.since).collect(),
            steering: history(cgu, &attempt.steering),
            is_paused,
            warnings: status.tranche.warnings.clone(),
            plugin_conditions: status.conditions.iter().filter(|it| reporter(it).is_some()).cloned().collect(),
            sites,
            policies: state.listed_policies().cloned().collect(),
            own_labels: own_labels(cgu),
            can_retry: check_retry(cgu, phase),
            // A saved copy knows the time only in whole seconds.
            is_near_not_after: strategy.not_after.is_some_and(|time| stamp(time) - now <= longest),
        }
    }

    /// Whether a rollout has a verdict that stands.
    pub fn has_ended(cgu: &Cgu) -> bool {
        let outcome = State::verdict_in(&cgu.status.conditions);
        let is_retried = spec_asks_for_retry(cgu) && !cgu.spec.cancel;
        outcome.is_some_and(|outcome| outcome == Outcome::Complete || !is_retried)
    }

    /// Whether it has stopped starting sites by itself, and nobody has paused it.
    pub fn is_held(&self) -> bool {
        let may_run = matches!(self.phase, RolloutStatus::Running | RolloutStatus::NotStarted);
        may_run && (self.hold.is_some() || self.reason == UNREADABLE)
    }

    /// Its phase in words, or `held`.
    pub fn words(&self) -> &'static str {
        if self.is_held() { "held" } else { self.phase.words() }
    }

    /// The latest moment that a rollout's status tells of, which is all that a saved copy knows of the time.
    pub fn last_heard(cgu: &Cgu) -> Option<Time> {
        let sites = rollout::sites(cgu).into_iter().flat_map(|site| [site.started_at, site.ended_at]);
        let batch = cgu.status.status.as_ref().map(|progress| progress.current_batch_started_at);
        let record = &cgu.status.tranche;
        let steered = record.steering.iter().map(|it| stamp(it.at)).chain(record.hold.iter().map(|hold| hold.since));
        let conditions = cgu.status.conditions.iter().map(|it| it.last_transition_time);
        sites.chain(batch).flatten().chain(conditions).chain(steered).chain(record.broken.values().copied()).max()
    }

    /// Its namespace and name.
    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }

    /// Whether one of its sites has completed, and is now non-compliant or unavailable.
    pub fn is_broken(&self, site: &Site) -> bool {
        site.status == SiteStatus::Complete && self.broken.iter().any(|broken| broken.name == site.name)
    }

    /// Its sites of one status.
    pub fn with(&self, status: SiteStatus) -> impl Iterator<Item = &Site> {
        self.sites.iter().filter(move |site| site.status == status)
    }
}

fn own_labels(cgu: &Cgu) -> Vec<Name> {
    let actions = &cgu.spec.actions;
    let keys = [&actions.before_enable, &actions.after_completion.changes].into_iter().flat_map(|it| {
        it.add_cluster_labels.keys().chain(it.delete_cluster_labels.keys()).chain(&it.remove_cluster_labels)
    });
    keys.cloned().collect()
}

fn check_retry(cgu: &Cgu, phase: RolloutStatus) -> Result<(), Refused> {
    check_editable(cgu)?;
    match (phase, campaign_of(&cgu.metadata)) {
        (RolloutStatus::Succeeded, _) => Err(Refused::Succeeded),
        (_, Some(campaign)) => Err(Refused::OfCampaign(campaign.name)),
        _ if rollout::is_plan_step(cgu) => Err(Refused::PlanStep),
        (RolloutStatus::Failed, _) => Ok(()),
        _ => Err(Refused::NotEnded),
    }
}

/// The requests that the status has, and those on the hub that it has yet to get or has no more room for.
fn history(cgu: &Cgu, steering: &Steering) -> Vec<RequestRecord> {
    // The others were made of an earlier rollout of this name.
    let own = steering.requests().iter().copied().filter(|it| match it.spec.uid.is_empty() {
        true => cgu.metadata.creation_timestamp.is_none_or(|created| created <= it.spec.at),
        false => it.spec.uid == cgu.metadata.uid,
    });
    let all = cgu.status.tranche.steering.iter().cloned().chain(own.chain(steering.pauses()).map(steering::record));
    all.unique_by(|it| (it.verb.clone(), it.name.clone())).sorted_by_key(|it| it.at).collect()
}

/// The one of a rollout's own conditions that says most of where it stands.
pub fn leading_condition(conditions: &[Condition]) -> Option<&Condition> {
    let own = || conditions.iter().filter(|condition| reporter(condition).is_none());
    let unmet = own().filter(|it| it.status != Truth::True).min_by_key(|it| it.type_ == PROGRESSING);
    let running = condition::find(conditions, PROGRESSING).filter(|it| it.status == Truth::True);
    condition::find(conditions, SUCCEEDED).or(refusal(conditions)).or(running).or(unmet).or(own().next_back())
}

/// The conditions of the checks before a start, in the order that they are made.
const CHECKS: [&str; 3] = [SELECTED, VALIDATED, SPEC_VALID];

/// The first check that fails. The conditions of later ones may be left from before.
pub fn refusal(conditions: &[Condition]) -> Option<&Condition> {
    CHECKS.into_iter().filter_map(|check| condition::find(conditions, check)).find(|it| is_refusal(it))
}

/// Whether a condition says that a rollout cannot start as it is written.
pub fn is_refusal(condition: &Condition) -> bool {
    condition.status == Truth::False && CHECKS.contains(&condition.type_.as_str())
}
