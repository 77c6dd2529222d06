//! The real engine and real plugins against an in-memory hub and its fleet, on virtual time.
//!
//! One queue holds all that will happen, and time jumps from one entry to the next. Every write to the API server is
//! shown to the record, the propagator and the engine's watches. A run is the same every time for one setup.

mod admission;
mod approver;
mod availability;
mod campaigns;
mod child;
mod content;
mod controller;
mod edits;
mod enforcement;
mod faults;
mod garbage_collector;
mod hub_reads;
mod jobs;
mod linked;
mod plugin_objects;
mod plugins;
mod propagator;
mod queue;
mod record;
mod replica;
mod requests;
mod saved;
mod server;
mod setup;
mod site;
mod steering;
mod stored;
mod trace;
mod versions;
mod views;
mod watches;
mod works;

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use serde_json::Value;
use tranche_api::{
    Key, Kind, Time,
    campaign::StoredCampaign,
    cgu::Cgu,
    ibgu::Ibgu,
    labels,
    object::Body,
    plugin::{Grants, GroupKind},
    version::Version,
};
use tranche_core::objects::ObjectVerb;
use tranche_engine::{Config, Input, Request, Verb};

use controller::{Access, Controller};
use enforcement::Enforcement;
use faults::FaultInjector;
use propagator::Propagator;
use queue::{EventQueue, Scheduled};
use server::Server;
use views::ViewAgent;
use works::WorkAgent;

use crate::{builder::key_of, outside::FakeOutside};

pub(crate) use admission::refusal;
pub use campaigns::CampaignEvent;
pub use faults::{Fault, Faults};
pub(crate) use hub_reads::known;
pub use jobs::{Job, JobEvent};
pub use linked::{LinkedHub, LinkedHubs, LinkedStep};
pub use plugins::Plugins;
pub use saved::SavedPolicies;
pub(crate) use server::timestamp;
pub use setup::{Behaviour, Binding, Breakdown, Damage, Edit, JobBehaviour, Policies, Setup};
pub use steering::{Action, Answer, Command};
pub use trace::{TraceEntry, TraceEvent};
pub(crate) use versions::names_a_release;

/// How long before zero the hub is set up.
const HUB_AGE: TimeDelta = TimeDelta::hours(1);
/// How long before zero the engine starts: long enough for all that it finds to count as settled.
const ENGINE_AGE: TimeDelta = TimeDelta::minutes(30);

/// Why a world cannot be made or played.
#[derive(Debug, thiserror::Error)]
pub enum WorldError {
    /// The API server would not take one of the setup's objects.
    #[error("the API server would refuse {kind} {key}: {message}")]
    Refused {
        /// Its place in [`Setup::objects`].
        index: usize,
        /// Its kind.
        kind: Kind,
        /// Its namespace and name.
        key: Key,
        /// Why.
        message: String,
    },
    /// The engine keeps working without letting time pass.
    #[error("the engine is going round in circles {} s after the start: {last}", at.num_seconds())]
    Livelock {
        /// The time since zero.
        at: TimeDelta,
        /// The work that it last gave out.
        last: String,
    },
    /// The sandbox cannot be started.
    #[error("cannot start the plugin sandbox: {0}")]
    Sandbox(String),
}

/// Why a run returned.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    /// Nothing more can happen.
    Quiet,
    /// The limit was reached.
    Limit,
}

/// What one step of a run did. None holds more than one of the engine's writes.
#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// This request of the engine's reached the API server.
    Request(Request),
    /// A user, the propagator or a site did something.
    Fleet,
    /// Something else happened, or time passed.
    Other,
    /// Nothing happened.
    Stopped(Stop),
}

/// A hub, its fleet and an engine. Its methods block, so call them outside any async runtime.
pub struct World {
    hub: Hub,
    controller: Controller,
    propagator: Propagator,
    enforcement: Enforcement,
    view_agent: ViewAgent,
    work_agent: WorkAgent,
    cgus: BTreeMap<Key, Arc<Cgu>>,
    incomplete: record::Incomplete,
    /// The current second, and how many steps it has had.
    busy: (i64, usize),
    approves_after: Option<TimeDelta>,
    /// The writes that a work agent between hubs has yet to hear of; `None` if there is no such agent.
    unheard: Option<Vec<(Kind, Key)>>,
}

/// What every part of the world works on.
struct Hub {
    zero: Time,
    queue: EventQueue,
    server: Server,
    outside: Arc<FakeOutside>,
    /// The hub reads that the engine watches for its plugins.
    watched: Grants,
    /// Those of the objects that have changed, of which it has not been told.
    touched: Vec<(GroupKind, Key)>,
    spokes: jobs::Spokes,
    /// A kind whose writes fail, with which code, and until when.
    failing: Option<(Kind, u16, TimeDelta)>,
    /// [`Setup::report_period`].
    report_period: Option<TimeDelta>,
    trace: Vec<TraceEntry>,
}

