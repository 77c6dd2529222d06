//! Makes hook calls: a bounded number to each plugin, with rollouts taking turns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use tranche_api::{Key, Name, Time, cgu::Cgu, plugin::GroupKind};
use tranche_core::{
    answers::{Ask, Given},
    hook::{Call, Point, Progress, Question, Read, Returned, Subject},
    plugin::Terms,
    spokes::Spokes,
};

use crate::{Engine, Ticket, Work, hooks::Batch};

#[derive(Default)]
pub(crate) struct Calls {
    by_plugin: BTreeMap<Name, Line>,
    /// The calls that are out, each with its plugin and, unless it is an inspection, its rollout.
    out: HashMap<Ticket, (Name, Option<Caller>)>,
    /// The latest call to be made.
    latest: Option<Ticket>,
    /// For each thing that has changed, the latest call that saw it as it was before.
    changed: HashMap<Read, Ticket>,
    /// The hub objects that calls have read by name.
    named: BTreeMap<GroupKind, BTreeSet<Key>>,
}

#[derive(Default)]
struct Line {
    running: u32,
    waiting: IndexSet<Key>,
}

pub(crate) struct Caller {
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
        // Hub objects come and go without end, so only those that somebody has read, or may be reading, are noted.
        let is_unread =
            matches!(read, Read::Hub(kind, key) if self.named.get(kind).is_none_or(|keys| !keys.contains(key)));
        if !(is_unread && self.is_idle()) {
            self.changed.extend(self.latest.map(|latest| (read.clone(), latest)));
        }
    }

    fn note_reads(&mut self, reads: &[Read]) {
        for read in reads {
            if let Read::Hub(kind, key) = read {
                self.named.entry(kind.clone()).or_default().insert(key.clone());
            }
        }
    }

    pub fn keys_read(&self, kind: &GroupKind) -> Vec<Key> {
        self.named.get(kind).into_iter().flatten().cloned().collect()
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
        let rollout = &self.rollouts[&key];
        let reads_spokes = !batch.terms.grants.spoke_reads.is_empty();
        let call = Call {
            cgu: Some(rollout.cgu.clone()),
            progress: batch.progress.clone(),
            spokes: Spokes::of(&self.cache.hub, &rollout.cgu, rollout.planned().take_while(|_| reads_spokes).cloned()),
            now,
            question: question(&rollout.cgu, &batch.asks),
            ..self.plain_call(plugin, &batch.terms)
        };
        let uid = rollout.cgu.metadata.uid.clone();
        self.start_call(call, Some(Caller { rollout: key, uid, batch }));
    }

    /// A call about no rollout, whose time and question are yet to be filled in.
    pub(crate) fn plain_call(&self, plugin: &Name, terms: &Terms) -> Call {
        Call {
            plugin: plugin.clone(),
            digest: terms.component.digest.clone(),
            grants: terms.grants.clone(),
            limits: terms.limits.clone(),
            settings: terms.settings.clone(),
            dry_run: terms.monitor,
            cgu: None,
            progress: Progress::default(),
            fleet: self.cache.hub.fleet.clone(),
            spokes: Spokes::default(),
            now: Time::UNIX_EPOCH,
            question: Question::Validate,
        }
    }

    pub(crate) fn start_call(&mut self, call: Call, caller: Option<Caller>) -> Ticket {
        let ticket = self.ticket();
        self.calls.latest = Some(ticket);
        self.calls.out.insert(ticket, (call.plugin.clone(), caller));
        self.work.push(Work::Call(ticket, Box::new(call)));
        ticket
    }

    pub(crate) fn returned(&mut self, now: Time, ticket: Ticket, returned: Returned) {
        let Some((plugin, caller)) = self.calls.out.remove(&ticket) else { return };
        self.calls.note_reads(&returned.reads);
        let Some(Caller { rollout: key, uid, batch }) = caller else {
            return self.inspected(now, plugin, ticket, returned);
        };
        self.calls.by_plugin.entry(plugin.clone()).or_default().running -= 1;
        let Some(rollout) = self.rollouts.get_mut(&key).filter(|rollout| rollout.cgu.metadata.uid == uid) else {
            return;
        };
        let (events, failure) = rollout.hooks.returned(now, ticket, batch, returned);
        self.outbox.post(now, &rollout.cgu.metadata, events);
        if let Some(failure) = &failure {
            tracing::warn!(cgu = %key, %plugin, "the plugin {failure}");
        }
        self.note_call(now, &plugin, failure.as_ref());
        self.nudge(now, key);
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
        (point, _) if point.is_gate() => Question::Gate(point, asks.iter().map(subject).collect()),
        (point, _) => Question::Action(point, asks.iter().map(subject).collect()),
    }
}
