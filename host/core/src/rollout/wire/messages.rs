//! The reason and message of each refusal, wait and ending.

use std::fmt;

use itertools::Itertools;
use tranche_api::Name;

use crate::{
    hook::{Outcome, Point, Problem},
    rollout::{
        budget,
        reason::{Ending, Hold, Refusal, Wait},
    },
    text::some_of,
};

/// A condition's reason and message.
type Words = (&'static str, String);

pub(super) fn in_progress() -> Words {
    ("InProgress", "Remediating non-compliant policies".into())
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
                "An older TALM made policy copies or PlacementRules for this rollout, which Tranche does not manage: \
                 delete those named in status.copiedPolicies and status.placementRules, then delete this \
                 ClusterGroupUpgrade and create it again"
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
            Wait::Unsupported(_) => "NotSupported",
            Wait::NotEnabled => "NotEnabled",
            Wait::MissingBlockers(_) => "MissingBlockingCR",
            Wait::IncompleteBlockers(_) => "IncompleteBlockingCR",
            Wait::Settling => "NotStarted",
            Wait::Paused => "Paused",
            Wait::InvalidEdit(_) => "InvalidSpec",
            Wait::Placement(..) | Wait::NameTaken(_) => "WaitingForPlacement",
            Wait::MissingPolicy(_) | Wait::InvalidSoak(_) => "WaitingForPolicy",
            Wait::WriteRefused(_) => "WriteRefused",
            Wait::Plugin { hold: Hold::Unavailable(_), .. } => "PluginUnavailable",
            Wait::Plugin { hold: Hold::Failed(_), .. } => "PluginFailed",
            Wait::Plugin { hold: Hold::Shut(_), .. } => "WaitingForGate",
            Wait::Plugin { hold: Hold::Busy(_), .. } | Wait::Silent(..) | Wait::Recovery(_) | Wait::Relapse(_) => {
                return None;
            }
        })
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Wait::Unsupported(field) => write!(f, "This release of Tranche cannot run a rollout that needs {field}"),
            Wait::NotEnabled => write!(f, "Not enabled"),
            Wait::MissingBlockers(names) => write!(f, "Missing blocking CRs: {}", bracketed(names)),
            Wait::IncompleteBlockers(names) => write!(f, "Blocking CRs that are not completed: {}", bracketed(names)),
            Wait::Settling => write!(f, "Waiting for the clusters' labels and policy bindings to settle"),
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
            Wait::MissingPolicy(key) => write!(f, "Policy {key} is gone, and no cluster gets past it until it is back"),
            Wait::InvalidSoak(problem) => write!(f, "{}: {}", problem.field, problem.message),
            Wait::NameTaken(key) => write!(f, "The name {key} is taken by an object of someone else's: delete it"),
            Wait::WriteRefused(message) => write!(f, "The API server refuses a write: {message}"),
            Wait::Plugin { plugin, point, hold, clusters } => {
                match hold {
                    Hold::Unavailable(cause) => write!(f, "Plugin {plugin} {cause}"),
                    Hold::Failed(failure) => write!(f, "Plugin {plugin} {failure}"),
                    Hold::Busy(words) | Hold::Shut(words) => write!(f, "Plugin {plugin} is waiting: {words}"),
                }?;
                match clusters.as_slice() {
                    [] => write!(f, " (at {})", point.name()),
                    _ => write!(f, " (at {}, for {})", point.name(), some_of(clusters)),
                }
            }
            Wait::Silent(policy, clusters) => {
                write!(f, "Policy {policy} no longer lists clusters that owe it: {}", some_of(clusters))
            }
            Wait::Recovery(clusters) => {
                write!(f, "Waiting until the timeout for timed-out clusters to recover: {}", some_of(clusters))
            }
            Wait::Relapse(clusters) => {
                write!(
                    f,
                    "Waiting until the timeout for completed clusters that are non-compliant again: {}",
                    some_of(clusters)
                )
            }
        }
    }
}

impl Ending {
    /// The words of `Progressing`, and of `Succeeded`.
    pub(super) fn words(&self) -> (Words, Words) {
        const COMPLIANT: &str = "All clusters are compliant with all the managed policies";
        let both = |reason, message: String| ((reason, message.clone()), (reason, message));
        let too_long = |on| both("TimedOut", format!("Policy remediation took too long{on}"));
        let failed = |reason, message: String| (("Completed", message.clone()), (reason, message));
        match self {
            Ending::Complete => both("Completed", COMPLIANT.into()),
            Ending::AlreadyCompliant => (
                ("Completed", COMPLIANT.into()),
                ("Completed", "All clusters already compliant with the specified managed policies".into()),
            ),
            Ending::TimedOut => too_long(""),
            Ending::CanaryTimedOut => too_long(" on canary clusters"),
            Ending::Aborted => too_long(" on some clusters"),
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
        }
    }
}
