//! The loop between the engine and the world.

use std::{convert::Infallible, panic, time::Duration};

use chrono::Utc;
use kube::Client;
use tokio::{
    sync::mpsc,
    task::{JoinError, JoinSet},
};
use tranche_api::{Kind, Time};
use tranche_engine::{Config, Engine, Input, Work};
use tranche_sandbox::Sandbox;

use crate::{feed::Feed, request, retry::Waiting};

/// How far the watches may run ahead of the engine. It is small, since one root policy lists the whole fleet.
const BACKLOG: usize = 64;

/// Deadlines are in wall time and timers are not, so a long sleep would miss a step of the clock.
const LONGEST_SLEEP: Duration = Duration::from_secs(1);

/// Runs a fresh engine. All else runs in tasks of its own, which end when this future is dropped.
pub(crate) async fn run(client: &Client, sandbox: &Sandbox, config: Config) -> Infallible {
    let mut engine = Engine::new(config);
    let (sender, mut watched) = mpsc::channel(BACKLOG);
    let waiting = Waiting::default();
    let mut feeds: JoinSet<Infallible> = Kind::WATCHED
        .into_iter()
        .map(|kind| Feed::new(client.clone(), kind, sender.clone(), waiting.clone()).run())
        .collect();
    let mut tasks = JoinSet::new();
    let mut inputs = Vec::new();
    loop {
        tokio::select! {
            _ = watched.recv_many(&mut inputs, BACKLOG) => {}
            Some(task) = tasks.join_next() => inputs.push(result_of(task)),
            Some(feed) = feeds.join_next() => return result_of(feed),
            () = sleep_until(engine.next_wake()) => {}
        }
        // Whatever woke the loop, the engine hears all that is known before it decides.
        inputs.extend(std::iter::from_fn(|| watched.try_recv().ok()).take(BACKLOG));
        inputs.extend(std::iter::from_fn(|| tasks.try_join_next()).map(result_of));
        let now = Utc::now();
        for input in inputs.drain(..) {
            engine.handle(now, input);
        }
        for work in engine.poll(Utc::now()) {
            start(work, client, sandbox, &mut tasks);
        }
    }
}

fn start(work: Work, client: &Client, sandbox: &Sandbox, tasks: &mut JoinSet<Input>) {
    match work {
        Work::Request(ticket, request) => {
            let client = client.clone();
            tasks.spawn(async move { Input::Answered(ticket, request::send(&client, request).await) });
        }
        Work::Call(ticket, call) => {
            let sandbox = sandbox.clone();
            tasks.spawn(async move { Input::Returned(ticket, sandbox.call(*call).await) });
        }
        Work::Load(ticket, spec) => {
            let sandbox = sandbox.clone();
            tasks.spawn(async move { Input::Loaded(ticket, sandbox.load(&spec).await.map_err(|e| e.to_string())) });
        }
        Work::Unload(digest) => sandbox.unload(&digest),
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
