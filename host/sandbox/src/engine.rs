//! The settings of wasmtime, on which the process that compiles and the one that runs the code must agree.

use rustix::process::{Resource, getrlimit};
use wasmtime::Config;

const GUEST_STACK: usize = 512 << 10;
/// Host functions run on the guest's stack, in what the guest may not use. Overflowing it would abort the process.
const WHOLE_STACK: usize = 2 << 20;
/// How far a memory grows before it is moved, and the guard around it, where address space is limited.
const GROWTH: u64 = 32 << 20;
const GUARD: u64 = 64 << 10;

/// These depend on the process's limit on address space, which a child inherits.
pub fn config() -> Config {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(GUEST_STACK).async_stack_size(WHOLE_STACK);
    config.wasm_backtrace_max_frames(None);
    // By default each memory reserves over 4 GiB, so that code needs no bounds checks. That is faster to compile and
    // to run, but does not fit under `ulimit -v`.
    if getrlimit(Resource::As).current.is_some() {
        config.memory_reservation(0).memory_reservation_for_growth(GROWTH).memory_guard_size(GUARD);
    }
    config
}
