//! Pre-caching and backup: a Job that runs on every planned cluster before the rollout starts.
//!
//! The hub cannot reach a spoke. It makes and deletes things there with ManagedClusterActions, which are carried out
//! once and collected a minute later, and learns what came of them from ManagedClusterViews. So an action is wanted
//! until a view shows its effect. Both follow the stored stage of a cluster, never the draft's.

mod architecture;
mod kit;
mod leftovers;
mod objects;
mod rivals;
mod site;
mod spec;
mod stages;
mod words;

use std::collections::{BTreeMap, HashMap, HashSet};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Kind, Name, Time, cgu::PrecachingSpec, condition::Truth};

pub(super) use self::words::{Delay, Fault, Tally};
use super::{
    Turn,
    reason::{Ending, Wait},
    state::Ended,
    steps::Steps,
};
use crate::{compliance::Compliance, hook::Outcome};

/// What is run on a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Job {
    Precache,
    Backup,
}

/// Where a cluster is with a job. Each stage that is not over is further on than those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    /// Another rollout runs the same job there, or this one's last run is being cleaned up.
    Queued,
    /// What an earlier job left on the spoke is being deleted, so that its result is not taken for this one's.
    Clearing,
    /// The Job and what it needs are being made.
    Starting,
    Running,
    Succeeded,
    TimedOut,
    Failed,
}

/// The stage of each cluster.
pub(super) type Sites = BTreeMap<Name, Stage>;

/// What a rollout stores of its jobs.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Preparation {
    /// What is pre-cached; empty while that cannot be worked out.
    pub spec: Option<PrecachingSpec>,
    pub precache: Sites,
    pub backup: Sites,
    /// When the backup last began on some cluster.
    pub backup_started_at: Option<Time>,
}

/// What only this process knows of them.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory {
    /// Since when an enabled rollout has waited for a sign of each cluster's pre-caching, at which stage, and how
    /// long its Job may then run.
    silent_since: HashMap<Name, ((Stage, TimeDelta), Time)>,
    /// Where the rollout's last clean-up is done.
    swept: HashSet<(Job, Name)>,
    leftovers: leftovers::Leftovers,
}

impl Memory {
    pub fn reset(&mut self) {
        *self = Memory { leftovers: std::mem::take(&mut self.leftovers).lasting(), ..Memory::default() };
    }
}

impl Job {
    pub const ALL: [Job; 2] = [Job::Precache, Job::Backup];
}

impl Stage {
    fn is_under_way(self) -> bool {
        matches!(self, Stage::Clearing | Stage::Starting | Stage::Running)
    }

    fn is_failure(self) -> bool {
        matches!(self, Stage::TimedOut | Stage::Failed)
    }

    /// Whether something of the job may be on the spoke.
    fn is_open(self) -> bool {
        self.is_under_way() || self.is_failure()
    }

    fn is_over(self) -> bool {
        self == Stage::Succeeded || self.is_failure()
    }
}

impl Preparation {
    pub fn sites(&self, job: Job) -> &Sites {
        match job {
            Job::Precache => &self.precache,
            Job::Backup => &self.backup,
        }
    }

    /// What a retry starts from. A second backup would replace the good one with that of a half-upgraded cluster. And a
    /// cluster that failed pre-caching stays out unless it `pre_caches` again.
    pub fn for_retry(&self, pre_caches: bool) -> Preparation {
        let mut precache = self.precache.clone();
        precache.retain(|_, stage| stage.is_failure() && !pre_caches);
        Preparation { precache, backup: self.successes(Job::Backup), ..Preparation::default() }
    }

    fn failures(&self, job: Job) -> impl Iterator<Item = &Name> {
        self.sites(job).iter().filter(|(_, stage)| stage.is_failure()).map(|(name, _)| name)
    }

    fn successes(&self, job: Job) -> Sites {
        let mut sites = self.sites(job).clone();
        sites.retain(|_, stage| *stage == Stage::Succeeded);
        sites
    }

    fn sites_mut(&mut self, job: Job) -> &mut Sites {
        match job {
            Job::Precache => &mut self.precache,
            Job::Backup => &mut self.backup,
        }
    }

    fn stage(&self, job: Job, cluster: &str) -> Stage {
        self.sites(job).get(cluster).copied().unwrap_or(Stage::Queued)
    }
}

