//! Keeps the views and actions that each cluster's stored stage calls for.

use std::collections::BTreeSet;

use tranche_api::Name;

use super::{
    Job, Sites, Stage, leftovers,
    site::{Site, Sweep},
};
use crate::rollout::{Turn, objects::is_for_job, state::Phase};

impl<'a> Turn<'a> {
    /// Sees to the jobs of a rollout that has not ended.
    pub(in crate::rollout) fn keep_jobs(&mut self) {
        let stored = &self.at.stored.preparation;
        for job in Job::ALL {
            if self.state.phase() == Phase::Waiting && !self.undecided && !self.state.is_valid() {
                self.see_out(job);
            }
            let mut clusters = self.clusters_held(job);
            clusters.extend(self.left_open(job));
            if clusters.is_empty() || self.unserved().is_some() {
                continue;
            }
            let (kit, rivals) = (self.kit(job), self.rivals(job));
            for cluster in clusters {
                let stage = stored.stage(job, cluster);
                let is_moot = rivals.ahead_of(cluster, stage).is_some() || self.at.hub.fleet.get(cluster).is_none();
                if stage.is_under_way() {
                    self.memory.preparation.leftovers.forget(job, cluster);
                }
                let mut site = Site { turn: self, kit: &kit, cluster };
                match stage {
                    _ if is_moot => site.keep_only(&[]),
                    Stage::Queued | Stage::Succeeded => _ = site.sweep(),
                    Stage::Clearing => site.clear(),
                    Stage::Starting => site.launch(),
                    Stage::Running => site.watch(),
                    Stage::TimedOut | Stage::Failed => site.leave_in_view(),
                }
                // The rollout has started without the job, which was stored only until it came into view.
                if stage.is_under_way()
                    && (is_moot || site.is_in_view(stage))
                    && self.at.stored.phase() == Phase::Rolling
                {
                    self.state.preparation.sites_mut(job).remove(cluster);
                }
            }
        }
        self.warn_of_leftovers();
    }

    /// Gives a job these stages. Only the status tells of a job that TALM began, so one that is dropped keeps its stage
    /// until a view stands for its clean-up.
    pub(super) fn set_stages(&mut self, job: Job, mut sites: Sites) {
        let is_dropped = |name: &&Name| sites.get(*name).is_none_or(|stage| *stage == Stage::Queued);
        let dropped: Vec<_> = self.left_open(job).filter(is_dropped).collect();
        if !dropped.is_empty() && self.unserved().is_none() {
            let (kit, rivals) = (self.kit(job), self.rivals(job));
            for cluster in dropped {
                let stage = self.at.stored.preparation.stage(job, cluster);
                let is_moot = rivals.ahead_of(cluster, stage).is_some() || self.at.hub.fleet.get(cluster).is_none();
                if !is_moot && !(Site { turn: self, kit: &kit, cluster }).is_in_view(stage) {
                    sites.insert(cluster.clone(), stage);
                }
            }
        }
        *self.state.preparation.sites_mut(job) = sites;
    }

    /// Takes away all that the jobs made. Returns whether nothing is left but the delete actions, which the hub
    /// collects once they are carried out, however long after the rollout that is, and the new tries of those that fail.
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
            let forbidden = self.at.forbidden.filter(|_| self.grace_is_over());
            for cluster in clusters {
                let is_taken = rivals.ahead_of(cluster, Stage::Queued).is_some();
                let is_needless = self.unserved().is_some() || is_taken || self.at.hub.fleet.get(cluster).is_none();
                let memory = &mut self.memory.preparation;
                let is_swept = memory.swept.contains(&(job, cluster.clone()));
                if let Some(cause) = forbidden.filter(|_| !is_needless && !is_swept) {
                    memory.leftovers.give_up(job, cluster, cause);
                }
                let stage = self.at.stored.preparation.stage(job, cluster);
                let mut site = Site { turn: self, kit: &kit, cluster };
                let sweep = if is_needless || forbidden.is_some() {
                    site.keep_only(&[]);
                    Sweep::Ordered
                } else if !is_swept && site.bring_into_view(stage) {
                    Sweep::Unordered
                } else {
                    site.sweep()
                };
                is_clean &= sweep == Sweep::Retried || (sweep == Sweep::Ordered && !site.is_held());
                if sweep != Sweep::Unordered {
                    self.memory.preparation.swept.insert((job, cluster.clone()));
                }
            }
        }
        self.warn_of_leftovers();
        self.wants.outlives_deletion = self.may_linger() && self.all_owned().any(|(address, _)| is_for_job(address));
        is_clean
    }

    /// The clusters where the rollout has a view or a create action of this job's, or a delete action to try again.
    fn clusters_held(&self, job: Job) -> BTreeSet<&'a Name> {
        let held = self.all_owned().filter(|(address, _)| is_for_job(address)).filter(|((_, key), object)| {
            job.holds_with(&key.name)
                || (job.deletes_with(&key.name)
                    && leftovers::failure(object).is_some()
                    && !self.memory.preparation.leftovers.is_given_up(job, &key.namespace))
        });
        held.map(|((_, key), _)| &key.namespace).collect()
    }

    /// The clusters where the stored state has a job that began, and did not succeed.
    pub(super) fn left_open(&self, job: Job) -> impl Iterator<Item = &'a Name> + use<'a> {
        let sites = self.at.stored.preparation.sites(job).iter();
        sites.filter(|(_, stage)| stage.is_open()).map(|(name, _)| name)
    }
}
