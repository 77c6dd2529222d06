//! Sends the engine's requests.

use kube::{
    Client,
    api::{DeleteParams, GetParams, Patch, PatchParams, PostParams, Preconditions},
};
use tranche_api::{Kind, Object};
use tranche_engine::{Request, RequestError, Verb};

use crate::{
    http::{self, Built, DEADLINE, unanswered},
    secrets,
};

/// The name under which `managedFields` records our writes.
pub(crate) const FIELD_MANAGER: &str = "tranche";

/// Sends a request once. The answer is the object as it now is, or nothing for a delete or an Event.
pub(crate) async fn send(client: &Client, request: Request) -> Result<Option<Object>, RequestError> {
    let reply = http::fetch(client, build(&request), DEADLINE).await;
    let reply = reply.map_err(|error| secrets::with_chart_value(request.kind, error))?;
    if request.kind == Kind::Event || matches!(request.verb, Verb::Delete(_)) {
        return Ok(None);
    }
    let text = str::from_utf8(&reply).map_err(|error| unanswered(&error))?;
    let parse = if request.verb == Verb::Read { Object::whole } else { Object::parse };
    parse(request.kind, text).map(Some).map_err(|error| unanswered(&error))
}

fn build(Request { kind, key, verb }: &Request) -> Built {
    let collection = http::collection(&kind.resource(), &key.namespace);
    let field_manager = Some(FIELD_MANAGER.to_owned());
    let patch_status = |patch: &serde_json::Value| {
        let params = PatchParams { field_manager: field_manager.clone(), ..Default::default() };
        collection.patch_subresource("status", &key.name, &params, &Patch::Merge(patch))
    };
    match verb {
        Verb::Get | Verb::Read => collection.get(&key.name, &GetParams::default()),
        Verb::Create(object) => {
            collection.create(&PostParams { field_manager, ..Default::default() }, object.to_string().into_bytes())
        }
        Verb::Patch(patch) => {
            collection.patch(&key.name, &PatchParams { field_manager, ..Default::default() }, &Patch::Merge(patch))
        }
        Verb::PatchStatus(patch) => patch_status(patch),
        Verb::Save(save) => patch_status(&save.patch()),
        Verb::Delete(uid) => {
            let preconditions = Preconditions { uid: Some(uid.to_string()), resource_version: None };
            collection.delete(&key.name, &DeleteParams::default().preconditions(preconditions))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tranche_api::Key;

    use super::*;

    #[test]
    fn a_delete_names_the_uid() {
        let request = Request { kind: Kind::Placement, key: Key::new("ztp", "p"), verb: Verb::Delete("u1".into()) };
        let built = build(&request).unwrap();
        assert_eq!(built.uri().path(), "/apis/cluster.open-cluster-management.io/v1beta1/namespaces/ztp/placements/p");
        assert_eq!(serde_json::from_slice::<Value>(built.body()).unwrap(), json!({ "preconditions": { "uid": "u1" } }));
    }
}
