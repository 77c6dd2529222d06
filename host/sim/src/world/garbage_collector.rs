//! Kubernetes' garbage collector, for the owners that Tranche names.

use tranche_api::{Kind, Meta, campaign::campaign_of};

use super::{Hub, server::Write};

/// Deletes the rollouts and templates of an object that has just gone, and a rollout that is made after its campaign has.
pub fn observe(hub: &mut Hub, write: &Write) {
    match (write.kind, &write.old, &write.new) {
        (Kind::ImageBasedGroupUpgrade | Kind::Campaign | Kind::ManagedCluster, Some(owner), None) => {
            for kind in [Kind::ClusterGroupUpgrade, Kind::ImageBasedGroupUpgrade, Kind::ManifestWorkReplicaSet] {
                let owned = hub.server.list(kind).filter(|stored| stored.meta.owner() == Some(&owner.meta.uid));
                for key in owned.map(|stored| stored.meta.key()).collect::<Vec<_>>() {
                    _ = hub.server.delete(kind, &key, None, hub.time());
                }
            }
        }
        (Kind::ClusterGroupUpgrade | Kind::ImageBasedGroupUpgrade, None, Some(new)) if is_orphan(hub, &new.meta) => {
            _ = hub.server.delete(write.kind, &write.key, None, hub.time());
        }
        _ => {}
    }
}

/// Whether a campaign's rollout names an owner that the hub does not have.
fn is_orphan(hub: &Hub, rollout: &Meta) -> bool {
    let mut owners = [Kind::Campaign, Kind::ImageBasedGroupUpgrade].into_iter().flat_map(|kind| hub.server.list(kind));
    campaign_of(rollout).is_some() && rollout.owner().is_some_and(|uid| owners.all(|it| it.meta.uid != *uid))
}
