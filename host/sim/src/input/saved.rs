//! Reads a hub's rollouts, clusters and child policies, with their statuses, its CRDs and its recorded calls, as
//! `kubectl get -o yaml` saves them.

use std::{collections::HashMap, path::Path, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use serde_json::Value;
use tranche_api::{Key, Kind, Meta, Object, cgu::Cgu, labels, object::Body, plugin_call::PluginCall, policy::Child};
use tranche_core::operator::ManagedClusters;

use super::{InputError, InputErrors, Manifest, Place, Source, drop_nulls, objects_in};

const CGU: Kind = Kind::ClusterGroupUpgrade;

/// What the operator's commands read of a source. A fault in a cluster or a policy is only for those that need them.
pub struct SavedHub {
    name: String,
    /// The ClusterGroupUpgrades.
    pub cgus: Vec<Arc<Cgu>>,
    /// The Campaigns, and the ImageBasedGroupUpgrades that they have made.
    pub campaigns: Vec<Object>,
    /// The ManagedClusters.
    pub clusters: Result<ManagedClusters, InputError>,
    /// The child policies.
    pub children: Result<HashMap<Key, Child>, InputError>,
}

impl SavedHub {
    /// Objects of other kinds are passed over.
    pub fn read(source: Source) -> Result<SavedHub, InputErrors> {
        let (name, clusters, children) = (source.name.to_string(), Ok(HashMap::new()), Ok(HashMap::new()));
        let mut hub = SavedHub { name, cgus: vec![], campaigns: vec![], clusters, children };
        for (place, mut value) in objects_in(source)? {
            let kinds = [CGU, Kind::Campaign, Kind::ImageBasedGroupUpgrade, Kind::ManagedCluster, Kind::Policy];
            let Some(kind) = kinds.into_iter().find(|kind| value["kind"] == kind.to_string()) else { continue };
            drop_nulls(&mut value);
            if kind == CGU {
                hub.cgus.extend(rollout(place, value)?);
                continue;
            }
            if matches!(kind, Kind::Campaign | Kind::ImageBasedGroupUpgrade) {
                let is_wanted = kind == Kind::Campaign || value["metadata"]["labels"].get(labels::CAMPAIGN).is_some();
                hub.campaigns.extend(is_wanted.then(|| parse(kind, &place, &value)).transpose()?);
                continue;
            }
            match parse(kind, &place, &value) {
                Ok(Object { key, body: Body::Cluster(it), .. }) => {
                    _ = hub.clusters.as_mut().map(|all| all.insert(key.name, it))
                }
                Ok(Object { key, body: Body::Child(it), .. }) => {
                    _ = hub.children.as_mut().map(|all| all.insert(key, it))
                }
                Ok(_) => {}
                Err(fault) if kind == Kind::Policy => hub.children = hub.children.and(Err(fault)),
                Err(fault) => hub.clusters = hub.clusters.and(Err(fault)),
            }
        }
        Ok(hub)
    }

    /// Its ClusterGroupUpgrades, of which it must have one.
    pub fn rollouts(&self) -> Result<&[Arc<Cgu>], InputErrors> {
        let none = "holds no ClusterGroupUpgrade: save one with kubectl get cgu NAME -o yaml";
        if self.cgus.is_empty() { Err(InputError::new(&self.name, none).into()) } else { Ok(&self.cgus) }
    }
}

fn rollout(place: Place, value: Value) -> Result<Option<Arc<Cgu>>, InputErrors> {
    let whole = Manifest::read(CGU, place.clone(), value, &mut vec![], &mut vec![])?.whole();
    let Body::Cgu(cgu) = Object::parse(CGU, &whole.to_string()).map_err(|cause| place.error(cause))?.body else {
        return Ok(None);
    };
    match &cgu.unreadable {
        Some(cause) => Err(place.error(cause).into()),
        None => Ok(Some(cgu)),
    }
}

fn parse(kind: Kind, place: &Place, value: &Value) -> Result<Object, InputError> {
    let metadata = place.key("metadata");
    // Only the slower way names the field at fault.
    let locate = |cause| metadata.parse::<Meta>(&value["metadata"]).err().unwrap_or_else(|| place.error(cause));
    let object = Object::parse(kind, &value.to_string()).map_err(locate)?;
    if object.key.name.is_empty() { Err(metadata.error("has no name")) } else { Ok(object) }
}

/// Every PluginCall in a source, which must have one. Objects of other kinds are passed over.
pub fn plugin_calls(source: Source) -> Result<Vec<PluginCall>, InputError> {
    let none = InputError::new(&source.name, "holds no PluginCall: save one with kubectl get plugincall NAME -o yaml");
    let calls = objects_in(source)?.filter(|(_, value)| value["kind"] == "PluginCall");
    let all = calls.map(|(place, value)| place.parse(&value)).collect::<Result<Vec<_>, _>>()?;
    if all.is_empty() { Err(none) } else { Ok(all) }
}

/// Every CustomResourceDefinition at a path, which must have one. Objects of other kinds are passed over.
pub fn crds(path: &Path) -> Result<Vec<Crd>, InputError> {
    let mut all = vec![];
    for source in Source::find(path)? {
        for (place, value) in objects_in(source)?.filter(|(_, value)| value["kind"] == "CustomResourceDefinition") {
            all.push(place.parse(&value)?);
        }
    }
    if all.is_empty() {
        return Err(InputError::new(path.display(), "has no CustomResourceDefinition in a YAML or JSON file"));
    }
    Ok(all)
}
