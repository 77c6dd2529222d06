//! The sites' metric series, as scenarios write them.

use std::ops::RangeInclusive;

use serde::Deserialize;
use serde_json::Value;
use tranche_api::Name;

use super::{
    choice::Choice,
    time::{Offset, since},
};
use crate::{
    builder::SetupBuilder,
    input::{InputError, Place},
    outside::{MetricChange, MetricRule, Metrics},
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with keys such as query, selector and value")]
struct MetricFields {
    endpoint: Option<Name>,
    query: Option<String>,
    label: Option<Name>,
    clusters: Option<Vec<Name>>,
    selector: Option<String>,
    percent: Option<f64>,
    at: Option<Offset>,
    after: Option<Offset>,
    value: Option<Value>,
    times: Option<Value>,
    #[serde(default)]
    harms: bool,
}

/// An entry of `metrics`, whose sites are yet to be found.
pub(crate) struct MetricEntry {
    place: Place,
    choice: Choice,
    pub(super) rule: MetricRule,
    harms: bool,
}

pub(super) fn read(place: Place, value: &Value) -> Result<MetricEntry, InputError> {
    let fields: MetricFields = place.parse(value)?;
    let numbers_at = |key: &str, value: &Value, choices: &str| {
        numbers(value).ok_or_else(|| place.key(key).error(format!("{value} is not {choices}")))
    };
    let change = match (&fields.value, &fields.times) {
        (Some(value), None) if value == "absent" => MetricChange::Absent,
        (Some(value), None) if value == "NaN" => MetricChange::Value(f64::NAN..=f64::NAN),
        (Some(value), None) => {
            MetricChange::Value(numbers_at("value", value, "a number, a range such as [1, 2], NaN or absent")?)
        }
        (None, Some(times)) => MetricChange::Times(numbers_at("times", times, "a number, or a range such as [1, 2]")?),
        _ => return Err(place.error("give exactly one of value and times")),
    };
    let rule = MetricRule {
        endpoint: fields.endpoint.unwrap_or("prometheus".into()),
        query: fields.query.unwrap_or_default(),
        label: fields.label,
        clusters: None,
        since: since(&place, fields.at, fields.after)?,
        change,
    };
    let choice = Choice::new(&place, fields.clusters, fields.selector, fields.percent)?;
    Ok(MetricEntry { place, choice, rule, harms: fields.harms })
}

fn numbers(value: &Value) -> Option<RangeInclusive<f64>> {
    let (least, most) = match value.as_array().map(Vec::as_slice) {
        Some([least, most]) => (least.as_f64()?, most.as_f64()?),
        _ => (value.as_f64()?, value.as_f64()?),
    };
    (least <= most).then_some(least..=most)
}

/// The series of the builder's fleet. It is told which sites they harm.
pub(crate) fn resolve_metrics(entries: &[MetricEntry], builder: &mut SetupBuilder) -> Result<Metrics, InputError> {
    let mut rules = vec![];
    for (position, MetricEntry { place, choice, rule, harms }) in entries.iter().enumerate() {
        let sites = choice.sites(place, &format!("metric {position}"), builder)?;
        if *harms {
            builder.harmed_by_metrics.extend(sites.iter().cloned());
        }
        let clusters = (!choice.is_every_site()).then(|| sites.into_iter().collect());
        rules.push(MetricRule { clusters, ..rule.clone() });
    }
    let fleet = builder.clusters.keys().filter(|_| !rules.is_empty()).cloned().collect();
    Ok(Metrics { zero: builder.setup.zero, seed: builder.setup.seed, fleet, rules })
}
