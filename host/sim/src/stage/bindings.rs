//! Follows the input's PlacementBindings from policies to label selectors.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::Selector;
use serde_json::Value;
use tranche_api::{Key, Kind};

use crate::input::{Fault, Input, Manifest, Place};

/// The selectors of each policy that a binding in the input ties to a Placement or PlacementRule in the input.
pub fn selectors_by_policy(input: &Input) -> Result<BTreeMap<Key, Vec<Selector>>, Fault> {
    let placements = input.all(Kind::Placement).chain(input.all("PlacementRule"));
    let placements: BTreeMap<_, _> = placements.map(|m| ((m.value["kind"].as_str(), m.key.clone()), m)).collect();
    let mut by_policy = BTreeMap::<Key, Vec<Selector>>::new();
    // A restricted binding only narrows what others bind.
    for binding in input.all(Kind::PlacementBinding).filter(|binding| binding.value["subFilter"] != "restricted") {
        let key = |to: &Value| Key::new(binding.key.namespace.clone(), to["name"].as_str().unwrap_or_default());
        let reference = &binding.value["placementRef"];
        let Some(placement) = placements.get(&(reference["kind"].as_str(), key(reference))) else { continue };
        let selectors = selectors(placement)?;
        let subjects = tranche_api::items(&binding.value["subjects"]).iter();
        for subject in subjects.filter(|subject| subject["kind"] == "Policy") {
            by_policy.entry(key(subject)).or_default().extend(selectors.iter().cloned());
        }
    }
    Ok(by_policy)
}

fn selectors(placement: &Manifest) -> Result<Vec<Selector>, Fault> {
    let (spec, place) = (&placement.value["spec"], placement.place.key("spec"));
    let Some(predicates) = spec["predicates"].as_array().filter(|predicates| !predicates.is_empty()) else {
        return Ok(vec![selector(&spec["clusterSelector"], &place.key("clusterSelector"))?]);
    };
    let selectors = predicates.iter().enumerate().map(|(index, predicate)| {
        let place = place.key("predicates").index(index).key("requiredClusterSelector").key("labelSelector");
        selector(&predicate["requiredClusterSelector"]["labelSelector"], &place)
    });
    selectors.collect()
}

/// An absent selector matches every cluster.
fn selector(value: &Value, place: &Place) -> Result<Selector, Fault> {
    let selector: Option<LabelSelector> = place.parse(value)?;
    selector.unwrap_or_default().try_into().map_err(|error| place.fault(error))
}
