//! Where a rollout stands, at a glance.

use serde::Serialize;
use tranche_api::{
    Key, Name, Time,
    cgu::Cgu,
    condition::{self, Condition, Truth},
};

use super::{Refused, approval, estimate, is_open, refused::check_editable};
use crate::{
    hook::Outcome,
    rollout::{self, PROGRESSING, SELECTED, SPEC_VALID, SUCCEEDED, Site, SiteStatus, State, VALIDATED, reporter},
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
    /// Its warnings.
    pub warnings: Vec<String>,
    /// Its plugins' conditions.
    pub plugin_conditions: Vec<Condition>,
    /// Its sites, in rollout order.
    #[serde(skip)]
    pub sites: Vec<Site>,
    /// Whether its `notAfter` has passed, so that a retry would end at once.
    #[serde(skip)]
    pub is_past_not_after: bool,
    /// Why it would not take a retry now. `retry` and the advice of `explain` both go by this.
    #[serde(skip)]
    pub can_retry: Result<(), Refused>,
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
    /// It has started, and `enable` is false.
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
    /// Where a rollout stands at `now`.
    pub fn of(cgu: &Cgu, now: Time) -> Summary {
        let (status, strategy) = (&cgu.status, &cgu.spec.remediation_strategy);
        let progress = rollout::progress(&State::decode(status), !cgu.spec.enable);
        let (sites, leading) = (rollout::sites(cgu), leading_condition(&status.conditions));
        let started_at = status.status.as_ref().and_then(|progress| progress.started_at);
        let progressing = condition::find(&status.conditions, PROGRESSING);
        let phase = match progress.outcome {
            Some(Outcome::Complete) => RolloutStatus::Succeeded,
            Some(_) if is_retry_asked(cgu) => RolloutStatus::NotStarted,
            Some(_) => RolloutStatus::Failed,
            None if leading.is_some_and(is_refusal) => RolloutStatus::Invalid,
            None if progressing.is_none_or(|it| it.status != Truth::True) => RolloutStatus::NotStarted,
            None if progress.paused => RolloutStatus::Paused,
            None => RolloutStatus::Running,
        };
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
            awaiting_approval: if phase.has_ended() { vec![] } else { approval::awaited(cgu) },
            warnings: status.tranche.warnings.clone(),
            plugin_conditions: status.conditions.iter().filter(|it| reporter(it).is_some()).cloned().collect(),
            sites,
            can_retry: check_retry(cgu, phase),
            // A saved copy knows the time only in whole seconds.
            is_past_not_after: strategy.not_after.is_some_and(|time| stamp(time) <= now),
        }
    }

    /// Whether a rollout has a verdict that stands.
    pub fn has_ended(cgu: &Cgu) -> bool {
        let outcome = State::verdict_in(&cgu.status.conditions);
        outcome.is_some_and(|outcome| outcome == Outcome::Complete || !is_retry_asked(cgu))
    }

    /// The latest moment that a rollout's status tells of, which is all that a saved copy knows of the time.
    pub fn last_heard(cgu: &Cgu) -> Option<Time> {
        let sites = rollout::sites(cgu).into_iter().flat_map(|site| [site.started_at, site.ended_at]);
        let batch = cgu.status.status.as_ref().map(|progress| progress.current_batch_started_at);
        sites.chain(batch).flatten().chain(cgu.status.conditions.iter().map(|it| it.last_transition_time)).max()
    }

    /// Its namespace and name.
    pub fn key(&self) -> Key {
        Key::new(self.namespace.clone(), self.name.clone())
    }

    /// Its sites of one status.
    pub fn with(&self, status: SiteStatus) -> impl Iterator<Item = &Site> {
        self.sites.iter().filter(move |site| site.status == status)
    }
}

fn check_retry(cgu: &Cgu, phase: RolloutStatus) -> Result<(), Refused> {
    check_editable(cgu)?;
    match phase {
        RolloutStatus::Succeeded => Err(Refused::Succeeded),
        _ if rollout::is_plan_step(cgu) => Err(Refused::PlanStep),
        RolloutStatus::Failed => Ok(()),
        _ => Err(Refused::NotEnded),
    }
}

/// Whether the spec asks for a retry that the status does not show yet.
pub(super) fn is_retry_asked(cgu: &Cgu) -> bool {
    cgu.spec.retry > cgu.status.tranche.retry && !cgu.spec.cancel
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
