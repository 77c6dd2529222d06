//! The imports that tell how the rollout's clusters have fared.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tranche_api::FastHash;
use tranche_core::{
    hook::{Read, Tally},
    rollout::{self, Site},
};
use wasmtime::Result;

use super::{Host, millis};
use crate::bindings::results;

impl Host {
    /// The selected clusters, for a host call about them.
    fn sites(&mut self) -> Result<Arc<[Site]>> {
        self.budget.spend_call()?;
        self.reads.extend([Read::Progress, Read::Results]);
        Ok(self.sites.get_or_insert_with(|| self.call.cgu.iter().flat_map(|cgu| rollout::sites(cgu)).collect()).clone())
    }
}

impl results::Host for Host {
    fn get(&mut self, label_keys: Option<Vec<String>>) -> Result<Vec<results::ClusterResult>> {
        let (sites, keys) = (self.sites()?, label_keys.map(BTreeSet::from_iter));
        let needs_labels = keys.as_ref().is_none_or(|keys| !keys.is_empty());
        let result = |Site { name, status, reason, batch, started_at, ended_at, deadline, .. }: &Site| {
            let labels =
                needs_labels.then(|| self.call.fleet.get(name)).flatten().into_iter().flat_map(|it| &it.labels);
            let labels = labels.filter(|(key, _)| keys.as_ref().is_none_or(|keys| keys.contains(key.as_str())));
            results::ClusterResult {
                labels: labels.map(|(key, value)| (key.as_str().into(), value.as_str().into())).collect(),
                name: name.as_str().into(),
                status: status.name().into(),
                reason: reason.clone(),
                batch: batch.map(|batch| batch as u32),
                started_at: started_at.map(millis),
                ended_at: ended_at.map(millis),
                deadline: deadline.map(millis),
            }
        };
        Ok(sites.iter().map(result).collect())
    }

    fn by_label(&mut self, fewest: u32) -> Result<Vec<results::LabelGroup>> {
        let mut groups = HashMap::<_, Vec<u32>, FastHash>::default();
        for (site, position) in self.sites()?.iter().zip(0..) {
            for label in self.call.fleet.get(&site.name).into_iter().flat_map(|cluster| cluster.labels_and_claims()) {
                groups.entry(label).or_default().push(position);
            }
        }
        let mut groups = Vec::from_iter(groups.into_iter().filter(|(_, clusters)| clusters.len() >= fewest as usize));
        groups.sort_unstable_by_key(|(label, _)| *label);
        let group = |((key, value), clusters): ((&str, &str), _)| results::LabelGroup {
            key: key.into(),
            value: value.into(),
            clusters,
        };
        Ok(groups.into_iter().map(group).collect())
    }

    fn earlier(&mut self) -> Result<Vec<results::Tally>> {
        let sites = self.sites()?;
        let tallies = sites.iter().map(|site| self.call.earlier.get(&site.name).copied().unwrap_or_default());
        Ok(tallies.map(|Tally { complete, failed }| results::Tally { complete, failed }).collect())
    }
}
