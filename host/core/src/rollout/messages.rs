//! The reason and message of each error, wait and ending.
//!
//! Test suites and dashboards in the field match TALM's strings, misspellings and trailing spaces included.

use std::fmt;

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{Key, Name, cgu::RequestRecord, labels};

use super::{
    reason::{
        Ending, ExceededBudget, Exclusion, Hold, JobError, JobSummary, JobWait, OperatorWait, PluginWait, PolicyWait,
        ValidationError, Violation, Wait, WarningKind,
    },
    state::jobs::JobKind,
};
use crate::{
    hook::{Outcome, Point, Problem},
    steering::attribution,
    text::{clip, rfc3339, some_of},
};

/// A condition's reason and message.
pub type ReasonAndMessage = (&'static str, String);

/// The reason of an outcome that a broken invariant caused.
pub const INVARIANT_BROKEN: &str = "InvariantBroken";

/// The reason of a hold after a restore from a backup.
pub const RESTORED: &str = "Restored";

/// The reason of a rollout whose spec or status cannot be read.
pub const UNREADABLE: &str = "Unreadable";

/// The reason of a rollout that is paused.
pub const PAUSED: &str = "Paused";

/// Reads on from a field, or from what was done to it.
pub const CANNOT_APPLY: &str = "cannot apply after the start: undo the edit, or cancel and retry";

pub fn in_progress(has_works: bool) -> ReasonAndMessage {
    ("InProgress", if has_works { "Rolling out manifestworks" } else { "Remediating non-compliant policies" }.into())
}

pub fn selected() -> ReasonAndMessage {
    ("ClusterSelectionCompleted", "All selected clusters are valid".into())
}

pub fn validated() -> ReasonAndMessage {
    ("ValidationCompleted", "Completed validation".into())
}

/// The reason of a cluster that no longer exists.
pub const CLUSTER_GONE: &str = "its ManagedCluster is gone";

/// The reason of a cluster that was taken out of the spec.
pub const DESELECTED: &str = "it was taken out of spec.clusters";

/// The reason of a cluster that this request skips.
pub fn skipped(request: &RequestRecord) -> String {
    clip(format!("it was skipped {}", attribution(request)), 384)
}

fn frozen(freeze: &RequestRecord) -> String {
    let until = freeze.until.map(|time| format!(", until {}", rfc3339(time)));
    format!("Frozen {}{}", attribution(freeze), until.unwrap_or_default())
}

fn other_rollout(rollout: &Key) -> String {
    format!("ClusterGroupUpgrade {rollout} sets one of the same objects differently, and has its turn first")
}

/// The status has no field for this cause, so it is stored as the beginning of the cluster's reason, and cannot change.
const STAGE_FAILED: &str = "the Lifecycle Agent reports a failure: ";

/// The reason of a cluster that the Lifecycle Agent has failed, with this message.
pub fn stage_failed(message: &str) -> String {
    format!("{STAGE_FAILED}{message}")
}

/// The Lifecycle Agent's message, if this is the reason of a cluster that it failed.
pub fn stage_failure(reason: &str) -> Option<&str> {
    reason.strip_prefix(STAGE_FAILED)
}

impl WarningKind {
    /// How each warning of this kind begins. The status has no other place for the kind, so these cannot change.
    pub fn prefix(self) -> &'static str {
        match self {
            WarningKind::FailedCleanup => "A clean-up failed",
            WarningKind::UnknownArchitecture => "Some clusters do not tell their architecture",
            WarningKind::Other => "",
        }
    }
}

impl Exclusion {
    /// Why each of the clusters is left out.
    pub fn cause(self) -> &'static str {
        match self {
            Exclusion::BlockingFilter => "a blocking CGU did not complete them",
            Exclusion::FailedJob(JobKind::Precache) => "pre-caching failed",
            Exclusion::FailedJob(JobKind::Backup) => "the backup failed",
        }
    }
}

