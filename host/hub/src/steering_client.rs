//! Reads and makes operators' requests and administrators' revocations, with the caller's own credentials.

use std::sync::Arc;

use futures::future::try_join_all;
use kube::api::{ListParams, Patch, PatchParams, PostParams};
use serde::Deserialize;
use serde_json::json;
use tranche_api::{
    Kind, Meta, Name, Resource, labels,
    object::Body,
    plugin::RevocationSpec,
    plugin_call::{PluginCall, PluginCallSpec},
    steering::Verb,
};
use tranche_core::{fleet::Fleet, operator::NewRequest, steering::Requests};
use tranche_engine::RequestError;

use crate::{
    cgu_client::CguClient,
    crds,
    http::{self, DEADLINE, FORBIDDEN, NOT_FOUND},
    request::FIELD_MANAGER,
    watch::Page,
};

/// Why requests cannot be read or made.
#[derive(Debug, thiserror::Error)]
pub enum SteeringError {
    /// The hub does not serve their kind.
    #[error("the hub lacks the CRD {}. Install it with: {}", crds::name(Kind::Request(*.0)), crds::INSTALL)]
    NoCrd(Verb),
    /// The caller lacks a right.
    #[error(transparent)]
    Forbidden(RequestError),
    /// Anything else.
    #[error(transparent)]
    Other(RequestError),
}

fn classify(verb: Verb, error: RequestError) -> SteeringError {
    match error.code {
        Some(NOT_FOUND) => SteeringError::NoCrd(verb),
        Some(FORBIDDEN) => SteeringError::Forbidden(error),
        _ => SteeringError::Other(error),
    }
}

impl CguClient {
    /// The requests with these verbs in a namespace, or in all if that is empty.
    pub async fn requests(&self, verbs: &[Verb], namespace: &str) -> Result<Requests, SteeringError> {
        let lists = verbs.iter().map(|&verb| async move {
            let namespace = if verb.is_hub_wide() { "" } else { namespace };
            self.objects(Kind::Request(verb), namespace).await.map_err(|error| classify(verb, error))
        });
        let mut requests = Requests::default();
        for object in try_join_all(lists).await?.into_iter().flatten() {
            if let Body::Request(request) = object.body {
                requests.put((object.kind, object.key), Some(request));
            }
        }
        Ok(requests)
    }

    /// Whether the caller may make requests with a verb in a namespace, or about the hub if that is empty.
    pub async fn may_request(&self, verb: Verb, namespace: &str) -> Result<bool, RequestError> {
        let Resource { group, plural, .. } = Kind::Request(verb).resource();
        let attributes = json!({ "verb": "create", "group": group, "resource": plural, "namespace": namespace });
        let reviews = kube::core::Request::new("/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
        let review = http::create(&self.0, &reviews, &json!({ "spec": { "resourceAttributes": attributes } })).await?;
        Ok(review["status"]["allowed"] == true)
    }

    /// The recorded calls of plugins, without the data that replays them.
    pub async fn plugin_calls(&self) -> Result<Vec<PluginCallSpec>, RequestError> {
        let calls = kube::core::Request::new(<PluginCall as kube::Resource>::url_path(&(), None));
        let (mut all, mut params) = (vec![], ListParams::default().limit(50));
        loop {
            let page: Page<PluginCall> = http::parse(&http::fetch(&self.0, calls.list(&params), DEADLINE).await?)?;
            all.extend(page.items.into_iter().map(|call| PluginCallSpec { data: String::new(), ..call.spec }));
            if page.metadata.r#continue.is_empty() {
                return Ok(all);
            }
            params.continue_token = Some(page.metadata.r#continue);
        }
    }

    /// The managed clusters.
    pub async fn fleet(&self) -> Result<Fleet, RequestError> {
        Ok(self.clusters(None).await?.into_values().map(Arc::unwrap_or_clone).collect())
    }

    /// The names of the Plugins that serve the component with this digest.
    pub async fn plugins_serving(&self, digest: &str) -> Result<Vec<Name>, RequestError> {
        let objects = self.objects(Kind::Plugin, "").await?.into_iter();
        let serving = objects.filter(|it| matches!(&it.body, Body::Plugin(plugin) if plugin.status.digest == digest));
        Ok(serving.map(|plugin| plugin.key.name).collect())
    }

    /// Creates the PluginRevocation of a component, or replaces what it says. Gives its name.
    pub async fn revoke(&self, spec: &RevocationSpec, dry_run: bool) -> Result<Name, RequestError> {
        let (resource, name) = (Kind::PluginRevocation.resource(), spec.digest.replace(':', "-"));
        let mut object = json!({ "apiVersion": resource.api_version(), "kind": resource.kind, "spec": spec });
        object["metadata"] = json!({ "name": name, "labels": { labels::BACKUP: "" } });
        // Left out, it would stay as someone else had set it.
        object["spec"]["continueRollouts"] = json!(spec.continue_rollouts);
        let params = PatchParams { dry_run, ..PatchParams::apply(FIELD_MANAGER).force() };
        let built = http::collection(&resource, "").patch(&name, &params, &Patch::Apply(object));
        http::fetch(&self.0, built, DEADLINE).await.map(|_| name.into())
    }

    /// Creates a request, and gives its name. A dry run passes authorization and admission, and stores nothing.
    pub async fn create(&self, request: &NewRequest, dry_run: bool) -> Result<Name, SteeringError> {
        #[derive(Deserialize)]
        struct Created {
            metadata: Meta,
        }
        let collection = http::collection(&Kind::Request(request.verb).resource(), &request.namespace);
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let built = collection.create(&params, request.manifest().to_string().into_bytes());
        let created = http::fetch(&self.0, built, DEADLINE).await.and_then(|reply| http::parse::<Created>(&reply));
        created.map(|it| it.metadata.name).map_err(|error| classify(request.verb, error))
    }
}
