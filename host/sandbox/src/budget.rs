//! What one call has left of its memory, output, host calls and requests.

use std::time::{Duration, Instant};

use tranche_api::plugin::Limits;
use tranche_core::hook::Failure;
use wasmtime::ResourceLimiter;

/// Calls of `tranche:plugin` functions. Those of WASI leave nothing behind, and are bounded by time.
const MAX_HOST_CALLS: u32 = 100_000;
/// Core instances, memories and tables, each. Every memory reserves gigabytes of address space.
const MAX_INSTANCES: usize = 100;
const MAX_MEMORIES: usize = 8;
const MAX_TABLES: usize = 32;
/// What each piece of output costs beside its length, so that empty ones are not free.
const OVERHEAD: usize = 16;

/// What a call used, in the terms of its limits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Usage {
    /// Wall time, host calls included.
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
    began: Instant,
    memory_left: usize,
    output_left: usize,
    calls_left: u32,
    requests_left: u32,
}

impl Budget {
    pub fn new(limits: &Limits) -> Budget {
        Budget {
            limits: limits.clone(),
            began: Instant::now(),
            memory_left: (limits.memory_mib as usize).saturating_mul(1 << 20),
            output_left: (limits.output_kib as usize).saturating_mul(1 << 10),
            calls_left: MAX_HOST_CALLS,
            requests_left: limits.requests,
        }
    }

    /// What is spent so far. Wasm memory never shrinks, so that is its peak.
    pub fn usage(&self, time: Duration) -> Usage {
        let whole = Budget::new(&self.limits);
        Usage {
            time,
            memory_bytes: whole.memory_left - self.memory_left,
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

    pub fn millis_left(&self) -> u32 {
        self.limits.time_millis.saturating_sub(self.began.elapsed().as_millis().try_into().unwrap_or(u32::MAX))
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
    fn grow(&mut self, current: usize, desired: usize, maximum: Option<usize>, unit: usize) -> wasmtime::Result<bool> {
        if maximum.is_some_and(|maximum| desired > maximum) {
            return Ok(false);
        }
        let left = self.memory_left.checked_sub(desired.saturating_sub(current).saturating_mul(unit));
        self.memory_left = left.ok_or(Failure::Memory(self.limits.memory_mib))?;
        Ok(true)
    }
}

impl ResourceLimiter for Budget {
    fn memory_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, 1)
    }

    fn table_growing(&mut self, current: usize, desired: usize, maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.grow(current, desired, maximum, size_of::<usize>())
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