/// A list as Go prints it.
fn bracketed<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    format!("[{}]", names.into_iter().join(" "))
}

fn problems(problems: &[Problem]) -> String {
    problems.iter().map(|Problem { field, message }| format!("{field}: {message}")).join("; ")
}

impl ValidationError {
    pub fn is_about_selection(&self) -> bool {
        matches!(
            self,
            ValidationError::Clusters { .. }
                | ValidationError::Selector { .. }
                | ValidationError::PluginFailed { point: Point::Select, .. }
        )
    }

    pub fn reason_and_message(&self) -> ReasonAndMessage {
        const UNABLE: &str = "Unable to select clusters";
        match self {
            ValidationError::Clusters { missing, canaries } => {
                let missing = missing.iter().map(|name| format!("cluster {name} is not a ManagedCluster"));
                let canaries =
                    canaries.iter().map(|name| format!("canary cluster {name} is not in the list of clusters"));
                ("ClusterNotFound", format!("{UNABLE}: {}", missing.chain(canaries).join("; ")))
            }
            ValidationError::Selector { plugin, message } if plugin == crate::plugin::SELECTOR => (
                "ClusterNotFound",
                format!("{UNABLE}: cannot obtain all the details about the clusters in the CR: {message}"),
            ),
            ValidationError::Selector { plugin, message } => {
                ("ClusterNotFound", format!("{UNABLE}: plugin {plugin}: {message}"))
            }
            ValidationError::PluginFailed { plugin, point, failure } => {
                ("PluginFailed", format!("Plugin {plugin} {failure} (at {}; it will be tried again)", point.name()))
            }
            ValidationError::PluginsUnavailable(plugins) => {
                ("PluginUnavailable", plugins.iter().map(|(name, cause)| format!("Plugin {name} {cause}")).join("; "))
            }
            ValidationError::Spec(found) => ("InvalidSpec", problems(found)),
            ValidationError::MissingPolicies(names) => {
                ("NotAllManagedPoliciesExist", format!("Missing managed policies: {} ", bracketed(names)))
            }
            ValidationError::MissingTemplates(names) => {
                ("NotAllManifestTemplatesExist", format!("Missing manifest templates: {}", bracketed(names)))
            }
            ValidationError::InvalidPolicies(faults) => {
                let names = bracketed(faults.iter().map(|(name, _)| name));
                ("NotAllManagedPoliciesExist", format!("Invalid managed policies: {names} "))
            }
            ValidationError::AmbiguousPolicies(found) => (
                "AmbiguousManagedPoliciesNames",
                format!(
                    "Managed policy name should be unique, but was found in multiple namespaces: {} ",
                    serde_json::json!(found)
                ),
            ),
            ValidationError::ConflictingRelease(field) => (
                "InvalidPlatformImage",
                format!("platform image defined more then once with conflicting {field} values"),
            ),
            ValidationError::Dependency { policy, on } => (
                "UnresolvableDenpendency",
                format!("Managed Policy {policy} depends on {on}, which is to be remediated later"),
            ),
            ValidationError::BlockingCycle(cycle) => (
                "BlockingCycle",
                format!(
                    "spec.blockingCRs: {} is a cycle, so none can start: remove one link",
                    cycle.iter().join(" -> ")
                ),
            ),
            ValidationError::UnboundCanaries(canaries) => (
                "CanaryNotBound",
                format!(
                    "No listed policy is bound to the canaries {}, so nothing would be tried there: bind one to each, \
                     or choose other canaries",
                    some_of(canaries)
                ),
            ),
            ValidationError::NameLabels(clusters) => (
                "ClusterNameLabelMismatch",
                format!(
                    "Placements select a cluster by its label \"name\", which is missing, wrong or shared with another \
                     cluster on {}: set that label to each cluster's own name",
                    some_of(clusters)
                ),
            ),
            ValidationError::TooLarge(bytes, limit) => (
                "TooLarge",
                format!(
                    "This rollout's record would need {} KiB, and an object can hold {} KiB: split its clusters over \
                     several ClusterGroupUpgrades, or lower maxConcurrency",
                    bytes / 1024,
                    limit / 1024
                ),
            ),
            ValidationError::Unreadable(cause) => {
                (UNREADABLE, format!("{cause}. Nothing is enforced until that field is corrected or removed"))
            }
            ValidationError::Legacy => (
                "LegacyRollout",
                "An older TALM made policy copies for this rollout, which Tranche does not manage: delete those named \
                 in status.copiedPolicies, then delete this ClusterGroupUpgrade and create it again"
                    .into(),
            ),
        }
    }

