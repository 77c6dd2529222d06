//! A random hub. Sites, policies and rollouts are known by number, and times are seconds since zero.

mod steered;

use std::ops::Range;

use chrono::TimeDelta;
use itertools::izip;
use proptest::{
    bool::weighted,
    collection::vec,
    option,
    prelude::*,
    sample::{select, subsequence},
};
use tranche_sim::world::Faults;

pub use self::steered::any_steered_case;
use super::{
    builtins::{Builtins, any_builtins},
    commands::{Steering, any_steering},
    disruption::{Disruption, any_disruption, any_faults, any_outages},
    plugin::{CallLog, Plugin, any_plugin},
    policy_templates::{TemplateShape, any_shape},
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
    shapes: Vec<TemplateShape>,
    pub rollouts: Vec<Rollout>,
    pub plugins: Vec<Plugin>,
    pub builtins: Option<Builtins>,
    disruptions: Vec<(i64, Disruption)>,
    steering: Vec<(i64, Steering)>,
    faults: Faults,
    /// Whether nothing lasting stands in any site's way.
    pub is_transient: bool,
}

#[derive(Clone, Debug)]
struct Site {
    takes: i64,
    compliant: Vec<&'static str>,
    never: Option<&'static str>,
    unbound: Option<&'static str>,
    offline: Vec<Range<TimeDelta>>,
    /// Whether the hub takes five minutes to notice that it is offline.
    is_cut_off: bool,
    lag: i64,
    /// How far its clock is ahead.
    clock: i64,
    /// When it comes to meet the first of these policies, it loses the second.
    undoes: Option<(&'static str, &'static str)>,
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
    /// Whether its `afterCompletion` labels a cluster. If not, a cluster may close with no plugin called.
    pub labels_at_close: bool,
    /// Whether it selects by a label, which its `beforeEnable` removes.
    pub by_label: bool,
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

pub fn rollout_name(number: usize) -> String {
    format!("r{number}")
}

prop_compose! {
    pub fn any_case()(
        seed in any::<u64>(),
        sites in vec(any_site(), SITES.len()),
        (soaks, shapes) in (vec(option::weighted(0.2, 1..200_i64), POLICIES.len()), vec(any_shape(), POLICIES.len())),
        rollouts in vec(any_rollout(), 1..=3),
        plugins in vec(any_plugin(), 0..=2),
        builtins in option::weighted(0.06, any_builtins()),
        mut disruptions in vec((1..900_i64, any_disruption()), 0..6),
        relapses in weighted(0.4),
        edited_ahead in option::weighted(0.3, prop_oneof![0..3_i64, 0..600_i64]),
        faults in option::weighted(0.75, any_faults()),
        steering in option::weighted(0.6, vec((prop_oneof![0..200_i64, 0..900_i64], any_steering()), 1..5)),
    ) -> Case {
        // What chance alone seldom gives: the sites relapse just before a retry.
        let retry = rollouts[0].options.retries.last().filter(|_| relapses);
        disruptions.extend(retry.map(|at| ((at - 20).max(1), Disruption::Tighten(rollouts[0].policies[0]))));
        // And a policy is edited with its rollout, or shortly before it.
        let policy = rollouts[0].policies[0];
        let start = rollouts[0].enabled_at.unwrap_or(0);
        disruptions.extend(edited_ahead.map(|ahead| (start - ahead, Disruption::Revise { policy, wholly: true })));
        let (steering, faults) = (steering.unwrap_or_default(), faults.unwrap_or_default());
        Case { seed, sites, soaks, shapes, rollouts, plugins, builtins, disruptions, steering, faults, is_transient: false }
    }
}

prop_compose! {
    /// What chance alone seldom gives: a sliding window with no fault to excuse a delay, whose first site a gate holds.
    /// Meanwhile the others finish, and may relapse.
    pub fn any_fault_free_window()(mut case in any_case(), held in 200..900_i64, tightens in weighted(0.7)) -> Case {
        let first = case.rollouts.swap_remove(0);
        let options = Options::window();
        let rollout = Rollout { options, canaries: 0, minutes: 60, enabled_at: None, valid_at: None, ..first };
        case.sites.iter_mut().for_each(|site| (site.never, site.offline) = (None, vec![]));
        Case {
            plugins: vec![Plugin::holding(rollout.clusters[0], held)],
            disruptions: tightens.then(|| (held, Disruption::Tighten(rollout.policies[0]))).into_iter().collect(),
            rollouts: vec![rollout],
            steering: vec![],
            faults: Faults::default(),
            ..case
        }
    }
}

prop_compose! {
    /// A case with faults in which every disruption is transient. Its first deadline lies beyond the end of the run, so it comes
    /// to rest only if every site finishes by itself.
    pub fn any_transient_case()(mut case in any_case(), faults in any_faults()) -> Case {
        case.sites.iter_mut().for_each(|site| (site.never, site.undoes, site.takes) = (None, None, site.takes.min(90)));
        case.plugins.iter_mut().for_each(Plugin::stop_refusing);
        case.disruptions.retain(|(at, disruption)| *at < 0 || disruption.is_transient());
        case.steering.retain(|(_, steering)| steering.is_transient());
        for rollout in &mut case.rollouts {
            // A policy that is bound to none of its sites would keep it invalid.
            let first = SITES.iter().position(|site| *site == rollout.clusters[0]).unwrap();
            case.sites[first].unbound = None;
            // A site that none of its policies binds would keep it from succeeding.
            case.sites.iter_mut().for_each(|site| _ = site.unbound.take_if(|policy| rollout.policies == [*policy]));
            rollout.minutes = LIMIT.num_minutes() * (SITES.len() as i64 + 1);
            rollout.options = rollout.options.clone().without_deadlines();
            // A filter may leave a rollout with nobody.
            rollout.blocking = rollout.blocking.filter(|blocking| *blocking != Blocking::Filtered);
        }
        Case { faults, builtins: None, is_transient: true, ..case }
    }
}

prop_compose! {
    /// What chance alone seldom gives: one rollout with time to finish, on sites that read Compliant at the start and
    /// whose earlier policies undo later ones, while its policies are edited and its sites are cut off.
    pub fn any_edited_case()(
        mut case in any_case(),
        // For each site: whether it holds the first policy, whether it undoes the last, and when it is cut off.
        sites in vec((weighted(0.7), weighted(0.4), option::weighted(0.3, (-200..200_i64, 5..600_i64))), SITES.len()),
        edits in vec((prop_oneof![-60..5_i64, 0..300_i64], 0..3_usize, any::<bool>()), 0..=3),
    ) -> Case {
        let first = case.rollouts.swap_remove(0);
        let options = Options::plain(first.options.sliding);
        let rollout = Rollout { options, works: false, minutes: 120, enabled_at: None, valid_at: None, ..first };
        let (policies, seconds) = (&rollout.policies, TimeDelta::seconds);
        let ends = (policies[0], policies[policies.len() - 1]);
        for (site, (holds_first, undoes, outage)) in case.sites.iter_mut().zip(sites) {
            site.compliant = policies[usize::from(!holds_first)..].to_vec();
            site.undoes = Some(ends).filter(|(first, last)| undoes && first != last);
            site.offline = outage.map(|(from, lasts)| seconds(from)..seconds(from + lasts)).into_iter().collect();
            (site.never, site.unbound, site.is_cut_off, site.takes) = (None, None, true, site.takes.min(90));
        }
        let revise = |(at, pick, wholly)| (at, Disruption::Revise { policy: policies[pick % policies.len()], wholly });
        case.disruptions.retain(|(_, it)| matches!(it, Disruption::HubValue(..) | Disruption::Annotate(_) | Disruption::Outage(_)));
        case.disruptions.extend(edits.into_iter().map(revise));
        Case { rollouts: vec![rollout], plugins: vec![], builtins: None, steering: vec![], ..case }
    }
}

prop_compose! {
    fn any_site()(
        takes in prop_oneof![0..90_i64, 0..300_i64],
        compliant in subsequence(POLICIES.to_vec(), 0..=2),
        never in option::weighted(0.2, select(&POLICIES[..])),
        unbound in option::weighted(0.15, select(&POLICIES[..])),
        offline in any_outages(),
        (is_cut_off, lag) in (any::<bool>(), prop_oneof![Just(1), 0..=5_i64]),
        clock in prop_oneof![8 => Just(0), 1 => -600..0_i64],
        undoes in option::weighted(0.2, subsequence(POLICIES.to_vec(), 2).prop_shuffle()),
        finishes_after_withdrawal in any::<bool>(),
    ) -> Site {
        let undoes = undoes.map(|pair| (pair[0], pair[1]));
        Site { takes, compliant, never, unbound, offline, is_cut_off, lag, clock, undoes, finishes_after_withdrawal }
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
        labels_at_close in weighted(0.7),
    ) -> Rollout {
        Rollout {
            clusters, policies, canaries, concurrency, minutes, abort, keeps_objects, by_label, blocking, enabled_at,
            valid_at, works, options, labels_at_close,
        }
    }
}

impl Case {
    pub fn hub(&self, call_log: &CallLog) -> Hub {
        let mut hub = hub(&SITES, &POLICIES);
        hub.setup.seed = self.seed;
        hub.setup.faults = self.faults.clone();
        hub.setup.sites =
            SITES.iter().zip(&self.sites).map(|(name, site)| ((*name).into(), site.behaviour())).collect();
        for (policy, seconds) in POLICIES.into_iter().zip(&self.soaks) {
            let bound = SITES.into_iter().zip(&self.sites).filter(|(_, site)| site.unbound != Some(policy));
            hub = hub.bind(policy, only(&bound.map(|(name, _)| name).collect::<Vec<_>>()));
            hub = seconds.iter().fold(hub, |hub, seconds| hub.amend(policy, soak(&seconds.to_string())));
        }
        hub = POLICIES.into_iter().zip(&self.shapes).fold(hub, |hub, (name, shape)| hub.amend(name, shape.patch(name)));
        hub = SITES.into_iter().fold(hub, |hub, site| hub.label(site, json!({ ZONE: zone(site) })));
        hub = POLICIES.into_iter().fold(hub, |hub, name| hub.with(Kind::ManifestWorkReplicaSet, replica_set(name)));
        for (number, rollout) in self.rollouts.iter().enumerate() {
            hub = rollout.add_to(hub, number);
        }
        for (number, plugin) in self.plugins.iter().enumerate() {
            hub = plugin.add_to(hub, number, call_log);
        }
        hub = self.builtins.iter().fold(hub, |hub, builtins| builtins.add_to(hub));
        if self.seed % 3 == 1 {
            hub = hub.without_set_binding();
        }
        hub.setup.objects.extend(hub.setup.placements());
        for (at, disruption) in &self.disruptions {
            hub.setup
                .edits
                .extend(disruption.edits().into_iter().map(|(delay, edit)| (TimeDelta::seconds(at + delay), edit)));
        }
        for (at, steering) in &self.steering {
            let edits = steering.edits(*at, |at| self.in_git(&hub, at));
            hub.setup.edits.extend(edits.into_iter().map(|(at, edit)| (TimeDelta::seconds(at), edit)));
        }
        hub
    }

