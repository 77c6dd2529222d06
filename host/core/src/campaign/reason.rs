//! Why a campaign holds, waits or ends, with the words for each.

use std::fmt;

use itertools::Itertools;
use tranche_api::{Name, Time, campaign::Counts};

use crate::{
    hook::Problem,
    text::{rfc3339, some_of},
};

/// The reason with which a cancelled campaign ends.
pub const CANCELLED: &str = "Cancelled";

/// Why a campaign starts no other cluster, though nobody has paused it. Each is also the reason of `Progressing`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::EnumString, strum::IntoStaticStr)]
pub enum CampaignHold {
    /// Its spec makes no sense, or names what the hub lacks.
    Invalid,
    /// It has come back from a backup without its status.
    Restored,
    /// A hop that has begun has been edited.
    HopEdited,
    /// Two rings' selectors match one cluster.
    RingsOverlap,
    /// One of its rollouts ended early, and not for the ring's failures.
    RolloutStopped,
    /// A hub has never reported, or cannot run it.
    HubNotReady,
    /// A ring before the last has no cluster.
    RingEmpty,
    /// A ring has more failures than its budget allows.
    RingFailing,
}

impl CampaignHold {
    /// The name by which the status and users know it.
    pub fn name(self) -> &'static str {
        self.into()
    }

    /// Whether a resume lets the campaign go on. Otherwise the cause must be removed.
    pub fn yields_to_resume(self) -> bool {
        !matches!(self, CampaignHold::Invalid | CampaignHold::RingsOverlap | CampaignHold::HubNotReady)
    }
}

/// A hold, with what is known of its cause.
pub enum HoldCause {
    Invalid(Vec<Problem>),
    Restored,
    /// With the hop's version, or the hub that has seen the edit.
    HopEdited(String),
    RingsOverlap {
        rings: [Name; 2],
        clusters: Vec<Name>,
    },
    RolloutStopped(String),
    /// Each hub with the cause.
    HubNotReady(Vec<String>),
    RingEmpty(Name),
    RingFailing {
        ring: Name,
        counts: Counts,
        budget: u32,
    },
}

impl HoldCause {
    pub fn reason(&self) -> CampaignHold {
        match self {
            HoldCause::Invalid(_) => CampaignHold::Invalid,
            HoldCause::Restored => CampaignHold::Restored,
            HoldCause::HopEdited(_) => CampaignHold::HopEdited,
            HoldCause::RingsOverlap { .. } => CampaignHold::RingsOverlap,
            HoldCause::RolloutStopped(_) => CampaignHold::RolloutStopped,
            HoldCause::HubNotReady(_) => CampaignHold::HubNotReady,
            HoldCause::RingEmpty(_) => CampaignHold::RingEmpty,
            HoldCause::RingFailing { .. } => CampaignHold::RingFailing,
        }
    }
}

impl fmt::Display for HoldCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            HoldCause::Invalid(problems) => {
                write!(f, "{}", problems.iter().map(|it| format!("{}: {}", it.field, it.message)).join("; "))
            }
            HoldCause::Restored => write!(
                f,
                "The campaign was restored or made again without its status, so it may have run before. Resume it to go on"
            ),
            HoldCause::HopEdited(which) => write!(
                f,
                "A hop that has begun was edited or removed, or so was one of its policies or templates: {which}. Undo \
                 the edit, or resume the campaign to have every ring pass again"
            ),
            HoldCause::RingsOverlap { rings: [first, second], clusters } => write!(
                f,
                "The selectors of rings {first} and {second} both match {}. Narrow one, or relabel the clusters",
                some_of(clusters)
            ),
            HoldCause::RolloutStopped(why) => {
                write!(f, "{why}. Resume the campaign to start the clusters that it left")
            }
            HoldCause::HubNotReady(hubs) => write!(f, "Not every hub can run the campaign. {}", hubs.join(". ")),
            HoldCause::RingEmpty(ring) => write!(
                f,
                "Ring {ring} has no cluster to upgrade, so it would prove nothing. Give it one, or resume the campaign \
                 to go on without"
            ),
            HoldCause::RingFailing { ring, counts, budget } => {
                let Counts { failed, unsound, total, retrying, .. } = counts;
                write!(f, "Of the {total} clusters of ring {ring}, {failed} have failed")?;
                if *unsound > 0 {
                    write!(f, " and {unsound} are unavailable or non-compliant after their upgrade")?;
                }
                write!(f, ", where its budget allows {budget}. ")?;
                if *retrying > 0 {
                    write!(f, "The campaign goes on if enough pass a later try. ")?;
                }
                write!(f, "Mend them and retry, skip them, or resume the campaign to accept these failures")
            }
        }
    }
}

