//! What a rollout stores of pre-caching and the backup, which are two kinds of job on a cluster.

use std::{
    collections::BTreeMap,
    ops::Deref,
    sync::{Arc, OnceLock},
};

use tranche_api::{Labels, Name, Time, cgu::PrecachingSpec};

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

/// One job's stages, as states share them until one changes them. They hardly change once a rollout has started, so what
/// follows from them is worked out once.
#[derive(Clone, Debug, Default)]
pub struct SharedStages(Arc<Stages>);

#[derive(Clone, Debug, Default)]
struct Stages {
    all: JobStages,
    open: OnceLock<Vec<Name>>,
    name_bytes: OnceLock<usize>,
    encoded: OnceLock<Arc<Labels>>,
}

impl SharedStages {
    /// How long the clusters' names are together.
    pub fn name_bytes(&self) -> usize {
        *self.0.name_bytes.get_or_init(|| self.keys().map(|name| name.len()).sum())
    }

    /// What `encode` makes of them, which must be the same each time.
    pub fn encoded(&self, encode: impl FnOnce() -> Labels) -> Arc<Labels> {
        self.0.encoded.get_or_init(|| encode().into()).clone()
    }
}

impl From<JobStages> for SharedStages {
    fn from(all: JobStages) -> SharedStages {
        SharedStages(Arc::new(Stages { all, ..Stages::default() }))
    }
}

impl Deref for SharedStages {
    type Target = JobStages;

    fn deref(&self) -> &JobStages {
        &self.0.all
    }
}

impl PartialEq for SharedStages {
    fn eq(&self, other: &SharedStages) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.all == other.0.all
    }
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Jobs {
    /// What is pre-cached; empty while that cannot be worked out.
    pub spec: Option<PrecachingSpec>,
    pub precache: SharedStages,
    pub backup: SharedStages,
    /// When the backup last began on some cluster.
    pub backup_started_at: Option<Time>,
}

impl Jobs {
    pub fn stages(&self, job: JobKind) -> &SharedStages {
        match job {
            JobKind::Precache => &self.precache,
            JobKind::Backup => &self.backup,
        }
    }

    pub fn stages_mut(&mut self, job: JobKind) -> &mut JobStages {
        let SharedStages(shared) = match job {
            JobKind::Precache => &mut self.precache,
            JobKind::Backup => &mut self.backup,
        };
        let stages = Arc::make_mut(shared);
        (stages.open, stages.name_bytes, stages.encoded) = Default::default();
        &mut stages.all
    }

    pub fn stage(&self, job: JobKind, cluster: &str) -> JobStage {
        self.stages(job).get(cluster).copied().unwrap_or(JobStage::Queued)
    }

    /// The clusters where a job began, and did not succeed.
    pub fn open(&self, job: JobKind) -> impl Iterator<Item = &Name> {
        let Stages { all, open, .. } = &*self.stages(job).0;
        open.get_or_init(|| all.iter().filter(|(_, stage)| stage.is_open()).map(|(name, _)| name.clone()).collect())
            .iter()
    }

    pub fn failures(&self, job: JobKind) -> impl Iterator<Item = &Name> {
        self.open(job).filter(move |name| self.stage(job, name).is_failure())
    }

    pub fn successes(&self, job: JobKind) -> JobStages {
        let mut stages = JobStages::clone(self.stages(job));
        stages.retain(|_, stage| *stage == JobStage::Succeeded);
        stages
    }

    /// What a retry starts from. A second backup would replace the good one with that of a half-upgraded cluster. And a
    /// cluster that failed pre-caching stays out unless it `pre_caches` again.
    pub fn for_retry(&self, pre_caches: bool) -> Jobs {
        let mut precache = JobStages::clone(&self.precache);
        precache.retain(|_, stage| stage.is_failure() && !pre_caches);
        Jobs { precache: precache.into(), backup: self.successes(JobKind::Backup).into(), ..Jobs::default() }
    }
}
