//! Records calls of the tests' plugin in the real sandbox, and replays them.

use std::{
    future,
    sync::Arc,
    task::{Context, Waker},
};

use base64::prelude::*;
use rand::{Rng, SeedableRng, rngs::StdRng};
use serde_json::{Value, json};
use tokio::sync::OnceCell;
use tranche_api::{
    Kind, Name, Object, Time,
    cluster::Cluster,
    condition::Truth,
    labels,
    object::Body,
    owned::Seen,
    plugin::{Endpoint, GroupKind, Limits, Source},
    plugin_call::{PluginCall, PluginCallSpec},
};
use tranche_core::{
    hook::{Call, Component, Point, Question, Read, Subject},
    outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside},
    spokes::Spokes,
};
use tranche_sandbox::Sandbox;

use crate::{Recording, ReplayError, Replayed, input::Input, replay::Player, tape::Tape};

/// Stands wherever a record must not look.
const SECRET: &str = "hunter2";

async fn misbehave() -> &'static (Sandbox, Component) {
    static LOADED: OnceCell<(Sandbox, Component)> = OnceCell::const_new();
    let load = async || {
        let file = concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/tests/fixtures/misbehave.wasm");
        let sandbox = Sandbox::new().unwrap();
        let component = sandbox.describe(std::fs::read(file).unwrap()).await.unwrap();
        (sandbox, component)
    };
    LOADED.get_or_init(load).await
}

/// Has every hub object, and answers a request by its path.
struct World;

impl Outside for World {
    fn fetch<'a>(&'a self, _: &'a Source, _: Option<&'a str>) -> Later<'a, Fetched> {
        unreachable!("a call fetches no component")
    }

    fn read_hub(&self, query: HubQuery, _: usize) -> Later<'_, HubPage> {
        let text = if query.kind.kind == "Secret" { SECRET } else { "plain" };
        let name = query.name.as_deref().or(query.after.as_deref()).unwrap_or("first");
        let object = json!({ "metadata": { "name": name, "annotations": { "a": text } }, "data": { "a": text } });
        let next = (name == "first").then(|| "second".into());
        Box::pin(future::ready(Ok(HubPage { objects: vec![object], next })))
    }

    fn http<'a>(&'a self, _: &'a Endpoint, request: HttpRequest, _: bool, _: usize) -> Later<'a, HttpReply> {
        let body = match request.path.as_str() {
            "/hang" => return Box::pin(future::pending()),
            "/down" => return Box::pin(future::ready(Err("connection refused".into()))),
            "/bytes" => vec![0xff, 0, b'a'],
            "/noise" => noise(1 << 20).into(),
            "/huge" => vec![b'a'; 5 << 20],
            _ => b"frozen".into(),
        };
        let headers = vec![("X-Vault-Token".into(), SECRET.into()), ("retry-after".into(), "7".into())];
        Box::pin(future::ready(Ok(HttpReply { status: 503, headers, body })))
    }
}

/// Text that does not compress.
fn noise(length: usize) -> String {
    let mut bytes = vec![0; length / 4 * 3];
    StdRng::seed_from_u64(0).fill_bytes(&mut bytes);
    BASE64_STANDARD.encode(bytes)
}

fn cluster(name: &str, zone: &str) -> Cluster {
    let labels = [("zone".into(), zone.into()), ("owner".into(), format!("{name}-team").into())].into();
    Cluster { name: name.into(), uid: SECRET.into(), labels, available: Truth::True, ..Cluster::default() }
}

