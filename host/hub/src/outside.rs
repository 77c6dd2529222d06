//! What plugins reach beyond their calls.

use std::sync::Arc;

use kube::Client;
use tranche_api::plugin::{Endpoint, Source};
use tranche_core::outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside};

use crate::objects::Objects;

/// The hub, and what lies beyond it.
pub(crate) struct World {
    pub objects: Arc<Objects>,
}

impl World {
    pub fn new(client: &Client) -> World {
        World { objects: Arc::new(Objects::new(client.clone())) }
    }
}

impl Outside for World {
    fn fetch<'a>(&'a self, source: &'a Source, _pin: Option<&'a str>) -> Later<'a, Fetched> {
        Box::pin(async move {
            let path = source.file.as_ref().ok_or("only file sources are supported")?;
            let bytes = tokio::fs::read(path).await.map_err(|error| format!("cannot read {path:?}: {error}"))?;
            Ok(Fetched { bytes, resolved: String::new() })
        })
    }

    fn read_hub(&self, query: HubQuery, most_bytes: usize) -> Later<'_, HubPage> {
        Box::pin(async move { self.objects.read(&query, most_bytes).await.map_err(|error| error.message) })
    }

    fn http<'a>(&'a self, _: &'a Endpoint, _: HttpRequest, _: bool, _: usize) -> Later<'a, HttpReply> {
        Box::pin(async { Err("HTTP is not supported".into()) })
    }
}
