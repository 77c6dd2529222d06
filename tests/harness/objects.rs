//! Blocking access to hub objects as plain JSON.

use std::{
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use chrono::Utc;
use futures::StreamExt;
use itertools::Itertools;
use kube::{
    Api, Client,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
    runtime::watcher::{self, Event, watcher},
};
use serde_json::{Value, json};
use tokio::{runtime::Runtime, task::AbortHandle};
use tranche_api::Time;

use super::until;

/// One runtime for all tests, since a client lives only as long as the runtime that made it.
pub(super) static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| Runtime::new().unwrap());

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    RUNTIME.block_on(future)
}

/// An object's `resourceVersion`.
pub fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().unwrap().parse().unwrap()
}

/// The objects of one kind. A request that fails, fails the test.
#[derive(Clone)]
pub struct Objects {
    api: Api<DynamicObject>,
    resource: ApiResource,
}

impl Objects {
    pub(super) fn new(client: Client, resource: ApiResource, namespace: &str) -> Objects {
        let api = match namespace {
            "" => Api::all_with(client, &resource),
            _ => Api::namespaced_with(client, namespace, &resource),
        };
        Objects { api, resource }
    }

    /// The same kind, by another client.
    pub(super) fn through(self, client: Client, namespace: &str) -> Objects {
        Objects::new(client, self.resource, namespace)
    }

    pub fn get(&self, name: &str) -> Option<Value> {
        block_on(self.api.get_opt(name)).unwrap().map(|object| json!(object))
    }

    pub fn list(&self) -> Vec<Value> {
        self.try_list().unwrap()
    }

    pub fn try_list(&self) -> kube::Result<Vec<Value>> {
        Ok(block_on(self.api.list(&ListParams::default()))?.iter().map(|object| json!(object)).collect())
    }

    /// Creates an object, which needs no `apiVersion` or `kind`.
    pub fn create(&self, object: Value) -> Value {
        json!(self.post(object, &PostParams::default()).unwrap())
    }

    /// Why the API server would refuse that, if it would. Nothing is written.
    pub fn refusal_of_create(&self, object: Value) -> Option<String> {
        self.post(object, &PostParams { dry_run: true, ..Default::default() }).err().map(|error| error.to_string())
    }

    fn post(&self, mut object: Value, params: &PostParams) -> kube::Result<DynamicObject> {
        object["apiVersion"] = json!(self.resource.api_version);
        object["kind"] = json!(self.resource.kind);
        block_on(self.api.create(params, &serde_json::from_value(object).unwrap()))
    }

    /// Does what `kubectl replace` does.
    pub fn replace(&self, object: &Value) {
        let name = object["metadata"]["name"].as_str().unwrap();
        until("no other write gets in the way", || {
            let mut object: DynamicObject = serde_json::from_value(object.clone()).unwrap();
            object.metadata.resource_version = Some(version(&self.get(name).unwrap()).to_string());
            match block_on(self.api.replace(name, &PostParams::default(), &object)) {
                Err(kube::Error::Api(status)) if status.code == 409 => None,
                replaced => Some(replaced.unwrap()),
            }
        });
    }

    /// Why the API server refuses to create or change an object; `None` if it would. Nothing is written.
    pub fn refusal(&self, mut object: Value) -> Option<String> {
        object["apiVersion"] = json!(self.resource.api_version);
        object["kind"] = json!(self.resource.kind);
        let (name, params) = (object["metadata"]["name"].as_str().unwrap(), PatchParams::apply("tests").force());
        block_on(self.api.patch(name, &params.dry_run(), &Patch::Apply(&object))).err().map(|error| error.to_string())
    }

    /// Does what `kubectl apply --server-side --force-conflicts` does.
    pub fn apply(&self, object: &Value) {
        let name = object["metadata"]["name"].as_str().unwrap();
        block_on(self.api.patch(name, &PatchParams::apply("tests").force(), &Patch::Apply(object))).unwrap();
    }

    pub fn patch(&self, name: &str, patch: Value) -> Value {
        self.try_patch(name, patch).unwrap()
    }

