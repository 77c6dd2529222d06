//! The loop between the engine and the world.

use std::{convert::Infallible, panic, sync::Arc, time::Duration};

use chrono::Utc;
use kube::Client;
use tokio::{
    runtime::Handle,
    sync::mpsc,
    task::{JoinError, JoinSet},
};
use tranche_api::{Kind, Time};
use tranche_engine::{Config, Engine, Input, Work};
use tranche_sandbox::Sandbox;

use crate::{feed::Feed, granted::Watches, outside::World, request, retry::Waiting};

/// How far the watches may run ahead of the engine. It is small, since one root policy lists the whole fleet.
const BACKLOG: usize = 64;

/// Deadlines are in wall time and timers are not, so a long sleep would miss a step of the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Runs a fresh engine. All else runs in tasks of its own, which end when this future is dropped.
pub(crate) async fn run(
    client: &Client,
    sandbox: &Sandbox,
    guests: &Handle,
    world: &Arc<World>,
    config: Config,
) -> Infallible {
    let mut engine = Engine::new(config);
    let (sender, mut watched) = mpsc::channel(BACKLOG);
    let waiting = Waiting::default();
    let mut feeds: JoinSet<Infallible> = Kind::WATCHED
        .iter()
        .map(|&kind| Feed::new(client.clone(), kind, sender.clone(), waiting.clone()).run())
        .collect();
    let watches = Watches::new(world.objects.clone(), sender);
    let mut workers = Workers { client, sandbox, guests, world, watches, tasks: JoinSet::new() };
    let mut inputs = Vec::new();
    loop {
        tokio::select! {
            _ = watched.recv_many(&mut inputs, BACKLOG) => {}
            Some(task) = workers.tasks.join_next() => inputs.push(result_of(task)),
            Some(feed) = feeds.join_next() => return result_of(feed),
            () = sleep_until(engine.next_wake()) => {}
        }
        // Whatever woke the loop, the engine hears all that is known before it decides.
        inputs.extend(std::iter::from_fn(|| watched.try_recv().ok()).take(BACKLOG));
        inputs.extend(std::iter::from_fn(|| workers.tasks.try_join_next()).map(result_of));
        let now = Utc::now();
        for input in inputs.drain(..) {
            engine.handle(now, input);
        }
        for work in engine.poll(Utc::now()) {
            workers.start(work);
        }
    }
}

/// Does the engine's work.
struct Workers<'a> {
    client: &'a Client,
    sandbox: &'a Sandbox,
    guests: &'a Handle,
    world: &'a Arc<World>,
    watches: Watches,
    tasks: JoinSet<Input>,
}

impl Workers<'_> {
    fn start(&mut self, work: Work) {
        let (sandbox, world) = (self.sandbox.clone(), self.world.clone());
        match work {
            Work::Request(ticket, request) => {
                let client = self.client.clone();
                self.tasks.spawn(async move { Input::Answered(ticket, request::send(&client, request).await) });
            }
            Work::Call(ticket, call) => {
                self.tasks
                    .spawn_on(async move { Input::Returned(ticket, sandbox.call(*call, world).await) }, self.guests);
            }
            Work::Remedy(ticket, kind, key, patch) => {
                self.tasks.spawn(async move {
                    Input::Answered(ticket, world.objects.patch(&kind, &key, &patch).await.map(|()| None))
                });
            }
            Work::Load(ticket, spec, pin) => {
                self.tasks.spawn(async move {
                    let loaded = sandbox.load(&spec, pin.as_deref(), &*world).await;
                    Input::Loaded(ticket, loaded.map_err(|error| error.to_string()))
                });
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

/// A task that panicked would leave the engine waiting for ever. A restart loses nothing, so the panic is passed on.
fn result_of<T>(task: Result<T, JoinError>) -> T {
    task.unwrap_or_else(|error| panic::resume_unwind(error.into_panic()))
}
