//! What is asked of the host, which asks again when any of it changes.

use super::*;

fn asked(settings: Value) -> Vec<String> {
    ask(settings, Point::ClusterGate, "a b").1
}

#[test]
fn only_what_an_expression_reaches_is_read() {
    let cases: [(&str, &[&str]); 6] = [
        ("site.name != 'x' && params.limit > 0", &[]),
        ("true || (site.available && progress.paused && now.getHours() > 1)", &[]),
        ("site.available && has(site.labels.tier)", &["cluster a", "cluster b"]),
        ("rollout.metadata.name != ''", &["cgu /metadata"]),
        ("progress.complete > progress.failed", &["progress"]),
        ("site.name == 'b' || spoke.get('Node', '', 'n').ready", &["spoke a"]),
    ];
    for (expression, reads) in cases {
        assert_eq!(asked(one(expression)), reads, "{expression}");
    }
}

#[test]
fn what_sites_share_is_read_once_and_a_variable_only_if_it_is_used() {
    let mut settings = one("variables.table[site.name] != hub.get('ConfigMap', 'data', 'table').data.b");
    settings["variables"] = json!([
        { "name": "unused", "expression": "progress.complete" },
        { "name": "table", "expression": "hub.get('ConfigMap', 'data', 'table').data" },
    ]);
    assert_eq!(asked(settings), ["hub table"]);
}

#[test]
fn the_time_an_endpoint_and_a_failed_read_are_asked_about_again_on_the_minute() {
    assert_eq!(asked(one("now.getHours() < 5")), ["again in 30s"]);
    assert_eq!(asked(one("http.get('tickets', '/7').approved")), ["again in 30s", "http /7"]);
    assert_eq!(asked(one("hub.get('ConfigMap', 'data', 'down') == null")), ["hub down", "again in 30s"]);
    let mut hourly = one("now.getHours() > 5");
    hourly["pollSeconds"] = 3600.into();
    assert_eq!(asked(hourly), ["again in 2970s"]);
}

#[test]
fn a_point_without_a_rule_compiles_and_reads_nothing() {
    let elsewhere = json!({ "variables": [{ "name": "x", "expression": "(" }], "flightGate": [{ "expression": "(" }] });
    assert_eq!(ask(elsewhere.clone(), Point::ClusterGate, "a b"), (vec!["allow".into(); 2], vec![]));
    assert_eq!(select(elsewhere, "b x a").unwrap().clusters, ["b", "x", "a"]);
}
