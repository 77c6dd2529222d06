//! Whether an endpoint is well-formed.

use http::{HeaderName, Method, header::AUTHORIZATION};
use ipnet::IpNet;
use itertools::Itertools;
use tranche_api::plugin::{Credentials, CredentialsType, Endpoint};
use url::Url;

use super::{
    Refusal, path,
    rule::{EndpointRule, find_method, is_reserved, literal_address},
};
use crate::grants::Denial;

/// TRACE is missing because its reply holds the credentials, and CONNECT because it leads anywhere.
const METHODS: [Method; 7] =
    [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];

impl EndpointRule {
    /// Reads an endpoint.
    pub fn new(endpoint: &Endpoint) -> Result<EndpointRule, Denial> {
        rule(endpoint)
            .map_err(|fault| Denial::Http { endpoint: endpoint.name.clone(), refusal: Refusal::Malformed(fault) })
    }
}

/// An endpoint's rule, or its first fault.
fn rule(endpoint: &Endpoint) -> Result<EndpointRule, String> {
    let base = parse_url("url", &endpoint.url)?;
    ensure(!endpoint.name.is_empty(), "it needs a name")?;
    ensure(!endpoint.methods.is_empty(), "it needs at least one method")?;
    ensure(base.query().is_none() && path::is_plain(base.path()), "its url must have a plain path and no query")?;
    let mut roots: Vec<_> = endpoint.path_prefixes.iter().map(|prefix| parse_root(&base, prefix)).try_collect()?;
    if roots.is_empty() {
        roots.push(base.path().into());
    }
    let rule = EndpointRule {
        name: endpoint.name.clone(),
        roots,
        methods: endpoint.methods.iter().map(|method| parse_method(method)).try_collect()?,
        networks: endpoint.networks.iter().map(|network| parse_network(network)).try_collect()?,
        credentials_header: endpoint.credentials.as_ref().map_or(Ok(None), |given| parse_credentials(given, &base))?,
        base,
    };
    // Nothing resolves an address, so this is its only check.
    let within = |address| rule.networks.is_empty() || rule.address(address).is_ok();
    ensure(literal_address(&rule.base).is_none_or(within), "its url is an address outside its networks")?;
    Ok(rule)
}

fn ensure(holds: bool, fault: &str) -> Result<(), String> {
    if holds { Ok(()) } else { Err(fault.into()) }
}

fn parse_method(name: &str) -> Result<Method, String> {
    find_method(&METHODS, name).ok_or_else(|| format!("the method {name:?} is none of {}", METHODS.iter().join(", ")))
}

fn parse_network(network: &str) -> Result<IpNet, String> {
    network.parse().map_err(|_| format!("the network {network:?} is not in CIDR form, such as 10.0.0.0/8"))
}

/// The fault never repeats the URL, which may hold a password.
fn parse_url(field: &str, text: &str) -> Result<Url, String> {
    let url = Url::parse(text).map_err(|cause| format!("its {field} is not a URL: {cause}"))?;
    ensure(matches!(url.scheme(), "http" | "https"), &format!("its {field} must begin with https:// or http://"))?;
    let bare = url.username().is_empty() && url.password().is_none() && url.fragment().is_none();
    ensure(bare, &format!("its {field} must have no user, password or fragment"))?;
    Ok(url)
}

fn parse_root(base: &Url, prefix: &str) -> Result<String, String> {
    let url = path::append(base, prefix).filter(|url| url.query().is_none());
    url.map(|url| url.path().into()).ok_or_else(|| format!("the path prefix {prefix:?} is not a plain path"))
}

/// Gives the header that carries them.
fn parse_credentials(credentials: &Credentials, base: &Url) -> Result<Option<HeaderName>, String> {
    let Credentials { type_, secret, header, token_url, .. } = credentials;
    let named = !secret.namespace.is_empty() && !secret.name.is_empty();
    ensure(named, "its credentials need a Secret's namespace and name")?;
    match type_ {
        CredentialsType::Header if !header.is_empty() => match HeaderName::try_from(header) {
            Ok(name) if !is_reserved(&name) => Ok(Some(name)),
            _ => Err(format!("the header {header:?} cannot carry credentials")),
        },
        CredentialsType::Header | CredentialsType::Basic => Ok(Some(AUTHORIZATION)),
        CredentialsType::OAuth2 => parse_url("tokenURL", token_url).map(|_| Some(AUTHORIZATION)),
        CredentialsType::ClientCertificate => {
            ensure(base.scheme() == "https", "a client certificate needs an https:// url").map(|()| None)
        }
    }
}
