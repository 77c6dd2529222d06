//! The Plugins: those that are given, and those for the built-in ones that rollouts name.

use itertools::Itertools;
use serde_json::json;
use tranche_api::Kind;

use super::Stage;
use crate::input::Input;

impl Stage {
    pub(super) fn add_plugins(&mut self, input: &Input) {
        for mut manifest in input.all(Kind::Plugin).cloned() {
            if let Some(file) = manifest.value["spec"]["source"]["file"].as_str() {
                let path = manifest.place.folder().join(file);
                manifest.value["spec"]["source"]["file"] = path.to_string_lossy().into();
            }
            self.add(Kind::Plugin, manifest);
        }
        let named = self.rollouts.iter().flat_map(|rollout| &rollout.spec.plugins).map(|used| used.name.clone());
        let missing = named.unique().filter(|name| {
            tranche_sandbox::builtins().any(|builtin| builtin == name)
                && !input.all(Kind::Plugin).any(|given| given.key.name == *name)
        });
        let missing = missing.collect_vec();
        for name in &missing {
            self.make_up(Kind::Plugin, json!({ "name": name }), json!({ "source": { "builtin": name } }));
        }
        self.note_names("made up a Plugin, which a real hub needs too, for the built-in", missing);
    }
}
