//! The Plugins: those that are given, those for local components, and those for the built-in ones that rollouts name.

use itertools::Itertools;
use serde_json::{Map, json};
use tranche_api::{
    Kind, Name,
    plugin::{Grants, GroupKind, PluginSpec, Source},
};
use tranche_core::grants::ALL_NAMESPACES;

use super::SetupBuilder;
use crate::{
    input::{Input, InputError, Place, is_secret_or_config_map},
    outside::{FakeOutside, Fakes, UPDATE_GRAPH},
    scenario::{LocalPlugin, Scenario, no_such},
    world::Plugins,
};

impl SetupBuilder {
    pub(super) fn add_plugins(
        &mut self,
        input: &Input,
        local: &[LocalPlugin],
        plugins: &Plugins,
    ) -> Result<(), InputError> {
        if let Some(name) = local.iter().map(|local| &local.name).duplicates().next() {
            return Err(Place::flag("--plugin").error(format!("{name} is given twice")));
        }
        for mut manifest in input.all(Kind::Plugin).cloned() {
            let source = &mut manifest.value["spec"]["source"];
            if let Some(LocalPlugin { name, file }) = local.iter().find(|local| local.name == manifest.key.name) {
                *source = json!({ "file": file });
                self.note(format!("the Plugin {name} runs {file} in place of its source"));
            } else if let Some(file) = source["file"].as_str() {
                source["file"] = manifest.place.folder().join(file).to_string_lossy().into();
            }
            self.add(Kind::Plugin, manifest);
        }
        for kind in [Kind::PluginRequirement, Kind::PluginRevocation] {
            input.all(kind).cloned().for_each(|manifest| self.add(kind, manifest));
        }
        for local in local.iter().filter(|local| !input.all(Kind::Plugin).any(|given| given.key.name == local.name)) {
            self.make_up_plugin(local, plugins)?;
        }
        let named = self.rollouts.iter().flat_map(|rollout| &rollout.spec.plugins).map(|used| used.name.clone());
        let missing = named.unique().filter(|name| {
            tranche_sandbox::builtins().any(|builtin| builtin == name) && self.plugins().all(|(has, _)| has != *name)
        });
        let missing = missing.filter(|_| input.live.is_none()).collect_vec();
        for name in &missing {
            let source = Source { builtin: Some(name.clone()), ..Source::default() };
            // One that does not load says why on the rollouts that name it.
            let spec = self.permissive_spec(name, source.clone(), plugins);
            let spec = spec.unwrap_or(PluginSpec { source, ..PluginSpec::default() });
            self.make_up(Kind::Plugin, json!({ "name": name }), json!(spec));
        }
        self.note_names("made up a Plugin, which a real hub needs too, for the built-in", missing);
        Ok(())
    }

    fn make_up_plugin(
        &mut self,
        LocalPlugin { name, file }: &LocalPlugin,
        plugins: &Plugins,
    ) -> Result<(), InputError> {
        let spec = self.permissive_spec(name, Source { file: Some(file.clone()), ..Source::default() }, plugins);
        let mut spec = spec.map_err(|cause| Place::flag("--plugin").error(format!("{name} does not load: {cause}")))?;
        let grants = match spec.grants == Grants::default() {
            true => "no grants, since it asks for none".into(),
            false => format!("the grants that it asks for: {}", json!(spec.grants)),
        };
        self.note(format!("made up the Plugin {name} for {file}, with {grants}"));
        if !self.rollouts.iter().flat_map(|rollout| &rollout.spec.plugins).any(|used| used.name == *name) {
            spec.required_namespaces = vec![ALL_NAMESPACES.into()];
            self.note(format!("every rollout uses {name}, since none names it"));
        }
        self.make_up(Kind::Plugin, json!({ "name": name }), json!(spec));
        Ok(())
    }

