//! What chance alone seldom gives: many commands while sites are still to start, and the cause of a hold.

use super::*;
use crate::invariants::strategy::Budget;

/// What a case is bent towards. Commands, faults and its other disruptions may still keep it from coming.
#[derive(Clone, Copy, Debug)]
enum Aim {
    CanaryBroken,
    CanariesRerun,
    ClustersBroken,
    ClustersOverdue,
    BlockerFailed,
    NeedsResume,
    FrozenZone,
}

prop_compose! {
    pub fn any_steered_case()(
        mut case in any_case(),
        aim in {
            use Aim::*;
            select(&[CanaryBroken, CanariesRerun, ClustersBroken, ClustersOverdue, BlockerFailed, NeedsResume, FrozenZone][..])
        },
        clusters in Just(SITES.to_vec()).prop_shuffle(),
        steering in vec((0..500_i64, any_steering()), 1..7),
        (at, lasts) in (100..300_i64, 1..900_i64),
        keeps_plugins in weighted(0.25),
    ) -> Case {
        case.rollouts.truncate(2);
        case.plugins.truncate(keeps_plugins.into());
        case.disruptions.truncate(1);
        case.sites.iter_mut().for_each(|site| (site.never, site.takes) = (None, 30 + site.takes % 60));
        let first = case.rollouts[0].clone();
        let options = Options::plain(first.options.sliding);
        case.rollouts[0] = Rollout { clusters, options, works: false, minutes: 240, valid_at: None, ..first };
        let mut case = Case { steering, builtins: None, ..case };
        case.bend(aim, at, lasts);
        case
    }
}

impl Case {
    fn bend(&mut self, aim: Aim, at: i64, lasts: i64) {
        let rollout = &mut self.rollouts[0];
        let (policy, canary) = (rollout.policies[0], rollout.clusters[SITES.len() - 1]);
        match aim {
            Aim::CanaryBroken => {
                (rollout.canaries, rollout.concurrency) = (1, 1);
                let drifts = [(at, false), (at + lasts, true)];
                self.disruptions.extend(drifts.map(|(at, complies)| (at, Disruption::Drift(canary, policy, complies))));
            }
            Aim::CanariesRerun => {
                rollout.canaries = rollout.canaries.max(1);
                self.disruptions.push((at, Disruption::Revise { policy, wholly: true }));
            }
            Aim::ClustersBroken => {
                (rollout.canaries, rollout.concurrency, rollout.abort) = (0, 1, true);
                // The others are still to start when the first have been broken for long enough.
                self.steering.push((at / 2, Steering::Freeze { zone: None, lasts: 1800 + lasts, expires: false }));
                self.disruptions.push((at + 300, Disruption::Tighten(policy)));
            }
            Aim::ClustersOverdue => {
                // Sites that are selected by a label would go in the order of their names.
                (rollout.by_label, rollout.canaries, rollout.concurrency) = (false, 0, 1);
                let stuck = &mut self.sites[SITES.iter().position(|site| *site == rollout.clusters[2]).unwrap()];
                (stuck.never, stuck.unbound, stuck.compliant) = (Some(policy), None, vec![]);
                (rollout.options.sliding, rollout.options.budget) = (true, Some(Budget::Count(0)));
            }
            Aim::BlockerFailed => {
                let second = Rollout { blocking: Some(Blocking::Partial), ..rollout.clone() };
                self.rollouts.splice(1.., [second]);
                self.steering.push((at / 4, Steering::Cancel { rollout: 0, retry: None }));
            }
            Aim::FrozenZone => {
                rollout.options.sliding = false;
                let zone = Some(zone(rollout.clusters[1]));
                self.steering.push((at / 20, Steering::Freeze { zone, lasts: at + lasts, expires: lasts % 2 == 0 }));
            }
            Aim::NeedsResume => {
                (rollout.minutes, rollout.canaries, rollout.options.sliding) = (15, 0, true);
                self.steering.push((at / 4, Steering::Freeze { zone: None, lasts: 900 + lasts, expires: true }));
            }
        }
    }
}
