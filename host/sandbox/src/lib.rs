//! Tranche's WebAssembly plugin host.
//!
//! A [`Sandbox`] compiles each component once, and runs every call in a fresh instance under limits that are always
//! on. The rules are in [`tranche_core::grants`]: reads and requests are held against them as they are made, and
//! what a plugin proposes is only recorded here, for the core to judge.

mod answer;
mod bindings;
mod budget;
mod cgu;
mod component;
mod error;
mod hooks;
mod host;
mod log;
mod runtime;
mod schema;
mod source;
mod wasi;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::OnceCell;
use tranche_api::{Name, plugin::PluginSpec};
use tranche_core::{
    grants,
    hook::{Call, Component, Failure, Returned},
    outside::Outside,
};

pub use crate::{
    budget::Usage,
    error::{LoadError, StartError},
    source::builtins,
};
use crate::{component::Loaded, runtime::Runtime, source::Binary};

/// A component that is compiled, or is being compiled.
type Slot = Arc<OnceCell<Arc<Loaded>>>;

/// Loads and calls plugins. Clones share what is loaded.
///
/// Its futures need a tokio runtime, of either flavour, with time enabled. They are safe to drop.
#[derive(Clone)]
pub struct Sandbox {
    runtime: Arc<Runtime>,
    by_digest: Arc<Mutex<HashMap<Name, Slot>>>,
}

impl Sandbox {
    /// A sandbox with nothing loaded.
    pub fn new() -> Result<Sandbox, StartError> {
        Ok(Sandbox { runtime: Arc::new(Runtime::new().map_err(StartError)?), by_digest: Arc::default() })
    }

    /// Fetches a Plugin's component, compiles it unless those bytes are loaded already, and checks the spec against it.
    ///
    /// Given a pin, it fetches the component with that digest instead, and checks nothing of the spec. A built-in
    /// plugin takes no pin.
    pub async fn load(
        &self,
        spec: &PluginSpec,
        pin: Option<&str>,
        outside: &dyn Outside,
    ) -> Result<Component, LoadError> {
        if pin.is_none() {
            grants::http::check_endpoints(&spec.grants).map_err(LoadError::Endpoint)?;
        }
        let (binary, resolved) = source::read(&spec.source, pin, outside).await?;
        let loaded = self.compile(binary).await?;
        if pin.is_none() {
            loaded.check_settings(spec).await?;
        }
        Ok(Component { resolved, ..loaded.description.clone() })
    }

    /// What a component says of itself, with no Plugin. It is loaded by this, and can then be called.
    pub async fn describe(&self, bytes: Vec<u8>) -> Result<Component, LoadError> {
        Ok(self.compile(Binary::new(bytes.into()).await?).await?.description.clone())
    }

    /// Makes one call. Whatever the plugin does, this ends within its time limit and lets other tasks run meanwhile.
    pub async fn call(&self, call: Call, outside: Arc<dyn Outside>) -> Returned {
        self.call_measured(call, outside).await.0
    }

    /// Makes one call, and also says what it used.
    pub async fn call_measured(&self, call: Call, outside: Arc<dyn Outside>) -> (Returned, Usage) {
        let loaded = self.slots().get(&call.digest).and_then(|slot| slot.get().cloned());
        match loaded {
            Some(loaded) => loaded.call(&self.runtime, call, outside).await,
            None => (Err(Failure::NotLoaded).into(), Usage::default()),
        }
    }

    /// Forgets a component. Calls that are under way finish.
    pub fn unload(&self, digest: &str) {
        self.slots().remove(digest);
    }

    async fn compile(&self, binary: Binary) -> Result<Arc<Loaded>, LoadError> {
        let digest = binary.digest.clone();
        let slot = self.slots().entry(digest.clone()).or_default().clone();
        let loaded = slot.get_or_try_init(|| async { Loaded::new(&self.runtime, binary).await.map(Arc::new) }).await;
        // Another load's failure, or an unload, may have taken the slot out meanwhile.
        let mut slots = self.slots();
        if slot.initialized() {
            slots.insert(digest, slot.clone());
        } else if slots.get(&digest).is_some_and(|current| !current.initialized()) {
            slots.remove(&digest);
        }
        loaded.cloned()
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<Name, Slot>> {
        self.by_digest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
