//! Asks update graphs what rollouts want to know of them. An image is kept while some rollout rests on it.

use std::collections::HashMap;

use tranche_api::{Key, Time};
use tranche_core::{
    graph::{Answer, Lookup},
    hub::Topic,
};

use crate::{Engine, Ticket, Work, agenda::Task, backoff::Backoff};

#[derive(Default)]
pub(crate) struct Graphs {
    /// The questions that are out.
    asked: HashMap<Ticket, Lookup>,
    /// Those that failed: how often in a row, and when they may be put again.
    failed: HashMap<Lookup, (u32, Time)>,
}

impl Graphs {
    pub fn rewind(&mut self, now: Time) {
        self.failed.values_mut().for_each(|(_, retry_at)| *retry_at = now);
    }
}

impl Engine {
    /// Puts the questions among a rollout's topics, unless they are answered, out, or resting after a failure.
    pub(crate) fn look_up(&mut self, now: Time, rollout: &Key, topics: &[Topic]) {
        for topic in topics {
            let Topic::Release(lookup) = topic else { continue };
            let is_out = self.graphs.asked.values().any(|asked| asked == &**lookup);
            if is_out || self.cache.hub.releases.get(lookup).is_some_and(Result::is_ok) {
                continue;
            }
            if let Some((_, retry_at)) = self.graphs.failed.get(lookup).filter(|(_, retry_at)| *retry_at > now) {
                self.agenda.set(Task::Rollout(rollout.clone()), *retry_at);
                continue;
            }
            let ticket = self.ticket();
            self.graphs.asked.insert(ticket, Lookup::clone(lookup));
            self.work.push(Work::LookUp(ticket, lookup.clone()));
        }
    }

    pub(crate) fn looked_up(&mut self, now: Time, ticket: Ticket, answer: Answer) {
        let Some(lookup) = self.graphs.asked.remove(&ticket) else { return };
        let failures = self.graphs.failed.remove(&lookup).map_or(0, |(failures, _)| failures).saturating_add(1);
        if answer.is_err() {
            self.graphs.failed.insert(lookup.clone(), (failures, now + Backoff::GRAPH.after(failures, &lookup)));
        }
        let topic = |lookup: &Lookup| Topic::Release(Box::new(lookup.clone()));
        self.cache.news.topics.push(topic(&lookup));
        let releases = &mut self.cache.hub.releases;
        releases.insert(lookup, answer);
        releases.retain(|lookup, _| !self.agenda.followers(&topic(lookup)).is_empty());
        self.graphs.failed.retain(|lookup, _| releases.contains_key(lookup));
    }
}
