//! `replay`, and the cases that it saves.

use super::*;

/// What kubectl printed of a gate's call that got a 503. Authors keep such records, so every release must replay it.
const RECORD: &str = include_str!("recorded-call.yaml");
const ERROR: &str = "replayed-1: error: the plugin returned an error: 503 the change calendar is down";

fn replay(text: impl AsRef<[u8]>, flags: &str) -> Run {
    plugin(folder(&[("call.yaml", text)]).path(), &format!("replay -f call.yaml {flags}"))
}

fn record() -> Value {
    serde_saphyr::from_str(RECORD).expect("the record is YAML")
}

fn with(pointer: &str, value: impl Into<Value>) -> Value {
    let mut record = record();
    *record.pointer_mut(pointer).expect("the record has the field") = value.into();
    record
}

#[test]
fn a_replay_shows_the_call_and_its_answer_and_that_it_is_the_same() {
    let run = replay(RECORD, "--component MISBEHAVE");
    for line in [
        "call: plugin replayed at cluster-gate of replayed/replayed, ",
        "recorded with: misbehave 0.1.0, sha256:",
        ERROR,
        "request: GET calendar /freezes -> 503",
        "The answer is the same as the recorded one.",
    ] {
        assert_has(run.ended(0), line);
    }
}

#[test]
fn another_answer_is_shown_as_a_diff() {
    let other = fs::read(format!("{ROOT}/host/sandbox/components/topology-spread.wasm")).unwrap();
    let here = folder(&[("call.yaml", RECORD.as_bytes()), ("other.wasm", &other)]);
    let run = plugin(here.path(), "replay -f call.yaml --component other.wasm");
    for line in [
        "replayed with: topology-spread ",
        "warning: the recorded call also made the request GET calendar /freezes",
        "The answer differs from the recorded one.\n--- recorded\n+++ this run\n",
    ] {
        assert_has(run.ended(1), line);
    }
    let json: Value =
        plugin(here.path(), "replay -f call.yaml --component other.wasm -o json").ended(1).parse().unwrap();
    assert!(json["same"] == false && json["answers"] != json["recorded"]["answers"], "{json}");
}

#[test]
fn a_saved_call_is_a_case_that_passes_until_the_plugin_asks_for_more() {
    let here = folder(&[("call.yaml", RECORD)]);
    let save = |case| plugin(here.path(), &format!("replay -f call.yaml --component MISBEHAVE --save {case}"));
    let test = || plugin(here.path(), "test --component MISBEHAVE --update");
    assert_has(save("tests/outage.yaml").ended(0), "saved: tests/records/outage.json");
    assert_has(test().ended(0), "ok      tests/outage.yaml\n\n1 case passed");
    assert_has(save("tests/outage.yaml").refusal(), "tests/outage.yaml exists already");
    assert_has(save("tests").refusal(), "tests would not be found as a case");

    let file = here.path().join("tests/records/outage.json");
    let saved = fs::read_to_string(&file).unwrap();
    for (from, to, error) in [
        ("GET calendar /freezes", "GET calendar /holidays", "the record lacks the request GET calendar /holidays"),
        (r#""format": 1"#, r#""format": 7"#, "outage.json: the record has format 7"),
        (r#""status": 503"#, r#""status": "bad""#, "replies.exchanges[0].reply.http.status: invalid type"),
        ("}", "", "outage.json: the record is damaged"),
    ] {
        fs::write(&file, saved.replace(from, to)).unwrap();
        assert_has(test().refusal(), error);
    }
}

#[test]
fn one_of_a_list_is_picked_by_its_name() {
    let items = [with("/metadata/name", "first"), with("/metadata/name", "second")];
    let list = json!({ "apiVersion": "v1", "kind": "List", "items": items }).to_string();
    assert_has(replay(&list, "plugincall.tranche.dev/second --component MISBEHAVE").ended(0), ERROR);
    assert_has(replay(&list, "").refusal(), "call.yaml has several PluginCalls: name one of first, second");
    assert_has(replay(&list, "third").refusal(), "call.yaml has no such PluginCall, only first, second");
}

#[test]
fn a_file_that_is_no_whole_record_of_this_format_is_refused() {
    let data = record()["spec"]["data"].as_str().unwrap().to_owned();
    for (text, error) in [
        (with("/spec", json!({ "format": 2, "tape": [] })).to_string(), "call.yaml: the record has format 2"),
        (
            with("/spec/data", &data[..400]).to_string(),
            "call.yaml: the record is damaged: spec.data cannot be unpacked",
        ),
        (with("/spec/data", 7).to_string(), "call.yaml:1: spec.data: invalid type"),
        (with("/kind", "Plugin").to_string(), "call.yaml: holds no PluginCall"),
        ("a: [".into(), "cannot be read as YAML or JSON"),
    ] {
        assert_has(replay(text, "--component MISBEHAVE").refusal(), error);
    }
}

#[test]
fn a_missing_or_unfit_component_and_a_file_in_place_of_a_name_are_named() {
    assert_has(replay(RECORD, "").refusal(), "which is not built in: give it with --component");
    let reporter = fs::read(format!("{ROOT}/host/sandbox/components/progress.wasm")).unwrap();
    let here = folder(&[("call.yaml", RECORD.as_bytes()), ("other.wasm", &reporter)]);
    assert_has(
        plugin(here.path(), "replay -f call.yaml --component other.wasm").refusal(),
        "not called at cluster-gate",
    );
    assert_has(plugin(here.path(), "replay call.yaml").refusal(), "give a file with -f");
}