/// What a campaign that does not hold is doing.
pub enum Activity {
    /// With whose word pauses it.
    Paused(String),
    NoClusters,
    /// A ring is under way. The notes tell what its rollouts wait for.
    InProgress {
        ring: Name,
        counts: Counts,
        notes: Vec<String>,
    },
    WaitingForRetries {
        ring: Name,
        counts: Counts,
    },
    Soaking {
        ring: Name,
        until: Time,
    },
    WaitingForApproval(Name),
    WaitingForHubs(Vec<Name>),
    /// With what the grant lacks.
    WaitingForGrant(String),
}

impl Activity {
    pub fn reason(&self) -> &'static str {
        match self {
            Activity::Paused(_) => "Paused",
            Activity::NoClusters => "NoClusters",
            Activity::InProgress { .. } => "InProgress",
            Activity::WaitingForRetries { .. } => "WaitingForRetries",
            Activity::Soaking { .. } => "Soaking",
            Activity::WaitingForApproval(_) => "WaitingForApproval",
            Activity::WaitingForHubs(_) => "WaitingForHubs",
            Activity::WaitingForGrant(_) => "WaitingForGrant",
        }
    }
}

impl fmt::Display for Activity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Activity::Paused(why) | Activity::WaitingForGrant(why) => {
                write!(f, "Clusters in flight finish, and no other starts, since {why}")
            }
            Activity::NoClusters => write!(f, "No ManagedCluster matches the campaign's selector"),
            Activity::InProgress { ring, counts: Counts { succeeded, total, in_flight, .. }, notes } => {
                write!(
                    f,
                    "Ring {ring}: {succeeded} of {total} clusters have succeeded, and {in_flight} are in flight"
                )?;
                notes.iter().try_for_each(|note| write!(f, ". {note}"))
            }
            Activity::WaitingForRetries { ring, counts: Counts { succeeded, total, retrying, .. } } => {
                write!(
                    f,
                    "Ring {ring}: {succeeded} of {total} clusters have succeeded, and {retrying} wait for another try"
                )
            }
            Activity::Soaking { ring, until } => write!(f, "Ring {ring} soaks until {}", rfc3339(*until)),
            Activity::WaitingForApproval(ring) => write!(f, "Stage {ring} is waiting for approval"),
            Activity::WaitingForHubs(hubs) => write!(f, "The campaign waits to hear from {}", some_of(hubs)),
        }
    }
}

/// How a campaign ends.
pub enum Ending {
    Cancelled,
    /// No cluster has anything left to do.
    Finished {
        version: Name,
        counts: Counts,
    },
}

impl Ending {
    /// What keeps the campaign from succeeding, each with how many clusters it concerns.
    fn shortfalls(counts: &Counts) -> Vec<String> {
        let all = [
            (counts.stragglers, "had all their tries"),
            (counts.unfit, "fit no hop"),
            (counts.skipped, "were skipped"),
            (counts.relapsed, "are no longer compliant"),
            (counts.unsound.saturating_sub(counts.relapsed), "are unavailable"),
        ];
        all.iter().filter(|(count, _)| *count > 0).map(|(count, what)| format!("{count} {what}")).collect()
    }

    pub fn is_success(&self) -> bool {
        matches!(self, Ending::Finished { counts, .. } if Ending::shortfalls(counts).is_empty())
    }

    pub fn reason(&self) -> &'static str {
        match self {
            Ending::Cancelled => CANCELLED,
            _ if self.is_success() => "Completed",
            _ => "ClustersLeftBehind",
        }
    }
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Ending::Finished { version, counts } = self else { return write!(f, "The campaign was cancelled") };
        let (done, shortfalls) = (counts.succeeded + counts.ahead, Ending::shortfalls(counts));
        match shortfalls.is_empty() {
            true => write!(f, "All {done} clusters have {version} or later"),
            false => write!(f, "{done} clusters have {version} or later, but {}", shortfalls.join(", and ")),
        }
    }
}
