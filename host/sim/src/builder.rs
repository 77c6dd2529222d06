//! Sets a world up from the input and the scenario, and makes up what they lack.

mod bindings;
pub(crate) mod call_fixture;
pub(crate) mod campaigns;
mod fleet;
pub(crate) mod hubs;
mod ibgu_and_day0;
mod jobs;
mod live;
pub(crate) mod names;
mod plugins;
mod policies;
mod requests;
mod templates;

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    sync::Arc,
};

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Key, Kind, Labels, Name, cgu::ClusterGroupUpgradeSpec};

use crate::{
    Error,
    input::{Input, InputError, InputErrors, Manifest, Place, Remarks},
    outside::{Fakes, Since},
    scenario::{EDITABLE, Rule, Scenario, add_edits, resolve_metrics},
    text::some,
    world::{Behaviour, Edit, Plugins, Setup, World, WorldError},
};

/// The longest that a simulation runs.
pub(crate) const MAX_RUN: TimeDelta = TimeDelta::days(366);
/// How long a simulation waits for plugins, beyond the rollouts' timeouts.
const PLUGINS_PATIENCE: TimeDelta = TimeDelta::days(1);
/// The same for maintenance windows, which may be weekly, and blacked out for weeks.
const WINDOWS_PATIENCE: TimeDelta = TimeDelta::days(90);

/// Builds a world's [`Setup`], and collects what the user should know about how the input was taken.
#[derive(Default)]
pub(crate) struct SetupBuilder {
    pub setup: Setup,
    /// Where each of the setup's objects was written, unless it was made up.
    pub places: Vec<Option<Place>>,
    pub clusters: BTreeMap<Name, Cluster>,
    pub policies: BTreeSet<Key>,
    pub templates: BTreeSet<Key>,
    pub rollouts: Vec<Rollout>,
    pub campaigns: Vec<campaigns::Campaign>,
    /// The hubs below the top one, each with when it is cut off.
    pub hubs: BTreeMap<Name, Vec<Range<TimeDelta>>>,
    pub remarks: Remarks,
    /// The selectors that do not say what was meant. Only a lint goes on in spite of them.
    pub errors: Vec<InputError>,
    /// For each policy, what was not read of where it is bound, or was assumed.
    pub binding_notes: BTreeMap<Key, BTreeSet<String>>,
    /// The policies that only Placements bind, in a namespace with no ManagedClusterSetBinding.
    pub without_cluster_set: BTreeSet<Key>,
    /// The objects that are only there for the others to refer to, each as `namespace/name`.
    pub settled: BTreeSet<String>,
    /// The sites that count as harmed once they are enforced, since the scenario's metrics say so.
    pub harmed_by_metrics: BTreeSet<Name>,
    /// Whether the clusters that are given may be only some of those that selectors find.
    is_partial: bool,
}

pub(crate) struct Cluster {
    pub labels: Labels,
    origin: Origin,
}

/// How much of a cluster the input gives.
#[derive(Clone, Copy, PartialEq)]
enum Origin {
    Given,
    /// A rollout names it, but its labels are unknown.
    Named,
    /// Even its name is made up.
    Invented,
}

pub(crate) struct Rollout {
    /// A CGU, an IBGU, or a Campaign. A campaign has one of these for each hop, with all that the hop's rollouts name.
    pub kind: Kind,
    /// That hop's place in the spec.
    pub hop: Option<usize>,
    pub key: Key,
    /// Its manifest, unless it is made up.
    pub place: Option<Place>,
    pub spec: ClusterGroupUpgradeSpec,
}

impl Rollout {
    /// Where the manifest has a field of `spec`.
    pub fn field(&self, field: &str) -> String {
        match (self.hop, field.strip_prefix("spec.managedPolicies")) {
            (Some(hop), Some(rest)) => format!("spec.hops[{hop}].managedPolicies{rest}"),
            (Some(_), None) if field.starts_with("spec.clusterLabelSelectors") => "spec.clusterSelector".into(),
            _ => field.into(),
        }
    }
}

