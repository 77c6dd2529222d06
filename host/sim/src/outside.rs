//! The world beyond a plugin's call, made up: components' sources, hub objects, HTTP endpoints, metrics and spokes.
//!
//! It needs no [`World`](crate::world::World). For a single call, make a [`FakeOutside`] from [`Fakes::gather`].

mod graph;
mod http;
mod metrics;
mod objects;
mod secrets;
mod spokes;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use chrono::TimeDelta;
use serde_json::Value;
use tempfile::TempDir;
use tranche_api::{
    Name, Time,
    owned::{Scope, Seen},
    plugin::{Endpoint, GroupKind, Source},
};
use tranche_core::outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside};
use tranche_net::{Http, Sources};

pub use graph::UPDATE_GRAPH;
pub use http::{CannedReply, Exchange, Service};
pub use metrics::{MetricChange, MetricRule, Metrics};
pub use objects::ObjectChange;
pub(crate) use objects::{Objects, identify};
pub use spokes::{Since, SpokeClock, SpokeRule};

use crate::{input::Input, scenario::Scenario};

/// What the outside is made of.
#[derive(Clone, Debug, Default)]
pub struct Fakes {
    /// Whole hub objects, of any kind.
    pub objects: Vec<Value>,
    /// The kinds that the hub does not serve. It serves every other.
    pub unserved: BTreeSet<GroupKind>,
    /// Replies to requests. The last one that fits is given.
    pub http: Vec<CannedReply>,
    /// What answers the PromQL queries that none of those fits.
    pub metrics: Metrics,
    /// What answers an endpoint's other requests, by its name.
    pub services: BTreeMap<Name, Service>,
    /// What the spokes hold. The last rule that has begun, and that names an object, decides it.
    pub spokes: Vec<SpokeRule>,
    /// Whether registries are pulled from, and requests that nothing above answers are really sent.
    pub network: bool,
    /// Whether only GETs are really sent, whatever a Plugin says.
    pub dry_run: bool,
}

impl Fakes {
    /// The scenario's replies and spokes, with every object of the input.
    pub fn gather(input: &Input, scenario: &Scenario) -> Fakes {
        let objects = input.objects(&scenario.files, |_| true).collect();
        Fakes { objects, ..scenario.outside.clone() }
    }

    /// What a view would show of one object on a spoke.
    pub fn seen(&self, cluster: &str, scope: &Scope, clock: SpokeClock) -> Seen {
        let found = spokes::find(&self.spokes, cluster, scope, clock);
        found.map_or(Seen::Absent, |object| Seen::Found(object.to_string().into()))
    }

    /// When a rule about a spoke next begins, as far as the clock can tell.
    pub(crate) fn next_change(&self, cluster: &str, clock: SpokeClock) -> Option<TimeDelta> {
        self.spokes.iter().filter_map(|rule| rule.begins(cluster, clock)).filter(|time| *time > clock.now).min()
    }
}

