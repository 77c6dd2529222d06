//! A random hub. Sites, policies and rollouts are known by number, and times are seconds since zero.

use std::ops::Range;

use chrono::TimeDelta;
use proptest::{
    bool::weighted,
    collection::vec,
    option,
    prelude::*,
    sample::{select, subsequence},
};
use tranche_sim::world::{Fault, Faults};

use super::{
    builtins::{Builtins, any_builtins},
    plugin::{Journal, Plugin, any_plugin},
    strategy::{Options, ZONE, any_options, zone},
};
use crate::support::*;

pub const SITES: [&str; 6] = ["s0", "s1", "s2", "s3", "s4", "s5"];
/// Each is also the name of a template.
pub const POLICIES: [&str; 4] = ["p0", "p1", "p2", "p3"];
/// The longest that a fault holds anything up.
pub const FAULT_DELAY: TimeDelta = TimeDelta::seconds(4);
/// When faults stop striking.
pub const FAULTS_END: TimeDelta = TimeDelta::minutes(30);

#[derive(Clone, Debug)]
pub struct Case {
    seed: u64,
    sites: Vec<Site>,
    /// The soak of each policy.
    pub soaks: Vec<Option<i64>>,
    pub rollouts: Vec<Rollout>,
    pub plugins: Vec<Plugin>,
    pub builtins: Option<Builtins>,
    incidents: Vec<(i64, Incident)>,
    faults: Vec<Fault>,
}

#[derive(Clone, Debug)]
struct Site {
    takes: i64,
    compliant: Vec<&'static str>,
    never: Option<&'static str>,
    unbound: Option<&'static str>,
    offline: Option<(i64, i64)>,
    finishes_after_withdrawal: bool,
}

