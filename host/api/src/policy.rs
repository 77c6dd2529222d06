//! What Tranche reads of OCM policies.

mod child;
mod dependencies;
mod listed;
mod objects;
mod raw;
mod templates;
mod text;
mod violation;

use std::sync::Arc;

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Key, Name, Time, labels,
    object::{Parts, parse_part},
};

pub use child::{Answer, CLOCK_TOLERANCE, Child, Entry, Revision, Template, Verdict};
pub use dependencies::Indirect;
pub use listed::Listed;
pub use objects::Setting;
pub use templates::{Catalog, Contents, Operator, Operators, Release, Subscription, is_forbidden};
pub use text::{Text, digest};

/// A policy as its author wrote it, with the compliance of every cluster that it is bound to.
#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    /// What the policy asks for.
    pub definition: Definition,
    /// Whether it is disabled, so that the propagator gives it no children.
    pub disabled: bool,
    /// Whether each listed cluster is compliant; `None` until the propagator has written a list.
    pub clusters: Option<Arc<Listed>>,
    /// The change that gave it its present text, or a later one.
    pub revision: Revision,
    /// When its text was last seen to change; `None` if that was before it was first seen.
    pub edited_at: Option<Time>,
}

/// What a policy asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Whether it is enforced everywhere already, which leaves nothing to roll out.
    pub enforced: bool,
    /// Whether it is enabled and has the wave annotation.
    pub has_wave: bool,
    /// The soak annotation, as written.
    pub soak: Option<Name>,
    /// The policies that must be compliant before it, or before one of its templates.
    pub dependencies: Vec<Key>,
    /// The PolicySets and the templates of which the same is true.
    pub indirect_dependencies: Vec<Indirect>,
    /// Its templates, in order.
    pub texts: Vec<Text>,
    /// What its templates hold, or why they cannot be read.
    pub contents: Result<Contents, String>,
}

impl Definition {
    /// Whether enforcing the policy makes one of its settings, and does not only check it.
    pub fn enforces(&self, setting: &Setting) -> bool {
        self.texts.get(setting.template).is_some_and(|text| !text.is_inform_only)
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    disabled: bool,
    remediation_action: Name,
    dependencies: Vec<dependencies::Dependency>,
    #[serde(rename = "policy-templates")]
    templates: Vec<Value>,
}

#[derive(Deserialize)]
struct Status {
    status: Option<Vec<ClusterStatus>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClusterStatus {
    clustername: Name,
    compliant: Name,
}

/// Whether a whole policy is disabled, as [`Root::disabled`] says of one that has been read.
pub fn is_disabled(policy: &Value) -> bool {
    policy["spec"]["disabled"] == true
}

impl Root {
    pub(crate) fn read(parts: &Parts) -> Root {
        let meta = &parts.metadata;
        let spec = parse_part::<Spec>("spec", parts.spec);
        let contents = spec.as_ref().map_err(String::clone).and_then(|spec| Contents::read(&spec.templates));
        let spec = spec.unwrap_or_default();
        let (dependencies, indirect_dependencies) =
            dependencies::read(&meta.namespace, spec.dependencies, &spec.templates);
        let definition = Definition {
            enforced: spec.remediation_action.eq_ignore_ascii_case("enforce"),
            has_wave: !spec.disabled && meta.annotations.contains_key(labels::WAVE),
            soak: meta.annotations.get(labels::SOAK_SECONDS).cloned(),
            dependencies,
            indirect_dependencies,
            texts: spec.templates.iter().map(|template| Text::read(&template["objectDefinition"])).collect(),
            contents,
        };
        // A status that cannot be read lists nobody as compliant.
        let entries = parse_part::<Status>("status", parts.status).ok().and_then(|status| status.status);
        let clusters =
            entries.map(|all| Arc::new(all.into_iter().map(|e| (e.clustername, e.compliant == "Compliant")).collect()));
        Root { definition, disabled: spec.disabled, clusters, revision: Revision::read(meta), edited_at: None }
    }

    /// Whether its status has a cluster as compliant; `None` if it lists other clusters, but not this one.
    pub fn says(&self, cluster: &Name) -> Option<bool> {
        self.clusters.as_ref().map_or(Some(false), |listed| listed.get(cluster))
    }

    /// Whether each cluster may get a text of its own.
    pub fn has_hub_templates(&self) -> bool {
        self.definition.texts.iter().any(|text| text.has_hub_template)
    }

    /// The digests of its templates.
    pub fn digests(&self) -> impl Iterator<Item = u64> {
        self.definition.texts.iter().map(|text| text.digest)
    }

    /// Works out when its text changed, given the version that was seen before this one.
    pub fn observe(&mut self, before: Option<&Root>, now: Time) {
        match before {
            // Writes of its status have moved its version on, so that says nothing of the text.
            None => self.revision.version = 0,
            Some(before) if self.digests().eq(before.digests()) => {
                (self.revision, self.edited_at) = (before.revision, before.edited_at);
            }
            Some(_) => self.edited_at = Some(now),
        }
    }
}
