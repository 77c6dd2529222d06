//! The campaigns, and what a fleet needs for one: versions, sites for each ring, and a release for each hop.

use std::ops::RangeInclusive;

use chrono::TimeDelta;
use itertools::Itertools;
use kube::core::Selector;
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Name,
    campaign::{CampaignSpec, Hop, ImageBasedHop},
    cluster::VERSION_LABEL,
    ibgu::Action,
    labels,
    version::{self, Version},
};
use tranche_core::ibgu;

use super::{Origin, Rollout, SetupBuilder, fleet::labels_for, key_of};
use crate::{
    input::{Input, InputError, Place, hop_specs},
    outside::identify,
    scenario::{Rule, Scenario},
    text::count,
    world::names_a_release,
};

/// How long a site takes to install a release, unless something says otherwise.
const RELEASE_TAKES: RangeInclusive<TimeDelta> = TimeDelta::minutes(40)..=TimeDelta::minutes(75);

/// A campaign of the input.
pub(crate) struct Campaign {
    pub key: Key,
    pub place: Place,
    pub spec: CampaignSpec,
}

impl SetupBuilder {
    pub(super) fn add_campaigns(&mut self, input: &Input) -> Result<(), InputError> {
        let (kind, mut afresh) = (Kind::Campaign, vec![]);
        for mut manifest in input.all(kind).cloned() {
            let (key, place) = (manifest.key.clone(), manifest.place.clone());
            let spec: CampaignSpec = place.key("spec").parse(&manifest.value["spec"])?;
            if spec.grant.is_some() {
                let message = "is written by a top hub, which alone can renew it: give that hub's campaign";
                return Err(place.key("spec").key("grant").error(message));
            }
            let running = input.live.as_ref().and_then(|live| live.campaigns.get(&key));
            if let Some(running) = running.filter(|it| it.status.started_at.is_some()) {
                manifest.value["status"] = json!(running.status_at(self.setup.zero));
                self.note(format!("playing on from where {key} is on the hub; its sites in flight start again"));
            } else if manifest.status.get("startedAt").is_some() {
                afresh.push(key.clone());
            }
            for (hop, spec) in hop_specs(&spec).into_iter().enumerate() {
                self.rollouts.push(Rollout {
                    kind,
                    hop: Some(hop),
                    key: key.clone(),
                    place: Some(place.clone()),
                    spec,
                });
            }
            self.campaigns.push(Campaign { key, place, spec });
            self.add(kind, manifest);
        }
        self.note_names("playing from the start, whatever its status says", afresh);
        if self.image_based_hops().next().is_some() {
            use Action::*;
            self.templates.extend([Prep, Upgrade, FinalizeUpgrade, Abort].map(any_template).map(Key::global));
        }
        Ok(())
    }

    /// Gives the made-up clusters a version, and some of them the labels of each ring that would have none.
    pub(super) fn fit_fleet_to_campaigns(&mut self) {
        let firsts = self.campaigns.iter().filter_map(|it| version::parse(&it.spec.hops.first()?.version));
        let Some(first) = firsts.min() else { return };
        let start = Name::from(Version::new(first.major, first.minor.saturating_sub(1), 0).to_string());
        let made_up = self.clusters.values_mut().filter(|site| site.origin != Origin::Given);
        let lacking = made_up.filter(|site| !site.labels.contains_key(VERSION_LABEL));
        if lacking.map(|site| site.labels.insert(VERSION_LABEL.into(), start.clone())).count() > 0 {
            self.note(format!("the made-up clusters begin at {start} unless a scenario gives their versions"));
        }
        let rings = self.campaigns.iter().flat_map(|campaign| &campaign.spec.rings);
        let rings =
            rings.filter_map(|it| Some((it.name.clone(), it.count, Selector::try_from(it.selector.clone()?).ok()?)));
        let rings = rings.collect_vec();
        for (ring, size, selector) in &rings {
            if self.clusters.values().any(|site| site.matches(selector)) {
                continue;
            }
            let size = size.map_or(self.clusters.len().div_ceil(100), |size| size as usize);
            let free = self.clusters.iter_mut().filter(|(_, site)| {
                site.origin == Origin::Invented && !rings.iter().any(|(.., other)| site.matches(other))
            });
            let dealt =
                free.enumerate().filter_map(|(turn, (name, site))| Some((site, labels_for(name, selector, turn)?)));
            let given = dealt.take(size).map(|(site, labels)| site.labels.extend(labels)).count();
            if given > 0 {
                let clusters = count(given, "made-up cluster");
                self.note(format!("gave {clusters} the labels of ring {ring}, which a scenario's labels could deal"));
            }
        }
        self.write_labels();
    }

    /// Each hop with its campaign, and with the names of the policies or templates that no other hop of that has.
    fn hops(&self) -> impl Iterator<Item = (&Key, &Hop, Vec<&Name>)> {
        fn steps(hop: &Hop) -> impl Iterator<Item = &Name> {
            hop.managed_policies.iter().chain(&hop.manifest_work_templates)
        }
        self.campaigns.iter().flat_map(|Campaign { key, spec, .. }| {
            let is_own = |name: &&Name| spec.hops.iter().filter(|hop| steps(hop).contains(*name)).count() == 1;
            spec.hops.iter().map(move |hop| (key, hop, steps(hop).filter(is_own).collect()))
        })
    }

