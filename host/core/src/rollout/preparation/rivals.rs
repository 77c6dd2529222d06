//! A job's objects have fixed names, on the hub and on the spoke, so rollouts take turns at a cluster.

use std::{cmp::Reverse, collections::HashMap};

use tranche_api::{Key, Name};

use super::{Job, Preparation, Stage};
use crate::rollout::{State, Turn, validation};

/// The rollout that is further on goes first, and of two that are level, the one whose name does.
type Rank = (Stage, Reverse<Key>);

/// The other rollouts whose stored statuses have a job under way.
pub(super) struct Rivals {
    own: Key,
    first_by_cluster: HashMap<Name, Rank>,
}

impl Rivals {
    /// The rollout that has the cluster, unless that is this one, which is at `stage` there.
    pub fn ahead_of(&self, cluster: &Name, stage: Stage) -> Option<&Key> {
        let (theirs, Reverse(rival)) = self.first_by_cluster.get(cluster)?;
        (!stage.is_under_way() || (*theirs, Reverse(rival)) > (stage, Reverse(&self.own))).then_some(rival)
    }
}

impl Turn<'_> {
    pub(super) fn rivals(&self, job: Job) -> Rivals {
        let mut rivals = Rivals { own: self.at.cgu.metadata.key(), first_by_cluster: HashMap::new() };
        let others = self.at.hub.cgus.iter().filter(|(key, cgu)| {
            (cgu.status.precaching.is_some() || cgu.status.backup.is_some())
                && **key != rivals.own
                && cgu.metadata.deletion_timestamp.is_none()
                && !State::has_started(&cgu.status.conditions)
                && validation::unworkable(cgu).is_none()
        });
        for (key, cgu) in others {
            for (cluster, stage) in Preparation::decode(&cgu.status).sites(job) {
                let rank = (*stage, Reverse(key.clone()));
                if stage.is_under_way() && rivals.first_by_cluster.get(cluster).is_none_or(|first| *first < rank) {
                    rivals.first_by_cluster.insert(cluster.clone(), rank);
                }
            }
        }
        rivals
    }
}
