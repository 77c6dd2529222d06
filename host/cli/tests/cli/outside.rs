//! Plugins in a simulation: where they come from, and what they find beyond their calls.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    thread,
};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::*;

const COMPONENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../sandbox/tests/fixtures/misbehave.wasm");

/// `CGU`, and the Plugin `x`, which every rollout must use. Its source is `x.wasm` unless `spec` gives another.
fn manifests(mut spec: Value, more: &[Value]) -> String {
    spec["requiredNamespaces"] = json!(["*"]);
    spec.as_object_mut().expect("a mapping").entry("source").or_insert(json!({ "file": "x.wasm" }));
    let plugin =
        json!({ "apiVersion": "tranche.dev/v1alpha1", "kind": "Plugin", "metadata": { "name": "x" }, "spec": spec });
    std::iter::once(&plugin).chain(more).fold(CGU.into(), |text, document| format!("{text}---\n{document}\n"))
}

/// Plays the folder `in`, which holds the manifests, the component and these other files.
fn play(manifests: &str, files: &[(&str, &str)], flags: &str) -> Run {
    let folder = folder(&[&[("in/all.yaml", manifests)], files].concat());
    fs::copy(COMPONENT, folder.path().join("in/x.wasm")).expect("the component is copied");
    simulate_in(folder.path(), &format!("in -o json {flags}"), "")
}

fn doing(at: &str, what: &str, text: &str, grants: Value) -> Value {
    json!({ "settings": { "at": at, "do": what, "text": text }, "grants": grants })
}

/// The entries of one sort, each after its second.
fn told(report: &Value, event: &str) -> Vec<String> {
    let entries = report["timeline"].as_array().expect("a timeline").iter().filter(|entry| entry["event"] == event);
    entries.map(|entry| format!("{} {}", entry["at"], entry["text"].as_str().expect("a text"))).collect()
}

/// What the plugin has answered with, as it shows in the rollout's waits.
fn answers(report: &Value) -> Vec<String> {
    let lines = told(report, "waiting").into_iter();
    lines
        .map(|line| {
            line.replace("waiting: Plugin x returned an error: ", "").replace(" (at cluster-start, for east)", "")
        })
        .collect()
}

fn tickets(url: &str) -> Value {
    json!({ "http": [{ "name": "tickets", "url": url, "methods": ["GET", "POST"] }] })
}

#[test]
fn a_gates_wait_and_its_refusal_show_in_the_timeline() {
    let report = play(&manifests(doing("cluster-gate", "again", "frozen", json!({})), &[]), &[], "").json();
    assert_eq!(told(&report, "waiting")[0], "0 waiting: Plugin x is waiting: frozen (at cluster-gate, for east)");
    assert_eq!(results(&report), ["east complete 60-120", "west complete 180-240"]);

    let report = play(&manifests(doing("cluster-gate", "refuse", "frozen", json!({})), &[]), &[], "").json();
    assert_eq!(told(&report, "result")[0], "0 refused (Plugin x refused at cluster-gate: frozen)");
}

#[test]
fn a_component_comes_from_a_config_map_in_the_input() {
    let data = json!({ "x.wasm": BASE64_STANDARD.encode(fs::read(COMPONENT).unwrap()) });
    let map = json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": { "name": "code" }, "binaryData": data });
    let mut spec = doing("cluster-start", "event", "hello", json!({ "events": true }));
    spec["source"] = json!({ "configMap": { "namespace": "default", "name": "code" } });
    let report = play(&manifests(spec, &[map]), &[], "").json();
    assert_eq!(told(&report, "plugin-event"), ["0 x says Misbehaved: hello", "60 x says Misbehaved: hello"]);
}

#[test]
fn a_registry_is_left_alone_and_a_local_component_can_take_its_place() {
    let manifests = manifests(json!({ "source": { "oci": { "reference": "127.0.0.1:1/x:1" } } }), &[]);
    let report = play(&manifests, &[], "").json();
    let cause = "does not load: 127.0.0.1:1/x:1 is not pulled unless you ask: pass --network, or give a local copy \
                 with --plugin NAME=FILE";
    assert_eq!(report["rollouts"][0]["message"], format!("Plugin x {cause}"));
    assert_eq!(told(&report, "plugin-status"), [format!("0 Plugin x is degraded (LoadFailed): The plugin {cause}")]);

    let report = play(&manifests, &[], "--plugin x=in/x.wasm").json();
    assert_noted(&report, "the Plugin x runs in/x.wasm in place of its source");
    assert_eq!(report["succeeded"], true);
}

#[test]
fn a_plugin_is_made_up_for_a_local_component_with_the_settings_that_the_rollout_gives() {
    let cgu = format!("{CGU}  plugins: [{{name: x, settings: {{at: rollout-gate, do: refuse, text: no way}}}}]\n");
    let report = play(&cgu, &[], "--plugin x=in/x.wasm").json();
    assert_noted(&report, "made up the Plugin x for in/x.wasm, with no grants, since it asks for none");
    assert_eq!(report["rollouts"][0]["message"], "Plugin x refused at rollout-gate: no way");
}

