//! One rollout's dealings with its plugins: which asks are due, how they are batched, and when an answer counts.

mod slot;
mod steady;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use tranche_api::{FastHash, Key, Kind, Name, Time};
use tranche_core::{
    answers::{self, Answers, CachedAnswer, Judged, Query, QueryInput, Ruling},
    hook::{Change, Failure, Point, Progress, Returned},
    hub::{Hub, Topic},
    plugin::CallConfig,
    rollout::{ChainEntry, Event, Priority},
};

use self::{
    slot::{Basis, Slot},
    steady::Steady,
};
use crate::{
    Ticket,
    backoff::Backoff,
    calls::Calls,
    outbox::{Job, Outbox, Told},
    requests,
};

/// How many calls may fail in a row before a plugin's retries are slowed down together. Halving a batch of any
/// size down to its one bad cluster stays within this.
const PATIENCE: u32 = 12;

#[derive(Default)]
pub(crate) struct Hooks {
    /// What the core sees.
    pub answers: Answers,
    pub progress: Progress,
    chain: Vec<ChainEntry>,
    /// What is known of each ask that has had a call.
    slots: HashMap<Query, Slot, FastHash>,
    /// The asks to put to each plugin.
    due: BTreeMap<Name, VecDeque<(Query, QueryInput)>>,
    /// The asks that are out, by [`channel`].
    out: HashSet<Query, FastHash>,
    /// For each plugin, how many calls have failed in a row, and when it may be retried.
    streaks: HashMap<Name, (u32, Time)>,
    /// Counts the changes of spec and terms. An answer about an earlier one is not used.
    epoch: u64,
    told: Told,
    steady: Steady,
}

/// Asks that go out in one call.
pub(crate) struct Batch {
    pub terms: CallConfig,
    pub asks: Vec<(Query, QueryInput)>,
    pub progress: Progress,
    pub steady_since: BTreeMap<Name, Time>,
    epoch: u64,
}

/// A plugin's actions and gates on one subject never overlap, so that a close cannot overtake the start that it undoes.
fn channel(ask: &Query) -> Query {
    Query {
        point: if ask.point.is_action() || ask.point.is_gate() { Point::ClusterStart } else { ask.point },
        outcome: None,
        ..ask.clone()
    }
}

impl Hooks {
    /// Drops every answer, since what they were about has changed.
    pub fn forget(&mut self) {
        self.epoch += 1;
        self.answers.cached.clear();
        self.slots.clear();
        self.due.clear();
        self.streaks.clear();
    }

    pub fn rewind(&mut self) {
        self.forget();
        self.steady = Steady::default();
    }

    pub fn is_idle(&self) -> bool {
        self.out.is_empty() && self.slots.is_empty() && self.due.is_empty()
    }

    /// Whether an ask is due or out.
    pub fn is_asking(&self) -> bool {
        !self.out.is_empty() || !self.due.is_empty()
    }

    pub fn plugins_due(&self) -> impl Iterator<Item = &Name> {
        self.due.keys()
    }

    pub fn terms(&self, plugin: &Name) -> Option<&CallConfig> {
        self.chain.iter().find(|member| member.name == *plugin)?.config.as_ref().ok()
    }

    /// Before a step: marks stale answers, and shows those whose changes the hub has already.
    pub fn refresh(&mut self, now: Time, progress: Progress, hub: &Hub, calls: &Calls, outbox: &Outbox) {
        self.progress = progress;
        self.steady.refresh(now, hub);
        let mut outdated: BTreeMap<Ticket, bool> = BTreeMap::new();
        for (ask, slot) in &mut self.slots {
            let is_made = |changes: &[Change]| {
                let cluster = ask.cluster.as_ref().and_then(|name| hub.fleet.get(name));
                cluster.is_none_or(|cluster| {
                    requests::are_made(cluster, changes)
                        && outbox.is_settled(&(Kind::ManagedCluster, Key::global(cluster.name.clone())))
                })
            };
            if let Some((answer, _)) = slot.pending.take_if(|(_, changes)| is_made(changes)) {
                self.answers.cached.insert(ask.clone(), answer);
            }
            let Basis { call, reads, progress, batch, .. } = &*slot.basis;
            let has_changed = *outdated.entry(*call).or_insert_with(|| {
                calls.changed_since(*call, reads) || progress.as_ref().is_some_and(|read| *read != self.progress)
            });
            let is_for_an_earlier_batch = ask.point == Point::BatchGate && *batch != self.progress.batch;
            if let Some(answer) = self.answers.cached.get_mut(ask) {
                let is_for_an_earlier_stay = slot.basis.steady_since(ask) != self.steady.since(ask);
                answer.fresh =
                    !(has_changed || is_for_an_earlier_batch || is_for_an_earlier_stay || slot.has_expired(now));
            }
        }
    }

