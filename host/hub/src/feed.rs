//! Lists and watches one kind for the engine.
//!
//! kube's watcher needs a typed object with full metadata. Here each object goes from the reply's text straight to the
//! few fields that the engine reads, so that a hub's child policies are never held, and never built into trees.

use std::{convert::Infallible, pin::pin, time::Duration};

use futures::{AsyncBufReadExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::{
    Client,
    api::{ListParams, WatchParams},
    core::Status,
    runtime::{utils::Backoff, watcher::ExponentialBackoff},
};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{sync::mpsc::Sender, time::Instant};
use tranche_api::{Kind, Object};
use tranche_engine::{Input, RequestError};

use crate::{
    crds,
    http::{self, unanswered},
    retry::{self, Waiting},
};

/// A page of child policies is a few megabytes.
const PAGE_SIZE: u32 = 250;
/// The API server's own limit on a list.
const PAGE_DEADLINE: Duration = Duration::from_secs(60);
/// How long the API server is asked to keep a watch open.
const WATCH_SECONDS: u32 = 290;
/// A watch that outlives this has lost its connection without a word.
const WATCH_DEADLINE: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 10);

const NOT_FOUND: u16 = 404;
const GONE: u16 = 410;

#[derive(Deserialize)]
struct Page<'a> {
    metadata: Position,
    #[serde(borrow)]
    items: Vec<&'a RawValue>,
}

/// The part of `metadata` that says where to go on from.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Position {
    resource_version: String,
    r#continue: String,
}

#[derive(Deserialize)]
struct Bookmark {
    metadata: Position,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum EventType {
    Added,
    Modified,
    Deleted,
    Bookmark,
    Error,
}

/// The engine's source for one kind.
pub(crate) struct Feed {
    client: Client,
    kind: Kind,
    engine: Sender<Input>,
    /// The `resourceVersion` up to which the engine has been told; `None` while it needs a list.
    version: Option<String>,
    pauses: ExponentialBackoff,
    waiting: Waiting,
}

impl Feed {
    pub fn new(client: Client, kind: Kind, engine: Sender<Input>, waiting: Waiting) -> Feed {
        Feed { client, kind, engine, version: None, pauses: retry::pauses(), waiting }
    }

    /// Keeps the engine up to date, whatever fails.
    pub async fn run(mut self) -> Infallible {
        loop {
            let began = Instant::now();
            let outcome = self.follow().await;
            // Only a watch that lasted shows that all is well: one that ends at once must not be reopened in a spin.
            if began.elapsed() > retry::LONGEST_PAUSE {
                self.pauses.reset();
            }
            let mut pause = self.pauses.next().unwrap_or(retry::LONGEST_PAUSE);
            if let Err(error) = outcome {
                pause = pause.max(Duration::from_secs(error.retry_after.unwrap_or(0).into()));
                self.recover(error).await;
            }
            tokio::time::sleep(pause).await;
        }
    }

    /// Lists if need be, then watches until the watch ends.
    async fn follow(&mut self) -> Result<(), RequestError> {
        let version = match self.version.clone() {
            Some(version) => version,
            None => self.list().await?,
        };
        http::within(WATCH_DEADLINE, self.watch(&version)).await
    }

    async fn recover(&mut self, error: RequestError) {
        let (kind, crd) = (self.kind, crds::name(self.kind));
        match error.code {
            Some(GONE) => {
                tracing::info!(%kind, "listing again: {error}");
                self.version = None;
            }
            Some(NOT_FOUND) => {
                self.version = None;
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
    }

    /// Tells the engine of every object, and gives the list's version.
    async fn list(&mut self) -> Result<String, RequestError> {
        let label_selector = self.kind.watch_label().map(str::to_owned);
        let mut params = ListParams { label_selector, ..Default::default() }.limit(PAGE_SIZE);
        let mut objects = Vec::new();
        let version = loop {
            let reply = http::fetch(&self.client, http::collection(self.kind, "").list(&params), PAGE_DEADLINE).await?;
            let page: Page = parse(&reply)?;
            objects.extend(page.items.into_iter().filter_map(|item| self.read(item)));
            if page.metadata.r#continue.is_empty() {
                break page.metadata.resource_version;
            }
            params.continue_token = Some(page.metadata.r#continue);
        };
        tracing::info!(kind = %self.kind, count = objects.len(), "listed");
        self.tell(Input::Listed(self.kind, objects)).await;
        Ok(self.version.insert(version).clone())
    }

    async fn watch(&mut self, version: &str) -> Result<(), RequestError> {
        let label_selector = self.kind.watch_label().map(str::to_owned);
        let params = WatchParams { label_selector, bookmarks: true, ..Default::default() }.timeout(WATCH_SECONDS);
        let body = http::open(&self.client, http::collection(self.kind, "").watch(&params, version)).await?;
        if self.waiting.end() {
            tracing::info!(kind = %self.kind, "watching");
        }
        let mut events = pin!(body.into_data_stream().map_err(std::io::Error::other).into_async_read());
        let mut line = Vec::new();
        while events.read_until(b'\n', &mut line).await.map_err(|error| unanswered(&error))? > 0 {
            self.relay(parse(&line)?).await?;
            line.clear();
        }
        Ok(())
    }

    async fn relay(&mut self, Event { r#type, object }: Event<'_>) -> Result<(), RequestError> {
        let text = object.get().as_bytes();
        let change = match r#type {
            EventType::Added | EventType::Modified => self.read(object).map(|o| (o.version, Input::Changed(o))),
            EventType::Deleted => self.read(object).map(|o| (o.version, Input::Deleted(o))),
            EventType::Bookmark => None,
            EventType::Error => {
                let Status { code, message, .. } = parse(text)?;
                return Err(RequestError { code: Some(code), message, retry_after: None });
            }
        };
        if let Some((version, input)) = change {
            self.tell(input).await;
            self.version = Some(version.to_string());
        } else if let Ok(Bookmark { metadata }) = parse(text) {
            self.version = Some(metadata.resource_version);
        }
        Ok(())
    }

    /// An object that cannot be read is passed over, so that it does not hide the others.
    fn read(&self, object: &RawValue) -> Option<Object> {
        Object::parse(self.kind, object.get())
            .inspect_err(|error| tracing::warn!(kind = %self.kind, "passing over an unreadable object: {error}"))
            .ok()
    }

    async fn tell(&self, input: Input) {
        // This fails only when the engine has been dropped, and this task with it.
        let _ = self.engine.send(input).await;
    }
}

fn parse<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, RequestError> {
    serde_json::from_slice(json).map_err(|error| unanswered(&error))
}
