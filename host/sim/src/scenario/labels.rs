//! The labels that a scenario gives the made-up clusters.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use tranche_api::{Name, cluster::VERSION_LABEL, labels, version};

use super::choice::shuffle;
use crate::input::{InputError, Place};

/// The most keys. Each is put on every made-up cluster.
const MOST_KEYS: usize = 256;

/// A label, and how its values are shared out.
pub(crate) struct LabelShares {
    pub key: Name,
    /// Each value with its weight, which is positive.
    weights: Vec<(Name, f64)>,
}

pub(super) fn read(place: &Place, written: &Map<String, Value>) -> Result<Vec<LabelShares>, InputError> {
    if written.len() > MOST_KEYS {
        return Err(place.error(format!("more keys than the limit of {MOST_KEYS}")));
    }
    written.iter().map(|(key, values)| LabelShares::read(&place.key(key), key, values)).collect()
}

/// Reads the versions that the made-up clusters begin with: one, a list, or a mapping of versions to weights.
pub(super) fn read_versions(place: &Place, written: &Value) -> Result<LabelShares, InputError> {
    let values = if written.is_array() || written.is_object() {
        written.clone()
    } else {
        json!([written.as_str().map_or(written.to_string(), str::to_owned)])
    };
    let shares = LabelShares::read(place, VERSION_LABEL, &values)?;
    match shares.weights.iter().find(|(text, _)| version::parse(text).is_none()) {
        Some((text, _)) => Err(place.error(format!("{text:?} is no version: write it like 4.16.30"))),
        None => Ok(shares),
    }
}

impl LabelShares {
    fn read(place: &Place, key: &str, values: &Value) -> Result<LabelShares, InputError> {
        labels::check_key(key).map_err(|why| place.error(why))?;
        if key == labels::CLUSTER_NAME {
            return Err(place.error("holds each cluster's own name: choose another key"));
        }
        let weights: Vec<(Name, f64)> = match values {
            Value::Array(_) => place.parse::<Vec<Name>>(values)?.into_iter().map(|value| (value, 1.0)).collect(),
            Value::Object(_) => place.parse::<BTreeMap<Name, f64>>(values)?.into_iter().collect(),
            _ => vec![],
        };
        if weights.is_empty() {
            return Err(place.error("write a list of values, or a mapping of values to weights such as {a: 9, b: 1}"));
        }
        for (value, weight) in &weights {
            labels::check_value(value).map_err(|why| place.error(why))?;
            if !(*weight > 0.0 && *weight <= 1e9) {
                return Err(place.key(value).error(format!("{weight} is not a weight above 0 and up to 1000000000")));
            }
        }
        Ok(LabelShares { key: key.into(), weights })
    }

    /// A value for each site. The seed decides who gets which, but not how many do.
    pub fn deal(&self, mut sites: Vec<Name>, seed: u64) -> Vec<(Name, Name)> {
        shuffle(&mut sites, seed, &format!("label {}", self.key));
        let (size, total) = (sites.len() as f64, self.weights.iter().map(|(_, weight)| weight).sum::<f64>());
        let (mut sites, mut dealt, mut so_far) = (sites.into_iter(), vec![], 0.0);
        for (value, weight) in &self.weights {
            so_far += weight;
            let share = ((size * so_far / total).round() as usize).saturating_sub(dealt.len());
            dealt.extend(sites.by_ref().take(share).map(|site| (site, value.clone())));
        }
        dealt
    }
}
