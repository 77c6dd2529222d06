//! An API server in memory.

use std::{
    borrow::Cow,
    collections::{BTreeMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Meta, Object, Time,
    cgu::{Cgu, ClusterGroupUpgradeStatus as Status},
    labels,
    object::Body,
    policy::Listed,
};
use tranche_engine::{Request, RequestError, Verb};

use super::{
    admission::{self, refusal},
    child::{ChildPolicy, ManagedFields},
};

/// The fields of `metadata` that no patch changes.
const SERVER_FIELDS: [&str; 7] =
    ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"];

/// Past this many planned clusters, a rollout's status is not kept as JSON.
const LARGE: usize = 1000;

/// One version of an object.
#[derive(Clone, Debug)]
pub struct Stored {
    /// The whole object, but for a status that lists a fleet: a root policy's, or a large rollout's. That is only in
    /// `object`, since turning it to and from JSON at every write would take most of a run's time. For the
    /// same reason, it is null for a child policy that the propagator or a site has written.
    pub json: Value,
    /// A child policy's spec and status.
    pub child: Option<Box<ChildPolicy>>,
    pub meta: Meta,
    /// What the engine reads of it.
    pub object: Object,
}

/// A write that changed something.
pub struct Write {
    pub kind: Kind,
    pub key: Key,
    /// The `resourceVersion` of the write, which a deleted object does not show.
    pub version: u64,
    pub old: Option<Rc<Stored>>,
    pub new: Option<Rc<Stored>>,
}

/// The part of an object that a patch is sent to.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Main,
    Status,
}

type Reply = Result<Rc<Stored>, RequestError>;

/// The objects of a hub.
#[derive(Default)]
pub struct Server {
    objects: BTreeMap<Kind, BTreeMap<Key, Rc<Stored>>>,
    version: u64,
    /// What its clock reads.
    pub now: Time,
    unseen: VecDeque<Write>,
}

impl Server {
    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Rc<Stored>> {
        self.objects.get(&kind)?.get(key)
    }

    pub fn list(&self, kind: Kind) -> impl Iterator<Item = &Rc<Stored>> {
        self.objects.get(&kind).into_iter().flat_map(BTreeMap::values)
    }

    /// How many objects there are.
    pub fn count(&self) -> usize {
        self.objects.values().map(BTreeMap::len).sum()
    }

    /// Takes the oldest write that the watchers have not been told of.
    pub fn next_write(&mut self) -> Option<Write> {
        self.unseen.pop_front()
    }

    /// Answers a request of the engine's.
    pub fn serve(&mut self, request: &Request, now: Time) -> Result<Option<Object>, RequestError> {
        let Request { kind, key, verb } = request;
        let stored = match verb {
            Verb::Get | Verb::Read => self.find(*kind, key)?,
            Verb::Create(object) => self.create(*kind, without_status(object), now)?,
            Verb::Patch(patch) => self.patch(*kind, key, Part::Main, patch)?,
            Verb::Save(save) if save.status.remediation_plan.iter().map(Vec::len).sum::<usize>() > LARGE => {
                self.save_large(key, &save.read.metadata, &save.status)?
            }
            Verb::Save(save) => self.patch(*kind, key, Part::Status, &save.patch())?,
            Verb::PatchStatus(patch) => self.patch(*kind, key, Part::Status, patch)?,
            Verb::Delete(uid) => return self.delete(*kind, key, Some(uid), now).map(|()| None),
        };
        Ok((*kind != Kind::Event).then(|| stored.object.clone()))
    }

