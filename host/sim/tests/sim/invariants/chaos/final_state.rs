//! Once the faults and the actions are over, every rollout ends by itself, leaves nothing behind, and has finished every
//! site that has no other outcome.

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{cgu::Cgu, condition, labels};
use tranche_sim::world::World;

use super::{FLEET, Feature, STEPS, checker::ChaosChecker};
use crate::{
    invariants::{
        case::FAULTS_END,
        check::{CheckResult, ensure},
        history::has_label,
        status::*,
    },
    support::*,
};

/// How long after the faults all work is done, though no deadline has fallen.
const RECOVERY: TimeDelta = TimeDelta::minutes(45);

/// It then waits for its user, as in TALM.
fn failed_every_backup(cgu: &Cgu) -> bool {
    condition::find(&cgu.status.conditions, "BackupSuceeded").is_some_and(|backup| backup.reason == "Failed")
}

fn stored(world: &World) -> impl Iterator<Item = &Cgu> {
    world.cgus().iter().filter(|(key, _)| world.get(CGU, key).is_some()).map(|(_, cgu)| &**cgu)
}

impl ChaosChecker<'_> {
    /// A rollout may wait out its timeout for a site to recover, but not for one to have its turn.
    pub(super) fn check_no_site_starves(&self, world: &World) -> CheckResult {
        let is_open = |cgu: &&Cgu| succeeded(cgu).is_none() && !failed_every_backup(cgu);
        for cgu in stored(world).filter(is_open).filter(|_| world.now() > FAULTS_END + RECOVERY) {
            let waiting = planned(cgu).filter(|cluster| result(cgu, cluster).is_none()).collect_vec();
            let (name, why) = (&cgu.metadata.name, &cgu.status.tranche.waiting);
            ensure!(has_started(cgu) && waiting.is_empty(), "liveness: {name} is not through {waiting:?}: {why:?}");
        }
        Ok(())
    }

    pub(super) fn check_end_state(&mut self, world: &World) -> CheckResult {
        for cgu in stored(world) {
            let name = &cgu.metadata.name;
            ensure!(cgu.metadata.deletion_timestamp.is_none(), "7: the deletion of {name} never finished");
            ensure!(is_done(cgu) || failed_every_backup(cgu), "liveness: {name} never ended");
        }
        if stored(world).all(is_done) {
            self.check_nothing_is_left(world)?;
        }
        if let Feature::ImageBased(_) = self.case.feature {
            let verdict = world.ibgu(&cgu_key(UP)).map(|upgrade| &upgrade.status.tranche.verdict);
            ensure!(verdict.is_some_and(|verdict| !verdict.is_empty()), "liveness: the upgrade has no verdict");
        }
        for site in FLEET {
            if !self.has_finished(world, site) {
                let outcome = self.other_outcome(world, site).ok_or(format!("liveness: {site} never finished"))?;
                self.history.delays.used.borrow_mut().insert(outcome);
            }
        }
        Ok(())
    }

    fn check_nothing_is_left(&self, world: &World) -> CheckResult {
        let kinds = [
            Kind::Placement,
            Kind::PlacementRule,
            Kind::PlacementBinding,
            Kind::ManifestWork,
            Kind::ManagedClusterView,
        ];
        let on_hub = kinds.into_iter().flat_map(|kind| world.list(kind));
        // The approval of a site that completed is kept.
        let has_completed = |site: &str| {
            let has_dropped_it = |cgu: &&Cgu| self.rollouts[&cgu.metadata.key()].has_dropped_a_step();
            let mut shortened = world.cgus().values().map(|cgu| &**cgu).filter(has_dropped_it);
            self.has_complied(world, site, STEPS[1]) || shortened.any(|cgu| result(cgu, site) == Some("complete"))
        };
        let actions = world.list(Kind::ManagedClusterAction).filter(|action| {
            let site = action["metadata"]["namespace"].as_str().unwrap();
            action["spec"]["kube"]["resource"] != "installplan" || !has_completed(site)
        });
        // What was on a cluster that was deleted is out of the hub's reach.
        let sites =
            FLEET.iter().filter(|site| !self.injector.changes().any(|it| it.remakes(Kind::ManagedCluster, site)));
        let left = on_hub.chain(actions).chain(sites.flat_map(|site| world.made_on(site)));
        let left = left.map(|it| format!("{} {}/{}", it["kind"], it["metadata"]["namespace"], it["metadata"]["name"]));
        let left = left.collect_vec();
        ensure!(left.is_empty(), "7: {left:?} are left behind");
        Ok(())
    }

    fn has_complied(&self, world: &World, site: &str, step: &str) -> bool {
        world.trace().iter().any(|happening| {
            matches!(&happening.what, TraceEvent::Compliance { cluster, policy, compliant: true } if cluster == site && policy.name == step)
        })
    }

    fn has_finished(&mut self, world: &World, site: &str) -> bool {
        let complies = STEPS.iter().all(|step| self.has_complied(world, site, step));
        let has = |label| has_label(world, site, label) == Some(true);
        // A cluster that is made again has lost its labels.
        let was_labelled = world.trace().iter().any(|happening| {
            matches!(&happening.what, TraceEvent::Metadata { cluster, change, .. } if cluster == site && change.key == "done")
        });
        match self.case.feature {
            Feature::Policies { .. } | Feature::Works { .. } => complies && was_labelled,
            Feature::Day0 => {
                self.covered.insert("day 0 finishes a site");
                complies && has(labels::ZTP_DONE) && !has("ztp-running")
            }
            Feature::ImageBased(plan) => {
                self.covered.insert("an image-based upgrade finishes a site");
                let mut clusters = world.ibgu(&cgu_key(UP)).into_iter().flat_map(|upgrade| &upgrade.status.clusters);
                let done = clusters.find(|it| it.name == site).into_iter().flat_map(|it| &it.completed_actions);
                done.map(|it| it.action.to_string()).eq(plan.split(['/', '+']).filter(|it| *it != "AbortOnFailure"))
            }
        }
    }
}
