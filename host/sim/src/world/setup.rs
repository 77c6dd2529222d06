//! What a world is made from. Every moment is given as the time since zero.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::{Range, RangeInclusive},
    sync::Arc,
};

use chrono::TimeDelta;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Expression, Selector};
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Name, Time, labels, plugin::GroupKind, version::Version};
use tranche_core::{day0, hub::JobImages};

use super::{Command, Faults, SavedPolicies};
use crate::outside::{Fakes, ObjectChange};

/// A hub, its fleet, and what happens to them.
#[derive(Clone, Debug)]
pub struct Setup {
    /// What the clock reads at zero.
    pub zero: Time,
    /// Decides all that is left to chance.
    pub seed: u64,
    /// Whole manifests, with any status that they carry. CGUs, IBGUs, Campaigns, Plugins that may read the hub, and
    /// clusters that await day 0 are created at zero; all else has long been there. The propagator writes the root
    /// policies' children and status.
    ///
    /// A child that is given keeps its spec and status until its root or its site changes. An operator's
    /// request with an empty uid is created at zero too, for the rollout of that name which comes before it here.
    pub objects: Vec<(Kind, Value)>,
    /// A saved hub's child policies, which the hub begins with unless a site's behaviour contradicts their verdict.
    pub saved: SavedPolicies,
    /// The clusters that each root policy is bound to. One that is not here is bound to all.
    pub bindings: BTreeMap<Key, Binding>,
    /// The release that a site has once it meets a policy or a template whose own text names none.
    pub releases: BTreeMap<Key, Version>,
    /// How long after a ring or a plugin asks for an approval someone gives it; `None` if nobody does. Nobody releases
    /// the sites that `regression-guard` holds.
    pub approves_after: Option<TimeDelta>,
    /// How long the propagator takes to notice a new or relabelled cluster, or a new policy.
    pub binding_delay: TimeDelta,
    /// How long it takes to pass an edit of a root policy on to the children.
    pub edit_delay: TimeDelta,
    /// How long it takes to turn a child's action to `enforce`, and back.
    pub switch_delay: TimeDelta,
    /// How often the engine hears of policies, if not as often as the fleet's size has it. A long period makes a large run
    /// quicker, and each step of a site longer by half of it on average.
    pub report_period: Option<TimeDelta>,
    /// The root policies whose placement has no toleration, so that they leave a cluster while it is unreachable.
    pub intolerant: BTreeSet<Key>,
    /// How a site behaves unless it is in `sites`.
    pub site: Behaviour,
    /// How particular sites behave.
    pub sites: BTreeMap<Name, Behaviour>,
    /// What users and sites do, and when.
    pub edits: Vec<(TimeDelta, Edit)>,
    /// What goes wrong between the engine and the hub.
    pub faults: Faults,
    /// What plugins find beyond their calls.
    pub outside: Fakes,
    /// The images that the engine is given for pre-caching and backup.
    pub job_images: JobImages,
    /// How the engine treats new clusters.
    pub day0: Option<day0::Settings>,
}

impl Setup {
    /// Whether day 0 has a policy to enforce, now or after an edit. If so, the clusters that are not past day 0 are
    /// created at zero. If not, day 0 is not played, since it would only label every cluster.
    pub fn has_waves(&self) -> bool {
        let given = self.objects.iter().filter(|(kind, _)| *kind == Kind::Policy).map(|(_, policy)| policy);
        let edited = self.edits.iter().filter_map(|(_, edit)| match edit {
            Edit::Create(Kind::Policy, policy) | Edit::Patch(Kind::Policy, _, policy) => Some(policy),
            _ => None,
        });
        self.day0.is_some() && given.chain(edited).any(|it| it["metadata"]["annotations"].get(labels::WAVE).is_some())
    }

    /// The users' Placements and bindings that `bindings` stands for, if some site is ever unreachable. Without them,
    /// the engine cannot tell whether a policy leaves such a site out for its taint.
    pub fn placements(&self) -> Vec<(Kind, Value)> {
        let is_sound = |site: &Behaviour| {
            let stays_connected = site.breakdowns.iter().all(|it| it.damage != Damage::Connection);
            site.offline.is_empty() && site.cut_off.is_empty() && stays_connected
        };
        if is_sound(&self.site) && self.sites.values().all(is_sound) {
            return vec![];
        }
        let pairs = self.bindings.iter().enumerate().map(|(number, (policy, binding))| {
            let name = format!("made-up-{number}");
            let metadata = json!({ "namespace": policy.namespace, "name": name });
            let tolerations = json!((!self.intolerant.contains(policy)).then(|| [json!({ "operator": "Exists" })]));
            let mut spec = json!({ "predicates": binding.predicates() });
            json_patch::merge(&mut spec, &json!({ "tolerations": tolerations }));
            let binding = json!({
                "metadata": metadata,
                "placementRef": { "kind": "Placement", "name": name },
                "subjects": [{ "kind": "Policy", "name": policy.name }],
            });
            [(Kind::Placement, json!({ "metadata": metadata, "spec": spec })), (Kind::PlacementBinding, binding)]
        });
        pairs.flatten().collect()
    }
}

