//! Whether the policies and clusters that a rollout names are there, and are bound as it needs.

use itertools::Itertools;
use tranche_api::{Kind, Name, policy::is_disabled};

use super::{Severity, checks::Checks};
use crate::{
    builder::{Rollout, names::Unmatched},
    input::Manifest,
    text::{most_like, some},
};

impl<'a> Checks<'a> {
    pub(super) fn names(&mut self, subject: &Rollout) {
        for unmatched in self.known.unmatched(&subject.spec) {
            let Unmatched { kind, field, name, known } = &unmatched;
            let nearest = most_like(name, known.iter().map(Name::as_str)).unwrap_or_default();
            let message = format!("no {kind} is named {name:?}: the nearest is {nearest}");
            let passed_over = some(self.input.passed_over(*kind));
            let reason = if *kind == Kind::Policy { "UnknownPolicy" } else { "UnknownCluster" };
            let finding = if passed_over.is_empty() || unmatched.misspelt_from().is_some() {
                subject.finding_at(field, Severity::Error, reason, &message)
            } else {
                let message = format!("{message}, unless it is in what was passed over: {passed_over}");
                subject.finding_at(field, Severity::Warning, reason, &message)
            };
            self.lint.findings.push(finding);
        }
    }

    /// A listed name is at fault only if every policy of that name is, since a rollout takes the one that is bound.
    pub(super) fn bindings(&mut self, subject: &Rollout) {
        for (index, name) in subject.spec.managed_policies.iter().enumerate() {
            let policies = self.policies_named(name);
            let notes = policies.iter().filter_map(|policy| self.builder.binding_notes.get(&policy.key));
            self.lint.notes.extend(notes.flatten().cloned());
            let Some(Manifest { key, .. }) = policies.first() else { continue };
            let field = format!("spec.managedPolicies[{index}]");
            if policies.iter().all(|policy| is_disabled(&policy.value)) {
                let message = format!("{key} is disabled, so no cluster has it: set its disabled to false");
                self.lint.findings.push(subject.finding_at(&field, Severity::Error, "PolicyDisabled", &message));
            } else if policies.iter().all(|policy| self.lacks_cluster_set(policy)) {
                let message = format!(
                    "the namespace {} has no ManagedClusterSetBinding, so a Placement selects nothing there: \
                     bind the clusters' ManagedClusterSet to it",
                    key.namespace
                );
                self.lint.findings.push(subject.finding_at(
                    &field,
                    Severity::Error,
                    "NoManagedClusterSetBinding",
                    &message,
                ));
            }
        }
    }

    fn policies_named(&self, name: &Name) -> Vec<&'a Manifest> {
        self.input.all(Kind::Policy).filter(|policy| policy.key.name == *name).collect_vec()
    }

    /// A Placement needs one: the policy's own, or the rollout's on a hub where that cannot be a PlacementRule.
    fn lacks_cluster_set(&self, policy: &Manifest) -> bool {
        let mut bindings = self.input.all(Kind::ManagedClusterSetBinding);
        self.builder.without_cluster_set.contains(&policy.key)
            || (self.input.live.as_ref().is_some_and(|live| live.lacks_placement_rules)
                && bindings.all(|binding| binding.key.namespace != policy.key.namespace))
    }
}
