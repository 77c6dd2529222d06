//! What one call has left of its time, memory, output, host calls and requests.

use std::{sync::Arc, time::Duration};

use tranche_api::plugin::Limits;
use tranche_core::hook::Failure;
use wasmtime::ResourceLimiterAsync;
use wasmtime_wasi::async_trait;

use crate::{clock::Clock, pool::Lease};

/// Calls of `tranche:plugin` functions. Those of WASI leave nothing behind, and are bounded by time.
const MAX_HOST_CALLS: u32 = 100_000;
/// Core instances, memories and tables, each. A memory may reserve gigabytes of address space.
const MAX_INSTANCES: usize = 100;
const MAX_MEMORIES: usize = 8;
const MAX_TABLES: usize = 32;
/// What each piece of output costs beside its length, so that empty ones are not free.
const OVERHEAD: usize = 16;

/// What a call used, in the terms of its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Wall time, with host calls and without waits for memory.
    pub time: Duration,
    /// Memories and tables at their peak.
    pub memory_bytes: usize,
    /// The answer, the effects and the recorded reads.
    pub output_bytes: usize,
    /// HTTP requests and hub reads.
    pub requests: u32,
}

pub struct Budget {
    limits: Limits,
    clock: Arc<Clock>,
    /// Set when the call gets its store.
    lease: Option<Lease>,
    memory_bytes: usize,
    output_left: usize,
    calls_left: u32,
    requests_left: u32,
}

impl Budget {
    /// The call's time starts now.
    pub fn new(limits: &Limits) -> Budget {
        Budget {
            limits: limits.clone(),
            clock: Clock::start(Duration::from_millis(limits.time_millis.into())).into(),
            lease: None,
            memory_bytes: 0,
            output_left: (limits.output_kib as usize).saturating_mul(1 << 10),
            calls_left: MAX_HOST_CALLS,
            requests_left: limits.requests,
        }
    }

    pub fn draw_on(&mut self, lease: Lease) {
        self.lease = Some(lease);
    }

    /// What is spent so far. Wasm memory never shrinks, so that is its peak.
    pub fn usage(&self) -> Usage {
        let whole = Budget::new(&self.limits);
        Usage {
            time: self.clock.elapsed(),
            memory_bytes: self.memory_bytes,
            output_bytes: whole.output_left - self.output_left,
            requests: whole.requests_left - self.requests_left,
        }
    }

    pub fn reply_bytes(&self) -> usize {
        (self.limits.reply_kib as usize).saturating_mul(1 << 10)
    }

    pub fn output_left(&self) -> usize {
        self.output_left
    }

    pub fn clock(&self) -> Arc<Clock> {
        self.clock.clone()
    }

    pub fn is_out_of_time(&self) -> bool {
        self.clock.left().is_zero()
    }

    pub fn millis_left(&self) -> u32 {
        self.limits.time_millis.saturating_sub(self.clock.elapsed().as_millis().try_into().unwrap_or(u32::MAX))
    }

    pub fn requests_left(&self) -> u32 {
        self.requests_left
    }

    pub fn spend_call(&mut self) -> Result<(), Failure> {
        self.calls_left = self.calls_left.checked_sub(1).ok_or(Failure::HostCalls(MAX_HOST_CALLS))?;
        Ok(())
    }

    pub fn spend_request(&mut self) -> Result<(), Failure> {
        self.requests_left = self.requests_left.checked_sub(1).ok_or(Failure::Requests(self.limits.requests))?;
        self.spend_call()
    }

    /// Pays for text that the host keeps.
    pub fn spend_output(&mut self, text: &str) -> Result<(), Failure> {
        let left = self.output_left.checked_sub(text.len() + OVERHEAD);
        self.output_left = left.ok_or(Failure::Output(self.limits.output_kib))?;
        Ok(())
    }

    /// All memories and tables draw on one limit. Passing it is an error, since a refusal would surface as a bare trap.
    async fn grow(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
        unit: usize,
    ) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let bytes = self.memory_bytes.saturating_add(desired.saturating_sub(current).saturating_mul(unit));
        let mib = u32::try_from(bytes.div_ceil(1 << 20)).ok().filter(|mib| *mib <= self.limits.memory_mib);
        let mib = mib.ok_or(Failure::Memory(self.limits.memory_mib))?;
        if let Some(lease) = &mut self.lease {
            if mib > lease.most() {
                return Err(past_share(lease.most()).into());
            }
            self.clock.pause_for(lease.grow_to(mib)).await;
        }
        self.memory_bytes = bytes;
        Ok(true)
    }
}

fn past_share(mib: u32) -> Failure {
    Failure::Crashed(format!(
        "it asked for more than {mib} MiB, which is half of the memory for all plugins: raise --plugin-memory-mib"
    ))
}

#[async_trait]
impl ResourceLimiterAsync for Budget {
    async fn memory_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1).await
    }

    async fn table_growing(
        &mut self,
        current: usize,
        desired: usize,
        maximum: Option<usize>,
    ) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>()).await
    }

    fn instances(&self) -> usize {
        MAX_INSTANCES
    }

    fn tables(&self) -> usize {
        MAX_TABLES
    }

    fn memories(&self) -> usize {
        MAX_MEMORIES
    }
}