impl Hub {
    fn time(&self) -> Time {
        self.zero.checked_add_signed(self.queue.now()).unwrap_or(Time::MAX_UTC)
    }

    fn record(&mut self, what: TraceEvent) {
        self.trace.push(TraceEntry { at: self.queue.now(), what });
    }
}

impl World {
    /// A world shortly before zero.
    pub fn new(mut setup: Setup, plugins: Plugins) -> Result<World, WorldError> {
        let has_waves = setup.has_waves();
        let queue = EventQueue::starting_at(-HUB_AGE);
        let outside = Arc::new(FakeOutside::new(std::mem::take(&mut setup.outside), setup.zero - HUB_AGE));
        let (server, watched, spokes) = Default::default();
        let mut world = World {
            hub: Hub {
                zero: setup.zero,
                queue,
                server,
                outside,
                watched,
                touched: vec![],
                spokes,
                failing: None,
                report_period: setup.report_period,
                trace: vec![],
            },
            view_agent: ViewAgent::default(),
            work_agent: WorkAgent::new(setup.releases.clone()),
            propagator: Propagator::new(&setup),
            controller: Controller::new(
                plugins,
                FaultInjector::new(setup.faults, setup.seed),
                Config { day0: setup.day0.filter(|_| has_waves), job_images: setup.job_images, ..Config::default() },
            ),
            enforcement: Enforcement::default(),
            cgus: BTreeMap::new(),
            incomplete: record::Incomplete::new(),
            busy: (0, 0),
            approves_after: setup.approves_after,
            unheard: None,
        };
        let queue = &mut world.hub.queue;
        queue.at(-ENGINE_AGE, Scheduled::Start);
        for (index, (kind, mut object)) in setup.objects.into_iter().enumerate() {
            if kind == Kind::Policy {
                setup.saved.restore_root(&mut object, setup.zero - HUB_AGE);
            }
            // Nothing that an inspection finds or remedies is to lie before zero.
            let inspects = kind == Kind::Plugin && object["spec"]["grants"].get("hubReads").is_some();
            let is_new = kind == Kind::ManagedCluster && object["metadata"]["labels"].get(labels::ZTP_DONE).is_none();
            let rolls = matches!(kind, Kind::ClusterGroupUpgrade | Kind::ImageBasedGroupUpgrade | Kind::Campaign)
                || steering::lacks_uid(kind, &object);
            let time = if rolls || inspects || (is_new && has_waves) { TimeDelta::zero() } else { -HUB_AGE };
            queue.at(time, Scheduled::Manifest(index, kind, object));
        }
        for (time, edit) in setup.edits {
            queue.at(time, Scheduled::Edit(edit));
        }
        world.run(-ENGINE_AGE)?;
        Ok(world)
    }

    /// Plays until nothing more can happen, or up to and including `limit`. It can be called again to play on.
    pub fn run(&mut self, limit: TimeDelta) -> Result<Stop, WorldError> {
        loop {
            if let Step::Stopped(stop) = self.step(limit)? {
                return Ok(stop);
            }
        }
    }

    /// Plays the next thing. The engine is polled only once it has heard all that is due, as on a real hub.
    pub fn step(&mut self, limit: TimeDelta) -> Result<Step, WorldError> {
        if let Some(due) = self.hub.queue.pop() {
            self.count_step()?;
            return self.play(due);
        }
        let poll = self.controller.next_poll(&self.hub);
        if poll.is_some_and(|poll| poll <= self.now()) {
            self.count_step()?;
            self.controller.poll(&mut self.hub);
            return Ok(Step::Other);
        }
        let Some(next) = poll.into_iter().chain(self.hub.queue.next_time()).min() else {
            return Ok(Step::Stopped(Stop::Quiet));
        };
        self.hub.queue.advance_to(next.min(limit));
        Ok(if next > limit { Step::Stopped(Stop::Limit) } else { Step::Other })
    }

    /// Adds an edit, at a time since zero.
    pub fn schedule(&mut self, time: TimeDelta, edit: Edit) {
        self.hub.queue.at(time, Scheduled::Edit(edit));
    }

    /// Has the API server answer the engine's writes of a kind with this code, until then.
    pub fn fail_writes(&mut self, kind: Kind, code: u16, until: TimeDelta) {
        self.hub.failing = Some((kind, code, until));
    }

    /// The time since zero.
    pub fn now(&self) -> TimeDelta {
        self.hub.queue.now()
    }

    /// What the hub's clock read at zero.
    pub fn zero(&self) -> Time {
        self.hub.zero
    }

