//! Secrets and ConfigMaps, from whoever can read the hub.

use std::{collections::BTreeMap, error::Error};

use futures::future::BoxFuture;
use tranche_api::plugin::{ConfigMapSource, SecretName};

/// An object's entries by key, already decoded from base64.
pub type Data = BTreeMap<String, Vec<u8>>;

/// A read of one object, which gives `None` if it does not exist.
pub type DataFuture<'a> = BoxFuture<'a, Result<Option<Data>, Box<dyn Error + Send + Sync>>>;

/// Reads the hub. It needs no cache, but must bound its own time, and keep data out of its errors.
pub trait SecretReader: Send + Sync {
    /// A Secret's `data`.
    fn secret<'a>(&'a self, name: &'a SecretName) -> DataFuture<'a>;
    /// A ConfigMap's `binaryData`, which is empty if it has none.
    fn binary_data<'a>(&'a self, namespace: &'a str, name: &'a str) -> DataFuture<'a>;
}

/// A Secret or ConfigMap does not give what is needed.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{object} {fault}")]
pub struct SecretError {
    object: String,
    fault: String,
}

/// An object that was read. It has no `Debug`, so that no log can show it.
#[derive(PartialEq, Eq)]
pub struct Entries {
    object: String,
    data: Data,
}

impl Entries {
    pub async fn of_secret(secrets: &dyn SecretReader, name: &SecretName) -> Result<Entries, SecretError> {
        Entries::read(format!("Secret {}/{}", name.namespace, name.name), secrets.secret(name)).await
    }

    pub async fn of_config_map(secrets: &dyn SecretReader, source: &ConfigMapSource) -> Result<Entries, SecretError> {
        let ConfigMapSource { namespace, name, .. } = source;
        Entries::read(format!("ConfigMap {namespace}/{name}"), secrets.binary_data(namespace, name)).await
    }

    async fn read(object: String, lookup: DataFuture<'_>) -> Result<Entries, SecretError> {
        match lookup.await {
            Ok(Some(data)) => Ok(Entries { object, data }),
            Ok(None) => Err(SecretError { object, fault: "does not exist".into() }),
            Err(cause) => Err(SecretError { object, fault: format!("cannot be read: {cause}") }),
        }
    }

    pub fn bytes(&self, key: &str) -> Result<&[u8], SecretError> {
        self.data.get(key).map(Vec::as_slice).ok_or_else(|| self.fault(format!("has no key {key:?}")))
    }

    /// An entry without the line ending that `echo` and editors leave.
    pub fn line(&self, key: &str) -> Result<&str, SecretError> {
        let text = str::from_utf8(self.bytes(key)?).map_err(|_| self.fault(format!("has no text under {key:?}")))?;
        Ok(text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']))
    }

    pub fn keys(&self) -> Vec<&str> {
        self.data.keys().map(String::as_str).collect()
    }

    pub fn fault(&self, fault: impl Into<String>) -> SecretError {
        SecretError { object: self.object.clone(), fault: fault.into() }
    }
}
