//! Watches the objects that plugins may read, so that a hook is asked again when what it read changes.
//!
//! Only metadata is asked for, no object is listed beyond the first, and nothing is kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
};

use tokio::{sync::mpsc::Sender, task::JoinSet};
use tranche_api::{
    Name,
    plugin::{GroupKind, HubRead},
};
use tranche_core::grants::ALL_NAMESPACES;
use tranche_engine::{Input, RequestError};

use crate::{
    http::{self, GONE},
    objects::Objects,
    retry::{Pacer, Waiting},
    watch::{self, Change},
};

/// The watches of all granted kinds. They end when this is dropped.
pub(crate) struct Watches {
    objects: Arc<Objects>,
    engine: Sender<Input>,
    by_grant: BTreeMap<(GroupKind, Name), JoinSet<Infallible>>,
    waiting: Waiting,
}

impl Watches {
    pub fn new(objects: Arc<Objects>, engine: Sender<Input>) -> Watches {
        Watches { objects, engine, by_grant: BTreeMap::new(), waiting: Waiting::default() }
    }

    /// From now on, watches these and no others. A watch that is still wanted is not interrupted.
    pub fn follow(&mut self, granted: Vec<HubRead>) {
        let wanted: BTreeSet<_> = granted.iter().flat_map(HubRead::watches).collect();
        self.by_grant.retain(|grant, _| wanted.contains(grant));
        for grant in wanted {
            self.by_grant.entry(grant).or_insert_with_key(|(kind, namespace)| {
                let watch = Watch {
                    objects: self.objects.clone(),
                    engine: self.engine.clone(),
                    kind: kind.clone(),
                    namespace: namespace.clone(),
                    version: None,
                    refusal: None,
                    waiting: self.waiting.clone(),
                };
                JoinSet::from_iter([watch.run()])
            });
        }
    }
}

/// The watch of one kind in one namespace, or in all.
struct Watch {
    objects: Arc<Objects>,
    engine: Sender<Input>,
    kind: GroupKind,
    /// As the grant names it.
    namespace: Name,
    /// The `resourceVersion` up to which the engine has been told; `None` if it may have missed something.
    version: Option<String>,
    /// Why the hub refuses it, as the engine was last told.
    refusal: Option<String>,
    waiting: Waiting,
}

impl Watch {
    async fn run(mut self) -> Infallible {
        let mut pacer = Pacer::new();
        loop {
            let error = http::within(watch::DEADLINE, self.follow()).await.err();
            if let Some(error) = &error {
                self.recover(error).await;
            }
            pacer.pause(error.as_ref()).await;
        }
    }

    async fn follow(&mut self) -> Result<(), RequestError> {
        let namespace = if self.namespace == ALL_NAMESPACES { "" } else { &self.namespace };
        let version = match &self.version {
            Some(version) => version.clone(),
            None => self.objects.version(&self.kind, namespace).await?,
        };
        let mut events = self.objects.watch(&self.kind, namespace, &version).await?;
        self.waiting.end();
        if self.version.replace(version).is_none() {
            self.report(None).await;
        }
        while let Some((change, object)) = events.next().await? {
            let (key, version) = watch::locate(object)?;
            if !matches!(change, Change::Bookmark) {
                self.tell(Input::Touched(self.kind.clone(), key)).await;
            }
            self.version = Some(version);
        }
        Ok(())
    }

    async fn recover(&mut self, error: &RequestError) {
        match error.code {
            Some(GONE) => self.version = None,
            // Malformed, forbidden, not served, or not watchable. All else is a hub that is away or busy.
            Some(400 | 403..=405) => {
                self.version = None;
                self.waiting.because(format!("cannot watch {} for plugins: {error}", self.kind));
                self.report(Some(&error.message)).await;
            }
            _ => self.waiting.because(format!("cannot watch {} for plugins: {error}", self.kind)),
        }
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
