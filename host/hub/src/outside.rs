//! What plugins reach beyond their calls.

mod collector;
mod copies;
mod in_use;

use std::{convert::Infallible, future, path::PathBuf, sync::Arc, time::Duration};

use futures::TryFutureExt;
use kube::Client;
use tokio::sync::watch;
use tranche_api::plugin::{Endpoint, Source};
use tranche_core::outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside};
use tranche_engine::Input;
use tranche_net::{Http, Sources};

use self::{collector::Collector, copies::HubCopies, in_use::InUse};
use crate::{objects::Objects, secrets::HubSecrets};

/// The hub, and what lies beyond it.
pub(crate) struct HubOutside {
    pub objects: Arc<Objects>,
    sources: Sources,
    http: Http,
    copies: Option<Arc<HubCopies>>,
    in_use: watch::Sender<InUse>,
}

impl HubOutside {
    /// One that keeps no copies of components, and so writes nothing to the hub of its own accord.
    pub fn new(client: &Client, cache_folder: PathBuf) -> HubOutside {
        let secrets = Arc::new(HubSecrets(client.clone()));
        HubOutside {
            objects: Arc::new(Objects::new(client.clone())),
            sources: Sources::new(secrets.clone(), cache_folder),
            http: Http::new(secrets),
            copies: None,
            in_use: watch::Sender::default(),
        }
    }

    /// One that also keeps up to `max_bytes` of the components that it fetches, in the client's own namespace.
    pub fn with_copies(client: &Client, cache_folder: PathBuf, max_bytes: u64) -> HubOutside {
        let (plain, copies) = (HubOutside::new(client, cache_folder), Arc::new(HubCopies::new(client, max_bytes)));
        HubOutside { sources: plain.sources.with_copies(copies.clone()), copies: Some(copies), ..plain }
    }

    /// Notes which components are in use. It must be shown all that the engine is told.
    pub fn observe(&self, input: &Input) {
        self.in_use.send_if_modified(|in_use| in_use.observe(input));
    }

    /// Begins a term: forgets what the last one observed, and gives the work of looking after the copies.
    pub fn collect_copies(self: Arc<Self>, grace: Duration) -> impl Future<Output = Infallible> {
        self.in_use.send_replace(InUse::default());
        async move {
            let Some(copies) = &self.copies else { return future::pending().await };
            let (sources, in_use) = (&self.sources, self.in_use.subscribe());
            Collector { copies, sources, in_use, grace, unused_since: Default::default() }.run().await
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
