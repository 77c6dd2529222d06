//! Hub reads, spoke reads, HTTP and Events, within and beyond their grants.

use serde_json::json;
use tranche_api::{
    Key,
    owned::Seen,
    plugin::{Grants, GroupKind},
};
use tranche_core::{
    hook::{Answer, Call, Failure, Fix, Notice, Point, Question, Read, Remedy, Returned},
    spokes::{Spokes, Views},
};

use crate::support::*;

const VERSION: &str = "ClusterVersion.config.openshift.io";

fn kind(group: &str, kind: &str) -> GroupKind {
    GroupKind { group: group.into(), kind: kind.into() }
}

fn grants() -> Grants {
    let grants = json!({
        "hubReads": [
            { "kind": "ConfigMap", "namespaces": ["sites"] },
            { "kind": "Secret", "namespaces": ["*"] },
            { "group": "metal3.io", "kind": "BareMetalHost", "namespaces": ["*"] },
        ],
        "spokeReads": [{ "group": "config.openshift.io", "kind": "ClusterVersion" }, { "kind": "Secret" }],
        "http": [{ "name": "tickets", "url": "https://tickets.test", "methods": ["GET", "POST"], "pathPrefixes": ["/v1"] }],
    });
    serde_json::from_value(grants).unwrap()
}

async fn granted(behaviour: &str, text: &str) -> Call {
    let scope = |name| ("a".into(), Spokes::scope(&kind("config.openshift.io", "ClusterVersion"), "", name));
    let views = [("version", Seen::Found("{}".into())), ("gone", Seen::Absent), ("lost", Seen::Failed("no".into()))];
    let views: Views = views.into_iter().map(|(name, seen)| (scope(name), seen)).collect();
    let spokes = Spokes::new(Some(views), names("a b"));
    Call { grants: grants(), spokes, ..misbehaving(action(Point::ClusterStart, "a"), behaviour, text).await }
}

/// What came of a call, and what the world was asked in it.
async fn watch(call: Call) -> (Returned, Vec<String>) {
    let world = world();
    (SANDBOX.call(call, world.clone()).await, world.asked())
}

/// What the plugin says that it got.
fn got(returned: &Returned) -> &str {
    let Err(Failure::Error(text)) = &returned.answer else { panic!("{returned:?}") };
    text
}

#[tokio::test]
async fn a_hub_object_is_read_and_recorded_whether_or_not_it_can_be_had() {
    let whole = r#"{"annotations":{"note":"hunter2"},"body":{"data":{"password":"hunter2"}},"name":"a"}"#;
    for (name, expected) in [("a", whole), ("system:node", "absent"), ("down", "connection refused")] {
        let (returned, asked) = watch(granted("hub-read", &format!("ConfigMap sites/{name}")).await).await;
        assert_eq!(got(&returned), expected);
        assert_eq!(returned.reads, [Read::Hub(kind("", "ConfigMap"), Key::new("sites", name))]);
        assert_eq!(asked, [format!("ConfigMap sites/{name}? in 1048576")]);
    }
}

#[tokio::test]
async fn a_list_comes_in_pages_and_is_one_read_of_its_kind() {
    let (returned, asked) = watch(granted("hub-list", "BareMetalHost.metal3.io * zone=east").await).await;
    assert_eq!(got(&returned), "a b c");
    assert_eq!(returned.reads, [Read::Hub(kind("metal3.io", "BareMetalHost"), Key::default())]);
    assert_eq!(asked, ["BareMetalHost.metal3.io /?zone=east in 1048576"; 2]);
}

