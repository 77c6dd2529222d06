//! Routes each input to the component that it is for, and each due task to its controller. It decides nothing.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use tranche_api::{Key, Kind, Name, Object, Time, plugin::GroupKind};
use tranche_core::{
    hook::{Point, Read, Returned},
    hub::Topic,
};

use crate::{
    config::Config,
    context::Context,
    generator::GeneratorController,
    io::{Input, RequestError, Ticket, Work},
    loader::Loader,
    metrics::{CallFailures, Causes, RolloutCounts},
    plugin::PluginController,
    queue::Task,
    rollout::RolloutController,
};

/// A step back of the clock that is no longer than this only delays things by as much.
const TOLERATED_STEP_BACK: TimeDelta = TimeDelta::seconds(1);

/// Turns what happens on a hub into work.
pub struct Engine {
    /// The watched kinds that have not been listed yet.
    unlisted: BTreeSet<Kind>,
    cx: Context,
    loader: Loader,
    rollouts: RolloutController,
    plugins: PluginController,
    generators: GeneratorController,
}

impl Engine {
    /// An engine that knows nothing yet.
    pub fn new(config: Config) -> Engine {
        let mut cx = Context { config, ..Context::default() };
        cx.cache.hub.job_images = cx.config.job_images.clone();
        Engine {
            unlisted: Kind::WATCHED.iter().copied().collect(),
            loader: Loader::with_default_plugins(&mut cx),
            cx,
            rollouts: RolloutController::default(),
            plugins: PluginController::default(),
            generators: GeneratorController::default(),
        }
    }

    /// Takes in something that happened. It only records; hand over all that is ready, then poll.
    pub fn handle(&mut self, now: Time, input: Input) {
        self.set_time(now);
        let was_ready = self.is_ready();
        let is_watch_event = matches!(input, Input::Changed(_) | Input::Deleted(_) | Input::Touched(..));
        self.cx.queue.event_at = is_watch_event.then_some(now);
        match input {
            Input::Listed(kind, objects) => self.listed(kind, Some(objects)),
            Input::Unserved(kind) => self.listed(kind, None),
            Input::Interrupted(kind) => self.cx.cache.interrupted(now, kind),
            Input::Resumed(kind) => self.cx.cache.resumed(now, kind),
            Input::Changed(object) => self.cx.cache.changed(now, object),
            Input::Deleted(object) => self.cx.cache.deleted(now, object),
            Input::Touched(kind, key) => self.touched(&kind, vec![key, Key::default()]),
            Input::Watching(kind, namespace, result) => {
                self.plugins.watch_started(&mut self.cx, (kind.clone(), namespace), result);
                let keys = self.cx.calls.invalidate_kind(&kind);
                self.touched(&kind, keys);
            }
            Input::Answered(ticket, result) => self.answered(ticket, result),
            Input::ObjectAnswered(ticket, answer) => self.rollouts.objects.answered(&mut self.cx, ticket, answer),
            Input::Returned(ticket, returned) => self.returned(ticket, returned),
            Input::LookedUp(ticket, answer) => self.rollouts.graphs.answered(&mut self.cx, ticket, answer),
            Input::Loaded(ticket, result) => self.loader.loaded(&mut self.cx, ticket, result),
        }
        self.publish_changes();
        self.cx.queue.event_at = None;
        if !was_ready && self.is_ready() {
            self.rollouts.adopt_orphans(&mut self.cx);
            self.cx.enqueue(Task::Day0Namespace);
        }
    }

    /// Decides what is due and gives out all the work that may start now.
    pub fn poll(&mut self, now: Time) -> Vec<Work> {
        self.set_time(now);
        if self.is_ready() {
            let Engine { cx, loader, rollouts, plugins, generators, .. } = self;
            plugins.provide_for_campaigns(cx, loader);
            for (task, event_at) in cx.queue.take_due(now) {
                match task {
                    Task::Plugin(name) => plugins.reconcile(cx, loader, &name),
                    Task::Rollout(key) => rollouts.reconcile(cx, loader, &key, event_at),
                    Task::Ibgu(_) | Task::Campaign(_) | Task::Day0(_) | Task::Day0Namespace => {
                        generators.reconcile(cx, task)
                    }
                }
            }
            rollouts.send_requests(cx);
            cx.client.send_events(now, &mut cx.out, &cx.config.instance);
            generators.send_requests(cx);
            rollouts.start_calls(cx);
            loader.unload_unused(cx);
        }
        std::mem::take(&mut self.cx.out.work)
    }

    /// When to poll again if nothing else happens.
    pub fn next_wake(&self) -> Option<Time> {
        let times = self.cx.queue.next_due().into_iter().chain(self.cx.client.events.paused_until);
        times.min().filter(|_| self.is_ready())
    }

