//! Two replicas, of which one acts.

use serde_json::{Value, json};

use crate::{
    faults,
    harness::{Fleet, Hub, Objects, Replica, chart, time, unique, version},
};

const LEASE: &str = "9a2365a3.openshift.io";
const ELECT: [&str; 2] = ["--leader-elect=true", "--leader-election-namespace=tranche"];

fn leases(hub: &Hub) -> Objects {
    hub.resource("coordination.k8s.io", "v1", "Lease", "leases", chart::NAMESPACE)
}

/// How many requests a replica has sent that could change something, those for the Lease and for scrapes aside.
fn writes(replica: &Replica, token: &str) -> f64 {
    let count = |labels: &str| replica.metric(token, &format!("tranche_api_requests_total{{verb=\"{labels}"));
    let creates = ["Event", "Placement"].map(|kind| count(&format!("create\",kind=\"{kind}")));
    count("patch") + count("delete") + creates.iter().sum::<f64>()
}

fn is_touched(cgu: &Value) -> bool {
    !cgu["metadata"]["finalizers"].is_null() || !cgu["status"].is_null()
}

#[test]
fn replicas_wait_for_talm_and_then_hand_a_rollout_over_on_sigterm() {
    let hub = Hub::spare();
    let (leases, token) = (leases(&hub), hub.scraper_token());
    // It was renewed long ago by its holder's clock, which is no reason to take it.
    let talm = json!({
        "holderIdentity": "talm",
        "leaseDurationSeconds": 3600,
        "renewTime": "2020-01-01T00:00:00.000000Z",
        "leaseTransitions": 4,
    });
    leases.create(json!({ "metadata": { "name": LEASE }, "spec": talm }));
    let history = leases.record();
    let fleet = Fleet::new(&hub, unique!("relay"), 3);
    fleet.add_policy("platform");
    fleet.hold("relay-2");
    let actions = json!({
        "beforeEnable": { "removeClusterLabels": ["fleet"] },
        "afterCompletion": { "addClusterLabels": { "done": "" } },
    });
    let rollout = fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "actions": actions }));
    let mut replicas = [(); 2].map(|()| Replica::start(&hub, &ELECT));
    replicas.iter().for_each(Replica::until_ready);

    let freed = leases.patch(LEASE, json!({ "spec": { "holderIdentity": "" } }));
    let touched = rollout.until("is written to", is_touched);
    assert!(version(&touched) > version(&freed));
    fleet.until_enforced("relay-2", "platform");
    replicas.sort_by_key(|replica| replica.logged("leading").is_empty());
    let [first, second] = &mut replicas;
    assert_eq!([&*first, &*second].map(|replica| replica.metric(&token, "tranche_leader")), [1.0, 0.0]);
    assert!(writes(first, &token) > 0.0);
    assert_eq!([writes(second, &token), second.metric(&token, "tranche_plugin_calls_total")], [0.0, 0.0]);

    let started = rollout.get()["status"]["status"]["startedAt"].take();
    fleet.release("relay-2");
    assert_eq!(first.terminate().code(), Some(0));
    let cgu = rollout.until_succeeded(&["relay-1", "relay-2", "relay-3"]);
    assert_eq!(cgu["status"]["status"]["startedAt"], started);
    let enforcements: Vec<_> = fleet.until_cleaned_up().into_iter().filter(|step| step.starts_with('+')).collect();
    assert_eq!(enforcements, ["+relay-1 platform", "+relay-2 platform", "+relay-3 platform"]);
    for site in ["relay-1", "relay-2", "relay-3"] {
        assert_eq!(fleet.labels(site), json!({ "done": "" }));
    }

    // The first left the Lease free, so the second did not have to wait for it to expire.
    let [first, second] = replicas.each_ref().map(|replica| replica.until_logged("leading")["identity"].take());
    history.first(LEASE, "is the second's", |lease| lease["spec"]["holderIdentity"] == second);
    let term = |spec: &Value| json!([spec["holderIdentity"], spec["leaseTransitions"]]);
    let mut terms: Vec<Value> = history.changes().iter().map(|change| term(&change.object["spec"])).collect();
    terms.dedup();
    assert_eq!(json!(terms), json!([["talm", 4], ["", 4], [first, 5], ["", 5], [second, 6]]));
    fleet.audit();
}

