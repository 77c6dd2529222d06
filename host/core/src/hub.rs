//! The view of the hub that decisions are made on. The engine keeps it current.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use tranche_api::{
    Key, Kind, Name, Time,
    cgu::Cgu,
    condition::Truth,
    ibgu::Ibgu,
    owned::Owned,
    plugin::GroupKind,
    policy::{Child, Root},
    precaching::Settings,
    work::Template,
};

use crate::{
    fleet::Fleet,
    graph::{Answer, Lookup},
    hook::Read,
    placements::Placements,
    plugin::Installed,
    spokes::Views,
};

/// Names an object among all kinds.
pub type Address = (Kind, Key);

/// What is known of the hub.
#[derive(Debug, Default)]
pub struct Hub {
    /// The rollouts.
    pub cgus: HashMap<Key, Arc<Cgu>>,
    /// The image-based upgrades.
    pub ibgus: HashMap<Key, Arc<Ibgu>>,
    /// The plugins, the default ones included.
    pub plugins: BTreeMap<Name, Installed>,
    /// The managed clusters.
    pub fleet: Fleet,
    /// When each cluster's labels, or the policies bound to it, last changed.
    pub changed_at: HashMap<Name, Time>,
    /// The root policies.
    pub roots: HashMap<Key, Root>,
    /// The child policies of each cluster.
    pub children: HashMap<Name, Vec<Child>>,
    /// The objects with which users bind policies to clusters.
    pub placements: Placements,
    /// The root policies of which some child has had `status.details`.
    pub reported: HashSet<Key>,
    /// The child policies that were not compliant when a taint took them away, and have not come back; each as its
    /// cluster and its root.
    pub tainted_while_failing: BTreeSet<(Name, Key)>,
    /// When the text of some child of each root policy was last seen to change.
    pub propagated_at: HashMap<Key, Time>,
    /// The ManifestWorkReplicaSets.
    pub templates: HashMap<Key, Arc<Template>>,
    /// The PreCachingConfigs, and the ConfigMaps of overrides.
    pub precaching: HashMap<Address, Settings>,
    /// What update graphs have answered.
    pub releases: HashMap<Lookup, Answer>,
    /// The images that jobs on spokes run.
    pub job_images: JobImages,
    /// The objects that rollouts have made.
    pub owned: HashMap<Address, Owned>,
    /// The same, by the values of their owner labels.
    pub by_owner: HashMap<Key, BTreeSet<Address>>,
    /// The clusters in a write to a Placement that may or may not have landed. They count as enforced.
    pub offered: HashMap<Address, Vec<Name>>,
    /// What each owner's views show.
    pub views: HashMap<Key, Views>,
    /// How many places each rollout holds under each claim.
    pub claims: HashMap<Name, HashMap<Key, u32>>,
    /// The kinds and namespaces that plugins may read and the hub does not let the host watch, each with the cause.
    pub unwatchable: BTreeMap<(GroupKind, Name), String>,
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
}

/// A part of the hub that a decision rests on. A change to it wakes those that name it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// A cluster: whether it exists, its labels, its child policies and its compliance.
    Site(Name),
    /// The root policies of this name, in any namespace; their compliance lists aside.
    Policy(Name),
    /// Another rollout.
    Cgu(Key),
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
    /// The places under a claim.
    Claim(Name),
    /// Something that a plugin looked at.
    Read(Read),
    /// Which kinds the hub serves.
    Served,
}
