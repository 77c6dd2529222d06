//! What a saved hub's policies show beyond their manifests: the children's statuses, and when each policy was written.
//!
//! Whether a verdict is stale follows from those times. So they are all moved by one amount, to lie before the run.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use serde::Deserialize;
use serde_json::{Value, json};
use tranche_api::{Key, Time, items, labels};

use super::child::ManagedFields;
use crate::builder::key_of;

/// The policies of a saved hub.
#[derive(Clone, Debug, Default)]
pub struct SavedPolicies {
    /// Each root's record of its writes.
    roots: BTreeMap<Key, Value>,
    /// Each child, as JSON text, since there are many.
    children: BTreeMap<Key, Arc<str>>,
    /// The latest of the hub's times among them.
    latest: Option<Time>,
}

impl SavedPolicies {
    /// Takes in a policy of the input. Returns whether it is a child that is kept: one from a hub, with a status.
    pub fn keep(&mut self, policy: &Value) -> bool {
        let metadata = &policy["metadata"];
        let Some(mut record) = record_of_writes(policy) else { return false };
        let times = items(&record["managedFields"]).iter().map(|entry| &entry["time"]);
        self.latest = self.latest.max(times.chain([&record["creationTimestamp"]]).filter_map(read_time).max());
        if metadata["labels"].get(labels::ROOT_POLICY).is_none() {
            self.roots.insert(key_of(policy), record);
            return false;
        }
        let has_status = policy["status"]["details"].is_array() && policy["spec"].is_object();
        if has_status {
            json_patch::merge(&mut record, &json!({ "annotations": metadata["annotations"] }));
            let child = json!({ "metadata": record, "spec": policy["spec"], "status": policy["status"] });
            self.children.insert(key_of(policy), child.to_string().into());
        }
        has_status
    }

    pub(super) fn has_child(&self, key: &Key) -> bool {
        self.children.contains_key(key)
    }

    /// A child, as if the hub had been saved at this time.
    pub(super) fn child(&self, key: &Key, saved_at: Time) -> Option<Value> {
        let mut child: Value = serde_json::from_str(self.children.get(key)?).ok()?;
        for part in ["metadata", "status"] {
            shift(&mut child[part], saved_at - self.latest?);
        }
        Some(child)
    }

    /// Gives a root policy's manifest its record of writes, which the children's are compared with.
    pub(super) fn restore_root(&self, manifest: &mut Value, saved_at: Time) {
        let record = self.roots.get(&key_of(manifest)).filter(|_| !self.children.is_empty());
        if let Some((mut record, latest)) = record.cloned().zip(self.latest) {
            shift(&mut record, saved_at - latest);
            json_patch::merge(&mut manifest["metadata"], &record);
        }
    }
}

/// kubectl leaves `managedFields` out unless it is asked. The spec is then taken to be as old as the policy.
fn record_of_writes(policy: &Value) -> Option<Value> {
    let metadata = &policy["metadata"];
    let (created, generation) = (read_time(&metadata["creationTimestamp"])?, metadata["generation"].as_i64()?);
    let assumed = || {
        let entries = items(&policy["status"]["details"]).iter().flat_map(|detail| items(&detail["history"]));
        let answered = entries.filter_map(|entry| read_time(&entry["lastTimestamp"])).max();
        let of_status = answered.map(|time| ManagedFields::of_status(time.max(created)));
        json!([ManagedFields::of_spec("kubectl", created)].into_iter().chain(of_status).collect::<Vec<_>>())
    };
    let managed_fields = metadata.get("managedFields").filter(|it| it.is_array()).cloned().unwrap_or_else(assumed);
    let generation = generation.clamp(1, i32::MAX.into());
    Some(json!({ "generation": generation, "creationTimestamp": created, "managedFields": managed_fields }))
}

fn read_time(value: &Value) -> Option<Time> {
    Time::deserialize(value).ok()
}

fn shift(json: &mut Value, by: TimeDelta) {
    match json {
        Value::Array(all) => all.iter_mut().for_each(|json| shift(json, by)),
        Value::Object(fields) => {
            for (name, field) in fields {
                let is_time = ["time", "creationTimestamp", "lastTimestamp"].contains(&name.as_str());
                match read_time(field).filter(|_| is_time).and_then(|time| time.checked_add_signed(by)) {
                    Some(time) => *field = json!(time),
                    None => shift(field, by),
                }
            }
        }
        _ => {}
    }
}