impl SetupBuilder {
    pub fn new(input: &Input, scenario: &Scenario, plugins: &Plugins) -> Result<SetupBuilder, InputErrors> {
        let mut builder =
            SetupBuilder { remarks: input.remarks.clone(), errors: input.errors.clone(), ..SetupBuilder::default() };
        builder.setup.report_period = scenario.report_period;
        builder.setup.seed = scenario.seed.unwrap_or(builder.setup.seed);
        builder.setup.zero = scenario.start.unwrap_or(builder.setup.zero);
        builder.is_partial = scenario.is_lint && scenario.clusters.is_none();
        builder.add_rollouts(input)?;
        builder.add_upgrades(input)?;
        builder.add_campaigns(input)?;
        builder.add_hubs(input, scenario)?;
        builder.expect_arrivals(scenario)?;
        builder.add_clusters(input, scenario.clusters)?;
        builder.add_labels(scenario);
        builder.fit_fleet_to_campaigns();
        scenario.churn.iter().for_each(|churn| churn.apply(&mut builder));
        builder.add_policies(input)?;
        builder.setup.saved = input.saved_policies.clone();
        builder.errors = builder.errors.into_iter().unique().collect();
        if !scenario.is_lint && !builder.errors.is_empty() {
            return Err(InputErrors(builder.errors));
        }
        builder.warn_of_misspelt_names(input);
        builder.add_templates(input);
        builder.add_releases(input, scenario);
        builder.add_day0(input);
        builder.add_plugins(input, &scenario.local, plugins)?;
        if builder.rollouts.is_empty()
            && !builder.has_day0()
            && builder.plugins().all(|(_, spec)| spec.grants.hub_reads.is_empty())
        {
            let none = InputError::new("nothing to simulate", "the input has no ClusterGroupUpgrade");
            return Err(InputErrors(input.skipped.iter().cloned().chain([none]).collect()));
        }
        builder.add_outside(input, scenario)?;
        builder.make_up_seed_sources();
        builder.setup.outside.metrics = resolve_metrics(&scenario.metrics, &mut builder)?;
        if let Some(live) = &input.live {
            builder.add_live(live);
        }
        builder.add_jobs(input, scenario);
        builder.add_requests(input, scenario.is_lint)?;
        for (position, rule) in scenario.rules.iter().enumerate() {
            rule.apply(position, &mut builder)?;
        }
        add_edits(&scenario.edits, &mut builder)?;
        for (kind, mut object) in builder.setup.placements() {
            (object["apiVersion"], object["kind"]) = (kind.resource().api_version().into(), kind.to_string().into());
            builder.setup.objects.push((kind, object));
            builder.places.push(None);
        }
        builder.enable_rollouts();
        builder.fill_reapplies();
        if builder.rollouts.iter().any(|it| it.hop.is_none()) && !scenario.rules.iter().any(Rule::times_everything) {
            let minutes = builder.setup.site.takes.end().num_minutes();
            builder.note(format!("a policy takes {minutes}m on a site unless --takes or a scenario says otherwise"));
        }
        Ok(builder)
    }

    /// The world, shortly before zero. It takes the setup's objects, which are too many to copy.
    pub fn world(&mut self, plugins: Plugins) -> Result<World, Error> {
        let objects = std::mem::take(&mut self.setup.objects);
        World::new(Setup { objects, ..self.setup.clone() }, plugins).map_err(|error| self.locate(error))
    }

    /// Gives an object that the hub refuses its place in the input.
    pub fn locate(&self, error: WorldError) -> Error {
        match &error {
            WorldError::Refused { index, .. } if let Some(Some(place)) = self.places.get(*index) => {
                Error::Input(place.error(error).into())
            }
            _ => error.into(),
        }
    }

    /// Whether even a cluster's name is made up.
    pub fn is_invented(&self, cluster: &str) -> bool {
        self.clusters.get(cluster).is_some_and(|site| site.origin == Origin::Invented)
    }

    /// A time by which every rollout has ended, if it ever will: all may run in turn after the last edit.
    pub fn horizon(&self) -> TimeDelta {
        // A campaign has no timeout, and comes to rest by itself.
        if !self.campaigns.is_empty() {
            return MAX_RUN;
        }
        let edits = &self.setup.edits;
        let patched = edits.iter().filter_map(|(_, edit)| match edit {
            Edit::Patch(_, _, patch) => patch["spec"]["remediationStrategy"]["timeout"].as_i64(),
            _ => None,
        });
        let timeouts = self.rollouts.iter().map(|rollout| rollout.spec.remediation_strategy.timeout).chain(patched);
        let timeouts = timeouts.chain(self.later_timeouts());
        let minutes: i64 = timeouts.map(|minutes| minutes.clamp(0, MAX_RUN.num_minutes()) + 60).sum();
        // Pre-caching may take as long again as the rollout.
        let minutes = if self.has_jobs() { 2 * minutes + 60 } else { minutes };
        let last_edit = edits.iter().map(|(at, _)| *at).chain(self.freeze_ends()).max().unwrap_or_default();
        // A gate may wait for a reply, a metric or a spoke object while the clock stands still.
        let Fakes { http, spokes, metrics, .. } = &self.setup.outside;
        let changes = spokes.iter().map(|rule| rule.since).chain(metrics.rules.iter().map(|rule| rule.since));
        let changes = changes.filter_map(|since| if let Since::Zero(at) = since { Some(at) } else { None });
        let last = changes.chain(http.iter().filter_map(|canned| canned.from)).fold(last_edit, TimeDelta::max);
        // A plugin may also wait for a time of its own, such as the next night's window.
        let patience = self.plugins().map(|(_, spec)| match spec.source.builtin.as_deref() {
            Some("maintenance-window") => WINDOWS_PATIENCE,
            _ => PLUGINS_PATIENCE,
        });
        let patience = patience.max().unwrap_or_default();
        // The last site to complete may yet break.
        let breakdowns = self.setup.sites.values().flat_map(|site| &site.breakdowns);
        let latent = breakdowns.map(|breakdown| *breakdown.after.end()).max().unwrap_or_default();
        (last + patience + latent + TimeDelta::minutes(minutes)).min(MAX_RUN)
    }

