//! What a plugin sees, and which of its answers are taken.

use std::sync::Arc;

use serde_json::{Value, json};
use strum::VariantArray;
use tranche_api::cgu::Cgu;
use tranche_core::hook::{
    ActionReply, ActionVerdict, Answer, Claim, Failure, GateReply, GateVerdict, Point, Question, Read, Returned,
    Selection,
};

use crate::support::*;

async fn ask(question: Question, behaviour: &str, text: &str) -> Returned {
    let mut call = misbehaving(question, behaviour, text).await;
    call.grants.fleet = true;
    run(call).await
}

async fn failure(question: Question, behaviour: &str, text: &str) -> String {
    ask(question, behaviour, text).await.answer.unwrap_err().to_string()
}

async fn field(pointer: &str) -> Value {
    field_after(pointer, |_| ()).await
}

async fn field_after(pointer: &str, change: impl FnOnce(&mut Cgu)) -> Value {
    let mut call = misbehaving(Question::Validate, "echo", pointer).await;
    change(Arc::make_mut(call.cgu.as_mut().unwrap()));
    let answer = run(call).await.answer;
    let Err(Failure::Error(json)) = answer else { panic!("{answer:?}") };
    serde_json::from_str(&json).unwrap()
}

#[tokio::test]
async fn the_cgu_is_read_by_json_pointer() {
    assert_eq!(field("/metadata/labels/a~1b").await, "c");
    assert_eq!(field("/spec/remediationStrategy/timeout").await, 240);
    assert_eq!(field("/status").await, json!({ "remediationPlan": [["a", "b"]] }));
    assert_eq!(field("").await["metadata"]["name"], "night");
    for absent in ["/spec/clusters", "/specs", "spec", "/"] {
        assert_eq!(field(absent).await, Value::Null, "{absent}");
    }
}

#[tokio::test]
async fn an_accepted_request_for_a_stage_shows_as_its_annotation_in_place_of_a_stored_one() {
    let key = |stage| format!("approval.tranche.dev/{stage}");
    let approve = |cgu: &mut Cgu| {
        cgu.metadata.annotations.extend(["canaries", "batch-2"].map(|stage| (key(stage).into(), "git".into())));
        Arc::make_mut(&mut cgu.status).tranche.approvals =
            ["batch-2", "batch-3"].map(|stage| (stage.into(), "ada".into())).into();
    };
    let expected = json!({ key("canaries"): "git", key("batch-2"): "ada", key("batch-3"): "ada" });
    assert_eq!(field_after("/metadata/annotations", approve).await, expected);
    assert_eq!(field_after("", approve).await["metadata"]["annotations"], expected);
}

#[tokio::test]
async fn a_field_that_is_serialised_by_itself_reads_as_it_does_in_the_whole_status() {
    let mut filled = json!({ "approvals": { "canaries": "ada" }, "broken": { "a": "2030-01-01T13:00:00Z" } });
    filled["earlierTurns"] = json!({ "a": 1 });
    for record in [filled, json!({})] {
        let store =
            |cgu: &mut Cgu| Arc::make_mut(&mut cgu.status).tranche = serde_json::from_value(record.clone()).unwrap();
        let whole = field_after("", store).await;
        for inner in ["approvals", "earlierTurns", "broken", "broken/a", "broken/b", "broken/", "brokenness"] {
            let pointer = format!("/status/tranche/{inner}");
            assert_eq!(&field_after(&pointer, store).await, whole.pointer(&pointer).unwrap_or_default(), "{pointer}");
        }
    }
}

#[tokio::test]
async fn the_settings_and_state_of_other_plugins_are_hidden() {
    for pointer in ["", "/metadata", "/spec", "/spec/plugins/0", "/status", "/status/tranche/actions"] {
        let mut call = misbehaving(Question::Report, "echo", pointer).await;
        let cgu = Arc::make_mut(call.cgu.as_mut().unwrap());
        cgu.metadata.annotations.insert("kubectl.kubernetes.io/last-applied-configuration".into(), "hunter2".into());
        cgu.spec.plugins =
            serde_json::from_value(json!([{ "name": "other", "settings": { "a": "hunter2" } }])).unwrap();
        let tranche = &mut Arc::make_mut(&mut cgu.status).tranche;
        tranche.actions =
            serde_json::from_value(json!([{ "stage": "Idle", "state": { "other": "hunter2" } }])).unwrap();

        let start = json!({ "settings": cgu.spec.plugins });
        tranche.start = serde_json::from_value(start).unwrap();

        let Err(Failure::Error(json)) = run(call).await.answer else { panic!("{pointer}") };
        assert!(serde_json::from_str::<Value>(&json).is_ok() && !json.contains("hunter2"), "{json}");
    }
}

#[tokio::test]
async fn reading_progress_or_the_status_is_recorded() {
    for (behaviour, pointer) in
        [("progress", ""), ("echo", ""), ("echo", "/status"), ("echo", "/status/tranche/broken")]
    {
        assert_eq!(ask(Question::Report, behaviour, pointer).await.reads, [Read::Progress], "{behaviour} {pointer}");
    }
    assert_eq!(ask(Question::Report, "echo", "/spec").await.reads, []);
}

