//! How each selected cluster stands, and why.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;
use tranche_api::{Name, Time, cgu::Cgu};

use super::{
    reason::Wait,
    state::{Ended, Phase, State},
};
use crate::{hook::Outcome, text::clip};

/// How many different reasons for being held a status keeps.
const HELD_REASONS: usize = 64;

/// How a selected cluster stands. All but the first two are results.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum SiteStatus {
    /// Its turn has not come, or a gate holds it.
    Waiting,
    /// It has started and not ended.
    InFlight,
    /// It finished.
    Complete,
    /// It complied with every policy that binds it before the start.
    AlreadyCompliant,
    /// No listed policy binds it.
    NotBound,
    /// A deadline fell while it was in flight.
    TimedOut,
    /// An action or a gate failed it, or the rollout was ended while it was in flight.
    Failed,
    /// A gate would not let it start.
    Refused,
    /// Its ManagedCluster is gone.
    Removed,
    /// It was left out, or the rollout or its batch ended first.
    NeverStarted,
}

impl SiteStatus {
    /// Every standing.
    pub const ALL: [SiteStatus; 10] = {
        use SiteStatus::*;
        [Waiting, InFlight, Complete, AlreadyCompliant, NotBound, TimedOut, Failed, Refused, Removed, NeverStarted]
    };

    fn unstarted(has_ended: bool) -> SiteStatus {
        if has_ended { SiteStatus::NeverStarted } else { SiteStatus::Waiting }
    }

    /// The name by which the status and users know it.
    pub fn name(self) -> &'static str {
        match self {
            SiteStatus::Waiting => "Waiting",
            SiteStatus::InFlight => "InFlight",
            SiteStatus::Complete => "Complete",
            SiteStatus::AlreadyCompliant => "AlreadyCompliant",
            SiteStatus::NotBound => "NotBound",
            SiteStatus::TimedOut => "TimedOut",
            SiteStatus::Failed => "Failed",
            SiteStatus::Refused => "Refused",
            SiteStatus::Removed => "Removed",
            SiteStatus::NeverStarted => "NeverStarted",
        }
    }
}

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
}

/// Every cluster that a rollout selected: those in its plan, in order, and then the others.
pub fn sites(cgu: &Cgu) -> Vec<Site> {
    State::decode(&cgu.status).sites(cgu.spec.remediation_strategy.not_after)
}

impl State {
    /// Each selected cluster, with its batch if it is planned.
    fn selected(&self) -> impl Iterator<Item = (&Name, Option<usize>)> {
        let others = self.recorded().map(|(name, _)| name).filter(|name| !self.plan.has(name));
        let batches =
            self.plan.iter().zip(1..).flat_map(|(batch, number)| batch.iter().map(move |name| (name, Some(number))));
        batches.chain(others.map(|name| (name, None)))
    }

    /// The clusters that have a result or a remark, or that a retry is for; each with its result.
    fn recorded(&self) -> impl Iterator<Item = (&Name, Option<&Ended>)> {
        let remarked = self.remarks.keys().filter(|name| !self.results.contains_key(*name));
        let awaited = self.retrying.iter().flatten().filter(|name| !self.remarks.contains_key(*name));
        let results = self.results.iter().map(|(name, ended)| (name, Some(ended)));
        results.chain(remarked.chain(awaited).map(|name| (name, None)))
    }

    fn standing(&self, cluster: &Name, ended: Option<&Ended>, is_planned: bool, has_ended: bool) -> SiteStatus {
        if let Some((standing, _)) = self.remarks.get(cluster) {
            return *standing;
        }
        match ended.map(|ended| (ended.outcome, ended.ran)) {
            // TALM makes no remarks, and a status that is short of room drops this one.
            Some((Outcome::Complete, None)) if !is_planned && self.attempts.is_empty() => SiteStatus::AlreadyCompliant,
            Some((Outcome::Complete, _)) => SiteStatus::Complete,
            Some((Outcome::TimedOut, _)) => SiteStatus::TimedOut,
            Some((Outcome::Failed | Outcome::Cancelled, _)) => SiteStatus::Failed,
            Some((Outcome::Refused, _)) => SiteStatus::Refused,
            Some((Outcome::Removed, _)) => SiteStatus::Removed,
            None if self.position(cluster).is_some() => SiteStatus::InFlight,
            None => SiteStatus::unstarted(has_ended),
        }
    }

