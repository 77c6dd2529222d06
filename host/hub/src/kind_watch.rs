//! Lists and watches one kind for the engine.
//!
//! kube's watcher needs a typed object with full metadata. Here each object goes from the reply's text straight to the
//! few fields that the engine reads, so that a hub's child policies are never held, and never built into trees.

use std::time::Duration;

use kube::{
    Client,
    api::{ListParams, WatchParams},
};
use serde_json::value::RawValue;
use tokio::{sync::mpsc::Sender, task::spawn_blocking};
use tranche_api::{Kind, Object};
use tranche_engine::{Input, RequestError};

use crate::{
    crds,
    http::{self, GONE, NOT_FOUND, parse},
    list_watch::ListWatch,
    result_of,
    retry::WaitLog,
    watch::{self, EventKind, Events, Page},
};

/// A page of child policies is a few megabytes.
const PAGE_SIZE: u32 = 250;
/// The API server's own limit on a list.
const PAGE_DEADLINE: Duration = Duration::from_secs(60);

/// The engine's source for one kind.
pub(crate) struct KindWatch {
    pub client: Client,
    pub kind: Kind,
    pub engine: Sender<Input>,
    pub waiting: WaitLog,
    pub extent: Extent,
    /// Whether the engine has been told of a failure, and not yet of its end.
    pub is_interrupted: bool,
}

/// How much of a kind is listed.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Extent {
    Whole,
    /// One object, which shows that the rest could be.
    Sample,
}

impl ListWatch for KindWatch {
    async fn list(&mut self) -> Result<String, RequestError> {
        let is_whole = self.extent == Extent::Whole;
        let label_selector = self.kind.watch_label().map(str::to_owned);
        let mut params = ListParams { label_selector, field_selector: self.field_selector(), ..Default::default() }
            .limit(if is_whole { PAGE_SIZE } else { 1 });
        let mut objects = Vec::new();
        let version = loop {
            let reply = http::fetch(&self.client, self.collection().list(&params), PAGE_DEADLINE).await?;
            let kind = self.kind;
            let page = off_thread(move || read_page(kind, &reply)).await?;
            objects.extend(page.items);
            if page.metadata.r#continue.is_empty() || !is_whole {
                break page.metadata.resource_version;
            }
            params.continue_token = Some(page.metadata.r#continue);
        };
        if is_whole {
            tracing::info!(kind = %self.kind, count = objects.len(), "listed");
        }
        self.tell(Input::Listed(self.kind, objects)).await;
        Ok(version)
    }

    async fn watch(&mut self, version: &str) -> Result<Events, RequestError> {
        let params = WatchParams { field_selector: self.field_selector(), ..watch::params(self.kind.watch_label()) };
        let events = Events::open(&self.client, self.collection().watch(&params, version)).await?;
        if std::mem::take(&mut self.is_interrupted) {
            self.tell(Input::Resumed(self.kind)).await;
        }
        if self.waiting.end() {
            tracing::info!(kind = %self.kind, "watching");
        }
        Ok(events)
    }

    async fn on_event(&mut self, change: EventKind, object: &RawValue) -> Result<Option<String>, RequestError> {
        let event = match change {
            EventKind::Stored => self.read(object).await.map(|o| (o.version, Input::Changed(o))),
            EventKind::Deleted => self.read(object).await.map(|o| (o.version, Input::Deleted(o))),
            EventKind::Bookmark => None,
        };
        let Some((version, input)) = event else { return Ok(watch::locate(object).ok().map(|(_, version)| version)) };
        self.tell(input).await;
        Ok(Some(version.to_string()))
    }

    async fn on_error(&mut self, error: &RequestError) -> bool {
        let (kind, crd) = (self.kind, crds::name(self.kind));
        if !std::mem::replace(&mut self.is_interrupted, true) {
            self.tell(Input::Interrupted(kind)).await;
        }
        match error.code {
            Some(GONE) => tracing::info!(%kind, "listing again: {error}"),
            Some(NOT_FOUND) => {
                if kind.is_optional() {
                    tracing::debug!(%kind, "going on without a kind that the hub does not serve");
                    self.tell(Input::Unserved(kind)).await;
                } else {
                    let version = kind.resource().version;
                    self.waiting.because(format!("the hub does not serve {version} of the CRD {crd}"));
                }
                crds::until_established(&self.client, &crd).await;
            }
            Some(_) => self.waiting.because(format!("cannot watch {crd}: {error}")),
            None => self.waiting.because(format!("cannot watch the hub: {error}")),
        }
        error.code == Some(NOT_FOUND)
    }
}

impl KindWatch {
    fn field_selector(&self) -> Option<String> {
        self.kind.watch_name().map(|name| format!("metadata.name={name}"))
    }

    fn collection(&self) -> kube::core::Request {
        http::collection(&self.kind.resource(), "")
    }

    async fn read(&self, object: &RawValue) -> Option<Object> {
        if self.kind != Kind::Policy {
            return read(self.kind, object);
        }
        // A policy holds YAML, whose cost its length does not show.
        let object = object.to_owned();
        off_thread(move || read(Kind::Policy, &object)).await
    }

    async fn tell(&self, input: Input) {
        // This fails only when the engine has been dropped, and this task with it.
        let _ = self.engine.send(input).await;
    }
}

/// Does what may take long off the engine's thread, so that no withdrawal waits for it.
async fn off_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    result_of(spawn_blocking(work).await)
}

fn read_page(kind: Kind, json: &[u8]) -> Result<Page<Object>, RequestError> {
    let Page::<&RawValue> { metadata, items } = parse(json)?;
    Ok(Page { metadata, items: items.into_iter().filter_map(|item| read(kind, item)).collect() })
}

/// An object that cannot be read is passed over, so that it does not hide the others.
fn read(kind: Kind, object: &RawValue) -> Option<Object> {
    Object::parse(kind, object.get())
        .inspect_err(|error| tracing::warn!(%kind, "passing over an unreadable object: {error}"))
        .ok()
}
