//! When an object's spec and status were last written, by the API server's record of who wrote which fields.

use serde::{Deserialize, de::IgnoredAny};

use crate::Time;

/// The times in `metadata.managedFields`, in whole seconds. A writer has one time for all of its fields, so an edit of
/// a label can move `spec` too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(from = "Option<Vec<ManagedFieldsEntry>>")]
pub struct WriteTimes {
    /// The last write by anyone who has set part of the spec.
    pub spec: Option<Time>,
    /// The same for the status.
    pub status: Option<Time>,
}

#[derive(Deserialize)]
struct ManagedFieldsEntry {
    time: Option<Time>,
    #[serde(rename = "fieldsV1")]
    fields: Option<Fields>,
}

#[derive(Deserialize)]
struct Fields {
    #[serde(rename = "f:spec")]
    spec: Option<IgnoredAny>,
    #[serde(rename = "f:status")]
    status: Option<IgnoredAny>,
}

impl From<Option<Vec<ManagedFieldsEntry>>> for WriteTimes {
    fn from(entries: Option<Vec<ManagedFieldsEntry>>) -> WriteTimes {
        let last = |has: fn(&Fields) -> bool| {
            let writes = entries.iter().flatten().filter(|entry| entry.fields.as_ref().is_some_and(has));
            writes.filter_map(|entry| entry.time).max()
        };
        WriteTimes { spec: last(|fields| fields.spec.is_some()), status: last(|fields| fields.status.is_some()) }
    }
}