    /// All that has happened, in order.
    pub fn trace(&self) -> &[TraceEntry] {
        &self.hub.trace
    }

    /// What the controller's metrics would count now; `None` while it is down.
    pub fn rollout_counts(&self) -> Option<tranche_engine::RolloutCounts> {
        self.controller.engine.as_ref().map(|engine| engine.rollout_counts(self.controller.time(&self.hub)))
    }

    /// Every ClusterGroupUpgrade that the hub has held, as it is now or as it was when it went.
    pub fn cgus(&self) -> &BTreeMap<Key, Arc<Cgu>> {
        &self.cgus
    }

    /// An ImageBasedGroupUpgrade as the hub stores it.
    pub fn ibgu(&self, key: &Key) -> Option<&Ibgu> {
        match &self.hub.server.get(Kind::ImageBasedGroupUpgrade, key)?.object.body {
            Body::Ibgu(ibgu) => Some(ibgu),
            _ => None,
        }
    }

    /// A Campaign as the hub stores it.
    pub fn campaign(&self, key: &Key) -> Option<&StoredCampaign> {
        match &self.hub.server.get(Kind::Campaign, key)?.object.body {
            Body::Campaign(campaign) => Some(campaign),
            _ => None,
        }
    }

    /// The version that a cluster really has, whatever it reports. It began with the one that its ManagedCluster was
    /// created with. One that was created with none never has one.
    pub fn version(&self, cluster: &str) -> Option<&Version> {
        self.propagator.site(&cluster.into())?.version()
    }

    /// An object as the hub stores it. For a root policy's status, see [`World::compliance`].
    pub fn get(&self, kind: Kind, key: &Key) -> Option<&Value> {
        self.hub.server.get(kind, key).map(|stored| stored.as_json())
    }

    /// An object of a kind that only plugins read.
    pub fn get_other(&self, kind: &GroupKind, key: &Key) -> Option<Value> {
        self.hub.outside.objects().get(kind, key).cloned()
    }

    /// What runs the plugins.
    pub fn plugins(&mut self) -> &mut Plugins {
        &mut self.controller.plugins
    }

    /// The objects of a kind, by namespace and name. Events are only in the trace.
    pub fn list(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.hub.server.list(kind).map(|stored| stored.as_json())
    }

    /// The same, as the engine reads them, in no order.
    pub fn objects(&self, kind: Kind) -> impl Iterator<Item = &tranche_api::Object> {
        self.hub.server.list(kind).map(|stored| &stored.object)
    }

    /// One of them.
    pub fn object(&self, kind: Kind, key: &Key) -> Option<&tranche_api::Object> {
        self.hub.server.get(kind, key).map(|stored| &stored.object)
    }

    /// What the clock reads.
    pub fn time(&self) -> Time {
        self.hub.time()
    }

    /// Whether a root policy's status shows a cluster as compliant; `None` if it does not list it.
    pub fn compliance(&self, policy: &Key, cluster: &str) -> Option<bool> {
        self.hub.server.get(Kind::Policy, policy)?.compliance()?.get(cluster)
    }

    /// Whether a cluster really holds the present text of a root policy, whatever the hub says.
    pub fn holds(&self, policy: &Key, cluster: &str) -> bool {
        let site = self.propagator.site(&cluster.into());
        site.and_then(|site| Some(site.holds(policy, &*self.propagator.rendered(&self.hub, site, policy)?)))
            == Some(true)
    }

    /// A digest of what a root policy now asks of a cluster, with its hub templates rendered.
    pub fn text(&self, policy: &Key, cluster: &str) -> Option<u64> {
        let content = self.propagator.rendered(&self.hub, self.propagator.site(&cluster.into())?, policy)?;
        Some(content.templates.iter().fold(0, |digest: u64, template| digest.rotate_left(1) ^ template.demand))
    }

    /// Whether a cluster hears from the hub and reports to it, whatever the hub says.
    pub fn is_online(&self, cluster: &str) -> bool {
        self.propagator.is_online(&cluster.into(), self.now())
    }

    /// A root policy's child in a cluster's namespace.
    pub fn child(&self, policy: &Key, cluster: &str) -> Option<&Value> {
        self.get(Kind::Policy, &propagator::child_key(&cluster.into(), policy))
    }

    /// Whether there is such a child. This is much quicker than asking for it.
    pub fn has_child(&self, policy: &Key, cluster: &str) -> bool {
        self.hub.server.get(Kind::Policy, &propagator::child_key(&cluster.into(), policy)).is_some()
    }

    /// How many writes the engine has tried.
    pub fn writes(&self) -> usize {
        self.controller.injector.writes()
    }

