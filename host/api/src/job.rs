//! What Tranche reads of a Job on a spoke.

use serde::Deserialize;

use crate::cluster::LooseCondition;

/// How far a Job has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum JobState {
    /// It has no pod yet.
    Created,
    /// Its pod is there.
    Running,
    /// Its pod has succeeded.
    Succeeded,
    /// It ran past its `activeDeadlineSeconds`.
    TimedOut,
    /// It failed in any other way.
    Failed,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Job {
    status: JobStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct JobStatus {
    active: i64,
    succeeded: i64,
    conditions: Vec<LooseCondition>,
}

impl JobState {
    pub(crate) fn read(json: &str) -> Option<JobState> {
        let JobStatus { active, succeeded, conditions } = serde_json::from_str::<Job>(json).ok()?.status;
        Some(match conditions.iter().find(|condition| condition.type_ == "Failed" && condition.status == "True") {
            Some(failed) if failed.reason == "DeadlineExceeded" => JobState::TimedOut,
            Some(_) => JobState::Failed,
            None if succeeded > 0 => JobState::Succeeded,
            None if active > 0 => JobState::Running,
            None => JobState::Created,
        })
    }
}
