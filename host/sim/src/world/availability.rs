//! What the hub writes to a ManagedCluster when it hears from the cluster, or no longer does.

use serde_json::json;
use tranche_api::{Key, Kind, Name, items};

use super::{
    Hub,
    server::{Part, timestamp},
    stored::Stored,
};

const UNREACHABLE: &str = "cluster.open-cluster-management.io/unreachable";

/// Sets a cluster's condition, and gives or takes its taint. Returns whether the cluster exists.
pub fn set(hub: &mut Hub, cluster: &Name, available: bool) -> bool {
    let (key, now) = (Key::global(cluster.clone()), timestamp(hub.time()));
    let (status, reason) =
        if available { ("True", "ManagedClusterAvailable") } else { ("Unknown", "ManagedClusterLeaseUpdateStopped") };
    let patch = json!({ "status": { "conditions": [
        { "type": "ManagedClusterConditionAvailable", "status": status, "reason": reason, "lastTransitionTime": now },
    ]}});
    let Ok(stored) = hub.server.patch(Kind::ManagedCluster, &key, Part::Status, &patch) else { return false };
    if is_unreachable(&stored) == available {
        let spec = stored.spec();
        let others = items(&spec["taints"]).iter().filter(|taint| taint["key"] != UNREACHABLE);
        let ours = (!available).then(|| json!({ "key": UNREACHABLE, "effect": "NoSelect", "timeAdded": now }));
        let taints: Vec<_> = others.cloned().chain(ours).collect();
        let patch = json!({ "spec": { "taints": (!taints.is_empty()).then_some(taints) } });
        _ = hub.server.patch(Kind::ManagedCluster, &key, Part::Main, &patch);
    }
    true
}

/// Whether a ManagedCluster has the taint that keeps it out of a Placement with no toleration.
pub fn is_unreachable(cluster: &Stored) -> bool {
    items(&cluster.spec()["taints"]).iter().any(|taint| taint["key"] == UNREACHABLE)
}
