//! A rollout's batches.

use std::{collections::HashSet, ops::Deref, sync::Arc};

use tranche_api::{FastHash, Name};

/// The clusters of each batch. Every state of a rollout shares one copy, so it is cheap to clone and to compare.
#[derive(Clone, Debug, Default)]
pub struct Plan(Arc<Batches>);

#[derive(Debug, Default)]
struct Batches {
    batches: Arc<Vec<Vec<Name>>>,
    clusters: HashSet<Name, FastHash>,
    name_bytes: usize,
}

impl Plan {
    /// The clusters, in order.
    pub fn clusters(&self) -> impl Iterator<Item = &Name> {
        self.iter().flatten()
    }

    /// How many clusters there are.
    pub fn size(&self) -> usize {
        self.0.clusters.len()
    }

    /// The batches, as a status shares them.
    pub(super) fn batches(&self) -> Arc<Vec<Vec<Name>>> {
        self.0.batches.clone()
    }

    pub(super) fn has(&self, cluster: &Name) -> bool {
        self.0.clusters.contains(cluster)
    }

    /// The length of all their names together.
    pub(super) fn name_bytes(&self) -> usize {
        self.0.name_bytes
    }
}

impl<B: Into<Arc<Vec<Vec<Name>>>>> From<B> for Plan {
    fn from(batches: B) -> Plan {
        let batches = batches.into();
        let names = || batches.iter().flatten();
        let (clusters, name_bytes) = (names().cloned().collect(), names().map(Name::len).sum());
        Plan(Arc::new(Batches { batches, clusters, name_bytes }))
    }
}

impl Deref for Plan {
    type Target = [Vec<Name>];

    fn deref(&self) -> &[Vec<Name>] {
        &self.0.batches
    }
}

impl PartialEq for Plan {
    fn eq(&self, other: &Plan) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.0.batches == other.0.batches
    }
}
