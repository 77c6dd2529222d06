//! What users and plugins are told of a rollout's clusters. Every command reads results through here.

use std::collections::{BTreeMap, HashMap};

use tranche_api::{Name, Time, cgu::Cgu};

use super::jobs;
use crate::{
    hook::{Outcome, Progress},
    rollout::{
        messages::PAUSED,
        state::{
            State,
            causes::Observation,
            cluster::{EndRecord, SiteStatus},
            clusters::Category,
            conditions::PROGRESSING,
            holds::HoldReason,
            jobs::JobKind,
            phase::Phase,
        },
        timers::Timer,
    },
};

/// A selected cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Site {
    /// Its name.
    pub name: Name,
    /// How it stands.
    pub status: SiteStatus,
    /// Why, or what holds it now; empty if there is nothing to explain.
    pub reason: String,
    /// Its batch, counted from 1, if it is in the plan.
    pub batch: Option<usize>,
    /// The policy or template that it is at, or had not got past.
    pub step: Option<Name>,
    /// When it started, if that is known.
    pub started_at: Option<Time>,
    /// When it ended, if that is known.
    pub ended_at: Option<Time>,
    /// When it times out, if it is in flight.
    pub deadline: Option<Time>,
    /// Whether it started, and failed or timed out. No other result says anything of the release.
    pub is_failure: bool,
    /// What the hub showed of it as it ended, if it had started and did not complete.
    pub cause: Option<Observation>,
    /// The state of its pre-caching, as `status.precaching` has it.
    pub pre_caching: Option<&'static str>,
}

impl Site {
    /// One of which nothing else is known.
    pub(crate) fn new(name: Name, status: SiteStatus, reason: String) -> Site {
        let (batch, step, started_at, ended_at, deadline, is_failure, cause, pre_caching) = Default::default();
        Site { name, status, reason, batch, step, started_at, ended_at, deadline, is_failure, cause, pre_caching }
    }

    /// Whether its pre-caching has failed or timed out.
    pub fn has_failed_pre_caching(&self) -> bool {
        self.pre_caching.is_some_and(|name| jobs::decode_stage(JobKind::Precache, name).is_failure())
    }

    /// Its reason, and the violation that it ended with.
    pub fn reason_and_violation(&self) -> String {
        match &self.cause {
            Some(Observation { policy: Some(policy), violation: Some(violation), .. }) => {
                format!("{}; {policy} reported: {violation}", self.reason)
            }
            _ => self.reason.clone(),
        }
    }
}

/// Every cluster that a rollout selected: those in its plan, in order, and then the others.
pub fn sites(cgu: &Cgu) -> Vec<Site> {
    list(&State::decode(&cgu.status), cgu.spec.remediation_strategy.not_after)
}

pub fn list(state: &State, not_after: Option<Time>) -> Vec<Site> {
    let waits = state.cluster_waits.iter().rev();
    let waits: HashMap<&Name, &str> = waits.flat_map(|(why, all)| all.iter().map(|name| (name, &**why))).collect();
    let site = |(name, batch): (&Name, Option<usize>)| {
        let own = state.clusters.get(name);
        let (position, record, status) = (own.position(), own.record(), status_of(state, name));
        let step = position.and_then(|at| state.step_name(at.step)).or(record.and_then(EndRecord::step)).cloned();
        let reasons = [own.skip().map(|it| &*it.reason), record.map(|it| &*it.reason), waits.get(name).copied()];
        let reason = reasons.into_iter().flatten().find(|reason| !reason.is_empty());
        let timers = position.into_iter().flat_map(|at| [Timer::ClusterTimeout(at.since), Timer::Turn(at.since)]);
        let ran = record.and_then(|record| record.ran);
        Site {
            name: name.clone(),
            status,
            reason: reason.map_or_else(|| default_reason(status, step.as_ref()), str::to_owned),
            batch,
            step,
            started_at: position.map(|at| at.since).or(ran.map(|ran| ran.0)),
            ended_at: ran.map(|ran| ran.1),
            deadline: timers.filter_map(|timer| timer.expires_at(state)).chain(position.and(not_after)).min(),
            is_failure: state.clusters.category(name, own).is_some_and(|category| category.is_failure()),
            cause: record.and_then(|record| record.cause.clone()),
            pre_caching: state.jobs.precache.get(name).map(|stage| jobs::stage_name(JobKind::Precache, *stage)),
        }
    };
    selected(state).map(site).collect()
}

