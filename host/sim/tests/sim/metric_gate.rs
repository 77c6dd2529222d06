//! The built-in `metric-gate`, as its real component, on a scenario's metrics.

use itertools::Itertools;
use tranche_sim::{
    input::{Input, Source},
    report::{Report, elapsed},
    scenario::Scenario,
};

use crate::support::*;

/// The sites `site-1` and on, of which each takes ten minutes and then soaks for five.
struct Night {
    spec: Value,
    plugin: Value,
    scenario: Value,
}

fn drops() -> Value {
    json!({ "name": "drops", "query": "drops{$sites}", "worse": "Higher", "tolerancePercent": 20 })
}

/// So many sites in a window of this size. Each has the value 10 unless one of `metrics` says otherwise.
fn night(sites: usize, window: i64, metrics: Value) -> Night {
    let metrics = [&[json!({ "value": 10 })], metrics.as_array().unwrap().as_slice()].concat();
    let endpoint = json!({ "name": "prometheus", "url": "https://prometheus.test", "methods": ["GET", "POST"] });
    let spec =
        json!({ "clusterLabelSelectors": [{}], "managedPolicies": ["p"], "plugins": [{ "name": "metric-gate" }] });
    Night {
        spec: merged(spec, sliding(window, 60)),
        plugin: json!({
            "source": { "builtin": "metric-gate" },
            "grants": { "events": true, "http": [endpoint] },
            "limits": { "timeMillis": 60_000 },
            "settings": { "metrics": [drops()], "soakMinutes": 5 },
        }),
        scenario: json!({ "kind": "Scenario", "clusters": sites, "takes": "10m", "metrics": metrics }),
    }
}

impl Night {
    fn plugin(self, patch: Value) -> Night {
        Night { plugin: merged(self.plugin, patch), ..self }
    }

    fn spec(self, patch: Value) -> Night {
        Night { spec: merged(self.spec, patch), ..self }
    }

    fn scenario(self, patch: Value) -> Night {
        Night { scenario: merged(self.scenario, patch), ..self }
    }

    fn play(self) -> Report {
        let object = |version, kind, name, spec| json!({ "apiVersion": version, "kind": kind, "metadata": { "name": name }, "spec": spec });
        let cgu = object("ran.openshift.io/v1alpha1", "ClusterGroupUpgrade", UP, self.spec);
        let plugin = object("tranche.dev/v1alpha1", "Plugin", "metric-gate", self.plugin);
        let input =
            Input::read(vec![Source::new("in.yaml", [cgu, plugin, self.scenario].iter().join("\n---\n"))]).unwrap();
        let mut scenario = Scenario::among(&input).unwrap();
        // A gate that stays shut would be polled for a whole day.
        scenario.until = Some(time("240:00"));
        tranche_sim::simulate_with(&input, &scenario, PLUGINS.clone()).unwrap()
    }
}

/// Every result other than `complete`, of any attempt: `15:00 site-1 failed: why`.
fn failures(report: &Report) -> Vec<String> {
    let results = report.timeline.iter().filter(|entry| entry.event == "result" && entry.text != "complete");
    let line = |entry: &tranche_sim::report::Entry| {
        let (state, why) = (entry.text.split(' ').next().unwrap(), entry.text.split_once("-gate: ").map(|it| it.1));
        let why = why.and_then(|why| why.strip_suffix(')')).unwrap_or_default();
        format!("{} {} {state}: {why}", elapsed(entry.at), entry.clusters.iter().join(" "))
    };
    results.map(line).collect()
}

fn texts(report: &Report, event: &str) -> Vec<String> {
    report.timeline.iter().filter(|entry| entry.event == event).map(|entry| entry.text.clone()).collect()
}

/// When a site was first enforced, and when it got its last result.
fn span(report: &Report, site: &str) -> String {
    let site = report.rollouts[0].clusters.iter().find(|it| it.name == site).unwrap();
    [site.started_at, site.ended_at].map(|at| at.map(elapsed).unwrap_or_default()).join("-")
}

/// A rule for `site-1`, from its enforcement on.
fn first_site(change: Value) -> Value {
    merged(json!({ "clusters": ["site-1"], "after": "0s" }), change)
}

#[test]
fn a_site_that_complies_and_is_worse_after_its_soak_fails_and_spends_the_budget() {
    let report =
        night(6, 1, json!([first_site(json!({ "times": 3 }))])).spec(strategic(json!({ "maxFailures": 0 }))).play();
    let expected =
        "15:00 site-1 failed: drops is 30, against 10 before the upgrade and 10 expected from the comparison sites";
    assert_eq!(failures(&report)[0], expected);
    assert_eq!(texts(&report, "enforced").len(), 1);
}

#[test]
fn a_spike_that_is_over_within_the_soak_fails_nothing() {
    let spike = json!([{ "after": "0s", "value": 900 }, { "after": "14m", "value": 11 }]);
    let report = night(5, 1, spike).play();
    assert!(report.succeeded, "{:?}", failures(&report));
    assert_eq!(span(&report, "site-1"), "0:00-15:00");
}

