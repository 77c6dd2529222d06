//! What a rollout stores of pre-caching and the backup, which are two kinds of job on a cluster.

use std::{collections::BTreeMap, sync::Arc};

use tranche_api::{Name, Time, cgu::PrecachingSpec};

/// What is run on a cluster.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, strum::Display, strum::EnumIter)]
pub enum JobKind {
    #[strum(to_string = "Precaching")]
    Precache,
    Backup,
}

/// Where a cluster is with a job. Each stage that is not over is further on than those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JobStage {
    /// Another rollout runs the same job there, this one's last run is being cleaned up, or it waits for a slot or
    /// a window.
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

impl JobStage {
    pub fn is_under_way(self) -> bool {
        matches!(self, JobStage::Clearing | JobStage::Starting | JobStage::Running)
    }

    pub fn is_failure(self) -> bool {
        matches!(self, JobStage::TimedOut | JobStage::Failed)
    }

    /// Whether something of the job may be on the spoke.
    pub fn is_open(self) -> bool {
        self.is_under_way() || self.is_failure()
    }

    pub fn is_over(self) -> bool {
        self == JobStage::Succeeded || self.is_failure()
    }
}

/// The stage of each cluster.
pub type JobStages = BTreeMap<Name, JobStage>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Jobs {
    /// What is pre-cached; empty while that cannot be worked out.
    pub spec: Option<PrecachingSpec>,
    /// States share one copy of these until one of them changes it.
    pub precache: Arc<JobStages>,
    pub backup: Arc<JobStages>,
    /// When the backup last began on some cluster.
    pub backup_started_at: Option<Time>,
}

impl Jobs {
    pub fn stages(&self, job: JobKind) -> &JobStages {
        match job {
            JobKind::Precache => &self.precache,
            JobKind::Backup => &self.backup,
        }
    }

    pub fn stages_mut(&mut self, job: JobKind) -> &mut JobStages {
        Arc::make_mut(match job {
            JobKind::Precache => &mut self.precache,
            JobKind::Backup => &mut self.backup,
        })
    }

    pub fn stage(&self, job: JobKind, cluster: &str) -> JobStage {
        self.stages(job).get(cluster).copied().unwrap_or(JobStage::Queued)
    }

    /// The clusters where a job began, and did not succeed.
    pub fn open(&self, job: JobKind) -> impl Iterator<Item = &Name> {
        self.stages(job).iter().filter(|(_, stage)| stage.is_open()).map(|(name, _)| name)
    }

    pub fn failures(&self, job: JobKind) -> impl Iterator<Item = &Name> {
        self.stages(job).iter().filter(|(_, stage)| stage.is_failure()).map(|(name, _)| name)
    }

    pub fn successes(&self, job: JobKind) -> JobStages {
        let mut stages = self.stages(job).clone();
        stages.retain(|_, stage| *stage == JobStage::Succeeded);
        stages
    }

    /// What a retry starts from. A second backup would replace the good one with that of a half-upgraded cluster. And a
    /// cluster that failed pre-caching stays out unless it `pre_caches` again.
    pub fn for_retry(&self, pre_caches: bool) -> Jobs {
        let mut precache = self.stages(JobKind::Precache).clone();
        precache.retain(|_, stage| stage.is_failure() && !pre_caches);
        Jobs { precache: precache.into(), backup: self.successes(JobKind::Backup).into(), ..Jobs::default() }
    }
}
