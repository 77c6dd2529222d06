//! Alertmanager's silences, as its v2 API shows them. The end-to-end tests serve this too.
//!
//! Nothing expires by itself here, so that no expiry can hide a silence that was left behind.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tranche_api::Time;

/// Clones share their silences. A silence's id is its place among them.
#[derive(Clone, Default)]
pub struct Alertmanager(Arc<Mutex<Vec<Value>>>);

impl Alertmanager {
    /// The status and the body of the reply to a request.
    pub fn answer(&self, method: &str, target: &str, body: &[u8]) -> (u16, String) {
        let mut silences = self.0.lock().unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        let reply = match (method, path) {
            ("GET", "/api/v2/silences") => Some(silences.iter().filter(|it| fits(it, query)).cloned().collect()),
            ("POST", "/api/v2/silences") => create(&mut silences, serde_json::from_slice(body).unwrap()),
            ("DELETE", _) => path.strip_prefix("/api/v2/silence/").and_then(|id| expire(&mut silences, id)),
            _ => None,
        };
        reply.map_or((404, String::new()), |reply| (200, reply.to_string()))
    }

    /// The site of each silence that is in force, sorted.
    pub fn silenced(&self) -> Vec<String> {
        let silences = self.0.lock().unwrap();
        let active = silences.iter().filter(|silence| silence["status"]["state"] == "active");
        let mut sites: Vec<String> = active.map(|it| it["matchers"][0]["value"].as_str().unwrap().into()).collect();
        sites.sort();
        sites
    }

    /// How many silences there have been.
    pub fn made(&self) -> usize {
        self.0.lock().unwrap().len()
    }
}

fn fits(silence: &Value, query: &str) -> bool {
    let [name, value] = ["name", "value"].map(|field| silence["matchers"][0][field].as_str().unwrap());
    query == format!("filter={name}%3D%22{value}%22")
}

fn create(silences: &mut Vec<Value>, mut silence: Value) -> Option<Value> {
    let [start, end] = ["startsAt", "endsAt"].map(|field| silence[field].as_str().unwrap().parse::<Time>().unwrap());
    assert!(start < end && silence["createdBy"].is_string() && silence["comment"].is_string(), "{silence}");
    if let Some(replaced) = silence["id"].as_str() {
        expire(silences, replaced)?;
    }
    let id = silences.len().to_string();
    (silence["id"], silence["status"]) = (json!(id), json!({ "state": "active" }));
    silences.push(silence);
    Some(json!({ "silenceID": id }))
}

fn expire(silences: &mut [Value], id: &str) -> Option<Value> {
    silences.iter_mut().find(|silence| silence["id"] == id)?["status"]["state"] = json!("expired");
    Some(Value::Null)
}
