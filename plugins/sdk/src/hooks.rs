//! The hooks, and how each maps onto its interface.

pub use report::Condition;
pub use validate::Problem;

use crate::{
    Outcome, Point, Result, Time,
    bindings::{
        action::exports::tranche::plugin::action, base::tranche::plugin::log, report::exports::tranche::plugin::report,
        select::exports::tranche::plugin::select, validate::exports::tranche::plugin::validate,
    },
};

/// Refuses a rollout that the plugin could not see through, before anything is enforced.
///
/// It is also asked after the start, when the rollout's overrides of the settings are edited. They apply once it finds
/// no problem, so a check that holds only before the start must look at [`Progress`](crate::Progress).
pub trait Validate {
    /// Every problem; none if all is well.
    fn validate() -> Result<Vec<Problem>>;
}

/// Chooses and orders a rollout's clusters.
pub trait Select {
    /// `candidates` is the choice of the selector before this one. On an error the rollout waits.
    fn select(candidates: Vec<String>) -> Result<Selection>;
}

/// Does something when a rollout or a cluster reaches a point.
pub trait Action {
    /// One reply for each subject, in their order. On an error they all wait, and the call is retried.
    fn act(point: Point, subjects: &[Subject]) -> Result<Vec<Reply>>;
}

/// Puts conditions of the plugin's own on a rollout.
pub trait Report {
    /// Up to 8 conditions, each of its own type.
    fn report() -> Result<Vec<Condition>>;
}

/// A selector's choice.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Selection {
    /// The clusters in rollout order, once each.
    pub clusters: Vec<String>,
    /// The clusters that are left out, each with the reason.
    pub dropped: Vec<(String, String)>,
}

impl From<Vec<String>> for Selection {
    fn from(clusters: Vec<String>) -> Self {
        Selection { clusters, dropped: Vec::new() }
    }
}

/// A cluster, or the rollout itself, that a gate or an action is about.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Subject {
    /// The cluster's name; `None` for the rollout.
    pub cluster: Option<String>,
    /// An action may be delivered twice. This is the same for every delivery of it, and for no other action.
    /// A canary gets another turn after an edit of a policy, and each turn has keys of its own.
    pub key: String,
    /// What the plugin last asked to keep for this subject. It outlasts the close of the rollout, and of a cluster that
    /// did not complete, so a retry gets it: see [`Subject::state_of_this_turn`].
    pub state: Option<String>,
    /// How it ended, at a closing point.
    pub outcome: Option<Outcome>,
}

/// An action's answer for one subject.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reply {
    /// How it went.
    pub verdict: Verdict,
    /// What to keep for the next action on this subject; `None` leaves that as it is.
    pub state: Option<String>,
}

/// How an action went.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is finished.
    Done,
    /// It cannot be done, for this reason: the subject fails.
    Failed(String),
    /// It is not finished: call again at this time. The text says what it waits for.
    Again(Time, String),
}

impl Reply {
    /// The action is finished.
    pub fn done() -> Self {
        Reply { verdict: Verdict::Done, state: None }
    }

    /// The action cannot be done, and the subject fails.
    pub fn failed(reason: impl Into<String>) -> Self {
        Reply { verdict: Verdict::Failed(reason.into()), state: None }
    }

    /// The action is to be called again at that time.
    pub fn again(at: Time, waiting_for: impl Into<String>) -> Self {
        Reply { verdict: Verdict::Again(at, waiting_for.into()), state: None }
    }

    /// Has the host keep `state` for the next action on this subject.
    pub fn keep(self, state: impl Into<String>) -> Self {
        Reply { state: Some(state.into()), ..self }
    }
}

/// A panic reaches the host as a bare trap, unless its message is sent ahead.
pub(crate) fn forward_panics() {
    std::panic::set_hook(Box::new(|panic| {
        let message = panic.payload_as_str().unwrap_or("no message");
        match panic.location() {
            Some(at) => log::panicked(&format!("panicked at {}:{}: {message}", at.file(), at.line())),
            None => log::panicked(message),
        }
    }));
}

pub(crate) fn run<T>(hook: impl FnOnce() -> Result<T>) -> Result<T, String> {
    forward_panics();
    hook().map_err(|error| error.to_string())
}

impl<T: Validate> validate::Guest for T {
    fn validate() -> Result<Vec<Problem>, String> {
        run(<T as Validate>::validate)
    }
}

impl<T: Select> select::Guest for T {
    fn select(candidates: Vec<String>) -> Result<select::Selection, String> {
        let Selection { clusters, dropped } = run(|| <T as Select>::select(candidates))?;
        let dropped = dropped.into_iter().map(|(name, reason)| select::DroppedCluster { name, reason }).collect();
        Ok(select::Selection { clusters, dropped })
    }
}

impl<T: Action> action::Guest for T {
    fn act(point: String, subjects: Vec<action::Subject>) -> Result<Vec<action::Reply>, String> {
        let subjects: Vec<Subject> = subjects.into_iter().map(Into::into).collect();
        let replies = run(|| <T as Action>::act(point.into(), &subjects))?;
        Ok(replies.into_iter().map(Into::into).collect())
    }
}

impl<T: Report> report::Guest for T {
    fn report() -> Result<Vec<Condition>, String> {
        run(<T as Report>::report)
    }
}

impl From<action::Subject> for Subject {
    fn from(action::Subject { cluster, key, state, outcome }: action::Subject) -> Self {
        Subject { cluster, key, state, outcome: outcome.map(Into::into) }
    }
}

impl From<Reply> for action::Reply {
    fn from(Reply { verdict, state }: Reply) -> Self {
        let verdict = match verdict {
            Verdict::Done => action::Verdict::Done,
            Verdict::Failed(reason) => action::Verdict::Failed(reason),
            Verdict::Again(at, reason) => action::Verdict::Again(action::Pending { at: at.unix_millis, reason }),
        };
        action::Reply { verdict, state }
    }
}
