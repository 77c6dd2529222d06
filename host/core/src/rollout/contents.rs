//! Finds a rollout's listed policies on the hub, and what they ask of a cluster.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use itertools::Itertools;
use tranche_api::{
    Key, Name, labels,
    policy::{Contents, Root},
};

use super::{
    context::Context,
    reason::{ValidationError, problem},
    state::ClusterSet,
};
use crate::{
    hook::Problem,
    hub::{Hub, Topic},
    text::some_of,
};

/// A listed policy that exists and can be read.
pub struct Found<'a> {
    pub key: Key,
    pub root: &'a Root,
    pub contents: &'a Contents,
}

/// How long a cluster must stay compliant with a policy before it moves on.
pub fn soak(key: &Key, root: &Root) -> Result<TimeDelta, Problem> {
    let Some(text) = &root.definition.soak else { return Ok(TimeDelta::zero()) };
    text.parse::<u32>().map(|seconds| TimeDelta::seconds(seconds.into())).map_err(|_| {
        let field = format!("Policy {key}, annotation {}", labels::SOAK_SECONDS);
        problem(field, format!("{text:?} is not a number of seconds: give a whole number, 0 or more"))
    })
}

/// What the selected clusters' child policies say of one listed name.
#[derive(Default)]
struct ChildSummary {
    namespaces: BTreeSet<Name>,
    /// The clusters on which a hub template did not render.
    unrendered: Vec<Name>,
}

/// A root is known by its children in the selected clusters' namespaces, since a CGU gives only its name.
pub fn find_policies<'a>(cx: &mut Context<'a>, selected: &[Name]) -> Result<Vec<Found<'a>>, ValidationError> {
    let (hub, listed) = (cx.hub, &cx.cgu.spec.managed_policies);
    cx.output.topics.extend(listed.iter().cloned().map(Topic::Policy));
    let mut summaries: BTreeMap<&Name, ChildSummary> =
        listed.iter().map(|name| (name, ChildSummary::default())).collect();
    for (cluster, children) in selected.iter().filter_map(|cluster| hub.children.get_key_value(cluster)) {
        for child in children {
            let Some(summary) = summaries.get_mut(&child.root.name) else { continue };
            summary.namespaces.insert(child.root.namespace.clone());
            summary.unrendered.extend(child.unrendered.then(|| cluster.clone()));
        }
    }

    // A campaign's rollout has only a part of the fleet, or has lost its last cluster. The name is no mistake then.
    let is_of_campaign = cx.cgu.metadata.labels.contains_key(labels::CAMPAIGN);
    let is_for_others = |name: &Name| {
        let is_bound = || hub.children.values().flatten().any(|child| child.root.name == *name);
        is_of_campaign && (selected.is_empty() || is_bound())
    };
    let (mut found, mut missing, mut invalid, mut ambiguous) = (vec![], vec![], vec![], BTreeMap::new());
    for name in listed.iter().unique() {
        let ChildSummary { namespaces, unrendered } = &summaries[name];
        // The root decides this. A child also reads `enforce` while another rollout is enforcing it.
        let keys = namespaces.iter().map(|namespace| Key::new(namespace.clone(), name.clone()));
        let keys = keys.filter(|key| hub.roots.get(key).is_none_or(|root| !root.definition.enforced)).collect_vec();
        match keys.as_slice() {
            [] if namespaces.is_empty() && is_for_others(name) => {}
            [] if namespaces.is_empty() => missing.push(name.clone()),
            [] => cx.state.warn(format!("Policy {name} is not rolled out, since its own remediationAction is enforce. Clusters must still meet it")),
            [key] => match hub.roots.get(key).map(|root| (root, &root.definition.contents)) {
                None => missing.push(name.clone()),
                Some((_, Err(error))) => invalid.push((name.clone(), error.clone())),
                Some(_) if !unrendered.is_empty() => {
                    invalid.push((
                        name.clone(),
                        format!("its hub templates did not render for {}", some_of(unrendered)),
                    ));
                }
                Some((root, Ok(contents))) => found.push(Found { key: key.clone(), root, contents }),
            },
            _ => _ = ambiguous.insert(name.clone(), keys.into_iter().map(|key| key.namespace).collect()),
        }
    }
    if !ambiguous.is_empty() {
        Err(ValidationError::AmbiguousPolicies(ambiguous))
    } else if !invalid.is_empty() {
        Err(ValidationError::InvalidPolicies(invalid))
    } else if !missing.is_empty() {
        Err(ValidationError::MissingPolicies(missing))
    } else {
        Ok(found)
    }
}

/// The listed policies that are not rolled out: those that every cluster meets, and those that are `enforce`.
pub fn bound_but_not_rolled_out(cx: &Context, clusters: &[Name]) -> Vec<Key> {
    let is_rolled_out = |name: &Name| cx.state.policies.iter().any(|key| key.name == *name);
    let others = cx.cgu.spec.managed_policies.iter().filter(|name| !is_rolled_out(name)).collect_vec();
    let children = clusters.iter().take_while(|_| !others.is_empty()).filter_map(|it| cx.hub.children.get(it));
    let bound = children.flatten().map(|child| &child.root).filter(|key| others.contains(&&key.name));
    bound.collect::<BTreeSet<_>>().into_iter().cloned().collect()
}

/// The planned clusters that do not owe a policy now.
pub fn not_owing(cx: &Context, policy: &Key) -> ClusterSet {
    let policy = cx.hub.policy(policy);
    let is_free = |cluster: &&Name| policy.is_some_and(|it| !it.compliance(cluster, cx.now).is_owed());
    ClusterSet::new(cx.state.planned().filter(is_free).cloned().collect())
}

/// What a policy asks of a cluster. Only the child has the values of hub templates.
pub fn rendered<'a>(hub: &'a Hub, policy: &Key, cluster: &Name) -> Option<&'a Contents> {
    let root = hub.roots.get(policy)?;
    let child = root.has_hub_templates().then(|| hub.child(cluster, policy)).flatten();
    child.and_then(|child| child.contents.as_deref()).or(root.definition.contents.as_ref().ok())
}

/// What each listed policy that binds a cluster asks of it. Those that are not rolled out come first, and then the
/// others, each with its step.
pub fn listed<'a>(cx: &mut Context<'a>, cluster: &Name) -> Vec<(Option<usize>, &'a Key, &'a Contents)> {
    let (hub, listed) = (cx.hub, &cx.cgu.spec.managed_policies);
    let bound = hub.children.get(cluster).into_iter().flatten().map(|child| &child.root);
    let steps = bound.map(|policy| (cx.state.policies.iter().position(|step| step == policy), policy));
    let steps = steps.filter(|(step, policy)| step.is_some() || listed.contains(&policy.name));
    let in_order = steps.sorted_by_key(|(step, policy)| (*step, listed.iter().position(|it| *it == policy.name)));
    let found = in_order.filter_map(|(step, policy)| Some((step, policy, rendered(hub, policy, cluster)?)));
    let found = found.collect_vec();
    let others = found.iter().filter(|(step, ..)| step.is_none());
    cx.output.topics.extend(others.map(|(_, policy, _)| Topic::Policy(policy.name.clone())));
    found
}
