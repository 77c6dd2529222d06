//! Since when each cluster has been available and at the completion gate.
//!
//! This is not stored: what a cluster did while no controller ran is unknown, so a restart begins anew.

use std::collections::HashMap;

use tranche_api::{Name, Time, condition::Truth};
use tranche_core::{answers::Query, hook::Point, hub::Hub};

/// The clusters at the gate. One that is not available has no time.
#[derive(Default)]
pub(super) struct Steady(HashMap<Name, Option<Time>>);

fn at_gate(ask: &Query) -> Option<&Name> {
    ask.cluster.as_ref().filter(|_| ask.point == Point::CompletionGate)
}

impl Steady {
    /// Takes in all that a step asks. A cluster that does not comply is not asked about, and so is forgotten.
    pub fn follow<'a>(&mut self, now: Time, hub: &Hub, asks: impl Iterator<Item = &'a Query>) {
        self.0 = asks.filter_map(at_gate).map(|name| (name.clone(), self.0.get(name).copied().flatten())).collect();
        self.refresh(now, hub);
    }

    /// Takes in which clusters are available.
    pub fn refresh(&mut self, now: Time, hub: &Hub) {
        for (name, since) in &mut self.0 {
            let is_available = hub.fleet.get(name).is_some_and(|cluster| cluster.available == Truth::True);
            *since = is_available.then(|| since.unwrap_or(now));
        }
    }

    /// The time that goes with an ask.
    pub fn since(&self, ask: &Query) -> Option<Time> {
        *self.0.get(at_gate(ask)?)?
    }
}
