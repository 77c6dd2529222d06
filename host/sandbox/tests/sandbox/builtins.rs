//! The built-in plugins, through the sandbox.

use std::process::Command;

use serde_json::{Value, json};
use tranche_api::condition::Truth;
use tranche_core::hook::{
    ActionVerdict, Answer, Call, Change, Field, Outcome, Point, Progress, Question, Read, Reported, Returned,
};

use crate::support::*;

async fn prepare(name: &str, question: Question, spec: Value) -> Call {
    call(&loaded(builtin(name)).await, question, spec)
}

async fn ask(name: &str, question: Question, spec: Value) -> Returned {
    run(prepare(name, question, spec).await).await
}

#[test]
fn the_committed_components_are_built_from_todays_sources() {
    let output = Command::new(format!("{REPOSITORY}/scripts/build-plugins")).arg("--check").output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
}

#[tokio::test]
async fn each_builtin_describes_itself() {
    let mut described = Vec::new();
    for name in tranche_sandbox::builtins() {
        let mut spec = builtin(name);
        // The settings that some of them require.
        spec.overridable = vec!["windows".into(), "limits".into(), "metrics".into()];
        let component = loaded(spec).await;
        assert_eq!(component.name, name);
        described.push((component.points, serde_json::to_value(component.wants).unwrap(), component.batch_size));
    }
    let metadata_points = vec![Point::Validate, Point::BeforeEnable, Point::ClusterClose];
    let everywhere = json!([
        { "kind": "Namespace", "namespaces": ["*"] },
        { "group": "metal3.io", "kind": "BareMetalHost", "namespaces": ["*"] },
        { "kind": "Secret", "namespaces": ["*"] },
    ]);
    let health_points = vec![
        Point::Validate,
        Point::RolloutGate,
        Point::ClusterGate,
        Point::FlightGate,
        Point::CompletionGate,
        Point::Report,
    ];
    let health_grants = json!({
        "conditions": true,
        "hubReads": [{ "group": "policy.open-cluster-management.io", "kind": "Policy", "namespaces": [] }],
        "spokeReads": (["ClusterVersion", "ClusterOperator"].map(|kind| json!({ "group": "config.openshift.io", "kind": kind }))),
    });
    let checks = [Point::Validate, Point::RolloutGate, Point::BatchGate, Point::ClusterGate];
    let webhook_points =
        [&checks[..], &[Point::RolloutStart, Point::ClusterStart, Point::ClusterClose, Point::RolloutEnd]].concat();
    let approval_points = vec![Point::Validate, Point::BatchGate, Point::ClusterGate, Point::Report];
    let gates = [Point::RolloutGate, Point::BatchGate, Point::ClusterGate, Point::FlightGate, Point::CompletionGate];
    let rule_points = [&[Point::Validate, Point::Select][..], &gates, &[Point::Report]].concat();
    let expected = [
        (approval_points.clone(), json!({ "conditions": true }), 2000),
        (metadata_points, json!({ "labels": [""], "annotations": [""] }), 500),
        (vec![Point::Select], json!({ "addClusters": true, "fleet": true }), 100),
        (vec![Point::Validate, Point::ClusterGate], json!({}), 250),
        (
            vec![Point::Validate, Point::ClusterGate, Point::CompletionGate, Point::ClusterStart, Point::RolloutEnd],
            json!({ "events": true, "http": [{ "name": "prometheus", "url": "", "methods": ["GET", "POST"] }] }),
            250,
        ),
        (vec![Point::Report], json!({ "conditions": true }), 100),
        (approval_points, json!({ "conditions": true }), 5000),
        (rule_points, json!({ "conditions": true }), 100),
        (vec![Point::Validate, Point::ClusterGate, Point::CompletionGate], json!({}), 100),
        (vec![Point::Validate, Point::Inspect], json!({ "events": true, "hubReads": everywhere }), 100),
        (vec![Point::Validate, Point::Select, Point::ClusterGate], json!({}), 100),
        (health_points, health_grants, 10),
        (
            webhook_points,
            json!({ "events": true, "http": [{ "name": "webhook", "url": "", "methods": ["POST"] }] }),
            250,
        ),
    ];
    assert_eq!(described, expected);
}

#[tokio::test]
async fn the_selector_reads_only_the_labels_that_it_is_given() {
    let expressions = json!([{ "key": "retired", "operator": "DoesNotExist" }]);
    let selector = json!({ "matchLabels": { "zone": "east" }, "matchExpressions": expressions });
    let spec = json!({ "clusters": ["c", "x"], "clusterLabelSelectors": [selector] });
    let returned = ask("cluster-selector", Question::Select(vec![]), spec).await;

    let Ok(Answer::Select(Ok(selection))) = returned.answer else { panic!("{returned:?}") };
    assert_eq!(selection.clusters, names("c x b"));
    let reads = [Read::Labelled("retired".into(), None), Read::Labelled("zone".into(), Some("east".into()))];
    assert_eq!(returned.reads, reads);
}

#[tokio::test]
async fn a_whole_fleet_is_selected_within_the_default_limits() {
    let mut call =
        prepare("cluster-selector", Question::Select(vec![]), json!({ "clusterLabelSelectors": [{}] })).await;
    call.fleet = (0..35_000).map(|n| cluster(&format!("site-{n:05}"), "east")).collect();
    let returned = run(call).await;

    let Ok(Answer::Select(Ok(selection))) = returned.answer else { panic!("{:?}", returned.answer) };
    assert_eq!((selection.clusters.len(), returned.reads), (35_000, vec![Read::Fleet]));
}

