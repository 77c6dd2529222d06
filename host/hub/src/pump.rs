//! The loop between the engine and the world.

use std::{
    convert::Infallible,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use chrono::Utc;
use kube::Client;
use tokio::{
    sync::mpsc::{self, Receiver, Sender},
    task::JoinSet,
    time::timeout,
};
use tranche_api::{Kind, Time};
use tranche_engine::{Config, Engine, Input, Request, Work};
use tranche_net::Graphs;

use crate::{
    Controller,
    fence::Fence,
    grant_watch::GrantWatches,
    kind_watch::{Extent, KindWatch},
    list_watch,
    metrics::METRICS,
    outside::World,
    request, result_of,
    retry::Waiting,
};

/// How far the watches may run ahead of the engine. It is small, since one root policy lists the whole fleet.
const BACKLOG: usize = 64;

/// Deadlines are in wall time and timers are not, so a long sleep would miss a step of the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// How long the work in flight gets at a stop. With the release of the Lease, it fits the 10 s that TALM's pod has.
const LAST_CALL: Duration = Duration::from_secs(5);

/// Runs a fresh engine until `stop`, and returns whether all work had finished by then. All else runs in tasks of its
/// own, which end when this future does.
pub(crate) async fn run(
    controller: &Controller,
    world: &Arc<World>,
    fence: Fence,
    stop: impl Future<Output = ()>,
) -> bool {
    let (sender, mut watched) = mpsc::channel(BACKLOG);
    let mut feeds = feeds(&controller.client, &sender, Extent::Whole);
    let mut pump = Pump {
        engine: Engine::new(controller.config.clone()),
        controller,
        world,
        fence,
        watches: GrantWatches::new(world.objects.clone(), sender),
        tasks: JoinSet::new(),
        loads: JoinSet::new(),
    };
    let (mut inputs, mut inquiries, mut stop) = (Vec::new(), controller.vitals.lead(), pin!(stop));
    loop {
        let mut inquiry = None;
        tokio::select! {
            _ = watched.recv_many(&mut inputs, BACKLOG) => {}
            Some(task) = pump.tasks.join_next() => inputs.push(result_of(task)),
            Some(load) = pump.loads.join_next() => inputs.push(result_of(load)),
            Some(feed) = feeds.join_next() => match result_of(feed) {},
            asked = inquiries.recv() => inquiry = asked,
            () = sleep_until(pump.engine.next_wake()) => {}
            () = &mut stop => break,
        }
        pump.gather(&mut inputs, &mut watched);
        pump.turn(inputs.drain(..), |_| true);
        if let Some(inquiry) = inquiry.filter(|_| pump.engine.is_ready()) {
            // This fails only if the scrape has given up.
            let _ = inquiry.send(pump.engine.census(Utc::now()));
        }
    }
    if timeout(LAST_CALL, pump.finish()).await.is_err() {
        tracing::warn!("abandoning {} requests and plugin calls after {LAST_CALL:?}", pump.tasks.len());
    }
    pump.tasks.is_empty()
}

/// Shows an engine a sample of each kind, and does nothing with it. That takes every CRD and permission that lists need.
pub(crate) async fn rehearse(client: &Client, config: Config) {
    let (sender, mut watched) = mpsc::channel(BACKLOG);
    let (mut engine, _feeds) = (Engine::new(config), feeds(client, &sender, Extent::Sample));
    while !engine.is_ready()
        && let Some(input) = watched.recv().await
    {
        engine.handle(Utc::now(), input);
    }
}

fn feeds(client: &Client, engine: &Sender<Input>, extent: Extent) -> JoinSet<Infallible> {
    let waiting = Waiting::default();
    let watch =
        |&kind| KindWatch { client: client.clone(), kind, engine: engine.clone(), waiting: waiting.clone(), extent };
    Kind::WATCHED.iter().map(watch).map(list_watch::run).collect()
}

/// An engine, and its work.
struct Pump<'a> {
    engine: Engine,
    controller: &'a Controller,
    world: &'a Arc<World>,
    fence: Fence,
    watches: GrantWatches,
    /// The work that others may feel: requests, remedies and plugin calls.
    tasks: JoinSet<Input>,
    loads: JoinSet<Input>,
}

