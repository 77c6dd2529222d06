//! Whether and where a job is to run, and with which image.

use std::collections::HashSet;

use tranche_api::{Kind, Name};

use crate::rollout::{
    context::Context,
    state::jobs::{JobKind, JobStage},
};

pub fn is_on(cx: &Context, job: JobKind) -> bool {
    match job {
        JobKind::Precache => cx.cgu.spec.pre_caching,
        JobKind::Backup => cx.cgu.spec.backup,
    }
}

/// A cluster that is `unproven` reads Compliant, is planned only for want of proof, and will most likely not be changed.
pub fn needs_job(cx: &Context, job: JobKind, cluster: &Name, unproven: &HashSet<Name>) -> bool {
    !unproven.contains(cluster) || cx.state.jobs.stage(job, cluster) > JobStage::Queued
}

/// A rollout is usually started by one patch that enables it and switches pre-caching off. That does not ask for the
/// clusters that failed to be upgraded without their images.
pub fn keeps_failures(cx: &Context, job: JobKind) -> bool {
    job == JobKind::Precache || is_on(cx, job)
}

/// A kind that jobs need, and that the hub does not serve.
pub fn unserved(cx: &Context) -> Option<Kind> {
    [Kind::ManagedClusterView, Kind::ManagedClusterAction].into_iter().find(|kind| !cx.hub.serves(*kind))
}

pub fn image<'a>(cx: &Context<'a>, job: JobKind) -> &'a str {
    match job {
        JobKind::Precache => &cx.hub.job_images.precache,
        JobKind::Backup => &cx.hub.job_images.recovery,
    }
}
