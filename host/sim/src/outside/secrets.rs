//! The Secrets and ConfigMaps among the hub objects, as credentials and sources need them.

use std::sync::{Arc, Mutex};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use serde::de::DeserializeOwned;
use serde_json::json;
use tranche_api::{
    Key,
    plugin::{GroupKind, SecretName},
};
use tranche_net::{Data, DataFuture};

use super::{Objects, lock};

pub(super) struct Secrets(pub Arc<Mutex<Objects>>);

impl Secrets {
    fn look_up<T: DeserializeOwned>(&self, kind: &str, key: Key, entries: impl Fn(T) -> Data) -> DataFuture<'static> {
        let objects = lock(&self.0);
        let found = objects.get(&GroupKind { kind: kind.into(), ..GroupKind::default() }, &key).map(|object| {
            let parts = json!({ "data": object["data"], "stringData": object["stringData"], "binaryData": object["binaryData"] });
            // serde's own message would quote the data.
            serde_json::from_value(parts).map(entries).map_err(|_| "its entries are not all text, or not base64".into())
        });
        Box::pin(std::future::ready(found.transpose()))
    }
}

impl tranche_net::SecretReader for Secrets {
    fn secret<'a>(&'a self, name: &'a SecretName) -> DataFuture<'a> {
        self.look_up("Secret", Key::new(name.namespace.clone(), name.name.clone()), |secret: Secret| {
            let plain = secret.string_data.into_iter().flatten().map(|(key, text)| (key, text.into_bytes()));
            secret.data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).chain(plain).collect()
        })
    }

    fn binary_data<'a>(&'a self, namespace: &'a str, name: &'a str) -> DataFuture<'a> {
        self.look_up("ConfigMap", Key::new(namespace, name), |map: ConfigMap| {
            map.binary_data.into_iter().flatten().map(|(key, bytes)| (key, bytes.0)).collect()
        })
    }
}
