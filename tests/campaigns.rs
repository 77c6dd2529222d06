//! Campaigns, on one hub and over several.

mod many_hubs;

use chrono::Utc;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::{Kind, steering::Verb};

use crate::harness::{Fleet, History, Hub, Unique, condition, unique, until, version};

/// Each hop's version and policy.
const HOPS: [(&str, &str); 2] = [("4.17.20", "to-17"), ("4.18.9", "to-18")];

/// Gives the ManagedCluster as it then is.
fn set_available(hub: &Hub, cluster: &str, is_available: bool) -> Value {
    let available = json!({
        "type": "ManagedClusterConditionAvailable", "status": if is_available { "True" } else { "Unknown" },
        "reason": "Given", "message": "", "lastTransitionTime": tranche_core::text::rfc3339(Utc::now()),
    });
    let clusters = hub.objects(Kind::ManagedCluster, "");
    clusters.patch_status(cluster, json!({ "conditions": [available] }));
    clusters.get(cluster).unwrap()
}

/// Available sites at 4.16, with the policies of the hops. The first `pilots` have the label `pilot`.
fn fleet_at_4_16(hub: &Hub, id: Unique, size: usize, pilots: usize) -> Fleet<'_> {
    let fleet = Fleet::new(hub, id, size);
    for (number, site) in fleet.sites.iter().enumerate() {
        fleet.label(site, json!({ "ztp-done": "", "pilot": (number < pilots).then_some("") }));
        set_available(hub, site, true);
        fleet.report_version(site, "4.16.30");
    }
    HOPS.iter().for_each(|(_, policy)| fleet.add_policy(policy));
    fleet
}

/// Waits for something, while each site reports the version of the last hop whose policy it holds.
#[track_caller]
fn upgrading_until<T>(fleets: &[&Fleet], what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    until(what, || {
        for (fleet, site) in fleets.iter().flat_map(|fleet| fleet.sites.iter().map(move |site| (fleet, site))) {
            if let Some((version, _)) = HOPS.iter().rfind(|(_, policy)| fleet.holds(site, policy)) {
                fleet.report_version(site, version);
            }
        }
        probe()
    })
}

/// The Campaigns of a namespace, followed from now on.
struct Campaigns(History);

impl Campaigns {
    fn of(hub: &Hub, namespace: &str) -> Campaigns {
        Campaigns(hub.objects(Kind::Campaign, namespace).record())
    }

    /// The first state that fits, of those so far.
    fn first(&self, holds: impl Fn(&Value) -> bool) -> Option<Value> {
        self.0.changes().into_iter().map(|change| change.object).find(holds)
    }

    fn last(&self, holds: impl Fn(&Value) -> bool) -> Option<Value> {
        self.0.latest().pop().filter(holds)
    }
}

impl Drop for Campaigns {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.0.latest().iter().for_each(|it| eprintln!("A campaign: {}\n{}", it["spec"], it["status"]));
        }
    }
}

fn has_reason(reason: &str) -> impl Fn(&Value) -> bool {
    move |campaign| condition(campaign, "Progressing")["reason"] == reason
}

fn has_ended(campaign: &Value) -> bool {
    !condition(campaign, "Succeeded").is_null()
}

/// A campaign of the first so many hops, with the rings `pilot` and `rest`, but for these fields of its spec.
fn campaign(fleet: &str, hops: usize, more: Value) -> Value {
    let hop = |(version, policy): &(&str, &str)| json!({ "version": version, "managedPolicies": [policy] });
    let mut spec = json!({
        "clusterSelector": { "matchLabels": { "fleet": fleet } },
        "hops": HOPS[..hops].iter().map(hop).collect_vec(),
        "rings": [{ "name": "pilot", "selector": { "matchLabels": { "pilot": "" } } }, { "name": "rest" }],
    });
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    json!({ "metadata": { "name": "up" }, "spec": spec })
}

fn starts(fleet: &Fleet) -> Vec<String> {
    fleet.enforcement_log().iter().filter_map(|step| step.strip_prefix('+')).map(String::from).collect()
}

#[test]
fn a_campaign_takes_two_hops_ring_by_ring_and_obeys_a_pause_and_an_approval() {
    let hub = Hub::shared();
    let fleet = fleet_at_4_16(hub, unique!("hops"), 2, 1);
    let (campaigns, objects) = (Campaigns::of(hub, "hops"), fleet.objects(Kind::Campaign));
    let request = |verb: Verb, mut spec: Value| {
        (spec["campaign"], spec["by"], spec["at"]) = (json!("up"), json!("admin"), json!(Utc::now()));
        fleet.objects(Kind::Request(verb)).create(json!({ "metadata": { "name": verb.name() }, "spec": spec }))
    };
    fleet.hold("hops-1");
    let promotion = json!({ "soak": "0s", "approval": true });
    let more = json!({ "strategy": { "maxConcurrency": 1 }, "promotion": promotion, "keepRollouts": 1 });
    let uid = objects.create(campaign("hops", 2, more))["metadata"]["uid"].take();

    fleet.until_enforced("hops-1", "to-17");
    request(Verb::Pause, json!({}));
    until("it is paused", || campaigns.last(has_reason("Paused")));
    fleet.release("hops-1");
    upgrading_until(&[&fleet], "the hop in flight has ended", || {
        campaigns
            .last(|it| it["status"]["rollouts"][0]["endedAt"].is_string() && it["status"]["counts"]["inFlight"] == 0)
    });
    let resume = request(Verb::Resume, json!({ "lifts": ["pause"] }));
    assert!(fleet.until_enforced("hops-1", "to-18").version > version(&resume));

    let waiting =
        upgrading_until(&[&fleet], "the pilot is through", || campaigns.last(has_reason("WaitingForApproval")));
    let since = &waiting["status"]["rings"][0]["soundSince"];
    let approval = request(Verb::Approve, json!({ "uid": uid, "stage": "pilot", "since": since }));
    assert!(fleet.until_enforced("hops-2", "to-17").version > version(&approval));

    let ended = upgrading_until(&[&fleet], "it has ended", || campaigns.first(has_ended));
    let (verdict, status) = (condition(&ended, "Succeeded"), &ended["status"]);
    assert_eq!([&verdict["status"], &status["rings"][0]["approvedBy"]], ["True", "admin"]);
    assert_eq!(verdict["observedGeneration"], ended["metadata"]["generation"]);
    assert_eq!(starts(&fleet), ["hops-1 to-17", "hops-1 to-18", "hops-2 to-17", "hops-2 to-18"]);
    let columns = hub.columns("/apis/tranche.dev/v1alpha1/namespaces/hops/campaigns/up");
    assert_eq!(columns[2..4], [("Succeeded".into(), json!(2)), ("Total".into(), json!(2))]);

    until("all but one rollout are pruned", || {
        (fleet.objects(Kind::ClusterGroupUpgrade).list().len() == 1).then_some(())
    });
    assert_eq!(objects.get("up").unwrap()["status"]["rollouts"].as_array().unwrap().len(), 4);
}
