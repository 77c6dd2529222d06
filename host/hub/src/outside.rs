//! What plugins reach beyond their calls.

use std::{path::PathBuf, sync::Arc};

use futures::TryFutureExt;
use kube::Client;
use tranche_api::plugin::{Endpoint, Source};
use tranche_core::outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside};
use tranche_net::{Http, Sources};

use crate::{objects::Objects, secrets::HubSecrets};

/// The hub, and what lies beyond it.
pub(crate) struct HubOutside {
    pub objects: Arc<Objects>,
    sources: Sources,
    http: Http,
}

impl HubOutside {
    pub fn new(client: &Client, cache_folder: PathBuf) -> HubOutside {
        let secrets = Arc::new(HubSecrets(client.clone()));
        HubOutside {
            objects: Arc::new(Objects::new(client.clone())),
            sources: Sources::new(secrets.clone(), cache_folder),
            http: Http::new(secrets),
        }
    }
}

impl Outside for HubOutside {
    fn fetch<'a>(&'a self, source: &'a Source, pin: Option<&'a str>) -> Later<'a, Fetched> {
        Box::pin(self.sources.fetch(source, pin).map_err(|error| error.to_string()))
    }

    fn read_hub(&self, query: HubQuery, most_bytes: usize) -> Later<'_, HubPage> {
        Box::pin(async move { self.objects.read(&query, most_bytes).await.map_err(|error| error.message) })
    }

    fn http<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        request: HttpRequest,
        dry_run: bool,
        most_bytes: usize,
    ) -> Later<'a, HttpReply> {
        Box::pin(self.http.send(endpoint, request, dry_run, most_bytes).map_err(|error| error.to_string()))
    }
}
