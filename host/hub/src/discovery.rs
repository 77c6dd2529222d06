//! Finds where the API server keeps a kind that a Plugin names.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroup, APIResourceList};
use kube::Client;
use serde::de::DeserializeOwned;
use tokio::time::Instant;
use tranche_api::{Resource, labels, plugin::GroupKind};
use tranche_core::outside::unserved;
use tranche_engine::RequestError;

use crate::http::{self, DEADLINE, NOT_FOUND};

/// How long an answer is used, and so how late a new preferred version is noticed.
const LIFE: Duration = Duration::from_secs(600);

/// Remembers the kinds that it has found. It remembers none that it has not, so a new CRD is seen at once.
pub(crate) struct Discovery {
    client: Client,
    by_kind: Mutex<HashMap<GroupKind, (Instant, Resource)>>,
}

impl Discovery {
    pub fn new(client: Client) -> Discovery {
        Discovery { client, by_kind: Mutex::default() }
    }

    /// The most preferred version that has this kind. The kind is matched exactly, as grants are, so no plural, short
    /// name or other spelling stands for it.
    pub async fn find(&self, kind: &GroupKind) -> Result<Resource, RequestError> {
        if let Some((_, resource)) = self.known().get(kind).filter(|(found, _)| found.elapsed() < LIFE) {
            return Ok(resource.clone());
        }
        for version in self.versions(&kind.group).await? {
            if let Some(resource) = self.find_in(kind, &version).await? {
                self.known().insert(kind.clone(), (Instant::now(), resource.clone()));
                return Ok(resource);
            }
        }
        Err(RequestError { code: Some(NOT_FOUND), message: unserved(kind), retry_after: None })
    }

    /// Forgets a kind if this error suggests that it has moved or gone.
    pub fn invalidate(&self, kind: &GroupKind, error: &RequestError) {
        if error.code == Some(NOT_FOUND) {
            self.known().remove(kind);
        }
    }

    async fn versions(&self, group: &str) -> Result<Vec<String>, RequestError> {
        if group.is_empty() {
            return Ok(vec!["v1".into()]);
        }
        if !labels::is_subdomain(group) {
            return Ok(Vec::new());
        }
        let APIGroup { mut versions, preferred_version, .. } = self.get(format!("/apis/{group}")).await?;
        versions.sort_by_key(|version| Some(version) != preferred_version.as_ref());
        Ok(versions.into_iter().map(|version| version.version).collect())
    }

    async fn find_in(
        &self,
        GroupKind { group, kind }: &GroupKind,
        version: &str,
    ) -> Result<Option<Resource>, RequestError> {
        let path = if group.is_empty() { format!("/api/{version}") } else { format!("/apis/{group}/{version}") };
        let APIResourceList { resources, .. } = self.get(path).await?;
        // A subresource, such as `pods/log`, may give its parent's kind.
        let found = resources.into_iter().find(|resource| resource.kind == *kind && !resource.name.contains('/'));
        Ok(found.map(|found| Resource {
            group: group.clone(),
            version: version.into(),
            kind: kind.clone(),
            plural: found.name.into(),
            namespaced: found.namespaced,
        }))
    }

    /// A discovery document, which is empty if the hub has none at this path.
    async fn get<T: DeserializeOwned + Default>(&self, path: String) -> Result<T, RequestError> {
        let request = ::http::Request::get(path).body(Vec::new()).map_err(kube::core::request::Error::BuildRequest);
        match http::fetch(&self.client, request, DEADLINE).await {
            Err(error) if error.code == Some(NOT_FOUND) => Ok(T::default()),
            reply => http::parse(&reply?),
        }
    }

    fn known(&self) -> MutexGuard<'_, HashMap<GroupKind, (Instant, Resource)>> {
        crate::lock(&self.by_kind)
    }
}
