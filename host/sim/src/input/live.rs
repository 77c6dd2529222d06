//! Fills an input in from a real hub, through an [`Outside`], which cannot write to it.

use std::{collections::BTreeMap, sync::Arc};

use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Name, Object,
    campaign::campaign_of,
    cgu::{Cgu, ClusterGroupUpgradeSpec},
    items, labels,
    object::Body,
    plugin::{GroupKind, PluginSpec, covers},
    precaching::OVERRIDES,
    steering::Verb,
};
use tranche_core::{
    campaign::GUARD,
    grants::ALL_NAMESPACES,
    operator::Summary,
    outside::{HubQuery, Outside, unserved},
};

use super::{Input, InputError, Place, RunningCampaign, hop_specs, read_kinds};
use crate::outside::identify;

const CGU: Kind = Kind::ClusterGroupUpgrade;
/// The kinds of the input of which a plugin sees the hub's own objects.
const SHARED: [Kind; 4] =
    [Kind::ManagedClusterSet, Kind::ManagedClusterSetBinding, Kind::PlacementRule, Kind::PolicySet];
const PAGE_OBJECTS: u32 = 250;
const PAGE_BYTES: usize = 256 << 20;

/// Which of a hub's own rollouts to take.
pub struct RolloutFilter {
    /// Their namespace; empty for all.
    pub namespace: Name,
    /// Their names. With none, and none in the files, all that have not ended are taken.
    pub names: Vec<Name>,
    /// The names of campaigns, which count as rollouts do.
    pub campaigns: Vec<Name>,
}

/// What an input knows because it was read from a hub. Nothing is made up for such an input.
#[derive(Default)]
pub(crate) struct Live {
    /// The hub's rollouts.
    pub rollouts: BTreeMap<Key, Arc<Cgu>>,
    /// How far those of the input's campaigns have come that the hub has.
    pub campaigns: BTreeMap<Key, RunningCampaign>,
    /// The names of its root policies, of which only those that a rollout lists are taken.
    pub policies: Vec<Name>,
    /// Whether it does not serve PlacementRules, which leaves a rollout only Placements.
    pub lacks_placement_rules: bool,
    /// What is taken as it is, status and all: blockers that have ended, and child policies that did not render.
    pub settled: Vec<(Kind, Value)>,
}

impl Input {
    /// Adds the chosen rollouts, and all that they and those in the files rest on. An object in the files stands in
    /// for the hub's of the same name.
    pub async fn add_hub(&mut self, hub: &dyn Outside, filter: &RolloutFilter) -> Result<(), InputError> {
        let rollouts = read(hub, query(CGU.group_kind(), "")).await?;
        let is_named = !(filter.names.is_empty() && filter.campaigns.is_empty());
        let takes_all = !is_named && self.all(CGU).chain(self.all(Kind::Campaign)).next().is_none();
        let mut campaigns = vec![];
        if takes_all || !filter.campaigns.is_empty() || self.all(Kind::Campaign).next().is_some() {
            campaigns = read(hub, query(Kind::Campaign.group_kind(), "")).await?;
        }
        let campaigns = self.add_campaigns(campaigns, filter, takes_all)?;
        let mut live = self.add_rollouts(rollouts, filter, takes_all)?;
        live.campaigns =
            campaigns.iter().map(|it| (it.metadata.key(), RunningCampaign::new(it, &live.rollouts))).collect();
        let specs = self.specs().collect_vec();
        let named = |names: fn(&ClusterGroupUpgradeSpec) -> &Vec<Name>| {
            let names = specs.iter().flat_map(|(_, spec)| names(spec)).collect_vec();
            move |object: &Value| names.iter().any(|name| object["metadata"]["name"] == name.as_str())
        };

        self.adopt(read(hub, query(Kind::ManagedCluster.group_kind(), "")).await?);
        for verb in Verb::ALL {
            let is_relevant = |request: &Value| {
                let is_about = |key: &Key| {
                    request["metadata"]["namespace"] == key.namespace.as_str()
                        && ["rollout", "campaign"].iter().any(|field| request["spec"][field] == key.name.as_str())
                };
                verb.is_hub_wide() || specs.iter().any(|(key, _)| is_about(key))
            };
            self.adopt(read(hub, query(Kind::Request(verb).group_kind(), "")).await?.into_iter().filter(is_relevant));
        }
        let roots = HubQuery { labels: format!("!{}", labels::ROOT_POLICY), ..query(Kind::Policy.group_kind(), "") };
        let roots = read(hub, roots).await?;
        live.policies = roots.iter().filter_map(|root| Some(identify(root)?.1.name)).collect();
        self.adopt(roots.into_iter().filter(named(|spec| &spec.managed_policies)));
        for query in self.templated_children() {
            live.settled.extend(read(hub, query).await?.into_iter().filter(is_unrendered).map(|it| (Kind::Policy, it)));
        }
        if specs.iter().any(|(_, spec)| !spec.manifest_work_templates.is_empty()) {
            let templates = read(hub, query(Kind::ManifestWorkReplicaSet.group_kind(), "")).await?;
            self.adopt(templates.into_iter().filter(named(|spec| &spec.manifest_work_templates)));
        }
        let requirements = read(hub, query(Kind::PluginRequirement.group_kind(), "")).await?;
        let has_campaign = self.all(Kind::Campaign).next().is_some();
        let is_used = |plugin: &Value| {
            let required = plugin["spec"]["requiredNamespaces"].as_array().into_iter().flatten().collect_vec();
            let is_named = requirements.iter().any(|it| it["spec"]["plugin"] == plugin["metadata"]["name"]);
            is_named
                || (has_campaign && plugin["metadata"]["name"] == GUARD)
                || specs.iter().any(|(key, spec)| {
                    spec.plugins.iter().any(|used| plugin["metadata"]["name"] == used.name.as_str())
                        || required.iter().filter_map(|it| it.as_str()).any(|entry| covers(entry, &key.namespace))
                })
        };
        self.adopt(read(hub, query(Kind::Plugin.group_kind(), "")).await?.into_iter().filter(is_used));
        self.adopt(requirements.into_iter().chain(read(hub, query(Kind::PluginRevocation.group_kind(), "")).await?));
        let pre_caching = specs.iter().filter(|(_, spec)| spec.pre_caching);
        let settings = pre_caching.flat_map(|(key, spec)| pre_caching_reads(key, spec)).collect_vec();
        for query in settings.into_iter().chain(self.plugins_reads()) {
            self.adopt(read(hub, query).await?);
        }
        for kind in self.placement_reads() {
            self.adopt(read(hub, query(kind.group_kind(), "")).await?);
        }
        let rules = HubQuery { limit: 1, ..query(Kind::PlacementRule.group_kind(), "") };
        live.lacks_placement_rules =
            hub.read_hub(rules.clone(), PAGE_BYTES).await.is_err_and(|cause| cause == unserved(&rules.kind));
        self.live = Some(live);
        self.faults.pop().map_or(Ok(()), Err)
    }

