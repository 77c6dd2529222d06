//! Why a plugin may not do something, and the limits that those reasons name.

use std::net::IpAddr;

use http::Method;
use tranche_api::{Name, labels::SyntaxError};

/// The most that the API server takes in all of an object's annotations.
pub(super) const MAX_ANNOTATION: usize = 256 << 10;

pub(super) const MAX_HEADERS: usize = 64;
/// For the path, the query and the headers together.
pub(super) const MAX_HEAD_BYTES: usize = 32 << 10;

/// Why a plugin may not do something.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Denial {
    /// The Plugin lacks a grant.
    #[error("{what} is not granted: the Plugin needs it in spec.grants.{grant}")]
    NotGranted {
        /// What was tried.
        what: String,
        /// The grant that would allow it.
        grant: &'static str,
    },
    /// The API server would refuse it.
    #[error(transparent)]
    Illegal(#[from] SyntaxError),
    /// Changing a cluster's `name` label would enforce policies on the wrong cluster, or on none.
    #[error("the label \"name\" cannot be changed, since Placements select clusters by it: use another key")]
    NameLabel,
    /// The API server would refuse an annotation of this size.
    #[error("an annotation may have {} KiB: use a shorter value", MAX_ANNOTATION >> 10)]
    HugeAnnotation,
    /// Secrets on spokes cannot be granted.
    #[error("Secrets on a spoke can be neither read nor made")]
    SpokeSecret,
    /// The cluster is not in the rollout's plan.
    #[error("cluster {0} is not in this rollout's plan")]
    NotPlanned(Name),
    /// The cluster is none of the call's business.
    #[error("cluster {0} is not one that this action was called about")]
    OtherCluster(Name),
    /// An endpoint's grant does not cover a request, or where it led.
    #[error("endpoint {endpoint}: {refusal}")]
    Http {
        /// The endpoint's name.
        endpoint: Name,
        /// What it does not cover.
        refusal: Refusal,
    },
}

/// What an endpoint's grant does not cover.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Refusal {
    /// The endpoint is not well-formed, so it covers nothing.
    #[error("{0}")]
    Malformed(String),
    /// The method is not listed.
    #[error("the method {0:?} is not among its methods")]
    Method(String),
    /// The method could change something.
    #[error("{0} is not sent in a dry run; only GET is")]
    DryRun(Method),
    /// Servers differ on where the path leads.
    #[error("the path {0:?} has an empty or dot segment, an encoded slash, a backslash, or another ambiguous part")]
    AmbiguousPath(String),
    /// The path is outside the base URL or the prefixes.
    #[error("the path {0:?} is not under its url and pathPrefixes")]
    Path(String),
    /// Only the host sets this header.
    #[error("the header {0:?} is not one that a plugin may set")]
    ReservedHeader(String),
    /// HTTP cannot carry this header.
    #[error("the header {0:?} has an illegal name or value")]
    IllegalHeader(String),
    /// The request's head is past its limits.
    #[error("a request may have {MAX_HEADERS} headers, and {MAX_HEAD_BYTES} bytes of path and headers")]
    HeadTooBig,
    /// A redirect leaves the grant. The target's path and query are left out, since they may hold a token.
    #[error("it redirected to a URL at {0} that is not under its url and pathPrefixes")]
    Redirect(String),
    /// The host's name resolved to an address outside the networks.
    #[error("its host resolves to {0}, which needs a place in its networks")]
    Address(IpAddr),
    /// A proxy resolves the name, so the networks cannot be held to.
    #[error("its networks cannot be checked through a proxy: add its host to NO_PROXY, or list no networks")]
    Proxied,
}
