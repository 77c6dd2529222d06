//! Keeps the views and actions that each cluster's stored stage calls for.

use std::collections::BTreeSet;

use tranche_api::Name;

use super::{Job, Stage, site::Site};
use crate::rollout::{Turn, objects::is_for_job, state::Phase};

impl<'a> Turn<'a> {
    /// Sees to the jobs of a rollout that has not ended.
    pub(in crate::rollout) fn keep_jobs(&mut self) {
        let stored = &self.at.stored.preparation;
        for job in Job::ALL {
            let mut clusters = self.clusters_held(job);
            clusters.extend(self.left_open(job));
            if clusters.is_empty() || self.unserved().is_some() {
                continue;
            }
            let (kit, rivals) = (self.kit(job), self.rivals(job));
            for cluster in clusters {
                let stage = stored.stage(job, cluster);
                let is_moot = rivals.ahead_of(cluster, stage).is_some() || self.at.hub.fleet.get(cluster).is_none();
                let mut site = Site { turn: self, kit: &kit, cluster };
                match stage {
                    _ if is_moot => site.keep_only(&[]),
                    Stage::Queued | Stage::Succeeded => _ = site.sweep(),
                    Stage::Clearing => site.clear(),
                    Stage::Starting => site.launch(job),
                    Stage::Running => site.watch(),
                    Stage::TimedOut | Stage::Failed => site.leave_in_view(),
                }
            }
        }
    }

    /// Takes away all that the jobs made. Returns whether nothing is left but the delete actions, which the hub
    /// collects once they are carried out, however long after the rollout that is.
    pub(in crate::rollout) fn remove_jobs(&mut self) -> bool {
        let mut is_clean = true;
        for job in Job::ALL {
            let mut clusters = self.clusters_held(job);
            // With `deleteObjects: false`, TALM leaves its jobs until the rollout is deleted.
            let is_kept = !self.at.cgu.spec.actions.after_completion.delete_objects && self.at.stored.start.is_none();
            if self.at.stored.phase() != Phase::Done || (is_kept && self.is_deleted()) {
                // TALM's views carry no labels, so only the status tells of a job that it left.
                let swept = &self.memory.preparation.swept;
                clusters.extend(self.left_open(job).filter(|name| !swept.contains(&(job, (*name).clone()))));
            }
            if clusters.is_empty() {
                continue;
            }
            let (kit, rivals) = (self.kit(job), self.rivals(job));
            let is_barred = self.unserved().is_some() || (self.at.refused.is_some() && self.grace_is_over());
            for cluster in clusters {
                let is_taken = rivals.ahead_of(cluster, Stage::Queued).is_some();
                let is_moot = is_barred || is_taken || self.at.hub.fleet.get(cluster).is_none();
                let mut site = Site { turn: self, kit: &kit, cluster };
                if is_moot {
                    site.keep_only(&[]);
                }
                let is_swept = is_moot || site.sweep();
                is_clean &= is_swept && !site.is_held();
                if is_swept {
                    self.memory.preparation.swept.insert((job, cluster.clone()));
                }
            }
        }
        is_clean
    }

    /// The clusters where the rollout has a view or a create action of this job's.
    fn clusters_held(&self, job: Job) -> BTreeSet<&'a Name> {
        let keys = self.all_owned().filter(|(address, _)| is_for_job(address)).map(|((_, key), _)| key);
        keys.filter(|key| job.holds_with(&key.name)).map(|key| &key.namespace).collect()
    }

    /// The clusters where the stored state has a job that began, and did not succeed.
    fn left_open(&self, job: Job) -> impl Iterator<Item = &'a Name> + use<'a> {
        let sites = self.at.stored.preparation.sites(job).iter();
        sites.filter(|(_, stage)| stage.is_under_way() || stage.is_failure()).map(|(name, _)| name)
    }
}
