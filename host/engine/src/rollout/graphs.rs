//! Looks up in update graphs the releases that rollouts subscribe to. An answer is cached while it has a subscriber.

use std::collections::HashMap;

use tranche_api::Time;
use tranche_core::{
    graph::{Lookup, ReleaseImage},
    hub::Topic,
};

use crate::{
    backoff::Backoff,
    context::Context,
    io::{Ticket, Work},
    queue::Task,
};

#[derive(Default)]
pub(crate) struct GraphLookups {
    in_flight: HashMap<Ticket, Lookup>,
    /// Those that failed: how often in a row, and when they may be retried.
    pub failed: HashMap<Lookup, (u32, Time)>,
}

impl GraphLookups {
    /// Starts the look-ups among a task's topics, unless they are answered, in flight or backing off.
    pub fn request(&mut self, cx: &mut Context, task: &Task, topics: &[Topic]) {
        for topic in topics {
            if let Topic::Release(lookup) = topic
                && !self.in_flight.values().any(|other| other == &**lookup)
                && !cx.cache.hub.releases.get(lookup).is_some_and(Result::is_ok)
                && self.failed.get(lookup).is_none_or(|(_, retry_at)| cx.is_due_or_requeue(task, *retry_at))
            {
                let ticket = cx.out.start(|ticket| Work::LookUp(ticket, lookup.clone()));
                self.in_flight.insert(ticket, Lookup::clone(lookup));
            }
        }
    }

    pub fn answered(&mut self, cx: &mut Context, ticket: Ticket, answer: ReleaseImage) {
        let Some(lookup) = self.in_flight.remove(&ticket) else { return };
        let failures = self.failed.remove(&lookup).map_or(0, |(failures, _)| failures).saturating_add(1);
        if answer.is_err() {
            self.failed.insert(lookup.clone(), (failures, cx.now + Backoff::GRAPH.after(failures, &lookup)));
        }
        let topic = |lookup: &Lookup| Topic::Release(Box::new(lookup.clone()));
        cx.publish(&topic(&lookup));
        let releases = &mut cx.cache.hub.releases;
        releases.insert(lookup, answer);
        releases.retain(|lookup, _| cx.subscriptions.of(&topic(lookup)).next().is_some());
        self.failed.retain(|lookup, _| releases.contains_key(lookup));
    }
}
