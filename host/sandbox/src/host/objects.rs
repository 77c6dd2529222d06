//! The imports by which a plugin asks for objects, and reads those that it has.

use serde_json::Value;
use tranche_api::{Key, cgu::ObjectId, owned::Seen};
use tranche_core::{
    grants::{self, Act},
    hook::{Failure, Read, WantedObject},
    objects::is_current,
    outside::HubQuery,
};
use wasmtime::Result;

use super::Host;
use crate::{
    answer::{self, group_kind, printable},
    bindings::objects::{self, Place},
};

impl Host {
    fn object_for(&self, cluster: Option<String>, place: Place) -> ObjectId {
        let (cluster, plugin) = (printable(&cluster.unwrap_or_default()).into(), self.call.plugin.clone());
        ObjectId { cluster, plugin, on_spoke: place == Place::Spoke, ..ObjectId::default() }
    }
}

impl objects::Host for Host {
    async fn apply(&mut self, cluster: Option<String>, place: Place, manifest: String, keep: bool) -> Result<()> {
        self.budget.spend_call()?;
        self.budget.spend_output(&manifest)?;
        let object = WantedObject::parse(self.object_for(cluster, place), &manifest, keep);
        self.objects.push(object.map_err(|fault| answer::invalid(format!("an object cannot be made: {fault}")))?);
        Ok(())
    }

    async fn get(
        &mut self,
        cluster: Option<String>,
        place: Place,
        kind: String,
        namespace: String,
        name: String,
    ) -> Result<Result<Option<String>, String>> {
        self.budget.spend_call()?;
        let (kind, namespace, name) = (group_kind(&kind), printable(&namespace).into(), printable(&name).into());
        let id = ObjectId { kind, namespace, name, ..self.object_for(cluster, place) };
        grants::check(&self.call.grants, Act::Apply(&id)).map_err(Failure::from)?;
        let own = self.call.cgu.iter().flat_map(|cgu| cgu.status.tranche.present_objects(&self.call.plugin));
        let listed = own.into_iter().find(|it| it.id == id).cloned();
        let is_listed = |object: &Value| listed.as_ref().is_some_and(|listed| is_current(object, listed));

        let ObjectId { cluster, on_spoke, kind, namespace, name, .. } = id;
        if on_spoke {
            let (seen, read) =
                self.call.spokes.read_granted(&cluster, &kind, &namespace, &name).map_err(Failure::from)?;
            read.map(|read| self.read(read, &[cluster, namespace, name].concat())).transpose()?;
            return Ok(match seen {
                Seen::Found(json) => {
                    Ok(serde_json::from_str(&json).is_ok_and(|it| is_listed(&it)).then(|| json.to_string()))
                }
                Seen::Failed(cause) => Err(cause),
                Seen::Pending | Seen::Absent => Ok(None),
            });
        }
        if listed.is_none() {
            let key = Key::new(namespace, name);
            self.read(Read::Hub(kind, key.clone()), &key.to_string())?;
            return Ok(Ok(None));
        }
        let query = HubQuery { kind, namespace, name: Some(name), limit: 1, ..HubQuery::default() };
        let found = self.read_granted(query).await?.map(|mut page| page.objects.pop());
        Ok(found.map(|found| found.filter(is_listed).map(|object| object.to_string())))
    }
}
