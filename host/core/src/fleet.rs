//! The managed clusters, indexed by name and by label.

use std::sync::Arc;

use imbl::OrdSet;
use tranche_api::{FastHash, Name, cluster::Cluster};

/// The managed clusters. A clone is a snapshot and costs next to nothing, so every hook call gets its own.
#[derive(Clone, Debug, Default)]
pub struct Fleet {
    by_name: imbl::GenericHashMap<Name, Arc<Cluster>, FastHash, imbl::shared_ptr::DefaultSharedPtr>,
    names: OrdSet<Name>,
    /// Label key, label value and cluster name.
    by_label: OrdSet<(Name, Name, Name)>,
}

impl Fleet {
    /// The cluster of that name.
    pub fn get(&self, name: &str) -> Option<&Arc<Cluster>> {
        self.by_name.get(name)
    }

    /// Every cluster, by name.
    pub fn all(&self) -> impl Iterator<Item = &Arc<Cluster>> {
        self.names.iter().filter_map(|name| self.get(name))
    }

    /// The clusters that have the label `key`, with `value` if one is given; by value, then by name.
    pub fn labelled<'a>(&'a self, key: &'a str, value: Option<&'a str>) -> impl Iterator<Item = &'a Arc<Cluster>> {
        let first = (Name::new(key), Name::new(value.unwrap_or_default()), Name::default());
        self.by_label
            .range(first..)
            .take_while(move |(k, v, _)| k == key && value.is_none_or(|value| v == value))
            .filter_map(|(_, _, name)| self.get(name))
    }

    /// Adds, replaces or (given `None`) removes a cluster, and returns what was there.
    pub fn put(&mut self, name: &Name, cluster: Option<Arc<Cluster>>) -> Option<Arc<Cluster>> {
        let old = match &cluster {
            Some(cluster) => self.by_name.insert(name.clone(), cluster.clone()),
            None => self.by_name.remove(name),
        };
        match (&old, &cluster) {
            (None, Some(_)) => self.names.insert(name.clone()),
            (Some(_), None) => self.names.remove(name),
            _ => None,
        };
        for entry in entries_only_in(old.as_deref(), cluster.as_deref()) {
            self.by_label.remove(&entry);
        }
        self.by_label.extend(entries_only_in(cluster.as_deref(), old.as_deref()));
        old
    }
}

fn entries_only_in<'a>(
    this: Option<&'a Cluster>,
    other: Option<&'a Cluster>,
) -> impl Iterator<Item = (Name, Name, Name)> + 'a {
    this.into_iter().flat_map(move |cluster| {
        let labels = cluster.labels.iter();
        labels
            .filter(move |(key, value)| other.and_then(|other| other.labels.get(*key)) != Some(value))
            .map(|(key, value)| (key.clone(), value.clone(), cluster.name.clone()))
    })
}

impl FromIterator<Cluster> for Fleet {
    fn from_iter<I: IntoIterator<Item = Cluster>>(clusters: I) -> Self {
        let mut fleet = Fleet::default();
        for cluster in clusters {
            fleet.put(&cluster.name.clone(), Some(Arc::new(cluster)));
        }
        fleet
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cluster(name: &str, zone: &str) -> Cluster {
        Cluster { name: name.into(), labels: [("zone".into(), zone.into())].into(), ..Cluster::default() }
    }

    fn names(fleet: &Fleet, value: Option<&str>) -> Vec<Name> {
        fleet.labelled("zone", value).map(|cluster| cluster.name.clone()).collect()
    }

    #[test]
    fn the_label_index_follows_changes_and_a_snapshot_does_not() {
        let mut fleet: Fleet = [cluster("a", "east"), cluster("b", "east"), cluster("c", "")].into_iter().collect();
        let snapshot = fleet.clone();
        fleet.put(&"a".into(), Some(Arc::new(cluster("a", "west"))));
        fleet.put(&"b".into(), None);

        assert_eq!(names(&snapshot, Some("east")), ["a", "b"]);
        assert!(names(&fleet, Some("east")).is_empty());
        assert_eq!(names(&fleet, Some("")), ["c"]);
        assert_eq!(names(&fleet, None), ["c", "a"]);
    }
}
