//! The one ledger of gates' claims. It is made from the rollouts' states, so a restart rebuilds it.

use tranche_api::{Key, Time};
use tranche_core::hub::Topic;

use crate::Engine;

impl Engine {
    /// Enters the places that a rollout holds now, and wakes those who wait for one that it has given up.
    pub(crate) fn post_claims(&mut self, now: Time, key: &Key) {
        let held = self.rollouts.get(key).map(|rollout| rollout.claims()).unwrap_or_default();
        let before = self.posted_claims.remove(key).unwrap_or_default();
        let ledger = &mut self.cache.hub.claims;
        for claim in before.keys().filter(|claim| !held.contains_key(*claim)) {
            if ledger.get_mut(claim).is_some_and(|holders| holders.remove(key).is_some() && holders.is_empty()) {
                ledger.remove(claim);
            }
        }
        for (claim, places) in &held {
            ledger.entry(claim.clone()).or_default().insert(key.clone(), *places);
        }
        for (claim, _) in before.into_iter().filter(|(claim, places)| held.get(claim).is_none_or(|left| left < places))
        {
            self.publish(now, &Topic::Claim(claim));
        }
        if !held.is_empty() {
            self.posted_claims.insert(key.clone(), held);
        }
    }
}
