//! What a plan would do with a bad release: labels, sites that break later, and `--runs`.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::{CGU, cluster, report, results, selecting, simulate};

/// Twenty sites at once, a fifth of which have one network card. The scenario's own keys start at line 15.
fn fleet(scenario: &str) -> String {
    let cgu = selecting("{}").replace("maxConcurrency: 1", "maxConcurrency: 20");
    let labels = "{nic: {e810: 1, x710: 4}, region: [east, west]}";
    format!("{cgu}---\nkind: Scenario\nclusters: 20\nlabels: {labels}\n{scenario}")
}

/// The timeline's entries of one sort, each as its second and its clusters.
fn events(report: &Value, event: &str) -> Vec<String> {
    let entries = report["timeline"].as_array().expect("a timeline").iter().filter(|entry| entry["event"] == event);
    entries.map(|entry| format!("{} {}", entry["at"], entry["clusters"]).replace('"', "")).collect()
}

fn harmed(manifests: &str, flags: &str) -> Vec<String> {
    serde_json::from_value(report(manifests, flags)["harmed"].take()).expect("a list of names")
}

#[test]
fn a_rule_or_a_flag_picks_given_sites_by_label() {
    let hub = format!("{CGU}{}{}", cluster("east", "nic: e810"), cluster("west", "nic: x710"));
    let scenario = "---\nkind: Scenario\nsites: [{selector: 'nic in (e810, e830)', complies: never}]";
    assert_eq!(harmed(&format!("{hub}{scenario}"), ""), ["east"]);
    assert_eq!(harmed(&hub, "--never nic!=e810:config"), ["west"]);
    assert_eq!(results(&report(&hub, "--takes nic=e810=5m")), ["east complete 0-300", "west complete 300-360"]);
    assert_eq!(harmed(&hub, "--offline nic=x710=always"), ["west"]);
}

#[test]
fn made_up_sites_get_exact_shares_of_each_label_and_the_seed_says_which() {
    let slice = |seed| harmed(&fleet(""), &format!("--never nic=e810 --seed {seed}"));
    assert_eq!((slice(1).len(), slice(2).len()), (4, 4));
    assert_ne!(slice(1), slice(2));
    let half = harmed(&fleet("sites: [{selector: nic=e810, percent: 50, complies: never}]"), "--seed 1");
    assert!(half.len() == 2 && half.iter().all(|site| slice(1).contains(site)), "{half:?}");
}

#[test]
fn the_hub_has_the_labels_that_were_dealt() {
    let skipping = fleet("takes: 5m\nedits: [{at: 1m, skip: {rollout: up, selector: nic=e810}}]");
    let skipped = results(&report(skipping, "")).into_iter().filter(|line| line.contains("skipped"));
    assert_eq!(skipped.map(|line| line[..7].to_owned()).sorted().collect_vec(), harmed(&fleet(""), "--never nic=e810"));
}

#[test]
fn a_site_breaks_counting_from_its_completion_and_stays_broken() {
    // East is still enforced when it breaks, since its batch is not over.
    let cgu = CGU.replace("maxConcurrency: 1", "maxConcurrency: 2");
    let scenario = "sites: [{clusters: [east], breaksAfter: 3m}, {clusters: [west], takes: 20m}]";
    let report = report(format!("{cgu}---\nkind: Scenario\n{scenario}"), "");
    assert_eq!(events(&report, "broke"), ["240 [east]"]);
    assert_eq!(events(&report, "noncompliant"), ["240 [east]"]);
    assert_eq!(events(&report, "compliant"), ["60 [east]", "1200 [west]"]);
    assert_eq!((&report["succeeded"], &report["harmed"]), (&json!(false), &json!(["east"])));
}

#[test]
fn a_site_that_falls_silent_after_the_end_is_harmed_but_one_that_had_nothing_to_do_is_not() {
    let report = report(format!("{CGU}---\nkind: Scenario\nsites: [{{offlineAfter: 10h}}]"), "--compliant west");
    assert_eq!(events(&report, "broke"), ["36063 [east]"]);
    assert_eq!(events(&report, "offline"), ["36363 [east]"]);
    assert_eq!((&report["succeeded"], &report["harmed"]), (&json!(true), &json!(["east"])));
}

/// One site at a time, until the first failure.
fn cautious() -> String {
    let strategy = "maxConcurrency: 1\n    mode: Sliding\n    clusterTimeout: 5\n    maxFailures: 0";
    fleet("takes: 1m-2m\nsites: [{selector: nic=e810, complies: never}]").replace("maxConcurrency: 20", strategy)
}