impl Binding {
    fn predicates(&self) -> Vec<Value> {
        let by_name = |names| Expression::In(labels::CLUSTER_NAME.into(), names).into();
        let selectors: Vec<Selector> = match self {
            Binding::Labels(selectors) if !selectors.is_empty() => selectors.clone(),
            Binding::Clusters(names) if !names.is_empty() => vec![by_name(names.iter().map(Name::to_string).collect())],
            // With no predicate, a Placement would select every cluster.
            _ => vec![by_name([String::new()].into())],
        };
        let predicate = |it| json!({ "requiredClusterSelector": { "labelSelector": LabelSelector::from(it) } });
        selectors.into_iter().map(predicate).collect()
    }
}

impl Default for Setup {
    fn default() -> Self {
        Setup {
            // 2026-01-01T00:00:00Z, so that a time of day reads as the time since zero.
            zero: Time::UNIX_EPOCH + TimeDelta::days(20_454),
            seed: 0,
            objects: vec![],
            saved: SavedPolicies::default(),
            bindings: BTreeMap::new(),
            releases: BTreeMap::new(),
            approves_after: None,
            binding_delay: TimeDelta::seconds(2),
            edit_delay: TimeDelta::seconds(1),
            switch_delay: TimeDelta::zero(),
            report_period: None,
            intolerant: BTreeSet::new(),
            site: Behaviour::default(),
            sites: BTreeMap::new(),
            edits: vec![],
            faults: Faults::default(),
            outside: Fakes::default(),
            day0: Some(day0::Settings { accelerator_image: Some("made-up.invalid/aztp".into()), ..Default::default() }),
            job_images: JobImages {
                precache: "registry.example/precache".into(),
                recovery: "registry.example/recovery".into(),
            },
        }
    }
}

/// The clusters that a root policy is bound to, in `inform` mode.
#[derive(Clone, Debug)]
pub enum Binding {
    /// These.
    Clusters(BTreeSet<Name>),
    /// Those whose labels match any of these.
    Labels(Vec<Selector>),
}

/// How a site answers to enforcement.
#[derive(Clone, Debug, PartialEq)]
pub struct Behaviour {
    /// How long a policy takes once it is enforced: whole seconds, drawn from this range for each site and policy.
    pub takes: RangeInclusive<TimeDelta>,
    /// The same for particular policies, by name.
    pub policy_takes: BTreeMap<Name, RangeInclusive<TimeDelta>>,
    /// It finishes each at the nearest multiple of this since zero, unless that is no later than its start. An engine has
    /// less to do if many sites finish at once.
    pub rounds_to: TimeDelta,
    /// How long it takes to answer a changed template, or a switch of the action. `takes` includes this.
    pub lag: TimeDelta,
    /// The policies that it complies with from the outset, in the text that it first gets.
    pub compliant: Policies,
    /// The policies that enforcement never makes it comply with.
    pub never: Policies,
    /// The policies and templates at which its first tries come to nothing. A try lasts until enforcement is withdrawn.
    pub fails_at_first: Policies,
    /// How many tries those are, in all.
    pub failed_tries: u32,
    /// How long it takes to report a new version in its ManagedCluster. With [`TimeDelta::MAX`] it never does.
    pub reports_version_after: TimeDelta,
    /// The templates whose stage its Lifecycle Agent gives up, once their time has passed.
    pub failed_stages: Policies,
    /// When it neither hears from the hub nor reports to it. For ever is up to [`TimeDelta::MAX`].
    pub offline: Vec<Range<TimeDelta>>,
    /// The same, but the hub calls it available for the first five minutes of each, as a real hub does.
    pub cut_off: Vec<Range<TimeDelta>>,
    /// Pairs of policies in one namespace, by name: when enforcement makes it meet the first, it loses the second.
    pub undoes: Vec<(Name, Name)>,
    /// What it says while it violates a policy, by the policy's name. `{cluster}` stands for its own name.
    pub violations: BTreeMap<Name, Name>,
    /// How it breaks once a rollout has enforced something on it and called it complete.
    pub breakdowns: Vec<Breakdown>,
    /// How far its clock is ahead of the hub's.
    pub clock_offset: TimeDelta,
    /// What every hub template renders to for it.
    pub hub_value: Name,
    /// Whether a change that is under way still finishes after enforcement is withdrawn.
    pub finishes_after_withdrawal: bool,
    /// How its pre-caching goes.
    pub pre_caching: JobBehaviour,
    /// How its backup goes.
    pub backup: JobBehaviour,
}