/// A call about the clusters east and west, in which the plugin does one thing.
async fn asking(point: Point, behaviour: &str, text: &str) -> Call {
    let others = json!([{ "name": "other", "settings": { "password": SECRET } }]);
    let cgu = json!({
        "metadata": {
            "namespace": "ztp", "name": "up",
            "annotations": { "kubectl.kubernetes.io/last-applied-configuration": SECRET },
        },
        "spec": { "clusters": ["east", "west"], "remediationStrategy": { "maxConcurrency": 1 }, "plugins": others },
        "status": { "remediationPlan": [["east", "west"]], "tranche": { "start": { "settings": others } } },
    });
    let Body::Cgu(cgu) = Object::parse(Kind::ClusterGroupUpgrade, &cgu.to_string()).unwrap().body else { panic!() };
    assert_eq!(cgu.unreadable, None);
    let credentials = json!({
        "type": "OAuth2", "secret": { "namespace": SECRET, "name": SECRET },
        "tokenURL": format!("https://{SECRET}.example"), "scopes": [SECRET],
    });
    let grants = json!({
        "hubReads": [{ "kind": "Secret", "namespaces": ["ztp"] }, { "kind": "ConfigMap", "namespaces": ["ztp"] }],
        "spokeReads": [{ "kind": "Node" }],
        "http": [{
            "name": "tickets", "url": format!("https://chat.example/hooks/{SECRET}"), "methods": ["GET", "POST"],
            "caBundle": SECRET, "credentials": credentials,
        }],
    });
    let planned = [Name::from("east"), "west".into()];
    let subject = |name| Subject { cluster: Some(name), key: "key".into(), state: None, outcome: None };
    let node =
        |name| ("east".into(), Spokes::scope(&GroupKind { kind: "Node".into(), ..Default::default() }, "", name));
    let views = [(node("a"), Seen::Found(r#"{"ready":false}"#.into())), (node("b"), Seen::Found(SECRET.into()))];
    Call {
        plugin: "guard".into(),
        digest: misbehave().await.1.digest.clone(),
        grants: serde_json::from_value(grants).unwrap(),
        limits: Limits { time_millis: 60_000, output_kib: 65_536, ..Limits::default() },
        settings: serde_json::from_value(json!({ "at": point.name(), "do": behaviour, "text": text })).unwrap(),
        dry_run: false,
        cgu: (point != Point::Inspect).then_some(cgu),
        progress: Default::default(),
        timers: Default::default(),
        kept: Default::default(),
        earlier: Default::default(),
        fleet: [cluster("east", "a"), cluster("west", "b"), cluster("far", SECRET)].into_iter().collect(),
        spokes: Spokes::new(Some(views.into_iter().collect()), planned.clone()),
        now: Time::UNIX_EPOCH,
        question: match point {
            Point::Validate => Question::Validate,
            Point::Select => Question::Select(planned.into()),
            Point::Report => Question::Report,
            Point::Inspect => Question::Inspect,
            _ if point.is_gate() => Question::Gate(point, planned.map(subject).into()),
            _ => Question::Action(point, planned.map(subject).into()),
        },
    }
}

async fn record(call: Call) -> Option<PluginCall> {
    let (_, capture) = crate::call(&misbehave().await.0, call, Arc::new(World)).await;
    capture.map(|capture| capture.into_object().unwrap())
}

async fn recording(behaviour: &str, text: &str) -> Recording {
    Recording::unpack(&record(asking(Point::ClusterGate, behaviour, text).await).await.unwrap().spec).unwrap()
}

async fn replay(recording: &Recording) -> Result<Replayed, ReplayError> {
    let (sandbox, component) = misbehave().await;
    crate::replay(sandbox, component, recording).await
}

/// A replay in which the plugin does something else, as a new version of it might.
async fn replay_as(recording: &Recording, behaviour: &str, text: &str) -> Result<Replayed, ReplayError> {
    let mut json = json!(recording);
    json["input"]["settings"] = json!({ "at": recording.point().name(), "do": behaviour, "text": text });
    replay(&Recording::from_json(json.to_string().as_bytes()).unwrap()).await
}

#[tokio::test]
async fn every_kind_of_fault_is_recorded_without_secrets_and_replays_to_the_same_answer() {
    use Point::*;
    for (point, behaviour, text, verdict, message) in [
        (ClusterGate, "refuse", "frozen", "refuse", "frozen"),
        (ClusterStart, "refuse", "no ticket", "failed", "no ticket"),
        (Select, "error", "bad selector", "refuse", "bad selector"),
        (Validate, "panic", "oops", "error", "oops"),
        (Inspect, "trap", "", "error", "crashed"),
        (Report, "grow", "", "error", "memory limit"),
        // The sandbox lets these three through, and the core does not.
        (ClusterStart, "label", "", "denied", "spec.grants.labels"),
        (Select, "add-cluster", "far", "denied", "spec.grants.addClusters"),
        (ClusterGate, "keep", &"x".repeat(5000), "error", "stateBytes"),
        (ClusterGate, "echo", "", "error", r#""remediationPlan":[["east","west"]]"#),
        (ClusterGate, "lookup", "east west", "error", r#"east Some("a") Some(true);"#),
        (ClusterGate, "results", "", "error", r#"{"zone": "b"}"#),
        (ClusterGate, "list", "", "denied", "spec.grants.fleet"),
        (Select, "list", "", "refuse", "east west"),
        (ClusterGate, "hub-read", "Secret ztp/bmc", "error", "bmc"),
        (ClusterGate, "hub-list", "ConfigMap ztp", "error", "first second"),
        (ClusterGate, "spoke-read", "east Node a", "error", r#"{"ready":false}"#),
        (ClusterGate, "spoke-read", "far Node a", "denied", "not in this rollout's plan"),
        (ClusterGate, "http", "POST tickets /changes", "error", "503 frozen"),
        (ClusterGate, "http", "GET tickets /bytes", "error", "503"),
        (ClusterGate, "http", "GET tickets /down", "error", "connection refused"),
        (ClusterGate, "http", "GET tickets / authorization mine", "denied", "not one that a plugin may set"),
    ] {
        let object = record(asking(point, behaviour, text).await).await.expect(behaviour);
        assert!(object.spec.verdict == verdict && object.spec.message.contains(message), "{:?}", object.spec);
        let recording = Recording::unpack(&object.spec).unwrap();
        let whole = json!([object, recording]).to_string();
        assert!(!whole.contains(SECRET), "{whole}");
        let replayed = replay(&recording).await.unwrap();
        assert_eq!((replayed.transcript.answer(), replayed.warnings), (recording.answer, vec![]));
    }
}

#[tokio::test]
async fn a_call_that_allows_waits_or_never_ran_is_not_recorded() {
    for behaviour in ["behave", "wait"] {
        assert!(record(asking(Point::ClusterGate, behaviour, "rain").await).await.is_none());
    }
    let unloaded = Call { digest: "sha256:0".into(), ..asking(Point::ClusterGate, "trap", "").await };
    assert!(record(unloaded).await.is_none());
}

#[tokio::test]
async fn a_refusal_of_one_cluster_is_recorded_even_in_monitor_mode() {
    let mut call = Call { dry_run: true, ..asking(Point::ClusterGate, "refuse", "frozen").await };
    call.settings.insert("cluster".into(), "west".into());
    let PluginCallSpec { verdict, clusters, rollout, .. } = record(call).await.unwrap().spec;
    assert_eq!((&*verdict, clusters, &*rollout), ("refuse", vec!["west".into()], "ztp/up"));
}

#[tokio::test]
async fn a_call_that_ran_out_of_time_does_so_again() {
    let mut call = asking(Point::ClusterGate, "spin", "").await;
    call.limits.time_millis = 50;
    let recording = Recording::unpack(&record(call).await.unwrap().spec).unwrap();
    assert!(recording.timed_out);
    assert_eq!(replay(&recording).await.unwrap().transcript.answer(), recording.answer);
}

#[tokio::test]
async fn a_header_that_the_plugin_sets_loses_a_credential_and_still_matches() {
    let recording = recording("http", "GET tickets /changes x-api-key letmein").await;
    let exchange = &json!(recording)["replies"]["exchanges"][0];
    assert_eq!(exchange["request"]["http"]["headers"], json!([["x-api-key", "redacted"]]));
    assert_eq!(exchange["reply"]["http"]["headers"], json!([["X-Vault-Token", "redacted"], ["retry-after", "7"]]));
    assert_eq!(replay(&recording).await.unwrap().transcript.requests[0].headers, ["x-api-key: redacted"]);
}

#[tokio::test]
async fn what_the_record_lacks_is_an_error_even_if_the_plugin_ignores_it() {
    let recording = recording("http", "GET tickets /changes").await;
    for (behaviour, text, error) in [
        (
            "http-quietly",
            "GET tickets /other",
            "the request GET tickets /other: the recorded call did not ask for that",
        ),
        ("http", "GET tickets /changes accept text/csv", "only with another body or other headers"),
        ("hub-read", "ConfigMap ztp/a", "the read of ConfigMap ztp/a"),
        ("hub-list", "ConfigMap ztp a=b", "the list of ConfigMap in ztp with the labels a=b"),
        ("lookup", "east", "the cluster east"),
        ("spoke-read", "east Node a", "the Node a on east"),
        ("echo", "/status", "the rollout's status"),
    ] {
        let said = replay_as(&recording, behaviour, text).await.unwrap_err().to_string();
        assert!(said.starts_with("the record lacks ") && said.contains(error), "{said}");
    }
    let quiet = replay_as(&recording, "behave", "").await.unwrap();
    assert_eq!(quiet.warnings, ["the recorded call also made the request GET tickets /changes"]);
}

#[tokio::test]
async fn a_reply_is_given_only_as_often_as_it_was_recorded() {
    let recording = recording("hub-read", "ConfigMap ztp/a").await;
    let said = replay_as(&recording, "flood-requests", "ConfigMap ztp/a").await.unwrap_err().to_string();
    assert!(said.contains("lacks the read of ConfigMap ztp/a"), "{said}");
}

#[tokio::test]
async fn a_lookup_by_label_keeps_only_that_label_and_answers_only_itself() {
    let labelled = |value: Option<&str>| Read::Labelled("zone".into(), value.map(Name::from));
    let call = asking(Point::Select, "behave", "").await;
    let input = Input::of(&call, &[labelled(Some("a"))]).unwrap();
    let fleet = input.call(Name::default()).fleet;
    let found: Vec<_> = fleet.all().map(|cluster| json!([cluster.name, cluster.labels])).collect();
    assert_eq!(found, [json!(["east", { "zone": "a" }])]);
    let reads = [labelled(Some("a")), labelled(Some("b")), labelled(None), Read::Cluster("east".into()), Read::Fleet];
    let known = |input: Input| reads.each_ref().map(|read| input.lacks(read).is_none());
    assert_eq!(known(input), [true, false, false, false, false]);
    assert_eq!(known(Input::of(&call, &[labelled(None)]).unwrap()), [true, true, true, false, false]);
    assert_eq!(known(Input::of(&call, &[Read::Fleet]).unwrap()), [true; 5]);
}

#[tokio::test]
async fn a_request_that_was_given_up_the_seed_and_the_time_left_come_back_as_they_were() {
    let (tape, endpoint) = (Tape::new(Arc::new(World)), Endpoint::default());
    let hangs = |outside: &dyn Outside| {
        let request = HttpRequest { path: "/hang".into(), ..HttpRequest::default() };
        outside.http(&endpoint, request, false, 0).as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending()
    };
    assert!(hangs(&tape));
    let (seed, _) = (tape.random_seed(), [900, 400].map(|real| tape.millis_left(real)));
    assert_ne!(seed, Tape::new(Arc::new(World)).random_seed());

    let player = Player::new(&Recording { replies: tape.take().replies, ..recording("trap", "").await });
    assert!(hangs(&player));
    assert_eq!(player.random_seed(), seed);
    assert_eq!([999, 998, 997, 300].map(|real| player.millis_left(real)), [900, 400, 400, 300]);
}

#[tokio::test]
async fn replies_that_are_too_large_are_cut_and_the_record_says_so() {
    for path in ["/noise", "/huge"] {
        let call = asking(Point::ClusterGate, "http", &format!("GET tickets {path}")).await;
        let spec = record(call).await.unwrap().spec;
        assert!(spec.cut == ["replies"] && spec.data.len() < 10_000, "{:?}", spec.cut);
        let said = replay(&Recording::unpack(&spec).unwrap()).await.unwrap_err().to_string();
        assert!(said.ends_with("its replies had to be cut"), "{said}");
    }
}

#[tokio::test]
async fn a_call_that_no_cut_makes_fit_keeps_its_summary() {
    let spec = record(asking(Point::Report, "error", &noise(1 << 20)).await).await.unwrap().spec;
    assert_eq!((&spec.cut[..], spec.data.len(), spec.message.len()), (&["all".into()][..], 0, 512));
    assert!(Recording::unpack(&spec).unwrap_err().to_string().contains("too large to keep"));
}

#[tokio::test]
async fn a_read_of_3500_clusters_with_20_labels_each_fits() {
    let site = |number: usize| {
        let mut site = cluster(&format!("site-{number}"), "a");
        site.labels.extend((0..17).map(|key| (format!("example.com/{key}").into(), format!("v{}", number % 7).into())));
        site.labels.insert("clusterID".into(), tranche_core::outside::sha256(site.name.as_bytes())[7..39].into());
        site
    };
    let call = Call { fleet: (0..3500).map(site).collect(), ..asking(Point::Select, "behave", "").await };
    let mut recording = Recording { input: Input::of(&call, &[Read::Fleet]).unwrap(), ..recording("trap", "").await };
    assert!(recording.pack().is_some() && recording.cut.is_empty());
}

#[tokio::test]
async fn names_that_are_too_long_for_a_label_are_cut_and_still_differ() {
    let mut values = vec![];
    for end in ["x", "y"] {
        let plugin = format!("{}.{}{end}", "a".repeat(53), "b".repeat(100)).into();
        let metadata = record(Call { plugin, ..asking(Point::Report, "trap", "").await }).await.unwrap().metadata;
        let value = metadata.labels.unwrap()["tranche.dev/plugin"].clone();
        assert!(labels::check_value(&value).is_ok() && labels::is_subdomain(&(metadata.generate_name.unwrap() + "a")));
        values.push(value);
    }
    assert_ne!(values[0], values[1]);
}

#[tokio::test]
async fn a_record_of_another_format_or_with_damage_is_refused() {
    let spec = record(asking(Point::Report, "trap", "").await).await.unwrap().spec;
    let with = |data: String| PluginCallSpec { data, ..spec.clone() };
    let mut flipped = spec.data.clone();
    flipped.replace_range(200..204, "AAAA");
    for (spec, error) in [
        (PluginCallSpec { format: 2, ..spec.clone() }, "has format 2, and this tranche reads format 1"),
        (with(String::new()), "damaged: it has no spec.data"),
        (with(spec.data[..201].into()), "damaged: spec.data is not whole base64"),
        (with(spec.data[..200].into()), "damaged: spec.data cannot be unpacked"),
        (with(flipped), "damaged: spec.data cannot be unpacked"),
    ] {
        let said = Recording::unpack(&spec).unwrap_err().to_string();
        assert!(said.contains(error), "{said}");
    }

    let mut later: Value = json!(Recording::unpack(&spec).unwrap());
    later["input"]["weather"] = "rain".into();
    let said = Recording::from_json(later.to_string().as_bytes()).unwrap_err().to_string();
    assert!(said.contains("from a later release: input.weather: unknown field"), "{said}");
}
