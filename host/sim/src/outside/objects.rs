//! Hub objects of any kind, as plugins read them and remedies change them.

use std::{collections::BTreeMap, ops::Bound};

use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::{Key, Labels, Time, plugin::GroupKind};
use tranche_core::{
    grants,
    operator::SiteSelector,
    outside::{HubPage, HubQuery},
};
use tranche_engine::RequestError;

use crate::world::{refusal, timestamp};

/// The fields of `metadata` that a change leaves as they are.
const SERVER_FIELDS: [&str; 5] = ["name", "namespace", "uid", "creationTimestamp", "deletionTimestamp"];

/// A change to an object.
#[derive(Clone, Debug)]
pub enum ObjectChange {
    /// Creates this whole object, or puts it in the place of the one that is there.
    Apply(Value),
    /// Applies this JSON merge patch, to the status too.
    Merge(Value),
    /// Applies this JSON patch.
    Patch(Value),
    /// Deletes it, or marks it if it has finalizers.
    Delete,
}

impl ObjectChange {
    /// The object as the change would leave it.
    pub(crate) fn applied_to(&self, mut object: Value, now: Time) -> Result<Value, RequestError> {
        match self {
            ObjectChange::Apply(new) => object = new.clone(),
            ObjectChange::Merge(patch) => json_patch::merge(&mut object, patch),
            ObjectChange::Patch(patch) => {
                let patch = json_patch::Patch::deserialize(patch).map_err(|error| refusal(400, error))?;
                json_patch::patch(&mut object, &patch).map_err(|error| refusal(422, error))?;
            }
            ObjectChange::Delete => fill(&mut object, "deletionTimestamp", timestamp(now)),
        }
        if object["metadata"].is_object() { Ok(object) } else { Err(refusal(400, "metadata: is required")) }
    }
}

/// An object's kind and key, if it has a kind and a name.
pub(crate) fn identify(object: &Value) -> Option<(GroupKind, Key)> {
    let group = object["apiVersion"].as_str().and_then(|version| version.split_once('/')).unwrap_or_default().0;
    let kind = GroupKind { group: group.into(), kind: object["kind"].as_str()?.into() };
    let namespace = object["metadata"]["namespace"].as_str().unwrap_or_default();
    Some((kind, Key::new(namespace, object["metadata"]["name"].as_str()?)))
}

fn fill(object: &mut Value, field: &str, value: Value) {
    if let Some(metadata) = object["metadata"].as_object_mut() {
        metadata.entry(field).or_insert(value);
    }
}

pub(crate) struct Objects {
    by_kind: BTreeMap<GroupKind, BTreeMap<Key, Value>>,
    version: u64,
}

impl Objects {
    pub fn new(all: Vec<Value>, created: Time) -> Objects {
        let mut objects = Objects { by_kind: BTreeMap::new(), version: 0 };
        for object in all {
            if let Some((kind, key)) = identify(&object) {
                objects.store(kind, key, object, created);
            }
        }
        objects
    }

    pub fn get(&self, kind: &GroupKind, key: &Key) -> Option<&Value> {
        self.by_kind.get(kind)?.get(key)
    }

    /// Shows an object that is kept elsewhere as it now is.
    pub fn mirror(&mut self, kind: GroupKind, key: Key, object: Option<Value>) {
        let objects = self.by_kind.entry(kind).or_default();
        match object {
            Some(object) => objects.insert(key, object),
            None => objects.remove(&key),
        };
    }

    /// Changes an object. One that is being deleted goes once it has no finalizer.
    pub fn change_object(
        &mut self,
        kind: &GroupKind,
        key: &Key,
        change: &ObjectChange,
        now: Time,
    ) -> Result<(), RequestError> {
        let old = match (self.get(kind, key), change) {
            (Some(old), _) | (None, ObjectChange::Apply(old)) => old,
            (None, _) => return Err(refusal(404, format!("{kind} {key} not found"))),
        };
        let mut new = change.applied_to(old.clone(), now)?;
        for (field, value) in SERVER_FIELDS.iter().filter_map(|field| Some((field, old["metadata"].get(field)?))) {
            new["metadata"][field] = value.clone();
        }
        // A Namespace keeps its finalizers in its spec.
        let is_held = ["metadata", "spec"].iter().any(|part| new[part]["finalizers"].get(0).is_some());
        if new["metadata"]["deletionTimestamp"].is_string() && !is_held {
            self.mirror(kind.clone(), key.clone(), None);
        } else {
            self.store(kind.clone(), key.clone(), new, now);
        }
        Ok(())
    }

    fn store(&mut self, kind: GroupKind, key: Key, mut object: Value, now: Time) {
        self.version += 1;
        fill(&mut object, "uid", json!(format!("00000000-0000-4000-9000-{:012x}", self.version)));
        fill(&mut object, "creationTimestamp", timestamp(now));
        object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        self.mirror(kind, key, Some(object));
    }

    /// A page, cut short where it would pass `most_bytes`.
    pub fn read(&self, query: &HubQuery, most_bytes: usize) -> Result<HubPage, String> {
        let HubQuery { kind, namespace, name, .. } = query;
        let selector = Some(&query.labels).filter(|text| !text.trim().is_empty()).map(|text| {
            text.parse::<SiteSelector>().map_err(|why| format!("the label selector {text:?} is invalid: {why}"))
        });
        let selector = selector.transpose()?;
        let Some(objects) = self.by_kind.get(kind) else { return Ok(HubPage::default()) };
        check_scope(query, objects)?;
        let after = query.after.as_deref().map(|token| token.split_once('/').ok_or("the page token is invalid"));
        let after = after.transpose()?.map(|(namespace, name)| Key::new(namespace, name));
        let first = Key::new(namespace.clone(), name.clone().unwrap_or_default());
        let start = after.filter(|after| *after >= first).map_or(Bound::Included(first), Bound::Excluded);
        let found = objects.range((start, Bound::Unbounded)).take_while(|(key, _)| {
            (namespace.is_empty() || key.namespace == *namespace) && name.as_ref().is_none_or(|name| key.name == *name)
        });
        let found = found.filter(|(_, object)| {
            let labels = || Labels::deserialize(&object["metadata"]["labels"]).unwrap_or_default();
            selector.as_ref().is_none_or(|selector| selector.matches(&labels()))
        });

        let (mut page, mut size, mut last) = (HubPage::default(), 0, None::<&Key>);
        for (key, object) in found {
            let object = grants::redact(kind, object.clone());
            size += object.to_string().len();
            if size > most_bytes || page.objects.len() >= query.limit.max(1) as usize {
                let last = last.ok_or(format!("one {kind} is larger than the limit of {most_bytes} bytes"))?;
                page.next = Some(format!("{}/{}", last.namespace, last.name));
                break;
            }
            page.objects.push(object);
            last = Some(key);
        }
        Ok(page)
    }
}

/// Refuses what a real hub would. With no discovery, a kind's objects have to show whether it is namespaced.
fn check_scope(
    HubQuery { kind, namespace, name, .. }: &HubQuery,
    objects: &BTreeMap<Key, Value>,
) -> Result<(), String> {
    match objects.last_key_value().map(|(key, _)| key.namespace.is_empty()) {
        Some(true) if !namespace.is_empty() => {
            Err(format!("no {kind} in the input has a namespace: give them one, or read them with none"))
        }
        Some(false) if namespace.is_empty() && name.is_some() => {
            Err(format!("{kind} is namespaced: give a namespace with the name"))
        }
        _ => Ok(()),
    }
}
