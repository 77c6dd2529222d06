//! Requests that the controller makes for plugins.

use serde_json::{Value, json};

use super::{misbehave, roll_out_with, with};
use crate::harness::{Fleet, Hub, Plugin, Server, unique, until};

fn tickets(server: &Server) -> Value {
    json!({ "name": "tickets", "url": format!("{}/api", server.url()), "methods": ["GET", "POST"] })
}

#[test]
fn a_request_waits_for_its_secret_and_then_carries_credentials_that_nobody_sees() {
    let (hub, server) = (Hub::shared(), Server::answering(201, "ticket 42"));
    let fleet = Fleet::new(hub, unique!("caller"), 1);
    fleet.add_policy("platform");
    let credentials = json!({ "type": "Header", "secret": { "namespace": "caller", "name": "token" } });
    let grants = json!({ "http": [with(tickets(&server), "credentials", credentials)] });
    let plugin = Plugin::create(hub, fleet.id, misbehave("cluster-start", "http", "POST tickets /changes?a=b", grants));
    let rollout = roll_out_with(&fleet, "caller", "caller-1");

    rollout.until_plugin_says("caller", "Secret caller/token does not exist");
    assert_eq!(server.lines(), [""; 0]);
    let secret = json!({ "metadata": { "name": "token" }, "stringData": { "value": "Bearer hunter2\n" } });
    hub.core("Secret", "caller").create(secret);
    rollout.until_plugin_says("caller", "201 ticket 42");

    assert_eq!(server.lines()[0], "POST /api/changes?a=b");
    assert_eq!(server.requests()[0].headers()["authorization"], "Bearer hunter2");
    assert!(!format!("{} {} {}", rollout.get(), plugin.get(), hub.log().unwrap()).contains("hunter2"));
    rollout.delete();
}

#[test]
fn a_required_plugin_in_monitor_mode_sends_only_gets_and_records_the_rest() {
    let (hub, server) = (Hub::shared(), Server::answering(200, ""));
    let fleet = Fleet::new(hub, unique!("watched"), 1);
    fleet.add_policy("platform");
    for (name, request) in [("get", "GET tickets /changes"), ("post", "POST tickets /changes")] {
        let spec = misbehave("cluster-start", "http-quietly", request, json!({ "http": [tickets(&server)] }));
        let spec = with(with(spec, "monitor", json!(true)), "requiredNamespaces", json!(["watched"]));
        Plugin::create(hub, fleet.id.and(name), spec).until_serving();
    }
    fleet.roll_out("upgrade", json!({ "managedPolicies": ["platform"] })).until_succeeded(&["watched-1"]);

    assert_eq!(server.lines(), ["GET /api/changes"]);
    let event = until("the request is recorded", || {
        hub.core("Event", "watched").list().into_iter().find(|event| event["reason"] == "PluginMonitored")
    });
    assert!(event["message"].as_str().unwrap().contains("would send POST tickets /changes"), "{event}");
}
