//! The objects that plugins ask for: what a manifest may say, what goes to the hub, and the requests that apply or
//! remove one.
//!
//! An object on a spoke goes to the hub inside a ManifestWork. Only an object with the right owner label is ever changed
//! or deleted, and each such write names its uid.

use std::sync::Arc;

use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Meta, Name,
    cgu::{ObjectId, PluginObject},
    labels,
    plugin::GroupKind,
};

use crate::{hook::WantedObject, outside::sha256};

/// The most objects that one plugin may have for one cluster, or for the rollout.
pub const MAX_OBJECTS: usize = 16;
/// How the name of the ManifestWork begins that takes an object to a spoke.
pub const WORK_PREFIX: &str = "tranche-plugin-";
/// The most bytes of one manifest. OCM refuses a ManifestWork of 500 KB.
const MAX_MANIFEST: usize = 256 << 10;
/// What a manifest's `metadata` may have. Finalizers and owners would keep the host from removing it, or remove others.
const METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];
/// The beginnings of the label and annotation keys by which Tranche knows its own objects.
const RESERVED: [&str; 3] = ["tranche.dev/", "openshift-cluster-group-upgrades/", "cluster-group-upgrades-operator/"];

impl WantedObject {
    /// Reads a manifest. `id` says whom it is for and where, and gets the rest from the manifest.
    pub fn parse(id: ObjectId, json: &str, keep: bool) -> Result<WantedObject, String> {
        if json.len() > MAX_MANIFEST {
            return Err(format!("it has {} bytes, and {MAX_MANIFEST} is the most", json.len()));
        }
        let manifest: Value = serde_json::from_str(json).map_err(|error| format!("it is not JSON: {error}"))?;
        let text = |pointer: &str| manifest.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
        let (group, version) = text("/apiVersion").split_once('/').unwrap_or(("", text("/apiVersion")));
        let (kind, namespace, name) = (text("/kind"), text("/metadata/namespace"), text("/metadata/name"));
        for (field, is_legal) in [
            ("apiVersion", labels::is_subdomain(version) && (group.is_empty() || labels::is_subdomain(group))),
            ("kind", labels::is_subdomain(&kind.to_ascii_lowercase()) && !kind.contains('.')),
            ("metadata.namespace", manifest["metadata"].get("namespace").is_none() || labels::is_subdomain(namespace)),
            ("metadata.name", labels::is_subdomain(name)),
        ] {
            if !is_legal {
                return Err(format!("its {field} is missing or illegal"));
            }
        }
        check_metadata(&manifest["metadata"])?;
        let kind = GroupKind { group: group.into(), kind: kind.into() };
        let id = ObjectId { kind, namespace: namespace.into(), name: name.into(), ..id };
        Ok(WantedObject { id, manifest: Arc::new(manifest), keep })
    }
}

fn check_metadata(metadata: &Value) -> Result<(), String> {
    let mut fields = metadata.as_object().into_iter().flat_map(|fields| fields.keys());
    if let Some(field) = fields.find(|field| !METADATA.contains(&field.as_str())) {
        return Err(format!("it sets metadata.{field}, and may set only {}", METADATA.join(", ")));
    }
    for (field, map) in ["labels", "annotations"].into_iter().filter_map(|field| Some((field, metadata.get(field)?))) {
        let mut keys = map.as_object().ok_or_else(|| format!("its metadata.{field} is no map"))?.keys();
        if let Some(key) = keys.find(|key| RESERVED.iter().any(|prefix| key.starts_with(prefix))) {
            return Err(format!("the key {key:?} in its metadata.{field} is Tranche's own"));
        }
    }
    Ok(())
}

fn short_hash(parts: &[&str]) -> Name {
    sha256(parts.join("/").as_bytes())["sha256:".len()..][..20].into()
}

/// The value of the owner label. It is the same in every attempt, so that a retry finds the objects that were kept.
pub fn owner(cgu: &Meta, id: &ObjectId) -> Name {
    short_hash(&[&cgu.uid, &id.plugin, &id.cluster])
}

fn turn_of(listed: &PluginObject) -> String {
    format!("{}.{}", listed.attempt, listed.turn)
}

/// Gives an object, as JSON, the label and the annotation that say whose it is.
pub fn mark(object: &mut Value, listed: &PluginObject) {
    object["metadata"]["labels"][labels::PLUGIN_OWNER] = json!(listed.owner);
    object["metadata"]["annotations"][labels::TURN] = json!(turn_of(listed));
}

/// Whether an object was made for this owner, in any turn.
pub(crate) fn is_owned_by(object: &Value, owner: &str) -> bool {
    object["metadata"]["labels"][labels::PLUGIN_OWNER] == owner
}

/// Whether an object is the one that is listed. That of an earlier turn can linger, and its status says nothing of this one.
pub fn is_current(object: &Value, listed: &PluginObject) -> bool {
    let metadata = &object["metadata"];
    is_owned_by(object, &listed.owner)
        && metadata["annotations"][labels::TURN] == turn_of(listed)
        && metadata["deletionTimestamp"].is_null()
}

/// An object in words, such as `AnsibleJob.tower.ansible.com ops/drain-a`.
pub fn describe(id: &ObjectId) -> String {
    let key = Key::new(id.namespace.clone(), id.name.clone());
    if id.on_spoke { format!("{} {key} on {}", id.kind, id.cluster) } else { format!("{} {key}", id.kind) }
}

