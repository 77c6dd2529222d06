//! Moves each cluster through a job's stages, by what its views show.

use chrono::TimeDelta;
use tranche_api::{Name, condition::Truth, job::JobState, owned::Seen};

use super::{Delay, Job, Stage, Tally, leftovers, site::Site};
use crate::{
    hook::Read,
    hub::Topic,
    rollout::{Turn, reason::Wait},
    text::stamp,
};

/// How long an enabled rollout waits at one stage of pre-caching without a sign of the Job. A large fleet's views
/// are polled every five minutes. A Job that runs gets its own deadline on top.
const SILENCE: TimeDelta = TimeDelta::minutes(30);
/// How long a backup may take in all.
const BACKUP_TIME: TimeDelta = TimeDelta::minutes(20);
/// How long a new process gives the views to show that a backup has finished, before it calls that overdue.
const FIRST_LOOK: TimeDelta = TimeDelta::minutes(2);

impl Turn<'_> {
    /// Takes each of the clusters one stage further if it can go, and shows how the job stands.
    pub(super) fn follow_job(&mut self, job: Job, clusters: &[Name]) -> Tally {
        let (stored, kit, rivals) = (&self.at.stored.preparation, self.kit(job), self.rivals(job));
        let (mut stages, mut troubles) = (vec![], vec![]);
        for cluster in clusters {
            let was = stored.stage(job, cluster);
            let mut site = Site { turn: self, kit: &kit, cluster };
            let stage = match rivals.ahead_of(cluster, was) {
                _ if was.is_over() => was,
                Some(rival) => {
                    site.turn.wants.topics.push(Topic::Cgu(rival.clone()));
                    troubles.push((format!("ClusterGroupUpgrade {rival} goes first"), cluster));
                    Stage::Queued
                }
                None => site.advance(was),
            };
            if stage.is_under_way() {
                troubles.extend(site.trouble().map(|trouble| (trouble, cluster)));
            }
            if job == Job::Backup && (was, stage) == (Stage::Queued, Stage::Clearing) {
                self.state.preparation.backup_started_at = Some(stamp(self.at.now));
            }
            stages.push((cluster, stage));
        }
        for (cluster, stage) in stages.iter_mut().filter(|(_, stage)| !stage.is_over()) {
            *stage = Site { turn: self, kit: &kit, cluster }.give_up(job, *stage).unwrap_or(*stage);
        }
        self.waits.extend(Delay::troubles(job, troubles).map(Wait::Preparation));

        let count = |holds: fn(Stage) -> bool| stages.iter().filter(|(_, stage)| holds(*stage)).count();
        let tally = match (count(|stage| !stage.is_over()), count(Stage::is_failure)) {
            (0, failed) if failed == clusters.len() => Tally::AllFailed,
            (0, failed) => Tally::Done { failed },
            (under_way, _) => Tally::UnderWay(under_way),
        };
        // A cluster that leaves the plan keeps a success, and loses anything else.
        let mut sites = stored.successes(job);
        sites.extend(stages.into_iter().map(|(cluster, stage)| (cluster.clone(), stage)));
        self.set_stages(job, sites);
        self.state.show_tally(job, tally, self.at.now);
        tally
    }

    /// An invalid rollout orders no Job. It follows those that it knows of to their end, and gives up its turn elsewhere.
    pub(super) fn see_out(&mut self, job: Job) {
        if !self.is_on(job) {
            self.skip_job(job);
            return;
        }
        if self.left_open(job).next().is_none() {
            return;
        }
        let (mut sites, kit, rivals) = (self.at.stored.preparation.sites(job).clone(), self.kit(job), self.rivals(job));
        for (cluster, stage) in sites.iter_mut().filter(|(_, stage)| stage.is_under_way()) {
            let mut site = Site { turn: self, kit: &kit, cluster };
            *stage = match site.advance(*stage) {
                _ if rivals.ahead_of(cluster, *stage).is_some() => Stage::Queued,
                Stage::Running => site.give_up(job, Stage::Running).unwrap_or(Stage::Running),
                Stage::Starting if site.has_ordered_job() && site.is_available() => {
                    site.give_up(job, Stage::Starting).unwrap_or(Stage::Starting)
                }
                stage if stage.is_over() => stage,
                _ => Stage::Queued,
            };
        }
        self.set_stages(job, sites);
    }
}

