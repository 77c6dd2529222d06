//! Which HTTP requests an endpoint's grant covers, and where they may lead.

mod parse;
mod path;
#[cfg(test)]
mod tests;

use std::net::IpAddr;

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use ipnet::IpNet;
use itertools::Itertools;
use tranche_api::{
    Name,
    plugin::{Endpoint, Grants},
};
use url::{Host, Url};

use super::Denial;
use crate::{outside::HttpRequest, text::clip};

/// Headers that frame the message or the connection, or that servers take in place of the host, path or method.
const RESERVED: [&str; 16] = [
    "connection",
    "content-length",
    "expect",
    "forwarded",
    "host",
    "http2-settings",
    "keep-alive",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
    "x-host",
    "x-http-method",
    "x-http-method-override",
    "x-method-override",
    "x-rewrite-url",
];
const RESERVED_PREFIXES: [&str; 3] = ["proxy-", "x-forwarded-", "x-original-"];

const MAX_HEADERS: usize = 64;
/// For the path, the query and the headers together.
const MAX_HEAD_BYTES: usize = 32 << 10;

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

/// Checks a plugin's request, and gives the endpoint to send it to.
pub fn check<'a>(grants: &'a Grants, request: &HttpRequest, dry_run: bool) -> Result<&'a Endpoint, Denial> {
    let endpoint = grants.http.iter().find(|endpoint| endpoint.name == request.endpoint).ok_or_else(|| {
        Denial::NotGranted { what: format!("the endpoint {:?}", quote(&request.endpoint)), grant: "http" }
    })?;
    Rule::new(endpoint)?.request(request, dry_run)?;
    Ok(endpoint)
}

/// Checks that a Plugin's endpoints are well-formed and have different names.
pub fn check_endpoints(grants: &Grants) -> Result<(), Denial> {
    if let Some(name) = grants.http.iter().map(|endpoint| &endpoint.name).duplicates().next() {
        return Err(Denial::Http { endpoint: name.clone(), refusal: Refusal::Malformed("it is listed twice".into()) });
    }
    grants.http.iter().try_for_each(|endpoint| Rule::new(endpoint).map(drop))
}

/// The head of a request that the grant covers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Allowed {
    /// The method.
    pub method: Method,
    /// The whole URL.
    pub url: Url,
    /// The plugin's headers.
    pub headers: HeaderMap,
}

/// A well-formed endpoint.
#[derive(Clone, Debug)]
pub struct Rule {
    name: Name,
    base: Url,
    /// Whole paths, each of which covers all below it.
    roots: Vec<String>,
    methods: Vec<Method>,
    networks: Vec<IpNet>,
    credentials_header: Option<HeaderName>,
}

impl Rule {
    /// Reads an endpoint.
    pub fn new(endpoint: &Endpoint) -> Result<Rule, Denial> {
        parse::rule(endpoint)
            .map_err(|fault| Denial::Http { endpoint: endpoint.name.clone(), refusal: Refusal::Malformed(fault) })
    }

    /// The base URL. Every request and redirect that passes has its origin.
    pub fn base(&self) -> &Url {
        &self.base
    }

    /// The header that carries the credentials, if one does.
    pub fn credentials_header(&self) -> Option<&HeaderName> {
        self.credentials_header.as_ref()
    }

    /// Checks a request.
    pub fn request(&self, request: &HttpRequest, dry_run: bool) -> Result<Allowed, Denial> {
        let header_bytes: usize = request.headers.iter().map(|(name, value)| name.len() + value.len()).sum();
        if request.headers.len() > MAX_HEADERS || request.path.len() + header_bytes > MAX_HEAD_BYTES {
            return Err(self.deny(Refusal::HeadTooBig));
        }
        let method = self.method(&request.method, dry_run)?;
        let url = path::append(&self.base, &request.path)
            .ok_or_else(|| self.deny(Refusal::AmbiguousPath(quote(&request.path))))?;
        if !self.covers(&url) {
            return Err(self.deny(Refusal::Path(quote(&request.path))));
        }
        let headers = request.headers.iter().map(|(name, value)| self.header(name, value)).try_collect()?;
        Ok(Allowed { method, url, headers })
    }

    /// Checks the request that follows `from` when its reply names a `location`, to be asked with `method`.
    pub fn redirect(&self, from: Allowed, location: &str, method: &Method, dry_run: bool) -> Result<Allowed, Denial> {
        let url = from.url.join(location).map_err(|_| self.deny(Refusal::Redirect("no valid address".into())))?;
        if !self.covers(&url) {
            return Err(self.deny(Refusal::Redirect(quote(&url.origin().ascii_serialization()))));
        }
        Ok(Allowed { method: self.method(method.as_str(), dry_run)?, url, ..from })
    }

    /// Checks an address that the URL's host resolved to.
    pub fn address(&self, address: IpAddr) -> Result<(), Denial> {
        let address = address.to_canonical();
        let allowed = match address {
            _ if !self.networks.is_empty() => self.networks.iter().any(|network| network.contains(&address)),
            IpAddr::V4(v4) => !(v4.is_loopback() || v4.is_link_local() || v4.octets()[0] == 0),
            IpAddr::V6(v6) => !(v6.is_loopback() || v6.is_unicast_link_local() || v6.is_unspecified()),
        };
        if allowed { Ok(()) } else { Err(self.deny(Refusal::Address(address))) }
    }

    /// Checks that the endpoint may be reached through a proxy, which does not tell the address that it dials.
    pub fn proxy(&self) -> Result<(), Denial> {
        let unchecked = !self.networks.is_empty() && literal_address(&self.base).is_none();
        if unchecked { Err(self.deny(Refusal::Proxied)) } else { Ok(()) }
    }

    fn covers(&self, url: &Url) -> bool {
        url.scheme() == self.base.scheme()
            && url.authority() == self.base.authority()
            && path::is_plain(url.path())
            && self.roots.iter().any(|root| path::is_under(url.path(), root))
    }

    fn method(&self, name: &str, dry_run: bool) -> Result<Method, Denial> {
        match find_method(&self.methods, name) {
            None => Err(self.deny(Refusal::Method(quote(name)))),
            Some(method) if dry_run && method != Method::GET => Err(self.deny(Refusal::DryRun(method))),
            Some(method) => Ok(method),
        }
    }

    fn header(&self, name: &str, value: &str) -> Result<(HeaderName, HeaderValue), Denial> {
        let (Ok(parsed), Ok(value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
            return Err(self.deny(Refusal::IllegalHeader(quote(name))));
        };
        if is_reserved(&parsed) || self.credentials_header.as_ref().is_some_and(|own| fold(own) == fold(&parsed)) {
            return Err(self.deny(Refusal::ReservedHeader(quote(name))));
        }
        Ok((parsed, value))
    }

    fn deny(&self, refusal: Refusal) -> Denial {
        Denial::Http { endpoint: self.name.clone(), refusal }
    }
}

/// Servers in the CGI tradition read `_` in a header's name as `-`.
fn fold(name: &HeaderName) -> String {
    name.as_str().replace('_', "-")
}

fn is_reserved(name: &HeaderName) -> bool {
    let name = fold(name);
    RESERVED.contains(&name.as_str()) || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// As much of someone else's text as a message needs.
fn quote(text: &str) -> String {
    clip(text.into(), 200)
}

fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

fn find_method(methods: &[Method], name: &str) -> Option<Method> {
    methods.iter().find(|method| method.as_str().eq_ignore_ascii_case(name)).cloned()
}