    /// What TALM's message has no room for.
    pub fn details(&self) -> Vec<String> {
        match self {
            ValidationError::InvalidPolicies(faults) => {
                faults.iter().map(|(name, fault)| format!("Policy {name} is invalid: {fault}")).collect()
            }
            ValidationError::MissingPolicies(names) => vec![format!(
                "spec.managedPolicies: no selected cluster is bound to a policy named {}: check the name, and the \
                 policy's own placement",
                some_of(names)
            )],
            _ => vec![],
        }
    }
}

impl Wait {
    /// The reason that it gives `Progressing`; `None` where TALM goes on saying `InProgress`.
    pub fn reason(&self) -> Option<&'static str> {
        Some(match self {
            Wait::NotEnabled => "NotEnabled",
            Wait::MissingBlockers(_) => "MissingBlockingCR",
            Wait::IncompleteBlockers(_) => "IncompleteBlockingCR",
            Wait::Settling => "NotStarted",
            Wait::Job(wait) => wait.reason()?,
            Wait::Paused | Wait::PausedBy(_) | Wait::MadeAgain(_) | Wait::Campaign(_) => PAUSED,
            Wait::Held(hold) => hold.reason().name(),
            Wait::Unwatched(_) => "WaitingForHub",
            Wait::OtherRollout(..) => "WaitingForOtherRollout",
            Wait::CanariesRerun(_) => "WaitingForCanaries",
            Wait::Placement(..) | Wait::Unselectable(..) | Wait::NameTaken(_) => "WaitingForPlacement",
            Wait::MissingPolicy(_) | Wait::InvalidSoak(_) => "WaitingForPolicy",
            Wait::MissingTemplate(_) => "WaitingForTemplate",
            Wait::Stopping(_) => "Stopping",
            Wait::RestoredWithoutStatus | Wait::RestoredWithoutClusters(_) => RESTORED,
            Wait::WriteRefused(_) => "WriteRefused",
            Wait::Plugin { cause: PluginWait::Unavailable(_), .. } => "PluginUnavailable",
            Wait::Plugin { cause: PluginWait::Failed(_) | PluginWait::Object(..), .. } => "PluginFailed",
            Wait::Plugin { cause: PluginWait::Closed(_), .. } => "WaitingForGate",
            Wait::Plugin { cause: PluginWait::Busy(_) | PluginWait::NoRoom(_), .. }
            | Wait::Approval(..)
            | Wait::Frozen(..)
            | Wait::Broken(_)
            | Wait::Operator(..)
            | Wait::StaleWork(_)
            | Wait::Policy(..)
            | Wait::Recovery(_)
            | Wait::Relapse(_) => {
                return None;
            }
        })
    }

    /// The clusters that it is about, with words that hold for each of them.
    pub fn of_clusters(&self) -> Option<(String, &[Name])> {
        let (message, clusters) = match self {
            Wait::Plugin { plugin, point, cause, clusters } => {
                (format!("{} (at {})", cause.message(plugin), point.name()), &clusters[..])
            }
            Wait::StaleWork(clusters) => {
                ("Its ManifestWork reports a status from before the update".into(), &clusters[..])
            }
            Wait::Policy(policy, cause, clusters) => (format!("Policy {policy} {cause}"), &clusters[..]),
            Wait::Relapse(clusters) => ("It is non-compliant again, or has not answered an edit".into(), &clusters[..]),
            Wait::Frozen(freeze, clusters) => (frozen(freeze), &clusters[..]),
            Wait::OtherRollout(rollout, clusters) => (other_rollout(rollout), &clusters[..]),
            Wait::Broken(clusters) => ("It completed, and is now non-compliant or unavailable".into(), &clusters[..]),
            Wait::Operator(wait, clusters) => (wait.to_string(), &clusters[..]),
            Wait::Approval(key, _) => (self.to_string(), std::slice::from_ref(&key.namespace)),
            _ => return None,
        };
        (!clusters.is_empty()).then_some((message, clusters))
    }
}