    /// A spec that grants a component what it asks for, and lets the rollouts give it the settings that they do.
    fn permissive_spec(&self, name: &Name, source: Source, plugins: &Plugins) -> Result<PluginSpec, String> {
        let uses = self.rollouts.iter().flat_map(|rollout| &rollout.spec.plugins).filter(|used| used.name == *name);
        let given = uses.map(|used| &used.settings).collect_vec();
        // Only what all of them override can stand as the Plugin's own settings without changing any rollout's.
        let mut settings: Map<_, _> = given.first().map(|first| (*first).clone()).unwrap_or_default();
        settings.retain(|key, _| given.iter().all(|settings| settings.contains_key(key)));
        let overridable = given.iter().flat_map(|settings| settings.keys()).unique().cloned().collect();
        let mut spec = PluginSpec { source, settings, overridable, ..PluginSpec::default() };

        spec.grants = plugins.load(&spec, None, &FakeOutside::new(Fakes::default(), self.setup.zero))?.wants;
        let Grants { hub_reads, hub_objects, spoke_objects, .. } = &mut spec.grants;
        for read in [hub_reads, hub_objects, spoke_objects].into_iter().flatten().filter(|it| it.namespaces.is_empty())
        {
            read.namespaces.push(ALL_NAMESPACES.into());
        }
        for endpoint in &mut spec.grants.http {
            endpoint.url = "https://made-up.invalid".into();
        }
        Ok(spec)
    }

    /// The name and spec of each Plugin whose spec can be read.
    pub(crate) fn plugins(&self) -> impl Iterator<Item = (Name, PluginSpec)> {
        let plugins = self.setup.objects.iter().filter(|(kind, _)| *kind == Kind::Plugin);
        plugins.filter_map(|(_, it)| Some((super::key_of(it).name, serde_json::from_value(it["spec"].clone()).ok()?)))
    }

    /// Sets up what lies beyond the plugins' calls. Only the objects that somebody may read are parsed.
    pub(super) fn add_outside(&mut self, input: &Input, scenario: &Scenario) -> Result<(), InputError> {
        let specs = self.plugins().map(|(_, spec)| spec).collect_vec();
        let endpoints = || specs.iter().flat_map(|spec| &spec.grants.http);
        let pre_caches = self.rollouts.iter().any(|rollout| rollout.spec.pre_caching);
        let names = || endpoints().map(|endpoint| endpoint.name.as_str()).chain(pre_caches.then_some(UPDATE_GRAPH));
        if let Some((place, name)) = scenario.endpoints.iter().find(|(_, name)| names().all(|known| known != name)) {
            return Err(place.error(no_such("endpoint", name, names())));
        }
        if let Some((place, name)) = scenario.spokes.iter().find(|(_, name)| !self.clusters.contains_key(name)) {
            return Err(place.error(no_such("cluster", name, self.clusters.keys().map(Name::as_str))));
        }
        let is_fetched = specs.iter().any(|spec| spec.source.config_map.is_some() || spec.source.oci.is_some());
        let has_upgrade = self.rollouts.iter().any(|rollout| rollout.kind == Kind::ImageBasedGroupUpgrade)
            || self.image_based_hops().next().is_some();
        let needs_secrets =
            is_fetched || has_upgrade || pre_caches || endpoints().any(|endpoint| endpoint.credentials.is_some());
        let granted = specs.iter().flat_map(|spec| spec.grants.watched()).map(|read| &read.kind).collect_vec();
        // An edit may grant more, or need an object to work on.
        let is_edited = scenario.edits.iter().any(|(_, edit)| edit.may_concern_plugins());
        let is_read =
            |kind: &GroupKind| is_edited || granted.contains(&kind) || (needs_secrets && is_secret_or_config_map(kind));
        self.remarks.notes.splice(0..0, input.ignored(&scenario.files, is_read));
        self.setup.outside =
            Fakes { objects: input.objects(&scenario.files, is_read).collect(), ..scenario.outside.clone() };
        Ok(())
    }
}
