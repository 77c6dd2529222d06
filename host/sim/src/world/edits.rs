//! Carries out what users and sites do.

use std::rc::Rc;

use serde_json::{Value, json};
use tranche_api::{Key, Kind, items, plugin::GroupKind};

use super::{Edit, TraceEvent, World, key_of, server::Part};
use crate::outside::ObjectChange;

impl World {
    pub(super) fn edit(&mut self, edit: Edit) {
        let (now, hub) = (self.hub.time(), &mut self.hub);
        let server = &mut hub.server;
        let (refusal, verb, kind, key) = match edit {
            Edit::Create(kind, object) => (server.create(kind, &object, now).err(), "created", kind, key_of(&object)),
            Edit::Patch(kind, key, patch) => (server.patch(kind, &key, Part::Main, &patch).err(), "patched", kind, key),
            Edit::PatchStatus(kind, key, patch) => {
                (server.patch(kind, &key, Part::Status, &patch).err(), "patched", kind, key)
            }
            Edit::Delete(kind, key) => (server.delete(kind, &key, None, now).err(), "deleted", kind, key),
            Edit::Steer(command) => return self.steer(command),
            Edit::Reapply(manifests) => return self.reapply(&manifests),
            Edit::Other(kind, key, change) => return self.edit_other(kind, key, &change),
            Edit::Bind(policy, binding) => return self.propagator.rebind(hub, policy, binding),
            Edit::Revise(policy, template) => {
                let root = server.get(Kind::Policy, &policy);
                let patch = root.map_or(json!({}), |root| revision(root.as_json(), template.as_deref()));
                (server.patch(Kind::Policy, &policy, Part::Main, &patch).err(), "patched", Kind::Policy, policy)
            }
            Edit::HubValue(cluster, value) => return self.propagator.set_hub_value(hub, &cluster, value),
            Edit::Drift { cluster, policy, compliant } => {
                return self.propagator.drift(hub, &cluster, &policy, compliant);
            }
            Edit::Install(cluster, version) => {
                let site = self.propagator.site_mut(&cluster);
                return site.into_iter().for_each(|site| site.install(version.clone(), &mut hub.queue));
            }
            Edit::Restart(downtime) => return self.controller.crash(hub, downtime),
            Edit::JumpClock(by) => return self.controller.jump_clock(by),
        };
        hub.record(TraceEvent::Edited {
            kind: kind.resource().kind,
            key,
            verb,
            refusal: refusal.map(|error| error.message),
        });
    }

    fn reapply(&mut self, manifests: &[(Kind, Value)]) {
        let (now, mut restored) = (self.hub.time(), vec![]);
        for (kind, manifest) in manifests {
            let (kind, key, server) = (*kind, key_of(manifest), &mut self.hub.server);
            let old = server.get(kind, &key).cloned();
            let written = match &old {
                Some(old) => server.patch(kind, &key, Part::Main, &replacement(&old.to_json(), manifest)),
                None => server.create(kind, manifest, now),
            };
            match written {
                Ok(new) if old.is_some_and(|old| Rc::ptr_eq(&old, &new)) => {}
                Ok(_) => restored.push((kind, key)),
                Err(error) => {
                    let (kind, refusal) = (kind.resource().kind, Some(error.message));
                    self.hub.record(TraceEvent::Edited { kind, key, verb: "re-applied", refusal });
                }
            }
        }
        self.hub.record(TraceEvent::Reapplied { restored });
    }

    fn edit_other(&mut self, kind: GroupKind, key: Key, change: &ObjectChange) {
        let verb = match change {
            ObjectChange::Apply(_) => "applied",
            ObjectChange::Merge(_) | ObjectChange::Patch(_) => "patched",
            ObjectChange::Delete => "deleted",
        };
        let refusal = self.hub.change_object(&kind, &key, change).err().map(|error| error.message);
        let is_made = refusal.is_none();
        self.hub.record(TraceEvent::Edited { kind: kind.kind.clone(), key: key.clone(), verb, refusal });
        if is_made {
            self.hub.record_if_gone(&kind, &key);
        }
    }
}

/// The merge patch that gives an object a manifest's spec, labels and annotations, and takes away the rest of those.
pub(super) fn replacement(object: &Value, manifest: &Value) -> Value {
    fn patch(old: &Value, new: &Value) -> Value {
        let (Value::Object(old), Value::Object(new)) = (old, new) else { return new.clone() };
        let dropped = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
        let set = new.iter().map(|(key, new)| (key.clone(), patch(old.get(key).unwrap_or(&Value::Null), new)));
        dropped.chain(set).collect()
    }
    let of_metadata = |field| patch(&object["metadata"][field], &manifest["metadata"][field]);
    json!({
        "metadata": { "labels": of_metadata("labels"), "annotations": of_metadata("annotations") },
        "spec": patch(&object["spec"], &manifest["spec"]),
    })
}

/// The patch that gives a root policy's template of this name, or each of them, a spec that it has not had before.
fn revision(root: &Value, name: Option<&str>) -> Value {
    let mut templates = items(&root["spec"]["policy-templates"]).to_vec();
    let revised = json!({ "objectDefinition": { "spec": { "revision": root["metadata"]["generation"] } } });
    for template in &mut templates {
        if name.is_none_or(|name| template["objectDefinition"]["metadata"]["name"] == name) {
            json_patch::merge(template, &revised);
        }
    }
    json!({ "spec": { "policy-templates": templates } })
}