/// What happens to a site some time after it completes.
#[derive(Clone, Debug, PartialEq)]
pub struct Breakdown {
    /// How long after: whole seconds, drawn from this range for each site.
    pub after: RangeInclusive<TimeDelta>,
    /// What it loses.
    pub damage: Damage,
}

/// What a site loses for good.
#[derive(Clone, Debug, PartialEq)]
pub enum Damage {
    /// These policies, which enforcement does not bring back.
    Policies(Policies),
    /// Its connection, which the hub notices after five minutes.
    Connection,
}

/// How a Job goes on a site.
#[derive(Clone, Debug, PartialEq)]
pub struct JobBehaviour {
    /// How long it runs, unless its deadline comes first.
    pub takes: RangeInclusive<TimeDelta>,
    /// Whether it then fails.
    pub fails: bool,
}

impl Default for Behaviour {
    fn default() -> Self {
        let job = JobBehaviour { takes: TimeDelta::minutes(1)..=TimeDelta::minutes(1), fails: false };
        Behaviour {
            takes: TimeDelta::minutes(1)..=TimeDelta::minutes(1),
            policy_takes: BTreeMap::new(),
            rounds_to: TimeDelta::zero(),
            compliant: Policies::None,
            never: Policies::None,
            fails_at_first: Policies::None,
            failed_tries: 1,
            reports_version_after: TimeDelta::seconds(30),
            failed_stages: Policies::None,
            offline: vec![],
            cut_off: vec![],
            undoes: vec![],
            violations: BTreeMap::new(),
            breakdowns: vec![],
            lag: TimeDelta::seconds(1),
            clock_offset: TimeDelta::zero(),
            hub_value: "made-up".into(),
            finishes_after_withdrawal: false,
            pre_caching: job.clone(),
            backup: job,
        }
    }
}

/// Some policies, by name. A name such as `*-prep` stands for all that end so.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Policies {
    None,
    Named(BTreeSet<Name>),
    All,
}

impl Policies {
    /// Whether the policy of that name is among them.
    pub fn contains(&self, policy: &str) -> bool {
        match self {
            Policies::None => false,
            Policies::Named(names) => {
                let mut patterns = names.iter().take_while(|name| name.starts_with('*'));
                names.contains(policy) || patterns.any(|pattern| is_pattern_of(pattern, policy))
            }
            Policies::All => true,
        }
    }
}

/// Whether a name such as `*-prep` stands for this policy.
pub(super) fn is_pattern_of(pattern: &str, policy: &str) -> bool {
    pattern.strip_prefix('*').is_some_and(|end| policy.ends_with(end))
}

/// Something that a user or a site does.
#[derive(Clone, Debug)]
pub enum Edit {
    /// Creates an object, with any status that it carries.
    Create(Kind, Value),
    /// Applies a JSON merge patch to an object.
    Patch(Kind, Key, Value),
    /// Applies one to its status. The patch is of the whole object: `{"status": ...}`.
    PatchStatus(Kind, Key, Value),
    /// Deletes an object.
    Delete(Kind, Key),
    /// An operator runs a command, which is judged by what the hub holds at that moment.
    Steer(Command),
    /// Puts these manifests back, as `kubectl replace` does: each object gets its spec, labels and annotations and keeps
    /// no other, and one that has gone is made again.
    Reapply(Arc<[(Kind, Value)]>),
    /// Changes an object of a kind that only plugins read.
    Other(GroupKind, Key, ObjectChange),
    /// Binds a root policy to other clusters.
    Bind(Key, Binding),
    /// Changes what a root policy's template of this name asks for, or with no name what all do. No site meets that.
    Revise(Key, Option<Name>),
    /// Changes what hub templates render to for a site, which changes its children but no root.
    HubValue(Name, Name),
    /// A site starts or stops complying with a policy's present text, whatever is enforced. It says so at once, or
    /// after a template's `evaluationInterval`.
    Drift {
        /// The site.
        cluster: Name,
        /// The root policy.
        policy: Key,
        /// Whether it now complies.
        compliant: bool,
    },
    /// Someone takes a site that has a version to this one, with no rollout.
    Install(Name, Version),
    /// The engine is killed, and a new one starts after this long.
    Restart(TimeDelta),
    /// The controller's clock jumps by this much, forward or back. The hub's and the sites' go on.
    JumpClock(TimeDelta),
}
