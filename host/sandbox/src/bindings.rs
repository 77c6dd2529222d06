//! What wasmtime generates from the WIT.

wasmtime::component::bindgen!({ world: "full", imports: { default: trappable }, exports: { default: async } });

pub use self::{
    exports::tranche::plugin::{action, metadata, report, select, validate},
    tranche::plugin::{clusters, context, effects, log},
};

/// The start of the name of each of the package's interfaces.
pub const PACKAGE: &str = "tranche:plugin/";
/// The versions of the package that work with this host differ only after this.
pub const SERIES: &str = "0.1.";