    /// Creates an object, with any status that it carries.
    pub fn create(&mut self, kind: Kind, mut json: Value, now: Time) -> Reply {
        let Some(Value::Object(metadata)) = json.get_mut("metadata") else {
            return Err(refusal(400, "metadata: is required"));
        };
        let serial = self.version + 1;
        if let Some(prefix) = metadata.get("generateName").and_then(Value::as_str) {
            let name = format!("{prefix:.58}{serial:05x}");
            metadata.entry("name").or_insert(name.into());
        }
        if !kind.resource().namespaced {
            metadata.remove("namespace");
        }
        metadata.remove("deletionTimestamp");
        metadata.insert("uid".into(), uid(serial).into());
        // A policy that was saved from a hub keeps the record of when it was written.
        if kind != Kind::Policy || !metadata.contains_key("managedFields") {
            metadata.insert("generation".into(), 1.into());
            metadata.insert("creationTimestamp".into(), timestamp(now));
            self.record_write(kind, &mut json);
        }
        admission::fill_defaults(kind, &mut json);
        let stored = self.admit(kind, json)?;
        if self.get(kind, &stored.object.key).is_some() {
            return Err(refusal(409, format!("{} already exists", describe(kind, &stored.object.key))));
        }
        Ok(self.store(stored))
    }

    /// Applies a JSON merge patch, in which a `resourceVersion` or `uid` is a precondition.
    pub fn patch(&mut self, kind: Kind, key: &Key, part: Part, patch: &Value) -> Reply {
        let old = self.find(kind, key)?;
        check_precondition(&old, "resourceVersion", patch["metadata"]["resourceVersion"].as_str())?;
        check_precondition(&old, "uid", patch["metadata"]["uid"].as_str())?;
        let before = old.whole();
        let mut json = Value::clone(&before);
        match (part, patch.get("status")) {
            (Part::Main, _) => patch_main(kind, &before, &mut json, patch)?,
            (Part::Status, Some(Value::Null)) => json = without_status(&json),
            (Part::Status, Some(status)) => json_patch::merge(&mut json["status"], status),
            (Part::Status, None) => {}
        }
        if json == *before {
            return Ok(old.clone());
        }
        if part == Part::Main {
            self.record_write(kind, &mut json);
        }
        let mut new = self.admit(kind, json)?;
        if old.meta.deletion_timestamp.is_some() {
            if new.meta.finalizers.iter().any(|finalizer| !old.meta.finalizers.contains(finalizer)) {
                return Err(refusal(422, "no new finalizers can be added if the object is being deleted"));
            }
            if new.meta.finalizers.is_empty() {
                // The update turns into a delete, and the reply still has the old version.
                self.commit(kind, key.clone(), None);
                new.object.version = old.object.version;
                return Ok(Rc::new(new));
            }
        }
        Ok(self.store(new))
    }

    /// Deletes an object, or marks it if it has finalizers.
    pub fn delete(&mut self, kind: Kind, key: &Key, uid: Option<&str>, now: Time) -> Result<(), RequestError> {
        let old = self.find(kind, key)?;
        check_precondition(&old, "uid", uid)?;
        if old.meta.finalizers.is_empty() {
            self.commit(kind, key.clone(), None);
        } else if old.meta.deletion_timestamp.is_none() {
            let mut json = old.to_json();
            json["metadata"]["deletionTimestamp"] = timestamp(now);
            json["metadata"]["generation"] = (old.meta.generation + 1).into();
            self.store(self.admit(kind, json)?);
        }
        Ok(())
    }

    /// Replaces an object's whole status.
    pub fn set_status(&mut self, kind: Kind, key: &Key, status: Value) -> Reply {
        let mut json = self.find(kind, key)?.to_json();
        json["status"] = status;
        Ok(self.store(self.admit(kind, json)?))
    }

    /// Writes a root policy's list of clusters and their compliance. An empty list is left out, as Go leaves it out.
    pub fn set_compliance(&mut self, key: &Key, clusters: Listed) {
        let clusters = (!clusters.is_empty()).then(|| Arc::new(clusters));
        let Some(mut new) = self.get(Kind::Policy, key).map(|old| Stored::clone(old)) else { return };
        let Body::Root(root) = &mut new.object.body else { return };
        if root.clusters != clusters {
            root.clusters = clusters;
            new.object.version = self.version + 1;
            new.meta.resource_version = new.object.version.to_string().into();
            new.json["metadata"]["resourceVersion"] = new.meta.resource_version.as_str().into();
            self.store(new);
        }
    }

