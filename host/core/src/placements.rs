//! How users bind policies to clusters: their Placements, PlacementRules, PlacementBindings, PolicySets and cluster sets.

use std::collections::{BTreeSet, HashMap};

use tranche_api::{
    Address, Key, Kind, Name,
    placement::{Selector, Spec},
};

/// Those objects, indexed by what they refer to. A rollout's own are not among them.
#[derive(Debug, Default)]
pub struct Placements {
    specs: HashMap<Address, Spec>,
    /// The objects that refer to each address, whether or not there is an object at it.
    pub(crate) referrers: HashMap<Address, BTreeSet<Address>>,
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
    pub(crate) fn targets(&self, address: &Address) -> Vec<Address> {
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

    pub(crate) fn referrers(&self, target: &Address) -> impl Iterator<Item = &Address> + use<'_> {
        self.referrers.get(target).into_iter().flatten()
    }

    /// The Placements and PlacementRules that a policy or a PolicySet is bound to, as far as they exist.
    pub(crate) fn bound_to(&self, subject: &Address) -> Vec<&Spec> {
        let placements = self.referrers(subject).flat_map(|referrer| match self.get(referrer) {
            Some(Spec::Binding(binding)) => {
                let (kind, name) = binding.placement();
                self.get(&(kind, Key::new(subject.1.namespace.clone(), name.clone()))).into_iter().collect()
            }
            _ => self.bound_to(referrer),
        });
        placements.collect()
    }

    /// The ManagedClusterSets that are bound to a namespace.
    pub(crate) fn bound_sets(&self, namespace: &Name) -> impl Iterator<Item = (&Name, &Selector)> + use<'_> {
        let bindings = self.referrers(&namespace_address(namespace));
        bindings.filter_map(|binding| {
            let Spec::ClusterSetBinding(Some(name)) = self.get(binding)? else { return None };
            match self.get(&(Kind::ManagedClusterSet, Key::global(name.clone())))? {
                Spec::ClusterSet(selector) => Some((name, selector)),
                _ => None,
            }
        })
    }
}

fn namespace_address(namespace: &Name) -> Address {
    (Kind::Namespace, Key::global(namespace.clone()))
}
