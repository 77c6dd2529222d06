//! Which changes of the hub a campaign is reconciled for, beyond the topics that it names, and how soon.

use std::collections::HashMap;

use tranche_api::{Key, Kind, campaign::campaign_of};
use tranche_core::{
    campaign::{Signals, gathering_time},
    hub::Topic,
};

use crate::{context::Context, queue::Task};

#[derive(Default)]
pub struct CampaignWakeups {
    /// The ClusterGroupUpgrades of campaigns, each with its campaign and what it last signalled.
    rollouts: HashMap<Key, (Key, Signals)>,
}

impl CampaignWakeups {
    pub fn enqueue_for(&mut self, cx: &mut Context, topic: &Topic) {
        let Context { cache, queue, now, .. } = cx;
        let (hub, now) = (&cache.hub, *now);
        let mut enqueue = |campaign: &Key, is_urgent: bool| {
            let stored = hub.campaigns.get(campaign).filter(|_| !is_urgent);
            queue.enqueue_at(Task::Campaign(campaign.clone()), stored.map_or(now, |it| now + gathering_time(it)));
        };
        match topic {
            Topic::Object(Kind::Campaign, key) | Topic::HubWorks(key) => enqueue(key, true),
            Topic::Cgu(key) => {
                let new = hub.cgus.get(key).and_then(|cgu| Some((campaign_of(&cgu.metadata)?, Signals::of(cgu))));
                let old = self.rollouts.remove(key);
                old.iter().chain(&new).for_each(|(campaign, _)| enqueue(campaign, old != new));
                self.rollouts.extend(new.map(|new| (key.clone(), new)));
            }
            Topic::Object(Kind::ImageBasedGroupUpgrade, key) => {
                let steps = hub.ibgus.get(key).map(|ibgu| &ibgu.status.tranche.steps);
                let is_at_work = steps.is_some_and(|steps| steps.iter().any(|step| step == "InProgress"));
                let nearby = hub.campaigns.keys().filter(|campaign| campaign.namespace == key.namespace);
                nearby.for_each(|campaign| enqueue(campaign, !is_at_work));
            }
            Topic::Site(_) => {
                let running = hub.campaigns.iter().filter(|(_, campaign)| campaign.status.completed_at.is_none());
                running.for_each(|(key, _)| enqueue(key, false));
            }
            _ => {}
        }
    }
}