/// How a rollout wants one of its plugins' objects to be.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DesiredObject {
    /// The object.
    pub object: PluginObject,
    /// What it is to say; `None` if it is to be gone.
    pub manifest: Option<Arc<Value>>,
}

/// What has come of a [`DesiredObject`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ObjectResult {
    /// The hub is as desired.
    Done,
    /// It is not, for this reason, and is tried again.
    Failing(String),
    /// The same, and the API server has refused or failed for long.
    Refused(String),
}

/// A request about a hub object of any kind. Its answer is the object's metadata, or nothing for a delete.
#[derive(Clone, Debug, PartialEq)]
pub enum ObjectVerb {
    /// Read it.
    Get,
    /// Create it from this whole object.
    Create(Value),
    /// Apply this whole object as a JSON merge patch. Its `metadata.uid` is a precondition.
    Patch(Value),
    /// Delete it and its dependents, if it has this uid.
    Delete(Name),
}

impl DesiredObject {
    /// The hub object that stands for it.
    pub fn address(&self) -> (GroupKind, Key) {
        let PluginObject { id, owner, .. } = &self.object;
        if !id.on_spoke {
            return (id.kind.clone(), Key::new(id.namespace.clone(), id.name.clone()));
        }
        let name = format!("{WORK_PREFIX}{}", short_hash(&[owner, &id.kind.to_string(), &id.namespace, &id.name]));
        (Kind::ManifestWork.group_kind(), Key::new(id.cluster.clone(), name))
    }

    /// The write that is needed, given what the hub has at that address. An error says why none can be made now.
    pub fn write(&self, cgu: &Meta, found: Option<&Meta>) -> Result<Option<ObjectVerb>, &'static str> {
        let own = found.filter(|found| found.labels.get(labels::PLUGIN_OWNER) == Some(&self.object.owner));
        let live = own.filter(|own| own.deletion_timestamp.is_none());
        let Some(manifest) = &self.manifest else { return Ok(live.map(|live| ObjectVerb::Delete(live.uid.clone()))) };
        let digest = sha256(manifest.to_string().as_bytes());
        let is_earlier = |live: &Meta| live.annotation(labels::TURN) != Some(&turn_of(&self.object));
        match (found, live) {
            (None, _) => Ok(Some(ObjectVerb::Create(self.body(cgu, manifest, digest)))),
            (_, Some(live)) if is_earlier(live) && !self.object.keep => {
                Err("one of that name is left from an earlier turn")
            }
            (_, Some(live)) if !is_earlier(live) && live.annotation(labels::APPLIED) == Some(&digest) => Ok(None),
            (_, Some(live)) => {
                let mut patch = self.body(cgu, manifest, digest);
                patch["metadata"]["uid"] = json!(live.uid);
                Ok(Some(ObjectVerb::Patch(patch)))
            }
            _ if own.is_some() => Err("an earlier one of that name is still being deleted"),
            _ => Err(NOT_OURS),
        }
    }

    fn body(&self, cgu: &Meta, manifest: &Value, digest: String) -> Value {
        let id = &self.object.id;
        let made_for = format!("plugin {} of {} {}", id.plugin, cgu.key(), id.cluster);
        let marked = |mut object: Value| {
            mark(&mut object, &self.object);
            object["metadata"]["annotations"][labels::MADE_FOR] = json!(made_for.trim_end());
            object["metadata"]["annotations"][labels::APPLIED] = json!(digest);
            object
        };
        let (work, (_, key)) = (Kind::ManifestWork.resource(), self.address());
        match marked(manifest.clone()) {
            object if id.on_spoke => marked(json!({
                "apiVersion": work.api_version(),
                "kind": work.kind,
                "metadata": { "namespace": key.namespace, "name": key.name },
                "spec": { "workload": { "manifests": [object] } },
            })),
            object => object,
        }
    }
}

/// Why an object that someone else has made is not applied.
pub(crate) const NOT_OURS: &str = "one of that name exists, and was not made for this plugin and subject";

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(metadata: Value) -> Result<WantedObject, String> {
        let manifest = json!({ "apiVersion": "batch/v1", "kind": "Job", "metadata": metadata });
        WantedObject::parse(ObjectId::default(), &manifest.to_string(), false)
    }

    #[test]
    fn a_manifest_names_its_object() {
        assert_eq!(describe(&parse(json!({ "namespace": "ops", "name": "a" })).unwrap().id), "Job.batch ops/a");
    }

    #[test]
    fn a_manifest_that_could_outstay_the_close_or_pass_for_another_is_refused() {
        for (metadata, words) in [
            (json!({ "generateName": "a-" }), "metadata.name is missing"),
            (json!({ "name": "../a" }), "metadata.name is missing or illegal"),
            (json!({ "name": "a", "namespace": 7 }), "metadata.namespace"),
            (json!({ "name": "a", "finalizers": ["f"] }), "metadata.finalizers"),
            (json!({ "name": "a", "ownerReferences": [] }), "metadata.ownerReferences"),
            (json!({ "name": "a", "labels": [] }), "is no map"),
            (json!({ "name": "a", "labels": { labels::PLUGIN_OWNER: "x" } }), "Tranche's own"),
            (json!({ "name": "a", "labels": { labels::OWNER: "x" } }), "Tranche's own"),
            (json!("a"), "metadata.name is missing"),
        ] {
            let error = parse(metadata).unwrap_err();
            assert!(error.contains(words), "{error}");
        }
    }
}
