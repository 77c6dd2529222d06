//! The inspect hook.

use serde_json::Value;
pub use wit::{Finding, Remedy};

use crate::{Result, bindings::inspect::exports::tranche::inspect::inspect as wit, hooks::run, hub::Object};

/// Looks for trouble among the hub objects that the plugin may read. A later Tranche may change this hook.
pub trait Inspect {
    /// Asked once the plugin has loaded, and when something that it read changes.
    fn inspect() -> Result<Inspection>;
}

/// What was found, and what to do about it. Both are made from an [`Object`].
#[derive(Clone, Debug, Default)]
pub struct Inspection {
    /// The Plugin's status keeps the first 100.
    pub findings: Vec<Finding>,
    /// The first 16 are made, each only if its object is still as it was read.
    pub remedies: Vec<Remedy>,
}

impl<T> Object<T> {
    /// A finding about this object. The reason is a CamelCase word.
    pub fn finding(&self, reason: &str, message: impl Into<String>) -> Finding {
        Finding {
            kind: self.kind.clone(),
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
            reason: reason.into(),
            message: message.into(),
        }
    }

    /// A remedy that sets a field, given as a JSON pointer under `/spec`.
    pub fn set(&self, field: &str, value: impl Into<Value>, why: impl Into<String>) -> Remedy {
        self.remedy(wit::Fix::Set(wit::Assignment { field: field.into(), value: value.into().to_string() }), why.into())
    }

    /// A remedy that removes a finalizer; `None` if the object does not have it.
    pub fn remove_finalizer(&self, name: &str, why: impl Into<String>) -> Option<Remedy> {
        let index = self.metadata.finalizers.iter().position(|finalizer| finalizer == name)? as u32;
        Some(self.remedy(wit::Fix::RemoveFinalizer(wit::Finalizer { name: name.into(), index }), why.into()))
    }

    fn remedy(&self, fix: wit::Fix, why: String) -> Remedy {
        Remedy {
            kind: self.kind.clone(),
            namespace: self.metadata.namespace.clone(),
            name: self.metadata.name.clone(),
            uid: self.metadata.uid.clone(),
            resource_version: self.metadata.resource_version.clone(),
            fix,
            why,
        }
    }
}

impl<T: Inspect> wit::Guest for T {
    fn inspect() -> Result<wit::Inspection, String> {
        let Inspection { findings, remedies } = run(<T as Inspect>::inspect)?;
        Ok(wit::Inspection { findings, remedies })
    }
}
