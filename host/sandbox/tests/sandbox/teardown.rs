//! `site-teardown` on a hub of 3,500 sites, within the default limits on memory, requests, replies and output.

use std::{collections::BTreeSet, sync::Arc};

use serde_json::{Value, json};
use tranche_api::plugin::{Endpoint, Finding, Source};
use tranche_core::{
    hook::{Answer, Call, Question, Remedy},
    outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside},
};

use crate::support::{SANDBOX, builtin, call, loaded, time};

const SITES: usize = 3500;
const DELETED: &str = "2030-01-01T01:00:00Z";
const SECRET_FINALIZER: &str = "baremetalhost.metal3.io/secret";

/// Every tenth site is Terminating, and has a Secret. Every site has a host, or else only the living do.
struct Hub {
    keeps_hosts: bool,
}

impl Hub {
    fn has(&self, kind: &str, site: usize) -> bool {
        match kind {
            "BareMetalHost" => self.keeps_hosts || !is_deleted(site),
            "Secret" => is_deleted(site),
            _ => true,
        }
    }
}

fn is_deleted(site: usize) -> bool {
    site.is_multiple_of(10)
}

fn object(kind: &str, site: usize) -> Value {
    let name = format!("site-{site}");
    let mut object = match kind {
        "Namespace" => {
            let labels = json!({ "cluster.open-cluster-management.io/managedCluster": name });
            json!({ "metadata": { "name": name, "labels": labels, "annotations": { "bulk": "x".repeat(2000) } } })
        }
        "Secret" => json!({ "metadata": { "name": "bmc", "namespace": name, "finalizers": [SECRET_FINALIZER] } }),
        _ => json!({
            "metadata": { "name": "node", "namespace": name, "finalizers": ["baremetalhost.metal3.io"] },
            "spec": { "bmc": { "credentialsName": "bmc" } },
            "status": { "provisioning": { "state": "deprovisioning" }, "hardware": "x".repeat(12_000) },
        }),
    };
    object["metadata"]["deletionTimestamp"] = json!(is_deleted(site).then_some(DELETED));
    object
}

impl Outside for Hub {
    fn read_hub(&self, query: HubQuery, most_bytes: usize) -> Later<'_, HubPage> {
        let (kind, first) = (&query.kind.kind, query.after.map_or(0, |after| after.parse().unwrap()));
        let only = query.namespace.strip_prefix("site-").map(|site| site.parse().unwrap());
        let mut sites = only.map_or(first..SITES, |site| site..site + 1).filter(|site| self.has(kind, *site));
        let objects: Vec<_> = sites.by_ref().take(query.limit as usize).map(|site| object(kind, site)).collect();
        assert!(serde_json::to_vec(&objects).unwrap().len() <= most_bytes);
        Box::pin(std::future::ready(Ok(HubPage { objects, next: sites.next().map(|site| site.to_string()) })))
    }

    fn fetch<'a>(&'a self, _: &'a Source, _: Option<&'a str>) -> Later<'a, Fetched> {
        unreachable!("the plugin is built in")
    }

    fn http<'a>(&'a self, _: &'a Endpoint, _: HttpRequest, _: bool, _: usize) -> Later<'a, HttpReply> {
        unreachable!("the plugin has no endpoint")
    }
}

/// A pass at 14:00 that may free Secrets.
async fn pass() -> Call {
    let mut call = call(&loaded(builtin("site-teardown")).await, Question::Inspect, json!({}));
    // On a busy machine the plugin would stop sooner, as it should.
    call.limits.time_millis = u32::MAX;
    call.grants.remedies =
        serde_json::from_value(json!([{ "kind": "Secret", "finalizers": [SECRET_FINALIZER] }])).unwrap();
    call
}

/// The sites' findings and remedies, after checking that all the other sites are counted as left.
async fn inspect(call: Call, keeps_hosts: bool) -> (Vec<Finding>, Vec<Remedy>) {
    let returned = SANDBOX.call(call, Arc::new(Hub { keeps_hosts })).await;
    let Answer::Inspect(mut findings, remedies) = returned.answer.unwrap() else { panic!("another answer") };
    let left = findings.remove(0);
    assert!(left.message.contains(&format!("next pass: {}.", SITES / 10 - findings.len())), "{left:?}");
    assert!(returned.ask_again.is_some() && !findings.is_empty());
    (findings, remedies)
}

#[tokio::test]
async fn passes_say_how_many_sites_they_leave_and_between_them_come_to_all() {
    let mut seen = BTreeSet::new();
    for minute in 0..8 {
        let (findings, _) = inspect(Call { now: time(&format!("14:0{minute}")), ..pass().await }, true).await;
        assert!(findings.iter().all(|finding| finding.reason == "CleaningNeedsImage"));
        seen.extend(findings.into_iter().map(|finding| finding.name));
    }
    assert_eq!(seen.len(), SITES / 10);
}

#[tokio::test]
async fn secrets_are_freed_only_if_the_limits_let_every_host_be_read() {
    let (findings, remedies) = inspect(pass().await, false).await;
    assert_eq!(remedies.len(), findings.len());

    let mut short = pass().await;
    short.limits.requests = 60;
    let (findings, remedies) = inspect(short, false).await;
    assert_eq!(remedies, []);
    assert!(findings.iter().all(|finding| finding.message.contains("not every host could be read: that takes more")));
}
