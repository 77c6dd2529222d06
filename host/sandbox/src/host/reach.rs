//! The imports that reach beyond the call: the hub, the spokes and HTTP.
//!
//! A denial traps, so that no plugin can keep it out of the status. What goes wrong out there is the plugin's to handle.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::time::timeout;
use tranche_api::{Key, Name, labels, owned::Seen};
use tranche_core::{
    grants::{self, Act},
    hook::{Failure, Read},
    outside::{HttpReply, HttpRequest, HubPage, HubQuery, Outside},
};
use wasmtime::Result;

use super::Host;
use crate::{
    answer::{group_kind, printable},
    bindings::{http, hub, spokes},
};

/// The most objects in a page.
const MAX_PAGE: u32 = 500;
/// The status of the reply that a withheld request gets.
const NO_CONTENT: u16 = 204;

impl Host {
    fn outside(&self) -> Result<Arc<dyn Outside>, Failure> {
        self.outside.clone().ok_or(Failure::Invalid("it reached out while it described itself".into()))
    }

    async fn read_hub(&mut self, query: HubQuery) -> Result<Result<hub::Page, String>> {
        grants::check(&self.call.grants, Act::ReadHub(&query.kind, &query.namespace)).map_err(Failure::from)?;
        let page = self.read_granted(query).await?;
        Ok(page.map(|HubPage { objects, next }| hub::Page {
            objects: objects.iter().map(Value::to_string).collect(),
            next,
        }))
    }

    /// Reads hub objects that a grant covers.
    pub(super) async fn read_granted(&mut self, query: HubQuery) -> Result<Result<HubPage, String>> {
        self.budget.spend_request()?;
        if let Err(fault) = check_names(&query) {
            return Ok(Err(fault));
        }
        let kind = query.kind.clone();
        let key = query.name.clone().map_or_else(Key::default, |name| Key::new(query.namespace.clone(), name));
        self.read(Read::Hub(kind.clone(), key.clone()), &key.to_string())?;
        let page = self.outside()?.read_hub(query, self.budget.reply_bytes()).await;
        Ok(page.map(|HubPage { objects, next }| HubPage {
            objects: objects.into_iter().map(|object| grants::redact(&kind, object)).collect(),
            next,
        }))
    }
}

/// Lets through only what means itself in a URL. Some kinds have names that are no subdomains, such as `system:node`.
fn check_names(HubQuery { namespace, name, .. }: &HubQuery) -> Result<(), String> {
    let is_name = |name: &str| {
        name.len() <= 253
            && name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || "-._:@".contains(c))
    };
    match name {
        _ if !namespace.is_empty() && !labels::is_subdomain(namespace) => {
            Err(format!("{namespace:?} is not a legal namespace"))
        }
        Some(name) if !is_name(name) => Err(format!("{name:?} is not a legal name")),
        _ => Ok(()),
    }
}

fn query(kind: &str, namespace: &str) -> HubQuery {
    HubQuery { kind: group_kind(kind), namespace: printable(namespace).into(), ..HubQuery::default() }
}

impl hub::Host for Host {
    async fn get(&mut self, kind: String, namespace: String, name: String) -> Result<Result<Option<String>, String>> {
        let one = HubQuery { name: Some(printable(&name).into()), limit: 1, ..query(&kind, &namespace) };
        Ok(self.read_hub(one).await?.map(|mut page| page.objects.pop()))
    }

    async fn list_page(&mut self, asked: hub::Query, after: Option<String>) -> Result<Result<hub::Page, String>> {
        let hub::Query { kind, namespace, labels, page_size } = asked;
        self.read_hub(HubQuery { labels, after, limit: page_size.clamp(1, MAX_PAGE), ..query(&kind, &namespace) }).await
    }
}

impl spokes::Host for Host {
    fn get(&mut self, cluster: String, kind: String, namespace: String, name: String) -> Result<spokes::Seen> {
        self.budget.spend_call()?;
        let (cluster, kind) = (printable(&cluster), group_kind(&kind));
        let read = self.call.spokes.read(&self.call.grants, &cluster, &kind, &namespace, &name);
        let (seen, read) = read.map_err(Failure::from)?;
        if let Some(read) = read {
            self.read(read, &[cluster, namespace, name].concat())?;
        }
        Ok(match seen {
            Seen::Pending => spokes::Seen::Pending,
            Seen::Found(json) => spokes::Seen::Found(json.to_string()),
            Seen::Absent => spokes::Seen::Absent,
            Seen::Failed(why) => spokes::Seen::Failed(why),
        })
    }
}

impl http::Host for Host {
    async fn send(&mut self, request: http::Request) -> Result<Result<http::Response, String>> {
        self.budget.spend_request()?;
        let http::Request { endpoint, method, path, headers, body, timeout_millis } = request;
        let request = HttpRequest { endpoint: Name::from(endpoint), method, path, headers, body };
        // Checked as if for real, so that a dry run shows the denials that a real one would meet.
        let endpoint = grants::http::check(&self.call.grants, &request, false).map_err(Failure::from)?;
        let method = request.method.to_ascii_uppercase();
        if self.call.dry_run && method != "GET" {
            let line = printable(&format!("{method} {} {}", request.endpoint, request.path));
            self.budget.spend_output(&line)?;
            self.withheld.push(line);
            return Ok(Ok(http::Response { status: NO_CONTENT, headers: vec![], body: vec![] }));
        }
        let outside = self.outside()?;
        let reply = outside.http(endpoint, request, self.call.dry_run, self.budget.reply_bytes());
        let patience = timeout_millis.map_or(Duration::MAX, |millis| Duration::from_millis(millis.into()));
        let reply =
            timeout(patience, reply).await.unwrap_or_else(|_| Err(format!("no reply came within {patience:?}")));
        Ok(reply.map(|HttpReply { status, headers, body }| http::Response { status, headers, body }))
    }
}
