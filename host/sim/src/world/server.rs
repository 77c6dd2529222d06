//! An API server in memory: versions, preconditions, finalizers and the status subresource. It queues each write for
//! the watchers.

use std::{
    borrow::Cow,
    collections::{BTreeMap, HashMap, VecDeque},
    rc::Rc,
    sync::Arc,
};

use chrono::SubsecRound;
use itertools::Itertools;
use serde_json::{Value, json, value::RawValue};
use tranche_api::{
    FastHash, Key, Kind, Meta, Name, Object, Time,
    cgu::{Cgu, ClusterGroupUpgradeStatus as Status},
    labels,
    object::{Body, Parts},
    owned::Content,
    policy::{Listed, Root},
};
use tranche_engine::{Request, RequestError, Verb};

use super::{
    admission::{self, refusal},
    child::{ChildPolicy, ManagedFields},
    stored::{JsonText, Stored, parse, to_text},
};

/// The fields of `metadata` that no patch changes.
const SERVER_FIELDS: [&str; 7] =
    ["name", "namespace", "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp"];

/// Past this many planned clusters, a rollout's status is not turned into a patch and back at every write.
const LARGE: usize = 100;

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
    objects: BTreeMap<Kind, HashMap<Key, Rc<Stored>, FastHash>>,
    version: u64,
    /// What its clock reads.
    pub now: Time,
    unseen: VecDeque<Write>,
    /// The spec of the last action of each name, as text and as it was read. A fleet's are alike, and share one copy.
    action_specs: HashMap<Name, (Rc<RawValue>, Content), FastHash>,
}

impl Server {
    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Rc<Stored>> {
        self.objects.get(&kind)?.get(key)
    }

    /// The objects of a kind, by namespace and name.
    pub fn list(&self, kind: Kind) -> impl Iterator<Item = &Rc<Stored>> {
        self.objects.get(&kind).into_iter().flat_map(HashMap::values).sorted_by(|a, b| a.object.key.cmp(&b.object.key))
    }

