//! The hubs that a campaign spans, and which of them has what.

use std::{collections::BTreeMap, mem::take};

use chrono::TimeDelta;
use itertools::Itertools;
use kube::core::Selector;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Labels, Name, campaign::CampaignStatus, condition::Condition, labels};

use super::{Cluster, Origin, SetupBuilder, fleet::labels_for, key_of};
use crate::{
    input::{Input, InputError},
    scenario::{Scenario, no_such},
    text::count,
    world::{Binding, Edit, LinkedHub, LinkedHubs, Plugins, Setup, Stop, WorldError},
};

/// How many hubs are made up, unless the user says.
const DEFAULT_HUBS: usize = 2;
/// How often a run looks whether it can stop.
const STRIDE: TimeDelta = TimeDelta::hours(1);
/// For how long a campaign over hubs is played on while it waits for someone. It is longer than a plan's approvals take.
const PATIENCE: TimeDelta = TimeDelta::days(2);

/// What linked hubs are made from. Without a campaign that spans hubs, there is only the top one.
#[derive(Clone)]
pub(crate) struct HubSetups {
    pub top: Setup,
    others: Vec<LinkedHub>,
}

impl HubSetups {
    pub fn all_mut(&mut self) -> impl Iterator<Item = &mut Setup> {
        [&mut self.top].into_iter().chain(self.others.iter_mut().filter_map(|hub| hub.setup.as_mut()))
    }

    /// Makes the hubs, at 0:00.
    pub fn start(self, plugins: Plugins) -> Result<LinkedHubs, WorldError> {
        LinkedHubs::new(self.top, self.others, plugins)
    }

    /// Plays until nothing more can happen, up to `limit`, or until `is_done`, which is asked once an hour. A top hub
    /// renews its grants for ever, so this also stops once its campaign has long waited for someone who will not come.
    pub fn play(
        mut self,
        plugins: Plugins,
        limit: TimeDelta,
        is_done: impl Fn(&LinkedHubs) -> bool,
    ) -> Result<(LinkedHubs, Stop), WorldError> {
        let (spans_hubs, mut busy_at) = (!self.others.is_empty(), self.last_change());
        let mut hubs = self.start(plugins)?;
        loop {
            let stop = hubs.run(limit.min(hubs.now() + STRIDE))?;
            if spans_hubs && !hubs.top().view().campaigns.values().all(|it| waits_for_someone(&it.status)) {
                busy_at = busy_at.max(hubs.now());
            }
            let is_stalled = spans_hubs && hubs.now() > busy_at + PATIENCE;
            if stop == Stop::Quiet || hubs.now() >= limit || is_stalled || is_done(&hubs) {
                return Ok((hubs, stop));
            }
        }
    }

    /// When the last edit is made, or the last outage that ends does.
    fn last_change(&mut self) -> TimeDelta {
        let mut times = self.others.iter().flat_map(|hub| &hub.cut_off).map(|outage| outage.end).collect_vec();
        for setup in self.all_mut() {
            let outages = setup.sites.values().flat_map(|site| site.offline.iter().chain(&site.cut_off));
            times.extend(outages.map(|outage| outage.end).chain(setup.edits.iter().map(|(at, _)| *at)));
        }
        times.into_iter().filter(|time| *time < TimeDelta::MAX).max().unwrap_or_default()
    }
}

/// Whether only a person, or a hub that comes back, can let a campaign go on.
fn waits_for_someone(status: &CampaignStatus) -> bool {
    let is_waiting = |it: &Condition| ["Paused", "WaitingForApproval", "WaitingForHubs"].contains(&it.reason.as_str());
    let is_held = status.hold.is_some() || status.counts.held_rollouts + status.counts.unapproved_rollouts > 0;
    status.counts.in_flight + status.counts.retrying == 0 && (is_held || status.conditions.iter().any(is_waiting))
}

