//! Why a rollout does not take an operator's edit.

use itertools::Itertools;
use tranche_api::{Name, cgu::Cgu};

use crate::rollout::NO_RETRY;

/// Why an edit would not do what it says. Each message reads on from the rollout's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its message")]
pub enum Refused {
    #[error("has ended already")]
    Ended,
    #[error("has not ended: wait for its end, or cancel it first")]
    NotEnded,
    #[error("succeeded, so there is nothing to retry")]
    Succeeded,
    #[error("is not retried. {NO_RETRY}")]
    PlanStep,
    #[error("is being deleted")]
    Deleted,
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("is not waiting for any approval")]
    NothingAwaited,
    #[error("is not waiting for approval of {asked:?}, but of {}", awaited.iter().join(", "))]
    NotAwaited { asked: Name, awaited: Vec<Name> },
    #[error("is waiting for several approvals: name one of {}", .0.iter().join(", "))]
    Ambiguous(Vec<Name>),
}

/// Checks that a rollout takes any edit at all.
pub(super) fn check_editable(cgu: &Cgu) -> Result<(), Refused> {
    match &cgu.unreadable {
        Some(cause) => Err(Refused::Unreadable(cause.clone())),
        None if cgu.metadata.deletion_timestamp.is_some() => Err(Refused::Deleted),
        None => Ok(()),
    }
}
