//! A CGU's fields by JSON pointer.

use serde_json::{Value, to_value};
use tranche_api::cgu::Cgu;

/// The parts of a CGU that a call has asked for. The others are never serialised: a status can be a megabyte.
#[derive(Default)]
pub struct Parts([Option<Value>; 3]);

impl Parts {
    pub fn json(&mut self, cgu: &Cgu, pointer: &str) -> serde_json::Result<Option<String>> {
        let Some(path) = pointer.strip_prefix('/') else {
            return pointer.is_empty().then(|| serde_json::to_string(cgu)).transpose();
        };
        let (first, rest) = path.split_at(path.find('/').unwrap_or(path.len()));
        let [metadata, spec, status] = &mut self.0;
        let part = match first {
            "metadata" => cached(metadata, || to_value(&cgu.metadata))?,
            "spec" => cached(spec, || to_value(&cgu.spec))?,
            "status" => cached(status, || to_value(&cgu.status))?,
            _ => return Ok(None),
        };
        part.pointer(rest).map(serde_json::to_string).transpose()
    }
}

fn cached(slot: &mut Option<Value>, make: impl FnOnce() -> serde_json::Result<Value>) -> serde_json::Result<&Value> {
    match slot {
        Some(value) => Ok(value),
        None => Ok(slot.insert(make()?)),
    }
}