impl SetupBuilder {
    /// Takes the given clusters that a campaign selects as hubs, or else makes some up.
    pub(super) fn add_hubs(&mut self, input: &Input, scenario: &Scenario) -> Result<(), InputError> {
        let Some((campaign, hubs)) = self.campaigns.iter().find_map(|it| Some((it, it.spec.hubs.as_ref()?))) else {
            if scenario.hubs.is_some() || !scenario.cut_off.is_empty() {
                self.remarks.warnings.push("the hubs are not used: no campaign has spec.hubs".into());
            }
            return Ok(());
        };
        let place = campaign.place.key("spec").key("hubs");
        if input.live.is_some() {
            return Err(place.error("this hub cannot see the other hubs' sites: give the campaign in a file instead"));
        }
        if !scenario.is_lint && self.rollouts.iter().any(|it| it.hop.is_none() || it.key != campaign.key) {
            return Err(place.error("nothing says which hub the other rollouts are on: give this campaign alone"));
        }
        // One that is malformed is left for the campaign to report.
        let Ok(selector) = Selector::try_from(hubs.selector.clone()) else { return Ok(()) };
        let given = input.all(Kind::ManagedCluster).filter_map(|it| {
            let mut labels: Labels = it.place.parse(&it.value["metadata"]["labels"]).unwrap_or_default();
            labels.entry(labels::CLUSTER_NAME.into()).or_insert(it.key.name.clone());
            let hub = Cluster { labels, origin: Origin::Given };
            hub.matches(&selector).then(|| (it.key.name.clone(), hub.labels))
        });
        let mut found = given.collect_vec();
        if found.is_empty() || scenario.hubs.is_some() {
            let size = scenario.hubs.unwrap_or(DEFAULT_HUBS);
            let (width, named) = (size.to_string().len(), super::fleet::names_in(&selector));
            let numbered = (1..=size + found.len()).map(|number| Name::from(format!("hub-{number:0width$}")));
            let names = named.into_iter().chain(numbered).filter(|name| found.iter().all(|(had, _)| had != name));
            let made =
                names.enumerate().filter_map(|(turn, name)| Some((name.clone(), labels_for(&name, &selector, turn)?)));
            let made = made.take(size.saturating_sub(found.len())).collect_vec();
            let text = format!("made up {} (--hubs sets how many)", count(made.len(), "hub"));
            self.note_names(&text, made.iter().map(|(name, _)| name));
            found.extend(made);
        }
        self.note("the sites are dealt to the hubs in turn, and each hub has every policy and Plugin".into());
        for (name, labels) in found {
            self.hubs.insert(name.clone(), vec![]);
            if !scenario.is_lint {
                self.make_up(Kind::ManagedCluster, json!({ "name": name, "labels": labels }), json!({}));
            }
        }
        for (place, hub, outage) in &scenario.cut_off {
            let unknown = place.error(no_such("hub", hub, self.hubs.keys().map(Name::as_str)));
            self.hubs.get_mut(hub).ok_or(unknown)?.push(outage.clone());
        }
        Ok(())
    }

    /// Shares the setup out among the hubs. It takes the objects and the sites, which are too many to copy.
    pub fn take_hubs(&mut self) -> HubSetups {
        let Setup { objects, sites, edits, .. } = &mut self.setup;
        let (objects, sites, edits) = (take(objects), take(sites), take(edits));
        if self.hubs.is_empty() {
            return HubSetups { top: Setup { objects, sites, edits, ..self.setup.clone() }, others: vec![] };
        }
        // The objects' places in the setup no longer hold.
        self.places.clear();
        let homes = Homes {
            hubs: self.hubs.len(),
            of_sites: self.clusters.keys().cloned().zip((1..=self.hubs.len()).cycle()).collect(),
        };
        let mut setups = vec![self.setup.clone(); 1 + homes.hubs];
        for (kind, object) in objects {
            setups[homes.of(kind, &key_of(&object))].iter_mut().for_each(|it| it.objects.push((kind, object.clone())));
        }
        for (name, site) in sites {
            setups[homes.of_site(&name)].sites.insert(name, site);
        }
        for (place, setup) in setups.iter_mut().enumerate() {
            setup.edits = edits.iter().filter_map(|(at, edit)| Some((*at, homes.part(edit, place)?))).collect();
            for binding in setup.bindings.values_mut() {
                if let Binding::Clusters(clusters) = binding {
                    clusters.retain(|name| homes.of_site(name) == place);
                }
            }
        }
        let top = Setup { day0: None, ..setups.remove(0) };
        let others = self.hubs.iter().zip(setups).map(|((name, cut_off), setup)| LinkedHub {
            name: name.clone(),
            setup: Some(setup),
            cut_off: cut_off.clone(),
            lacks_tranche_until: TimeDelta::MIN,
        });
        HubSetups { top, others: others.collect() }
    }
}

/// Which hubs have an object. The top one is 0.
struct Homes {
    hubs: usize,
    of_sites: BTreeMap<Name, usize>,
}

impl Homes {
    fn of_site(&self, cluster: &Name) -> usize {
        self.of_sites.get(cluster).copied().unwrap_or(0)
    }

    fn of(&self, kind: Kind, key: &Key) -> std::ops::RangeInclusive<usize> {
        match kind {
            Kind::ManagedCluster => self.of_site(&key.name)..=self.of_site(&key.name),
            Kind::Campaign | Kind::Request(_) => 0..=0,
            _ => 1..=self.hubs,
        }
    }

    /// What one hub gets of an edit.
    fn part(&self, edit: &Edit, hub: usize) -> Option<Edit> {
        let has = |(kind, object): &&(Kind, Value)| self.of(*kind, &key_of(object)).contains(&hub);
        let is_its = match edit {
            Edit::Reapply(all) => return Some(Edit::Reapply(all.iter().filter(has).cloned().collect())),
            Edit::Create(kind, object) => self.of(*kind, &key_of(object)).contains(&hub),
            Edit::Patch(kind, key, _) | Edit::PatchStatus(kind, key, _) | Edit::Delete(kind, key) => {
                self.of(*kind, key).contains(&hub)
            }
            Edit::Steer(_) => hub == 0,
            _ => hub > 0,
        };
        is_its.then(|| edit.clone())
    }
}
