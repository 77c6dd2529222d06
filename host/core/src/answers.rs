//! What a rollout has asked of its plugins, and what they have answered.
//!
//! A reconcile names every query that it still cares about. The engine makes the calls, applies their effects, and only then
//! shows the answers to the next reconcile. An answer that no reconcile names any more is forgotten, unless its query is
//! [standing](crate::rollout::StandingQueries).

mod check;
mod monitor;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tranche_api::{FastHash, Name, Time, cgu::ObjectId, owned::Scope};

pub use check::check_call;
pub(crate) use check::{check_notices, check_word};

use crate::{
    hook::{
        ActionVerdict, Change, Failure, GateVerdict, Notice, Outcome, Point, Problem, Progress, Reported, Selection,
        WantedObject,
    },
    objects::{DesiredObject, ObjectResult},
};

/// One question to one plugin about one subject.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    /// The Plugin's name.
    pub plugin: Name,
    /// The point at which it is asked.
    pub point: Point,
    /// The cluster; `None` for the rollout.
    pub cluster: Option<Name>,
    /// How the subject ended, at a closing point.
    pub outcome: Option<Outcome>,
}

/// What goes to the plugin with a query.
#[derive(Clone, Debug, PartialEq)]
pub enum QueryInput {
    /// Nothing beyond the rollout itself.
    Nothing,
    /// The clusters that earlier selectors chose. An answer holds only for the same ones.
    Candidates(Vec<Name>),
    /// The progress to report on. An answer is stale once this changes.
    Progress(Progress),
    /// The plugin's state for the subject.
    State(Option<String>),
    /// The same, for a close that is made for real though the plugin is now in monitor mode.
    OwedClose(Option<String>),
    /// Settings to validate, in place of those that the plugin is called with.
    Settings(serde_json::Map<String, serde_json::Value>),
}

impl QueryInput {
    /// Whether the call is made for real, whatever the Plugin says.
    pub fn is_owed(&self) -> bool {
        matches!(self, QueryInput::OwedClose(_))
    }
}

/// A plugin's answer to one query.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the same variant of `Answer`, for one subject")]
pub enum Reply {
    Validate(Vec<Problem>),
    Select(Result<Selection, String>),
    Action(ActionVerdict),
    Gate(GateVerdict),
    Report(Vec<Reported>),
}

/// The latest answer to a query.
#[derive(Clone, Debug)]
pub struct CachedAnswer {
    /// The answer, or why there is none.
    pub reply: Result<Reply, Failure>,
    /// The objects that must be applied before it counts.
    pub objects: Vec<WantedObject>,
    /// What it was given.
    pub given: QueryInput,
    /// When the call returned.
    pub answered_at: Time,
    /// False once something that it read has changed, or the time that it named has come.
    pub fresh: bool,
}

/// What a reconcile may know of a rollout's hook calls.
#[derive(Debug, Default)]
pub struct Answers {
    /// The latest answers.
    pub cached: HashMap<Query, CachedAnswer, FastHash>,
    /// The clusters that the last reconcile left standing, and whose queries the next must name if it still needs them.
    pub changed: Vec<Name>,
    /// State that actions and gates have returned, and that the draft has yet to take. It counts even if nobody waits
    /// for the action any more, since the closing action needs it.
    pub states: Vec<(Query, String)>,
    /// The holds that gates have asked for since the last reconcile.
    pub holds: Vec<HoldRequest>,
    /// The keys of the labels that each gate has asked to be recorded, since the last reconcile.
    pub label_requests: BTreeMap<Name, Vec<Name>>,
    /// What has come of the objects that the last reconcile named.
    pub objects: BTreeMap<ObjectId, (DesiredObject, ObjectResult)>,
    /// The spoke objects that those answers read.
    pub spoke_reads: BTreeSet<(Name, Scope)>,
}

/// A gate's request to hold the rollout.
#[derive(Clone, Debug)]
pub struct HoldRequest {
    /// The Plugin's name.
    pub plugin: Name,
    /// Its reason.
    pub reason: String,
    /// The last release that the gate could know of.
    pub released_at: Option<Time>,
}

/// What counts of a call.
#[derive(Clone, Debug)]
pub struct CallResult {
    /// The result for each query, or why the call as a whole does not count.
    pub each: Result<Vec<QueryResult>, Failure>,
    /// Why the rollout is to be held, if it is.
    pub hold: Option<String>,
    /// The keys of the labels to record as clusters start, if it asked for that.
    pub record_labels: Option<Vec<Name>>,
    /// The Events to record.
    pub notices: Vec<Notice>,
    /// Why, if the plugin failed on every query. Monitor mode does not hide this.
    pub failure: Option<Failure>,
}

/// A call's result for one query.
#[derive(Clone, Debug)]
pub struct QueryResult {
    /// The answer, or why it does not count.
    pub reply: Result<Reply, Failure>,
    /// The changes to make to the query's cluster before the answer counts.
    pub changes: Vec<Change>,
    /// The objects to apply before it does.
    pub objects: Vec<WantedObject>,
    /// The state to keep.
    pub state: Option<String>,
}

impl From<Result<Reply, Failure>> for QueryResult {
    fn from(reply: Result<Reply, Failure>) -> Self {
        QueryResult { reply, changes: vec![], objects: vec![], state: None }
    }
}
