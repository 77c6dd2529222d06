//! Finds a rollout's policies on the hub, and checks them.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use itertools::{Either, Itertools};
use tranche_api::{
    Key, Name, labels,
    policy::{Contents, Release, Root},
};

use super::{Turn, reason::Refusal, validation::problem};
use crate::{
    compliance::Compliance,
    hook::{Point, Problem},
    hub::Topic,
    text::some_of,
};

/// A listed policy that exists and can be read.
pub(super) struct Found<'a> {
    pub key: Key,
    pub root: &'a Root,
    pub contents: &'a Contents,
}

/// How long a cluster must stay compliant with a policy before it moves on.
pub(super) fn soak(key: &Key, root: &Root) -> Result<TimeDelta, Problem> {
    let Some(text) = &root.definition.soak else { return Ok(TimeDelta::zero()) };
    text.parse::<u32>().map(|seconds| TimeDelta::seconds(seconds.into())).map_err(|_| {
        let field = format!("Policy {key}, annotation {}", labels::SOAK_SECONDS);
        problem(field, format!("{text:?} is not a number of seconds: give a whole number, 0 or more"))
    })
}

/// What the selected clusters' child policies say of one listed name.
#[derive(Default)]
struct Traces {
    namespaces: BTreeSet<Name>,
    /// The clusters on which a hub template did not render.
    unrendered: Vec<Name>,
}

impl<'a> Turn<'a> {
    /// Finds the listed policies, and records which of them are rolled out and which only checked.
    pub(super) fn validate_policies(&mut self, selected: &[Name]) -> Result<(), Refusal> {
        let (hub, now) = (self.at.hub, self.at.now);
        let found = self.find_policies(selected)?;
        let has = |found: &Found, is_wanted: fn(Compliance) -> bool| {
            let policy = hub.policy(&found.key);
            policy.is_some_and(|policy| selected.iter().any(|cluster| is_wanted(policy.compliance(cluster, now))))
        };
        let is_needed = |policy: &Found| policy.contents.checks_status || has(policy, |it| it != Compliance::Proven);
        // Enforcing one policy can undo another, and a completion gate must hear of that. So none is left out then.
        let is_gated = self.is_binding_at(Point::CompletionGate) && found.iter().any(is_needed);
        // For the same reason, none is left out after one that is owed, if its children can answer anew.
        let first_owed = found.iter().position(|policy| has(policy, Compliance::is_owed));
        let (needed, compliant): (Vec<_>, Vec<_>) = found.iter().enumerate().partition_map(|(index, policy)| {
            let may_be_undone = first_owed.is_some_and(|first| first < index) && hub.has_reports(&policy.key);
            if is_gated || may_be_undone || is_needed(policy) { Either::Left(policy) } else { Either::Right(policy) }
        });
        self.state.policies = needed.iter().map(|policy| policy.key.clone()).collect();
        self.state.compliant_before = compliant.iter().map(|policy| policy.key.name.clone()).collect();
        self.state.checked = self.bound_but_not_rolled_out(selected);
        self.state.content = needed
            .iter()
            .filter(|policy| !policy.contents.subscriptions.is_empty())
            .filter_map(|p| Some((p.key.name.clone(), serde_json::to_string(&p.contents.subscriptions).ok()?)))
            .collect();

        check_releases(&needed)?;
        // A policy that holds everywhere keeps nothing that depends on it waiting.
        self.check_order(&needed.iter().copied().filter(|policy| is_gated || is_needed(policy)).collect_vec())?;
        let bad_soaks = needed.iter().filter_map(|policy| soak(&policy.key, policy.root).err()).collect_vec();
        if bad_soaks.is_empty() { Ok(()) } else { Err(Refusal::Spec(bad_soaks)) }
    }

    /// The listed policies that are not rolled out: those that every cluster meets, and those that are `enforce`.
    pub(super) fn bound_but_not_rolled_out(&self, clusters: &[Name]) -> Vec<Key> {
        let is_rolled_out = |name: &Name| self.state.policies.iter().any(|key| key.name == *name);
        let others = self.at.cgu.spec.managed_policies.iter().filter(|name| !is_rolled_out(name)).collect_vec();
        let children = clusters.iter().take_while(|_| !others.is_empty()).filter_map(|it| self.at.hub.children.get(it));
        let bound = children.flatten().map(|child| &child.root).filter(|key| others.contains(&&key.name));
        bound.collect::<BTreeSet<_>>().into_iter().cloned().collect()
    }