    fn add_rollouts(
        &mut self,
        all: Vec<Value>,
        RolloutFilter { namespace, names, .. }: &RolloutFilter,
        takes_all: bool,
    ) -> Result<Live, InputError> {
        let mut stored: BTreeMap<Key, Value> = all.into_iter().filter_map(|it| Some((identify(&it)?.1, it))).collect();
        let parsed = stored.iter().filter_map(|(key, it)| match Object::parse(CGU, &it.to_string()).ok()?.body {
            Body::Cgu(cgu) => Some((key.clone(), cgu)),
            _ => None,
        });
        let mut live = Live { rollouts: parsed.collect(), ..Live::default() };
        let has_ended = |key: &Key| live.rollouts.get(key).is_some_and(|cgu| Summary::has_ended(cgu));
        let mut chosen = names.iter().map(|name| Key::new(namespace.clone(), name.clone())).collect_vec();
        if takes_all {
            let here = stored.keys().filter(|key| namespace.is_empty() || key.namespace == *namespace);
            let is_own = |key: &Key| live.rollouts.get(key).is_none_or(|cgu| campaign_of(&cgu.metadata).is_none());
            chosen = here.filter(|key| !has_ended(key) && is_own(key)).cloned().collect();
            if chosen.is_empty() && self.all(Kind::Campaign).next().is_none() {
                // What was skipped may be why there is nothing.
                self.skipped.pop().map_or(Ok(()), Err)?;
                let scope = if namespace.is_empty() { "the hub".into() } else { format!("namespace {namespace}") };
                return Err(InputError::new(
                    scope,
                    "has no ClusterGroupUpgrade that is yet to end: name one, or give a file",
                ));
            }
        }
        for key in chosen.iter().unique() {
            if let Some(campaign) = live.rollouts.get(key).and_then(|cgu| campaign_of(&cgu.metadata)) {
                let message = format!("has {CGU} {key} as part of a campaign: give --campaign {}", campaign.name);
                return Err(InputError::new("the hub", message));
            }
            self.adopt([stored
                .remove(key)
                .ok_or_else(|| InputError::new("the hub", format!("has no {CGU} {key}")))?]);
        }
        // A blocker may have blockers of its own.
        loop {
            let blockers = self.specs().flat_map(|(key, spec)| spec.blockers(&key.namespace).collect_vec());
            let lacking = blockers.filter(|key| self.all(CGU).all(|given| given.key != *key));
            let found = lacking.filter_map(|key| stored.remove_entry(&key)).collect_vec();
            if found.is_empty() {
                break;
            }
            for (key, blocker) in found {
                if has_ended(&key) { live.settled.push((CGU, blocker)) } else { self.adopt([blocker]) }
            }
        }
        Ok(live)
    }

    fn specs(&self) -> impl Iterator<Item = (Key, ClusterGroupUpgradeSpec)> {
        let campaigns = self.all(Kind::Campaign).filter_map(|it| Some((it, it.place.parse(&it.value["spec"]).ok()?)));
        let hops = campaigns.flat_map(|(it, spec)| hop_specs(&spec).into_iter().map(|spec| (it.key.clone(), spec)));
        self.all(CGU).filter_map(|it| Some((it.key.clone(), it.place.parse(&it.value["spec"]).ok()?))).chain(hops)
    }

