//! Routes the engine's requests: to the API server, or to the ConfigMaps and Secrets that plugins read too.

use serde_json::{Value, json};
use tranche_api::{Key, Kind, Object};
use tranche_engine::{Request, RequestError, Verb};

use super::{Hub, TraceEvent, hub_reads::whole, refusal};
use crate::outside::ObjectChange;

impl Hub {
    /// Answers a request of the engine's. ConfigMaps and Secrets are kept with the objects that plugins read.
    pub(super) fn serve(&mut self, request: &Request) -> Result<Option<Object>, RequestError> {
        let Request { kind, key, verb } = request;
        if !matches!(verb, Verb::Get | Verb::Read) {
            self.admit_write(*kind)?;
        }
        let object = match (kind, verb) {
            // This hub has every namespace.
            (Kind::Namespace, _) => Some(json!({ "metadata": { "name": key.name } })),
            (Kind::ConfigMap | Kind::Secret, _) => {
                self.change(*kind, key, verb)?;
                self.outside.objects().get(&kind.group_kind(), key).cloned()
            }
            (_, Verb::Read) => self.server.get(*kind, key).map(|stored| whole(stored)),
            _ => return self.server.serve(request, self.time()),
        };
        let object: Value = object.ok_or_else(|| refusal(404, format!("{kind} {key} not found")))?;
        Object::whole(*kind, &object.to_string()).map(Some).map_err(|error| refusal(500, error))
    }

    /// Fails while a test has the writes of this kind fail.
    pub(super) fn admit_write(&self, kind: Kind) -> Result<(), RequestError> {
        let failing = self.failing.filter(|(of, _, until)| *of == kind && self.queue.now() < *until);
        failing.map_or(Ok(()), |(_, code, _)| Err(refusal(code, "the webhook says no")))
    }

    fn change(&mut self, kind: Kind, key: &Key, verb: &Verb) -> Result<(), RequestError> {
        let exists = self.outside.objects().get(&kind.group_kind(), key).is_some();
        let change = match verb {
            Verb::Get | Verb::Read => return Ok(()),
            Verb::Create(_) if exists => return Err(refusal(409, format!("{kind} {key} already exists"))),
            Verb::Create(object) => ObjectChange::Apply(object.clone()),
            Verb::Save(save) => ObjectChange::Merge(save.patch()),
            Verb::Patch(patch) | Verb::PatchStatus(patch) => ObjectChange::Merge(patch.clone()),
            Verb::Delete(_) => return Err(refusal(403, format!("the controller may not delete a {kind}"))),
        };
        self.change_object(&kind.group_kind(), key, &change)?;
        self.record(TraceEvent::Made { kind, key: key.clone() });
        Ok(())
    }
}
