//! Someone who gives every approval that is asked for.

use chrono::TimeDelta;
use tranche_api::campaign::RingPhase;
use tranche_core::{campaign::GUARD, operator::Command, rollout::reporter};

use super::{Action, CampaignEvent, Edit, Hub, TraceEvent, queue::Scheduled};

/// Has what has just been asked for approved after `delay`, if there is one.
pub fn follow(hub: &mut Hub, what: &TraceEvent, delay: Option<TimeDelta>) {
    let Some(delay) = delay else { return };
    let action = match what {
        TraceEvent::Campaign { campaign, news: CampaignEvent::Ring(ring, RingPhase::WaitingForApproval) } => {
            Action::Campaign(campaign.clone(), Command::Approve { stage: Some(ring.clone()) })
        }
        // The guard asks only about sites that it has seen fail.
        TraceEvent::Condition { cgu, condition }
            if condition.reason == "WaitingForApproval" && reporter(condition).is_some_and(|(it, _)| it != GUARD) =>
        {
            Action::Rollout(cgu.clone(), Command::Approve { stage: None })
        }
        _ => return,
    };
    hub.queue.after(delay, Scheduled::Edit(Edit::Steer(action.into())));
}
