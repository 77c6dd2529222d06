//! What the hub shows of a rollout's sites now, beside the rollout itself. A command reads what its user may.

use std::{collections::HashMap, sync::Arc};

use itertools::Itertools;
use tranche_api::{Key, Name, cluster::Cluster, labels, policy::Child};

use super::Summary;
use crate::rollout::{Observation, Site, SiteStatus};

/// How many child policies are read for one answer. Each takes a request.
const MOST_READS: usize = 600;

/// ManagedClusters by name.
pub type ManagedClusters = HashMap<Name, Arc<Cluster>>;

/// The ManagedClusters and the child policies that have been read. Any may be missing.
#[derive(Clone, Debug, Default)]
pub struct Evidence {
    /// The ManagedClusters.
    pub clusters: ManagedClusters,
    /// The child policies, by their own keys.
    pub children: HashMap<Key, Child>,
    /// How many more child policies would have told something.
    pub unread: usize,
}

impl Evidence {
    /// The child policies to read for a rollout or for one of its sites, and how many more there are than those.
    pub fn wanted(rollout: &Summary, only: Option<&Name>) -> (Vec<Key>, usize) {
        let is_wanted = |site: &&Site| only.map_or(site.cause.is_none(), |name| site.name == *name);
        let sites = rollout.sites.iter().filter(is_wanted);
        let urgency = |site: &&Site| (!rollout.is_broken(site), site.status != SiteStatus::InFlight, site.started_at);
        let mut keys = sites.sorted_by_cached_key(urgency).flat_map(|site| children_of(rollout, site)).collect_vec();
        let unread = keys.len().saturating_sub(MOST_READS);
        keys.truncate(MOST_READS);
        (keys, unread)
    }

    /// What it shows of a site.
    pub fn observe(&self, rollout: &Summary, site: &Site) -> Option<Observation> {
        let children = children_of(rollout, site).filter_map(|key| self.children.get(&key));
        Observation::of(self.clusters.get(&site.name).map(|it| &**it), children)
    }
}

/// The child policies that may say what is wrong with a site: that of its step, or all if it is at none.
fn children_of<'a>(rollout: &'a Summary, site: &'a Site) -> impl Iterator<Item = Key> + 'a {
    let is_troubled = site.status == SiteStatus::InFlight || site.is_failure || rollout.is_broken(site);
    let step = site.step.as_ref().or(site.cause.as_ref().and_then(|cause| cause.policy.as_ref()));
    let policies = rollout.policies.iter().filter(move |it| is_troubled && step.is_none_or(|step| it.name == *step));
    let keys = policies.map(|policy| Key::new(site.name.clone(), format!("{}.{}", policy.namespace, policy.name)));
    // These come from a status, and go into the path of a request.
    keys.filter(|key| labels::is_subdomain(&key.namespace) && labels::is_subdomain(&key.name))
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};
    use tranche_api::{Time, cgu::Cgu};

    use super::*;

    #[test]
    fn only_so_many_children_are_read_the_broken_sites_first_and_none_by_an_illegal_name() {
        let in_flight = (0..700).map(|number| format!("s{number}")).chain(["../x".into()]).collect_vec();
        let progress: Value =
            in_flight.iter().map(|it| (it, json!({ "state": "InProgress", "policyIndex": 1 }))).collect();
        let status = json!({
            "managedPoliciesForUpgrade": [{ "namespace": "n", "name": "p" }, { "namespace": "n", "name": "q" }],
            "remediationPlan": [["sound", "broken"], in_flight],
            "clusters": [{ "name": "sound", "state": "complete" }, { "name": "broken", "state": "complete" }],
            "status": { "currentBatch": 2, "currentBatchRemediationProgress": progress },
            "tranche": { "broken": { "broken": Time::UNIX_EPOCH } },
        });
        let cgu = Cgu { status: serde_json::from_value(status).unwrap(), ..Cgu::default() };
        let rollout = Summary::of(&cgu, Time::UNIX_EPOCH);
        let (keys, unread) = Evidence::wanted(&rollout, None);
        assert_eq!(keys[..3], [Key::new("broken", "n.p"), Key::new("broken", "n.q"), Key::new("s0", "n.q")]);
        assert_eq!((keys.len(), unread), (600, 102));
        assert_eq!(Evidence::wanted(&rollout, Some(&"s699".into())), (vec![Key::new("s699", "n.q")], 0));
    }
}
