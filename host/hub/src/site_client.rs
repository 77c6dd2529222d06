//! Reads what the hub shows of sites, with the caller's own credentials.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use tranche_api::{Key, Kind, Name, Object, object::Body, policy::Child};
use tranche_core::operator::ManagedClusters;
use tranche_engine::{Request, RequestError, Verb};

use crate::{cgu_client::CguClient, http::NOT_FOUND, request};

/// How many requests are in flight at once.
const AT_ONCE: usize = 16;

impl CguClient {
    /// The ManagedClusters, or only the one that is named, if it exists.
    pub async fn clusters(&self, only: Option<&Name>) -> Result<ManagedClusters, RequestError> {
        let objects = match only {
            Some(name) => self.find(Kind::ManagedCluster, Key::global(name.clone())).await?.into_iter().collect(),
            None => self.objects(Kind::ManagedCluster, "").await?,
        };
        let cluster =
            |it: Object| if let Body::Cluster(cluster) = it.body { Some((it.key.name, cluster)) } else { None };
        Ok(objects.into_iter().filter_map(cluster).collect())
    }

    /// Those of these child policies that exist. Each is read by name, since a list would carry the whole fleet's.
    pub async fn children(&self, keys: Vec<Key>) -> Result<HashMap<Key, Child>, RequestError> {
        let replies = stream::iter(keys).map(|key| self.find(Kind::Policy, key)).buffer_unordered(AT_ONCE);
        let objects: Vec<Option<Object>> = replies.try_collect().await?;
        let child = |it: Object| if let Body::Child(child) = it.body { Some((it.key, child)) } else { None };
        Ok(objects.into_iter().flatten().filter_map(child).collect())
    }

    async fn find(&self, kind: Kind, key: Key) -> Result<Option<Object>, RequestError> {
        match request::send(&self.0, Request { kind, key, verb: Verb::Get }).await {
            Err(error) if error.code == Some(NOT_FOUND) => Ok(None),
            reply => reply,
        }
    }
}
