//! What a user asks of a rollout.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
pub use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::{
    CustomResource,
    core::{Selector, SelectorExt},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::ClusterGroupUpgradeStatus;
use crate::{Key, Labels, Name, Time, is_default, placement};

/// The overall timeout of a CGU that names none, in minutes.
pub const DEFAULT_TIMEOUT: i64 = 240;

/// Rolls policies over a group of clusters, a batch at a time.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "ran.openshift.io",
    version = "v1alpha1",
    kind = "ClusterGroupUpgrade",
    doc = "Rolls policies over a group of clusters, a batch at a time.",
    shortname = "cgu",
    namespaced,
    status = "ClusterGroupUpgradeStatus",
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[-1:].reason"}"#,
    printcolumn = r#"{"name":"Details","type":"string","jsonPath":".status.conditions[-1:].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ClusterGroupUpgradeSpec {
    /// Whether the rollout may start. Switching it off later pauses the rollout.
    #[serde(default = "yes")]
    pub enable: bool,
    /// Ends the rollout now, and withdraws all enforcement.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancel: bool,
    /// Raise this after a rollout has ended without success, to run it again on the clusters that did not complete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: i64,
    /// Whether a retry also takes the clusters that completed and no longer meet the policies.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry_relapsed: bool,
    /// Clusters by name, in rollout order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<Name>,
    /// Deprecated: use clusterLabelSelectors. Each is `key=value`, or `key` for a label with an empty value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_selector: Vec<String>,
    /// Clusters by label. A cluster that matches any one selector is selected.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_label_selectors: Vec<LabelSelector>,
    /// The names of the root policies to enforce, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_policies: Vec<Name>,
    /// The names of the ManifestWorkReplicaSets to roll out instead of policies, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifest_work_templates: Vec<Name>,
    /// OpenShift versions that may be enforced on clusters that report a higher one. Otherwise those are refused.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allow_downgrade_to: Vec<Name>,
    /// How fast to go, and for how long.
    pub remediation_strategy: Strategy,
    /// What follows a batch's timeout: `Continue` (the default) or `Abort`, in any letter case.
    #[serde(default, skip_serializing_if = "is_default")]
    pub batch_timeout_action: String,
    /// ClusterGroupUpgrades that must succeed before this one starts.
    #[serde(default, rename = "blockingCRs", skip_serializing_if = "is_default")]
    pub blocking_crs: Vec<Reference>,
    /// Whether to pull images onto the clusters before the start.
    #[serde(default)]
    pub pre_caching: bool,
    /// The PreCachingConfig to use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_caching_config_ref: Reference,
    /// How many clusters pre-cache at once, and when.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_caching_strategy: PreCachingStrategy,
    /// Deprecated. Whether to back the clusters up before the start.
    #[serde(default)]
    pub backup: bool,
    /// Changes to the clusters' labels and annotations.
    #[serde(default, skip_serializing_if = "is_default")]
    pub actions: Actions,
    /// The Plugins that this rollout uses, beside those that it must.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugins: Vec<PluginUse>,
}

impl ClusterGroupUpgradeSpec {
    /// The rollouts that block one in this namespace.
    pub fn blockers(&self, namespace: &Name) -> impl Iterator<Item = Key> {
        self.blocking_crs.iter().map(move |blocker| blocker.key(namespace))
    }

    /// The minutes that pre-caching may take on one cluster.
    pub fn pre_caching_timeout(&self) -> i64 {
        match self.pre_caching_strategy.timeout {
            0 => self.remediation_strategy.timeout,
            own => own.into(),
        }
    }

    /// Its selectors of both forms, but for any that is malformed. Only the default selector plugin says what is selected,
    /// so use these where that cannot be asked.
    pub fn selectors(&self) -> Vec<placement::Selector> {
        let deprecated = self.cluster_selector.iter().map(|entry| {
            let (key, value) = entry.split_once('=').unwrap_or((entry, ""));
            LabelSelector { match_labels: Some([(key.into(), value.into())].into()), match_expressions: None }
        });
        let all = self.cluster_label_selectors.iter().cloned().chain(deprecated);
        all.filter_map(|selector| Some(selector).try_into().ok()).collect()
    }

    /// Whether a selector may have taken a cluster that now has these labels, before `beforeEnable` changed them.
    pub fn selected_before_enable(&self, labels: &Labels) -> bool {
        let is_changed = |key: &str| self.actions.before_enable.has_set(key, labels.get(key));
        let labels = labels.iter().map(|(key, value)| (key.to_string(), value.to_string())).collect();
        let took = |selector: &LabelSelector| {
            let mut rest = selector.clone();
            rest.match_labels.iter_mut().for_each(|terms| terms.retain(|key, _| !is_changed(key)));
            rest.match_expressions.iter_mut().for_each(|terms| terms.retain(|term| !is_changed(&term.key)));
            rest != *selector && Selector::try_from(rest).is_ok_and(|rest| rest.matches(&labels))
        };
        self.cluster_label_selectors.iter().any(took)
            || self.cluster_selector.iter().any(|entry| is_changed(entry.split('=').next().unwrap_or_default()))
    }
}

