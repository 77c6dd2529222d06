//! Maps pre-caching and the backup to and from the status.

use std::{collections::HashSet, sync::Arc};

use tranche_api::{
    Labels, Name,
    cgu::{Backup, ClusterGroupUpgradeStatus as Status, Precaching},
};

use crate::rollout::state::jobs::{JobKind, JobStage, JobStages, Jobs};

/// The state of a cluster whose pre-caching has succeeded. The backup has the same word.
pub const PRE_CACHED: &str = "Succeeded";

/// The type of a job's condition.
pub fn condition_type(job: JobKind) -> &'static str {
    match job {
        JobKind::Precache => "PrecachingSuceeded",
        JobKind::Backup => "BackupSuceeded",
    }
}

/// TALM's backup does not wait for an old namespace to go, so it has no word for that: `tranche.clearing` says it.
pub fn stage_name(job: JobKind, stage: JobStage) -> &'static str {
    use {JobKind::*, JobStage::*};
    match (job, stage) {
        (Precache, Queued) => "NotStarted",
        (Precache, Clearing) | (Backup, Queued) => "PreparingToStart",
        (Backup, Clearing) | (_, Starting) => "Starting",
        (_, Running) => "Active",
        (_, Succeeded) => PRE_CACHED,
        (Precache, TimedOut) => "PrecacheTimeout",
        (Backup, TimedOut) => "BackupTimeout",
        (_, Failed) => "UnrecoverableError",
    }
}

/// A state that Tranche does not know is no success.
pub fn decode_stage(job: JobKind, name: &str) -> JobStage {
    use JobStage::*;
    let stages = [Queued, Starting, Clearing, Running, Succeeded, TimedOut];
    stages.into_iter().find(|stage| stage_name(job, *stage) == name).unwrap_or(Failed)
}

pub fn decode_stages(status: &Status, job: JobKind) -> impl Iterator<Item = (&Name, JobStage)> {
    let clearing: HashSet<&Name> = status.tranche.clearing.iter().collect();
    // TALM says `Starting` while an earlier backup's Job may still be there.
    let is_talms = status.tranche.counts.is_empty();
    let names = match job {
        JobKind::Precache => status.precaching.as_ref().map(|precaching| &*precaching.status),
        JobKind::Backup => status.backup.as_ref().map(|backup| &*backup.status),
    };
    names.into_iter().flatten().map(move |(cluster, name)| match decode_stage(job, name) {
        JobStage::Starting if job == JobKind::Backup && (is_talms || clearing.contains(cluster)) => {
            (cluster, JobStage::Clearing)
        }
        stage => (cluster, stage),
    })
}

pub fn decode(status: &Status) -> Jobs {
    let stages =
        |job| JobStages::from_iter(decode_stages(status, job).map(|(cluster, stage)| (cluster.clone(), stage))).into();
    Jobs {
        spec: status.precaching.as_ref().and_then(|precaching| precaching.spec.clone()),
        precache: stages(JobKind::Precache),
        backup: stages(JobKind::Backup),
        backup_started_at: status.backup.as_ref().and_then(|backup| backup.started_at),
    }
}

pub fn encode_precaching(jobs: &Jobs, stored: &Status) -> Option<Precaching> {
    let Precaching { clusters, .. } = stored.precaching.clone().unwrap_or_default();
    Some(Precaching { spec: jobs.spec.clone(), status: encode_stages(jobs, JobKind::Precache), clusters })
        .filter(|precaching| *precaching != Precaching::default())
}

pub fn encode_backup(jobs: &Jobs, stored: &Status) -> Option<Backup> {
    let Backup { clusters, .. } = stored.backup.clone().unwrap_or_default();
    Some(Backup { started_at: jobs.backup_started_at, status: encode_stages(jobs, JobKind::Backup), clusters })
        .filter(|backup| *backup != Backup::default())
}

pub fn encode_clearing(jobs: &Jobs) -> Vec<Name> {
    jobs.open(JobKind::Backup).filter(|name| jobs.stage(JobKind::Backup, name) == JobStage::Clearing).cloned().collect()
}

fn encode_stages(jobs: &Jobs, job: JobKind) -> Arc<Labels> {
    let stages = jobs.stages(job);
    stages.encoded(|| {
        stages.iter().map(|(name, stage)| (name.clone(), Name::new_static(stage_name(job, *stage)))).collect()
    })
}
