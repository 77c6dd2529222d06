//! Which clusters the rollouts' Placements, PlacementRules and bindings enforce which policies on.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{
    Key, Kind, Name, items, labels,
    object::Body,
    owned::{Content, Owned},
    placement::Spec,
};

use super::{
    What,
    server::{Server, Stored, Write},
};

/// What one binding enforces.
#[derive(Default)]
struct Enforcing {
    cgu: Key,
    policy: Key,
    clusters: BTreeSet<Name>,
}

/// Follows the Placements and bindings.
#[derive(Default)]
pub struct Enforcement {
    by_binding: BTreeMap<Key, Enforcing>,
    bindings_by_placement: BTreeMap<Key, BTreeSet<Key>>,
}

impl Enforcement {
    /// Takes in a write, and returns what it withdrew and enforced.
    pub fn observe(&mut self, server: &Server, write: &Write) -> Vec<What> {
        let bindings = match write.kind {
            Kind::Placement | Kind::PlacementRule => {
                self.bindings_by_placement.get(&write.key).cloned().unwrap_or_default()
            }
            Kind::PlacementBinding => [write.key.clone()].into(),
            Kind::ManagedClusterSet | Kind::ManagedClusterSetBinding => self.by_binding.keys().cloned().collect(),
            _ => return vec![],
        };
        bindings.into_iter().flat_map(|binding| self.update(server, binding)).collect()
    }

    fn update(&mut self, server: &Server, binding: Key) -> Vec<What> {
        let old = self.by_binding.remove(&binding).unwrap_or_default();
        let new = self.read(server, &binding).unwrap_or_default();
        let withdrawn = only_in(&old, &new).map(|(cgu, cluster, policy)| What::Withdrawn { cgu, cluster, policy });
        let enforced = only_in(&new, &old).map(|(cgu, cluster, policy)| What::Enforced { cgu, cluster, policy });
        let changes = withdrawn.chain(enforced).collect();
        self.by_binding.insert(binding, new);
        changes
    }

    fn read(&mut self, server: &Server, key: &Key) -> Option<Enforcing> {
        let binding = owned(server.get(Kind::PlacementBinding, key)?)?;
        let Some(Content::Binding { kind, placement, policy }) = &binding.content else { return None };
        let placement = Key::new(key.namespace.clone(), placement.clone());
        self.bindings_by_placement.entry(placement.clone()).or_default().insert(key.clone());
        let placement = server.get(*kind, &placement)?;
        Some(Enforcing {
            cgu: owner(server, binding.owner.as_ref()?),
            policy: Key::new(key.namespace.clone(), policy.clone()),
            clusters: if *kind == Kind::Placement { placed(server, placement)? } else { ruled(server, placement) },
        })
    }
}

/// What a Placement selects. OCM needs its name as a label value, and looks only into the sets bound to its namespace.
fn placed(server: &Server, placement: &Stored) -> Option<BTreeSet<Name>> {
    let Key { namespace, name } = &placement.object.key;
    let owned = owned(placement).filter(|owned| owned.unsatisfied.is_none() && name.len() <= labels::MAX_VALUE)?;
    Some(owned.selected().iter().filter(|cluster| is_in_bound_set(server, namespace, cluster)).cloned().collect())
}

/// On a hub that was given no ManagedClusterSet, every cluster is.
fn is_in_bound_set(server: &Server, namespace: &Name, cluster: &Name) -> bool {
    let holds_it = |binding: &Stored| {
        let Spec::ClusterSetBinding(Some(set)) = spec(binding)? else { return None };
        let set = server.get(Kind::ManagedClusterSet, &Key::global(set.clone()))?;
        let Spec::ClusterSet(selector) = spec(set)? else { return None };
        Some(selector.matches(&server.get(Kind::ManagedCluster, &Key::global(cluster.clone()))?.meta.labels))
    };
    let mut bindings = server.list(Kind::ManagedClusterSetBinding).filter(|it| it.meta.namespace == *namespace);
    server.list(Kind::ManagedClusterSet).next().is_none() || bindings.any(|it| holds_it(it) == Some(true))
}

/// What a PlacementRule selects. One that names no cluster selects them all, unless it asks for no replicas.
fn ruled(server: &Server, rule: &Stored) -> BTreeSet<Name> {
    let spec = &rule.json["spec"];
    match items(&spec["clusters"]) {
        _ if spec["clusterReplicas"] == 0 => BTreeSet::new(),
        [] => server.list(Kind::ManagedCluster).map(|cluster| cluster.meta.name.clone()).collect(),
        named => named.iter().filter_map(|cluster| cluster["name"].as_str().map(Name::new)).collect(),
    }
}

fn spec(stored: &Stored) -> Option<&Spec> {
    match &stored.object.body {
        Body::Placement(spec) => Some(spec),
        _ => None,
    }
}

fn owned(stored: &Stored) -> Option<&Owned> {
    match &stored.object.body {
        Body::Owned(owned) => Some(owned),
        _ => None,
    }
}

/// The CGU that has these owner labels. A label cannot hold a long name whole.
pub fn owner(server: &Server, labelled: &Key) -> Key {
    let bears_it = |stored: &&std::rc::Rc<Stored>| tranche_core::rollout::owner(&stored.meta) == *labelled;
    let cgu = server.get(Kind::ClusterGroupUpgrade, labelled);
    cgu.or_else(|| server.list(Kind::ClusterGroupUpgrade).find(bears_it))
        .map_or(labelled, |cgu| &cgu.object.key)
        .clone()
}

fn only_in<'a>(this: &'a Enforcing, other: &'a Enforcing) -> impl Iterator<Item = (Key, Name, Key)> + 'a {
    static NONE: BTreeSet<Name> = BTreeSet::new();
    let shared = if (&this.cgu, &this.policy) == (&other.cgu, &other.policy) { &other.clusters } else { &NONE };
    this.clusters.difference(shared).map(|cluster| (this.cgu.clone(), cluster.clone(), this.policy.clone()))
}
