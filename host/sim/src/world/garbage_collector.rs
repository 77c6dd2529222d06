//! Kubernetes' garbage collector, for the owners that Tranche names.

use tranche_api::Kind;

use super::{Hub, server::Write};

/// Deletes the rollouts and templates of an object that has just gone.
pub fn observe(hub: &mut Hub, write: &Write) {
    let (Kind::ImageBasedGroupUpgrade | Kind::ManagedCluster, Some(owner), None) = (write.kind, &write.old, &write.new)
    else {
        return;
    };
    for kind in [Kind::ClusterGroupUpgrade, Kind::ManifestWorkReplicaSet] {
        let owned = hub.server.list(kind).filter(|stored| stored.meta.owner() == Some(&owner.meta.uid));
        for key in owned.map(|stored| stored.meta.key()).collect::<Vec<_>>() {
            _ = hub.server.delete(kind, &key, None, hub.time());
        }
    }
}
