//! Lists and watches one kind for an operator, with the caller's own credentials.

use std::convert::Infallible;

use serde_json::value::RawValue;
use tranche_api::{Key, Kind, Name, Object};
use tranche_engine::RequestError;

use crate::{
    CguClient,
    http::{self, FORBIDDEN, GONE, NOT_FOUND, unanswered},
    list_watch::{self, ListWatch},
    watch::{self, EventKind, Events},
};

/// What a watch has heard.
#[derive(Debug)]
pub enum Change {
    /// These are all the objects.
    Listed(Vec<Object>),
    /// One was made or changed.
    Stored(Box<Object>),
    /// One has gone.
    Deleted(Key),
    /// The watch is open, so what has been told is current.
    Watching,
    /// It is not, and will be tried again.
    Failed(RequestError),
}

impl CguClient {
    /// Tells of a kind's objects in a namespace, or in all if that is empty, until the future is dropped.
    pub fn follow<F>(&self, kind: Kind, namespace: Name, tell: F) -> impl Future<Output = Infallible> + Send + use<F>
    where
        F: FnMut(Change) + Send,
    {
        let namespace = if kind.resource().namespaced { namespace } else { Name::default() };
        list_watch::run(Follower { client: CguClient(self.0.clone()), kind, namespace, tell })
    }
}

struct Follower<F> {
    client: CguClient,
    kind: Kind,
    namespace: Name,
    tell: F,
}

impl<F: FnMut(Change)> ListWatch for Follower<F> {
    async fn list(&mut self) -> Result<String, RequestError> {
        let (objects, version) = self.client.listed(self.kind, &self.namespace, None).await?;
        (self.tell)(Change::Listed(objects));
        Ok(version)
    }

    async fn watch(&mut self, version: &str) -> Result<Events, RequestError> {
        let request = http::collection(&self.kind.resource(), &self.namespace).watch(&watch::params(None), version);
        let events = Events::open(&self.client.0, request).await?;
        (self.tell)(Change::Watching);
        Ok(events)
    }

    async fn on_event(&mut self, change: EventKind, object: &RawValue) -> Result<Option<String>, RequestError> {
        let (key, version) = watch::locate(object)?;
        match change {
            EventKind::Stored => (self.tell)(Change::Stored(Box::new(
                Object::parse(self.kind, object.get()).map_err(|error| unanswered(&error))?,
            ))),
            EventKind::Deleted => (self.tell)(Change::Deleted(key)),
            EventKind::Bookmark => {}
        }
        Ok(Some(version))
    }

    async fn on_error(&mut self, error: &RequestError) -> bool {
        if error.code != Some(GONE) {
            (self.tell)(Change::Failed(error.clone()));
        }
        // The listener may have dropped the objects of a kind that it cannot read.
        matches!(error.code, Some(FORBIDDEN | NOT_FOUND))
    }
}
