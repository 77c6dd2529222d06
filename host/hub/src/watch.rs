//! The wire forms of a list and of a watch.

use std::{io, pin::Pin, time::Duration};

use futures::{AsyncBufRead, AsyncBufReadExt, TryStreamExt};
use http_body_util::BodyExt;
use kube::{Client, api::WatchParams, core::Status};
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;
use tranche_api::{Key, Name};
use tranche_engine::RequestError;

use crate::http::{self, Built, parse, unanswered};

/// How long the API server is asked to keep a watch open.
pub(crate) const SECONDS: u32 = 290;

/// An API server sends a bookmark about once a minute. It does not promise to, so silence is no error.
const LONGEST_SILENCE: Duration = Duration::from_secs(75);

/// One page of a list.
#[derive(Deserialize)]
pub(crate) struct Page<T> {
    pub metadata: Position,
    /// An empty list of metadata has `null` here.
    #[serde(deserialize_with = "null_as_empty", bound = "T: Deserialize<'de>")]
    pub items: Vec<T>,
}

fn null_as_empty<'de, D: serde::Deserializer<'de>, T: Deserialize<'de>>(items: D) -> Result<Vec<T>, D::Error> {
    Ok(Option::deserialize(items)?.unwrap_or_default())
}

/// The part of `metadata` that says where a list or a watch has got to.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Position {
    namespace: Name,
    name: Name,
    pub resource_version: String,
    pub r#continue: String,
}

/// The key and the `resourceVersion` of an event's object.
pub(crate) fn locate(object: &RawValue) -> Result<(Key, String), RequestError> {
    #[derive(Deserialize)]
    struct Located {
        metadata: Position,
    }
    let Located { metadata } = parse(object.get().as_bytes())?;
    Ok((Key::new(metadata.namespace, metadata.name), metadata.resource_version))
}

/// Asks for a watch of the objects that have this label, or of all.
pub(crate) fn params(label: Option<&str>) -> WatchParams {
    WatchParams { label_selector: label.map(str::to_owned), bookmarks: true, ..Default::default() }.timeout(SECONDS)
}

/// What an event says of its object.
#[derive(Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub(crate) enum EventKind {
    #[serde(rename = "ADDED", alias = "MODIFIED")]
    Stored,
    Deleted,
    Bookmark,
}

#[derive(Deserialize)]
struct WatchEvent<'a> {
    r#type: EventType,
    #[serde(borrow)]
    object: &'a RawValue,
}

#[derive(Deserialize)]
enum EventType {
    #[serde(rename = "ERROR")]
    Error,
    #[serde(untagged)]
    EventKind(EventKind),
}

/// An open watch.
pub(crate) struct Events {
    body: Pin<Box<dyn AsyncBufRead + Send>>,
    line: Vec<u8>,
    patience: Duration,
}

impl Events {
    pub async fn open(client: &Client, request: Built) -> Result<Events, RequestError> {
        let body = http::within(http::DEADLINE, http::open(client, request)).await?;
        let body = Box::pin(body.into_data_stream().map_err(io::Error::other).into_async_read());
        Ok(Events { body, line: Vec::new(), patience: LONGEST_SILENCE })
    }

    /// The next event, with its object unparsed; `None` once the watch has ended or fallen silent.
    pub async fn next(&mut self) -> Result<Option<(EventKind, &RawValue)>, RequestError> {
        self.line.clear();
        let read = timeout(self.patience, self.body.read_until(b'\n', &mut self.line)).await.unwrap_or(Ok(0));
        if read.map_err(|error| unanswered(&error))? == 0 {
            return Ok(None);
        }
        let WatchEvent { r#type, object } = parse(&self.line)?;
        match r#type {
            EventType::EventKind(change) => Ok(Some((change, object))),
            EventType::Error => {
                let Status { code, message, .. } = parse(object.get().as_bytes())?;
                Err(RequestError { code: Some(code), message, retry_after: None })
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use futures::{StreamExt, stream};

    use super::*;

    #[tokio::test]
    async fn a_watch_that_falls_silent_has_ended() {
        let sent: io::Result<&[u8]> = Ok(b"{\"type\":\"BOOKMARK\",\"object\":{}}\n{\"type\":");
        let body = Box::pin(stream::iter([sent]).chain(stream::pending()).into_async_read());
        let mut events = Events { body, line: Vec::new(), patience: Duration::from_millis(1) };
        assert!(matches!(events.next().await, Ok(Some((EventKind::Bookmark, _)))));
        assert!(matches!(events.next().await, Ok(None)));
    }
}