impl PluginWait {
    pub fn message(&self, plugin: &Name) -> String {
        match self {
            PluginWait::NoRoom(share) => format!(
                "Plugin {plugin} has filled its share of the status, about {} KiB, so what it asked to keep waits until \
                 other clusters have completed",
                share >> 10
            ),
            PluginWait::Object(object, cause) => format!("Plugin {plugin} asked for {object}, but {cause}"),
            PluginWait::Unavailable(cause) => format!("Plugin {plugin} {cause}"),
            PluginWait::Failed(failure) => format!("Plugin {plugin} {failure}"),
            PluginWait::Busy(message) | PluginWait::Closed(message) => format!("Plugin {plugin} is waiting: {message}"),
        }
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Wait::NotEnabled => write!(f, "Not enabled"),
            Wait::MissingBlockers(names) => write!(f, "Missing blocking CRs: {}", bracketed(names)),
            Wait::IncompleteBlockers(names) => write!(f, "Blocking CRs that are not completed: {}", bracketed(names)),
            Wait::Settling => write!(f, "Waiting for the clusters' labels and policy bindings to settle"),
            Wait::Job(wait) => wait.fmt(f),
            Wait::Paused => {
                write!(f, "Paused: clusters in flight finish, and no other starts until spec.enable is true")
            }
            Wait::Campaign(why) => write!(f, "Paused: clusters in flight finish, and no other starts, since {why}"),
            Wait::PausedBy(pause) => {
                write!(
                    f,
                    "Paused {}: clusters in flight finish, and no other starts until it is resumed",
                    attribution(pause)
                )
            }
            Wait::MadeAgain(request) => write!(
                f,
                "Paused, since it has been restored or made again after a {} {}. If it should go on without that, resume it",
                request.verb,
                attribution(request)
            ),
            Wait::Held(hold) => hold.fmt(f),
            Wait::Unwatched(kind) => {
                write!(f, "No other cluster starts until the controller can watch {kind} objects again")
            }
            Wait::Frozen(freeze, clusters) => write!(f, "{}: {}", frozen(freeze), some_of(clusters)),
            Wait::OtherRollout(rollout, clusters) => write!(f, "On {}: {}", some_of(clusters), other_rollout(rollout)),
            Wait::CanariesRerun(canaries) => write!(
                f,
                "A policy has been edited, and no other cluster is enforced until the canaries have run it: {}",
                some_of(canaries)
            ),
            Wait::Broken(clusters) => {
                write!(f, "Completed clusters are now non-compliant or unavailable: {}", some_of(clusters))
            }
            Wait::Placement(key, message) => write!(
                f,
                "Placement \"{}\" in namespace \"{}\" cannot select clusters: {message}. Create a \
                 ManagedClusterSetBinding for the \"default\" ManagedClusterSet in the policy namespace.",
                key.name, key.namespace
            ),
            Wait::Unselectable(key, clusters) => write!(
                f,
                "Placement {key} cannot select {}: bind a ManagedClusterSet that holds them to its namespace, and \
                 remove their taints other than unreachable and unavailable",
                some_of(clusters)
            ),
            Wait::MissingPolicy(key) => write!(f, "Policy {key} is gone, and no cluster gets past it until it is back"),
            Wait::StaleWork(clusters) => {
                write!(f, "A ManifestWork reports a status from before the update on {}", some_of(clusters))
            }
            Wait::MissingTemplate(name) => {
                write!(
                    f,
                    "ManifestWorkReplicaSet {name} is gone or unusable, and no work is made from it until it is back"
                )
            }
            Wait::Approval(key, message) => {
                write!(f, "Cluster {} could not approve InstallPlan {}: {message}", key.namespace, key.name)
            }
            Wait::Operator(wait, clusters) => write!(f, "{wait} (on {})", some_of(clusters)),
            Wait::Stopping(ending) => match **ending {
                Ending::OverBudget(excess) => write!(f, "{excess}. Clusters in flight finish, and no other starts"),
                Ending::OutOfTime(needed) => {
                    write!(f, "No other cluster starts, since {}. Clusters in flight finish", too_little_time(needed))
                }
                _ => write!(f, "A cluster timed out under Abort. Clusters in flight finish, and no other starts"),
            },
            Wait::InvalidSoak(problem) => write!(f, "{}: {}", problem.field, problem.message),
            Wait::NameTaken(key) => write!(f, "The name {key} is taken by an object of someone else's: delete it"),
            Wait::WriteRefused(message) => write!(f, "The API server refuses a write: {message}"),
            Wait::Plugin { plugin, point, cause, clusters } => {
                f.write_str(&cause.message(plugin))?;
                match clusters.as_slice() {
                    [] => write!(f, " (at {})", point.name()),
                    _ => write!(f, " (at {}, for {})", point.name(), some_of(clusters)),
                }
            }
            Wait::Policy(policy, cause, clusters) => write!(f, "On {}: Policy {policy} {cause}", some_of(clusters)),
            Wait::RestoredWithoutStatus => write!(
                f,
                "This rollout was restored from a backup without its status, and may have run before. To run it, \
                 remove its label {}. Otherwise delete it",
                labels::RESTORE_NAME
            ),
            Wait::RestoredWithoutClusters(clusters) => write!(
                f,
                "This rollout was restored from a backup, and waits for the ManagedClusters {}. To go on without \
                 them, remove its label {}",
                some_of(clusters),
                labels::RESTORE_NAME
            ),
            Wait::Recovery(clusters) => {
                write!(f, "Waiting until the timeout for timed-out clusters to recover: {}", some_of(clusters))
            }
            Wait::Relapse(clusters) => {
                write!(
                    f,
                    "Waiting until the timeout for completed clusters that are non-compliant again, or have not \
                     answered an edit: {}",
                    some_of(clusters)
                )
            }
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const HELD: &str = "No other cluster starts";
        match self {
            Hold::Failing { failed, judged } => {
                write!(f, "{HELD}, since {failed} of the {judged} clusters that have had their time have failed")
            }
            Hold::CanaryBroken(canaries) => {
                write!(
                    f,
                    "{HELD} while canaries that completed are non-compliant or unavailable: {}",
                    some_of(canaries)
                )
            }
            Hold::CanaryCannotRerun(canaries) => write!(
                f,
                "{HELD}, since a policy has been edited and these canaries are unavailable, are no longer bound, or got no \
                 pre-caching or backup: {}",
                some_of(canaries)
            ),
            Hold::ClustersBroken(clusters) => write!(
                f,
                "{HELD}, since clusters that completed have been non-compliant or unavailable for longer than a reboot \
                 takes, and count as failed: {}",
                some_of(clusters)
            ),
            Hold::ClustersOverdue(clusters) => write!(
                f,
                "{HELD}, since clusters in flight have taken far longer than those that completed, and count as failed: {}",
                some_of(clusters)
            ),
            Hold::InvalidSpec(found) | Hold::EditNotApplied(found) => {
                write!(f, "{HELD} until the spec is mended: {}", problems(found))
            }
            Hold::Frozen(freeze) => write!(f, "{}: clusters in flight finish, and no other starts", frozen(freeze)),
            Hold::BlockerFailed(blockers) => write!(
                f,
                "It does not start until it is resumed, since blocking CRs were cancelled or completed no cluster: {}",
                bracketed(blockers)
            ),
            Hold::ByPlugin(requests) => {
                let each = requests.iter().map(|(plugin, reason)| format!("plugin {plugin}: {reason}"));
                write!(f, "{HELD} until it is resumed, at the request of {}", each.format("; and of "))
            }
            Hold::NeedsResume => write!(
                f,
                "{HELD} until it is resumed: the cause of its hold has cleared, but only after its original timeout"
            ),
        }
    }
}