#[tokio::test]
async fn a_secret_loses_its_data_and_annotations() {
    let returned = run(granted("hub-read", "Secret sites/a").await).await;
    assert_eq!(got(&returned), r#"{"annotations":{},"body":{"apiVersion":"v1","kind":"Secret"},"name":"a"}"#);
}

#[tokio::test]
async fn an_illegal_name_or_namespace_never_leaves_the_sandbox() {
    for key in ["sites/..", "sites/a/status", "sites/a?watch=1", "sites/a%2Fb", "sites/", "../a", "*/a"] {
        let (returned, asked) = watch(granted("hub-read", &format!("Secret {key}")).await).await;
        assert!(got(&returned).contains("is not a legal name") && asked.is_empty(), "{key}: {returned:?}");
    }
}

#[tokio::test]
async fn what_is_beyond_a_grant_ends_the_call_and_never_leaves_the_sandbox() {
    let cases = [
        ("hub-read", "Pod sites/a", "reading Pod in namespace \"sites\" is not granted"),
        ("flood-requests", "ConfigMap other/a", "reading ConfigMap in namespace \"other\" is not granted"),
        ("hub-list", "ConfigMap", "reading ConfigMap in all namespaces is not granted"),
        ("hub-list", "\u{1b}[2J", "reading  [2J in"),
        ("spoke-read", "a Node n", "reading Node on a spoke is not granted"),
        ("spoke-read", "a Secret sites/a", "Secrets on a spoke can be neither read nor made"),
        ("spoke-read", &format!("c {VERSION} version"), "cluster c is not in this rollout's plan"),
        ("http-quietly", "GET pager /v1", "the endpoint \"pager\" is not granted"),
        ("http-quietly", "DELETE tickets /v1", "the method \"DELETE\""),
        ("http-quietly", "POST tickets /admin", "the path \"/admin\""),
        ("http-quietly", "GET tickets /v1/../admin", "dot segment"),
        ("http-quietly", "GET tickets /v1 Host other.test", "the header \"Host\""),
    ];
    for (behaviour, text, cause) in cases {
        for dry_run in [false, true] {
            let (returned, asked) = watch(Call { dry_run, ..granted(behaviour, text).await }).await;
            let Err(Failure::Denied(denial)) = returned.answer else { panic!("{text}: {returned:?}") };
            assert!(denial.to_string().contains(cause), "{denial}");
            assert_eq!((asked, returned.withheld, returned.reads), (vec![], vec![], vec![]), "{text}");
        }
    }
}

#[tokio::test]
async fn a_spoke_object_is_pending_found_absent_or_failed() {
    for (name, expected) in [("new", "pending"), ("version", "{}"), ("gone", "absent"), ("lost", "failed: no")] {
        let returned = run(granted("spoke-read", &format!("a {VERSION} {name}")).await).await;
        assert_eq!(got(&returned), expected);
        let scope = Spokes::scope(&kind("config.openshift.io", "ClusterVersion"), "", name);
        assert_eq!(returned.reads, [Read::Spoke("a".into(), scope)]);
    }
}

#[tokio::test]
async fn a_request_goes_to_its_endpoint_within_the_reply_limit() {
    let mut call = granted("http", "POST tickets /v1/changes Accept text/plain").await;
    call.limits.reply_kib = 2;
    let (returned, asked) = watch(call).await;
    assert_eq!(got(&returned), "200 agreed");
    assert_eq!(asked, [r#"POST https://tickets.test/v1/changes [("Accept", "text/plain")] in 2048"#]);
}

#[tokio::test]
async fn a_network_error_is_the_plugins_to_handle() {
    assert_eq!(got(&run(granted("http", "GET tickets /v1/down").await).await), "connection refused");
    assert_eq!(run(granted("http-quietly", "GET tickets /v1/down").await).await.answer.err(), None);
}

#[tokio::test]
async fn a_dry_run_sends_only_gets() {
    let (returned, asked) = watch(Call { dry_run: true, ..granted("http", "post tickets /v1").await }).await;
    assert_eq!((got(&returned), asked.len()), ("204 ", 0));
    assert_eq!(returned.withheld, ["POST tickets /v1"]);

    let (returned, asked) = watch(Call { dry_run: true, ..granted("http", "GET tickets /v1").await }).await;
    assert_eq!((got(&returned), asked.len(), returned.withheld.len()), ("200 agreed", 1, 0));
}

#[tokio::test]
async fn a_plugin_is_told_of_a_dry_run_and_of_its_grants() {
    let mut call = granted("terms", "").await;
    assert_eq!(got(&run(call.clone()).await), "dry run false, events false");
    (call.dry_run, call.grants.events) = (true, true);
    assert_eq!(got(&run(call).await), "dry run true, events true");
}

#[tokio::test]
async fn waiting_for_the_world_counts_against_the_time_limit() {
    for (behaviour, text) in [("http", "GET tickets /v1/slow"), ("hub-read", "ConfigMap sites/slow")] {
        let mut call = granted(behaviour, text).await;
        call.limits.time_millis = 50;
        assert_eq!(run(call).await.answer, Err(Failure::Time(50)));
    }
}

#[tokio::test]
async fn requests_are_counted() {
    let (returned, asked) = watch(granted("flood-requests", "ConfigMap sites/a").await).await;
    assert_eq!((returned.answer, asked.len()), (Err(Failure::Requests(200)), 200));

    let mut call = granted("http", "GET tickets /v1").await;
    call.limits.requests = 0;
    assert_eq!(run(call).await.answer, Err(Failure::Requests(0)));
}

#[tokio::test]
async fn an_event_is_recorded_as_one_line_for_the_core_to_judge() {
    let notice = Notice { warning: true, reason: "Misbehaved".into(), note: "a b".into(), cluster: Some("a".into()) };
    assert_eq!(run(granted("event", "a\nb").await).await.notices, [notice]);
}

#[tokio::test]
async fn a_remedy_is_tied_to_the_object_that_was_read() {
    let fixes = [("", Fix::RemoveFinalizer("f".into(), 0)), ("/spec/on", Fix::Set("/spec/on".into(), true.into()))];
    for (field, fix) in fixes {
        let call = misbehaving(Question::Inspect, "remedy", &format!("BareMetalHost.metal3.io sites/b {field}")).await;
        let answer = run(Call { grants: grants(), cgu: None, ..call }).await.answer;

        let Ok(Answer::Inspect(findings, remedies)) = answer else { panic!("{answer:?}") };
        let (kind, key) = (kind("metal3.io", "BareMetalHost"), Key::new("sites", "b"));
        let found: Vec<_> = findings.iter().map(|f| (&f.kind, &*f.namespace, &*f.name, &*f.reason)).collect();
        assert_eq!(found, [(&kind, "sites", "b", "Misbehaved")]);
        let why = "it was asked to".into();
        assert_eq!(remedies, [Remedy { kind, key, uid: "u".into(), resource_version: "7".into(), fix, why }]);
    }
}
