//! Reads campaigns, and what they have made, alike from a hub and from a saved copy.

use std::sync::Arc;

use anyhow::{Context, anyhow};
use itertools::Itertools;
use tranche_api::{Key, Kind, Name, Object, Time, campaign::StoredCampaign, object::Body};
use tranche_core::{
    hub::Hub,
    operator::{CampaignSummary, Summary},
};
use tranche_sim::text::some;

use super::{Reader, Session, or_warn, rollout_verbs};
use crate::show;

/// A campaign, what could be read beside it, and the time at which that was so.
pub struct CampaignSnapshot {
    pub campaign: Arc<StoredCampaign>,
    hub: Hub,
    pub at: Time,
}

impl CampaignSnapshot {
    pub fn summary(&self) -> CampaignSummary<'_> {
        CampaignSummary::of(&self.campaign, &self.hub, self.at)
    }
}

/// The latest moment that a campaign's status tells of.
pub fn last_heard(StoredCampaign { status, .. }: &StoredCampaign) -> Option<Time> {
    let rollouts = status.rollouts.iter().map(|it| it.ended_at.unwrap_or(it.created_at));
    rollouts.chain(status.conditions.iter().map(|it| it.last_transition_time)).max()
}

fn hub_of(objects: impl IntoIterator<Item = Object>) -> Hub {
    let mut hub = Hub::default();
    for Object { key, body, .. } in objects {
        match body {
            Body::Cgu(cgu) => _ = hub.cgus.insert(key, cgu),
            Body::Ibgu(ibgu) => _ = hub.ibgus.insert(key, ibgu),
            _ => {}
        }
    }
    hub
}

impl Session {
    /// A hub with only the rollouts of a campaign. They only add to its status, so a failure is a warning.
    pub fn rollouts_of(&self, campaign: &Key) -> Hub {
        let kinds = [Kind::ClusterGroupUpgrade, Kind::ImageBasedGroupUpgrade];
        hub_of(kinds.into_iter().flat_map(|kind| {
            let read = self.runtime.block_on(self.client.made_by(campaign, kind));
            or_warn(read.map_err(Into::into), &format!("the campaign's {kind}s are left out"))
        }))
    }
}

impl Reader {
    /// The campaigns in scope. A hub that does not serve them, or a user who may not read them, has none.
    pub fn campaigns(&self, all_namespaces: bool) -> Vec<Arc<StoredCampaign>> {
        match self {
            Reader::Hub(session) => {
                session.runtime.block_on(session.client.campaigns(&session.within(all_namespaces))).unwrap_or_default()
            }
            Reader::File { namespace, saved, .. } => {
                let namespace = namespace.as_ref().filter(|_| !all_namespaces);
                let campaign =
                    |it: &Object| if let Body::Campaign(campaign) = &it.body { Some(campaign.clone()) } else { None };
                let nearby =
                    saved.campaigns.iter().filter(|it| namespace.is_none_or(|asked| *asked == it.key.namespace));
                nearby.filter_map(campaign).collect()
            }
        }
    }

    /// The campaign of this name, with the ManagedClusters if `with_sites`.
    pub fn campaign(&self, name: &Name, with_sites: bool) -> anyhow::Result<CampaignSnapshot> {
        let (campaign, mut hub, at) = match self {
            Reader::Hub(session) => {
                let key = session.key(name);
                let read = session.runtime.block_on(session.client.campaign(&key));
                let (campaign, _) = read.with_context(|| format!("cannot read campaign {key}"))?;
                let requests = session.runtime.block_on(session.requests(&rollout_verbs(), false));
                (campaign, Hub { requests, ..session.rollouts_of(&key) }, show::now())
            }
            Reader::File { path, saved, .. } => {
                let named = self.campaigns(false).into_iter().filter(|it| it.metadata.name == *name);
                let campaign = named.exactly_one().map_err(|several| match several.collect_vec() {
                    none if none.is_empty() => anyhow!("{} has no campaign {name}", path.display()),
                    several => {
                        anyhow!("name the namespace with -n, of {}", some(several.iter().map(|it| it.metadata.key())))
                    }
                })?;
                let mut hub = hub_of(saved.campaigns.clone());
                hub.cgus.extend(saved.cgus.iter().map(|cgu| (cgu.metadata.key(), cgu.clone())));
                let at =
                    saved.cgus.iter().filter_map(|cgu| Summary::last_heard(cgu)).chain(last_heard(&campaign)).max();
                (campaign, hub, at.unwrap_or_else(show::now))
            }
        };
        if with_sites && campaign.spec.hubs.is_none() {
            let clusters = or_warn(self.clusters(None), "the sites' present rings and versions are not shown");
            hub.fleet = clusters.into_values().map(Arc::unwrap_or_clone).collect();
        }
        Ok(CampaignSnapshot { campaign, hub, at })
    }
}
