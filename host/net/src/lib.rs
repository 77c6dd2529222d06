//! What leaves the hub: [`Http`] makes plugins' requests, [`Sources`] fetches their components, and [`Graphs`] asks
//! update graphs.
//!
//! The first two read Secrets and ConfigMaps through a [`SecretReader`], and are meant to be made once and shared. [`push`] and
//! [`pull`] move a component to and from a registry without a hub. Every future here needs a tokio runtime, and may be
//! dropped at any point. An error's message holds its causes.

mod cache;
mod client;
mod copies;
mod digest;
mod graph;
mod http;
mod oci;
mod resolver;
mod secrets;
mod sources;

pub use tranche_core::outside::MAX_COMPONENT_BYTES;

pub use crate::{
    client::provider,
    copies::{ComponentCopy, Copies},
    digest::{is_sha256, sha256},
    graph::Graphs,
    http::{Http, HttpError},
    oci::{Access, RealmError, RegistryError, WasmArtifact, pull, push},
    secrets::{Data, DataFuture, SecretError, SecretReader},
    sources::{SourceError, Sources},
};
