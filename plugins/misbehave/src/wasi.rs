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
            import wasi:cli/environment@0.2.0;
            import wasi:cli/stdout@0.2.0;
            import wasi:filesystem/preopens@0.2.0;
            import wasi:sockets/tcp-create-socket@0.2.0;
            import wasi:sockets/udp-create-socket@0.2.0;
        }
        package wasi:io@0.2.0 {
            interface poll { resource pollable { block: func(); } }
            interface error { resource error; }
            interface streams {
                use error.{error};
                variant stream-error { last-operation-failed(error), closed }
                resource output-stream { write-zeroes: func(len: u64) -> result<_, stream-error>; }
            }
        }
        package wasi:cli@0.2.0 {
            interface environment { get-environment: func() -> list<tuple<string, string>>; }
            interface stdout {
                use wasi:io/streams@0.2.0.{output-stream};
                get-stdout: func() -> output-stream;
            }
        }
        package wasi:filesystem@0.2.0 {
            interface types { resource descriptor; }
            interface preopens {
                use types.{descriptor};
                get-directories: func() -> list<tuple<descriptor, string>>;
            }
        }
        package wasi:sockets@0.2.0 {
            interface network {
                enum ip-address-family { ipv4, ipv6 }
                enum error-code {
                    unknown, access-denied, not-supported, invalid-argument, out-of-memory, timeout,
                    concurrency-conflict, not-in-progress, would-block, invalid-state, new-socket-limit,
                    address-not-bindable, address-in-use, remote-unreachable, connection-refused, connection-reset,
                    connection-aborted, datagram-too-large, name-unresolvable, temporary-resolver-failure,
                    permanent-resolver-failure,
                }
            }
            interface tcp { resource tcp-socket; }
            interface udp { resource udp-socket; }
            interface tcp-create-socket {
                use network.{error-code, ip-address-family};
                use tcp.{tcp-socket};
                create-tcp-socket: func(address-family: ip-address-family) -> result<tcp-socket, error-code>;
            }
            interface udp-create-socket {
                use network.{error-code, ip-address-family};
                use udp.{udp-socket};
                create-udp-socket: func(address-family: ip-address-family) -> result<udp-socket, error-code>;
            }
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

pub fn write_zeroes(count: u64) {
    drop(wasi::cli::stdout::get_stdout().write_zeroes(count));
}

pub fn files() -> String {
    let folders = wasi::filesystem::preopens::get_directories();
    format!("{} folders, {} variables", folders.len(), wasi::cli::environment::get_environment().len())
}

pub fn sockets() -> String {
    use wasi::sockets::{
        network::{ErrorCode, IpAddressFamily::Ipv4},
        tcp_create_socket, udp_create_socket,
    };
    let say = |error: Option<ErrorCode>| error.map_or("open", |code| code.name());
    let (tcp, udp) = (tcp_create_socket::create_tcp_socket(Ipv4), udp_create_socket::create_udp_socket(Ipv4));
    format!("TCP {}, UDP {}", say(tcp.err()), say(udp.err()))
}
