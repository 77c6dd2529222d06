//! How the grown sandbox calls its new hook. `build.rs` makes this a module of the copy.

use tranche_core::hook::Call;
use wasmtime::{Result, format_err};

use crate::{Sandbox, bindings::exports::tranche::plugin::rollback, host::Host};

impl Sandbox {
    /// The answer of the new hook; `None` if the component does not have it.
    pub async fn roll_back(&self, call: Call) -> Result<Option<u32>> {
        let loaded = self.slots().get(&call.digest).and_then(|slot| slot.get().cloned());
        let loaded = loaded.ok_or_else(|| format_err!("it is not loaded"))?;
        let Ok(hook) = rollback::GuestIndices::new(&loaded.pre) else { return Ok(None) };
        let mut store = self.runtime.store(Host::new(call, None, loaded.log.clone(), Default::default()));
        let instance = loaded.pre.instantiate_async(&mut store).await?;
        Ok(Some(hook.load(&mut store, &instance)?.call_roll_back(&mut store).await?))
    }
}
