//! Reads the Secrets and ConfigMaps that Plugins name, for the host's own use. Nothing is watched or kept.
//!
//! The chart withholds Secrets and most writes of ConfigMaps by default, so the words for those refusals are here too.

use std::collections::BTreeMap;

use k8s_openapi::{
    ByteString, Resource,
    api::core::v1::{ConfigMap, Secret},
};
use kube::{Client, api::GetParams, core::Request};
use serde::de::DeserializeOwned;
use tranche_api::{Kind, labels, plugin::SecretName};
use tranche_engine::RequestError;
use tranche_net::{Data, DataFuture, SecretReader};

use crate::http::{self, DEADLINE, FORBIDDEN, NOT_FOUND};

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
        Box::pin(async {
            let secret = self.get::<Secret>(namespace, name).await;
            Ok(secret.map_err(|error| with_chart_value(Kind::Secret, error))?.map(|secret| entries(secret.data)))
        })
    }

    fn binary_data<'a>(&'a self, namespace: &'a str, name: &'a str) -> DataFuture<'a> {
        Box::pin(async { Ok(self.get::<ConfigMap>(namespace, name).await?.map(|map| entries(map.binary_data))) })
    }
}

/// Adds the chart's value that gives the permission to a refusal by RBAC, which names the permission itself.
///
/// The engine writes ConfigMaps only for accelerated ZTP. A quota or a webhook answers 403 too, in other words.
pub(crate) fn with_chart_value(kind: Kind, mut error: RequestError) -> RequestError {
    let (verbs, value): (&[&str], _) = match kind {
        Kind::Secret => (&["get"], "rbac.secretNamespaces"),
        Kind::ConfigMap => (&["create", "patch"], "rbac.acceleratedZtpNamespaces"),
        _ => return error,
    };
    if error.code == Some(FORBIDDEN)
        && verbs.iter().any(|verb| error.message.contains(&format!("cannot {verb} resource")))
    {
        error.message = format!("{}. To allow it, add that namespace to the chart's value {value}", error.message);
    }
    error
}

fn entries(field: Option<BTreeMap<String, ByteString>>) -> Data {
    field.into_iter().flatten().map(|(key, ByteString(bytes))| (key, bytes)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_refusal_that_no_value_mends_is_left_as_it_is() {
        for message in
            [r#"configmaps "a" is forbidden: exceeded quota"#, r#"User "u" cannot get resource "configmaps""#]
        {
            let error = RequestError { code: Some(FORBIDDEN), message: message.into(), retry_after: None };
            assert_eq!(with_chart_value(Kind::ConfigMap, error.clone()), error);
        }
    }
}
