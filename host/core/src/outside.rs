//! What a plugin may ask the host to fetch for it during a call.

use std::pin::Pin;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tranche_api::{
    Name,
    plugin::{Endpoint, GroupKind, Source},
};

/// The largest component. One built from Python, the largest kind, takes 18 MB.
pub const MAX_COMPONENT_BYTES: usize = 32 << 20;

/// The digest of `bytes`, as `sha256:<hex>`.
pub fn sha256(bytes: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(bytes)))
}

/// A read of hub objects of one kind.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct HubQuery {
    /// Their kind. The hub's preferred version is read.
    pub kind: GroupKind,
    /// Their namespace; empty for all namespaces, and for a cluster-scoped kind.
    pub namespace: Name,
    /// The one object to read; `None` to list.
    pub name: Option<Name>,
    /// A label selector, as kubectl takes it.
    pub labels: String,
    /// Where the last page ended.
    pub after: Option<String>,
    /// The most objects in a page.
    pub limit: u32,
}

/// A page of hub objects.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct HubPage {
    /// The objects. An object that was asked for by name and does not exist gives none.
    pub objects: Vec<serde_json::Value>,
    /// Where the next page begins.
    pub next: Option<String>,
}

/// The error of a read of a kind that the hub lacks. Its wording is part of the contract with plugins.
pub fn unserved(kind: &GroupKind) -> String {
    format!("the hub does not serve {kind}")
}

/// An HTTP request to a named endpoint.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpRequest {
    /// The endpoint's name.
    pub endpoint: Name,
    /// The method.
    pub method: String,
    /// The path under the endpoint's base URL, with its query.
    pub path: String,
    /// The headers.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

/// An HTTP reply.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct HttpReply {
    /// The status code.
    pub status: u16,
    /// The headers.
    pub headers: Vec<(String, String)>,
    /// The body.
    pub body: Vec<u8>,
}

/// The bytes of a component.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Fetched {
    /// The bytes.
    pub bytes: Vec<u8>,
    /// For an OCI source: the artifact that the reference stood for.
    pub resolved: String,
}

/// An answer that is on its way. An error is a message that the plugin, or a condition, may show.
pub type Later<'a, T> = Pin<Box<dyn Future<Output = Result<T, String>> + Send + 'a>>;

/// The world beyond a call: the real one under the controller, and a made-up one in the simulator.
///
/// The sandbox has checked the grants before it asks, and drops a future whose call has run out of time.
pub trait Outside: Send + Sync {
    /// The bytes of a component that is not built in. Given a digest, those that have it.
    fn fetch<'a>(&'a self, source: &'a Source, pin: Option<&'a str>) -> Later<'a, Fetched>;

    /// A page of hub objects, of no more than `most_bytes`.
    fn read_hub(&self, query: HubQuery, most_bytes: usize) -> Later<'_, HubPage>;

    /// The reply to a request, whose body may have no more than `most_bytes`.
    fn http<'a>(
        &'a self,
        endpoint: &'a Endpoint,
        request: HttpRequest,
        dry_run: bool,
        most_bytes: usize,
    ) -> Later<'a, HttpReply>;

    /// The seed of the call's random bytes; `None` if nobody needs to repeat them.
    fn random_seed(&self) -> Option<[u8; 32]> {
        None
    }

    /// What to tell a plugin that asks for its time left, given what the real clock says.
    fn millis_left(&self, real: u32) -> u32 {
        real
    }
}