#[test]
fn each_of_many_runs_is_the_run_of_its_seed() {
    let many = report(cautious(), "--runs 3 --seed 7");
    let runs = many["runs"].as_array().unwrap();
    for (run, seed) in runs.iter().zip_eq(7..10) {
        let alone = report(cautious(), &format!("--seed {seed}"));
        let unstarted = results(&alone).iter().filter(|line| line.contains(" -")).count();
        let ended_at = &alone["rollouts"][0]["endedAt"];
        let expected = json!({
            "seed": seed, "succeeded": false, "endedAt": ended_at, "lastResultAt": ended_at,
            "harmed": 1, "unstarted": unstarted,
        });
        assert_eq!(*run, expected);
    }
    let ends = runs.iter().map(|run| run["endedAt"].as_i64().unwrap()).sorted().collect_vec();
    assert!(ends[0] < ends[2], "{ends:?}");
    let mean = ends.iter().sum::<i64>() as f64 / 3.0;
    let spread = json!({ "min": ends[0], "median": ends[1], "p95": ends[2], "max": ends[2], "mean": mean });
    assert_eq!(many["spread"]["endedAt"].to_string(), spread.to_string());
}

#[test]
fn many_runs_read_as_a_table() {
    insta::assert_snapshot!(simulate(cautious(), "--runs 4 --verbose").stdout);
}

#[test]
fn runs_that_never_end_have_no_end_time_and_are_counted() {
    let paused = format!("{CGU}---\nkind: Scenario\nedits: [{{at: 30s, pause: up}}]");
    let spread = report(&paused, "--runs 2")["spread"].take();
    assert_eq!([&spread["endedAt"], &spread["lastResultAt"]["max"]], [&Value::Null, &json!(60)]);
    let text = simulate(&paused, "--runs 2").stdout;
    assert!(text.contains("no end in 2 runs, which the end times leave out: --seed 0"), "{text}");
    assert_eq!(report(CGU, "--runs 2")["succeeded"], true);
}

#[test]
fn runs_are_refused_with_what_they_cannot_do() {
    for (flags, expected) in [
        ("--runs 0", "0 is not in 1..=10000"),
        ("--runs 2 -o html", "--runs prints text, json or yaml"),
        ("--runs 2 --network", "cannot be used with '--network'"),
    ] {
        let run = simulate(CGU, flags);
        assert!(run.refusal().contains(expected), "{}", run.stderr);
    }
}

#[test]
fn a_selector_with_a_term_that_nothing_meets_is_an_error_and_an_empty_pair_a_warning() {
    let run = simulate(fleet("sites: [{selector: 'region=east,nic=e801', complies: never}]"), "");
    assert!(run.refusal().starts_with("error: in.yaml:15: sites[0].selector: no cluster matches nic=e801:"));
    let warnings = report(fleet("sites: [{selector: 'nic=e810,nic=x710', complies: never}]"), "")["warnings"].take();
    assert_eq!(warnings, json!(["in.yaml:15: sites[0].selector: no cluster matches all of nic=e810,nic=x710"]));
}

#[test]
fn a_mistake_in_labels_violations_or_metrics_is_refused_with_its_field() {
    for (scenario, expected) in [
        ("labels: {nic: e810}", "labels.nic: write a list of values, or a mapping of values to weights"),
        ("labels: {nic: {a: 0}}", "labels.nic.a: 0 is not a weight above 0"),
        ("labels: {name: [a]}", "labels.name: holds each cluster's own name"),
        ("labels: {nic: [a b]}", "labels.nic: "),
        (
            "sites: [{clusters: [east], selector: a=b, takes: 1m}]",
            "sites[0].selector: give either clusters or selector",
        ),
        ("sites: [{selector: '', takes: 1m}]", "sites[0].selector: a selector cannot be empty"),
        ("sites: [{violation: ' '}]", "sites[0].violation: has 0 bytes of text"),
        ("sites: [{offlineAfter: 1m, policies: [config]}]", "sites[0].policies: offlineAfter holds for a whole site"),
        ("metrics: [{query: up}]", "metrics[0]: give exactly one of value and times"),
        (
            "metrics: [{value: [2, 1]}]",
            "metrics[0].value: [2,1] is not a number, a range such as [1, 2], NaN or absent",
        ),
        ("metrics: [{value: 1, at: 1m, after: 1m}]", "metrics[0].after: give either at or after"),
        ("metrics: [{value: 1}]", "metrics[0].endpoint: no endpoint is named \"prometheus\""),
    ] {
        let run = simulate(format!("{CGU}---\nkind: Scenario\n{scenario}"), "");
        assert!(run.refusal().starts_with(&format!("error: in.yaml:13: {expected}")), "{}", run.stderr);
    }
}
