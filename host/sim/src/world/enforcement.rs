//! Which clusters the rollouts' Placements and bindings enforce which policies on.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{
    Key, Kind, Name,
    object::Body,
    owned::{Content, Owned},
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
            Kind::Placement => self.bindings_by_placement.get(&write.key).cloned().unwrap_or_default(),
            Kind::PlacementBinding => [write.key.clone()].into(),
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
        let Some(Content::Binding { placement, policy }) = &binding.content else { return None };
        let placement = Key::new(key.namespace.clone(), placement.clone());
        self.bindings_by_placement.entry(placement.clone()).or_default().insert(key.clone());
        let placement = owned(server.get(Kind::Placement, &placement)?).filter(|owned| owned.unsatisfied.is_none())?;
        let Some(Content::Placement(clusters)) = &placement.content else { return None };
        Some(Enforcing {
            cgu: owner(server, binding.owner.as_ref()?),
            policy: Key::new(key.namespace.clone(), policy.clone()),
            clusters: clusters.iter().cloned().collect(),
        })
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
