//! Moves each cluster through a job's stages, by what its views show.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Name, job::JobState, owned::Seen};

use super::{
    architecture, cleanups, cluster_job::ClusterJob, contention::Contention, manifests::JobManifests, queue, settings,
    turns,
};
use crate::{
    hub::Topic,
    rollout::{
        context::Context,
        reason::{JobSummary, JobWait, Wait},
        state::jobs::{JobKind, JobStage, JobStages},
        status::jobs::condition_type,
        timers::Timer,
    },
    text::{clip, stamp},
};

/// How many different causes of being stuck the status lists.
const MOST_CAUSES: usize = 8;

/// Takes each of the clusters one stage further if it can go, and shows how the job stands.
pub fn follow(cx: &mut Context, job: JobKind, clusters: &[Name]) -> JobSummary {
    let stored = &cx.stored.jobs;
    let (mut stages, open): (Vec<_>, Vec<_>) =
        clusters.iter().map(|name| (name, stored.stage(job, name))).partition(|(_, stage)| stage.is_over());
    if !open.is_empty() {
        stages.extend(next_stages(cx, job, open));
    }
    let count = |holds: fn(JobStage) -> bool| stages.iter().filter(|(_, stage)| holds(*stage)).count();
    let summary = match (count(|stage| !stage.is_over()), count(JobStage::is_failure)) {
        (0, failed) if failed == clusters.len() => JobSummary::AllFailed,
        (0, failed) => JobSummary::Done { failed },
        (under_way, _) => JobSummary::UnderWay(under_way),
    };
    // A cluster that leaves the plan keeps a success, and loses anything else.
    let mut all = stored.successes(job);
    all.extend(stages.into_iter().map(|(cluster, stage)| (cluster.clone(), stage)));
    set(cx, job, all);
    show(cx, job, summary);
    summary
}

/// The next stage of each of these, whose stored one is not over. It also lists those that are stuck.
fn next_stages<'n>(cx: &mut Context, job: JobKind, open: Vec<(&'n Name, JobStage)>) -> Vec<(&'n Name, JobStage)> {
    let (manifests, contention) = (JobManifests::new(cx, job), Contention::of(cx, job));
    let (mut stages, mut stuck) = (vec![], vec![]);
    for (cluster, was) in open {
        let mut on_cluster = ClusterJob { cx, manifests: &manifests, cluster };
        let stage = match contention.ahead_of(cluster, was) {
            Some(other) => {
                on_cluster.cx.watch(Topic::Cgu(other.clone()));
                stuck.push((format!("ClusterGroupUpgrade {other} goes first"), cluster.clone()));
                JobStage::Queued
            }
            None => on_cluster.next_stage(was),
        };
        if stage.is_under_way() {
            stuck.extend(on_cluster.why_stuck().map(|cause| (cause, cluster.clone())));
        }
        if job == JobKind::Backup && (was, stage) == (JobStage::Queued, JobStage::Clearing) {
            cx.state.jobs.backup_started_at = Some(stamp(cx.now));
        }
        stages.push((cluster, stage));
    }
    stuck.extend(queue::hold_back(cx, &manifests, &mut stages));
    for (cluster, stage) in stages.iter_mut().filter(|(_, stage)| !stage.is_over()) {
        *stage = ClusterJob { cx, manifests: &manifests, cluster }.unless_given_up(*stage);
    }
    let stuck = stuck.into_iter().unique().into_group_map().into_iter().sorted().take(MOST_CAUSES);
    cx.waits.extend(stuck.map(|(cause, clusters)| Wait::Job(JobWait::Stuck(job, clip(cause, 512), clusters))));
    stages
}

