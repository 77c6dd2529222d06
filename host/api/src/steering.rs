//! What operators ask of rollouts, each request in an object of its own.
//!
//! Git owns a rollout's spec and undoes any other edit of it, so these are kept apart. Each verb has its own kind, since
//! RBAC goes by kind. A request never changes, and no order among requests is assumed: one that undoes another names it.

use k8s_openapi::{
    apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition,
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    Key, Kind, Labels, Name, Time, campaign, is_default,
    object::{Parts, parse_part},
    placement::Selector,
    rule,
};

/// What an operator asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "each is the command of that name")]
pub enum Verb {
    Pause,
    Resume,
    Cancel,
    Retry,
    Skip,
    Approve,
    Freeze,
    Unfreeze,
}

impl Verb {
    /// Every verb.
    pub const ALL: [Verb; 8] = {
        use Verb::*;
        [Pause, Resume, Cancel, Retry, Skip, Approve, Freeze, Unfreeze]
    };

    /// The command's name.
    pub fn name(self) -> &'static str {
        self.names().0
    }

    /// The command, the kind and the kind's plural.
    pub(crate) fn names(self) -> (&'static str, &'static str, &'static str) {
        match self {
            Verb::Pause => ("pause", "RolloutPause", "rolloutpauses"),
            Verb::Resume => ("resume", "RolloutResume", "rolloutresumes"),
            Verb::Cancel => ("cancel", "RolloutCancel", "rolloutcancels"),
            Verb::Retry => ("retry", "RolloutRetry", "rolloutretries"),
            Verb::Skip => ("skip", "RolloutSkip", "rolloutskips"),
            Verb::Approve => ("approve", "RolloutApproval", "rolloutapprovals"),
            Verb::Freeze => ("freeze", "Freeze", "freezes"),
            Verb::Unfreeze => ("unfreeze", "Unfreeze", "unfreezes"),
        }
    }

    /// Whether it is about the whole hub, and not one rollout.
    pub fn is_hub_wide(self) -> bool {
        matches!(self, Verb::Freeze | Verb::Unfreeze)
    }

    /// What its kind is for, and the fields that it needs and may have beside its target, `by`, `at` and `reason`.
    fn schema(self) -> (&'static str, &'static [&'static str], &'static [&'static str]) {
        match self {
            Verb::Pause => ("Starts no other cluster of a rollout until it is lifted.", &[], &[]),
            Verb::Resume => ("Lifts a rollout's pauses, and releases its hold.", &[], &["lifts", "since"]),
            Verb::Cancel => ("Ends one attempt of a rollout now.", &["uid", "attempt"], &[]),
            Verb::Retry => (
                "Runs a rollout again after an attempt that did not succeed.",
                &["uid", "attempt"],
                &["relapsed", "since"],
            ),
            Verb::Skip => ("Leaves clusters out of one attempt of a rollout.", &["uid", "attempt", "clusters"], &[]),
            Verb::Approve => ("Lets a rollout pass a stage.", &["uid", "stage", "since"], &[]),
            Verb::Freeze => ("Starts no cluster in any rollout until it is lifted.", &[], &["selector", "until"]),
            Verb::Unfreeze => ("Lifts freezes.", &["lifts"], &[]),
        }
    }

    pub(crate) fn crd(self) -> CustomResourceDefinition {
        let (resource, (description, required, optional)) = (Kind::Request(self).resource(), self.schema());
        let mut crd = AnyRequest::crd();
        crd.metadata.name = Some(format!("{}.{}", resource.plural, resource.group));
        crd.spec.scope = if resource.namespaced { "Namespaced" } else { "Cluster" }.into();
        let names = &mut crd.spec.names;
        (names.kind, names.plural) = (resource.kind.to_string(), resource.plural.to_string());
        names.singular = Some(resource.kind.to_lowercase());
        for version in &mut crd.spec.versions {
            let columns = version.additional_printer_columns.iter_mut();
            columns.for_each(|columns| {
                columns.retain(|it| resource.namespaced || !["Rollout", "Campaign"].contains(&&*it.name))
            });
            let Some(root) = version.schema.as_mut().and_then(|it| it.open_api_v3_schema.as_mut()) else { continue };
            (root.title, root.description) = (Some(resource.kind.to_string()), Some(description.into()));
            let Some(spec) = root.properties.as_mut().and_then(|fields| fields.get_mut("spec")) else { continue };
            let required = [required, &["by", "at"]].concat();
            let targets: &[&str] = if resource.namespaced { &["rollout", "campaign"] } else { &[] };
            let used = [&required, optional, targets, &["reason"]].concat();
            spec.properties.iter_mut().for_each(|fields| fields.retain(|field, _| used.contains(&field.as_str())));
            spec.required = Some(required.into_iter().map(String::from).collect());
            let mut rules = vec![rule("self == oldSelf", "a request cannot be changed: make another")];
            let one_target = rule("has(self.rollout) != has(self.campaign)", "name either a rollout or a campaign");
            rules.extend(resource.namespaced.then_some(one_target));
            spec.x_kubernetes_validations = Some(rules);
        }
        crd
    }
}

/// What is asked, by whom and why.
// Each verb's CRD is cut from that of `AnyRequest`.
#[derive(CustomResource, Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(
    group = "tranche.dev",
    version = "v1alpha1",
    kind = "AnyRequest",
    category = "steering",
    printcolumn = r#"{"name":"Rollout","type":"string","jsonPath":".spec.rollout"}"#,
    printcolumn = r#"{"name":"Campaign","type":"string","jsonPath":".spec.campaign"}"#,
    printcolumn = r#"{"name":"By","type":"string","jsonPath":".spec.by"}"#,
    printcolumn = r#"{"name":"Reason","type":"string","jsonPath":".spec.reason"}"#,
    printcolumn = r#"{"name":"Age","type":"date","jsonPath":".metadata.creationTimestamp"}"#
)]
#[serde(rename_all = "camelCase")]
pub struct RequestSpec {
    /// Who asks, as the API server knows them.
    #[schemars(length(max = 253))]
    pub by: Name,
    /// When.
    pub at: Time,
    /// Why.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(length(max = 256))]
    pub reason: String,
    /// The name of the ClusterGroupUpgrade, in this namespace.
    #[serde(default, skip_serializing_if = "is_default")]
    pub rollout: Name,
    /// Or the name of the Campaign.
    #[serde(default, skip_serializing_if = "is_default")]
    pub campaign: Name,
    /// Its uid.
    #[serde(default, skip_serializing_if = "is_default")]
    pub uid: Name,
    /// The attempt that is meant, counted from 1. For a retry, it is the one that has ended.
    #[serde(default, skip_serializing_if = "is_default")]
    #[schemars(range(min = 1, max = 1_000_000))]
    pub attempt: u32,
    /// The clusters to leave out.
    #[serde(default, skip_serializing_if = "is_default")]
    pub clusters: Vec<Name>,
    /// Whether to take the clusters that completed and no longer meet the policies, too.
    #[serde(default, skip_serializing_if = "is_default")]
    pub relapsed: bool,
    /// The stage.
    #[serde(default, skip_serializing_if = "is_default")]
    pub stage: Name,
    /// Names the wait that this answers, so that it counts for no later one. For a resume it is
    /// `status.tranche.hold.since`, and for an approval the `lastTransitionTime` of the condition that asks for it.
    /// For a campaign these are `status.hold.since` and the ring's `soundSince`, and for a retry `status.completedAt`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub since: Option<Time>,
    /// The names of the requests that no longer apply. One whose `at` is later than this one's still does.
    #[serde(default, skip_serializing_if = "is_default")]
    pub lifts: Vec<Name>,
    /// The clusters that are frozen, by their labels; all of them if it is absent.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub selector: Option<LabelSelector>,
    /// When it expires.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

/// A request as the hub stores it.
#[derive(Clone, Debug, PartialEq)]
pub struct Request {
    /// Its verb.
    pub verb: Verb,
    /// Its namespace and name.
    pub key: Key,
    /// What it asks.
    pub spec: RequestSpec,
    /// One that cannot be read matches every cluster.
    selector: Selector,
}

impl Request {
    /// A request that is yet to be stored.
    pub fn new(verb: Verb, key: Key, spec: RequestSpec) -> Request {
        Request { verb, key, selector: spec.selector.clone().try_into().unwrap_or_default(), spec }
    }

