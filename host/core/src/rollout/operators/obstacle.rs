//! Why a cluster's operators hold it at a policy, and the words for that.

use std::fmt;

use tranche_api::{Key, Name};

use crate::{
    rollout::{Turn, reason::Wait},
    text::some_of,
};

/// What holds a cluster at a policy. It names nothing that is the cluster's alone, so that many can share one.
#[derive(Clone, Debug, PartialEq)]
pub(in crate::rollout) enum Obstacle {
    /// An InstallPlan holds these ClusterServiceVersions, and one goes past what a policy pins.
    PastPin {
        csvs: Vec<Name>,
        policy: Name,
        pins: Vec<Name>,
    },
    /// No view shows this CatalogSource, or a Subscription to it.
    CatalogUnseen(Key),
    CatalogNotReady(Key),
    /// OLM has yet to finish with a Subscription, for this cause.
    Unresolved {
        subscription: Key,
        cause: String,
    },
    /// This CatalogSource is ready, and OLM is given time to find an update in it.
    Resolving(Key),
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Obstacle::PastPin { csvs, policy, pins } => write!(
                f,
                "An InstallPlan that holds {} is not approved, since Policy {policy} asks for {}: correct the policy \
                 or the catalog",
                some_of(csvs),
                some_of(pins)
            ),
            Obstacle::CatalogUnseen(catalog) => {
                write!(f, "Waiting for views to show that CatalogSource {catalog} is ready and in use")
            }
            Obstacle::CatalogNotReady(catalog) => write!(f, "CatalogSource {catalog} is not ready"),
            Obstacle::Unresolved { subscription, cause } => {
                write!(f, "Subscription {subscription} is not resolved: {cause}")
            }
            Obstacle::Resolving(catalog) => write!(f, "Waiting for OLM to look for updates in CatalogSource {catalog}"),
        }
    }
}

impl Turn<'_> {
    /// Says what holds a cluster, together with the others that the same thing holds.
    pub(in crate::rollout) fn note_obstacle(&mut self, cluster: &Name, obstacle: Obstacle) {
        let same = self.waits.iter_mut().find_map(|wait| match wait {
            Wait::Operator(other, clusters) if *other == obstacle => Some(clusters),
            _ => None,
        });
        match same {
            Some(clusters) if clusters.last() == Some(cluster) => {}
            Some(clusters) => clusters.push(cluster.clone()),
            None => self.waits.push(Wait::Operator(obstacle, vec![cluster.clone()])),
        }
    }
}
