//! Reads and requests that are spelt out in words, and what came of each.

use serde_json::{Value, json};
use tranche_sdk::{
    Grants, Inspection, Result, context,
    http::Request,
    hub::{self, Object, Query},
    spokes::{self, Seen},
};

/// The first words of a text. Those that it lacks are empty.
fn words<const N: usize>(text: &str) -> [&str; N] {
    let mut words = text.split_whitespace();
    std::array::from_fn(|_| words.next().unwrap_or_default())
}

fn namespace_and_name(key: &str) -> (&str, &str) {
    key.split_once('/').unwrap_or(("", key))
}

fn get(kind: &str, key: &str) -> Result<Option<Object>> {
    let (namespace, name) = namespace_and_name(key);
    hub::get(kind, namespace, name)
}

pub fn terms() -> String {
    format!("dry run {}, events {}", context::dry_run(), context::is_granted(&Grants::default().events()))
}

pub fn hub_read(text: &str) -> Result<String> {
    let [kind, key] = words(text);
    let show = |Object { metadata, body, .. }: Object| {
        json!({ "name": metadata.name, "annotations": metadata.annotations, "body": body }).to_string()
    };
    Ok(get(kind, key)?.map_or("absent".into(), show))
}

pub fn hub_list(text: &str) -> Result<String> {
    let [kind, namespace, labels] = words(text);
    let query = Query::new(kind).namespace(namespace.trim_matches('*')).labels(labels).page_size(2);
    Ok(query.all::<Value>()?.into_iter().map(|object| object.metadata.name).collect::<Vec<_>>().join(" "))
}

pub fn spoke_read(text: &str) -> Result<String> {
    let [cluster, kind, key] = words(text);
    let (namespace, name) = namespace_and_name(key);
    Ok(match spokes::get::<Value>(cluster, kind, namespace, name)? {
        Seen::Pending => "pending".into(),
        Seen::Found(object) => object.to_string(),
        Seen::Absent => "absent".into(),
        Seen::Failed(why) => format!("failed: {why}"),
    })
}

pub fn http(text: &str) -> Result<String> {
    let [method, endpoint, path, header, value] = words(text);
    let request = Request::new(method, endpoint, path);
    let response = if header.is_empty() { request } else { request.header(header, value) }.send()?;
    Ok(format!("{} {}", response.status, response.text()))
}

pub fn inspect(text: &str) -> Result<Inspection> {
    let [kind, key, field] = words(text);
    let Some(object) = get(kind, key)? else { return Ok(Inspection::default()) };
    let remedy = match field {
        "" => object.metadata.finalizers.first().and_then(|name| object.remove_finalizer(name, "it was asked to")),
        _ => Some(object.set(field, true, "it was asked to")),
    };
    Ok(Inspection { findings: vec![object.finding("Misbehaved", text)], remedies: remedy.into_iter().collect() })
}
