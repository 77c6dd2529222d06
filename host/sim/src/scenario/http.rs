//! Replies to plugins' HTTP requests, as scenarios write them.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tranche_api::Name;
use tranche_core::outside::HttpReply;

use super::{WholeNumber, time::Offset};
use crate::{
    input::{InputError, Place},
    outside::CannedReply,
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a mapping with keys such as endpoint, path and status")]
struct ReplyFields {
    endpoint: Name,
    method: Option<String>,
    path: Option<String>,
    at: Option<Offset>,
    status: Option<WholeNumber>,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    body: Option<String>,
    json: Option<Value>,
    fails: Option<String>,
}

pub(super) fn read(place: &Place, value: &Value) -> Result<CannedReply, InputError> {
    let ReplyFields { endpoint, method, path, at, status, mut headers, body, json, fails } = place.parse(value)?;
    if body.is_some() && json.is_some() {
        return Err(place.key("json").error("give either body or json"));
    }
    if fails.is_some() && (status.is_some() || body.is_some() || json.is_some() || !headers.is_empty()) {
        return Err(place.key("fails").error("a request that fails gets no reply: leave status, headers and body out"));
    }
    let status = status.map_or(200, |status| status.0);
    let status = (u16::try_from(status).ok().filter(|status| (200..600).contains(status)))
        .ok_or_else(|| place.key("status").error(format!("{status} is not an HTTP status from 200 to 599")))?;
    headers = headers.into_iter().map(|(name, value)| (name.to_lowercase(), value)).collect();
    if json.is_some() {
        headers.entry("content-type".into()).or_insert("application/json".into());
    }
    let body = body.or(json.map(|json| json.to_string())).unwrap_or_default().into_bytes();
    let reply = fails.map_or(Ok(HttpReply { status, headers: headers.into_iter().collect(), body }), Err);
    Ok(CannedReply { endpoint, method, path, from: at.map(|at| at.0), reply })
}
