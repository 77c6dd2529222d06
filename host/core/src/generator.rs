//! What the reconcilers that generate rollouts have in common: [`crate::campaign`], [`crate::ibgu`] and [`crate::day0`].
//!
//! None holds any state. A reconcile compares the hub with what it should be, and asks for the difference.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tranche_api::{Key, Kind, Meta, Name, Time, cgu::ClusterGroupUpgradeSpec, object::Whole};

use crate::{
    hub::{Address, Hub, Topic},
    rollout::Event,
};

/// All that a reconcile looks at.
#[derive(Clone, Copy)]
pub struct GeneratorInput<'a> {
    /// The time.
    pub now: Time,
    /// Since when every reconcile has asked for something.
    pub busy_since: Time,
    /// The watched part of the hub.
    pub hub: &'a Hub,
    /// The objects that the last reconcile asked for; `None` for one that the hub lacks.
    pub fetched: &'a BTreeMap<Address, Option<Whole>>,
    /// Why the API server refuses a request about an object.
    pub refusals: &'a BTreeMap<Address, String>,
}

/// What a reconcile asks for.
#[derive(Debug, Default)]
pub struct GeneratorOutput {
    /// Writes, which may be made in any order. The next reconcile follows when all have been answered.
    pub writes: Vec<(Address, ObjectWrite)>,
    /// The objects to read whole. What was read of any other is forgotten.
    pub reads: Vec<Address>,
    /// Those of them that it waits for. No watch tells of these, so they are read again, with a backoff.
    pub missing: Vec<Address>,
    /// What holds it up, for a user to mend. It is recorded once for as long as it stays the same.
    pub event: Option<ObjectEvent>,
    /// The same for a wait that may be quite in order, which is only logged.
    pub log: Option<String>,
    /// The parts of the hub that it depends on.
    pub topics: Vec<Topic>,
    /// When it must run again, even if nothing changes.
    pub requeue_at: Option<Time>,
    /// The same for the end of a long wait, during which it does not count as busy.
    pub deadline: Option<Time>,
}

/// A write to one object.
#[derive(Debug)]
pub enum ObjectWrite {
    /// Make it from this whole object.
    Create(Value),
    /// Delete it, if it has this uid.
    Delete(Name),
    /// Apply this JSON merge patch, and then record the Event.
    #[allow(missing_docs)]
    Patch { patch: Value, event: Option<Box<ObjectEvent>> },
    /// Replace its status, if it still has this `resourceVersion`, and then record the Event.
    #[allow(missing_docs)]
    Status { version: Name, old: Value, new: Value, event: Option<Box<ObjectEvent>> },
}

/// An Event, and the object that it is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct ObjectEvent {
    pub about: ObjectRef,
    pub event: Event,
}

/// Names one object, and no later one of the same name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub struct ObjectRef {
    pub kind: Kind,
    pub key: Key,
    pub uid: Name,
}

impl ObjectRef {
    /// The object that has this metadata.
    pub fn new(kind: Kind, metadata: &Meta) -> ObjectRef {
        ObjectRef { kind, key: metadata.key(), uid: metadata.uid.clone() }
    }

    /// The write that makes an object, which this one owns. `object` needs no type or name.
    pub(crate) fn create(&self, kind: Kind, key: Key, mut object: Value) -> (Address, ObjectWrite) {
        let (own, resource) = (self.kind.resource(), kind.resource());
        (object["apiVersion"], object["kind"]) = (json!(resource.api_version()), json!(resource.kind));
        let metadata = &mut object["metadata"];
        (metadata["namespace"], metadata["name"]) = (json!(key.namespace), json!(key.name));
        metadata["ownerReferences"] = json!([{
            "apiVersion": own.api_version(), "kind": own.kind, "name": self.key.name, "uid": self.uid,
            "controller": true, "blockOwnerDeletion": true,
        }]);
        ((kind, key), ObjectWrite::Create(object))
    }

    /// The same for a rollout.
    pub(crate) fn create_cgu(
        &self,
        key: Key,
        metadata: Value,
        spec: &ClusterGroupUpgradeSpec,
    ) -> (Address, ObjectWrite) {
        let mut object = json!({ "metadata": metadata, "spec": spec });
        // TALM's CGUs have this, and its suite looks for it.
        object["spec"]["preCachingConfigRef"] = json!({});
        self.create(Kind::ClusterGroupUpgrade, key, object)
    }

    pub(crate) fn event(&self, warning: bool, reason: &'static str, note: String) -> ObjectEvent {
        ObjectEvent { about: self.clone(), event: Event { warning, ..Event::new(reason, "CreateRollout", note) } }
    }
}

impl GeneratorInput<'_> {
    /// The first of these objects that the API server refuses a request about, in words.
    pub(crate) fn refusal<'a>(&self, addresses: impl IntoIterator<Item = &'a Address>) -> Option<String> {
        addresses.into_iter().find_map(|address @ (kind, key)| {
            Some(format!("the API server refuses a request for {kind} {key}: {}", self.refusals.get(address)?))
        })
    }
}

impl GeneratorOutput {
    /// The objects that it reads or writes.
    pub fn addresses(&self) -> impl Iterator<Item = &Address> {
        self.writes.iter().map(|(address, _)| address).chain(&self.reads)
    }
}
