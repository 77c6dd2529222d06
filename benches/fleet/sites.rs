//! A fleet, and stand-ins for its propagator and spokes that keep up at thousands of sites.

use std::{
    collections::{BTreeMap, BTreeSet},
    pin::pin,
    thread,
    time::Duration,
};

use futures::{StreamExt, stream};
use itertools::Itertools;
use kube::{
    Api, Client, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams},
    runtime::{WatchStreamExt, watcher},
};
use serde_json::{Value, json};
use tranche_api::{Kind, labels};

use crate::harness::{Hub, block_on, condition, propagator::selected, site_policy::root_status};

pub const NAMESPACE: &str = "ztp-install";
/// Every site is bound to all of them. Rollouts enforce the first [`ROLLED_OUT`].
pub const POLICIES: [&str; 5] = ["platform", "operators", "config", "network", "tuning"];
pub const ROLLED_OUT: usize = 3;
/// How often a root policy shows the sites that have been enforced since as compliant.
const REPORT_EVERY: Duration = Duration::from_secs(1);
pub const WRITERS: usize = 8;
/// A rollout that takes longer has gone wrong.
pub const LONGEST: Duration = Duration::from_secs(30 * 60);

pub struct Sites {
    pub names: Vec<String>,
    client: Client,
}

impl Sites {
    pub fn new(hub: &Hub, size: usize) -> Sites {
        let names = (0..size).map(|number| format!("site-{number:05}")).collect();
        let sites = Sites { names, client: hub.plane.client().unwrap() };
        let add_namespace = |name: &str| hub.core("Namespace", "").create(json!({ "metadata": { "name": name } }));
        add_namespace(NAMESPACE);
        for policy in POLICIES {
            hub.objects(Kind::Policy, NAMESPACE)
                .create(json!({ "metadata": { "name": policy }, "spec": spec(policy) }));
        }
        sites.for_each(|site| {
            add_namespace(site);
            let mut marks = json!({ "name": site, "role": "cell-site" });
            (0..15).for_each(|n| marks[format!("example.com/label-{n}")] = json!(format!("value-{n}")));
            let cluster =
                json!({ "metadata": { "name": site, "labels": marks }, "spec": { "hubAcceptsClient": true } });
            hub.objects(Kind::ManagedCluster, "").create(cluster);
            for policy in POLICIES {
                let name = format!("{NAMESPACE}.{policy}");
                let metadata = json!({ "name": name, "labels": { labels::ROOT_POLICY: name } });
                hub.objects(Kind::Policy, site).create(json!({ "metadata": metadata, "spec": spec(policy) }));
            }
        });
        sites.reset();
        sites
    }

    /// Does something for every site, several at a time.
    pub fn for_each(&self, work: impl Fn(&str) + Sync) {
        thread::scope(|scope| {
            for share in self.names.chunks(self.names.len().div_ceil(WRITERS)) {
                scope.spawn(|| share.iter().for_each(|site| work(site)));
            }
        });
    }

    /// Makes every site owe every policy.
    pub fn reset(&self) {
        POLICIES.into_iter().for_each(|policy| block_on(self.report(policy, &BTreeSet::new())));
    }

    pub async fn report(&self, policy: &str, compliant: &BTreeSet<String>) {
        let status = root_status(self.names.iter().map(|site| (site, compliant.contains(site))));
        let patch = Patch::Merge(json!({ "status": status }));
        self.api(Kind::Policy).patch_status(policy, &PatchParams::default(), &patch).await.unwrap();
    }

    /// Has each site comply with what a Placement or PlacementRule names it for, until this many rollouts have succeeded and cleaned
    /// up. Returns how often a root policy changed.
    pub async fn follow(&self, rollouts: usize) -> usize {
        let watch = |kind| watcher(self.api(kind), Default::default()).default_backoff().applied_objects();
        let placements = stream::select(watch(Kind::Placement), watch(Kind::PlacementRule));
        let mut changes = pin!(stream::select(placements, watch(Kind::ClusterGroupUpgrade)));
        let (mut compliant, mut unreported) = (BTreeMap::<String, BTreeSet<String>>::new(), BTreeSet::<String>::new());
        let (mut done, mut reports) = (BTreeSet::new(), 0);
        let (mut next_report, give_up) = (tokio::time::Instant::now(), tokio::time::Instant::now() + LONGEST);
        while done.len() < rollouts {
            assert!(next_report < give_up, "only {} of {rollouts} rollouts have ended", done.len());
            let Ok(change) = tokio::time::timeout_at(next_report, changes.next()).await else {
                for policy in std::mem::take(&mut unreported) {
                    self.report(&policy, &compliant[&policy]).await;
                    reports += 1;
                }
                next_report = tokio::time::Instant::now() + REPORT_EVERY;
                continue;
            };
            let Some(Ok(object)) = change else { continue };
            if let Some(policy) = object.labels().get(labels::FOR_POLICY) {
                let sites = compliant.entry(policy.clone()).or_default();
                let before = sites.len();
                sites.extend(selected(&json!(object)));
                unreported.extend((sites.len() > before).then(|| policy.clone()));
            } else if object.data["status"]["status"]["completedAt"].is_string() {
                assert_eq!(condition(&object.data, "Succeeded")["status"], "True", "{}", object.name_any());
                done.insert(object.name_any());
            }
        }
        reports
    }

    fn api(&self, kind: Kind) -> Api<DynamicObject> {
        let resource = kind.resource();
        let kind = GroupVersionKind::gvk(&resource.group, &resource.version, &resource.kind);
        Api::namespaced_with(
            self.client.clone(),
            NAMESPACE,
            &ApiResource::from_gvk_with_plural(&kind, &resource.plural),
        )
    }
}

/// About 5 KiB, as the policies of a cell site are.
pub fn spec(policy: &str) -> Value {
    let object = |number: usize| {
        let data: Value = (0..8).map(|key| (format!("setting-{key}"), "x".repeat(40))).collect();
        let metadata = json!({ "name": format!("{policy}-{number}"), "namespace": "default" });
        let definition = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data });
        json!({ "complianceType": "musthave", "objectDefinition": definition })
    };
    let template = json!({
        "apiVersion": "policy.open-cluster-management.io/v1",
        "kind": "ConfigurationPolicy",
        "metadata": { "name": policy },
        "spec": { "object-templates": (0..8).map(object).collect_vec() },
    });
    json!({ "disabled": false, "remediationAction": "inform", "policy-templates": [{ "objectDefinition": template }] })
}