impl Site<'_, '_> {
    fn advance(&self, stage: Stage) -> Stage {
        let is_absent = |view| self.own(view).is_some_and(|view| view.seen == Seen::Absent);
        match (stage, self.job_state()) {
            (Stage::Queued, _) if self.is_held() => stage,
            (Stage::Queued, _) => Stage::Clearing,
            (Stage::Clearing, _) if is_absent(&self.kit.namespace_view) && !self.lacks_image() => Stage::Starting,
            (Stage::Clearing, _) => stage,
            (_, Some(JobState::Running)) => Stage::Running,
            (_, Some(JobState::Succeeded)) => Stage::Succeeded,
            (_, Some(JobState::TimedOut)) => Stage::TimedOut,
            (_, Some(JobState::Failed)) => Stage::Failed,
            // Also if someone has deleted it.
            _ if is_absent(&self.kit.job_view) => Stage::Starting,
            _ => stage,
        }
    }

    /// Whether it is not yet known which release image the cluster is to pull.
    fn lacks_image(&self) -> bool {
        let spec = self.turn.state.preparation.spec.as_ref().filter(|_| self.kit.of == Job::Precache);
        spec.is_some_and(|spec| self.turn.platform_image_for(spec, self.cluster).is_none())
    }

    fn job_state(&self) -> Option<JobState> {
        self.own(&self.kit.job_view)?.job
    }

    /// How a cluster ends that is not waited for any longer.
    fn give_up(&mut self, job: Job, stage: Stage) -> Option<Stage> {
        let (now, met_at) = (self.turn.at.now, self.turn.memory.met_at.unwrap_or(self.turn.at.now));
        let deadline = match job {
            Job::Backup if stage == Stage::Queued => return None,
            Job::Backup => {
                let started_at = *self.turn.state.preparation.backup_started_at.get_or_insert(stamp(now));
                (started_at + BACKUP_TIME).max(met_at + FIRST_LOOK)
            }
            Job::Precache => {
                let is_enabled = self.turn.at.cgu.spec.enable;
                if is_enabled && !self.is_available() {
                    return Some(Stage::Failed);
                }
                if !is_enabled || stage == Stage::Queued {
                    self.turn.memory.preparation.silent_since.remove(self.cluster);
                    return None;
                }
                // A view whose agent has died shows the Job as running for ever.
                let minutes = self.turn.at.cgu.spec.remediation_strategy.timeout.clamp(0, i32::MAX.into());
                let allowed = TimeDelta::minutes(if self.job_state() == Some(JobState::Running) { minutes } else { 0 });
                let silent = self
                    .turn
                    .memory
                    .preparation
                    .silent_since
                    .entry(self.cluster.clone())
                    .or_insert(((stage, allowed), now));
                if silent.0 != (stage, allowed) {
                    *silent = ((stage, allowed), now);
                }
                silent.1 + allowed + SILENCE
            }
        };
        let is_overdue = self.turn.reached(deadline);
        if self.turn.at.stored.preparation.stage(job, self.cluster) == Stage::Queued {
            // The timer may be that of an earlier run.
            self.turn.memory.preparation.silent_since.remove(self.cluster);
            return None;
        }
        is_overdue.then_some(Stage::TimedOut)
    }

    fn is_available(&mut self) -> bool {
        self.turn.wants.topics.push(Topic::Read(Read::Cluster(self.cluster.clone())));
        self.turn.at.hub.fleet.get(self.cluster).is_some_and(|cluster| cluster.available == Truth::True)
    }

    /// What keeps a cluster from getting on, though it may pass.
    fn trouble(&mut self) -> Option<String> {
        if !self.is_available() {
            return Some("the ManagedCluster is not available".into());
        }
        if self.job_state().is_none() && self.lacks_image() {
            return Some("no view shows its ClusterVersion, which tells its architecture".into());
        }
        let others = self.kit.views().chain(self.kit.creations()).filter_map(|part| Some((part, self.failure(part)?)));
        let deletions = self.kit.deletions.iter().filter_map(|part| Some((part, leftovers::failure(self.own(part)?)?)));
        others.chain(deletions).next().map(|(part, message)| format!("{}: {message}", part.name))
    }
}
