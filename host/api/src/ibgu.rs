//! The ImageBasedGroupUpgrade resource. Its schema is a superset of TALM's.

mod plan;
mod status;

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use plan::{Action, PlanStep, RolloutStrategy, SHAPES};
pub use status::*;

use crate::{
    Meta, Name, is_default,
    object::{Parts, parse_part},
    rule,
};

/// No name may be this long, so that the names of its templates fit.
const NAME_LIMIT: usize = 230;

// The messages of the validation rules.
const LONG_NAME: &str = "Name length must be less than 230 characters";
const SELECTORS_CHANGED: &str = "clusterLabelSelectors is immutable";
const IBU_SPEC_CHANGED: &str = "ibuSpec is immutable";
const STEP_REMOVED: &str = "plan is append only";
const BAD_SHAPE: &str = "invalid combinations of actions in the plan";

/// Takes single-node clusters through the stages of an image-based upgrade.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "lcm.openshift.io",
    version = "v1alpha1",
    kind = "ImageBasedGroupUpgrade",
    doc = "Takes single-node clusters through the stages of an image-based upgrade.",
    shortname = "ibgu",
    namespaced,
    status = "ImageBasedGroupUpgradeStatus",
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#,
    printcolumn = r#"{"name":"Verdict","type":"string","jsonPath":".status.tranche.verdict"}"#,
    printcolumn = r#"{"name":"Details","type":"string","jsonPath":".status.conditions[-1:].message"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct ImageBasedGroupUpgradeSpec {
    /// The spec of the ImageBasedUpgrade on each cluster. It cannot be changed.
    #[schemars(extend("x-kubernetes-validations" = [rule("self == oldSelf", IBU_SPEC_CHANGED)]))]
    pub ibu_spec: IbuSpec,
    /// Clusters by label. A cluster that matches any one selector is selected. They cannot be changed.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(extend("x-kubernetes-validations" = [rule("self == oldSelf", SELECTORS_CHANGED)]))]
    pub cluster_label_selectors: Vec<LabelSelector>,
    /// If it is given, only these clusters take part, and only if they match a selector or there is none. An edit
    /// applies to the steps that have not begun.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub clusters: Option<Vec<Name>>,
    /// The steps, in order. More may be appended.
    #[schemars(length(max = 6), extend("x-kubernetes-validations" = [
        rule("oldSelf.all(element, element in self)", STEP_REMOVED),
        rule(&plan::shape_rule(), BAD_SHAPE),
    ]))]
    pub plan: Vec<PlanStep>,
}

/// What the Lifecycle Agent on a cluster is asked for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct IbuSpec {
    /// Ignored: each action sets its own.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stage: Option<Stage>,
    /// The image to upgrade to.
    #[serde(default, skip_serializing_if = "is_default")]
    pub seed_image_ref: SeedImage,
    /// ConfigMaps on the hub that hold OADP backups and restores. Prep copies them to each cluster.
    #[serde(default, skip_serializing_if = "is_default")]
    pub oadp_content: Vec<ConfigMapRef>,
    /// ConfigMaps on each cluster that hold manifests to apply after the upgrade.
    #[serde(default, skip_serializing_if = "is_default")]
    pub extra_manifests: Vec<ConfigMapRef>,
    /// When a cluster rolls back by itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub auto_rollback_on_failure: Option<AutoRollback>,
}

/// A stage of an ImageBasedUpgrade.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[allow(missing_docs, reason = "documented variants would turn the schema's plain enum into a oneOf")]
pub enum Stage {
    Idle,
    Prep,
    Upgrade,
    Rollback,
}

/// A seed image.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct SeedImage {
    /// Its OpenShift version.
    #[serde(default, skip_serializing_if = "is_default")]
    pub version: String,
    /// Where to pull it from.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(length(min = 1), pattern(r"^([a-z0-9]+://)?[\S]+$"))]
    pub image: Option<String>,
    /// A pull Secret in this object's namespace. Prep copies it to each cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pull_secret_ref: Option<SecretRef>,
}

/// Names a Secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct SecretRef {
    /// Its name.
    pub name: Name,
}

/// Names a ConfigMap.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ConfigMapRef {
    /// Its name.
    pub name: Name,
    /// Its namespace.
    pub namespace: Name,
}

/// When a cluster rolls back by itself.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct AutoRollback {
    /// Seconds from the reboot until an upgrade that has not completed is rolled back. 0 is the agent's default.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 0))]
    pub init_monitor_timeout_seconds: i64,
}

pub(crate) fn crd() -> CustomResourceDefinition {
    let mut crd = ImageBasedGroupUpgrade::crd();
    for schema in crd.spec.versions.iter_mut().filter_map(|v| v.schema.as_mut()?.open_api_v3_schema.as_mut()) {
        schema.x_kubernetes_validations =
            Some(vec![rule(&format!("size(self.metadata.name) < {NAME_LIMIT}"), LONG_NAME)]);
    }
    crd
}

/// An ImageBasedGroupUpgrade as the hub stores it.
#[derive(Clone, Debug, PartialEq)]
pub struct Ibgu {
    /// Its metadata.
    pub metadata: Meta,
    /// Its spec; the default one if it is unreadable.
    pub spec: ImageBasedGroupUpgradeSpec,
    /// Its status; the default one if it is unreadable.
    pub status: ImageBasedGroupUpgradeStatus,
    /// Why the spec or status cannot be read.
    pub unreadable: Option<String>,
}

impl Ibgu {
    pub(crate) fn read(parts: Parts) -> Ibgu {
        let (spec, status) = (parse_part("spec", parts.spec), parse_part("status", parts.status));
        let unreadable = spec.as_ref().err().or(status.as_ref().err()).cloned();
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        Ibgu { metadata: parts.metadata, spec, status, unreadable }
    }

    /// Why an API server that has the CRD refuses this object, as a new one or in the place of `old`.
    pub fn fault(&self, old: Option<&Ibgu>) -> Option<String> {
        let (spec, ibu) = (&self.spec, &self.spec.ibu_spec);
        let old = old.map_or(spec, |old| &old.spec);
        // A rule that compares with the old value runs only where both have the field.
        let [selectors, old_selectors] = [spec, old].map(|spec| &spec.cluster_label_selectors);
        let reselects = !selectors.is_empty() && !old_selectors.is_empty() && selectors != old_selectors;
        let is_bad_image = |image: &String| image.is_empty() || image.contains(|c: char| c.is_ascii_whitespace());
        let rules = [
            ("metadata.name", self.metadata.name.len() >= NAME_LIMIT, LONG_NAME),
            ("spec.clusterLabelSelectors", reselects, SELECTORS_CHANGED),
            ("spec.ibuSpec", *ibu != old.ibu_spec, IBU_SPEC_CHANGED),
            (
                "spec.ibuSpec.seedImageRef.image",
                ibu.seed_image_ref.image.as_ref().is_some_and(is_bad_image),
                "must not be empty or hold a space",
            ),
            (
                "spec.ibuSpec.autoRollbackOnFailure.initMonitorTimeoutSeconds",
                ibu.auto_rollback_on_failure.as_ref().is_some_and(|auto| auto.init_monitor_timeout_seconds < 0),
                "must not be negative",
            ),
            ("spec.plan", !old.plan.iter().all(|step| spec.plan.contains(step)), STEP_REMOVED),
            ("spec.plan", !plan::has_a_shape(&spec.plan), BAD_SHAPE),
        ];
        let broken = rules.into_iter().find(|(_, is_broken, _)| *is_broken);
        self.unreadable.clone().or(broken.map(|(field, _, message)| format!("{field}: {message}")))
    }
}
