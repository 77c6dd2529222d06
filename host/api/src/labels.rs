//! Well-known label and annotation keys, and Kubernetes' rules for their syntax.

/// Label: the name of the CGU that owns an object.
pub const OWNER: &str = "openshift-cluster-group-upgrades/clusterGroupUpgrade";
/// Label: the namespace of the CGU that owns an object.
pub const OWNER_NAMESPACE: &str = "openshift-cluster-group-upgrades/clusterGroupUpgradeNamespace";
/// Label: the policy that a Placement enforces.
pub const FOR_POLICY: &str = "openshift-cluster-group-upgrades/forPolicy";
/// Label: the ImageBasedGroupUpgrade that a CGU is a step of.
pub const IBGU: &str = "ibgu";
/// Label: marks a child policy.
pub const ROOT_POLICY: &str = "policy.open-cluster-management.io/root-policy";
/// Label: a ManagedCluster's own name, by which Placements select it.
pub const CLUSTER_NAME: &str = "name";
/// Label: a ManagedCluster's day-0 rollout has started.
pub const ZTP_RUNNING: &str = "ztp-running";
/// Label: a ManagedCluster is past day 0.
pub const ZTP_DONE: &str = "ztp-done";
/// Label: has ACM's hub backup include an object.
pub const BACKUP: &str = "cluster.open-cluster-management.io/backup";
/// Label on an object that a plugin asked for: a digest of the rollout's uid, the plugin and the cluster.
pub const PLUGIN_OWNER: &str = "tranche.dev/plugin-owner";
/// Label: the campaign that made a rollout or a ManifestWork.
pub const CAMPAIGN: &str = "tranche.dev/campaign";
/// Label on such a ManifestWork: the campaign's namespace.
pub const CAMPAIGN_NAMESPACE: &str = "tranche.dev/campaign-namespace";
/// Label on such a rollout: its ring.
pub const RING: &str = "tranche.dev/ring";
/// Label on such a rollout: the version of its hop.
pub const HOP: &str = "tranche.dev/hop";
/// Label on such a rollout: the digest of that hop when the rollout was made.
pub const HOP_DIGEST: &str = "tranche.dev/hop-digest";
/// Label on such a rollout: its clusters had all failed that hop before.
pub const RETRY: &str = "tranche.dev/retry";
/// The labels that a campaign gives an ImageBasedGroupUpgrade, which passes them on to its steps.
pub const OF_CAMPAIGN: [&str; 5] = [CAMPAIGN, RING, HOP, HOP_DIGEST, RETRY];
/// Label: the Velero restore that made an object.
pub const RESTORE_NAME: &str = "velero.io/restore-name";

/// Annotation: `<namespace>/<name>` that an owned object would have without its suffix.
pub const DESIRED_NAME: &str = "cluster-group-upgrades-operator/rname";
/// Annotation on a CGU: the suffix of its objects' names.
pub const NAME_SUFFIX: &str = "cluster-group-upgrades-operator/name-suffix";
/// Annotation on a CGU: `partial` if its blockers need only have ended.
pub const BLOCKING_MODE: &str = "ran.openshift.io/blocking-cgu-completion-mode";
/// Annotation on a CGU: `true` to keep only the clusters that its blockers completed.
pub const BLOCKING_FILTER: &str = "ran.openshift.io/blocking-cgu-cluster-filtering";
/// Annotation on a root policy: how long a cluster must stay compliant before it moves on.
pub const SOAK_SECONDS: &str = "ran.openshift.io/soak-seconds";
/// Annotation on a ManifestWork and its template: the feedback values that make it complete.
pub const EXPECTED_VALUES: &str = "openshift-cluster-group-upgrades/expectedValues";
/// Annotation on a policy: its place in the order of a day-0 rollout.
pub const WAVE: &str = "ran.openshift.io/ztp-deploy-wave";
/// Annotation on a child policy's template: why its hub templates did not render.
pub const HUB_TEMPLATES_ERROR: &str = "policy.open-cluster-management.io/hub-templates-error";

