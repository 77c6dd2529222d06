//! A rollout's batches.

use std::{collections::HashMap, ops::Deref, sync::Arc};

use tranche_api::{FastHash, Name};

/// The clusters of each batch. Every state of a rollout shares one copy, so it is cheap to clone and to compare.
#[derive(Clone, Debug, Default)]
pub struct Plan(Arc<Batches>);

#[derive(Debug, Default)]
struct Batches {
    batches: Arc<Vec<Vec<Name>>>,
    /// Of a name that someone has listed twice, only the first counts.
    places: HashMap<Name, Place, FastHash>,
    /// For each batch, how long the names of its first so many clusters are together.
    name_bytes: Vec<Vec<usize>>,
}

/// A cluster's batch, and its place there.
pub type Place = (usize, usize);

impl Plan {
    /// The clusters, in order.
    pub fn clusters(&self) -> impl Iterator<Item = &Name> {
        self.iter().flatten()
    }

    /// How many clusters there are.
    pub fn size(&self) -> usize {
        self.0.places.len()
    }

    /// The batches, as a status shares them.
    pub(in crate::rollout) fn batches(&self) -> Arc<Vec<Vec<Name>>> {
        self.0.batches.clone()
    }

    pub(in crate::rollout) fn has(&self, cluster: &Name) -> bool {
        self.0.places.contains_key(cluster)
    }

    pub(in crate::rollout) fn place(&self, cluster: &Name) -> Option<Place> {
        self.0.places.get(cluster).copied()
    }

    /// For each batch, how many its first clusters are, up to `most`, and how long their names are together.
    pub(in crate::rollout) fn first_of_batches(&self, most: usize) -> impl Iterator<Item = (usize, usize)> {
        self.0.name_bytes.iter().map(move |sums| {
            let count = most.min(sums.len() - 1);
            (count, sums[count])
        })
    }
}

impl<B: Into<Arc<Vec<Vec<Name>>>>> From<B> for Plan {
    fn from(batches: B) -> Plan {
        let batches = batches.into();
        let places = batches.iter().enumerate().flat_map(|(index, batch)| {
            batch.iter().enumerate().map(move |(place, name)| (name.clone(), (index, place)))
        });
        let sums = |batch: &Vec<Name>| {
            batch.iter().fold(vec![0], |mut sums, name| {
                sums.push(sums[sums.len() - 1] + name.len());
                sums
            })
        };
        let (places, name_bytes) = (places.rev().collect(), batches.iter().map(sums).collect());
        Plan(Arc::new(Batches { batches, places, name_bytes }))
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