    fn add_rollouts(&mut self, input: &Input) -> Result<(), InputErrors> {
        let manifests = || input.all(Kind::ClusterGroupUpgrade);
        for manifest in manifests() {
            let spec = manifest.place.key("spec").parse(&manifest.value["spec"])?;
            self.rollouts.push(Rollout {
                kind: Kind::ClusterGroupUpgrade,
                hop: None,
                key: manifest.key.clone(),
                place: Some(manifest.place.clone()),
                spec,
            });
            self.add(Kind::ClusterGroupUpgrade, manifest.clone());
        }
        let with_status = manifests().filter(|manifest| manifest.status.as_object().is_some_and(|s| !s.is_empty()));
        self.note_names("playing from the start, whatever its status says", with_status.map(|manifest| &manifest.key));
        Ok(())
    }

    /// Most users keep a rollout disabled until its night, and want to see what it will do then.
    fn enable_rollouts(&mut self) {
        let is_enabled_later = |kind: Kind, key: &Key| {
            self.setup.edits.iter().any(|(_, edit)| {
                matches!(edit, Edit::Patch(of, other, patch)
                    if *of == kind && other == key && patch["spec"]["enable"] == true)
            })
        };
        let mut enabled = vec![];
        for (kind, object) in &mut self.setup.objects {
            let key = key_of(object);
            let has_switch = matches!(kind, Kind::ClusterGroupUpgrade | Kind::Campaign);
            if has_switch && object["spec"]["enable"] == false && !is_enabled_later(*kind, &key) {
                object["spec"]["enable"] = true.into();
                enabled.push(key);
            }
        }
        self.note_names("enabled at 0:00, though its manifest says enable: false", enabled);
    }

    /// Tells each re-apply what Git holds: the input's manifests as they were at 0:00. A cluster's labels are not Git's.
    fn fill_reapplies(&mut self) {
        let Setup { objects, edits, .. } = &mut self.setup;
        let is_in_git = |(kind, _): &&(Kind, Value)| EDITABLE.contains(kind) && *kind != Kind::ManagedCluster;
        let mut in_git = None;
        for (_, edit) in edits {
            if let Edit::Reapply(manifests) = edit {
                let all = || objects.iter().filter(is_in_git).cloned().collect();
                *manifests = Arc::clone(in_git.get_or_insert_with(all));
            }
        }
    }

    fn add(&mut self, kind: Kind, manifest: Manifest) {
        self.setup.objects.push((kind, manifest.value));
        self.places.push(Some(manifest.place));
    }

    fn make_up(&mut self, kind: Kind, metadata: Value, spec: Value) {
        let resource = kind.resource();
        let object =
            json!({ "apiVersion": resource.api_version(), "kind": resource.kind, "metadata": metadata, "spec": spec });
        self.setup.objects.push((kind, object));
        self.places.push(None);
    }

    fn behaviour(&mut self, cluster: &Name) -> &mut Behaviour {
        self.setup.sites.entry(cluster.clone()).or_insert_with(|| self.setup.site.clone())
    }

    pub fn note(&mut self, text: String) {
        self.remarks.notes.push(text);
    }

    /// Notes what holds for some objects, if there are any.
    fn note_names(&mut self, text: &str, names: impl IntoIterator<Item = impl std::fmt::Display>) {
        let names = some(names);
        if !names.is_empty() {
            self.note(format!("{text}: {names}"));
        }
    }
}

pub(crate) fn key_of(object: &Value) -> Key {
    let field = |name| object["metadata"][name].as_str().unwrap_or_default();
    Key::new(field("namespace"), field("name"))
}
