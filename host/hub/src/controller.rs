//! A controller's life: it waits for its CRDs, stands by, leads and hands over.

use std::{convert::Infallible, future, ops::ControlFlow, path::PathBuf, sync::Arc, time::Duration};

use futures::{FutureExt, future::Shared};
use kube::Client;
use tokio::{runtime::Handle, sync::Notify, task::JoinSet};
use tranche_core::plugin::{DEFAULTS, Installed};
use tranche_engine::Config;
use tranche_sandbox::Sandbox;

use crate::{
    Election, Health, crds, event_loop, lease::Elector, lease_guard::LeaseGuard, other_leases::OtherLeases,
    outside::HubOutside, result_of,
};

/// Runs rollouts on a hub.
pub struct Controller {
    /// The hub.
    pub client: Client,
    /// What runs its plugins.
    pub sandbox: Sandbox,
    /// The threads on which they are loaded and called.
    pub plugin_runtime: Handle,
    /// How its engine is set up.
    pub config: Config,
    /// Where plugins' components are kept.
    pub cache_folder: PathBuf,
    /// The most that their copies may take on the hub, where they are kept in the client's default namespace.
    pub copies_bytes: u64,
    /// How long a copy outlasts its last use.
    pub copies_grace: Duration,
    /// The election that it must win to act; `None` if it runs without one.
    pub election: Option<Election>,
    /// Where it shows how it is.
    pub health: Arc<Health>,
}

impl Controller {
    /// Runs until `stop`, and then lets the work in flight finish for a bounded time. To drop the future instead is
    /// safe at any moment, since the stored statuses are the whole state.
    ///
    /// It waits, logging why, while the API server or a CRD is absent, and writes nothing while the hub's CRDs would
    /// drop a part of what it writes. Nor does it then take the Lease, which TALM may have a use for.
    /// With or without an election, it stands by while TALM's Lease is live in any other namespace.
    pub async fn run(self, stop: impl Future<Output = ()>) {
        let stop = stop.shared();
        let mut crds = crds::CrdWatch::new(&self.client);
        let outside = Arc::new(HubOutside::with_copies(&self.client, self.cache_folder.clone(), self.copies_bytes));
        let election = self.election.clone();
        let mut other_leases = OtherLeases::new(self.client.clone(), election.as_ref().map(|it| it.namespace.clone()));
        let elector = election.map(|election| Elector::new(self.client.clone(), election, &self.config.instance));
        let is_idle = loop {
            tokio::select! {
                biased;
                () = stop.clone() => return,
                () = crds.until_fit() => {}
            }
            let standing_by = Notify::new();
            tokio::select! {
                biased;
                () = stop.clone() => return,
                () = crds.until_unfit() => {
                    self.health.set_ready(false);
                    continue;
                }
                () = other_leases.until_expired(&standing_by) => {}
                never = standing_by.notified().then(|()| self.stand_by(&outside)) => match never {},
            }
            tokio::select! {
                biased;
                () = crds.until_unfit() => self.health.set_ready(false),
                () = other_leases.until_live() => {}
                next = self.serve_term(&outside, elector.as_ref(), stop.clone()) => {
                    if let ControlFlow::Break(is_idle) = next {
                        break is_idle;
                    }
                }
            }
        };
        // Work that was abandoned may yet land, so the Lease is then left to run out.
        if let Some(elector) = elector.filter(|_| is_idle) {
            elector.release().await;
        }
    }

    /// Waits for the Lease, if there is one, and acts until it is lost or the controller is stopped. A stop tells
    /// whether all work has finished.
    ///
    /// Each term has a fresh engine, which lists the hub anew. No watch can tell whether it has caught up with the
    /// last leader's writes, and a list made after the election has them all.
    async fn serve_term(
        &self,
        outside: &Arc<HubOutside>,
        elector: Option<&Elector>,
        stop: Shared<impl Future<Output = ()>>,
    ) -> ControlFlow<bool> {
        let Some(elector) = elector else {
            return ControlFlow::Break(self.lead(outside, LeaseGuard::unlimited(), stop).await);
        };
        let standing_by = Notify::new();
        // A replica that cannot list the hub must not keep one that can from leading.
        let elected = event_loop::preflight(&self.client, self.config.clone()).then(|()| elector.acquire(&standing_by));
        let guard = tokio::select! {
            biased;
            () = stop.clone() => return ControlFlow::Break(true),
            guard = elected => guard,
            never = standing_by.notified().then(|()| self.stand_by(outside)) => match never {},
        };
        tokio::select! {
            biased;
            () = elector.keep(guard.clone()) => ControlFlow::Continue(()),
            is_idle = self.lead(outside, guard, stop) => ControlFlow::Break(is_idle),
        }
    }

    /// Runs the engine until `stop`, and looks after the copies of components meanwhile. Tells whether all work has
    /// finished.
    async fn lead(&self, outside: &Arc<HubOutside>, guard: LeaseGuard, stop: impl Future<Output = ()>) -> bool {
        let mut collector = JoinSet::new();
        // It encodes whole components, which must not hold up the engine's thread.
        collector.spawn_on(guard.clone().run(outside.clone().collect_copies(self.copies_grace)), &self.plugin_runtime);
        tokio::select! {
            is_idle = event_loop::run(self, outside, guard, stop) => is_idle,
            Some(ended) = collector.join_next() => match result_of(ended) {},
        }
    }

    /// Compiles the plugins that every rollout would wait for after a takeover.
    async fn stand_by(&self, outside: &HubOutside) -> Infallible {
        for spec in DEFAULTS.into_iter().flat_map(|name| Installed::by_default(name).spec) {
            // A leader loads them again, and reports what fails.
            let _ = self.sandbox.load(&spec, None, outside).await;
        }
        self.health.set_ready(true);
        future::pending().await
    }
}