#[test]
fn a_leader_that_wakes_from_a_freeze_sends_nothing_until_it_leads_again() {
    let hub = Hub::spare();
    let (leases, token) = (leases(&hub), hub.scraper_token());
    let history = leases.record();
    let fleet = Fleet::new(&hub, unique!("frozen"), 3);
    fleet.add_policy("platform");
    fleet.hold("frozen-1");
    fleet.hold("frozen-2");
    let mut first = Replica::start(&hub, &ELECT);
    let spec = |sites: &[&str]| json!({ "managedPolicies": ["platform"], "clusters": sites });
    let rollout = fleet.roll_out("upgrade", spec(&["frozen-1", "frozen-2"]));
    fleet.until_enforced("frozen-1", "platform");
    let second = Replica::start(&hub, &ELECT);

    first.send("STOP");
    fleet.release("frozen-1");
    fleet.until_enforced("frozen-2", "platform");
    let usurper = second.until_logged("leading")["identity"].take();
    // Now nobody else will write to the bait, which the first finds in its watch as it wakes.
    drop(second);
    let bait = fleet.roll_out("bait", spec(&["frozen-3"]));
    first.send("CONT");
    assert_eq!(first.until_logged("standing by")["leader"], usurper);
    assert_eq!((first.metric(&token, "tranche_leader"), first.probe("/healthz")), (0.0, 200));

    leases.patch(LEASE, json!({ "spec": { "holderIdentity": "" } }));
    let regained = history.first(LEASE, "has its third holder", |lease| lease["spec"]["leaseTransitions"] == 2);
    assert!(version(&bait.until("is written to", is_touched)) > version(&regained));
    fleet.release("frozen-2");
    rollout.until_succeeded(&["frozen-1", "frozen-2"]);
    bait.until_succeeded(&["frozen-3"]);
    fleet.audit();
}

#[test]
fn a_killed_leader_is_replaced_once_its_lease_has_expired() {
    let hub = Hub::spare();
    let history = leases(&hub).record();
    let fleet = faults::fleet(&hub, unique!("heir"), 2);
    fleet.hold("heir-1");
    let rollout = fleet.roll_out("upgrade", faults::spec(json!({ "maxConcurrency": 1 })));
    let first = Replica::start(&hub, &ELECT);
    let leader = first.until_logged("leading")["identity"].take();
    let second = Replica::start(&hub, &ELECT);
    assert_eq!(second.until_logged("standing by")["leader"], leader);
    fleet.until_enforced("heir-1", "platform");

    drop(first);
    fleet.release("heir-1");
    let heir = second.until_logged("leading")["identity"].take();
    let taken = history.first(LEASE, "is the second's", |lease| lease["spec"]["holderIdentity"] == heir);
    let changes = history.changes();
    let last = &changes.iter().rfind(|change| change.version < version(&taken)).unwrap().object["spec"];
    assert_eq!([&last["holderIdentity"], &last["leaseDurationSeconds"]], [&leader, &json!(15)]);
    let vacant = time(&taken["spec"]["acquireTime"]) - time(&last["renewTime"]);
    println!("The Lease was taken {} ms after its last renewal", vacant.num_milliseconds());
    // The standby looks once a second. The rest is room for a busy machine.
    assert!((15..30).contains(&vacant.num_seconds()), "{vacant}");

    rollout.until_succeeded(&["heir-1", "heir-2"]);
    assert!(fleet.until_enforced("heir-1", "operators").version > version(&taken));
    fleet.audit();
}

#[test]
fn a_replica_that_lacks_a_permission_names_it_and_is_alive_but_not_ready() {
    let hub = Hub::shared();
    let replica = Replica::start_with(&hub.plane.kubeconfig_of("nobody"), &ELECT);
    replica.until_logged(r#"cannot list resource "customresourcedefinitions" in API group "apiextensions.k8s.io""#);
    assert_eq!([replica.probe("/healthz"), replica.probe("/readyz")], [200, 503]);
}