    pub(super) fn image_based_hops(&self) -> impl Iterator<Item = (&Key, &ImageBasedHop)> {
        self.hops().filter_map(|(key, hop, _)| Some((key, hop.image_based.as_ref()?)))
    }

    /// The policies or templates with a name that a hop lists.
    fn steps_named(&self, hop: &Hop, name: &Name) -> impl Iterator<Item = &Value> {
        let wanted = if hop.managed_policies.is_empty() { Kind::ManifestWorkReplicaSet } else { Kind::Policy };
        let of_kind = self.setup.objects.iter().filter(move |(kind, _)| *kind == wanted);
        of_kind.map(|(_, object)| object).filter(move |object| object["metadata"]["name"] == name.as_str())
    }

    /// The ClusterVersion that a policy among the `missing` ones is made up with, if it is the first of a hop whose
    /// other policies name no release.
    pub(super) fn made_up_release(&self, policy: &Name, missing: &[Key]) -> Option<Value> {
        let is_missing = |name: &&Name| missing.iter().any(|key| key.name == **name);
        let (_, hop, own) = self.hops().find(|(.., own)| own.iter().copied().find(is_missing) == Some(policy))?;
        let version = version::parse(&hop.version)?;
        let update = json!({ "version": version.to_string(), "image": format!("registry.example/release:{version}") });
        own.iter().all(|name| !self.steps_named(hop, name).any(names_a_release)).then(|| {
            json!({
                "apiVersion": "config.openshift.io/v1", "kind": "ClusterVersion",
                "metadata": { "name": "version" }, "spec": { "desiredUpdate": update },
            })
        })
    }

    /// Has each hop lead to its version, and take the time of an upgrade.
    pub(super) fn add_releases(&mut self, input: &Input, scenario: &Scenario) {
        let (mut releases, mut takes, mut notes) = (vec![], vec![], vec![]);
        for (campaign, hop, own) in self.hops() {
            let Some(version) = version::parse(&hop.version) else { continue };
            let named = own.iter().find(|name| self.steps_named(hop, name).any(names_a_release));
            if let (None, Some(first)) = (named, own.first()) {
                releases.extend(self.steps_named(hop, first).map(|object| (key_of(object), version.clone())));
                notes.push(format!("taken to lead to {version}, since nothing in its hop names a release: {first}"));
            }
            let image_based = hop.image_based.as_ref().map(|_| any_template(Action::Upgrade));
            let Some(step) = named.or(own.first()).map(|name| (*name).clone()).or(image_based) else { continue };
            let seen = input.live.as_ref().and_then(|live| live.campaigns.get(campaign)?.hop_takes());
            let (range, basis) = match seen {
                Some((range, sites)) => (range, format!("as it has in {} on the hub,", count(sites, "upgrade"))),
                None => (RELEASE_TAKES, "and any other policy 1m,".into()),
            };
            let [least, most] = [range.start(), range.end()].map(TimeDelta::num_minutes);
            if !scenario.rules.iter().any(Rule::times_everything) {
                notes.push(format!(
                    "a release takes {least}m-{most}m on a site, {basis} unless --takes or a scenario says otherwise"
                ));
            }
            takes.push((step, range));
        }
        self.setup.releases.extend(releases);
        self.remarks.notes.extend(notes.into_iter().unique());
        for site in self.setup.sites.values_mut().chain([&mut self.setup.site]) {
            site.policy_takes.extend(takes.iter().cloned());
        }
    }

    /// Makes up the pull Secrets and ConfigMaps that the image-based hops copy to sites, where the input lacks them.
    pub(super) fn make_up_seed_sources(&mut self) {
        let sources = self.image_based_hops().flat_map(|(campaign, ImageBasedHop { ibu_spec, .. })| {
            let maps = ibu_spec
                .oadp_content
                .iter()
                .map(|it| (Kind::ConfigMap, Key::new(it.namespace.clone(), it.name.clone())));
            let secret = ibu_spec.seed_image_ref.pull_secret_ref.iter();
            maps.chain(secret.map(|it| (Kind::Secret, Key::new(campaign.namespace.clone(), it.name.clone()))))
        });
        let given = self.setup.outside.objects.iter().filter_map(identify).collect_vec();
        let is_lacking = |(kind, key): &(Kind, Key)| {
            labels::is_subdomain(&key.name) && !given.contains(&(kind.group_kind(), key.clone()))
        };
        let lacking = sources.unique().filter(is_lacking).collect_vec();
        for (kind, Key { namespace, name }) in &lacking {
            let data = if *kind == Kind::Secret { json!({ ".dockerconfigjson": "e30=" }) } else { json!({}) };
            let metadata = json!({ "namespace": namespace, "name": name });
            let object = json!({ "apiVersion": "v1", "kind": kind.to_string(), "metadata": metadata, "data": data });
            self.setup.outside.objects.push(object);
        }
        self.note_names("made up for an image-based hop", lacking.iter().map(|(kind, key)| format!("{kind} {key}")));
    }
}

/// The name that stands for an action's template in every image-based upgrade, such as `*-prep`.
fn any_template(action: Action) -> Name {
    ibgu::template_key(&Key::global("*"), action).name
}