    pub fn try_patch(&self, name: &str, patch: Value) -> kube::Result<Value> {
        Ok(json!(block_on(self.api.patch(name, &PatchParams::default(), &Patch::Merge(patch)))?))
    }

    /// Why the API server would refuse to apply an object, if it would. Nothing is written.
    pub fn refusal_of(&self, object: &Value) -> Option<String> {
        let (name, params) = (object["metadata"]["name"].as_str().unwrap(), PatchParams::apply("tests").force());
        block_on(self.api.patch(name, &params.dry_run(), &Patch::Apply(object))).err().map(|error| error.to_string())
    }

    /// The same for a merge patch.
    pub fn refusal_of_patch(&self, name: &str, patch: Value) -> Option<String> {
        let params = PatchParams::default().dry_run();
        block_on(self.api.patch(name, &params, &Patch::Merge(patch))).err().map(|error| error.to_string())
    }

    pub fn patch_status(&self, name: &str, status: Value) {
        self.try_patch_status(name, status).unwrap();
    }

    pub fn try_patch_status(&self, name: &str, status: Value) -> kube::Result<()> {
        let patch = Patch::Merge(json!({ "status": status }));
        block_on(self.api.patch_status(name, &PatchParams::default(), &patch)).map(drop)
    }

    pub fn delete(&self, name: &str) {
        block_on(self.api.delete(name, &DeleteParams::default())).unwrap();
    }

    /// Keeps every state of these objects from now on.
    pub fn record(&self) -> History {
        let mut events = watcher(self.api.clone(), watcher::Config::default()).boxed();
        let changes = Arc::<Mutex<Vec<Change>>>::default();
        let (listed, is_listed) = tokio::sync::watch::channel(false);
        let kept = changes.clone();
        let task = RUNTIME.spawn(async move {
            while let Some(event) = events.next().await {
                let (object, deleted) = match event {
                    Ok(Event::Apply(object) | Event::InitApply(object)) => (json!(object), false),
                    Ok(Event::Delete(object)) => (json!(object), true),
                    Ok(Event::InitDone) => {
                        listed.send_replace(true);
                        continue;
                    }
                    Ok(Event::Init) => continue,
                    // A growing pause would keep a test waiting long after its API server is back.
                    Err(_) => {
                        tokio::time::sleep(Duration::from_millis(500)).await;
                        continue;
                    }
                };
                kept.lock().unwrap().push(Change { version: version(&object), seen: Utc::now(), deleted, object });
            }
        });
        until("the history has begun", || is_listed.borrow().then_some(()));
        History { changes, task: task.abort_handle() }
    }
}

/// One state of an object.
#[derive(Clone)]
pub struct Change {
    pub version: u64,
    /// When the tests heard of it, which on a loaded machine may be long after it happened.
    pub seen: Time,
    pub deleted: bool,
    pub object: Value,
}

/// Every state that some objects have been in.
pub struct History {
    changes: Arc<Mutex<Vec<Change>>>,
    task: AbortHandle,
}

impl History {
    pub fn changes(&self) -> Vec<Change> {
        self.changes.lock().unwrap().clone()
    }

    /// The last state of each object, be it gone.
    pub fn latest(&self) -> Vec<Value> {
        let changes = self.changes.lock().unwrap();
        let newest_first = changes.iter().rev().map(|change| &change.object);
        newest_first.unique_by(|object| object["metadata"]["name"].as_str()).cloned().collect()
    }

    /// The first state of the named object that `holds`, waiting for one if need be.
    #[track_caller]
    pub fn first(&self, name: &str, what: &str, holds: impl Fn(&Value) -> bool) -> Value {
        until(&format!("{name} {what}"), || {
            let changes = self.changes.lock().unwrap();
            let mut states = changes.iter().map(|change| &change.object);
            states.find(|object| object["metadata"]["name"] == name && holds(object)).cloned()
        })
    }
}

impl Drop for History {
    fn drop(&mut self) {
        self.task.abort();
    }
}
