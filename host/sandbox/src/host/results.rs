//! The imports that tell how the rollout's clusters have fared.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use tranche_api::{FastHash, Name};
use tranche_core::{
    hook::{EarlierResults, Read},
    rollout::{self, LabelGroup, Site},
};
use wasmtime::Result;

use super::{Host, millis};
use crate::{answer, bindings::results};

impl Host {
    /// The selected clusters, for a host call about them.
    fn sites(&mut self) -> Result<Arc<[Site]>> {
        self.budget.spend_call()?;
        self.reads.extend([Read::Progress, Read::Results]);
        let read = || self.call.cgu.as_ref().map(|cgu| self.last_sites.of(cgu)).unwrap_or_default();
        Ok(self.sites.get_or_insert_with(read).clone())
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
        Ok(label_groups(groups, fewest))
    }

    fn record_labels(&mut self, keys: Vec<String>) -> Result<()> {
        self.budget.spend_call()?;
        let keys = keys.into_iter().map(|key| answer::text(key, self).map(Name::from));
        self.record_labels = Some(keys.collect::<Result<_, _>>()?);
        Ok(())
    }

    fn by_start_label(&mut self, fewest: u32) -> Result<Option<Vec<results::LabelGroup>>> {
        let (sites, call) = (self.sites()?, &self.call);
        let groups = call.cgu.as_ref().and_then(|cgu| rollout::by_start_label(cgu, &call.plugin, &sites, &call.fleet));
        Ok(groups.map(|groups| label_groups(groups, fewest)))
    }

    fn earlier(&mut self) -> Result<Vec<results::EarlierRollout>> {
        let mut rollouts = vec![results::EarlierRollout { complete: vec![], failed: vec![] }; u16::BITS as usize];
        for (site, position) in self.sites()?.iter().zip(0..) {
            let Some(&EarlierResults { complete, failed }) = self.call.earlier.get(&site.name) else { continue };
            for (bit, rollout) in rollouts.iter_mut().enumerate() {
                if complete >> bit & 1 == 1 {
                    rollout.complete.push(position);
                } else if failed >> bit & 1 == 1 {
                    rollout.failed.push(position);
                }
            }
        }
        rollouts.retain(|rollout| !(rollout.complete.is_empty() && rollout.failed.is_empty()));
        Ok(rollouts)
    }
}

fn label_groups<'a>(groups: impl IntoIterator<Item = LabelGroup<'a>>, fewest: u32) -> Vec<results::LabelGroup> {
    let mut groups = Vec::from_iter(groups.into_iter().filter(|(_, clusters)| clusters.len() >= fewest as usize));
    groups.sort_unstable_by_key(|(label, _)| *label);
    let group =
        |((key, value), clusters): LabelGroup| results::LabelGroup { key: key.into(), value: value.into(), clusters };
    groups.into_iter().map(group).collect()
}
