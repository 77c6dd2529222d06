//! What the host asks of plugins and what they answer, in the host's own types.
//!
//! The sandbox turns these to and from WIT. It records effects and judges none: see [`crate::grants`].

use std::sync::Arc;

use serde_json::{Map, Value};
use tranche_api::{
    Name, Time,
    cgu::Cgu,
    condition::Truth,
    plugin::{Grants, Limits},
};

use crate::fleet::Fleet;

/// A component that the sandbox has compiled, and what it says of itself.
#[derive(Clone, Debug, PartialEq)]
pub struct Component {
    /// `sha256:` and the hash of its bytes. Calls name it by this.
    pub digest: Name,
    /// The name that it gives itself.
    pub name: String,
    /// The version that it gives itself.
    pub version: String,
    /// The JSON Schema of its settings.
    pub settings_schema: Option<Value>,
    /// The grants that it cannot work without.
    pub wants: Grants,
    /// The points at which it is called. It exports the hook of each.
    pub points: Vec<Point>,
    /// The most clusters that it takes in one call; at least 1.
    pub batch_size: usize,
}

/// A moment at which plugins are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Point {
    /// Before the start: are the spec and the settings sound?
    Validate,
    /// Before the start: which clusters, in which order?
    Select,
    /// Action: the rollout has started.
    RolloutStart,
    /// Action: the rollout has started and this cluster is in its plan.
    BeforeEnable,
    /// Action: this cluster is about to be enforced.
    ClusterStart,
    /// Action: this cluster complies with every policy.
    ClusterApplied,
    /// Action: this cluster has ended, in whatever way.
    ClusterClose,
    /// Action: the rollout has ended, in whatever way.
    RolloutEnd,
    /// Progress has changed: which conditions should the rollout show?
    Report,
}

impl Point {
    /// Every point.
    pub const ALL: [Point; 9] = [
        Point::Validate,
        Point::Select,
        Point::RolloutStart,
        Point::BeforeEnable,
        Point::ClusterStart,
        Point::ClusterApplied,
        Point::ClusterClose,
        Point::RolloutEnd,
        Point::Report,
    ];

    /// Whether the action hook is what is called here.
    pub fn is_action(self) -> bool {
        !matches!(self, Point::Validate | Point::Select | Point::Report)
    }

    /// The name by which plugins and users know it.
    pub fn name(self) -> &'static str {
        match self {
            Point::Validate => "validate",
            Point::Select => "select",
            Point::RolloutStart => "rollout-start",
            Point::BeforeEnable => "before-enable",
            Point::ClusterStart => "cluster-start",
            Point::ClusterApplied => "cluster-applied",
            Point::ClusterClose => "cluster-close",
            Point::RolloutEnd => "rollout-end",
            Point::Report => "report",
        }
    }
}

/// How a cluster or a rollout ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// It finished.
    Complete,
    /// A deadline fell first.
    TimedOut,
    /// An action or a gate failed it.
    Failed,
    /// A gate would not let it start.
    Refused,
    /// Its ManagedCluster is gone.
    Removed,
    /// The rollout was deleted, or ended by someone else.
    Cancelled,
}

impl Outcome {
    /// Every outcome.
    pub const ALL: [Outcome; 6] =
        [Outcome::Complete, Outcome::TimedOut, Outcome::Failed, Outcome::Refused, Outcome::Removed, Outcome::Cancelled];

    /// The name by which plugins and `status.clusters` know it.
    pub fn name(self) -> &'static str {
        match self {
            Outcome::Complete => "complete",
            Outcome::TimedOut => "timedout",
            Outcome::Failed => "failed",
            Outcome::Refused => "refused",
            Outcome::Removed => "removed",
            Outcome::Cancelled => "cancelled",
        }
    }
}

/// One call of one plugin.
#[derive(Clone, Debug)]
pub struct Call {
    /// The name of the Plugin, for logs.
    pub plugin: Name,
    /// The component to call.
    pub digest: Name,
    /// What it may do.
    pub grants: Grants,
    /// What it may use.
    pub limits: Limits,
    /// Its settings, with the rollout's overrides.
    pub settings: Map<String, Value>,
    /// The rollout as the hub stores it.
    pub cgu: Arc<Cgu>,
    /// How far the rollout has come.
    pub progress: Progress,
    /// The clusters that it may look up.
    pub fleet: Fleet,
    /// The time.
    pub now: Time,
    /// What is asked.
    pub question: Question,
}

/// What a call asks.
#[derive(Clone, Debug, PartialEq)]
pub enum Question {
    /// Are the spec and the settings sound?
    Validate,
    /// Which clusters, given those that the selectors before this one chose?
    Select(Vec<Name>),
    /// Act at this point, for each subject.
    Action(Point, Vec<Subject>),
    /// Which conditions should the rollout show?
    Report,
}

/// A cluster, or the rollout itself, that a call is about.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Subject {
    /// The cluster; `None` for the rollout.
    pub cluster: Option<Name>,
    /// The same for every delivery of this action, and for no other.
    pub key: String,
    /// What the plugin last asked to keep for this subject.
    pub state: Option<String>,
    /// How it ended, at a closing point.
    pub outcome: Option<Outcome>,
}

/// How far a rollout has come. The counts are of planned clusters.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Whether it has started.
    pub started: bool,
    /// Whether `enable` is false.
    pub paused: bool,
    /// How it ended.
    pub outcome: Option<Outcome>,
    /// Clusters in the plan.
    pub planned: u32,
    /// Clusters that have started and not ended.
    pub in_flight: u32,
    /// Clusters that completed.
    pub complete: u32,
    /// Clusters that timed out.
    pub timed_out: u32,
    /// Clusters that ended in any other way.
    pub failed: u32,
    /// The current batch, from 1; 0 if there is none.
    pub batch: u32,
    /// Batches in the plan.
    pub batches: u32,
    /// When the current batch times out; `None` while the clock stands still.
    pub batch_deadline: Option<Time>,
    /// When the rollout times out; `None` while the clock stands still.
    pub deadline: Option<Time>,
}

/// What came of a call.
#[derive(Clone, Debug)]
pub struct Returned {
    /// The answer, or why there is none.
    pub answer: Result<Answer, Failure>,
    /// The changes that it asked for, each with its cluster, in order. They count only if it answered.
    pub effects: Vec<(Name, Change)>,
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
    /// The plugin's own conditions.
    Report(Vec<Reported>),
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

/// A condition that a plugin reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reported {
    /// Its type. The host puts the Plugin's name and a slash before it.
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
    /// The sandbox does not hold its component.
    #[error("is not loaded")]
    NotLoaded,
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