/// Each selected cluster, with its batch if it is planned.
fn selected(state: &State) -> impl Iterator<Item = (&Name, Option<usize>)> {
    let clusters = &state.clusters;
    let skipped = clusters.skips().map(|(name, _)| name).filter(|name| !clusters.has_ended(name));
    let retried = state.retry_selection.iter().flatten().filter(|name| clusters.is_pending(name));
    let unplanned = clusters.ended().chain(skipped).chain(retried).filter(|name| !state.plan().has(name));
    let planned = state.plan().iter().zip(1..).flat_map(|(batch, at)| batch.iter().map(move |name| (name, Some(at))));
    planned.chain(unplanned.map(|name| (name, None)))
}

fn status_of(state: &State, cluster: &Name) -> SiteStatus {
    let category = state.clusters.category(cluster, state.clusters.get(cluster));
    if state.clusters.is_in_flight(cluster) { SiteStatus::InFlight } else { status_in(state, category) }
}

/// The status of the clusters in a category; given none, of those that are pending.
fn status_in(state: &State, category: Option<Category>) -> SiteStatus {
    match category {
        Some(Category { skip: Some(status), .. }) => status,
        Some(Category { outcome: Some(outcome), is_planned, has_run, .. }) => match outcome {
            // TALM records no skips, and a status that is short of room drops this one.
            Outcome::Complete if !has_run && !is_planned && state.attempts.is_empty() => SiteStatus::AlreadyCompliant,
            Outcome::Complete => SiteStatus::Complete,
            Outcome::TimedOut => SiteStatus::TimedOut,
            Outcome::Failed | Outcome::Cancelled => SiteStatus::Failed,
            Outcome::Refused => SiteStatus::Refused,
            Outcome::Removed => SiteStatus::Removed,
        },
        _ if state.phase.has_ended() => SiteStatus::NeverStarted,
        _ => SiteStatus::Waiting,
    }
}

/// Why a cluster has its status, where no reason is stored.
fn default_reason(status: SiteStatus, step: Option<&Name>) -> String {
    match (status, step) {
        (SiteStatus::AlreadyCompliant, _) => "it complied with every policy before the start".into(),
        (SiteStatus::NotBound, _) => "no listed policy is bound to it".into(),
        (SiteStatus::TimedOut, Some(step)) => format!("it had not got past {step} at its deadline"),
        (SiteStatus::TimedOut, None) => "it had not completed at its deadline".into(),
        (SiteStatus::NeverStarted, _) => "the rollout ended first".into(),
        _ => String::new(),
    }
}

/// How many clusters have each status.
pub fn counts(state: &State) -> BTreeMap<Name, u32> {
    let (clusters, mut counts) = (&state.clusters, BTreeMap::new());
    let retried = state.retry_selection.iter().flatten().filter(|it| clusters.is_pending(it) && !state.plan().has(it));
    let in_flight = clusters.in_flight().len();
    let pending = state.size() - clusters.count_planned(|_| true) - in_flight + retried.count();
    let others = clusters.totals().map(|(category, total)| (status_in(state, Some(category)), total.clusters));
    for (status, count) in others.chain([(SiteStatus::InFlight, in_flight), (status_in(state, None), pending)]) {
        if count > 0 {
            *counts.entry(Name::new_static(status.name())).or_default() += count as u32;
        }
    }
    counts
}

/// How far a rollout in this state has come.
pub fn progress(state: &State, disabled: bool) -> Progress {
    let is_running = state.phase == Phase::Progressing && state.clock.stopped_at.is_none();
    let count = |outcome| state.clusters.count_planned(|category| category.outcome == Some(outcome)) as u32;
    Progress {
        started: state.start.is_some(),
        paused: disabled || state.conditions.has_reason(PROGRESSING, PAUSED),
        outcome: state.phase.outcome(),
        planned: state.size() as u32,
        in_flight: state.clusters.in_flight().len() as u32,
        batch: state.batch_index().map_or(0, |index| index as u32 + 1),
        batches: state.plan().len() as u32,
        batch_deadline: Timer::BatchTimeout.expires_at(state).filter(|_| is_running),
        deadline: Timer::RolloutTimeout.expires_at(state).filter(|_| is_running),
        released_at: state.released.get(HoldReason::HeldByPlugin.name()).copied(),
        complete: count(Outcome::Complete),
        broken: state.broken.len() as u32,
        timed_out: count(Outcome::TimedOut),
        failed: [Outcome::Failed, Outcome::Refused, Outcome::Removed, Outcome::Cancelled].map(count).iter().sum(),
    }
}
