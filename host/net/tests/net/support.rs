//! What the tests share.

pub mod pki;
pub mod registry;
pub mod server;

use std::{
    collections::HashMap,
    fmt::{Debug, Display},
    fs,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use tempfile::TempDir;
use tranche_api::plugin::{Endpoint, SecretName, Source};
use tranche_core::outside::{Fetched, HttpReply, HttpRequest};
use tranche_net::{Data, DataFuture, Http, HttpError, SecretReader, SourceError, Sources};

/// Secrets and ConfigMaps by name.
#[derive(Default)]
pub struct Objects(Mutex<HashMap<String, Data>>);

impl Objects {
    pub fn set(&self, name: &str, entries: &[(&str, &str)]) -> SecretName {
        let data = entries.iter().map(|&(key, value)| (key.into(), value.into())).collect();
        self.0.lock().unwrap().insert(name.into(), data);
        SecretName { namespace: "ns".into(), name: name.into() }
    }

    pub fn delete(&self, name: &str) {
        self.0.lock().unwrap().remove(name);
    }
}

impl SecretReader for Objects {
    fn secret<'a>(&'a self, name: &'a SecretName) -> DataFuture<'a> {
        self.binary_data(&name.namespace, &name.name)
    }

    fn binary_data<'a>(&'a self, _: &'a str, name: &'a str) -> DataFuture<'a> {
        Box::pin(async move { Ok(self.0.lock().unwrap().get(name).cloned()) })
    }
}

/// A controller that restarts before every fetch, so that only its cache folder remembers anything.
pub struct Host {
    pub objects: Arc<Objects>,
    pub cache: TempDir,
}

impl Host {
    pub fn new() -> Host {
        Host { objects: Arc::default(), cache: TempDir::new().unwrap() }
    }

    pub async fn fetch(&self, source: &Source, pin: Option<&str>) -> Result<Fetched, SourceError> {
        let sources = Sources::new(self.objects.clone(), self.cache.path());
        let (source, pin) = (source.clone(), pin.map(String::from));
        // Spawned, as the controller will, which also shows that the future is `Send`.
        tokio::spawn(async move { sources.fetch(&source, pin.as_deref()).await }).await.unwrap()
    }

    pub fn cached_files(&self) -> Vec<PathBuf> {
        fs::read_dir(self.cache.path()).unwrap().map(|entry| entry.unwrap().path()).collect()
    }
}

pub fn endpoint(url: &str) -> Endpoint {
    Endpoint { name: "e".into(), url: url.into(), methods: vec!["GET".into(), "POST".into()], ..Endpoint::default() }
}

pub fn request(method: &str, path: &str) -> HttpRequest {
    HttpRequest { endpoint: "e".into(), method: method.into(), path: path.into(), ..HttpRequest::default() }
}

pub async fn get(http: &Http, endpoint: &Endpoint, path: &str) -> Result<HttpReply, HttpError> {
    http.send(endpoint, request("GET", path), false, 1024).await
}

#[track_caller]
pub fn assert_fails(result: Result<impl Debug, impl Display>, expected: &str) {
    match result {
        Ok(value) => panic!("expected {expected:?}, got {value:?}"),
        Err(error) => assert!(error.to_string().contains(expected), "expected {expected:?}, got: {error}"),
    }
}
