//! The requests that wait and those that are out: one at a time to an object, a bounded number of each priority.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

use chrono::TimeDelta;
use tranche_api::{FastHash, Key, Kind, Meta, Name, Time, cgu::Cgu};
use tranche_core::{
    answers::Query,
    hook::{Change, Notice, Remedy},
    hub::Address,
    rollout::{Event, Priority, Write},
    upkeep,
};

use crate::{RequestError, Ticket, agenda::Task, backoff::Backoff, upkeep::Errand};

/// How many requests of each priority may be out. Each has its own, so none waits for a less pressing one.
const SLOTS: [(Priority, usize); 5] = [
    (Priority::Withdraw, 8),
    (Priority::Enforce, 24),
    (Priority::Admit, 7),
    (Priority::Action, 7),
    (Priority::Background, 3),
];

/// How many Events may be out.
const EVENT_SLOTS: usize = 4;

/// How long requests to one object fail before that is no passing error.
const LASTING: TimeDelta = TimeDelta::seconds(30);

/// A failure that comes this long after the last is the first of its own. No retry waits as long.
const UNRELATED: TimeDelta = TimeDelta::seconds(90);

/// How many Events may wait. Past that they are dropped, as Kubernetes' own recorder drops them.
const MAX_EVENTS: usize = 100_000;

/// A request that somebody wants, before it is put into JSON.
#[derive(Clone, Debug)]
pub(crate) enum Job {
    /// Write the rollout's status, as its draft is at the moment of sending.
    Save,
    Write(Write),
    /// Make the changes that an action asked for.
    Effects {
        cluster: Name,
        changes: Vec<Change>,
        ask: Query,
        call: Ticket,
    },
    /// Read an object whose cached copy is in doubt.
    Check(Address),
}

impl Job {
    pub fn creates(&self) -> bool {
        matches!(self, Job::Write(Write::Put(put)) if put.replaces.is_none())
    }

    pub fn address(&self, cgu: &Cgu) -> Address {
        match self {
            Job::Save | Job::Write(Write::AddFinalizer | Write::RemoveFinalizer) => {
                (Kind::ClusterGroupUpgrade, cgu.metadata.key())
            }
            Job::Write(Write::Put(put)) => (put.content.kind(), put.key.clone()),
            Job::Write(Write::Patch(kind, key, _) | Write::Delete(kind, key, _)) => (*kind, key.clone()),
            Job::Effects { cluster, .. } => (Kind::ManagedCluster, Key::global(cluster.clone())),
            Job::Check(address) => address.clone(),
        }
    }
}

/// An Event that has yet to be sent.
pub(crate) struct Posted {
    pub at: Time,
    /// The object that it is about.
    pub kind: Kind,
    pub about: Key,
    pub uid: Name,
    pub event: Event,
    pub tries: u32,
}

/// The notices that have become Events. A hook that is asked again and says the same makes no second one.
#[derive(Default)]
pub(crate) struct Told(HashMap<Name, HashSet<u64>>);

impl Told {
    /// The most that are remembered of one plugin. After that it has had its say, and its notices are dropped.
    const MOST: usize = 20_000;

    pub fn news(&mut self, plugin: &Name, mut notices: Vec<Notice>) -> Vec<Event> {
        let hasher = BuildHasherDefault::<DefaultHasher>::default();
        if !notices.is_empty() {
            let told = self.0.entry(plugin.clone()).or_default();
            notices.retain(|notice| told.len() < Told::MOST && told.insert(hasher.hash_one(notice)));
        }
        notices.into_iter().map(|notice| Event::notice(plugin, notice)).collect()
    }
}

/// A request that is out.
pub(crate) enum Flight {
    Rollout { key: Key, uid: Name, job: Box<Job>, priority: Priority, address: Address, version: Option<u64> },
    PluginStatus(Name),
    Remedy(Name, Box<Remedy>),
    Event(Box<Posted>),
    Upkeep(Errand),
}

/// The requests of one priority.
#[derive(Default)]
pub(crate) struct Lane {
    /// Whose requests are out.
    pub out: Vec<Key>,
    /// The rollouts that have jobs here, which take turns.
    pub turns: VecDeque<Key>,
    pub jobs: HashMap<Key, VecDeque<Job>, FastHash>,
}