/// As [`follow`], for pre-caching on a few clusters, where it is under way. Returns whether that has ended it on all.
pub fn follow_on(cx: &mut Context, clusters: &BTreeSet<Name>) -> bool {
    let (job, stored, plan) = (JobKind::Precache, &cx.stored.jobs, cx.state.plan().clone());
    let clusters = clusters.iter().filter(|name| plan.has(name) && stored.stage(job, name).is_under_way());
    let clusters = clusters.collect_vec();
    if clusters.is_empty() {
        return false;
    }
    let (manifests, contention) = (JobManifests::new(cx, job), Contention::of(cx, job));
    for cluster in clusters {
        let (was, mut on_cluster) = (stored.stage(job, cluster), ClusterJob { cx, manifests: &manifests, cluster });
        let stage = contention.ahead_of(cluster, was).map_or_else(|| on_cluster.next_stage(was), |_| JobStage::Queued);
        let stage = if stage.is_over() { stage } else { on_cluster.unless_given_up(stage) };
        if stage != cx.state.jobs.stage(job, cluster) {
            cx.state.jobs.stages_mut(job).insert(cluster.clone(), stage);
        }
    }
    let left = cx.state.jobs.precache.iter().filter(|(name, stage)| !stage.is_over() && plan.has(name)).count();
    if left > 0 {
        show(cx, job, JobSummary::UnderWay(left));
    }
    left == 0
}

fn show(cx: &mut Context, job: JobKind, summary: JobSummary) {
    let (holds, reason_and_message) = summary.condition(job);
    cx.state.conditions.set(condition_type(job), holds, reason_and_message, cx.now);
    cx.state.conditions.move_progressing_last();
}

/// An invalid rollout orders no Job. It follows those that it knows of to their end, and gives up its turn elsewhere.
pub fn follow_while_invalid(cx: &mut Context, job: JobKind) {
    if !settings::is_on(cx, job) {
        return forget(cx, job);
    }
    if cx.stored.jobs.open(job).next().is_none() {
        return;
    }
    let (manifests, contention) = (JobManifests::new(cx, job), Contention::of(cx, job));
    let mut stages = JobStages::clone(cx.stored.jobs.stages(job));
    for (cluster, stage) in stages.iter_mut().filter(|(_, stage)| stage.is_under_way()) {
        let mut on_cluster = ClusterJob { cx, manifests: &manifests, cluster };
        *stage = match on_cluster.next_stage(*stage) {
            _ if contention.ahead_of(cluster, *stage).is_some() => JobStage::Queued,
            JobStage::Running => on_cluster.unless_given_up(JobStage::Running),
            JobStage::Starting if on_cluster.has_ordered_job() && on_cluster.is_available() => {
                on_cluster.unless_given_up(JobStage::Starting)
            }
            stage if stage.is_over() => stage,
            _ => JobStage::Queued,
        };
    }
    set(cx, job, stages);
}

/// Forgets a job, which has it cleaned up. The failures of one that is switched off may stay.
pub fn forget(cx: &mut Context, job: JobKind) {
    let mut kept = JobStages::clone(cx.stored.jobs.stages(job));
    // Once a rollout is enabled, a cluster that is unavailable has failed, whether or not the job is still on.
    let is_lost = |cluster: &Name| cx.hub.fleet.get(cluster).is_some() && !cx.hub.is_available(cluster);
    let is_due = |stage: JobStage| stage.is_under_way() || (stage == JobStage::Queued && turns::is_on(cx, job));
    let unfinished = kept.iter_mut().filter(|(_, stage)| is_due(**stage) && cx.cgu.spec.enable);
    unfinished.filter(|(cluster, _)| is_lost(cluster)).for_each(|(_, stage)| *stage = JobStage::Failed);
    kept.retain(|_, stage| stage.is_failure() && !settings::is_on(cx, job) && settings::keeps_failures(cx, job));
    set(cx, job, kept);
    cx.state.conditions.remove(condition_type(job));
}

/// Gives a job these stages. Only the status tells of a job that TALM began, so one that is dropped keeps its stage until
/// a view stands for its clean-up.
pub fn set(cx: &mut Context, job: JobKind, mut stages: JobStages) {
    let stored = &cx.stored.jobs;
    let dropped =
        stored.open(job).filter(|name| stages.get(*name).is_none_or(|it| *it == JobStage::Queued)).collect_vec();
    if !dropped.is_empty() && settings::unserved(cx).is_none() {
        let (manifests, contention) = (JobManifests::new(cx, job), Contention::of(cx, job));
        for cluster in dropped {
            let stage = stored.stage(job, cluster);
            if contention.is_ours(cx, cluster, stage)
                && !(ClusterJob { cx, manifests: &manifests, cluster }).has_views(stage)
            {
                stages.insert(cluster.clone(), stage);
            }
        }
    }
    if **cx.state.jobs.stages(job) != stages {
        *cx.state.jobs.stages_mut(job) = stages;
    }
}

