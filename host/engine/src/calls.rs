//! The plugin calls in flight, and whether what a call read has changed since.
//!
//! Tickets rise, so they serve as a clock: a change is stamped with the latest call that could have missed it. A call
//! tells what it read only when it returns, so a change during any call is kept until none is in flight.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use tranche_api::{FastHash, Key, Name, Time, cgu::Cgu, plugin::GroupKind};
use tranche_core::{
    answers::{Query, QueryInput},
    hook::{Call, Kept, Point, Progress, Question, Read, Subject, Timers},
    hub::Hub,
    plugin::CallConfig,
    spokes::Spokes,
};

use crate::io::{Dispatcher, Ticket, Work};

/// The most objects of one kind that are remembered as read.
const MAX_NAMED: usize = 100_000;

#[derive(Default)]
pub(crate) struct Calls {
    /// The plugin and the point of each call in flight.
    in_flight: HashMap<Ticket, (Name, Point), FastHash>,
    /// Rises whenever [`Calls::changed_since`] may have come to say otherwise of a read that is not published as changed.
    pub revision: u64,
    /// The latest call to be made.
    latest: Option<Ticket>,
    /// For each thing that has changed, the latest call that saw it as it was before.
    changed: HashMap<Read, Ticket, FastHash>,
    /// The hub objects that calls have read by name.
    named: BTreeMap<GroupKind, BTreeSet<Key>>,
    /// The changes that are kept only because a call in flight may be reading them.
    provisional: Vec<Read>,
    /// For each kind, the latest call from before its watch began. Any object may have changed unseen since.
    unwatched: HashMap<GroupKind, Ticket>,
}

impl Calls {
    pub fn is_idle(&self) -> bool {
        self.in_flight.is_empty()
    }

    pub fn start(&mut self, out: &mut Dispatcher, call: Call) -> Ticket {
        let target = (call.plugin.clone(), call.question.point());
        let ticket = out.start(|ticket| Work::Call(ticket, Box::new(call)));
        self.latest = Some(ticket);
        self.in_flight.insert(ticket, target);
        ticket
    }

    /// Takes in what a call read. Returns its plugin and its point.
    pub fn finish(&mut self, ticket: Ticket, reads: &[Read]) -> Option<(Name, Point)> {
        let target = self.in_flight.remove(&ticket)?;
        for read in reads {
            if let Read::Hub(kind, key) = read {
                let named = self.named.entry(kind.clone()).or_default();
                if named.len() >= MAX_NAMED {
                    // Starting afresh makes every answer that read this kind stale, so none is trusted wrongly.
                    named.clear();
                    self.revision += 1;
                    self.changed.retain(|read, _| !matches!(read, Read::Hub(of, _) if of == kind));
                    self.unwatched.extend(self.latest.map(|latest| (kind.clone(), latest)));
                }
                named.insert(key.clone());
            }
        }
        if self.is_idle() {
            for read in std::mem::take(&mut self.provisional) {
                if self.is_unread(&read) {
                    self.changed.remove(&read);
                }
            }
        }
        Some(target)
    }

    /// Notes that something which a plugin may have read has changed.
    pub fn invalidate(&mut self, read: &Read) {
        // Hub objects come and go without end, so only those that somebody has read, or may be reading, are noted.
        let is_unread = self.is_unread(read);
        let Some(latest) = self.latest.filter(|_| !(is_unread && self.is_idle())) else { return };
        if self.changed.insert(read.clone(), latest).is_none() && is_unread {
            self.provisional.push(read.clone());
        }
    }

    /// Notes that any object of a kind may have changed. Returns those that calls are known to have read.
    pub fn invalidate_kind(&mut self, kind: &GroupKind) -> Vec<Key> {
        self.revision += 1;
        self.unwatched.extend(self.latest.map(|latest| (kind.clone(), latest)));
        self.named.get(kind).into_iter().flatten().cloned().collect()
    }

