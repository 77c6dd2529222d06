//! What a rollout's policies ask of one cluster.

use itertools::Itertools;
use tranche_api::{Key, Name, policy::Contents};

use super::Turn;
use crate::hub::{Hub, Topic};

impl Hub {
    /// What a policy asks of a cluster. Only the child has the values of hub templates.
    pub(super) fn contents(&self, policy: &Key, cluster: &Name) -> Option<&Contents> {
        let root = self.roots.get(policy)?;
        let child = root.has_hub_templates().then(|| self.child(cluster, policy)).flatten();
        child.and_then(|child| child.contents.as_deref()).or(root.definition.contents.as_ref().ok())
    }
}

impl<'a> Turn<'a> {
    /// What each listed policy that binds a cluster asks of it. Those that are not rolled out come first, and then the
    /// others, each with its step.
    pub(super) fn listed_contents(&mut self, cluster: &Name) -> Vec<(Option<usize>, &'a Key, &'a Contents)> {
        let (hub, listed) = (self.at.hub, &self.at.cgu.spec.managed_policies);
        let bound = hub.children.get(cluster).into_iter().flatten().map(|child| &child.root);
        let steps = bound.map(|policy| (self.state.policies.iter().position(|step| step == policy), policy));
        let steps = steps.filter(|(step, policy)| step.is_some() || listed.contains(&policy.name));
        let in_order = steps.sorted_by_key(|(step, policy)| (*step, listed.iter().position(|it| *it == policy.name)));
        let found = in_order.filter_map(|(step, policy)| Some((step, policy, hub.contents(policy, cluster)?)));
        let found = found.collect_vec();
        let others = found.iter().filter(|(step, ..)| step.is_none());
        self.wants.topics.extend(others.map(|(_, policy, _)| Topic::Policy(policy.name.clone())));
        found
    }
}
