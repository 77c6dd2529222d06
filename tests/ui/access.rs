//! Who gets nothing from the server.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};
use tranche_api::steering::Verb;

use super::{requests, serve};
use crate::harness::{Fleet, Hub, Ui, unique};

/// The whole reply.
fn send(ui: &Ui, request: &str, headers: &str, body: &Value) -> String {
    let (mut stream, body, mut reply) = (TcpStream::connect(&ui.host).unwrap(), body.to_string(), String::new());
    let head = format!("{request} HTTP/1.1\r\n{headers}\r\nConnection: close\r\nContent-Length: {}", body.len());
    stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).unwrap();
    stream.read_to_string(&mut reply).unwrap();
    reply
}

pub fn steer(ui: &Ui, order: &Value) -> String {
    send(ui, "POST /api/steer", &format!("Host: {}\r\nAuthorization: Bearer {}", ui.host, ui.key), order)
}

#[test]
fn another_user_and_another_site_can_neither_read_nor_steer() {
    let fleet = Fleet::new(Hub::shared(), unique!("private"), 1);
    fleet.add_policy("platform");
    fleet.hold("private-1");
    fleet.roll_out("up", json!({ "managedPolicies": ["platform"] }));
    let ui = serve(&fleet);
    let subject = json!({ "kind": "rollout", "namespace": "private", "name": "up" });
    let pause = json!({ "verb": "pause", "subject": subject, "reason": "storm", "dryRun": false });
    let (host, key) = (format!("Host: {}", ui.host), format!("Authorization: Bearer {}", ui.key));

    for (headers, status) in [
        (host.clone(), 401),
        (format!("{host}\r\nAuthorization: Bearer {}", "0".repeat(ui.key.len())), 401),
        (format!("{host}\r\nCookie: key={}", ui.key), 401),
        (format!("{host}\r\n{key}\r\nOrigin: http://other.example"), 403),
        (format!("Host: rebound.example\r\n{key}"), 403),
    ] {
        for request in ["POST /api/view", "POST /api/steer"] {
            let reply = send(&ui, request, &headers, &pause);
            assert!(reply.starts_with(&format!("HTTP/1.1 {status}")), "{request} {headers}: {reply}");
        }
    }
    assert_eq!(requests(&fleet, Verb::Pause).len(), 0);
    assert!(steer(&ui, &pause).contains("private/up paused"));

    let page = send(&ui, "GET /", &host, &Value::Null);
    assert!(page.contains("default-src 'none'") && page.contains("frame-ancestors 'none'"), "{page}");
    assert!(!page.contains(&ui.key));
    let (address, port) = ui.host.split_once(':').unwrap();
    assert_eq!(address, "127.0.0.1");
    fleet.cli().says(&format!("ui --port {port}"), 2, &format!("cannot listen on port {port}"));
}
