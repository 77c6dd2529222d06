//! What the operator's commands ask of a hub, with the caller's own credentials.

use std::{collections::BTreeMap, sync::Arc};

use futures::{StreamExt, stream::BoxStream};
use kube::{
    Api, Client,
    api::{ApiResource, DynamicObject, GetParams, GroupVersionKind, ListParams, PostParams},
    runtime::{
        WatchStreamExt,
        watcher::{self, Event, watcher},
    },
};
use serde_json::{Value, value::RawValue};
use tranche_api::{Key, Kind, Object, cgu::Cgu, object::Body};
use tranche_engine::{Request, RequestError, Verb};

use crate::{
    http::{self, CONFLICT, DEADLINE, unanswered},
    request,
    watch::Page,
};

const CGU: Kind = Kind::ClusterGroupUpgrade;

/// A hub's rollouts. Names and namespaces go into paths, so give only legal ones.
pub struct CguClient(pub Client);

impl CguClient {
    /// The namespace of the kubeconfig's context.
    pub fn namespace(&self) -> &str {
        self.0.default_namespace()
    }

    /// One rollout.
    pub async fn get(&self, key: &Key) -> Result<Arc<Cgu>, RequestError> {
        rollout(request::send(&self.0, Request { kind: CGU, key: key.clone(), verb: Verb::Get }).await?)
    }

    /// One rollout, and all of its JSON.
    pub async fn get_whole(&self, key: &Key) -> Result<(Arc<Cgu>, Value), RequestError> {
        let whole = self.whole(CGU, key).await?;
        Ok((parse(&whole.to_string())?, whole))
    }

    pub(crate) async fn whole(&self, kind: Kind, key: &Key) -> Result<Value, RequestError> {
        let request = http::collection(&kind.resource(), &key.namespace).get(&key.name, &GetParams::default());
        http::parse(&http::fetch(&self.0, request, DEADLINE).await?)
    }

    /// The rollouts of a namespace, or of all if that is empty.
    pub async fn list(&self, namespace: &str) -> Result<Vec<Arc<Cgu>>, RequestError> {
        self.objects(CGU, namespace).await?.into_iter().map(Some).map(rollout).collect()
    }

    pub(crate) async fn objects(&self, kind: Kind, namespace: &str) -> Result<Vec<Object>, RequestError> {
        self.selected(kind, namespace, None).await
    }

    pub(crate) async fn selected(
        &self,
        kind: Kind,
        namespace: &str,
        label_selector: Option<String>,
    ) -> Result<Vec<Object>, RequestError> {
        Ok(self.listed(kind, namespace, label_selector).await?.0)
    }

    /// The same, and the `resourceVersion` to watch from.
    pub(crate) async fn listed(
        &self,
        kind: Kind,
        namespace: &str,
        label_selector: Option<String>,
    ) -> Result<(Vec<Object>, String), RequestError> {
        let collection = http::collection(&kind.resource(), namespace);
        let (mut all, mut params) = (vec![], ListParams { label_selector, ..ListParams::default().limit(500) });
        loop {
            let reply = http::fetch(&self.0, collection.list(&params), DEADLINE).await?;
            let Page { metadata, items } = http::parse::<Page<&RawValue>>(&reply)?;
            for item in items {
                all.push(Object::parse(kind, item.get()).map_err(|error| unanswered(&error))?);
            }
            if metadata.r#continue.is_empty() {
                return Ok((all, metadata.resource_version));
            }
            params.continue_token = Some(metadata.r#continue);
        }
    }

    /// Applies a JSON merge patch. Gives false if the object has changed since the `resourceVersion` that it names.
    pub async fn patch(&self, kind: Kind, key: &Key, patch: Value) -> Result<bool, RequestError> {
        match request::send(&self.0, Request { kind, key: key.clone(), verb: Verb::Patch(patch) }).await {
            Err(error) if error.code == Some(CONFLICT) => Ok(false),
            reply => reply.map(|_| true),
        }
    }

