//! Watches the objects that plugins may read, so that a hook is asked again when what it read changes.
//!
//! Only metadata is asked for, no object is listed beyond the first, and nothing is kept.

use std::{
    collections::{BTreeMap, BTreeSet},
    convert::Infallible,
    sync::Arc,
};

use tokio::{
    sync::{Mutex, mpsc::Sender},
    task::JoinSet,
};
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

/// The namespaces in which a kind is watched. The empty one stands for all, and comes alone.
type Namespaces = BTreeSet<Name>;

/// The watches of all granted kinds. They end when this is dropped.
pub(crate) struct Watches {
    objects: Arc<Objects>,
    engine: Sender<Input>,
    by_kind: BTreeMap<GroupKind, (Namespaces, JoinSet<Infallible>)>,
}

impl Watches {
    pub fn new(objects: Arc<Objects>, engine: Sender<Input>) -> Watches {
        Watches { objects, engine, by_kind: BTreeMap::new() }
    }

    /// From now on, watches these and no others. A kind whose namespaces are as before is not interrupted.
    pub fn follow(&mut self, granted: Vec<HubRead>) {
        let wanted = namespaces_by_kind(granted);
        self.by_kind.retain(|kind, (namespaces, _)| wanted.get(kind) == Some(namespaces));
        for (kind, namespaces) in wanted {
            if !self.by_kind.contains_key(&kind) {
                let tasks = self.start(&kind, &namespaces);
                self.by_kind.insert(kind, (namespaces, tasks));
            }
        }
    }

    fn start(&self, kind: &GroupKind, namespaces: &Namespaces) -> JoinSet<Infallible> {
        let (refusals, waiting) = (Arc::default(), Waiting::default());
        let watch = |namespace: &Name| Watch {
            objects: self.objects.clone(),
            engine: self.engine.clone(),
            kind: kind.clone(),
            namespace: namespace.clone(),
            version: None,
            refusals: Arc::clone(&refusals),
            waiting: waiting.clone(),
        };
        namespaces.iter().map(|namespace| watch(namespace).run()).collect()
    }
}

fn namespaces_by_kind(granted: Vec<HubRead>) -> BTreeMap<GroupKind, Namespaces> {
    let mut by_kind = BTreeMap::<_, Namespaces>::new();
    for HubRead { kind, namespaces } in granted {
        by_kind.entry(kind).or_default().extend(namespaces.into_iter().filter(|namespace| !namespace.is_empty()));
    }
    for namespaces in by_kind.values_mut().filter(|namespaces| namespaces.contains(ALL_NAMESPACES)) {
        *namespaces = [Name::default()].into();
    }
    by_kind
}

/// The watch of one kind in one namespace.
struct Watch {
    objects: Arc<Objects>,
    engine: Sender<Input>,
    kind: GroupKind,
    namespace: Name,
    /// The `resourceVersion` up to which the engine has been told; `None` if it may have missed something.
    version: Option<String>,
    /// Why the hub refuses the kind, by namespace. The kind's watches share it, since the engine knows only kinds.
    refusals: Arc<Mutex<BTreeMap<Name, String>>>,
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
        let version = match &self.version {
            Some(version) => version.clone(),
            None => self.objects.version(&self.kind, &self.namespace).await?,
        };
        let mut events = self.objects.watch(&self.kind, &self.namespace, &version).await?;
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
    async fn report(&self, refusal: Option<&String>) {
        let mut refusals = self.refusals.lock().await;
        match refusal {
            Some(refusal) if refusals.get(&self.namespace) == Some(refusal) => return,
            Some(refusal) => refusals.insert(self.namespace.clone(), refusal.clone()),
            None => refusals.remove(&self.namespace),
        };
        self.tell(Input::Watching(self.kind.clone(), refusals.values().next().cloned().map_or(Ok(()), Err))).await;
    }

    async fn tell(&self, input: Input) {
        // This fails only when the engine has been dropped, and this task with it.
        let _ = self.engine.send(input).await;
    }
}
