//! Puts the changes of campaigns' statuses into words.

use std::collections::HashMap;

use tranche_api::{
    Key, Name,
    campaign::{HubState, RingPhase},
    condition::{Condition, Truth},
};

use super::timeline::{Entry, Importance, Tone};
use crate::world::CampaignEvent;

/// Remembers the reason of each condition, since a message changes with every count.
#[derive(Default)]
pub(super) struct CampaignFormatter<'a> {
    reasons: HashMap<(&'a Key, &'a str), &'a Name>,
}

impl<'a> CampaignFormatter<'a> {
    pub fn entry(&mut self, campaign: &'a Key, news: &'a CampaignEvent) -> Entry {
        let (event, importance, tone, text) = match news {
            CampaignEvent::Condition(Condition { type_, status, reason, message, .. }) => {
                let is_new = self.reasons.insert((campaign, type_), reason) != Some(reason);
                let (is_shown, tone) = match (type_.as_str(), *status == Truth::True) {
                    ("Succeeded", holds) => (true, if holds { Tone::Good } else { Tone::Bad }),
                    ("Validated", holds) => (!holds, Tone::Bad),
                    (_, holds) => (holds, Tone::Plain),
                };
                let (importance, tone) =
                    if is_shown && is_new { (Importance::Milestone, tone) } else { (Importance::Detail, Tone::Plain) };
                ("campaign", importance, tone, format!("{reason}: {message}"))
            }
            CampaignEvent::Ring(ring, phase) => {
                let (tone, text) = match phase {
                    RingPhase::Pending => (Tone::Plain, "waits for its turn"),
                    RingPhase::Progressing => (Tone::Plain, "is under way"),
                    RingPhase::Failing => (Tone::Bad, "is failing"),
                    RingPhase::Soaking => (Tone::Plain, "soaks"),
                    RingPhase::WaitingForApproval => (Tone::Warning, "waits for an approval"),
                    RingPhase::Passed => (Tone::Good, "has passed"),
                };
                ("ring", Importance::Milestone, tone, format!("ring {ring} {text}"))
            }
            CampaignEvent::Hub(hub, state) => {
                let (importance, tone, text) = match state {
                    HubState::NotReady => (Importance::Detail, Tone::Plain, "is not ready"),
                    HubState::Reporting => (Importance::Milestone, Tone::Plain, "reports"),
                    HubState::Silent => (Importance::Milestone, Tone::Warning, "is silent"),
                    HubState::Leaving => (Importance::Milestone, Tone::Warning, "is no longer selected"),
                };
                ("hub", importance, tone, format!("hub {hub} {text}"))
            }
        };
        Entry::new(event, importance, text).of(campaign).with_tone(tone)
    }
}
