//! What a plugin says of itself.

use serde::Serialize;

use crate::{Point, bindings::base::exports::tranche::plugin::metadata as wit, hooks::forward_panics};

/// What every plugin implements.
pub trait Plugin {
    /// Asked once, when the component is loaded. Start from [`metadata!`](crate::metadata).
    fn metadata() -> Metadata;
}

/// A plugin's description.
#[derive(Clone, Debug)]
pub struct Metadata {
    name: &'static str,
    version: &'static str,
    points: Vec<Point>,
    settings_schema: Option<&'static str>,
    grants: Grants,
    batch_size: u32,
}

impl Metadata {
    /// A plugin that is called at `points`, needs no grant and takes up to 100 subjects in a call.
    pub fn new(name: &'static str, version: &'static str, points: Vec<Point>) -> Self {
        Metadata { name, version, points, settings_schema: None, grants: Grants::default(), batch_size: 100 }
    }

    /// The JSON Schema of its settings.
    pub fn settings_schema(self, schema: &'static str) -> Self {
        Metadata { settings_schema: Some(schema), ..self }
    }

    /// The grants that it cannot work without.
    pub fn grants(self, grants: Grants) -> Self {
        Metadata { grants, ..self }
    }

    /// The most subjects that it takes in one action call.
    pub fn batch_size(self, batch_size: u32) -> Self {
        Metadata { batch_size, ..self }
    }
}

/// What a plugin asks to be allowed, as in a Plugin's `spec.grants`.
///
/// Only what is asked for is sent, so a host need not know the grants that a plugin does without.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Grants {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    labels: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    annotations: Vec<&'static str>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    add_clusters: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    conditions: bool,
}

impl Grants {
    /// To change the labels whose keys start with `prefix`.
    pub fn labels(mut self, prefix: &'static str) -> Self {
        self.labels.push(prefix);
        self
    }

    /// To change the annotations whose keys start with `prefix`.
    pub fn annotations(mut self, prefix: &'static str) -> Self {
        self.annotations.push(prefix);
        self
    }

    /// To add clusters to a selection.
    pub fn add_clusters(self) -> Self {
        Grants { add_clusters: true, ..self }
    }

    /// To put conditions on a rollout.
    pub fn conditions(self) -> Self {
        Grants { conditions: true, ..self }
    }
}

impl<T: Plugin> wit::Guest for T {
    fn describe() -> wit::Description {
        forward_panics();
        let metadata = T::metadata();
        wit::Description {
            name: metadata.name.into(),
            version: metadata.version.into(),
            settings_schema: metadata.settings_schema.map(Into::into),
            grants: serde_json::to_string(&metadata.grants).expect("strings and flags always serialise"),
            points: metadata.points.iter().map(|point| point.name().into()).collect(),
            batch_size: metadata.batch_size,
        }
    }
}
