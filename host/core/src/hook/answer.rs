//! What comes back from a plugin.

use std::sync::Arc;

use tranche_api::{
    Key, Name, Time,
    cgu::ObjectId,
    condition::Truth,
    owned::Scope,
    plugin::{Finding, GroupKind},
};

/// What came of a call.
#[derive(Clone, Debug)]
pub struct Returned {
    /// The answer, or why there is none.
    pub answer: Result<Answer, Failure>,
    /// The changes that it asked for, each with its cluster, in order. They count only if it answered.
    pub effects: Vec<(Name, Change)>,
    /// The objects that it asked for. They count only if it answered.
    pub objects: Vec<WantedObject>,
    /// Why it asked for the rollout to be held, if it did. That counts only if it answered.
    pub hold: Option<String>,
    /// The keys of the labels that it asked to be recorded, if it did. That counts only if it answered.
    pub record_labels: Option<Vec<Name>>,
    /// The Events that it asked for. They count only if it answered.
    pub notices: Vec<Notice>,
    /// The requests that a dry run kept back, such as `POST tickets /changes`.
    pub withheld: Vec<String>,
    /// What it looked at. It is asked again when one of these changes.
    pub reads: Vec<Read>,
    /// When it wants to be asked again.
    pub ask_again: Option<Time>,
}

/// A plugin's answer, of the same variant as the question.
#[derive(Clone, Debug, PartialEq)]
pub enum Answer {
    /// What is wrong; empty if all is well.
    Validate(Vec<Problem>),
    /// The clusters, or why they cannot be selected.
    Select(Result<Selection, String>),
    /// One reply for each subject, in their order.
    Action(Vec<ActionReply>),
    /// One reply for each subject, in their order.
    Gate(Vec<GateReply>),
    /// The plugin's own conditions.
    Report(Vec<Reported>),
    /// What it found, and what it would do about that.
    Inspect(Vec<Finding>, Vec<Remedy>),
}

impl From<Result<Answer, Failure>> for Returned {
    fn from(answer: Result<Answer, Failure>) -> Returned {
        let (effects, objects, hold, record_labels, notices, withheld, reads, ask_again) = Default::default();
        Returned { answer, effects, objects, hold, record_labels, notices, withheld, reads, ask_again }
    }
}

/// A fault in a rollout's spec or in a plugin's settings.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Problem {
    /// The path of the field, such as `spec.actions.beforeEnable.addClusterLabels`.
    pub field: String,
    /// The value, what is wrong with it, and the remedy.
    pub message: String,
}

/// A selector's choice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The clusters, in rollout order.
    pub clusters: Vec<Name>,
    /// The clusters that it left out, each with the reason.
    pub dropped: Vec<(Name, String)>,
}

/// An action's answer for one subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ActionReply {
    /// How it went.
    pub verdict: ActionVerdict,
    /// What to keep for the plugin's next action on this subject; `None` leaves that as it is.
    pub state: Option<String>,
}

/// How an action went for one subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ActionVerdict {
    /// It is finished.
    Done,
    /// It cannot be done, for this reason: the subject fails.
    Failed(String),
    /// It is not finished: call again at this time. The text says what it waits for.
    Again(Time, String),
}

/// A gate's answer for one subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GateReply {
    /// Whether it may pass.
    pub verdict: GateVerdict,
    /// What to keep for the plugin's next call on this subject; `None` leaves that as it is.
    pub state: Option<String>,
}

/// Whether a subject may pass a gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum GateVerdict {
    /// It may, once it has a place under each claim. Only a cluster's start takes claims.
    Allow(Vec<Claim>),
    /// Not yet, for this reason. The plugin is asked again at this time, or when something that it read changes.
    Wait(String, Option<Time>),
    /// Never, for this reason.
    Refuse(String),
}

/// A place that a cluster holds from its start until it has closed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Claim {
    /// What the places are of. Each plugin has keys of its own.
    pub key: Name,
    /// How many places there are, over all rollouts on the hub.
    pub limit: u32,
    /// The key and value of a label. The other clusters that have it take places too, while they are down or may be
    /// upgrading.
    pub neighbours: Option<(Name, Name)>,
}

