//! How the rollout's clusters have fared. Reading it counts as reading [`context::progress`](crate::context::progress).

use std::collections::BTreeMap;

pub use wit::{EarlierRollout, LabelGroup, by_label, by_start_label, earlier, record_labels};

use crate::{Time, bindings::base::tranche::plugin::results as wit};

/// A selected cluster.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterResult {
    /// Its name.
    pub name: String,
    /// `Waiting` or `InFlight`; or else its result: `Complete`, `AlreadyCompliant`, `NotBound`, `TimedOut`, `Failed`,
    /// `Refused`, `Removed`, `NeverStarted`, `Skipped` or `Deselected`. Take any other for one that is no success.
    pub status: String,
    /// Why, for people; empty if there is nothing to explain.
    pub reason: String,
    /// Its batch, from 1, if it is in the plan.
    pub batch: Option<u32>,
    /// When it started, if that is known.
    pub started_at: Option<Time>,
    /// When it ended, if that is known.
    pub ended_at: Option<Time>,
    /// When it times out, if it is in flight.
    pub deadline: Option<Time>,
    /// Its labels now.
    pub labels: BTreeMap<String, String>,
}

/// Every selected cluster: those in the plan in order, and then the others. Each comes with the labels of these keys,
/// or given `None` with all its labels.
pub fn get(label_keys: Option<&[String]>) -> Vec<ClusterResult> {
    let time = |millis: Option<u64>| millis.map(|unix_millis| Time { unix_millis });
    let result = |result: wit::ClusterResult| ClusterResult {
        name: result.name,
        status: result.status,
        reason: result.reason,
        batch: result.batch,
        started_at: time(result.started_at),
        ended_at: time(result.ended_at),
        deadline: time(result.deadline),
        labels: result.labels.into_iter().collect(),
    };
    wit::get(label_keys).into_iter().map(result).collect()
}
