//! The loop between the engine and the hub: it hands in watch events and results, and starts the work that comes out.

use std::{collections::BTreeSet, convert::Infallible, pin::pin, sync::Arc, time::Duration};

use chrono::Utc;
use kube::Client;
use tokio::{
    sync::{
        mpsc::{self, Receiver, Sender},
        watch,
    },
    task::JoinSet,
    time::timeout,
};
use tranche_api::{Kind, Name, Time};
use tranche_core::{hook::Failure, plugin::DEFAULTS};
use tranche_engine::{Config, Engine, Input, Request, Work};
use tranche_net::Graphs;

use crate::{
    Controller,
    grant_watch::GrantWatches,
    kind_watch::{Extent, KindWatch},
    lease_guard::LeaseGuard,
    list_watch,
    metrics::METRICS,
    outside::HubOutside,
    plugin_call::Caller,
    request, result_of,
    retry::WaitLog,
};

/// How far the watches may run ahead of the engine. It is small, since one root policy lists the whole fleet.
const BACKLOG: usize = 64;

/// Deadlines are in wall time and timers are not, so a long sleep would miss a step of the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// How long the work in flight gets at a stop. With the release of the Lease, it fits the 10 s that TALM's pod has.
const SHUTDOWN_GRACE: Duration = Duration::from_secs(5);

/// Runs a fresh engine until `stop`, and returns whether all work had finished by then. All else runs in tasks of its
/// own, which end when this future does.
pub(crate) async fn run(
    controller: &Controller,
    outside: &Arc<HubOutside>,
    guard: LeaseGuard,
    stop: impl Future<Output = ()>,
) -> bool {
    let (sender, mut watched) = mpsc::channel(BACKLOG);
    let mut kinds = watch_kinds(&controller.client, &sender, Extent::Whole);
    let mut event_loop = EventLoop {
        engine: Engine::new(controller.config.clone()),
        controller,
        outside,
        caller: Caller::new(controller, outside),
        revoked: watch::Sender::default(),
        guard,
        watches: GrantWatches::new(outside.objects.clone(), sender),
        tasks: JoinSet::new(),
        loads: JoinSet::new(),
    };
    let (mut inputs, mut scrapes, mut stop) = (Vec::new(), controller.health.lead(), pin!(stop));
    loop {
        let mut scrape = None;
        tokio::select! {
            _ = watched.recv_many(&mut inputs, BACKLOG) => {}
            Some(task) = event_loop.tasks.join_next() => inputs.push(result_of(task)),
            Some(load) = event_loop.loads.join_next() => inputs.push(result_of(load)),
            Some(watch) = kinds.join_next() => match result_of(watch) {},
            asked = scrapes.recv() => scrape = asked,
            () = sleep_until(event_loop.engine.next_wake()) => {}
            () = &mut stop => break,
        }
        event_loop.gather(&mut inputs, &mut watched);
        event_loop.poll(inputs.drain(..), |_| true);
        if let Some(scrape) = scrape.filter(|_| event_loop.engine.is_ready()) {
            // This fails only if the scrape has given up.
            let _ = scrape.send(event_loop.engine.rollout_counts(Utc::now()));
        }
    }
    if timeout(SHUTDOWN_GRACE, event_loop.finish()).await.is_err() {
        tracing::warn!("abandoning {} requests and plugin calls after {SHUTDOWN_GRACE:?}", event_loop.tasks.len());
    }
    event_loop.tasks.is_empty()
}

/// Shows an engine a sample of each kind, and does nothing with it. That takes every CRD and permission that lists need.
pub(crate) async fn preflight(client: &Client, config: Config) {
    let (sender, mut watched) = mpsc::channel(BACKLOG);
    let (mut engine, _kinds) = (Engine::new(config), watch_kinds(client, &sender, Extent::Sample));
    while !engine.is_ready()
        && let Some(input) = watched.recv().await
    {
        engine.handle(Utc::now(), input);
    }
}

fn watch_kinds(client: &Client, engine: &Sender<Input>, extent: Extent) -> JoinSet<Infallible> {
    let waiting = WaitLog::default();
    let watch = |&kind| KindWatch {
        client: client.clone(),
        kind,
        engine: engine.clone(),
        waiting: waiting.clone(),
        extent,
        is_interrupted: false,
    };
    Kind::WATCHED.iter().map(watch).map(list_watch::run).collect()
}

