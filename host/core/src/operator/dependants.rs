//! What the end of a rollout means for those that it blocks.

use tranche_api::{Key, cgu::Cgu};

use super::{HubState, RolloutStatus, Summary};
use crate::{
    hook::Outcome,
    rollout::{BlockerEnding, State, blocker_ending, is_held_by, is_partial},
};

/// The rollouts that wait for nothing but one blocker, by what they do once it has ended without success.
#[derive(Default)]
pub(super) struct Dependants {
    pub released: Vec<Key>,
    pub held: Vec<Key>,
}

impl Dependants {
    pub fn of(blocker: &Cgu, ending: BlockerEnding, hub: HubState) -> Dependants {
        let (blocker, mut dependants) = (blocker.metadata.key(), Dependants::default());
        let outcome = |key: &Key| -> Option<Outcome> { State::verdict_in(&hub.cgu(key)?.status.conditions) };
        for cgu in hub.cgus {
            let blockers = || cgu.spec.blockers(&cgu.metadata.namespace);
            let is_last =
                blockers().any(|key| key == blocker) && blockers().all(|key| key == blocker || outcome(&key).is_some());
            if !is_last || !is_partial(cgu) {
                continue;
            }
            let summary = Summary::with_requests(cgu, hub.requests, Default::default());
            if summary.phase != RolloutStatus::NotStarted || summary.is_paused {
                continue;
            }
            let others = blockers().filter_map(|key| blocker_ending(&hub.cgu(&key)?.status));
            if others.chain([ending]).any(|it| is_held_by(cgu, it)) {
                &mut dependants.held
            } else {
                &mut dependants.released
            }
            .push(summary.key());
        }
        dependants.released.sort();
        dependants.held.sort();
        dependants
    }
}
