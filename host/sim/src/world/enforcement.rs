//! Which clusters the rollouts' Placements, PlacementRules and bindings enforce which policies on.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet},
};

use itertools::{EitherOrBoth, Itertools};
use serde::Deserialize;
use tranche_api::{
    Key, Kind, Name, labels,
    object::Body,
    owned::Content,
    placement::{Rule, Spec},
};

use super::{
    TraceEvent,
    server::{Server, Write},
    stored::Stored,
};

/// What one binding enforces.
#[derive(Default)]
struct Enforcing {
    cgu: Key,
    policy: Key,
    /// Sorted, and each once.
    clusters: Vec<Name>,
}

/// Follows the Placements and bindings.
#[derive(Default)]
pub struct Enforcement {
    by_binding: BTreeMap<Key, Enforcing>,
    bindings_by_placement: BTreeMap<Key, BTreeSet<Key>>,
}

impl Enforcement {
    /// Takes in a write, and returns what it withdrew and enforced.
    pub fn observe(&mut self, server: &Server, write: &Write) -> Vec<TraceEvent> {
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

    fn update(&mut self, server: &Server, binding: Key) -> Vec<TraceEvent> {
        let old = self.by_binding.remove(&binding).unwrap_or_default();
        let new = self.read(server, &binding).unwrap_or_default();
        let is_same = (&old.cgu, &old.policy) == (&new.cgu, &new.policy);
        let order = |old: &&Name, new: &&Name| if is_same { old.cmp(new) } else { Ordering::Less };
        let (mut changes, mut enforced) = (vec![], vec![]);
        for cluster in old.clusters.iter().merge_join_by(&new.clusters, order) {
            match cluster {
                EitherOrBoth::Left(cluster) => {
                    let (cgu, policy) = (old.cgu.clone(), old.policy.clone());
                    changes.push(TraceEvent::Withdrawn { cgu, cluster: cluster.clone(), policy });
                }
                EitherOrBoth::Right(cluster) => {
                    let (cgu, policy) = (new.cgu.clone(), new.policy.clone());
                    enforced.push(TraceEvent::Enforced { cgu, cluster: cluster.clone(), policy });
                }
                EitherOrBoth::Both(..) => {}
            }
        }
        changes.append(&mut enforced);
        self.by_binding.insert(binding, new);
        changes
    }

    fn read(&mut self, server: &Server, key: &Key) -> Option<Enforcing> {
        let binding = server.get(Kind::PlacementBinding, key)?.owned()?;
        let Some(Content::Binding { kind, placement, policy }) = &binding.content else { return None };
        let placement = Key::new(key.namespace.clone(), placement.clone());
        self.bindings_by_placement.entry(placement.clone()).or_default().insert(key.clone());
        let placement = server.get(*kind, &placement)?;
        let clusters = if *kind == Kind::Placement {
            placement_clusters(server, placement)?
        } else {
            rule_clusters(server, placement)
        };
        Some(Enforcing {
            cgu: owner(server, binding.owner.as_ref()?),
            policy: Key::new(key.namespace.clone(), policy.clone()),
            clusters: clusters.into_iter().sorted().dedup().collect(),
        })
    }
}

/// What a Placement selects. OCM needs its name as a label value, and looks only into the sets bound to its namespace.
/// On a hub that was given no ManagedClusterSet, every cluster is in one.
fn placement_clusters(server: &Server, placement: &Stored) -> Option<Vec<Name>> {
    let Key { namespace, name } = &placement.object.key;
    let owned = placement.owned().filter(|owned| owned.unsatisfied.is_none() && name.len() <= labels::MAX_VALUE)?;
    if server.list(Kind::ManagedClusterSet).next().is_none() {
        return Some(owned.selected().to_vec());
    }
    let bindings = server.list(Kind::ManagedClusterSetBinding).filter(|it| it.meta.namespace == *namespace);
    let sets = bindings.filter_map(|binding| {
        let Spec::ClusterSetBinding(Some(set)) = spec(binding)? else { return None };
        let set = server.get(Kind::ManagedClusterSet, &Key::global(set.clone()))?;
        if let Spec::ClusterSet(selector) = spec(set)? { Some(selector) } else { None }
    });
    let sets = sets.collect_vec();
    let clusters = owned.selected().iter().filter_map(|it| server.get(Kind::ManagedCluster, &Key::global(it.clone())));
    let in_sets = clusters.filter(|cluster| sets.iter().any(|set| set.matches(&cluster.meta.labels)));
    Some(in_sets.map(|cluster| cluster.meta.name.clone()).collect())
}

/// What a PlacementRule selects. Only one that someone has edited is matched against the whole fleet.
fn rule_clusters(server: &Server, stored: &Stored) -> Vec<Name> {
    if let Some(content) = stored.owned().and_then(|owned| owned.content.as_ref()) {
        return content.selected().to_vec();
    }
    let rule = Rule::deserialize(stored.spec()).unwrap_or_default();
    let clusters = server.list(Kind::ManagedCluster);
    let matching = clusters.filter(|it| matches!(&it.object.body, Body::Cluster(cluster) if rule.matches(cluster)));
    matching.map(|cluster| cluster.meta.name.clone()).collect()
}

fn spec(stored: &Stored) -> Option<&Spec> {
    match &stored.object.body {
        Body::Placement(spec) => Some(spec),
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