    /// Sound work takes a few dozen steps for each object, so far more within one second is a livelock.
    fn count_step(&mut self) -> Result<(), WorldError> {
        let second = self.now().num_seconds();
        self.busy = (second, if self.busy.0 == second { self.busy.1 + 1 } else { 0 });
        if self.busy.1 > 10_000 + 100 * self.hub.server.count() {
            return Err(WorldError::Livelock { at: self.now(), last: self.controller.last_work.clone() });
        }
        Ok(())
    }

    fn play(&mut self, due: Scheduled) -> Result<Step, WorldError> {
        let hub = &mut self.hub;
        hub.server.now = hub.time();
        let step = if matches!(due, Scheduled::Manifest(..) | Scheduled::Edit(_) | Scheduled::PropagatorTask(_)) {
            Step::Fleet
        } else {
            Step::Other
        };
        match due {
            Scheduled::Manifest(index, kind, mut object) => {
                let key = key_of(&object);
                steering::fill_uid(&hub.server, kind, &mut object);
                let created = hub.server.create(kind, &object, hub.time());
                created.map_err(|error| WorldError::Refused { index, kind, key, message: error.message })?;
            }
            Scheduled::Edit(edit) => self.edit(edit),
            Scheduled::Start => self.controller.start(hub),
            Scheduled::Relist(process, kind) if process == self.controller.process => self.controller.list(hub, kind),
            Scheduled::Relist(..) => {}
            Scheduled::Input(process, input) => self.controller.deliver(hub, process, input),
            Scheduled::PropagatorTask(task) => self.propagator.run(hub, task),
            Scheduled::View(key) => {
                if let Some(site) = self.propagator.site(&key.namespace).filter(|site| site.is_online(hub.queue.now()))
                {
                    self.view_agent.poll(hub, &key, site);
                }
            }
            Scheduled::Work(key) => {
                let site = self.propagator.site_mut(&key.namespace);
                if let Some(site) = site.filter(|site| site.is_online(hub.queue.now())) {
                    self.work_agent.reconcile(hub, &key, site);
                }
            }
            Scheduled::JobTask(task) => self.run_job_task(task),
            Scheduled::Remedy(process, ticket, kind, key, patch) => {
                let remedy = |hub: &mut Hub| hub.remedy(&kind, &key, patch).map(|()| None);
                self.controller.serve(hub, (process, Access::Change), remedy, |it| Input::Answered(ticket, it));
            }
            Scheduled::Object(process, ticket, kind, key, verb) => {
                let access = match verb {
                    ObjectVerb::Get => Access::Read,
                    ObjectVerb::Create(_) => Access::Create,
                    _ => Access::Change,
                };
                let serve = |hub: &mut Hub| hub.serve_object(&kind, &key, &verb);
                self.controller.serve(hub, (process, access), serve, |it| Input::ObjectAnswered(ticket, it));
            }
            Scheduled::Request(process, ticket, request) => {
                let access = match request.verb {
                    Verb::Get | Verb::Read => Access::Read,
                    Verb::Create(_) => Access::Create,
                    _ => Access::Change,
                };
                self.controller.serve(
                    hub,
                    (process, access),
                    |hub| hub.serve(&request),
                    |it| Input::Answered(ticket, it),
                );
                self.notify_watchers(true);
                return Ok(Step::Request(request));
            }
        }
        self.notify_watchers(false);
        Ok(step)
    }

    fn notify_watchers(&mut self, by_engine: bool) {
        let hub = &mut self.hub;
        while let Some(write) = hub.server.next_write() {
            if let Some(Body::Cgu(cgu)) = write.new.as_ref().map(|new| &new.object.body) {
                self.cgus.insert(write.key.clone(), cgu.clone());
            }
            for what in record::describe(&write, by_engine, &mut self.incomplete) {
                self.propagator.follow(hub, &what);
                approver::follow(hub, &what, self.approves_after);
                hub.record(what);
            }
            for change in self.enforcement.observe(&hub.server, &write) {
                hub.record(change.clone());
                self.propagator.follow(hub, &change);
                self.view_agent.follow(hub, &change);
            }
            if let Some(change) = self.work_agent.observe(hub, &write) {
                self.view_agent.follow(hub, &change);
                hub.record(change);
            }
            self.propagator.observe(hub, &write);
            self.view_agent.observe(hub, &write);
            jobs::observe(hub, &write);
            self.controller.observe(hub, &write, by_engine);
            hub.mirror(&write);
            garbage_collector::observe(hub, &write);
            if let Some(unheard) = self.unheard.as_mut().filter(|_| linked::concerns_agent(write.kind)) {
                unheard.push((write.kind, write.key));
            }
        }
        self.controller.send_touched(hub);
    }
}