/// Annotation on a ManagedCluster: a `resourceVersion`. Writing it voids a patch of that version that is still on its way.
pub const PATCHED_AFTER: &str = "tranche.dev/patched-after";
/// Annotation on an object that a plugin asked for: the plugin, the rollout and the cluster, for people.
pub const MADE_FOR: &str = "tranche.dev/made-for";
/// Annotation on such an object: the attempt and the turn of its cluster that last asked for it, as `0.0`.
pub const TURN: &str = "tranche.dev/turn";
/// Annotation on such an object: the digest of the manifest that was last applied.
pub const APPLIED: &str = "tranche.dev/applied";
/// Annotation on a campaign's ManifestWork: the serial number of the grant that it carries.
pub const GRANT: &str = "tranche.dev/grant";
/// Annotation, or else label, on a ManagedCluster: its time zone.
pub const TIME_ZONE: &str = "tranche.dev/time-zone";
/// Annotation on an IBGU: `true` to go on without the ConfigMaps and the Secret that the hub lacks.
pub const SKIP_MISSING: &str = "tranche.dev/skip-missing";
/// Annotation on a CGU: `true` if it cleans up after its blockers, and so goes on however they ended.
pub const CLEANS_UP: &str = "tranche.dev/cleans-up";
/// Annotation on a CGU, before a stage's name: who approved that stage, and when.
pub const APPROVAL_PREFIX: &str = "approval.tranche.dev/";
/// Annotation on a CGU: digests, separated by commas. The rollout moves to the plugins that now serve under them.
pub const REPIN: &str = "tranche.dev/repin";

/// The longest label value, and the longest name part of a key.
pub const MAX_VALUE: usize = 63;

/// Why the API server would refuse a key or value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum SyntaxError {
    /// A bad key.
    #[error(
        "{0:?} is not a legal key: use up to 63 letters, digits, '-', '_' or '.', with a letter or digit at each \
         end, after an optional prefix such as \"example.com/\""
    )]
    Key(String),
    /// A bad label value.
    #[error(
        "{0:?} is not a legal label value: use up to 63 letters, digits, '-', '_' or '.', with a letter or digit at \
         each end"
    )]
    Value(String),
}

/// Checks a label key.
pub fn check_key(key: &str) -> Result<(), SyntaxError> {
    let legal = match key.split_once('/') {
        Some((prefix, name)) => is_subdomain(prefix) && is_name(name),
        None => is_name(key),
    };
    if legal { Ok(()) } else { Err(SyntaxError::Key(key.into())) }
}

/// Checks an annotation key, whose prefix, unlike a label's, may hold capitals.
pub fn check_annotation_key(key: &str) -> Result<(), SyntaxError> {
    check_key(&key.to_ascii_lowercase()).map_err(|_| SyntaxError::Key(key.into()))
}

/// Checks a label value.
pub fn check_value(value: &str) -> Result<(), SyntaxError> {
    if value.is_empty() || is_name(value) { Ok(()) } else { Err(SyntaxError::Value(value.into())) }
}

/// Whether `text` may name an object: a DNS subdomain in the sense of RFC 1123.
pub fn is_subdomain(text: &str) -> bool {
    let is_part = |part: &str| {
        has_plain_ends(part) && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
    };
    text.len() <= 253 && text.split('.').all(is_part)
}

fn is_name(text: &str) -> bool {
    text.len() <= MAX_VALUE
        && has_plain_ends(text)
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
}

fn has_plain_ends(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric()) && text.ends_with(|c: char| c.is_ascii_alphanumeric())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_follow_the_api_servers_rules() {
        for key in ["a", "ztp-done", "example.com/A_b.c", &"x".repeat(63)] {
            assert_eq!(check_key(key), Ok(()));
        }
        for key in ["", "-a", "a b", "a/b/c", "/a", "a/", "Example.com/a", "a..b/c", "é", &"x".repeat(64)] {
            assert_eq!(check_key(key), Err(SyntaxError::Key(key.into())));
        }
        assert_eq!(check_annotation_key("Example.com/a"), Ok(()));
    }

    #[test]
    fn a_value_may_be_empty_but_holds_no_slash() {
        assert_eq!(check_value(""), Ok(()));
        assert_eq!(check_value("4.16.3"), Ok(()));
        assert_eq!(check_value("a/b"), Err(SyntaxError::Value("a/b".into())));
    }
}
