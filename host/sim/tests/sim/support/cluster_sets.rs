//! Hubs on which a Placement cannot select every cluster.

use tranche_api::plugin::GroupKind;

use super::*;

impl Hub {
    /// Adds a ManagedClusterSet of the clusters with these labels. From then on, Placements need a set binding.
    pub fn cluster_set(self, name: &str, labels: Value) -> Hub {
        let selector = json!({ "selectorType": "LabelSelector", "labelSelector": { "matchLabels": labels } });
        self.with(
            Kind::ManagedClusterSet,
            json!({ "metadata": { "name": name }, "spec": { "clusterSelector": selector } }),
        )
    }

    /// Leaves the policies' namespace with no ManagedClusterSetBinding, so that rollouts need PlacementRules.
    pub fn without_set_binding(self) -> Hub {
        self.cluster_set("global", json!({}))
    }

    pub fn without_rules(mut self) -> Hub {
        let resource = Kind::PlacementRule.resource();
        self.setup.outside.unserved.insert(GroupKind { group: resource.group, kind: resource.kind });
        self
    }
}

/// A ManagedClusterSetBinding in the policies' namespace, with this status of its condition `Bound`.
pub fn set_binding(set: &str, bound: &str) -> Value {
    json!({
        "metadata": { "namespace": "policies", "name": set },
        "spec": { "clusterSet": set },
        "status": { "conditions": [{ "type": "Bound", "status": bound }] },
    })
}
