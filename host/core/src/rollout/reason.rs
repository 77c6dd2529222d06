//! Why a rollout is refused, waits or ends. [`super::wire`] has the words for each.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;
use tranche_api::{Key, Name, Time};

use super::failures::Excess;
use crate::{
    compliance::Compliance,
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
    /// Canaries that no listed policy binds, and that so could show nothing.
    UnboundCanaries(Vec<Name>),
    /// Clusters that a Placement could not select exactly.
    NameLabels(Vec<Name>),
    /// The bytes that the CGU would need.
    TooLarge(usize),
    Unreadable(String),
    /// A TALM before 4.16 made policy copies for it, which Tranche does not manage.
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
    /// A Placement, with the clusters that its cluster sets or their taints keep out of it.
    Unselectable(Key, Vec<Name>),
    MissingPolicy(Key),
    /// A template that is gone, or was made unusable, after the start.
    MissingTemplate(Name),
    /// Clusters whose work reports its expected values from before the update.
    StaleWork(Vec<Name>),
    /// The approval of an InstallPlan on a cluster failed, with the agent's message.
    Approval(Key, String),
    /// What their operators hold these clusters at a policy for.
    Operator(super::operators::Obstacle, Vec<Name>),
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
    /// Clusters that owe a policy, and are not simply at work on it.
    Policy(Key, Lack, Vec<Name>),
    /// Timed-out clusters that may yet recover.
    Recovery(Vec<Name>),
    /// Completed clusters that are non-compliant again, or have not answered an edit.
    Relapse(Vec<Name>),
    /// It came back from a backup, and may have run before.
    RestoredWithoutStatus,
    /// It came back from a backup, and these clusters have not.
    RestoredWithoutClusters(Vec<Name>),
}

impl Wait {
    /// One wait for each policy and lack, with all the clusters that have it.
    pub fn for_policies(lacking: impl IntoIterator<Item = ((Key, Lack), Name)>) -> impl Iterator<Item = Wait> {
        let groups = lacking.into_iter().into_group_map().into_iter().sorted();
        groups.map(|((policy, lack), clusters)| Wait::Policy(policy, lack, clusters))
    }
}

/// What a cluster lacks to get past a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Lack {
    /// The policy is no longer bound to it.
    Unlisted,
    /// A taint keeps it out of the policy's placement.
    Tainted,
    /// Its child policy is gone.
    Child,
    /// Its child policy has not turned `enforce`.
    Enforcement,
    /// It has not reported since then.
    Answer,
    /// Its Compliant may be about an earlier text.
    Proof,
    /// Its Compliant is from before the earlier policies ran.
    Evaluation,
    /// The policy is still enforced there, and a later one overrides it.
    Withdrawal,
    /// It does not meet the policy, which the rollout does not enforce there, or not again.
    Compliance,
}

impl Lack {
    /// What a cluster that is past every step lacks, if it is more than a few seconds.
    pub fn at_the_end(compliance: Compliance) -> Option<Lack> {
        match compliance {
            Compliance::Proven | Compliance::ProvenFrom(_) => None,
            Compliance::Stale(_) | Compliance::Unproven => Some(Lack::Proof),
            Compliance::NonCompliant => Some(Lack::Compliance),
            Compliance::NoChild => Some(Lack::Child),
            Compliance::Tainted => Some(Lack::Tainted),
            Compliance::Unbound => Some(Lack::Unlisted),
        }
    }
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
    /// These completed clusters no longer hold the policies, and are not waited for.
    Relapsed(Vec<Name>),
    /// Pre-caching, the backup or the blockers' filter left these clusters out.
    LeftOut(Vec<Name>),
    /// No listed policy binds these clusters, which the spec names or which are all that it selects.
    NotBound(Vec<Name>),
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