    /// A status that TALM or an earlier release started names no policy that it does not roll out. Those that come last
    /// and were compliant are rolled out after all, since the others may undo them. The rest are checked.
    pub(super) fn adopt_other_policies(&mut self) {
        let (hub, listed) = (self.at.hub, &self.at.cgu.spec.managed_policies);
        if !self.state.checked.is_empty() || listed.len() <= self.state.policies.len() || self.state.has_works() {
            return;
        }
        let mut others = self.bound_but_not_rolled_out(&self.state.planned().cloned().collect_vec());
        let was_compliant = |key: &Key| self.state.compliant_before.contains(&key.name);
        let is_enforced = |key: &Key| hub.roots.get(key).is_some_and(|root| root.definition.enforced);
        // Any other was added to the spec after the start.
        others.retain(|key| was_compliant(key) || is_enforced(key));
        let place = |key: &Key| listed.iter().position(|name| *name == key.name);
        let last = self.state.policies.iter().filter_map(place).max();
        let comes_last = |key: &Key| last.is_some() && place(key) > last && !is_enforced(key) && hub.has_reports(key);
        let (trailing, checked): (Vec<_>, Vec<_>) = others.into_iter().sorted_by_key(place).partition(comes_last);
        let not_owed = trailing.iter().chain(&checked).map(|policy| self.not_owing(policy)).collect_vec();
        self.state.start.iter_mut().for_each(|start| start.not_owed.extend(not_owed.iter().cloned()));
        self.state.compliant_before.retain(|name| trailing.iter().all(|key| key.name != *name));
        self.state.policies.extend(trailing);
        self.state.checked = checked;
    }

    /// A root is known by its children in the selected clusters' namespaces, since a CGU gives only its name.
    pub(super) fn find_policies(&mut self, selected: &[Name]) -> Result<Vec<Found<'a>>, Refusal> {
        let (hub, listed) = (self.at.hub, &self.at.cgu.spec.managed_policies);
        self.wants.topics.extend(listed.iter().cloned().map(Topic::Policy));
        let mut traces: BTreeMap<&Name, Traces> = listed.iter().map(|name| (name, Traces::default())).collect();
        for (cluster, children) in selected.iter().filter_map(|cluster| hub.children.get_key_value(cluster)) {
            for child in children {
                let Some(traces) = traces.get_mut(&child.root.name) else { continue };
                traces.namespaces.insert(child.root.namespace.clone());
                traces.unrendered.extend(child.unrendered.then(|| cluster.clone()));
            }
        }

        let (mut found, mut missing, mut invalid, mut ambiguous) = (vec![], vec![], vec![], BTreeMap::new());
        for name in listed.iter().unique() {
            let Traces { namespaces, unrendered } = &traces[name];
            // The root decides this. A child also reads `enforce` while another rollout is enforcing it.
            let keys = namespaces.iter().map(|namespace| Key::new(namespace.clone(), name.clone()));
            let keys = keys.filter(|key| hub.roots.get(key).is_none_or(|root| !root.definition.enforced)).collect_vec();
            match keys.as_slice() {
                [] if namespaces.is_empty() => missing.push(name.clone()),
                [] => self.state.warn(format!("Policy {name} is not rolled out, since its own remediationAction is enforce. Clusters must still meet it")),
                [key] => match hub.roots.get(key).map(|root| (root, &root.definition.contents)) {
                    None => missing.push(name.clone()),
                    Some((_, Err(fault))) => invalid.push((name.clone(), fault.clone())),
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
            Err(Refusal::AmbiguousPolicies(ambiguous))
        } else if !invalid.is_empty() {
            Err(Refusal::InvalidPolicies(invalid))
        } else if !missing.is_empty() {
            Err(Refusal::MissingPolicies(missing))
        } else {
            Ok(found)
        }
    }
}

/// Two enforced policies that disagree on the release would pull a cluster back and forth.
fn check_releases(policies: &[&Found]) -> Result<(), Refusal> {
    type Field = (&'static str, fn(&Release) -> &String);
    const FIELDS: [Field; 4] = [
        ("upstream", |r| &r.upstream),
        ("channel", |r| &r.channel),
        ("version", |r| &r.version),
        ("image", |r| &r.image),
    ];
    let releases = policies.iter().flat_map(|policy| &policy.contents.releases);
    let conflict = FIELDS.into_iter().find(|(_, get)| !releases.clone().map(get).filter(|v| !v.is_empty()).all_equal());
    conflict.map_or(Ok(()), |(field, _)| Err(Refusal::ConflictingRelease(field)))
}