#[tokio::test]
async fn the_selector_names_an_illegal_key_and_value_with_their_fields() {
    let spec = json!({ "clusterSelector": ["a b=c"], "clusterLabelSelectors": [{ "matchLabels": { "name": "x/y" } }] });
    let answer = ask("cluster-selector", Question::Select(vec![]), spec).await.answer;

    let Ok(Answer::Select(Err(why))) = answer else { panic!("{answer:?}") };
    assert!(why.starts_with("spec.clusterSelector[0]: \"a b\" is not a legal key: use "), "{why}");
    assert!(why.contains("; spec.clusterLabelSelectors[0].matchLabels: \"x/y\" is not a legal label value"), "{why}");
}

#[tokio::test]
async fn validation_finds_every_illegal_change() {
    let actions = json!({
        "beforeEnable": { "addClusterLabels": { "fine": "", "v": "a b" }, "addClusterAnnotations": { "fine": "a b" } },
        "afterCompletion": { "removeClusterLabels": ["name"], "removeClusterAnnotations": ["-x"] },
    });
    let answer = ask("cluster-metadata", Question::Validate, json!({ "actions": actions })).await.answer;

    let Ok(Answer::Validate(problems)) = answer else { panic!("{answer:?}") };
    let found = problems.iter().map(|p| (p.field.as_str(), p.message.split([':', ',']).next().unwrap()));
    let expected = [
        ("spec.actions.beforeEnable.addClusterLabels", "\"a b\" is not a legal label value"),
        ("spec.actions.afterCompletion.removeClusterLabels", "the label \"name\" cannot be changed"),
        ("spec.actions.afterCompletion.removeClusterAnnotations", "\"-x\" is not a legal key"),
    ];
    assert_eq!(found.collect::<Vec<_>>(), expected);
}

#[tokio::test]
async fn closing_changes_only_the_clusters_that_completed() {
    let Question::Action(point, mut subjects) = action(Point::ClusterClose, "a b") else { unreachable!() };
    (subjects[0].outcome, subjects[1].outcome) = (Some(Outcome::TimedOut), Some(Outcome::Complete));
    let actions = json!({
        "beforeEnable": { "addClusterLabels": { "running": "" } },
        "afterCompletion": { "removeClusterLabels": ["running"], "addClusterAnnotations": { "done": "yes" } },
    });
    let returned = ask("cluster-metadata", Question::Action(point, subjects), json!({ "actions": actions })).await;

    assert!(matches!(returned.answer, Ok(Answer::Action(replies)) if replies.len() == 2));
    let expected = [
        ("b".into(), Change { field: Field::Annotation, key: "done".into(), value: Some("yes".into()) }),
        ("b".into(), Change { field: Field::Label, key: "running".into(), value: None }),
    ];
    assert_eq!(returned.effects, expected);
}

#[tokio::test]
async fn a_large_annotation_fits_a_full_batch() {
    let clusters: String = (0..500).map(|n| format!("site-{n} ")).collect();
    let spec = json!({ "actions": { "beforeEnable": { "addClusterAnnotations": { "a": "x".repeat(100_000) } } } });
    let returned = ask("cluster-metadata", action(Point::BeforeEnable, &clusters), spec).await;
    assert_eq!((returned.answer.err(), returned.effects.len()), (None, 500));
}

#[tokio::test]
async fn progress_is_one_condition() {
    let mut call = prepare("progress", Question::Report, json!({})).await;
    call.progress = Progress {
        started: true,
        planned: 3500,
        complete: 412,
        timed_out: 3,
        batch: 2,
        batches: 7,
        batch_deadline: Some(time("14:32")),
        ..Progress::default()
    };
    let message = "412 of 3500 complete, 3 timed out; batch 2 of 7 ends 14:32 UTC".into();
    let expected = Reported { type_: "Progress".into(), status: Truth::True, reason: "InProgress".into(), message };
    assert_eq!(run(call).await.answer, Ok(Answer::Report(vec![expected])));
}

#[tokio::test]
async fn a_webhook_that_hangs_is_a_failed_notification_and_not_a_failed_call() {
    let mut call = prepare("webhook", action(Point::ClusterStart, "a"), json!({})).await;
    call.grants.http[0].url = "https://slow.test".into();
    call.settings = serde_json::from_value(json!({ "timeoutSeconds": 1 })).unwrap();
    let Ok(Answer::Action(replies)) = run(call).await.answer else { panic!("the call failed") };
    let ActionVerdict::Again(_, cause) = &replies[0].verdict else { panic!("{replies:?}") };
    assert_eq!(cause, "cannot notify: no reply came within 1s");
}

/// To copy the table for each site would take a hundred million copies of an entry.
#[tokio::test]
async fn a_rule_looks_a_whole_fleet_up_in_a_table_within_the_default_limits() {
    let sites: Vec<String> = (0..10_000).map(|n| format!("site-{n:05}")).collect();
    let waves: Value = sites.iter().enumerate().map(|(n, site)| (site, n % 2)).collect();
    let settings = json!({
        "params": { "waves": waves },
        "select": [{ "expression": "site.labels.zone == 'east'" }],
        "order": [{ "expression": "params.?waves[?site.name].orValue(2)", "descending": true }],
    });
    let mut call = prepare("rule", Question::Select(sites.iter().map(Into::into).collect()), json!({})).await;
    call.fleet = sites.iter().map(|site| cluster(site, "east")).collect();
    call.settings = serde_json::from_value(settings).unwrap();
    let answer = run(call).await.answer;

    let Ok(Answer::Select(Ok(selection))) = answer else { panic!("{answer:?}") };
    assert_eq!((selection.clusters.len(), &selection.clusters[..2]), (10_000, &names("site-00001 site-00003")[..]));
}
