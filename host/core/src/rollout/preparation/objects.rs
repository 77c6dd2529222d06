//! The pass that keeps the views and actions that each cluster's stored stage calls for, and removes them at the end.

use std::collections::BTreeSet;

use strum::IntoEnumIterator;
use tranche_api::{Address, Name, owned::Owned};

use super::{
    cleanups::{self, Cleanups},
    cluster_job::{CleanupStatus, ClusterJob},
    contention::Contention,
    manifests::JobManifests,
    settings::unserved,
    stages,
};
use crate::rollout::{
    context::Context,
    objects::owned,
    state::{
        jobs::{JobKind, JobStage},
        phase::Phase,
    },
};

/// Sees to the jobs of a rollout that has not ended. `is_undecided` is whether planning has nothing new to say.
pub fn keep(cx: &mut Context, cleanups: &mut Cleanups, is_undecided: bool) {
    for job in JobKind::iter() {
        if cx.state.phase == Phase::Pending && !is_undecided && !cx.state.conditions.is_valid() {
            stages::follow_while_invalid(cx, job);
        }
        let mut clusters = clusters_with(owned::list_for_jobs(cx, None), cleanups, job);
        clusters.extend(cx.stored.jobs.open(job));
        keep_job(cx, cleanups, job, clusters);
    }
    cleanups.warn(cx);
}

/// The same on a few clusters.
pub fn keep_on(cx: &mut Context, cleanups: &mut Cleanups, only: &BTreeSet<Name>) {
    let objects: Vec<_> = only.iter().flat_map(|cluster| owned::list_for_jobs(cx, Some(cluster))).collect();
    for job in JobKind::iter() {
        let mut clusters = clusters_with(objects.iter().copied(), cleanups, job);
        clusters.extend(only.iter().filter(|name| cx.stored.jobs.stage(job, name).is_open()));
        keep_job(cx, cleanups, job, clusters);
    }
    cleanups.warn(cx);
}

fn keep_job(cx: &mut Context, cleanups: &mut Cleanups, job: JobKind, clusters: BTreeSet<&Name>) {
    if clusters.is_empty() || unserved(cx).is_some() {
        return;
    }
    let (manifests, contention) = (JobManifests::new(cx, job), Contention::of(cx, job));
    for cluster in clusters {
        let stage = cx.stored.jobs.stage(job, cluster);
        let is_ours = contention.is_ours(cx, cluster, stage);
        if stage.is_under_way() {
            cleanups.forget(&(job, cluster.clone()));
        }
        let mut on_cluster = ClusterJob { cx, manifests: &manifests, cluster };
        match stage {
            _ if !is_ours => on_cluster.keep_only(&[]),
            JobStage::Queued | JobStage::Succeeded => _ = on_cluster.clean_up(cleanups),
            JobStage::Clearing => on_cluster.clear(),
            JobStage::Starting => on_cluster.launch(),
            JobStage::Running => on_cluster.watch(),
            JobStage::TimedOut | JobStage::Failed => on_cluster.keep_views(),
        }
        // The rollout has started without the job, which was stored only until it had its views.
        if stage.is_under_way() && (!is_ours || on_cluster.has_views(stage)) && cx.stored.phase == Phase::Progressing {
            cx.state.jobs.stages_mut(job).remove(cluster);
        }
    }
}

/// Takes away all that the jobs made. Returns whether nothing is left but the delete actions, which the hub collects
/// once they are carried out, however long after the rollout that is, and the new tries of those that fail.
pub fn remove_jobs(cx: &mut Context, cleanups: &mut Cleanups) -> bool {
    let (stored, mut is_clean) = (cx.stored, true);
    for job in JobKind::iter() {
        let mut clusters = clusters_with(owned::list_for_jobs(cx, None), cleanups, job);
        // With `deleteObjects: false`, TALM leaves its jobs until the rollout is deleted.
        let is_kept = !cx.cgu.spec.actions.after_completion.delete_objects && stored.start.is_none();
        if !stored.phase.is_finished() || (is_kept && cx.is_deleted()) {
            // TALM's views carry no labels, so only the status tells of a job that it left.
            clusters.extend(stored.jobs.open(job).filter(|name| !cleanups.requested.contains(&(job, (*name).clone()))));
        }
        if clusters.is_empty() {
            continue;
        }
        let (manifests, contention) = (JobManifests::new(cx, job), Contention::of(cx, job));
        let forbidden = cx.input.forbidden.filter(|_| cx.poll_closing());
        for cluster in clusters {
            let is_needless = unserved(cx).is_some() || !contention.is_ours(cx, cluster, JobStage::Queued);
            let id = (job, cluster.clone());
            let is_requested = cleanups.requested.contains(&id);
            if let Some(cause) = forbidden.filter(|_| !is_needless && !is_requested) {
                cleanups.give_up(id.clone(), cause);
            }
            let mut on_cluster = ClusterJob { cx, manifests: &manifests, cluster };
            let status = if is_needless || forbidden.is_some() {
                on_cluster.keep_only(&[]);
                CleanupStatus::Requested
            } else if !is_requested && on_cluster.adopt_views(stored.jobs.stage(job, cluster)) {
                CleanupStatus::Pending
            } else {
                on_cluster.clean_up(cleanups)
            };
            is_clean &=
                status == CleanupStatus::Retrying || (status == CleanupStatus::Requested && !on_cluster.has_objects());
            if status != CleanupStatus::Pending {
                cleanups.requested.insert(id);
            }
        }
    }
    cleanups.warn(cx);
    cx.output.outlives_deletion = cleanups::may_outlive_deletion(cx) && !owned::list_for_jobs(cx, None).is_empty();
    is_clean
}

/// The clusters where one of these is a view or a create action of this job's, or a delete action to try again.
fn clusters_with<'a>(
    objects: impl IntoIterator<Item = (&'a Address, &'a Owned)>,
    cleanups: &Cleanups,
    job: JobKind,
) -> BTreeSet<&'a Name> {
    let objects = objects.into_iter().filter(|((_, key), object)| {
        job.is_view_or_creation(&key.name)
            || (job.is_deletion(&key.name)
                && cleanups::failure(object).is_some()
                && !cleanups.is_given_up(&(job, key.namespace.clone())))
    });
    objects.map(|((_, key), _)| &key.namespace).collect()
}