#[test]
fn what_happens_to_the_sites_that_wait_neither_fails_a_site_nor_hides_a_regression() {
    assert!(night(8, 4, json!([{ "at": "5m", "times": 3 }])).play().succeeded);
    let hidden = json!([{ "at": "5m", "times": 0.25 }, first_site(json!({ "times": 2 }))]);
    let expected =
        "15:00 site-1 failed: drops is 5, against 10 before the upgrade and 2.5 expected from the comparison sites";
    assert_eq!(failures(&night(8, 4, hidden).play()), [expected]);
}

#[test]
fn the_last_sites_are_compared_with_those_that_passed_before_they_began() {
    let report = night(8, 4, json!([{ "at": "20m", "times": 3 }])).play();
    assert!(report.succeeded, "{:?}", failures(&report));
    assert_eq!(texts(&report, "plugin-event"), NOTHING);
}

#[test]
fn sites_are_compared_within_their_own_region_if_asked() {
    let morning = || {
        let metrics = json!([{ "selector": "region=east", "at": "5m", "times": 3 }]);
        night(24, 4, metrics).scenario(json!({ "labels": { "region": { "east": 1, "west": 2 } }, "seed": 1 }))
    };
    assert!(!morning().play().succeeded);
    assert_eq!(failures(&morning().plugin(json!({ "settings": { "compareWithin": "region" } })).play()), NOTHING);
}

#[test]
fn five_sites_at_once_are_held_to_their_own_values_and_an_event_says_so() {
    let report = night(5, 5, json!([first_site(json!({ "times": 3 }))])).play();
    assert_eq!(failures(&report), ["15:00 site-1 failed: drops is 30, against 10 before the upgrade"]);
    assert_holds(&texts(&report, "plugin-event"), &["NoComparisonSites", "its own earlier values"]);
}

#[test]
fn a_site_with_no_value_before_is_never_started_and_one_with_none_after_fails() {
    for (value, why) in [("absent", "the query gives no series for the site"), ("NaN", "the query gives NaN")] {
        let metrics = json!([first_site(json!({ "value": value })), { "clusters": ["site-2"], "value": value }]);
        let report = night(8, 2, metrics).play();
        let expected = [
            format!("10:00 site-2 refused: drops has no value before the upgrade: {why}"),
            format!("25:00 site-1 failed: drops has no value after the upgrade: {why}"),
        ];
        assert_eq!(failures(&report), expected);
        assert_eq!(span(&report, "site-2"), "-10:00");
    }
}

#[test]
fn data_that_comes_late_is_waited_for() {
    let late = json!([{ "value": "absent" }, { "at": "3m", "value": 10 }, { "after": "0s", "value": "absent" }, { "after": "20m", "value": 10 }]);
    let report = night(1, 1, late).play();
    assert_eq!((report.succeeded, span(&report, "site-1").as_str()), (true, "3:00-23:00"));
}

#[test]
fn when_the_comparison_sites_have_no_data_the_site_neither_passes_nor_fails() {
    let others = ["site-2", "site-3", "site-4"];
    let gap = json!([{ "clusters": others, "at": "12m", "value": "absent" }, { "at": "40m", "value": 10 }]);
    let report = night(4, 1, gap).spec(json!({ "remediationStrategy": { "mode": "Batch", "timeout": 480 } })).play();
    assert_eq!((report.succeeded, span(&report, "site-1").as_str()), (true, "0:00-40:00"));
    assert_holds(&texts(&report, "waiting"), &["the comparison sites have no value of drops"]);
}

#[test]
fn a_prometheus_that_fails_starts_nothing_and_passes_nothing() {
    let vector = |result: Value| json!({ "json": { "status": "success", "data": { "resultType": "vector", "result": result } } });
    let series = json!({ "metric": { "cluster": "site-1" }, "value": [0, "10"] });
    for (reply, why) in [
        (json!({ "fails": "connection refused" }), "cannot read drops: connection refused"),
        (json!({ "status": 422, "json": { "status": "error", "error": "too many samples" } }), "422: too many samples"),
        (vector(json!(vec![&series; 100])), "cannot read drops: "),
        (vector(json!([series, series])), "more than one series for the site: aggregate by (cluster)"),
    ] {
        for (from, started) in [("0s", "-"), ("5m", "0:00-")] {
            let http = [merged(reply.clone(), json!({ "endpoint": "prometheus", "at": from }))];
            let broken = night(1, 1, json!([]))
                .plugin(json!({ "limits": { "replyKiB": 2 }, "settings": { "pollSeconds": 300 } }));
            let report = broken.scenario(json!({ "http": http })).play();
            assert!(!report.succeeded && span(&report, "site-1").starts_with(started), "{why}");
            assert_holds(&report.timeline.iter().map(|entry| entry.text.clone()).collect_vec(), &[why]);
        }
    }
}