    /// Creates or replaces a child policy. A name that is too long is refused.
    pub fn put_child(&mut self, key: &Key, child: ChildPolicy) -> Reply {
        let old = self.get(Kind::Policy, key);
        let version = self.version + 1;
        let mut meta = old.map(|old| old.meta.clone()).unwrap_or_else(|| Meta {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            uid: uid(version).into(),
            ..Meta::default()
        });
        let before = old.and_then(|old| old.child.as_deref());
        meta.generation = child.generation;
        meta.resource_version = version.to_string().into();
        if before.is_none_or(|before| !Rc::ptr_eq(&before.content, &child.content)) {
            (meta.labels, meta.annotations) = (child.content.labels.clone(), child.content.annotations.clone());
            let root = format!("{:.1$}", key.name, labels::MAX_VALUE);
            meta.labels.insert(labels::ROOT_POLICY.into(), root.trim_end_matches(['-', '.']).into());
            admission::check(Kind::Policy, &meta, &Value::Null, child.spec().len())?;
        }
        let object = Object::parse(Kind::Policy, &child.text(&meta)).map_err(|error| refusal(400, error))?;
        Ok(self.store(Stored { json: Value::Null, child: Some(Box::new(child)), meta, object }))
    }

    /// Notes in a policy's `managedFields` that a user has written it. Nobody reads those of other kinds.
    fn record_write(&self, kind: Kind, json: &mut Value) {
        if kind == Kind::Policy {
            let entries = tranche_api::items(&json["metadata"]["managedFields"]).iter();
            let of_status = entries.filter(|entry| entry["subresource"] == "status").cloned();
            let ours = json!(ManagedFields::of_spec("kubectl", self.now));
            json["metadata"]["managedFields"] = [ours].into_iter().chain(of_status).collect();
        }
    }

    /// Does what the patch for this status would.
    fn save_large(&mut self, key: &Key, read: &Meta, status: &Arc<Status>) -> Reply {
        let old = self.find(Kind::ClusterGroupUpgrade, key)?;
        check_precondition(&old, "resourceVersion", Some(&read.resource_version))?;
        let mut new = self.admit(Kind::ClusterGroupUpgrade, without_status(&old.json))?;
        // The core keeps a status within etcd's limit. Tests hold it to that, and a user's run is spared the time.
        let text = cfg!(debug_assertions).then(|| serde_json::to_vec(&(&new.json, status)));
        let size = text.transpose().map_err(|error| refusal(400, error))?.map_or(0, |text| text.len());
        let conditions = json!({ "status": { "conditions": status.conditions } });
        admission::check(Kind::ClusterGroupUpgrade, &new.meta, &conditions, size)?;
        if let Body::Cgu(cgu) = &mut new.object.body {
            *cgu = Arc::new(Cgu { status: status.clone(), ..Cgu::clone(cgu) });
        }
        Ok(self.store(new))
    }

    fn find(&self, kind: Kind, key: &Key) -> Reply {
        self.get(kind, key).cloned().ok_or_else(|| refusal(404, format!("{} not found", describe(kind, key))))
    }

    /// Checks an object, and gives it the next version.
    fn admit(&self, kind: Kind, mut json: Value) -> Result<Stored, RequestError> {
        json["metadata"]["resourceVersion"] = (self.version + 1).to_string().into();
        let meta = admission::metadata(&json)?;
        let text = json.to_string();
        admission::check(kind, &meta, &json, text.len())?;
        let mut object = Object::parse(kind, &text).map_err(|error| refusal(400, error))?;
        admission::check_rules(&object, self.get(kind, &object.key).map(|old| &old.object))?;
        if let Body::Root(root) = &mut object.body {
            root.clusters = self.get(kind, &object.key).and_then(|old| old.compliance().cloned());
        }
        let child = matches!(object.body, Body::Child(_)).then(|| Box::new(ChildPolicy::read(&json, self.now)));
        Ok(Stored { json, child, meta, object })
    }

