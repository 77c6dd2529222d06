//! Makes hook calls: a bounded number to each plugin, with rollouts taking turns.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexSet;
use tranche_api::{FastHash, Key, Name, Time, cgu::Cgu, plugin::GroupKind};
use tranche_core::{
    answers::{Query, QueryInput},
    hook::{Call, Point, Progress, Question, Read, Returned, Subject, Timers},
    plugin::CallConfig,
    spokes::Spokes,
};

use crate::{Engine, Ticket, Work, hooks::Batch};

/// The most objects of one kind that are remembered as read.
const MAX_NAMED: usize = 100_000;

#[derive(Default)]
pub(crate) struct Calls {
    by_plugin: BTreeMap<Name, Line>,
    /// The calls that are out, each with its plugin and, unless it is an inspection, its rollout.
    out: HashMap<Ticket, (Name, Option<Caller>)>,
    /// The latest call to be made.
    latest: Option<Ticket>,
    /// For each thing that has changed, the latest call that saw it as it was before.
    changed: HashMap<Read, Ticket, FastHash>,
    /// The hub objects that calls have read by name.
    named: BTreeMap<GroupKind, BTreeSet<Key>>,
    /// The changes that are noted only because a call that is out may be reading them.
    in_doubt: Vec<Read>,
    /// For each kind, the latest call from before its watch began. Any object may have changed unseen since.
    unwatched: HashMap<GroupKind, Ticket>,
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
        let is_unread = self.is_unread(read);
        let Some(latest) = self.latest.filter(|_| !(is_unread && self.is_idle())) else { return };
        if self.changed.insert(read.clone(), latest).is_none() && is_unread {
            self.in_doubt.push(read.clone());
        }
    }

    /// Notes that any object of a kind may have changed, and gives those that calls are known to have read.
    pub fn touch_kind(&mut self, kind: &GroupKind) -> Vec<Key> {
        self.unwatched.extend(self.latest.map(|latest| (kind.clone(), latest)));
        self.named.get(kind).into_iter().flatten().cloned().collect()
    }

    fn is_unread(&self, read: &Read) -> bool {
        matches!(read, Read::Hub(kind, key) if self.named.get(kind).is_none_or(|keys| !keys.contains(key)))
    }

    fn note_reads(&mut self, reads: &[Read]) {
        for read in reads {
            if let Read::Hub(kind, key) = read {
                let named = self.named.entry(kind.clone()).or_default();
                if named.len() >= MAX_NAMED {
                    // Starting afresh makes every answer that read this kind stale, so none is trusted wrongly.
                    named.clear();
                    self.changed.retain(|read, _| !matches!(read, Read::Hub(of, _) if of == kind));
                    self.unwatched.extend(self.latest.map(|latest| (kind.clone(), latest)));
                }
                named.insert(key.clone());
            }
        }
        if self.is_idle() {
            for read in std::mem::take(&mut self.in_doubt) {
                if self.is_unread(&read) {
                    self.changed.remove(&read);
                }
            }
        }
    }

    pub fn changed_since(&self, call: Ticket, reads: &[Read]) -> bool {
        reads.iter().any(|read| {
            let unwatched = if let Read::Hub(kind, _) = read { self.unwatched.get(kind) } else { None };
            self.changed.get(read).max(unwatched) >= Some(&call)
        })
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
        // Each rollout backs off by itself, but thousands of them would still keep a failing plugin busy.
        let is_failing = self.cache.hub.plugins.get(plugin).is_some_and(|installed| installed.failing.is_some());
        loop {
            let hooks = self.rollouts.get_mut(line.waiting.first()?).map(|rollout| &mut rollout.hooks);
            let most = hooks.as_ref().and_then(|hooks| hooks.terms(plugin)).map(|terms| terms.limits.concurrent_calls);
            if most.is_some_and(|most| line.running >= if is_failing { 1 } else { most.max(1) }) {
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
            timers: Timers { batch_left: rollout.batch_left(now), steady_since: batch.steady_since.clone() },
            spokes: self.cache.hub.spokes(
                &tranche_core::rollout::owner(&rollout.cgu.metadata),
                rollout.planned().take_while(|_| reads_spokes).cloned(),
            ),
            now,
            question: question(&rollout.cgu, &batch.progress, &batch.asks),
            ..self.plain_call(plugin, &batch.terms)
        };
        let uid = rollout.cgu.metadata.uid.clone();
        self.start_call(call, Some(Caller { rollout: key, uid, batch }));
    }

    /// A call about no rollout, whose time and question are yet to be filled in.
    pub(crate) fn plain_call(&self, plugin: &Name, terms: &CallConfig) -> Call {
        Call {
            plugin: plugin.clone(),
            digest: terms.component.digest.clone(),
            grants: terms.grants.clone(),
            limits: terms.limits.clone(),
            settings: terms.settings.clone(),
            dry_run: terms.monitor,
            cgu: None,
            progress: Progress::default(),
            timers: Timers::default(),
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
        let Query { point, cluster, .. } = &batch.asks[0].0;
        let (point, cluster) = (*point, cluster.clone().filter(|_| batch.asks.len() == 1));
        let (events, failure) = rollout.hooks.returned(now, ticket, batch, returned);
        self.outbox.post(now, &rollout.cgu.metadata, events);
        if let Some(failure) = &failure {
            tracing::warn!(cgu = %key, cluster = cluster.as_deref(), %plugin, "the plugin {failure}");
            self.count_failure(&plugin, point, failure);
        }
        self.note_call(now, &plugin, failure.as_ref());
        self.nudge(now, key);
    }
}

/// The question that a batch, which is never empty, puts.
pub fn question(cgu: &Cgu, progress: &Progress, asks: &[(Query, QueryInput)]) -> Question {
    let next_batch = (progress.batch + 1).to_string();
    let retry = cgu.status.tranche.attempts.last().map(|attempt| format!("retry-{}", attempt.number));
    let subject = |(ask, given): &(Query, QueryInput)| {
        let parts = [&cgu.metadata.uid, &ask.plugin, ask.cluster.as_deref().unwrap_or("-"), ask.point.name()];
        let batch = (ask.point == Point::BatchGate).then_some(next_batch.as_str());
        let key = parts
            .into_iter()
            .chain(ask.outcome.map(|outcome| outcome.name()))
            .chain(batch)
            .chain(retry.as_deref())
            .collect::<Vec<_>>()
            .join("/");
        let state = if let QueryInput::State(state) = given { state.clone() } else { None };
        Subject { cluster: ask.cluster.clone(), key, state, outcome: ask.outcome }
    };
    match (asks[0].0.point, &asks[0].1) {
        (_, QueryInput::Candidates(candidates)) => Question::Select(candidates.clone()),
        (Point::Validate, _) => Question::Validate,
        (Point::Report, _) => Question::Report,
        (point, _) if point.is_gate() => Question::Gate(point, asks.iter().map(subject).collect()),
        (point, _) => Question::Action(point, asks.iter().map(subject).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: Ticket = Ticket(1);

    fn read(name: &str) -> Read {
        Read::Hub(GroupKind::default(), Key::global(name))
    }

    /// The calls once one has read the object `a` and returned, with this having happened while it was out.
    fn after_a_call(meanwhile: impl FnOnce(&mut Calls)) -> Calls {
        let mut calls = Calls { latest: Some(CALL), out: [(CALL, Default::default())].into(), ..Calls::default() };
        meanwhile(&mut calls);
        calls.out.clear();
        calls.note_reads(&[read("a")]);
        calls
    }

    #[test]
    fn a_first_read_from_before_the_watch_began_is_stale_and_a_later_one_is_not() {
        let calls = after_a_call(|calls| _ = calls.touch_kind(&GroupKind::default()));
        assert!(calls.changed_since(CALL, &[read("a")]));
        assert!(!calls.changed_since(Ticket(2), &[read("a")]));
    }

    #[test]
    fn of_the_changes_during_a_call_only_those_that_it_read_are_kept() {
        let calls = after_a_call(|calls| ["a", "b"].into_iter().for_each(|name| calls.touch(&read(name))));
        assert_eq!(Vec::from_iter(calls.changed), [(read("a"), CALL)]);
    }
}
