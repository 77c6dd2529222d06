//! Why the sandbox or a component cannot be put to work.

use std::io;

use tranche_api::Name;
use tranche_core::hook::{Failure, Point};

use crate::{
    bindings::SERIES,
    source::{MAX_MIB, builtins},
};

/// This machine cannot run WebAssembly.
#[derive(Debug, thiserror::Error)]
#[error("cannot start the plugin sandbox: {0:#}")]
pub struct StartError(pub(crate) wasmtime::Error);

/// Why a component cannot be loaded. Each message is whole, and fit for a condition.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LoadError {
    #[error("spec.source is empty: set either builtin or file")]
    NoSource,
    #[error("spec.source has both builtin and file: keep one")]
    TwoSources,
    #[error("there is no built-in plugin {:?}: use one of {}", .0, list(builtins()))]
    UnknownBuiltin(Name),
    #[error("cannot read {path:?}: {cause}")]
    Unreadable { path: String, cause: io::Error },
    #[error("{0:?} is larger than the limit of {MAX_MIB} MiB for a component")]
    TooBig(String),
    #[error("the file is not WebAssembly: give the path of a built component")]
    NotWasm,
    #[error("the file is a core WebAssembly module, not a component: wrap it with `wasm-tools component new`")]
    CoreModule,
    #[error("the component cannot be compiled: {0}")]
    Malformed(String),
    #[error("the component uses {0}, but this host has version {SERIES}x of tranche:plugin: rebuild it against that")]
    WitVersion(String),
    #[error("the component needs an import that this host does not offer: {0}")]
    Import(String),
    #[error("the component is no Tranche plugin: it does not export tranche:plugin/metadata")]
    NoMetadata,
    #[error("the component, asked for its metadata, {0}")]
    Describe(Failure),
    #[error("the component's metadata is invalid: {0}")]
    Metadata(String),
    #[error(
        "the component names the point {:?}, which this host does not know: upgrade Tranche, or use one of {}",
        .0, list(Point::ALL.into_iter().map(Point::name))
    )]
    UnknownPoint(String),
    #[error("the component asks for the grant {0:?}, which this host does not know: upgrade Tranche")]
    UnknownGrant(String),
    #[error("the component names the point {point:?}, but does not export its hook as the WIT defines it: {cause}")]
    MissingHook { point: &'static str, cause: String },
    #[error("loading was interrupted: {0}")]
    Interrupted(#[from] tokio::task::JoinError),
}

fn list(names: impl Iterator<Item = &'static str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}
