//! What Tranche reads of a ManagedCluster.

use serde::Deserialize;

use crate::{
    Labels, Name,
    condition::Truth,
    object::{Parts, parse_part},
};

/// A managed cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Cluster {
    /// Its name, which is also that of its namespace on the hub.
    pub name: Name,
    /// Its uid.
    pub uid: Name,
    /// Its labels.
    pub labels: Labels,
    /// Its annotations.
    pub annotations: Labels,
    /// Whether the hub hears from it.
    pub available: Truth,
}

/// Someone else's condition, which may lack any field.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct LooseCondition {
    #[serde(rename = "type")]
    pub type_: Name,
    pub status: Name,
    pub reason: Name,
    pub message: String,
}

/// A status of which only the conditions are read.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct LooseStatus {
    conditions: Vec<LooseCondition>,
}

impl LooseStatus {
    pub fn condition(parts: &Parts, type_: &str) -> Option<LooseCondition> {
        let status: LooseStatus = parse_part("status", parts.status).ok()?;
        status.conditions.into_iter().find(|condition| condition.type_ == type_)
    }
}

impl Cluster {
    /// A cluster that is being deleted counts as gone, so that no rollout holds its teardown up.
    pub(crate) fn read(parts: Parts) -> Option<Cluster> {
        let available = match LooseStatus::condition(&parts, "ManagedClusterConditionAvailable") {
            Some(condition) if condition.status == "True" => Truth::True,
            Some(condition) if condition.status == "False" => Truth::False,
            _ => Truth::Unknown,
        };
        let meta = parts.metadata;
        let cluster =
            Cluster { name: meta.name, uid: meta.uid, labels: meta.labels, annotations: meta.annotations, available };
        meta.deletion_timestamp.is_none().then_some(cluster)
    }
}