#[test]
fn a_local_component_that_no_rollout_names_is_used_by_all_with_the_grants_that_it_asks_for() {
    let progress = format!("{ROOT}/host/sandbox/components/progress.wasm");
    let folder = folder(&[("in.yaml", CGU.into()), ("p.wasm", fs::read(progress).unwrap())]);
    let report = simulate_in(folder.path(), "in.yaml -o json --plugin mine=p.wasm", "").json();
    assert_noted(
        &report,
        r#"made up the Plugin mine for p.wasm, with the grants that it asks for: {"conditions":true}"#,
    );
    assert_noted(&report, "every rollout uses mine, since none names it");
    assert_eq!(report["rollouts"][0]["pluginConditions"][0]["type"], "mine.tranche.dev/Progress");
}

#[test]
fn a_local_component_that_cannot_be_used_is_an_error() {
    for (flag, words) in
        [("x", "write NAME=FILE"), ("x=lost.wasm", "cannot read \"lost.wasm\""), ("x=in.yaml", "x does not load")]
    {
        let run = simulate(CGU, &format!("--plugin {flag}"));
        assert!(run.refusal().contains(words), "{}", run.stderr);
    }
}

#[test]
fn requests_are_answered_by_the_last_reply_that_fits_and_show_in_the_timeline() {
    let scenario = "
kind: Scenario
http:
  - {endpoint: tickets, status: 404, body: nothing}
  - {endpoint: tickets, method: get, path: /changes/*, at: 2m, json: {approved: true}}
  - {endpoint: tickets, path: /changes/17, at: 20m, fails: connection refused}
  - {endpoint: tickets, method: POST, status: 201}
  - {endpoint: tickets, path: '/changes/17?full=no', status: 400}";
    let spec = doing("cluster-start", "http", "GET tickets /changes/17?full=yes", tickets("https://tickets.invalid"));
    let report = play(&manifests(spec, &[]), &[("in/scenario.yaml", scenario)], "").json();
    let answers = answers(&report);
    assert_eq!(answers[0], "0 404 nothing");
    assert!(
        answers[1].ends_with(r#" 200 {"approved":true}"#) && answers[2].contains("connection refused"),
        "{answers:?}"
    );
    assert_eq!(told(&report, "request")[0], "0 x sent GET tickets /changes/17?full=yes: 404");
}

#[test]
fn a_request_that_the_scenario_does_not_answer_is_not_sent_and_a_warning_says_how_to_answer_it() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let grants = tickets(&format!("http://{}", server.local_addr().unwrap()));
    let report =
        play(&manifests(doing("cluster-start", "http-quietly", "POST tickets /changes", grants), &[]), &[], "").json();
    let warning = "x sent POST tickets /changes: the scenario has no reply to this request: add {endpoint: tickets, \
                   method: POST, path: \"/changes\", status: 200} to its http list, or pass --network to send it";
    assert_eq!(report["warnings"], json!([warning]));
    server.set_nonblocking(true).unwrap();
    assert_eq!(server.accept().unwrap_err().kind(), std::io::ErrorKind::WouldBlock);
}

#[test]
fn with_the_network_a_request_is_sent_with_credentials_from_the_input() {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let mut grants = tickets(&format!("http://{}", server.local_addr().unwrap()));
    grants["http"][0]["credentials"] = json!({ "type": "Header", "secret": { "namespace": "default", "name": "key" } });
    let secret = json!({ "apiVersion": "v1", "kind": "Secret", "metadata": { "name": "key" }, "stringData": { "value": "open sesame" } });
    let heard = thread::spawn(move || {
        let (mut stream, _) = server.accept().unwrap();
        let head =
            BufReader::new(&stream).lines().map(Result::unwrap).take_while(|line| !line.is_empty()).collect::<Vec<_>>();
        stream.write_all(b"HTTP/1.1 202 Accepted\r\ncontent-length: 0\r\n\r\n").unwrap();
        head
    });
    let spec = doing("rollout-start", "http-quietly", "GET tickets /changes", grants);
    let report = play(&manifests(spec, &[secret]), &[], "--network").json();
    assert_eq!(told(&report, "request"), ["0 x sent GET tickets /changes: 202"]);
    assert!(heard.join().unwrap().contains(&"authorization: open sesame".into()));
}

#[test]
fn monitor_mode_shows_what_a_plugin_would_have_done() {
    let mut spec = doing("rollout-start", "http-quietly", "POST tickets /changes", tickets("https://tickets.invalid"));
    spec["monitor"] = true.into();
    let report = play(&manifests(spec, &[]), &[], "").json();
    assert_eq!(told(&report, "monitor"), ["0 x, in monitor mode, would send POST tickets /changes"]);
    assert!(told(&report, "request").is_empty());
}

fn config_map(name: &str, tier: &str) -> Value {
    let metadata =
        json!({ "namespace": "ops", "name": name, "labels": { "tier": tier }, "finalizers": ["example.com/hold"] });
    json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata })
}

#[test]
fn a_plugin_lists_the_inputs_objects_by_label_page_by_page_as_edits_change_them() {
    let maps = [("a", "edge"), ("b", "core"), ("c", "edge"), ("d", "edge")].map(|(name, tier)| config_map(name, tier));
    let scenario = json!({ "kind": "Scenario", "edits": [
        { "at": "5m", "apply": config_map("e", "edge") },
        { "at": "10m", "patch": { "kind": "ConfigMap", "name": "ops/a", "merge": { "metadata": { "labels": null } } } },
    ]});
    let grants = json!({ "hubReads": [{ "kind": "ConfigMap", "namespaces": ["ops"] }] });
    let manifests = manifests(
        doing("cluster-start", "hub-list", "ConfigMap ops tier=edge", grants),
        &[&maps[..], &[scenario]].concat(),
    );
    let answers = answers(&play(&manifests, &[], "").json());
    let lists = answers.iter().take(3).map(|line| line.split_once(' ').unwrap().1).collect::<Vec<_>>();
    assert_eq!(lists, ["a c d", "a c d e", "c d e"]);
}

#[test]
fn an_inspection_needs_no_rollout_and_shows_its_findings_and_remedies() {
    let grants = json!({
        "hubReads": [{ "kind": "ConfigMap", "namespaces": ["ops"] }],
        "remedies": [{ "kind": "ConfigMap", "finalizers": ["example.com/hold"] }],
    });
    let mut stuck = config_map("a", "edge");
    stuck["metadata"]["deletionTimestamp"] = "2025-12-01T00:00:00Z".into();
    let manifests = manifests(doing("inspect", "remedy", "ConfigMap ops/a", grants), &[stuck]).replace(CGU, "");
    let report = play(&manifests, &[], "").json();
    let findings = [
        "0 x finds Misbehaved on ConfigMap ops/a: ConfigMap ops/a",
        "5 x no longer finds Misbehaved on ConfigMap ops/a",
    ];
    assert_eq!(told(&report, "finding"), findings);
    let act = "0 x acted to remove the finalizer example.com/hold from ConfigMap ops/a: it was asked to";
    assert_eq!([told(&report, "remedy"), told(&report, "gone")], [[act], ["0 ConfigMap ops/a is gone"]]);
}

#[test]
fn spoke_objects_come_from_a_dump_and_change_over_time() {
    let node = |state: &str| json!({ "apiVersion": "v1", "kind": "Node", "metadata": { "name": "n" }, "state": state });
    let dump = json!({ "apiVersion": "v1", "kind": "List", "items": [node("dumped")] }).to_string();
    let scenario = json!({ "kind": "Scenario", "spokes": [
        { "files": ["nodes.yaml"] },
        { "clusters": ["west"], "objects": [node("elsewhere")] },
        { "clusters": ["east"], "at": "5m", "objects": [node("changed")] },
        { "at": "10m", "gone": [node("")] },
    ]});
    let spec = doing("cluster-start", "spoke-read", "east Node n", json!({ "spokeReads": [{ "kind": "Node" }] }));
    let report = play(&manifests(spec, &[scenario]), &[("in/nodes.yaml", &dump)], "").json();
    let answers = answers(&report);
    let seen = answers.iter().take(4).map(|line| line.split_once(' ').unwrap().1.to_owned()).collect::<Vec<_>>();
    assert_eq!(seen, ["pending".into(), node("dumped").to_string(), node("changed").to_string(), "absent".into()]);
    assert!(!report["notes"].to_string().contains("ignored"), "{}", report["notes"]);
}

#[test]
fn a_fault_in_what_the_scenario_says_of_plugins_names_its_line_and_field() {
    let manifests = manifests(json!({ "grants": tickets("https://tickets.invalid") }), &[config_map("a", "edge")]);
    for (scenario, error) in [
        ("http: [{endpoint: ticket}]", r#"http[0].endpoint: no endpoint is named "ticket": did you mean tickets?"#),
        ("http: [{endpoint: tickets, status: 99}]", "http[0].status: 99 is not an HTTP status from 200 to 599"),
        ("http: [{endpoint: tickets, body: a, json: b}]", "http[0].json: give either body or json"),
        ("spokes: [{at: 1m}]", "spokes[0]: has no object: add objects, files or gone"),
        ("spokes: [{at: 1m, after: 1m}]", "spokes[0].after: give either at or after"),
        (
            "spokes: [{objects: [{kind: Node}]}]",
            "spokes[0].objects[0]: an object needs apiVersion, kind and metadata.name",
        ),
        ("spokes: [{files: [lost.yaml]}]", "spokes[0].files[0]: in/lost.yaml: No such file or directory (os error 2)"),
        (
            "spokes: [{clusters: [eats], gone: [{apiVersion: v1, kind: Node, metadata: {name: a}}]}]",
            r#"spokes[0].clusters: no cluster is named "eats": did you mean east?"#,
        ),
        (
            "edits: [{at: 1m, delete: {kind: configmap, name: a}}]",
            r#"edits[0].delete.kind: no kind that can be edited is named "configmap": did you mean ConfigMap?"#,
        ),
    ] {
        let run = play(&manifests, &[("in/s.yaml", &format!("kind: Scenario\n{scenario}"))], "");
        assert_eq!(run.refusal(), format!("error: in/s.yaml:2: {error}"));
    }
}
