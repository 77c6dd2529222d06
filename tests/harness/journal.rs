//! Every write to a fleet's objects, read from etcd. Unlike a watch, that has all kinds in one order, and no gap where
//! the API server was down. It goes back five minutes at least.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Fleet, TIMEOUT, objects::block_on, replica::client, version};

/// One write.
#[derive(Clone)]
pub struct Entry {
    /// The `resourceVersion` that it made.
    pub version: u64,
    /// Where etcd keeps the object.
    pub key: String,
    /// What it left; `null` if it deleted the object.
    pub object: Value,
}

impl Fleet<'_> {
    /// The writes so far to the fleet's ManagedClusters, and to the custom resources in its own and its sites' namespaces.
    pub fn journal(&self) -> Vec<Entry> {
        let first = version(&self.hub.core("Namespace", "").get(self.name).unwrap());
        let entries = block_on(events_since(&self.hub.plane.etcd_url, first)).into_iter().filter_map(|event| {
            let key = String::from_utf8(decode(&event["kv"]["key"])).unwrap();
            let ["", "registry", group, _, scope, ..] = key.split('/').collect::<Vec<_>>()[..] else { return None };
            let is_wanted = group.contains('.') && (scope == self.name || self.sites.iter().any(|site| site == scope));
            is_wanted.then(|| {
                let object = (event["type"] != "DELETE").then(|| decode(&event["kv"]["value"]));
                let object = object.map_or(Value::Null, |json| serde_json::from_slice(&json).unwrap());
                Entry { version: number(&event["kv"]["mod_revision"]), key, object }
            })
        });
        entries.collect()
    }
}

/// Watches every key through etcd's JSON gateway, from a revision up to the present one.
async fn events_since(etcd: &str, first: u64) -> Vec<Value> {
    let all = BASE64_STANDARD.encode([0]);
    let watch = json!({ "create_request": { "key": all, "range_end": all, "start_revision": first } });
    let request = client(|client| client.timeout(TIMEOUT)).post(format!("{etcd}/v3/watch"));
    let mut reply = request.body(watch.to_string()).send().await.unwrap().error_for_status().unwrap();
    let (mut text, mut events, mut present) = (Vec::new(), Vec::<Value>::new(), None);
    while present.is_none() || events.last().map(|event| number(&event["kv"]["mod_revision"])) < present {
        let Some(end) = text.iter().position(|byte| *byte == b'\n') else {
            text.extend(reply.chunk().await.unwrap().expect("etcd keeps a watch open"));
            continue;
        };
        let mut message: Value = serde_json::from_slice(text.drain(..=end).as_slice()).unwrap();
        assert!(message["result"].is_object() && message["result"]["canceled"].is_null(), "etcd says {message}");
        present.get_or_insert(number(&message["result"]["header"]["revision"]));
        events.append(message["result"]["events"].as_array_mut().unwrap_or(&mut vec![]));
    }
    events
}

fn decode(text: &Value) -> Vec<u8> {
    BASE64_STANDARD.decode(text.as_str().unwrap()).unwrap()
}

fn number(text: &Value) -> u64 {
    text.as_str().unwrap().parse().unwrap()
}
