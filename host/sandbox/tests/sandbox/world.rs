//! A made-up world beyond the sandbox, which notes what it is asked.

use std::{
    fs, future,
    sync::{Arc, Mutex},
};

use serde_json::{Value, json};
use tranche_api::plugin::{Endpoint, Source};
use tranche_core::outside::{Fetched, HttpReply, HttpRequest, HubPage, HubQuery, Later, Outside};

/// Every kind has the objects `a`, `b` and `c`. The name `slow` never answers, and `down` gives an error.
#[derive(Default)]
pub struct World {
    asked: Mutex<Vec<String>>,
}

pub fn world() -> Arc<World> {
    Arc::default()
}

impl World {
    pub fn asked(&self) -> Vec<String> {
        self.asked.lock().unwrap().clone()
    }

    fn answer<T: Send + 'static>(&self, asked: String, answer: T) -> Later<'_, T> {
        self.asked.lock().unwrap().push(asked.clone());
        match asked {
            _ if asked.contains("slow") => Box::pin(future::pending()),
            _ if asked.contains("down") => Box::pin(future::ready(Err("connection refused".into()))),
            _ => Box::pin(future::ready(Ok(answer))),
        }
    }
}

fn object(name: &str) -> Value {
    let metadata = json!({
        "name": name, "namespace": "sites", "uid": "u", "resourceVersion": "7",
        "finalizers": ["f"], "annotations": { "note": "hunter2" },
    });
    json!({ "metadata": metadata, "data": { "password": "hunter2" } })
}

impl Outside for World {
    /// Reads the file whatever the pin is.
    fn fetch<'a>(&'a self, source: &'a Source, pin: Option<&'a str>) -> Later<'a, Fetched> {
        self.asked.lock().unwrap().push(format!("fetch {pin:?}"));
        let bytes = fs::read(source.file.as_ref().unwrap()).map_err(|error| error.to_string());
        Box::pin(future::ready(bytes.map(|bytes| Fetched { bytes, resolved: "artifact".into() })))
    }

    fn read_hub(&self, query: HubQuery, most_bytes: usize) -> Later<'_, HubPage> {
        let HubQuery { kind, namespace, name, labels, after, limit } = query;
        let is_wanted = |one: &&str| name.as_ref().is_none_or(|name| name == one) && Some(*one) > after.as_deref();
        let mut names: Vec<_> = ["a", "b", "c"].into_iter().filter(is_wanted).collect();
        let next = (names.len() > limit as usize).then(|| names[limit as usize - 1].into());
        names.truncate(limit as usize);
        let asked = format!("{kind} {namespace}/{}?{labels} in {most_bytes}", name.unwrap_or_default());
        self.answer(asked, HubPage { objects: names.into_iter().map(object).collect(), next })
    }

    fn http<'a>(&'a self, to: &'a Endpoint, request: HttpRequest, _: bool, most_bytes: usize) -> Later<'a, HttpReply> {
        let asked = format!("{} {}{} {:?} in {most_bytes}", request.method, to.url, request.path, request.headers);
        self.answer(asked, HttpReply { status: 200, headers: vec![], body: "agreed".into() })
    }
}
