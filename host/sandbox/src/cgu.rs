//! A CGU's fields by JSON pointer, less what belongs to other plugins.

use serde_json::{Map, Result, Value, to_value};
use tranche_api::cgu::Cgu;

/// The fields to take out, each by its parent and its name. They hold plugins' settings and state.
const HIDDEN: [(&str, &str); 4] = [
    ("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ("/spec", "plugins"),
    ("/status/tranche", "actions"),
    ("/status/tranche/start", "settings"),
];

/// The parts of a CGU that a call has asked for. The others are never serialised: a status can be a megabyte.
pub struct CguFields(Value);

/// Whether a pointer leads into this part, or to the whole CGU.
pub fn covers(pointer: &str, part: &str) -> bool {
    pointer.is_empty() || pointer.split('/').nth(1) == Some(part)
}

impl CguFields {
    pub fn new() -> CguFields {
        CguFields(Map::new().into())
    }

    pub fn json(&mut self, cgu: &Cgu, pointer: &str) -> Result<Option<String>> {
        for part in ["metadata", "spec", "status"] {
            if covers(pointer, part) && self.0.get(part).is_none() {
                self.0[part] = match part {
                    "metadata" => to_value(&cgu.metadata),
                    "spec" => to_value(&cgu.spec),
                    _ => to_value(&cgu.status),
                }?;
                for (parent, field) in HIDDEN {
                    self.0.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|fields| fields.remove(field));
                }
            }
        }
        self.0.pointer(pointer).map(serde_json::to_string).transpose()
    }
}