fn too_little_time(needed: TimeDelta) -> String {
    format!("less time is left than the {} minutes that completed clusters needed", (needed.num_seconds() + 59) / 60)
}

/// Reads on from a policy's name.
impl fmt::Display for PolicyWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            PolicyWait::NotListed => "is owed, but no longer lists the cluster",
            PolicyWait::Tainted => "is owed, but a taint keeps the cluster out of its placement",
            PolicyWait::NoChild => "has no child policy in the cluster's namespace: check the policy's own placement",
            PolicyWait::NotEnforced => {
                "has not turned to enforce in the cluster's namespace: check the policy propagator, and that the \
                 rollout's Placement selects the cluster"
            }
            PolicyWait::NoAnswer => {
                "is enforced, but the cluster has not reported on it since: check that it is connected"
            }
            PolicyWait::NoProof => {
                "reads Compliant, but the cluster has not reported on its present text: check that it is connected"
            }
            PolicyWait::NotEvaluated => {
                "reads Compliant, but has yet to be evaluated now that the earlier policies have run"
            }
            PolicyWait::Withdrawing => "is being withdrawn, since the next policy overrides it",
            PolicyWait::NotMet => "is not met, and this rollout does not enforce it now",
        })
    }
}

impl fmt::Display for ExceededBudget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ExceededBudget { failed, allowed, .. } = self;
        write!(f, "The failure budget is exceeded: {failed} failed or timed out, and maxFailures allows {allowed}")
    }
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Violation::Concurrency { in_flight, most } => {
                write!(f, "run {in_flight} clusters at once, of {most} allowed")
            }
            Violation::Canary { canary, started } => {
                write!(f, "started {started} before the canary {canary} completed")
            }
            Violation::Unadmitted(cluster) => write!(f, "enforced on {cluster}, which the status has not admitted"),
            Violation::EarlyAction(plugin) => write!(f, "run an action of plugin {plugin} before the start"),
            Violation::FalseSuccess(cluster) => write!(f, "claimed success, though {cluster} is not complete"),
        }
    }
}

