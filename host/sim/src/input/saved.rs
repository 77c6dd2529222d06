//! Reads a hub's rollouts, with their statuses, its CRDs and its recorded calls, as `kubectl get -o yaml` saves them.

use std::{path::Path, sync::Arc};

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition as Crd;
use tranche_api::{Kind, Object, cgu::Cgu, object::Body, plugin_call::PluginCall};

use super::{InputError, InputErrors, Manifest, Source, drop_nulls, objects_in};

const CGU: Kind = Kind::ClusterGroupUpgrade;

/// Every ClusterGroupUpgrade in a source, which must have one. Objects of other kinds are passed over.
pub fn rollouts(source: Source) -> Result<Vec<Arc<Cgu>>, InputErrors> {
    let none =
        InputError::new(&source.name, "holds no ClusterGroupUpgrade: save one with kubectl get cgu NAME -o yaml");
    let mut all = vec![];
    for (place, mut value) in objects_in(source)?.filter(|(_, value)| value["kind"] == CGU.to_string()) {
        drop_nulls(&mut value);
        let whole = Manifest::read(CGU, place.clone(), value, &mut vec![], &mut vec![])?.whole();
        let Body::Cgu(cgu) = Object::parse(CGU, &whole.to_string()).map_err(|cause| place.error(cause))?.body else {
            continue;
        };
        if let Some(cause) = &cgu.unreadable {
            return Err(place.error(cause).into());
        }
        all.push(cgu);
    }
    if all.is_empty() { Err(none.into()) } else { Ok(all) }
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
