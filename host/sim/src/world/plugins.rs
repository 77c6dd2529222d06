//! Runs the plugins: real ones in the sandbox, and scripted stand-ins.

use std::sync::Arc;

use tokio::runtime::{Builder, Runtime};
use tranche_api::plugin::{PluginSpec, Source};
use tranche_core::{
    hook::{Call, Component, Returned},
    outside::Outside,
};
use tranche_sandbox::Sandbox;

use super::WorldError;
use crate::outside::FakeOutside;

/// Runs the plugins. Clones share what has been compiled.
#[derive(Clone)]
pub struct Plugins {
    sandbox: Sandbox,
    runtime: Arc<Runtime>,
    scripts: Vec<Script>,
}

type Answer = dyn Fn(&Call, &FakeOutside) -> Returned + Send + Sync;

#[derive(Clone)]
struct Script {
    source: Source,
    component: Component,
    answer: Arc<Answer>,
}

impl Plugins {
    /// Starts a sandbox.
    pub fn new() -> Result<Plugins, WorldError> {
        let runtime = Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|error| WorldError::Sandbox(error.to_string()))?;
        let sandbox = runtime.block_on(async { Sandbox::new() });
        let sandbox = sandbox.map_err(|error| WorldError::Sandbox(error.to_string()))?;
        Ok(Plugins { sandbox, runtime: Arc::new(runtime), scripts: vec![] })
    }

    /// Lets a function stand in for the component of every Plugin with this source, and of every pin of its digest.
    pub fn with_script(
        mut self,
        source: Source,
        component: Component,
        answer: impl Fn(&Call, &FakeOutside) -> Returned + Send + Sync + 'static,
    ) -> Plugins {
        self.scripts.push(Script { source, component, answer: Arc::new(answer) });
        self
    }

    /// Takes away the script for a source, as if its bytes were lost.
    pub fn forget_script(&mut self, source: &Source) {
        self.scripts.retain(|script| script.source != *source);
    }

    pub(crate) fn load(
        &self,
        spec: &PluginSpec,
        pin: Option<&str>,
        outside: &FakeOutside,
    ) -> Result<Component, String> {
        let is_it = |script: &&Script| pin.map_or(script.source == spec.source, |pin| script.component.digest == pin);
        if let Some(script) = self.scripts.iter().find(is_it) {
            return Ok(script.component.clone());
        }
        self.runtime.block_on(self.sandbox.load(spec, pin, outside)).map_err(|error| error.to_string())
    }

    /// Whether the bytes of a component that is not built in can be had.
    pub(crate) fn fetch(&self, source: &Source, outside: &FakeOutside) -> Result<(), String> {
        self.runtime.block_on(outside.fetch(source, None)).map(drop)
    }

    pub(super) fn call(&self, call: Call, outside: &Arc<FakeOutside>) -> Returned {
        match self.scripts.iter().find(|script| script.component.digest == call.digest) {
            Some(script) => (script.answer)(&call, outside),
            None => self.runtime.block_on(self.sandbox.call(call, outside.clone())),
        }
    }
}
