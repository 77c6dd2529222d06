//! Reads one site, and doubts what it reads.

use serde::de::DeserializeOwned;
use tranche_sdk::{
    clusters::{self, Cluster},
    spokes::{self, Seen},
};

use crate::{
    health::Health,
    mentions::operators_to_read,
    minute::Minute,
    objects::{ClusterOperator, ClusterVersion},
    settings::Settings,
    verdict::Sight,
};

pub const CLUSTER_VERSION: &str = "ClusterVersion.config.openshift.io";
pub const CLUSTER_OPERATOR: &str = "ClusterOperator.config.openshift.io";

/// The label in which the hub gives the state of the add-on that fills views in.
const VIEW_AGENT: &str = "feature.open-cluster-management.io/addon-work-manager";

pub fn health(site: &str, settings: &Settings, now: Minute) -> Health {
    let Some(cluster) = clusters::get(&[site.into()]).pop() else {
        return Health::unknown("its ManagedCluster is gone");
    };
    // The views of a site that is out of reach are read all the same, which keeps them for its return.
    match (sight(site, settings, now), silence(&cluster)) {
        (_, Some(why)) | (Err(why), None) => Health::unknown(why),
        (Ok(sight), None) => staleness(&cluster, &sight.version).map_or_else(|| sight.health(), Health::unknown),
    }
}

/// Why no news comes from the site. Its views then go on showing the past.
fn silence(cluster: &Cluster) -> Option<String> {
    if cluster.available != Some(true) {
        return Some("the hub does not hear from it, as when a single node reboots".into());
    }
    let agent = cluster.label(VIEW_AGENT).filter(|state| *state != "available")?;
    Some(format!("its views are stale: its work-manager add-on is {agent}"))
}

/// A view has no time on it, but is shown to be old by a version that the hub has heard of and it has not.
fn staleness(cluster: &Cluster, version: &ClusterVersion) -> Option<String> {
    let heard = cluster.label("openshiftVersion").filter(|heard| !heard.is_empty())?;
    let is_shown = version.status.history.iter().any(|update| update.version == heard);
    (!is_shown).then(|| format!("its views are stale: the hub knows it at {heard}, which they do not show"))
}

fn sight<'a>(site: &str, settings: &'a Settings, now: Minute) -> Result<Sight<'a>, String> {
    let version: ClusterVersion = match read(site, CLUSTER_VERSION, "version")? {
        Seen::Found(version) => version,
        Seen::Absent => return Err("it has no ClusterVersion".into()),
        _ => return Err("no view of its ClusterVersion yet".into()),
    };
    // Each is read before any error counts, since a view that is not read is deleted.
    let seen =
        operators_to_read(&version, settings).into_iter().map(|name| (read(site, CLUSTER_OPERATOR, &name), name));
    let mut sight = Sight { version, operators: vec![], awaited: vec![], settings, now };
    for (seen, name) in seen.collect::<Vec<_>>() {
        match seen? {
            Seen::Found(ClusterOperator { status, .. }) => sight.operators.push((name, status)),
            // Its capability is not installed, or the update has yet to create it.
            Seen::Absent => {}
            _ => sight.awaited.push(name),
        }
    }
    Ok(sight)
}

/// A read that failed is an error, as is an object of another shape.
fn read<T: DeserializeOwned>(site: &str, kind: &str, name: &str) -> Result<Seen<T>, String> {
    match spokes::get(site, kind, "", name).map_err(|error| error.to_string())? {
        Seen::Failed(why) => Err(format!("it cannot be read: {why}")),
        seen => Ok(seen),
    }
}
