//! Maps pre-caching and backup to and from the status.

use std::collections::HashSet;

use tranche_api::{
    Labels, Name, Time,
    cgu::{Backup, ClusterGroupUpgradeStatus as Status, Precaching},
};

use super::conditions::PROGRESSING;
use crate::rollout::{
    preparation::{Delay, Fault, Job, Preparation, Stage, Tally},
    state::State,
};

pub(crate) const SPEC_VALID: &str = "PrecacheSpecValid";

fn condition_of(job: Job) -> &'static str {
    match job {
        Job::Precache => "PrecachingSuceeded",
        Job::Backup => "BackupSuceeded",
    }
}

/// TALM's backup does not wait for an old namespace to go, so it has no word for that: `tranche.clearing` says it.
fn stage_name(job: Job, stage: Stage) -> &'static str {
    match (job, stage) {
        (Job::Precache, Stage::Queued) => "NotStarted",
        (Job::Precache, Stage::Clearing) | (Job::Backup, Stage::Queued) => "PreparingToStart",
        (Job::Backup, Stage::Clearing) | (_, Stage::Starting) => "Starting",
        (_, Stage::Running) => "Active",
        (_, Stage::Succeeded) => "Succeeded",
        (Job::Precache, Stage::TimedOut) => "PrecacheTimeout",
        (Job::Backup, Stage::TimedOut) => "BackupTimeout",
        (_, Stage::Failed) => "UnrecoverableError",
    }
}

/// A state that Tranche does not know is no success.
fn decode_stage(job: Job, name: &str) -> Stage {
    let stages = [Stage::Queued, Stage::Starting, Stage::Clearing, Stage::Running, Stage::Succeeded, Stage::TimedOut];
    stages.into_iter().find(|stage| stage_name(job, *stage) == name).unwrap_or(Stage::Failed)
}

impl Preparation {
    pub fn decode(status: &Status) -> Preparation {
        let clearing: HashSet<&Name> = status.tranche.clearing.iter().collect();
        // TALM says `Starting` while an earlier backup's Job may still be there.
        let is_talms = status.tranche.counts.is_empty();
        let sites = |job, stages: Option<&Labels>| {
            let each = stages.into_iter().flatten().map(|(cluster, name)| match decode_stage(job, name) {
                Stage::Starting if job == Job::Backup && (is_talms || clearing.contains(cluster)) => {
                    (cluster.clone(), Stage::Clearing)
                }
                stage => (cluster.clone(), stage),
            });
            each.collect()
        };
        let (precaching, backup) = (status.precaching.as_ref(), status.backup.as_ref());
        Preparation {
            spec: precaching.and_then(|precaching| precaching.spec.clone()),
            precache: sites(Job::Precache, precaching.map(|precaching| &precaching.status)),
            backup: sites(Job::Backup, backup.map(|backup| &backup.status)),
            backup_started_at: backup.and_then(|backup| backup.started_at),
        }
    }

    pub(super) fn encode_precaching(&self, stored: &Status) -> Option<Precaching> {
        let clusters = stored.precaching.as_ref().map(|old| old.clusters.clone()).unwrap_or_default();
        Some(Precaching { spec: self.spec.clone(), status: self.encode_sites(Job::Precache), clusters })
            .filter(|precaching| *precaching != Precaching::default())
    }

    pub(super) fn encode_backup(&self, stored: &Status) -> Option<Backup> {
        let clusters = stored.backup.as_ref().map(|old| old.clusters.clone()).unwrap_or_default();
        Some(Backup { started_at: self.backup_started_at, status: self.encode_sites(Job::Backup), clusters })
            .filter(|backup| *backup != Backup::default())
    }

    pub(super) fn encode_clearing(&self) -> Vec<Name> {
        self.backup.iter().filter(|(_, stage)| **stage == Stage::Clearing).map(|(name, _)| name.clone()).collect()
    }

    fn encode_sites(&self, job: Job) -> Labels {
        self.sites(job).iter().map(|(name, stage)| (name.clone(), Name::new_static(stage_name(job, *stage)))).collect()
    }
}

impl State {
    pub(in crate::rollout) fn show_spec(&mut self, checked: Result<(), &Fault>, now: Time) {
        let words = match checked {
            Ok(()) => ("PrecacheSpecIsWellFormed", "Precaching spec is valid and consistent".into()),
            Err(fault) => ("PrecacheSpecIncomplete", Delay::Faulty(Job::Precache, fault.clone()).to_string()),
        };
        self.set(SPEC_VALID, checked.is_ok(), words, now);
    }

    pub(in crate::rollout) fn show_tally(&mut self, job: Job, tally: Tally, now: Time) {
        let (holds, words) = tally.words(job);
        self.set(condition_of(job), holds, words, now);
        // `kubectl get` prints the last condition.
        self.conditions.sort_by_key(|condition| condition.type_ == PROGRESSING);
    }

    pub(in crate::rollout) fn hide_spec(&mut self) {
        self.hide(SPEC_VALID);
    }

    pub(in crate::rollout) fn hide_tally(&mut self, job: Job) {
        self.hide(condition_of(job));
    }

    /// While pre-caching holds a rollout up, nothing else that it may wait for is looked at.
    pub(in crate::rollout) fn hide_progressing(&mut self) {
        self.hide(PROGRESSING);
    }

    fn hide(&mut self, type_: &str) {
        self.conditions.retain(|condition| condition.type_ != type_);
    }
}
