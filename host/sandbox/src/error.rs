//! Why the sandbox or a component cannot be put to work.

use std::sync::Arc;

use strum::VariantArray;
use tokio::task::JoinError;
use tranche_api::Name;
use tranche_core::{
    grants::Denial,
    hook::{Failure, Point},
    outside::MAX_COMPONENT_BYTES,
};

use crate::source::builtins;

/// This machine cannot run WebAssembly.
#[derive(Debug, thiserror::Error)]
#[error("cannot start the plugin sandbox: {0:#}")]
pub struct StartError(pub(crate) wasmtime::Error);

/// Why a component cannot be loaded. Each message is whole, and fit for a condition.
#[derive(Clone, Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
pub enum LoadError {
    #[error("spec.source is empty: set one of builtin, file, configMap and oci")]
    NoSource,
    #[error("spec.source has {0}: keep one")]
    SeveralSources(String),
    #[error("there is no built-in plugin {:?}: use one of {}", .0, list(builtins()))]
    UnknownBuiltin(Name),
    #[error("{0}")]
    Fetch(String),
    #[error("the component has the digest {found}, not {wanted}")]
    Digest { wanted: Name, found: Name },
    #[error("the component is larger than the limit of {} MiB", MAX_COMPONENT_BYTES >> 20)]
    TooBig,
    #[error("the source is not WebAssembly: give a built component")]
    NotWasm,
    #[error("the source is a core WebAssembly module, not a component: wrap it with `wasm-tools component new`")]
    CoreModule,
    #[error("the component cannot be compiled: {0}")]
    Malformed(String),
    #[error("compiling the component was stopped at the limit of {0} s of CPU time")]
    CompileTime(u64),
    #[error("compiling the component was stopped at the limit of {0} MiB of memory")]
    CompileMemory(u64),
    #[error("the component's compiled code is larger than the limit of {0} MiB")]
    TooMuchCode(usize),
    #[error("the component uses {interface}, but this host has version {ours} of {package}: rebuild it against that")]
    WitVersion { interface: String, package: &'static str, ours: &'static str },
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
        .0, list(Point::VARIANTS.iter().map(|point| point.name()))
    )]
    UnknownPoint(String),
    #[error("the component asks for the grant {0:?}, which this host does not know: upgrade Tranche")]
    UnknownGrant(String),
    #[error("the component names the point {point:?}, but does not export its hook as the WIT defines it: {cause}")]
    MissingHook { point: &'static str, cause: String },
    #[error("the component's settings schema cannot be used: {0}")]
    Schema(String),
    #[error("spec.settings do not fit the component's schema: {0}")]
    Settings(String),
    #[error("spec.grants.http has a fault in {0}")]
    Endpoint(Denial),
    #[error("loading was interrupted: {0}")]
    Interrupted(#[source] Arc<JoinError>),
    #[error("this host cannot load the component now: {0}")]
    Host(String),
}

impl From<JoinError> for LoadError {
    fn from(error: JoinError) -> LoadError {
        LoadError::Interrupted(error.into())
    }
}

impl LoadError {
    /// Whether compiling and describing the same bytes again may end otherwise. A busy machine can make a sound
    /// component late with its metadata, since that limit is on wall time.
    pub(crate) fn is_transient(&self) -> bool {
        matches!(self, LoadError::Interrupted(_) | LoadError::Host(_) | LoadError::Describe(Failure::Time(_)))
    }
}

fn list(names: impl Iterator<Item = &'static str>) -> String {
    names.collect::<Vec<_>>().join(", ")
}