    fn store(&mut self, stored: Stored) -> Rc<Stored> {
        let stored = Rc::new(stored);
        self.commit(stored.object.kind, stored.object.key.clone(), Some(stored.clone()));
        stored
    }

    fn commit(&mut self, kind: Kind, key: Key, new: Option<Rc<Stored>>) {
        self.version += 1;
        let objects = self.objects.entry(kind).or_default();
        let old = match &new {
            // Nobody reads an Event back.
            Some(_) if kind == Kind::Event => None,
            Some(new) => objects.insert(key.clone(), new.clone()),
            None => objects.remove(&key),
        };
        self.unseen.push_back(Write { kind, key, version: self.version, old, new });
    }
}

impl Stored {
    /// Its JSON, with the status of a large rollout.
    pub fn to_json(&self) -> Value {
        self.whole().into_owned()
    }

    /// Its JSON, without a status that lists a fleet.
    pub fn as_json(&self) -> &Value {
        self.child.as_ref().filter(|_| self.json.is_null()).map_or(&self.json, |child| child.json(&self.meta))
    }

    fn whole(&self) -> Cow<'_, Value> {
        if let Some(child) = self.child.as_ref().filter(|_| self.json.is_null()) {
            return Cow::Owned(child.to_json(&self.meta));
        }
        let mut json = Cow::Borrowed(&self.json);
        if let (Body::Cgu(cgu), None) = (&self.object.body, json.get("status"))
            && !cgu.status.remediation_plan.is_empty()
        {
            json.to_mut()["status"] = json!(cgu.status);
        }
        json
    }

    /// For a root policy: the clusters that its status lists, and whether each is compliant.
    pub fn compliance(&self) -> Option<&Arc<Listed>> {
        match &self.object.body {
            Body::Root(root) => root.clusters.as_ref(),
            _ => None,
        }
    }
}

fn patch_main(kind: Kind, old: &Value, json: &mut Value, patch: &Value) -> Result<(), RequestError> {
    let mut patch = without_status(patch);
    match patch.as_object_mut().map(|patch| patch.entry("metadata").or_insert(json!({}))) {
        Some(Value::Object(metadata)) => metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str())),
        _ => return Err(refusal(400, "a merge patch and its metadata must be JSON objects")),
    }
    json_patch::merge(json, &patch);
    admission::fill_defaults(kind, json);
    let mut fields = patch.as_object().into_iter().flat_map(|patch| patch.keys());
    if fields.any(|field| field != "metadata" && json.get(field) != old.get(field)) {
        json["metadata"]["generation"] = (old["metadata"]["generation"].as_i64().unwrap_or_default() + 1).into();
    }
    Ok(())
}

fn check_precondition(stored: &Stored, field: &str, wanted: Option<&str>) -> Result<(), RequestError> {
    if wanted.is_none_or(|wanted| stored.as_json()["metadata"][field] == wanted) {
        return Ok(());
    }
    let object = describe(stored.object.kind, &stored.object.key);
    Err(refusal(409, format!("Operation cannot be fulfilled on {object}: its {field} has changed")))
}

fn uid(serial: u64) -> String {
    format!("00000000-0000-4000-8000-{serial:012x}")
}

fn without_status(object: &Value) -> Value {
    let mut object = object.clone();
    if let Some(fields) = object.as_object_mut() {
        fields.remove("status");
    }
    object
}

fn describe(kind: Kind, key: &Key) -> String {
    let resource = kind.resource();
    format!("{}.{} {:?}", resource.plural, resource.group, key.name)
}

/// A time as the API server writes it, in whole seconds.
pub fn timestamp(time: Time) -> Value {
    json!(chrono::SubsecRound::trunc_subsecs(time, 0))
}

#[cfg(test)]
mod tests;
