//! What Tranche reads of OCM policies.

mod raw;
mod templates;

use std::{collections::HashMap, sync::Arc};

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Key, Name, Quick, labels,
    object::{Parts, parse_part},
};

pub use templates::{Contents, Operators, Release, Subscription, is_forbidden};

/// A policy as its author wrote it, with the compliance of every cluster that it is bound to.
#[derive(Clone, Debug, PartialEq)]
pub struct Root {
    /// What the policy asks for.
    pub definition: Definition,
    /// Whether each listed cluster is compliant; `None` until the propagator has written a list.
    pub clusters: Option<Arc<Listed>>,
}

/// The clusters in a policy's status, and whether each is compliant.
pub type Listed = HashMap<Name, bool, Quick>;

/// What a policy asks for.
#[derive(Clone, Debug, PartialEq)]
pub struct Definition {
    /// Whether it is enforced everywhere already, which leaves nothing to roll out.
    pub enforced: bool,
    /// The soak annotation, as written.
    pub soak: Option<Name>,
    /// The policies that must be compliant before it.
    pub dependencies: Vec<Key>,
    /// What its templates hold, or why they cannot be read.
    pub contents: Result<Contents, String>,
}

/// A policy's copy in a cluster's namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    /// The policy that it is a copy of.
    pub root: Key,
    /// Whether it still holds a hub template, which means that rendering it failed.
    pub unrendered: bool,
    /// Its wave annotation, as written.
    pub wave: Option<Name>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    remediation_action: Name,
    dependencies: Vec<Dependency>,
    #[serde(rename = "policy-templates")]
    templates: Vec<Value>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Dependency {
    kind: Option<Name>,
    name: Name,
    namespace: Name,
}

#[derive(Deserialize)]
struct Status {
    status: Option<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    clustername: Name,
    compliant: Name,
}

impl Root {
    pub(crate) fn read(parts: &Parts) -> Root {
        let meta = &parts.metadata;
        let spec = parse_part::<Spec>("spec", parts.spec);
        let contents = spec.as_ref().map_err(String::clone).and_then(|spec| Contents::read(&spec.templates));
        let spec = spec.unwrap_or_default();
        let dependencies = spec
            .dependencies
            .into_iter()
            .filter(|dependency| dependency.kind.as_ref().is_none_or(|kind| kind == "Policy"))
            .map(|Dependency { name, namespace, .. }| {
                Key::new(if namespace.is_empty() { meta.namespace.clone() } else { namespace }, name)
            });
        let definition = Definition {
            enforced: spec.remediation_action.eq_ignore_ascii_case("enforce"),
            soak: meta.annotations.get(labels::SOAK_SECONDS).cloned(),
            dependencies: dependencies.collect(),
            contents,
        };
        // A status that cannot be read lists nobody as compliant.
        let entries = parse_part::<Status>("status", parts.status).ok().and_then(|status| status.status);
        let clusters =
            entries.map(|all| Arc::new(all.into_iter().map(|e| (e.clustername, e.compliant == "Compliant")).collect()));
        Root { definition, clusters }
    }
}

impl Child {
    /// Goes by the name, `<root namespace>.<root name>`: the label does not always hold the namespace.
    pub(crate) fn read(parts: &Parts) -> Option<Child> {
        let (namespace, name) = parts.metadata.name.split_once('.')?;
        let unrendered = parts.spec.is_some_and(|spec| spec.get().contains("{{hub"));
        Some(Child {
            root: Key::new(namespace, name),
            unrendered,
            wave: parts.metadata.annotations.get(labels::WAVE).cloned(),
        })
    }
}
