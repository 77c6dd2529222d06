//! Every site finishes, unless the hub shows the outcome that the docs give for something that was done to that site or
//! its rollout at that time.
//!
//! Both halves are needed. A cause alone excuses nothing, and nor does the engine's word alone.

use chrono::TimeDelta;
use tranche_api::{cgu::Cgu, condition};
use tranche_sim::world::World;

use super::{
    ChaosSite, FLEET, Feature, STEPS,
    actions::AppliedChange,
    checker::ChaosChecker,
    safety::{StoredRollout, is_deselected},
};
use crate::{
    invariants::{seeds::UNCHECKED, status::*},
    support::*,
};

/// How long faults may keep the engine from storing what came of a change.
const REACTION: TimeDelta = TimeDelta::minutes(1);
/// A jump of the clock that is shorter reaches no deadline.
const HARMLESS_JUMP: TimeDelta = TimeDelta::minutes(10);
/// The fields that select a rollout's sites.
const SELECTING: &[&str] = &["clusters", "clusterSelector", "clusterLabelSelectors"];

impl ChaosChecker<'_> {
    /// The documented outcome that a site has in place of finishing, if it rightly has one, or else [`UNCHECKED`] if
    /// the simulation gave it no chance.
    pub(super) fn other_outcome(&self, world: &World, site: &str) -> Option<&'static str> {
        if self.case.feature == Feature::Day0 && self.never_registers_again(world, site) {
            return Some(UNCHECKED);
        }
        let is_own = |cgu: &&Cgu| self.case.feature != Feature::Day0 || cgu.metadata.name == site;
        world.cgus().values().map(|cgu| &**cgu).filter(is_own).find_map(|cgu| self.outcome_in(world, cgu, site))
    }

    /// The simulated agent misses a ManagedCluster that is made again within the propagator's delay, and never makes
    /// it available.
    fn never_registers_again(&self, world: &World, site: &str) -> bool {
        world.get(Kind::ManagedCluster, &Key::global(site)).is_some_and(|it| it["status"]["conditions"].is_null())
            && self.injector.changes().any(|it| it.remakes(Kind::ManagedCluster, site))
    }

    fn outcome_in(&self, world: &World, cgu: &Cgu, site: &str) -> Option<&'static str> {
        if self.has_failed_a_job(cgu, site) {
            return Some("a failed job");
        }
        let key = cgu.metadata.key();
        let ending = condition::find(&cgu.status.conditions, "Succeeded").map(|it| it.reason.as_str());
        let ended_at = last_time(
            world,
            |what| matches!(what, TraceEvent::Condition { cgu, condition } if *cgu == key && condition.type_ == "Succeeded"),
        );
        let recorded_at = last_time(
            world,
            |what| matches!(what, TraceEvent::Result { cgu, result } if *cgu == key && result.name == site),
        );
        let at = result(cgu, site).and(recorded_at).or(ended_at)?;
        let after = |is_cause: &dyn Fn(&AppliedChange) -> bool| self.injector.during(at - REACTION..at).any(is_cause);
        let edited = |fields: &[&str]| after(&|it| it.edits(&key, fields));
        let jumped = after(&is_long_jump);
        // A site that was in flight across a jump seems to have needed more time than is left for the others.
        let message = condition::find(&cgu.status.conditions, "Succeeded").map_or("", |it| &it.message);
        let seems_slow = result(cgu, site).is_none()
            && message.contains("less time is left")
            && self.injector.during(TimeDelta::MIN..at).any(is_long_jump);
        let is_out_of_time = jumped || seems_slow || edited(&["timeout", "clusterTimeout", "notAfter"]);
        // The operator cancels what holds for good, and a step of an image-based upgrade is not retried.
        let is_given_up = self.history.last_word.of(cgu).cancelled_at.is_some()
            && self.injector.changes().any(|it| matches!(it, AppliedChange::Spec(edited, _) if *edited == key));
        let is_unselected = tranche_core::rollout::sites(cgu).iter().all(|it| it.name != site);
        let has_dropped_a_step = self.rollouts.get(&key).is_some_and(StoredRollout::has_dropped_a_step);
        match (result(cgu, site), ending) {
            (Some("removed"), _) if after(&|it| it.remakes(Kind::ManagedCluster, site)) => Some("a removal"),
            (Some("timedout"), _) | (None, Some("TimedOut")) if is_out_of_time => Some("a timeout"),
            (Some("cancelled"), _) | (None, Some("Cancelled")) if edited(&["cancel"]) => Some("a cancel"),
            (Some("cancelled"), _) if is_deselected(cgu, site) && edited(&["clusters"]) => Some("a spec without it"),
            (Some("cancelled"), _) | (None, Some("Cancelled")) if is_given_up => Some("an edit that cannot apply"),
            (None, Some(_)) if !has_started(cgu) && is_unselected && edited(SELECTING) => Some("a spec without it"),
            (Some("complete"), _) if has_dropped_a_step || edited(&["afterCompletion"]) => Some("a spec without it"),
            (Some("failed"), _) | (None, Some("Failed")) if edited(&["actions"]) => Some("an invalid action"),
            (None, Some(reason)) if reason != "Completed" && self.is_stopped_by_another(world, cgu, site) => {
                Some("a stop for another site")
            }
            _ => self.is_not_asked_for(cgu, site).then_some("a spec without it"),
        }
    }

    fn has_failed_a_job(&self, cgu: &Cgu, name: &str) -> bool {
        let site: &ChaosSite = &self.case.sites[FLEET.iter().position(|it| *it == name).unwrap()];
        // The hub gives up on a cluster that is not available, and on a Job that seems to take too long.
        let may_be_given_up = !site.offline.is_empty()
            || self.injector.changes().any(|it| it.remakes(Kind::ManagedCluster, name) || is_long_jump(it));
        let jobs = [
            (cgu.status.precaching.as_ref().and_then(|job| job.status.get(name)), site.fails_pre_caching),
            (cgu.status.backup.as_ref().and_then(|job| job.status.get(name)), site.fails_backup),
        ];
        jobs.into_iter().any(|(state, fails)| {
            let has_failed = state.is_some_and(|it| it.ends_with("Timeout") || it == "UnrecoverableError");
            has_failed && (fails || may_be_given_up)
        })
    }

    /// Whether a canary rightly did not complete, or any site under an edit that then ends the rollout.
    fn is_stopped_by_another(&self, world: &World, cgu: &Cgu, site: &str) -> bool {
        let key = cgu.metadata.key();
        let started = self.rollouts.get(&key).and_then(|rollout| rollout.start()).map_or(cgu, |(cgu, _)| cgu);
        let mut changes = self.injector.changes();
        let any_stops = changes.any(|it| it.edits(&key, &["batchTimeoutAction", "maxFailures", "maxFailuresPerLabel"]));
        let stops = |other: &str| any_stops || started.spec.remediation_strategy.canaries.iter().any(|it| it == other);
        FLEET.iter().filter(|other| **other != site && stops(other)).any(|other| {
            let has_failed = result(cgu, other).is_some_and(|result| result != "complete");
            self.has_failed_a_job(cgu, other) || (has_failed && self.outcome_in(world, cgu, other).is_some())
        })
    }

    /// Whether the rollout started while a change kept the site or a step out of it.
    fn is_not_asked_for(&self, cgu: &Cgu, site: &str) -> bool {
        let key = cgu.metadata.key();
        let Some((start, at)) = self.rollouts.get(&key).and_then(|rollout| rollout.start()) else { return false };
        let lacks_site = !planned(start).any(|it| it == site);
        let steps = || start.spec.managed_policies.iter().chain(&start.spec.manifest_work_templates);
        let lacks = |step: &str| !steps().any(|it| it == step);
        let was_edited = self.injector.during(at - REACTION..at).any(|it| {
            (lacks_site && it.edits(&key, SELECTING))
                || (STEPS.iter().any(|step| lacks(step))
                    && it.edits(&key, &["managedPolicies", "manifestWorkTemplates"]))
        });
        let mut earlier = self.injector.during(TimeDelta::MIN..at);
        was_edited
            || match self.case.feature {
                // A site gets the policies that there are on its day 0.
                Feature::Day0 => {
                    earlier.any(|it| STEPS.iter().any(|step| lacks(step) && it.remakes(Kind::Policy, step)))
                }
                // A step goes by the labels of the one before, which a cluster that is made again has lost.
                Feature::ImageBased(_) => lacks_site && earlier.any(|it| it.remakes(Kind::ManagedCluster, site)),
                _ => false,
            }
    }
}

fn is_long_jump(change: &AppliedChange) -> bool {
    matches!(change, AppliedChange::Clock(by) if *by > HARMLESS_JUMP)
}

fn last_time(world: &World, is_it: impl Fn(&TraceEvent) -> bool) -> Option<TimeDelta> {
    world.trace().iter().rfind(|it| is_it(&it.what)).map(|it| it.at)
}
