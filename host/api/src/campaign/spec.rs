//! What a user asks of a campaign.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{CampaignStatus, Grant};
use crate::{
    Name,
    cgu::{IntOrString, PluginUse, PreCachingStrategy, Reference},
    ibgu::{Action, IbuSpec},
    is_default,
};

/// Takes a fleet to a version: ring after ring, each through the hops that its clusters need.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "Campaign",
    doc = "Takes a fleet to a version: ring after ring, each through the hops that its clusters need.",
    namespaced,
    status = "CampaignStatus",
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Succeeded","type":"integer","jsonPath":".status.counts.succeeded"}"#,
    printcolumn = r#"{"name":"Total","type":"integer","jsonPath":".status.counts.total"}"#,
    printcolumn = r#"{"name":"State","type":"string","jsonPath":".status.conditions[-1:].reason"}"#,
    printcolumn = r#"{"name":"Details","type":"string","jsonPath":".status.conditions[-1:].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct CampaignSpec {
    /// Whether clusters may start. Switching it off pauses the campaign.
    #[serde(default = "yes")]
    pub enable: bool,
    /// Ends the campaign now, and cancels its rollouts.
    #[serde(default, skip_serializing_if = "is_default")]
    pub cancel: bool,
    /// Raise this to give the stragglers their tries again. A campaign that has ended without success then goes on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub retry: u32,
    /// The clusters, by label. The empty selector takes every one.
    pub cluster_selector: LabelSelector,
    /// The way to the version, in rising order. The last hop names the campaign's goal.
    #[schemars(length(min = 1, max = 8))]
    pub hops: Vec<Hop>,
    /// The groups of clusters, in the order that they go. The last takes whatever is left.
    #[schemars(length(min = 1, max = 20))]
    pub rings: Vec<Ring>,
    /// The strategy of each ring, where that does not give its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: RingStrategy,
    /// What a ring must show before the next one starts, where it does not give its own.
    #[serde(default, skip_serializing_if = "is_default")]
    pub promotion: Promotion,
    /// The Plugins that every ring uses.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugins: Vec<PluginUse>,
    /// Whether every ring uses `regression-guard`, which needs no Plugin.
    #[serde(default = "yes")]
    pub regression_guard: bool,
    /// How the clusters that did not complete a hop are tried again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stragglers: Stragglers,
    /// Pulls each hop's images onto a ring's clusters before they take it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pre_caching: Option<CampaignPreCaching>,
    /// How many finished rollouts stay on the hub; 5 by default. The status keeps the results of all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub keep_rollouts: Option<u32>,
    /// Runs the campaign on other hubs, which are this one's managed clusters.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub hubs: Option<Hubs>,
    /// What a top hub allows this hub to do. The top hub writes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant: Option<Grant>,
}

/// One step on the way, by policies, by ManifestWorks or by an image-based upgrade.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hop {
    /// The OpenShift version that it leads to, such as `4.17.20`.
    pub version: Name,
    /// The names of the root policies to enforce, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub managed_policies: Vec<Name>,
    /// The names of the ManifestWorkReplicaSets to roll out, in order.
    #[serde(default, skip_serializing_if = "is_default")]
    pub manifest_work_templates: Vec<Name>,
    /// The image-based upgrade to run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub image_based: Option<ImageBasedHop>,
}

/// An image-based upgrade, without its clusters and strategy.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ImageBasedHop {
    /// The spec of the ImageBasedUpgrade on each cluster.
    pub ibu_spec: IbuSpec,
    /// The actions of each step. By default these are Prep, AbortOnFailure, Upgrade, AbortOnFailure and FinalizeUpgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(with = "Vec<Vec<String>>")]
    pub plan: Vec<Vec<Action>>,
}

/// A group of clusters that goes before the next.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Ring {
    /// Its name, which is also that of its approval's stage.
    pub name: Name,
    /// Its clusters, by label. With `count` or `share`, those among which they are chosen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// So many clusters, chosen to cover the fleet's label values.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub count: Option<u32>,
    /// The same as a share of the campaign's clusters, such as `5%`, rounded up.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub share: Option<Name>,
    /// How fast it goes. Each field replaces the campaign's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub strategy: RingStrategy,
    /// What it must show before the next ring starts. Each field replaces the campaign's.
    #[serde(default, skip_serializing_if = "is_default")]
    pub promotion: Promotion,
    /// Further Plugins. One that the campaign names too gets these settings instead.
    #[serde(default, skip_serializing_if = "is_default")]
    pub plugins: Vec<PluginUse>,
}

/// How fast a ring goes. It is a sliding window.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct RingStrategy {
    /// The most clusters at once, over all hubs. The ring or the campaign must give it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_concurrency: Option<u32>,
    /// Minutes that a cluster may take for one hop; 240 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_timeout: Option<u32>,
    /// How many clusters may have failed, as a count or a share such as `2%`. It is never more than promotion allows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub max_failures: Option<IntOrString>,
}

/// What a ring must show before the next one starts.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Promotion {
    /// The share of its clusters that must have succeeded; `95%` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub threshold: Option<Name>,
    /// For how long that many must stay available and compliant; `12h` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub soak: Option<Name>,
    /// Whether someone must then approve.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval: Option<bool>,
}

/// How the clusters that did not complete a hop are tried again.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Stragglers {
    /// How many more tries a cluster gets at each hop; 2 by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retries: Option<u32>,
    /// How long after the end of its rollout a cluster is tried again; `12h` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Name>,
}

/// How a campaign pre-caches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct CampaignPreCaching {
    /// How many clusters of a ring pull at once on each hub, and when.
    #[serde(flatten)]
    pub strategy: PreCachingStrategy,
    /// The PreCachingConfig to use.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_ref: Reference,
}

/// The hubs that a campaign spans.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Hubs {
    /// The ManagedClusters that are hubs, by label. Each runs Tranche, and has this namespace and the hops' policies.
    pub selector: LabelSelector,
    /// For how long a hub may go on starting clusters after the last word from this one; `4h` by default.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub grant_duration: Option<Name>,
}

fn yes() -> bool {
    true
}
