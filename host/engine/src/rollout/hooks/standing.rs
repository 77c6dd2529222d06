//! The queries that reconciles keep without naming them. Each has a fresh answer and nothing else under way.
//!
//! They are counted by their call and their expiry, so that it takes a look at each call, and not at each query, to tell
//! that all still hold.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use tranche_api::{FastHash, Time};
use tranche_core::answers::Query;

use super::{batch::CallRecord, query::QueryState};
use crate::io::Ticket;

#[derive(Default)]
pub(super) struct Standing {
    states: HashMap<Query, QueryState, FastHash>,
    groups: BTreeMap<(Ticket, Option<Time>), (Arc<CallRecord>, usize)>,
}

fn group(state: &QueryState) -> (Ticket, Option<Time>) {
    (state.call.ticket, state.expires_at)
}

impl Standing {
    pub fn is_empty(&self) -> bool {
        self.states.is_empty()
    }

    pub fn insert(&mut self, query: Query, state: QueryState) {
        self.groups.entry(group(&state)).or_insert_with(|| (state.call.clone(), 0)).1 += 1;
        self.states.insert(query, state);
    }

    pub fn remove(&mut self, query: &Query) -> Option<(Query, QueryState)> {
        let (query, state) = self.states.remove_entry(query)?;
        match self.groups.get_mut(&group(&state)) {
            Some((_, count)) if *count > 1 => *count -= 1,
            _ => _ = self.groups.remove(&group(&state)),
        }
        Some((query, state))
    }

    /// Takes out the queries that `picks` chooses by their call and their expiry.
    pub fn take(&mut self, mut picks: impl FnMut(&CallRecord, Option<Time>) -> bool) -> Vec<(Query, QueryState)> {
        if self.groups.extract_if(.., |(_, expires_at), (call, _)| picks(call, *expires_at)).count() == 0 {
            return vec![];
        }
        self.states.extract_if(|_, state| !self.groups.contains_key(&group(state))).collect()
    }

    /// The calls that gave their answers, each with when some of those expire.
    pub fn calls(&self) -> impl Iterator<Item = (&CallRecord, Option<Time>)> {
        self.groups.iter().map(|((_, expires_at), (call, _))| (&**call, *expires_at))
    }
}