    /// One that cannot be read and would have stopped something counts as a pause, or as a freeze of every cluster.
    pub(crate) fn read(verb: Verb, parts: &Parts) -> Option<Request> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Target {
            rollout: Name,
            campaign: Name,
            by: Name,
        }
        let (verb, spec) = match (parse_part("spec", parts.spec), verb) {
            (Ok(spec), _) => (verb, spec),
            (Err(_), Verb::Resume | Verb::Retry | Verb::Approve | Verb::Unfreeze) => return None,
            (Err(cause), _) => {
                let Target { rollout, campaign, by } = parse_part("spec", parts.spec).unwrap_or_default();
                let at = parts.metadata.creation_timestamp.unwrap_or_default();
                let reason = format!("this {} cannot be read: {cause}", verb.names().1);
                let spec = RequestSpec { rollout, campaign, by, at, reason, ..RequestSpec::default() };
                (if verb.is_hub_wide() { verb } else { Verb::Pause }, spec)
            }
        };
        Some(Request::new(verb, parts.metadata.key(), spec))
    }

    /// The rollout or the [`campaign::request_target`] that it is about; the empty key if it is about the hub.
    pub fn target(&self) -> Key {
        let named = |name: &Name| Key::new(self.key.namespace.clone(), name.clone());
        match &self.spec.campaign {
            name if name.is_empty() => named(&self.spec.rollout),
            name => campaign::request_target(&named(name)),
        }
    }

    /// Whether a freeze is about a cluster with these labels.
    pub fn selects(&self, labels: &Labels) -> bool {
        self.selector.matches(labels)
    }

    /// A freeze's selector as kubectl takes it; empty if it is about every cluster.
    pub fn selector_text(&self) -> String {
        kube::core::Selector::from(self.selector.clone()).to_string()
    }
}
