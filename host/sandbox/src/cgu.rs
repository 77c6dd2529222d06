//! A CGU's fields by JSON pointer, less what belongs to other plugins, and with its RolloutApprovals as annotations.

use serde_json::{Map, Result, Value, to_value};
use tranche_api::{Meta, cgu::Cgu, labels::APPROVAL_PREFIX};

/// The fields to take out, each by its parent and its name. They hold plugins' settings, state and objects, and
/// what policies have reported, which may quote any object of a spoke.
const HIDDEN: [(&str, &str); 7] = [
    ("/metadata/annotations", "kubectl.kubernetes.io/last-applied-configuration"),
    ("/spec", "plugins"),
    ("/status/tranche", "actions"),
    ("/status/tranche", "causes"),
    ("/status/tranche", "closedState"),
    ("/status/tranche", "objects"),
    ("/status/tranche/start", "settings"),
];

/// The parts of a CGU that a call has asked for. The others are never serialised: a status can be a megabyte.
pub struct CguFields(Value);

/// Whether a pointer leads into this part, or to the whole CGU.
pub fn covers(pointer: &str, part: &str) -> bool {
    pointer.is_empty() || pointer.split('/').nth(1) == Some(part)
}

/// All that a plugin can see of a CGU, with or without its status.
pub fn visible_cgu(cgu: &Cgu, with_status: bool) -> Result<Value> {
    let mut fields = CguFields::new();
    for pointer in ["/metadata", "/spec"].into_iter().chain(with_status.then_some("/status")) {
        fields.json(cgu, pointer)?;
    }
    Ok(fields.0)
}

impl CguFields {
    pub fn new() -> CguFields {
        CguFields(Map::new().into())
    }

    pub fn json(&mut self, cgu: &Cgu, pointer: &str) -> Result<Option<String>> {
        if let Some((field, rest)) = small_field(cgu, pointer)? {
            // The stored status leaves out an empty field.
            let is_empty = field.as_object().is_some_and(Map::is_empty);
            return field.pointer(rest).filter(|_| !is_empty).map(serde_json::to_string).transpose();
        }
        for part in ["metadata", "spec", "status"] {
            if covers(pointer, part) && self.0.get(part).is_none() {
                self.0[part] = match part {
                    "metadata" => to_value(metadata(cgu)),
                    "spec" => to_value(&cgu.spec),
                    _ => to_value(&cgu.status),
                }?;
                for (parent, field) in HIDDEN {
                    self.0.pointer_mut(parent).and_then(Value::as_object_mut).and_then(|fields| fields.remove(field));
                }
                let attempts = self.0.pointer_mut("/status/tranche/attempts").and_then(Value::as_array_mut);
                attempts
                    .into_iter()
                    .flatten()
                    .filter_map(Value::as_object_mut)
                    .for_each(|it| _ = it.remove("failures"));
            }
        }
        self.0.pointer(pointer).map(serde_json::to_string).transpose()
    }
}

/// One of the fields that are read on every change of progress, if the pointer leads into it, and the rest of the
/// pointer. It is serialised without the rest of the status.
fn small_field<'a>(cgu: &Cgu, pointer: &'a str) -> Result<Option<(Value, &'a str)>> {
    let Some(inner) = pointer.strip_prefix("/status/tranche/") else { return Ok(None) };
    let (name, rest) = inner.split_at(inner.find('/').unwrap_or(inner.len()));
    let field = match name {
        "approvals" => to_value(&cgu.status.tranche.approvals),
        "broken" => to_value(&cgu.status.tranche.broken),
        "earlierTurns" => to_value(&cgu.status.tranche.earlier_turns),
        _ => return Ok(None),
    };
    Ok(Some((field?, rest)))
}

/// A plugin that knows only the annotations then obeys a RolloutApproval too.
fn metadata(cgu: &Cgu) -> Meta {
    let mut metadata = cgu.metadata.clone();
    let approvals = cgu.status.tranche.approvals.iter();
    metadata.annotations.extend(approvals.map(|(stage, by)| (format!("{APPROVAL_PREFIX}{stage}").into(), by.clone())));
    metadata
}
