//! The objects that the views are made from.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use itertools::Itertools;
use tranche_api::{
    Address, Key, Kind, Name, Object, object::Body, plugin::StoredPlugin, policy::Child, steering::Verb,
};
use tranche_core::{fleet::Fleet, hub::Hub};
use tranche_sim::input::{InputError, saved::SavedHub};

/// A hub's objects at one moment. Clones share the objects, so a simulation can keep hundreds.
#[derive(Clone, Default)]
pub struct Objects {
    fleet: Fleet,
    others: BTreeMap<Address, Body>,
    /// Those of a saved copy or a simulation. A hub's are read by name, when a view wants them.
    pub(crate) children: Arc<HashMap<Key, Child>>,
}

impl Objects {
    /// The kinds that are kept whole.
    pub(crate) fn kinds() -> impl Iterator<Item = Kind> {
        use Kind::*;
        let kinds = [ClusterGroupUpgrade, ImageBasedGroupUpgrade, Campaign, Plugin, ManagedCluster];
        kinds.into_iter().chain(Verb::ALL.map(Request))
    }

    /// Those of a saved copy. Given a namespace, the rollouts and campaigns of the others are left out.
    pub fn saved(saved: SavedHub, namespace: Option<&Name>) -> Result<Objects, InputError> {
        let mut objects = Objects { children: Arc::new(saved.children?), ..Objects::default() };
        saved.clusters?.into_iter().for_each(|(name, cluster)| _ = objects.fleet.put(&name, Some(cluster)));
        saved.campaigns.into_iter().for_each(|object| objects.put(object));
        let cgus = saved.cgus.into_iter().map(|cgu| ((Kind::ClusterGroupUpgrade, cgu.metadata.key()), Body::Cgu(cgu)));
        objects.others.extend(cgus);
        objects.others.retain(|(_, key), _| namespace.is_none_or(|asked| key.namespace == *asked));
        Ok(objects)
    }

    pub(crate) fn put(&mut self, Object { kind, key, body, .. }: Object) {
        match body {
            Body::Cluster(cluster) if self.fleet.get(&key.name).is_some_and(|it| Arc::ptr_eq(it, &cluster)) => {}
            Body::Cluster(cluster) => _ = self.fleet.put(&key.name, Some(cluster)),
            other => _ = self.others.insert((kind, key), other),
        }
    }

    pub(crate) fn remove(&mut self, kind: Kind, key: Key) {
        match kind {
            Kind::ManagedCluster => _ = self.fleet.put(&key.name, None),
            _ => _ = self.others.remove(&(kind, key)),
        }
    }

    /// Makes these all the objects of their kind.
    pub(crate) fn replace(&mut self, kind: Kind, all: Vec<Object>) {
        if kind == Kind::ManagedCluster {
            let names: HashSet<&Name> = all.iter().map(|it| &it.key.name).collect();
            let gone = self.fleet.all().map(|it| it.name.clone()).filter(|it| !names.contains(it)).collect_vec();
            gone.into_iter().for_each(|name| self.remove(kind, Key::global(name)));
        }
        self.others.retain(|(own, _), _| *own != kind);
        all.into_iter().for_each(|object| self.put(object));
    }

    pub(crate) fn hub(&self) -> Hub {
        let mut hub = Hub { fleet: self.fleet.clone(), ..Hub::default() };
        for ((kind, key), body) in self.others.clone() {
            match body {
                Body::Cgu(cgu) => _ = hub.cgus.insert(key, cgu),
                Body::Ibgu(ibgu) => _ = hub.ibgus.insert(key, ibgu),
                Body::Campaign(campaign) => _ = hub.campaigns.insert(key, campaign),
                Body::Request(request) => _ = hub.requests.put((kind, key), Some(request)),
                _ => {}
            }
        }
        hub
    }

    pub(crate) fn plugins(&self) -> impl Iterator<Item = &StoredPlugin> {
        self.others.values().filter_map(|body| if let Body::Plugin(plugin) = body { Some(&**plugin) } else { None })
    }
}
