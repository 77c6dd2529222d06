//! Finds a TALM that leads under a Lease in some other namespace.
//!
//! TALM keeps its Lease beside its pod, and OLM puts that wherever it is told to. An election in one namespace
//! therefore does not keep the two from acting at once.

use std::{collections::BTreeMap, pin::pin};

use futures::StreamExt;
use k8s_openapi::api::coordination::v1::Lease;
use kube::{
    Api, Client, Resource, ResourceExt,
    api::ListParams,
    core::Request,
    runtime::{WatchStreamExt, watcher},
};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tranche_engine::RequestError;

use crate::{
    http,
    lease::{LOOK_EVERY, NAME, ObservedLease},
    retry::{self, WaitLog},
    watch::Page,
};

/// The Leases of TALM's name, but for the one that this replica stands for.
pub(crate) struct OtherLeases {
    client: Client,
    own_namespace: Option<String>,
    by_namespace: BTreeMap<String, ObservedLease>,
}

impl OtherLeases {
    pub fn new(client: Client, own_namespace: Option<String>) -> OtherLeases {
        OtherLeases { client, own_namespace, by_namespace: BTreeMap::new() }
    }

    /// Returns once every one has expired. Until then, `standing_by` is told whenever one has not.
    ///
    /// This lists, since a watch that has broken looks like a Lease that nobody renews.
    pub async fn until_expired(&mut self, standing_by: &Notify) {
        let mut waiting = WaitLog::default();
        loop {
            match self.live().await {
                Ok(live) if live.is_empty() => return,
                Ok(live) => {
                    standing_by.notify_one();
                    live.into_iter().for_each(|reason| waiting.because(reason));
                }
                Err(error) => waiting.because(format!("cannot look for TALM's Lease in all namespaces: {error}")),
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Returns once one is taken or renewed.
    pub async fn until_live(&mut self) {
        let leases = watcher(Api::<Lease>::all(self.client.clone()), watcher::Config::default().fields(&selector()));
        let (mut leases, mut waiting) = (pin!(leases.backoff(retry::pauses()).applied_objects()), WaitLog::default());
        while let Some(lease) = leases.next().await {
            match lease {
                Ok(lease) if self.observe(&lease) => return,
                Ok(_) => _ = waiting.end(),
                Err(error) => waiting.because(format!("cannot watch TALM's Lease in all namespaces: {error}")),
            }
        }
    }

    /// The reason to stand by that each live one gives. One that was deleted is waited out like any other.
    async fn live(&mut self) -> Result<Vec<String>, RequestError> {
        let request = Request::new(Lease::url_path(&(), None)).list(&ListParams::default().fields(&selector()));
        let leases: Page<Lease> = http::parse(&http::fetch(&self.client, request, http::DEADLINE).await?)?;
        leases.items.iter().for_each(|lease| _ = self.observe(lease));
        let reasons = self.by_namespace.iter().filter_map(|(namespace, seen)| {
            let holder = seen.live_holder(Instant::now())?;
            Some(format!("standing by until {holder} stops renewing TALM's Lease {namespace}/{NAME}"))
        });
        Ok(reasons.collect())
    }

    /// Takes in a Lease, and tells whether it is live and in another namespace.
    fn observe(&mut self, lease: &Lease) -> bool {
        lease.namespace().filter(|it| Some(it) != self.own_namespace.as_ref()).is_some_and(|namespace| {
            !self
                .by_namespace
                .entry(namespace)
                .or_insert_with(ObservedLease::new)
                .is_expired(Some(lease), Instant::now())
        })
    }
}

/// RBAC lets a list or a watch through for one name only if it has this selector.
fn selector() -> String {
    format!("metadata.name={NAME}")
}
