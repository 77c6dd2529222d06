//! What a campaign names, and how far one on a real hub has come.

use std::{collections::BTreeMap, ops::RangeInclusive, sync::Arc};

use chrono::TimeDelta;
use itertools::Itertools;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Name, Object, Time,
    campaign::{CampaignSpec, CampaignStatus, HopResult, HopResults, RolloutRecord, StoredCampaign, campaign_of},
    cgu::{Cgu, ClusterGroupUpgradeSpec},
    labels,
    object::Body,
};
use tranche_core::{
    campaign::GUARD,
    campaign_steering::is_upgrading_step,
    rollout::{self, SiteStatus},
};

use super::{Input, InputError, Place, RolloutFilter};

/// From how many completed upgrades on their times stand for those to come.
const ENOUGH_TIMES: usize = 5;

/// For each hop, a spec with all that its rollouts may name, in whichever ring.
pub(crate) fn hop_specs(spec: &CampaignSpec) -> Vec<ClusterGroupUpgradeSpec> {
    let plugins = spec.plugins.iter().chain(spec.rings.iter().flat_map(|ring| &ring.plugins));
    // With no settings, the guard needs no Plugin.
    let plugins = plugins.filter(|used| used.name != GUARD || !used.settings.is_empty()).cloned().collect_vec();
    let hops = spec.hops.iter().map(|hop| ClusterGroupUpgradeSpec {
        cluster_label_selectors: vec![spec.cluster_selector.clone()],
        managed_policies: hop.managed_policies.clone(),
        manifest_work_templates: hop.manifest_work_templates.clone(),
        plugins: plugins.clone(),
        pre_caching: spec.pre_caching.is_some() && !hop.managed_policies.is_empty(),
        pre_caching_config_ref: spec.pre_caching.as_ref().map(|it| it.config_ref.clone()).unwrap_or_default(),
        ..ClusterGroupUpgradeSpec::default()
    });
    hops.collect()
}

/// A campaign that a hub has.
pub(crate) struct RunningCampaign {
    pub uid: Name,
    /// As it is stored.
    pub status: CampaignStatus,
    /// Those of its ClusterGroupUpgrades that upgrade sites.
    rollouts: Vec<Arc<Cgu>>,
}

impl RunningCampaign {
    pub(super) fn new(campaign: &StoredCampaign, all: &BTreeMap<Key, Arc<Cgu>>) -> RunningCampaign {
        let is_own =
            |cgu: &&Arc<Cgu>| campaign_of(&cgu.metadata) == Some(campaign.metadata.key()) && is_upgrading_step(cgu);
        let rollouts = all.values().filter(is_own).cloned().collect();
        RunningCampaign { uid: campaign.metadata.uid.clone(), status: campaign.status.clone(), rollouts }
    }

    /// Its status as if its rollouts had ended now with the results that they have. Sites in flight then start again.
    pub fn status_at(&self, now: Time) -> CampaignStatus {
        let mut status = self.status.clone();
        for record in status.rollouts.iter_mut().filter(|record| record.ended_at.is_none()) {
            let results = self.results(record);
            *record = Arc::new(RolloutRecord { ended_at: Some(now), results, ..RolloutRecord::clone(record) });
        }
        status
    }

    fn results(&self, record: &RolloutRecord) -> Vec<HopResults> {
        let is_it =
            |cgu: &&Arc<Cgu>| record.name == *cgu.metadata.labels.get(labels::IBGU).unwrap_or(&cgu.metadata.name);
        let ended = self.rollouts.iter().filter(is_it).flat_map(|cgu| rollout::sites(cgu)).filter_map(|site| {
            let result = match site.status {
                SiteStatus::Complete | SiteStatus::AlreadyCompliant => (HopResult::Completed, String::new()),
                _ if site.is_failure => (HopResult::Failed, format!("it failed in rollout {}", record.name)),
                _ => return None,
            };
            Some((result, site.name))
        });
        let groups = ended.into_group_map().into_iter().sorted();
        groups.map(|((result, cause), clusters)| HopResults { result, cause, clusters }).collect()
    }

    /// How long a hop has taken the middle eight tenths of the sites that completed one, and how many did.
    pub fn hop_takes(&self) -> Option<(RangeInclusive<TimeDelta>, usize)> {
        let sites = self.rollouts.iter().flat_map(|cgu| rollout::sites(cgu));
        let complete = sites.filter(|site| site.status == SiteStatus::Complete);
        let times = complete.filter_map(|site| Some(site.ended_at? - site.started_at?)).sorted().collect_vec();
        let (count, tenth) = (times.len(), times.len() / 10);
        (count >= ENOUGH_TIMES).then(|| (times[tenth]..=times[count - 1 - tenth], count))
    }
}

impl Input {
    /// Adds the hub's campaigns that are named, or with `takes_all` those that have not ended. Returns the hub's own
    /// of each campaign that the input then has.
    pub(super) fn add_campaigns(
        &mut self,
        all: Vec<Value>,
        RolloutFilter { namespace, campaigns: names, .. }: &RolloutFilter,
        takes_all: bool,
    ) -> Result<Vec<Arc<StoredCampaign>>, InputError> {
        let mut taken = vec![];
        for object in all {
            let Ok(Object { key, body: Body::Campaign(stored), .. }) =
                Object::parse(Kind::Campaign, &object.to_string())
            else {
                continue;
            };
            let is_chosen = names.contains(&key.name) || (takes_all && stored.status.completed_at.is_none());
            let is_here = namespace.is_empty() || key.namespace == *namespace;
            if !(is_chosen && is_here) && self.get(Kind::Campaign, &key).is_none() {
                continue;
            }
            if let Some(cause) = &stored.unreadable_status {
                return Err(InputError::new(format!("the hub's Campaign {key}"), cause));
            }
            // What is only there by default must not keep the hub's rollouts from being played.
            if takes_all && (stored.spec.hubs.is_some() || stored.spec.grant.is_some()) {
                let place = Place::flag(&format!("the hub's Campaign {key}"));
                self.skip(&place, "it spans hubs, and no hub has all its sites: give it in a file, without --from-hub");
                continue;
            }
            self.adopt([object]);
            taken.push(stored);
        }
        match names.iter().find(|name| taken.iter().all(|stored| stored.metadata.name != **name)) {
            Some(name) => Err(InputError::new("the hub", format!("has no Campaign {namespace}/{name}"))),
            None => Ok(taken),
        }
    }
}
