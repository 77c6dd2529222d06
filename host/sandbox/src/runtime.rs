//! The wasmtime engine, and how one call is run within its time limit.
//!
//! A thread advances the engine's epoch while any call runs. At each tick a guest yields to the executor, or is
//! stopped if its time is up. A guest that sleeps in the host sees no ticks, so a timer bounds the call as well.

use std::{
    sync::{
        Arc, Weak,
        atomic::{AtomicUsize, Ordering},
    },
    thread::{self, Thread},
    time::Duration,
};

use tranche_core::hook::Failure;
use wasmtime::{
    CallHook, Engine, Store, Trap, UpdateDeadline,
    component::{HasSelf, Linker},
};

use crate::{
    answer::describe_error,
    bindings::Full,
    clock::Clock,
    compiler::{Compiler, Lanes},
    engine,
    host::Host,
    pool::Pool,
};

/// The longest that a guest keeps its thread.
const TICK: Duration = Duration::from_millis(5);
/// Live resources, such as WASI streams and timers.
pub const MAX_HANDLES: usize = 1000;
/// Part of the text of an error whose type wasmtime keeps private.
const OUT_OF_HOSTCALL_FUEL: &str = "fuel allocated for hostcalls";

pub struct Runtime {
    pub engine: Engine,
    pub linker: Linker<Host>,
    pub lanes: Lanes,
    pool: Arc<Pool>,
    ticker: Ticker,
}

impl Runtime {
    pub fn new(compiler: Compiler, memory_mib: u32) -> wasmtime::Result<Runtime> {
        let engine = Engine::new(engine::config().enable_compiler(matches!(compiler, Compiler::InProcess)))?;
        let (lanes, pool) = (Lanes::new(compiler), Pool::new(memory_mib));
        let mut linker = Linker::new(&engine);
        wasmtime_wasi::p2::add_to_linker_async(&mut linker)?;
        Full::add_to_linker::<_, HasSelf<_>>(&mut linker, |host| host)?;
        Ok(Runtime { ticker: Ticker::start(engine.clone())?, engine, linker, lanes, pool })
    }

    /// A store under the limits of the host's call.
    pub fn store(&self, mut host: Host) -> Store<Host> {
        host.budget.draw_on(self.pool.lease(host.call.plugin.clone(), host.call.limits.memory_mib));
        let output = host.budget.output_left();
        let mut store = Store::new(&self.engine, host);
        store.limiter_async(|host| &mut host.budget);
        // Stops an oversized value before it is copied out of the guest.
        store.set_hostcall_fuel(output);
        store.set_max_component_handles(MAX_HANDLES);
        // Only loops and calls within the guest see the epoch, so a straight run of slow imports would never stop.
        store.call_hook(|store, hook| match hook {
            CallHook::CallingHost if store.data().budget.is_out_of_time() => Err(Trap::Interrupt.into()),
            _ => Ok(()),
        });
        store.set_epoch_deadline(1);
        store.epoch_deadline_callback(|store| {
            Ok(if !store.data().budget.is_out_of_time() {
                // Unlike a plain yield, tokio's own lets timers and I/O go first.
                UpdateDeadline::YieldCustom(1, Box::pin(tokio::task::yield_now()))
            } else {
                UpdateDeadline::Interrupt
            })
        });
        store
    }

    /// Runs guest code, until its clock runs out.
    pub async fn run<T>(
        &self,
        clock: Arc<Clock>,
        guest: impl Future<Output = wasmtime::Result<T>>,
    ) -> wasmtime::Result<T> {
        let _ticking = self.ticker.tick();
        tokio::select! {
            biased;
            result = guest => result,
            () = clock.expired() => Err(Trap::Interrupt.into()),
        }
    }
}

/// Why a guest stopped, in the terms of its limits.
pub fn failure(error: &wasmtime::Error, host: &Host) -> Failure {
    if let Some(failure) = error.downcast_ref::<Failure>() {
        return failure.clone();
    }
    match error.downcast_ref::<Trap>() {
        Some(Trap::Interrupt) => Failure::Time(host.call.limits.time_millis),
        Some(Trap::StackOverflow) => Failure::Crashed("its stack overflowed".into()),
        _ if format!("{error:#}").contains(OUT_OF_HOSTCALL_FUEL) => Failure::Output(host.call.limits.output_kib),
        _ => Failure::Crashed(host.panic.clone().unwrap_or_else(|| describe_error(error))),
    }
}

/// The thread that advances the epoch. It sleeps while no call runs, and ends when this is dropped.
struct Ticker {
    running: Arc<AtomicUsize>,
    /// Declared last, so that the thread wakes to find `running` gone.
    thread: WakeOnDrop,
}

struct WakeOnDrop(Thread);

/// Keeps the epoch advancing.
struct Ticking<'a>(&'a AtomicUsize);

impl Ticker {
    fn start(engine: Engine) -> std::io::Result<Ticker> {
        let running = Arc::new(AtomicUsize::new(0));
        let watched = Arc::downgrade(&running);
        let thread = thread::Builder::new().name("plugin-ticker".into()).spawn(move || advance(&engine, &watched))?;
        Ok(Ticker { running, thread: WakeOnDrop(thread.thread().clone()) })
    }

    fn tick(&self) -> Ticking<'_> {
        self.running.fetch_add(1, Ordering::SeqCst);
        self.thread.0.unpark();
        Ticking(&self.running)
    }
}

fn advance(engine: &Engine, running: &Weak<AtomicUsize>) {
    while let Some(calls) = running.upgrade().map(|running| running.load(Ordering::SeqCst)) {
        if calls == 0 {
            thread::park();
        }
        thread::sleep(TICK);
        engine.increment_epoch();
    }
}

impl Drop for WakeOnDrop {
    fn drop(&mut self) {
        self.0.unpark();
    }
}

impl Drop for Ticking<'_> {
    fn drop(&mut self) {
        self.0.fetch_sub(1, Ordering::SeqCst);
    }
}
