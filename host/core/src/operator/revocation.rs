//! What a component has yet to close in a rollout, and will not once it is revoked.

use std::collections::BTreeSet;

use serde::Serialize;
use tranche_api::{Name, cgu::Cgu};

use crate::rollout::{self, SiteStatus};

/// A rollout that a plugin has begun, and has not closed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct LeftOpen {
    /// The rollout's namespace.
    pub namespace: Name,
    /// Its name.
    pub name: Name,
    /// The Plugin.
    pub plugin: Name,
    /// The clusters that it may have acted on and has not closed, or for which the plugin keeps state.
    pub clusters: BTreeSet<Name>,
}

/// One for each of a rollout's plugins that runs this component. A built-in one has no pin, and does if it is `serving`.
pub fn left_open(cgu: &Cgu, digest: &Name, serving: &[Name]) -> Vec<LeftOpen> {
    let record = &cgu.status.tranche;
    let pins = record.start.iter().filter(|_| !record.actions.is_empty()).flat_map(|start| &start.plugins);
    let running = pins.filter(|(plugin, pin)| *pin == digest || (pin.is_empty() && serving.contains(plugin)));
    let open = |(plugin, _): (&Name, _)| {
        let acts_on_all = record.start.iter().any(|start| start.acting_early.contains(plugin));
        let is_begun = |status| status == SiteStatus::InFlight || (acts_on_all && status == SiteStatus::Waiting);
        let begun = rollout::sites(cgu).into_iter().filter(|site| is_begun(site.status));
        let groups = record.actions.iter().filter(|group| match group.outcome.is_empty() {
            true => group.state.contains_key(plugin),
            false => !group.done.contains(plugin),
        });
        let clusters = begun.map(|site| site.name).chain(groups.flat_map(|it| it.clusters.clone())).collect();
        let (namespace, name) = (cgu.metadata.namespace.clone(), cgu.metadata.name.clone());
        LeftOpen { namespace, name, plugin: plugin.clone(), clusters }
    };
    running.map(open).collect()
}
