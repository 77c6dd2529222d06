//! The reason and message of each refusal, wait and ending.

use std::fmt;

use itertools::Itertools;
use tranche_api::{Name, labels};

use crate::{
    hook::{Outcome, Point, Problem},
    rollout::{
        SiteStatus, budget,
        failures::Excess,
        reason::{Breach, Ending, Hold, Lack, Refusal, Wait},
    },
    text::some_of,
};

/// A condition's reason and message.
type Words = (&'static str, String);

/// The reason of a verdict that a broken invariant caused.
pub(super) const BREACHED: &str = "InvariantBroken";

/// The reason of a hold after a restore from a backup.
pub const RESTORED: &str = "Restored";

pub(super) fn in_progress(has_works: bool) -> Words {
    ("InProgress", if has_works { "Rolling out manifestworks" } else { "Remediating non-compliant policies" }.into())
}

/// A list as Go prints it.
fn bracketed<'a>(names: impl IntoIterator<Item = &'a Name>) -> String {
    format!("[{}]", names.into_iter().join(" "))
}

fn problems(problems: &[Problem]) -> String {
    problems.iter().map(|Problem { field, message }| format!("{field}: {message}")).join("; ")
}

impl Refusal {
    pub(super) fn is_about_selection(&self) -> bool {
        matches!(
            self,
            Refusal::Clusters { .. } | Refusal::Selector { .. } | Refusal::PluginFailed { point: Point::Select, .. }
        )
    }

    pub(super) fn words(&self) -> Words {
        const UNABLE: &str = "Unable to select clusters";
        match self {
            Refusal::Clusters { missing, canaries } => {
                let missing = missing.iter().map(|name| format!("cluster {name} is not a ManagedCluster"));
                let canaries =
                    canaries.iter().map(|name| format!("canary cluster {name} is not in the list of clusters"));
                ("ClusterNotFound", format!("{UNABLE}: {}", missing.chain(canaries).join("; ")))
            }
            Refusal::Selector { plugin, message } if plugin == crate::plugin::SELECTOR => (
                "ClusterNotFound",
                format!("{UNABLE}: cannot obtain all the details about the clusters in the CR: {message}"),
            ),
            Refusal::Selector { plugin, message } => {
                ("ClusterNotFound", format!("{UNABLE}: plugin {plugin}: {message}"))
            }
            Refusal::PluginFailed { plugin, point, failure } => {
                ("PluginFailed", format!("Plugin {plugin} {failure} (at {}; it will be tried again)", point.name()))
            }
            Refusal::PluginsUnavailable(plugins) => {
                ("PluginUnavailable", plugins.iter().map(|(name, cause)| format!("Plugin {name} {cause}")).join("; "))
            }
            Refusal::Spec(found) => ("InvalidSpec", problems(found)),
            Refusal::MissingPolicies(names) => {
                ("NotAllManagedPoliciesExist", format!("Missing managed policies: {} ", bracketed(names)))
            }
            Refusal::MissingTemplates(names) => {
                ("NotAllManifestTemplatesExist", format!("Missing manifest templates: {}", bracketed(names)))
            }
            Refusal::InvalidPolicies(faults) => {
                let names = bracketed(faults.iter().map(|(name, _)| name));
                ("NotAllManagedPoliciesExist", format!("Invalid managed policies: {names} "))
            }
            Refusal::AmbiguousPolicies(found) => (
                "AmbiguousManagedPoliciesNames",
                format!(
                    "Managed policy name should be unique, but was found in multiple namespaces: {} ",
                    serde_json::json!(found)
                ),
            ),
            Refusal::ConflictingRelease(field) => (
                "InvalidPlatformImage",
                format!("platform image defined more then once with conflicting {field} values"),
            ),
            Refusal::Dependency { policy, on } => (
                "UnresolvableDenpendency",
                format!("Managed Policy {policy} depends on {on}, which is to be remediated later"),
            ),
            Refusal::BlockingCycle(cycle) => (
                "BlockingCycle",
                format!(
                    "spec.blockingCRs: {} is a cycle, so none can start: remove one link",
                    cycle.iter().join(" -> ")
                ),
            ),
            Refusal::UnboundCanaries(canaries) => (
                "CanaryNotBound",
                format!(
                    "No listed policy is bound to the canaries {}, so nothing would be tried there: bind one to each, \
                     or choose other canaries",
                    some_of(canaries)
                ),
            ),
            Refusal::NameLabels(clusters) => (
                "ClusterNameLabelMismatch",
                format!(
                    "Placements select a cluster by its label \"name\", which is missing, wrong or shared with another \
                     cluster on {}: set that label to each cluster's own name",
                    some_of(clusters)
                ),
            ),
            Refusal::TooLarge(bytes) => (
                "TooLarge",
                format!(
                    "This rollout's record would need {} KiB, and an object can hold {} KiB: split its clusters over \
                     several ClusterGroupUpgrades, or lower maxConcurrency",
                    bytes / 1024,
                    budget::LIMIT / 1024
                ),
            ),
            Refusal::Unreadable(cause) => {
                ("Unreadable", format!("{cause}. Nothing is enforced until that field is corrected or removed"))
            }
            Refusal::Legacy => (
                "LegacyRollout",
                "An older TALM made policy copies for this rollout, which Tranche does not manage: delete those named \
                 in status.copiedPolicies, then delete this ClusterGroupUpgrade and create it again"
                    .into(),
            ),
        }
    }

