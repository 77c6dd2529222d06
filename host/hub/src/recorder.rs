//! Writes the records of failed calls in the background, one at a time, so that no call waits for it.

use std::{
    convert::Infallible,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use backon::{ExponentialBuilder, Retryable};
use chrono::Utc;
use kube::Client;
use tokio::{
    runtime::Handle,
    sync::mpsc::{self, Receiver, Sender},
    task::{JoinSet, spawn_blocking},
    time::sleep,
};
use tranche_api::Time;
use tranche_engine::RequestError;
use tranche_record::{Capture, retention::Limiter};

use crate::{lock, records};

/// How many captures may wait. Each holds on to its replies and to a snapshot of the fleet.
const BACKLOG: usize = 16;
/// How often the records that have expired are deleted.
const SWEEP: Duration = Duration::from_secs(3600);
/// A refusal comes only once, and a plugin often fails because the hub does, so a write is tried for half a minute.
const RETRIES: usize = 5;

/// The recorder of one term. What still waits when it is dropped is lost.
pub(crate) struct Recorder {
    began: Instant,
    limiter: Arc<Mutex<Limiter>>,
    backlog: Sender<Capture>,
    _tasks: JoinSet<()>,
}

impl Recorder {
    pub fn start(client: Client, runtime: &Handle) -> Recorder {
        let (limiter, (backlog, waiting)) = (Arc::<Mutex<Limiter>>::default(), mpsc::channel(BACKLOG));
        let mut tasks = JoinSet::new();
        tasks.spawn_on(write_each(client.clone(), waiting, limiter.clone()), runtime);
        tasks.spawn_on(async move { match sweep(client).await {} }, runtime);
        Recorder { began: Instant::now(), limiter, backlog, _tasks: tasks }
    }

    /// Records a call unless the backlog is full or its plugin has had its share.
    pub fn offer(&self, capture: Capture) {
        if let Ok(place) = self.backlog.try_reserve()
            && lock(&self.limiter).admit(&capture.fault, Time::UNIX_EPOCH + self.began.elapsed())
        {
            place.send(capture);
        }
    }
}

async fn write_each(client: Client, mut waiting: Receiver<Capture>, limiter: Arc<Mutex<Limiter>>) {
    while let Some(capture) = waiting.recv().await {
        let fault = capture.fault.clone();
        let (plugin, cgu) = (&fault.plugin, fault.rollout.clone().unwrap_or_default());
        match write(&client, capture).await {
            Ok(name) => tracing::info!(%plugin, %cgu, "recorded the call as PluginCall {name}"),
            Err(cause) => {
                tracing::warn!(%plugin, %cgu, "cannot record the call: {cause}");
                lock(&limiter).forget(&fault);
            }
        }
    }
}

/// Gives the record's name. Not even a panic here may stop the controller.
async fn write(client: &Client, capture: Capture) -> Result<String, Box<dyn std::error::Error + Send + Sync>> {
    let object = spawn_blocking(|| capture.into_object()).await??;
    let may_pass = |error: &RequestError| error.code.is_none_or(|code| code == 429 || code >= 500);
    let add = || records::add(client, &object);
    Ok(add.retry(ExponentialBuilder::new().with_max_times(RETRIES)).sleep(sleep).when(may_pass).await?)
}

async fn sweep(client: Client) -> Infallible {
    loop {
        if let Err(cause) = records::delete_expired(&client, Utc::now()).await {
            tracing::warn!("cannot delete the PluginCalls that have expired: {cause}");
        }
        sleep(SWEEP).await;
    }
}
