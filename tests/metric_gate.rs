//! The built-in plugin `metric-gate`, against a real Prometheus.

use std::{
    fs,
    process::Command,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
};

use chrono::{SubsecRound, TimeDelta, Utc};
use http::Response;
use itertools::Itertools;
use serde_json::{Value, json};
use tranche_api::Kind;

use crate::harness::{Fleet, Folder, Hub, Plugin, Prometheus, Server, condition, unique};

/// A target whose gauge `calls` has these series, each as its labels and its value.
fn exporter(series: impl Fn() -> Vec<(String, u32)> + Send + Sync + 'static) -> Server {
    Server::start(move |_| {
        let lines = series().into_iter().map(|(labels, value)| format!("calls{{{labels}}} {value}\n"));
        Response::builder().header("Content-Type", "text/plain; version=0.0.4").body(lines.collect()).unwrap()
    })
}

fn metrics(query: &str) -> Value {
    json!([{ "name": "calls", "query": query, "worse": "Lower", "tolerancePercent": 20 }])
}

fn plugin(prometheus: &Prometheus) -> Value {
    let methods = ["GET", "POST"];
    let endpoint =
        json!({ "name": "prometheus", "url": prometheus.url, "methods": methods, "pathPrefixes": ["/api/v1/query"] });
    json!({
        "source": { "builtin": "metric-gate" },
        "grants": { "events": true, "http": [endpoint] },
        "limits": { "timeMillis": 60_000 },
        "settings": { "metrics": metrics("sum by (cluster) (calls{$sites})"), "soakMinutes": 0 },
        "overridable": ["metrics"],
    })
}

#[test]
fn the_night_fails_no_site_but_one_that_carries_even_fewer_calls_fails() {
    let is_night = Arc::new(AtomicBool::new(false));
    let seen = is_night.clone();
    let target = exporter(move || {
        let is_night = seen.load(Ordering::SeqCst);
        let calls = |site| match site {
            _ if !is_night => 100,
            2 => 20,
            _ => 50,
        };
        (1..=5).map(|site| (format!("cluster=\"metered-{site}\""), calls(site))).collect()
    });
    let (mut prometheus, hub) = (Prometheus::scraping(&target), Hub::shared());
    let fleet = Fleet::new(hub, unique!("metered"), 5);
    fleet.add_policy("platform");
    for site in &fleet.sites {
        let conditions = json!([{ "type": "ManagedClusterConditionAvailable", "status": "True", "reason": "Given", "message": "", "lastTransitionTime": "2020-01-01T00:00:00Z" }]);
        hub.objects(Kind::ManagedCluster, "").patch_status(site, json!({ "conditions": conditions }));
    }
    let mut spec = plugin(&prometheus);
    spec["settings"]["pollSeconds"] = 1.into();
    Plugin::create(hub, unique!("metric-gate"), spec);
    // The plugin reads the values of the last whole second.
    prometheus.until("calls offset 2s");

    let first = ["metered-1", "metered-2"];
    first.iter().for_each(|site| fleet.hold(site));
    let strategy = json!({ "maxConcurrency": 2, "maxFailures": 0 });
    let spec = json!({ "managedPolicies": ["platform"], "plugins": [{ "name": "metric-gate" }], "remediationStrategy": strategy });
    let rollout = fleet.roll_out("upgrade", spec);
    first.iter().for_each(|site| _ = fleet.until_enforced(site, "platform"));
    is_night.store(true, Ordering::SeqCst);
    prometheus.until("calls offset 2s == 20");
    first.iter().for_each(|site| fleet.release(site));

    let ended = rollout.until_ended();
    assert_eq!(condition(&ended, "Succeeded")["status"], "False");
    let result =
        |site: &str| ended["status"]["clusters"].as_array().unwrap().iter().find(|it| it["name"] == site).unwrap();
    assert_eq!([&result("metered-1")["state"], &result("metered-2")["state"]], ["complete", "failed"]);
    let reason = result("metered-2")["reason"].as_str().unwrap();
    assert!(
        reason.ends_with("calls is 20, against 100 before the upgrade and 50 expected from the comparison sites"),
        "{reason}"
    );
}

/// Each query is a rollout of the site `a.b` in one simulation, whose requests are really sent.
#[test]
fn a_name_stays_text_and_what_prometheus_makes_of_a_bad_query_passes_nothing() {
    let labels = [r#"cluster="a.b",cell="1""#, r#"cluster="a.b",cell="2""#, r#"cluster="axb",cell="1""#];
    let target = exporter(move || labels.map(|labels| (labels.to_owned(), 7)).into());
    let mut prometheus = Prometheus::scraping(&target);
    prometheus.until("calls");

    let cases = [
        // If the dot matched any character, there would be three series.
        ("sum by (cluster) (calls{$sites}) and on () count(calls{$sites}) == 2", None),
        ("no_such_metric{$sites}", Some("the query gives no series for the site")),
        ("sum by (cluster) (calls{$sites}) * 0 / 0", Some("the query gives NaN")),
        ("sum by (cluster) (calls{$sites}) / 0", Some("the query gives inf")),
        ("calls{$sites}", Some("more than one series for the site")),
        ("sum(calls{$sites})", Some("the query drops the label cluster")),
        ("scalar(sum(calls{$sites}))", Some("the query gives a scalar")),
        ("sum(calls{$sites}", Some("parse error")),
    ];
    let object = |version: &str, kind: &str, name: &str, spec| json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name }, "spec": spec });
    let rollouts = cases.iter().enumerate().map(|(number, (query, _))| {
        let plugins = json!([{ "name": "metric-gate", "settings": { "metrics": metrics(query) } }]);
        let strategy = json!({ "maxConcurrency": 1 });
        let spec = json!({ "clusters": ["a.b"], "managedPolicies": [format!("p{number}")], "plugins": plugins, "remediationStrategy": strategy });
        object("ran.openshift.io/v1alpha1", "ClusterGroupUpgrade", &format!("case-{number}"), spec)
    });
    let (folder, plugin) =
        (Folder::new(), object("tranche.dev/v1alpha1", "Plugin", "metric-gate", plugin(&prometheus)));
    fs::write(folder.join("in.yaml"), rollouts.chain([plugin]).join("\n---\n")).unwrap();

    // For five minutes past its newest sample, Prometheus answers with that.
    let start = (Utc::now().trunc_subsecs(0) + TimeDelta::minutes(1)).to_rfc3339();
    let mut command = Command::new(env!("CARGO_BIN_EXE_tranche"));
    command.arg("simulate").arg(folder.join("in.yaml")).env("NO_PROXY", "127.0.0.1");
    let output = command.args(["--network", "--start", &start, "--takes", "10s", "--stop-at", "90s"]).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let stored: Value = serde_saphyr::from_slice(&output.stdout).unwrap();
    for (cgu, (query, why)) in stored["items"].as_array().unwrap().iter().zip_eq(cases) {
        let status = cgu["status"].to_string();
        assert_eq!(condition(cgu, "Succeeded")["status"] == "True", why.is_none(), "{query}: {status}");
        assert!(why.is_none_or(|why| status.contains(why)), "{query}: {status}");
    }
}
