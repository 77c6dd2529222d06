//! What differs when a world is a copy of a real hub.

use serde_json::Value;
use tranche_api::Kind;
use tranche_core::{campaign::GUARD, plugin::DEFAULTS};

use super::{SetupBuilder, key_of};
use crate::input::Live;

/// The built-in plugins that decide when a site starts, and need nothing from outside the hub for that.
const CALENDAR: [&str; 5] = ["maintenance-window", "topology-spread", "approval", "rule", GUARD];

impl SetupBuilder {
    /// Adds what is taken as it is, and keeps every request but a GET from leaving.
    pub(super) fn add_live(&mut self, live: &Live) {
        for (kind, mut object) in live.settled.iter().cloned() {
            if let Some(metadata) = object["metadata"].as_object_mut() {
                metadata.retain(|field, _| ["namespace", "name", "labels"].contains(&field.as_str()));
            }
            self.settled.insert(key_of(&object).to_string());
            self.setup.objects.push((kind, object));
            self.places.push(None);
        }
        self.setup.outside.dry_run = true;
    }

    /// Has every Plugin only say what it would do. A campaign keeps those that decide its calendar from the hub alone.
    pub(crate) fn monitor_plugins(&mut self) {
        let plugins = self.setup.objects.iter_mut().filter(|(kind, _)| *kind == Kind::Plugin);
        let plugins = plugins.map(|(_, it)| it).filter(|it| !DEFAULTS.contains(&key_of(it).name.as_str()));
        let is_kept = |plugin: &Value| CALENDAR.iter().any(|it| plugin["spec"]["source"]["builtin"] == *it);
        let plugins = plugins.filter(|it| self.campaigns.is_empty() || !is_kept(it));
        let names = plugins.map(|plugin| {
            plugin["spec"]["monitor"] = true.into();
            key_of(plugin).name
        });
        let names: Vec<_> = names.collect();
        self.note_names("in monitor mode, so it holds nothing up", names);
    }
}
