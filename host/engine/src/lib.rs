//! The one driver of Tranche's core, under both the controller and the simulator.
//!
//! It does no I/O and reads no clock: [`Engine::handle`] takes in what happened, and [`Engine::poll`] gives out work.
//! Everything is level-triggered. Whatever happens only makes the rollouts that it concerns due for a step, and each
//! step replaces all that the last one wanted, so nothing stale waits in a queue.

mod agenda;
mod backoff;
mod cache;
mod calls;
mod census;
mod claims;
mod graphs;
mod hooks;
mod inspectors;
mod io;
mod marks;
mod outbox;
mod plugins;
mod requests;
mod rewind;
mod rollout;
mod sending;
mod upkeep;

use std::collections::{BTreeMap, BTreeSet, HashMap};

use chrono::TimeDelta;
use tranche_api::{FastHash, Key, Kind, Name, Time};
use tranche_core::{
    day0,
    hook::Point,
    hub::{JobImages, Topic},
    rollout::{Plan, Timing, owner},
};

pub use calls::question;
pub use census::{Census, Clusters, Failures};
pub use io::{Input, Request, RequestError, Save, Ticket, Verb, Work};
pub use marks::Causes;

use crate::{
    agenda::{Agenda, Task},
    cache::Cache,
    calls::Calls,
    graphs::Graphs,
    inspectors::Inspector,
    outbox::Outbox,
    plugins::Loader,
    rollout::Rollout,
    upkeep::{Charge, Upkeep},
};

/// Past this many clusters, a rollout rests no longer between steps.
const MAX_PACED: usize = 20_000;

/// How an engine is set up.
#[derive(Clone, Debug)]
pub struct Config {
    /// The `reportingInstance` of its Events.
    pub instance: Name,
    /// How long clusters' labels and policy bindings must have been unchanged before a rollout starts.
    pub settle: TimeDelta,
    /// The longest that a rollout waits for that.
    pub settle_limit: TimeDelta,
    /// The least time between two steps of one rollout, for each of its clusters. Deadlines ignore it.
    pub pace: TimeDelta,
    /// How new clusters get their day-0 rollouts; `None` if they get none.
    pub day0: Option<day0::Settings>,
    /// The images that pre-caching and backup run on spokes.
    pub job_images: JobImages,
    /// Whether an update graph's certificate goes unchecked.
    pub insecure_graph: bool,
}

impl Default for Config {
    fn default() -> Self {
        Config {
            instance: "tranche".into(),
            settle: TimeDelta::seconds(3),
            settle_limit: TimeDelta::seconds(60),
            pace: TimeDelta::microseconds(20),
            day0: Some(day0::Settings::default()),
            job_images: JobImages::default(),
            insecure_graph: false,
        }
    }
}

/// Turns what happens on a hub into work.
pub struct Engine {
    config: Config,
    /// The watched kinds that have not been listed yet.
    unheard: BTreeSet<Kind>,
    cache: Cache,
    rollouts: HashMap<Key, Rollout, FastHash>,
    agenda: Agenda,
    outbox: Outbox,
    calls: Calls,
    loader: Loader,
    upkeep: Upkeep,
    graphs: Graphs,
    inspectors: BTreeMap<Name, Inspector>,
    /// The places that each rollout has in the ledger.
    posted_claims: HashMap<Key, BTreeMap<Name, u32>>,
    /// The calls that have failed and are yet to be taken.
    failures: BTreeMap<(Name, Point), Failures>,
    /// The time, while a watch event is being handled.
    heard_at: Option<Time>,
    /// The time that it was last given.
    last_time: Time,
    tickets: u64,
    /// The work that the current poll gives out.
    work: Vec<Work>,
}

impl Engine {
    /// An engine that knows nothing yet.
    pub fn new(config: Config) -> Engine {
        let mut engine = Engine {
            config,
            unheard: Kind::WATCHED.iter().copied().collect(),
            cache: Cache::default(),
            rollouts: HashMap::default(),
            agenda: Agenda::default(),
            outbox: Outbox::default(),
            calls: Calls::default(),
            loader: Loader::default(),
            upkeep: Upkeep::default(),
            graphs: Graphs::default(),
            inspectors: BTreeMap::new(),
            posted_claims: HashMap::new(),
            failures: BTreeMap::new(),
            heard_at: None,
            last_time: Time::MIN_UTC,
            tickets: 0,
            work: vec![],
        };
        engine.cache.hub.job_images = engine.config.job_images.clone();
        engine.install_defaults();
        engine
    }

    /// Takes in something that happened. It only records; hand over all that is ready, then poll.
    pub fn handle(&mut self, now: Time, input: Input) {
        self.note_time(now);
        let was_ready = self.is_ready();
        self.heard_at = matches!(input, Input::Changed(_) | Input::Deleted(_) | Input::Touched(..)).then_some(now);
        match input {
            Input::Listed(kind, objects) => {
                self.unheard.remove(&kind);
                self.cache.list(now, kind, Some(objects));
            }
            Input::Unserved(kind) => {
                self.unheard.remove(&kind);
                self.cache.list(now, kind, None);
            }
            Input::Changed(object) => self.cache.changed(now, object),
            Input::Deleted(object) => self.cache.deleted(now, object),
            Input::Touched(kind, key) => self.touched(now, kind, Some(key)),
            Input::Watching(kind, namespace, result) => self.watching(now, kind, namespace, result),
            Input::Answered(ticket, result) => self.answered(now, ticket, result),
            Input::Returned(ticket, returned) => self.returned(now, ticket, returned),
            Input::LookedUp(ticket, answer) => self.looked_up(now, ticket, answer),
            Input::Loaded(ticket, result) => self.loaded(now, ticket, result),
        }
        self.spread_news(now);
        self.heard_at = None;
        if !was_ready && self.is_ready() {
            self.adopt_orphans(now);
            self.wake(now, Charge::Day0Namespace);
        }
    }