/// How fast a rollout goes, and for how long.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Strategy {
    /// The most clusters at once. 0 means all of them.
    pub max_concurrency: i64,
    /// Minutes from the first batch's start to the end of the rollout.
    #[serde(default = "default_timeout")]
    pub timeout: i64,
    /// Clusters that go first, one at a time. If one does not complete, the rollout ends.
    #[serde(default, skip_serializing_if = "is_default")]
    pub canaries: Vec<Name>,
    /// `Batch` (the default): a batch starts when the one before is over. `Sliding`: a cluster starts as soon as
    /// another has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mode: Name,
    /// Minutes that each cluster may take, from its own start. 0 means no limit of its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cluster_timeout: i64,
    /// A time past which nothing is enforced. No pause, gate or blocker moves it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub not_after: Option<Time>,
    /// How many clusters may fail or time out, as a count or as a share of the plan such as `2%`. Past that, no other
    /// starts.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<IntOrString>,
    /// The same for each value of a label, by the label's key. Past that, no other cluster with that value starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_failures_per_label: BTreeMap<Name, IntOrString>,
    /// Whether to end once every cluster has had its turn, instead of waiting until the timeout for stragglers.
    #[serde(default, skip_serializing_if = "is_default")]
    pub end_early: bool,
}

/// How many clusters pre-cache at once, and when.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct PreCachingStrategy {
    /// The most clusters at once. 0 means all of them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub max_concurrency: u32,
    /// Minutes that a cluster's pull may take. 0 means the rollout's `timeout`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub timeout: u32,
    /// When a cluster may begin, on its own clock. Without any, it may at any time.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 64))]
    pub windows: Vec<Window>,
    /// Local dates on which none begins, such as `2026-12-24` or `2026-12-24..2027-01-02`.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 400))]
    pub blackouts: Vec<Name>,
    /// The ManagedCluster's annotation, or else its label, that has its zone; `tranche.dev/time-zone` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub zone_key: Option<Name>,
    /// The zone of a cluster with neither, such as `Europe/Berlin`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub default_zone: Option<Name>,
}

/// A span of the day. One that runs over midnight belongs to the day on which it starts.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Window {
    /// The days of the week, such as `Mon`; every day by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub days: Option<Vec<Name>>,
    /// When it opens, such as `22:00`.
    pub start: Name,
    /// When it closes, up to `24:00`.
    pub end: Name,
}

/// Names an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Reference {
    /// The object's name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub name: Name,
    /// The object's namespace; by default the ClusterGroupUpgrade's own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub namespace: Name,
}

impl Reference {
    /// The object that it names, for a rollout in the namespace `own`.
    pub fn key(&self, own: &Name) -> Key {
        let namespace = if self.namespace.is_empty() { own } else { &self.namespace };
        Key::new(namespace.clone(), self.name.clone())
    }
}

/// Changes to the clusters' labels and annotations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Actions {
    /// Made on every planned cluster when the rollout starts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub before_enable: MetadataChanges,
    /// Made on each cluster once it is complete.
    #[serde(default, skip_serializing_if = "is_default")]
    pub after_completion: AfterCompletion,
}

/// Changes to one cluster's labels and annotations. Additions come before removals.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct MetadataChanges {
    /// Labels to set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add_cluster_labels: Labels,
    /// Annotations to set.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add_cluster_annotations: Labels,
    /// Deprecated: use removeClusterLabels. Labels to remove; the values are ignored.
    #[serde(default, skip_serializing_if = "is_default")]
    pub delete_cluster_labels: Labels,
    /// Labels to remove.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_cluster_labels: Vec<Name>,
    /// Annotations to remove.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove_cluster_annotations: Vec<Name>,
}

impl MetadataChanges {
    /// Whether these changes leave a label with this value, or (given `None`) remove it.
    fn has_set(&self, key: &str, value: Option<&Name>) -> bool {
        let is_removed = self.delete_cluster_labels.keys().chain(&self.remove_cluster_labels).any(|it| it == key);
        if is_removed { value.is_none() } else { value.is_some() && self.add_cluster_labels.get(key) == value }
    }
}

/// What follows completion.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AfterCompletion {
    /// Changes to the cluster.
    #[serde(flatten)]
    pub changes: MetadataChanges,
    /// Whether to delete the rollout's Placements and bindings at its end. If not, its last batch stays enforced.
    #[serde(default = "yes")]
    pub delete_objects: bool,
}

impl Default for AfterCompletion {
    fn default() -> Self {
        AfterCompletion { changes: MetadataChanges::default(), delete_objects: true }
    }
}

/// A rollout's use of a Plugin.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct PluginUse {
    /// The Plugin's name.
    pub name: Name,
    /// Settings that replace the Plugin's own. Only those that the Plugin lists as overridable may be given.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(schema_with = "crate::any_object")]
    pub settings: Map<String, Value>,
}

fn yes() -> bool {
    true
}

pub(crate) fn default_timeout() -> i64 {
    DEFAULT_TIMEOUT
}
