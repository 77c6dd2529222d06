//! Holds a client's connections to the addresses that a rule allows.

use std::{error::Error, net::IpAddr, sync::Arc};

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{
    ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
};
use url::Url;

/// Whether the proxy variables send this URL through a proxy, which does not tell the address that it dials.
pub fn is_proxied(url: &Url) -> bool {
    url.as_str().parse().is_ok_and(|uri| Matcher::from_env().intercept(&uri).is_some())
}

/// Has a client connect directly, and only to those addresses of a name that pass `check`. If none does, the
/// request's error has the refusal among its causes.
///
/// An address that a URL spells out is not resolved, so the caller must check that.
pub fn only_to<E>(
    builder: ClientBuilder,
    check: impl Fn(IpAddr) -> Result<(), E> + Send + Sync + 'static,
) -> ClientBuilder
where
    E: Error + Send + Sync + 'static,
{
    builder.no_proxy().dns_resolver(CheckedResolver(Arc::new(check)))
}

/// The connection dials what this gives, so a name cannot resolve one way for the check and another for the use.
struct CheckedResolver<E>(Arc<dyn Fn(IpAddr) -> Result<(), E> + Send + Sync>);

impl<E: Error + Send + Sync + 'static> Resolve for CheckedResolver<E> {
    fn resolve(&self, name: Name) -> Resolving {
        let check = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let (mut allowed, mut denial) = (Vec::new(), None);
            for address in found {
                match check(address.ip()) {
                    Ok(()) => allowed.push(address),
                    Err(denied) => denial = Some(denied),
                }
            }
            match denial {
                Some(denial) if allowed.is_empty() => Err(denial.into()),
                _ => Ok(Box::new(allowed.into_iter()) as Addrs),
            }
        })
    }
}
