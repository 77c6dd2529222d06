//! The cached view of the hub that decisions are made on, and the queries on it. The engine keeps it current.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;
use tranche_api::{
    FastHash, Key, Kind, Name, Time,
    campaign::{HubWork, StoredCampaign},
    cgu::Cgu,
    cluster::Cluster,
    condition::Truth,
    ibgu::Ibgu,
    owned::Owned,
    placement::{Selector, Spec},
    plugin::GroupKind,
    policy::{Child, Root},
    precaching::Settings,
    work::Template,
};

pub use tranche_api::Address;

use crate::{
    activity::Activities,
    fleet::Fleet,
    graph::{Lookup, ReleaseImage},
    hook::Read,
    placements::Placements,
    plugin::{Controls, Installed},
    spokes::{Spokes, Views},
    steering::Requests,
};

/// What is known of the hub.
#[derive(Debug, Default)]
pub struct Hub {
    /// The rollouts.
    pub cgus: HashMap<Key, Arc<Cgu>, FastHash>,
    /// What operators have asked for.
    pub requests: Requests,
    /// The image-based upgrades.
    pub ibgus: HashMap<Key, Arc<Ibgu>>,
    /// The campaigns.
    pub campaigns: BTreeMap<Key, Arc<StoredCampaign>>,
    /// The ManifestWorks that carry them to other hubs.
    pub hub_works: BTreeMap<Key, HubWork>,
    /// The plugins, the default ones included.
    pub plugins: BTreeMap<Name, Installed>,
    /// Which of them are required, and which components are revoked.
    pub controls: Controls,
    /// The managed clusters.
    pub fleet: Fleet,
    /// When each cluster's labels, or the policies bound to it, last changed.
    pub changed_at: HashMap<Name, Time, FastHash>,
    /// The root policies.
    pub roots: HashMap<Key, Root, FastHash>,
    /// The child policies of each cluster.
    pub children: HashMap<Name, Vec<Child>, FastHash>,
    /// The objects with which users bind policies to clusters.
    pub placements: Placements,
    /// The root policies of which some child has had `status.details`.
    pub reported: HashSet<Key, FastHash>,
    /// The child policies that were not compliant when a taint took them away, and have not come back; each as its
    /// cluster and its root.
    pub tainted_while_failing: BTreeSet<(Name, Key)>,
    /// When the text of some child of each root policy was last seen to change.
    pub propagated_at: HashMap<Key, Time, FastHash>,
    /// The ManifestWorkReplicaSets.
    pub templates: HashMap<Key, Arc<Template>>,
    /// The PreCachingConfigs, and the ConfigMaps of overrides.
    pub precaching: HashMap<Address, Settings>,
    /// What update graphs have answered.
    pub releases: HashMap<Lookup, ReleaseImage>,
    /// The images that jobs on spokes run.
    pub job_images: JobImages,
    /// The objects that rollouts have made.
    pub owned: HashMap<Address, Owned, FastHash>,
    /// The same, by the values of their owner labels.
    pub by_owner: HashMap<Key, BTreeSet<Address>, FastHash>,
    /// The clusters in a write to a Placement that may or may not have landed. They count as enforced.
    pub offered: HashMap<Address, Vec<Name>, FastHash>,
    /// What each owner's views show.
    pub views: HashMap<Key, Views, FastHash>,
    /// What the rollouts are doing to each cluster.
    pub activities: Activities,
    /// How many places each rollout holds under each claim.
    pub claims: HashMap<Name, HashMap<Key, u32>>,
    /// The kinds and namespaces that plugins may read and the hub does not let the host watch, each with the cause.
    pub unwatchable: BTreeMap<(GroupKind, Name), String>,
    /// Since when each watch that is failing has been.
    pub interrupted_at: BTreeMap<Kind, Time>,
    /// When each watch last came back after more than a moment.
    pub resumed_at: BTreeMap<Kind, Time>,
    /// The optional kinds that the hub serves.
    pub served: BTreeSet<Kind>,
}

/// The images that jobs on spokes run. One that is empty is not set.
#[derive(Clone, Debug, Default)]
pub struct JobImages {
    /// `PRECACHE_IMG`.
    pub precache: String,
    /// `RECOVERY_IMG`.
    pub recovery: String,
}

impl Hub {
    /// Whether the hub serves an optional kind.
    pub fn serves(&self, kind: Kind) -> bool {
        self.served.contains(&kind)
    }

    /// Whether a ManagedCluster exists and is Available.
    pub fn is_available(&self, cluster: &Name) -> bool {
        self.fleet.get(cluster).is_some_and(|cluster| cluster.available == Truth::True)
    }

    /// A cluster's copy of a policy.
    pub fn child(&self, cluster: &Name, policy: &Key) -> Option<&Child> {
        self.children.get(cluster)?.iter().find(|child| child.root == *policy)
    }

    /// Whether clusters report on a policy through its children. If none does, the root's status is all there is.
    pub fn has_reports(&self, policy: &Key) -> bool {
        self.reported.contains(policy)
    }

    /// What the views with these owner labels show now, for a rollout with these planned clusters.
    pub fn spokes(&self, owner: &Key, planned: impl IntoIterator<Item = Name>) -> Spokes {
        let views = self.views.get(owner).cloned().unwrap_or_default();
        Spokes::new(self.serves(Kind::ManagedClusterView).then_some(views), planned)
    }

