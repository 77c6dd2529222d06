//! Since when each cluster has been available and at the completion gate, without a break.
//!
//! This is not stored: what a cluster did while no controller ran is unknown, so a restart begins anew.

use std::collections::HashMap;

use tranche_api::{Name, Time};
use tranche_core::{answers::Query, hook::Point, hub::Hub};

/// The clusters at the gate. One that is not available has no time.
#[derive(Default)]
pub(crate) struct Availability(HashMap<Name, Option<Time>>);

fn at_gate(query: &Query) -> Option<&Name> {
    query.cluster.as_ref().filter(|_| query.point == Point::CompletionGate)
}

impl Availability {
    /// Takes in all of a reconcile's queries. A cluster that does not comply is in none, and so is forgotten.
    pub fn track<'a>(&mut self, now: Time, hub: &Hub, queries: impl Iterator<Item = &'a Query>) {
        self.0 = queries.filter_map(at_gate).map(|name| (name.clone(), self.0.get(name).copied().flatten())).collect();
        self.refresh(now, hub);
    }

    /// Takes in which clusters are available.
    pub fn refresh(&mut self, now: Time, hub: &Hub) {
        for (name, since) in &mut self.0 {
            *since = hub.is_available(name).then(|| since.unwrap_or(now));
        }
    }

    /// The time that goes with a query.
    pub fn since(&self, query: &Query) -> Option<Time> {
        *self.0.get(at_gate(query)?)?
    }
}
