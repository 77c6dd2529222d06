//! The root policies: where they are bound, and who complies at the start.

use std::collections::BTreeSet;

use itertools::Itertools;
use kube::core::Selector;
use serde::Deserialize;
use serde_json::json;
use tranche_api::{Key, Kind, Name, labels, policy::is_disabled};

use super::{Cluster, Origin, SetupBuilder, bindings::Bindings};
use crate::{
    input::{self, Input, InputError, limits},
    text::count,
    world::{Binding, Policies},
};

/// A cluster's line in a root policy's status.
#[derive(Deserialize)]
struct ClusterStatus {
    clustername: Name,
    #[serde(default)]
    compliant: Name,
}

impl SetupBuilder {
    pub(super) fn add_policies(&mut self, input: &Input) -> Result<(), InputError> {
        let Bindings { mut selectors, mut notes, without_cluster_set, errors } = Bindings::read(input);
        self.errors.extend(errors);
        let (mut everywhere, mut nowhere, mut disabled) = (vec![], vec![], vec![]);
        for manifest in input.all(Kind::Policy) {
            let key = &manifest.key;
            let entries: Option<Vec<ClusterStatus>> =
                manifest.place.key("status").key("status").parse(&manifest.status["status"])?;
            disabled.extend(is_disabled(&manifest.value).then_some(key));
            if let Some(entries) = entries {
                self.bind_as_reported(key, &entries);
            } else {
                self.binding_notes.extend(notes.remove_entry(key));
                self.without_cluster_set.extend(without_cluster_set.get(key).cloned());
                match selectors.remove(key) {
                    Some(selectors) => self.bind_by_labels(key, selectors),
                    // A hub lists every cluster that a policy is bound to.
                    None if manifest.uid.is_some() => {
                        self.setup.bindings.insert(key.clone(), Binding::Clusters(BTreeSet::new()));
                        nowhere.push(key);
                    }
                    None => everywhere.push(key),
                }
            }
            self.policies.insert(key.clone());
            self.add(Kind::Policy, manifest.clone());
        }
        // A policy may depend on a set.
        for set in input.all(Kind::PolicySet).filter(|set| labels::is_subdomain(&set.key.name)) {
            self.add(Kind::PolicySet, set.clone());
        }
        self.remarks.notes.extend(self.binding_notes.values().flatten().unique().cloned());
        let generated = input.generated(Kind::Policy).map(|policy| &policy.key);
        self.note_names("known by name, wave and binding only, since a generator makes it", generated);
        let without_wave =
            input.generated(Kind::Policy).map(|it| &it.key).filter(|it| input.unknown_waves.contains(it));
        self.note_names("no part of day 0, since its wave is not in the template or in source-crs", without_wave);
        self.note_names("bound to every cluster, for want of a status or a placement", everywhere);
        self.note_names("bound to no cluster, since its hub lists none", nowhere);
        self.note_names("bound to no cluster while it is disabled", disabled);
        if input.live.is_none() {
            self.make_up_policies();
        }
        self.check_children()
    }

    /// A short file can name many clusters and many policies, and each pair of them is an object on the hub.
    fn check_children(&self) -> Result<(), InputError> {
        let bound_to = |policy: &Key| match self.setup.bindings.get(policy) {
            None => self.clusters.len(),
            Some(Binding::Clusters(clusters)) => clusters.len(),
            Some(Binding::Labels(any)) => self.clusters_where(|site| any.iter().any(|one| site.matches(one))).len(),
        };
        let (policies, clusters, most) = (self.policies.len(), self.clusters.len(), limits::CHILD_POLICIES);
        if policies * clusters <= most || self.policies.iter().map(bound_to).sum::<usize>() <= most {
            return Ok(());
        }
        let message =
            format!("{policies} policies on {clusters} clusters make more child policies than the limit of {most}");
        Err(InputError::new("the input", message))
    }

    fn bind_as_reported(&mut self, policy: &Key, entries: &[ClusterStatus]) {
        for entry in entries.iter().filter(|entry| entry.compliant == "Compliant") {
            match &mut self.behaviour(&entry.clustername).compliant {
                Policies::Named(names) => _ = names.insert(policy.name.clone()),
                none => *none = Policies::Named([policy.name.clone()].into()),
            }
        }
        let listed = entries.iter().map(|entry| entry.clustername.clone());
        let bound = listed.chain(self.clusters_where(|site| site.origin == Origin::Invented)).collect();
        self.setup.bindings.insert(policy.clone(), Binding::Clusters(bound));
    }

    fn bind_by_labels(&mut self, policy: &Key, selectors: Vec<Selector>) {
        let binding = if self.clusters.values().all(|site| site.origin == Origin::Given) {
            Binding::Labels(selectors)
        } else {
            // Policies of one name are kept apart by labels that a made-up cluster lacks, so it gets only the first.
            let namesakes = self.policies.iter().filter(|other| other.name == policy.name);
            let taken = namesakes.filter_map(|other| match self.setup.bindings.get(other)? {
                Binding::Clusters(clusters) => Some(clusters),
                Binding::Labels(_) => None,
            });
            let taken = taken.collect_vec();
            let bound = self.clusters.iter().filter(|(name, site)| {
                selectors.iter().any(|selector| site.may_match(selector))
                    && (site.origin == Origin::Given || taken.iter().all(|clusters| !clusters.contains(*name)))
            });
            Binding::Clusters(bound.map(|(name, _)| name.clone()).collect())
        };
        self.setup.bindings.insert(policy.clone(), binding);
    }

    fn clusters_where(&self, holds: impl Fn(&Cluster) -> bool) -> BTreeSet<Name> {
        self.clusters.iter().filter(|(_, site)| holds(site)).map(|(name, _)| name.clone()).collect()
    }

    fn make_up_policies(&mut self) {
        let given: BTreeSet<&Name> = self.policies.iter().map(|key| &key.name).collect();
        let listed = self.rollouts.iter().flat_map(|rollout| {
            rollout.spec.managed_policies.iter().map(|name| Key::new(rollout.key.namespace.clone(), name.clone()))
        });
        let missing = listed.filter(|key| !given.contains(&key.name) && labels::is_subdomain(&key.name));
        let missing = missing.unique_by(|key| key.name.clone()).collect_vec();
        let text = format!("made up {}, bound to every cluster", count(missing.len(), "policy"));
        self.note_names(&text, missing.iter().map(|key| &key.name));
        for key in missing.clone() {
            let mut templates = input::empty_templates(&key.name);
            if let Some(release) = self.made_up_release(&key.name, &missing) {
                let entry = json!({ "complianceType": "musthave", "objectDefinition": release });
                templates[0]["objectDefinition"]["spec"]["object-templates"] = json!([entry]);
            }
            let spec = json!({ "disabled": false, "remediationAction": "inform", "policy-templates": templates });
            self.make_up(Kind::Policy, json!({ "name": key.name, "namespace": key.namespace }), spec);
            self.policies.insert(key);
        }
    }
}