    /// How many clusters stand in each way.
    pub(super) fn counts(&self) -> BTreeMap<Name, u32> {
        let (mut counts, has_ended) = ([0; SiteStatus::ALL.len()], self.verdict().is_some());
        // A plan is long, and those in it of whom nothing is recorded need only be counted.
        let mut unstarted = self.size();
        for (name, ended) in self.recorded() {
            let is_planned = self.plan.has(name);
            unstarted = unstarted.saturating_sub(is_planned.into());
            counts[self.standing(name, ended, is_planned, has_ended) as usize] += 1;
        }
        let in_flight = self.flight().filter(|(name, _)| !self.remarks.contains_key(*name)).count();
        counts[SiteStatus::InFlight as usize] += in_flight as u32;
        counts[SiteStatus::unstarted(has_ended) as usize] += unstarted.saturating_sub(in_flight) as u32;
        let names = SiteStatus::ALL.map(|standing| Name::new_static(standing.name()));
        names.into_iter().zip(counts).filter(|(_, count)| *count > 0).collect()
    }

    pub(super) fn sites(&self, not_after: Option<Time>) -> Vec<Site> {
        let (held, has_ended) = (self.held_by_cluster(), self.verdict().is_some());
        let site = |(name, batch): (&Name, Option<usize>)| {
            let (position, ended) = (self.position(name), self.results.get(name));
            let standing = self.standing(name, ended, batch.is_some(), has_ended);

            let step = position.and_then(|at| self.step_name(at.step)).or(ended.and_then(Ended::step)).cloned();
            let given = [
                self.remarks.get(name).map(|(_, why)| why.as_str()),
                ended.map(|ended| &*ended.reason),
                held.get(name).copied(),
            ];
            let given = given.into_iter().flatten().find(|reason| !reason.is_empty());
            let own = position.and_then(|at| self.own_deadline(at.since));
            let ran = ended.and_then(|ended| ended.ran);
            Site {
                name: name.clone(),
                status: standing,
                reason: given.map_or_else(|| standing.plain_reason(step.as_ref()), str::to_owned),
                batch,
                step,
                started_at: position.map(|at| at.since).or(ran.map(|ran| ran.0)),
                ended_at: ran.map(|ran| ran.1),
                deadline: position.and([own, self.batch_deadline(), not_after].into_iter().flatten().min()),
            }
        };
        self.selected().map(site).collect()
    }

    fn held_by_cluster(&self) -> HashMap<&Name, &str> {
        self.held.iter().rev().flat_map(|(why, clusters)| clusters.iter().map(|name| (name, why.as_str()))).collect()
    }

    /// Whether a selected cluster is left out of the plan because it holds its policies already.
    pub(super) fn is_already_compliant(&self, cluster: &Name) -> bool {
        matches!(self.remarks.get(cluster), Some((SiteStatus::AlreadyCompliant, _)))
    }

    /// Records that a cluster will not start, since `cause`, and what was holding it.
    pub(super) fn never_starts(&mut self, cluster: &Name, cause: &str) {
        let hold = self.held.iter().find(|(_, clusters)| clusters.contains(cluster));
        let reason = hold.map_or(cause.into(), |(why, _)| format!("{cause}. {why}").into());
        self.remarks.insert(cluster.clone(), (SiteStatus::NeverStarted, reason));
    }

    /// Gives a result to each planned cluster that the ending has left without one.
    pub(super) fn note_unstarted(&mut self) {
        let cause = clip(format!("the rollout ended first: {}", self.last_words()), 256);
        let is_unstarted = |name: &&Name| self.outcome(name).is_none() && self.position(name).is_none();
        for cluster in self.planned().filter(is_unstarted).cloned().collect_vec() {
            self.never_starts(&cluster, &cause);
        }
    }

    /// Records the first thing that holds each cluster now. The status has room to list a cluster only once.
    pub(super) fn note_held(&mut self, waits: &[Wait]) {
        let held = waits.iter().filter(|_| self.phase() == Phase::Rolling).filter_map(Wait::of_clusters);
        let mut listed = HashSet::new();
        let held = held.filter_map(|(why, clusters)| {
            let new = clusters.iter().filter(|name| listed.insert(*name)).cloned().collect_vec();
            (!new.is_empty()).then(|| (clip(why, 384).into(), new))
        });
        self.held = held.take(HELD_REASONS).collect();
    }
}
