//! What a reconcile is given, and what it asks for.
//!
//! An [`Output`] is complete, and replaces the one before it. Whatever it leaves out is no longer wanted.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use tranche_api::{
    FastHash, Key, Kind, Name, Time,
    cgu::{Cgu, ObjectId},
    owned::Content,
};

use super::{
    reason::PluginWait,
    state::{State, plan::Plan},
    timers::Timing,
};
use crate::{
    answers::{Answers, Query, QueryInput},
    hook::Progress,
    hub::{Address, Hub, Topic},
    objects::DesiredObject,
    plugin::{CallConfig, Unavailable},
};

/// All that a reconcile looks at.
#[derive(Clone, Copy)]
pub struct Input<'a> {
    /// The time.
    pub now: Time,
    /// The rollout as the hub stores it.
    pub cgu: &'a Cgu,
    /// The state in its status.
    pub stored: &'a State,
    /// How far that state has come, for its plugins. No admission that they are told of is ever taken back.
    pub progress: &'a Progress,
    /// Whether a later state has been sent to the hub and may yet land.
    pub saving: bool,
    /// The objects whose create has been sent, and may or may not have landed.
    pub creating: &'a BTreeSet<Address>,
    /// Why the API server refuses one of the rollout's writes.
    pub refused: Option<&'a str>,
    /// The same, if the API server means it, and is not just failing.
    pub forbidden: Option<&'a str>,
    /// The rest of the hub.
    pub hub: &'a Hub,
    /// What has changed on it since the last reconcile.
    pub changes: &'a HubChanges,
    /// What its plugins have answered.
    pub answers: &'a Answers,
    /// How long it waits for things.
    pub timing: Timing,
}

/// What has changed since a rollout's last reconcile, so that the next need look at no more than that.
///
/// Naming too much only costs time. Naming too little leaves a cluster unattended.
#[derive(Clone, Debug, Default)]
pub struct HubChanges {
    /// The topics that were published, of those that the last output named. A change of an object that the rollout owns
    /// also counts as one of the [`Topic::Site`] of its namespace.
    pub topics: HashSet<Topic, FastHash>,
    /// Whether the CGU has changed in any other way than by the rollout's own status write.
    pub is_edited: bool,
}

/// What a reconcile asks for, beside its new draft.
#[derive(Debug, Default)]
pub struct Output {
    /// The writes that would make the hub right, the status aside.
    pub writes: Vec<(Priority, Write)>,
    /// The hook answers that it needs, the most pressing first.
    pub queries: Vec<(Query, QueryInput)>,
    /// The queries that it needs beside those; `None` if there are none.
    pub standing: Option<StandingQueries>,
    /// Those of `queries` that are to be asked again, though nothing that they read has changed.
    pub repeats: Vec<Query>,
    /// The states of [`Answers::states`] that there is no room for yet, by plugin and subject. They are to be offered again.
    pub unkept: BTreeMap<(Name, Option<Name>), Unkept>,
    /// The plugins' objects that are to be applied or removed.
    pub objects: BTreeMap<ObjectId, DesiredObject>,
    /// The plugins that queries are put to.
    pub chain: Vec<ChainEntry>,
    /// Those that it does without for now, since their components are revoked.
    pub waived: Vec<Name>,
    /// The components that it started with, each as a plugin and a digest.
    pub pins: Vec<(Name, Name)>,
    /// The parts of the hub that it depends on. A change of one has it reconciled again.
    pub topics: Vec<Topic>,
    /// The clusters that it depends on beside those, each as a [`Topic::Site`].
    pub watched_plan: Option<Plan>,
    /// When it must be reconciled again, even if nothing changes.
    pub requeue_at: Option<Time>,
    /// Whether it must be reconciled even once its CGU has gone, since a clean-up on a spoke may yet fail.
    pub outlives_deletion: bool,
}

/// The clusters whose queries at `cluster-gate` are needed without being named, as changes since the last reconcile. The next
/// must be told in [`Answers::changed`] of each whose answers are no longer as they were.
#[derive(Clone, Debug, Default)]
pub struct StandingQueries {
    /// Those that no longer are, unless they are added again.
    pub dropped: Vec<Name>,
    /// Those that are from now on. This output still names their queries.
    pub added: Vec<Name>,
}

/// A state that there is no room for.
#[derive(Debug)]
pub struct Unkept {
    /// The query whose answer had it.
    pub query: Query,
    /// The state.
    pub state: String,
    pub(super) wait: PluginWait,
}

/// A plugin in a rollout's chain.
#[derive(Clone, Debug, PartialEq)]
pub struct ChainEntry {
    /// The Plugin's name.
    pub name: Name,
    /// What it is called with, or why it cannot be.
    pub config: Result<CallConfig, Unavailable>,
}

/// How pressing a write is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    /// It ends enforcement that must not go on.
    Withdraw,
    /// It enforces.
    Enforce,
    /// It leads to enforcement: the finalizer, an admission, a new Placement or a binding.
    Admit,
    /// It belongs to a cluster's actions or views.
    Action,
    /// No cluster is waiting for it.
    Background,
}

/// A write that a reconcile asks for.
#[derive(Clone, Debug, PartialEq)]
pub enum Write {
    /// Put the finalizer on the CGU.
    AddFinalizer,
    /// Take it off, once no other write of this rollout can still land.
    RemoveFinalizer,
    /// Make an object, or change it.
    Put(Put),
    /// Apply a JSON merge patch, which names the `resourceVersion` that it was made from.
    Patch(Kind, Key, serde_json::Value),
    /// Delete an object, if it has this uid.
    Delete(Kind, Key, Name),
}

/// An object as a rollout wants it.
#[derive(Clone, Debug, PartialEq)]
pub struct Put {
    /// Its namespace and name.
    pub key: Key,
    /// Its name without the suffix.
    pub desired_name: Name,
    /// The policy that it is for; empty if it is for none.
    pub policy: Name,
    /// What it says.
    pub content: Content,
    /// The `resourceVersion` that it replaces; `None` if it is to be made.
    pub replaces: Option<u64>,
}

impl Put {
    /// An object that is for no policy, and whose name has no suffix.
    pub(super) fn new(key: Key, content: Content) -> Put {
        Put { desired_name: key.name.clone(), key, policy: Name::default(), content, replaces: None }
    }

    pub(super) fn address(&self) -> Address {
        (self.content.kind(), self.key.clone())
    }

    /// Its namespace and desired name, as the annotation that holds them has it.
    pub fn full_desired_name(&self) -> String {
        format!("{}/{}", self.key.namespace, self.desired_name)
    }
}
