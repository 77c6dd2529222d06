//! The hooks, against a host that notes what is asked of it.

mod answers;
mod expressions;
mod problems;
mod reads;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use tranche_sdk::{Passage, Point, Progress, Result, Selection, Subject, Time, clusters::Cluster, spokes::Seen};

use crate::{
    hooks,
    host::{Access, Host},
    settings::Settings,
};

/// Thursday 1 January 2026, 00:10:30 UTC.
const NOW: u64 = 1_767_226_230_000;

/// Each site's `version`, `users` and `tier`. Only `c` is offline.
const SITES: [(&str, &str, &str, Option<&str>); 3] =
    [("a", "4.16.10", "900", Some("gold")), ("b", "4.9.2", "1000", Some("lab")), ("c", "4.16.9", "900", None)];

#[derive(Default)]
struct Fake(Mutex<Vec<String>>);

impl Fake {
    fn note(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }

    fn asked(&self) -> Vec<String> {
        self.0.lock().unwrap().clone()
    }
}

impl Host for Fake {
    fn now(&self) -> Time {
        Time { unix_millis: NOW }
    }

    fn ask_again(&self, at: Time) {
        self.note(format!("again in {}s", (at.unix_millis - NOW) / 1000));
    }

    fn is_granted(&self, access: &Access) -> bool {
        matches!(
            access,
            Access::Hub("ConfigMap", None | Some("data")) | Access::Spoke("Node") | Access::Http("tickets")
        )
    }

    fn cgu(&self, pointer: &str) -> Result<Option<Value>> {
        self.note(format!("cgu {pointer}"));
        Ok(json!({ "metadata": { "name": "up" }, "spec": { "timeout": 240 } }).pointer(pointer).cloned())
    }

    fn progress(&self) -> (Progress, u32) {
        self.note("progress".into());
        let deadline = Some(Time { unix_millis: NOW + 3_600_000 });
        (Progress { started: true, planned: 10, complete: 4, timed_out: 1, deadline, ..Progress::default() }, 2)
    }

    fn cluster(&self, name: &str) -> Option<Cluster> {
        self.note(format!("cluster {name}"));
        let (_, version, users, tier) = *SITES.iter().find(|site| site.0 == name)?;
        let labels = [("version", version), ("users", users)].into_iter().chain(tier.map(|tier| ("tier", tier)));
        let labels = labels.map(|(key, value)| (key.into(), value.into())).collect();
        let annotations = vec![("example.com/zone".into(), "Asia/Tokyo".into())];
        Some(Cluster { name: name.into(), labels, annotations, available: (name != "c").then_some(true) })
    }

    fn steady_since(&self, name: &str) -> Option<Time> {
        (name == "a").then_some(Time { unix_millis: NOW - 300_000 })
    }

    fn hub_get(&self, _: &str, _: &str, name: &str) -> Result<Option<Value>> {
        self.note(format!("hub {name}"));
        match name {
            "table" => Ok(Some(json!({ "data": { "a": "go", "b": "stop" } }))),
            "down" => Err("the API server is away".into()),
            _ => Ok(None),
        }
    }

    fn hub_list(&self, _: &str, _: &str, selector: &str) -> Result<Vec<Value>> {
        Ok(vec![json!({ "selector": selector })])
    }

    fn spoke_get(&self, site: &str, _: &str, _: &str, name: &str) -> Result<Seen<Value>> {
        self.note(format!("spoke {site}"));
        Ok(match site {
            _ if name != "n" => Seen::Absent,
            "a" => Seen::Found(json!({ "ready": true })),
            "b" => Seen::Pending,
            _ => Seen::Failed("forbidden".into()),
        })
    }

    fn http_get(&self, _: &str, path: &str) -> Result<Value> {
        self.note(format!("http {path}"));
        if path == "/7" { Ok(json!({ "approved": true })) } else { Err("the endpoint answered 404".into()) }
    }
}

fn settings(json: Value) -> Settings {
    serde_json::from_value(json).unwrap()
}

/// A gate's answer for each of the sites, or its error; and what it asked of the host.
fn ask(json: Value, point: Point, sites: &str) -> (Vec<String>, Vec<String>) {
    let host = Arc::new(Fake::default());
    let subject = |site: &str| Subject { cluster: (!site.is_empty()).then(|| site.into()), ..Subject::default() };
    let subjects: Vec<_> = sites.split(' ').map(subject).collect();
    let tell = |passage| match passage {
        Passage::Allow(_) => "allow".into(),
        Passage::Wait(why, _) => format!("wait: {why}"),
        Passage::Refuse(why) => format!("refuse: {why}"),
    };
    let answers = match hooks::gate(&settings(json), host.clone(), &point, &subjects) {
        Ok(decisions) => decisions.into_iter().map(|decision| tell(decision.passage)).collect(),
        Err(error) => vec![format!("error: {error}")],
    };
    (answers, host.asked())
}

fn gate(json: Value, sites: &str) -> Vec<String> {
    ask(json, Point::ClusterGate, sites).0
}

/// Settings with one rule at the cluster gate.
fn one(expression: &str) -> Value {
    json!({ "params": { "limit": 3, "ratio": 0.5, "tiers": ["gold"] }, "clusterGate": [{ "expression": expression }] })
}

fn select(json: Value, candidates: &str) -> Result<Selection, String> {
    let candidates = candidates.split(' ').map(String::from).collect();
    hooks::select(&settings(json), Arc::new(Fake::default()), candidates).map_err(|error| error.to_string())
}

fn problems(json: Value) -> Vec<String> {
    let problems = hooks::validate(&settings(json), Arc::new(Fake::default()));
    problems.into_iter().map(|problem| format!("{}: {}", problem.field, problem.message)).collect()
}
