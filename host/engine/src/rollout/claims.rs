//! The one ledger of gates' claims. It is made from the rollouts' states, so a restart rebuilds it.

use std::collections::{BTreeMap, HashMap};

use tranche_api::{FastHash, Key, Name};
use tranche_core::hub::Topic;

use crate::context::Context;

/// The places that each rollout has in the cache's `claims`, which lists the same by claim.
#[derive(Default)]
pub(super) struct ClaimLedger(HashMap<Key, BTreeMap<Name, u32>, FastHash>);

impl ClaimLedger {
    /// Enters the places that a rollout holds now, and enqueues those who wait for one that it has given up.
    pub fn update(&mut self, cx: &mut Context, key: &Key, held: BTreeMap<Name, u32>) {
        let before = self.0.remove(key).unwrap_or_default();
        let by_claim = &mut cx.cache.hub.claims;
        for claim in before.keys().filter(|claim| !held.contains_key(*claim)) {
            if by_claim.get_mut(claim).is_some_and(|holders| holders.remove(key).is_some() && holders.is_empty()) {
                by_claim.remove(claim);
            }
        }
        for (claim, places) in &held {
            by_claim.entry(claim.clone()).or_default().insert(key.clone(), *places);
        }
        let released = before.into_iter().filter(|(claim, places)| held.get(claim).is_none_or(|left| left < places));
        released.for_each(|(claim, _)| cx.publish(&Topic::Claim(claim)));
        self.0.extend((!held.is_empty()).then(|| (key.clone(), held)));
    }
}