    /// After a step: notes which clusters are at the completion gate.
    pub fn follow(&mut self, now: Time, hub: &Hub, asks: &[(Query, QueryInput)]) {
        self.steady.follow(now, hub, asks.iter().map(|(ask, _)| ask));
    }

    /// After a step: takes in what it asks. Returns when to step again.
    pub fn want(
        &mut self,
        now: Time,
        chain: Vec<ChainEntry>,
        asks: Vec<(Query, QueryInput)>,
        topics: &mut Vec<Topic>,
        jobs: &mut Vec<(Priority, Job)>,
    ) -> Option<Time> {
        let mut wake = None;
        if self.chain != chain {
            // The step may have used answers that were given on other terms.
            wake = (!self.answers.cached.is_empty()).then_some(now);
            self.forget();
        }
        self.chain = chain;
        self.answers.states.clear();
        self.due.clear();

        let (mut slots, mut cached) = (std::mem::take(&mut self.slots), std::mem::take(&mut self.answers.cached));
        let (mut followed, spoke_reads) = (BTreeSet::new(), std::mem::take(&mut self.answers.spoke_reads));
        for (ask, given) in asks {
            let (slot, answer) = (slots.remove(&ask), cached.remove(&ask));
            let due_at = self.due_at(now, &ask, &given, slot.as_ref(), answer.as_ref());
            if let Some(slot) = slot {
                if followed.insert(slot.basis.call) {
                    topics.extend(slot.basis.reads.iter().cloned().map(Topic::Read));
                    self.answers.spoke_reads.extend(slot.basis.spoke_reads(&None));
                }
                // A call is about many clusters, and a view lasts only as long as the ask about its own.
                if ask.cluster.is_some() {
                    self.answers.spoke_reads.extend(slot.basis.spoke_reads(&ask.cluster));
                }
                if let Some(((_, changes), cluster)) = slot.pending.as_ref().zip(ask.cluster.clone()) {
                    let job =
                        Job::Effects { cluster, changes: changes.clone(), ask: ask.clone(), call: slot.basis.call };
                    jobs.push((Priority::Action, job));
                }
                self.slots.insert(ask.clone(), slot);
            }
            self.answers.cached.extend(answer.map(|answer| (ask.clone(), answer)));
            match due_at {
                Some(time) if time <= now => self.due.entry(ask.plugin.clone()).or_default().push_back((ask, given)),
                later => wake = wake.into_iter().chain(later).min(),
            }
        }
        if spoke_reads == self.answers.spoke_reads { wake } else { Some(now) }
    }

    /// When an ask is to be put to its plugin; `None` if its answer is on its way, or holds until something changes.
    fn due_at(
        &self,
        now: Time,
        ask: &Query,
        given: &QueryInput,
        slot: Option<&Slot>,
        answer: Option<&CachedAnswer>,
    ) -> Option<Time> {
        if self.out.contains(&channel(ask)) || slot.is_some_and(|slot| slot.pending.is_some()) {
            return None;
        }
        // Until the start is stored, the plugin would read no plan, or an earlier one.
        if ask.point == Point::BatchGate && !self.progress.started {
            return None;
        }
        let Some((slot, answer)) = slot.zip(answer) else { return Some(now) };
        slot.due_at(answer, given, self.streaks.get(&ask.plugin).map(|(_, until)| *until))
    }

