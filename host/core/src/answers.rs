//! What a rollout has asked of its plugins, and what they have answered.
//!
//! A step names every ask that it still cares about. The engine makes the calls, applies their effects, and only then
//! shows the answers to the next step. An answer that no step names any more is forgotten.

use std::collections::HashMap;

use tranche_api::{Name, condition::MAX_MESSAGE, labels};

use crate::{
    grants::{self, Act, Denial},
    hook::{
        ActionReply, ActionVerdict, Answer, Change, Failure, Outcome, Point, Problem, Progress, Reported, Selection,
    },
    plugin::Terms,
};

/// The most conditions that one plugin may put on a rollout.
const MAX_CONDITIONS: usize = 8;

/// One question to one plugin about one subject.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ask {
    /// The Plugin's name.
    pub plugin: Name,
    /// The point at which it is asked.
    pub point: Point,
    /// The cluster; `None` for the rollout.
    pub cluster: Option<Name>,
    /// How the subject ended, at a closing point.
    pub outcome: Option<Outcome>,
}

/// What goes to the plugin with an ask.
#[derive(Clone, Debug, PartialEq)]
pub enum Given {
    /// Nothing beyond the rollout itself.
    Nothing,
    /// The clusters that earlier selectors chose. An answer holds only for the same ones.
    Candidates(Vec<Name>),
    /// The progress to report on. An answer is stale once this changes.
    Progress(Progress),
    /// The plugin's state for the subject.
    State(Option<String>),
}

/// A plugin's answer to one ask.
#[derive(Clone, Debug, PartialEq)]
#[allow(missing_docs, reason = "each is the same variant of `Answer`, for one subject")]
pub enum Reply {
    Validate(Vec<Problem>),
    Select(Result<Selection, String>),
    Action(ActionVerdict),
    Report(Vec<Reported>),
}

/// The latest answer to an ask.
#[derive(Clone, Debug)]
pub struct Memo {
    /// The answer, or why there is none.
    pub reply: Result<Reply, Failure>,
    /// What it was given.
    pub given: Given,
    /// False once something that it read has changed, or the time that it named has come.
    pub fresh: bool,
}

/// What a step may know of a rollout's hook calls.
#[derive(Debug, Default)]
pub struct Answers {
    /// The latest answers.
    pub memos: HashMap<Ask, Memo>,
    /// State that actions have returned since the last step. It counts even if nobody waits for the action any more,
    /// since the closing action needs it.
    pub states: Vec<(Ask, String)>,
}

/// A call's result for one ask, once it has been held against the plugin's terms.
#[derive(Clone, Debug)]
pub struct Judged {
    /// The answer, or why it does not count.
    pub reply: Result<Reply, Failure>,
    /// The changes to make to the ask's cluster before the answer counts.
    pub changes: Vec<Change>,
    /// The state to keep.
    pub state: Option<String>,
}

impl From<Result<Reply, Failure>> for Judged {
    fn from(reply: Result<Reply, Failure>) -> Self {
        Judged { reply, changes: vec![], state: None }
    }
}

/// Splits a call's answer by ask, and refuses what the terms do not allow. An error is about the whole call.
pub fn judge(
    terms: &Terms,
    asks: &[(Ask, Given)],
    answer: Answer,
    effects: Vec<(Name, Change)>,
) -> Result<Vec<Judged>, Failure> {
    let mut changes: HashMap<&Name, Vec<Change>> =
        asks.iter().filter_map(|(ask, _)| Some((ask.cluster.as_ref()?, vec![]))).collect();
    for (cluster, change) in effects {
        let own = changes.get_mut(&cluster).filter(|_| matches!(answer, Answer::Action(_)));
        own.ok_or(Denial::OtherCluster(cluster))?.push(change);
    }
    let reply = match (answer, asks) {
        (Answer::Action(replies), _) if replies.len() == asks.len() => {
            let own = asks.iter().map(|(ask, _)| ask.cluster.as_ref().and_then(|name| changes.remove(name)));
            return Ok(replies
                .into_iter()
                .zip(own)
                .map(|(r, own)| action(terms, r, own.unwrap_or_default()))
                .collect());
        }
        (Answer::Validate(problems), [_]) => Reply::Validate(problems),
        (Answer::Select(selection), [(_, Given::Candidates(candidates))]) => {
            selection.iter().try_for_each(|selection| check_selection(terms, candidates, selection))?;
            Reply::Select(selection)
        }
        (Answer::Report(conditions), [_]) => {
            check_report(terms, &conditions)?;
            Reply::Report(conditions)
        }
        _ => return Err(Failure::Invalid("it does not fit the question".into())),
    };
    Ok(vec![Ok(reply).into()])
}

fn action(terms: &Terms, ActionReply { verdict, state }: ActionReply, changes: Vec<Change>) -> Judged {
    let limit = terms.limits.state_bytes as usize;
    if let Some(size) = state.as_ref().map(String::len).filter(|size| *size > limit) {
        return Err(Failure::Invalid(format!("its state of {size} bytes is past spec.limits.stateBytes, {limit}")))
            .into();
    }
    match changes.iter().try_for_each(|change| grants::check(&terms.grants, Act::Change(change))) {
        Ok(()) => Judged { reply: Ok(Reply::Action(verdict)), changes, state },
        // What it did outside the hub has happened all the same, so its closing action still needs the state.
        Err(denial) => Judged { reply: Err(denial.into()), changes: vec![], state },
    }
}

fn check_selection(terms: &Terms, candidates: &[Name], selection: &Selection) -> Result<(), Denial> {
    let candidates: std::collections::HashSet<_> = candidates.iter().collect();
    let added = selection.clusters.iter().find(|name| !candidates.contains(name));
    added.map_or(Ok(()), |name| grants::check(&terms.grants, Act::AddCluster(name)))
}

/// A condition that the API server refused would block every write of the status, so none gets that far.
fn check_report(terms: &Terms, conditions: &[Reported]) -> Result<(), Failure> {
    if !conditions.is_empty() {
        grants::check(&terms.grants, Act::Report)?;
    }
    let is_word = |text: &str| {
        text.len() <= labels::MAX_VALUE
            && text.starts_with(|c: char| c.is_ascii_alphabetic())
            && text.chars().all(|c| c.is_ascii_alphanumeric())
    };
    let fault = if conditions.len() > MAX_CONDITIONS {
        format!("it reported {} conditions, and {MAX_CONDITIONS} is the most", conditions.len())
    } else if let Some(word) = conditions.iter().flat_map(|c| [&c.type_, &c.reason]).find(|word| !is_word(word)) {
        format!("a condition's type and reason must be CamelCase words, and {word:?} is not")
    } else if conditions.iter().any(|condition| condition.message.len() > MAX_MESSAGE) {
        format!("a condition's message is longer than {MAX_MESSAGE} bytes")
    } else {
        return Ok(());
    };
    Err(Failure::Invalid(fault))
}
