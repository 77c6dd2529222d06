//! Sends instant queries.

use std::{collections::BTreeSet, time::Duration};

use tranche_sdk::{context, http::Request};

use crate::{promql, samples::Samples, settings::Metric};

pub const ENDPOINT: &str = "prometheus";
const PATH: &str = "/api/v1/query";

/// What is left of a call's time for its answer.
const RESERVE: Duration = Duration::from_millis(500);

/// One metric of these sites, at a time in seconds since 1970. An error is why nothing is known of any.
///
/// It stops short of the call's limits, so that the sites which have been judged by then keep their answers.
pub fn query(metric: &Metric, label: &str, sites: &BTreeSet<&str>, time: u64) -> Result<Samples, String> {
    let allowance = context::allowance();
    let timeout = allowance.time.saturating_sub(RESERVE);
    let samples = if allowance.requests == 0 || timeout.is_zero() {
        Err("the call has used up limits.requests or limits.timeMillis".into())
    } else {
        let query = promql::for_sites(&metric.query, label, sites.iter().copied());
        let reply = request(&query, time).timeout(timeout).send().map_err(|error| error.to_string());
        reply.and_then(|reply| Samples::read(reply.status, &reply.body, label))
    };
    samples.map_err(|why| format!("cannot read {}: {why}", metric.name))
}

/// Many names make a URL too long for some proxies. But a dry run sends only GETs.
fn request(query: &str, time: u64) -> Request {
    let pairs = [("query", query), ("time", &time.to_string())];
    let form = form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish();
    if context::dry_run() {
        return Request::get(ENDPOINT, &format!("{PATH}?{form}"));
    }
    Request::post(ENDPOINT, PATH).header("Content-Type", "application/x-www-form-urlencoded").body(form)
}