/// An [`Outside`] that reaches no network unless it is told to. Its futures need a tokio runtime with every driver.
pub struct FakeOutside {
    fakes: Fakes,
    objects: Arc<Mutex<Objects>>,
    /// The time since zero.
    now: Mutex<TimeDelta>,
    /// When each cluster was first enforced.
    enforced: Mutex<BTreeMap<Name, TimeDelta>>,
    exchanges: Mutex<Vec<Exchange>>,
    /// The controller's own fetcher, with a cache that lasts as long as this does.
    sources: OnceLock<Result<(Sources, TempDir), String>>,
    http: Http,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl FakeOutside {
    /// The outside at zero. Objects that do not say when they were made are given `created`.
    pub fn new(mut fakes: Fakes, created: Time) -> FakeOutside {
        let objects = Arc::new(Mutex::new(Objects::new(std::mem::take(&mut fakes.objects), created)));
        let http = Http::new(Arc::new(secrets::Secrets(objects.clone())));
        FakeOutside {
            fakes,
            objects,
            now: Mutex::default(),
            enforced: Mutex::default(),
            exchanges: Mutex::default(),
            sources: OnceLock::new(),
            http,
        }
    }

    /// What it was made of, but for the hub objects.
    pub fn fakes(&self) -> &Fakes {
        &self.fakes
    }

    /// Sets the time since zero, which replies depend on.
    pub fn set_time(&self, now: TimeDelta) {
        *lock(&self.now) = now;
    }

    pub(crate) fn set_enforced(&self, cluster: Name, time: TimeDelta) {
        lock(&self.enforced).insert(cluster, time);
    }

    /// When a cluster was first enforced, if it has been.
    pub(crate) fn enforced_at(&self, cluster: &str) -> Option<TimeDelta> {
        lock(&self.enforced).get(cluster).copied()
    }

    /// Takes the requests that have been made since the last call of this.
    pub fn take_exchanges(&self) -> Vec<Exchange> {
        std::mem::take(&mut lock(&self.exchanges))
    }

    /// [`Outside::read_hub`], at once.
    pub fn read(&self, query: &HubQuery, most_bytes: usize) -> Result<HubPage, String> {
        self.check_served(&query.kind)?;
        self.objects().read(query, most_bytes)
    }

    /// [`Outside::http`], at once and without the network.
    pub fn reply(&self, request: HttpRequest, most_bytes: usize) -> Result<HttpReply, String> {
        let reply = self.made_up(&request, most_bytes);
        self.record(request, reply)
    }

    pub(crate) fn check_served(&self, kind: &GroupKind) -> Result<(), String> {
        if self.fakes.unserved.contains(kind) { Err(tranche_core::outside::unserved(kind)) } else { Ok(()) }
    }

    pub(crate) fn objects(&self) -> MutexGuard<'_, Objects> {
        lock(&self.objects)
    }

    fn made_up(&self, request: &HttpRequest, most_bytes: usize) -> Option<Result<HttpReply, String>> {
        let now = *lock(&self.now);
        let canned = self.fakes.http.iter().rfind(|canned| canned.fits(request, now)).map(|it| it.reply.clone());
        let given = canned.or_else(|| self.fakes.metrics.answer(request, now, |site| self.enforced_at(site)).map(Ok));
        let reply = given.or_else(|| Some(self.fakes.services.get(&request.endpoint)?.answer(now, request)))?;
        Some(reply.and_then(|reply| match reply.body.len() > most_bytes {
            true => Err(tranche_net::HttpError::TooBig(most_bytes).to_string()),
            false => Ok(reply),
        }))
    }

    fn record(&self, request: HttpRequest, reply: Option<Result<HttpReply, String>>) -> Result<HttpReply, String> {
        let is_answered = reply.is_some();
        let reply = reply.unwrap_or_else(|| Err(http::how_to_answer(&request)));
        let status = reply.as_ref().map(|reply| reply.status).map_err(String::clone);
        lock(&self.exchanges).push(Exchange { request, status, is_answered });
        reply
    }

    fn sources(&self) -> Result<&Sources, String> {
        let made = self.sources.get_or_init(|| {
            let cache = TempDir::new().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
            Ok((Sources::new(Arc::new(secrets::Secrets(self.objects.clone())), cache.path()), cache))
        });
        made.as_ref().map(|(sources, _)| sources).map_err(String::clone)
    }
}

impl Outside for FakeOutside {
    fn fetch<'a>(&'a self, source: &'a Source, pin: Option<&'a str>) -> Later<'a, Fetched> {
        Box::pin(async move {
            if let Some(oci) = source.oci.as_ref().filter(|_| !self.fakes.network) {
                let remedy = "pass --network, or give a local copy with --plugin NAME=FILE";
                return Err(format!("{} is not pulled unless you ask: {remedy}", oci.reference));
            }
            self.sources()?.fetch(source, pin).await.map_err(|error| error.to_string())
        })
    }

    fn read_hub(&self, query: HubQuery, most_bytes: usize) -> Later<'_, HubPage> {
        Box::pin(async move { self.read(&query, most_bytes) })
    }

    fn http<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        request: HttpRequest,
        dry_run: bool,
        most_bytes: usize,
    ) -> Later<'a, HttpReply> {
        Box::pin(async move {
            let mut reply = self.made_up(&request, most_bytes);
            if reply.is_none() && self.fakes.network {
                let sent = self.http.send(endpoint, request.clone(), dry_run || self.fakes.dry_run, most_bytes).await;
                reply = Some(sent.map_err(|error| error.to_string()));
            }
            self.record(request, reply)
        })
    }
}