    /// Takes the asks for a plugin's next call: those at the same point as the most pressing one.
    pub fn next_batch(&mut self, plugin: &Name) -> Option<Batch> {
        let terms = self.terms(plugin)?.clone();
        let mut due = self.due.remove(plugin)?;
        due.retain(|(ask, _)| !self.out.contains(&channel(ask)));
        let size_of = |ask: &Query| self.slots.get(ask).map_or(usize::MAX, |slot| slot.batch_size);
        let first = due.front()?.0.clone();
        let size = size_of(&first).min(terms.component.batch_size).max(1);
        let mut asks = vec![];
        due.retain(|entry| {
            let joins = asks.len() < size && entry.0.point == first.point && size_of(&entry.0) == size_of(&first);
            asks.extend(joins.then(|| entry.clone()));
            !joins
        });
        let is_failing = self.streaks.get(plugin).is_some_and(|(failures, _)| *failures > PATIENCE);
        due.retain(|(ask, _)| !is_failing || size_of(ask) == usize::MAX);
        if !due.is_empty() {
            self.due.insert(plugin.clone(), due);
        }
        self.out.extend(asks.iter().map(|(ask, _)| channel(ask)));
        let steady =
            asks.iter().filter_map(|(ask, _)| self.steady.since(ask).and_then(|at| Some((ask.cluster.clone()?, at))));
        let steady_since = steady.collect();
        Some(Batch { terms, asks, progress: self.progress.clone(), steady_since, epoch: self.epoch })
    }

    /// Takes in what came of a call. Returns the Events that it asks for, and its failure if all of it failed.
    pub fn returned(
        &mut self,
        now: Time,
        call: Ticket,
        batch: Batch,
        mut returned: Returned,
    ) -> (Vec<Event>, Option<Failure>) {
        let plugin = batch.asks[0].0.plugin.clone();
        let (reads, ask_again) = (std::mem::take(&mut returned.reads), returned.ask_again);
        // A grant that was revoked during the call is gone for its effects too.
        let terms = self.terms(&plugin);
        let is_in_service = terms.is_some();
        let Ruling { each: judged, notices, failure } =
            answers::judge(terms.unwrap_or(&batch.terms), &batch.asks, returned);
        let (count, failed_together) = (batch.asks.len(), judged.is_err());
        let judged = judged.unwrap_or_else(|failure| vec![Err(failure).into(); count]);

        self.note_streak(now, &plugin, failure.is_some());

        let basis = Arc::new(Basis::new(call, &batch, reads));
        // The step that first sees these answers must not take their views for unused.
        let subjects = batch.asks.iter().filter(|(ask, _)| ask.cluster.is_some()).map(|(ask, _)| &ask.cluster);
        self.answers.spoke_reads.extend(subjects.chain([&None]).flat_map(|subject| basis.spoke_reads(subject)));
        for ((ask, given), Judged { reply, changes, state }) in batch.asks.into_iter().zip(judged) {
            self.out.remove(&channel(&ask));
            self.answers.states.extend(state.map(|state| (ask.clone(), state)));
            if !is_in_service || (batch.epoch != self.epoch && !ask.point.is_action()) {
                continue;
            }
            let mut slot = Slot::following(self.slots.get(&ask), basis.clone(), now);
            match &reply {
                Ok(reply) => slot.answered(reply, ask_again),
                Err(_) => slot.failed(&ask, if failed_together { count } else { 1 }),
            }
            let answer = CachedAnswer { reply, given, fresh: true };
            if changes.is_empty() {
                self.answers.cached.insert(ask.clone(), answer);
            } else {
                slot.pending = Some((answer, changes));
            }
            self.slots.insert(ask, slot);
        }
        (if is_in_service { self.told.news(&plugin, notices) } else { vec![] }, failure)
    }

    fn note_streak(&mut self, now: Time, plugin: &Name, failed: bool) {
        if !failed {
            self.streaks.remove(plugin);
            return;
        }
        let (failures, until) = self.streaks.entry(plugin.clone()).or_insert((0, now));
        *failures += 1;
        if *failures > PATIENCE {
            *until = now + Backoff::PLUGIN.after(*failures - PATIENCE, plugin);
        }
    }

    /// Shows an answer to the core, now that its changes are made.
    pub fn made(&mut self, ask: &Query, call: Ticket) {
        let pending =
            self.slots.get_mut(ask).filter(|slot| slot.basis.call == call).and_then(|slot| slot.pending.take());
        self.answers.cached.extend(pending.map(|(answer, _)| (ask.clone(), answer)));
    }
}
