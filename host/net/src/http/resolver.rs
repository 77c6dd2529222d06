//! Holds a client's connections to the addresses of its grant.

use hyper_util::client::proxy::matcher::Matcher;
use reqwest::{
    ClientBuilder,
    dns::{Addrs, Name, Resolve, Resolving},
};
use tranche_core::grants::{Denial, http::EndpointRule};

/// An endpoint has one origin, so its client either always goes through a proxy or never does.
pub fn confine(builder: ClientBuilder, rule: &EndpointRule) -> Result<ClientBuilder, Denial> {
    let proxy = rule.base().as_str().parse().ok().and_then(|base| Matcher::from_env().intercept(&base));
    match proxy {
        Some(_) => rule.proxy().map(|()| builder),
        None => Ok(builder.no_proxy().dns_resolver(CheckedResolver(rule.clone()))),
    }
}

/// The connection dials what this gives, so a name cannot resolve one way for the check and another for the use.
struct CheckedResolver(EndpointRule);

impl Resolve for CheckedResolver {
    fn resolve(&self, name: Name) -> Resolving {
        let rule = self.0.clone();
        Box::pin(async move {
            let found = tokio::net::lookup_host((name.as_str(), 0)).await?;
            let (mut allowed, mut denial) = (Vec::new(), None);
            for address in found {
                match rule.address(address.ip()) {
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