    /// Who the API server takes the caller to be.
    pub async fn user(&self) -> Result<String, RequestError> {
        let ask = |version: &str| {
            let api = format!("authentication.k8s.io/{version}");
            let question = serde_json::json!({ "apiVersion": api, "kind": "SelfSubjectReview" }).to_string();
            let reviews = kube::core::Request::new(format!("/apis/{api}/selfsubjectreviews"));
            http::fetch(&self.0, reviews.create(&PostParams::default(), question.into_bytes()), DEADLINE)
        };
        let reply = match ask("v1").await {
            // Kubernetes 1.27, which is OpenShift 4.14, has only this version.
            Err(error) if error.code == Some(http::NOT_FOUND) => ask("v1beta1").await,
            reply => reply,
        };
        let review: serde_json::Value = http::parse(&reply?)?;
        let name = review["status"]["userInfo"]["username"].as_str().map(String::from);
        name.ok_or_else(|| http::invalid("the API server names no user".into()))
    }

    /// Watches one rollout, or all those of a namespace, or of every namespace if that is empty.
    pub fn watch(&self, namespace: &str, name: Option<&str>) -> CguWatch {
        let resource = CGU.resource();
        let kind = GroupVersionKind::gvk(&resource.group, &resource.version, &resource.kind);
        let resource = ApiResource::from_gvk_with_plural(&kind, &resource.plural);
        let api: Api<DynamicObject> = match namespace {
            "" => Api::all_with(self.0.clone(), &resource),
            _ => Api::namespaced_with(self.0.clone(), namespace, &resource),
        };
        let field_selector = name.map(|name| format!("metadata.name={name}"));
        let events = watcher(api, watcher::Config { field_selector, ..Default::default() });
        CguWatch { events: events.default_backoff().boxed(), listing: BTreeMap::new(), cgus: None }
    }
}

/// Rollouts that are being watched.
pub struct CguWatch {
    events: BoxStream<'static, watcher::Result<Event<DynamicObject>>>,
    /// A list that is still coming in.
    listing: BTreeMap<Key, Arc<Cgu>>,
    cgus: Option<BTreeMap<Key, Arc<Cgu>>>,
}

impl CguWatch {
    /// The rollouts as they were last seen; `None` until they have been listed.
    pub fn cgus(&self) -> Option<impl Iterator<Item = &Arc<Cgu>>> {
        self.cgus.as_ref().map(BTreeMap::values)
    }

    /// Waits for the next change. It may be called again after an error, and loses nothing if it is dropped.
    pub async fn changed(&mut self) -> Result<(), RequestError> {
        let read = |object| parse(&serde_json::json!(object).to_string()).map(|cgu| (cgu.metadata.key(), cgu));
        while let Some(event) = self.events.next().await {
            match event.map_err(|error| unanswered(&error))? {
                Event::Init => {
                    self.listing.clear();
                    continue;
                }
                Event::InitApply(object) => {
                    self.listing.extend([read(object)?]);
                    continue;
                }
                Event::InitDone => self.cgus = Some(std::mem::take(&mut self.listing)),
                Event::Apply(object) => self.cgus.get_or_insert_default().extend([read(object)?]),
                Event::Delete(object) => _ = self.cgus.get_or_insert_default().remove(&read(object)?.0),
            }
            break;
        }
        Ok(())
    }
}

fn parse(json: &str) -> Result<Arc<Cgu>, RequestError> {
    rollout(Some(Object::parse(CGU, json).map_err(|error| unanswered(&error))?))
}

fn rollout(object: Option<Object>) -> Result<Arc<Cgu>, RequestError> {
    match object.map(|object| object.body) {
        Some(Body::Cgu(cgu)) => Ok(cgu),
        _ => Err(http::invalid("the reply is no ClusterGroupUpgrade".into())),
    }
}
