//! Tells what a write of a campaign's status means, for the record.

use tranche_api::{
    Key, Name,
    campaign::{CampaignStatus, HubState, RingPhase},
    condition::Condition,
};

use super::{TraceEvent, record::is_changed};

/// A change of a campaign's status.
#[derive(Clone, Debug, PartialEq)]
pub enum CampaignEvent {
    /// It got a condition, or that one's status, reason or message changed.
    Condition(Condition),
    /// The ring of this name came to another phase.
    Ring(Name, RingPhase),
    /// The hub of this name was first listed, or came to another state.
    Hub(Name, HubState),
}

pub fn describe(campaign: &Key, old: &CampaignStatus, new: &CampaignStatus) -> Vec<TraceEvent> {
    let hubs = new.hubs.iter().filter(|new| old.hubs.iter().all(|it| (&it.name, it.state) != (&new.name, new.state)));
    let rings = new.rings.iter().filter(|new| old.ring(&new.name).map(|it| it.phase).unwrap_or_default() != new.phase);
    let conditions = new.conditions.iter().filter(|condition| is_changed(condition, &old.conditions));
    hubs.map(|hub| CampaignEvent::Hub(hub.name.clone(), hub.state))
        .chain(rings.map(|ring| CampaignEvent::Ring(ring.name.clone(), ring.phase)))
        .chain(conditions.cloned().map(CampaignEvent::Condition))
        .map(|news| TraceEvent::Campaign { campaign: campaign.clone(), news })
        .collect()
}
