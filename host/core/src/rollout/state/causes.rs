//! What the hub showed of the clusters that started and did not complete, at the moment that each ended.

use imbl::{OrdMap, OrdSet};
use serde::Serialize;
use tranche_api::{Name, cluster::Cluster, policy::Child};

use crate::text::json_bytes;

/// What the hub shows of a cluster at one moment. No decision rests on it.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Observation {
    /// The policy that `violation` is of.
    pub policy: Option<Name>,
    /// What the cluster says is wrong.
    pub violation: Option<Name>,
    /// Whether the hub hears from the cluster, if it says.
    pub available: Option<bool>,
}

impl Observation {
    /// Of a cluster, and the first of these child policies that has a violation; `None` if they tell nothing.
    pub fn of<'a>(cluster: Option<&Cluster>, children: impl IntoIterator<Item = &'a Child>) -> Option<Observation> {
        let said = |child: &Child| Some((child.root.name.clone(), Name::from(child.violation.clone()?)));
        let (policy, violation) = children.into_iter().find_map(said).unzip();
        Observation { policy, violation, available: cluster.and_then(Cluster::availability) }.if_any()
    }

    /// Itself, unless it is empty.
    pub(crate) fn if_any(self) -> Option<Observation> {
        (self != Observation::default()).then_some(self)
    }

    /// What its entry in the status takes, less the names.
    fn bytes(&self) -> usize {
        const ENTRY: usize = r#"{"policy":,"violation":,"available":false,"clusters":[]},"#.len();
        ENTRY + self.policy.iter().chain(&self.violation).map(|text| json_bytes(text)).sum::<usize>()
    }
}

/// The clusters by what was observed of them, as the status stores them. It follows from their results.
#[derive(Clone, Debug, Default)]
pub struct Causes {
    pub groups: OrdMap<Observation, OrdSet<Name>>,
    /// What the groups take in the status, less the names.
    pub text_bytes: usize,
    /// What the names take.
    pub name_bytes: usize,
}

impl Causes {
    pub fn insert(&mut self, cluster: &Name, observation: &Observation) {
        let group = self.groups.entry(observation.clone()).or_default();
        if group.is_empty() {
            self.text_bytes += observation.bytes();
        }
        group.insert(cluster.clone());
        self.name_bytes += json_bytes(cluster) + ",".len();
    }

    pub fn remove(&mut self, cluster: &Name, observation: &Observation) {
        let Some(group) = self.groups.get_mut(observation) else { return };
        group.remove(cluster);
        self.name_bytes -= json_bytes(cluster) + ",".len();
        if group.is_empty() {
            self.groups.remove(observation);
            self.text_bytes -= observation.bytes();
        }
    }
}
