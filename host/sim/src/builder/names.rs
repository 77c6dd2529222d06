//! Finds the names in a rollout that match none of the policies or clusters that are given.

use std::collections::BTreeSet;

use itertools::Itertools;
use tranche_api::{Kind, Name, cgu::ClusterGroupUpgradeSpec};

use super::{Origin, SetupBuilder, fleet};
use crate::{input::Input, text::nearest};

/// How many names of one rollout are looked at. Finding the nearest to each takes a pass over all that are given.
const MOST: usize = 20;

/// A name that matches nothing.
pub(crate) struct Unmatched<'a> {
    /// A Policy or a ManagedCluster.
    pub kind: Kind,
    /// Where the spec has it, such as `spec.clusters[2]`.
    pub field: String,
    pub name: Name,
    /// The names that there are, of which there is at least one.
    pub known: &'a BTreeSet<Name>,
}

/// The names of the input's policies and clusters.
pub(crate) struct KnownNames {
    policies: BTreeSet<Name>,
    clusters: BTreeSet<Name>,
}

impl KnownNames {
    /// What a rollout names and the input lacks. Of a kind that is not given at all, nothing is lacking.
    pub fn unmatched(&self, spec: &ClusterGroupUpgradeSpec) -> Vec<Unmatched<'_>> {
        let listed = |field: &str, names: &[Name]| {
            names.iter().enumerate().map(|(index, name)| (format!("spec.{field}[{index}]"), name.clone())).collect_vec()
        };
        let by_label = spec.cluster_label_selectors.iter().enumerate().flat_map(|(index, selector)| {
            let names = selector.clone().try_into().map(|it| fleet::names_in(&it)).unwrap_or_default();
            names.into_iter().map(move |name| (format!("spec.clusterLabelSelectors[{index}]"), name))
        });
        let by_pair = spec.cluster_selector.iter().enumerate().filter_map(|(index, pair)| {
            Some((format!("spec.clusterSelector[{index}]"), Name::new(pair.strip_prefix("name=")?)))
        });
        let canaries = listed("remediationStrategy.canaries", &spec.remediation_strategy.canaries);
        let clusters = [listed("clusters", &spec.clusters), canaries, by_label.chain(by_pair).collect()].concat();
        let policies = listed("managedPolicies", &spec.managed_policies);
        let kinds = [(Kind::Policy, policies, &self.policies), (Kind::ManagedCluster, clusters, &self.clusters)];
        let unmatched = kinds.into_iter().filter(|(.., known)| !known.is_empty()).flat_map(|(kind, named, known)| {
            let named = named.into_iter().filter(|(_, name)| !known.contains(name)).unique_by(|(_, name)| name.clone());
            named.take(MOST).map(move |(field, name)| Unmatched { kind, field, name, known })
        });
        unmatched.collect()
    }
}

impl Unmatched<'_> {
    /// The name that it seems to be a slip for. One that differs only by a number is more likely its sibling.
    pub fn misspelt_from(&self) -> Option<&str> {
        let letters = |name: &str| name.replace(|letter: char| letter.is_ascii_digit(), "");
        nearest(&self.name, self.known.iter().map(Name::as_str)).filter(|near| letters(near) != letters(&self.name))
    }
}

impl SetupBuilder {
    pub fn known_names(&self, input: &Input) -> KnownNames {
        let on_hub = input.live.iter().flat_map(|live| live.policies.iter().cloned());
        let policies = input.all(Kind::Policy).map(|policy| policy.key.name.clone()).chain(on_hub).collect();
        let given = self.clusters.iter().filter(|(_, site)| site.origin == Origin::Given);
        let mut clusters: BTreeSet<Name> = given.map(|(name, _)| name.clone()).collect();
        if !clusters.is_empty() {
            clusters.extend(input.clusters_to_install());
        }
        KnownNames { policies, clusters }
    }

    /// A simulation makes up what the input lacks, and a misspelt name would pass for that.
    pub(super) fn warn_of_misspelt_names(&mut self, input: &Input) {
        let known = self.known_names(input);
        for (rollout, place) in self.rollouts.iter().filter_map(|it| Some((it, it.place.as_ref()?))) {
            for unmatched in known.unmatched(&rollout.spec) {
                let Unmatched { kind, field, name, .. } = &unmatched;
                let Some(meant) = unmatched.misspelt_from() else { continue };
                let field = &rollout.field(field);
                let message = format!("{field}: no {kind} is named {name:?}: did you mean {meant}?");
                self.remarks.warnings.push(format!("{}: {message}", place.line_of(field)));
            }
        }
    }
}
