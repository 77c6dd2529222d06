//! Tranche's Kubernetes resources, and the few fields that it reads of other people's.
//!
//! Nothing here does I/O or reads a clock.

pub mod campaign;
pub mod cgu;
pub mod cluster;
pub mod condition;
pub mod ibgu;
pub mod job;
pub mod kind;
pub mod labels;
pub mod managed_fields;
pub mod object;
pub mod olm;
pub mod owned;
pub mod placement;
pub mod plugin;
pub mod plugin_call;
pub mod policy;
pub mod precaching;
pub mod steering;
pub mod version;
pub mod work;
pub mod yaml;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{CustomResourceDefinition, ValidationRule};
use kube::CustomResourceExt;

pub use kind::{Kind, Resource};
pub use object::{Key, Meta, Object};

/// A name, label key or label value. Cheap to clone, since a fleet holds hundreds of thousands.
pub type Name = smol_str::SmolStr;

/// The hasher for maps that a reconcile looks every cluster up in. It is several times quicker than the standard one.
pub type FastHash = foldhash::fast::RandomState;

/// Labels or annotations.
pub type Labels = std::collections::BTreeMap<Name, Name>;

/// Names an object among all kinds.
pub type Address = (Kind, Key);

/// An instant.
pub type Time = chrono::DateTime<chrono::Utc>;

/// The CRDs of Tranche's own resources.
pub fn crds() -> Vec<CustomResourceDefinition> {
    let others = [
        spec_optional(cgu::ClusterGroupUpgrade::crd()),
        plugin::Plugin::crd(),
        plugin::PluginRequirement::crd(),
        plugin::PluginRevocation::crd(),
        spec_optional(ibgu::crd()),
        spec_optional(precaching::PreCachingConfig::crd()),
    ];
    others
        .into_iter()
        .chain(steering::Verb::ALL.map(steering::Verb::crd))
        .chain([plugin_call::PluginCall::crd(), campaign::Campaign::crd()])
        .collect()
}

/// kube requires a spec and TALM does not, so a hub may hold one of TALM's kinds without one.
fn spec_optional(mut crd: CustomResourceDefinition) -> CustomResourceDefinition {
    for schema in crd.spec.versions.iter_mut().filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        schema.required = None;
    }
    crd
}

/// A rule in CEL that the API server checks.
fn rule(rule: &str, message: &str) -> ValidationRule {
    ValidationRule { rule: rule.into(), message: Some(message.into()), ..ValidationRule::default() }
}

/// The entries of a list in someone else's JSON; none if it is no list.
pub fn items(list: &serde_json::Value) -> &[serde_json::Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// Lets serde leave out a field that holds its default, as Go's `omitempty` does.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

/// The schema of a JSON object that the API server stores as it is.
fn any_object(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "type": "object", "x-kubernetes-preserve-unknown-fields": true })
}
