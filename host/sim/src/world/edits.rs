//! Carries out what users and sites do.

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