impl Ending {
    /// The words of `Progressing`, and of `Succeeded`.
    pub fn reasons_and_messages(&self, has_works: bool) -> (ReasonAndMessage, ReasonAndMessage) {
        const COMPLIANT: &str = "All clusters are compliant with all the managed policies";
        let both = |reason, message: String| ((reason, message.clone()), (reason, message));
        let what = if has_works { "Manifestwork rollout" } else { "Policy remediation" };
        let too_long = |on: &str| both("TimedOut", format!("{what} took too long{on}"));
        let failed = |reason, message: String| (("Completed", message.clone()), (reason, message));
        match self {
            Ending::Complete if has_works => {
                both("Completed", "All manifestworks rolled out successfully on all clusters".into())
            }
            Ending::Complete => both("Completed", COMPLIANT.into()),
            Ending::AlreadyCompliant => (
                ("Completed", COMPLIANT.into()),
                ("Completed", "All clusters already compliant with the specified managed policies".into()),
            ),
            Ending::TimedOut => too_long(""),
            Ending::CanaryTimedOut => too_long(" on canary clusters"),
            Ending::Aborted => too_long(" on some clusters"),
            Ending::NotAfter(time) => too_long(&format!(": notAfter, {time:?}, has passed")),
            Ending::OutOfTime(needed) => too_long(&format!(": {}", too_little_time(*needed))),
            Ending::WriteRefused(cause) => failed("WriteRefused", format!("Clusters were never enforced. {cause}")),
            Ending::Skipped(names) => {
                failed("ClustersSkipped", format!("Only skipped clusters remain: {}", some_of(names)))
            }
            Ending::Cancelled => both("Cancelled", "The rollout was cancelled".into()),
            Ending::OverBudget(excess) if excess.timed_out > 0 => both("TimedOut", excess.to_string()),
            Ending::OverBudget(excess) => failed("FailureBudgetExceeded", excess.to_string()),
            Ending::Relapsed(names) => failed(
                "ClustersRelapsed",
                format!(
                    "Completed clusters are non-compliant again, or have not answered an edit: {}. A retry takes them \
                     only with spec.retryRelapsed",
                    some_of(names)
                ),
            ),
            Ending::LeftOut(names) => failed(
                "ClustersLeftOut",
                format!("Pre-caching, the backup or a blocking CGU left clusters out: {}", some_of(names)),
            ),
            Ending::NotBound(names) => {
                failed("ClustersNotBound", format!("No listed policy is bound to {}", some_of(names)))
            }
            Ending::NoneLeft(Exclusion::BlockingFilter) => failed(
                "Failed",
                "No clusters available for remediation after filtering out non-completed clusters from blocking CGUs"
                    .into(),
            ),
            Ending::NoneLeft(Exclusion::FailedJob(job)) => {
                failed("Failed", format!("No clusters available for remediation ({job} failed)"))
            }
            Ending::CanariesLeftOut(job @ Exclusion::FailedJob(_), names) => {
                failed("Failed", format!("Canary clusters cannot start, since {}: {}", job.cause(), some_of(names)))
            }
            Ending::CanariesLeftOut(Exclusion::BlockingFilter, names) => {
                failed("Failed", format!("Canary clusters were not completed by the blocking CGUs: {}", some_of(names)))
            }
            Ending::Incomplete(clusters) => {
                let reason = match clusters.iter().map(|(_, outcome)| outcome).all_equal_value() {
                    Ok(Outcome::Removed) => "ClustersRemoved",
                    Ok(Outcome::Refused) => "ClustersRefused",
                    _ => "ClustersFailed",
                };
                let each = clusters.iter().map(|(name, outcome)| format!("{name} ({})", outcome.name())).collect_vec();
                failed(reason, format!("Clusters did not complete: {}", some_of(&each)))
            }
            Ending::Refused(message) => failed("Refused", message.clone()),
            Ending::Failed(message) => failed("Failed", message.clone()),
            Ending::Violation(violation) => failed(
                INVARIANT_BROKEN,
                format!(
                    "Halted and withdrawn, since its next step would have {violation}. Unless someone has edited the \
                     status, this is a fault in Tranche: report it, and raise spec.retry to go on"
                ),
            ),
        }
    }
}

