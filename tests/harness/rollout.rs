//! One ClusterGroupUpgrade, followed from its creation.

use serde_json::{Value, json};
use tranche_api::Time;

use super::{History, audit::has_ended, objects::Objects, until};

/// A ClusterGroupUpgrade. Each wait gives the first state that fits, even if that has passed.
pub struct Rollout {
    name: String,
    cgus: Objects,
    history: History,
}

impl Rollout {
    pub(super) fn create(cgus: Objects, name: &str, spec: Value) -> Rollout {
        let history = cgus.record();
        cgus.create(json!({ "metadata": { "name": name }, "spec": spec }));
        Rollout { name: name.into(), cgus, history }
    }

    /// The object as it is now.
    pub fn get(&self) -> Value {
        self.cgus.get(&self.name).unwrap()
    }

    /// Merges `spec` into its spec, and gives the result.
    pub fn edit(&self, spec: Value) -> Value {
        self.cgus.patch(&self.name, json!({ "spec": spec }))
    }

    /// Deletes it, and waits until it is gone.
    pub fn delete(&self) {
        self.cgus.delete(&self.name);
        until("the rollout is gone", || self.cgus.get(&self.name).is_none().then_some(()));
    }

    #[track_caller]
    pub fn until(&self, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        self.history.first(&self.name, what, holds)
    }

    /// Waits for a condition to have a reason.
    #[track_caller]
    pub fn until_reason(&self, type_: &str, reason: &str) -> Value {
        self.until(&format!("is {type_} with the reason {reason}"), |cgu| condition(cgu, type_)["reason"] == reason)
    }

    /// Waits for a condition or a warning that names a plugin and then says `text`, and gives that message.
    #[track_caller]
    pub fn until_plugin_says(&self, plugin: &str, text: &str) -> String {
        let find = |cgu: &Value| {
            let list = |pointer| cgu.pointer(pointer).and_then(Value::as_array).into_iter().flatten();
            let messages = list("/status/conditions").map(|condition| &condition["message"]);
            let all = messages.chain(list("/status/tranche/waiting")).chain(list("/status/tranche/warnings"));
            let tells = |message: &&str| {
                message.split_once(&format!("Plugin {plugin} ")).is_some_and(|(_, rest)| rest.contains(text))
            };
            all.filter_map(Value::as_str).find(tells).map(str::to_owned)
        };
        find(&self.until(&format!("says {text:?} of the plugin {plugin}"), |cgu| find(cgu).is_some())).unwrap()
    }

    /// Sets one of its annotations.
    pub fn annotate(&self, key: &str, value: &Value) -> Value {
        self.cgus.patch(&self.name, json!({ "metadata": { "annotations": { key: value } } }))
    }

    /// Waits until it has ended, in whatever way, and cleaned up.
    #[track_caller]
    pub fn until_ended(&self) -> Value {
        self.until("has ended", has_ended)
    }

    /// Waits for its end, and requires that it succeeded with exactly these sites complete.
    #[track_caller]
    pub fn until_succeeded(&self, sites: &[&str]) -> Value {
        let cgu = self.until_ended();
        assert_eq!(condition(&cgu, "Succeeded")["status"], "True");
        let mut results = cgu["status"]["clusters"].as_array().cloned().unwrap_or_default();
        results.sort_by_key(|result| result["name"].to_string());
        assert_eq!(results, sites.iter().map(|site| json!({ "name": site, "state": "complete" })).collect::<Vec<_>>());
        cgu
    }
}

impl Drop for Rollout {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let mut states = self.history.changes().into_iter().map(|change| change.object);
            let last = states.rfind(|cgu| cgu["metadata"]["name"] == self.name).unwrap_or_default();
            eprintln!("The last status of {}: {:#}", self.name, last["status"]);
        }
    }
}

/// An object's condition of a type, or `null`.
pub fn condition<'a>(object: &'a Value, type_: &str) -> &'a Value {
    let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
    conditions.find(|condition| condition["type"] == type_).unwrap_or(&Value::Null)
}

/// Reads a timestamp.
#[track_caller]
pub fn time(timestamp: &Value) -> Time {
    timestamp.as_str().expect("a timestamp").parse().unwrap()
}
