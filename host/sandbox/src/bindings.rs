//! What wasmtime generates from the WIT.

wasmtime::component::bindgen!({
    path: "wit",
    world: "full",
    imports: {
        "tranche:plugin/hub": async | trappable,
        "tranche:plugin/http": async | trappable,
        "tranche:plugin/objects": async | trappable,
        default: trappable,
    },
    exports: { default: async },
});

pub use self::{
    exports::tranche::{
        inspect::inspect,
        plugin::{action, gate, metadata, report, select, validate},
    },
    tranche::plugin::{clusters, context, effects, events, holds, http, hub, log, objects, results, spokes, state},
};

/// Each package, and the versions of it that work with this host. An `x` stands for any number.
pub const PACKAGES: [(&str, &str); 2] = [("tranche:plugin", "0.1.x"), ("tranche:inspect", "0.0.1")];
