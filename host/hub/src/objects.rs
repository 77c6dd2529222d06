//! Reads, watches and writes hub objects of any kind on a plugin's behalf. The grants have been checked by then.

use ::http::{HeaderValue, header::CONTENT_TYPE};
use bytes::Bytes;
use http_body_util::{BodyExt, LengthLimitError, Limited};
use kube::{
    Client,
    api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Map, Value};
use tranche_api::{Key, Meta, Resource, labels, plugin::GroupKind};
use tranche_core::{
    grants,
    objects::ObjectVerb,
    outside::{HubPage, HubQuery},
};
use tranche_engine::RequestError;

use crate::{
    discovery::Discovery,
    http::{self, Built, DEADLINE, invalid, unanswered},
    request::FIELD_MANAGER,
    watch::{self, Events, Page},
};

/// The hub's objects, by group and kind.
pub(crate) struct Objects {
    client: Client,
    discovery: Discovery,
}

impl Objects {
    pub fn new(client: Client) -> Objects {
        Objects { discovery: Discovery::new(client.clone()), client }
    }

    /// Reads a page. One that would have more than `most_bytes` is asked for again with fewer objects.
    pub async fn read(&self, query: &HubQuery, most_bytes: usize) -> Result<HubPage, RequestError> {
        let HubQuery { kind, namespace, name, .. } = query;
        let (resource, collection) = self.locate(kind, namespace).await?;
        if name.is_some() && resource.namespaced && namespace.is_empty() {
            return Err(invalid(format!("{kind} is namespaced: give a namespace with the name")));
        }
        let mut limit = query.limit.max(1);
        loop {
            let params = list_params(query, limit);
            let request =
                if grants::is_secret(kind) { collection.list_metadata(&params) } else { collection.list(&params) };
            let reply = http::within(DEADLINE, self.fetch_at_most(request, most_bytes)).await;
            match reply.inspect_err(|error| self.discovery.invalidate(kind, error))? {
                Some(reply) => return page(&resource, &reply),
                None if limit > 1 && name.is_none() => limit = limit.div_ceil(4),
                None => return Err(invalid(format!("one {kind} is larger than the limit of {most_bytes} bytes"))),
            }
        }
    }

    /// The `resourceVersion` from which a watch would see every later change.
    pub async fn version(&self, kind: &GroupKind, namespace: &str) -> Result<String, RequestError> {
        let (_, collection) = self.locate(kind, namespace).await?;
        let reply =
            http::fetch(&self.client, collection.list_metadata(&ListParams::default().limit(1)), DEADLINE).await;
        let page: Page<IgnoredAny> = http::parse(&reply.inspect_err(|error| self.discovery.invalidate(kind, error))?)?;
        Ok(page.metadata.resource_version)
    }

    /// Opens a watch that carries only metadata.
    pub async fn watch(&self, kind: &GroupKind, namespace: &str, version: &str) -> Result<Events, RequestError> {
        let (_, collection) = self.locate(kind, namespace).await?;
        let events = Events::open(&self.client, collection.watch_metadata(&watch::params(None), version)).await;
        events.inspect_err(|error| self.discovery.invalidate(kind, error))
    }

    /// Applies a JSON patch, once. The reply carries only metadata, since the object may be a Secret.
    pub async fn patch(&self, kind: &GroupKind, key: &Key, patch: &Value) -> Result<(), RequestError> {
        let (_, collection) = self.locate(kind, &key.namespace).await?;
        let params = PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let request = collection.patch_metadata(&key.name, &params, &Patch::Merge(patch)).map(|mut request| {
            request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json-patch+json"));
            request
        });
        http::fetch(&self.client, request, DEADLINE).await.map(drop)
    }

