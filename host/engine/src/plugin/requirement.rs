//! Writes the PluginRequirement that is the controller's copy of a Plugin's `requiredNamespaces`.

use serde_json::json;
use tranche_api::{Key, Kind, Name, labels};
use tranche_core::{
    plugin::{Controls, copy_name},
    rollout::Priority,
};

use crate::{
    client::{Intent, Operation},
    io::Verb,
};

/// The write that the copy needs, if it needs one. Once the hub has it, it is no longer unsaved.
pub(super) fn save(controls: &mut Controls, plugin: &Name) -> Option<Intent> {
    let (name, resource) = (copy_name(plugin), Kind::PluginRequirement.resource());
    let namespaces = controls.unsaved.get(plugin)?;
    let spec = json!({ "plugin": plugin, "namespaces": namespaces });
    let verb = match controls.requirements.get(&name) {
        _ if controls.saved(plugin) == namespaces => {
            controls.unsaved.remove(plugin);
            return None;
        }
        Some((uid, _)) if namespaces.is_empty() => Verb::Delete(uid.clone()),
        Some((uid, _)) => Verb::Patch(json!({ "metadata": { "uid": uid }, "spec": spec })),
        None => Verb::Create(json!({
            "apiVersion": resource.api_version(),
            "kind": resource.kind,
            "metadata": { "name": name, "labels": { labels::BACKUP: "" } },
            "spec": spec,
        })),
    };
    let address = (Kind::PluginRequirement, Key::global(name));
    Some(Intent { priority: Priority::Background, address, operation: Operation::Plain(verb, None) })
}
