//! Why a rollout is invalid, waits or ends, as types. [`super::messages`] has the words for each.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Key, Kind, Name, Time, cgu::RequestRecord};

use super::state::{holds::HoldReason, jobs::JobKind};
use crate::{
    hook::{Failure, Outcome, Point, Problem},
    plugin::Unavailable,
};

pub fn problem(field: impl Into<String>, message: String) -> Problem {
    Problem { field: field.into(), message }
}

/// Why a rollout cannot start as it is written.
#[derive(Clone, Debug, PartialEq)]
pub enum ValidationError {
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
    /// The bytes that the CGU would need, and those that an object can hold.
    TooLarge(usize, usize),
    Unreadable(String),
    /// A TALM before 4.16 made policy copies for it, which Tranche does not manage.
    Legacy,
}

/// Why planning gets no further for now.
pub enum PlanError {
    /// A plugin is loading or has yet to answer. That passes in moments, so the status is left as it is.
    Pending,
    Invalid(ValidationError),
}

impl From<ValidationError> for PlanError {
    fn from(error: ValidationError) -> PlanError {
        PlanError::Invalid(error)
    }
}

/// What a rollout is waiting for, other than clusters at work.
#[derive(Clone, Debug, PartialEq)]
pub enum Wait {
    NotEnabled,
    MissingBlockers(Vec<Name>),
    IncompleteBlockers(Vec<Name>),
    Settling,
    /// Pre-caching or the backup.
    Job(JobWait),

    /// `enable` is false.
    Paused,
    PausedBy(Box<RequestRecord>),
    /// This cancel or skip was for an earlier rollout of the same name.
    MadeAgain(Box<RequestRecord>),
    /// Its campaign lets it start no cluster. The text reads on from "since".
    Campaign(String),
    Held(Hold),
    /// The watch of this kind of request is down.
    Unwatched(Kind),
    /// This freeze keeps these clusters from starting, and not the others.
    Frozen(Box<RequestRecord>, Vec<Name>),
    /// This rollout sets one of the same objects differently on these clusters, and has its turn there.
    OtherRollout(Key, Vec<Name>),
    /// These canaries have yet to run an edited policy.
    CanariesRerun(Vec<Name>),
    /// These completed clusters are non-compliant or unavailable.
    Broken(Vec<Name>),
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
    Operator(OperatorWait, Vec<Name>),
    /// No other cluster starts, and this ending comes once those in flight have ended.
    Stopping(Box<Ending>),
    /// A policy whose soak annotation was made invalid after the start.
    InvalidSoak(Problem),
    /// An object of this name belongs to someone else.
    NameTaken(Key),
    WriteRefused(String),
    /// A plugin holds these clusters up, or the rollout itself if there are none.
    Plugin {
        plugin: Name,
        point: Point,
        cause: PluginWait,
        clusters: Arc<Vec<Name>>,
    },
    /// Clusters that owe a policy, and are not simply at work on it.
    Policy(Key, PolicyWait, Vec<Name>),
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
    /// Adds what a cluster's operators wait for to a list. Clusters that wait for the same share a line.
    pub fn add_for_operator(waits: &mut Vec<Wait>, cluster: &Name, cause: OperatorWait) {
        let same = waits.iter_mut().find_map(|wait| match wait {
            Wait::Operator(other, clusters) if *other == cause => Some(clusters),
            _ => None,
        });
        match same {
            Some(clusters) if clusters.last() == Some(cluster) => {}
            Some(clusters) => clusters.push(cluster.clone()),
            None => waits.push(Wait::Operator(cause, vec![cluster.clone()])),
        }
    }

    /// One wait for each policy and cause, with all the clusters that have it.
    pub fn for_policies(waits: impl IntoIterator<Item = ((Key, PolicyWait), Name)>) -> impl Iterator<Item = Wait> {
        let groups = waits.into_iter().into_group_map().into_iter().sorted();
        groups.map(|((policy, cause), clusters)| Wait::Policy(policy, cause, clusters))
    }
}

/// Why a rollout starts no other cluster, though nobody has paused it.
#[derive(Clone, Debug, PartialEq)]
pub enum Hold {
    Failing {
        failed: usize,
        judged: usize,
    },
    CanaryBroken(Vec<Name>),
    /// These canaries are down, no longer bound or unprepared, and so cannot run an edited policy.
    CanaryCannotRerun(Vec<Name>),
    ClustersBroken(Vec<Name>),
    ClustersOverdue(Vec<Name>),
    InvalidSpec(Vec<Problem>),
    EditNotApplied(Vec<Problem>),
    Frozen(Box<RequestRecord>),
    BlockerFailed(Vec<Name>),
    /// With each plugin and its reason.
    ByPlugin(Vec<(Name, String)>),
    NeedsResume,
}

impl Hold {
    pub fn reason(&self) -> HoldReason {
        match self {
            Hold::Failing { .. } => HoldReason::Failing,
            Hold::CanaryBroken(_) | Hold::CanaryCannotRerun(_) => HoldReason::CanaryBroken,
            Hold::ClustersBroken(_) => HoldReason::ClustersBroken,
            Hold::ClustersOverdue(_) => HoldReason::ClustersOverdue,
            Hold::InvalidSpec(_) => HoldReason::InvalidSpec,
            Hold::EditNotApplied(_) => HoldReason::EditNotApplied,
            Hold::Frozen(_) => HoldReason::Frozen,
            Hold::BlockerFailed(_) => HoldReason::BlockerFailed,
            Hold::ByPlugin(_) => HoldReason::HeldByPlugin,
            Hold::NeedsResume => HoldReason::NeedsResume,
        }
    }
}