impl ClusterJob<'_, '_> {
    fn next_stage(&self, stage: JobStage) -> JobStage {
        use JobStage::*;
        let is_absent = |view| self.own(view).is_some_and(|view| view.seen == Seen::Absent);
        match (stage, self.job_state()) {
            (Queued, _) if self.has_objects() => stage,
            (Queued, _) => Clearing,
            (Clearing, _) if is_absent(&self.manifests.namespace_view) && !self.lacks_image() => Starting,
            (Clearing, _) => stage,
            (_, Some(JobState::Running)) => Running,
            (_, Some(JobState::Succeeded)) => Succeeded,
            (_, Some(JobState::TimedOut)) => TimedOut,
            (_, Some(JobState::Failed)) => Failed,
            // Also if someone has deleted it.
            _ if is_absent(&self.manifests.job_view) => Starting,
            _ => stage,
        }
    }

    /// Whether it is not yet known which release image the cluster is to pull.
    fn lacks_image(&self) -> bool {
        let spec = self.cx.state.jobs.spec.as_ref().filter(|_| self.manifests.kind == JobKind::Precache);
        spec.is_some_and(|spec| architecture::platform_image_for(self.cx, spec, self.cluster).is_none())
    }

    fn job_state(&self) -> Option<JobState> {
        self.own(&self.manifests.job_view)?.job
    }

    /// This stage, or how the cluster ends if it is not waited for any longer.
    fn unless_given_up(&mut self, stage: JobStage) -> JobStage {
        let (job, now, spec) = (self.manifests.kind, self.cx.now, &self.cx.cgu.spec);
        let is_left_to_queue = stage < JobStage::Running && turns::is_on(self.cx, job);
        let timer = match job {
            JobKind::Backup if stage == JobStage::Queued => return stage,
            JobKind::Backup => Timer::Backup {
                started_at: *self.cx.state.jobs.backup_started_at.get_or_insert(stamp(now)),
                first_seen: self.cx.timers.first_seen.unwrap_or(now),
            },
            JobKind::Precache if spec.enable && !is_left_to_queue && !self.is_available() => return JobStage::Failed,
            JobKind::Precache if !(spec.enable || turns::has_slots(self.cx, job)) || stage == JobStage::Queued => {
                self.cx.timers.precaching.0.remove(self.cluster);
                return stage;
            }
            JobKind::Precache => {
                // A view whose agent has died shows the Job as running for ever.
                let minutes = spec.pre_caching_timeout().clamp(0, i32::MAX.into());
                let job_time =
                    TimeDelta::minutes(if self.job_state() == Some(JobState::Running) { minutes } else { 0 });
                let since = self.cx.timers.precaching.observe(self.cluster.clone(), (stage, job_time), now);
                Timer::PrecacheSilence(since, job_time)
            }
        };
        let is_overdue = self.cx.poll(timer);
        if self.cx.stored.jobs.stage(job, self.cluster) == JobStage::Queued {
            // The timer may be that of an earlier run.
            self.cx.timers.precaching.0.remove(self.cluster);
            return stage;
        }
        if is_overdue { JobStage::TimedOut } else { stage }
    }

    fn is_available(&mut self) -> bool {
        // The selection watches those that are planned.
        if !self.cx.state.plan().has(self.cluster) {
            self.cx.watch(Topic::Site(self.cluster.clone()));
        }
        self.cx.hub.is_available(self.cluster)
    }

    /// What keeps a cluster from getting on, though it may pass.
    fn why_stuck(&mut self) -> Option<String> {
        if !self.is_available() {
            return Some("the ManagedCluster is not available".into());
        }
        if self.job_state().is_none() && self.lacks_image() {
            return Some("no view shows its ClusterVersion, which tells its architecture".into());
        }
        let manifests = self.manifests;
        let others = manifests.views().chain(manifests.creations()).filter_map(|it| Some((it, self.failure(it)?)));
        let deletions = manifests.deletions.iter().filter_map(|it| Some((it, cleanups::failure(self.own(it)?)?)));
        others.chain(deletions).next().map(|(object, message)| format!("{}: {message}", object.name))
    }
}
