//! A WASI with nothing in it.

use std::time::Duration;

use rand::{RngExt, SeedableRng, rngs::StdRng};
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
    /// Its wall clock stands at this time since 1970. Given a seed, all that is random in it follows from that.
    pub fn new(now: Duration, seed: Option<[u8; 32]>) -> Wasi {
        let mut ctx = WasiCtx::builder();
        ctx.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
        ctx.max_random_size(MAX_RANDOM_BYTES).wall_clock(StoppedClock(now));
        if let Some(mut random) = seed.map(StdRng::from_seed) {
            ctx.insecure_random_seed(random.random()).insecure_random(StdRng::from_rng(&mut random));
            ctx.secure_random(random);
        }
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

#[cfg(test)]
mod tests {
    use wasmtime_wasi::p2::bindings::random::{insecure::Host as _, insecure_seed::Host as _, random::Host as _};

    use super::*;

    fn draw(seed: Option<[u8; 32]>) -> [u64; 3] {
        let mut wasi = Wasi::new(Duration::ZERO, seed);
        let random = wasi.ctx.random();
        [random.get_random_u64().unwrap(), random.get_insecure_random_u64().unwrap(), random.insecure_seed().unwrap().0]
    }

    #[test]
    fn a_seed_decides_every_source_of_random_bytes() {
        assert_eq!(draw(Some([1; 32])), draw(Some([1; 32])));
        for (one, other) in [(Some([1; 32]), Some([2; 32])), (None, None)] {
            assert!(draw(one).into_iter().zip(draw(other)).all(|(one, other)| one != other));
        }
    }
}