    /// Sends a request about an object that a plugin has asked for, once. A write is in the version of its manifest.
    pub async fn send(
        &self,
        kind: &GroupKind,
        key: &Key,
        verb: &ObjectVerb,
    ) -> Result<Option<Box<Meta>>, RequestError> {
        #[derive(Deserialize)]
        struct Reply {
            metadata: Box<Meta>,
        }
        let (mut resource, _) = self.locate(kind, &key.namespace).await?;
        if resource.namespaced && key.namespace.is_empty() {
            return Err(invalid(format!("{kind} is namespaced: give it a metadata.namespace")));
        }
        if let ObjectVerb::Create(object) | ObjectVerb::Patch(object) = verb {
            resource.version =
                object["apiVersion"].as_str().and_then(|it| it.rsplit('/').next()).unwrap_or_default().into();
        }
        let (collection, field_manager) = (http::collection(&resource, &key.namespace), Some(FIELD_MANAGER.into()));
        let request = match verb {
            ObjectVerb::Get => collection.get_metadata(&key.name, &GetParams::default()),
            ObjectVerb::Create(object) => {
                collection.create(&PostParams { field_manager, dry_run: false }, object.to_string().into_bytes())
            }
            ObjectVerb::Patch(patch) => {
                let params = PatchParams { field_manager, ..Default::default() };
                collection.patch_metadata(&key.name, &params, &Patch::Merge(patch))
            }
            // A Job's pods would be orphaned by default.
            ObjectVerb::Delete(uid) => {
                let preconditions = Preconditions { uid: Some(uid.to_string()), resource_version: None };
                collection.delete(&key.name, &DeleteParams::background().preconditions(preconditions))
            }
        };
        let reply = http::fetch(&self.client, request, DEADLINE).await?;
        (!matches!(verb, ObjectVerb::Delete(_))).then(|| http::parse(&reply).map(|it: Reply| it.metadata)).transpose()
    }

    async fn locate(&self, kind: &GroupKind, namespace: &str) -> Result<(Resource, kube::core::Request), RequestError> {
        let resource = self.discovery.find(kind).await?;
        if !namespace.is_empty() && !labels::is_subdomain(namespace) {
            return Err(invalid(format!("{namespace:?} is not the name of a namespace")));
        }
        // To ignore the namespace, as kubectl does, would turn a grant for one namespace into one for the whole hub.
        if !namespace.is_empty() && !resource.namespaced {
            return Err(invalid(format!(
                "{kind} is cluster-scoped: grant it with \"*\", and read it with no namespace"
            )));
        }
        let collection = http::collection(&resource, namespace);
        Ok((resource, collection))
    }

    /// The whole reply, or `None` as soon as it proves longer than `most_bytes`.
    async fn fetch_at_most(&self, request: Built, most_bytes: usize) -> Result<Option<Bytes>, RequestError> {
        match Limited::new(http::open(&self.client, request).await?, most_bytes).collect().await {
            Ok(body) => Ok(Some(body.to_bytes())),
            Err(error) if error.is::<LengthLimitError>() => Ok(None),
            Err(error) => Err(unanswered(&*error)),
        }
    }
}

/// One object is read as a list too. Its name then stays out of the path, and a 404 never means just "no such object".
fn list_params(query: &HubQuery, limit: u32) -> ListParams {
    let escape = |name: &str| name.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    ListParams {
        field_selector: query.name.as_ref().map(|name| format!("metadata.name={}", escape(name))),
        label_selector: Some(query.labels.clone()).filter(|labels| !labels.is_empty()),
        continue_token: query.after.clone(),
        limit: Some(limit),
        ..Default::default()
    }
}

/// The items of a built-in kind's list do not say what they are, so each is told.
fn page(resource: &Resource, reply: &[u8]) -> Result<HubPage, RequestError> {
    let Page { metadata, items } = http::parse::<Page<Map<String, Value>>>(reply)?;
    let objects = items.into_iter().map(|mut object| {
        object.insert("apiVersion".into(), resource.api_version().into());
        object.insert("kind".into(), resource.kind.as_str().into());
        Value::Object(object)
    });
    Ok(HubPage { objects: objects.collect(), next: Some(metadata.r#continue).filter(|next| !next.is_empty()) })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_adds_no_term_to_the_field_selector() {
        let query = HubQuery { name: Some(r"a\,type=b".into()), ..HubQuery::default() };
        assert_eq!(list_params(&query, 1).field_selector.unwrap(), r"metadata.name=a\\\,type\=b");
    }
}