impl fmt::Display for OperatorWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            OperatorWait::PastPin { csvs, policy, pins } => write!(
                f,
                "An InstallPlan that holds {} is not approved, since Policy {policy} asks for {}: correct the policy \
                 or the catalog",
                some_of(csvs),
                some_of(pins)
            ),
            OperatorWait::CatalogUnseen(catalog) => {
                write!(f, "Waiting for views to show that CatalogSource {catalog} is ready and in use")
            }
            OperatorWait::CatalogNotReady(catalog) => write!(f, "CatalogSource {catalog} is not ready"),
            OperatorWait::Unresolved { subscription, cause } => {
                write!(f, "Subscription {subscription} is not resolved: {cause}")
            }
            OperatorWait::Resolving(catalog) => {
                write!(f, "Waiting for OLM to look for updates in CatalogSource {catalog}")
            }
        }
    }
}

impl JobSummary {
    /// Whether the job's condition holds, and its reason and message.
    pub fn condition(self, job: JobKind) -> (bool, ReasonAndMessage) {
        match self {
            JobSummary::UnderWay(count) => (false, ("InProgress", format!("{job} in progress for {count} clusters"))),
            JobSummary::Done { failed: 0 } => {
                let reason = if job == JobKind::Precache { "PrecachingCompleted" } else { "BackupCompleted" };
                (true, (reason, format!("{job} is completed for all clusters")))
            }
            JobSummary::Done { failed } => (true, ("PartiallyDone", format!("{job} failed for {failed} clusters"))),
            JobSummary::AllFailed => (false, ("Failed", format!("{job} failed for all clusters"))),
        }
    }
}

