//! Which plugins rollouts must use, and which components must not run.
//!
//! The controller keeps a copy of each Plugin's `requiredNamespaces` in a PluginRequirement, so that the requirement
//! outlives the Plugin. That copy counts only while the Plugin is missing or cannot be read. One that an administrator
//! has written, under any other name, always counts.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tranche_api::{
    Name,
    plugin::{RequirementSpec, RevocationSpec, StoredPlugin},
};

use super::Unavailable;

/// The hub's PluginRequirements and PluginRevocations.
#[derive(Debug, Default)]
pub struct Controls {
    /// The PluginRequirements by name, each after its uid.
    pub requirements: BTreeMap<Name, (Name, RequirementSpec)>,
    /// What each plugin's copy is to say, until the hub has stored that.
    pub unsaved: BTreeMap<Name, Vec<Name>>,
    /// The PluginRevocations by name.
    pub revocations: BTreeMap<Name, RevocationSpec>,
}

/// The name of the PluginRequirement that the controller keeps for a plugin.
pub fn copy_name(plugin: &str) -> Name {
    format!("plugin.{plugin}").into()
}

impl Controls {
    /// The namespaces in a plugin's copy, as the hub has it.
    pub fn saved(&self, plugin: &str) -> &[Name] {
        self.requirements.get(&copy_name(plugin)).map_or(&[], |(_, spec)| &spec.namespaces)
    }

    /// Takes in a Plugin, and notes what its copy is to say. Only a spec that can be read lifts a requirement.
    pub fn follow(&mut self, stored: &StoredPlugin) {
        let name = &stored.metadata.name;
        let wanted = match &stored.spec {
            // It holds nothing up, and so neither does its absence.
            Ok(spec) if spec.monitor => vec![],
            Ok(spec) => spec.required_namespaces.clone(),
            Err(_) => {
                let before = self.unsaved.get(name).map_or(self.saved(name), Vec::as_slice);
                before.iter().chain(&stored.required_namespaces).unique().cloned().collect()
            }
        };
        self.unsaved.insert(name.clone(), wanted);
    }

    /// The digests that are revoked.
    pub fn revoked(&self) -> BTreeSet<Name> {
        self.revocations.values().map(|revocation| revocation.digest.clone()).collect()
    }

    /// Rollouts go on without a component only if every revocation of it says so.
    pub(super) fn check(&self, digest: &Name) -> Result<(), Unavailable> {
        let own = self.revocations.values().filter(|revocation| revocation.digest == *digest);
        let is_waived = own.map(|revocation| revocation.continue_rollouts).min();
        is_waived.map_or(Ok(()), |is_waived| Err(Unavailable::Revoked { digest: digest.clone(), is_waived }))
    }
}