    /// Whether any of these has changed since a call was made.
    pub fn changed_since(&self, call: Ticket, reads: &[Read]) -> bool {
        reads.iter().any(|read| {
            let unwatched = if let Read::Hub(kind, _) = read { self.unwatched.get(kind) } else { None };
            self.changed.get(read).max(unwatched) >= Some(&call)
        })
    }

    fn is_unread(&self, read: &Read) -> bool {
        matches!(read, Read::Hub(kind, key) if self.named.get(kind).is_none_or(|keys| !keys.contains(key)))
    }
}

/// A call that is about no rollout.
pub(crate) fn new_call(now: Time, hub: &Hub, plugin: &Name, config: &CallConfig, question: Question) -> Call {
    Call {
        plugin: plugin.clone(),
        digest: config.component.digest.clone(),
        grants: config.grants.clone(),
        limits: config.limits.clone(),
        settings: config.settings.clone(),
        dry_run: config.monitor,
        cgu: None,
        progress: Progress::default(),
        timers: Timers::default(),
        kept: Kept::default(),
        earlier: Default::default(),
        fleet: hub.fleet.clone(),
        spokes: Spokes::default(),
        now,
        question,
    }
}

/// The question that a batch of queries, which is never empty, puts.
pub fn question(cgu: &Cgu, progress: &Progress, queries: &[(Query, QueryInput)]) -> Question {
    let next_batch = (progress.batch + 1).to_string();
    let retry = cgu.status.tranche.attempts.last().map(|attempt| format!("retry-{}", attempt.number));
    let subject = |(query, input): &(Query, QueryInput)| {
        let parts = [&cgu.metadata.uid, &query.plugin, query.cluster.as_deref().unwrap_or("-"), query.point.name()];
        let batch = (query.point == Point::BatchGate).then_some(next_batch.as_str());
        let turn = query.cluster.as_ref().and_then(|cluster| cgu.status.tranche.earlier_turns.get(cluster));
        let turn = turn.map(|earlier| format!("turn-{}", u64::from(*earlier) + 1));
        let key = parts
            .into_iter()
            .chain(query.outcome.map(|outcome| outcome.name()))
            .chain(batch)
            .chain(retry.as_deref())
            .chain(turn.as_deref())
            .collect::<Vec<_>>()
            .join("/");
        let state =
            if let QueryInput::State(state) | QueryInput::OwedClose(state) = input { state.clone() } else { None };
        Subject { cluster: query.cluster.clone(), key, state, outcome: query.outcome }
    };
    match (queries[0].0.point, &queries[0].1) {
        (_, QueryInput::Candidates(candidates)) => Question::Select(candidates.clone()),
        (Point::Validate, _) => Question::Validate,
        (Point::Report, _) => Question::Report,
        (point, _) if point.is_gate() => Question::Gate(point, queries.iter().map(subject).collect()),
        (point, _) => Question::Action(point, queries.iter().map(subject).collect()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CALL: Ticket = Ticket(1);

    fn read(name: &str) -> Read {
        Read::Hub(GroupKind::default(), Key::global(name))
    }

    /// The calls once one has read the object `a` and returned, with this having happened while it was in flight.
    fn after_a_call(meanwhile: impl FnOnce(&mut Calls)) -> Calls {
        let mut calls = Calls { latest: Some(CALL), ..Calls::default() };
        calls.in_flight.insert(CALL, (Name::default(), Point::Inspect));
        meanwhile(&mut calls);
        calls.finish(CALL, &[read("a")]);
        calls
    }

    #[test]
    fn a_first_read_from_before_the_watch_began_is_stale_and_a_later_one_is_not() {
        let calls = after_a_call(|calls| _ = calls.invalidate_kind(&GroupKind::default()));
        assert!(calls.changed_since(CALL, &[read("a")]));
        assert!(!calls.changed_since(Ticket(2), &[read("a")]));
    }

    #[test]
    fn of_the_changes_during_a_call_only_those_that_it_read_are_kept() {
        let calls = after_a_call(|calls| ["a", "b"].into_iter().for_each(|name| calls.invalidate(&read(name))));
        assert_eq!(Vec::from_iter(calls.changed), [(read("a"), CALL)]);
    }
}
