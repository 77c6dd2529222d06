//! The clusters in a root policy's status.
//!
//! A root lists the whole fleet, and nearly every change of it is about a few verdicts. So versions of a list share
//! its names for as long as those are the same, and only the verdicts, a byte each, are copied and compared.

use std::sync::Arc;

use indexmap::IndexSet;

use crate::{FastHash, Name};

/// The clusters in a policy's status, and whether each is compliant.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    names: Arc<IndexSet<Name, FastHash>>,
    /// In the order of `names`.
    compliant: Vec<bool>,
}

impl Listed {
    /// Whether a cluster is compliant, if it is listed.
    pub fn get(&self, cluster: &str) -> Option<bool> {
        self.names.get_index_of(cluster).map(|index| self.compliant[index])
    }

    /// Sets a cluster's verdict, or with `None` takes the cluster out. Returns the verdict that it had.
    pub fn set(&mut self, cluster: &Name, compliant: Option<bool>) -> Option<bool> {
        match (self.names.get_index_of(cluster), compliant) {
            (Some(index), Some(compliant)) => Some(std::mem::replace(&mut self.compliant[index], compliant)),
            (Some(index), None) => {
                Arc::make_mut(&mut self.names).swap_remove_index(index);
                Some(self.compliant.swap_remove(index))
            }
            (None, Some(compliant)) => {
                Arc::make_mut(&mut self.names).insert(cluster.clone());
                self.compliant.push(compliant);
                None
            }
            (None, None) => None,
        }
    }

    /// Each cluster with its verdict, in no particular order.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, bool)> {
        self.names.iter().zip(self.compliant.iter().copied())
    }

    /// The clusters that only one of the lists has, or whose verdicts differ.
    pub fn diff<'a>(&'a self, other: &'a Listed) -> Vec<&'a Name> {
        if !Arc::ptr_eq(&self.names, &other.names) && self.names.as_slice() != other.names.as_slice() {
            let changed = self.iter().filter(|(name, compliant)| other.get(name) != Some(*compliant));
            return changed.map(|(name, _)| name).chain(other.names.difference(&self.names)).collect();
        }
        const CHUNK: usize = 256;
        let chunks = self.compliant.chunks(CHUNK).zip(other.compliant.chunks(CHUNK)).enumerate();
        let indices = chunks.filter(|(_, (a, b))| a != b).flat_map(|(at, (a, _))| at * CHUNK..at * CHUNK + a.len());
        let changed = indices.filter(|index| self.compliant[*index] != other.compliant[*index]);
        changed.map(|index| &self.names[index]).collect()
    }
}

impl PartialEq for Listed {
    fn eq(&self, other: &Listed) -> bool {
        self.diff(other).is_empty()
    }
}

/// Of two entries for one cluster, the later counts.
impl FromIterator<(Name, bool)> for Listed {
    fn from_iter<I: IntoIterator<Item = (Name, bool)>>(entries: I) -> Listed {
        let (entries, mut compliant) = (entries.into_iter(), vec![]);
        let mut names = IndexSet::with_capacity_and_hasher(entries.size_hint().0, FastHash::default());
        for (name, verdict) in entries {
            match names.insert_full(name) {
                (_, true) => compliant.push(verdict),
                (index, false) => compliant[index] = verdict,
            }
        }
        Listed { names: Arc::new(names), compliant }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_diff_finds_new_verdicts_and_the_clusters_that_came_or_went() {
        let old: Listed = (0..600).map(|number| (number.to_string().into(), false)).collect();
        let mut new = old.clone();
        assert_eq!(new.set(&"599".into(), Some(true)), Some(false));
        assert_eq!(old.diff(&new), ["599"]);
        new.set(&"3".into(), None);
        new.set(&"new".into(), Some(false));
        assert_eq!(old.diff(&new), ["3", "599", "new"]);
        assert_eq!(["3", "599", "new"].map(|name| new.get(name)), [None, Some(true), Some(false)]);
    }
}