    /// The rollouts as Git holds them at this time. One that a user deletes is taken out of Git too.
    fn in_git(&self, hub: &Hub, at: i64) -> Vec<(Kind, Value)> {
        let is_deleted = |number: usize| {
            let mut earlier = self.disruptions.iter().filter(|(time, _)| *time <= at);
            earlier.any(|(_, it)| matches!(it, Disruption::DeleteRollout(deleted) if *deleted == number))
        };
        let manifests = hub.setup.objects.iter().filter(|(kind, _)| *kind == CGU).zip(&self.rollouts).enumerate();
        let manifests = manifests.filter(|(number, _)| !is_deleted(*number)).map(|(_, ((_, first), rollout))| {
            let commits = rollout.commits().filter(|(time, _)| *time <= at);
            (CGU, commits.fold(first.clone(), |manifest, (_, spec)| merged(manifest, json!({ "spec": spec }))))
        });
        manifests.collect()
    }

    /// Whether its approvals are annotations, as from Git.
    pub fn approves_by_annotation(&self) -> bool {
        self.seed.is_multiple_of(2)
    }

    /// Whether a site is ever offline.
    pub fn has_outages(&self, site: &str) -> bool {
        !self.site(site).offline.is_empty()
    }

    /// Whether someone else writes a status, which the engine then believes over what it had yet to store.
    pub fn overwrites_a_status(&self) -> bool {
        self.disruptions
            .iter()
            .any(|(_, disruption)| matches!(disruption, Disruption::EndRollout(_) | Disruption::TouchStatus(_)))
    }

