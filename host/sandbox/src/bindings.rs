//! What wasmtime generates from the WIT.

wasmtime::component::bindgen!({
    path: "wit",
    inline: "package tranche:host; world full {
        import tranche:plugin/context@0.1.0; import tranche:plugin/clusters@0.1.0;
        import tranche:plugin/effects@0.1.0; import tranche:plugin/log@0.1.0;
        export tranche:plugin/metadata@0.1.0; export tranche:plugin/validate@0.1.0;
        export tranche:plugin/select@0.1.0; export tranche:plugin/action@0.1.0; export tranche:plugin/report@0.1.0;
    }",
    world: "tranche:host/full",
    imports: { default: trappable },
    exports: { default: async },
});

pub use self::{
    exports::tranche::plugin::{action, metadata, report, select, validate},
    tranche::plugin::{clusters, context, effects, log},
};

/// The start of the name of each of the package's interfaces.
pub const PACKAGE: &str = "tranche:plugin/";
/// The versions of the package that work with this host differ only after this.
pub const SERIES: &str = "0.1.";