/// An engine, and its work.
struct EventLoop<'a> {
    engine: Engine,
    controller: &'a Controller,
    outside: &'a Arc<HubOutside>,
    caller: Caller,
    /// The digests of the components that must not run.
    revoked: watch::Sender<BTreeSet<Name>>,
    guard: LeaseGuard,
    watches: GrantWatches,
    /// The work that others may feel: requests, remedies and plugin calls.
    tasks: JoinSet<Input>,
    loads: JoinSet<Input>,
}

impl EventLoop<'_> {
    /// Whatever woke the loop, the engine hears all that is known before it decides.
    fn gather(&mut self, inputs: &mut Vec<Input>, watched: &mut Receiver<Input>) {
        inputs.extend(std::iter::from_fn(|| watched.try_recv().ok()).take(BACKLOG));
        let ended = || self.tasks.try_join_next().or_else(|| self.loads.try_join_next());
        inputs.extend(std::iter::from_fn(ended).map(result_of));
    }

    /// Tells the engine what has happened, and starts the work that it gives and that `is_wanted`.
    fn poll(&mut self, inputs: impl IntoIterator<Item = Input>, is_wanted: fn(&Work) -> bool) {
        let now = Utc::now();
        for input in inputs {
            self.outside.observe(&input);
            self.engine.handle(now, input);
        }
        self.engine.poll(Utc::now()).into_iter().filter(is_wanted).for_each(|work| self.start(work));
        METRICS.count_failures(self.engine.take_failures());
        if self.engine.is_ready() {
            self.controller.health.set_ready(true);
        }
    }

    /// Lets the work in flight end. Only Events are still sent, since the next leader would not know of them.
    async fn finish(&mut self) {
        while let Some(task) = self.tasks.join_next().await {
            self.poll([result_of(task)], |work| matches!(work, Work::Request(_, Request { kind: Kind::Event, .. })));
        }
    }

    fn start(&mut self, work: Work) {
        let Controller { client, sandbox, plugin_runtime, .. } = self.controller;
        let (sandbox, outside, guard) = (sandbox.clone(), self.outside.clone(), self.guard.clone());
        match work {
            Work::Request(ticket, request) => {
                let (client, causes) = (client.clone(), self.engine.take_causes(ticket));
                self.tasks.spawn(guard.run(async move {
                    let answer = request::send(&client, request).await;
                    METRICS.time_answer(causes, Utc::now());
                    Input::Answered(ticket, answer)
                }));
            }
            Work::Call(ticket, call) => {
                let (caller, digest, mut revoked) =
                    (self.caller.clone(), call.digest.clone(), self.revoked.subscribe());
                let is_revocable = !DEFAULTS.contains(&call.plugin.as_str());
                let call = async move {
                    let returned = tokio::select! {
                        biased;
                        _ = revoked.wait_for(|all| is_revocable && all.contains(&digest)) => Err(Failure::Revoked).into(),
                        returned = caller.call(*call) => returned,
                    };
                    Input::Returned(ticket, returned)
                };
                self.tasks.spawn_on(guard.run(call), plugin_runtime);
            }
            Work::Remedy(ticket, kind, key, patch) => {
                self.tasks.spawn(guard.run(async move {
                    Input::Answered(ticket, outside.objects.patch(&kind, &key, &patch).await.map(|()| None))
                }));
            }
            Work::Object(ticket, kind, key, verb) => {
                let send = async move { Input::ObjectAnswered(ticket, outside.objects.send(&kind, &key, &verb).await) };
                self.tasks.spawn(guard.run(send));
            }
            Work::Revoke(digests) => _ = self.revoked.send_replace(digests),
            Work::Load(ticket, spec, pin) => {
                let load = async move {
                    let loaded = sandbox.load(&spec, pin.as_deref(), &*outside).await;
                    Input::Loaded(ticket, loaded.map_err(|error| error.to_string()))
                };
                self.loads.spawn_on(load, plugin_runtime);
            }
            Work::LookUp(ticket, lookup) => {
                let graphs = Graphs { insecure: self.controller.config.insecure_graph, ..Graphs::default() };
                self.loads
                    .spawn_on(async move { Input::LookedUp(ticket, graphs.look_up(&lookup).await) }, plugin_runtime);
            }
            Work::Unload(digest) => sandbox.unload(&digest),
            Work::Watch(granted) => self.watches.set(granted),
        }
    }
}

async fn sleep_until(wake: Option<Time>) {
    match wake {
        Some(wake) => tokio::time::sleep((wake - Utc::now()).to_std().unwrap_or_default().min(LONGEST_SLEEP)).await,
        None => std::future::pending().await,
    }
}