    pub fn has_gates(&self) -> bool {
        !self.plugins.is_empty() || self.builtins.is_some()
    }

    /// Whether the hub knows a site to be offline all through this time.
    pub fn is_offline(&self, site: &str, during: Range<TimeDelta>) -> bool {
        let site = self.site(site);
        let unnoticed = TimeDelta::minutes(if site.is_cut_off { 5 } else { 0 });
        site.offline.iter().any(|outage| outage.start + unnoticed < during.start && during.end < outage.end)
    }

    /// Whether a site goes offline again and again.
    pub fn flaps(&self, site: &str) -> bool {
        self.site(site).offline.len() > 1
    }

    pub fn rebinds(&self) -> bool {
        self.disruptions.iter().any(|(_, disruption)| matches!(disruption, Disruption::Rebind(..)))
    }

    /// Whether the text of some policy changes within this time.
    pub fn edits_between(&self, time: Range<TimeDelta>) -> bool {
        let edits = self
            .disruptions
            .iter()
            .filter(|(_, it)| matches!(it, Disruption::Revise { .. } | Disruption::HubValue(..)));
        edits.map(|(at, _)| TimeDelta::seconds(*at)).any(|at| time.start <= at && at <= time.end)
    }

    /// The longest that a site works on a rollout, soaks included; `None` if it can never finish.
    pub fn work(&self, site: &str, rollout: &Rollout) -> Option<TimeDelta> {
        let site = self.site(site);
        let steps = izip!(POLICIES, &self.soaks, &self.shapes).filter(|(policy, ..)| rollout.policies.contains(policy));
        let seconds = steps.map(|(policy, soak, shape)| {
            (site.never != Some(policy)).then(|| site.takes + soak.unwrap_or(0) + shape.longest_proof())
        });
        // It goes back to a policy that another has undone.
        let rounds = if site.undoes.is_some() { 2 } else { 1 };
        seconds.sum::<Option<i64>>().map(|seconds| TimeDelta::seconds(rounds * seconds))
    }

