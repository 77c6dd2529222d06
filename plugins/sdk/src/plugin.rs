//! What a plugin says of itself.

use crate::{Grants, Point, bindings::base::exports::tranche::plugin::metadata as wit, hooks::forward_panics};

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

    /// The most subjects that it takes in one call of a gate or an action.
    pub fn batch_size(self, batch_size: u32) -> Self {
        Metadata { batch_size, ..self }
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
            grants: metadata.grants.json(),
            points: metadata.points.iter().map(|point| point.name().into()).collect(),
            batch_size: metadata.batch_size,
        }
    }
}
