//! One feature on a small fleet, while objects are made again, the spec is edited at will, the hub is frozen, and the clock jumps.
//!
//! The other families' checker knows each spec beforehand and trusts the clock. These cases are checked against what the hub
//! stores: by the safety invariants at every step, and by the end state.

mod actions;
mod checker;
mod final_state;
mod safety;
mod spec_edits;
mod unfinished;

use std::ops::Range;

use chrono::TimeDelta;
use proptest::{bool::weighted, collection::vec, option, prelude::*, sample::select};
use tranche_sim::world::Faults;

use super::{
    case::{POLICIES, SITES},
    disruption::{any_faults, any_outages},
    plugin::{CallLog, Plugin},
    recorder::Recorder,
    runner::SeedRun,
};
use crate::{day0::wave, ibgu::ibgu, operators, preparation::cluster_version, support::*};
use actions::{ChaosAction, any_action};

/// What the cases must come across between them, beside every fault.
pub const SITUATIONS: &[&str] = &[
    "PreCaching Succeeded",
    "PreCaching Failed",
    "Backup Succeeded",
    "an InstallPlan is approved",
    "day 0 finishes a site",
    "an image-based upgrade finishes a site",
    "ClusterGroupUpgrade is made again",
    "ManagedCluster is made again",
    "Policy is made again",
    "Placement is made again",
    "a spec is edited in mid-rollout",
    "the clock jumps forward in mid-rollout",
    "the clock jumps back in mid-rollout",
    "timedout",
    "a site is taken out in mid-rollout",
    "a site joins in mid-rollout",
    "a policy is taken out in mid-rollout",
    "EditNotApplied",
    "Frozen",
    "unfreeze",
];

const FLEET: &[&str] = SITES.split_at(3).0;
/// The first holds a release, and the second a Subscription. Each is also the name of a template.
const STEPS: &[&str] = POLICIES.split_at(2).0;
/// Every rollout's timeout, in minutes, but day 0's. No batch needs its share of it.
const TIMEOUT: i64 = 450;

#[derive(Clone, Debug)]
pub struct ChaosCase {
    seed: u64,
    feature: Feature,
    concurrency: i64,
    sites: Vec<ChaosSite>,
    /// Until when a plugin that every rollout must use holds the first site, in seconds.
    gate: Option<i64>,
    /// Each with its time, in seconds.
    actions: Vec<(i64, ChaosAction)>,
    faults: Faults,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Feature {
    Policies {
        pre_caching: bool,
        backup: bool,
        sliding: bool,
        canary: bool,
    },
    Works {
        sliding: bool,
    },
    Day0,
    /// With this plan.
    ImageBased(&'static str),
}

#[derive(Clone, Debug)]
struct ChaosSite {
    takes: i64,
    offline: Vec<Range<TimeDelta>>,
    fails_pre_caching: bool,
    fails_backup: bool,
}

prop_compose! {
    pub fn any_case()(
        (seed, feature, concurrency) in (any::<u64>(), any_feature(), 1..=2_i64),
        sites in vec(any_site(), FLEET.len()),
        gate in option::weighted(0.3, 0..200_i64),
        actions in vec((prop_oneof![0..150_i64, 0..600_i64], any_action()), 1..7),
        faults in option::weighted(0.8, any_faults()),
    ) -> ChaosCase {
        ChaosCase { seed, feature, concurrency, sites, gate, actions, faults: faults.unwrap_or_default() }
    }
}

fn any_feature() -> impl Strategy<Value = Feature> {
    let plans = &["Prep/Upgrade/FinalizeUpgrade", "Prep+Upgrade+FinalizeUpgrade", "Prep/AbortOnFailure/Upgrade"][..];
    prop_oneof![
        5 => (weighted(0.4), weighted(0.4), weighted(0.4), weighted(0.3))
            .prop_map(|(pre_caching, backup, sliding, canary)| Feature::Policies { pre_caching, backup, sliding, canary }),
        1 => any::<bool>().prop_map(|sliding| Feature::Works { sliding }),
        2 => Just(Feature::Day0),
        2 => select(plans).prop_map(Feature::ImageBased),
    ]
}

prop_compose! {
    fn any_site()(
        (takes, offline) in (10..90_i64, any_outages()),
        (fails_pre_caching, fails_backup) in (weighted(0.15), weighted(0.15)),
    ) -> ChaosSite {
        ChaosSite { takes, offline, fails_pre_caching, fails_backup }
    }
}

pub fn run_case(case: &ChaosCase, recorder: Recorder) -> SeedRun {
    let call_log = CallLog::default();
    let hub = case.hub(&call_log);
    let checker = checker::ChaosChecker::new(case, hub.setup.objects.clone(), call_log.clone());
    SeedRun::play(checker, hub, call_log, recorder)
}

impl ChaosCase {
    fn hub(&self, call_log: &CallLog) -> Hub {
        let window = |sliding: bool| strategic(json!({ "mode": sliding.then_some("Sliding") }));
        let common = [strategy(self.concurrency, TIMEOUT), labelling()].into_iter();
        let policies = hub(FLEET, STEPS)
            .amend(STEPS[0], cluster_version(json!({ "desiredUpdate": { "image": "release" } })))
            .amend(STEPS[1], operators::subscription("ops"));
        let mut hub = match self.feature {
            Feature::Policies { pre_caching, backup, sliding, canary } => {
                let canaries = strategic(json!({ "canaries": canary.then_some([FLEET[1]]) }));
                let jobs = json!({ "preCaching": pre_caching, "backup": backup });
                policies.cgu(common.chain([window(sliding), canaries, jobs]))
            }
            Feature::Works { sliding } => works_hub(FLEET, STEPS).cgu(common.chain([window(sliding)])),
            Feature::Day0 => policies.amend(STEPS[0], wave("1")).amend(STEPS[1], wave("2")),
            Feature::ImageBased(plan) => {
                let mut upgrade = ibgu(UP, plan);
                for step in upgrade["spec"]["plan"].as_array_mut().unwrap() {
                    step["rolloutStrategy"] = json!({ "maxConcurrency": self.concurrency, "timeout": TIMEOUT });
                }
                hub(FLEET, &[]).with(Kind::ImageBasedGroupUpgrade, upgrade)
            }
        };
        hub.setup.outside.spokes = vec![operators::pending("0:00", "install-1", "7", "Manual")];
        (hub.setup.seed, hub.setup.faults) = (self.seed, self.faults.clone());
        for (name, site) in FLEET.iter().zip(&self.sites) {
            hub = hub.site(name, |behaviour| {
                behaviour.takes = TimeDelta::seconds(site.takes / 2)..=TimeDelta::seconds(site.takes);
                behaviour.offline = site.offline.clone();
                (behaviour.pre_caching.fails, behaviour.backup.fails) = (site.fails_pre_caching, site.fails_backup);
            });
        }
        self.gate.iter().fold(hub, |hub, until| Plugin::holding(FLEET[0], *until).add_to(hub, 0, call_log))
    }
}
