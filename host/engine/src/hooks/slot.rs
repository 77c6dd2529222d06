//! When one ask is put to its plugin again.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use chrono::TimeDelta;
use tranche_api::{Name, Time, owned::Scope};
use tranche_core::{
    answers::{CachedAnswer, Query, QueryInput, Reply},
    hook::{ActionVerdict, Change, GateVerdict, Progress, Read},
};

use super::Batch;
use crate::{Ticket, backoff::Backoff};

/// The soonest that a plugin is asked again by its own wish.
const SOONEST: TimeDelta = TimeDelta::seconds(1);

/// An ask that is answered this often, with less than this between answers, is slowed down. A plugin that changes what
/// it reads would otherwise be called without end.
const HASTE: (u32, TimeDelta) = (20, TimeDelta::seconds(5));

/// What is known of an ask that has had a call.
pub(super) struct Slot {
    pub basis: Arc<Basis>,
    /// When to ask again.
    again: Option<Time>,
    answered_at: Time,
    /// How many answers have come in quick succession.
    haste: u32,
    failures: u32,
    /// The largest call that it may be part of. Each failure halves this, so one bad cluster ends up alone.
    pub batch_size: usize,
    /// An answer that counts once these changes are made.
    pub pending: Option<(CachedAnswer, Vec<Change>)>,
}

/// What one call's answers rest on.
pub(super) struct Basis {
    pub call: Ticket,
    pub reads: Vec<Read>,
    /// The progress that it read, if it did.
    pub progress: Option<Progress>,
    /// The rollout's batch at the time, from 1.
    pub batch: u32,
    steady_since: BTreeMap<Name, Time>,
    /// The spoke objects that it read: under each of its subjects that cluster's own, and under `None` all others.
    spokes: HashMap<Option<Name>, Vec<(Name, Scope)>>,
}

impl Basis {
    pub fn new(call: Ticket, batch: &Batch, reads: Vec<Read>) -> Basis {
        let subjects: HashSet<&Name> = batch.asks.iter().filter_map(|(ask, _)| ask.cluster.as_ref()).collect();
        let mut spokes: HashMap<_, Vec<_>> = HashMap::new();
        for read in &reads {
            if let Read::Spoke(cluster, scope) = read {
                spokes
                    .entry(subjects.contains(cluster).then(|| cluster.clone()))
                    .or_default()
                    .push((cluster.clone(), scope.clone()));
            }
        }
        let progress = reads.contains(&Read::Progress).then(|| batch.progress.clone());
        Basis { call, progress, batch: batch.progress.batch, steady_since: batch.steady_since.clone(), reads, spokes }
    }

    /// Since when the call took an ask's cluster to have been steady.
    pub fn steady_since(&self, ask: &Query) -> Option<Time> {
        self.steady_since.get(ask.cluster.as_ref()?).copied()
    }

    /// The spoke objects that were read of one subject's cluster or, given `None`, of all the others.
    pub fn spoke_reads(&self, subject: &Option<Name>) -> impl Iterator<Item = (Name, Scope)> {
        self.spokes.get(subject).into_iter().flatten().cloned()
    }
}

impl Slot {
    /// The slot after a call. It has yet to be told how that went.
    pub fn following(before: Option<&Slot>, basis: Arc<Basis>, now: Time) -> Slot {
        let recent = before.filter(|slot| now - slot.answered_at < HASTE.1);
        Slot {
            basis,
            again: None,
            answered_at: now,
            haste: recent.map_or(0, |slot| slot.haste.saturating_add(1)),
            failures: before.map_or(0, |slot| slot.failures),
            batch_size: usize::MAX,
            pending: None,
        }
    }

    /// Notes an answer, and the time that the call as a whole named.
    pub fn answered(&mut self, reply: &Reply, ask_again: Option<Time>) {
        let named = match reply {
            Reply::Action(ActionVerdict::Again(time, _)) => Some(*time),
            Reply::Gate(GateVerdict::Wait(_, until)) => until.iter().copied().chain(ask_again).min(),
            _ => ask_again,
        };
        (self.failures, self.again) = (0, named.map(|time| time.max(self.answered_at + SOONEST)));
    }

    /// Notes a failure that it shared with this many asks in all. One that was not alone may not be at fault, and
    /// is tried again at once.
    pub fn failed(&mut self, ask: &Query, shared_by: usize) {
        self.batch_size = (shared_by / 2).max(1);
        if shared_by > 1 {
            (self.failures, self.again) = (self.failures.max(1), Some(self.answered_at));
        } else {
            self.failures = self.failures.saturating_add(1);
            self.again = Some(self.answered_at + Backoff::PLUGIN.after(self.failures, ask));
        }
    }

    /// Whether the time that its answer named has come.
    pub fn has_expired(&self, now: Time) -> bool {
        self.again.is_some_and(|again| again <= now)
    }

    /// When to ask again; `None` if the answer holds until something changes. No retry comes before `not_before`.
    pub fn due_at(&self, answer: &CachedAnswer, given: &QueryInput, not_before: Option<Time>) -> Option<Time> {
        // A plugin's own state is no reason to ask it again.
        let is_about_this = matches!(given, QueryInput::State(_)) || answer.given == *given;
        if self.failures > 0 {
            self.again.max(not_before)
        } else if answer.fresh && is_about_this {
            self.again
        } else if self.haste < HASTE.0 {
            Some(self.answered_at)
        } else {
            Some(self.answered_at + SOONEST)
        }
    }
}
