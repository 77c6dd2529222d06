//! What the end of a rollout means for those that it blocks.

use tranche_api::{Key, cgu::Cgu, labels};

use super::{HubState, RolloutStatus, Summary};
use crate::{hook::Outcome, rollout::State};

/// How a blocker ends without success.
#[derive(Clone, Copy)]
pub(super) enum Ending {
    Cancelled,
    NoneComplete,
    SomeComplete,
}

/// The rollouts that wait for nothing but one blocker, by what they do once it has ended without success.
#[derive(Default)]
pub(super) struct Dependants {
    pub released: Vec<Key>,
    pub held: Vec<Key>,
}

impl Dependants {
    pub fn of(blocker: &Cgu, ending: Ending, hub: HubState) -> Dependants {
        let (blocker, mut dependants) = (blocker.metadata.key(), Dependants::default());
        let outcome = |key: &Key| -> Option<Outcome> { State::verdict_in(&hub.cgu(key)?.status.conditions) };
        for cgu in hub.cgus {
            let blockers = || cgu.spec.blockers(&cgu.metadata.namespace);
            let is_last =
                blockers().any(|key| key == blocker) && blockers().all(|key| key == blocker || outcome(&key).is_some());
            if !is_last || cgu.metadata.annotation(labels::BLOCKING_MODE) != Some("partial") {
                continue;
            }
            let summary = Summary::with_requests(cgu, hub.requests, Default::default());
            if summary.phase != RolloutStatus::NotStarted || summary.is_paused {
                continue;
            }
            let says = |annotation| cgu.metadata.annotation(annotation) == Some("true");
            let goes_on = match ending {
                Ending::Cancelled => says(labels::CLEANS_UP),
                Ending::NoneComplete => says(labels::CLEANS_UP) || says(labels::BLOCKING_FILTER),
                Ending::SomeComplete => true,
            };
            if goes_on { &mut dependants.released } else { &mut dependants.held }.push(summary.key());
        }
        dependants.released.sort();
        dependants.held.sort();
        dependants
    }
}
