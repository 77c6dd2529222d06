//! A made-up Prometheus. It evaluates no PromQL: a rule says what a query gives for each site.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
};

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tranche_api::{Name, Time};
use tranche_core::outside::{HttpReply, HttpRequest};
use url::form_urlencoded;

use super::{Since, SpokeClock};

/// The label that has a site's name, unless a rule gives another.
const SITE_LABEL: &str = "cluster";

/// The sites' metric series.
#[derive(Clone, Debug, Default)]
pub struct Metrics {
    /// What the clock reads at zero.
    pub zero: Time,
    /// Decides what each site draws from a range.
    pub seed: u64,
    /// Every site.
    pub fleet: BTreeSet<Name>,
    /// They apply in order. A site has no series until one gives it a value.
    pub rules: Vec<MetricRule>,
}

/// What some queries give for some sites from some time on.
#[derive(Clone, Debug)]
pub struct MetricRule {
    /// The endpoint's name.
    pub endpoint: Name,
    /// The text that those queries contain.
    pub query: String,
    /// The label that has a site's name in their results.
    pub label: Option<Name>,
    /// The sites; `None` for all.
    pub clusters: Option<BTreeSet<Name>>,
    /// From when on.
    pub since: Since,
    /// What it does to the value.
    pub change: MetricChange,
}

/// What a rule does to a site's value. Each site draws from a range once.
#[derive(Clone, Debug)]
pub enum MetricChange {
    /// It sets it.
    Value(RangeInclusive<f64>),
    /// It multiplies what the earlier rules give.
    Times(RangeInclusive<f64>),
    /// The site has no series.
    Absent,
}

impl Metrics {
    /// The reply to an instant query, if a rule names its endpoint. `enforced` tells when a site was first enforced.
    pub(super) fn answer(
        &self,
        request: &HttpRequest,
        now: TimeDelta,
        enforced: impl Fn(&str) -> Option<TimeDelta>,
    ) -> Option<HttpReply> {
        let (path, in_url) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let rules = self.rules.iter().enumerate().filter(|(_, rule)| rule.endpoint == request.endpoint).collect_vec();
        if rules.is_empty() || !path.ends_with("/api/v1/query") {
            return None;
        }
        let form: BTreeMap<_, _> =
            form_urlencoded::parse(in_url.as_bytes()).chain(form_urlencoded::parse(&request.body)).collect();
        let time = form.get("time").map_or(self.zero.checked_add_signed(now), |text| parse_time(text));
        let Some((query, time)) = form.get("query").zip(time) else {
            let error = "it needs a query, and a time in seconds or RFC 3339";
            return Some(reply(400, &json!({ "status": "error", "errorType": "bad_data", "error": error })));
        };
        let rules = rules.into_iter().filter(|(_, rule)| query.contains(&rule.query)).collect_vec();
        let label = rules.iter().rev().find_map(|(_, rule)| rule.label.as_deref()).unwrap_or(SITE_LABEL);
        let (now, seconds) = (time - self.zero, time.timestamp_millis() as f64 / 1000.0);
        let series = self.asked_for(query, label).into_iter().filter_map(|site| {
            // A sample from the very moment of enforcement is still one from before it.
            let clock = SpokeClock { now, enforced: enforced(site).filter(|enforced| *enforced < now) };
            let value = self.value(&rules, site, clock)?;
            Some(json!({ "metric": { label: site }, "value": [seconds, value.to_string()] }))
        });
        let data = json!({ "resultType": "vector", "result": series.collect_vec() });
        Some(reply(200, &json!({ "status": "success", "data": data })))
    }

    /// The sites that a matcher such as `cluster=~"a|b"` lists, or else all.
    fn asked_for(&self, query: &str, label: &str) -> Vec<&Name> {
        let pattern = query.split_once(&format!("{label}=~\"")).and_then(|(_, rest)| rest.split_once('"'));
        let list = pattern.map(|(pattern, _)| pattern.replace(r"\\.", "."));
        match list.filter(|list| list.chars().all(|c| c.is_ascii_alphanumeric() || "-.|".contains(c))) {
            Some(list) => list.split('|').unique().filter_map(|name| self.fleet.get(name)).collect(),
            None => self.fleet.iter().collect(),
        }
    }

    fn value(&self, rules: &[(usize, &MetricRule)], site: &Name, clock: SpokeClock) -> Option<f64> {
        let applies = |rule: &MetricRule| {
            rule.clusters.as_ref().is_none_or(|clusters| clusters.contains(site))
                && rule.since.begins(clock).is_some_and(|time| time <= clock.now)
        };
        let mut value = None;
        for (position, rule) in rules.iter().filter(|(_, rule)| applies(rule)) {
            value = match &rule.change {
                MetricChange::Value(range) => Some(self.draw(range, *position, site)),
                MetricChange::Times(range) => value.map(|value| value * self.draw(range, *position, site)),
                MetricChange::Absent => None,
            };
        }
        value
    }

    fn draw(&self, range: &RangeInclusive<f64>, position: usize, site: &str) -> f64 {
        let hash = Sha256::digest(format!("{} value {position} {site}", self.seed));
        let fraction = f64::from(u16::from_be_bytes([hash[0], hash[1]])) / f64::from(u16::MAX);
        range.start() + (range.end() - range.start()) * fraction
    }
}

fn parse_time(text: &str) -> Option<Time> {
    match text.parse::<f64>() {
        Ok(seconds) => Time::from_timestamp_millis((seconds * 1000.0).round() as i64),
        Err(_) => text.parse().ok(),
    }
}

fn reply(status: u16, body: &Value) -> HttpReply {
    let headers = vec![("content-type".into(), "application/json".into())];
    HttpReply { status, headers, body: body.to_string().into_bytes() }
}
