//! The work that is measured. Each piece has a controller of its own.

use std::{collections::BTreeSet, thread, time::Instant};

use futures::future::join_all;
use kube::{Client, api::ListParams};
use serde_json::{Value, json};
use tranche_api::{Kind, labels};

use crate::{
    Figures,
    harness::{Hub, block_on, until},
    measured::MeasuredController,
    sites::{NAMESPACE, POLICIES, ROLLED_OUT, Sites},
};

/// The name of the rollout that takes the whole fleet.
pub const FLEET: &str = "fleet";
/// The label that it gives each site that it completes.
const UPGRADED: &str = "upgraded";

/// A hub and its fleet.
pub struct Bench {
    pub hub: Hub,
    pub sites: Sites,
    pub token: String,
}

impl Bench {
    pub fn new(size: usize) -> Bench {
        let hub = Hub::new();
        Bench { sites: Sites::new(&hub, size), token: hub.scraper_token(), hub }
    }

    /// The CPU seconds that it takes to hear of one site's compliance. The change carries the whole fleet.
    pub fn root_change(&self) -> f64 {
        const CHANGES: usize = 100;
        let controller = MeasuredController::start(&self.hub, &self.token);
        controller.until_quiet();
        let before = controller.cpu_seconds();
        for site in self.sites.names.iter().cycle().take(CHANGES) {
            block_on(self.sites.report(POLICIES[ROLLED_OUT], &BTreeSet::from([site.clone()])));
        }
        (controller.cpu_seconds() - before) / CHANGES as f64
    }

    /// Creates a rollout over the fleet, in seven batches.
    pub fn create_for_fleet(&self) {
        let selection = json!({ "clusterLabelSelectors": [{ "matchLabels": { "role": "cell-site" } }] });
        self.create(FLEET, selection, self.sites.names.len().div_ceil(7), UPGRADED);
    }

    /// Takes back the label that such a rollout gives, so that the next has as much to do.
    pub fn clear_labels(&self) {
        let clusters = self.hub.objects(Kind::ManagedCluster, "");
        self.sites.for_each(|site| _ = clusters.patch(site, json!({ "metadata": { "labels": { UPGRADED: null } } })));
    }

    /// One rollout over the fleet.
    pub fn one_rollout(&self, root_change: f64) -> Figures {
        let figures = self.roll_out(1, root_change, || self.create_for_fleet());
        let rollouts = self.hub.objects(Kind::ClusterGroupUpgrade, NAMESPACE);
        let controller = MeasuredController::start(&self.hub, &self.token);
        rollouts.delete(FLEET);
        until("the rollout is gone", || rollouts.get(FLEET).is_none().then_some(()));
        drop(controller);
        figures
    }

    /// A rollout for each site, all at once, as day 0 makes them. They stay.
    pub fn many_rollouts(&self, root_change: f64) -> Figures {
        let create = |site: &str| self.create(site, json!({ "clusters": [site] }), 1, labels::ZTP_DONE);
        self.roll_out(self.sites.names.len(), root_change, || self.sites.for_each(create))
    }

    pub fn restart(&self) -> Figures {
        let client = self.hub.plane.client().unwrap();
        let began = Instant::now();
        block_on(join_all(Kind::WATCHED.iter().map(|kind| list(&client, *kind))));
        let (listing, began) = (began.elapsed().as_secs_f64(), Instant::now());
        let controller = MeasuredController::start(&self.hub, &self.token);
        let starting = began.elapsed().as_secs_f64();
        let figures = [
            ("seconds to list the hub and discard it", listing),
            ("seconds until ready", starting),
            ("the second against the first", starting / listing),
            ("writes", controller.until_quiet()),
            ("peak MiB", controller.peak_mib()),
        ];
        figures.map(|(name, value)| (name.into(), value)).into()
    }

    fn create(&self, name: &str, mut spec: Value, width: usize, done: &str) {
        spec["managedPolicies"] = json!(POLICIES[..ROLLED_OUT]);
        spec["remediationStrategy"] = json!({ "maxConcurrency": width, "timeout": 600 });
        spec["actions"] = json!({
            "beforeEnable": { "addClusterLabels": { "running": "" } },
            "afterCompletion": { "addClusterLabels": { done: "" }, "removeClusterLabels": ["running"] },
        });
        let rollouts = self.hub.objects(Kind::ClusterGroupUpgrade, NAMESPACE);
        rollouts.create(json!({ "metadata": { "name": name }, "spec": spec }));
    }

    fn roll_out(&self, rollouts: usize, root_change: f64, create: impl FnOnce() + Send) -> Figures {
        self.sites.reset();
        let controller = MeasuredController::start(&self.hub, &self.token);
        controller.until_quiet();
        let (began, requests, cpu) = (Instant::now(), controller.requests(), controller.cpu_seconds());
        let reports = thread::scope(|scope| {
            scope.spawn(create);
            block_on(self.sites.follow(rollouts))
        });
        let seconds = began.elapsed().as_secs_f64();
        controller.until_quiet();
        let cpu = controller.cpu_seconds() - cpu;
        let figures = [
            ("seconds", seconds),
            ("requests", controller.requests() - requests),
            ("CPU seconds", cpu),
            ("CPU seconds, root policies' changes aside", cpu - reports as f64 * root_change),
            ("peak MiB", controller.peak_mib()),
        ];
        figures.map(|(name, value)| (name.into(), value)).into()
    }
}

/// Pages through a kind as the controller does, and reads nothing but where the next page is.
async fn list(client: &Client, kind: Kind) {
    #[derive(serde::Deserialize)]
    struct Page {
        metadata: kube::core::ListMeta,
    }
    let resource = kind.resource();
    let root = if resource.group.is_empty() { "api" } else { "apis" };
    let collection = kube::core::Request::new(format!("/{root}/{}/{}", resource.api_version(), resource.plural));
    let mut params = ListParams::default().limit(250);
    loop {
        let page: Page = match client.request(collection.list(&params).unwrap()).await {
            Err(kube::Error::Api(status)) if status.code == 404 && kind.is_optional() => return,
            page => page.unwrap(),
        };
        params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return;
        }
    }
}