impl Pump<'_> {
    /// Whatever woke the loop, the engine hears all that is known before it decides.
    fn gather(&mut self, inputs: &mut Vec<Input>, watched: &mut Receiver<Input>) {
        inputs.extend(std::iter::from_fn(|| watched.try_recv().ok()).take(BACKLOG));
        let ended = || self.tasks.try_join_next().or_else(|| self.loads.try_join_next());
        inputs.extend(std::iter::from_fn(ended).map(result_of));
    }

    /// Tells the engine what has happened, and starts the work that it gives and that `is_wanted`.
    fn turn(&mut self, inputs: impl IntoIterator<Item = Input>, is_wanted: fn(&Work) -> bool) {
        let now = Utc::now();
        inputs.into_iter().for_each(|input| self.engine.handle(now, input));
        self.engine.poll(Utc::now()).into_iter().filter(is_wanted).for_each(|work| self.start(work));
        METRICS.count_failures(self.engine.take_failures());
        if self.engine.is_ready() {
            self.controller.vitals.set_ready(true);
        }
    }

    /// Lets the work in flight end. Only Events are still sent, since the next leader would not know of them.
    async fn finish(&mut self) {
        while let Some(task) = self.tasks.join_next().await {
            self.turn([result_of(task)], |work| matches!(work, Work::Request(_, Request { kind: Kind::Event, .. })));
        }
    }

    fn start(&mut self, work: Work) {
        let Controller { client, sandbox, guests, .. } = self.controller;
        let (sandbox, world, fence) = (sandbox.clone(), self.world.clone(), self.fence.clone());
        match work {
            Work::Request(ticket, request) => {
                let (client, causes) = (client.clone(), self.engine.take_causes(ticket));
                self.tasks.spawn(fence.guard(async move {
                    let answer = request::send(&client, request).await;
                    METRICS.time_answer(causes, Utc::now());
                    Input::Answered(ticket, answer)
                }));
            }
            Work::Call(ticket, call) => {
                let call = async move {
                    let (plugin, point, began) = (call.plugin.clone(), call.question.point(), Instant::now());
                    let returned = sandbox.call(*call, world).await;
                    METRICS.count_call(&plugin, point, began.elapsed());
                    Input::Returned(ticket, returned)
                };
                self.tasks.spawn_on(fence.guard(call), guests);
            }
            Work::Remedy(ticket, kind, key, patch) => {
                self.tasks.spawn(fence.guard(async move {
                    Input::Answered(ticket, world.objects.patch(&kind, &key, &patch).await.map(|()| None))
                }));
            }
            Work::Load(ticket, spec, pin) => {
                let load = async move {
                    let loaded = sandbox.load(&spec, pin.as_deref(), &*world).await;
                    Input::Loaded(ticket, loaded.map_err(|error| error.to_string()))
                };
                self.loads.spawn_on(load, guests);
            }
            Work::LookUp(ticket, lookup) => {
                let graphs = Graphs { insecure: self.controller.config.insecure_graph, ..Graphs::default() };
                self.loads.spawn_on(async move { Input::LookedUp(ticket, graphs.look_up(&lookup).await) }, guests);
            }
            Work::Unload(digest) => sandbox.unload(&digest),
            Work::Watch(granted) => self.watches.follow(granted),
        }
    }
}

async fn sleep_until(wake: Option<Time>) {
    match wake {
        Some(wake) => tokio::time::sleep((wake - Utc::now()).to_std().unwrap_or_default().min(LONGEST_SLEEP)).await,
        None => std::future::pending().await,
    }
}