#[derive(Clone, Debug)]
pub struct Rollout {
    pub clusters: Vec<&'static str>,
    pub policies: Vec<&'static str>,
    /// Whether it rolls out the templates of those names instead.
    pub works: bool,
    pub options: Options,
    /// How many of its last clusters are canaries.
    canaries: usize,
    pub concurrency: usize,
    pub minutes: i64,
    pub abort: bool,
    pub keeps_objects: bool,
    /// Whether it selects by a label, which its `beforeEnable` removes.
    by_label: bool,
    /// How it waits for the rollout before it.
    pub blocking: Option<Blocking>,
    enabled_at: Option<i64>,
    /// When a user corrects its `batchTimeoutAction`.
    valid_at: Option<i64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Blocking {
    Whole,
    Partial,
    Filtered,
}

#[derive(Clone, Debug)]
enum Incident {
    Pause {
        rollout: usize,
        lasts: i64,
    },
    DeleteRollout(usize),
    EndRollout(usize),
    Cancel(usize),
    /// No engine runs for this long.
    Outage(i64),
    TouchStatus(usize),
    Drift(&'static str, &'static str, bool),
    /// A policy asks for more, so that no site complies with it.
    Tighten(&'static str),
    Rebind(&'static str, Vec<&'static str>),
    DeleteSite(&'static str),
}

pub fn rollout_name(number: usize) -> String {
    format!("r{number}")
}

prop_compose! {
    pub fn any_case()(
        seed in any::<u64>(),
        sites in vec(any_site(), SITES.len()),
        soaks in vec(option::weighted(0.2, 1..200_i64), POLICIES.len()),
        rollouts in vec(any_rollout(), 1..=3),
        plugins in vec(any_plugin(), 0..=2),
        builtins in option::weighted(0.06, any_builtins()),
        incidents in vec((1..900_i64, any_incident()), 0..6),
        faults in option::weighted(0.75, subsequence(Fault::ALL.to_vec(), 1..=6)),
    ) -> Case {
        Case { seed, sites, soaks, rollouts, plugins, builtins, incidents, faults: faults.unwrap_or_default() }
    }
}

prop_compose! {
    /// What chance alone seldom gives: a sliding window with no fault to excuse a delay, whose first site a gate holds.
    /// Meanwhile the others finish, and may relapse.
    pub fn any_calm_window()(mut case in any_case(), held in 200..900_i64, tightens in weighted(0.7)) -> Case {
        let first = case.rollouts.swap_remove(0);
        let options = Options::window();
        let rollout = Rollout { options, canaries: 0, minutes: 60, enabled_at: None, valid_at: None, ..first };
        case.sites.iter_mut().for_each(|site| (site.never, site.offline) = (None, None));
        Case {
            plugins: vec![Plugin::holding(rollout.clusters[0], held)],
            incidents: tightens.then(|| (held, Incident::Tighten(rollout.policies[0]))).into_iter().collect(),
            rollouts: vec![rollout],
            faults: vec![],
            ..case
        }
    }
}

prop_compose! {
    fn any_site()(
        takes in prop_oneof![0..90_i64, 0..300_i64],
        compliant in subsequence(POLICIES.to_vec(), 0..=2),
        never in option::weighted(0.2, select(&POLICIES[..])),
        unbound in option::weighted(0.15, select(&POLICIES[..])),
        offline in option::weighted(0.25, (0..400_i64, 1..1500_i64)),
        finishes_after_withdrawal in any::<bool>(),
    ) -> Site {
        Site { takes, compliant, never, unbound, offline, finishes_after_withdrawal }
    }
}

prop_compose! {
    fn any_rollout()(
        clusters in subsequence(SITES.to_vec(), 1..=SITES.len()).prop_shuffle(),
        policies in subsequence(POLICIES.to_vec(), 1..=3).prop_shuffle(),
        (works, options) in (weighted(0.3), any_options()),
        canaries in prop_oneof![Just(0), 0..=2_usize],
        (concurrency, minutes) in (1..=3_usize, 4..40_i64),
        (abort, keeps_objects, by_label) in (weighted(0.25), weighted(0.2), weighted(0.3)),
        blocking in option::of(select(&[Blocking::Whole, Blocking::Partial, Blocking::Filtered][..])),
        enabled_at in option::weighted(0.2, 1..300_i64),
        valid_at in option::weighted(0.1, 1..300_i64),
    ) -> Rollout {
        Rollout {
            clusters, policies, canaries, concurrency, minutes, abort, keeps_objects, by_label, blocking, enabled_at,
            valid_at, works, options,
        }
    }
}

fn any_incident() -> impl Strategy<Value = Incident> {
    let (site, policy, rollout) =
        (|| select(&SITES[..]), || select(&POLICIES[..]), || prop_oneof![Just(0), 0..3_usize]);
    prop_oneof![
        3 => (rollout(), 1..900_i64).prop_map(|(rollout, lasts)| Incident::Pause { rollout, lasts }),
        1 => rollout().prop_map(Incident::DeleteRollout),
        1 => rollout().prop_map(Incident::EndRollout),
        1 => rollout().prop_map(Incident::TouchStatus),
        2 => rollout().prop_map(Incident::Cancel),
        1 => (1..400_i64).prop_map(Incident::Outage),
        4 => (site(), policy(), any::<bool>()).prop_map(|(site, policy, is)| Incident::Drift(site, policy, is)),
        2 => (policy(), subsequence(SITES.to_vec(), 3..=6)).prop_map(|(policy, sites)| Incident::Rebind(policy, sites)),
        4 => policy().prop_map(Incident::Tighten),
        2 => site().prop_map(Incident::DeleteSite),
    ]
}

impl Case {
    pub fn hub(&self, journal: &Journal) -> Hub {
        let mut hub = hub(&SITES, &POLICIES);
        hub.setup.seed = self.seed;
        hub.setup.faults = self.faults();
        hub.setup.sites =
            SITES.iter().zip(&self.sites).map(|(name, site)| ((*name).into(), site.behaviour())).collect();
        for (policy, seconds) in POLICIES.into_iter().zip(&self.soaks) {
            let bound = SITES.into_iter().zip(&self.sites).filter(|(_, site)| site.unbound != Some(policy));
            hub = hub.bind(policy, only(&bound.map(|(name, _)| name).collect::<Vec<_>>()));
            hub = seconds.iter().fold(hub, |hub, seconds| hub.amend(policy, soak(&seconds.to_string())));
        }
        hub = SITES.into_iter().fold(hub, |hub, site| hub.label(site, json!({ ZONE: zone(site) })));
        hub = POLICIES.into_iter().fold(hub, |hub, name| hub.with(Kind::ManifestWorkReplicaSet, replica_set(name)));
        for (number, rollout) in self.rollouts.iter().enumerate() {
            hub = rollout.add_to(hub, number);
        }
        for (number, plugin) in self.plugins.iter().enumerate() {
            hub = plugin.add_to(hub, number, journal);
        }
        hub = self.builtins.iter().fold(hub, |hub, builtins| builtins.add_to(hub));
        for (at, incident) in &self.incidents {
            hub.setup
                .edits
                .extend(incident.edits().into_iter().map(|(delay, edit)| (TimeDelta::seconds(at + delay), edit)));
        }
        hub
    }

    /// Whether someone else writes a status, which the engine then believes over what it had yet to store.
    pub fn overwrites_a_status(&self) -> bool {
        self.incidents
            .iter()
            .any(|(_, incident)| matches!(incident, Incident::EndRollout(_) | Incident::TouchStatus(_)))
    }

    pub fn has_gates(&self) -> bool {
        !self.plugins.is_empty() || self.builtins.is_some()
    }

    /// Whether a site is offline all through this time.
    pub fn is_offline(&self, site: &str, during: Range<TimeDelta>) -> bool {
        let outages = self.sites[SITES.iter().position(|name| *name == site).unwrap()].behaviour().offline;
        outages.iter().any(|outage| outage.start < during.start && during.end < outage.end)
    }

    /// From when no start gate holds a site, but for want of a place.
    pub fn holds_until(&self, site: &str) -> TimeDelta {
        self.plugins.iter().filter_map(|plugin| plugin.holds_until(site)).max().unwrap_or_default()
    }

    /// When the last outage that has begun by now is over.
    pub fn outage_end(&self, now: TimeDelta) -> Option<TimeDelta> {
        let begun = self.incidents.iter().filter(|(at, _)| TimeDelta::seconds(*at) <= now);
        let ends = begun.filter_map(|(at, it)| if let Incident::Outage(lasts) = it { Some(at + lasts) } else { None });
        ends.max().map(TimeDelta::seconds)
    }

    fn faults(&self) -> Faults {
        let chance = |fault| match fault {
            Fault::SlowRequest | Fault::SlowHook | Fault::WatchLag => 0.3,
            Fault::CrashBeforeWrite | Fault::CrashAfterWrite => 0.03,
            _ => 0.08,
        };
        let chances = self.faults.iter().map(|fault| (*fault, chance(*fault))).collect();
        Faults { chances, delay: FAULT_DELAY, until: FAULTS_END, at_write: None }
    }
}

fn replica_set(name: &str) -> Value {
    let manifest = json!({ "apiVersion": "v1", "kind": "Namespace", "metadata": { "name": name } });
    json!({
        "metadata": { "namespace": "default", "name": name },
        "spec": { "manifestWorkTemplate": { "workload": { "manifests": [manifest] } } },
    })
}

impl Site {
    fn behaviour(&self) -> Behaviour {
        let named = |names: &[&str]| Policies::Named(names.iter().map(|name| (*name).into()).collect());
        let outage = |(from, lasts): (i64, i64)| TimeDelta::seconds(from)..TimeDelta::seconds(from + lasts);
        Behaviour {
            takes: TimeDelta::seconds(self.takes / 2)..=TimeDelta::seconds(self.takes),
            compliant: named(&self.compliant),
            never: named(self.never.as_slice()),
            offline: self.offline.map(outage).into_iter().collect(),
            finishes_after_withdrawal: self.finishes_after_withdrawal,
            ..Behaviour::default()
        }
    }
}

impl Rollout {
    pub fn canaries(&self) -> &[&'static str] {
        &self.clusters[self.clusters.len().saturating_sub(self.canaries)..]
    }

    fn add_to(&self, mut hub: Hub, number: usize) -> Hub {
        let name = rollout_name(number);
        let (due, action) = (format!("due-{name}"), if self.abort { "Abort" } else { "Continue" });
        let blocker = self.blocking.and(number.checked_sub(1)).map(|blocker| json!({ "name": rollout_name(blocker) }));
        let spec = json!({
            "enable": self.enabled_at.is_none(),
            "clusters": (!self.by_label).then_some(&self.clusters),
            "clusterSelector": self.by_label.then_some([&due]),
            "managedPolicies": (!self.works).then_some(&self.policies),
            "manifestWorkTemplates": self.works.then_some(&self.policies),
            "remediationStrategy": { "maxConcurrency": self.concurrency, "timeout": self.minutes, "canaries": self.canaries() },
            "batchTimeoutAction": if self.valid_at.is_some() { "Unknown" } else { action },
            "blockingCRs": blocker.as_slice(),
            "actions": {
                "beforeEnable": { "addClusterLabels": { format!("before-{name}"): "" }, "removeClusterLabels": [due] },
                "afterCompletion": { "addClusterLabels": { format!("after-{name}"): "" }, "deleteObjects": !self.keeps_objects },
            },
        });
        let annotations = json!({
            "cluster-group-upgrades-operator/name-suffix": null,
            "ran.openshift.io/blocking-cgu-completion-mode": self.blocking.filter(|mode| *mode != Blocking::Whole).map(|_| "partial"),
            "ran.openshift.io/blocking-cgu-cluster-filtering": (self.blocking == Some(Blocking::Filtered)).then_some("true"),
        });
        let corrections =
            [(self.enabled_at, json!({ "enable": true })), (self.valid_at, json!({ "batchTimeoutAction": action }))];
        for (at, spec) in corrections {
            hub.setup.edits.extend(at.map(|at| (TimeDelta::seconds(at), edit_spec(&name, spec))));
        }
        hub.setup.edits.extend(self.options.retries(&name));
        let hub = self.clusters.iter().fold(hub, |hub, cluster| hub.label(cluster, json!({ &due: "" })));
        hub.named_cgu(&name, [spec, self.options.spec()])
            .amend(&name, json!({ "metadata": { "annotations": annotations } }))
    }
}

impl Incident {
    /// Its edits, each with its delay.
    fn edits(&self) -> Vec<(i64, Edit)> {
        let key = |rollout: &usize| cgu_key(&rollout_name(*rollout));
        let edit = match self {
            Incident::Pause { rollout, lasts } => {
                let enable = |enable: bool| edit_spec(&rollout_name(*rollout), json!({ "enable": enable }));
                return vec![(0, enable(false)), (*lasts, enable(true))];
            }
            Incident::DeleteRollout(rollout) => Edit::Delete(CGU, key(rollout)),
            Incident::EndRollout(rollout) => declare_ended(&rollout_name(*rollout), "False", "Failed"),
            Incident::Cancel(rollout) => edit_spec(&rollout_name(*rollout), json!({ "cancel": true })),
            Incident::Outage(lasts) => Edit::Restart(TimeDelta::seconds(*lasts)),
            Incident::TouchStatus(rollout) => {
                Edit::PatchStatus(CGU, key(rollout), json!({ "status": { "backup": { "clusters": ["old"] } } }))
            }
            Incident::Drift(site, policy, compliant) => drift(site, policy, *compliant),
            Incident::Tighten(policy) => return SITES.map(|site| (0, drift(site, policy, false))).into(),
            Incident::Rebind(policy, sites) => Edit::Bind(policy_key(policy), only(sites)),
            Incident::DeleteSite(site) => Edit::Delete(Kind::ManagedCluster, Key::global(*site)),
        };
        vec![(0, edit)]
    }
}