/// An object that an action asks for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct WantedObject {
    /// Which object, and for whom.
    pub id: ObjectId,
    /// All of it.
    pub manifest: Arc<serde_json::Value>,
    /// Whether it stays when its subject has closed.
    pub keep: bool,
}

/// An Event that a plugin asks for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Notice {
    /// Whether its type is `Warning`.
    pub warning: bool,
    /// Its reason, in CamelCase.
    pub reason: Name,
    /// Its note.
    pub note: String,
    /// The cluster that it is about.
    pub cluster: Option<Name>,
}

/// A change that an inspect hook asks for. It is made only if the object is still as the plugin read it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Remedy {
    /// The object's kind.
    pub kind: GroupKind,
    /// Its namespace and name.
    pub key: Key,
    /// Its uid.
    pub uid: Name,
    /// The `resourceVersion` that the plugin read.
    pub resource_version: Name,
    /// The change.
    pub fix: Fix,
    /// Why, for the Event that records it.
    pub why: String,
}

/// What a remedy does.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Fix {
    /// Sets the field at this JSON pointer.
    Set(String, serde_json::Value),
    /// Removes this finalizer, which is at this place in the object's list.
    RemoveFinalizer(Name, usize),
}

/// A condition that a plugin reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reported {
    /// Its type. The host puts `<plugin>.tranche.dev/` before it.
    pub type_: Name,
    /// Whether it holds.
    pub status: Truth,
    /// Why, in CamelCase.
    pub reason: Name,
    /// Why, for people.
    pub message: String,
}

/// A change to one of a cluster's labels or annotations.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    /// Which of the two.
    pub field: Field,
    /// The key.
    pub key: Name,
    /// The new value; `None` removes the key.
    pub value: Option<Name>,
}

/// A map in a cluster's metadata.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Field {
    Label,
    Annotation,
}

/// Something that a plugin looked at.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Read {
    /// The cluster of this name, whether or not it exists.
    Cluster(Name),
    /// The clusters that have this label key, and this value if one is given.
    Labelled(Name, Option<Name>),
    /// Every cluster.
    Fleet,
    /// How far the rollout has come.
    Progress,
    /// The labels and the earlier results of its clusters. A change of those asks nothing again.
    Results,
    /// The plugin's state for the rollout.
    RolloutState,
    /// A hub object, or with the default key any of its kind.
    Hub(GroupKind, Key),
    /// An object on one of the rollout's clusters. The host keeps a view of it for as long as it is read.
    Spoke(Name, Scope),
}

/// Why a call gave no answer. Each message reads on from "plugin NAME".
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Failure {
    /// It trapped or panicked.
    #[error("crashed: {0}")]
    Crashed(String),
    /// It ran past its time limit, in milliseconds.
    #[error("was stopped at its time limit of {0} ms")]
    Time(u32),
    /// It asked for memory past its limit, in MiB.
    #[error("was stopped at its memory limit of {0} MiB")]
    Memory(u32),
    /// Its answer and effects were past their limit, in KiB.
    #[error("was stopped at its output limit of {0} KiB")]
    Output(u32),
    /// It called the host more often than this.
    #[error("was stopped at its limit of {0} host calls")]
    HostCalls(u32),
    /// It made more HTTP requests and hub reads than this.
    #[error("was stopped at its limit of {0} requests")]
    Requests(u32),
    /// The sandbox does not hold its component.
    #[error("is not loaded")]
    NotLoaded,
    /// Its component was revoked before the call ended.
    #[error("was stopped, since its component is revoked")]
    Revoked,
    /// It is a gate, and with its waits for memory it took longer than its time limit, in milliseconds.
    #[error(
        "waited for memory until its answer was over {0} ms old: lower its memoryMiB, or raise --plugin-memory-mib"
    )]
    Outdated(u32),
    /// It said that it cannot answer now.
    #[error("returned an error: {0}")]
    Error(String),
    /// Its answer breaks the contract.
    #[error("gave an invalid answer: {0}")]
    Invalid(String),
    /// It tried what it may not.
    #[error("was denied: {0}")]
    Denied(#[from] crate::grants::Denial),
}