impl Lane {
    /// The next job to send. No rollout gets the last slot on top of others, so one whose requests hang stops no other.
    pub fn take_turn(&mut self, slots: usize) -> Option<(Key, Job)> {
        let free = slots.checked_sub(self.out.len()).filter(|free| *free > 0)?;
        loop {
            let place = self.turns.iter().position(|key| free > 1 || !self.out.contains(key))?;
            let key = self.turns.remove(place)?;
            if let Some(job) = self.jobs.get_mut(&key).and_then(VecDeque::pop_front) {
                self.turns.push_back(key.clone());
                return Some((key, job));
            }
            self.jobs.remove(&key);
        }
    }

    pub fn free_slot(&mut self, key: &Key) {
        if let Some(place) = self.out.iter().position(|holder| holder == key) {
            self.out.swap_remove(place);
        }
    }
}

#[derive(Default)]
pub(crate) struct Outbox {
    lanes: [Lane; SLOTS.len()],
    pub events: VecDeque<Posted>,
    pub events_out: usize,
    /// When Events may be sent again, after the API server has asked for a rest.
    pub events_paused_until: Option<Time>,
    pub flights: HashMap<Ticket, Flight>,
    /// The objects that have a request out, each with those who wait for its answer.
    busy: HashMap<Address, Vec<Task>, FastHash>,
    troubled: HashMap<Address, Trouble, FastHash>,
}

/// The failures in a row on one object.
struct Trouble {
    failures: u32,
    first: Time,
    last: Time,
    retry_after: TimeDelta,
}

impl Outbox {
    pub fn priorities() -> [Priority; SLOTS.len()] {
        SLOTS.map(|(priority, _)| priority)
    }

    pub fn slots(&self, priority: Priority) -> usize {
        // One rollout never fills a lane, so this lasts only while several wait, even if one's requests hang.
        let is_crowded = || self.pressing().any(|(lane, slots)| lane.out.len() >= slots);
        if priority == Priority::Background && is_crowded() { 1 } else { SLOTS[priority as usize].1 }
    }

    pub fn event_slots(&self) -> usize {
        if self.pressing().any(|(lane, _)| !lane.out.is_empty()) { 1 } else { EVENT_SLOTS }
    }

    pub fn lane(&mut self, priority: Priority) -> &mut Lane {
        &mut self.lanes[priority as usize]
    }

    /// The lanes that clusters wait for, each with its slots. Tidying and Events keep out of their way.
    fn pressing(&self) -> impl Iterator<Item = (&Lane, usize)> {
        self.lanes.iter().zip(SLOTS.map(|(_, slots)| slots)).take(Priority::Background as usize)
    }

    /// Replaces a rollout's waiting jobs. It keeps its place in each lane.
    pub fn replace(&mut self, key: &Key, jobs: Vec<(Priority, Job)>) {
        self.lanes.iter_mut().filter_map(|lane| lane.jobs.get_mut(key)).for_each(VecDeque::clear);
        for (priority, job) in jobs {
            let Lane { turns, jobs, .. } = self.lane(priority);
            let own = jobs.entry(key.clone()).or_insert_with(|| {
                turns.push_back(key.clone());
                VecDeque::new()
            });
            own.push_back(job);
        }
    }

    /// Queues Events about a CGU or a Plugin.
    pub fn post(&mut self, at: Time, object: &Meta, events: Vec<Event>) {
        let about = object.key();
        let kind = if about.namespace.is_empty() { Kind::Plugin } else { Kind::ClusterGroupUpgrade };
        for event in events {
            match &event.cluster {
                Some(cluster) => tracing::debug!(cgu = %about, %cluster, "{}", event.note),
                None if about.namespace.is_empty() => tracing::info!(plugin = %about, "{}", event.note),
                None => tracing::info!(cgu = %about, "{}", event.note),
            }
            self.queue(Posted { at, kind, about: about.clone(), uid: object.uid.clone(), event, tries: 0 });
        }
    }

    /// Queues an Event about an object of any kind.
    pub fn notify(&mut self, at: Time, upkeep::Notice { about, event }: upkeep::Notice) {
        tracing::info!(kind = %about.kind, object = %about.key, "{}", event.note);
        self.queue(Posted { at, kind: about.kind, about: about.key, uid: about.uid, event, tries: 0 });
    }

