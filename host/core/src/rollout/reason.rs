//! Why a rollout is refused, waits or ends. [`super::wire`] has the words for each.

use std::collections::{BTreeMap, BTreeSet};

use tranche_api::{Key, Name, Time};

use super::failures::Excess;
use crate::{
    hook::{Failure, Outcome, Point, Problem},
    plugin::Unavailable,
};

/// Why a rollout cannot start as it is written.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Refusal {
    /// Selected clusters that do not exist, and canaries that are not selected.
    Clusters {
        missing: Vec<Name>,
        canaries: Vec<Name>,
    },
    /// A selector's own account of why it cannot select.
    Selector {
        plugin: Name,
        message: String,
    },
    PluginFailed {
        plugin: Name,
        point: Point,
        failure: Failure,
    },
    PluginsUnavailable(Vec<(Name, Unavailable)>),
    Spec(Vec<Problem>),
    MissingPolicies(Vec<Name>),
    MissingTemplates(Vec<Name>),
    /// Each policy with its fault.
    InvalidPolicies(Vec<(Name, String)>),
    /// Each policy with the namespaces that have one of its name.
    AmbiguousPolicies(BTreeMap<Name, BTreeSet<Name>>),
    /// Two policies ask for different values of this ClusterVersion field.
    ConflictingRelease(&'static str),
    Dependency {
        policy: Name,
        on: Name,
    },
    /// The rollouts that block each other, from this one round to this one.
    BlockingCycle(Vec<Key>),
    /// Clusters that a Placement could not select exactly.
    NameLabels(Vec<Name>),
    /// The bytes that the CGU would need.
    TooLarge(usize),
    Unreadable(String),
    /// An old TALM made objects for it that Tranche does not manage.
    Legacy,
}

/// What a rollout is waiting for, other than clusters at work.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Wait {
    NotEnabled,
    MissingBlockers(Vec<Name>),
    IncompleteBlockers(Vec<Name>),
    Settling,
    /// Pre-caching or the backup.
    Preparation(super::preparation::Delay),

    Paused,
    /// The spec was made invalid after the start.
    InvalidEdit(Vec<Problem>),
    /// A Placement, with its own message.
    Placement(Key, String),
    MissingPolicy(Key),
    /// A template that is gone, or was made unusable, after the start.
    MissingTemplate(Name),
    /// Clusters whose work reports its expected values from before the update.
    StaleWork(Vec<Name>),
    /// The approval of an InstallPlan on a cluster failed, with the agent's message.
    Approval(Key, String),
    /// No other cluster starts, and this ending comes once those in flight have ended.
    Halted(Box<Ending>),
    /// A policy whose soak annotation was made invalid after the start.
    InvalidSoak(Problem),
    /// An object of this name belongs to someone else.
    NameTaken(Key),
    WriteRefused(String),
    /// A plugin holds these clusters up, or the rollout itself if there are none.
    Plugin {
        plugin: Name,
        point: Point,
        hold: Hold,
        clusters: Vec<Name>,
    },
    /// Clusters that are no longer listed by a policy that they owe.
    Silent(Key, Vec<Name>),
    /// Timed-out clusters that may yet recover.
    Recovery(Vec<Name>),
    /// Completed clusters that are non-compliant again.
    Relapse(Vec<Name>),
}

/// Why a plugin holds something up.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Hold {
    Unavailable(Unavailable),
    Failed(Failure),
    /// It asked for more time, in these words.
    Busy(String),
    /// Its gate does not let something start, in these words.
    Shut(String),
}

/// How a rollout ends.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Ending {
    Complete,
    AlreadyCompliant,
    TimedOut,
    CanaryTimedOut,
    /// A batch timed out, and `batchTimeoutAction` is `Abort`.
    Aborted,
    /// `notAfter`, which is this time, has come.
    NotAfter(Time),
    Cancelled,
    OverBudget(Excess),
    /// These completed clusters are non-compliant again, and `endEarly` does not wait for them.
    Relapsed(Vec<Name>),
    /// The blockers' filter left no cluster.
    NobodyLeft,
    /// The blockers' filter dropped these canaries.
    CanariesFiltered(Vec<Name>),
    /// These clusters did not complete, for another cause than time.
    Incomplete(Vec<(Name, Outcome)>),
    /// A gate refused the rollout or a batch, in these words.
    Refused(String),
    /// A plugin failed the rollout as a whole, in these words.
    Failed(String),
    /// Its next step would have broken an invariant.
    Breach(Breach),
}

/// What a step would have done, against an invariant.
#[derive(Clone, Debug, PartialEq)]
pub(super) enum Breach {
    Concurrency {
        in_flight: usize,
        most: usize,
    },
    Canary {
        canary: Name,
        started: Name,
    },
    /// It would have enforced on this cluster.
    Unadmitted(Name),
    /// It would have run this plugin's action.
    EarlyAction(Name),
    /// It would have succeeded without this cluster.
    FalseSuccess(Name),
}
