//! Selects a rollout's clusters by `clusters`, `clusterSelector` and `clusterLabelSelectors`.

mod selector;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use selector::{Index, LabelSelector, Selector};
use serde::Deserialize;
use tranche_sdk::{Grants, Metadata, Plugin, Point, Result, Select, Selection, clusters, context, metadata};

/// The plugin.
pub struct ClusterSelector;

tranche_sdk::export!(ClusterSelector: select);

impl Plugin for ClusterSelector {
    fn metadata() -> Metadata {
        metadata!(Point::Select).grants(Grants::default().add_clusters().fleet())
    }
}

impl Select for ClusterSelector {
    fn select(_candidates: Vec<String>) -> Result<Selection> {
        let spec = context::cgu("/spec")?.unwrap_or_default();
        Ok(select(spec, &Host)?.into())
    }
}

struct Host;

impl Index for Host {
    fn labelled(&self, key: &str, value: Option<&str>) -> Result<Vec<String>, String> {
        clusters::labelled(key, value)
    }

    fn all(&self) -> Vec<String> {
        clusters::all()
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    clusters: Vec<String>,
    cluster_selector: Vec<String>,
    cluster_label_selectors: Vec<LabelSelector>,
}

/// The named clusters as written, then those that any selector matches, by name. An error has every bad selector.
fn select(spec: Spec, index: &impl Index) -> Result<Vec<String>, String> {
    if spec.clusters.is_empty() && spec.cluster_selector.is_empty() && spec.cluster_label_selectors.is_empty() {
        return Err("no cluster specified for remediation".into());
    }
    let short = spec.cluster_selector.iter().enumerate().map(|(at, text)| Selector::short(at, text));
    let full = spec.cluster_label_selectors.iter().enumerate().map(|(at, full)| Selector::full(at, full));
    let (mut matched, mut errors) = (BTreeSet::new(), Vec::new());
    for selector in short.chain(full) {
        match selector.and_then(|selector| selector.matches(index)) {
            Ok(names) => matched.extend(names),
            Err(error) => errors.push(error),
        }
    }
    if !errors.is_empty() {
        return Err(errors.join("; "));
    }
    let mut seen = BTreeSet::new();
    let mut selected = spec.clusters;
    selected.retain(|name| seen.insert(name.clone()));
    selected.extend(matched.into_iter().filter(|name| !seen.contains(name)));
    Ok(selected)
}
