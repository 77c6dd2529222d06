//! Answers the engine's requests about the objects that plugins ask for.

use serde::Deserialize;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Meta,
    owned::{Scope, Seen},
    plugin::GroupKind,
};
use tranche_core::{
    objects::{ObjectVerb, WORK_PREFIX},
    spokes::Spokes,
};
use tranche_engine::RequestError;

use super::{Hub, TraceEvent, hub_reads::known, refusal, server::Part};
use crate::outside::{ObjectChange, identify};

impl Hub {
    /// Gives the object's metadata as the request has left it, or nothing for a delete.
    pub(super) fn serve_object(
        &mut self,
        kind: &GroupKind,
        key: &Key,
        verb: &ObjectVerb,
    ) -> Result<Option<Box<Meta>>, RequestError> {
        self.outside.check_served(kind).map_err(|message| refusal(404, message))?;
        let uid = self.metadata(kind, key).map(|found| found.uid);
        match (verb, uid) {
            (ObjectVerb::Create(_), Some(_)) => return Err(refusal(409, format!("{kind} {key} already exists"))),
            (ObjectVerb::Create(_), None) => {}
            (_, None) => return Err(refusal(404, format!("{kind} {key} not found"))),
            (ObjectVerb::Get, _) => return Ok(self.metadata(kind, key)),
            (ObjectVerb::Patch(patch), Some(uid)) if patch["metadata"]["uid"] == *uid => {}
            (ObjectVerb::Delete(wanted), Some(uid)) if *wanted == uid => {}
            _ => return Err(refusal(409, format!("the uid of {kind} {key} has changed"))),
        }
        known(kind).map_or(Ok(()), |known| self.admit_write(known))?;
        match (known(kind), verb) {
            (Some(known), ObjectVerb::Create(object)) => self.server.create(known, object, self.time()).map(drop),
            (Some(known), ObjectVerb::Patch(patch)) => self.server.patch(known, key, Part::Main, patch).map(drop),
            (Some(known), _) => self.server.delete(known, key, None, self.time()),
            (None, ObjectVerb::Create(object)) => self.change_object(kind, key, &ObjectChange::Apply(object.clone())),
            (None, ObjectVerb::Patch(patch)) => self.change_object(kind, key, &ObjectChange::Merge(patch.clone())),
            (None, _) => self.change_object(kind, key, &ObjectChange::Delete),
        }?;
        let is_applied = !matches!(verb, ObjectVerb::Delete(_));
        self.record(TraceEvent::PluginObject { kind: kind.clone(), key: key.clone(), is_applied });
        Ok(self.metadata(kind, key).filter(|_| is_applied))
    }

    /// The object that a ManifestWork has taken to a spoke.
    pub(super) fn plugin_object_on(&self, cluster: &str, scope: &Scope) -> Option<Seen> {
        let works = self.server.list(Kind::ManifestWork);
        let works = works.filter(|work| work.meta.namespace == cluster && work.meta.name.starts_with(WORK_PREFIX));
        let is_viewed = |it: &Value| {
            identify(it).is_some_and(|(kind, key)| Spokes::scope(&kind, &key.namespace, &key.name) == *scope)
        };
        let object = works.map(|work| work.spec()["workload"]["manifests"][0].take()).find(is_viewed)?;
        Some(Seen::Found(object.to_string().into()))
    }

    fn metadata(&self, kind: &GroupKind, key: &Key) -> Option<Box<Meta>> {
        match known(kind) {
            Some(known) => self.server.get(known, key).map(|stored| stored.meta.clone().into()),
            None => self.outside.objects().get(kind, key).and_then(|it: &Value| Box::deserialize(&it["metadata"]).ok()),
        }
    }
}