    /// Whether every watched kind has been listed. Until then the engine does nothing.
    pub fn is_ready(&self) -> bool {
        self.unlisted.is_empty()
    }

    /// Counts the rollouts, in a time that does not grow with their size.
    pub fn rollout_counts(&self, now: Time) -> RolloutCounts {
        self.rollouts.counts(now)
    }

    /// The calls that have failed since this was last asked, by plugin and point.
    pub fn take_failures(&mut self) -> BTreeMap<(Name, Point), CallFailures> {
        std::mem::take(&mut self.plugins.failures)
    }

    /// What this request is the first answer to. Ask once for each, in the order that they were given out.
    pub fn take_causes(&mut self, request: Ticket) -> Causes {
        self.rollouts.take_causes(request)
    }

    /// The one place that notices a clock which steps back.
    ///
    /// Deadlines are stored, and follow the wall clock. Rate limits, backoffs and waits to settle are only in memory,
    /// and would each grow by the whole step. So they begin anew, as after a restart.
    fn set_time(&mut self, now: Time) {
        if std::mem::replace(&mut self.cx.now, now) - now <= TOLERATED_STEP_BACK {
            return;
        }
        tracing::warn!("the clock has stepped back");
        self.cx.cache.reset_timers(now);
        self.cx.queue.reset_timers(now);
        self.cx.client.reset_timers(now);
        self.loader.reset_timers();
        self.rollouts.reset_timers(now);
        self.plugins.reset_timers(now);
        self.generators.reset_timers(now);
    }

    fn listed(&mut self, kind: Kind, objects: Option<Vec<Object>>) {
        self.unlisted.remove(&kind);
        // Nothing can change unseen of a kind that is not served.
        if objects.is_none() {
            self.cx.cache.resumed(self.cx.now, kind);
        }
        self.cx.cache.list(self.cx.now, kind, objects);
    }

    /// Notes that objects which plugins may read have changed. The empty key stands for a list of the kind.
    fn touched(&mut self, kind: &GroupKind, keys: Vec<Key>) {
        let topics = keys.into_iter().map(|key| Topic::Read(Read::Hub(kind.clone(), key)));
        self.cx.cache.changes.topics.extend(topics);
    }

    fn answered(&mut self, ticket: Ticket, result: Result<Option<Object>, RequestError>) {
        let cx = &mut self.cx;
        if self.plugins.remedy_answered(cx, ticket, result.as_ref().err()) {
            return;
        }
        let Some(response) = cx.client.receive(cx.now, &mut cx.queue, ticket, result) else { return };
        match response.task {
            // The reply reaches that controller through the cache.
            Task::Plugin(_) => {}
            Task::Rollout(_) => self.rollouts.answered(cx, ticket, &response),
            Task::Ibgu(_) | Task::Campaign(_) | Task::Day0(_) | Task::Day0Namespace => {
                self.generators.answered(cx, &response)
            }
        }
        if let Ok(Some(object)) = response.result {
            cx.cache.replied(cx.now, object);
        }
    }

    fn returned(&mut self, ticket: Ticket, returned: Returned) {
        let cx = &mut self.cx;
        let Some((plugin, point)) = cx.calls.finish(ticket, &returned.reads) else { return };
        let result = match point {
            Point::Inspect => self.plugins.inspection_returned(cx, &plugin, ticket, returned),
            _ => self.rollouts.call_returned(cx, &plugin, ticket, returned),
        };
        if let Some(result) = result {
            self.plugins.record_call(cx, &mut self.loader, &plugin, point, result.err());
        }
    }

    /// Enqueues the tasks that the cache's latest changes concern.
    fn publish_changes(&mut self) {
        let cx = &mut self.cx;
        let changes = std::mem::take(&mut cx.cache.changes);
        for (name, plugin) in changes.plugins {
            self.plugins.plugin_changed(cx, &mut self.loader, name, plugin);
        }
        if changes.controls {
            self.plugins.controls_changed(cx, &mut self.loader);
        }
        for topic in changes.topics {
            match &topic {
                Topic::Cgu(key) => self.rollouts.cgu_changed(cx, key),
                Topic::Served => self.plugins.enqueue_all(cx),
                Topic::Read(read) => {
                    cx.calls.invalidate(read);
                    self.plugins.enqueue_inspectors(cx);
                }
                _ => {}
            }
            self.generators.enqueue_for(cx, &topic);
            cx.publish(&topic);
        }
        changes.owned.into_iter().for_each(|(owner, namespace)| cx.publish_owned(owner, namespace));
    }
}
