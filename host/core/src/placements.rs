//! How users bind policies to clusters: their Placements, PlacementRules, PlacementBindings, PolicySets and cluster sets.

use std::collections::{BTreeSet, HashMap};

use itertools::Itertools;
use tranche_api::{
    Key, Kind, Name,
    cluster::Cluster,
    placement::{Selector, Spec},
};

use crate::hub::{Address, Hub};

/// Those objects, indexed by what they refer to. A rollout's own are not among them.
#[derive(Debug, Default)]
pub struct Placements {
    specs: HashMap<Address, Spec>,
    /// The objects that refer to each address, whether or not there is an object at it.
    referrers: HashMap<Address, BTreeSet<Address>>,
}

impl Placements {
    /// The object at an address.
    pub fn get(&self, address: &Address) -> Option<&Spec> {
        self.specs.get(address)
    }

    /// Adds, replaces or (given `None`) removes an object.
    pub fn put(&mut self, address: &Address, spec: Option<Spec>) {
        for target in self.targets(address) {
            if self.referrers.get_mut(&target).is_some_and(|all| all.remove(address) && all.is_empty()) {
                self.referrers.remove(&target);
            }
        }
        match spec {
            Some(spec) => self.specs.insert(address.clone(), spec),
            None => self.specs.remove(address),
        };
        for target in self.targets(address) {
            self.referrers.entry(target).or_default().insert(address.clone());
        }
    }

    /// What an object refers to. A ManagedClusterSetBinding also refers to its namespace, by which it is found.
    fn targets(&self, address: &Address) -> Vec<Address> {
        let namespace = &address.1.namespace;
        let beside = |(kind, name): (Kind, &Name)| (kind, Key::new(namespace.clone(), name.clone()));
        match self.get(address) {
            Some(Spec::Binding(binding)) => binding.subjects().chain([binding.placement()]).map(beside).collect(),
            Some(Spec::PolicySet(policies)) => policies.iter().map(|name| beside((Kind::Policy, name))).collect(),
            Some(Spec::ClusterSetBinding(Some(set))) => {
                vec![(Kind::ManagedClusterSet, Key::global(set.clone())), namespace_address(namespace)]
            }
            _ => vec![],
        }
    }

    fn referrers(&self, target: &Address) -> impl Iterator<Item = &Address> + use<'_> {
        self.referrers.get(target).into_iter().flatten()
    }

    /// The Placements and PlacementRules that a policy or a PolicySet is bound to, as far as they exist.
    fn bound_to(&self, subject: &Address) -> Vec<&Spec> {
        let placements = self.referrers(subject).flat_map(|referrer| match self.get(referrer) {
            Some(Spec::Binding(binding)) => {
                let (kind, name) = binding.placement();
                self.get(&(kind, Key::new(subject.1.namespace.clone(), name.clone()))).into_iter().collect()
            }
            _ => self.bound_to(referrer),
        });
        placements.collect()
    }
}

fn namespace_address(namespace: &Name) -> Address {
    (Kind::Namespace, Key::global(namespace.clone()))
}

impl Hub {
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
        let bindings = self.placements.referrers(&namespace_address(namespace));
        let sets = bindings.filter_map(|binding| {
            let Spec::ClusterSetBinding(Some(name)) = self.placements.get(binding)? else { return None };
            match self.placements.get(&(Kind::ManagedClusterSet, Key::global(name.clone())))? {
                Spec::ClusterSet(selector) => Some((name, selector)),
                _ => None,
            }
        });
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

#[cfg(test)]
mod tests;
