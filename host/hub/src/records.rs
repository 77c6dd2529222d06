//! The PluginCalls on a hub. Lists ask only for metadata, since the records are large.

use kube::{
    Client, Resource, ResourceExt,
    api::{GetParams, ListParams, PostParams},
};
use serde::Deserialize;
use tranche_api::{
    Meta, Time,
    plugin_call::{EXPIRES_ANNOTATION, FAULT_LABEL, PLUGIN_LABEL, PluginCall},
};
use tranche_engine::RequestError;
use tranche_record::retention;

use crate::{
    CguClient,
    http::{self, DEADLINE},
    request::FIELD_MANAGER,
    watch::Page,
};

#[derive(Deserialize)]
struct Stored {
    metadata: Meta,
}

impl CguClient {
    /// One recorded call.
    pub async fn plugin_call(&self, name: &str) -> Result<PluginCall, RequestError> {
        http::parse(&http::fetch(&self.0, collection().get(name, &GetParams::default()), DEADLINE).await?)
    }
}

/// Creates a record, and gives its name. Room is made first, so the count holds even if a delete is refused.
pub(crate) async fn add(client: &Client, record: &PluginCall) -> Result<String, RequestError> {
    let label = |key| record.labels().get(key).map_or("", String::as_str);
    let mut stored = list(client, &format!("{PLUGIN_LABEL}={}", label(PLUGIN_LABEL))).await?;
    stored.sort_by_key(|meta| (meta.creation_timestamp, meta.version()));
    let signatures: Vec<_> = stored.iter().map(|meta| meta.labels.get(FAULT_LABEL).map_or("", |it| it)).collect();
    for position in retention::surplus(&signatures, label(FAULT_LABEL)) {
        delete(client, &stored[position]).await?;
    }
    let params = PostParams { field_manager: Some(FIELD_MANAGER.into()), ..PostParams::default() };
    let made = http::fetch(client, collection().create(&params, http::json(record)?), DEADLINE).await?;
    Ok(http::parse::<Stored>(&made)?.metadata.name.into())
}

/// Deletes the records that have expired, whether or not their Plugin still exists.
pub(crate) async fn delete_expired(client: &Client, now: Time) -> Result<(), RequestError> {
    for meta in list(client, PLUGIN_LABEL).await? {
        if meta.annotation(EXPIRES_ANNOTATION).is_some_and(|at| at.parse().is_ok_and(|at: Time| at <= now)) {
            delete(client, &meta).await?;
        }
    }
    Ok(())
}

fn collection() -> kube::core::Request {
    kube::core::Request::new(PluginCall::url_path(&(), None))
}

async fn list(client: &Client, selector: &str) -> Result<Vec<Meta>, RequestError> {
    let (mut all, mut params) = (vec![], ListParams::default().labels(selector).limit(500));
    loop {
        let reply = http::fetch(client, collection().list_metadata(&params), DEADLINE).await?;
        let Page { metadata, items } = http::parse::<Page<Stored>>(&reply)?;
        all.extend(items.into_iter().map(|item| item.metadata));
        if metadata.r#continue.is_empty() {
            return Ok(all);
        }
        params.continue_token = Some(metadata.r#continue);
    }
}

async fn delete(client: &Client, meta: &Meta) -> Result<(), RequestError> {
    http::delete(client, &collection(), &meta.name, Some(meta.uid.to_string())).await
}