#[test]
fn a_retry_holds_a_site_to_its_value_from_before_the_first_attempt() {
    // The night makes the damage look small by the time of the retry, and the site is mended only at 3h.
    let metrics =
        json!([first_site(json!({ "times": 3 })), { "at": "90m", "times": 0.25 }, { "at": "3h", "value": 2.5 }]);
    let retries = json!({ "edits": [{ "at": "2h", "retry": UP }, { "at": "3h", "retry": UP }] });
    let report = night(5, 1, metrics).scenario(retries).play();
    let second = "failed: drops is 7.5, against 10 before the upgrade and 2.5 expected from the comparison sites";
    assert!(matches!(&failures(&report)[..], [_, again] if again.ends_with(second)), "{:?}", failures(&report));
    assert!(report.succeeded);
}

#[test]
fn in_a_retry_the_sites_that_failed_are_no_excuse_for_each_other() {
    let metrics = json!([{ "after": "0s", "times": 3 }]);
    let night = night(9, 6, metrics).spec(json!({ "remediationStrategy": { "mode": "Batch", "maxFailures": 0 } }));
    let one_by_one = json!({ "kind": "ClusterGroupUpgrade", "name": UP, "merge": { "spec": { "remediationStrategy": { "maxConcurrency": 1 } } } });
    let report =
        night.scenario(json!({ "edits": [{ "at": "1h", "patch": one_by_one }, { "at": "2h", "retry": UP }] })).play();
    let again =
        failures(&report).into_iter().filter(|line| line.starts_with("2:") && line.contains("failed")).collect_vec();
    assert_holds(&again, &["site-1 failed: drops is 30, against 10 before the upgrade and 10 expected"]);
}

#[test]
fn a_query_that_is_edited_in_flight_is_read_again_for_the_time_of_the_baseline() {
    let metrics = json!([{ "query": "errors", "value": 1 }, first_site(json!({ "query": "errors", "value": 4 }))]);
    let settings = json!({ "metrics": [merged(drops(), json!({ "query": "errors{$sites}" }))] });
    let patch = json!({ "kind": "Plugin", "name": "metric-gate", "merge": { "spec": { "settings": settings } } });
    let report = night(1, 1, metrics).scenario(json!({ "edits": [{ "at": "5m", "patch": patch }] })).play();
    assert_eq!(failures(&report), ["15:00 site-1 failed: drops is 4, against 1 before the upgrade"]);
}

#[test]
fn any_one_of_several_metrics_fails_a_site() {
    let calls = json!({ "name": "calls", "query": "calls{$sites}", "worse": "Lower", "tolerance": 2 });
    let settings = json!({ "settings": { "metrics": [drops(), calls], "siteLabel": "site" } });
    let metrics = json!([{ "label": "site", "value": 10 }, first_site(json!({ "query": "calls", "value": 7 }))]);
    let report = night(2, 2, metrics).plugin(settings).play();
    assert_eq!(failures(&report), ["15:00 site-1 failed: calls is 7, against 10 before the upgrade"]);
}

#[test]
fn a_hundred_sites_take_as_few_queries_as_two() {
    let queries = |sites| {
        let report = night(sites, sites as i64, json!([])).play();
        assert!(report.succeeded);
        texts(&report, "request").len()
    };
    assert_eq!([queries(2), queries(100)], [3, 3]);
}

#[test]
fn in_monitor_mode_it_reads_by_get_and_says_what_it_would_do() {
    let metrics = json!([{ "clusters": ["site-1"], "value": "NaN" }]);
    let report = night(1, 1, metrics).plugin(json!({ "monitor": true })).play();
    assert!(report.succeeded && texts(&report, "request").iter().all(|text| text.contains("sent GET")));
    assert_holds(&texts(&report, "monitor"), &["the query gives NaN"]);
}

#[test]
fn settings_that_could_judge_no_site_keep_the_rollout_from_starting() {
    for (settings, why) in [
        (json!({ "metrics": [merged(drops(), json!({ "query": "drops" }))] }), "has no $sites"),
        (json!({ "soakMinutes": 60 }), "within a clusterTimeout of 60"),
        (json!({ "compareWithin": "no label" }), "settings.compareWithin"),
    ] {
        let report = night(1, 1, json!([])).plugin(json!({ "settings": settings })).play();
        assert_eq!(texts(&report, "enforced"), NOTHING);
        assert!(report.rollouts[0].message.contains(why), "{}", report.rollouts[0].message);
    }
}

#[test]
fn a_metric_that_the_scenario_calls_harm_counts_even_if_the_gate_lets_it_through() {
    let report = night(2, 2, json!([first_site(json!({ "times": 1.1, "harms": true }))])).play();
    assert!(report.succeeded);
    assert_eq!(report.harmed, ["site-1"]);
}

#[test]
fn its_failures_are_evidence_for_the_regression_guard() {
    let worse = json!([{ "selector": "nic=e810", "after": "0s", "times": 3 }]);
    let both = json!({ "plugins": [{ "name": "metric-gate" }, { "name": "regression-guard" }] });
    let report =
        night(60, 20, worse).spec(both).scenario(json!({ "labels": { "nic": { "e810": 1, "x710": 2 } } })).play();
    let conditions = report.rollouts[0].plugin_conditions.iter().map(|it| format!("{}: {}", it.reason, it.message));
    assert_holds(&conditions.collect_vec(), &["SliceFails", "with nic=e810 failed"]);
}