#[tokio::test]
async fn a_gate_allows_claims_waits_or_refuses() {
    let cases = [
        ("behave", GateVerdict::Allow(vec![]), None),
        ("claim", GateVerdict::Allow(vec![Claim { key: "rack".into(), limit: 2, neighbours: None }]), None),
        ("wait", GateVerdict::Wait("rack 2".into(), None), None),
        ("again", GateVerdict::Wait("rack 2".into(), Some(time("14:01"))), Some("waited".into())),
        ("refuse", GateVerdict::Refuse("rack 2".into()), None),
    ];
    for (behaviour, verdict, state) in cases {
        for point in Point::VARIANTS.iter().copied().filter(|point| point.is_gate()) {
            let expected = GateReply { verdict: verdict.clone(), state: state.clone() };
            let answer = ask(Question::Gate(point, subjects("a")), behaviour, "rack 2").await.answer;
            assert_eq!(answer, Ok(Answer::Gate(vec![expected])));
        }
    }
}

#[tokio::test]
async fn a_gate_gets_its_state_back() {
    let mut subjects = subjects("a");
    subjects[0].state = Some("waited".into());
    let answer = ask(Question::Gate(Point::FlightGate, subjects), "again", "").await.answer;
    assert_eq!(answer, Ok(Answer::Gate(vec![GateReply { verdict: GateVerdict::Allow(vec![]), state: None }])));
}

#[tokio::test]
async fn a_lookup_is_recorded_even_if_the_cluster_is_absent_and_the_call_fails() {
    let returned = ask(Question::Validate, "lookup", "x a a").await;
    assert_eq!(returned.answer, Err(Failure::Error("a Some(\"west\") Some(true);".into())));
    assert_eq!(returned.reads, [Read::Cluster("a".into()), Read::Cluster("x".into())]);
}

#[tokio::test]
async fn lookups_far_beyond_a_calls_own_clusters_count_as_one_of_the_fleet() {
    let names: Vec<_> = (0..300).map(|n| format!("absent-{n}")).collect();
    assert_eq!(ask(action(Point::ClusterStart, "a"), "lookup", &names.join(" ")).await.reads, [Read::Fleet]);
}

#[tokio::test]
async fn the_earliest_time_to_ask_again_counts() {
    assert_eq!(ask(Question::Report, "ask-again", "").await.ask_again, Some(time("14:01")));
}

#[tokio::test]
async fn an_effect_beyond_the_grants_is_recorded_for_the_core_to_judge() {
    let returned = ask(action(Point::ClusterStart, "a"), "label", "b").await;
    let effects: Vec<_> = returned.effects.iter().map(|(name, change)| (name.as_str(), change.key.as_str())).collect();
    assert_eq!(effects, [("b", "misbehaved")]);
}

#[tokio::test]
async fn each_subject_has_its_own_verdict_and_state() {
    let Question::Action(point, mut subjects) = action(Point::ClusterStart, "a b") else { unreachable!() };
    subjects[1].state = Some("waited".into());
    let expected = vec![
        ActionReply { verdict: ActionVerdict::Again(time("14:01"), "drain".into()), state: Some("waited".into()) },
        ActionReply { verdict: ActionVerdict::Done, state: None },
    ];
    assert_eq!(ask(Question::Action(point, subjects), "again", "drain").await.answer, Ok(Answer::Action(expected)));
}

#[tokio::test]
async fn a_selector_gives_its_reason_for_dropping_a_cluster() {
    let expected = Selection { clusters: vec![], dropped: vec![("a".into(), "frozen".into())] };
    assert_eq!(ask(Question::Select(names("a")), "refuse", "frozen").await.answer, Ok(Answer::Select(Ok(expected))));
}

#[tokio::test]
async fn an_answer_that_breaks_the_contract_is_invalid() {
    let start = || action(Point::ClusterStart, "a b");
    let cases = [
        (start(), "no-replies", "", "0 replies for 2 subjects"),
        (Question::Gate(Point::ClusterGate, subjects("a")), "no-replies", "", "0 replies for 1 subjects"),
        (start(), "bad-time", "", "the time 18446744073709551615 is past the year 9999: give milliseconds since 1970"),
        (Question::Select(names("a")), "add-cluster", "a", "cluster \"a\" is selected twice"),
        (Question::Report, "conditions", "A A", "the condition \"A\" is reported twice"),
    ];
    for (question, behaviour, text, expected) in cases {
        assert_eq!(ask(question, behaviour, text).await.answer, Err(Failure::Invalid(expected.into())));
    }
}

#[tokio::test]
async fn a_panic_shows_its_message_and_line() {
    let shown = failure(Question::Validate, "panic", "no such site").await;
    let line = shown.strip_prefix("crashed: panicked at misbehave/src/lib.rs:").unwrap().strip_suffix(": no such site");
    assert!(line.unwrap().parse::<u32>().is_ok(), "{shown}");
}

#[tokio::test]
async fn a_bare_trap_is_a_crash() {
    let shown = failure(Question::Validate, "trap", "").await;
    assert_eq!(shown, "crashed: wasm trap: wasm `unreachable` instruction executed");
}

#[tokio::test]
async fn a_plugins_text_is_cut_and_loses_its_control_characters() {
    assert_eq!(failure(Question::Report, "error", "a\n\u{1b}[2Jb").await, "returned an error: a  [2Jb");
    let long = "€".repeat(5000);
    assert_eq!(failure(Question::Report, "error", &long).await, format!("returned an error: {}...", "€".repeat(682)));
    assert!(failure(Question::Report, "panic", &long).await.len() < 2100);
}

#[tokio::test]
async fn a_question_for_a_hook_that_the_plugin_lacks_fails() {
    let progress = loaded(builtin("progress")).await;
    let answer = run(call(&progress, Question::Inspect, json!({}))).await.answer;
    assert_eq!(answer, Err(Failure::Invalid("it has no hook for the question".into())));
}
