//! One Plugin, followed from its creation.

use serde_json::{Value, json};
use tranche_api::Kind;

use super::{History, Hub, Unique, condition, objects::Objects, version};

/// A Plugin. Each wait gives the first state since its last edit that fits, even if that has passed.
pub struct Plugin {
    name: String,
    plugins: Objects,
    history: History,
    /// The object as the last edit left it.
    edited: Value,
}

impl Plugin {
    pub fn create(hub: &Hub, name: Unique, spec: Value) -> Plugin {
        let plugins = hub.objects(Kind::Plugin, "");
        let mut plugin = Plugin { name: name.to_string(), history: plugins.record(), plugins, edited: Value::Null };
        plugin.replace(spec);
        plugin
    }

    /// Gives it a new spec.
    pub fn replace(&mut self, spec: Value) {
        let api_version = Kind::Plugin.resource().api_version();
        let metadata = json!({ "name": self.name });
        self.plugins.apply(&json!({ "apiVersion": api_version, "kind": "Plugin", "metadata": metadata, "spec": spec }));
        self.edited = self.get();
    }

    /// The object as it is now.
    pub fn get(&self) -> Value {
        self.plugins.get(&self.name).unwrap()
    }

    pub fn delete(&self) {
        self.plugins.delete(&self.name);
    }

    /// Waits for a status that is about the last edit, and `holds`.
    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        let generation = &self.edited["metadata"]["generation"];
        let is_current = |plugin: &Value| condition(plugin, "Available")["observedGeneration"] == *generation;
        self.history.first(&self.name, what, |plugin| is_current(plugin) && holds(plugin))
    }

    /// The same, for a state that was written after another object's.
    #[track_caller]
    pub fn until_after(&self, earlier: &Value, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.until(what, |plugin| version(plugin) > version(earlier) && holds(plugin))
    }

    /// Waits for a condition to have a reason.
    #[track_caller]
    pub fn until_reason(&self, type_: &str, reason: &str) -> Value {
        self.until(&format!("is {type_} with the reason {reason}"), |plugin| {
            condition(plugin, type_)["reason"] == reason
        })
    }

    /// Waits until it serves its spec, with nothing amiss.
    #[track_caller]
    pub fn until_serving(&self) -> Value {
        let is_expected = |plugin: &Value, type_: &&str| condition(plugin, type_)["reason"] == "AsExpected";
        self.until("is serving", |plugin| {
            ["Available", "Progressing", "Degraded"].iter().all(|t| is_expected(plugin, t))
        })
    }

    /// Waits until it is degraded, with `text` in the message.
    #[track_caller]
    pub fn until_degraded(&self, text: &str) -> Value {
        self.until(&format!("is degraded by {text:?}"), |plugin| {
            let degraded = condition(plugin, "Degraded");
            degraded["status"] == "True" && degraded["message"].as_str().unwrap().contains(text)
        })
    }
}

impl Drop for Plugin {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut states = self.history.changes().into_iter().map(|change| change.object);
            let last = states.rfind(|plugin| plugin["metadata"]["name"] == self.name).unwrap_or_default();
            eprintln!("The last status of the Plugin {}: {}", self.name, last["status"]);
        }
    }
}
