//! A WASI with nothing in it.

use std::time::Duration;

use wasmtime::component::ResourceTable;
use wasmtime_wasi::{HostWallClock, WasiCtx, WasiCtxView};

use crate::runtime::MAX_HANDLES;

/// The most that the host allocates for one request of random bytes.
const MAX_RANDOM_BYTES: u64 = 64 << 10;

pub struct Wasi {
    ctx: WasiCtx,
    table: ResourceTable,
}

impl Wasi {
    /// Its wall clock stands at this time since 1970.
    pub fn new(now: Duration) -> Wasi {
        let mut ctx = WasiCtx::builder();
        ctx.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        ctx.max_random_size(MAX_RANDOM_BYTES).wall_clock(StoppedClock(now));
        let mut table = ResourceTable::new();
        table.set_max_capacity(MAX_HANDLES);
        Wasi { ctx: ctx.build(), table }
    }

    pub fn view(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.ctx, table: &mut self.table }
    }
}

/// Gives a language's own clock the call's time, so that its plugins too can be simulated.
struct StoppedClock(Duration);

impl HostWallClock for StoppedClock {
    fn resolution(&self) -> Duration {
        Duration::from_millis(1)
    }

    fn now(&self) -> Duration {
        self.0
    }
}