impl Turn<'_> {
    /// Pre-caches the planned clusters. Returns what the start must wait for.
    pub(super) fn pre_cache(&mut self, selected: &[Name]) -> Option<Wait> {
        let (job, now) = (Job::Precache, self.at.now);
        let clusters = self.state.planned().filter(|name| self.needs_job(job, name)).cloned().collect_vec();
        let is_switched_on_again = self.at.stored.preparation.spec.is_none()
            && self.state.planned().any(|name| self.at.stored.preparation.stage(job, name).is_failure());
        if !self.is_on(job) || clusters.is_empty() || is_switched_on_again {
            self.state.preparation.spec = None;
            self.state.hide_spec();
            self.skip_job(job);
            // Its failures are tried again once the hub has forgotten them.
            return (self.is_on(job) && is_switched_on_again).then_some(Wait::Preparation(Delay::UnderWay(job)));
        }
        let software = self.software(selected);
        // What one cluster has been sent, all get.
        let is_frozen = self.state.preparation.precache.values().any(|stage| *stage > Stage::Clearing);
        let spec = self.precaching_spec(&software, self.state.preparation.spec.clone().filter(|_| is_frozen));
        match spec.and_then(|spec| self.check_means(job, &clusters).map(|()| spec)) {
            Ok(Some(spec)) => self.state.preparation.spec = Some(spec),
            Ok(None) => return Some(Wait::Preparation(Delay::Graph)),
            Err(fault) => {
                if !is_frozen {
                    self.state.preparation.spec = Some(PrecachingSpec::default());
                    self.skip_job(job);
                }
                self.state.show_spec(Err(&fault), now);
                self.state.hide_progressing();
                return Some(Wait::Preparation(Delay::Faulty(job, fault)));
            }
        }
        self.state.show_spec(Ok(()), now);
        let delay = match self.follow_job(job, &clusters) {
            Tally::UnderWay(_) => Delay::UnderWay(job),
            // Until it is enabled, its user may yet change the clusters or do without.
            Tally::AllFailed if !self.at.cgu.spec.enable => Delay::AllFailed(job),
            _ => return None,
        };
        self.state.hide_progressing();
        Some(Wait::Preparation(delay))
    }

    /// Backs up the clusters that are to be started. None begins unless `is_due`, but those that have are followed.
    pub(super) fn back_up(&mut self, is_due: bool) -> Option<Wait> {
        let job = Job::Backup;
        if !self.is_on(job) {
            self.state.preparation.backup_started_at = None;
            return self.skip_job(job);
        }
        let clusters = self.to_back_up(is_due);
        if clusters.is_empty() {
            self.set_stages(job, self.state.preparation.successes(job));
            self.state.hide_tally(job);
            return None;
        }
        if let Err(fault) = self.check_means(job, &clusters) {
            return Some(Wait::Preparation(Delay::Faulty(job, fault)));
        }
        match self.follow_job(job, &clusters) {
            Tally::UnderWay(_) => Some(Wait::Preparation(Delay::UnderWay(job))),
            // TALM's suite requires that this goes on saying "in progress".
            Tally::AllFailed => {
                self.waits.push(Wait::Preparation(Delay::AllFailed(job)));
                Some(Wait::Preparation(Delay::UnderWay(job)))
            }
            Tally::Done { .. } => None,
        }
    }

    /// Drops the clusters on which a job failed from the plan. The error is the ending that this causes.
    pub(super) fn leave_out_unprepared(&mut self) -> Result<(), Ending> {
        Job::ALL.into_iter().try_for_each(|job| {
            let endings = (job.nobody_left(), |canaries: Vec<Name>| job.canaries_lost(&canaries));
            self.leave_out(self.failed_at(job), job.cause(), endings)
        })
    }

    fn failed_at(&self, job: Job) -> Vec<Name> {
        let has_failed =
            |name: &&Name| self.keeps_failures(job) && self.state.preparation.stage(job, name).is_failure();
        self.state.planned().filter(has_failed).cloned().collect()
    }

    /// A rollout is usually started by one patch that enables it and switches pre-caching off. That does not ask for
    /// the clusters that failed to be upgraded without their images.
    fn keeps_failures(&self, job: Job) -> bool {
        job == Job::Precache || self.is_on(job)
    }

    /// The clusters that are not in the plan, since a job failed on them.
    pub(super) fn left_out_by_jobs(&self) -> impl Iterator<Item = &Name> {
        let failures = Job::ALL.into_iter().flat_map(|job| self.state.preparation.failures(job));
        failures
            .filter(|name| !self.state.plan.has(name) && self.state.remarks.contains_key(*name))
            .filter(|name| self.state.outcome(name).is_none())
    }

    /// Gives the clusters that TALM left out of a rollout their results.
    pub(super) fn note_left_out(&mut self) {
        for job in Job::ALL {
            let is_left_out = |name: &&Name| !self.state.plan.has(name) && self.state.outcome(name).is_none();
            for cluster in self.state.preparation.failures(job).filter(is_left_out).cloned().collect_vec() {
                self.state.never_starts(&cluster, job.cause());
            }
        }
    }

    /// A cluster that reads Compliant is planned only for want of proof, and will most likely not be changed.
    fn needs_job(&self, job: Job, cluster: &Name) -> bool {
        !self.unproven.clusters.contains(cluster) || self.state.preparation.stage(job, cluster) > Stage::Queued
    }

    /// The planned clusters that go without a job which the spec asks for.
    pub(super) fn unprepared(&self) -> impl Iterator<Item = &Name> {
        let goes_without = |name: &&Name| Job::ALL.into_iter().any(|job| self.is_on(job) && !self.needs_job(job, name));
        self.state.planned().filter(goes_without)
    }

    /// Keeps such a cluster from starting if it proves non-compliant after all, now that it is too late for the job.
    pub(super) fn refuse_unprepared(&mut self, steps: &Steps) {
        const CAUSE: &str = "it proved non-compliant once pre-caching and the backup were over";
        let unprepared = self.state.start.iter().flat_map(|start| start.unprepared.iter());
        let waiting =
            unprepared.filter(|name| self.state.position(name).is_none() && self.state.outcome(name).is_none());
        let fails = |name: &&Name| {
            steps.policies().any(|(_, policy)| policy.compliance(name, self.at.now) == Compliance::NonCompliant)
        };
        for cluster in waiting.filter(fails).sorted().cloned().collect_vec() {
            self.state.never_starts(&cluster, CAUSE);
            self.end(&cluster, Ended::because(Outcome::Refused, CAUSE.into()));
        }
    }

    fn is_on(&self, job: Job) -> bool {
        match job {
            Job::Precache => self.at.cgu.spec.pre_caching,
            Job::Backup => self.at.cgu.spec.backup,
        }
    }

    fn to_back_up(&self, is_due: bool) -> Vec<Name> {
        let left_out = self.failed_at(Job::Precache).into_iter().chain(self.filtered_out());
        let left_out: HashSet<Name> = left_out.chain(self.refused_in_planning()).collect();
        // Without one of its canaries, the rollout ends as it starts.
        let may_begin = is_due && !self.at.cgu.spec.remediation_strategy.canaries.iter().any(|c| left_out.contains(c));
        let is_wanted = |name: &&Name| {
            !left_out.contains(*name)
                && self.needs_job(Job::Backup, name)
                && (may_begin || self.state.preparation.stage(Job::Backup, name) > Stage::Queued)
        };
        self.state.planned().filter(is_wanted).cloned().collect()
    }

    /// Forgets a job, which has it cleaned up. The failures of one that is switched off may stay.
    fn skip_job(&mut self, job: Job) -> Option<Wait> {
        let mut kept = self.at.stored.preparation.sites(job).clone();
        // Once a rollout is enabled, a cluster that is unavailable has failed, whether or not the job is still on.
        let is_lost = |cluster: &Name| self.at.hub.fleet.get(cluster).is_some_and(|it| it.available != Truth::True);
        let unfinished = kept.iter_mut().filter(|(_, stage)| stage.is_under_way() && self.at.cgu.spec.enable);
        unfinished.filter(|(cluster, _)| is_lost(cluster)).for_each(|(_, stage)| *stage = Stage::Failed);
        kept.retain(|_, stage| stage.is_failure() && !self.is_on(job) && self.keeps_failures(job));
        self.set_stages(job, kept);
        self.state.hide_tally(job);
        None
    }

    /// Whether the hub has what it takes to start a job on those of the clusters that still lack it.
    fn check_means(&self, job: Job, clusters: &[Name]) -> Result<(), Fault> {
        if clusters.iter().all(|name| self.state.preparation.stage(job, name) >= Stage::Running) {
            return Ok(());
        }
        match self.unserved() {
            Some(kind) => Err(Fault::Unserved(kind)),
            None if self.job_image(job).is_empty() => Err(Fault::NoImage(job)),
            None => Ok(()),
        }
    }

    fn unserved(&self) -> Option<Kind> {
        [Kind::ManagedClusterView, Kind::ManagedClusterAction].into_iter().find(|kind| !self.at.hub.serves(*kind))
    }

    fn job_image(&self, job: Job) -> &str {
        match job {
            Job::Precache => &self.at.hub.job_images.precache,
            Job::Backup => &self.at.hub.job_images.recovery,
        }
    }
}
