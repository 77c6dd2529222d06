//! What a rollout has asked of its plugins, and what they have answered.
//!
//! A reconcile names every query that it still cares about. The engine makes the calls, applies their effects, and only then
//! shows the answers to the next reconcile. An answer that no reconcile names any more is forgotten.

mod check;
mod monitor;

use std::collections::{BTreeSet, HashMap};

use tranche_api::{FastHash, Name, Time, owned::Scope};

pub use check::check_call;
pub(crate) use check::{check_notices, check_word};

use crate::hook::{
    ActionVerdict, Change, Failure, GateVerdict, Notice, Outcome, Point, Problem, Progress, Reported, Selection,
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
    /// Settings to validate, in place of those that the plugin is called with.
    Settings(serde_json::Map<String, serde_json::Value>),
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
    /// State that actions and gates have returned since the last reconcile. It counts even if nobody waits for the
    /// action any more, since the closing action needs it.
    pub states: Vec<(Query, String)>,
    /// The spoke objects that those answers read.
    pub spoke_reads: BTreeSet<(Name, Scope)>,
}

/// What counts of a call.
#[derive(Clone, Debug)]
pub struct CallResult {
    /// The result for each query, or why the call as a whole does not count.
    pub each: Result<Vec<QueryResult>, Failure>,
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
    /// The state to keep.
    pub state: Option<String>,
}

impl From<Result<Reply, Failure>> for QueryResult {
    fn from(reply: Result<Reply, Failure>) -> Self {
        QueryResult { reply, changes: vec![], state: None }
    }
}