    fn queue(&mut self, posted: Posted) {
        if self.events.len() < MAX_EVENTS {
            self.events.push_back(posted);
        }
    }

    /// Whether no write of ours to this object is out, or may have landed unseen.
    pub fn is_settled(&self, address: &Address) -> bool {
        !self.busy.contains_key(address) && !self.troubled.contains_key(address)
    }

    /// Whether a request to this object is out. If so, `task` is woken by its answer.
    pub fn wait_for(&mut self, address: &Address, task: &Task) -> bool {
        let Some(waiting) = self.busy.get_mut(address) else { return false };
        if !waiting.contains(task) {
            waiting.push(task.clone());
        }
        true
    }

    /// When an object whose last request failed may be tried again.
    pub fn retry_at(&self, address: &Address, priority: Priority) -> Option<Time> {
        let trouble = self.troubled.get(address)?;
        let backoff = if priority == Priority::Withdraw { Backoff::WITHDRAWAL } else { Backoff::REQUEST };
        Some(trouble.last + backoff.after(trouble.failures, address).max(trouble.retry_after))
    }

    /// Whether requests to this object have been failing for long.
    pub fn keeps_failing(&self, address: &Address) -> bool {
        self.troubled.get(address).is_some_and(|trouble| trouble.last - trouble.first >= LASTING)
    }

    pub fn occupy(&mut self, address: Address, task: Task) {
        self.busy.insert(address, vec![task]);
    }

    /// Frees an object, and returns those who waited for it.
    pub fn release(&mut self, address: &Address) -> Vec<Task> {
        self.busy.remove(address).unwrap_or_default()
    }

    pub fn rewind(&mut self, now: Time) {
        for Trouble { first, last, .. } in self.troubled.values_mut() {
            (*first, *last) = (now.min(*first), now.min(*last));
        }
        self.events_paused_until = None;
    }

    pub fn note_success(&mut self, address: &Address) {
        self.troubled.remove(address);
    }

    pub fn note_failure(&mut self, now: Time, address: &Address, error: &RequestError) {
        // Whoever still wanted an object would have tried it again by now.
        if self.troubled.len().is_power_of_two() {
            self.troubled.retain(|_, trouble| now - trouble.last < TimeDelta::hours(1));
        }
        let earlier = self.troubled.get(address).filter(|trouble| now - trouble.last < UNRELATED);
        let (failures, first) = earlier.map_or((0, now), |trouble| (trouble.failures, trouble.first));
        let (failures, retry_after) = (failures.saturating_add(1), error.rest());
        self.troubled.insert(address.clone(), Trouble { failures, first, last: now, retry_after });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_rollout_never_fills_a_lane() {
        let (mut outbox, [big, small]) = (Outbox::default(), ["big", "small"].map(Key::global));
        let mut send = |key: &Key, jobs| {
            outbox.replace(key, vec![(Priority::Admit, Job::Save); jobs]);
            let lane = outbox.lane(Priority::Admit);
            while let Some((key, _)) = lane.take_turn(4) {
                lane.out.push(key);
            }
            lane.out.iter().filter(|holder| *holder == key).count()
        };
        assert_eq!([send(&big, 9), send(&small, 9)], [3, 1]);
    }

    #[test]
    fn events_give_way_to_any_pressing_request_and_tidying_to_a_full_lane() {
        let mut outbox = Outbox::default();
        let slots = [(Priority::Background, 3), (Priority::Action, 6), (Priority::Action, 7)].map(|(priority, out)| {
            outbox.lane(priority).out.resize(out, Key::global("r"));
            [outbox.slots(Priority::Withdraw), outbox.slots(Priority::Background), outbox.event_slots()]
        });
        assert_eq!(slots, [[8, 3, 4], [8, 3, 1], [8, 1, 1]]);
    }

    #[test]
    fn failures_far_apart_are_no_lasting_one() {
        let (mut outbox, address) = (Outbox::default(), (Kind::Placement, Key::global("p")));
        let error = RequestError { code: Some(500), message: String::new(), retry_after: None };
        let lasts = [0, 1200, 1215, 1230].map(|second| {
            outbox.note_failure(Time::UNIX_EPOCH + TimeDelta::seconds(second), &address, &error);
            outbox.keeps_failing(&address)
        });
        assert_eq!(lasts, [false, false, false, true]);
    }
}