    /// Decides what is due and gives out all the work that may start now.
    pub fn poll(&mut self, now: Time) -> Vec<Work> {
        self.note_time(now);
        if self.is_ready() {
            for task in self.agenda.take_due(now) {
                match task {
                    Task::Rollout(key) => self.step(now, &key),
                    Task::Plugin(name) => self.tend_plugin(now, &name),
                    Task::Upkeep(charge) => self.keep_up(now, charge),
                }
            }
            self.send_requests(now);
            self.send_errands(now);
            self.make_calls(now);
            self.unload_unused();
        }
        std::mem::take(&mut self.work)
    }

    /// When to poll again if nothing else happens.
    pub fn next_wake(&self) -> Option<Time> {
        self.agenda.next().into_iter().chain(self.outbox.events_paused_until).min().filter(|_| self.is_ready())
    }

    /// Whether every watched kind has been listed. Until then the engine does nothing.
    pub fn is_ready(&self) -> bool {
        self.unheard.is_empty()
    }

    /// Objects whose CGU is gone would go on enforcing for ever.
    fn adopt_orphans(&mut self, now: Time) {
        let hub = &self.cache.hub;
        let living: BTreeSet<Key> = hub.cgus.values().map(|cgu| owner(&cgu.metadata)).collect();
        for key in hub.by_owner.keys().filter(|key| !living.contains(key)) {
            self.rollouts.entry(key.clone()).or_insert_with(|| Rollout::ghost(key, now));
            self.agenda.set(Task::Rollout(key.clone()), now);
        }
    }

    fn ticket(&mut self) -> Ticket {
        self.tickets += 1;
        Ticket(self.tickets)
    }

    /// Wakes whoever rests on what the cache has just changed.
    fn spread_news(&mut self, now: Time) {
        let news = std::mem::take(&mut self.cache.news);
        for (name, plugin) in news.plugins {
            self.plugin_changed(now, name, plugin);
        }
        for topic in news.topics {
            match &topic {
                Topic::Cgu(key) => self.cgu_changed(now, key),
                Topic::Served => self.tend_all_plugins(now),
                _ => {}
            }
            self.wake_charges(now, &topic);
            self.publish(now, &topic);
        }
    }

    fn publish(&mut self, now: Time, topic: &Topic) {
        if let Topic::Read(read) = topic {
            self.calls.touch(read);
            self.inspectors.keys().for_each(|name| self.agenda.set(Task::Plugin(name.clone()), now));
        }
        for task in self.agenda.followers(topic) {
            self.rouse(now, task);
        }
    }

    fn rouse(&mut self, now: Time, task: Task) {
        match task {
            Task::Rollout(key) => self.nudge(now, key),
            task => self.agenda.set(task, now),
        }
    }

    /// Makes a rollout due. A large one takes longer to step, so it gathers its changes for a moment first.
    fn nudge(&mut self, now: Time, key: Key) {
        if let Some(rollout) = self.rollouts.get_mut(&key) {
            rollout.marks.woken(self.heard_at);
            self.agenda.set(Task::Rollout(key), rollout.rested_at.max(now));
        }
    }

    fn cgu_changed(&mut self, now: Time, key: &Key) {
        let cgu = self.cache.hub.cgus.get(key).cloned();
        match (self.rollouts.get_mut(key), cgu) {
            (Some(rollout), Some(cgu)) if rollout.cgu.metadata.uid == cgu.metadata.uid => {
                let events = rollout.observe(now, cgu);
                self.outbox.post(now, &rollout.cgu.metadata, events);
            }
            (Some(rollout), None) => rollout.vanish(now),
            (_, Some(cgu)) => _ = self.rollouts.insert(key.clone(), Rollout::new(cgu)),
            (None, None) => return,
        }
        self.rollouts.entry(key.clone()).and_modify(|rollout| rollout.marks.woken(self.heard_at));
        self.post_claims(now, key);
        self.agenda.set(Task::Rollout(key.clone()), now);
    }

    fn step(&mut self, now: Time, key: &Key) {
        let Some(rollout) = self.rollouts.get_mut(key) else { return };
        let timing = Timing { settle: self.config.settle, settle_limit: self.config.settle_limit };
        let pins = rollout.pins.clone();
        let (topics, sites, wake) = rollout.step(now, timing, &self.cache.hub, &self.calls, &self.outbox);
        let size = topics.len() + sites.as_ref().map_or(0, Plan::size);
        rollout.rested_at = now + self.config.pace * size.min(MAX_PACED) as i32;
        self.agenda.follow_sites(Task::Rollout(key.clone()), sites);
        self.loader.untidy |= rollout.pins != pins;
        let pins = rollout.pins.clone();
        if rollout.is_spent() {
            let events = rollout.last_events();
            self.outbox.post(now, &rollout.cgu.metadata, events);
        }
        if rollout.is_spent() && !rollout.lingers {
            self.rollouts.remove(key);
            self.post_claims(now, key);
            return self.agenda.follow(Task::Rollout(key.clone()), vec![]);
        }
        self.calls.enqueue(key, rollout.hooks.plugins_due());
        self.look_up(now, key, &topics);
        self.agenda.follow(Task::Rollout(key.clone()), topics);
        if let Some(wake) = wake {
            self.agenda.set(Task::Rollout(key.clone()), wake);
        }
        self.queue_writes(now, key);
        self.post_claims(now, key);
        pins.iter().for_each(|(plugin, digest)| self.wish_for_pin(now, plugin, digest));
    }
}
