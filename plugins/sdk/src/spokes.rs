//! Objects on the clusters in the rollout's plan. A read of another cluster, or beyond the grant `spokeReads`, ends
//! the call.

use serde::de::DeserializeOwned;

use crate::{Result, bindings::base::tranche::plugin::spokes as wit};

/// What the hub knows of an object on a cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Seen<T> {
    /// Nothing yet.
    Pending,
    /// The object as the cluster last sent it. One that is out of reach sends no news.
    Found(T),
    /// The cluster has no such object.
    Absent,
    /// The last read failed, with this message.
    Failed(String),
}

/// One object, whose kind is written `Kind` or `Kind.group`. An error means that it does not have the shape of `T`.
///
/// This never waits: the first read is [`Seen::Pending`], and the plugin is asked again whenever there is news.
pub fn get<T: DeserializeOwned>(cluster: &str, kind: &str, namespace: &str, name: &str) -> Result<Seen<T>> {
    let unreadable = |error| format!("cannot read the {kind} {name} on {cluster}: {error}");
    Ok(match wit::get(cluster, kind, namespace, name) {
        wit::Seen::Pending => Seen::Pending,
        wit::Seen::Found(json) => Seen::Found(serde_json::from_str(&json).map_err(unreadable)?),
        wit::Seen::Absent => Seen::Absent,
        wit::Seen::Failed(why) => Seen::Failed(why),
    })
}
