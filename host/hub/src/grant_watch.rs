//! GrantWatches the objects that plugins may read, so that a hook is asked again when what it read changes.
//!
//! Only metadata is asked for, no object is listed beyond the first, and nothing is kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
};

use serde_json::value::RawValue;
use tokio::{sync::mpsc::Sender, task::JoinSet};
use tranche_api::{
    Name,
    plugin::{GroupKind, HubRead},
};
use tranche_core::grants::ALL_NAMESPACES;
use tranche_engine::{Input, RequestError};

use crate::{
    http::GONE,
    list_watch::{self, ListWatch},
    objects::Objects,
    retry::WaitLog,
    watch::{self, EventKind, Events},
};

/// The watches of all granted kinds. They end when this is dropped.
pub(crate) struct GrantWatches {
    objects: Arc<Objects>,
    engine: Sender<Input>,
    by_grant: BTreeMap<(GroupKind, Name), JoinSet<Infallible>>,
    waiting: WaitLog,
}

impl GrantWatches {
    pub fn new(objects: Arc<Objects>, engine: Sender<Input>) -> GrantWatches {
        GrantWatches { objects, engine, by_grant: BTreeMap::new(), waiting: WaitLog::default() }
    }

    /// From now on, watches these and no others. A watch that is still wanted is not interrupted.
    pub fn set(&mut self, granted: Vec<HubRead>) {
        let wanted: BTreeSet<_> = granted.iter().flat_map(HubRead::watches).collect();
        self.by_grant.retain(|grant, _| wanted.contains(grant));
        for grant in wanted {
            self.by_grant.entry(grant).or_insert_with_key(|(kind, namespace)| {
                let watch = GrantWatch {
                    objects: self.objects.clone(),
                    engine: self.engine.clone(),
                    kind: kind.clone(),
                    namespace: namespace.clone(),
                    has_listed: false,
                    refusal: None,
                    waiting: self.waiting.clone(),
                };
                JoinSet::from_iter([list_watch::run(watch)])
            });
        }
    }
}

/// The watch of one kind in one namespace, or in all.
struct GrantWatch {
    objects: Arc<Objects>,
    engine: Sender<Input>,
    kind: GroupKind,
    /// As the grant names it.
    namespace: Name,
    /// Whether there has been a list since the last watch opened. The engine may have missed something before it.
    has_listed: bool,
    /// Why the hub refuses it, as the engine was last told.
    refusal: Option<String>,
    waiting: WaitLog,
}

impl ListWatch for GrantWatch {
    async fn list(&mut self) -> Result<String, RequestError> {
        self.has_listed = true;
        self.objects.version(&self.kind, self.scope()).await
    }

    async fn watch(&mut self, version: &str) -> Result<Events, RequestError> {
        let events = self.objects.watch(&self.kind, self.scope(), version).await?;
        self.waiting.end();
        if std::mem::take(&mut self.has_listed) {
            self.report(None).await;
        }
        Ok(events)
    }

    async fn on_event(&mut self, change: EventKind, object: &RawValue) -> Result<Option<String>, RequestError> {
        let (key, version) = watch::locate(object)?;
        if !matches!(change, EventKind::Bookmark) {
            self.tell(Input::Touched(self.kind.clone(), key)).await;
        }
        Ok(Some(version))
    }

    async fn on_error(&mut self, error: &RequestError) -> bool {
        if error.code != Some(GONE) {
            self.waiting.because(format!("cannot watch {} for plugins: {error}", self.kind));
        }
        // Malformed, forbidden, not served, or not watchable. All else is a hub that is away or busy.
        let is_refused = matches!(error.code, Some(400 | 403..=405));
        if is_refused {
            self.report(Some(&error.message)).await;
        }
        is_refused
    }
}

impl GrantWatch {
    /// The namespace as a request names it.
    fn scope(&self) -> &str {
        if self.namespace == ALL_NAMESPACES { "" } else { &self.namespace }
    }

    /// Tells the engine that this watch has begun, or of a new refusal.
    async fn report(&mut self, refusal: Option<&String>) {
        if refusal.is_none() || refusal != self.refusal.as_ref() {
            self.refusal = refusal.cloned();
            let result = self.refusal.clone().map_or(Ok(()), Err);
            self.tell(Input::Watching(self.kind.clone(), self.namespace.clone(), result)).await;
        }
    }

    async fn tell(&self, input: Input) {
        // This fails only when the engine has been dropped, and this task with it.
        let _ = self.engine.send(input).await;
    }
}
