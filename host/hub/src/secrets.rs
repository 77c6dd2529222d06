//! Reads the Secrets and ConfigMaps that Plugins name, for the host's own use. Nothing is watched or kept.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString, Resource,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Client, api::GetParams, core::Request};
use serde::de::DeserializeOwned;
use tranche_api::{labels, plugin::SecretName};
use tranche_engine::RequestError;
use tranche_net::{Data, DataFuture, SecretReader};

use crate::http::{self, DEADLINE, NOT_FOUND};

/// The hub, as a [`SecretReader`].
pub(crate) struct HubSecrets(pub Client);

impl HubSecrets {
    async fn get<K: Resource + DeserializeOwned>(
        &self,
        namespace: &str,
        name: &str,
    ) -> Result<Option<K>, RequestError> {
        // No object has such a name, and in a path it could stand for something else.
        if !labels::is_subdomain(namespace) || !labels::is_subdomain(name) {
            return Ok(None);
        }
        let collection = Request::new(format!("/api/v1/namespaces/{namespace}/{}", K::URL_PATH_SEGMENT));
        match http::fetch(&self.0, collection.get(name, &GetParams::default()), DEADLINE).await {
            Err(error) if error.code == Some(NOT_FOUND) => Ok(None),
            reply => http::parse(&reply?).map(Some),
        }
    }
}

impl SecretReader for HubSecrets {
    fn secret<'a>(&'a self, SecretName { namespace, name }: &'a SecretName) -> DataFuture<'a> {
        Box::pin(async { Ok(self.get::<Secret>(namespace, name).await?.map(|secret| entries(secret.data))) })
    }

    fn binary_data<'a>(&'a self, namespace: &'a str, name: &'a str) -> DataFuture<'a> {
        Box::pin(async { Ok(self.get::<ConfigMap>(namespace, name).await?.map(|map| entries(map.binary_data))) })
    }
}

fn entries(field: Option<BTreeMap<String, ByteString>>) -> Data {
    field.into_iter().flatten().map(|(key, ByteString(bytes))| (key, bytes)).collect()
}
