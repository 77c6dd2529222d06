//! Why an operator's command is refused.

use itertools::Itertools;
use tranche_api::{Name, Time, cgu::Cgu};

use crate::{
    campaign::CampaignHold,
    rollout::{HoldReason, NO_RETRY},
    text::some_of,
};

/// Why a command would not do what it says. Each message reads on from the rollout's name, or from "the hub".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[allow(missing_docs, reason = "each has its message")]
pub enum Refused {
    #[error("has ended already")]
    Ended,
    #[error("has not ended: wait for its end, or cancel it first")]
    NotEnded,
    #[error("has a retry that cannot begin, and so cannot end, until spec.cancel is taken out of it")]
    CancelledInSpec,
    #[error("succeeded, so there is nothing to retry")]
    Succeeded,
    #[error("is not retried. {NO_RETRY}")]
    PlanStep,
    #[error("is being deleted")]
    Deleted,
    #[error("cannot be read: {0}")]
    Unreadable(String),
    #[error("is held with the reason {}, which a resume does not release", .0.name())]
    Held(HoldReason),
    #[error("is held with the reason {}, which a resume here does not release", .0.name())]
    CampaignHeld(CampaignHold),
    #[error("belongs to campaign {0}, which tries its sites again: retry campaign/{0} to have that happen now")]
    OfCampaign(Name),
    #[error("has no site that has failed")]
    NothingToRetry,
    #[error("has its sites on other hubs: name them, or give the selector on each hub")]
    SelectorOnTopHub,
    #[error("is not waiting for any approval")]
    NothingAwaited,
    #[error("is not waiting for approval of {asked:?}, but of {}", awaited.iter().join(", "))]
    NotAwaited { asked: Name, awaited: Vec<Name> },
    #[error("is waiting for several approvals: name one of {}", .0.iter().join(", "))]
    Ambiguous(Vec<Name>),
    #[error(
        "would end if a canary were skipped: take {} out of spec.remediationStrategy.canaries, which after the \
         start takes a cancel and a retry",
        some_of(.0)
    )]
    Canaries(Vec<Name>),
    #[error("has no site named {}", some_of(.0))]
    NoSuchSites(Vec<Name>),
    #[error("has no site that matches {0:?}")]
    NoSiteMatches(String),
    #[error("has no ManagedCluster that matches {0:?}")]
    NoClusterMatches(String),
    #[error("has no freeze with the selector {asked:?}{}", other_freezes(others))]
    NoSuchFreeze { asked: String, others: Vec<String> },
    #[error("cannot be frozen until {0}, which has passed")]
    Past(Time),
    #[error("takes a reason of at most {0} characters")]
    LongReason(usize),
}

impl Refused {
    /// Whether the fault is in the command's arguments, and not in the state of the rollout.
    pub fn is_bad_input(&self) -> bool {
        use Refused::*;
        matches!(
            self,
            NoSuchSites(_) | NoSiteMatches(_) | NoClusterMatches(_) | NoSuchFreeze { .. } | Past(_) | LongReason(_)
        )
    }
}

fn other_freezes(selectors: &[String]) -> String {
    let all = selectors.iter().map(|it| if it.is_empty() { "every site".into() } else { format!("{it:?}") });
    if selectors.is_empty() { String::new() } else { format!(", only of {}", some_of(&all.collect_vec())) }
}

/// Checks that a rollout takes every command.
pub(super) fn check_editable(cgu: &Cgu) -> Result<(), Refused> {
    match &cgu.unreadable {
        _ if cgu.metadata.deletion_timestamp.is_some() => Err(Refused::Deleted),
        Some(cause) => Err(Refused::Unreadable(cause.clone())),
        None => Ok(()),
    }
}
