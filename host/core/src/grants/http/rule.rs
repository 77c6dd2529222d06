//! Holds a request, its redirects and its addresses to one well-formed endpoint.

use std::net::IpAddr;

use http::{HeaderMap, HeaderName, HeaderValue, Method};
use ipnet::IpNet;
use itertools::Itertools;
use tranche_api::Name;
use url::{Host, Url};

use super::path;
use crate::{
    grants::denial::{Denial, MAX_HEAD_BYTES, MAX_HEADERS, Refusal},
    outside::HttpRequest,
    text::clip,
};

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
pub struct EndpointRule {
    pub(super) name: Name,
    pub(super) base: Url,
    /// Whole paths, each of which covers all below it.
    pub(super) roots: Vec<String>,
    pub(super) methods: Vec<Method>,
    pub(super) networks: Vec<IpNet>,
    pub(super) credentials_header: Option<HeaderName>,
}

impl EndpointRule {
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

pub(super) fn is_reserved(name: &HeaderName) -> bool {
    let name = fold(name);
    RESERVED.contains(&name.as_str()) || RESERVED_PREFIXES.iter().any(|prefix| name.starts_with(prefix))
}

/// As much of someone else's text as a message needs.
pub(super) fn quote(text: &str) -> String {
    clip(text.into(), 200)
}

pub(super) fn literal_address(url: &Url) -> Option<IpAddr> {
    match url.host()? {
        Host::Domain(_) => None,
        Host::Ipv4(address) => Some(address.into()),
        Host::Ipv6(address) => Some(address.into()),
    }
}

pub(super) fn find_method(methods: &[Method], name: &str) -> Option<Method> {
    methods.iter().find(|method| method.as_str().eq_ignore_ascii_case(name)).cloned()
}
