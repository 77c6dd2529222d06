//! The built-in `webhook` plugin, against systems that agree, object and fail.

use itertools::Itertools;
use tranche_core::outside::HttpReply;
use tranche_sim::outside::Service;

use crate::support::*;

type Answer = Result<(u16, Value), String>;

/// Adds the plugin, and a system that answers by the minute and the request's body.
fn with_webhook(mut hub: Hub, settings: Value, system: fn(i64, &Value) -> Answer) -> Hub {
    let service = Service::new(move |now, request| {
        let (status, body) = system(now.num_minutes(), &serde_json::from_slice(&request.body).unwrap())?;
        Ok(HttpReply { status, headers: vec![], body: body.to_string().into() })
    });
    hub.setup.outside.services.insert("webhook".into(), service);
    let endpoint = json!({ "name": "webhook", "url": "https://changes.test/hook", "methods": ["POST"] });
    let spec = json!({
        "source": { "builtin": "webhook" },
        "settings": settings,
        "grants": { "events": true, "http": [endpoint] },
        "limits": { "timeMillis": 60_000 },
        "requiredNamespaces": ["*"],
    });
    hub.with(Kind::Plugin, json!({ "metadata": { "name": "webhook" }, "spec": spec }))
}

fn two_sites() -> Hub {
    hub(&["a", "b"], &["p"]).cgu([strategy(1, 20)])
}

fn holding_only(starts: &[&str]) -> Value {
    json!({ "notify": [], "hold": starts })
}

fn allow() -> Answer {
    Ok((200, json!({ "verdict": "allow" })))
}

fn bodies(run: &Run) -> Vec<Value> {
    let body = |what: &TraceEvent| match what {
        TraceEvent::Requested { exchange, .. } => serde_json::from_slice(&exchange.request.body).ok(),
        _ => None,
    };
    run.world.trace().iter().filter_map(|happening| body(&happening.what)).collect()
}

/// Each request, as its time and these fields of each item in its list: `01:00 cluster-started a`.
fn sent(run: &Run, list: &str, fields: [&str; 2]) -> Vec<String> {
    let item = |item: &Value| fields.iter().filter_map(|field| item.get(field)).join(" ").replace('"', "");
    let line = |body: &Value| {
        let items = body[list].as_array().unwrap().iter().map(item).join(", ");
        format!("{} {items}", &body["time"].as_str().unwrap()[14..19])
    };
    bodies(run).iter().map(line).collect()
}

#[test]
fn the_system_hears_of_every_start_and_ending_under_a_key_of_its_own() {
    let run = with_webhook(two_sites().stuck("b"), json!({ "data": { "change": "CHG-7" } }), |_, _| allow()).play();
    let expected = [
        "00:00 rollout-started",
        "00:00 cluster-started a",
        "01:00 cluster-completed a",
        "01:00 cluster-started b",
        "20:00 cluster-timed-out b",
        "20:00 rollout-timed-out",
    ];
    assert_eq!(sent(&run, "events", ["event", "cluster"]), expected);
    assert!(bodies(&run).iter().map(|body| body["events"][0]["key"].to_string()).all_unique());

    let uid = &run.world.cgus()[&cgu_key(UP)].metadata.uid;
    let key = format!("{uid}/webhook/a/cluster-close/complete");
    let whole = json!({
        "version": 1,
        "time": "2026-01-01T00:01:00Z",
        "rollout": { "namespace": "default", "name": "up", "uid": uid },
        "data": { "change": "CHG-7" },
        "events": [{ "key": key, "event": "cluster-completed", "cluster": "a", "outcome": "complete" }],
    });
    assert_eq!(bodies(&run)[2], whole);
}

#[test]
fn a_large_batch_takes_a_request_for_each_250_sites() {
    let names = (0..260).map(|number| format!("site-{number}")).collect_vec();
    let hub = hub(&names.iter().map(String::as_str).collect_vec(), &["p"]).cgu([strategy(260, 20)]);
    let run = with_webhook(hub, json!({ "notify": ["cluster-started"] }), |_, _| allow()).play();
    assert_eq!(bodies(&run).iter().map(|body| body["events"].as_array().unwrap().len()).collect_vec(), [250, 10]);
}