/// What a cluster lacks to get past a policy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum PolicyWait {
    /// The policy is no longer bound to it.
    NotListed,
    /// A taint keeps it out of the policy's placement.
    Tainted,
    /// Its child policy is gone.
    NoChild,
    /// Its child policy has not turned `enforce`.
    NotEnforced,
    /// It has not reported since then.
    NoAnswer,
    /// Its Compliant may be about an earlier text.
    NoProof,
    /// Its Compliant is from before the earlier policies ran.
    NotEvaluated,
    /// The policy is still enforced there, and a later one overrides it.
    Withdrawing,
    /// It does not meet the policy, which the rollout does not enforce there, or not again.
    NotMet,
}

/// What holds a cluster at a policy. It names nothing that is the cluster's alone, so that many can share one.
#[derive(Clone, Debug, PartialEq)]
pub enum OperatorWait {
    /// An InstallPlan holds these ClusterServiceVersions, and one goes past what a policy pins.
    PastPin {
        csvs: Vec<Name>,
        policy: Name,
        pins: Vec<Name>,
    },
    /// No view shows this CatalogSource, or a Subscription to it.
    CatalogUnseen(Key),
    CatalogNotReady(Key),
    /// OLM has yet to finish with a Subscription, for this cause.
    Unresolved {
        subscription: Key,
        cause: String,
    },
    /// This CatalogSource is ready, and OLM is given time to find an update in it.
    Resolving(Key),
}

/// How a job stands on its clusters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum JobSummary {
    /// It is not over on so many.
    UnderWay(usize),
    /// It is over, and succeeded somewhere.
    Done {
        failed: usize,
    },
    AllFailed,
}

/// What a rollout's jobs are waiting for.
#[derive(Clone, Debug, PartialEq)]
pub enum JobWait {
    Graph,
    Error(JobKind, JobError),
    UnderWay(JobKind),
    /// No cluster pre-caches until a window opens.
    Window,
    /// What holds these clusters up.
    Stuck(JobKind, String, Vec<Name>),
    AllFailed(JobKind),
}

/// Why a job cannot start anywhere.
#[derive(Clone, Debug, PartialEq)]
pub enum JobError {
    Unserved(Kind),
    NoImage(JobKind),
    MissingConfig(Name),
    Unreadable { source: String, cause: String },
    Space { source: String, text: String },
    NoPackages,
    NoSoftware,
    TooLarge,
    TemplatedRelease,
    IncompleteRelease,
    Graph(String),
}

/// Why a plugin holds something up.
#[derive(Clone, Debug, PartialEq)]
pub enum PluginWait {
    Unavailable(Unavailable),
    Failed(Failure),
    /// What it asked to keep does not fit its share of the status, which is so many bytes.
    NoRoom(usize),
    /// This object that it asked for is not applied, for this reason.
    Object(String, String),
    /// It asked for more time, in these words.
    Busy(String),
    /// Its gate does not let something start, in these words.
    Closed(String),
}

/// What leaves clusters out of the plan as the rollout starts.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Exclusion {
    BlockingFilter,
    FailedJob(JobKind),
}

/// How a rollout ends.
#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Complete,
    AlreadyCompliant,
    TimedOut,
    CanaryTimedOut,
    /// A batch timed out, and `batchTimeoutAction` is `Abort`.
    Aborted,
    /// `notAfter`, which is this time, has come.
    NotAfter(Time),
    /// Less time is left than completed clusters needed, which is this long.
    OutOfTime(TimeDelta),
    /// Clusters were never enforced, for this reason of theirs.
    WriteRefused(String),
    /// All clusters have completed but these, which someone skipped.
    Skipped(Vec<Name>),
    Cancelled,
    OverBudget(ExceededBudget),
    /// These completed clusters no longer hold the policies, and are not waited for.
    Relapsed(Vec<Name>),
    /// Pre-caching, the backup or the blockers' filter left these clusters out.
    LeftOut(Vec<Name>),
    /// No listed policy binds these clusters, which the spec names or which are all that it selects.
    NotBound(Vec<Name>),
    /// No cluster is left to start.
    NoneLeft(Exclusion),
    /// These canaries are left out.
    CanariesLeftOut(Exclusion, Vec<Name>),
    /// These clusters did not complete, for another cause than time.
    Incomplete(Vec<(Name, Outcome)>),
    /// A gate refused the rollout or a batch, in these words.
    Refused(String),
    /// A plugin failed the rollout as a whole, in these words.
    Failed(String),
    /// Its next reconcile would have broken an invariant.
    Violation(Violation),
}

impl Ending {
    pub fn outcome(&self) -> Outcome {
        match self {
            Ending::Complete | Ending::AlreadyCompliant => Outcome::Complete,
            Ending::TimedOut
            | Ending::CanaryTimedOut
            | Ending::Aborted
            | Ending::NotAfter(_)
            | Ending::OutOfTime(_) => Outcome::TimedOut,
            Ending::OverBudget(budget) if budget.timed_out > 0 => Outcome::TimedOut,
            Ending::Cancelled => Outcome::Cancelled,
            Ending::Refused(_) => Outcome::Refused,
            _ => Outcome::Failed,
        }
    }
}

/// A failure budget that is exceeded.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct ExceededBudget {
    pub failed: usize,
    /// How many of those timed out.
    pub timed_out: usize,
    pub allowed: usize,
}

/// What a warning is about, where a decision depends on that.
#[derive(Clone, Copy, Debug, PartialEq, strum::EnumIter)]
pub enum WarningKind {
    /// What a job left on a spoke. Unlike the others, it is not worked out afresh with the plan.
    FailedCleanup,
    UnknownArchitecture,
    Other,
}

/// What a reconcile would have done, against an invariant.
#[derive(Clone, Debug, PartialEq)]
pub enum Violation {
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
