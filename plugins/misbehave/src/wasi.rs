//! The little of WASI that the plugin abuses. The `wasm32-unknown-unknown` target imports none by itself.

#![allow(unsafe_code, reason = "generated code for the canonical ABI")]

use std::time::Duration;

pub use wasi::random::random::get_random_bytes as random_bytes;

wit_bindgen::generate!({
    inline: "
        package tranche:misbehave;
        world imports {
            import wasi:clocks/monotonic-clock@0.2.0;
            import wasi:random/random@0.2.0;
        }
        package wasi:io@0.2.0 {
            interface poll { resource pollable { block: func(); } }
        }
        package wasi:clocks@0.2.0 {
            interface monotonic-clock {
                use wasi:io/poll@0.2.0.{pollable};
                subscribe-duration: func(when: u64) -> pollable;
            }
        }
        package wasi:random@0.2.0 {
            interface random { get-random-bytes: func(len: u64) -> list<u8>; }
        }
    ",
    generate_all,
});

pub fn sleep(duration: Duration) {
    wasi::clocks::monotonic_clock::subscribe_duration(duration.as_nanos() as u64).block();
}
