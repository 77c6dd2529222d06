//! The PreCachingConfig resource, whose schema is TALM's, and the ConfigMap of overrides that came before it.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    is_default,
    object::{Parts, parse_part},
};

/// The name of the ConfigMap that holds a namespace's overrides.
pub const OVERRIDES: &str = "cluster-group-upgrade-overrides";

/// Changes what a ClusterGroupUpgrade pre-caches.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "ran.openshift.io",
    version = "v1alpha1",
    kind = "PreCachingConfig",
    doc = "Changes what a ClusterGroupUpgrade pre-caches.",
    namespaced
)]
#[serde(rename_all = "camelCase")]
pub struct PreCachingConfigSpec {
    /// The free disk space that a cluster needs, such as `40 GiB`. The default is 35 GiB.
    #[serde(default, skip_serializing_if = "is_default")]
    pub space_required: String,
    /// Patterns of images to leave out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub exclude_precache_patterns: Vec<String>,
    /// Further images to pull.
    #[serde(default, skip_serializing_if = "is_default")]
    pub additional_images: Vec<String>,
    /// What to pull in place of what the policies ask for.
    #[serde(default, skip_serializing_if = "is_default")]
    pub overrides: Overrides,
}

/// What to pull in place of what the policies ask for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overrides {
    /// Operators, each as `<package>:<channel>`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operators_packages_and_channels: Vec<String>,
    /// Deprecated, and ignored: the policies' ClusterVersion gives the release.
    #[serde(default, skip_serializing_if = "is_default")]
    pub platform_image: String,
    /// Deprecated, and ignored: the policies' CatalogSources give the indexes.
    #[serde(default, skip_serializing_if = "is_default")]
    pub operators_indexes: Vec<String>,
    /// Deprecated, and ignored: the controller's PRECACHE_IMG gives the job's image.
    #[serde(default, skip_serializing_if = "is_default")]
    pub pre_cache_image: String,
}

/// What a PreCachingConfig or the ConfigMap of overrides says, or why it cannot be read.
pub type Settings = Result<PreCachingConfigSpec, String>;

pub(crate) fn read_config(parts: &Parts) -> Settings {
    parse_part("spec", parts.spec)
}

/// Reads the ConfigMap as the PreCachingConfig that would say the same.
pub(crate) fn read_overrides(json: &str) -> Settings {
    #[derive(Deserialize)]
    struct ConfigMap {
        data: Option<BTreeMap<String, String>>,
    }
    let data = serde_json::from_str::<ConfigMap>(json).map_err(|error| error.to_string())?.data.unwrap_or_default();
    let text = |key| data.get(key).map_or("", |text: &String| text.trim());
    let lines = |key| text(key).lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect();
    Ok(PreCachingConfigSpec {
        space_required: text("precache.spaceRequired").to_owned(),
        exclude_precache_patterns: lines("excludePrecachePatterns"),
        additional_images: vec![],
        overrides: Overrides {
            operators_packages_and_channels: lines("operators.packagesAndChannels"),
            ..Overrides::default()
        },
    })
}
