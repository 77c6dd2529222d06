//! Tranche's WebAssembly plugin host.
//!
//! A [`Sandbox`] compiles each component once, and runs every call in a fresh instance under limits that are always
//! on. The rules are in [`tranche_core::grants`]: reads and requests are held against them as they are made, and
//! what a plugin proposes is only recorded here, for the core to judge.

mod answer;
mod bindings;
mod budget;
mod cgu;
mod clock;
mod compiler;
mod component;
mod engine;
mod error;
mod failures;
mod hooks;
mod host;
mod log;
mod pool;
mod runtime;
mod schema;
mod source;
mod wasi;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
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
    cgu::visible_cgu,
    compiler::{CompileLimits, Compiler},
    error::{LoadError, StartError},
    host::fleet::own_clusters,
    source::builtins,
};
use crate::{component::Loaded, failures::Failures, runtime::Runtime, source::Binary};

/// A component that is compiled, or is being compiled.
type Slot = Arc<OnceCell<Arc<Loaded>>>;

/// Lets one call have the largest `memoryMiB` that a Plugin may set.
const ONE_CALL_MEMORY_MIB: u32 = 2 * 1024;

/// How a sandbox compiles, and what its calls may use together.
#[derive(Clone, Debug)]
pub struct Options {
    /// Where components are compiled.
    pub compiler: Compiler,
    /// The memories and tables of all calls together, in MiB. A call waits for what it needs, and that time does not
    /// count against its limit. One plugin may use half, and a call that asks for more than that fails.
    pub memory_mib: u32,
}

impl Options {
    /// With the controller and its compilers, this fits the chart's limit of 1 GiB.
    pub const DEFAULT_MEMORY_MIB: u32 = 256;
}

impl Default for Options {
    fn default() -> Options {
        Options { compiler: Compiler::default(), memory_mib: Options::DEFAULT_MEMORY_MIB }
    }
}

/// Loads and calls plugins. Clones share what is loaded.
///
/// Its futures need a tokio runtime, of either flavour, with time and I/O enabled. They are safe to drop.
#[derive(Clone)]
pub struct Sandbox {
    runtime: Arc<Runtime>,
    by_digest: Arc<Mutex<HashMap<Name, Slot>>>,
    failures: Arc<Failures>,
}

impl Sandbox {
    /// A sandbox with the default [`Compiler`], for a program that makes one call at a time. Each call's own limit is
    /// then the bound on memory. A controller uses [`Sandbox::with`].
    pub fn new() -> Result<Sandbox, StartError> {
        Sandbox::with(Options { memory_mib: ONE_CALL_MEMORY_MIB, ..Options::default() })
    }

    /// A sandbox with nothing loaded.
    pub fn with(options: Options) -> Result<Sandbox, StartError> {
        let runtime = Runtime::new(options.compiler, options.memory_mib).map_err(StartError)?;
        Ok(Sandbox { runtime: runtime.into(), by_digest: Arc::default(), failures: Arc::default() })
    }

    /// Fetches a Plugin's component, compiles it unless those bytes are loaded already, and checks the spec against it.
    ///
    /// Given a pin, it fetches the component with that digest instead, and checks nothing of the spec. A built-in
    /// plugin takes no pin. Bytes that have failed by their own fault fail again at once.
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
        let loaded = self.compile(binary, spec.source.builtin.is_some()).await?;
        if pin.is_none() {
            loaded.check_settings(spec).await?;
        }
        Ok(Component { resolved, ..loaded.description.clone() })
    }

    /// What a component says of itself, with no Plugin. It is loaded by this, and can then be called.
    pub async fn describe(&self, bytes: Vec<u8>) -> Result<Component, LoadError> {
        Ok(self.compile(Binary::new(bytes.into()).await?, false).await?.description.clone())
    }

    /// Makes one call. Whatever the plugin does, it runs for no longer than its time limit, and lets other tasks run
    /// meanwhile. It may also wait for [memory](Options::memory_mib).
    pub async fn call(&self, call: Call, outside: Arc<dyn Outside>) -> Returned {
        self.call_measured(call, outside).await.0
    }

    /// Makes one call, and also says what it used.
    pub async fn call_measured(&self, call: Call, outside: Arc<dyn Outside>) -> (Returned, Usage) {
        let loaded = self.slots().get(&call.digest).and_then(|slot| slot.get().cloned());
        match loaded {
            Some(loaded) => {
                let (began, limit, point) = (Instant::now(), call.limits.time_millis, call.question.point());
                let (mut returned, usage) = loaded.call(&self.runtime, call, outside).await;
                // The engine dates an allow from its return, and a wait for memory has no limit.
                if point.is_gate() && returned.answer.is_ok() && began.elapsed().as_millis() > limit.into() {
                    returned.answer = Err(Failure::Outdated(limit));
                }
                (returned, usage)
            }
            None => (Err(Failure::NotLoaded).into(), Usage::default()),
        }
    }

    /// What a component that is loaded says of itself.
    pub fn component(&self, digest: &str) -> Option<Component> {
        self.slots().get(digest)?.get().map(|loaded| loaded.description.clone())
    }

    /// Forgets a component. Calls that are under way finish.
    pub fn unload(&self, digest: &str) {
        self.slots().remove(digest);
    }

    async fn compile(&self, binary: Binary, is_builtin: bool) -> Result<Arc<Loaded>, LoadError> {
        let digest = binary.digest.clone();
        let slot = self.slots().entry(digest.clone()).or_default().clone();
        let load = async { Loaded::new(&self.runtime, binary, is_builtin).await.map(Arc::new) };
        let loaded = slot.get_or_try_init(|| self.failures.unless_known(&digest, load)).await;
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
