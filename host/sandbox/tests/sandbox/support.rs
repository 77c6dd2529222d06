//! A shared sandbox, a small fleet, and calls to make on them.

use std::{
    path::Path,
    sync::{Arc, LazyLock},
};

use serde_json::{Value, json};
use tranche_api::{
    Name, Time,
    cgu::Cgu,
    cluster::Cluster,
    condition::Truth,
    plugin::{Limits, PluginSpec, Source},
};
use tranche_core::hook::{Call, Component, Point, Question, Returned, Subject};
use tranche_sandbox::Sandbox;

pub use crate::world::world;

pub static SANDBOX: LazyLock<Sandbox> = LazyLock::new(|| Sandbox::new().unwrap());

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../..");
pub const MISBEHAVE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../host/sandbox/tests/fixtures/misbehave.wasm");

pub fn builtin(name: &str) -> PluginSpec {
    PluginSpec { source: Source { builtin: Some(name.into()), ..Source::default() }, ..PluginSpec::default() }
}

pub fn file(path: impl AsRef<Path>) -> PluginSpec {
    let file = Some(path.as_ref().to_str().unwrap().into());
    PluginSpec { source: Source { file, ..Source::default() }, ..PluginSpec::default() }
}

pub async fn loaded(spec: PluginSpec) -> Component {
    SANDBOX.load(&spec, None, &*world()).await.unwrap()
}

pub async fn run(call: Call) -> Returned {
    SANDBOX.call(call, world()).await
}

pub fn time(clock: &str) -> Time {
    format!("2030-01-01T{clock}:00Z").parse().unwrap()
}

pub fn names(text: &str) -> Vec<Name> {
    text.split_whitespace().map(Name::new).collect()
}

pub fn cluster(name: &str, zone: &str) -> Cluster {
    let labels = [("zone".into(), zone.into())].into();
    Cluster { name: name.into(), uid: name.into(), labels, available: Truth::True, ..Cluster::default() }
}

pub fn subjects(clusters: &str) -> Vec<Subject> {
    let subject = |name: Name| Subject { key: format!("key-{name}"), cluster: Some(name), state: None, outcome: None };
    names(clusters).into_iter().map(subject).collect()
}

pub fn action(point: Point, clusters: &str) -> Question {
    Question::Action(point, subjects(clusters))
}

/// A call at 14:00 with the grants that the component wants, about a CGU with these fields in its spec.
pub fn call(component: &Component, question: Question, mut spec: Value) -> Call {
    spec["remediationStrategy"] = json!({ "maxConcurrency": 1 });
    let cgu = Cgu {
        metadata: serde_json::from_value(json!({ "name": "night", "namespace": "ran", "labels": { "a/b": "c" } }))
            .unwrap(),
        spec: serde_json::from_value(spec).unwrap(),
        status: serde_json::from_value(json!({ "remediationPlan": [["a", "b"]] })).unwrap(),
        unreadable: None,
    };
    Call {
        plugin: component.name.as_str().into(),
        digest: component.digest.clone(),
        grants: component.wants.clone(),
        // A busy machine must not turn another limit's test into a timeout.
        limits: Limits { time_millis: 60_000, ..Limits::default() },
        settings: Default::default(),
        dry_run: false,
        cgu: Some(Arc::new(cgu)),
        spokes: Default::default(),
        progress: Default::default(),
        timers: Default::default(),
        kept: Default::default(),
        earlier: Default::default(),
        fleet: [cluster("a", "west"), cluster("b", "east"), cluster("c", "east")].into_iter().collect(),
        now: time("14:00"),
        question,
    }
}

/// A call in which the `misbehave` plugin does this.
pub async fn misbehaving(question: Question, behaviour: &str, text: &str) -> Call {
    let settings = json!({ "at": question.point().name(), "do": behaviour, "text": text });
    let component = loaded(file(MISBEHAVE)).await;
    Call { settings: serde_json::from_value(settings).unwrap(), ..call(&component, question, json!({})) }
}
