//! Adds what makes rollouts as the simulation goes: ImageBasedGroupUpgrades, and clusters that are new to the hub.

use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{
    Kind, Name,
    cgu::{ClusterGroupUpgradeSpec, DEFAULT_TIMEOUT},
    ibgu::{ImageBasedGroupUpgradeSpec, SHAPES},
    labels,
};
use tranche_core::{day0, ibgu};

use super::{Cluster, Origin, Rollout, SetupBuilder, key_of};
use crate::{
    input::{Input, InputError, InputErrors},
    scenario::Scenario,
    world::Edit,
};

impl SetupBuilder {
    /// Each counts as one rollout, over the clusters of its first step.
    pub(super) fn add_upgrades(&mut self, input: &Input) -> Result<(), InputError> {
        let kind = Kind::ImageBasedGroupUpgrade;
        for manifest in input.all(kind) {
            let upgrade: ImageBasedGroupUpgradeSpec = manifest.place.key("spec").parse(&manifest.value["spec"])?;
            let first = upgrade.plan.first().map_or(&[][..], |step| &step.actions);
            let cluster_label_selectors = ibgu::selectors(&upgrade, first);
            let spec = ClusterGroupUpgradeSpec { cluster_label_selectors, ..Default::default() };
            self.rollouts.push(Rollout {
                kind,
                hop: None,
                key: manifest.key.clone(),
                place: Some(manifest.place.clone()),
                spec,
            });
            // A scenario names an action by its template, as it names a policy.
            let actions = SHAPES.iter().copied().flatten().copied().flatten();
            self.templates.extend(actions.map(|action| ibgu::template_key(&manifest.key, *action)));
            self.add(kind, manifest.clone());
        }
        Ok(())
    }

    /// Notes the clusters that the scenario brings, so that rules can name them and none is made up in their place.
    pub(super) fn expect_arrivals(&mut self, scenario: &Scenario) -> Result<(), InputErrors> {
        for (place, edit) in &scenario.edits {
            if let Some(cluster) = edit.arrival(place)? {
                let labels = serde_json::from_value(cluster["metadata"]["labels"].clone()).unwrap_or_default();
                self.clusters.insert(key_of(&cluster).name, Cluster { labels, origin: Origin::Given });
            }
        }
        Ok(())
    }

    /// Has day 0 begin at zero for the clusters of the input that are not past it. A made-up one is past it.
    pub(super) fn add_day0(&mut self, input: &Input) {
        // A copy of a real hub is played for the rollouts that are given, and for no others.
        self.setup.day0.take_if(|_| input.live.is_some());
        if !self.setup.has_waves() {
            return;
        }
        let mut new: Vec<Name> = vec![];
        for (_, cluster) in self.setup.objects.iter_mut().filter(|(kind, _)| *kind == Kind::ManagedCluster) {
            let name = key_of(cluster).name;
            if self.clusters.get(&name).is_some_and(|site| site.origin != Origin::Given) {
                cluster["metadata"]["labels"][labels::ZTP_DONE] = json!("");
            } else if cluster["metadata"]["labels"].get(labels::ZTP_DONE).is_none() {
                new.push(name);
            }
        }
        self.note_names(&format!("new to the hub at 0:00, for want of the label {}", labels::ZTP_DONE), new);
    }

    /// Whether some cluster may get a day-0 rollout.
    pub(super) fn has_day0(&self) -> bool {
        let is_new = |site: &Cluster| site.origin == Origin::Given && !site.labels.contains_key(labels::ZTP_DONE);
        self.setup.has_waves() && self.clusters.values().any(is_new)
    }

    /// The timeouts of the rollouts that may be made, in minutes. Those of day 0 run side by side.
    pub(super) fn later_timeouts(&self) -> Vec<i64> {
        let objects = self.setup.objects.iter().map(|(_, object)| object);
        let patches = self.setup.edits.iter().filter_map(|(_, edit)| match edit {
            Edit::Patch(Kind::ImageBasedGroupUpgrade, _, patch) => Some(patch),
            _ => None,
        });
        let steps = objects.chain(patches).filter_map(|object| object["spec"]["plan"].as_array()).flatten();
        let timeout = |step: &Value| step["rolloutStrategy"]["timeout"].as_i64().filter(|minutes| *minutes != 0);
        let mut timeouts = steps.map(|step| timeout(step).unwrap_or(DEFAULT_TIMEOUT)).collect_vec();
        if self.setup.has_waves() {
            // Day 0 begins when a site comes online.
            let outages = self.setup.sites.values().flat_map(|site| &site.offline).map(|outage| outage.end);
            let online = outages.filter(|end| *end < super::MAX_RUN).max().unwrap_or_default();
            let settle = day0::Settings::default().settle;
            timeouts.push((online + settle).num_minutes() + DEFAULT_TIMEOUT);
        }
        timeouts
    }
}
