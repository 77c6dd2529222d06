//! What goes into the engine, and the work that comes out.

use std::{collections::BTreeSet, sync::Arc};

use chrono::TimeDelta;
use serde_json::{Value, json};
use tranche_api::{
    Key, Kind, Meta, Name, Object,
    cgu::{Cgu, ClusterGroupUpgradeStatus},
    plugin::{GroupKind, HubRead, PluginSpec},
};
use tranche_core::{
    graph::{Lookup, ReleaseImage},
    hook::{Call, Component, Returned},
    objects::ObjectVerb,
};

use crate::patch;

/// Ties an answer to the work that it answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket(pub(crate) u64);

/// Something that happened.
#[derive(Debug)]
pub enum Input {
    /// A complete list of a kind, which replaces all that was known of it. The engine does nothing until it has
    /// had one for each of [`Kind::WATCHED`].
    Listed(Kind, Vec<Object>),
    /// The hub does not serve this optional kind. A later list takes that back.
    Unserved(Kind),
    /// A kind's watch has failed. Until it is resumed, what is known of the kind may be out of date.
    Interrupted(Kind),
    /// That watch is open again.
    Resumed(Kind),
    /// A watch saw an object made or changed.
    Changed(Object),
    /// A watch saw an object go.
    Deleted(Object),
    /// An object of a kind that plugins may read was made, changed or deleted.
    Touched(GroupKind, Key),
    /// The watch of such a kind in a namespace, as a grant names that, has begun or begun again, or why it cannot.
    Watching(GroupKind, Name, Result<(), String>),
    /// A request was answered: with the object as it now is, or with nothing for a delete, an Event or a remedy.
    Answered(Ticket, Result<Option<Object>, RequestError>),
    /// A request about a plugin's object was answered: with its metadata, or with nothing for a delete.
    ObjectAnswered(Ticket, Result<Option<Box<Meta>>, RequestError>),
    /// A hook call came back.
    Returned(Ticket, Returned),
    /// An update graph gave an image, or why it did not.
    LookedUp(Ticket, ReleaseImage),
    /// A component was loaded, or why it was not.
    Loaded(Ticket, Result<Component, String>),
}

/// Something to do. All that has a ticket must be answered exactly once; the engine bounds how much is in flight.
#[derive(Debug)]
pub enum Work {
    /// Send a request to the API server, once: the engine does the retrying.
    Request(Ticket, Request),
    /// Call a plugin.
    Call(Ticket, Box<Call>),
    /// Apply a JSON patch (RFC 6902) to a hub object of any kind.
    Remedy(Ticket, GroupKind, Key, Value),
    /// Send a request about a hub object that a plugin has asked for, once.
    Object(Ticket, GroupKind, Key, ObjectVerb),
    /// From now on, end every call of the components with these digests at once, also those under way.
    Revoke(BTreeSet<Name>),
    /// From now on, watch the metadata of these objects and no others, for [`Input::Touched`].
    Watch(Vec<HubRead>),
    /// Fetch and compile a plugin's component, and check its settings. Given a digest, fetch the component that has
    /// that digest instead of what the source holds now, and leave the settings unchecked.
    Load(Ticket, Box<PluginSpec>, Option<Name>),
    /// Ask an update graph, once.
    LookUp(Ticket, Box<Lookup>),
    /// Forget the component with this digest.
    Unload(Name),
}

/// Collects the work that the next poll gives out, and issues its tickets in rising order.
#[derive(Default)]
pub(crate) struct Dispatcher {
    pub work: Vec<Work>,
    issued: u64,
}

impl Dispatcher {
    /// Adds work that must be answered.
    pub fn start(&mut self, work: impl FnOnce(Ticket) -> Work) -> Ticket {
        self.issued += 1;
        self.work.push(work(Ticket(self.issued)));
        Ticket(self.issued)
    }
}

/// A request to the API server.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// The kind of object.
    pub kind: Kind,
    /// The object. The name is empty where the body has a `generateName`.
    pub key: Key,
    /// What to do with it.
    pub verb: Verb,
}

/// What a request does.
#[derive(Clone, Debug, PartialEq)]
pub enum Verb {
    /// Read it.
    Get,
    /// Read it, and answer with all of it instead of the fields that the engine caches.
    Read,
    /// Create it from this whole object.
    Create(Value),
    /// Apply this JSON merge patch. A `metadata.resourceVersion` in it is a precondition.
    Patch(Value),
    /// The same, on the status subresource.
    PatchStatus(Value),
    /// The same for a rollout, with the patch left for the driver to work out, away from the engine's loop.
    Save(Save),
    /// Delete it, if it has this uid.
    Delete(Name),
}

/// A rollout's next status.
#[derive(Clone, Debug, PartialEq)]
pub struct Save {
    /// The rollout as it was read.
    pub read: Arc<Cgu>,
    /// The status that it is to have.
    pub status: Arc<ClusterGroupUpgradeStatus>,
}

impl Save {
    /// The merge patch for the status subresource. It names the `resourceVersion` that was read.
    pub fn patch(&self) -> Value {
        let change = patch::difference(&json!(self.read.status), json!(self.status));
        patch::of_status(&self.read.metadata.resource_version, change.unwrap_or_else(|| json!({})))
    }
}

/// Why a request failed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct RequestError {
    /// The HTTP status; `None` if no reply came, in which case the write may have landed.
    pub code: Option<u16>,
    /// The API server's message, or the cause.
    pub message: String,
    /// The reply's `Retry-After`, in seconds.
    pub retry_after: Option<u32>,
}

impl RequestError {
    /// How long the API server has asked to be left alone, up to a minute.
    pub fn retry_delay(&self) -> TimeDelta {
        TimeDelta::seconds(self.retry_after.unwrap_or(0).min(60).into())
    }

    /// A create gets a 404 when its namespace or its kind is missing, which says nothing of the object.
    pub(crate) fn class(&self, is_create: bool) -> ErrorClass {
        match self.code {
            Some(404) if !is_create => ErrorClass::NotFound,
            Some(409) => ErrorClass::Conflict,
            Some(429) => ErrorClass::Throttled,
            Some(400..500) if self.code != Some(408) => ErrorClass::Refused,
            _ => ErrorClass::Unknown,
        }
    }
}

/// What a failure says about the request.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ErrorClass {
    NotFound,
    /// Our copy of the object is out of date.
    Conflict,
    /// The API server will not have it: validation, a quota, a webhook or RBAC.
    Refused,
    /// The API server is shedding load.
    Throttled,
    /// It may have landed or not.
    Unknown,
}