impl JobWait {
    /// The reason that it gives `Progressing`. As in TALM, pre-caching speaks through its own conditions alone.
    pub fn reason(&self) -> Option<&'static str> {
        match self {
            JobWait::UnderWay(JobKind::Backup) | JobWait::Error(JobKind::Backup, _) => Some("NotStarted"),
            JobWait::Window => Some("WaitingForWindow"),
            _ => None,
        }
    }
}

impl fmt::Display for JobWait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            JobWait::Graph => write!(f, "Waiting for the update graph to name the release's image"),
            JobWait::Error(JobKind::Precache, error) => write!(f, "Precaching spec is incomplete: {error}"),
            JobWait::Error(JobKind::Backup, error) => write!(f, "Cluster backup cannot start: {error}"),
            JobWait::UnderWay(JobKind::Precache) => write!(f, "Precaching is in progress"),
            JobWait::UnderWay(JobKind::Backup) => write!(f, "Cluster backup is in progress"),
            JobWait::Window => write!(f, "Waiting for a window of spec.preCachingStrategy to open"),
            JobWait::Stuck(job, message, clusters) => write!(f, "{job} is held up on {}: {message}", some_of(clusters)),
            JobWait::AllFailed(JobKind::Precache) => write!(
                f,
                "Precaching failed on every cluster, so none can start: set spec.preCaching to false and back to try \
                 again, or create the rollout anew to do without it"
            ),
            JobWait::AllFailed(JobKind::Backup) => write!(
                f,
                "Backup failed on every cluster, so none can start: set spec.backup to false to do without it, or to \
                 false and back to try again"
            ),
        }
    }
}

impl fmt::Display for JobError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const INCONSISTENT: &str = "inconsistent precaching configuration";
        match self {
            JobError::Unserved(kind) => write!(f, "the hub does not serve {kind}, which comes with ACM"),
            JobError::NoImage(job) => {
                let variable = if *job == JobKind::Precache { "PRECACHE_IMG" } else { "RECOVERY_IMG" };
                write!(f, "the controller's environment variable {variable} is not set")
            }
            JobError::MissingConfig(name) => write!(
                f,
                "failed to get PreCachingConfig resource due to PreCachingConfig.ran.openshift.io \"{name}\" not found"
            ),
            JobError::Unreadable { source, cause } => write!(f, "{source} cannot be read: {cause}"),
            JobError::Space { source, text } => {
                write!(f, "{source}: spaceRequired {text:?} is not a size: write it like \"40 GiB\"")
            }
            JobError::NoPackages => write!(f, "{INCONSISTENT}: olm index provided, but no packages"),
            JobError::NoSoftware => write!(f, "{INCONSISTENT}: no software spec provided"),
            JobError::TooLarge => write!(f, "its lists would not fit into this object's status: shorten them"),
            JobError::TemplatedRelease => write!(f, "templatized ClusterVersion fields not supported with precaching"),
            JobError::IncompleteRelease => write!(
                f,
                "policy with ClusterVersion must have upstream, channel, and version when image is not provided"
            ),
            JobError::Graph(message) => f.write_str(message),
        }
    }
}