    /// The kinds that the policies rest on. Sets are read only if something needs them, to ask for few permissions.
    fn placement_reads(&self) -> Vec<Kind> {
        let mut kinds = vec![Kind::ManagedClusterSetBinding];
        kinds.extend(self.all(Kind::Placement).next().map(|_| Kind::ManagedClusterSet));
        let dependencies = self.all(Kind::Policy).flat_map(|policy| {
            let templates = items(&policy.value["spec"]["policy-templates"]).iter();
            templates.flat_map(|it| items(&it["extraDependencies"])).chain(items(&policy.value["spec"]["dependencies"]))
        });
        let subjects = self.all(Kind::PlacementBinding).flat_map(|binding| items(&binding.value["subjects"]));
        kinds.extend(dependencies.chain(subjects).any(|it| it["kind"] == "PolicySet").then_some(Kind::PolicySet));
        kinds
    }

    /// The reads of the children of those policies of the hub's that have hub templates, which may not have rendered.
    fn templated_children(&self) -> Vec<HubQuery> {
        let roots =
            self.all(Kind::Policy).filter(|it| !it.place.is_in_file() && it.value.to_string().contains("{{hub"));
        let names = roots.map(|root| format!("{}.{}", root.key.namespace, root.key.name));
        let selectors =
            names.filter(|name| labels::check_value(name).is_ok()).map(|it| format!("{}={it}", labels::ROOT_POLICY));
        selectors.map(|labels| HubQuery { labels, ..query(Kind::Policy.group_kind(), "") }).collect()
    }

    /// The reads that give the Plugins their components, and what they are granted to see of other kinds.
    fn plugins_reads(&self) -> Vec<HubQuery> {
        let mut queries = vec![];
        for spec in self.all(Kind::Plugin).filter_map(|it| it.place.parse::<PluginSpec>(&it.value["spec"]).ok()) {
            let kind = GroupKind { kind: "ConfigMap".into(), ..GroupKind::default() };
            let source = spec.source.config_map;
            queries.extend(source.map(|it| HubQuery { name: Some(it.name), ..query(kind, &it.namespace) }));
            // The simulated hub keeps the kinds that rollouts use for itself.
            let reads = spec
                .grants
                .hub_reads
                .iter()
                .filter(|it| read_kinds().all(|kind| SHARED.contains(&kind) || kind.group_kind() != it.kind));
            for (read, namespace) in reads.flat_map(|read| read.namespaces.iter().map(move |it| (read, it))) {
                queries.push(query(read.kind.clone(), if namespace == ALL_NAMESPACES { "" } else { namespace }));
            }
        }
        queries
    }

    pub(super) fn adopt(&mut self, objects: impl IntoIterator<Item = Value>) {
        for object in objects {
            let Some((GroupKind { kind, .. }, key)) = identify(&object) else { continue };
            let known = read_kinds().find(|known| known.resource().kind == kind);
            if let Some(had) = known.and_then(|known| self.manifests.get(&(known, key.clone()))) {
                let note = format!("the files' {kind} {key} stands in for the hub's");
                self.remarks.notes.extend(had.place.is_in_file().then_some(note));
            } else if object["metadata"].get("deletionTimestamp").is_none() || known.is_none() {
                self.add(Place::flag(&format!("the hub's {kind} {key}")), object);
            }
        }
    }
}

/// The reads of a rollout's PreCachingConfig, and of its namespace's overrides.
fn pre_caching_reads(rollout: &Key, spec: &ClusterGroupUpgradeSpec) -> Vec<HubQuery> {
    let named = |kind: Kind, namespace: &str, name: &str| HubQuery {
        name: Some(name.into()),
        ..query(kind.group_kind(), namespace)
    };
    let config = spec.pre_caching_config_ref.key(&rollout.namespace);
    let config = (!config.name.is_empty()).then(|| named(Kind::PreCachingConfig, &config.namespace, &config.name));
    config.into_iter().chain([named(Kind::Overrides, &rollout.namespace, OVERRIDES)]).collect()
}

fn is_unrendered(policy: &Value) -> bool {
    let parsed = Object::parse(Kind::Policy, &policy.to_string());
    parsed.is_ok_and(|object| matches!(object.body, Body::Child(child) if child.unrendered))
}

fn query(kind: GroupKind, namespace: &str) -> HubQuery {
    HubQuery { kind, namespace: namespace.into(), limit: PAGE_OBJECTS, ..HubQuery::default() }
}

/// Every page. A hub has no objects of a kind that it does not serve.
async fn read(hub: &dyn Outside, mut query: HubQuery) -> Result<Vec<Value>, InputError> {
    let mut all = vec![];
    loop {
        let page = match hub.read_hub(query.clone(), PAGE_BYTES).await {
            Err(cause) if cause == unserved(&query.kind) => return Ok(all),
            page => {
                page.map_err(|cause| InputError::new(format!("cannot list {} on the hub", query.kind.kind), cause))?
            }
        };
        all.extend(page.objects);
        query.after = page.next;
        if query.after.is_none() {
            return Ok(all);
        }
    }
}
