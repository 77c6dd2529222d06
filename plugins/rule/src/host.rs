//! All that rules ask of the host, behind a trait so that they can be tested natively.

use std::{slice, time::Duration};

use serde_json::{Value, json};
use tranche_sdk::{
    Grants, Progress, Result, Time,
    clusters::{self, Cluster},
    context, http,
    hub::{self, Object},
    spokes::{self, Seen},
};

/// Less than the default limit of a call, so that an endpoint that hangs is named.
const HTTP_TIMEOUT: Duration = Duration::from_secs(3);

/// A read that needs a grant.
pub enum Access<'a> {
    /// A kind, and its namespace if that is known.
    Hub(&'a str, Option<&'a str>),
    Spoke(&'a str),
    Http(&'a str),
}

pub trait Host: Send + Sync {
    fn now(&self) -> Time;
    fn ask_again(&self, at: Time);
    fn is_granted(&self, access: &Access) -> bool;
    fn cgu(&self, pointer: &str) -> Result<Option<Value>>;
    /// With the number of retries.
    fn progress(&self) -> (Progress, u32);
    fn cluster(&self, name: &str) -> Option<Cluster>;
    fn steady_since(&self, name: &str) -> Option<Time>;
    fn hub_get(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>>;
    fn hub_list(&self, kind: &str, namespace: &str, selector: &str) -> Result<Vec<Value>>;
    fn spoke_get(&self, site: &str, kind: &str, namespace: &str, name: &str) -> Result<Seen<Value>>;
    /// The body of a 2xx reply.
    fn http_get(&self, endpoint: &str, path: &str) -> Result<Value>;
}

/// The host that runs the component.
pub struct Sandbox;

impl Host for Sandbox {
    fn now(&self) -> Time {
        context::now()
    }

    fn ask_again(&self, at: Time) {
        context::ask_again(at);
    }

    fn is_granted(&self, access: &Access) -> bool {
        let none = Grants::default();
        context::is_granted(&match *access {
            Access::Hub(kind, Some("")) => none.hub_reads(kind, &["*"]),
            Access::Hub(kind, namespace) => none.hub_reads(kind, namespace.as_slice()),
            Access::Spoke(kind) => none.spoke_reads(kind),
            Access::Http(endpoint) => none.http(endpoint, &["GET"]),
        })
    }

    fn cgu(&self, pointer: &str) -> Result<Option<Value>> {
        context::cgu(pointer)
    }

    fn progress(&self) -> (Progress, u32) {
        (context::progress(), context::retries())
    }

    fn cluster(&self, name: &str) -> Option<Cluster> {
        clusters::get(slice::from_ref(&name.to_owned())).pop()
    }

    fn steady_since(&self, name: &str) -> Option<Time> {
        clusters::steady_since(name)
    }

    fn hub_get(&self, kind: &str, namespace: &str, name: &str) -> Result<Option<Value>> {
        Ok(hub::get(kind, namespace, name)?.map(whole))
    }

    fn hub_list(&self, kind: &str, namespace: &str, selector: &str) -> Result<Vec<Value>> {
        let objects = hub::Query::new(kind).namespace(namespace).labels(selector).page_size(500).all()?;
        Ok(objects.into_iter().map(whole).collect())
    }

    fn spoke_get(&self, site: &str, kind: &str, namespace: &str, name: &str) -> Result<Seen<Value>> {
        spokes::get(site, kind, namespace, name)
    }

    fn http_get(&self, endpoint: &str, path: &str) -> Result<Value> {
        let request = http::Request::get(endpoint, path).header("Accept", "application/json");
        request.timeout(HTTP_TIMEOUT).send()?.success()?.json()
    }
}

/// Puts back the metadata that the SDK has taken out. As in Kubernetes, a time that is not set is absent.
fn whole(Object { metadata: meta, mut body, .. }: Object) -> Value {
    let owner =
        |it: &hub::Owner| json!({ "apiVersion": it.api_version, "kind": it.kind, "name": it.name, "uid": it.uid });
    body["metadata"] = json!({
        "name": meta.name,
        "namespace": meta.namespace,
        "uid": meta.uid,
        "generation": meta.generation,
        "labels": meta.labels,
        "annotations": meta.annotations,
        "finalizers": meta.finalizers,
        "ownerReferences": meta.owner_references.iter().map(owner).collect::<Value>(),
    });
    for (field, time) in
        [("creationTimestamp", meta.creation_timestamp), ("deletionTimestamp", meta.deletion_timestamp)]
    {
        if let Some(time) = time {
            body["metadata"][field] = time.into();
        }
    }
    body
}
