//! Reads rollouts with their statuses, as `kubectl get -o yaml` saves them.

use std::sync::Arc;

use tranche_api::{Kind, Object, cgu::Cgu, object::Body};

use super::{Fault, Faults, Manifest, Source, drop_nulls, objects_in};

const CGU: Kind = Kind::ClusterGroupUpgrade;

/// Every ClusterGroupUpgrade in a source, which must have one. Objects of other kinds are passed over.
pub fn rollouts(source: Source) -> Result<Vec<Arc<Cgu>>, Faults> {
    let none = Fault::new(&source.name, "holds no ClusterGroupUpgrade: save one with kubectl get cgu NAME -o yaml");
    let mut all = vec![];
    for (place, mut value) in objects_in(source)?.filter(|(_, value)| value["kind"] == CGU.to_string()) {
        drop_nulls(&mut value);
        let whole = Manifest::read(CGU, place.clone(), value, &mut vec![])?.whole();
        let Body::Cgu(cgu) = Object::parse(CGU, &whole.to_string()).map_err(|cause| place.fault(cause))?.body else {
            continue;
        };
        if let Some(cause) = &cgu.unreadable {
            return Err(place.fault(cause).into());
        }
        all.push(cgu);
    }
    if all.is_empty() { Err(none.into()) } else { Ok(all) }
}
