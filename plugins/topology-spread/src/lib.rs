//! Starts a site only while few enough that share a label's value are down or upgrading, and orders sites for spread.

mod order;

use std::collections::BTreeMap;

use serde::Deserialize;
use tranche_sdk::{
    Decision, Gate, Metadata, Plugin, Point, Problem, Result, Select, Selection, Subject, Validate, clusters, context,
    metadata,
};

/// A cluster may have four claims, and `<label>=<value>` must fit the 128 bytes of a claim's key.
const SCHEMA: &str = r#"{
  "type": "object",
  "additionalProperties": false,
  "required": ["limits"],
  "properties": {
    "limits": {
      "type": "array",
      "minItems": 1,
      "maxItems": 4,
      "items": {
        "type": "object",
        "additionalProperties": false,
        "required": ["label", "maxConcurrency"],
        "properties": {
          "label": { "type": "string", "maxLength": 64 },
          "maxConcurrency": { "type": "integer", "minimum": 1, "maximum": 1000000 }
        }
      }
    },
    "keepOrder": { "type": "boolean" }
  }
}"#;

/// How many clusters are fetched at a time, since each comes with all its labels and annotations.
const PAGE: usize = 250;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Settings {
    limits: Vec<Limit>,
    #[serde(default)]
    keep_order: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Limit {
    label: String,
    max_concurrency: u32,
}

/// The plugin.
pub struct TopologySpread;

tranche_sdk::export!(TopologySpread: validate, select, gate);

impl Plugin for TopologySpread {
    fn metadata() -> Metadata {
        metadata!(Point::Validate, Point::Select, Point::ClusterGate).settings_schema(SCHEMA)
    }
}

impl Validate for TopologySpread {
    fn validate() -> Result<Vec<Problem>> {
        let Settings { limits, .. } = context::settings()?;
        let problem = |(index, Limit { label, .. }): (usize, &Limit)| {
            let is_repeated = limits[..index].iter().any(|earlier| earlier.label == *label);
            let repeated = is_repeated.then(|| format!("{label:?} is listed twice: keep one entry"));
            let message = clusters::check_label(label, "").err().or(repeated)?;
            Some(Problem { field: format!("topology-spread settings.limits[{index}].label"), message })
        };
        Ok(limits.iter().enumerate().filter_map(problem).collect())
    }
}

impl Select for TopologySpread {
    fn select(candidates: Vec<String>) -> Result<Selection> {
        let settings: Settings = context::settings()?;
        if settings.keep_order {
            return Ok(candidates.into());
        }
        let mut places = BTreeMap::new();
        for site in candidates.chunks(PAGE).flat_map(clusters::get) {
            let values = settings.limits.iter().map(|limit| site.label(&limit.label).map(String::from));
            places.extend(values.collect::<Option<Vec<_>>>().map(|place| (site.name, place)));
        }
        // A site without a label stays in the plan, so that its refusal counts against the rollout's success.
        let (placed, unplaced): (Vec<_>, Vec<_>) = candidates.into_iter().partition(|name| places.contains_key(name));
        let spread = order::spread(placed.iter().map(|name| (name.as_str(), places[name].as_slice())).collect());
        Ok(spread.into_iter().map(String::from).chain(unplaced).collect::<Vec<_>>().into())
    }
}

impl Gate for TopologySpread {
    fn check(_: Point, subjects: &[Subject]) -> Result<Vec<Decision>> {
        let Settings { limits, .. } = context::settings()?;
        let decide = |subject: &Subject| {
            let site = clusters::get(subject.cluster.as_slice()).pop();
            let mut decision = Decision::allow();
            for Limit { label, max_concurrency } in &limits {
                let Some(value) = site.as_ref().and_then(|site| site.label(label)) else {
                    return Decision::refuse(format!("it lacks the label {label}, so its neighbours are unknown"));
                };
                decision = decision.claim_by_label(label, value, *max_concurrency);
            }
            decision
        };
        Ok(subjects.iter().map(decide).collect())
    }
}
