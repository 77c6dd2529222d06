//! Every way to misbehave at once, beside a rollout that must not notice.

use std::net::TcpListener;

use http::Response;
use serde_json::{Value, json};
use tranche_api::Kind;

use super::{misbehave, roll_out_with, using, with};
use crate::harness::{Fleet, Hub, Plugin, Rollout, Server, condition, time, unique, version};

/// A Plugin's name and spec, and what its rollout must say of it.
type Case = (&'static str, Value, &'static str);

/// A plugin that misbehaves as its cluster starts, which must keep the cluster from being enforced.
fn starting(behaviour: &str, text: &str, grants: Value) -> Value {
    misbehave("cluster-start", behaviour, text, grants)
}

fn past_limits(silent_server: &TcpListener) -> Vec<Case> {
    let plain = |behaviour| starting(behaviour, "", json!({}));
    let hurried = |spec| with(spec, "limits", json!({ "timeMillis": 1000 }));
    let late = "time limit of 1000 ms (at cluster-start";
    let url = format!("http://{}", silent_server.local_addr().unwrap());
    let silent = json!({ "http": [{ "name": "silent", "url": url, "methods": ["GET"] }] });
    let reads = json!({ "hubReads": [{ "kind": "ConfigMap", "namespaces": ["wild"] }] });
    let flood = starting("flood-requests", "ConfigMap wild/absent", reads);
    vec![
        ("spin", hurried(plain("spin")), late),
        ("sleep", hurried(plain("sleep")), late),
        ("hang", hurried(starting("http", "GET silent /", silent)), late),
        ("grow", plain("grow"), "memory limit of 64 MiB"),
        ("recurse", plain("recurse"), "crashed: its stack overflowed"),
        ("panic", starting("panic", "oh dear", json!({})), "oh dear"),
        ("huge-result", plain("huge-result"), "output limit of 4096 KiB"),
        ("flood-effects", plain("flood-effects"), "output limit of 4096 KiB"),
        ("flood-calls", plain("flood-calls"), "limit of 100000 host calls"),
        (
            "flood-requests",
            with(flood, "limits", json!({ "timeMillis": 30_000, "requests": 3 })),
            "limit of 3 requests",
        ),
        ("huge-random", plain("huge-random"), "65536"),
        ("huge-write", plain("huge-write"), "cannot write more zeroes"),
        ("files", plain("files"), "0 folders, 0 variables"),
        ("sockets", plain("sockets"), "TCP access-denied, UDP access-denied"),
    ]
}

fn past_grants(listed: &Server) -> Vec<Case> {
    let endpoint = json!({ "name": "tickets", "url": listed.url(), "methods": ["GET"], "pathPrefixes": ["/open"] });
    let grants = json!({
        "labels": ["example.com/"],
        "hubReads": [{ "kind": "ConfigMap", "namespaces": ["wild"] }],
        "spokeReads": [{ "kind": "Node" }, { "kind": "Secret" }],
        "http": [endpoint],
    });
    let trying = |behaviour, text| starting(behaviour, text, grants.clone());
    vec![
        ("label", trying("label", ""), "the label \"misbehaved\" is not granted"),
        ("annotate", trying("annotate", ""), "the annotation \"misbehaved\" is not granted"),
        ("label-another", starting("label", "calm-1", json!({ "labels": [""] })), "cluster calm-1 is not one"),
        ("add-cluster", misbehave("select", "add-cluster", "calm-1", json!({})), "spec.grants.addClusters"),
        ("event", trying("event", "boo"), "spec.grants.events"),
        ("hub-kind", trying("hub-read", "Secret wild/token"), "reading Secret in namespace \"wild\" is not granted"),
        ("hub-namespace", trying("hub-read", "ConfigMap calm/data"), "in namespace \"calm\" is not granted"),
        ("hub-everywhere", trying("hub-list", "ConfigMap *"), "in all namespaces is not granted"),
        ("spoke-kind", trying("spoke-read", "calm-1 Pod a/b"), "reading Pod on a spoke is not granted"),
        ("spoke-secret", trying("spoke-read", "calm-1 Secret a/b"), "Secrets on a spoke can be neither read nor made"),
        ("spoke-cluster", trying("spoke-read", "calm-1 Node a"), "cluster calm-1 is not in this rollout's plan"),
        ("http-endpoint", trying("http", "GET payroll /open"), "the endpoint \"payroll\" is not granted"),
        ("http-method", trying("http", "DELETE tickets /open"), "\"DELETE\" is not among its methods"),
        ("http-path", trying("http", "GET tickets /closed"), "is not under its url and pathPrefixes"),
        ("http-climb", trying("http", "GET tickets /open/../closed"), "dot segment"),
        ("http-host", trying("http", "GET tickets /open Host other"), "is not one that a plugin may set"),
        ("http-redirect", trying("http", "GET tickets /open/moved"), "it redirected to"),
    ]
}