    /// Whether a policy would be bound to a cluster but for a `NoSelect` taint, or but for a PlacementRule's demand
    /// that clusters be available. Such a cluster has no child policy, and still owes the policy.
    ///
    /// In doubt the answer is yes: for a tainted cluster, that is when no placement of the policy is known. A change
    /// of the answer is announced as the cluster's `Topic::Site` or the policy's `Topic::Policy`.
    pub fn is_kept_out_by_taint(&self, policy: &Key, cluster: &Name) -> bool {
        let Some(cluster) = self.fleet.get(cluster) else { return false };
        let is_tainted = cluster.removing_taints().next().is_some();
        let placements = self.placements.bound_to(&(Kind::Policy, policy.clone()));
        let keeps_out = |spec: &&Spec| match spec {
            Spec::Placement(placement) => {
                !cluster.removing_taints().all(|taint| placement.tolerates(taint))
                    && placement.matches(cluster)
                    && self.is_in_bound_set(&policy.namespace, &placement.cluster_sets, cluster)
            }
            Spec::Rule(rule) => rule.excludes_as_unavailable(cluster) && rule.matches(cluster),
            _ => is_tainted,
        };
        if placements.is_empty() { is_tainted } else { placements.iter().any(keeps_out) }
    }

    /// Whether a placement of a policy is meant for a cluster, whatever its taints and conditions. One that cannot be
    /// read is taken to be, and a namespace that has yet to be bound to a cluster set is taken to see every cluster.
    pub(crate) fn is_selected_by(&self, policy: &Key, cluster: &Cluster) -> bool {
        let has_no_set = || self.bound_sets(&policy.namespace).is_some_and(|mut sets| sets.next().is_none());
        self.placements.bound_to(&(Kind::Policy, policy.clone())).into_iter().any(|spec| match spec {
            Spec::Placement(placement) => {
                placement.matches(cluster)
                    && (self.is_in_bound_set(&policy.namespace, &placement.cluster_sets, cluster) || has_no_set())
            }
            Spec::Rule(rule) => rule.matches(cluster),
            _ => true,
        })
    }

    /// The policies in a PolicySet; none if there is no such set.
    pub fn members_of_set(&self, set: &Key) -> Vec<Key> {
        self.placements.targets(&(Kind::PolicySet, set.clone())).into_iter().map(|(_, policy)| policy).collect()
    }

    /// The policies whose clusters depend on the object at this address, as it now is.
    pub fn policies_placed_by(&self, address: &Address) -> Vec<Key> {
        let through = |others: Vec<Address>| others.iter().flat_map(|it| self.policies_placed_by(it)).collect();
        match address.0 {
            Kind::Policy => vec![address.1.clone()],
            Kind::PlacementBinding | Kind::PolicySet => {
                let targets = self.placements.targets(address).into_iter();
                through(targets.filter(|(kind, _)| matches!(kind, Kind::Policy | Kind::PolicySet)).collect())
            }
            Kind::ManagedClusterSetBinding => {
                self.roots.keys().filter(|policy| policy.namespace == address.1.namespace).cloned().sorted().collect()
            }
            _ => through(self.placements.referrers(address).cloned().collect()),
        }
    }

    /// The ManagedClusterSets that are bound to a namespace; `None` if the hub does not serve them.
    pub(crate) fn bound_sets(&self, namespace: &Name) -> Option<impl Iterator<Item = (&Name, &Selector)>> {
        let sets = self.placements.bound_sets(namespace);
        (self.serves(Kind::ManagedClusterSet) && self.serves(Kind::ManagedClusterSetBinding)).then_some(sets)
    }

    /// Whether a Placement in this namespace that is limited to the sets in `only`, if there are any, can see the cluster.
    /// Where the hub does not serve cluster sets, it is taken to.
    pub(crate) fn is_in_bound_set(&self, namespace: &Name, only: &[Name], cluster: &Cluster) -> bool {
        self.bound_sets(namespace).is_none_or(|mut sets| {
            sets.any(|(name, selector)| (only.is_empty() || only.contains(name)) && selector.matches(&cluster.labels))
        })
    }
}

/// A part of the hub that a decision rests on. A change to it wakes those that name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A cluster: whether it exists, its labels, its child policies and its compliance.
    Site(Name),
    /// Some cluster's label with this key, once the cluster is there.
    Label(Name),
    /// Some cluster's version, if that has fallen or gone.
    Downgrade,
    /// The root policies of this name, in any namespace; their compliance lists aside.
    Policy(Name),
    /// Another rollout.
    Cgu(Key),
    /// The ManifestWorks that carry this campaign to other hubs.
    HubWorks(Key),
    /// The requests about a rollout; with the empty key, those about the hub.
    Requests(Key),
    /// One object that rollouts read, such as a template.
    Object(Kind, Key),
    /// The image of a release. Resting on it has the update graph asked.
    Release(Box<Lookup>),
    /// The objects with these owner labels.
    Owner(Key),
    /// A plugin.
    Plugin(Name),
    /// Any plugin, since one may come to be required.
    Plugins,
    /// Which components are revoked.
    Revocations,
    /// What the rollouts are doing to a cluster.
    Activity(Name),
    /// The places under a claim.
    Claim(Name),
    /// Something that a plugin looked at.
    Read(Read),
    /// Whether a kind's watch is open again.
    Watch(Kind),
    /// Which kinds the hub serves.
    Served,
}
