//! Makes hook calls: a bounded number to each plugin, with rollouts taking turns.

use std::collections::{BTreeMap, HashMap};

use indexmap::IndexSet;
use tranche_api::{Key, Name, Time, cgu::Cgu};
use tranche_core::{
    answers::{Ask, Given},
    hook::{Call, Point, Question, Read, Returned, Subject},
};

use crate::{Engine, Ticket, Work, hooks::Batch};

#[derive(Default)]
pub(crate) struct Calls {
    by_plugin: BTreeMap<Name, Line>,
    out: HashMap<Ticket, Out>,
    /// The latest call to be made.
    latest: Option<Ticket>,
    /// For each thing that has changed, the latest call that saw it as it was before.
    changed: HashMap<Read, Ticket>,
}

#[derive(Default)]
struct Line {
    running: u32,
    waiting: IndexSet<Key>,
}

struct Out {
    plugin: Name,
    rollout: Key,
    uid: Name,
    batch: Batch,
}

impl Calls {
    pub fn is_idle(&self) -> bool {
        self.out.is_empty()
    }

    /// Notes that something which a plugin may have read has changed.
    pub fn touch(&mut self, read: &Read) {
        self.changed.extend(self.latest.map(|latest| (read.clone(), latest)));
    }

    pub fn changed_since(&self, call: Ticket, reads: &[Read]) -> bool {
        reads.iter().any(|read| self.changed.get(read).is_some_and(|latest| *latest >= call))
    }

    pub fn enqueue<'a>(&mut self, rollout: &Key, plugins: impl Iterator<Item = &'a Name>) {
        for plugin in plugins {
            self.by_plugin.entry(plugin.clone()).or_default().waiting.insert(rollout.clone());
        }
    }
}

impl Engine {
    pub(crate) fn make_calls(&mut self, now: Time) {
        for plugin in self.calls.by_plugin.keys().cloned().collect::<Vec<_>>() {
            while let Some((key, batch)) = self.next_batch(&plugin) {
                self.call(now, &plugin, key, batch);
            }
        }
        self.calls.by_plugin.retain(|_, line| line.running > 0 || !line.waiting.is_empty());
    }

    fn next_batch(&mut self, plugin: &Name) -> Option<(Key, Batch)> {
        let line = self.calls.by_plugin.get_mut(plugin)?;
        loop {
            let hooks = self.rollouts.get_mut(line.waiting.first()?).map(|rollout| &mut rollout.hooks);
            if hooks
                .as_ref()
                .and_then(|hooks| hooks.terms(plugin))
                .is_some_and(|t| line.running >= t.limits.concurrent_calls.max(1))
            {
                return None;
            }
            let key = line.waiting.shift_remove_index(0)?;
            if let Some(batch) = hooks.and_then(|hooks| hooks.next_batch(plugin)) {
                line.running += 1;
                line.waiting.insert(key.clone());
                return Some((key, batch));
            }
        }
    }

    fn call(&mut self, now: Time, plugin: &Name, key: Key, batch: Batch) {
        let ticket = self.ticket();
        let rollout = &self.rollouts[&key];
        let call = Call {
            plugin: plugin.clone(),
            digest: batch.terms.component.digest.clone(),
            grants: batch.terms.grants.clone(),
            limits: batch.terms.limits.clone(),
            settings: batch.terms.settings.clone(),
            cgu: rollout.cgu.clone(),
            progress: rollout.hooks.progress.clone(),
            fleet: self.cache.hub.fleet.clone(),
            now,
            question: question(&rollout.cgu, &batch.asks),
        };
        let uid = rollout.cgu.metadata.uid.clone();
        self.calls.latest = Some(ticket);
        self.calls.out.insert(ticket, Out { plugin: plugin.clone(), rollout: key, uid, batch });
        self.work.push(Work::Call(ticket, Box::new(call)));
    }

    pub(crate) fn returned(&mut self, now: Time, ticket: Ticket, returned: Returned) {
        let Some(Out { plugin, rollout: key, uid, batch }) = self.calls.out.remove(&ticket) else { return };
        self.calls.by_plugin.entry(plugin.clone()).or_default().running -= 1;
        if let Err(failure) = &returned.answer {
            tracing::warn!(cgu = %key, %plugin, "the plugin {failure}");
        }
        if let Some(rollout) = self.rollouts.get_mut(&key).filter(|rollout| rollout.cgu.metadata.uid == uid) {
            rollout.hooks.returned(now, ticket, batch, returned);
            self.nudge(now, key);
        }
    }
}

/// The question that a batch, which is never empty, puts.
fn question(cgu: &Cgu, asks: &[(Ask, Given)]) -> Question {
    let subject = |(ask, given): &(Ask, Given)| {
        let parts = [&cgu.metadata.uid, &ask.plugin, ask.cluster.as_deref().unwrap_or("-"), ask.point.name()];
        let key = parts.into_iter().chain(ask.outcome.map(|outcome| outcome.name())).collect::<Vec<_>>().join("/");
        let state = if let Given::State(state) = given { state.clone() } else { None };
        Subject { cluster: ask.cluster.clone(), key, state, outcome: ask.outcome }
    };
    match (asks[0].0.point, &asks[0].1) {
        (_, Given::Candidates(candidates)) => Question::Select(candidates.clone()),
        (Point::Validate, _) => Question::Validate,
        (Point::Report, _) => Question::Report,
        (point, _) => Question::Action(point, asks.iter().map(subject).collect()),
    }
}
