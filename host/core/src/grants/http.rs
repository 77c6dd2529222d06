//! Which HTTP requests an endpoint's grant covers, and where they may lead.

mod parse;
mod path;
mod rule;
#[cfg(test)]
mod tests;

use itertools::Itertools;
use tranche_api::plugin::{Endpoint, Grants};

pub use super::denial::Refusal;
pub use rule::{Allowed, EndpointRule};

use self::rule::quote;
use super::Denial;
use crate::outside::HttpRequest;

/// Checks a plugin's request, and gives the endpoint to send it to.
pub fn check<'a>(grants: &'a Grants, request: &HttpRequest, dry_run: bool) -> Result<&'a Endpoint, Denial> {
    let endpoint = grants.http.iter().find(|endpoint| endpoint.name == request.endpoint).ok_or_else(|| {
        Denial::NotGranted { what: format!("the endpoint {:?}", quote(&request.endpoint)), grant: "http" }
    })?;
    EndpointRule::new(endpoint)?.request(request, dry_run)?;
    Ok(endpoint)
}

/// Checks that a Plugin's endpoints are well-formed and have different names.
pub fn check_endpoints(grants: &Grants) -> Result<(), Denial> {
    if let Some(name) = grants.http.iter().map(|endpoint| &endpoint.name).duplicates().next() {
        return Err(Denial::Http { endpoint: name.clone(), refusal: Refusal::Malformed("it is listed twice".into()) });
    }
    grants.http.iter().try_for_each(|endpoint| EndpointRule::new(endpoint).map(drop))
}