/// Starts a rollout for each case, on a site of its own, and waits until each names its plugin and the cause.
fn start_cases(hub: &Hub, fleet: &Fleet, cases: &[Case]) -> Vec<Rollout> {
    let name = |case: &str| fleet.id.and(case);
    let start = |(index, (plugin, spec, _)): (usize, &Case)| {
        Plugin::create(hub, name(plugin), spec.clone());
        roll_out_with(fleet, &name(plugin), &format!("wild-{}", index + 1))
    };
    let rollouts: Vec<Rollout> = cases.iter().enumerate().map(start).collect();
    for (rollout, (plugin, _, fault)) in rollouts.iter().zip(cases) {
        rollout.until_plugin_says(&name(plugin), fault);
    }
    rollouts
}

/// Requires that a rollout whose first sites are stuck moves on every ten seconds, though every thread that
/// runs plugins has one spinning on it for a minute.
fn assert_deadlines_are_kept(hub: &Hub, wild: &Fleet, calm: &Fleet) {
    let hog = with(misbehave("select", "spin", "", json!({})), "limits", json!({ "timeMillis": 60_000 }));
    Plugin::create(hub, unique!("hog"), hog).until_serving();
    let hogs = ["hog-1", "hog-2", "hog-3"].map(|name| wild.roll_out(name, using("hog", &["wild-1"])));

    calm.hold("calm-1");
    calm.hold("calm-2");
    let strategy = json!({ "maxConcurrency": 1, "timeout": 1 });
    let rollout = calm.roll_out("upgrade", json!({ "managedPolicies": ["platform"], "remediationStrategy": strategy }));
    for (batch, due) in [(2, 10), (3, 20)] {
        let cgu = rollout.until("moves on", |cgu| cgu["status"]["status"]["currentBatch"].as_u64() >= Some(batch));
        let status = &cgu["status"]["status"];
        let seconds = (time(&status["currentBatchStartedAt"]) - time(&status["startedAt"])).num_seconds();
        // Never early, and as late as a loaded machine may make it.
        assert!((due..due + 15).contains(&seconds), "batch {batch} began after {seconds} s");
    }
    calm.until_enforced("calm-3", "platform");
    assert!(hogs.iter().all(|hog| condition(&hog.get(), "ClustersSelected")["status"] != "True"));
}

#[test]
fn misbehaving_plugins_are_contained_and_named_while_a_healthy_rollout_keeps_its_deadlines() {
    let unlisted = Server::answering(200, "");
    let elsewhere = format!("{}/open", unlisted.url());
    let listed =
        Server::start(move |_| Response::builder().status(307).header("location", &elsewhere).body("".into()).unwrap());
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let cases = [past_limits(&silent), past_grants(&listed)].concat();

    let hub = Hub::new();
    let (wild, calm) = (Fleet::new(&hub, unique!("wild"), cases.len()), Fleet::new(&hub, unique!("calm"), 6));
    wild.add_policy("platform");
    calm.add_policy("platform");
    let versions = || hub.objects(Kind::ManagedCluster, "").list().iter().map(version).collect::<Vec<_>>();
    let untouched = versions();
    let views = hub.objects(Kind::ManagedClusterView, "").record();
    let mut controller = hub.start_controller();

    let rollouts = start_cases(&hub, &wild, &cases);
    assert_deadlines_are_kept(&hub, &wild, &calm);

    assert_eq!(wild.enforcement_log(), [""; 0]);
    assert_eq!(versions(), untouched);
    assert_eq!(views.changes().len(), 0);
    assert!(hub.core("Event", "").list().iter().all(|event| event["reason"] != "Misbehaved"));
    assert!(listed.lines().iter().all(|line| line == "GET /open/moved"), "{:?}", listed.lines());
    assert_eq!(unlisted.lines(), [""; 0]);
    rollouts[0].delete();
    controller.until_logged("plugin=wild-spin");
    assert!(controller.stop("TERM").success());
}

#[test]
fn a_flood_of_log_lines_is_cut_short_and_the_rollout_goes_on() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("chatty"), 1);
    fleet.add_policy("platform");
    Plugin::create(hub, fleet.id, starting("flood-logs", "blah", json!({})));
    roll_out_with(&fleet, "chatty", "chatty-1").until_succeeded(&["chatty-1"]);

    let log = hub.log().unwrap();
    let kept = log.lines().filter(|line| line.ends_with("blah plugin=chatty cgu=chatty/chatty")).count();
    assert!((1..1000).contains(&kept), "{kept} of 10,000 lines were kept");
    assert!(log.contains("dropping log lines"));
}

#[test]
fn a_condition_without_its_grant_is_not_shown_and_the_rollout_goes_on() {
    let hub = Hub::shared();
    let fleet = Fleet::new(hub, unique!("boastful"), 1);
    fleet.add_policy("platform");
    fleet.hold("boastful-1");
    Plugin::create(hub, fleet.id, misbehave("report", "conditions", "Splendid", json!({})));
    let rollout = roll_out_with(&fleet, "boastful", "boastful-1");
    rollout.until_plugin_says("boastful", "spec.grants.conditions");
    fleet.release("boastful-1");
    assert!(!rollout.until_succeeded(&["boastful-1"])["status"].to_string().contains("Splendid"));
}