    /// When all is over that has begun by now and could hold a site up, faults aside.
    pub fn disturbed_until(&self, site: &str, now: TimeDelta) -> TimeDelta {
        let outages = self.site(site).offline.iter().filter(|outage| outage.start <= now).map(|outage| outage.end);
        let edits =
            self.disruptions.iter().flat_map(|(at, it)| it.edits().into_iter().map(move |(delay, _)| at + delay));
        let edits = edits.map(TimeDelta::seconds).filter(|at| *at <= now);
        outages.chain(edits).chain(self.plugins.iter().map(Plugin::objections_end)).max().unwrap_or_default()
    }

    fn site(&self, site: &str) -> &Site {
        &self.sites[SITES.iter().position(|name| *name == site).unwrap()]
    }

    /// From when no start gate holds a site, but for want of a place.
    pub fn holds_until(&self, site: &str) -> TimeDelta {
        self.plugins.iter().filter_map(|plugin| plugin.holds_until(site)).max().unwrap_or_default()
    }

    /// When the last outage that has begun by now is over.
    pub fn outage_end(&self, now: TimeDelta) -> Option<TimeDelta> {
        let begun = self.disruptions.iter().filter(|(at, _)| TimeDelta::seconds(*at) <= now);
        let ends =
            begun.filter_map(|(at, it)| if let Disruption::Outage(lasts) = it { Some(at + lasts) } else { None });
        ends.max().map(TimeDelta::seconds)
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
        Behaviour {
            takes: TimeDelta::seconds(self.takes / 2)..=TimeDelta::seconds(self.takes),
            compliant: named(&self.compliant),
            never: named(self.never.as_slice()),
            offline: if self.is_cut_off { vec![] } else { self.offline.clone() },
            cut_off: if self.is_cut_off { self.offline.clone() } else { vec![] },
            lag: TimeDelta::seconds(self.lag),
            clock_offset: TimeDelta::seconds(self.clock),
            undoes: self.undoes.iter().map(|(by, undone)| ((*by).into(), (*undone).into())).collect(),
            finishes_after_withdrawal: self.finishes_after_withdrawal,
            ..Behaviour::default()
        }
    }
}

impl Rollout {
    pub fn canaries(&self) -> &[&'static str] {
        &self.clusters[self.clusters.len().saturating_sub(self.canaries)..]
    }

    fn action(&self) -> &'static str {
        if self.abort { "Abort" } else { "Continue" }
    }

    /// The patches of its spec that are made through Git, each with its time.
    fn commits(&self) -> impl Iterator<Item = (i64, Value)> {
        let enabled = self.enabled_at.map(|at| (at, json!({ "enable": true })));
        let corrected = self.valid_at.map(|at| (at, json!({ "batchTimeoutAction": self.action() })));
        enabled.into_iter().chain(corrected).chain(self.options.retries())
    }

    fn add_to(&self, mut hub: Hub, number: usize) -> Hub {
        let name = rollout_name(number);
        let (due, action) = (format!("due-{name}"), self.action());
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
                "afterCompletion": {
                    "addClusterLabels": self.labels_at_close.then(|| json!({ format!("after-{name}"): "" })),
                    "deleteObjects": !self.keeps_objects,
                },
            },
        });
        let annotations = json!({
            "cluster-group-upgrades-operator/name-suffix": null,
            "ran.openshift.io/blocking-cgu-completion-mode": self.blocking.filter(|mode| *mode != Blocking::Whole).map(|_| "partial"),
            "ran.openshift.io/blocking-cgu-cluster-filtering": (self.blocking == Some(Blocking::Filtered)).then_some("true"),
        });
        hub.setup.edits.extend(self.commits().map(|(at, spec)| (TimeDelta::seconds(at), edit_spec(&name, spec))));
        let hub = self.clusters.iter().fold(hub, |hub, cluster| hub.label(cluster, json!({ &due: "" })));
        hub.named_cgu(&name, [spec, self.options.spec()])
            .amend(&name, json!({ "metadata": { "annotations": annotations } }))
    }
}