#[test]
fn by_default_a_lost_notification_is_an_event_and_the_rollout_goes_on() {
    let run = with_webhook(two_sites(), json!({}), |_, _| Err("connection refused".into())).play();
    assert_eq!(run.enforced(), ["0:20 a p", "1:40 b p"]);
    assert_eq!(run.results(), ["a complete", "b complete"]);
    assert_eq!(run.status().tranche.warnings, NOTHING);
    let lost = run.events(UP, None).into_iter().filter(|event| event["reason"] == "NotificationLost");
    let notes = lost.map(|event| event["note"].to_string()).collect_vec();
    assert_eq!(notes.len(), 6, "{notes:#?}");
    assert_holds(&notes, &["connection refused", "b (complete)"]);
}

#[test]
fn told_to_wait_no_site_starts_until_the_system_has_heard() {
    let settings = json!({ "notify": ["cluster-started"], "onFailure": "Wait" });
    let system = |minute, _: &Value| if minute < 3 { Ok((503, json!("busy"))) } else { allow() };
    let run = with_webhook(two_sites(), settings, system).play_until("2:00");
    run.assert_says(&["webhook", "cannot notify", "503"]);
    assert_eq!(run.play_on().enforced(), ["3:00 a p", "4:00 b p"]);
}

#[test]
fn each_start_is_asked_about_and_waits_until_the_time_that_the_system_names() {
    let system = |minute, body: &Value| match body["questions"][0]["batch"] == 2 && minute < 30 {
        true => Ok((200, json!({ "verdict": "wait", "reason": "match day", "until": "2026-01-01T00:30:00Z" }))),
        false => allow(),
    };
    let run = with_webhook(two_sites(), holding_only(&["rollout", "batch", "cluster"]), system).play_until("29:00");
    run.assert_says(&["webhook", "match day"]);
    let run = run.play_on();
    let expected =
        ["00:00 rollout", "00:00 batch 1", "00:00 cluster", "01:00 batch 2", "30:00 batch 2", "30:00 cluster"];
    assert_eq!(sent(&run, "questions", ["start", "batch"]).into_iter().dedup().collect_vec(), expected);
    assert_eq!(run.ending(), format!("31:00 {COMPLETED}"));
}

#[test]
fn a_site_that_the_system_refuses_is_never_enforced() {
    let system = |_, _: &Value| {
        Ok((200, json!({ "verdict": "allow", "clusters": { "a": { "verdict": "refuse", "reason": "retired" } } })))
    };
    let run = with_webhook(two_sites(), holding_only(&["cluster"]), system).play();
    assert_eq!(run.results(), ["a refused", "b complete"]);
    assert_eq!(run.enforced(), ["0:00 b p"]);
}

#[test]
fn a_system_that_is_down_or_answers_nonsense_opens_no_gate() {
    let system = |minute, _: &Value| match minute {
        0 => Err("connection refused".into()),
        1 => Ok((500, json!({ "verdict": "allow" }))),
        2 => Ok((200, json!({ "ok": true }))),
        _ => allow(),
    };
    for start in ["rollout", "batch", "cluster"] {
        let run = with_webhook(two_sites(), holding_only(&[start]), system).play();
        assert_eq!(run.enforced(), ["3:00 a p", "4:00 b p"], "{start}");
    }
}

#[test]
fn an_allow_is_asked_for_again_while_something_else_holds_the_start() {
    let system = |minute, body: &Value| match (body["data"]["second"].is_null(), minute) {
        (true, 5..) => Ok((200, json!({ "verdict": "refuse" }))),
        (false, ..10) => Ok((200, json!({ "verdict": "wait" }))),
        _ => allow(),
    };
    let hub = with_webhook(two_sites(), holding_only(&["rollout"]), system);
    let second = json!({ "metadata": { "name": "second" }, "spec": { "settings": { "data": { "second": true } } } });
    let second = merged(hub.setup.objects.last().unwrap().1.clone(), second);
    let run = hub.with(Kind::Plugin, second).play();
    assert!(run.ending().starts_with("5:00 False Refused"), "{}", run.ending());
}