    /// How many objects there are.
    pub fn count(&self) -> usize {
        self.objects.values().map(HashMap::len).sum()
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
            Verb::Create(object) => self.create(*kind, &without_status(object), now)?,
            Verb::Patch(patch) => self.patch(*kind, key, Part::Main, patch)?,
            Verb::Save(save) if save.status.remediation_plan.iter().flatten().nth(LARGE).is_some() => {
                self.save_large(key, &save.read.metadata, &save.status)?
            }
            Verb::Save(save) => self.patch(*kind, key, Part::Status, &save.patch())?,
            Verb::PatchStatus(patch) => self.patch(*kind, key, Part::Status, patch)?,
            Verb::Delete(uid) => return self.delete(*kind, key, Some(uid), now).map(|()| None),
        };
        Ok((*kind != Kind::Event).then(|| stored.object.clone()))
    }

    /// Creates an object, with any status that it carries.
    pub fn create(&mut self, kind: Kind, json: &Value, now: Time) -> Reply {
        let Some(mut metadata) = json["metadata"].as_object().cloned() else {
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
        let mut metadata = Value::Object(metadata);
        metadata["uid"] = uid(serial).into();
        // A policy that was saved from a hub keeps the record of when it was written.
        if kind != Kind::Policy || metadata.get("managedFields").is_none() {
            (metadata["generation"], metadata["creationTimestamp"]) = (1.into(), timestamp(now));
            self.record_write(kind, &mut metadata);
        }
        admission::check_texts(kind, json)?;
        let meta = admission::metadata(kind, &metadata)?;
        if kind == Kind::Event {
            let (meta, mut json) = (self.next_meta(meta), json.clone());
            metadata["resourceVersion"] = meta.resource_version.as_str().into();
            json["metadata"] = metadata;
            return Ok(self.store(Stored::event(meta, json)));
        }
        let stored = self.admit(kind, meta, JsonText::new(&metadata, &admission::with_defaults(kind, json)))?;
        if self.get(kind, &stored.object.key).is_some() {
            return Err(refusal(409, format!("{} already exists", describe(kind, &stored.object.key))));
        }
        Ok(self.store(stored))
    }

    /// Applies a JSON merge patch, in which a `resourceVersion` or `uid` is a precondition.
    pub fn patch(&mut self, kind: Kind, key: &Key, part: Part, patch: &Value) -> Reply {
        let old = self.find(kind, key)?;
        check_preconditions(&old, patch["metadata"]["resourceVersion"].as_str(), patch["metadata"]["uid"].as_str())?;
        let before = whole_text(&old);
        let new = match (part, patch.get("status")) {
            (Part::Main, _) => self.patch_main(&old, before, patch)?,
            (Part::Status, Some(patch)) => self.patch_status(&old, before, patch)?,
            (Part::Status, None) => None,
        };
        let Some(mut new) = new else { return Ok(old) };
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

    /// The next version, unless the patch changes nothing.
    fn patch_main(&self, old: &Stored, before: JsonText, patch: &Value) -> Result<Option<Stored>, RequestError> {
        if !patch.is_object() || patch.get("metadata").is_some_and(|metadata| !metadata.is_object()) {
            return Err(refusal(400, "a merge patch and its metadata must be JSON objects"));
        }
        let (kind, mut json) = (old.object.kind, parse(Some(&before.clone().with_status(None).text(""))));
        let mut metadata = json["metadata"].take();
        let mut of_metadata = patch["metadata"].as_object().cloned().unwrap_or_default();
        of_metadata.retain(|field, _| !SERVER_FIELDS.contains(&field.as_str()));
        json_patch::merge(&mut metadata, &of_metadata.into());
        json_patch::merge(&mut json, patch);
        let after = JsonText::new(&metadata, &admission::with_defaults(kind, &json)).with_status(before.status.clone());
        let is_new_generation = after.content() != before.content();
        if !is_new_generation && after.metadata.get() == before.metadata.get() {
            return Ok(None);
        }
        metadata["generation"] = (old.meta.generation + i64::from(is_new_generation)).into();
        self.record_write(kind, &mut metadata);
        self.admit(kind, admission::metadata(kind, &metadata)?, after.with_metadata(&metadata)).map(Some)
    }

    /// The same for the status.
    fn patch_status(&self, old: &Stored, before: JsonText, patch: &Value) -> Result<Option<Stored>, RequestError> {
        let old_text = before.status.as_deref().map(RawValue::get);
        let mut status = parse(old_text);
        json_patch::merge(&mut status, patch);
        let text = (!status.is_null()).then(|| to_text(&status));
        if text.as_deref().map(RawValue::get) == old_text {
            return Ok(None);
        }
        admission::check_texts(old.object.kind, &Value::from_iter([("status", status)]))?;
        self.admit(old.object.kind, old.meta.clone(), before.with_status(text)).map(Some)
    }

    /// Deletes an object, or marks it if it has finalizers.
    pub fn delete(&mut self, kind: Kind, key: &Key, uid: Option<&str>, now: Time) -> Result<(), RequestError> {
        let old = self.find(kind, key)?;
        check_preconditions(&old, None, uid)?;
        if old.meta.finalizers.is_empty() {
            self.commit(kind, key.clone(), None);
        } else if old.meta.deletion_timestamp.is_none() {
            let before = whole_text(&old);
            let mut metadata = parse(Some(before.metadata.get()));
            metadata["deletionTimestamp"] = timestamp(now);
            metadata["generation"] = (old.meta.generation + 1).into();
            let document = before.with_metadata(&metadata);
            self.store(self.admit(kind, admission::metadata(kind, &metadata)?, document)?);
        }
        Ok(())
    }

    /// Replaces an object's whole status.
    pub fn set_status(&mut self, kind: Kind, key: &Key, status: &impl serde::Serialize) -> Reply {
        let old = self.find(kind, key)?;
        let document = whole_text(&old).with_status(Some(to_text(status)));
        Ok(self.store(self.admit(kind, old.meta.clone(), document)?))
    }

    /// Writes a root policy's list of clusters and their compliance. An empty list is left out, as Go leaves it out.
    pub fn set_compliance(&mut self, key: &Key, clusters: Listed) {
        let clusters = Some(Arc::new(clusters)).filter(|clusters| clusters.iter().next().is_some());
        let Some(old) = self.get(Kind::Policy, key).filter(|old| old.compliance() != clusters.as_ref()) else { return };
        let Body::Root(root) = &old.object.body else { return };
        let (meta, body) = (self.next_meta(old.meta.clone()), Body::Root(Box::new(Root { clusters, ..*root.clone() })));
        let object = Object { kind: Kind::Policy, key: key.clone(), version: self.version + 1, body };
        self.store(Stored::new(meta, object, old.document.clone(), None));
    }

    /// Creates or replaces a child policy. A name that is too long is refused.
    pub fn put_child(&mut self, key: &Key, child: ChildPolicy) -> Reply {
        let (old, version) = (self.get(Kind::Policy, key), self.version + 1);
        let mut meta = self.next_meta(old.map(|old| old.meta.clone()).unwrap_or_else(|| Meta {
            namespace: key.namespace.clone(),
            name: key.name.clone(),
            uid: uid(version).into(),
            ..Meta::default()
        }));
        let before = old.and_then(|old| old.child.as_deref());
        if before.is_none_or(|before| !Rc::ptr_eq(&before.content, &child.content)) {
            (meta.labels, meta.annotations) = (child.content.labels.clone(), child.content.annotations.clone());
            let root = format!("{:.1$}", key.name, labels::MAX_VALUE);
            meta.labels.insert(labels::ROOT_POLICY.into(), root.trim_end_matches(['-', '.']).into());
            admission::check_metadata(Kind::Policy, &meta)?;
            admission::check_size(child.spec().len())?;
        }
        child.stamp(&mut meta);
        let object = Object { kind: Kind::Policy, key: key.clone(), version, body: child.body(&meta) };
        Ok(self.store(Stored::new(meta, object, None, Some(child))))
    }

    /// Notes in a policy's `managedFields` that a user has written it. Nobody reads those of other kinds.
    fn record_write(&self, kind: Kind, metadata: &mut Value) {
        if kind == Kind::Policy {
            let entries = tranche_api::items(&metadata["managedFields"]).iter();
            let of_status = entries.filter(|entry| entry["subresource"] == "status").cloned();
            let ours = json!(ManagedFields::of_spec("kubectl", self.now));
            metadata["managedFields"] = [ours].into_iter().chain(of_status).collect();
        }
    }

    /// Does what the patch for this status would.
    fn save_large(&mut self, key: &Key, read: &Meta, status: &Arc<Status>) -> Reply {
        let (kind, version) = (Kind::ClusterGroupUpgrade, self.version + 1);
        let old = self.find(kind, key)?;
        check_preconditions(&old, Some(&read.resource_version), None)?;
        let (Body::Cgu(cgu), Some(document)) = (&old.object.body, &old.document) else { return Ok(old) };
        let (meta, document) = (self.next_meta(old.meta.clone()), document.clone().with_status(None));
        // The core keeps a status within the API server's limits. Tests hold it to that, and a user's run is spared the time.
        if cfg!(debug_assertions) {
            admission::check_texts(kind, &json!({ "status": { "conditions": status.conditions } }))?;
            admission::check_size(document.text(&meta.resource_version).len() + to_text(status).get().len())?;
        }
        let cgu = Cgu { metadata: meta.clone(), status: status.clone(), ..Cgu::clone(cgu) };
        let object = Object { kind, key: key.clone(), version, body: Body::Cgu(Arc::new(cgu)) };
        Ok(self.store(Stored::new(meta, object, Some(document), None)))
    }

    fn find(&self, kind: Kind, key: &Key) -> Reply {
        self.get(kind, key).cloned().ok_or_else(|| refusal(404, format!("{} not found", describe(kind, key))))
    }

    fn next_meta(&self, meta: Meta) -> Meta {
        Meta { resource_version: (self.version + 1).to_string().into(), ..meta }
    }

    /// Checks an object whose metadata is sound, and gives it the next version.
    fn admit(&self, kind: Kind, meta: Meta, document: JsonText) -> Result<Stored, RequestError> {
        let meta = self.next_meta(meta);
        let text = document.text(&meta.resource_version);
        admission::check_size(text.len())?;
        let old = self.get(kind, &meta.key());
        let parts =
            Parts { metadata: meta.clone(), spec: document.spec.as_deref(), status: document.status.as_deref() };
        let mut object = Object::from_parts(kind, parts, &text).map_err(|error| refusal(400, error))?;
        admission::check_rules(&object, old.map(|old| &old.object))?;
        if let Body::Root(root) = &mut object.body {
            root.clusters = old.and_then(|old| old.compliance().cloned());
        }
        let child = matches!(object.body, Body::Child(_)).then(|| ChildPolicy::read(&parse(Some(&text)), self.now));
        Ok(Stored::new(meta, object, Some(document), child))
    }

    fn share_action_spec(&mut self, Stored { object, document, .. }: &mut Stored) {
        if let (Body::Owned(owned), Some(JsonText { spec: Some(spec), .. })) = (&mut object.body, document)
            && let Some(content @ Content::Action(_)) = &mut owned.content
        {
            match self.action_specs.get(&object.key.name).filter(|(last, _)| last.get() == spec.get()) {
                Some(last) => (*spec, *content) = last.clone(),
                None => _ = self.action_specs.insert(object.key.name.clone(), (spec.clone(), content.clone())),
            }
        }
    }

    fn store(&mut self, mut stored: Stored) -> Rc<Stored> {
        self.share_action_spec(&mut stored);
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

/// An object as text, even if it is not kept so.
fn whole_text(stored: &Stored) -> JsonText {
    let is_whole = |document: &JsonText| document.status.is_some() || !matches!(stored.object.body, Body::Cgu(_));
    stored.document.clone().filter(is_whole).unwrap_or_else(|| {
        let json = stored.to_json();
        JsonText::new(&json["metadata"], &json)
    })
}

fn check_preconditions(stored: &Stored, version: Option<&str>, uid: Option<&str>) -> Result<(), RequestError> {
    let fields = [("resourceVersion", version, &stored.meta.resource_version), ("uid", uid, &stored.meta.uid)];
    let Some((field, ..)) = fields.iter().find(|(_, wanted, actual)| wanted.is_some_and(|it| it != *actual)) else {
        return Ok(());
    };
    let object = describe(stored.object.kind, &stored.object.key);
    Err(refusal(409, format!("Operation cannot be fulfilled on {object}: its {field} has changed")))
}

fn uid(serial: u64) -> String {
    format!("00000000-0000-4000-8000-{serial:012x}")
}

fn without_status(object: &Value) -> Cow<'_, Value> {
    let mut object = Cow::Borrowed(object);
    if object.get("status").is_some() {
        json_patch::merge(object.to_mut(), &json!({ "status": null }));
    }
    object
}

fn describe(kind: Kind, key: &Key) -> String {
    let resource = kind.resource();
    format!("{}.{} {:?}", resource.plural, resource.group, key.name)
}

/// A time as the API server writes it, in whole seconds.
pub fn timestamp(time: Time) -> Value {
    json!(time.trunc_subsecs(0))
}

#[cfg(test)]
mod tests;
