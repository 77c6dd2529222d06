//! Tranche's WebAssembly plugin host.
//!
//! A [`Sandbox`] compiles each component once, and runs every call in a fresh instance under limits that are always
//! on. It records what a plugin asks to change, and judges none of it: that is the job of [`tranche_core::grants`].

mod answer;
mod bindings;
mod budget;
mod cgu;
mod component;
mod error;
mod host;
mod log;
mod runtime;
mod source;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use tokio::sync::OnceCell;
use tranche_api::{Name, plugin::PluginSpec};
use tranche_core::{
    hook::{Call, Component, Failure, Returned},
    outside::Outside,
};

use crate::{component::Loaded, runtime::Runtime};
pub use crate::{
    error::{LoadError, StartError},
    source::builtins,
};

/// A component that is compiled, or is being compiled.
type Slot = Arc<OnceCell<Loaded>>;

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

    /// Reads a Plugin's source, and compiles it unless those bytes are loaded already.
    pub async fn load(
        &self,
        spec: &PluginSpec,
        _pin: Option<&str>,
        _outside: &dyn Outside,
    ) -> Result<Component, LoadError> {
        let source = spec.source.clone();
        let binary = tokio::task::spawn_blocking(move || source::read(&source)).await??;
        let digest = binary.digest.clone();
        let slot = self.slots().entry(digest.clone()).or_default().clone();
        let loaded = slot.get_or_try_init(|| Loaded::new(&self.runtime, binary)).await;
        // Another load's failure, or an unload, may have taken the slot out meanwhile.
        let mut slots = self.slots();
        if slot.initialized() {
            slots.insert(digest, slot.clone());
        } else if slots.get(&digest).is_some_and(|current| !current.initialized()) {
            slots.remove(&digest);
        }
        Ok(loaded?.description.clone())
    }

    /// Makes one call. Whatever the plugin does, this ends within its time limit and lets other tasks run meanwhile.
    pub async fn call(&self, call: Call, _outside: Arc<dyn Outside>) -> Returned {
        let slot = self.slots().get(&call.digest).cloned();
        match slot.as_deref().and_then(OnceCell::get) {
            Some(loaded) => loaded.call(&self.runtime, call).await,
            None => Err(Failure::NotLoaded).into(),
        }
    }

    /// Forgets a component. Calls that are under way finish.
    pub fn unload(&self, digest: &str) {
        self.slots().remove(digest);
    }

    fn slots(&self) -> MutexGuard<'_, HashMap<Name, Slot>> {
        self.by_digest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
