//! Stands in for OCM's work agent on a hub that is another's managed cluster.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex},
    thread,
};

use jsonpath_rust::JsonPath;
use serde_json::{Value, json};
use tranche_api::{Kind, steering::Verb};

use super::{
    Hub, POLL,
    objects::Objects,
    propagator::{items, text},
    until,
};

/// Applies the ManifestWorks of one namespace with the chart's role for it, reports their feedback, and deletes what
/// leaves them. It runs until it is dropped.
pub struct WorkAgent(Arc<Mutex<Agent>>);

struct Agent {
    works: Objects,
    /// What it may apply, by kind.
    targets: BTreeMap<String, Objects>,
    /// The manifest that it last applied, by kind and name.
    applied: BTreeMap<(String, String), Value>,
    is_connected: bool,
}

impl WorkAgent {
    /// For the managed cluster `name` of `top`, which is `hub`. Its campaigns are in `namespace`.
    pub fn start(top: &Hub, name: &str, hub: &Hub, namespace: &str) -> WorkAgent {
        let user = format!("{name}-work-agent");
        hub.bind(&user, "tranche-work-agent");
        until("the binding is in force", || hub.may(&user, "list", "campaigns.tranche.dev", "").then_some(()));
        let targets = [(Kind::Campaign, namespace), (Kind::Request(Verb::Freeze), "")];
        let targets = targets.map(|(kind, at)| (kind.resource().kind.to_string(), hub.objects_as(&user, kind, at)));
        let works = top.objects(Kind::ManifestWork, name);
        let agent =
            Arc::new(Mutex::new(Agent { works, targets: targets.into(), applied: [].into(), is_connected: true }));
        let running = Arc::downgrade(&agent);
        thread::spawn(move || {
            while running.upgrade().map(|agent| agent.lock().unwrap().sync()).is_some() {
                thread::sleep(4 * POLL);
            }
        });
        WorkAgent(agent)
    }

    /// Once this has returned with `false`, nothing more passes in either direction.
    pub fn set_connected(&self, is_connected: bool) {
        self.0.lock().unwrap().is_connected = is_connected;
    }
}

impl Drop for WorkAgent {
    fn drop(&mut self) {
        // The hubs may go to another test at once.
        self.0.lock().iter_mut().for_each(|agent| agent.is_connected = false);
    }
}

impl Agent {
    fn sync(&mut self) {
        if !self.is_connected {
            return;
        }
        let mut before = std::mem::take(&mut self.applied);
        for work in self.works.list() {
            let manifests = items(&work["spec"]["workload"]["manifests"]).enumerate().map(|(ordinal, manifest)| {
                let (kind, name) = (text(&manifest["kind"]), text(&manifest["metadata"]["name"]));
                let (objects, id) = (&self.targets[&kind], (kind.clone(), name.clone()));
                match before.remove(&id) {
                    None => _ = objects.create(manifest.clone()),
                    Some(applied) if applied != *manifest => objects.replace(manifest),
                    Some(_) => {}
                }
                self.applied.insert(id, manifest.clone());
                json!({
                    "resourceMeta": { "ordinal": ordinal, "kind": kind, "name": name },
                    "conditions": [],
                    "statusFeedback": { "values": feedback(&work, &objects.get(&name).unwrap()) },
                })
            });
            let status = json!({ "manifests": manifests.collect::<Vec<_>>() });
            if status != work["status"]["resourceStatus"] {
                // A work that has just been deleted takes no status.
                _ = self.works.try_patch_status(&text(&work["metadata"]["name"]), json!({ "resourceStatus": status }));
            }
        }
        before.keys().for_each(|(kind, name)| self.targets[kind].delete(name));
    }
}

/// The values that a work asks for of an object. As with OCM, a path that matches nothing gives none.
fn feedback(work: &Value, object: &Value) -> Vec<Value> {
    let configs = items(&work["spec"]["manifestConfigs"]);
    let configs = configs.filter(|config| config["resourceIdentifier"]["name"] == object["metadata"]["name"]);
    let paths = configs.flat_map(|config| items(&config["feedbackRules"])).flat_map(|rule| items(&rule["jsonPaths"]));
    let values = paths.filter_map(|path| {
        let value = match *object.query(&format!("${}", text(&path["path"]))).unwrap().first()? {
            Value::String(string) => json!({ "type": "String", "string": string }),
            Value::Number(integer) => json!({ "type": "Integer", "integer": integer }),
            other => panic!("{path} gives {other}, which an agent reports only behind a feature gate"),
        };
        Some(json!({ "name": path["name"], "fieldValue": value }))
    });
    values.collect()
}