    /// What TALM's message has no room for.
    pub(super) fn details(&self) -> Vec<String> {
        match self {
            Refusal::InvalidPolicies(faults) => {
                faults.iter().map(|(name, fault)| format!("Policy {name} is invalid: {fault}")).collect()
            }
            Refusal::MissingPolicies(names) => vec![format!(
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
    pub(super) fn reason(&self) -> Option<&'static str> {
        Some(match self {
            Wait::NotEnabled => "NotEnabled",
            Wait::MissingBlockers(_) => "MissingBlockingCR",
            Wait::IncompleteBlockers(_) => "IncompleteBlockingCR",
            Wait::Settling => "NotStarted",
            Wait::Preparation(delay) => delay.reason()?,
            Wait::Paused => "Paused",
            Wait::InvalidEdit(_) => "InvalidSpec",
            Wait::Placement(..) | Wait::Unselectable(..) | Wait::NameTaken(_) => "WaitingForPlacement",
            Wait::MissingPolicy(_) | Wait::InvalidSoak(_) => "WaitingForPolicy",
            Wait::MissingTemplate(_) => "WaitingForTemplate",
            Wait::Halted(_) => "Stopping",
            Wait::RestoredWithoutStatus | Wait::RestoredWithoutClusters(_) => RESTORED,
            Wait::WriteRefused(_) => "WriteRefused",
            Wait::Plugin { hold: Hold::Unavailable(_), .. } => "PluginUnavailable",
            Wait::Plugin { hold: Hold::Failed(_), .. } => "PluginFailed",
            Wait::Plugin { hold: Hold::Shut(_), .. } => "WaitingForGate",
            Wait::Plugin { hold: Hold::Busy(_), .. }
            | Wait::Approval(..)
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
    pub(in crate::rollout) fn of_clusters(&self) -> Option<(String, &[Name])> {
        let (words, clusters) = match self {
            Wait::Plugin { plugin, point, hold, clusters } => {
                (format!("{} (at {})", hold.words(plugin), point.name()), &clusters[..])
            }
            Wait::StaleWork(clusters) => {
                ("Its ManifestWork reports a status from before the update".into(), &clusters[..])
            }
            Wait::Policy(policy, lack, clusters) => (format!("Policy {policy} {lack}"), &clusters[..]),
            Wait::Relapse(clusters) => ("It is non-compliant again, or has not answered an edit".into(), &clusters[..]),
            Wait::Operator(obstacle, clusters) => (obstacle.to_string(), &clusters[..]),
            Wait::Approval(key, _) => (self.to_string(), std::slice::from_ref(&key.namespace)),
            _ => return None,
        };
        (!clusters.is_empty()).then_some((words, clusters))
    }
}

impl Hold {
    fn words(&self, plugin: &Name) -> String {
        match self {
            Hold::Unavailable(cause) => format!("Plugin {plugin} {cause}"),
            Hold::Failed(failure) => format!("Plugin {plugin} {failure}"),
            Hold::Busy(words) | Hold::Shut(words) => format!("Plugin {plugin} is waiting: {words}"),
        }
    }
}

impl SiteStatus {
    /// Why a cluster stands so, where the status gives no reason.
    pub(in crate::rollout) fn plain_reason(self, step: Option<&Name>) -> String {
        match (self, step) {
            (SiteStatus::AlreadyCompliant, _) => "it complied with every policy before the start".into(),
            (SiteStatus::NotBound, _) => "no listed policy is bound to it".into(),
            (SiteStatus::TimedOut, Some(step)) => format!("it had not got past {step} at its deadline"),
            (SiteStatus::TimedOut, None) => "it had not completed at its deadline".into(),
            (SiteStatus::NeverStarted, _) => "the rollout ended first".into(),
            _ => String::new(),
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
            Wait::Preparation(delay) => delay.fmt(f),
            Wait::Paused => {
                write!(f, "Paused: clusters in flight finish, and no other starts until spec.enable is true")
            }
            Wait::InvalidEdit(found) => {
                write!(f, "No other cluster starts until the spec is mended: {}", problems(found))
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
            Wait::Operator(obstacle, clusters) => write!(f, "{obstacle} (on {})", some_of(clusters)),
            Wait::Halted(ending) => match **ending {
                Ending::OverBudget(excess) => write!(f, "{excess}. Clusters in flight finish, and no other starts"),
                _ => write!(f, "A cluster timed out under Abort. Clusters in flight finish, and no other starts"),
            },
            Wait::InvalidSoak(problem) => write!(f, "{}: {}", problem.field, problem.message),
            Wait::NameTaken(key) => write!(f, "The name {key} is taken by an object of someone else's: delete it"),
            Wait::WriteRefused(message) => write!(f, "The API server refuses a write: {message}"),
            Wait::Plugin { plugin, point, hold, clusters } => {
                f.write_str(&hold.words(plugin))?;
                match clusters.as_slice() {
                    [] => write!(f, " (at {})", point.name()),
                    _ => write!(f, " (at {}, for {})", point.name(), some_of(clusters)),
                }
            }
            Wait::Policy(policy, lack, clusters) => write!(f, "On {}: Policy {policy} {lack}", some_of(clusters)),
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

/// Reads on from a policy's name.
impl fmt::Display for Lack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Lack::Unlisted => "is owed, but no longer lists the cluster",
            Lack::Tainted => "is owed, but a taint keeps the cluster out of its placement",
            Lack::Child => "has no child policy in the cluster's namespace: check the policy's own placement",
            Lack::Enforcement => {
                "has not turned to enforce in the cluster's namespace: check the policy propagator, and that the \
                 rollout's Placement selects the cluster"
            }
            Lack::Answer => "is enforced, but the cluster has not reported on it since: check that it is connected",
            Lack::Proof => {
                "reads Compliant, but the cluster has not reported on its present text: check that it is connected"
            }
            Lack::Evaluation => "reads Compliant, but has yet to be evaluated now that the earlier policies have run",
            Lack::Withdrawal => "is being withdrawn, since the next policy overrides it",
            Lack::Compliance => "is not met, and this rollout does not enforce it now",
        })
    }
}

impl fmt::Display for Excess {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Excess { failed, allowed, .. } = self;
        write!(f, "The failure budget is exceeded: {failed} failed or timed out, and maxFailures allows {allowed}")
    }
}

impl fmt::Display for Breach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Breach::Concurrency { in_flight, most } => write!(f, "run {in_flight} clusters at once, of {most} allowed"),
            Breach::Canary { canary, started } => write!(f, "started {started} before the canary {canary} completed"),
            Breach::Unadmitted(cluster) => write!(f, "enforced on {cluster}, which the status has not admitted"),
            Breach::EarlyAction(plugin) => write!(f, "run an action of plugin {plugin} before the start"),
            Breach::FalseSuccess(cluster) => write!(f, "claimed success, though {cluster} is not complete"),
        }
    }
}

impl Ending {
    /// The words of `Progressing`, and of `Succeeded`.
    pub(super) fn words(&self, has_works: bool) -> (Words, Words) {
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
            Ending::NobodyLeft => failed(
                "Failed",
                "No clusters available for remediation after filtering out non-completed clusters from blocking CGUs"
                    .into(),
            ),
            Ending::CanariesFiltered(names) => {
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
            Ending::Breach(breach) => failed(
                BREACHED,
                format!(
                    "Halted and withdrawn, since its next step would have {breach}. Unless someone has edited the \
                     status, this is a fault in Tranche: report it, and raise spec.retry to go on"
                ),
            ),
        }
    }
}
